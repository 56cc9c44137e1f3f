"""The minima of several noisy curves of about one shape, such as the loss against width at several budgets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import Polynomial
from scipy import special
from scipy.optimize import least_squares

from slopecheck.verify.stats.centres.observations import Floats, Indices

FEWEST_POINTS = 4
HIGHEST_DEGREE = 7
CLEARLY_CURVED = 0.3  # the largest relative error of the curvature at which a minimum counts as found
RICHER_LEVEL = 0.01
LEAST_ERROR = 1e-6


@dataclass(frozen=True)
class Valley:
    """A minimum. The standard errors leave out what moves all the curves' minima alike, which changes no exponent.

    Where a curve shows no minimum among its points, `inside` is False and its lowest point stands here.
    """

    position: float
    position_error: float
    height: float
    height_error: float
    inside: bool


@dataclass(frozen=True)
class _Fit:
    """By curve, the heights, the positions and the logs of the depths. Then the shape's terms, from the square up."""

    parameters: Floats
    covariance: Floats
    misfit: float

    def is_clearly_curved(self, count: int) -> bool:
        """Depths and the shape trade against each other, so this is the curvature at the curves' mean depth."""
        bend, effect = self.parameters[3 * count], np.zeros(len(self.parameters))
        effect[2 * count : 3 * count], effect[3 * count] = bend / count, 1
        return bool(math.sqrt(effect @ self.covariance @ effect) < CLEARLY_CURVED * bend)


