"""Coefficients and conditions as numbers, by the same evaluator that the user's formula goes to."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, partial

import mpmath
import sympy

from slopecheck.theory.general.arithmetic.evaluation import estimate
from slopecheck.theory.general.arithmetic.precision import Real, context, real
from slopecheck.theory.general.asymptotics.parameters.algebra import between, sides
from slopecheck.theory.general.asymptotics.parameters.inert import Harmonics, Inert, Root, Total, outermost
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.symbolic import to_tree
from slopecheck.theory.general.formulas.syntax import Node

Point = Mapping[str, Fraction | Real]

ctx = context(60)
_WORK = 2e6
_MOST_HARMONICS = 300
_TAILS: dict[type, Callable[[sympy.Expr], sympy.Expr]] = {
    sympy.tanh: lambda z: 2 / (1 + sympy.exp(2 * z)),
    sympy.erf: partial(sympy.erfc, evaluate=False),
}


@lru_cache(20_000)
def tree_of(expression: sympy.Expr) -> Node:
    parts = {sympy.Symbol(f"`part{index}"): part for index, part in enumerate(outermost(expression))}
    trees = {symbol.name: _inert_tree(part) for symbol, part in parts.items()}

    def grafted(node: Node) -> Node:
        return trees.get(node.name, node) if node.kind == "name" else replace(node, args=tuple(map(grafted, node.args)))

    return grafted(to_tree(expression.xreplace({part: symbol for symbol, part in parts.items()})))


def _by_tails(expression: sympy.Expr) -> sympy.Expr:
    """1 - tanh z and 1 - erf z in forms that keep their digits where they are tiny."""

    def rewritten(*terms: sympy.Expr) -> sympy.Expr:
        number, rest = sympy.Add(*terms).as_coeff_Add()
        factor, call = rest.as_coeff_Mul()
        if abs(factor) != abs(number) or type(call) not in _TAILS:
            return sympy.Add(*terms)
        return number * _TAILS[type(call)](-factor / number * call.args[0])

    return expression.replace(sympy.Add, rewritten) if expression.has(*_TAILS) else expression


def _inert_tree(part: Inert) -> Node:
    if isinstance(part, Total) and not part.regularised:
        return Node("sum" if part.lattice else "integral", tuple(tree_of(_by_tails(arg)) for arg in part.args))
    if not isinstance(part, Root):
        raise TheoryError(f"{type(part).__name__} has no value until it is worked out")
    body, x, low, high = part.args
    inside = between(low, high, x)  # `solve` looks at all positive numbers.
    root = Node("solve", (Node("=", tuple(map(tree_of, sides(body.xreplace({x: inside}))))), tree_of(x)))

    def at_root(node: Node) -> Node:
        return root if node == tree_of(x) else replace(node, args=tuple(map(at_root, node.args)))

    return at_root(tree_of(inside))


def value(expression: sympy.Expr, point: Point) -> Real | None:
    """None if there is no value, or none was found. It is exactly 0 if it cannot be told from 0."""
    if expression.is_Rational:
        return real(ctx, Fraction(expression.p, expression.q))
    for index, series in enumerate(outermost(expression, Harmonics)):
        name = f"`series{index}"
        if (total := _harmonics(series, point)) is None:
            return None
        expression, point = expression.xreplace({series: sympy.Symbol(name)}), {**point, name: total}
    try:
        found, radius = estimate(tree_of(expression), point, _WORK)
    except TheoryError:
        return None
    return ctx.mpf(found) if abs(found) > 10 * radius else ctx.zero if radius < 1e-8 else None


def _harmonics(series: Harmonics, point: Point) -> Real | None:
    """The evaluator is real, and these terms are complex. They fall exponentially."""
    digits = 30 + len(str(max((int(mpmath.mag(_mpf(x))) for x in point.values() if x), default=0)))
    at = {symbol: sympy.Float(_mpf(point[symbol.name]), digits) for symbol in series.free_symbols}
    total = size = ctx.zero
    for index in range(1, _MOST_HARMONICS):
        term = series.body.xreplace({**at, series.variable: sympy.Integer(index)}).evalf(20)
        if not term.is_finite or term.free_symbols:
            return None
        number = ctx.mpc(*term.as_real_imag())
        total, size = total + number.real, size + abs(number)
        if abs(number) <= 1e-13 * size or size < 1e-30:
            return total if abs(total) > 1e-12 * size else ctx.zero
    return None


def _mpf(number: Fraction | Real) -> Real:
    return real(ctx, number) if isinstance(number, Fraction) else number


def sign_at(expression: sympy.Expr, point: Point) -> int | None:
    found = value(expression, point)
    return None if found is None else int(ctx.sign(found))


def as_fraction(number: Real) -> Fraction:
    return Fraction(ctx.nstr(number, 40, min_fixed=-ctx.inf, max_fixed=ctx.inf))
