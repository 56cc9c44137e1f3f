"""The shortest condition that holds exactly on some cells of the domain, written as a person would."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import sympy

from slopecheck.theory.general.asymptotics.parameters.algebra import sides
from slopecheck.theory.general.asymptotics.parameters.cell import Cell
from slopecheck.theory.general.asymptotics.parameters.numeric import Point, value
from slopecheck.theory.general.asymptotics.parameters.rational import atoms, factored, linear_in, normal
from slopecheck.theory.general.asymptotics.parameters.solver import NEGATIVE, POSITIVE, SIGNS, ZERO, Literal, possible
from slopecheck.theory.general.asymptotics.regimes.cases import Case

Cube = tuple[Literal, ...]  # all of them hold

_RELATIONS = {
    NEGATIVE: sympy.Lt,
    POSITIVE: sympy.Gt,
    ZERO: sympy.Eq,
    NEGATIVE | ZERO: sympy.Le,
    POSITIVE | ZERO: sympy.Ge,
    NEGATIVE | POSITIVE: sympy.Ne,
}


def holds(cube: Iterable[Literal], point: Point) -> bool:
    return all(_sign(expression, point) in signs for expression, signs in cube)


def _sign(expression: sympy.Expr, point: Point) -> int | None:
    """A point on an irrational border is known to 40 digits."""
    found = value(expression, point)
    return None if found is None else 0 if abs(found) < 1e-30 else 1 if found > 0 else -1


def _own(case: Case, domain: Cell) -> Cube:
    return case.cell.literals[len(domain.literals) :]


@dataclass(frozen=True)
class _Region:
    domain: Cube
    cubes: tuple[Cube, ...]
    outside: tuple[Point, ...]

    def contains(self, cube: Sequence[Literal]) -> bool:
        return not any(holds(cube, point) for point in self.outside) and not possible((*self.domain, *cube), self.cubes)

    def implies(self, literal: Literal) -> bool:
        return not any(possible((*self.domain, *cube, (literal[0], SIGNS - literal[1]))) for cube in self.cubes)

    def widened(self, cube: Sequence[Literal]) -> Cube:
        """Each literal dropped if it can be, from the first, and then each that is left weakened."""
        kept = list(dict.fromkeys(cube))
        for literal in list(kept):
            if self.contains(rest := [other for other in kept if other != literal]):
                kept = rest
        for index, (expression, signs) in enumerate(kept):
            for wider in (signs | {sign} for sign in SIGNS - signs if len(signs) == 1):
                grows = possible((*self.domain, *kept[:index], *kept[index + 1 :], (expression, wider - signs)))
                if grows and self.contains([*kept[:index], (expression, wider), *kept[index + 1 :]]):
                    kept[index] = expression, wider
                    break
        return tuple(kept)


def _longest_first(literals: Iterable[Literal]) -> list[Literal]:
    return sorted(literals, key=lambda literal: (-sympy.count_ops(literal[0]), str(literal[0])))


def cover(inside: Sequence[Case], everything: Sequence[Case], domain: Cell) -> list[Cube]:
    """Few and short cubes whose union is exactly the cases inside."""
    others = [case for case in everything if not any(case is own for own in inside)]
    if not others:
        return [()]
    points = tuple(case.witness for case in others if case.witness is not None)
    region = _Region(domain.literals, tuple(_own(case, domain) for case in inside), points)
    hull: list[Literal] = []
    for expression in dict.fromkeys(expression for case in everything for expression, _ in _own(case, domain)):
        seen = {_sign(expression, case.witness) or 0 for case in inside if case.witness is not None}
        options = (frozenset(seen), frozenset(seen | {0})) if seen else ()
        hull += [(expression, signs) for signs in options if signs != SIGNS and region.implies((expression, signs))][:1]
    hull = _longest_first(hull)
    if region.contains(hull):
        return [region.widened(hull)]
    cubes: list[Cube] = []
    for cube in region.cubes:
        if not cubes or possible((*domain.literals, *cube), tuple(cubes)):
            cubes.append(region.widened([*_longest_first(set(cube) - set(hull)), *hull]))
    for cube in list(cubes):
        if not possible((*domain.literals, *cube), tuple(other for other in cubes if other != cube)):
            cubes.remove(cube)
    return cubes


def condition(cubes: Sequence[Cube], domain: Cell) -> sympy.Basic:
    common = set(cubes[0]).intersection(*cubes[1:])
    shared = (_relation(literal, (*domain.literals, *(common - {literal})), domain) for literal in common)
    parts = (
        sympy.And(*(_relation(literal, (*domain.literals, *common), domain) for literal in set(cube) - common))
        for cube in cubes
    )
    return sympy.And(*shared, sympy.Or(*parts))


def _relation(literal: Literal, known: Cube, domain: Cell) -> sympy.Basic:
    """Solved for one parameter, where the known conditions let that be done."""
    expression, signs = literal
    known = tuple(sorted(known, key=str))

    def related(left: sympy.Expr, right: sympy.Expr, side: int) -> sympy.Basic:
        return _RELATIONS[frozenset(side * sign for sign in signs)](left, right, evaluate=False)

    def fixed_sign(factor: sympy.Expr) -> int:
        return next((side for side in (1, -1) if not possible((*known, (factor, SIGNS - {side})))), 0)

    symbols = [symbol for symbol in domain.free[::-1] if symbol in expression.free_symbols]
    lines = [(symbol, *line) for symbol in symbols if (line := linear_in(expression, symbol))]
    for symbol, slope, intercept in sorted(lines, key=lambda line: (not line[1].is_number, abs(line[1]) != 1)):
        if side := fixed_sign(slope):
            edge = normal(-intercept / slope)
            return related(symbol, edge if slope.is_number else factored(edge), side)
    if len(symbols) == 1 and atoms(expression) == {symbols[0]} and sympy.degree(expression) == 2:
        roots = sorted(sympy.roots(expression, symbols[0]), key=sympy.default_sort_key)
        for root, other in (roots, roots[::-1]) if len(roots) == 2 else ():
            if root.is_real and (side := fixed_sign(sympy.LC(expression) * (symbols[0] - other))):
                return related(symbols[0], root, side)
    return related(*sides(expression), 1)