@dataclass(frozen=True)
class _Curves:
    z: Floats
    y: Floats
    error: Floats
    curve: Indices

    @property
    def members(self) -> Floats:
        return np.eye(self.curve[-1] + 1)[self.curve]

    def parabolas(self) -> Floats | None:
        """A start, from parabolas of one curvature. None if they open downwards."""
        own, count = self.members, self.curve[-1] + 1
        design = np.column_stack([own, own * self.z[:, None], self.z**2]) / self.error[:, None]
        fitted = np.linalg.lstsq(design, self.y / self.error)[0]
        if (bend := fitted[-1]) <= 0:
            return None
        positions = np.clip(-fitted[count:-1] / (2 * bend), self.z.min(), self.z.max())
        heights = fitted[:count] + fitted[count:-1] * positions + bend * positions**2
        return np.concatenate([heights, positions, np.zeros(count), [bend]])

    def fit(self, start: Floats, own_depths: bool) -> _Fit:
        """y = height + depth · shape(z - position). Weak priors about the start keep a curve with no minimum near."""
        own, count = self.members, self.curve[-1] + 1
        widths = np.full(len(start), 1e3)
        widths[count : 2 * count], widths[2 * count : 3 * count] = np.ptp(self.z), 1 if own_depths else 1e-6

        degrees, prior = np.arange(2, len(start) - 3 * count + 2), np.diag(1 / widths)

        def parts(parameters: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            """The last is the offset to each power from 1 up."""
            height, position, log_depth = parameters[: 3 * count].reshape(3, count)[:, self.curve]
            powers = np.vander(self.z - position, len(degrees) + 2, increasing=True)[:, 1:]
            return height, np.exp(np.minimum(log_depth, 20)), parameters[3 * count :], powers

        def residuals(parameters: Floats) -> Floats:
            height, depth, shape, powers = parts(parameters)
            left = height + depth * (powers[:, 1:] @ shape) - self.y
            return np.concatenate([left / self.error, (parameters - start) / widths])

        def jacobian(parameters: Floats) -> Floats:
            _, depth, shape, powers = parts(parameters)
            scaled = depth[:, None] * powers
            by_position, by_depth = -scaled[:, :-1] @ (degrees * shape), scaled[:, 1:] @ shape
            columns = np.hstack([own, own * by_position[:, None], own * by_depth[:, None], scaled[:, 1:]])
            return np.vstack([columns / self.error[:, None], prior])

        found = least_squares(residuals, start, jacobian, method="lm", max_nfev=100)
        response = np.linalg.pinv(jacobian(found.x))
        return _Fit(found.x, response @ response.T, float(np.sum(found.fun[: len(self.y)] ** 2)))

    def richest_needed(self, start: Floats) -> _Fit:
        """The fit with as many more terms as the data shows to be needed. What it still misses counts as noise."""
        count, best, own_depths = self.curve[-1] + 1, self.fit(start, False), False
        left = len(self.y) + count - len(start)
        highest = min(HIGHEST_DEGREE, np.bincount(self.curve).max() - 1)  # a richer shape is free between the points
        while True:
            degree = len(best.parameters) - 3 * count + 1
            options = [(added, own_depths) for added in (1, 2) if degree + added <= highest]
            tried = []
            for added, depths in options + [(0, True)] * (not own_depths):
                if 0 < (extra := added or count - 1) < left:
                    fit = self.fit(np.append(best.parameters, np.zeros(added)), depths)
                    gain = max(best.misfit - fit.misfit, 0) / max(fit.misfit / (left - extra), 1)
                    tried.append((float(special.chdtrc(extra, gain)), -gain / extra, extra, depths, fit))
            chance, _, extra, depths, fit = min(tried, key=lambda each: each[:2], default=(1, 0, 0, False, best))
            if chance >= RICHER_LEVEL:
                return replace(best, covariance=best.covariance * max(best.misfit / max(left, 1), 1))
            best, own_depths, left = fit, depths, left - extra


def find_valleys(positions: Sequence[Floats], heights: Sequence[Floats], errors: Sequence[Floats]) -> list[Valley]:
    """Fit one polynomial shape to all the curves, each shifted in both directions. Their points are independent.

    What the shape misses then moves every minimum alike. A curve has its own depth only if the data shows it to differ.

    >>> z = [np.linspace(-1, 1, 5)] * 2
    >>> found = find_valleys(z, [(z[0] - 0.2) ** 2 + 2, (z[1] + 0.5) ** 2 + 1], [np.full(5, 0.01)] * 2)
    >>> [(round(valley.position, 6), round(valley.height, 6)) for valley in found]
    [(0.2, 2.0), (-0.5, 1.0)]
    """
    z, count = np.concatenate(positions), len(positions)
    curve = np.repeat(np.arange(count), list(map(len, positions)))
    curves = _Curves(z, np.concatenate(heights), _smoothed_errors(z, curve, np.concatenate(errors)), curve)
    valleys = [
        Valley(float(at[k := int(np.argmin(y))]), float(np.ptp(at)), float(y[k]), float(error[k]), inside=False)
        for at, y, error in zip(positions, heights, errors, strict=True)
    ]
    if (start := curves.parabolas()) is None:
        return valleys
    # A quartic follows a lopsided valley better, and a cubic needs less data.
    degrees = (4, 3) if min(map(len, positions)) > FEWEST_POINTS else (3,)
    fits = (curves.richest_needed(np.append(start, np.zeros(degree - 2))) for degree in degrees)
    if (fit := next((each for each in fits if each.is_clearly_curved(count)), None)) is None:
        return valleys
    shape = Polynomial([0, 0, *fit.parameters[3 * count :]])
    blocks = slice(count), slice(count, 2 * count)
    height_errors, position_errors = (_relative_errors(fit.covariance[block, block]) for block in blocks)
    for k, at in enumerate(positions):
        height, position = float(fit.parameters[k]), float(fit.parameters[count + k])
        if at.min() < position < at.max() and shape(at - position).min() >= 0 and position_errors[k] < np.ptp(at) / 4:
            valleys[k] = Valley(position, float(position_errors[k]), height, float(height_errors[k]), inside=True)
    return valleys


def _smoothed_errors(z: Floats, curve: Indices, error: Floats) -> Floats:
    """A level for each curve times one profile, since the error of a few trials is itself too noisy for a weight."""
    variance, counts = np.maximum(error, LEAST_ERROR) ** 2, np.bincount(curve)
    level = (np.bincount(curve, np.log(variance)) / counts)[curve]
    profile = np.exp(Polynomial.fit(z, np.log(variance) - level, 2)(z))
    return np.asarray(np.sqrt(profile * (np.bincount(curve, variance / profile) / counts)[curve]))


def _relative_errors(covariance: Floats) -> Floats:
    """The errors that independent values would need, to scatter about their weighted mean as these do."""
    if len(covariance) == 1:
        return np.asarray(np.sqrt(covariance[0]))
    weights = np.diag(np.linalg.pinv(covariance, hermitian=True))
    weights = weights / weights.sum()
    contrasts = np.eye(len(weights)) - weights
    return np.asarray(np.sqrt(np.diag(contrasts @ covariance @ contrasts.T) / np.maximum(1 - weights, 1e-9)))
