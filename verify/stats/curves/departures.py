"""The ways in which a curve may leave its power law at either end, and how much weight each is given.

A departure adds log(1 + k·b·w) / k to log y, where w = exp(-rate · d) and d is the distance from that end in log size.
k = 1 is a factor 1 + b·w, k = -1 its reciprocal form, and k → 0 is exp(b·w). The prior is a grid of cells. Within a
cell the departure is linearised in its parameters, which get Gaussian priors as wide as the cell.
"""

from dataclasses import dataclass, fields, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from slopecheck.verify.stats.centres.observations import Floats

# An amplitude is the log of the factor by which the curve is off at its very end. The last one is the bound.
AMPLITUDES = np.array([0.12, 0.32, 0.6, 0.95, 1.35, 1.9, 2.7])
AMPLITUDE_WIDTHS = np.array([0.09, 0.13, 0.17, 0.2, 0.2, 0.3, 0.45])
AMPLITUDE_WEIGHTS = np.array([0.2, 0.21, 0.21, 0.19, 0.16, 0.025, 0.005])
# A departure that is both slow and larger than a factor of 4 is barely told from a change of slope.
LARGE_AMPLITUDE, SLOW_RATE, SLOW_AND_LARGE_ODDS = 1.5, 0.7, 0.05
NEAR_ZERO_WIDTH = 0.03
RATE_WIDTH = 0.17
FORM_WIDTH = 0.16
PLATEAU_RATE_WIDTH = 0.12
PLATEAU_RATE_STEP = 1.25
# A constant under a rising law acts at the small end, on top of any correction there: amplitude to odds.
CONSTANT_AMPLITUDES = {0.35: 0.1, 1.0: 0.08}
CONSTANT_WIDTH = 0.3
# Under a shallow law, a term as slow as the law itself may push either way at the large end.
SHALLOW_SLOPE, SHALLOW_WEIGHT = 0.6, 0.05


@dataclass(frozen=True)
class EndPrior:
    """The weights of an end's departures. A form is (k, sign of the amplitude). The slowest rate is a bound."""

    rates: dict[float, float]
    forms: dict[tuple[int, int], float]
    absent: float
    plateau: float


SMALL_END = EndPrior(
    rates={0.26: 0.004, 0.43: 0.2, 0.6: 0.23, 0.84: 0.24, 1.18: 0.2, 1.7: 0.1, 2.7: 0.026},
    forms={(1, 1): 0.46, (1, -1): 0.15, (-1, -1): 0.02, (0, 1): 0.02},
    absent=0.3,
    plateau=0.05,
)
LARGE_END = EndPrior(
    rates={0.36: 0.004, 0.56: 0.08, 0.8: 0.24, 1.12: 0.36, 1.7: 0.22, 2.7: 0.096},
    forms={(1, 1): 0.06, (0, -1): 0.22, (-1, -1): 0.1},
    absent=0.42,
    plateau=0.2,
)


@dataclass(frozen=True)
class Cells:
    """One row a cell. directions[cell, k] is the change in the departure over one prior deviation of parameter k.

    `level_slope` is NaN, except where the departure levels the curve off, which it does only at that slope.
    """

    centre: Floats
    directions: Floats
    log_weight: Floats
    on_bound: NDArray[np.bool_]
    level_slope: Floats

    def take(self, rows: NDArray[np.bool_]) -> "Cells":
        return Cells(*(getattr(self, field.name)[rows] for field in fields(Cells)))


def end_cells(t: Floats, m: Floats, slope: float | None) -> tuple[Cells, Cells]:
    """The cells of the small end and of the large end. m only limits the plateaus to those that could matter."""
    slopes = _plateau_slopes(t, m) if slope is None else np.array([slope])
    depth_limit = 1.5 + 3 * float(np.ptp(m - np.interp(t, t[[0, -1]], m[[0, -1]])))
    up, down = t - t[0], t[-1] - t
    at_small, at_large = _general_at_both_ends(tuple(t))
    small = [*at_small, _plateau(up, slopes, 1, SMALL_END.plateau, depth_limit)]
    large = [*at_large, _plateau(down, slopes, -1, LARGE_END.plateau, depth_limit)]
    large.append(_plateau(down, slopes[np.abs(slopes) < SHALLOW_SLOPE], 1, SHALLOW_WEIGHT, 1))
    if (typical := float(np.median(np.diff(m) / np.diff(t))) if slope is None else slope) > 0.1:
        small += _with_constant(join(*small[1:3]), up, typical)
    joined = join(*large)
    return join(*small), replace(joined, directions=joined.directions[:, :2])


def join(*parts: Cells) -> Cells:
    return Cells(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Cells)))


@lru_cache(maxsize=32)
def _general_at_both_ends(log_sizes: tuple[float, ...]) -> tuple[list[Cells], list[Cells]]:
    """Rivals, advice and repeated looks fit many curves at the same sizes."""
    t = np.array(log_sizes)
    return _general(t - t[0], SMALL_END), _general(t[-1] - t, LARGE_END)


