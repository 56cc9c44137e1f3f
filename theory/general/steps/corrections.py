"""The right side that a refuted step should have had. A guess counts only once the step is seen to hold with it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING

import sympy

from slopecheck.theory.general.arithmetic.balls import Estimate
from slopecheck.theory.general.arithmetic.evaluation import estimate, evaluators
from slopecheck.theory.general.arithmetic.outcomes import Budget, OutOfWork
from slopecheck.theory.general.arithmetic.preparation import has_operator
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.names import REMAINDERS
from slopecheck.theory.general.formulas.parser import parse_tree
from slopecheck.theory.general.formulas.rewriting import ONE, ZERO, negative, number, product, quotient, total, variable
from slopecheck.theory.general.formulas.symbolic import to_sympy, to_tree
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.formulas.typeset import text_of
from slopecheck.theory.general.steps.checking import Trial, check_step, compare
from slopecheck.theory.general.steps.derivations import laws_of
from slopecheck.theory.general.steps.prover import closed_form
from slopecheck.theory.general.steps.remainders import main_terms
from slopecheck.theory.general.steps.sequences import with_draws
from slopecheck.theory.general.steps.statement import INEQUALITIES, Point, Statement
from slopecheck.theory.general.steps.trends import Trend

if TYPE_CHECKING:
    from slopecheck.theory.general.asymptotics.regimes.laws import Regime

GUESSING_WORK = 5e5
CHECKING_WORK = 3e6
MOST_CHECKED = 4  # guesses that are right at the counterexample

_POLYNOMIAL = {"+", "*", "^", "negative", "number", "name"}
_UNITS = ("1", "pi", "sqrt(2)", "sqrt(pi)", "sqrt(2*pi)", "pi^2", "exp(1)", "log(2)", "sqrt(3)")


@dataclass(frozen=True)
class Correction:
    """The step holds with `right`, which is `factor` times what it had, if that is given.

    Where no one right side serves, the left side is asymptotic to `law` at the counterexample and wherever `when` is.
    `pace` is what the left side was seen to do there. A bound may hold with the `relation` turned round.
    """

    right: Node | None = None
    factor: Node | None = None
    law: Node | None = None
    when: str = ""
    pace: Trend | None = None
    relation: str = ""


def correction_of(statement: Statement, trial: Trial) -> Correction:
    if statement.relation in INEQUALITIES:
        return _for_bound(statement, trial)
    factor = _factor(statement, trial)
    if factor and _holds(statement, scaled := _tidy(product(factor, statement.right))):
        return Correction(scaled, factor)
    guess = None if statement.has_remainder else _guessed(statement, trial)
    if guess or not statement.limits:
        return Correction(guess)
    derived = _derived(statement, trial[0])
    if derived.right is None and statement.has_remainder:
        derived = replace(derived, right=_guessed(statement, trial))
    return derived if derived.right else replace(derived, pace=_pace(statement, trial[0]))


def _for_bound(statement: Statement, trial: Trial) -> Correction:
    """With ≤ for <, the other way round, or with the factor that it is short of at the counterexample."""
    weak = statement.relation[0] + "="
    for relation in (weak, weak.translate(str.maketrans("<>", "><"))):
        is_new = relation != statement.relation and not statement.has_remainder
        if is_new and check_step(replace(statement, relation=relation), CHECKING_WORK).status == "holds":
            return Correction(relation=relation)
    factor = _factor(statement, trial)
    if factor and _holds(statement, scaled := _tidy(product(factor, statement.right))):
        return Correction(scaled, factor)
    return Correction()


def _holds(statement: Statement, right: Node) -> bool:
    return check_step(replace(statement, right=right), CHECKING_WORK).status == "holds"


def _tidy(tree: Node) -> Node:
    with suppress(TheoryError):
        if not has_operator(tree) and not (expression := to_sympy(tree, {})).has(sympy.Float):
            return min(_plain(to_tree(expression)), tree, key=lambda each: len(text_of(each)))
    return tree


def _plain(node: Node) -> Node:
    """SymPy's (-1)·x·y^(-1) as people write it."""
    node = replace(node, args=tuple(map(_plain, node.args)))
    if node.kind == "^" and node.args[1].kind == "number":
        base, power = node.args[0], node.args[1].number
        size = (
            base
            if abs(power) == 1
            else Node("sqrt", (base,))
            if abs(power) == 0.5
            else Node("^", (base, number(abs(power))))
        )
        return size if power > 0 else Node("reciprocal", (size,))
    if node.kind == "+":
        return total(*sorted(node.args, key=lambda term: (not term.free, term.kind == "negative")))
    if node.kind != "*":
        return node
    ratio = math.prod((arg.number for arg in node.args if arg.kind == "number"), start=Fraction(1))
    above = [arg for arg in node.args if arg.kind not in {"number", "reciprocal"}]
    below = product(number(ratio.denominator), *(arg.args[0] for arg in node.args if arg.kind == "reciprocal"))
    size = product(number(abs(ratio.numerator)), *above, *([] if below == ONE else [Node("reciprocal", (below,))]))
    return size if ratio > 0 else negative(size)


