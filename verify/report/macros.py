"""macros.tex: each number of a run as a LaTeX macro, so that a paper's text follows the results."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from slopecheck.verify.core.results import ClaimResult, Results
from slopecheck.verify.core.text import one_line
from slopecheck.verify.report import wording
from slopecheck.verify.report.numbers import Rounded, significant
from slopecheck.verify.report.tex_text import number

PREFIX = "slope"
LONGEST_NAME = 60
_DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")

# No ending of a macro's name (Predicted, Low, ...) ends another, so distinct stems give distinct names.
_Group = tuple[tuple[str, ...], dict[str, str]]


def macros_tex(results: Results) -> str:
    """For the claim `sparse.alpha-n`: \\slopeSparseAlphaNPredicted, ...Estimate, ...Interval and so on."""
    groups = [group for claim in results.claims for group in _groups(claim) if group[1]]
    lines = ["% Written by slopecheck. The numbers work in text and in mathematics."]
    lines.append(f"\\newcommand{{\\{PREFIX}Seed}}{{{results.seed}}}")
    for (path, values), stem in zip(groups, _stems([path for path, _ in groups]), strict=True):
        lines += [""] * (len(path) == 1) + [
            "% " + re.sub(r"[^\w .:=+-]", "?", one_line(" ".join(path), 100), flags=re.A)
        ]
        lines += [f"\\newcommand{{\\{PREFIX}{stem}{ending}}}{{{value}}}" for ending, value in values.items()]
    return "\n".join(lines) + "\n"


def _groups(claim: ClaimResult) -> Iterator[_Group]:
    row = wording.summary_row(claim)
    values = _numbers(row.numbers) | {"Verdict": claim.status}
    if row.tolerance:
        values["Tolerance"] = number(row.tolerance)
    if claim.rivals:
        values |= {"RivalsRefuted": str(wording.rivals_refuted(claim)), "RivalsTried": str(len(claim.rivals))}
    yield (claim.id,), values
    for link in claim.links:
        yield (claim.id, link.name), _numbers(wording.numbers_of(link))
    for rival in claim.rivals:
        yield (claim.id, "rival", rival.name), _numbers(Rounded(significant(rival.predicted, 4)))


def _numbers(numbers: Rounded) -> dict[str, str]:
    endings = ("Predicted", "Estimate", "Low", "High", "Interval")
    return {ending: number(value) for ending in endings if (value := getattr(numbers, ending.lower()))}


def _stems(paths: list[tuple[str, ...]]) -> list[str]:
    """Names that clash all get a tag from their own text, so that none can silently pass to another claim."""
    plain = ["".join(map(_letters, path)) for path in paths]
    uses = Counter(plain)
    stems: dict[str, None] = {}
    for path, name in zip(paths, plain, strict=True):
        stem = name if name and uses[name] == 1 else name + _tag(path)
        repeat = 0
        while stem in stems or (stem != name and stem in uses):
            repeat += 1
            stem = name + _tag((*path, str(repeat)))
        stems[stem] = None
    return list(stems)


def _letters(text: str) -> str:
    """TeX allows only letters in a name.

    >>> _letters("sparse.alpha-n"), _letters("α₁ step 2")
    ('SparseAlphaN', 'AlphaOneStepTwo')
    """
    text = unicodedata.normalize("NFKD", text[:LONGEST_NAME])
    text = re.sub("[α-ωΑ-ΡΣ-Ω]", lambda match: f" {unicodedata.name(match[0]).split()[-1].lower()} ", text)
    words = re.findall("[A-Za-z]+|[0-9]", text.replace("lamda", "lambda"))
    return "".join(_DIGITS[int(word)] if word.isdigit() else word[0].upper() + word[1:] for word in words)


def _tag(path: tuple[str, ...]) -> str:
    return "X" + "".join(chr(ord("a") + byte % 26) for byte in hashlib.sha256(ascii(path).encode()).digest()[:4])
