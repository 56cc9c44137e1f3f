"""Plant errors in the supported links of any papers, and count how many are refuted.

    python benchmarks/planted_errors.py PAPER.tex... [--count 50] [--seed 0]

An error changes one token on the right of a link: a digit, a sign, or a factor of 2 put in. In an inequality it turns
the relation round. The section is then read again from its tokens. A change that leaves the link true, as 2·0
for 0 does, is no error. SymPy recognises one before it is judged, and it is listed and counted apart.
"""

import argparse
import random
from collections import Counter
from dataclasses import replace
from itertools import groupby, takewhile
from pathlib import Path

import sympy

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.latex.symbols import sequences_in, settled
from slopecheck.theory.general.formulas.symbolic import to_sympy
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.verify.checks.paper.check import LinkCheck
from slopecheck.verify.checks.paper.link import PaperLink
from slopecheck.verify.claims.claim import Settings
from slopecheck.verify.core.results import Finding
from slopecheck.verify.loading.tex.document import Part, parts_of
from slopecheck.verify.loading.tex.expansion import Expander
from slopecheck.verify.loading.tex.paper import link_checks
from slopecheck.verify.loading.tex.tokens import joined

TURNED = {"<": ">", ">": "<", r"\le": r"\ge", r"\ge": r"\le", r"\leq": r"\geq", r"\geq": r"\leq"}
ENDS = {"=", "\\\\", "&", r"\label", r"\text", r"\quad", *TURNED}


def status(check: LinkCheck) -> str:
    return check.judge({}, Settings()).status


def sections(path: Path) -> list[list[Part]]:
    grouped = groupby(parts_of(Expander(path)), lambda part: part.kind == "section")
    return [list(parts) for is_heading, parts in grouped if not is_heading]


def planted(parts: list[Part], check: LinkCheck, source: random.Random) -> tuple[list[Part], str] | None:
    """The section with an error in this link, if the link is alone on its line."""
    for index, part in enumerate(parts):
        tokens, depth, signs = list(part.tokens), 0, []
        for place, token in enumerate(tokens):
            depth += (token.text == "{") - (token.text == "}")
            if (token.file, token.line) == (check.file, check.line) and not depth and token.text in {"=", *TURNED}:
                signs.append(place)
        if part.kind != "display" or len(signs) != 1:
            continue
        (sign,) = signs
        rest = list(takewhile(lambda place, t=tokens: t[place].text not in ENDS, range(sign + 1, len(tokens))))
        spots = [p for p in rest if tokens[p].text in set("+-123456789") and tokens[p - 1].text != "_"]
        if tokens[sign].text in TURNED:
            tokens[sign] = tokens[sign]._replace(text=TURNED[tokens[sign].text])
        elif spots:
            text = tokens[spot := source.choice(spots)].text
            tokens[spot] = tokens[spot]._replace(text={"+": "-", "-": "+"}.get(text) or str(int(text) % 9 + 1))
        else:
            tokens[sign + 1 : sign + 1] = [tokens[sign]._replace(text=text) for text in ("2", r"\cdot")]
        line = joined(token for token in tokens if token.line == check.line).strip()
        return [*parts[:index], replace(part, tokens=tokens), *parts[index + 1 :]], line
    return None


def is_harmless(old: PaperLink | str, new: PaperLink | str) -> bool:
    """Whether the link still says what it did, or differs only by what its `+ const` takes in."""
    if isinstance(old, str) or isinstance(new, str):
        return False
    if old.relation != new.relation:  # A bound that is turned round stays true only between equal sides.
        return "=" in new.relation and difference(old.left, old.right) == 0
    changes = [difference(old.left, new.left), difference(old.right, new.right)]
    if old.relation != "=" or "const" not in old.right.free or changes[0] != 0 or changes[1] is None:
        return changes == [0, 0]
    names = {str(symbol) for symbol in changes[1].free_symbols} - {"const"}
    variables = next((group for group in old.subjects if group & settled(old.right, ()).free), names)
    return names.isdisjoint(variables)


def difference(first: Node, second: Node) -> sympy.Expr | None:
    if first == second:
        return sympy.Integer(0)
    try:
        minuend, subtrahend = (to_sympy(settled(tree, sequences_in(first, second)), {}) for tree in (first, second))
    except TheoryError:
        return None
    return sympy.expand((minuend - subtrahend).rewrite(sympy.binomial, sympy.gamma))


def outcome(finding: Finding) -> str:
    if finding.status == "inconclusive" and "but not for all values" in finding.reason:
        return "reported with a condition"
    return "skipped" if finding.status == "out-of-domain" else finding.status


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("papers", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    source, outcomes = random.Random(options.seed), Counter[str]()
    links = [(parts, check) for path in options.papers for parts in sections(path) for check in link_checks(parts)]
    source.shuffle(links)
    harmless = 0
    for parts, check in links:
        if outcomes.total() == options.count:
            break
        if (wrong := planted(parts, check, source)) and status(check) == "supported":
            again = next(new for new in link_checks(wrong[0]) if (new.file, new.line) == (check.file, check.line))
            if is_harmless(check.link, again.link):
                harmless += 1
                print(f"{check.file}:{check.line}: no error: {wrong[1]}")
                continue
            finding = again.judge({}, Settings())
            outcomes[outcome(finding)] += 1
            if finding.status != "refuted":
                print(f"{check.file}:{check.line}: {finding.status}: {wrong[1]}\n  {finding.latex}\n  {finding.reason}")
    print(f"{outcomes['refuted']} of {outcomes.total()} planted errors were refuted: {dict(outcomes)}")
    print(f"{harmless} more changes left their link true")


if __name__ == "__main__":
    main()
