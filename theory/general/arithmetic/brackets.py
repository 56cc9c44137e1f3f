"""Closing in on changes of sign and on summits, for a whole batch of functions of one variable at once."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from slopecheck.theory.general.arithmetic.intervals import Array, LogInterval

# Takes a matrix of places, and for each of its rows the function of the batch that is meant.
Batch = Callable[[Array, Array], LogInterval]

_AROUND = np.array([-1 / 16, -1e-3, -1e-6, -1e-10, 1e-10, 1e-6, 1e-3, 1 / 16])
_ZOOM = np.linspace(0, 1, 17)


class Brackets(NamedTuple):
    """Function `rows[i]` has opposite signs at the two `ends[i]`, where it has the two `values[i]`."""

    rows: Array
    ends: Array
    values: LogInterval


def leading(chosen: Array, most: int) -> Array:
    """The first few true entries of each row."""
    return chosen & (np.cumsum(chosen, axis=1) <= most)


def sign_changes(grid: Array, seen: LogInterval, most: int) -> Brackets:
    """Between neighbours among the places where the sign is known."""
    known = (abs(seen.sign) == 1) & ~np.isnan(seen.high)
    latest = np.maximum.accumulate(np.where(known, np.arange(grid.shape[1]), 0), axis=1)[:, :-1]
    before = np.take_along_axis(seen.sign * known, latest, axis=1)
    rows, columns = np.nonzero(leading(known[:, 1:] & (before * seen.sign[:, 1:] < 0), most))
    index = rows[:, None], np.stack([latest[rows, columns], columns + 1], axis=1)
    return Brackets(rows, grid[index], seen[index])


def narrowed(function: Batch, brackets: Brackets, width: float = 0.0) -> Brackets:
    """Each bracket closed to `width`, or until rounding hides the sign, by points round the secant's root."""
    rows, ends, values = brackets.rows, brackets.ends.copy(), brackets.values[np.arange(len(brackets.rows))]
    active = np.arange(len(rows))
    for _ in range(80):
        if not len(active):
            break
        low, high, sizes = ends[active, :1], ends[active, 1:], values.high[active]
        share = np.nan_to_num(1 / (1 + np.exp(sizes[:, 1:] - sizes[:, :1])), nan=0.5) + _AROUND
        share = np.sort(np.column_stack([np.where((share > 0) & (share < 1), share, 0.25), np.full(len(low), 0.5)]))
        places = np.hstack([low, low + share * (high - low), high])
        seen = LogInterval(*np.empty((3, *places.shape)))
        seen[:, 1:-1], seen[:, :: places.shape[1] - 1] = function(places[:, 1:-1], rows[active]), values[active]
        closer = sign_changes(places, seen, 1)
        ends[active], values[active] = closer.ends, closer.values
        left = closer.ends[:, 1] - closer.ends[:, 0]
        active = active[(left < 0.8 * (high - low)[:, 0]) & (left > width + 2e-15 * (abs(low[:, 0]) + 1e-3))]
    return Brackets(rows, ends, values)


def crossings(function: Callable[[Array], LogInterval], grid: Array, most: int, width: float = 0.0) -> Array:
    """Where one function changes sign along a grid, to `width` or nearly to the last digit."""
    found = sign_changes(grid[None], function(grid[None]).spread((1, len(grid))), most)
    return narrowed(lambda places, _: function(places).spread(places.shape), found, width).ends.mean(axis=1)


def zooms(
    height: Callable[[Array, Array], Array], rows: Array, ends: Array, drop: float
) -> Iterator[tuple[Array, Array]]:
    """The rows, and three places round the summit between each pair of ends, closer each time until it is blunt."""
    for _ in range(16):
        if not len(rows):
            return
        places = ends[:, :1] + (ends[:, -1:] - ends[:, :1]) * _ZOOM
        heights = np.fmax(height(places, rows), -np.inf)
        near = np.clip(np.argmax(heights, axis=1)[:, None] + [-1, 0, 1], 0, len(_ZOOM) - 1)
        ends, heights = np.take_along_axis(places, near, 1), np.take_along_axis(heights, near, 1)
        yield rows, ends
        sharp = heights[:, 1] - heights.min(axis=1) > drop
        rows, ends = rows[sharp], ends[sharp]
