"""A figure laid out in inches, as PDF and SVG: the same bytes each time, whatever the user's matplotlib settings.

It holds matplotlib's lines, patches and text alone. Its Axes, ticks and legends would take most of a report's time.
"""

import hashlib
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Shape
from matplotlib.text import Text
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D, Bbox, BboxTransform, TransformedBbox

from slopecheck.verify.report.axes import other_families

Pair = tuple[float, float]
Drawn = TypeVar("Drawn", bound=Artist)

POINT = 1 / 72
SIZE, LINE = 7.0, 0.125  # of text, in points, and of a line of it, in inches
MIDDLE = 0.36 * SIZE * POINT  # from the baseline to the middle of a digit
TICK, MINOR_TICK, GAP = 3 * POINT, 1.6 * POINT, 2.5 * POINT
_GRID = 0.09  # in points. On it the curves of letters, whose points lie at thirds, are written with two decimals
_SHARE = {"left": 0.0, "center": 0.5, "right": 1.0}
_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "slopecheck"}


@dataclass(frozen=True)
class Drawing:
    svg: str  # an element, to go inline in HTML
    pdf: bytes


@dataclass(frozen=True)
class Words:
    """One line of text, from `axes.label`, and the place of its baseline."""

    text: str
    x: float
    y: float
    align: str = "left"
    size: float = SIZE
    colour: str = "black"
    is_upright: bool = True


def own_settings() -> Any:
    """The context in which a canvas is made and saved."""
    defaults = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    return matplotlib.rc_context(defaults | _SETTINGS)


def width_of(text: str, size: float = SIZE) -> float:
    """In inches, of the longest line."""
    return max(float(_outline(line, size)[0][:, 0].max(initial=0)) for line in text.split("\n")) * POINT


class Canvas:
    def __init__(self, width: float, height: float) -> None:
        self.figure = Figure(figsize=(width, height))
        self.words: list[Words] = []

    def add(self, artist: Drawn) -> Drawn:
        """An artist whose coordinates are inches from the lower left corner."""
        artist.set_transform(self.figure.dpi_scale_trans)
        self.figure.add_artist(artist)
        return artist

    def rule(self, strokes: Sequence[Sequence[Pair]], width: float = 0.6) -> None:
        """Black lines, each through its points."""
        points = [point for stroke in strokes for point in (*stroke, (np.nan, np.nan))]
        if points:
            self.add(Line2D(*zip(*points, strict=True), color="black", linewidth=width, zorder=2.5))

    def write(self, text: str, x: float, y: float, align: str = "left", **style: Any) -> None:
        """Text whose first line has its baseline through this place."""
        for index, line in enumerate(text.split("\n")):
            place = (x, y - index * LINE) if style.get("is_upright", True) else (x + index * LINE, y)
            self.words += [Words(line, *place, align, **style)] * bool(line.strip())

    def drawing(self, with_pdf: bool = True) -> Drawing:
        svg = self.saved("svg", dpi=200, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        unsigned = dict.fromkeys(("CreationDate", "Creator", "Producer"))
        return Drawing(_inline(svg.decode()), self.saved("pdf", dpi=300, metadata=unsigned) if with_pdf else b"")

    def saved(self, kind: str, **options: Any) -> bytes:
        """Outside SVG, letters are outlines: journals refuse Type 3 fonts, and embedding TrueType is slow."""
        letters = [self.add(artist) for artist in (map(_text, self.words) if kind == "svg" else _outlines(self.words))]
        content = io.BytesIO()
        self.figure.savefig(content, format=kind, **options)
        for artist in letters:
            artist.remove()
        return content.getvalue()


class Frame:
    """A box on a canvas, with the ranges of x and y that it shows."""

    def __init__(self, canvas: Canvas, corner: Pair, size: Pair, x_limits: Pair, y_limits: Pair) -> None:
        self.canvas, self.x_limits, self.y_limits = canvas, x_limits, y_limits
        self.box = Bbox.from_bounds(*corner, *size)
        self._to_inches = BboxTransform(Bbox(np.column_stack([x_limits, y_limits])), self.box)
        left, bottom, right, top = self.box.extents
        canvas.rule([[(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]])

    def add(self, artist: Drawn) -> Drawn:
        """An artist in the coordinates of the data, cut off at the box."""
        inches = self.canvas.figure.dpi_scale_trans
        self.canvas.add(artist).set_transform(self._to_inches + inches)
        artist.set_clip_box(TransformedBbox(self.box, inches))
        return artist

    def x(self, value: float) -> float:
        return float(self._to_inches.transform((value, self.y_limits[0]))[0])

    def y(self, value: float) -> float:
        return float(self._to_inches.transform((self.x_limits[0], value))[1])

    def mark_x(self, major: Sequence[float], labels: Sequence[str], minor: Sequence[float] = ()) -> None:
        edge = self.box.y0
        for places, length, width in ((major, TICK, 0.6), (minor, MINOR_TICK, 0.4)):
            self.canvas.rule([[(x, edge), (x, edge - length)] for x in map(self.x, places)], width)
        for place, text in zip(major, labels, strict=True):
            self.canvas.write(text, self.x(place), edge - TICK - GAP - 2.3 * MIDDLE, "center")

    def mark_y(
        self, major: Sequence[float], labels: Sequence[str], minor: Sequence[float] = (), on_right: bool = False
    ) -> None:
        edge, outwards, align = (self.box.x1, 1, "left") if on_right else (self.box.x0, -1, "right")
        for places, length, width in ((major, TICK, 0.6), (minor, MINOR_TICK, 0.4)):
            self.canvas.rule([[(edge, y), (edge + outwards * length, y)] for y in map(self.y, places)], width)
        for place, text in zip(major, labels, strict=True):
            self.canvas.write(text, edge + outwards * (TICK + GAP), self.y(place) - MIDDLE, align)


def _font(text: str, size: float) -> FontProperties:
    return FontProperties(family=["sans-serif", *other_families(text)], size=size)


@lru_cache(maxsize=4096)  # the plots of a report share most of their labels
def _outline(text: str, size: float) -> tuple[Any, Any]:
    """The vertices, in points, and the codes of the line's letters."""
    if not text.strip():
        return np.empty((0, 2)), np.empty(0, Shape.code_type)
    shape = TextPath((0, 0), text, prop=_font(text, size), usetex=False)
    return np.asarray(shape.vertices), np.asarray(shape.codes)


def _text(words: Words) -> Artist:
    style: dict[str, Any] = {"ha": words.align, "color": words.colour, "rotation": 0 if words.is_upright else 90}
    font = _font(words.text, words.size)
    return Text(words.x, words.y, words.text, fontproperties=font, rotation_mode="anchor", zorder=6, **style)


def _outlines(every: Sequence[Words]) -> list[Artist]:
    """One patch for all the letters of a colour."""
    by_colour: dict[str, list[Shape]] = {}
    for words in every:
        vertices, codes = _outline(words.text, words.size)
        move = Affine2D().translate(-_SHARE[words.align] * width_of(words.text, words.size) / POINT, 0)
        move.rotate_deg(0 if words.is_upright else 90).translate(words.x / POINT, words.y / POINT)
        on_grid = np.round(move.transform(vertices) / _GRID) * _GRID
        by_colour.setdefault(words.colour, []).append(Shape(on_grid * POINT, codes))
    shapes = {colour: Shape.make_compound_path(*parts) for colour, parts in by_colour.items()}
    return [PathPatch(shape, facecolor=colour, linewidth=0, zorder=6, snap=False) for colour, shape in shapes.items()]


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
