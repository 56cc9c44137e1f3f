"""A plot record as PDF and SVG: the same bytes each time, whatever the user's matplotlib settings."""

import hashlib
import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import TICKDOWN, TICKLEFT, MarkerStyle
from matplotlib.patches import Polygon
from matplotlib.path import Path as Shape
from matplotlib.patheffects import AbstractPathEffect, withStroke
from matplotlib.text import Text
from matplotlib.transforms import IdentityTransform

from slopecheck.verify.core.results import Heatmap, Plot, Series
from slopecheck.verify.report.axes import Array, label, limits, other_families, position, ticks

# Okabe and Ito's colour-blind safe palette, less its yellow, then darker tones. Markers differ as well.
COLOURS: tuple[str, ...] = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
COLOURS += ("#332288", "#882255", "#999933", "#888888", "#114422")
# Pale, so that points of every colour show on them.
TINTS = ("#BBCCEE", "#EEEEBB", "#FFCCCC", "#CCDDAA", "#CCEEFF", "#E5CCE5", "#FFDDAA", "#DDDDDD")
MARKERS = "os^Dv<>PXph*"
LINES = {"points": "none", "joined": "-", "line": "-", "dashed": (0, (4, 2)), "dotted": (0, (1, 1.6))}
MOST_IN_LEGEND = 24
MOST_VECTOR_CELLS = 900

# In inches. Fixed margins spare a layout pass, which would draw the figure once more.
WIDTH, AXES_HEIGHT, TOP, RIGHT, LEGEND_LINE, TEXT_LINE, CHARACTER = 3.3, 1.95, 0.07, 0.14, 0.135, 0.125, 0.062
_SETTINGS: dict[Any, Any] = {
    "font.size": 7.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 3,
    "ytick.major.size": 3,
    "svg.fonttype": "none",
    "pdf.compression": 9,
    "svg.hashsalt": "slopecheck",
}


@dataclass(frozen=True)
class Drawing:
    svg: str  # an element, to go inline in HTML
    pdf: bytes


class _Outline(AbstractPathEffect):
    """Letters on a grid of 0.09 pt, so that their curves, whose points lie at thirds, are written with two decimals."""

    def draw_path(self, renderer: Any, gc: Any, tpath: Shape, affine: Any, rgbFace: Any = None) -> None:
        points = np.round(affine.transform(tpath.vertices) / 0.09) * 0.09
        renderer.draw_path(gc, Shape(points, tpath.codes), IdentityTransform(), rgbFace)


def draw(plot: Plot, with_pdf: bool = True) -> Drawing:
    return rendered(lambda: _figure(plot), _labels(plot), with_pdf)


