"""Checking one step of a derivation over its whole range of parameters."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from slopecheck.theory.general.arithmetic.evaluation import Evaluator, evaluators
from slopecheck.theory.general.arithmetic.outcomes import Budget, Imprecise, OutOfWork, Undefined
from slopecheck.theory.general.arithmetic.preparation import has_operator
from slopecheck.theory.general.formulas.rewriting import difference
from slopecheck.theory.general.steps.comparison import Comparison, compare
from slopecheck.theory.general.steps.points import landmark_points, probes, spread_points
from slopecheck.theory.general.steps.statement import Point, Statement

WORK = 15e6  # about 15 seconds
FEWEST_POINTS = 5  # to accept a step when the work runs out first

Trial = tuple[Point, Comparison]


@dataclass(frozen=True)
class StepResult:
    """`trial` is where the step breaks, or could not be decided. `skipped` are single points that gave no answer."""

    status: Literal["holds", "fails", "undecided"]
    held: Sequence[Trial] = ()
    trial: Trial | None = None
    skipped: Sequence[Trial] = ()
    out_of_work: bool = False


@dataclass
class _Tally:
    held: list[Trial] = field(default_factory=list)
    open: list[Trial] = field(default_factory=list)
    skipped: list[Trial] = field(default_factory=list)


def check_step(statement: Statement, work: float = WORK) -> StepResult:
    """Try the step numerically. One point at which it fails refutes it; to hold, it must at every ordinary point.

    A side with no value at an ordinary point has none on a whole region, which breaks the step. At a special
    point, such as x = 1 in (x² - 1)/(x - 1) = x + 1, that is only noted.
    """
    budget, tally, out_of_work = Budget(work), _Tally(), False
    precisions = evaluators(budget)
    try:
        for point, role in _points(statement, precisions[0]):
            found = compare(statement, point, precisions)
            if found.status == "one-sided" and role != "ordinary":
                beside = set(_beside(statement, point, precisions))
                if "one-sided" in beside:
                    role = "ordinary"
                elif "holds" not in beside:  # Nothing shows that the point is a lone one.
                    tally.open.append((point, found))
                    continue
            if found.status == "fails" or (found.status == "one-sided" and role == "ordinary"):
                return StepResult("fails", tally.held, (point, found))
            needed = role == "ordinary" or (role == "landmark" and found.status == "undecided")
            (tally.held if found.status == "holds" else tally.open if needed else tally.skipped).append((point, found))
    except OutOfWork:
        out_of_work = True
    holds = not tally.open and len(tally.held) >= (FEWEST_POINTS if out_of_work else 1)
    trial = None if holds else next(iter(tally.open or tally.skipped), None)
    return StepResult("holds" if holds else "undecided", tally.held, trial, tally.skipped, out_of_work)


def _points(statement: Statement, evaluate: Evaluator) -> Iterator[tuple[Point, str]]:
    """Each point once, with its role. The easiest to read come first, since the first failure is the one shown."""
    spans, seen = statement.spans, set()
    rough = has_operator(difference(statement.left, statement.right))
    varied = [span for span in spans if span.low < span.high]
    count = (12 if rough or statement.approach else 32) * min(len(varied) + 1, 4)
    # Beside a change of regime, sums settle only at sizes that float64 cannot reach.
    offsets = (1e-2,) if rough and statement.approach else (1e-3, 1e-7)

    def fresh(points: Iterator[Point] | Sequence[Point]) -> Iterator[Point]:
        for point in points:
            if (key := tuple(point.values())) not in seen and _allowed(statement, point, evaluate):
                seen.add(key)
                yield point

    yield from ((point, "landmark" if varied else "ordinary") for point in fresh(landmark_points(spans)))
    if varied:
        # A whole number may be special by chance, as n = 1 is in 1/(n - 1).
        role = "landmark" if all(span.whole for span in varied) else "ordinary"
        spread = fresh(spread_points(spans, count * (50 if statement.conditions else 1)))
        yield from ((point, role) for point, _ in zip(spread, range(count), strict=False))
        yield from ((point, "probe") for point in fresh(probes(statement, evaluate.budget, offsets)))


def _allowed(statement: Statement, point: Point, evaluate: Evaluator) -> bool:
    for condition in statement.conditions:
        try:
            margin = evaluate.estimate(difference(condition.larger, condition.smaller), point)
        except (Imprecise, Undefined):
            return False
        if margin.value < margin.radius or (condition.strict and margin.value == margin.radius):
            return False
    return True


def _beside(statement: Statement, point: Point, precisions: Sequence[Evaluator]) -> Iterator[str]:
    """How the step fares when all the parameters are nudged, one way and the other."""
    varied = [span for span in statement.spans if span.low < span.high]
    moved = [span for span in varied if not span.whole] or varied
    for direction in (1, -1):
        near = dict(point)
        for index, span in enumerate(moved):
            decade = math.floor(math.log10(min(abs(point[span.name]) or 1, span.high - span.low)))
            step = direction * (1 if span.whole else (11 + 2 * index) * Fraction(10) ** (decade - 8))
            near[span.name] += step if span.low <= point[span.name] + step <= span.high else -step
        if _allowed(statement, near, precisions[0]):
            yield compare(statement, near, precisions).status
