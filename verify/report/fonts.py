"""Letters that TeX's own fonts lack, such as Cyrillic and CJK, drawn from whichever font on the machine has them."""

import unicodedata
from contextlib import suppress
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path as Outline
from matplotlib.textpath import TextPath, text_to_path

# Scripts that are set letter by letter from left to right. The others need shaping, and would come out wrong.
SCRIPTS = ("LATIN", "GREEK", "CYRILLIC", "CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HANGUL SYLLABLE", "FULLWIDTH")
PUNCTUATION = "«»„№「」『』【】《》〈〉"
EM = 1000  # the units of an outline


@cache
def _files() -> list[str]:
    """matplotlib's own serif font, which has Cyrillic, and then the machine's, with the plainest names first."""
    own = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSerif.ttf")
    styled = ("bold", "italic", "oblique", "light", "thin", "black", "medium", "mono")
    found = sorted(font_manager.findSystemFonts(), key=lambda file: (any(w in file.lower() for w in styled), file))
    return [str(own), *found]


@cache
def font_with(letter: str) -> str | None:
    """The file of a font that draws the letter."""
    if not (unicodedata.name(letter, "").startswith(SCRIPTS) or letter in PUNCTUATION):
        return None
    for file in _files():
        with suppress(OSError, RuntimeError):  # a font that is damaged, or has bitmaps alone
            if (font := font_manager.get_font(file)).scalable and font.get_char_index(ord(letter)):
                return file
    return None


@cache
def family_of(file: str) -> str:
    """The name by which matplotlib finds the font."""
    font_manager.fontManager.addfont(file)
    return str(font_manager.get_font(file).family_name)


def outline(letter: str) -> tuple[float, str] | None:
    """The letter's width in ems, and the PDF operators that fill it."""
    if (file := font_with(letter)) is None:
        return None
    font = FontProperties(fname=file, size=EM)
    operators, last = [], (0.0, 0.0)
    for points, code in TextPath((0, 0), letter, prop=font, usetex=False).iter_segments(simplify=False):
        if code == Outline.CURVE3:  # PDF has cubic curves alone
            points = np.concatenate([(2 * points[:2] + last) / 3, (2 * points[:2] + points[2:]) / 3, points[2:]])
        last = (points[-2], points[-1])
        name = {Outline.MOVETO: "m", Outline.LINETO: "l"}.get(code, "c")
        operators.append("h" if code == Outline.CLOSEPOLY else " ".join([*(f"{at:.0f}" for at in points), name]))
    loaded = font_manager.get_font(file)
    loaded.set_size(text_to_path.FONT_SCALE, text_to_path.DPI)
    width = loaded.load_char(ord(letter)).linearHoriAdvance / 65536 / text_to_path.FONT_SCALE
    return width, "\n".join([*operators, "f"])