def simple_number(value: float, error: float) -> Node | None:
    """A fraction, perhaps times a familiar constant, that is too simple to be this near by chance.

    >>> text_of(simple_number(-0.4774648293, 1e-9)), simple_number(0.4774, 1e-3)
    ('-3/2/pi', None)
    """
    error = max(error, 1e-14 * abs(value))
    for text in _UNITS if 1e-9 < abs(value) < 1e9 else ():
        for unit in (parse_tree(text), quotient(ONE, parse_tree(text))):
            size = float(estimate(unit, {}).value)
            near = Fraction(value / size).limit_denominator(10_000 if text == "1" else 100)
            if near and abs(near * size - value) <= error < 1e-3 * abs(value) / abs(near.numerator * near.denominator):
                return _tidy(product(number(near), unit))
    return None


def _factor(statement: Statement, trial: Trial) -> Node | None:
    left, right, trend = trial[1].left, trial[1].right, trial[1].trend
    if statement.relation == "~" and trend and trend.limits and not statement.has_remainder:
        ratio = trend.sign * math.exp(max(min(trend.limits[0].value, 99), -99))
        return simple_number(ratio, abs(ratio) * float(trend.limits[0].doubt))
    if statement.limits or not (isinstance(left, Estimate) and isinstance(right, Estimate) and right.value):
        return None
    ratio = left.value / right.value
    return simple_number(float(ratio), float((left.radius + abs(ratio) * right.radius) / abs(right.value)))


def _slips(node: Node) -> Iterator[Node]:
    """The tree with one slip undone: a sign, a number that is off by one or two, a factor or term too many."""
    if node.kind == "number":
        changed = (node.number + 1, node.number - 1, 2 * node.number, node.number / 2)
        yield from (number(value) for value in dict.fromkeys(changed) if value != node.number)
    for index, arg in enumerate(node.args):
        if node.kind in REMAINDERS or (has_operator(node) and arg.kind == "name" and arg.name in node.binding()[1]):
            continue
        options = [*_slips(arg)] if node.kind != "element" or index else []
        if node.kind in {"+", "^", "exp"}:
            options.append(negative(arg))
        if node.kind == "*":
            options.append(arg.args[0] if arg.kind == "reciprocal" else Node("reciprocal", (arg,)))
        if node.kind in {"+", "*"}:
            yield (total if node.kind == "+" else product)(*node.args[:index], *node.args[index + 1 :])
        yield from (replace(node, args=(*node.args[:index], new, *node.args[index + 1 :])) for new in options)


