"""The plots of a forecast: the runs and the way to the forecast, and the back-tests against the interval."""

from collections.abc import Sequence

import numpy as np

from slopecheck.verify.core.plots import series
from slopecheck.verify.core.results import Plot, Series
from slopecheck.verify.fitting.forecasts.ensemble import Ensemble
from slopecheck.verify.fitting.result import Prediction

CURVE_POINTS = 60

Outcome = tuple[str, Ensemble, Sequence[Prediction]]  # a group's label, its ensemble and what it predicts


def _way(label: str, ensemble: Ensemble, predictions: Sequence[Prediction], group: int, alone: bool) -> list[Series]:
    sample, names = ensemble.sample, list(ensemble.sample.sizes)
    known = [found for found in predictions if found.value is not None]
    places = np.log([[found.at[name] for name in names] for found in known]).reshape(-1, len(names))
    centre = ensemble.extent.points.mean(axis=0)
    end = places[places.sum(axis=1).argmax()] if known else centre
    top = max(end.sum(), sample.scale.max() + np.log(10) * (not known))
    along = np.linspace(min(sample.scale.min(), end.sum()), top, CURVE_POINTS)
    path = end + (along - end.sum())[:, None] / len(names)
    curve, _, reach = ensemble.predict(dict(zip(names, np.exp(path).T, strict=True)))
    x, ends = np.exp(places.sum(axis=1)), np.reshape([each.run_interval or (np.nan,) * 2 for each in known], (-1, 2))
    measured = [np.nan if found.measured is None else found.measured for found in known]
    own = group + 1 if alone else group
    drawn = [
        series(label or "runs", np.exp(sample.scale), sample.y, group=group),
        series("", np.exp(along), np.exp(curve), style="line", group=own),
        series(
            "forecast" * alone, x, [found.value or 0 for found in known], low=ends[:, 0], high=ends[:, 1], group=own
        ),
        series("measured", x, measured, group=-1),
    ]
    band = [series("99% band", np.exp(along), np.exp(curve + k * reach), style="dotted", group=own) for k in (-1, 1)]
    return [each for each in drawn + band * alone if each.x]


def forecast_plots(outcomes: Sequence[Outcome], y: str) -> tuple[Plot, ...]:
    names, alone = list(outcomes[0][1].sample.sizes), len(outcomes) == 1
    ways = [each for k, outcome in enumerate(outcomes) for each in _way(*outcome, k, alone)]
    ways.sort(key=lambda each: each.group == -1)
    ratio = f" The curve keeps {names[-1]}/{names[0]} as at the largest forecast." * (len(names) > 1)
    caption = f"The runs and the forecast, with the 99% interval of one new run.{ratio}"
    plots = [Plot(caption=caption, x_label=" × ".join(names), y_label=y, series=tuple(ways))]
    tests = []
    for group, (label, ensemble, _) in enumerate(outcomes):
        for distances, errors in ensemble.back_tests:
            tests.append(series(label, np.exp(distances), 100 * errors, group=group))
    if tests:
        level = series("", [1, max(max(each.x, default=1) for each in tests)], [0, 0], style="dashed")
        plots.append(
            Plot(
                caption="Back-tests: the error on each larger run, when only smaller ones were fitted.",
                x_label="times beyond the runs fitted",
                y_label="error (%)",
                y_scale="linear",
                series=(*tests, level),
            )
        )
    return tuple(plots)
