"""Minima of sums of powers under constraints of the same form: dominant balance as a linear programme.

In the logarithms of the variables, the orders of the terms are linear. With n variables, n + 1 terms balance at the
optimum. They are the ones whose dual weights are positive and that leave every other term smaller, and each then has
the share of its sum that its weight gives it.
"""

from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
import sympy
from sympy import S

from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis, Scope
from slopecheck.theory.general.asymptotics.expansions.elementary import power
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion, total
from slopecheck.theory.general.asymptotics.methods import narration
from slopecheck.theory.general.asymptotics.parameters.algebra import terms_in
from slopecheck.theory.general.asymptotics.parameters.rational import normal

Optimum = tuple[Expansion, dict[sympy.Symbol, Expansion]]
Constraint = tuple[sympy.Expr, sympy.Expr, bool]  # smaller, larger, and whether they must be equal

OBJECTIVE = -1
MOST_BALANCES = 5000


@dataclass(frozen=True)
class _Row:
    """coefficient · Π variable^power: a term of the objective, or of a constraint `group` whose sum is at most 1."""

    written: sympy.Expr
    coefficient: Expansion
    powers: tuple[sympy.Expr, ...]
    group: int
    pinned: bool = False  # it is the whole of an equation, so its weight may have either sign


def power_product(term: sympy.Expr, variables: tuple[sympy.Symbol, ...]) -> tuple[sympy.Expr, list[sympy.Expr]] | None:
    """(c, powers), if the term is c times a product of powers of the variables."""
    if term.free_symbols.isdisjoint(variables):
        return term, [S.Zero] * len(variables)
    if term in variables:
        return S.One, [S(int(term == variable)) for variable in variables]
    if term.is_Pow and term.exp.free_symbols.isdisjoint(variables) and (base := power_product(term.base, variables)):
        return base[0] ** term.exp, [p * term.exp for p in base[1]]
    if term.is_Mul and len(parts := [part for arg in term.args if (part := power_product(arg, variables))]) == len(
        term.args
    ):
        return sympy.Mul(*(c for c, _ in parts)), [
            sympy.Add(*column) for column in zip(*(p for _, p in parts), strict=True)
        ]
    return None


def _rows(
    run: Analysis, expression: sympy.Expr, variables: tuple[sympy.Symbol, ...], scope: Scope, group: int
) -> list[_Row] | None:
    """None unless it is a sum of positive terms. A floor, which no variable moves, has no row."""
    merged: dict[tuple[sympy.Expr, ...], tuple[sympy.Expr, Expansion]] = {}
    for term in terms_in(expression, *variables):
        if (split := power_product(term, variables)) is None:
            return None
        powers = [run.expand(p, scope).constant for p in split[1]]
        if None in powers:
            return None
        key = tuple(map(normal, powers))
        written, coefficient = merged.get(key, (S.Zero, Expansion()))
        merged[key] = written + term, coefficient + run.expand(split[0], scope)
    rows = [_Row(w, c, key, group) for key, (w, c) in merged.items() if c]
    return (
        rows
        if all(run.sign(row.coefficient) > 0 or (group == OBJECTIVE and not any(row.powers)) for row in rows)
        else None
    )


def balanced(
    run: Analysis,
    objective: sympy.Expr,
    variables: tuple[sympy.Symbol, ...],
    constraints: list[Constraint],
    scope: Scope,
) -> Optimum | None:
    """None if the problem has another form, or if more or fewer than n + 1 terms balance."""
    if (terms := _rows(run, objective, variables, scope, OBJECTIVE)) is None:
        return None
    rows, equations = [row for row in terms if any(row.powers)], set()
    for group, (smaller, larger, equal) in enumerate(constraints):
        if equal and len(terms_in(larger, *variables)) > 1:
            smaller, larger = larger, smaller
        if not (found := _rows(run, smaller / larger, variables, scope, group)):
            return None
        rows += [_Row(row.written, row.coefficient, row.powers, group, equal and len(found) == 1) for row in found]
        equations |= {group} if equal else set()
    for basis in _candidates(run, rows, equations):
        if optimum := _certified(run, rows, basis, variables):
            return optimum[0] + total(row.coefficient for row in terms if not any(row.powers)), optimum[1]
    return None


