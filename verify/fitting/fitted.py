"""A fitted law, with all that is needed to predict from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from slopecheck.verify.fitting.bootstrap import Draws, fresh_noise
from slopecheck.verify.fitting.law import Law
from slopecheck.verify.fitting.problem import Problem
from slopecheck.verify.fitting.result import Parameter, Prediction
from slopecheck.verify.fitting.sensitivity import Sensitivity
from slopecheck.verify.tables.program import BoundProgram, Floats


@dataclass(frozen=True)
class Fitted:
    law: Law
    problem: Problem
    point: Floats
    found: Sensitivity
    draws: Draws

    def values(self, at: Mapping[str, Any], points: Floats | None = None) -> Floats:
        return BoundProgram(self.law.formula, at).values(self.point[None] if points is None else points)

    def determines(self, at: Mapping[str, Any]) -> bool:
        """Whether the parameters that the data cannot fix leave the law's values here alone."""
        gradients = BoundProgram(self.law.formula, at).gradients(self.point[None], range(len(self.point)))[1][0]
        return all(map(self.found.determines, gradients.T))

    def parameter(self, index: int) -> Parameter:
        value, at_bound = float(self.point[index]), bool(self.found.at_bound[index])
        if self.found.undetermined[index] or not self.found.spare:
            return Parameter(value=value, interval=None, at_bound=at_bound)
        interval = self.draws.interval(value, lambda points: points[:, index], self.found.rounding[index])
        if interval:
            interval = (max(interval[0], self.problem.low[index]), min(interval[1], self.problem.high[index]))
        error: float | None = float(self.found.errors[index])
        if self.problem.is_robust:  # the formula is that of least squares, so use the middle 68% of the resamples
            spreads = [np.ptp(np.quantile(points[:, index], [0.1587, 0.8413])) / 2 for points, _ in self.draws.schemes]
            error = max(spreads, default=None)
        return Parameter(value=value, interval=interval, standard_error=None if at_bound else error, at_bound=at_bound)

    def predict(self, at: Mapping[str, float], random: np.random.Generator) -> Prediction:
        value = float(self.values(at)[0, 0])
        if not np.isfinite(value):
            return Prediction(at=dict(at), value=None, interval=None, run_interval=None)
        if not self.determines(at):
            return Prediction(at=dict(at), value=value, interval=None, run_interval=None)

        def one_run(points: Floats) -> Floats:
            law = self.values(at, points)
            noise = fresh_noise(self.problem, self.found, (len(points), 10), random)
            with np.errstate(all="ignore"):
                return (law * np.exp(noise) if self.problem.in_logs else law + noise).ravel()

        interval = self.draws.interval(value, lambda points: self.values(at, points)[:, 0])
        run = self.draws.interval(value, one_run)
        run = (min(run[0], interval[0]), max(run[1], interval[1])) if run and interval else None
        if self.problem.in_logs and value > 0:  # what has a logarithm is not negative
            interval, run = (ends and (max(ends[0], 0.0), ends[1]) for ends in (interval, run))
        return Prediction(at=dict(at), value=value, interval=interval, run_interval=run)
