"""The weight that a subspace leaves unexplained, tr W(I - P), with the subspace's rank found exactly."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction

import sympy
from sympy.polys.matrices import DomainMatrix

from slopecheck.theory.general.arithmetic.precision import GUARD_DIGITS, Context, Real, context, real
from slopecheck.theory.general.errors import TheoryError

Row = Mapping[int, Fraction]  # the nonzero entries, by column

MAX_WORK = 3_000_000  # multiplications in one orthogonalisation
MAX_ELIMINATION = 100_000_000  # nonzeros · rank · (rank · bits an entry)² / 10^4, for exact elimination
_MAX_WORKING_DIGITS = 3000
_PRIME = 2**61 - 1


def settled(evaluate: Callable[[Context], Real], digits: int) -> Real:
    """Evaluate a positive quantity at doubling precision until two results agree, however much cancels."""
    working, previous = digits + GUARD_DIGITS, None
    while working <= _MAX_WORKING_DIGITS:
        try:
            value = evaluate(context(working))
        except ZeroDivisionError:  # an independent vector cancelled to nothing at this precision
            value = None
        if value and previous and abs(value - previous) * 10**digits <= value:
            return value
        working, previous = 2 * working, value
    raise TheoryError(f"the value cancels by more than {_MAX_WORKING_DIGITS} digits: use less extreme entries")


class Subspace:
    """The span of rows of exact numbers, held by a basis of itself or of its complement, whichever is cheaper."""

    def __init__(self, rows: Sequence[Row]) -> None:
        rows = [dict(entries) for entries in {tuple(sorted(row.items())) for row in rows if row}]
        self.columns = sorted({column for row in rows for column in row})
        self.basis, self.is_complement = _basis(rows, self.columns)
        _require_small(len(self.basis) ** 2 * len({column for row in self.basis for column in row}), MAX_WORK)

    @property
    def is_everything(self) -> bool:
        """Whether it holds every vector on its columns."""
        return self.is_complement and not self.basis

    def unexplained(self, ctx: Context, scale: Callable[[int], Real], weight: Callable[[int], Real]) -> Real:
        """Σ weight(j) (1 - P_jj) over its columns, where P projects on the rows with column j times scale(j)."""
        used = sorted({column for row in self.basis for column in row})
        scales = [scale(column) ** (-1 if self.is_complement else 1) for column in used]
        weights, units = [weight(column) for column in used], list[list[Real]]()
        for row in self.basis:
            vector = [real(ctx, row.get(column, 0)) * factor for column, factor in zip(used, scales, strict=True)]
            if units:
                overlaps = [ctx.fdot(unit, vector) for unit in units]
                vector = [x - ctx.fdot(overlaps, parts) for x, *parts in zip(vector, *units, strict=True)]
            length = ctx.sqrt(ctx.fdot(vector, vector))
            units.append([x / length for x in vector])
        along = ctx.fsum(ctx.fdot(weights, (x * x for x in unit)) for unit in units)
        return along if self.is_complement else ctx.fsum(map(weight, self.columns)) - along


def _require_small(work: float, limit: int) -> None:
    if work > limit:
        raise TheoryError(f"the matrix is {work / limit:.2g} times too large for exact work: use fewer rows or columns")


def _basis(rows: Sequence[Row], columns: Sequence[int]) -> tuple[list[Row], bool]:
    rank_limit = min(len(rows), len(columns))
    _require_small(sum(map(len, rows)) * rank_limit, 2 * MAX_WORK)
    place = {column: k for k, column in enumerate(columns)}
    exact = {i: {place[c]: sympy.QQ(x.numerator, x.denominator) for c, x in row.items()} for i, row in enumerate(rows)}
    matrix = DomainMatrix(exact, (len(rows), len(columns)), sympy.QQ)
    bits = max((x.numerator.bit_length() + x.denominator.bit_length() for row in rows for x in row.values()), default=0)
    # Full rank modulo a prime proves full rank, and spares long entries the growth of exact elimination.
    if bits > 2 and _rank_modulo_prime(matrix) == rank_limit:
        return ([], True) if rank_limit == len(columns) else (list(rows), False)
    _require_small(sum(map(len, rows)) * rank_limit * (rank_limit * bits / 100) ** 2, MAX_ELIMINATION)
    reduced, pivots = matrix.rref()
    is_complement = 2 * len(pivots) >= len(columns)
    basis = (reduced.nullspace_from_rref(pivots) if is_complement else reduced).to_dod().values()
    fractions: list[Row] = [
        {columns[k]: Fraction(int(x.numerator), int(x.denominator)) for k, x in row.items()} for row in basis
    ]
    return fractions, is_complement


def _rank_modulo_prime(matrix: DomainMatrix) -> int:
    integers = matrix.clear_denoms(convert=True)[1].to_dod()
    pivots: dict[int, dict[int, int]] = {}
    for entries in integers.values():
        row = {column: residue for column, x in entries.items() if (residue := int(x) % _PRIME)}
        while row and (lead := min(row)) in pivots:
            factor, pivot = row[lead], pivots[lead]
            row = {c: x for c in row | pivot if (x := (row.get(c, 0) - factor * pivot.get(c, 0)) % _PRIME)}
        if row:
            inverse = pow(row[lead := min(row)], -1, _PRIME)
            pivots[lead] = {column: x * inverse % _PRIME for column, x in row.items()}
        if len(pivots) == min(matrix.shape):
            break
    return len(pivots)
