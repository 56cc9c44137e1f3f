"""The regimes of a formula over two of its parameters, as a plot and as characters for the terminal."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy
from contourpy import FillType, contour_generator

from slopecheck.theory.general.asymptotics.regimes.laws import Laws, Regime
from slopecheck.verify.core.results import Plot, Series
from slopecheck.verify.report.regimes import order_text

Axes = tuple[str, str]
Box = Sequence[tuple[float, float]] | Mapping[str, tuple[float, float]]

_REACHES = (2, 1, 0.5, 4, 5, 10, 20, 50, 200)  # in order of preference
_COLUMNS, _ROWS = 56, 14
_MARKS = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"


def phase_axes(laws: Laws) -> Axes | None:
    """The two parameters that the regimes depend on, if there is a diagram to draw."""
    parts = [part.when for part in laws.parts]
    deciding = set[sympy.Symbol]().union(*(when.free_symbols for when in parts))
    names = sorted(map(str, laws.parameters if len(laws.parameters) == 2 else deciding))
    return (names[0], names[1]) if len(names) == 2 and deciding else None


def _margin(condition: sympy.Basic, grid: Mapping[str, Any]) -> Any:
    """Positive where the condition holds, and continuous, so that its zeros trace curved borders smoothly."""
    everywhere = np.ones(np.broadcast_shapes(*map(np.shape, grid.values())))
    if isinstance(condition, sympy.And | sympy.Or):
        return reduce(
            np.minimum if condition.func is sympy.And else np.maximum, (_margin(c, grid) for c in condition.args)
        )
    if not condition.is_Relational or {str(symbol) for symbol in condition.free_symbols} - grid.keys():
        return -everywhere if condition == sympy.false else everywhere
    if isinstance(condition, sympy.Eq | sympy.Ne):
        return everywhere if condition.func is sympy.Ne else -everywhere
    difference = sympy.lambdify(list(map(sympy.Symbol, grid)), condition.gts - condition.lts, "scipy", dummify=True)
    with np.errstate(all="ignore"):
        return np.nan_to_num(difference(*grid.values()) * everywhere, nan=-1.0, posinf=1e9, neginf=-1e9)


def _margins(laws: Laws, axes: Axes, xs: Any, ys: Any) -> list[Any]:
    """One for each regime, and then one for each undecided part."""
    grid = {axes[0]: xs[None, :], axes[1]: ys[:, None]}
    inside = _margin(laws.domain, grid)
    return [np.minimum(inside, _margin(part.when, grid)) for part in laws.parts]


def _centres(span: tuple[float, float], count: int) -> Any:
    return span[0] + (span[1] - span[0]) * (np.arange(count) + 0.5) / count


def fitting_box(laws: Laws, axes: Axes) -> list[tuple[float, float]]:
    """The smallest part of the domain that shows every regime, and the narrowest about as well as any part does."""
    boxes = []
    for reach in _REACHES:
        line, step = _centres((-reach, reach), 400), reach / 20
        rows, columns = np.nonzero(_margin(laws.domain, {axes[0]: line[None, :], axes[1]: line[:, None]}) > 0)
        if len(rows):
            spans = [(line[at.min()] // step * step + 0.0, -(-line[at.max()] // step) * step) for at in (columns, rows)]
            shares = [np.mean(m > 0) for m in _margins(laws, axes, *(_centres(span, 40) for span in spans))]
            boxes.append((np.count_nonzero(shares), min(filter(None, shares), default=0), spans))
    shown, share = max((box[:2] for box in boxes), default=(0, 0))
    return next((spans for count, least, spans in boxes if count == shown and least >= 0.6 * share), [(0, 1), (0, 1)])


def _label(laws: Laws, index: int) -> str:
    part = laws.parts[index]
    return f"{index + 1}: {order_text(part, laws.variable)}" if isinstance(part, Regime) else "undecided"


def phase_plot(laws: Laws, axes: Axes, box: Box | None = None) -> Plot:
    spans = [box[name] for name in axes] if isinstance(box, Mapping) else box or fitting_box(laws, axes)
    xs, ys = (np.linspace(low, high, 121) for low, high in spans)
    # Just inside the box, since a border such as y = 1/x has a pole on its edge.
    nudged = (np.clip(line, line[0] + 1e-9 * np.ptp(line), line[-1] - 1e-9 * np.ptp(line)) for line in (xs, ys))
    areas = []
    for index, margin in enumerate(_margins(laws, axes, *nudged)):
        outlines, offsets, *_ = contour_generator(xs, ys, margin, fill_type=FillType.OuterOffset).filled(0, np.inf)
        for outline, starts in zip(outlines, offsets, strict=True):
            x, y = np.round(np.asarray(outline)[: np.asarray(starts)[1]], 6).T.tolist()
            areas.append(Series(label=_label(laws, index), x=tuple(x), y=tuple(y), style="area"))
    caption = f"The regimes, each with the order of its law in {laws.variable}. A border may have a law of its own."
    return Plot(
        caption=caption, x_label=axes[0], y_label=axes[1], series=tuple(areas), x_scale="linear", y_scale="linear"
    )


def phase_sketch(laws: Laws, axes: Axes) -> str:
    across, up = fitting_box(laws, axes)
    margins = np.array(_margins(laws, axes, _centres(across, _COLUMNS), _centres(up, _ROWS)[::-1]))
    marks = np.array([*(_MARKS[i % len(_MARKS)] for i in range(len(laws.regimes))), *"?" * len(laws.undecided)])
    rows = np.where(margins.max(axis=0) >= 0, marks[margins.argmax(axis=0)], " ")
    labels = {0: f"{up[1]:.3g}", _ROWS // 2: axes[1], _ROWS - 1: f"{up[0]:.3g}"}
    width = max(map(len, labels.values()))
    lines = [f"  {labels.get(index, ''):>{width}} |{''.join(row)}".rstrip() for index, row in enumerate(rows)]
    ends = f"{across[0]:<10.3g}{axes[0]:^{_COLUMNS - 20}}{across[1]:>10.3g}"
    return "\n".join([*lines, f"  {'':>{width}} +{'-' * _COLUMNS}", f"  {'':>{width}}  {ends}"])
