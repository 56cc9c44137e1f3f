"""Σ j^-s φ(j^-b) over any range of j, finite or not, with a proved bound on the truncation error.

The range is split until each block is negligible, short enough to add up, or smooth enough for Euler-Maclaurin.
Cauchy's estimate turns the kernel's bound in the complex plane into a bound on every remainder.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from slopecheck.theory.general.arithmetic.kernels import SummandFactor
from slopecheck.theory.general.arithmetic.precision import Context, Real, gauss_rule
from slopecheck.theory.general.errors import TheoryError

Index = int | float  # a float only for infinity

_SHORT_BLOCK = 12
_SERIES_RATIO = 0.125  # the kernel's power series is used where rate · p is below this
_PIECES = 1000  # each piece may take this share of the error; the total is checked at the end
_ATTEMPTS = 4


@dataclass(frozen=True)
class Bounded:
    """A value and an upper bound of its truncation error."""

    value: Real
    error: Real


@dataclass(frozen=True)
class Summand:
    """f(x) = x^-s φ(x^-b), with s ≥ 0 and b > 0."""

    kernel: SummandFactor
    s: Real
    b: Real

    def __call__(self, x: Index) -> Real:
        return self.at_log(self.kernel.ctx.ln(x), self.s)

    def at_log(self, u: Real, s: Real) -> Real:
        exp = self.kernel.ctx.exp
        value = self.kernel(exp(-self.b * u))
        return value * exp(-s * u) if s else value

    def bound(self, low: Real, high: Real, angle: Real, s: Real) -> Real:
        """Of |x^-s φ(x^-b)| on low ≤ log|x| ≤ high, |arg x| ≤ angle."""
        exp = self.kernel.ctx.exp
        power = exp(-s * (low if s >= 0 else high))
        return power * self.kernel.bound(exp(-self.b * high), exp(-self.b * low), self.b * angle)

    def reach(self, x: Index) -> Real:
        """The relative distance from x over which f changes by a modest factor."""
        slope = 0
        if x != math.inf:
            p = self.kernel.ctx.mpf(x) ** -self.b
            value, derivative = islice(self.kernel.taylor(p), 2)
            slope = abs(self.b * p * derivative / value)
        return 1 / self.kernel.ctx.mpf(max(2, self.b, self.s / 4, slope / 4))

    def derivatives(self, x: int, count: int) -> Iterator[Real]:
        """f(x), f'(x), ... Each is x^(-s-n) Σ_k weight_k p^k φ^(k)(p)/k!, and the weights follow a recurrence."""
        ctx = self.kernel.ctx
        p, scale = ctx.mpf(x) ** -self.b, ctx.mpf(x) ** -self.s
        taylor = [c * p**k for k, c in enumerate(islice(self.kernel.taylor(p), count))]
        steps = [self.b * k for k in range(count + 1)]
        weights = [ctx.one]
        for n in range(count):
            yield scale * ctx.fdot(weights, taylor)
            offset, scale = self.s + n, -scale / x
            pairs = zip(steps, [*weights, 0], [0, *weights], strict=False)
            weights = [offset * same + step * (same + lower) for step, same, lower in pairs]


def power_sum(summand: Summand, first: int, last: Index, digits: int) -> Bounded:
    """The sum from `first` ≥ 2 to `last`, with a truncation error below 10^-digits of its value.

    Rounding is not in the bound: the kernel's context must carry guard digits.
    """
    ctx = summand.kernel.ctx
    if last < first:
        return Bounded(ctx.zero, ctx.zero)
    accuracy = ctx.mpf(10) ** -digits
    tolerance = accuracy * _rough_size(summand, first, last) / _PIECES
    for _ in range(_ATTEMPTS):
        pieces = list(_pieces(summand, first, last, tolerance, digits))
        total = Bounded(ctx.fsum(piece.value for piece in pieces), ctx.fsum(piece.error for piece in pieces))
        if total.error <= accuracy * total.value:
            return total
        tolerance *= max(accuracy * total.value / total.error, accuracy) / 10
    raise TheoryError(f"could not bound the error of a sum to {digits} digits: try less extreme parameters")


def _rough_size(summand: Summand, first: int, last: Index) -> Real:
    """The largest stretch of terms among those at the ends and where the kernel turns over."""
    ctx, rate = summand.kernel.ctx, summand.kernel.rate
    turns = [ctx.mpf(scale) ** (1 / summand.b) for scale in (rate, 1 + rate * summand.b / max(summand.s, summand.b))]
    places = {min(max(x, first), last) for x in (first, *turns, last)} - {math.inf}
    return max(summand(x) * max(1, min(x * summand.reach(x), ctx.mpf(last) - first) / 4) for x in places)


