"""The forms' weighted mean, and an interval from all the ways in which it can be wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from slopecheck.verify.fitting.extrapolation import Extent, Mask, growth
from slopecheck.verify.fitting.forecasts.forms import FittedForm, Form, Sample
from slopecheck.verify.fitting.frontier import Cost, measures
from slopecheck.verify.fitting.outliers import far_out, robust_scale
from slopecheck.verify.stats.centres.summary import t_quantile
from slopecheck.verify.tables.program import Floats

# These were chosen on the public sweeps and synthetic tables that docs/fitting.md names, where the rates are given.
SHARPNESS = 3  # a form's weight goes as its back-test error to minus this power
GROWTH_SHARE = 0.5  # the whole table foretells better than its smaller part did
SPREAD_SHARE = 0.75  # the forms err on both sides of their mean
TREND_SHARE = 0.07  # of the change beyond the runs, for what no back-test can show
EXPONENT_DRIFT = 0.03  # the same for a best size, whose exponent may drift unseen

LEAST_ERROR = 1e-4
NEGLIGIBLE = 0.002  # a weight
LEAST_WEIGHT = 0.8  # that the forms with a value must have between them
Z = float(t_quantile(np.inf))


def _mean(values: Floats, weights: Floats) -> Floats:
    """Over the forms, in the first axis, that have a value. NaN if too few of them do."""
    known = np.isfinite(values)
    total = np.tensordot(weights, known, 1)
    return np.where(total > LEAST_WEIGHT, np.tensordot(weights, np.where(known, values, 0), 1) / total, np.nan)


@dataclass(frozen=True)
class Ensemble:
    """Everything is in logarithms of y."""

    fits: Sequence[FittedForm]
    sample: Sample

    @cached_property
    def extent(self) -> Extent:
        return Extent(self.sample.sizes)

    @property
    def whole(self) -> int:
        """The row of a form's points that was fitted to all runs."""
        return len(self.sample.masks)

    def logs(self, at: Mapping[str, Any]) -> Floats:
        """[form, row of points, place]."""
        count = max(np.size(size) for size in at.values())
        return np.array([np.broadcast_to(fit.form.logs(at, fit.points), (len(fit.points), count)) for fit in self.fits])

    @cached_property
    def residuals(self) -> Floats:
        """[form, fit, run], for each back-test's fit and then the whole table's."""
        found = self.logs(self.sample.sizes)[:, : self.whole + 1] - np.log(self.sample.y)
        return np.asarray(np.clip(np.nan_to_num(found, nan=10), -10, 10))

    @cached_property
    def far(self) -> Mask:
        """The runs that may have diverged."""
        return far_out(np.median(self.residuals[:, -1], axis=0), min(fit.form.size for fit in self.fits))

    @cached_property
    def scored(self) -> list[Mask]:
        """The runs that each back-test is judged on. Far runs count only if they may be a break at the top."""
        top = ~self.sample.masks[-1] if self.sample.masks else self.far
        excused = self.far & ~(top & (2 * np.sum(self.far & top) >= max(top.sum(), 3)))
        return [~mask & ~excused if (~mask & ~excused).any() else ~mask for mask in self.sample.masks]

    @cached_property
    def errors(self) -> Floats:
        """Each form's mean error, as a geometric mean over the back-tests. With none, that of its fit."""
        means = [np.abs(self.residuals[:, k, rows]).mean(axis=1) for k, rows in enumerate(self.scored)]
        means = means or [np.abs(self.residuals[:, -1]).mean(axis=1)]
        return np.asarray(np.exp(np.log(np.array(means) + LEAST_ERROR).mean(axis=0)))

    @cached_property
    def weights(self) -> Floats:
        weights = (self.errors.min() / self.errors) ** SHARPNESS
        return np.asarray(weights / weights.sum())

    @cached_property
    def back_tests(self) -> list[tuple[Floats, Floats]]:
        """The distances of the runs that were held out, and the errors of the forms' mean on them."""
        return [
            (self.extent.distance(self.extent.points[rows], mask), self.weights @ self.residuals[:, k, rows])
            for k, (mask, rows) in enumerate(zip(self.sample.masks, self.scored, strict=True))
        ]

    @cached_property
    def spare(self) -> float:
        return max(len(self.sample.y) - float(self.weights @ [fit.form.size for fit in self.fits]), 1)

    @cached_property
    def _emphasis(self) -> Floats:
        return self.sample.weights(np.ones(len(self.sample.y), dtype=bool))

    @property
    def _trust(self) -> list[float]:
        """The back-tests that were fitted on most of the table say most about it."""
        return [float(mask.mean()) ** 3 for mask in self.sample.masks]

    @cached_property
    def noise(self) -> float:
        """The scatter of one run about the curve, with most weight on the larger runs."""
        residuals = self.weights @ self.residuals[:, -1]
        limit = 5 * robust_scale(residuals)
        variance = np.average(np.clip(residuals, -limit, limit) ** 2, weights=self._emphasis)
        return float(np.sqrt(variance * len(residuals) / self.spare))

    @cached_property
    def rate(self) -> float:
        """The standard deviation that each unit of distance adds."""
        rates = [growth(errors, distances, self.noise) for distances, errors in self.back_tests]
        seen = np.average(rates, weights=self._trust)
        design = np.column_stack([self.sample.scale, np.ones(len(self.sample.y))]) * self._emphasis[:, None]
        trend = np.linalg.lstsq(design[~self.far], (np.log(self.sample.y) * self._emphasis)[~self.far])[0][0]
        return float(np.hypot(GROWTH_SHARE * seen, TREND_SHARE * trend))

    def _doubt(self, values: Floats) -> tuple[Floats, Floats]:
        """Of [form, row of points, …]: the mean for each row, and the variance from the forms and the resamples."""
        means = _mean(values, self.weights)
        spread = _mean((values[:, self.whole] - means[self.whole]) ** 2, self.weights)
        return means, SPREAD_SHARE**2 * spread + np.ma.masked_invalid(means[self.whole + 1 :]).var(axis=0).filled(
            np.inf
        )

    def predict(self, at: Mapping[str, Any]) -> tuple[Floats, Floats, Floats]:
        """log y at each place, and the half-widths of the 99% intervals for its mean and for one new run."""
        means, variance = self._doubt(self.logs(at))
        if not self.sample.masks:
            return means[self.whole], variance + np.inf, variance + np.inf
        reach = Z * np.sqrt(variance + (self.rate * self.extent.distance(self.extent.place(at))) ** 2) + LEAST_ERROR
        return means[self.whole], reach, np.hypot(reach, t_quantile(max(self.spare, 3)) * self.noise)

    def _badness(self, form: Form, at: Mapping[str, Any], points: Floats) -> Floats:
        """A y that rises with the sizes is best where it is highest."""
        return self.fits[0].form.sign * form.logs(at, points)

    def optimum(self, cost: Cost, budget: float) -> tuple[Floats, Floats]:
        """The logs of the two best sizes and then their exponents, with the half-widths of their 99% intervals.

        No run shows a best size, so the back-tests' part is how far the answer moved as the larger runs came in.
        """
        found = np.full((len(self.fits), len(self.fits[0].points), 4), np.nan)
        for k, fit in enumerate(self.fits):
            if self.weights[k] > NEGLIGIBLE:
                rows = measures(partial(self._badness, fit.form), cost, budget, fit.points)
                found[k] = np.vstack([np.log(rows[:2]), rows[3:]]).T
        means, variance = self._doubt(found)
        moves = np.ma.masked_invalid(np.abs(means[: self.whole] - means[self.whole]))
        moved = np.ma.filled(np.ma.average(moves, axis=0, weights=self._trust), np.inf) if self.whole else np.inf
        best = dict(zip((cost.first, cost.second), np.exp(means[self.whole, :2]), strict=True))
        distance = self.extent.distance(self.extent.place(best))[0]
        drift = EXPONENT_DRIFT * np.array([1 + distance, 1 + distance, 1, 1])
        return means[self.whole], Z * np.sqrt(variance + (GROWTH_SHARE * moved) ** 2 + drift**2)
