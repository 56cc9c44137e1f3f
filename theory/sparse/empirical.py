"""The exact sums for a given list of frequencies, with no power law assumed.

A coordinate that is active with probability p is missed by D samples with probability (1 - p)^D, whether the
coordinates are independent or one is active a sample. The means are therefore the same sums in both cases.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction

from slopecheck.theory.general.arithmetic.precision import (
    GUARD_DIGITS,
    Context,
    Number,
    Real,
    context,
    exactly,
    public,
    real,
    require_digits,
)
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.sparse.parameters import shown, size


def frequencies_from_counts(counts: Iterable[Number], samples: Number | None = None) -> list[Fraction]:
    """Each count over the number of samples that it was counted in. Without that, one coordinate is active a sample.

    >>> frequencies_from_counts([3, 1])
    [Fraction(3, 4), Fraction(1, 4)]
    """
    exact = [exactly("a count", count) for count in counts]
    total = sum(exact) if samples is None else size("the number of samples", samples)
    if not total or not all(0 <= count <= total for count in exact):
        raise TheoryError("a count is negative or above the number of samples, or all are zero: check the counts")
    return [count / total for count in exact]


def _missed(frequencies: Sequence[Number], D: Number, digits: int) -> tuple[Context, dict[Number, Real]]:
    """log (1 - p)^D for each distinct frequency. Real counts repeat a great deal."""
    require_digits(digits)
    samples = size("D", D)
    ctx = context(digits + GUARD_DIGITS + len(str(int(samples))))
    if not len(frequencies):
        raise TheoryError("the list of frequencies is empty: give one for each coordinate")
    logarithms = {}
    for frequency in set(frequencies):
        if not 0 <= (p := exactly("a frequency", frequency)) <= 1:
            raise TheoryError(f"a frequency is {shown(p)}: give probabilities, from 0 to 1")
        logarithms[frequency] = real(ctx, samples) * (
            ctx.log1p(-real(ctx, p)) if 2 * p < 1 else ctx.ln(real(ctx, 1 - p))
        )
    return ctx, logarithms


def seen_count_of(frequencies: Sequence[Number], D: Number, digits: int = 30) -> Real:
    """K(D) = Σ 1 - (1 - p_j)^D.

    >>> print(seen_count_of([0.5, 0.25], 2))
    1.1875
    """
    ctx, missed = _missed(frequencies, D, digits)
    return public(-ctx.fdot((count, ctx.expm1(missed[p])) for p, count in Counter(frequencies).items()))


def unseen_loss_of(
    frequencies: Sequence[Number], D: Number, variances: Sequence[Number] | None = None, digits: int = 30
) -> Real:
    """L_U(D) = Σ λ_j (1 - p_j)^D. By default amplitudes are 1, so λ_j = p_j and this is the unseen mass.

    >>> print(unseen_loss_of([0.5, 0.25], 2))
    0.265625
    """
    ctx, missed = _missed(frequencies, D, digits)
    variances = frequencies if variances is None else variances
    if len(variances) != len(frequencies) or any(variance < 0 for variance in variances):
        raise TheoryError("the variances do not match the frequencies: give one each, and none below 0")
    groups = Counter(zip(frequencies, variances, strict=True)).items()
    return public(ctx.fsum(real(ctx, n * exactly("a variance", v)) * ctx.exp(missed[p]) for (p, v), n in groups))
