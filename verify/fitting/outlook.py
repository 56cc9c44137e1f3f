"""What a fitted law says of other sizes, once it has been tested on the runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from slopecheck.verify.fitting.adequacy import BackTesting, back_tests, form_test
from slopecheck.verify.fitting.extrapolation import Extent
from slopecheck.verify.fitting.fitted import Fitted
from slopecheck.verify.fitting.result import FormTest, Prediction, show_sizes
from slopecheck.verify.stats.centres.summary import t_quantile

OUTSIDE = np.log(1.1)  # a step beyond the runs that counts as extrapolation
MOST_LISTED = 3
DOUBTED_SHARE = 0.1  # of the change that a law of the wrong form predicts beyond the runs


@dataclass(frozen=True)
class Outlook:
    fitted: Fitted
    form: FormTest | None
    backtests: BackTesting | None
    places: Sequence[Mapping[str, float]]

    @staticmethod
    def of(
        fitted: Fitted,
        places: Sequence[Mapping[str, float]],
        groups: np.ndarray | None,
        fewest: int | None,
        random: np.random.Generator,
    ) -> "Outlook":
        """Back-tests go the way of the furthest place. Given `fewest` runs to fit, they go to larger sizes anyway."""
        backtests, extent = None, Extent(fitted.problem.columns)
        gaps = np.array([extent.beyond(extent.place(at))[0] for at in places if extent.columns]).reshape(-1)
        if extent.columns and (fewest or gaps.max(initial=0) > OUTSIDE):
            ways = extent.directions
            direction = np.ones(len(extent.columns)) if fewest else ways[gaps.argmax() % len(ways)]
            backtests = back_tests(fitted, direction, fewest or fitted.found.rank + 1, groups, random)
        return Outlook(fitted, form_test(fitted, groups, random), backtests, places)

    @property
    def in_doubt(self) -> bool:
        return not all(test.passed for test in (self.form, self.backtests) if test)

    def _distance(self, at: Mapping[str, float]) -> float:
        extent = Extent(self.fitted.problem.columns)
        return float(extent.distance(extent.place(at))[0]) if extent.columns else 0.0

    def widened(self, prediction: Prediction) -> Prediction:
        """If the law has failed a test, a new run's interval grows with the distance as the back-tests' errors did."""
        value, distance = prediction.value, self._distance(prediction.at)
        if not (self.in_doubt and distance and prediction.run_interval) or value is None:
            return prediction
        problem = self.fitted.problem
        extent = Extent(problem.columns)
        trend = np.linalg.lstsq(np.column_stack([extent.points, np.ones(len(problem.y))]), problem.target)[0][:-1]
        rate = np.hypot(self.backtests.growth if self.backtests else 0, DOUBTED_SHARE * np.abs(trend).mean())
        ends = np.array(prediction.run_interval)
        sides = np.hypot(
            np.log(ends / value) if problem.in_logs else ends - value, t_quantile(np.inf) * rate * distance
        )
        low, high = value * np.exp(sides * [-1, 1]) if problem.in_logs else value + sides * [-1, 1]
        return prediction.model_copy(update={"run_interval": (float(low), float(high)) if high < np.inf else None})

    def warnings(self) -> Iterator[str]:
        def shown(size: float) -> str:
            return f"{100 * size:.2g}%" if self.fitted.problem.in_logs else f"{size:.2g}"

        if self.form and not self.form.passed:
            yield (
                f"The law has the wrong form: its residuals follow a smooth pattern of about {shown(self.form.misfit)} "
                f"(p = {self.form.p_value:.1g}). The parameters' intervals do not allow for that."
            )
        if self.backtests and not self.backtests.passed:
            yield (
                f"The law fails its back-tests: fitted on the smaller runs, it misses the larger by "
                f"{shown(self.backtests.error)} on average, where noise explains {shown(self.backtests.expected)}."
            )
        outside = sorted((at for at in self.places if self._distance(at) > OUTSIDE), key=self._distance)
        if outside and self.in_doubt:
            yield (
                "Beyond the runs, the interval for one new run was widened for the law's fault, and the others were "
                "not. `slopecheck forecast` weighs several forms."
            )
        elif outside and not self.backtests:
            yield f"There are too few runs for a back-test, so nothing tests the step to {show_sizes(outside[-1])}."
        for at in outside[-MOST_LISTED:]:
            if far := Extent(self.fitted.problem.columns).warning(at):
                yield far + " Its interval assumes the law holds." * (not self.in_doubt)