def _pieces(summand: Summand, first: int, last: Index, tolerance: Real, digits: int) -> Iterator[Bounded]:
    ctx, order = summand.kernel.ctx, 2 * (digits // 2 + 3)
    smooth: list[tuple[int, Index]] = []
    blocks = [(first, last)]
    while blocks:
        low, high = blocks.pop()
        if (most := _most(summand, low, high)) <= tolerance:
            yield Bounded(ctx.zero, most)
        elif high != math.inf and high - low < _SHORT_BLOCK:
            yield Bounded(ctx.fsum(summand(x) for x in range(low, int(high) + 1)), ctx.zero)
        elif (remainder := _remainder(summand, low, high, order)) <= tolerance:
            yield Bounded(ctx.zero, remainder)
            start = smooth.pop()[0] if smooth and smooth[-1][1] == low - 1 else low
            smooth.append((start, high))
        else:
            middle = low * low if high == math.inf else math.isqrt(low * int(high))
            blocks += [(middle + 1, high), (low, middle)]
    for low, high in smooth:
        yield Bounded(_end_terms(summand, low, order, -1) + _end_terms(summand, high, order, 1), ctx.zero)
        yield from _integral(summand, ctx.ln(low), ctx.ln(high), tolerance, digits)


def _most(summand: Summand, low: int, high: Index) -> Real:
    """An upper bound of the sum of a block."""
    ctx = summand.kernel.ctx
    return ctx.inf if high == math.inf else (high - low + 1) * summand.bound(ctx.ln(low), ctx.ln(high), 0, summand.s)


def _remainder(summand: Summand, low: int, high: Index, order: int) -> Real:
    """Euler-Maclaurin's remainder is at most 4 (2π)^-n ∫|f^(n)|, and |f^(n)(x)| ≤ n! max|f| / (reach · x)^n.

    The integral starts at low - 1, so that neighbouring blocks can be joined.
    """
    ctx, reach, start = summand.kernel.ctx, summand.reach(high), low - 1
    largest = summand.bound(ctx.ln(start * (1 - reach)), ctx.ln(high * (1 + reach)), ctx.asin(reach), summand.s)
    return 4 * math.factorial(order) * largest * start / ((order - 1) * (2 * ctx.pi * reach * start) ** order)


def _end_terms(summand: Summand, x: Index, order: int, side: int) -> Real:
    ctx = summand.kernel.ctx
    if x == math.inf:
        return ctx.zero
    derivatives = list(summand.derivatives(int(x), order))
    odd = (ctx.bernoulli(n + 1) / math.factorial(n + 1) * derivatives[n] for n in range(1, order, 2))
    return derivatives[0] / 2 + side * ctx.fsum(odd)


def _integral(summand: Summand, low: Real, high: Real, tolerance: Real, digits: int) -> Iterator[Bounded]:
    """∫ f(x) dx for low ≤ log x ≤ high."""
    turn = summand.kernel.ctx.ln(summand.kernel.rate / _SERIES_RATIO) / summand.b
    if low < turn:
        yield from _panels(summand, low, min(turn, high), tolerance, digits)
    if turn < high:
        yield _series_integral(summand, max(low, turn), high, tolerance)


def _panels(summand: Summand, low: Real, high: Real, tolerance: Real, digits: int) -> Iterator[Bounded]:
    """Gauss-Legendre in log x. On [-1, 1], n nodes err by at most (64/15) max|f| r^(2-2n) / (r² - 1).

    The maximum is over the ellipse with foci ±1 whose half-axes add up to r.
    """
    ctx, s = summand.kernel.ctx, summand.s - 1
    rule = gauss_rule(ctx, digits)
    r = ctx.mpf(10) ** ((digits + 8) / (2 * len(rule)))
    factor = 64 * r ** (2 - 2 * len(rule)) / (15 * (r * r - 1))
    panels = [(low, high)]
    while panels:
        low, high = panels.pop()
        middle, half = (low + high) / 2, (high - low) / 2
        width, height = half * (r + 1 / r) / 2, half * (r - 1 / r) / 2
        if (most := 2 * half * summand.bound(low, high, 0, s)) <= tolerance:
            yield Bounded(ctx.zero, most)
        elif (level := _level_panel(summand, low, high)).error <= tolerance:
            yield level
        elif (error := half * factor * summand.bound(middle - width, middle + width, height, s)) <= tolerance:
            yield Bounded(half * ctx.fdot((w, summand.at_log(middle + half * x, s)) for x, w in rule), error)
        else:
            panels += [(middle, high), (low, middle)]


def _moment(ctx: Context, growth: Real, low: Real, high: Real) -> Real:
    """∫ exp(growth · u) du."""
    return ctx.exp(growth * low) * (ctx.expm1(growth * (high - low)) / growth if growth else high - low)


def _level_panel(summand: Summand, low: Real, high: Real) -> Bounded:
    """The integral with the kernel held at one end. It is monotone, so the other end bounds the error."""
    first, last = summand.at_log(low, 0), summand.at_log(high, 0)
    moment = _moment(summand.kernel.ctx, 1 - summand.s, low, high)
    return Bounded(first * moment, abs(first - last) * moment)


def _series_integral(summand: Summand, low: Real, high: Real, tolerance: Real) -> Bounded:
    """Integrate the kernel's power series term by term. What is left out is below a geometric series."""
    ctx, total = summand.kernel.ctx, summand.kernel.ctx.zero
    for k, coefficient in enumerate(summand.kernel.taylor(ctx.zero)):
        moment = _moment(ctx, 1 - summand.s - k * summand.b, low, high)
        if (rest := moment * summand.kernel.rate**k / (1 - _SERIES_RATIO)) <= tolerance:
            break
        if coefficient:
            total += coefficient * moment
        if ctx.isinf(total):
            raise TheoryError("the sum diverges: give it a finite number of terms")
    return Bounded(total, rest)