def _general(distance: Floats, prior: EndPrior) -> list[Cells]:
    """The cell of next to no departure, then those of each form."""
    fading = NEAR_ZERO_WIDTH * np.exp(-np.array([[0.5], [1.5], [3.0]]) * distance)
    absent = Cells(0 * fading[:1], fading[None], np.log([prior.absent]), np.zeros(1, bool), np.full(1, np.nan))
    return [absent, *(_form(distance, prior, k, sign) for k, sign in prior.forms)]


def _form(distance: Floats, prior: EndPrior, k: int, sign: int) -> Cells:
    count = len(prior.rates)
    rate = np.repeat(list(prior.rates), len(AMPLITUDES))[:, None]
    size = np.tile(AMPLITUDES, count)[:, None]
    w = np.exp(-rate * distance)
    b = np.expm1(k * sign * size) / k if k else sign * size
    centre, damped = np.log1p(k * b * w) / k if k else b * w, w / (1 + k * b * w)
    by_amplitude = np.tile(AMPLITUDE_WIDTHS, count)[:, None] * np.exp(k * sign * size) * damped
    by_rate = -RATE_WIDTH * rate * distance * b * damped
    by_form = FORM_WIDTH * centre * (1 - np.abs(centre) / size)
    weight = prior.forms[k, sign] * np.outer(list(prior.rates.values()), AMPLITUDE_WEIGHTS).reshape(-1, 1)
    cells = Cells(
        centre=centre,
        directions=np.stack([by_amplitude, by_rate, by_form], axis=1),
        log_weight=np.log(weight * SLOW_AND_LARGE_ODDS ** ((size > LARGE_AMPLITUDE) & (rate < SLOW_RATE))).ravel(),
        on_bound=((size == AMPLITUDES[-1]) | (rate == min(prior.rates))).ravel(),
        level_slope=np.full(len(rate), np.nan),
    )
    # At small amplitudes all forms of one sign are the same curve, so the rare forms need no cells there.
    return cells.take(size.ravel() > (0.5 if prior.forms[k, sign] < 0.05 else 0))


def _with_constant(corrections: Cells, distance: Floats, slope: float) -> list[Cells]:
    """The usual corrections, each with a constant under the law in place of its freedom of form."""
    usual = corrections.take(corrections.log_weight > np.log(2e-3))
    w, parts = np.exp(-slope * distance), []
    for amplitude, weight in CONSTANT_AMPLITUDES.items():
        factor = 1 + np.expm1(amplitude) * w
        directions = usual.directions.copy()
        directions[:, 2] = CONSTANT_WIDTH * np.exp(amplitude) * w / factor
        log_weight = usual.log_weight + np.log(weight)
        parts.append(replace(usual, centre=usual.centre + np.log(factor), directions=directions, log_weight=log_weight))
    return parts


def _plateau_slopes(t: Floats, m: Floats) -> Floats:
    """A ladder of slopes from a little under the mean slope to a little over that of the steeper half."""
    middle = np.interp((t[0] + t[-1]) / 2, t, m)
    mean = (m[-1] - m[0]) / (t[-1] - t[0])
    steepest = 2 * max(abs(middle - m[0]), abs(m[-1] - middle)) / (t[-1] - t[0])
    ladder = mean * PLATEAU_RATE_STEP ** np.arange(-1.0, 6.0)
    return np.asarray(ladder[np.abs(ladder) < 1.3 * steepest + 0.1])


def _plateau(distance: Floats, slopes: Floats, side: int, weight: float, depth_limit: float) -> Cells:
    """±log(1 + exp(depth - |slope| · d)): a constant takes over from the law, at most as far in as mid-range."""
    slopes = slopes[(np.abs(slopes) > 0.1) & (np.abs(slopes) < 50)]
    deepest = np.clip(np.abs(slopes) * distance.max() / 2, 1, depth_limit)
    counts = np.minimum(np.ceil(deepest + 3.5).astype(int), 14)
    slope = np.repeat(slopes, counts)[:, None]
    depth = np.concatenate([np.empty(0), *map(np.linspace, np.full(len(slopes), -2.5), deepest, counts)])[:, None]
    step = np.repeat((deepest + 2.5) / (counts - 1), counts)[:, None]
    exponent = depth - np.abs(slope) * distance
    sign, share = side * np.sign(slope), np.exp(-np.logaddexp(0, -exponent))
    by_depth, by_rate = 0.5 * step * share, PLATEAU_RATE_WIDTH * (exponent - np.minimum(depth, 0)) * share
    return Cells(
        centre=sign * np.logaddexp(0, exponent),
        directions=np.stack([by_depth, by_rate, 0 * share], axis=1),
        log_weight=np.log(weight * step / 5 / (1 + np.maximum(depth, 0) / 2) ** 2).ravel(),
        on_bound=np.zeros(len(slope), bool),
        level_slope=slope.ravel(),
    )