def _guesses(statement: Statement, trial: Trial) -> Iterator[Node]:
    right, (left_value, right_value) = statement.right, (trial[1].left, trial[1].right)
    yield from (
        slip for slip in _slips(right) if statement.has_remainder == replace(statement, right=slip).has_remainder
    )
    if statement.has_remainder:
        return
    for name in [*statement.sizes, *(span.name for span in statement.spans if span.varies and not span.sequence)]:
        yield from (_tidy(product(right, variable(name))), _tidy(quotient(right, variable(name))))
    if not statement.limits and isinstance(left_value, Estimate) and isinstance(right_value, Estimate):
        gap, error = left_value.value - right_value.value, left_value.radius + right_value.radius
        if offset := simple_number(float(gap), float(error + 1e-15 * abs(left_value.value))):
            yield _tidy(total(right, offset))
    if not statement.limits and (closed := closed_form(statement)):
        yield _plain(closed)
    if not statement.limits and right.kind == "+" and _is_small_polynomial(statement.left):
        yield _plain(to_tree(sympy.expand(to_sympy(statement.left, {}))))


def _is_small_polynomial(tree: Node) -> bool:
    powers = [node.args[1].number for node in tree.walk() if node.kind == "^"]
    return tree.kinds <= _POLYNOMIAL and tree.size < 30 and set(powers) <= set(range(1, 9)) and math.prod(powers) < 17


def _guessed(statement: Statement, trial: Trial) -> Node | None:
    """A slip in an order could be mended by any larger order, so only equalities are guessed at."""
    if statement.relation in REMAINDERS or isinstance(trial[1].left, str):
        return None
    precisions, checked = evaluators(Budget(GUESSING_WORK))[:3], 0
    with suppress(OutOfWork):
        for guess in _guesses(statement, trial):
            if compare(with_draws(replace(statement, right=guess)), trial[0], precisions).status == "holds":
                if _holds(statement, guess):
                    return _tidy(guess)
                if (checked := checked + 1) == MOST_CHECKED:
                    break
    return None


def _pace(statement: Statement, point: Point) -> Trend | None:
    alone = replace(statement, relation="Theta", right=ONE)
    with suppress(OutOfWork):
        if len(statement.limits) == 1 and not statement.has_remainder:
            return compare(alone, point, evaluators(Budget(GUESSING_WORK))).trend
    return None


def _derived(statement: Statement, point: Point) -> Correction:
    """From the derivation engine, over the step's ranges."""
    terms = _count_of_terms(main_terms(statement.right)) + 3 if statement.has_remainder else 1
    try:
        if (laws := laws_of(statement.left, statement, terms)) is None or (regime := laws.at(point)) is None:
            return Correction()
        for right in _with_the_same_remainder(statement, regime):
            if _holds(statement, right):
                return Correction(right)
        law, right = _from_sympy(regime.leading), _right_side(statement, regime, laws.variable)
    except TheoryError:
        return Correction()
    status = check_step(replace(statement, right=right), CHECKING_WORK).status
    if status == "holds" or (status == "undecided" and len(laws.regimes) == 1 and not laws.undecided):
        return Correction(right)
    return Correction(law=law, when="" if regime.when == sympy.true else str(regime.when))


def _count_of_terms(node: Node) -> int:
    counts = [*map(_count_of_terms, node.args)]
    return sum(counts) if node.kind == "+" else max(counts) if node.kind in {"*", "negative"} else int(node != ZERO)


def _from_sympy(expression: sympy.Expr) -> Node:
    general = expression.replace(lambda part: part.is_Piecewise, lambda part: part.args[-1].expr)
    return _plain(to_tree(general))


def _with_the_same_remainder(statement: Statement, regime: "Regime") -> Iterator[Node]:
    """More and more of the derived terms, before a remainder that is simply added."""
    terms = statement.right.args if statement.right.kind == "+" else ()
    if remainders := [term for term in terms if term.kind in REMAINDERS]:
        for count in range(1, len(regime.terms) + 1):
            yield total(*map(_from_sympy, regime.terms[:count]), *remainders)


def _right_side(statement: Statement, regime: "Regime", size: sympy.Symbol) -> Node:
    def order(term: sympy.Expr) -> Node:
        return _from_sympy(term.as_independent(size, as_Add=False)[1])

    if statement.has_remainder and regime.terms:
        return total(*map(_from_sympy, regime.terms[:-1]), Node("O", (order(regime.terms[-1]),)))
    return _from_sympy(regime.leading) if statement.relation == "~" else order(regime.leading)
