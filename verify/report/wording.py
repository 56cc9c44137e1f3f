"""What every format says about a claim, so that the PDF, the web page and the terminal agree."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from slopecheck.verify.core.results import ClaimResult, Finding, Link, SweepRecord
from slopecheck.verify.core.text import sentence, typeset_numbers
from slopecheck.verify.report.numbers import Rounded, rounded, significant, tolerance
from slopecheck.verify.report.symbols import GREEK_BY_NAME, LOWERED

VERDICTS = ("supported", "refuted", "inconclusive", "out-of-domain")
SUMMARY_DIGITS = 5  # so that one very precise claim does not crowd out the ids of the rest
MOST_SIZES_LISTED = 14
OUTSIDE = "outside the claim's domain"
HOW_TO_READ = (
    "A claim is supported if its 99% interval, finite-size error included, lies inside the tolerance, the other "
    "checks that it rests on (its links) hold, and its rivals, which are plausible wrong versions of it, are refuted."
)


@dataclass(frozen=True)
class Row:
    """A claim's line of the summary table."""

    claim: ClaimResult
    numbers: Rounded
    tolerance: str
    rivals: str
    remark: str
    quantity: str  # in words. With no numbers, what is claimed
    grid: str  # the claim whose grid this is a point of, if any
    point: tuple[tuple[str, str], ...]

    @property
    def name(self) -> str:
        """Its id or, under the heading of its grid, its point."""
        return ", ".join(" = ".join(parameter(*pair)) for pair in self.point) or self.claim.id

    @property
    def has_numbers(self) -> bool:
        return bool(self.numbers.predicted or self.numbers.estimate)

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
    allowed = tolerance(claim.tolerance, claim.tolerance_kind)
    return Row(claim, numbers, allowed, rivals, remark(claim), typeset_numbers(_measured(claim)), *_grid_point(claim))


def grouped(rows: Sequence[Row]) -> list[tuple[str, list[Row]]]:
    """The runs of rows that belong to one grid, each with the grid's id. That is empty for other claims."""
    return [(grid, list(run)) for grid, run in groupby(rows, key=lambda row: row.grid)]


def outcome(claim: ClaimResult) -> str:
    """The first sentence of its reason, for a row that has no numbers."""
    return _first_sentence(claim.reason)[0].removesuffix(".")


def overviews(claims: Sequence[ClaimResult], figures: Sequence[Sequence[str]]) -> list[tuple[str, str]]:
    """The caption and the figure of each plot that opens the report. It stands apart from its claim, so it names it."""
    return [
        (plot.caption if plot.caption.startswith(name) else f"{name}: {plot.caption}", figure)
        for claim, drawn in zip(claims, figures, strict=True)
        for name in [_grid_point(claim)[0] or claim.id]
        for plot, figure in zip(claim.overview, drawn[len(claim.plots) :], strict=False)
    ]


def first_derived(claim: ClaimResult, claims: Sequence[ClaimResult]) -> ClaimResult:
    """The first claim with this derivation, which the points of a regime share."""
    return next(other for other in claims if other.derivation == claim.derivation)


def _grid_point(claim: ClaimResult) -> tuple[str, tuple[tuple[str, str], ...]]:
    match = re.fullmatch(r"(.+)\[(\w+=[^],]+(?:,\w+=[^],]+)*)\]", claim.id)
    return (match[1], tuple(re.findall(r"(\w+)=([^,]+)", match[2]))) if match else ("", ())


def _measured(claim: ClaimResult) -> str:
    if claim.status == "out-of-domain":
        return OUTSIDE
    if claim.predicted is None and claim.estimate is None:
        return _first_sentence(claim.statement)[0].removesuffix(".") or claim.quantity
    if claim.quantity in ("exponent", "slope") and claim.plots:
        return f"{claim.quantity} of {claim.plots[0].y_label} against {claim.plots[0].x_label}"
    if re.fullmatch(r"exponent of \w", claim.quantity) and claim.plots:
        return f"{claim.quantity} in {claim.plots[0].y_label}"
    return f"{claim.quantity} against the right side" if has_sides(claim) else claim.quantity


def _first_sentence(text: str) -> tuple[str, str]:
    first, *rest = re.split(r"(?<=\w\w\.) (?=[A-Z])", text, maxsplit=1)
    return first, "".join(rest)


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
    return _greek(name), "∞" if value in ("inf", "oo") else typeset_numbers(value)


def in_greek(text: str) -> str:
    """A formula with its Greek names as letters. Text that has any other word is left as it is.

    >>> in_greek("1: D^(-alpha1 - 1) * log(D)"), in_greek("the beta release"), in_greek("gamma(a)")
    ('1: D^(-α₁ - 1) * log(D)', 'the beta release', 'gamma(a)')
    """
    formula = re.sub(r"\w+\b(?!\()", lambda word: _greek(word[0]), text)
    return text if re.search(r"[A-Za-z]{3}\b(?!\()", formula) else formula


def _greek(name: str) -> str:
    match = re.fullmatch(r"([A-Za-z]+)_?([0-9]*)", name)
    return GREEK_BY_NAME[match[1]] + match[2].translate(LOWERED) if match and match[1] in GREEK_BY_NAME else name


def step_title(name: str) -> tuple[str, str]:
    """A step's name may go on to explain it: the first sentence, and the rest."""
    return _first_sentence(sentence(name))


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
