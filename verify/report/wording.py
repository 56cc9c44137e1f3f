"""What every format says about a claim, so that the PDF, the web page and the terminal agree."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from slopecheck.verify.core.results import ClaimResult, Finding, Link, SweepRecord
from slopecheck.verify.core.text import sentence, typeset_numbers
from slopecheck.verify.report.numbers import Rounded, rounded, significant, tolerance
from slopecheck.verify.report.symbols import GREEK_BY_NAME, LOWERED

VERDICTS = ("supported", "refuted", "inconclusive", "out-of-domain")
SUMMARY_DIGITS = 5  # so that one very precise claim does not crowd out the ids of the rest
MOST_SIZES_LISTED = 14
HOW_TO_READ = (
    "A claim is supported if its 99% interval, finite-size error included, lies inside the tolerance, its other links "
    "hold, and its rivals, which are plausible wrong versions of it, are refuted."
)


@dataclass(frozen=True)
class Row:
    """A claim's line of the summary table."""

    claim: ClaimResult
    numbers: Rounded
    tolerance: str
    rivals: str
    remark: str

    @property
    def pair(self) -> list[tuple[str, str]]:
        """Its two columns of values, each with its name."""
        if has_sides(self.claim):
            return [("left", self.numbers.estimate), ("right", self.numbers.predicted)]
        return [("predicted", self.numbers.predicted), ("fitted", self.numbers.estimate)]


def has_sides(finding: Finding) -> bool:
    """Whether its numbers are the two sides of a step."""
    return finding.counterexample is not None


def pair_headings(rows: Sequence[Row]) -> tuple[str, str]:
    kinds = {has_sides(row.claim) for row in rows if any(value for _, value in row.pair)}
    if True not in kinds:
        return "predicted", "fitted"
    return ("pred./left", "fit/right") if False in kinds else ("left", "right")


def summary_row(claim: ClaimResult) -> Row:
    rivals = f"{rivals_refuted(claim)}/{len(claim.rivals)}" if claim.rivals else ""
    numbers = rounded(claim.predicted, claim.estimate, claim.interval, SUMMARY_DIGITS)
    return Row(claim, numbers, tolerance(claim.tolerance, claim.tolerance_kind), rivals, remark(claim))


def has_words(quantity: str) -> bool:
    """Whether it is more than a symbol.

    >>> has_words("exponent of N*"), has_words("α_N − α_D")
    (True, False)
    """
    return re.search(r"(?<!_)\b[^\W\d_]{3}", quantity) is not None


def numbers_of(record: Finding | Link) -> Rounded:
    return rounded(record.predicted, record.estimate, record.interval)


def rivals_refuted(finding: Finding) -> int:
    return sum(rival.status == "refuted" for rival in finding.rivals)


def remark(claim: ClaimResult) -> str:
    """How the verdict stands to the one that the claim records, where that is not simply "supported"."""
    if claim.expected == "supported":
        return ""
    if claim.status == claim.expected:
        return "expected"
    return "" if claim.status == "out-of-domain" else "unexpected"


def verdict(claim: ClaimResult) -> str:
    """The status in words, such as "refuted, as expected"."""
    ending = {"": "", "expected": ", as expected", "unexpected": f", but expected to be {claim.expected}"}
    return claim.status + ending[remark(claim)]


def tally(claims: Sequence[ClaimResult]) -> str:
    """Such as "6 claims: 5 supported, 1 refuted (1 expected)"."""
    if not claims:
        return "No claims"
    counts = Counter(claim.status for claim in claims)
    expected = Counter(claim.status for claim in claims if remark(claim) == "expected")
    parts = [
        f"{counts[status]} {status}" + (f" ({expected[status]} expected)" if expected[status] else "")
        for status in sorted(counts, key=VERDICTS.index)
    ]
    return f"{len(claims)} claim{'s' * (len(claims) > 1)}: {', '.join(parts)}"


def comparison(numbers: Rounded) -> list[tuple[str, str]]:
    """The figures that apply, each with its name."""
    named = [("predicted", numbers.predicted), ("measured", numbers.estimate), ("99% interval", numbers.interval)]
    return [(name, value) for name, value in named if value]


def headline_numbers(finding: Finding) -> list[tuple[str, str]]:
    if has_sides(finding):
        numbers = numbers_of(finding)
        return [(name, value) for name, value in (("left", numbers.estimate), ("right", numbers.predicted)) if value]
    allowed = tolerance(finding.tolerance, finding.tolerance_kind)
    return comparison(numbers_of(finding)) + ([("tolerance", allowed)] if allowed else [])


def beyond(said: str, figures: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The figures to add after a sentence: one that gives the interval has given the tolerance too."""
    repeated = ("99% interval", "tolerance") if re.search(r"99% interval.*\[", said) else ()
    return [(name, value) for name, value in figures if name not in repeated]


def parameter(name: str, value: str) -> tuple[str, str]:
    """A parameter as a paper would write it.

    >>> parameter("alpha2", "-3/2"), parameter("M", "inf"), parameter("run_2", "a")
    (('α₂', '−3/2'), ('M', '∞'), ('run_2', 'a'))
    """
    match = re.fullmatch(r"([A-Za-z]+)_?([0-9]*)", name)
    if match and match[1] in GREEK_BY_NAME:
        name = GREEK_BY_NAME[match[1]] + match[2].translate(LOWERED)
    return name, "∞" if value in ("inf", "oo") else typeset_numbers(value)


def step_title(name: str) -> tuple[str, str]:
    """A step's name may go on to explain it: the first sentence, and the rest."""
    title, *rest = re.split(r"(?<=\w\w\.) (?=[A-Z])", sentence(name), maxsplit=1)
    return title, "".join(rest)


def sweep_sizes(sweep: SweepRecord) -> list[str]:
    """Whole sizes in full. Of a long list just the two ends: the rest is left to results.json."""
    shown = sweep.sizes if len(sweep.sizes) <= MOST_SIZES_LISTED else (min(sweep.sizes), max(sweep.sizes))
    return [f"{size:.0f}" if size.is_integer() and abs(size) < 1e9 else significant(size) for size in shown]


def sweep_trials(sweep: SweepRecord) -> str:
    if len(sweep.trials) > 1 and len(set(sweep.trials)) == 1:
        return f"{sweep.trials[0]} at each"
    if len(sweep.trials) > MOST_SIZES_LISTED:
        return f"{sum(sweep.trials)} in all"
    return ", ".join(map(str, sweep.trials))