def _candidates(run: Analysis, rows: list[_Row], equations: set[int]) -> list[tuple[_Row, ...]]:
    """The balances that are optimal at the witness, as far as the powers of the size tell."""
    if not rows:
        return []
    matrix = np.array(
        [[*(float(run.signs.value(p) or 0) for p in row.powers), -(row.group == OBJECTIVE)] for row in rows]
    )
    sizes = np.array([float(run.signs.value(run.term(row.coefficient).order.power_of((0, 0))) or 0) for row in rows])
    found = []
    for chosen in map(list, islice(combinations(range(len(rows)), matrix.shape[1]), MOST_BALANCES)):
        if equations <= {rows[i].group for i in chosen} and abs(np.linalg.det(matrix[chosen])) > 1e-10:
            inverse = np.linalg.inv(matrix[chosen])
            weighted = all(rows[i].pinned or weight > 1e-10 for i, weight in zip(chosen, -inverse[-1], strict=True))
            if weighted and np.all(sizes - matrix @ inverse @ sizes[chosen] < 1e-10):
                found.append(tuple(rows[i] for i in chosen))
    return found


def _inverse(run: Analysis, matrix: list[list[sympy.Expr]]) -> list[list[sympy.Expr]]:
    """By Gauss and Jordan, with pivots that are not zero at the witness."""
    n = len(matrix)
    rows = [[*row, *(S(int(i == j)) for j in range(n))] for i, row in enumerate(matrix)]
    for column in range(n):
        best = min(
            (i for i in range(column, n) if run.signs.glance(rows[i][column])),
            key=lambda i: not rows[i][column].is_number,
        )
        rows[column], rows[best] = rows[best], rows[column]
        pivot = rows[column] = [normal(entry / rows[column][column]) for entry in rows[column]]
        for i in set(range(n)) - {column}:
            rows[i] = [normal(entry - rows[i][column] * other) for entry, other in zip(rows[i], pivot, strict=True)]
    return [row[n:] for row in rows]


def _certified(
    run: Analysis, rows: list[_Row], basis: tuple[_Row, ...], variables: tuple[sympy.Symbol, ...]
) -> Optimum | None:
    inverse = _inverse(run, [[*row.powers, -S(int(row.group == OBJECTIVE))] for row in basis])
    weights = [normal(-entry) for entry in inverse[-1]]
    if any(run.signs(weight) <= 0 and not row.pinned for row, weight in zip(basis, weights, strict=True)):
        return None
    multipliers = {
        row.group: normal(sum(w for other, w in zip(basis, weights, strict=True) if other.group == row.group))
        for row in basis
    }
    shares = [
        S.One if row.pinned else run.close(w / multipliers[row.group]) for row, w in zip(basis, weights, strict=True)
    ]

    def solved(exponents: list[sympy.Expr]) -> Expansion:
        """Π (share / coefficient)^exponent."""
        ratios = (row.coefficient.scaled(1 / share) for row, share in zip(basis, shares, strict=True))
        return run.times(*(power(run, ratio, normal(-e)) for ratio, e in zip(ratios, exponents, strict=True)))

    *places, value = map(solved, inverse)
    first_order, disturbance = Expansion(), Expansion()
    for row in rows:
        if row not in basis:
            along = [*row.powers, -S(int(row.group == OBJECTIVE))]
            exponents = [sum(a * line[i] for a, line in zip(along, inverse, strict=True)) for i in range(len(basis))]
            relative = run.times(row.coefficient, solved(exponents))
            if run.orders.trend(run.term(relative).order) >= 0:
                return None
            if row.group in multipliers:  # The optimum is stationary, so it moves the value only at second order.
                first_order += relative.scaled(multipliers[row.group])
                disturbance += relative.bound
    run.note(
        lambda: narration.weights(
            run, [(row.written, s) for row, s in zip(basis, shares, strict=True) if row.group == OBJECTIVE]
        )
    )
    one = Expansion.of(1)
    value = run.times(value, one + first_order + run.times(disturbance, disturbance))
    return value, {
        variable: run.times(place, one + disturbance) for variable, place in zip(variables, places, strict=True)
    }
