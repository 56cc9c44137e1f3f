"""The plots of a fit: the data with the law, and the residuals."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from slopecheck.verify.core.plots import series
from slopecheck.verify.core.results import Plot, Series
from slopecheck.verify.fitting.fitted import Fitted
from slopecheck.verify.fitting.problem import Problem
from slopecheck.verify.tables.program import Floats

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


def comparison_plots(fits: Sequence[tuple[str, str, Fitted]]) -> tuple[Plot, ...]:
    """Each group's runs and each fit's curve, against the first law's size or the product of its sizes."""
    first = fits[0][2]
    names = list(first.problem.columns)
    fits = [fit for fit in fits if list(fit[2].problem.columns) and set(fit[2].problem.columns) <= set(names)]
    if not names or (len(names) > 1 and any(c.min() <= 0 for *_, fit in fits for c in fit.problem.columns.values())):
        return ()
    groups = list(dict.fromkeys(group for group, _, _ in fits))
    has_rivals, drawn = len(fits) > len(groups), []
    runs: dict[str, Problem] = {}
    for index, (group, label, fitted) in enumerate(fits):
        columns = runs.setdefault(group, fitted.problem).columns
        if set(columns) != set(names):
            continue
        x = np.prod(list(columns.values()), axis=0)
        if runs[group] is fitted.problem:
            drawn += _runs(x, fitted.problem.y, np.zeros(len(x), dtype=bool), group or "runs", groups.index(group))
        grid = _span(x)
        at = {names[0]: grid} if len(names) == 1 else _growing_alike(columns, grid)
        colour = len(groups) + index if has_rivals else groups.index(group)
        drawn.append(series(label * has_rivals, grid, fitted.values(at)[0], style="line", group=colour))
    shown = [np.concatenate([getattr(each, axis) for each in drawn]) for axis in "xy"]
    plot = Plot(
        caption="The runs and each fitted law" + ", with the sizes in their usual ratio" * (len(names) > 1) + ".",
        x_label=" × ".join(names),
        y_label=first.law.response_name,
        x_scale=_scale(shown[0]),
        y_scale=_scale(shown[1]),
        series=tuple(drawn),
    )
    return (plot,)


def _growing_alike(columns: Mapping[str, Floats], product: Floats) -> dict[str, Floats]:
    centres = {name: np.log(column).mean() for name, column in columns.items()}
    step = (np.log(product) - sum(centres.values())) / len(centres)
    return {name: np.exp(centre + step) for name, centre in centres.items()}
