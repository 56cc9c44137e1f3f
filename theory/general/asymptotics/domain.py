"""Signs of expressions under stated inequalities.

SymPy's `limit` picks a dominant power without asking which exponent is larger. Here every such choice is proved from
the assumptions, or refused.
"""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, islice

import sympy

from slopecheck.theory.general.errors import TheoryError

Point = dict[sympy.Symbol, sympy.Expr]

_DRAWS = 500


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

    def points(self, symbols: Iterable[sympy.Symbol], count: int) -> list[Point]:
        """Rational points at which to check a result, always the same ones.

        They keep away from the domain's edges, where asymptotes set in late.
        """
        everything = sorted({*symbols, *(s for a in self.assumptions for s in a.free_symbols)}, key=str)
        found = list(islice(filter(self._holds, _draws(self, everything)), 3 * count))
        if len(found) < count:
            raise TheoryError(f"found no parameters that satisfy {self.assumptions}: check that they are consistent")
        return sorted(found, key=self._clearance, reverse=True)[:count]

    def _clearance(self, point: Point) -> sympy.Expr:
        return min(((a.gts - a.lts).xreplace(point) for a in self.assumptions), default=sympy.S.One)

    def _holds(self, point: Point) -> bool:
        inside = (self._clearance(point) > 0) == sympy.true
        return inside and all(sympy.check_assumptions(value, symbol) for symbol, value in point.items())


def _draws(domain: Domain, symbols: list[sympy.Symbol]) -> Iterator[Point]:
    """Points at about 1 from the edges, and then ever closer, in case the domain is narrow."""
    charts, generator = _charts(domain), random.Random(0)
    for draw in range(_DRAWS):
        images = [charts[draw % len(charts)].get(symbol, symbol) for symbol in symbols]
        free = sorted({s for image in images for s in image.free_symbols}, key=str)
        values = {s: sympy.Rational(generator.randint(40, 160), 97 * 2 ** (draw // 25)) for s in free}
        values |= {s: sympy.ceiling(2 * v) for s, v in values.items() if s.is_integer}
        values |= {s: -v for s, v in values.items() if s.is_nonpositive}
        yield {symbol: image.xreplace(values) for symbol, image in zip(symbols, images, strict=True)}


@cache
def _charts(domain: Domain) -> list[Point]:
    """Ways to write the parameters in terms of positive slacks. Each covers the whole domain."""
    margins = [assumption.gts - assumption.lts for assumption in domain.assumptions]
    symbols = sorted({symbol for margin in margins for symbol in margin.free_symbols}, key=str)
    margins += [symbol for symbol in symbols if symbol.is_positive]
    linear = [m for m in margins if m.is_polynomial(*symbols) and sympy.total_degree(m, *symbols) == 1]
    charts: list[Point] = []
    for size in range(min(len(linear), len(symbols)), 0, -1):
        for chosen in combinations(linear, size):
            slacks = [margin - sympy.Dummy(f"slack{k}", positive=True) for k, margin in enumerate(chosen)]
            charts += [dict(zip(symbols, solution, strict=True)) for solution in sympy.linsolve(slacks, symbols)]
        if charts:
            break
    return [*charts, {}]


@cache
def _sign(domain: Domain, expression: sympy.Expr) -> int | None:
    factored = sympy.factor(expression)
    if factored == 0:
        return 0
    result = 1
    for factor in sympy.Mul.make_args(factored):
        base, power = factor.as_base_exp()
        sign = _factor_sign(domain, base)
        if sign is None or (sign < 0 and not power.is_Integer):
            return None
        result *= -1 if sign < 0 and power.is_odd else 1
    return result


def _factor_sign(domain: Domain, factor: sympy.Expr) -> int | None:
    for chart in _charts(domain):
        image = sympy.expand(factor.xreplace(chart))
        if image.is_positive or image.is_negative:
            return 1 if image.is_positive else -1
    for assumption in domain.assumptions:
        ratio = sympy.cancel(factor / (assumption.gts - assumption.lts))
        if ratio.is_positive or ratio.is_negative:
            return 1 if ratio.is_positive else -1
    return None
