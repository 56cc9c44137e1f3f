"""The Bayes-optimal loss of one given sample or embedding, averaged over the teacher."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction

from slopecheck.theory.general.arithmetic.precision import (
    Context,
    Number,
    Real,
    context,
    exactly,
    public,
    real,
    require_digits,
)
from slopecheck.theory.general.arithmetic.projection import Row, Subspace, settled
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.sparse.parameters import decay_rates, dimension

# A row lists its entries from coordinate 1 on, or maps coordinates to entries.
Rows = Iterable[Sequence[Number] | Mapping[int, Number]]


def sample_loss(alpha1: Number, alpha2: Number, samples: Rows, M: Number = math.inf, digits: int = 30) -> Real:
    """tr Λ(I - P), where P projects on the span of the samples. Their entries are taken as exact.

    >>> print(sample_loss(1, 0, [[1, 0], [0, 1]], M=3))
    0.037037037037037
    """
    return _loss(decay_rates(alpha1, alpha2)[1], samples, Fraction(0), M, digits)


def sign_pattern_loss(alpha1: Number, alpha2: Number, signs: Rows, M: Number = math.inf, digits: int = 30) -> Real:
    """`sample_loss` for samples given by their signs. The amplitudes j^(-(α2+1)/2) are applied with no rounding."""
    b, s = decay_rates(alpha1, alpha2)
    return _loss(s, signs, s - b, M, digits)


def embedding_loss(alpha1: Number, alpha2: Number, embedding: Rows, M: Number = math.inf, digits: int = 30) -> Real:
    """tr Λ - tr Λuᵀ(uΛuᵀ)⁻¹uΛ, the loss of the best readout of the features u·x. A row is one feature.

    It is tr Λ(I - P) again, where P projects on the rows of uΛ^½.

    >>> print(embedding_loss(0, 0, [[1, 1]], M=2))
    0.4
    """
    s = decay_rates(alpha1, alpha2)[1]
    return _loss(s, embedding, s, M, digits)


def _exact_row(row: Sequence[Number] | Mapping[int, Number]) -> Row:
    entries = row.items() if isinstance(row, Mapping) else enumerate(row, start=1)
    return {j: exactly("an entry", x) for j, x in entries if x}


def _power(ctx: Context, exponent: Fraction) -> Callable[[int], Real]:
    return lambda j: ctx.mpf(j) ** real(ctx, exponent)


def _loss(s: Fraction, rows: Rows, scale_decay: Fraction, M: Number, digits: int) -> Real:
    """Column j is multiplied by j^(-scale_decay/2) before the projection."""
    require_digits(digits)
    last, span = dimension(M), Subspace([_exact_row(row) for row in rows])
    if span.columns and not 1 <= span.columns[0] <= span.columns[-1] <= last:
        raise TheoryError(f"the rows reach coordinate {span.columns[-1]}, beyond 1 to M = {last}: raise M")
    if span.is_everything and len(span.columns) == last:
        return public(context(digits).zero)

    def loss(ctx: Context) -> Real:
        variance = _power(ctx, -s)
        unseen = _total_variance(ctx, s, last) - ctx.fsum(map(variance, span.columns))
        return span.unexplained(ctx, _power(ctx, -scale_decay / 2), variance) + unseen

    return public(settled(loss, digits))


def _total_variance(ctx: Context, s: Fraction, last: float) -> Real:
    steepness = real(ctx, s)
    return ctx.zeta(steepness) - (0 if last == math.inf else ctx.zeta(steepness, last + 1))
