"""The links of a paper's displays, as Claims."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.conditions import Approach, Condition
from slopecheck.theory.general.formulas.latex.reading import Ambiguous, read_words
from slopecheck.theory.general.formulas.latex.symbols import CALL
from slopecheck.theory.general.formulas.latex.usage import Usage
from slopecheck.theory.general.formulas.latex.words import Words
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.verify.checks.paper.check import LinkCheck
from slopecheck.verify.checks.paper.definitions import head_of
from slopecheck.verify.checks.paper.link import PaperLink
from slopecheck.verify.claims.claim import Claim
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.loading.tex.chains import Chain
from slopecheck.verify.loading.tex.comments import Comments
from slopecheck.verify.loading.tex.cues import cues_of, denial, is_defining, is_goal, is_posed, odd_marks
from slopecheck.verify.loading.tex.document import Part, parts_of
from slopecheck.verify.loading.tex.expansion import Expander
from slopecheck.verify.loading.tex.facts import Facts, Passage, passage_of, too_large
from slopecheck.verify.loading.tex.neighbours import (
    has_indefinite_integral,
    is_against_chain,
    sides_around,
    subjects_of,
)
from slopecheck.verify.loading.tex.relations import approach_of, conditions_in, related, without_limit
from slopecheck.verify.loading.tex.rows import BINARY, DEFINES, DEFINES_RIGHT


def paper_claims(path: Path) -> list[Claim]:
    """A claim for each link. One that cannot be judged is out of its domain, and a run lists it as skipped."""
    expansion = Expander(path)
    try:
        parts = parts_of(expansion)
        checks = [*link_checks(parts), *(LinkCheck(file.file, file.line, file.reason) for file in expansion.unread)]
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be read: flatten its formulas") from None
    seen, claims = Counter[str](), []
    for check in checks:
        seen[place := f"{check.file}:{check.line}"] += 1
        claims.append(Claim(place if seen[place] == 1 else f"{place}#{seen[place]}", check))
    return claims


def link_checks(parts: list[Part]) -> Iterator[LinkCheck]:
    letters = {token.text.lstrip("\\") for part in parts for token in part.tokens}
    passages, comments = _passages(parts, Comments(letters)), Comments(letters)
    facts = Facts(list(passages.values()))
    displays = [index for index, part in enumerate(parts) if part.kind == "display"]
    following = dict(pairwise(displays))
    for index, part in enumerate(parts):
        if part.kind == "comment":
            comments.read(part.start)
        elif part.kind == "section":
            comments.end_section()
        elif part.kind != "inline":
            wishes, checks = comments.next_display(), []
            if part.kind == "display":
                checks = list(_links(passages[index], passages.get(following.get(index, -1)), comments, facts))
            yield from _as_wished(checks, part, "require" in wishes, "skip" in wishes)
    if comment := comments.for_next.get("require"):
        raise InputError(f"{comment.file}:{comment.line}: no display follows `require`: move it, or remove it")


def _passages(parts: list[Part], comments: Comments) -> dict[int, Passage]:
    passages, section, place = {}, 0, 0
    for index, part in enumerate(parts):
        if part.kind == "comment":
            comments.read(part.start)
        elif part.kind == "section":
            comments.end_section()
            section += 1
        elif part.kind != "unclosed":
            passages[index] = passage_of(part, section, place, _declared(comments))
            place += len(passages[index].chains)
    return passages


def _declared(comments: Comments) -> Usage:
    names = {name for c in comments.conditions for side in (c.smaller, c.larger) for name in _names(side)}
    names |= comments.whole | comments.real | {limit.variable for limit in comments.limits}
    functions = {key.removesuffix(CALL) for key in comments.definitions if key.endswith(CALL)}
    return Usage(frozenset(names | comments.definitions.keys()), frozenset(functions))


def _names(tree: Node) -> set[str]:
    return {node.name for node in tree.walk() if node.kind in {"name", "element"}}


def _as_wished(checks: list[LinkCheck], part: Part, required: bool, skipped: bool) -> Iterator[LinkCheck]:
    if not checks and (required or part.kind == "unclosed" or too_large(part)):
        why = "The display is not closed." if part.kind == "unclosed" else "The display has no relation that is read."
        checks = [LinkCheck(part.start.file, part.start.line, too_large(part) or why)]
    has_claim = any(not check.is_statement for check in checks)
    for check in checks:
        if skipped:
            yield replace(check, link="A comment leaves it out.", advice="")
        elif required and not (check.is_statement and has_claim):
            link = check.link if isinstance(check.link, str) else replace(check.link, is_required=True)
            yield replace(check, link=link, required=True)
        else:
            yield check


def _links(passage: Passage, following: Passage | None, comments: Comments, facts: Facts) -> Iterator[LinkCheck]:
    if following and not passage.part.after.strip(" ¶") and passage.chains:
        first = next((t.text for t in following.part.tokens if t.text not in {" ", "&", r"\quad", r"\qquad"}), "")
        if first in BINARY | {r"\times"}:
            passage.chains[-1].sides[-1].doubt = "the next display may continue its right side"
    horizon = following.place if following else 10**9
    for place, chain in enumerate(passage.chains, passage.place):
        for index, sign in enumerate(chain.signs):
            check = LinkCheck(sign.file, sign.line, "It is a condition on the display.", is_statement=True)
            if chain.is_condition:
                yield check
                continue
            try:
                link = _link(passage, chain, index, comments)
            except TheoryError as error:
                advice = "Brackets would settle it." * isinstance(error, Ambiguous)
                yield replace(
                    check, link=f"{str(error)[0].upper()}{str(error)[1:]}.", advice=advice, is_statement=False
                )
                continue
            found = facts.definitions_for([link.left, link.right], passage, place, horizon, comments.definitions)
            ties, hints = facts.ties_around(passage.section, place, horizon), facts.sections[passage.section].hints
            link = replace(link, definitions=tuple(found), ties=tuple(ties), hints=hints)
            link = replace(link, is_algebra=facts.is_algebra(passage.section))
            if sign.text in {DEFINES, DEFINES_RIGHT} or link.is_definition or _defines_anew(link, passage.part):
                yield replace(check, link="It is a definition.")
            else:
                yield replace(check, link=link, is_statement=False)


def _defines_anew(link: PaperLink, part: Part) -> bool:
    """Whether the prose brings in the symbol on the left, whatever it was before."""
    is_stated = any(definition.standing == "stated" for definition in link.definitions)
    return bool(link.head) and link.relation == "=" and is_defining(part) and not is_stated


def _side(words: Words, name: str, usage: Usage) -> tuple[Words, Node]:
    if not words:
        raise TheoryError(f"the {name} side is in another display")
    try:
        limit, rest = without_limit(words)
        return limit, read_words(rest, usage)
    except Ambiguous as error:
        raise Ambiguous(f"the {name} side is ambiguous: {error}") from None
    except TheoryError as error:
        cause = re.sub(r"^(remark|aside) .*", "it has words inside it", str(error))
        raise TheoryError(f"the {name} side is not read: {cause}") from None


def _link(passage: Passage, chain: Chain, index: int, comments: Comments) -> PaperLink:
    sides, sign, part = chain.sides[index : index + 2], chain.signs[index].text, passage.part
    left_limit, left = _side(sides[0].words, "left", passage.usage)
    right_limit, right = _side(sides[1].words, "right", passage.usage)
    if left_limit and right_limit and left_limit != right_limit:
        raise TheoryError("its sides are limits of different kinds")
    own = [approach_of(limit, passage.usage) for limit in [left_limit or right_limit] if limit]
    beside = _beside(passage, chain)
    doubt = sides[0].doubt or sides[1].doubt or denial(part) or odd_marks(sides[0].words) or odd_marks(sides[1].words)
    if right_limit and not left_limit and not index and head_of(left):
        doubt = doubt or "it may define its left side as that limit"
    limits = tuple(own or [found for found in beside if isinstance(found, Approach)] or comments.limits)
    left, relation, right = related(left, sign, right, [limit.variable for limit in limits], bool(own))
    return PaperLink(
        left,
        relation,
        right,
        role="opens" if not index else "aligned" if chain.opens_row[index] else "continues",
        assumed=tuple(comments.conditions),
        whole=frozenset(comments.whole),
        real=frozenset(comments.real),
        beside=tuple(found for found in beside if isinstance(found, Condition)),
        limits=limits,
        around=tuple(sides_around(passage, chain, index)),
        subjects=subjects_of(passage, chain),
        cues=cues_of(part),
        is_chained=any(chain.opens_row[index + 1 : index + 2]),
        is_against_chain=is_against_chain(passage, chain, index),
        is_antiderivative=has_indefinite_integral(chain),
        is_goal=is_goal(part),
        is_limit=bool(own),
        is_posed=is_posed(part),
        doubt=doubt or ("the sign ≡ may define, or mean a congruence" if sign == r"\equiv" else ""),
    )


def _beside(passage: Passage, chain: Chain) -> list[Condition | Approach]:
    """What the display says in the chain's own rows, or at its end."""
    last = max(row for other in passage.chains for row in other.rows)
    found: list[Condition | Approach] = []
    own = [other for other in passage.chains if other.is_condition and other.rows & chain.rows]
    for other in own or [other for other in passage.chains if other.is_condition and last in other.rows]:
        with suppress(TheoryError):
            found += conditions_in(other, passage.usage)
    return found
