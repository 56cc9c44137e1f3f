"""The one positive root of each of a batch of equations."""

import numpy as np

from slopecheck.theory.general.arithmetic.brackets import Batch, leading, narrowed, sign_changes, zooms
from slopecheck.theory.general.arithmetic.intervals import Array, LogInterval, unknown
from slopecheck.theory.general.arithmetic.outcomes import Failures, Imprecise, Undefined

FARTHEST = 1e11
_NONE = "has an equation with no positive root"
_SEVERAL = "has an equation with several positive roots"


def log_grid(reach: float, points: int) -> Array:
    """Values of log x out to ±reach, closest together round x = 1 and missing it."""
    return np.sinh(np.linspace(-1, 1, points) * np.arcsinh(reach)) + 1e-3 * np.pi


def positive_roots(gap: Batch, count: int, reach: float, points: int) -> tuple[LogInterval, Failures]:
    """`gap` takes log x, and has the sign of left - right. Roots past `reach` count only if there is none within it."""
    found, failures = _roots(gap, np.arange(count), log_grid(reach, points))
    missing = np.array([row for row, failure in failures.items() if _NONE in str(failure)], int)
    if len(missing):
        outer = np.geomspace(reach, FARTHEST, 24)[1:]
        grid = np.concatenate([-outer[::-1], log_grid(reach, points), outer])
        found[missing], later = _roots(gap, missing, grid)
        failures = {row: failure for row, failure in failures.items() if row not in missing} | later
    return found, failures


def _roots(gap: Batch, which: Array, line: Array) -> tuple[LogInterval, Failures]:
    def own(places: Array, rows: Array) -> LogInterval:
        return gap(places, which[rows])

    count, grid = len(which), np.tile(line, (len(which), 1))
    seen = gap(grid, which)
    wide = sign_changes(grid, seen, 6)
    close = narrowed(own, wide, 1e-13)
    # The sign changes at a pole or a jump too, but there the gap does not close.
    real = np.max(close.values.high, axis=1) < np.max(wide.values.high, axis=1) - 4
    crossed, touched = _dips(own, grid, seen)
    roots = np.bincount(close.rows, real, count) + 2 * crossed
    doubtful = touched | (np.bincount(close.rows, ~real & (np.diff(close.ends)[:, 0] > 1e-6), count) > 0)
    found, single = unknown(count), real & ((roots == 1) & ~doubtful)[close.rows]
    found[close.rows[single]] = LogInterval.of_logs(np.float64(1), *close.ends[single].T)
    failures: Failures = {int(which[row]): Undefined(_SEVERAL) for row in np.flatnonzero(roots > 1)}
    for row in np.flatnonzero(roots == 0):
        values = seen[row]
        closing = values.high[0] < values.low[1] or values.high[-1] < values.low[-2]
        sure = np.all(values.relative_width < np.inf) and not (closing or doubtful[row] or row in close.rows)
        failures[int(which[row])] = Undefined(_NONE) if sure else Imprecise(f"{_NONE} that can be found")
    return found, failures


def _dips(gap: Batch, grid: Array, seen: LogInterval) -> tuple[Array, Array]:
    """Whether each gap crosses zero and back between two points of the grid, and whether it may just touch it."""
    middle, signs = seen[:, 1:-1], seen.sign
    alike = (middle.sign == signs[:, :-2]) | (middle.sign == 0)
    dips = alike & (signs[:, :-2] * signs[:, 2:] > 0) & (middle.high < np.minimum(seen.low[:, :-2], seen.low[:, 2:]))
    rows, columns = np.nonzero(leading(dips, 4))
    crossed, touched = np.zeros((2, len(grid)), bool)

    def depth(places: Array, dip: Array) -> Array:
        values = gap(places, rows[dip])
        crossed[rows[dip][np.any(values.sign == -signs[rows, columns][dip, None], axis=1)]] = True
        touched[rows[dip][np.any(values.sign == 0, axis=1)]] = True
        return -values.high

    for _ in zooms(depth, np.arange(len(rows)), grid[rows[:, None], columns[:, None] + [0, 2]], 0.05):
        pass
    return crossed, touched
