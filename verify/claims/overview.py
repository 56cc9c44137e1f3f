"""The plots of a whole grid: measured against predicted along one parameter, and the verdicts over two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from slopecheck.verify.claims.claim import Settings
from slopecheck.verify.claims.regimes import Asymptotics
from slopecheck.verify.core.plots import series
from slopecheck.verify.core.results import ClaimResult, Plot, Series

CURVE_POINTS = 120
MARGIN = 0.08  # of the range of the points, on each side of a phase diagram
VERDICTS = ("supported", "refuted", "inconclusive", "out-of-domain")


@dataclass(frozen=True)
class Judged:
    settings: Settings
    result: ClaimResult


def overview(
    claim: str, points: Sequence[Judged], names: Sequence[str], formula: Asymptotics | None
) -> tuple[Plot, ...]:
    """`names` are the parameters that vary. With `formula`, the derived regimes are drawn too."""
    points = [
        point for point in points if all(math.isfinite(point.settings.parameters.get(n, math.inf)) for n in names)
    ]
    measured = [point for point in points if point.result.predicted is not None]
    plots = []
    if len(names) == 2 and points:
        plots.append(_verdict_map(claim, points, (names[0], names[1]), formula))
    if measured:
        plots.append(_along(claim, measured, names[0], formula) if len(names) == 1 else _against(claim, measured))
    return tuple(plots)


def _measured(points: Sequence[Judged], x: Sequence[float]) -> Series:
    rows = [(p.result.estimate, *(p.result.interval or (None, None))) for p in points]
    estimate, low, high = np.array(rows, dtype=float).T
    return series("measured", x, estimate, low=low, high=high)


def _along(claim: str, points: Sequence[Judged], name: str, formula: Asymptotics | None) -> Plot:
    points = sorted(points, key=lambda point: point.settings[name])
    x = [float(point.settings[name]) for point in points]
    predicted = np.array([point.result.predicted for point in points], dtype=float)
    law = series("predicted", x, predicted, style="dashed")
    if formula and (
        exponents := formula.exponents(points[0].settings, name, np.union1d(x, np.linspace(x[0], x[-1], CURVE_POINTS)))
    ):
        at_points = np.array([exponents.get(value, math.nan) for value in x])
        # The curve is the formula's. It is drawn only if it is what the claim reports, up to the sign.
        for sign in (1, -1):
            if np.allclose(sign * at_points, predicted):
                law = series("predicted", list(exponents), sign * np.array(list(exponents.values())), style="dashed")
    quantity = points[0].result.quantity or "value"
    caption = f"{claim}: the {quantity} along {name}, with intervals that hold together at 99%."
    return _linear_plot(caption, name, quantity, [_measured(points, x), law])


def _against(claim: str, points: Sequence[Judged]) -> Plot:
    predicted = [float(point.result.predicted or 0) for point in points]
    ends, quantity = [min(predicted), max(predicted)], points[0].result.quantity or "value"
    caption = f"{claim}: measured against predicted at each point, with intervals that hold together at 99%."
    drawn = [_measured(points, predicted), series("equal", ends, ends, style="dashed")]
    return _linear_plot(caption, f"predicted {quantity}", f"measured {quantity}", drawn)


def _verdict_map(claim: str, points: Sequence[Judged], names: tuple[str, str], formula: Asymptotics | None) -> Plot:
    places = np.array([[float(point.settings[name]) for name in names] for point in points])
    statuses = np.array([point.result.status for point in points])
    margins = MARGIN * np.ptp(places, axis=0)
    box = tuple(zip((places.min(0) - margins).tolist(), (places.max(0) + margins).tolist(), strict=True))
    borders = formula.borders(points[0].settings, names, box) if formula else ()
    # Every verdict keeps its place in the list, and so its colour, whether or not it occurs.
    drawn = [series(verdict * (verdict in statuses), *places[statuses == verdict].T) for verdict in VERDICTS]
    caption = f"{claim}: the verdict at each point{', on the derived phase borders' if borders else ''}."
    return _linear_plot(caption, *names, [*drawn, *borders])


def _linear_plot(caption: str, x_label: str, y_label: str, drawn: Sequence[Any]) -> Plot:
    labels = {"caption": caption, "x_label": x_label, "y_label": y_label}
    return Plot.model_validate({**labels, "series": drawn, "x_scale": "linear", "y_scale": "linear"})
