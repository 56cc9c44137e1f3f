"""The plots of a fit: the data with the law, and the residuals."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from slopecheck.verify.core.plots import series
from slopecheck.verify.core.results import Plot, Series
from slopecheck.verify.fitting.fitted import Fitted
from slopecheck.verify.fitting.program import Floats

MOST_POINTS = 3000
MOST_CURVES = 8
MOST_VARIABLES = 3
CURVE_POINTS = 60


def _scale(values: Floats) -> Literal["log", "linear"]:
    return "log" if values.min() > 0 and values.max() > 10 * values.min() else "linear"


def _span(values: Floats) -> Floats:
    return (np.geomspace if _scale(values) == "log" else np.linspace)(values.min(), values.max(), CURVE_POINTS)


def _runs(x: Floats, y: Floats, far: np.ndarray, label: str = "runs", group: int = 0) -> list[Series]:
    """A large table is thinned evenly, but every run that is far from the law is drawn."""
    shown = ~far & (np.arange(len(x)) % -(-len(x) // MOST_POINTS) == 0)
    apart = [series("far from the law", x[far], y[far], group=-1)] if far.any() else []
    return [series(label, x[shown], y[shown], group=group), *apart]


def _one_curve(fitted: Fitted, name: str, far: np.ndarray) -> list[Series]:
    x = fitted.problem.columns[name]
    grid = _span(x)
    curve = fitted.values({name: grid})[0]
    samples = [fitted.values({name: grid}, points) for points, _ in fitted.draws.schemes]
    ends = [fitted.draws.interval_of(value, [sample[:, k] for sample in samples]) for k, value in enumerate(curve)]
    band = np.array([end or (np.nan, np.nan) for end in ends]).T
    edges = [series("99% band", grid, edge, style="dotted", group=1) for edge in band if np.isfinite(edge).any()]
    runs = _runs(x, fitted.problem.y, far)
    return [runs[0], series("fitted law", grid, curve, style="line", group=1), *edges, *runs[1:]]


def _family(fitted: Fitted, name: str, other: str, far: np.ndarray) -> Iterator[Series]:
    """One curve along `name` for each value of `other`."""
    x, y, levels = fitted.problem.columns[name], fitted.problem.y, fitted.problem.columns[other]
    for group, level in enumerate(np.unique(levels)):
        chosen = levels == level
        yield from _runs(x[chosen], y[chosen], far[chosen], f"{other} = {level:.3g}", group)
        yield series("", _span(x), fitted.values({name: _span(x), other: level})[0], style="line", group=group)


def _fit_plots(fitted: Fitted, far: np.ndarray) -> Iterator[Plot]:
    columns, y, label = fitted.problem.columns, fitted.problem.y, fitted.law.response_name
    by_levels = sorted(columns, key=lambda name: len(np.unique(columns[name])))
    drawn = None
    if len(columns) == 1:
        drawn = _one_curve(fitted, by_levels[0], far)
    elif len(columns) == 2 and len(np.unique(columns[by_levels[0]])) <= MOST_CURVES:
        drawn = list(_family(fitted, by_levels[1], by_levels[0], far))
    if drawn:
        yield Plot(
            caption="The runs and the fitted law.",
            x_label=by_levels[-1],
            y_label=label,
            x_scale=_scale(columns[by_levels[-1]]),
            y_scale=_scale(y),
            series=tuple(drawn),
        )
    if len(columns) != 1:
        law = fitted.problem.law.values(fitted.point[None])[0]
        ends, scale = [law.min(), law.max()], _scale(np.concatenate([law, y]))
        yield Plot(
            caption="Each run against the law's value for it.",
            x_label=f"fitted {label}",
            y_label=f"measured {label}",
            x_scale=scale,
            y_scale=scale,
            series=(*_runs(law, y, far), series("equal", ends, ends, style="dashed")),
        )


def fit_plots(fitted: Fitted, far: np.ndarray) -> tuple[Plot, ...]:
    """The fit, and then the residuals against each size."""
    residual_plots = [
        Plot(
            caption=f"Residuals against {name}. A trend or a bend is a fault of the law.",
            x_label=name,
            y_label="log (measured / fitted)" if fitted.problem.in_logs else "measured − fitted",
            x_scale=_scale(x),
            y_scale="linear",
            series=(*_runs(x, -fitted.found.residuals, far), series("", [x.min(), x.max()], [0, 0], style="dashed")),
        )
        for name, x in list(fitted.problem.columns.items())[:MOST_VARIABLES]
    ]
    return (*_fit_plots(fitted, far), *residual_plots)
