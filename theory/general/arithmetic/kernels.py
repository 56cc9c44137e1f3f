"""Functions φ(p) for sums Σ j^-s φ(j^-b), each with the bounds that make truncation errors provable."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Protocol

from slopecheck.theory.general.arithmetic.precision import Context, Real


class SummandFactor(Protocol):
    """A function that is positive and monotone on 0 < p < 1, and analytic at 0."""

    @property
    def ctx(self) -> Context: ...

    @property
    def rate(self) -> Real:
        """R such that the k-th Taylor coefficient at 0 is at most R^k in size."""

    def __call__(self, p: Real) -> Real: ...

    def taylor(self, p: Real) -> Iterator[Real]:
        """φ(p), φ'(p), φ''(p)/2!, ..."""

    def bound(self, low: Real, high: Real, angle: Real) -> Real:
        """An upper bound of |φ(w)| on low ≤ |w| ≤ high, |arg w| ≤ angle; infinite if φ may be singular there."""


@dataclass(frozen=True)
class Missed:
    """(1 - p)^n, the chance that n draws all miss. Needs n ≥ 1."""

    ctx: Context
    rate: Real

    def __call__(self, p: Real) -> Real:
        return self.ctx.exp(self.rate * self.ctx.log1p(-p))

    def taylor(self, p: Real) -> Iterator[Real]:
        coefficient = self(p)
        for k in count():
            yield coefficient
            coefficient *= (k - self.rate) / ((k + 1) * (1 - p))

    def bound(self, low: Real, high: Real, angle: Real) -> Real:
        ctx = self.ctx
        if high >= 1:
            return ctx.inf
        # |1 - w|² is convex in |w|, so it is largest at an end.
        cosine = ctx.cos(min(angle, ctx.pi))
        return ctx.exp(self.rate * ctx.log1p(max(w * (w - 2 * cosine) for w in (low, high))) / 2)


@dataclass(frozen=True)
class Hit:
    """1 - (1 - p)^n, the chance that one of n draws or more hits. Needs n ≥ 1."""

    ctx: Context
    rate: Real

    def __call__(self, p: Real) -> Real:
        return -self.ctx.expm1(self.rate * self.ctx.log1p(-p))

    def taylor(self, p: Real) -> Iterator[Real]:
        missed = Missed(self.ctx, self.rate).taylor(p)
        next(missed)
        yield self(p)
        yield from (-coefficient for coefficient in missed)

    def bound(self, low: Real, high: Real, angle: Real) -> Real:
        if (mean := self.rate * high) < 1:
            return self.ctx.expm1(mean)  # the power series, term by term
        return 1 + Missed(self.ctx, self.rate).bound(low, high, angle)


@dataclass(frozen=True)
class Saturating:
    """Rp / (1 + Rp)."""

    ctx: Context
    rate: Real

    def __call__(self, p: Real) -> Real:
        scaled = self.rate * p
        return scaled / (1 + scaled)

    def taylor(self, p: Real) -> Iterator[Real]:
        yield self(p)
        coefficient = -1 / (1 + self.rate * p)
        ratio = self.rate * coefficient
        while True:
            coefficient *= ratio
            yield coefficient

    def bound(self, low: Real, high: Real, angle: Real) -> Real:
        ctx = self.ctx
        # φ = 1/(1 + v) with v = 1/(Rw), and |1 + v| is least where |v| is nearest to -cos(angle).
        cosine = ctx.cos(min(angle, ctx.pi))
        nearest = max(-cosine, 1 / (self.rate * high))
        if low > 0:
            nearest = min(nearest, 1 / (self.rate * low))
        square = 1 + nearest * (nearest + 2 * cosine)
        return 1 / ctx.sqrt(square) if square > ctx.sqrt(ctx.eps) else ctx.inf


@dataclass(frozen=True)
class Hazard:
    """-log(1 - p)."""

    ctx: Context
    rate: Real = 1

    def __call__(self, p: Real) -> Real:
        return -self.ctx.log1p(-p)

    def taylor(self, p: Real) -> Iterator[Real]:
        yield self(p)
        yield from (1 / (k * (1 - p) ** k) for k in count(1))

    def bound(self, low: Real, high: Real, angle: Real) -> Real:
        return self(high) if high < 1 else self.ctx.inf
