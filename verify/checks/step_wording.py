"""The verdict on a step in words: where it breaks and what is right, or how far it was checked."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from slopecheck.theory.general.arithmetic.balls import Estimate, Value
from slopecheck.theory.general.arithmetic.evaluation import estimate
from slopecheck.theory.general.arithmetic.precision import Real, context
from slopecheck.theory.general.formulas.conditions import Approach
from slopecheck.theory.general.formulas.names import REMAINDERS
from slopecheck.theory.general.formulas.rewriting import ZERO, difference, negative, number, variable
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.formulas.typeset import RELATION_SIGNS, latex_of, text_of
from slopecheck.theory.general.steps.checking import StepResult, Trial
from slopecheck.theory.general.steps.comparison import Comparison, Side
from slopecheck.theory.general.steps.corrections import Correction
from slopecheck.theory.general.steps.remainders import without_remainders
from slopecheck.theory.general.steps.sequences import spelt_out
from slopecheck.theory.general.steps.statement import INEQUALITIES, Point, Statement
from slopecheck.theory.general.steps.trends import Trend
from slopecheck.verify.core.results import Finding, Link
from slopecheck.verify.core.settings import show_number

NUMBERS, PROOF, DERIVATION = "numerical check", "symbolic proof", "asymptotic derivation"
MOST_SHOWN = 16  # values of a point, which may hold whole sequences

_ORDERS = {"O": "stays bounded", "o": "tends to 0", "Theta": "stays between two positive bounds"}
ctx = context(30)


def latex_of_statement(statement: Statement, latex_of: Callable[[Node], str] = latex_of) -> str:
    def latex_of_limit(limit: Approach) -> str:
        side = "-" if limit.side < 0 else "+"
        target = f"{{{latex_of(limit.target)}}}^{{{side}}}" if limit.target else "-" * (side == "+") + r"\infty"
        return rf"{latex_of(variable(limit.variable))} \to {target}"

    relation, right = statement.relation, statement.right
    right = Node(relation, (right,)) if relation in REMAINDERS else right
    claim = f"{latex_of(statement.left)} {RELATION_SIGNS.get(relation, '=')} {latex_of(right)}"
    between = r", \text{ then } " if statement.order == "in turn" else ", "
    return rf"{claim} \quad ({between.join(map(latex_of_limit, statement.limits))})" if statement.limits else claim


def refuted(statement: Statement, result: StepResult, trial: Trial, correction: Correction | None) -> Finding:
    point, found = trial
    sentences = [breakage(statement, point, found), _remedy(statement, correction) if correction else ""]
    link = Link(name=NUMBERS, status="fails", detail=f"It breaks at {_where(statement, *trial) or 'once'}.")
    if result.status != "fails":
        link = Link(name=DERIVATION, status="fails", detail="The law of left over right is not 1.")
        sentences.insert(1, "That ratio moves slowly, but its derived law is not 1.")
    if result.held and (held := show_point(spelt_out(statement, result.held[0][0]))):
        sentences.append(f"It does hold at {held}.")
    sizes = {x.variable: float(_place(x, found.sizes[x.variable], point)) for x in statement.limits if found.sizes}
    values = {name: float(ctx.mpf(x.numerator) / x.denominator) for name, x in spelt_out(statement, point).items()}
    return Finding(
        status="refuted",
        reason=" ".join(filter(None, sentences)),
        quantity="left side less the main terms" if statement.has_remainder else "left side",
        predicted=_as_float(found.right),
        estimate=_as_float(found.left),
        counterexample=values | sizes,
        correction=text_of(correction.right) if correction and correction.right else None,
        links=(link,),
    )


def _remedy(statement: Statement, correction: Correction) -> str:
    sentences = []
    if correction.factor:
        flipped = correction.factor in (number(-1), negative(number(1)))
        sentences.append("The sign is wrong." if flipped else f"It is off by a factor of {text_of(correction.factor)}.")
    if correction.right:
        sentences.append(f"It holds with the right side {text_of(correction.right)}.")
    elif correction.relation:
        sentences.append(f"It holds with {correction.relation} in place of {statement.relation}.")
    elif correction.law:
        where = f"Where {correction.when}, the" if correction.when else "The"
        sentences.append(f"{where} left side is asymptotic to {text_of(correction.law)}.")
    elif correction.pace and correction.pace.scale:
        sentences.append(f"There the left side goes as {_power(statement.limits[0], correction.pace)}.")
    return " ".join(sentences)


def _power(limit: Approach, trend: Trend) -> str:
    """The power of the size, or of its logarithm, that a trend shows."""
    name, slope = limit.variable, trend.slope
    distance = name if limit.target in (None, ZERO) and (limit.side < 0) == (limit.target is None) else f"|{name}|"
    if limit.target not in (None, ZERO):
        distance = f"|{text_of(difference(variable(name), limit.target or ZERO))}|"
    size = distance if limit.target is None else f"1/{distance}"
    base = {"n": distance, "log n": f"log({size})", "log log n": f"log(log({size}))"}[trend.scale]
    exponent = f"{-slope if trend.scale == 'n' and limit.target else slope:.{5 if trend.scale == 'n' else 2}g}"
    return base if exponent == "1" else f"{base}^{exponent}"


def _where(statement: Statement, point: Point, found: Comparison) -> str:
    sizes = [f"{x.variable} = {_show_size(x, found.sizes[x.variable])}" for x in statement.limits if found.sizes]
    return ", ".join(filter(None, [show_point(spelt_out(statement, point)), *sizes]))


def breakage(statement: Statement, point: Point, found: Comparison) -> str:
    left, right, digits = found.left, found.right, 6
    ratio = None
    if isinstance(left, Estimate) and isinstance(right, Estimate) and left.value and right.value:
        ratio = ctx.mpf(left.value) / right.value
        digits = min(25, max(6, 3 - int(ctx.log10(abs(ratio - 1))))) if ratio != 1 else 6
    names, subject = ("the left side", "the right side"), "Left over right"
    if statement.has_remainder:
        bound = without_remainders(statement.left, statement.relation, statement.right)[2]
        names, subject = (
            ("the remainder", "its stated size" + f" {text_of(bound.args[0])}" * (bound.kind == "abs")),
            "Their ratio",
        )
    sides = f"{names[0]} {_show_side(left, digits)} and {names[1]} {_show_side(right, digits)}"
    where = _where(statement, point, found)
    sentence = f"At {where}, {sides}." if where else f"T{sides[1:]}."
    if statement.relation in INEQUALITIES and not statement.has_remainder:
        return sentence + " It goes on failing at the largest sizes tried." * bool(statement.limits)
    if found.trend and (course := _course(statement, found.trend)):
        return f"{sentence} {subject} {course}."
    return sentence if ratio is None else f"{sentence} {subject} is {_show_real(ratio, digits)}."


def _course(statement: Statement, trend: Trend) -> str:
    if trend.kind in {"rises", "falls"}:
        like = f", like {_power(statement.limits[0], trend)}" if trend.scale else ""
        return ("grows without bound" if trend.kind == "rises" else "tends to 0") + like
    if trend.kind == "swings" and trend.high > trend.low:
        digits = min(12, max(4, 3 - int(ctx.log10(trend.high - trend.low))))
        low, high = (_show_real(ctx.exp(end), digits) for end in (trend.low, trend.high))
        return f"goes on oscillating, between {low} and {high} in size"
    if trend.kind == "settles" and (limit := trend.limits[0]).bound < 1:
        digits = min(10, max(4, 3 - int(ctx.log10(abs(limit.value) or 1))), max(2, -int(ctx.log10(limit.doubt))))
        return f"tends to {_show_real(trend.sign * ctx.exp(limit.value), digits)}"
    return ""


def _agreement(statement: Statement, held: Sequence[Trial]) -> str:
    points = f"{len(held)} point{'s' * (len(held) != 1)}"
    relation = statement.relation
    if statement.has_remainder:
        order = without_remainders(statement.left, relation, statement.right)[1]
        return f"The remainder over its stated size {_ORDERS[order]} at {points}."
    if relation in INEQUALITIES:
        return f"The inequality holds{' for large sizes' * bool(statement.limits)} at {points}."
    if relation in REMAINDERS:
        return f"The ratio {_ORDERS[relation]} at {points}."
    accuracy = f"to {max([1e-30, *(found.error for _, found in held)]):.0e} or better"
    return f"{'The ratio tends to 1' if statement.limits else 'The sides agree'} at {points}, {accuracy}."


def not_refuted(statement: Statement, result: StepResult, *, proved: bool, derived: bool = False) -> Finding:
    numbers = Link(name=NUMBERS, status="holds", detail=_agreement(statement, result.held))
    notes = ["The limit on work was reached, so fewer points were tried than usual."] * result.out_of_work
    if result.skipped:
        notes.insert(0, f"Not decided at {_some(statement, result.skipped)}: no value there, or none precise enough.")
    if proved:
        notes += [f"The numbers leave it open at {_some(statement, [result.trial])}."] if result.trial else []
        links = (Link(name=PROOF, status="holds", detail="By SymPy."), numbers)
        reason = "Proved symbolically, and checked numerically."
        return Finding(status="supported", reason=reason, links=links, notes=tuple(notes))
    if derived:
        reason = "Derived asymptotically. The ratio settles too slowly for numbers alone to show it."
        link = Link(name=DERIVATION, status="holds", detail="The law was held against the formula's values.")
        return Finding(status="supported", reason=reason, links=(link,), notes=tuple(notes))
    if result.status == "holds":
        reason = f"Holds at the points tried ({len(result.held)}), which is evidence and no proof."
        return Finding(status="supported", reason=reason, links=(numbers,), notes=tuple(notes))
    reason, advice = _why_open(statement, result)
    link = Link(name=NUMBERS, status="undecided", detail=numbers.detail if result.held else "No point was decided.")
    return Finding(status="inconclusive", reason=reason, advice=advice, links=(link,))


def needs_an_order(ordered: Statement, result: StepResult) -> Finding:
    first, second = (f"{limit.variable} -> {_end_of(limit)}" for limit in ordered.limits)
    holds = "holds" if result.status == "holds" else "may hold"
    return Finding(
        status="inconclusive",
        reason=f"It fails if the sizes may move on any path, but {holds} if {first} is taken first.",
        advice=f"Write the limit as “{first}, then {second}”, or as “{first}, {second} together”.",
    )


def _end_of(limit: Approach) -> str:
    return text_of(limit.target) + "-" * (limit.side < 0) if limit.target else "-" * (limit.side > 0) + "oo"


def _why_open(statement: Statement, result: StepResult) -> tuple[str, str]:
    if result.trial is None:
        if result.out_of_work:
            return "The limit on work was reached.", "Split nested sums and integrals into steps of their own."
        return "No point of the ranges meets what the step assumes.", "Widen the ranges, or change `assume`."
    point, found = result.trial
    if found.status in {"one-sided", "undefined"}:
        return breakage(statement, point, found), "Narrow the ranges, or mark a whole number with integer = true."
    if found.sizes:
        reason = f"The ratio has not settled at the largest size within reach. {breakage(statement, point, found)}"
        return reason, "Keep the range away from where the regime changes, or split the step."
    at = f" at {where}" if (where := _where(statement, point, found)) else ""
    if found.reason:
        return f"A side{at} {found.reason}.", "Narrow the ranges, or split the step."
    if found.status == "close" and (sign := statement.relation) in {"<", ">"}:
        return f"The sides cannot be told apart{at}.", f'If they may be equal, write relation = "{sign}=".'
    return f"The sides could not be evaluated precisely enough{at}.", "Narrow the ranges, or split the step."


def _some(statement: Statement, trials: Sequence[Trial]) -> str:
    more = f" and {len(trials) - 3} more points" if len(trials) > 3 else ""
    return "; ".join(show_point(spelt_out(statement, point)) for point, _ in trials[:3]) + more


def show_point(point: Point) -> str:
    shown = [f"{name} = {show_value(value)}" for name, value in point.items()]
    return ", ".join(shown if len(shown) <= MOST_SHOWN else [*shown[:MOST_SHOWN], "..."])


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
    if 0 < side.radius >= abs(side.value):
        return f"is 0, to within {_show_real(side.radius, 1)}"
    return f"is {_show_real(side.value, digits)}"


def _place(limit: Approach, size: Value, point: Point) -> Real:
    """`size` is the number n in n, or in target ± 1/n."""
    far = Estimate.of(size).value
    return -limit.side * far if limit.target is None else estimate(limit.target, point).value + limit.side / far


def _show_size(limit: Approach, size: Value) -> str:
    if limit.target in (None, ZERO):
        return _show_real(_place(limit, size, {}), 6)
    return f"{_show_real(1 / Estimate.of(size).value, 6)} {'above' if limit.side > 0 else 'below'} its limit"


def _as_float(side: Side) -> float | None:
    value = float(side.value) if isinstance(side, Estimate) else math.nan
    return value if math.isfinite(value) and (value or (isinstance(side, Estimate) and not side.value)) else None
