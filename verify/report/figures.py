"""A plot record as a drawing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.collections import QuadMesh
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon, Rectangle
from matplotlib.patheffects import withStroke

from slopecheck.verify.core.results import Heatmap, Plot, Series
from slopecheck.verify.core.text import typeset_numbers
from slopecheck.verify.report import wording
from slopecheck.verify.report.axes import Array, label, limits, position, ticks
from slopecheck.verify.report.canvas import LINE, MIDDLE, Canvas, Drawing, Frame, own_settings, width_of

# Okabe and Ito's colour-blind safe palette, less its yellow, then darker tones. Markers differ as well.
COLOURS: tuple[str, ...] = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
COLOURS += ("#332288", "#882255", "#999933", "#888888", "#114422")
# Pale, so that points of every colour show on them.
TINTS = ("#BBCCEE", "#EEEEBB", "#FFCCCC", "#CCDDAA", "#CCEEFF", "#E5CCE5", "#FFDDAA", "#DDDDDD")
MARKERS = "os^Dv<>PXph*"
LINES = {"points": "none", "joined": "-", "line": "-", "dashed": (0, (4, 2)), "dotted": (0, (1, 1.6))}
MOST_IN_LEGEND = 24
MOST_VECTOR_CELLS = 900
# A verdict has the same colour and marker in every picture.
VERDICT_STYLES = {
    "supported": ("#008562", "o"),
    "refuted": ("#CC4A00", "X"),
    "inconclusive": ("#957000", "D"),
    "out-of-domain": ("#767676", "s"),
}

# In inches.
WIDTH, AXES_HEIGHT, TOP, RIGHT = 3.3, 1.95, 0.07, 0.14
LEGEND_LINE, SAMPLE, SAMPLE_GAP, COLUMN_GAP = 0.135, 0.2, 0.05, 0.12
LABEL_SIZE = 7.5

Style = dict[str, Any]  # of a line, or of an area if it has a `facecolor`


def draw(plot: Plot, with_pdf: bool = True) -> Drawing:
    with own_settings():
        return _frame(plot).canvas.drawing(with_pdf)


def picture(plot: Plot, kind: str) -> bytes:
    """The plot as a file of its own: `pdf`, `png` or `svg`."""
    with own_settings():
        return _frame(plot).canvas.saved(kind, dpi=300)


def _frame(plot: Plot) -> Frame:
    styles = _styles(plot)
    entries: dict[str, Style] = {}
    for series, style in zip(plot.series, styles, strict=True):
        if series.label.strip() and len(entries) < MOST_IN_LEGEND:
            entries.setdefault(label(typeset_numbers(wording.in_greek(series.label)), 52), style)
    columns = _legend_columns(list(entries))
    legend_height = 0.06 + LEGEND_LINE * max((sum(1 + name.count("\n") for name in c) for c in columns), default=0)

    x_limits, y_limits = _extent(plot)
    (x_major, x_labels, x_minor), y_ticks = ticks(*x_limits, plot.x_scale), ticks(*y_limits, plot.y_scale)
    step = 2 if max(map(len, x_labels), default=0) * len(x_labels) > 36 else 1
    x_label, y_label = label(wording.in_greek(plot.x_label), 44), label(wording.in_greek(plot.y_label), 36)
    bottom = legend_height + 0.25 + LINE * (1 + x_label.count("\n"))
    left = max(0.52, 0.17 + width_of("\n".join(y_ticks[1])) + LINE * (1 + y_label.count("\n")))
    width = WIDTH - left - (0.8 if plot.heatmap else RIGHT)

    canvas = Canvas(WIDTH, bottom + AXES_HEIGHT + TOP)
    frame = Frame(canvas, (left, bottom), (width, AXES_HEIGHT), x_limits, y_limits)
    frame.mark_x(x_major[::step], x_labels[::step], x_minor)
    frame.mark_y(*y_ticks)
    canvas.write(x_label, left + width / 2, bottom - 0.3, "center", size=LABEL_SIZE)
    canvas.write(y_label, 0.12, bottom + AXES_HEIGHT / 2, "center", size=LABEL_SIZE, is_upright=False)
    for series, style in zip(plot.series, styles, strict=True):
        _draw_series(frame, plot, series, style)
    if plot.heatmap:
        _draw_heatmap(frame, plot, plot.heatmap)
    _draw_legend(canvas, columns, entries, legend_height)
    return frame


def _coordinates(series: Series, plot: Plot) -> tuple[Array, Array, Array, Array]:
    """x, y and the ends of the error bars as positions. An end that has no place on the axis is infinite."""
    count = min(len(values) for values in (series.x, series.y, series.low, series.high) if values is not None)
    x, y = position(np.array(series.x[:count]), plot.x_scale), position(np.array(series.y[:count]), plot.y_scale)
    ends = []
    for values, beyond in ((series.low, -np.inf), (series.high, np.inf)):
        raw = np.full(count, np.nan) if values is None else np.array(values[:count])
        end = position(raw, plot.y_scale)
        ends.append(np.where(np.isnan(raw), y, np.where(np.isnan(end), beyond, end)))
    return x, y, ends[0], ends[1]


def _extent(plot: Plot) -> tuple[tuple[float, float], tuple[float, float]]:
    if plot.heatmap and (grid := _grid(plot, plot.heatmap)):
        return limits(grid[0], margin=0), limits(grid[1], margin=0)
    xs, ys = [np.empty(0)], [np.empty(0)]
    for series in plot.series:
        x, y, low, high = _coordinates(series, plot)
        shown = np.isfinite(x + y)
        xs.append(x[shown])
        ys += [y[shown], low[shown], high[shown]]
    return limits(np.concatenate(xs)), limits(np.concatenate(ys))


def _styles(plot: Plot) -> list[Style]:
    # A lone dashed line is a reference, such as the asymptote, and is the same colour in every plot.
    guides = [series for series in plot.series if series.style == "dashed" and series.group is None]
    areas = list(dict.fromkeys(series.label for series in plot.series if series.style == "area"))
    groups: dict[object, int] = {}
    styles: list[Style] = []
    for index, series in enumerate(plot.series):
        if series.style == "area":
            tint = TINTS[areas.index(series.label) % len(TINTS)]
            styles.append({"facecolor": tint, "edgecolor": "0.25", "linewidth": 0.6})
            continue
        rank = groups.setdefault(("alone", index) if series.group is None else series.group, len(groups))
        colour, marker = VERDICT_STYLES.get(series.label, (COLOURS[rank % len(COLOURS)], MARKERS[rank % len(MARKERS)]))
        style = {"color": "black" if [series] == guides else colour, "linestyle": LINES[series.style], "linewidth": 1.1}
        if series.style in ("points", "joined"):
            size = 4.5 if series.label in VERDICT_STYLES else 3.2 if len(series.x) < 60 else 2
            style |= {"marker": marker, "markersize": size, "markeredgewidth": 0, "linewidth": 0.8, "zorder": 4}
        styles.append(style)
    return styles


def _draw_series(frame: Frame, plot: Plot, series: Series, style: Style) -> None:
    x, y, low, high = _coordinates(series, plot)
    if series.style == "area":
        frame.add(Polygon(np.column_stack([x, y]), **style))
        return
    if series.low is not None or series.high is not None:
        bars = np.column_stack([low, high, np.full_like(y, np.nan)]).clip(*frame.y_limits)
        bars[np.isnan(y)] = np.nan
        frame.add(Line2D(np.repeat(x, 3), bars.ravel(), color=style["color"], linewidth=0.8, zorder=3))
    line = frame.add(Line2D(x, y, **style))
    if plot.heatmap:
        line.set_path_effects([withStroke(linewidth=2.6, foreground="white")])


def _column_width(names: list[str]) -> float:
    return SAMPLE + SAMPLE_GAP + width_of("\n".join(names)) + COLUMN_GAP


def _legend_columns(names: list[str]) -> list[list[str]]:
    """The fewest rows with which the legend fits under the plot."""
    for rows in range(1, len(names)):
        columns = [names[start : start + rows] for start in range(0, len(names), rows)]
        if sum(map(_column_width, columns)) <= WIDTH:
            return columns
    return [names] * bool(names)


def _draw_legend(canvas: Canvas, columns: list[list[str]], styles: Mapping[str, Style], top: float) -> None:
    x = max(0.0, WIDTH - sum(map(_column_width, columns)) + COLUMN_GAP) / 2
    for names in columns:
        y = top - 0.085
        for name in names:
            if "facecolor" in styles[name]:
                canvas.add(Rectangle((x, y - MIDDLE), SAMPLE, 2 * MIDDLE, **styles[name]))
            else:
                canvas.add(Line2D([x, x + SAMPLE / 2, x + SAMPLE], [y] * 3, markevery=[1], **styles[name]))
            canvas.write(name, x + SAMPLE + SAMPLE_GAP, y - MIDDLE)
            y -= LEGEND_LINE * (1 + name.count("\n"))
        x += _column_width(names)


def _grid(plot: Plot, heatmap: Heatmap) -> tuple[Array, Array, Array] | None:
    """The edges of the cells along x and y, and their values, or None if no cell has a place."""
    values = np.full((len(heatmap.y), len(heatmap.x)), np.nan)
    for target, row in zip(values, heatmap.values, strict=False):
        target[: len(row)] = np.array(row[: len(target)], dtype=float)
    x, columns = np.unique(position(np.array(heatmap.x), plot.x_scale), return_index=True)
    y, rows = np.unique(position(np.array(heatmap.y), plot.y_scale), return_index=True)
    values = values[np.ix_(rows[np.isfinite(y)], columns[np.isfinite(x)])]
    if not values.size:
        return None
    return _edges(x[np.isfinite(x)]), _edges(y[np.isfinite(y)]), position(values, heatmap.scale)


def _edges(centres: Array) -> Array:
    if len(centres) == 1:
        return np.array(limits(centres))
    middles = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]])


def _draw_heatmap(frame: Frame, plot: Plot, heatmap: Heatmap) -> None:
    if (grid := _grid(plot, heatmap)) is None:
        return
    low, high = limits(grid[2], margin=0)
    frame.add(_mesh(*grid, Normalize(low, high)))
    bar = Frame(frame.canvas, (frame.box.x1 + 0.07, frame.box.y0), (0.09, AXES_HEIGHT), (0, 1), (low, high))
    levels = np.linspace(low, high, 65)
    bar.add(_mesh(np.array([0.0, 1.0]), levels, levels[:-1, None], Normalize(low, high)))
    major, labels, _ = ticks(low, high, heatmap.scale)
    bar.mark_y(major, labels, on_right=True)
    name = label(heatmap.label, 36)
    x = min(bar.box.x1 + 0.22 + width_of("\n".join(labels)), WIDTH - 0.04 - LINE * name.count("\n"))
    frame.canvas.write(name, x, bar.box.y0 + AXES_HEIGHT / 2, "center", size=LABEL_SIZE, is_upright=False)


def _mesh(x: Array, y: Array, values: Array, norm: Normalize) -> QuadMesh:
    # Edges of the cells' own colour hide the seams that viewers leave between them.
    style: Style = {"edgecolors": "face", "linewidth": 0.2, "antialiased": False, "cmap": "viridis", "norm": norm}
    corners, is_large = np.stack(np.meshgrid(x, y), axis=-1), values.size > MOST_VECTOR_CELLS
    return QuadMesh(corners, array=np.ma.masked_invalid(values), rasterized=is_large, zorder=1, **style)
