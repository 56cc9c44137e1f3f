"""An ensemble's answer to each question, and its warning where the table cannot bear one."""

from collections.abc import Mapping, Sequence

import numpy as np

from slopecheck.verify.fitting.forecasts.ensemble import Ensemble
from slopecheck.verify.fitting.frontier import Cost
from slopecheck.verify.fitting.result import Estimate, Optimum, Prediction, show_sizes
from slopecheck.verify.stats.judgement import Interval

UNSEEN = 3  # a step of this many times the runs' own range, in logarithms, gets no interval
SMALL_STEP = np.log(1.25)
WIDE = np.log(1.2)
WIDE_SIZE = np.log(3)
LEAST_RATIOS = np.log(3)  # the range of one size over the other that can show a best ratio


def _interval(centre: float, reach: float) -> Interval | None:
    return (float(np.exp(centre - reach)), float(np.exp(centre + reach))) if abs(centre) + reach < 700 else None


def _step(ensemble: Ensemble, at: Mapping[str, float]) -> tuple[bool, str]:
    """Whether the runs say anything of the way to these sizes, and a warning if it is a long one."""
    extent = ensemble.extent
    gaps, spans = extent.beyond(extent.place(at))[0], np.ptp(extent.points @ extent.directions.T, axis=0)
    worst = np.argmax((gaps > SMALL_STEP) * gaps / (spans + 1e-9))
    if gaps[worst] <= max(spans[worst], SMALL_STEP):
        return True, (far := extent.warning(at)) and f"{far} The interval has grown with that distance."
    name = extent.name(extent.directions[worst])
    return bool(gaps[worst] < UNSEEN * spans[worst]), (
        f"The table cannot bear a forecast at {show_sizes(at)}: {name} is {np.exp(gaps[worst]):.3g} times beyond the "
        f"data, which spans only a factor of {np.exp(spans[worst]):.3g} in it. Add runs over a wider range of {name}."
    )


def predictions(ensemble: Ensemble, places: Sequence[Mapping[str, float]]) -> list[tuple[Prediction, str]]:
    if not places:
        return []
    answers = []
    columns = {name: np.array([at[name] for at in places]) for name in ensemble.sample.sizes}
    for at, centre, of_mean, of_run in zip(places, *ensemble.predict(columns), strict=True):
        is_seen, warning = _step(ensemble, at)
        if is_seen and WIDE < of_run < np.inf:
            warning = (
                f"The table cannot bear a close forecast at {show_sizes(at)}: it is known only to a factor of "
                f"{np.exp(min(of_run, 700)):.3g}. Add runs nearer to it."
            )
        value = float(np.exp(centre)) if abs(centre) < 700 else None
        interval, run = (_interval(centre, reach) if is_seen else None for reach in (of_mean, of_run))
        found = Prediction(at=dict(at), value=value, interval=interval, run_interval=run)
        answers.append((found, warning if value else f"The forms have no value at {show_sizes(at)}."))
    return answers


def optimum(ensemble: Ensemble, cost: Cost, budget: float) -> tuple[Optimum | None, list[str]]:
    points, names = ensemble.extent.points, (cost.first, cost.second)
    centred = points - points.mean(axis=0)
    across = np.ptp(centred @ np.linalg.svd(centred, full_matrices=False)[2][-1]) * np.sqrt(2)
    if across < LEAST_RATIOS or min(len(np.unique(axis)) for axis in points.T) < 3:
        return None, [
            f"The table cannot bear a best size: its runs do not vary {names[0]} and {names[1]} apart. "
            "Add runs of one cost with 3 or more different sizes, over a factor of 3 or more."
        ]
    centre, reach = ensemble.optimum(cost, budget)
    if not np.isfinite(centre).all():
        return None, [f"No sizes are best for the budget {budget:g}: the forms have no best point that spends it."]
    spent = {name: float(size[0]) for name, size in cost.sizes(centre[:1], budget).items()}
    ((lowest, warning),) = predictions(ensemble, [spent])
    if lowest.value is None:
        return None, [warning]
    reach = np.where(lowest.interval is None, np.inf, reach)
    loose = f"The table cannot bear a close {names[0]}* for the budget {budget:g}: add runs on both sides of it."
    best = Optimum(
        budget=budget,
        cost=cost.text,
        sizes={
            name: Estimate(value=spent[name], interval=_interval(np.log(spent[name]), each))
            for name, each in zip(names, reach[:2], strict=True)
        },
        exponents={
            name: Estimate(value=value, interval=(value - each, value + each) if each < np.inf else None)
            for name, value, each in zip(names, centre[2:], reach[2:], strict=True)
        },
        lowest=Estimate(value=lowest.value, interval=lowest.interval),
    )
    return best, [warning, loose * bool(reach[0] > WIDE_SIZE)]
