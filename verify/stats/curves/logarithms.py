"""Factors (log(x/x0))^q, which never fade, as further cells of the small end.

A cell has a power q and an offset, log(smallest size / x0), so the prior does not depend on the unit of x. The weights
are small, and still enough: a logarithm only needs 0.5% of the posterior to be inside the 99% interval.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from slopecheck.verify.stats.centres.observations import Floats
from slopecheck.verify.stats.curves.departures import Cells

# The prior odds of a logarithm alone, of one under a correction, and of another unit in a declared one.
ALONE, CORRECTED, SHIFTED = 0.0025, 0.0006, 0.03
POWERS = {-2.0: 0.03, -1.0: 0.28, -0.5: 0.06, 0.5: 0.08, 1.0: 0.35, 2.0: 0.18, 3.0: 0.02}
OFFSETS = {0.7: 0.07, 1.2: 0.17, 1.9: 0.2, 2.9: 0.21, 4.4: 0.2, 7.0: 0.1, 12.0: 0.05}
POWER_WIDTH, OFFSET_WIDTH, NEAR_ZERO_WIDTH = 0.12, 0.22, 0.03
# Under a correction 1 + b·w the offset barely shows, so one wide cell stands for all of them.
CORRECTED_POWERS = {-1.0: 0.2, 1.0: 0.5, 2.0: 0.3}
CORRECTED_OFFSET, CORRECTED_OFFSET_WIDTH = 2.6, 0.4
AMPLITUDES, RATES, CORRECTION_WIDTH = (-0.45, 0.3, 0.75, 1.2), (0.55, 0.9, 1.45), 0.25


@dataclass(frozen=True)
class Logarithm:
    """The factor (log x - origin)^power."""

    power: float
    origin: float

    def at(self, t: Floats) -> Floats:
        """The log of the factor, at t = log x."""
        return np.asarray(self.power * np.log(t - self.origin))


def undeclared_logs(t: Floats) -> tuple[Cells, list[Logarithm]]:
    """The cells of a logarithm alone and of one under a correction, with the factor that each stands for."""
    distance = t - t[0]
    power, offset = _columns(POWERS, OFFSETS)
    weight = ALONE * np.outer(list(POWERS.values()), list(OFFSETS.values())).ravel()
    centre = power * np.log((offset + distance) / (offset + distance[-1]))
    directions = _directions(power, offset, distance, POWER_WIDTH * centre)

    q, amplitude, rate = _columns(CORRECTED_POWERS, AMPLITUDES, RATES)
    w, b, grown = np.exp(-rate * distance), np.expm1(amplitude), CORRECTED_OFFSET + distance
    damped = CORRECTION_WIDTH * w / (1 + b * w)
    by_offset = CORRECTED_OFFSET_WIDTH * q * CORRECTED_OFFSET / grown
    each_power = len(AMPLITUDES) * len(RATES)
    cells = _cells(
        np.vstack([centre, q * np.log(grown / grown[-1]) + np.log1p(b * w)]),
        np.vstack([directions, np.stack([by_offset, (1 + b) * damped, -rate * distance * b * damped], axis=1)]),
        np.append(weight, CORRECTED * np.repeat(list(CORRECTED_POWERS.values()), each_power) / each_power),
    )
    pairs = zip(np.append(power, q), np.append(offset, np.full(len(q), CORRECTED_OFFSET)), strict=True)
    return cells, [Logarithm(float(each), float(t[0] - away)) for each, away in pairs]


def shifted_logs(t: Floats, power: float) -> Cells:
    """(log(x/x0) / log x)^power: the declared logarithm, in another unit of x. It tends to 1, but very slowly."""
    (offset,), distance = _columns(OFFSETS), t - t[0]
    centre = power * np.log((offset + distance) / t)
    directions = _directions(np.full_like(offset, power), offset, distance, 0 * centre)
    return _cells(centre, directions, SHIFTED * np.array(list(OFFSETS.values())))


def _columns(*axes: tuple[float, ...] | dict[float, float]) -> Floats:
    return np.array(list(product(*axes))).T[:, :, None]


def _directions(power: Floats, offset: Floats, distance: Floats, by_power: Floats) -> Floats:
    by_offset = OFFSET_WIDTH * power * offset / (offset + distance)
    fading = np.broadcast_to(NEAR_ZERO_WIDTH * np.exp(-1.5 * distance), by_offset.shape)
    return np.stack([by_offset, by_power, fading], axis=1)


def _cells(centre: Floats, directions: Floats, weight: Floats) -> Cells:
    return Cells(centre, directions, np.log(weight), np.zeros(len(weight), bool), np.full(len(weight), np.nan))
