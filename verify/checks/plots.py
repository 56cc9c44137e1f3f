"""The two plots of a power law: the curve, and its local slope."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slopecheck.verify.core.plots import series
from slopecheck.verify.core.results import Plot, Series
from slopecheck.verify.stats.centres.summary import Summary


def measured_series(label: str, summary: Summary, **options: Any) -> Series:
    """The centre of the trials at each size, with its 99% error bar."""
    return series(label, summary.sizes, summary.centre, low=summary.low, high=summary.high, **options)


def _local_slopes(sizes: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.diff(np.log(values)) / np.diff(np.log(sizes))


def power_law_plots(
    summary: Summary,
    asymptote: Callable[[float], float],
    exact: tuple[str, Callable[[float], float]] | None,
    x_label: str,
    y_label: str,
    anchored: bool = False,
) -> tuple[Plot, Plot]:
    """`anchored` draws the asymptote through the last point, for a prediction with no prefactor."""
    sizes = summary.sizes
    middles = np.sqrt(sizes[1:]) * np.sqrt(sizes[:-1])
    predicted = np.array([asymptote(size) for size in sizes])
    with np.errstate(divide="ignore", invalid="ignore"):
        if anchored and summary.centre[-1] > 0:
            predicted *= summary.centre[-1] / predicted[-1]
        measured = _local_slopes(sizes, summary.centre)
        half_width = (summary.high - summary.low) / (2 * summary.centre)
        bar = np.hypot(half_width[1:], half_width[:-1]) / np.diff(np.log(sizes))
        curves = [measured_series("measured", summary)]
        slopes = [series("measured", middles, measured, low=measured - bar, high=measured + bar)]
        if exact:
            values = np.array([exact[1](size) for size in sizes])
            curves.append(series(exact[0], sizes, values, style="line"))
            slopes.append(series(exact[0], middles, _local_slopes(sizes, values), style="line"))
        curves.append(series("predicted slope" if anchored else "asymptote", sizes, predicted, style="dashed"))
        slopes.append(series("asymptote", middles, _local_slopes(sizes, predicted), style="dashed"))
    return (
        Plot(
            caption=f"The {y_label} against {x_label}, with 99% error bars.",
            x_label=x_label,
            y_label=y_label,
            series=tuple(curves),
        ),
        Plot(
            caption=f"Slope of the {y_label} between neighbouring sizes.",
            x_label=x_label,
            y_label="local slope",
            y_scale="linear",
            series=tuple(slopes),
        ),
    )
