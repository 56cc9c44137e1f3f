"""Integrals whose mass may lie anywhere between exp(-1e12) and exp(1e12), each with an estimate of its error.

The integral is taken in u, the logarithm of the distance from an end. A survey in u finds the peaks, the kinks and
how the tails fall. Only then does adaptive Gauss-Legendre quadrature run, on panels that are graded towards each.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from slopecheck.theory.general.arithmetic.intervals import HALF, ZERO, Array, Wide
from slopecheck.theory.general.arithmetic.outcomes import Imprecise, Undefined

Function = Callable[[Wide], Wide]
End = Wide | float  # a float only for ±infinity

NEGLIGIBLE = 42  # e-folds below the largest part
ACCURACY = 1e-12
MAX_PANELS = 1500
WINDOWS = (64, 256, 1024, 4096)

_OUTWARD = np.concatenate([np.arange(0.25, 32, 0.25), np.geomspace(32, 1e3, 70)[:-1], np.geomspace(1e3, 1e12, 90)])
_SURVEY = np.concatenate([-_OUTWARD[::-1], [0], _OUTWARD])
(_COARSE, _COARSE_WEIGHTS), (_FINE, _FINE_WEIGHTS) = map(np.polynomial.legendre.leggauss, (12, 21))
_NODES = np.concatenate([_COARSE, _FINE])


@dataclass(frozen=True)
class Integrand:
    """A function, and the parts of it whose changes of sign mark its kinks and narrow features.

    `extreme` says that it holds a number so large or small that it may turn where float64 can no longer follow it.
    `terms` are surveyed on their own, since in a sum one term's tail can hide another's peak.
    """

    value: Function
    switches: Sequence[Function] = ()
    extreme: bool = False
    oscillates: bool = False
    costly: bool = False
    terms: Sequence[Function] = ()


@dataclass(frozen=True)
class Ray:
    """The points start + direction · exp(u)."""

    integrand: Integrand
    start: Wide
    direction: int

    def place(self, u: Array) -> Wide:
        step = Wide.exp_of(u) if self.direction > 0 else -Wide.exp_of(u)
        return step if self.start.high == -np.inf else self.start + step

    def density(self, u: Array) -> Wide:
        return self.integrand.value(self.place(u)) * Wide.exp_of(u)


def with_error(value: float, error: float, log_unit: float) -> Wide:
    if not np.isfinite(value + error):
        raise Imprecise
    return Wide.between(value - error, value + error) * Wide.exp_of(np.float64(log_unit))


def relative_width(x: Wide) -> float:
    return float(x.high - x.low) if x.sign else np.inf


def integral(integrand: Integrand, low: End, high: End) -> Wide:
    """From `low` to `high`, either of which may be infinite or a singularity."""
    if isinstance(low, Wide) and isinstance(high, Wide):
        half = (high - low) * HALF
        if not (slack := relative_width(half)) < 1e-6:
            raise Imprecise
        side, top = int(half.sign), float(half.high + half.low) / 2
        total = along(Ray(integrand, low, side), top) + along(Ray(integrand, high, -side), top)
        return total * Wide.between(side - 4 * slack, side + 4 * slack)
    if isinstance(low, Wide):
        assert isinstance(high, float)
        total = _to_infinity(Ray(integrand, low, int(np.sign(high))))
        return total if high > 0 else -total
    if isinstance(high, Wide):
        return -integral(integrand, high, low)
    return integral(integrand, ZERO, high) - integral(integrand, ZERO, low)


def _to_infinity(ray: Ray) -> Wide:
    if ray.integrand.oscillates:
        far = ray.density(_SURVEY[(_SURVEY > 10) & (_SURVEY < 600)])
        if not np.max(far.high) < np.max(ray.density(_SURVEY[np.abs(_SURVEY) < 10]).low) - NEGLIGIBLE:
            return _oscillating(ray)
    return along(ray, np.inf)


def _oscillating(ray: Ray) -> Wide:
    envelope = ray.integrand.value(ray.place(np.array([50.0, 100.0]))).high
    if not envelope[1] < envelope[0] - 1:
        raise Imprecise

    def faded(scale: int) -> Wide:
        def value(x: Wide) -> Wide:
            return ray.integrand.value(x) * window(np.exp((x - ray.start).high) / scale)

        return along(Ray(Integrand(value), ray.start, ray.direction), np.log(2 * scale))

    return settled(faded(scale) for scale in WINDOWS)


def window(position: Array) -> Wide:
    """Falls smoothly from 1 at 0 to 0 at 2. Fading an oscillating tail out like this leaves almost no error."""
    return Wide.of(special.erfc(6 * (position - 1)) / 2)


def settled(values: Iterator[Wide]) -> Wide:
    """The limit of values under ever wider windows. What a geometric series would still add counts as error."""
    last, steps = next(values), []
    for value in values:
        change, last = value - last, value
        steps.append(change.high)
        if change.sign == 0:
            return last + Wide(change.sign, change.low, change.high + 1)
    if not steps[-1] < steps[-2] - 0.5:
        raise Imprecise
    return last + Wide(np.float64(0), np.float64(-np.inf), steps[-1] + 1)


def along(ray: Ray, top: float, bottom: float = -np.inf, *, lattice: bool = False) -> Wide:
    """The integral over bottom < u < top. With `lattice` it stands for a sum, so sharp features count as error."""
    grid = _survey(bottom, top, 4 if ray.integrand.costly else 1)
    seen = ray.density(grid)
    if np.all(seen.high == -np.inf):
        return ZERO
    marks = [*_peaks(ray, grid, seen), *_kinks(ray, grid)]
    for term in ray.integrand.terms:
        alone = Ray(Integrand(term), ray.start, ray.direction)
        marks += _peaks(alone, grid, alone.density(grid))
    marked = np.concatenate([grid[:1], *marks])
    at_marks = ray.density(marked).low
    heights = np.append(seen.low, at_marks)
    log_unit = float(np.max(heights, where=~np.isnan(heights), initial=-np.inf))
    if not abs(log_unit) < 1e14:
        if np.all(ray.density(np.concatenate([grid, *marks])).high < -1e14):
            return Wide(ZERO.sign, ZERO.low, np.float64(-1e13))
        _refuse_divergence(seen[::-1], bottom)
        _refuse_divergence(seen, top)
        raise Imprecise
    inward, lower_tail = _tail(ray, -grid[::-1], seen[::-1], log_unit, bottom)
    last, upper_tail = _tail(ray, grid, seen, log_unit, top)
    inward = _past_marks(-grid[::-1], seen[::-1], inward, lower_tail, -marked, at_marks, log_unit)
    last = _past_marks(grid, seen, last, upper_tail, marked, at_marks, log_unit)
    first = len(grid) - 1 - inward
    edges = np.unique(np.clip(np.concatenate([grid[::6], grid[-1:], *marks]), grid[first], grid[last]))
    if first >= last:
        raise Imprecise
    value, error = _adapt(ray, edges, log_unit, lattice) + lower_tail + upper_tail
    return with_error(value, error, log_unit)


def _survey(bottom: float, top: float, stride: int) -> Array:
    points = _SURVEY if not 16 < abs(top) < np.inf else np.concatenate([_SURVEY, top - _OUTWARD[_OUTWARD < 1e3]])
    points = np.unique(np.round(4 * points) / 4)[::stride]
    ends = [end for end in (bottom, top) if np.isfinite(end)]
    return np.sort(np.concatenate([points[(points > bottom + 0.1) & (points < top - 0.1)], ends]))


def _peaks(ray: Ray, grid: Array, seen: Wide) -> Iterator[Array]:
    """Points graded towards each peak. However narrow one is, its logarithm shows it from afar."""
    heights = np.nan_to_num(seen.low, nan=-np.inf, neginf=-np.inf)
    padded = np.concatenate([heights[:1], heights, heights[-1:]])
    drops = heights - padded[:-2], heights - padded[2:]
    sharp = np.flatnonzero((np.minimum(*drops) >= 0) & (np.maximum(*drops) > 2) & (np.abs(grid) < 1e11))
    for index in sharp[np.argsort(-heights[sharp])][:4]:
        points, best = grid, index
        for _ in range(12):
            points = np.linspace(points[max(best - 1, 0)], points[min(best + 1, len(points) - 1)], 33)
            found = np.nan_to_num(ray.density(points).low, nan=-np.inf, neginf=-np.inf)
            best = np.argmax(found)
            yield np.append(points[::8], points[max(best - 1, 0) : best + 2])
            if not found[best] - np.min(found[max(best - 1, 0) : best + 2]) > 1:
                break


def _kinks(ray: Ray, grid: Array) -> Iterator[Array]:
    offsets = np.concatenate([[0], 0.25 ** np.arange(20), -(0.25 ** np.arange(20))])
    for switch in ray.integrand.switches:
        for root in crossings(partial(_sign_along, ray, switch), grid):
            yield np.clip(root + offsets, grid[0], grid[-1])


def _sign_along(ray: Ray, switch: Function, u: Array) -> Array:
    return switch(ray.place(u)).sign


def crossings(sign_at: Callable[[Array], Array], grid: Array, most: int = 6) -> Iterator[float]:
    """Where a sign changes along a grid, nearly to the last digit."""
    for low, high in _brackets(sign_at, grid)[:most]:
        for _ in range(7):
            low, high = next(iter(_brackets(sign_at, np.linspace(low, high, 100))), (low, high))
        yield (low + high) / 2


def _brackets(sign_at: Callable[[Array], Array], grid: Array) -> list[tuple[float, float]]:
    signs = sign_at(grid)
    places, signs = grid[np.abs(signs) == 1], signs[np.abs(signs) == 1]
    return [(places[index], places[index + 1]) for index in np.flatnonzero(signs[1:] != signs[:-1])]


def _refuse_divergence(seen: Wide, end: float) -> None:
    outer = seen[-20:]
    level = np.all(outer.low[1:] >= np.minimum(outer.low[:-1], 1e299) - 0.01) and outer.low[0] > -1e6
    if np.isinf(end) and level and abs(np.sum(outer.sign)) == 20 and np.all(outer.high >= outer.low[0]):
        raise Undefined("diverges")


def _tail(ray: Ray, grid: Array, seen: Wide, log_unit: float, end: float) -> tuple[int, Array]:
    """Where to stop at the far end of the grid, and the value and error of what lies beyond."""
    _refuse_divergence(seen, end)
    weights = np.log(np.gradient(grid))
    matters = np.flatnonzero(~(seen.high + weights < log_unit - NEGLIGIBLE))
    last = min(len(grid) - 1, matters[-1] + 1 if len(matters) else int(np.nanargmax(seen.low)) + 1)
    if np.isfinite(end) or last < len(grid) - 1:
        return last, np.zeros(2)
    return _extrapolated(ray, grid, seen, log_unit)


def _past_marks(grid: Array, seen: Wide, last: int, tail: Array, marked: Array, heights: Array, log_unit: float) -> int:
    """Move the stop beyond any peak that stands between the survey's points, where the survey saw nothing."""
    missed = marked[(marked > grid[last]) & (heights > max(seen.high[last] + 1, log_unit - NEGLIGIBLE))]
    if not len(missed):
        return last
    if tail.any():
        raise Imprecise
    return min(len(grid) - 1, int(np.searchsorted(grid, missed.max())) + 1)