def rendered(make: Callable[[], Figure], letters: str, with_pdf: bool = True) -> Drawing:
    """Draw without pyplot, in fonts that have these `letters`, and leave matplotlib's settings as they were."""
    svg, pdf = io.StringIO(), io.BytesIO()
    with _own_settings(letters):
        figure = make()
        figure.savefig(svg, format="svg", dpi=200, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        if with_pdf:
            # Letters as outlines: journals refuse Type 3 fonts, and embedding TrueType would double the time.
            for text in figure.findobj(Text):
                text.set_path_effects([_Outline()])
            figure.savefig(pdf, format="pdf", dpi=300, metadata=dict.fromkeys(("CreationDate", "Creator", "Producer")))
    return Drawing(_inline(svg.getvalue()), pdf.getvalue())


def picture(plot: Plot, kind: str) -> bytes:
    """The plot as a file of its own: `pdf`, `png` or `svg`."""
    content = io.BytesIO()
    with _own_settings(_labels(plot)):
        _figure(plot).savefig(content, format=kind, dpi=300)
    return content.getvalue()


def _labels(plot: Plot) -> str:
    bar = plot.heatmap.label if plot.heatmap else ""
    return "".join([plot.x_label, plot.y_label, bar, *(series.label for series in plot.series)])


def _own_settings(letters: str) -> Any:
    defaults = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    families: dict[Any, Any] = {"font.family": ["sans-serif", *other_families(letters)]}
    return matplotlib.rc_context(defaults | _SETTINGS | families)


def _figure(plot: Plot) -> Figure:
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    handles = _draw_series(axes, plot)
    x_limits, y_limits = _extent(plot)
    _set_ticks(axes, axes.xaxis, x_limits, plot.x_scale)
    tick_width = _set_ticks(axes, axes.yaxis, y_limits, plot.y_scale)
    axes.set(xlim=x_limits, ylim=y_limits)

    x_label, y_label = label(plot.x_label, 40), label(plot.y_label, 36)
    labels = [label(name, 52) for name in handles][:MOST_IN_LEGEND]
    longest = max((len(line) for name in labels for line in name.splitlines()), default=0)
    columns = max(1, min(3, len(labels), int(WIDTH / (0.42 + 0.054 * longest))))
    if sum(0.4 + 0.054 * len(name) for name in labels) < WIDTH:
        columns = max(1, len(labels))
    legend_lines = math.ceil(len(labels) / columns) + sum(name.count("\n") for name in labels)
    legend_height = 0.06 + LEGEND_LINE * legend_lines
    bottom = legend_height + 0.27 + TEXT_LINE * (1 + x_label.count("\n"))
    left = max(0.52, 0.16 + tick_width + TEXT_LINE * (1 + y_label.count("\n")))
    height = bottom + AXES_HEIGHT + TOP
    width = WIDTH - left - (0.8 if plot.heatmap else RIGHT)

    figure.set_size_inches(WIDTH, height)
    axes.set_position((left / WIDTH, bottom / height, width / WIDTH, AXES_HEIGHT / height))
    axes.set_xlabel(x_label)
    axes.set_ylabel(y_label, va="top")
    axes.xaxis.set_label_coords(0.5, -0.22 / AXES_HEIGHT)
    axes.yaxis.set_label_coords((0.03 - left) / width, 0.5)
    axes.set_title("", y=1)  # a title with no place of its own has every tick measured to find one
    if plot.heatmap:
        bar = figure.add_axes(((left + width + 0.07) / WIDTH, bottom / height, 0.09 / WIDTH, AXES_HEIGHT / height))
        _draw_heatmap(axes, bar, plot, plot.heatmap)
    if labels:
        figure.legend(
            list(handles.values())[:MOST_IN_LEGEND],
            labels,
            loc="upper center",
            bbox_to_anchor=(0.5, legend_height / height),
            ncols=columns,
            frameon=False,
            borderaxespad=0,
            borderpad=0.2,
            labelspacing=0.3,
            columnspacing=1.2,
            handletextpad=0.5,
        )
    return figure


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


def _draw_series(axes: Axes, plot: Plot) -> dict[str, Artist]:
    """Draw every series, and return the legend's handles by label."""
    bottom, top = _extent(plot)[1]
    # A lone dashed line is a reference, such as the asymptote, and is the same colour in every plot.
    guides = [series for series in plot.series if series.style == "dashed" and series.group is None]
    groups: dict[object, int] = {}
    handles: dict[str, Artist] = {}
    areas = list(dict.fromkeys(series.label for series in plot.series if series.style == "area"))
    for index, series in enumerate(plot.series):
        if series.style == "area":
            tint = TINTS[areas.index(series.label) % len(TINTS)]
            corners = np.column_stack(_coordinates(series, plot)[:2])
            handles[series.label] = axes.add_artist(Polygon(corners, facecolor=tint, edgecolor="0.25", linewidth=0.6))
            continue
        rank = groups.setdefault(("alone", index) if series.group is None else series.group, len(groups))
        colour = "black" if [series] == guides else COLOURS[rank % len(COLOURS)]
        x, y, low, high = _coordinates(series, plot)
        if series.low is not None or series.high is not None:
            bars = np.column_stack([low, high, np.full_like(y, np.nan)]).clip(bottom, top)
            bars[np.isnan(y)] = np.nan
            axes.add_artist(Line2D(np.repeat(x, 3), bars.ravel(), color=colour, linewidth=0.8, zorder=3))
        has_markers = series.style in ("points", "joined")
        line = Line2D(x, y, color=colour, linewidth=0.8 if has_markers else 1.1, zorder=4 if has_markers else 2)
        line.set(linestyle=LINES[series.style])
        if has_markers:
            line.set(marker=MARKERS[rank % len(MARKERS)], markersize=3.2 if len(x) < 60 else 2, markeredgewidth=0)
        if plot.heatmap:
            line.set_path_effects([withStroke(linewidth=2.6, foreground="white")])
        axes.add_artist(line)
        if series.label.strip():
            handles.setdefault(series.label, line)
    return handles


def _set_ticks(axes: Axes, axis: Axis, span: tuple[float, float], scale: str) -> float:
    """Set the ticks, and return the width in inches of the longest label."""
    major, labels, minor = ticks(*span, scale)
    longest = max(map(len, labels), default=0)
    if axis is axes.xaxis and longest * len(labels) > 36:
        major, labels = major[::2], labels[::2]
    axis.set_ticks(major, labels)
    # One line of markers stands for the minor ticks: as matplotlib's own, they would take most of the time.
    edge = [0.0] * len(minor)
    if axis is axes.xaxis:
        marks = Line2D(minor, edge, marker=MarkerStyle(TICKDOWN), transform=axes.get_xaxis_transform())
    else:
        marks = Line2D(edge, minor, marker=MarkerStyle(TICKLEFT), transform=axes.get_yaxis_transform())
    marks.set(linestyle="none", color="black", markersize=1.6, markeredgewidth=0.4, clip_on=False)
    if minor:
        axes.add_artist(marks)
    return CHARACTER * longest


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


def _draw_heatmap(axes: Axes, bar: Axes, plot: Plot, heatmap: Heatmap) -> None:
    grid = _grid(plot, heatmap)
    if grid is None:
        bar.set_visible(False)
        return
    x, y, values = grid
    low, high = limits(values, margin=0)
    colours: dict[str, Any] = {"cmap": "viridis", "norm": Normalize(low, high)}
    # Edges of the cells' own colour hide the seams that viewers leave between them.
    is_large = values.size > MOST_VECTOR_CELLS
    axes.pcolormesh(x, y, values, edgecolors="face", linewidth=0.2, rasterized=is_large, zorder=1, **colours)
    levels = np.linspace(low, high, 65)
    bar.pcolormesh([0, 1], levels, levels[:-1, None], edgecolors="face", linewidth=0.2, **colours)
    bar.set_xticks([])
    bar.yaxis.tick_right()
    bar.set_yticks(*ticks(low, high, heatmap.scale)[:2])
    bar.set(ylim=(low, high))
    bar.yaxis.set_label_position("right")
    bar.set_ylabel(label(heatmap.label, 36))


def _inline(document: str) -> str:
    """The <svg> element, with no style sheet of its own and with ids that no other drawing on the page has."""
    element = re.sub(
        r"<defs>\s*<style.*?</style>\s*</defs>", "", document[document.index("<svg") :], count=1, flags=re.S
    )
    prefix = "s" + hashlib.sha256(element.encode()).hexdigest()[:8]

    def rewrite(tag: re.Match[str]) -> str:
        unnamed = re.sub(r'^<g id="[^"]*"', "<g", tag[0])
        return re.sub(r'( id="|href="#|url\(#)', rf"\1{prefix}", unnamed)

    return re.sub(r"<[^>]*>", rewrite, re.sub(r">\n\s+<", "><", element))
