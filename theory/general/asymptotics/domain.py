"""Signs of expressions under stated inequalities.

SymPy's `limit` picks a dominant power without asking which exponent is larger. Here every such choice is proved from
the assumptions, or refused.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import islice

import sympy

from slopecheck.theory.general.asymptotics.parameters.cell import Cell
from slopecheck.theory.general.asymptotics.parameters.rational import normal
from slopecheck.theory.general.asymptotics.parameters.signs import Signs
from slopecheck.theory.general.asymptotics.parameters.solver import NEGATIVE, POSITIVE, ZERO
from slopecheck.theory.general.errors import TheoryError

Point = dict[sympy.Symbol, sympy.Expr]

_DRAWS = 200
_DECLARED = {"positive": POSITIVE, "negative": NEGATIVE, "nonnegative": POSITIVE | ZERO, "nonpositive": NEGATIVE | ZERO}


def without_floats(expression: sympy.Basic) -> sympy.Basic:
    """Read each float as its decimal, since exponents must be compared exactly."""
    expression = sympy.sympify(expression, strict=True)
    return expression.xreplace({x: sympy.Rational(str(x)) for x in expression.atoms(sympy.Float)})


@dataclass(frozen=True)
class Domain:
    """The parameters for which some strict inequalities hold.

    >>> a, b = sympy.symbols("a b", real=True)
    >>> Domain((a > 0, b > a)).sign(1 / a - 1 / b), Domain((a > 0, b > 0)).sign(a - b)
    (1, None)
    """

    assumptions: tuple[sympy.Basic, ...] = ()

    def __post_init__(self) -> None:
        for assumption in self.assumptions:
            if assumption != sympy.true and not isinstance(assumption, sympy.StrictGreaterThan | sympy.StrictLessThan):
                raise TheoryError(f"the assumption {assumption} is not a strict inequality: write it with < or >")
        object.__setattr__(self, "assumptions", tuple(without_floats(a) for a in self.assumptions if a != sympy.true))

    def assuming(self, *more: sympy.Basic) -> "Domain":
        return Domain((*self.assumptions, *more))

    def sign(self, expression: sympy.Expr) -> int | None:
        """1, 0 or -1 if the expression provably has that sign on the whole domain, else None."""
        return _sign(self, sympy.sympify(expression))

    def largest(self, candidates: Iterable[sympy.Expr]) -> sympy.Expr:
        """The candidate that no other exceeds anywhere on the domain."""
        candidates = list(candidates)
        for candidate in candidates:
            if all(self.sign(candidate - other) in (0, 1) for other in candidates):
                return candidate
        rivals = [c for c in candidates if all(self.sign(c - other) != -1 for other in candidates)]
        raise TheoryError(f"cannot tell which of {', '.join(map(str, rivals))} is largest: add an assumption that does")

    def oriented(self, expression: sympy.Expr) -> sympy.Expr:
        """A rational function in factors, each turned to be positive where the domain fixes its sign."""
        sign, factors = 1, []
        for base, power in (factor.as_base_exp() for factor in sympy.Mul.make_args(sympy.factor(expression))):
            turn = -1 if self.sign(base) == -1 and power.is_Integer else 1
            sign *= turn ** abs(int(power)) if turn < 0 else 1
            factors.append((turn * base) ** power)
        return sympy.Mul(sign, *factors)

    def where_positive(self, expression: sympy.Expr, symbol: sympy.Symbol | None = None) -> sympy.Basic:
        """The condition for an expression to be positive, without the factors whose sign the domain fixes.

        >>> a, b = sympy.symbols("a b", real=True)
        >>> Domain((a > 0,)).where_positive((3 - b) / a)
        b < 3
        """
        rest = sympy.S.One
        for factor in sympy.Mul.make_args(sympy.factor(expression)):
            sign = self.sign(factor)
            rest *= factor if sign is None else sign
        if symbol is None and len(rest.free_symbols) == 1:
            (symbol,) = rest.free_symbols
        if symbol is None or not (slope := rest.diff(symbol)).is_number or slope == 0:
            return rest > 0
        (edge,) = sympy.solve(rest, symbol)
        return symbol > edge if slope > 0 else symbol < edge

    def cell(self, symbols: Iterable[sympy.Symbol] = ()) -> Cell:
        """The domain over these symbols and its own, with the signs that they were declared to have."""
        everything = sorted({*symbols, *(s for a in self.assumptions for s in a.free_symbols)}, key=str)
        declared = ([(s, signs) for kind, signs in _DECLARED.items() if getattr(s, f"is_{kind}")] for s in everything)
        margins = ((normal(a.gts - a.lts) if a.is_Relational else sympy.S.Zero, POSITIVE) for a in self.assumptions)
        return Cell(tuple(everything), (*margins, *(found[0] for found in declared if found)))

    def points(self, symbols: Iterable[sympy.Symbol], count: int) -> list[Point]:
        """Rational points at which to check a result, always the same ones.

        They keep away from the domain's edges, where asymptotes set in late.
        """
        cell = self.cell(symbols)
        drawn = (
            {s: sympy.ceiling(p[s.name]) if s.is_integer else sympy.Rational(p[s.name]) for s in cell.free}
            for p in cell.points(2.0)
        )
        found = list(islice((point for point in islice(drawn, _DRAWS) if self._clearance(point) > 0), 3 * count))
        if not found or (cell.free and len(found) < count):
            raise TheoryError(f"found no parameters that satisfy {self.assumptions}: check that they are consistent")
        return sorted(found, key=lambda point: min(self._clearance(point), 1), reverse=True)[:count]

    def _clearance(self, point: Point) -> sympy.Expr:
        return min(((a.gts - a.lts).xreplace(point) for a in self.assumptions), default=sympy.S.One)


@cache
def _sign(domain: Domain, expression: sympy.Expr) -> int | None:
    cell = domain.cell(expression.free_symbols)
    witness = next(cell.points(), None)
    return None if witness is None else Signs(cell, witness).proved(without_floats(expression))
