"""Whether sign conditions can hold together, decided by Z3's complete procedure for real polynomials.

A part that is not algebraic, such as ζ(a), stands for any number at all. So "impossible" is always true.
"""

from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy
import z3

from slopecheck.theory.general.asymptotics.parameters.inert import Inert
from slopecheck.theory.general.asymptotics.parameters.rational import atoms, factors

# An expression, and the signs that it may have.
Literal = tuple[sympy.Expr, frozenset[int]]

NEGATIVE, ZERO, POSITIVE = frozenset({-1}), frozenset({0}), frozenset({1})
SIGNS = NEGATIVE | ZERO | POSITIVE
_STEPS = 400_000  # Z3 counts its work, so it gives up at the same place on any machine.


def _number(value: sympy.Rational) -> Any:
    return z3.RealVal(f"{value.p}/{value.q}")


def _is_radical(atom: sympy.Expr) -> bool:
    return bool(atom.is_Pow and atom.exp.is_Rational and 1 < atom.exp.q <= 4 and abs(atom.exp.p) <= 8)


@lru_cache(5000)
def _term(expression: sympy.Expr) -> Any:
    if expression.is_Rational:
        return _number(expression)
    if expression.is_Add or expression.is_Mul:
        return (z3.Sum if expression.is_Add else z3.Product)([_term(arg) for arg in expression.args])
    if atoms(expression) != {expression}:
        power = z3.Product([_term(expression.base)] * abs(int(expression.exp)))
        return power if expression.exp > 0 else 1 / power
    return z3.Real(str(expression))


@lru_cache(5000)
def _nested(expression: sympy.Expr) -> frozenset[sympy.Expr]:
    inner = (_nested(arg) for atom in atoms(expression) if not isinstance(atom, Inert) for arg in atom.args)
    return atoms(expression).union(*inner)


@lru_cache(5000)
def _facts(atom: sympy.Expr) -> tuple[Any, ...]:
    """What is known of a part that is no parameter."""
    term = _term(atom)
    if _is_radical(atom):
        return term >= 0, z3.Product([term] * atom.exp.q) == _term(atom.base**atom.exp.p)
    if atom.is_number and not atom.has(Inert) and (value := atom.evalf(30)).is_Float:
        centre = sympy.Rational(value)
        return term > _number(centre - abs(centre) / 10**20), term < _number(centre + abs(centre) / 10**20)
    if isinstance(atom, sympy.log):  # Between its tangent at 1 and 1 - 1/x.
        inner = _term(atom.args[0])
        return inner > 0, term <= inner - 1, inner * term >= inner - 1
    if isinstance(atom, sympy.zeta) and len(atom.args) == 1:
        return (z3.Implies(_term(atom.args[0]) > 1, term > 1),)
    if isinstance(atom, sympy.gamma):
        return (z3.Implies(_term(atom.args[0]) > 0, term > 0),)
    base, power = atom.as_base_exp()
    if power != 1:  # It lies on the same side of 1 as its tangent does.
        rise = _term(power) * (1 if base == sympy.E else _term(base) - 1)
        return term > 0, (term > 1) == (rise > 0), (term < 1) == (rise < 0)
    return (term > 0,) if atom.is_positive else ()


@lru_cache(20_000)
def formula(literal: Literal) -> Any:
    expression, signs = literal
    number, parts = factors(expression)
    product = z3.Product([_number(number), *(_term(f) for f, n in parts for _ in range(2 - n % 2))])
    relation = z3.Or([{-1: product < 0, 0: product == 0, 1: product > 0}[sign] for sign in sorted(signs)])
    return z3.And(relation, *(_term(f) != 0 for f, n in parts if n < 0))


def _solved(literals: Iterable[Literal], excluded: Iterable[Iterable[Literal]] = ()) -> tuple[Any, Any]:
    literals, cubes = list(literals), [list(cube) for cube in excluded]
    everything = {atom for part in (literals, *cubes) for expression, _ in part for atom in _nested(expression)}
    solver = _nonlinear().solver()
    solver.set("rlimit", _STEPS)
    facts = [fact for atom in sorted(everything, key=_name) for fact in _facts(atom)]
    for assertion in (*facts, *map(formula, literals), *(z3.Not(z3.And([*map(formula, cube)])) for cube in cubes)):
        z3.Z3_solver_assert(solver.ctx.ref(), solver.solver, assertion.as_ast())  # `add` spends longer than `check`.
    return solver.check(), solver


_name = lru_cache(5000)(str)


@lru_cache(1)
def _nonlinear() -> Any:
    return z3.Then("simplify", "purify-arith", "tseitin-cnf", "nlsat")


@lru_cache(100_000)
def possible(literals: tuple[Literal, ...], excluded: tuple[tuple[Literal, ...], ...] = ()) -> bool:
    """Whether some point meets all the literals, and lies in none of the excluded sets. If in doubt, it does.

    >>> a, b = sympy.symbols("a b", real=True)
    >>> possible(((a - 1, POSITIVE), (b - 1 / a, POSITIVE), (a * b - 1, NEGATIVE)))
    False
    """
    return bool(_solved(literals, excluded)[0] != z3.unsat)


def example(literals: Iterable[Literal], symbols: Iterable[sympy.Symbol]) -> dict[str, Fraction] | None:
    """A point that meets the literals, to 30 digits."""
    outcome, solver = _solved(literals)
    if outcome != z3.sat:
        return None
    values = {symbol.name: solver.model().eval(_term(symbol), model_completion=True) for symbol in symbols}
    return {name: (v.approx(30) if z3.is_algebraic_value(v) else v).as_fraction() for name, v in values.items()}
