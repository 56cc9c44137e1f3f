"""The sparse model's quantities at finite size, each with a relative error below 10^-digits.

Throughout, p_j = j^-b and λ_j = j^-s for j = 1..M, with b = α1 + 1 and s = α1 + α2 + 2.
"""

import math
from fractions import Fraction

from slopecheck.theory.general.arithmetic.kernels import Hazard, Hit, Missed, Saturating, SummandFactor
from slopecheck.theory.general.arithmetic.precision import (
    GUARD_DIGITS,
    Context,
    Number,
    Real,
    context,
    public,
    real,
    require_digits,
)
from slopecheck.theory.general.arithmetic.roots import increasing_root
from slopecheck.theory.general.arithmetic.summation import Index, Summand, power_sum
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.sparse.parameters import decay_rates, dimension, shown, size, step_size

MAX_INDEX_DIGITS = 10_000


def _log10(value: Fraction | int) -> float:
    return math.log10(value.numerator) - math.log10(value.denominator)


def _working_context(digits: int, *gaps: Fraction, extra: float = 0) -> Context:
    """Guard digits for rounding, and more for each small gap, such as s - 1, that is found by subtraction."""
    require_digits(digits)
    lost = max((-_log10(abs(gap)) for gap in gaps if gap), default=0)
    if lost > 30:
        raise TheoryError("the exponents are within 1e-30 of an edge of the model: move them onto it or away from it")
    return context(digits + GUARD_DIGITS + max(lost, 0) + max(extra, 0))


def _sum(kernel: SummandFactor, s: Fraction, b: Fraction, first: int, last: Index, digits: int) -> Real:
    summand = Summand(kernel, real(kernel.ctx, s), real(kernel.ctx, b))
    return power_sum(summand, first, last, digits + 1).value


def _require_index(digits: float) -> None:
    if digits > MAX_INDEX_DIGITS:
        raise TheoryError(f"the coordinates that matter lie beyond j = 1e{MAX_INDEX_DIGITS}: set a finite M")


def unseen_loss(alpha1: Number, alpha2: Number, D: Number, M: Number = math.inf, digits: int = 30) -> Real:
    """L_U(D) = Σ λ_j (1 - p_j)^D.

    >>> print(unseen_loss(1, 0.3, 10_000))
    1.171701574852e-5
    """
    (b, s), samples, last = decay_rates(alpha1, alpha2), size("D", D), dimension(M)
    # Where even the last coordinate is seen often, the loss is exp(-D p_M), and that exponent's digits count too.
    depth = 0 if last == math.inf else _log10(samples) - b * _log10(int(last))
    ctx = _working_context(digits, s - 1, b, extra=depth)
    if b == 0:
        return public(ctx.zero)
    if last == math.inf:
        _require_index(_log10(8 * samples) / b)
    return public(_sum(Missed(ctx, real(ctx, samples)), s, b, 2, last, digits))


def seen_count(alpha1: Number, alpha2: Number, D: Number, M: Number = math.inf, digits: int = 30) -> Real:
    """K(D) = Σ 1 - (1 - p_j)^D.

    >>> print(seen_count(1, 0.3, 10_000))
    176.747600671712
    """
    (b, _), samples, last = decay_rates(alpha1, alpha2), size("D", D), dimension(M)
    ctx = _working_context(digits, b - 1, b)
    if b <= 1 and last == math.inf:
        raise TheoryError(f"K(D) is infinite at alpha1 = {shown(b - 1)} and M = inf: set a finite M, or alpha1 > 0")
    if b == 0:
        return public(ctx.mpf(last))
    return public(1 + _sum(Hit(ctx, real(ctx, samples)), Fraction(0), b, 2, last, digits))


def capacity_loss(alpha1: Number, alpha2: Number, N: Number, M: Number = math.inf, digits: int = 30) -> Real:
    """Nκ, where Σ λ_j/(λ_j + κ) = N. It is 0 once N ≥ M.

    >>> print(capacity_loss(1, 0.3, 256))
    4.80480752468336e-6
    """
    (_, s), features, last = decay_rates(alpha1, alpha2), size("N", N), dimension(M)
    require_digits(digits)
    if features >= last:
        return public(context(digits).zero)
    # The count depends weakly on κ where N is near M, and between the coordinates of a steep spectrum.
    crowding = 0 if last == math.inf else -_log10(1 - features / int(last))
    weakness = math.ceil(crowding + math.log10(s) + s / 6 / features) + 1
    if weakness > 100:
        raise TheoryError("N is too close to M to tell κ from 0: lower N, or set it to M")
    ctx = _working_context(digits, s - 1, extra=weakness)
    target, steepness = real(ctx, features), real(ctx, s)

    def odds(count: Real) -> Real:
        """Nearly linear in log κ, at both ends."""
        return ctx.ln(count if last == math.inf else count / (last - count))

    def excess(log_rate: Real) -> Real:
        kernel = Saturating(ctx, ctx.exp(log_rate))
        return odds(kernel(ctx.one) + _sum(kernel, Fraction(0), s, 2, last, digits + weakness)) - odds(target)

    guess = steepness * ctx.ln((target + 0.5) * ctx.sinc(ctx.pi / steepness))
    log_rate = increasing_root(excess, guess, 1 / steepness, ctx.mpf(10) ** -digits / 2)
    return public(target * ctx.exp(-log_rate))


def _last_stable(threshold: Fraction, g: Fraction) -> int:
    """The largest whole j with j^g ≤ threshold. A tie is settled exactly."""
    if threshold < 1:
        return 0
    _require_index(length := _log10(threshold) / g)
    ctx = context(length + 50)
    root = real(ctx, threshold) ** real(ctx, 1 / g)
    nearest = int(ctx.nint(root))
    if abs(root - nearest) < 1e-30 and g.denominator <= 1000:
        return nearest if nearest**g.numerator <= threshold**g.denominator else nearest - 1
    return int(root)


def spike_probability(
    alpha1: Number, alpha2: Number, eta: Number, D: Number, M: Number = math.inf, digits: int = 30
) -> Real:
    """1 - Π_{j > j*} (1 - p_j)^D with j* = (2D/η)^(1/g) and g = -α2 - 1.

    It is the chance that one entry alone makes fixed-step GD diverge, and so a lower bound on the chance that it does.

    >>> print(spike_probability(2, -2, 0.5, 1000))
    3.12417004445721e-5
    """
    (b, s), step, samples, last = decay_rates(alpha1, alpha2), step_size(eta), size("D", D), dimension(M)
    ctx = _working_context(digits, b - 1, b - s)
    if (g := b - s) <= 0:
        raise TheoryError(f"amplitudes do not grow at alpha2 = {shown(-g - 1)}, so nothing spikes: use alpha2 < -1")
    threshold = 2 * samples / step
    if last != math.inf and _log10(threshold) > g * (_log10(int(last)) + 1):
        return public(ctx.zero)
    first = _last_stable(threshold, g) + 1
    if first == 1:
        return public(ctx.one)
    return public(-ctx.expm1(-real(ctx, samples) * _sum(Hazard(ctx), Fraction(0), b, first, last, digits)))
