"""Where the mass of an integrand lies, between exp(-1e12) and exp(1e12), for a whole batch of integrands at once.

Everything is in u = log |x|. The survey finds the peaks, the kinks and how the tails fall, and so lays out the panels
that the quadrature starts from.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from slopecheck.theory.general.arithmetic.brackets import leading, narrowed, sign_changes, zooms
from slopecheck.theory.general.arithmetic.intervals import Array, LogInterval, choose, unknown, within
from slopecheck.theory.general.formulas.syntax import Node

Marks = tuple[Array, Array]  # rows of the batch, and a matrix with places for each

_SHARP = 6  # e-folds from a peak to the survey's next point
_OFFSETS = 0.25 ** np.arange(20)


class Effort(NamedTuple):
    """`outward` is the survey on one side of 0, and `edges` the first panels. `depth` is in e-folds below the top."""

    outward: Array
    edges: Array
    depth: float
    accuracy: float
    panels: int


def _both_sides(outward: Array) -> Array:
    return np.concatenate([-outward[::-1], [0], outward])


THOROUGH = Effort(
    np.concatenate([np.arange(0.25, 32, 0.25), np.geomspace(32, 1e3, 70)[:-1], np.geomspace(1e3, 1e12, 90)]),
    _both_sides(np.concatenate([np.arange(1.5, 32, 1.5), np.geomspace(32, 1e3, 13), np.geomspace(4e3, 1e12, 15)])),
    42,
    1e-12,
    1500,
)
# For an integrand that is one of many.
THRIFTY = Effort(
    np.concatenate(
        [np.arange(1.0, 8), np.arange(8, 32, 3), np.geomspace(32, 1e3, 12)[:-1], np.geomspace(1e3, 1e12, 16)]
    ),
    _both_sides(np.concatenate([[1.25, 3, 7, 15], np.geomspace(32, 1e12, 20)])),
    30,
    1e-10,
    200,
)
# For one that holds integrals of its own, which must be able to look further than it does.
OUTER = THRIFTY._replace(outward=THRIFTY.outward[THRIFTY.outward < 2e9])


@dataclass(frozen=True)
class Integrand:
    """A batch of functions of x, whose sign is `side`. `at`(x, rows) evaluates the body or any part of it there.

    Changes of sign of the `switches` mark kinks and narrow features. `terms` are surveyed on their own, since in a
    sum one term's tail can hide another's peak. `extreme` rows hold a number so large or small that they may turn
    where float64 can no longer follow. With `fade`, the body is faded out round |x| = fade.
    """

    at: Callable[[LogInterval, Array], Callable[[Node], LogInterval]]
    body: Node
    switches: tuple[Node, ...]
    terms: tuple[Node, ...]
    side: Array
    extreme: Array
    effort: Effort
    fade: float = 0.0

    def only(self, kept: Array) -> "Integrand":
        at = self.at
        return replace(self, at=lambda x, rows: at(x, kept[rows]), side=self.side[kept], extreme=self.extreme[kept])

    def parts(self, u: Array, rows: Array) -> Callable[[Node], LogInterval]:
        x = LogInterval.exp_of(u)
        of = self.at(x if (self.side > 0).all() else LogInterval(self.side[rows, None], x.low, x.high), rows)
        return lambda node: of(node).spread(u.shape)

    def part(self, node: Node, u: Array, rows: Array) -> LogInterval:
        return self.parts(u, rows)(node)

    def weighted(self, values: LogInterval, u: Array) -> LogInterval:
        if self.fade:
            values = values * window(np.exp(u) / self.fade)
        return LogInterval.of_logs(values.sign, values.low + u, values.high + u)

    def density(self, u: Array, rows: Array) -> LogInterval:
        """What is integrated over u."""
        return self.weighted(self.part(self.body, u, rows), u)


def window(position: Array) -> LogInterval:
    """Falls smoothly from 1 at 0 to 0 at 2. Fading an oscillating tail out like this leaves almost no error."""
    return LogInterval.of(special.erfc(6 * (position - 1)) / 2)


@dataclass
class Layout:
    """For each row, the range of u that matters, and the `value` and `error` outside it, in units of exp(`log_unit`).

    The value is NaN where the survey gave up.
    """

    log_unit: Array
    low: Array
    high: Array
    value: Array
    error: Array
    diverges: Array
    marks: list[Marks]


def survey(integrand: Integrand, bottom: Array, top: Array, floor: Array) -> Layout:
    """Over bottom < u < top. The integral is to be added to something of size exp(`floor`)."""
    effort, rows = integrand.effort, np.arange(len(top))
    grid = _grid(effort, bottom, top)
    of = integrand.parts(grid, rows)
    seen = _past_overflow(integrand.weighted(of(integrand.body), grid))
    marks = [*_peaks(integrand, integrand.body, grid, seen.low)]
    for term in integrand.terms:
        marks += _peaks(integrand, term, grid, of(term).low + grid)
    for switch in integrand.switches:
        marks += _kinks(integrand, switch, grid, _straightened(switch, of))
    marked, places = flattened(marks)
    at_marks = integrand.density(places[:, None], marked)[:, 0] if len(marked) else unknown(0)
    heights = at_marks.low
    log_unit: Array = np.fmax(np.fmax.reduce(seen.low, axis=1), floor)
    np.fmax.at(log_unit, marked, heights)
    log_unit = np.where(log_unit > -np.inf, log_unit, np.fmax.reduce(seen.high, axis=1))
    vanishes = log_unit < -1e14
    log_unit = np.where(vanishes, np.where(log_unit == -np.inf, -np.inf, -1e13), log_unit)

    shares = np.where(vanishes[:, None], -np.inf, seen.high + np.log(np.gradient(grid, axis=1)) - log_unit[:, None])
    matters = ~(shares < -effort.depth) | (seen.high > log_unit[:, None] - 1)
    notable = heights > log_unit[marked] - effort.depth
    matters[marked[notable], np.argmax(grid[marked[notable]] >= places[notable, None], axis=1)] = True
    last = grid.shape[1] - 1
    low = grid[rows, np.maximum(np.argmax(matters, axis=1) - 1, 0)]
    high = grid[rows, np.minimum(last + 1 - np.argmax(matters[:, ::-1], axis=1), last)]
    outside = (grid <= low[:, None]) | (grid >= high[:, None])
    error = np.sum(np.exp(shares), axis=1, where=outside & ~matters) + vanishes
    jumps, blur = np.zeros(len(rows)), np.exp(at_marks.high - log_unit[marked]) * 8e-15 * (1 + abs(places))
    np.maximum.at(jumps, marked, np.where(blur < np.inf, blur, 0))  # A jump's place is known only to rounding.
    error += jumps
    value = np.where((log_unit < 1e14) & ~(vanishes & np.isnan(seen.high).any(axis=1)), 0.0, np.nan)
    high = np.where(matters.any(axis=1), high, low)
    diverges = np.zeros(len(rows), bool)
    for sign, end, stop in ((1, top, high), (-1, bottom, low)):
        for row in np.flatnonzero(np.isinf(end) & matters[:, -(sign > 0)]):
            outward, first = np.unique(sign * grid[row], return_index=True)
            diverges[row] |= _diverges(outward, seen[row, first])
            own = notable & (marked == row)
            peaks = sign * places[own], heights[own]
            cut, tail, doubt = _tail(outward, seen[row, first], peaks, log_unit[row], effort.depth)
            value[row] += np.nan if integrand.extreme[row] or diverges[row] else tail
            stop[row], error[row] = sign * cut, error[row] + doubt
    low, high = (
        np.where(matters[:, 0], low, np.minimum(low, high)),
        np.where(matters[:, -1], high, np.maximum(low, high)),
    )
    return Layout(log_unit, low, high, np.where(low <= high, value, np.nan), error, diverges, marks)


def _past_overflow(seen: LogInterval) -> LogInterval:
    """x^j/j! falls to exp(-1e200) and then overflows, as ∞/∞. It is taken to stay down."""
    falls = (seen.high < -1e200) & (seen.high > -np.inf) & (np.diff(seen.high, prepend=-np.inf) < -1e199)
    return choose(np.logical_or.accumulate(falls, axis=1) & ~(seen.low > -1e200), within(np.float64(-1e200)), seen)


def flattened(marks: list[Marks]) -> tuple[Array, Array]:
    rows = [np.repeat(rows, places.shape[1]) for rows, places in marks]
    return np.concatenate([np.zeros(0, int), *rows]), np.concatenate([[], *(places.ravel() for _, places in marks)])


def _grid(effort: Effort, bottom: Array, top: Array) -> Array:
    common = _both_sides(effort.outward)
    common = common[(common > bottom.min() + 0.1) & (common < top.max() - 0.1)]
    columns = [np.broadcast_to(common, (len(top), len(common)))]
    if (far := (abs(top) > 16) & np.isfinite(top)).any():
        below = effort.outward[effort.outward < min(1e3, np.max((top - bottom)[far]))] + 0.01
        columns.append(np.where(far[:, None], top[:, None] - below, -np.inf))
    grid = np.column_stack([*columns, *(end for end in (bottom, top) if np.isfinite(end).any())])
    lowest = np.maximum(bottom, np.minimum(top - 1e3, -effort.outward[-1]))
    return np.sort(np.clip(grid, lowest[:, None], top[:, None]), axis=1)


def _peaks(integrand: Integrand, node: Node, grid: Array, heights: Array) -> Iterator[Marks]:
    """Points graded towards each peak. However narrow one is, its logarithm shows it from afar."""
    heights = np.fmax(heights, -np.inf)
    padded = np.hstack([heights[:, :1], heights, heights[:, -1:]])
    drops = heights - padded[:, :-2], heights - padded[:, 2:]
    sharp = (np.minimum(*drops) >= 0) & (np.maximum(*drops) > _SHARP) & (abs(grid) < 1e11)
    if not sharp.any():
        return
    order = np.argsort(np.where(sharp, -heights, np.inf), axis=1)[:, :4]
    rows, ranks = np.nonzero(np.take_along_axis(sharp, order, 1))
    ends = grid[rows[:, None], np.clip(order[rows, ranks][:, None] + [-1, 1], 0, grid.shape[1] - 1)]
    yield rows, ends
    yield from zooms(lambda u, r: integrand.weighted(integrand.part(node, u, r), u).low, rows, ends, _SHARP)


def _straightened(switch: Node, of: Callable[[Node], LogInterval]) -> LogInterval:
    """Two terms cancel where their logarithms meet, and for powers those are straight lines, which a secant solves."""
    value = of(switch)
    if switch.kind != "+" or len(switch.args) != 2:
        return value
    size = np.log(abs(of(switch.args[0]).middle - of(switch.args[1]).middle))
    return LogInterval(value.sign, value.low, np.where(np.isnan(size), value.high, size))


def _kinks(integrand: Integrand, switch: Node, grid: Array, seen: LogInterval) -> Iterator[Marks]:
    """Each change of sign, and points graded towards it for as long as the integrand bends more than smoothly."""

    def gap(u: Array, rows: Array) -> LogInterval:
        return _straightened(switch, integrand.parts(u, rows))

    if not (seen.sign > 0).any() or not (seen.sign < 0).any():
        return
    found = narrowed(gap, sign_changes(grid, seen, 6), integrand.effort.accuracy / 100)
    if not len(found.rows):
        return
    roots = found.ends.mean(axis=1)
    yield found.rows, roots[:, None]
    rows, offsets = np.tile(found.rows, 2), _OFFSETS[: 20 if integrand.effort is THOROUGH else 14]
    places = np.concatenate([roots[:, None] + offsets, roots[:, None] - offsets])
    places = np.clip(places, grid[rows, :1], grid[rows, -1:])
    near = integrand.density(places, rows)
    values, radii = near.scaled(np.fmax.reduce(near.high, axis=1, keepdims=True))
    bends = abs(values[:, :-2] - 5 * values[:, 1:-1] + 4 * values[:, 2:])  # 0 for a straight line
    bends = np.where(bends > 10 * (radii[:, :-2] + radii[:, 1:-1] + radii[:, 2:]), bends, 0)
    rough = bends[:, 1:] > bends[:, :-1] / 6
    needed = np.zeros(places.shape, bool)
    for shift in range(4):
        needed[:, shift : shift + rough.shape[1]] |= rough
    which, columns = np.nonzero(leading(needed, len(offsets)))
    yield rows[which], places[which, columns][:, None]


def _diverges(grid: Array, seen: LogInterval) -> bool:
    """Whether the far tail keeps its sign and is level, or falls no faster than 1/u, as 1/(x log x) does."""
    far, outer = seen[grid > grid[-1] / 100], grid > 1e3
    if not (far.low[0] > -1e6 and abs(np.sum(far.sign)) == len(far.sign)):
        return False
    level = np.all(far.low[1:] >= np.minimum(far.low[:-1], 1e299) - 0.01) and np.all(far.high >= far.low[0])
    lows, highs = (end[outer] + np.log(grid[outer]) for end in (seen.low, seen.high))
    return bool(level or (np.all(highs + 1e-13 >= np.maximum.accumulate(lows)) and np.all(highs - lows < 0.1)))


def _tail(grid: Array, seen: LogInterval, peaks: Marks, log_unit: float, depth: float) -> tuple[float, float, float]:
    """Continue the tail as a power law, from the point at which rounding and bending together cost the least.

    Gives that point, and the value and error of what lies beyond.
    """
    widths, heights, none = seen.high - seen.low, seen.middle, (grid[-1], np.nan, np.nan)
    precise = (widths < 0.01) & (seen.sign != 0)
    falling = np.flatnonzero(precise[1:] & precise[:-1] & (np.diff(heights) < 0) & (np.diff(seen.sign) == 0)) + 1
    if not len(falling) or precise[falling[-1] + 2 :].any():
        return none
    run = np.split(falling, np.flatnonzero(np.diff(falling) > 1) + 1)[-1]
    if len(run) < 4:
        return none
    steps = grid[run] - grid[run - 1]
    rates, noise = (heights[run - 1] - heights[run]) / steps, (widths[run - 1] + widths[run]) / steps
    later_most = np.maximum.accumulate((rates - noise)[::-1])[::-1]
    later_least = np.minimum.accumulate((rates + noise)[::-1])[::-1]
    drift = np.maximum(np.maximum(later_most - rates, rates - later_least), 0) + noise
    slowing = np.maximum(-np.diff(rates, prepend=np.inf) - noise, 0) / (steps * rates**2)  # 1/p for a tail u^-p
    sizes = np.exp(heights[run] - log_unit)
    errors = sizes / rates * (4 * drift / rates + widths[run] + np.where(slowing < 0.7, 8 * slowing, np.inf))
    if grid[0] > 0:  # It may stand for a sum, whose tail differs from the integral's by f'/24.
        errors += sizes * (1 + rates) * np.exp(-2 * grid[run]) / 10
    best = np.argmin(np.nan_to_num(errors + np.cumsum(sizes * widths[run] * steps), nan=np.inf))
    cut = run[best]
    beyond = np.concatenate([seen.low[cut:], peaks[1][peaks[0] > grid[cut]]])
    if np.any(beyond > max(heights[cut] + 1, log_unit - depth)):
        return none
    return grid[cut], seen.sign[cut] * sizes[best] / rates[best], errors[best]
