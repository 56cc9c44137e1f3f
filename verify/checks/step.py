"""A step of a user's derivation as a check: its verdict, and in words where it breaks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache

from slopecheck.theory.general.arithmetic.balls import Estimate, Value
from slopecheck.theory.general.arithmetic.precision import Real, context
from slopecheck.theory.general.formulas.conditions import Approach
from slopecheck.theory.general.formulas.parser import at_infinity
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.formulas.typeset import latex_of
from slopecheck.theory.general.steps.checking import StepResult, Trial, check_step
from slopecheck.theory.general.steps.comparison import Comparison, Side
from slopecheck.theory.general.steps.prover import prove
from slopecheck.theory.general.steps.statement import Point, Span, Statement
from slopecheck.verify.claims.claim import Check, Data, Settings
from slopecheck.verify.core.results import Finding, Link
from slopecheck.verify.core.settings import show_number
from slopecheck.verify.running.sweep import Sweep

NUMBERS, PROOF = "numerical check", "symbolic proof"

_checked = lru_cache(maxsize=1024)(check_step)
ctx = context(30)


@dataclass(frozen=True)
class StepCheck:
    """`fixed` are the parameters with no range, which stay at their values.

    `earlier` are the steps before it that are meant to hold, or None for a step that is not meant to itself.
    """

    id: str
    statement: Statement
    fixed: tuple[str, ...] = ()
    earlier: Sequence["StepCheck"] | None = field(default=None, repr=False, compare=False)

    def sweeps(self) -> Sequence[Sweep]:
        return ()

    def mutants(self, settings: Settings) -> Iterator[tuple[str, Check]]:
        if self.statement.right != Node("number"):
            for change, factor in {"+25%": Fraction(5, 4), "-25%": Fraction(3, 4)}.items():
                right = Node("*", (Node("number", number=factor), self.statement.right))
                yield (
                    f"right side {change}",
                    replace(self, statement=replace(self.statement, right=right), earlier=None),
                )

    def at(self, settings: Settings) -> Statement:
        """The statement with the values of this run. One that lies in its range is the first to be tried."""
        values, statement = settings.parameters, self.statement
        spans = [Span(name, values[name], values[name]) for name in self.fixed if values[name] != math.inf]
        for span in statement.spans:
            value = values.get(span.name)
            usable = isinstance(value, Fraction) and span.low <= value <= span.high and not (span.whole and value % 1)
            spans.append(replace(span, first=Fraction(value)) if usable and value is not None else span)
        endless = {name for name in self.fixed if values[name] == math.inf}
        left, right = at_infinity(statement.left, endless), at_infinity(statement.right, endless)
        conditions = tuple(
            replace(c, smaller=at_infinity(c.smaller, endless), larger=at_infinity(c.larger, endless))
            for c in statement.conditions
        )
        approach = statement.approach
        if approach and approach.target:
            approach = replace(approach, target=at_infinity(approach.target, endless))
        return Statement(left, right, tuple(spans), approach, conditions, statement.tolerance)

    def judge(self, data: Data, settings: Settings) -> Finding:
        statement = self.at(settings)
        result = _checked(statement)
        if result.status == "fails" and result.trial:
            finding = _refuted(statement, result, result.trial, self._standing(settings))
        else:
            finding = _not_refuted(statement, result)
        return finding.model_copy(update={"latex": _latex(statement)})

    def _standing(self, settings: Settings) -> str:
        if self.earlier is None:
            return "The step is wrong."
        wrong = next((step.id for step in self.earlier if _checked(step.at(settings)).status == "fails"), None)
        return f"The first wrong step is “{self.id}”." if wrong is None else f"Also wrong, as is “{wrong}” before it."


def _latex(statement: Statement) -> str:
    left, right, approach = latex_of(statement.left), latex_of(statement.right), statement.approach
    if approach is None:
        return f"{left} = {right}"
    side = "-" if approach.side < 0 else "+"
    target = f"{{{latex_of(approach.target)}}}^{{{side}}}" if approach.target else "-" * (side == "+") + r"\infty"
    return rf"{left} \sim {right} \quad ({latex_of(Node('name', name=approach.variable))} \to {target})"


def _refuted(statement: Statement, result: StepResult, trial: Trial, place: str) -> Finding:
    detail = _breakage(statement, *trial)
    if result.held:
        detail += f" It does hold at {show_point(result.held[0][0])}."
    left, right = (_as_float(side) for side in (trial[1].left, trial[1].right))
    return Finding(
        status="refuted",
        reason=f"{place} {detail}",
        quantity="left side",
        predicted=right,
        estimate=left,
        links=(Link(name=NUMBERS, status="fails", detail=f"It breaks at {_where(statement, *trial) or 'once'}."),),
    )


def _where(statement: Statement, point: Point, found: Comparison) -> str:
    approach = statement.approach
    size = [f"{approach.variable} = {_show_size(approach, found.size)}"] if approach and found.size else []
    return ", ".join(filter(None, [show_point(point), *size]))


def _breakage(statement: Statement, point: Point, found: Comparison) -> str:
    digits = 6
    if (
        isinstance(found.left, Estimate)
        and isinstance(found.right, Estimate)
        and found.left.value
        and found.right.value
    ):
        gap = abs(found.left.value / found.right.value - 1)
        digits = min(25, max(6, 3 - int(ctx.log10(gap)))) if gap else 6
    sides = f"the left side {_show_side(found.left, digits)} and the right side {_show_side(found.right, digits)}"
    where = _where(statement, point, found)
    sentence = f"At {where}, {sides}." if where else f"{sides.capitalize()}."
    if found.limit:
        return f"{sentence} Left over right {found.limit}."
    if (
        isinstance(found.left, Estimate)
        and isinstance(found.right, Estimate)
        and found.left.value
        and found.right.value
    ):
        return f"{sentence} Left over right is {_show_real(found.left.value / found.right.value, digits)}."
    return sentence


def _not_refuted(statement: Statement, result: StepResult) -> Finding:
    count = len(result.held)
    worst = max((found.error for _, found in result.held), default=0.0)
    points = f"{count} point{'s' * (count != 1)}"
    accuracy = f"to {max(worst, 1e-30):.0e} or better"
    numbers = (
        f"The ratio tends to 1 at {points}, {accuracy}."
        if statement.approach
        else f"The sides agree at {points}, {accuracy}."
    )
    notes = [f"Not decided at {_some(result.skipped)}: no value there, or none precise enough."] * bool(result.skipped)
    notes += ["The limit on work was reached, so fewer points were tried than usual."] * result.out_of_work
    if count and prove(statement):
        notes += [f"The numbers leave it open at {_some([result.trial])}."] if result.trial else []
        links = (
            Link(name=PROOF, status="holds", detail="By SymPy."),
            Link(name=NUMBERS, status="holds", detail=numbers),
        )
        return Finding(
            status="supported", reason="Proved symbolically, and checked numerically.", links=links, notes=tuple(notes)
        )
    if result.status == "holds":
        link = Link(name=NUMBERS, status="holds", detail=numbers)
        reason = f"Holds at the points tried ({count}), which is evidence and no proof."
        return Finding(status="supported", reason=reason, links=(link,), notes=tuple(notes))
    reason, advice = _why_open(statement, result)
    link = Link(name=NUMBERS, status="undecided", detail=numbers if count else "No point was decided.")
    return Finding(status="inconclusive", reason=reason, advice=advice, links=(link,))


def _why_open(statement: Statement, result: StepResult) -> tuple[str, str]:
    if result.trial is None:
        if result.out_of_work:
            return "The limit on work was reached.", "Split nested sums and integrals into steps of their own."
        return "No point of the ranges meets what the step assumes.", "Widen the ranges, or change `assume`."
    point, found = result.trial
    if found.status != "undecided":
        return _breakage(statement, point, found), "Narrow the ranges, or mark a whole number with integer = true."
    at = f" at {show_point(point)}" if point else ""
    if statement.approach and found.size:
        reason = f"The ratio has not settled at the largest size within reach. {_breakage(statement, point, found)}"
        return reason, "Keep the range away from where the regime changes, or split the step."
    return f"The sides could not be evaluated precisely enough{at}.", "Narrow the ranges, or split the step."


def _some(trials: Sequence[Trial]) -> str:
    more = f" and {len(trials) - 3} more points" if len(trials) > 3 else ""
    return "; ".join(show_point(point) for point, _ in trials[:3]) + more


def show_point(point: Point) -> str:
    return ", ".join(f"{name} = {show_value(value)}" for name, value in point.items())


def show_value(value: Fraction | float) -> str:
    """Exactly, and as a decimal where that is exact.

    >>> show_value(Fraction(1, 10)), show_value(Fraction(1, 3)), show_value(Fraction(10**9))
    ('0.1', '1/3', '1e9')
    """
    if isinstance(value, Fraction) and value.denominator > 1 and Fraction(short := repr(float(value))) == value:
        return short
    return show_number(value)


def _show_real(value: Real, digits: int) -> str:
    if abs(ctx.mag(value or 1)) > 10**9:
        return f"{'-' * bool(value < 0)}exp({ctx.nstr(ctx.ln(abs(value)), 6)})"
    return str(ctx.nstr(value, digits)).replace(".0e", "e").removesuffix(".0")


def _show_side(side: Side, digits: int) -> str:
    if isinstance(side, str):
        return side
    return (
        "is 0, to within " + _show_real(side.radius, 1)
        if 0 < side.radius >= abs(side.value)
        else f"is {_show_real(side.value, digits)}"
    )


def _show_size(approach: Approach, size: Value) -> str:
    """`size` is the number n in n, or in target ± 1/n."""
    far = Estimate.of(size).value
    if approach.target is None:
        return _show_real(-approach.side * far, 6)
    if approach.target == Node("number"):
        return _show_real(approach.side / far, 6)
    return f"{_show_real(1 / far, 6)} {'above' if approach.side > 0 else 'below'} its limit"


def _as_float(side: Side) -> float | None:
    value = float(side.value) if isinstance(side, Estimate) else math.nan
    return value if math.isfinite(value) and (value or (isinstance(side, Estimate) and not side.value)) else None