def _extrapolated(ray: Ray, grid: Array, seen: Wide, log_unit: float) -> tuple[int, Array]:
    """Continue the tail as a power law, from the point at which rounding and bending together cost the least."""
    widths, heights = seen.high - seen.low, (seen.high + seen.low) / 2
    precise = (widths < 0.01) & (seen.sign != 0)
    falling = np.flatnonzero(precise[1:] & precise[:-1] & (np.diff(heights) < 0) & (np.diff(seen.sign) == 0)) + 1
    if ray.integrand.extreme or not len(falling) or precise[falling[-1] + 2 :].any():
        raise Imprecise
    run = np.split(falling, np.flatnonzero(np.diff(falling) > 1) + 1)[-1]
    if len(run) < 4:
        raise Imprecise
    steps = grid[run] - grid[run - 1]
    rates, noise = (heights[run - 1] - heights[run]) / steps, (widths[run - 1] + widths[run]) / steps
    later_most = np.maximum.accumulate((rates - noise)[::-1])[::-1]
    later_least = np.minimum.accumulate((rates + noise)[::-1])[::-1]
    drift = np.maximum(np.maximum(later_most - rates, rates - later_least), 0) + noise
    slowing = np.maximum(-np.diff(rates, prepend=np.inf) - noise, 0) / (steps * rates**2)  # 1/p for a tail u^-p
    tails = np.exp(heights[run] - log_unit) / rates
    errors = tails * (4 * drift / rates + widths[run] + np.where(slowing < 0.7, 8 * slowing, np.inf))
    rounding = np.cumsum(np.exp(heights[run] - log_unit) * widths[run] * steps)
    best = np.argmin(np.nan_to_num(errors + rounding, nan=np.inf))
    cut = run[best]
    if np.any(seen.low[cut:] > np.maximum(heights[cut] + 1, log_unit - NEGLIGIBLE)):
        raise Imprecise
    return cut, np.array([seen.sign[cut] * tails[best], errors[best]])


