"""Checking one step of a derivation over its whole range of parameters."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice
from typing import Literal

from slopecheck.theory.general.arithmetic.evaluation import CONSTANT_STYLE, SEQUENCE_STYLES, Evaluator, evaluators
from slopecheck.theory.general.arithmetic.outcomes import Budget, OutOfWork
from slopecheck.theory.general.steps.comparison import Comparison, compare_at, is_met, is_rough
from slopecheck.theory.general.steps.limits import compare_in_limit, prepare_limits
from slopecheck.theory.general.steps.points import is_extreme, landmark_points, spread_points
from slopecheck.theory.general.steps.probes import probes
from slopecheck.theory.general.steps.sequences import with_draws
from slopecheck.theory.general.steps.statement import Point, Statement

WORK = 15e6  # about 15 seconds
SPREAD_WORK = 5e5  # After this, a step that has held at enough points goes straight on to the probes.
TOGETHER = 24  # points whose sums and integrals are worked out in one batch
FEWEST_POINTS = 5  # to accept a step when some of its points are left out

Trial = tuple[Point, Comparison]
Role = Literal["ordinary", "landmark", "probe"]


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
    out_of_reach: bool = False


def compare(statement: Statement, point: Point, precisions: Sequence[Evaluator]) -> Comparison:
    return (compare_in_limit if statement.limits else compare_at)(statement, point, precisions)


def check_step(statement: Statement, work: float = WORK) -> StepResult:
    """Try the step numerically. One point at which it fails refutes it; to hold, it must at every ordinary point.

    A side with no value at an ordinary point has none on a whole region, which breaks the step. At a special
    point, such as x = 1 in (x² - 1)/(x - 1) = x + 1, that is only noted. So is a point far out on an endless range
    that cannot be evaluated.
    """
    statement, budget, tally, out_of_work = with_draws(statement), Budget(work), _Tally(), False
    precisions = evaluators(budget)
    try:
        for point, role in _points(statement, precisions, tally):
            found = compare(statement, point, precisions)
            if _breaks(statement, (point, found), role, precisions, tally):
                return StepResult("fails", tally.held, (point, found))
            if not tally.held and sum(found.status == "strays" for _, found in tally.open) >= 2 * FEWEST_POINTS:
                break
    except OutOfWork:
        out_of_work = True
    if tally.open and not tally.held and all(found.status == "strays" for _, found in tally.open):
        return StepResult("fails", (), tally.open[0])
    holds = not tally.open and len(tally.held) >= (FEWEST_POINTS if out_of_work or tally.out_of_reach else 1)
    trial = None if holds else next(iter(tally.open or tally.skipped), None)
    return StepResult("holds" if holds else "undecided", tally.held, trial, tally.skipped, out_of_work)


def _breaks(statement: Statement, trial: Trial, role: Role, precisions: Sequence[Evaluator], tally: _Tally) -> bool:
    """Whether the trial refutes the step. If not, it is entered in the tally."""
    point, status = trial[0], trial[1].status
    constant = any(span.sequence and point[span.name] % SEQUENCE_STYLES == CONSTANT_STYLE for span in statement.spans)
    # At a kink there is no derivative, whatever number the rules give.
    kinked = status == "fails" and "diff" in statement.left.kinds | statement.right.kinds
    if status == "one-sided" and constant:
        tally.skipped.append(trial)
    elif (status == "one-sided" or kinked) and role != "ordinary":
        beside = set(_beside(statement, point, precisions))
        if beside & {status, "fails"} and (status in beside or kinked):
            return True
        (tally.skipped if "holds" in beside else tally.open).append(trial)  # Is the point shown to be a lone one?
    elif status in {"fails", "one-sided"}:
        return True
    elif status == "holds":
        tally.held.append(trial)
    elif status == "close" or (status == "undecided" and is_extreme(statement.spans, point)):
        tally.skipped.append(trial)
        tally.out_of_reach = True
    else:
        needed = role == "ordinary" or (role == "landmark" and status != "undefined")
        (tally.open if needed else tally.skipped).append(trial)
    return False


def _points(statement: Statement, precisions: Sequence[Evaluator], tally: _Tally) -> Iterator[tuple[Point, Role]]:
    """Each point once, with its role. The easiest to read come first, since the first failure is the one shown."""
    spans, seen, budget = statement.spans, set(), precisions[0].budget
    rough, varied, enough = is_rough(statement), [span for span in spans if span.varies], budget.left - SPREAD_WORK
    drawn = any(span.sequence for span in spans)
    count = (8 if statement.limits else 12 if rough and not drawn else 32) * min(len(varied) + 1, 4)

    def fresh(points: Iterable[Point], most: int | None = None) -> Iterator[Point]:
        new = (
            point for point in points if tuple(point.values()) not in seen and _allowed(statement, point, precisions[0])
        )
        waiting = []
        for point in islice(new, most):
            seen.add(tuple(point.values()))
            waiting.append(point)
        for start in range(0, len(waiting), TOGETHER):
            if rough and statement.limits:
                prepare_limits(statement, waiting[start : start + TOGETHER], precisions)
            elif rough:
                precisions[0].prepare((statement.left, statement.right), waiting[start : start + TOGETHER])
            yield from waiting[start : start + TOGETHER]

    yield from ((point, "landmark" if varied else "ordinary") for point in fresh(landmark_points(spans)))
    if varied:
        # A whole number may be special by chance, as n = 1 is in 1/(n - 1).
        role: Role = "landmark" if all(span.whole for span in varied) else "ordinary"
        for index, point in enumerate(fresh(spread_points(spans, count * (50 if statement.conditions else 1)), count)):
            if budget.left < enough and index >= FEWEST_POINTS and (tally.open or len(tally.held) > FEWEST_POINTS):
                break
            yield point, role
        # Beside a change of regime, sums settle only at sizes that float64 cannot reach.
        offsets = (1e-2,) if rough and statement.limits else (1e-3,) if budget.left < enough else (1e-3, 1e-7)
        yield from ((point, "probe") for point in fresh(probes(statement, budget, offsets)))


def _allowed(statement: Statement, point: Point, evaluate: Evaluator) -> bool:
    own = (c for c in statement.conditions if (c.smaller.free | c.larger.free).isdisjoint(statement.sizes))
    return all(is_met(condition, point, evaluate) for condition in own)


def _beside(statement: Statement, point: Point, precisions: Sequence[Evaluator]) -> Iterator[str]:
    """How the step fares when all the parameters are nudged, one way and the other."""
    varied = [span for span in statement.spans if span.varies and not span.sequence]
    moved = [span for span in varied if not span.whole] or varied
    for direction in (1, -1):
        near = dict(point)
        for index, span in enumerate(moved):
            decade = math.floor(math.log10(min(abs(point[span.name]) or 1, span.high - span.low)))
            step = direction * (1 if span.whole else (11 + 2 * index) * Fraction(10) ** (decade - 8))
            near[span.name] += step if span.low <= point[span.name] + step <= span.high else -step
        if _allowed(statement, near, precisions[0]):
            yield compare(statement, near, precisions).status
