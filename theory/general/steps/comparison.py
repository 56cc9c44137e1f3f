"""The two sides of a step, compared at one point of its parameters. A side is wrong only far beyond its error."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from typing import Literal

from slopecheck.theory.general.arithmetic.balls import Estimate, Value, apply, as_value
from slopecheck.theory.general.arithmetic.evaluation import DIGITS, Evaluator, Scope
from slopecheck.theory.general.arithmetic.extrapolation import aitken
from slopecheck.theory.general.arithmetic.outcomes import Imprecise, Undefined
from slopecheck.theory.general.arithmetic.precision import Real, context
from slopecheck.theory.general.arithmetic.preparation import has_operator
from slopecheck.theory.general.formulas.conditions import Approach
from slopecheck.theory.general.steps.statement import Point, Statement

MARGIN = 100  # sides differ when they are this many times their error apart
CLOSED_FORM_ERROR = 1e-20  # the relative error sought without sums, integrals and minima
ZERO_ERROR = 1e-80  # the absolute error sought where both sides may be zero
OPERATOR_ERROR = 1e-9  # and with them; no smaller difference is believed either
LOOSEST_ERROR = 1e-5  # agreement with a larger error than this shows too little
LIMIT_ERROR = 1e-3  # the same for a ratio that is still on its way to 1
SETTLED = 0.02  # a ratio that may still move by more than this could be at the top of a hump

# Rung k of the ladder is the size exp(2^(k/2)). Powers die out fast along it, and so do powers of the logarithm.
FIRST_RUNG, USUAL_RUNG, LAST_RUNG, LAST_OPERATOR_RUNG = 1, 18, 80, 40

UNKNOWN = "cannot be evaluated"

ctx = context(30)
Side = Estimate | str  # a value, or why there is none


@dataclass(frozen=True)
class Comparison:
    """`one-sided` and `undefined` say that one side, or neither, has a value. `size` is n in x = n or a ± 1/n."""

    status: Literal["holds", "fails", "undecided", "one-sided", "undefined"]
    left: Side = ""
    right: Side = ""
    error: float = 0.0
    size: Value | None = None
    limit: str = ""  # what the ratio does, where that is not to tend to 1


def compare(statement: Statement, point: Point, evaluators: Sequence[Evaluator]) -> Comparison:
    if statement.approach is None:
        return _identity(statement, point, evaluators)
    return _asymptote(statement, statement.approach, point, evaluators)


def _sides(statement: Statement, scope: Scope, evaluate: Evaluator) -> tuple[Side, Side]:
    sides: list[Side] = []
    for tree in (statement.left, statement.right):
        try:
            sides.append(evaluate.estimate(tree, scope))
        except Undefined as error:
            sides.append(str(error))
        except Imprecise:
            if evaluate.digits < DIGITS[-1]:
                raise
            sides.append(UNKNOWN)
    if UNKNOWN in sides and all(side == UNKNOWN or isinstance(side, Estimate) for side in sides):
        raise Imprecise
    return sides[0], sides[1]


def _missing(left: Side, right: Side) -> Comparison:
    return Comparison("undefined" if isinstance(left, str) and isinstance(right, str) else "one-sided", left, right)


def _has_operator(statement: Statement) -> bool:
    return has_operator(statement.left) or has_operator(statement.right)


def _identity(statement: Statement, point: Point, evaluators: Sequence[Evaluator]) -> Comparison:
    rough = _has_operator(statement)
    found = Comparison("undecided")
    for evaluate in evaluators:
        try:
            left, right = _sides(statement, point, evaluate)
        except Imprecise:
            continue
        if isinstance(left, str) or isinstance(right, str):
            return _missing(left, right)
        gap, error = abs(left.value - right.value), left.radius + right.radius
        size = max(abs(left.value), abs(right.value))
        if gap > MARGIN * error + max(statement.tolerance, OPERATOR_ERROR * rough) * size:
            return Comparison("fails", left, right)
        # Where both may be zero there is nothing to be relative to.
        both_zero = all(abs(side.value) <= side.radius for side in (left, right))
        relative = float(error if both_zero else error / size)
        enough = OPERATOR_ERROR if both_zero else max(LOOSEST_ERROR, statement.tolerance / 10)
        agree = gap <= 10 * error + max(statement.tolerance, OPERATOR_ERROR * rough) * size
        found = Comparison("holds" if agree and relative <= enough else "undecided", left, right, relative)
        if agree and relative <= (OPERATOR_ERROR if rough else ZERO_ERROR if both_zero else CLOSED_FORM_ERROR):
            break
    return found


@dataclass(frozen=True)
class _Rung:
    """log(left/right) at one size."""

    log_ratio: Real
    error: Real
    seen: Comparison
    same_sign: bool


def _size(rung: int) -> Value:
    """Whole, and odd and even in turn, so that (-1)^n shows."""
    logarithm = 2 ** (rung / 2)
    if rung > USUAL_RUNG:
        return as_value(ctx.ldexp(1, round(logarithm / math.log(2))))
    return Fraction(2 * int(ctx.exp(logarithm) / 2) + rung % 2)


def _place(approach: Approach, far: Value, point: Point, evaluate: Evaluator) -> Value:
    with evaluate.precision():
        if approach.target is None:
            return apply("*", Fraction(-approach.side), far)
        return apply(
            "+", evaluate(approach.target, point), apply("*", Fraction(approach.side), apply("reciprocal", far))
        )


def _rung(
    statement: Statement, approach: Approach, size: Value, point: Point, evaluators: Sequence[Evaluator]
) -> _Rung | Comparison:
    best: _Rung | Comparison = Comparison("undecided")
    for evaluate in evaluators:
        try:
            place = _place(approach, size, point, evaluate)
            left, right = _sides(statement, {**point, approach.variable: place}, evaluate)
        except (Imprecise, Undefined):
            continue
        if isinstance(left, str) or isinstance(right, str):
            return replace(_missing(left, right), size=size)
        if zeros := [side for side in (left, right) if not (side.value or side.radius)]:
            return Comparison("undefined" if len(zeros) == 2 else "one-sided", left, right, size=size)
        if all(side.radius < LOOSEST_ERROR * abs(side.value) for side in (left, right)):
            error = left.radius / abs(left.value) + right.radius / abs(right.value)
            ratio = left.value / right.value
            best = _Rung(ctx.ln(abs(ratio)), ctx.mpf(error), Comparison("undecided", left, right, size=size), ratio > 0)
            if error < OPERATOR_ERROR:
                break
    return best


def _asymptote(statement: Statement, approach: Approach, point: Point, evaluators: Sequence[Evaluator]) -> Comparison:
    """Climb the ladder as far as precision allows. Only the top of it counts, however the ratio behaves below."""
    tried: dict[int, _Rung | Comparison] = {}

    def climb(rungs: range) -> list[_Rung]:
        """The last unbroken run of precise rungs."""
        run: list[_Rung] = []
        for rung in rungs:
            if rung not in tried:
                tried[rung] = _rung(statement, approach, _size(rung), point, evaluators)
            found = tried[rung]
            if isinstance(found, _Rung):
                run = [*run, found] if isinstance(tried.get(rung - 1), _Rung) else [found]
            elif len(run) >= 3 and found.status == "undecided":
                break
        return run

    top = climb(range(USUAL_RUNG - 1, USUAL_RUNG + 1))
    if len(top) == 2 and all(r.same_sign and abs(r.log_ratio) + r.error < OPERATOR_ERROR for r in top):
        return replace(top[-1].seen, status="holds", error=float(abs(top[-1].log_ratio) + top[-1].error))
    usual = tried[USUAL_RUNG]
    if isinstance(usual, Comparison) and usual.status != "undecided":
        return usual
    run = climb(range(USUAL_RUNG - 5 if len(top) == 2 else FIRST_RUNG, USUAL_RUNG + 1))
    if not run:  # A sum may diverge at every size, but that is believed only at moderate ones.
        missing = [found for found in tried.values() if isinstance(found, Comparison) and found.status != "undecided"]
        return missing[-1] if len(missing) > 5 else Comparison("undecided")
    shown = run[-1].seen
    if run[-1] is usual and not _oscillates(run[-6:]):
        last = LAST_OPERATOR_RUNG if _has_operator(statement) else LAST_RUNG
        # Most formulas that reach one far rung reach them all, so the rungs between can be skipped.
        far = climb(range(last - 5, last + 1)) if climb(range(last, last + 1)) else []
        run = far if len(far) == 6 else climb(range(USUAL_RUNG - 5, last + 1))
    status, error, limit = _trend(run, statement.tolerance)
    if status == "fails":
        shown = _readable(statement, approach, point, evaluators, shown)
    return replace(shown, status=status, error=error, limit=limit)


def _readable(
    statement: Statement, approach: Approach, point: Point, evaluators: Sequence[Evaluator], top: Comparison
) -> Comparison:
    """The sides at the first round size that shows what the top of the ladder does."""
    assert isinstance(top.left, Estimate) and isinstance(top.right, Estimate)
    final = top.left.value / top.right.value
    miss = abs(ctx.ln(abs(final)))
    for size in (10**3, 10**6, 10**12, 10**24, 10**48, 10**96):
        found = _rung(statement, approach, Fraction(size), point, evaluators)
        if isinstance(found, _Rung) and found.same_sign == (final > 0):
            near = abs(found.log_ratio - ctx.ln(abs(final))) < 1e-3 * min(miss, 1) + 1e-9
            if near or (miss > 10 and found.log_ratio * ctx.sign(abs(final) - 1) > 2):
                return found.seen
    return top


def _oscillates(run: Sequence[_Rung]) -> bool:
    steps = [(later.log_ratio - first.log_ratio, 4 * (first.error + later.error)) for first, later in pairwise(run)]
    histories = [step > 0 for step, noise in steps if abs(step) > noise], [rung.same_sign for rung in run]
    return any(sum(earlier != later for earlier, later in pairwise(history)) > 1 for history in histories)


def _trend(run: Sequence[_Rung], tolerance: float) -> tuple[Literal["holds", "fails", "undecided"], float, str]:
    """Whether log(left/right) tends to 0, to something else, or away."""
    run = run[-6:]
    if len(run) < 4 or len({rung.same_sign for rung in run[-4:]}) > 1:
        return "undecided", 0.0, ""
    values, noise = [rung.log_ratio for rung in run], 4 * max(rung.error for rung in run[-4:]) + 1e-25
    rest = _still_to_come(values, noise)
    if not run[-1].same_sign:
        return ("fails", 0.0, "is negative") if rest < SETTLED or _runs_away(values, noise) else ("undecided", 0.0, "")
    miss = abs(values[-1])
    if rest < SETTLED and miss > 10 * rest + MARGIN * noise + tolerance + OPERATOR_ERROR:
        digits = min(10, max(4, 3 - int(ctx.log10(miss))))
        return "fails", 0.0, f"tends to {ctx.nstr(ctx.exp(values[-1]), digits)}"
    closing = all(abs(later) <= abs(earlier) + noise for earlier, later in pairwise(values[-4:]))
    if (closing and miss < LIMIT_ERROR and miss <= 2 * rest + noise) or miss + rest <= tolerance + OPERATOR_ERROR:
        return "holds", float(miss + noise), ""
    if closing and (limit := _extrapolated(values)) is not None and limit < min(LIMIT_ERROR, miss / 10):
        return "holds", float(limit), ""
    if miss > 1 and _runs_away(values, noise):
        return "fails", 0.0, "grows without bound" if values[-1] > 0 else "tends to 0"
    return "undecided", 0.0, ""


def _steps(values: Sequence[Real]) -> list[Real]:
    return [later - earlier for earlier, later in pairwise(values)]


def _still_to_come(values: Sequence[Real], noise: Real) -> Real:
    """How much further a sequence can move, if its steps go on shrinking as they have."""
    steps = [abs(step) for step in _steps(values[-5:])]
    if max(steps[-2:]) <= noise:
        return 4 * noise
    ratio = max((max(later - noise, 0) / (earlier + noise)) for earlier, later in pairwise(steps))
    return (max(steps[-1], ratio * steps[-2]) + noise) / (1 - ratio) if ratio < 0.9 else ctx.inf


def _extrapolated(values: Sequence[Real]) -> Real | None:
    """The size of the limit by Aitken's method, plus its last change."""

    def limits() -> Iterator[Real]:
        for three in (values[-4:-1], values[-3:]):
            earlier, later = _steps(three)
            if earlier and 0 < later / earlier < 0.9:
                yield aitken(*three)

    found = list(limits())
    return abs(found[1]) + 3 * abs(found[1] - found[0]) if len(found) == 2 else None


def _runs_away(values: Sequence[Real], noise: Real) -> bool:
    """It moves away from 0 as a wrong power of the size or of its logarithm would make it, or faster."""
    steps = [step if values[-1] > 0 else -step for step in _steps(values[-5:])]
    if min(steps) <= MARGIN * noise:
        return False
    growth = [later / earlier for earlier, later in pairwise(steps)]
    steady = abs(growth[-1] - 1) < min(0.02, abs(growth[0] - 1) + 1e-3)
    return bool(steady or min(growth) > 1.3)
