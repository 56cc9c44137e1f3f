"""Rational functions in lowest terms and in factors, by flint, which is a hundred times quicker at it than SymPy.

Whatever is not a sum, product or whole power counts as a variable of its own.
"""

from functools import lru_cache
from typing import Any

import sympy
from flint import fmpq, fmpq_mpoly_ctx

MAX_DEGREE = 24
Factors = tuple[sympy.Rational, tuple[tuple[sympy.Expr, int], ...]]


def _is_whole_power(expression: sympy.Expr) -> bool:
    return bool(expression.is_Pow and expression.exp.is_Integer and abs(expression.exp) <= MAX_DEGREE)


@lru_cache(20_000)
def atoms(expression: sympy.Expr) -> frozenset[sympy.Expr]:
    if expression.is_Rational:
        return frozenset()
    if expression.is_Add or expression.is_Mul:
        return frozenset().union(*map(atoms, expression.args))
    return atoms(expression.base) if _is_whole_power(expression) else frozenset([expression])


def _quotient(expression: sympy.Expr, variables: dict[sympy.Expr, Any], ring: Any) -> tuple[Any, Any]:
    one = ring.constant(1)
    if expression.is_Rational:
        return ring.constant(fmpq(expression.p, expression.q)), one
    if expression in variables:
        return variables[expression], one
    if expression.is_Pow:
        top, bottom = _quotient(expression.base, variables, ring)
        power = int(expression.exp)
        if power < 0 and top == 0:
            raise ZeroDivisionError
        return (top**power, bottom**power) if power > 0 else (bottom**-power, top**-power)
    top, bottom = _quotient(expression.args[0], variables, ring)
    for arg in expression.args[1:]:
        above, below = _quotient(arg, variables, ring)
        top, bottom = top * below + above * bottom if expression.is_Add else top * above, bottom * below
        common = top.gcd(bottom)
        top, bottom = top / common, bottom / common
    return top, bottom


def _lowest_terms(expression: sympy.Expr) -> tuple[Any, Any, list[sympy.Expr]]:
    names = sorted(atoms(expression), key=_sort_key)
    ring = fmpq_mpoly_ctx.get(("x", len(names)), "lex")
    top, bottom = _quotient(expression, dict(zip(names, ring.gens(), strict=True)), ring)
    scale = bottom.leading_coefficient()
    return top / scale, bottom / scale, names


_sort_key = lru_cache(5000)(sympy.default_sort_key)


def _expression(polynomial: Any, names: list[sympy.Expr]) -> sympy.Expr:
    def term(powers: tuple[int, ...], coefficient: Any) -> sympy.Expr:
        factors = (name ** int(power) for name, power in zip(names, powers, strict=True) if power)
        return sympy.Mul(sympy.Rational(int(coefficient.p), int(coefficient.q)), *factors)

    return sympy.Add(*(term(*pair) for pair in polynomial.terms()))


def _is_square_root(atom: sympy.Expr) -> bool:
    return bool(atom.is_Pow and atom.exp.is_Rational and atom.exp.q == 2 and atom.base.is_Rational)


@lru_cache(50_000)
def normal(expression: sympy.Expr) -> sympy.Expr:
    """One spelling for each rational function.

    >>> a = sympy.Symbol("a")
    >>> normal(1 - 1 / (a + 1)), normal(1 / (1 + sympy.sqrt(2)))
    (a/(a + 1), -1 + sqrt(2))
    """
    if expression.is_Atom:
        return expression
    top, bottom, names = _lowest_terms(expression)
    above, below = _expression(top, names), _expression(bottom, names)
    if below.is_number and (roots := [atom for atom in atoms(below) if _is_square_root(atom)]) and len(roots) == 1:
        conjugate = below.xreplace({roots[0]: -roots[0]})
        return sympy.expand(above * conjugate / sympy.expand(below * conjugate))
    return above / below


@lru_cache(20_000)
def factors(expression: sympy.Expr) -> Factors:
    """A number, and the irreducible factors with their powers. An irreducible expression is its own factor."""
    if expression.is_Rational:
        return expression, ()
    top, bottom, names = _lowest_terms(expression)
    (above, upper), (below, lower) = top.factor(), bottom.factor()
    number = above / below
    found = [(_expression(f, names), side * int(n)) for part, side in ((upper, 1), (lower, -1)) for f, n in part]
    return sympy.Rational(int(number.p), int(number.q)), tuple(found)


def factored(expression: sympy.Expr) -> sympy.Expr:
    """Like `sympy.factor`, which also keeps a number from being multiplied into a sum."""
    number, parts = factors(normal(expression))
    product = sympy.Mul(*(factor**power for factor, power in parts))
    if product.is_Add and abs(number) != 1 and number != 0:
        return sympy.Mul(number, product, evaluate=False)
    return number * product


def linear_in(expression: sympy.Expr, symbol: sympy.Symbol) -> tuple[sympy.Expr, sympy.Expr] | None:
    """(slope, intercept), if the expression is a straight line in the symbol."""
    if any(atom != symbol and symbol in atom.free_symbols for atom in atoms(expression)):
        return None
    slope = normal(expression.diff(symbol))
    return None if slope == 0 or symbol in slope.free_symbols else (slope, normal(expression - slope * symbol))