def _graininess(ray: Ray, distances: Array, log_unit: float) -> float:
    """How far a sum may differ from its integral near these places: the sixth difference of its terms."""
    values, radii = ray.integrand.value(ray.place(np.log(distances[:, None] + np.arange(-3, 4)))).scaled(log_unit)
    jumps = np.abs(np.diff(values, 6)[:, 0]) + np.max(radii, axis=1)
    return float(min(np.sum(jumps), np.max(jumps) * len(np.unique(np.round(distances)))))


def _adapt(ray: Ray, edges: Array, log_unit: float, lattice: bool) -> Array:
    """The value and error between the edges. A panel is quartered until two rules agree on it."""
    lows, highs = edges[:-1], edges[1:]
    value = error = mass = 0.0
    for rounds_left in reversed(range(16)):
        half = (highs - lows) / 2
        values, radii = ray.density((lows + half)[:, None] + half[:, None] * _NODES).scaled(log_unit)
        coarse, fine = values[:, : len(_COARSE)], values[:, len(_COARSE) :]
        parts, sizes = half * (fine @ _FINE_WEIGHTS), half * (np.abs(fine) @ _FINE_WEIGHTS)
        rounding = half * (radii @ np.concatenate([_COARSE_WEIGHTS, _FINE_WEIGHTS]))
        misses = np.abs(parts - half * (coarse @ _COARSE_WEIGHTS))
        if not np.isfinite(np.sum(misses + rounding)):
            raise Imprecise
        rough = misses > 2 * rounding + ACCURACY * (mass + np.sum(sizes))
        if not rounds_left or 4 * np.sum(rough) > MAX_PANELS:
            misses, rough = np.where(rough, 2 * sizes, misses), np.zeros_like(rough)
        if lattice and (short := ~rough & (np.exp(lows) * np.expm1(2 * half) < 16)).any():
            error += _graininess(ray, np.maximum(np.exp((lows + half)[short]), np.exp(edges[0]) + 3), log_unit)
        value += np.sum(parts[~rough])
        error += np.sum((misses + rounding)[~rough])
        mass += np.sum(sizes[~rough])
        if not rough.any():
            break
        cuts = np.linspace(lows[rough], highs[rough], 5)
        lows, highs = cuts[:-1].ravel(), cuts[1:].ravel()
    return np.array([value, error + ACCURACY * mass / 10])
