"""Gradient descent on the spectrum λ_j = j^-s, j = 1..M, after t steps, with a relative error below 10^-digits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from slopecheck.theory.general.arithmetic.kernels import Missed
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
from slopecheck.theory.general.arithmetic.summation import Index, Summand, power_sum
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.sparse.parameters import decay_rates, dimension, shown, size, step_size


@dataclass(frozen=True)
class _Shrunk:
    """The kernel (1 - ηλ)^n, which is `Missed` at p = ηλ."""

    missed: Missed
    eta: Real

    @property
    def ctx(self) -> Context:
        return self.missed.ctx

    @property
    def rate(self) -> Real:
        return self.missed.rate * self.eta

    def __call__(self, p: Real) -> Real:
        return self.missed(self.eta * p)

    def taylor(self, p: Real) -> Iterator[Real]:
        return (coefficient * self.eta**k for k, coefficient in enumerate(self.missed.taylor(self.eta * p)))

    def bound(self, low: Real, high: Real, angle: Real) -> Real:
        return self.missed.bound(self.eta * low, self.eta * high, angle)


def _setting(
    alpha1: Number, alpha2: Number, eta: Number, t: Number, M: Number, digits: int
) -> tuple[_Shrunk, Fraction, Index]:
    (_, s), step, steps, last = decay_rates(alpha1, alpha2), step_size(eta), size("t", t), dimension(M)
    require_digits(digits)
    if step >= 1:
        raise TheoryError(f"eta = {shown(step)} overshoots the first mode: use a step size below 1")
    if s - 1 < Fraction(1, 10**30):
        raise TheoryError("alpha1 + alpha2 + 1 is within 1e-30 of 0: raise it")
    # Once even the last mode has decayed, the sum is exp(-2ηtλ_M), and that exponent's digits count too.
    depth = 0 if last == math.inf else math.log10(math.ceil(steps)) - s * math.log10(last)
    ctx = context(digits + GUARD_DIGITS + max(depth, 0) + max(-math.log10(s - 1), 0))
    return _Shrunk(Missed(ctx, real(ctx, 2 * steps)), real(ctx, step)), s, last


def _moment(kernel: _Shrunk, s: Fraction, power: int, last: Index, digits: int) -> Real:
    ctx = kernel.ctx
    return kernel(ctx.one) + power_sum(Summand(kernel, real(ctx, power * s), real(ctx, s)), 2, last, digits + 1).value


def descent_loss(
    alpha1: Number, alpha2: Number, eta: Number, t: Number, M: Number = math.inf, digits: int = 30
) -> Real:
    """L(t) = Σ λ_j (1 - ηλ_j)^(2t).

    >>> print(descent_loss(1, 0.3, 0.5, 1, M=1))
    0.25
    """
    kernel, s, last = _setting(alpha1, alpha2, eta, t, M, digits)
    return public(_moment(kernel, s, 1, last, digits))


def descent_position(
    alpha1: Number, alpha2: Number, eta: Number, t: Number, M: Number = math.inf, digits: int = 30
) -> Real:
    """χ_pos(t) = Σ λ_j² (1 - ηλ_j)^(2t) / (L(t) Σ λ_j).

    >>> print(descent_position(1, 0.3, 0.5, 1, M=1))
    1.0
    """
    kernel, s, last = _setting(alpha1, alpha2, eta, t, M, digits)
    ctx = kernel.ctx
    trace = ctx.zeta(real(ctx, s)) - (0 if last == math.inf else ctx.zeta(real(ctx, s), last + 1))
    return public(_moment(kernel, s, 2, last, digits) / _moment(kernel, s, 1, last, digits) / trace)
