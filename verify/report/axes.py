"""Limits, ticks and labels of a figure. Ticks are plain text, since matplotlib's mathematics is slow to parse."""

import math
import re
import textwrap
import unicodedata
from functools import cache

import numpy as np
from matplotlib import font_manager
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from slopecheck.verify.core.text import GREEK_SUBSCRIPT, code_point, one_line, power_of_ten
from slopecheck.verify.report import fonts

Array = NDArray[np.float64]

LARGEST = 1e150  # matplotlib's transforms overflow near the ends of the floats


def position(values: Array, scale: str) -> Array:
    """Where the values lie along an axis: log axes are drawn as linear ones in log10. NaN where there is no place."""
    with np.errstate(all="ignore"):
        placed = np.log10(values) if scale == "log" else values
        return np.where(np.abs(placed) < LARGEST, placed, np.nan)


def limits(positions: Array, margin: float = 0.05) -> tuple[float, float]:
    shown = positions[np.isfinite(positions)]
    if not shown.size:
        return 0.0, 1.0
    low, high = float(shown.min()), float(shown.max())
    size = max(abs(low), abs(high))
    if high - low <= 1e-9 * size or size < 1 / LARGEST:
        room = 0.05 * size if size >= 1 / LARGEST else 0.5
        return low - room, high + room
    return low - margin * (high - low), high + margin * (high - low)


def ticks(low: float, high: float, scale: str) -> tuple[list[float], list[str], list[float]]:
    """The positions and labels of the major ticks, and the positions of the minor ones.

    >>> ticks(0.9, 4.2, "log")[1]
    ['10¹', '10²', '10³', '10⁴']
    """
    if scale != "log":
        values = _round_values(low, high)
        return values, _labels(values), []
    decades = range(math.floor(low), math.ceil(high) + 1)

    def multiples(*factors: int) -> list[float]:
        return [at for decade in decades for k in factors if low <= (at := decade + math.log10(k)) <= high]

    minor = multiples(*range(2, 10)) if high - low < 9 else []
    if len(whole := multiples(1)) >= 3 or max(abs(low), abs(high)) > 300:
        stride = math.ceil(len(whole) / 7)
        major = [at for at in whole if at % stride == 0]
        return major, [power_of_ten(round(at)) for at in major], minor
    major = multiples(1, 2, 5) if high - low < 2.2 else multiples(1, 3)
    if len(major) < 3:
        major, minor = [math.log10(value) for value in _round_values(10**low, 10**high) if value > 0], []
    return major, _labels([10**at for at in major]), minor


def label(text: str, width: int, lines: int = 2) -> str:
    """Anyone's text for matplotlib, wrapped. Only a subscript on a Greek letter is set as mathematics."""
    drawable = "".join(letter if _is_drawable(letter) else code_point(letter) for letter in one_line(text, 300))
    wrapped = textwrap.wrap(drawable, width, max_lines=lines, placeholder="…", break_on_hyphens=lines > 1) or [""]
    if wrapped == ["…"]:
        wrapped = [drawable[: width - 1] + "…"]
    return "\n".join(map(_label_line, wrapped))


def _is_drawable(letter: str) -> bool:
    return ord(letter) in _glyphs() or fonts.font_with(letter) is not None


def other_families(text: str) -> list[str]:
    """The fonts for those letters of the text that the usual one lacks."""
    letters = sorted(set(unicodedata.normalize("NFC", text)))
    files = (fonts.font_with(letter) for letter in letters if ord(letter) not in _glyphs())
    return [fonts.family_of(file) for file in dict.fromkeys(files) if file]


def _label_line(line: str) -> str:
    if re.search(r"[\\$]", line) or other_families(line):  # a line with mathematics in it keeps to one font
        return line.replace("$", r"\$")
    return GREEK_SUBSCRIPT.sub(r"\1$_{\\mathrm{\2}}$", line)


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap())


def _round_values(low: float, high: float) -> list[float]:
    values = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
    return [0.0 if abs(value) < 1e-9 * (high - low) else float(value) for value in values if low <= value <= high]


def _labels(values: list[float]) -> list[str]:
    """The fewest digits that give each value."""
    if all(value == 0 or 1e-3 <= abs(value) < 1e5 for value in values):
        exact = [f"{value:.11g}" for value in values]
        places = max((len(text.partition(".")[2]) for text in exact), default=0)
        is_even = len({f"{step:.3g}" for step in np.diff(values)}) == 1
        return [(f"{float(text):.{places}f}" if is_even else text).replace("-", "−") for text in exact]
    parts = [f"{value:.10e}".split("e") for value in values]
    written = [f"{float(digits):.11g}×".replace("-", "−") + power_of_ten(int(power)) for digits, power in parts]
    return ["0" if text.startswith("0×") else text.removeprefix("1×") for text in written]
