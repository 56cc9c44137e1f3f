"""The two sides of a step, compared at one point. A side is wrong only far beyond its error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from slopecheck.theory.general.arithmetic.balls import Estimate, Value
from slopecheck.theory.general.arithmetic.evaluation import Evaluator, Scope
from slopecheck.theory.general.arithmetic.outcomes import Imprecise, Undefined
from slopecheck.theory.general.arithmetic.preparation import has_operator
from slopecheck.theory.general.formulas.calculus import worked_out
from slopecheck.theory.general.formulas.conditions import Condition
from slopecheck.theory.general.formulas.rewriting import difference
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.steps.statement import Point, Statement
from slopecheck.theory.general.steps.trends import MARGIN, Trend

CLOSED_FORM_ERROR = 1e-20  # the relative error sought without sums, integrals and minima
ZERO_ERROR = 1e-80  # the absolute error sought where both sides may be zero
OPERATOR_ERROR = 1e-9  # and with them; no smaller difference is believed either
LOOSEST_ERROR = 1e-5  # agreement with a larger error than this shows too little

UNKNOWN = "cannot be evaluated"

Side = Estimate | str  # a value, or why there is none
# `one-sided` and `undefined`: one side, or neither, has a value. `close`: they agree, but are too small or too near
# each other to tell more. `strays`: it seems to fail, on evidence that one point alone does not make safe.
Outcome = Literal["holds", "fails", "undecided", "one-sided", "undefined", "close", "strays"]


@dataclass(frozen=True)
class Comparison:
    """In a limit, `sizes` are the numbers n in x = n or a ± 1/n at which the sides are given."""

    status: Outcome
    left: Side = ""
    right: Side = ""
    error: float = 0.0
    sizes: Mapping[str, Value] = field(default_factory=dict)
    trend: Trend | None = None  # of log |left/right|
    reason: str = ""  # why a side could not be evaluated, if that is known


def is_rough(statement: Statement) -> bool:
    """Whether it is evaluated partly in floats."""
    return has_operator(worked_out(statement.left)) or has_operator(worked_out(statement.right))


def both_sides(left: Node, right: Node, scope: Scope, evaluate: Evaluator, last: bool) -> tuple[Side, Side]:
    """It raises Imprecise, unless this is the `last` precision and the other side has no value."""
    sides: list[Side] = []
    for tree in (left, right):
        try:
            sides.append(evaluate.estimate(tree, scope))
        except Undefined as error:
            sides.append(str(error))
        except Imprecise:
            if not last:
                raise
            sides.append(UNKNOWN)
    if UNKNOWN in sides and all(side == UNKNOWN or isinstance(side, Estimate) for side in sides):
        raise Imprecise
    return sides[0], sides[1]


def missing(left: Side, right: Side) -> Comparison:
    return Comparison("undefined" if isinstance(left, str) and isinstance(right, str) else "one-sided", left, right)


def is_met(condition: Condition, scope: Scope, evaluate: Evaluator) -> bool:
    try:
        margin = evaluate.estimate(difference(condition.larger, condition.smaller), scope)
    except (Imprecise, Undefined):
        return False
    return bool(margin.value > margin.radius or (not condition.strict and margin.value == margin.radius))


def compare_at(statement: Statement, point: Point, evaluators: Sequence[Evaluator]) -> Comparison:
    """An identity or an inequality, at rising precision until it is decided."""
    found, judge = Comparison("undecided"), _identity if statement.relation == "=" else _inequality
    for evaluate in evaluators:
        try:
            left, right = both_sides(statement.left, statement.right, point, evaluate, evaluate is evaluators[-1])
        except Imprecise as error:
            found = replace(found, reason=found.reason or str(error))
            continue
        if isinstance(left, str) or isinstance(right, str):
            larger = {"<": right, ">": left}.get(statement.relation[0])
            # A sum that diverges may be meant as ∞, which bounds anything.
            return Comparison("undefined", left, right) if larger == "diverges" else missing(left, right)
        closer, final = judge(statement, left, right)
        if (
            closer.status == "close"
            and statement.relation in {"<", ">"}
            and evaluate(difference(statement.left, statement.right), point) == 0
        ):
            return Comparison("fails", left, right)
        found = found if closer.status == "undecided" and found.status != "undecided" else closer
        if final:
            break
    return found


def _identity(statement: Statement, left: Estimate, right: Estimate) -> tuple[Comparison, bool]:
    """The comparison, and whether more digits would add nothing."""
    rough = is_rough(statement)
    gap, error = abs(left.value - right.value), left.radius + right.radius
    size = max(abs(left.value), abs(right.value))
    allowed = max(statement.tolerance, OPERATOR_ERROR * (rough and error > CLOSED_FORM_ERROR * size)) * size
    if gap > MARGIN * error + allowed:
        return Comparison("fails", left, right), True
    # Where both may be zero there is nothing to be relative to.
    both_zero = all(abs(side.value) <= side.radius for side in (left, right))
    relative = float(error if both_zero else error / size)
    if gap > 10 * error + allowed:
        return Comparison("undecided", left, right, relative), False
    if relative > (OPERATOR_ERROR if both_zero else max(LOOSEST_ERROR, statement.tolerance / 10)):
        return Comparison("close" if error < OPERATOR_ERROR else "undecided", left, right, relative), False
    sought = 100 * OPERATOR_ERROR if rough else ZERO_ERROR if both_zero else CLOSED_FORM_ERROR
    return Comparison("holds", left, right, relative), relative <= sought


def _inequality(statement: Statement, left: Estimate, right: Estimate) -> tuple[Comparison, bool]:
    room = right.value - left.value if "<" in statement.relation else left.value - right.value
    room += statement.tolerance * max(abs(left.value), abs(right.value))
    if room > 2 * (left.radius + right.radius):
        return Comparison("holds", left, right), True
    equality, final = _identity(statement, left, right)
    if equality.status != "holds" or "=" in statement.relation:
        return (equality, final) if room <= 0 or equality.status != "fails" else (Comparison("undecided"), False)
    return Comparison("close", left, right), False
