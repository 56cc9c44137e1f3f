"""Plain text as LaTeX that can do nothing but print it.

The output is ASCII and needs no package. It avoids the text-companion symbols (`\\$`, `\\textbullet`), which a minimal
TeX installation has only as bitmaps.
"""

import re
import unicodedata
from itertools import groupby

from slopecheck.verify.core.text import GREEK_SUBSCRIPT, code_point, one_line
from slopecheck.verify.report.symbols import SUBSCRIPTS, SUPERSCRIPTS, UNICODE_MATHS

LONGEST_UNBROKEN_WORD = 28
BREAK = "\\penalty900\\hskip0pt\\relax%\n"  # the newline keeps a long word within TeX's input buffer
_TEXT = {
    **{letter: "\\" + letter for letter in "#%&_"},
    # Braced, these cannot be read as an optional argument or a star, or start a ligature.
    **{letter: "{" + letter + "}" for letter in "[]*`"},
    **{letter: f"\\ensuremath{{{letter}}}" for letter in "<>|"},
    "\\": r"\textbackslash{}",
    "{": r"\{",
    "}": r"\}",
    "$": r"\ensuremath{\mathdollar}",
    "^": r"\textasciicircum{}",
    "~": r"\ensuremath{\sim}",
    '"': r"\texttt{\char34}",
    "–": "{--}",
    "—": "{---}",
    "‐": "-",
    "‑": "-",
    "‘": "{`}",
    "’": "{'}",
    "“": "{``}",
    "”": "{''}",
    "…": r"\ldots{}",
    **{word[0]: f"\\{word[1:]}{{}}" for word in ("ßss", "æae", "ÆAE", "œoe", "ŒOE", "øo", "ØO", "łl", "ŁL", "ıi")},
}
_ACCENTS = {
    "\u0300": "`",
    "\u0301": "'",
    "\u0302": "^",
    "\u0303": "~",
    "\u0304": "=",
    "\u0306": "u",
    "\u0307": ".",
    "\u0308": '"',
    "\u030a": "r",
    "\u030b": "H",
    "\u030c": "v",
    "\u0327": "c",
}
_MATHS_ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0307": "dot"}
_PIECE = re.compile(
    f"{GREEK_SUBSCRIPT.pattern}|[{''.join(SUPERSCRIPTS)}]{{1,12}}|[{''.join(SUBSCRIPTS)}]{{1,12}}"
    f"|[A-Za-zα-ω][{''.join(_MATHS_ACCENTS)}]|(?P<doubled>-(?=-)|'(?='))|."
)
_NOT_FORMULA = re.compile(r"[A-Za-zÀ-ÖØ-öø-ž]{2}|[A-Za-z]\.[A-Za-z]|\de[-+]?\d|^-[A-Za-z]$|[\\$%&#@'’\"]|(?<![Α-ω])_")
_ENGLISH_LETTER = re.compile(r"[(“]?[aAI][,:;]?")
_SIGNS = frozenset("=<>≤≥≈≪≫+−")
_NUMBER_PARTS = {"inf": r"\infty", "nan": r"\mathrm{NaN}", "%": r"\%", "±": r"\pm"}


class Tex(str):
    """LaTeX that is safe to write as it is. The templates escape every other string."""


def escape(text: str, longest_word: int = LONGEST_UNBROKEN_WORD) -> Tex:
    r"""LaTeX that prints the text. A character that TeX's own fonts lack is shown by its code.

    >>> print(escape("α₁ ≤ 5% of \\input{x}"))
    \ensuremath{\alpha}\ensuremath{_{1}} \ensuremath{\leq} 5\% of \textbackslash{}input\{x\}
    """
    return Tex(" ".join(_word(word, longest_word) for word in one_line(text).split(" ")))


def prose(text: str) -> Tex:
    r"""As `escape`, with letters that stand alone set as the variables that they are.

    >>> print(prose("a peak at K(D), e.g. if a = 2"))
    a peak at \ensuremath{K}(\ensuremath{D}), e.g. if \ensuremath{a} = 2
    """
    words = one_line(text).split(" ")
    written = []
    for word, following in zip(words, [*words[1:], ""], strict=True):
        is_english = _ENGLISH_LETTER.fullmatch(word) and following not in _SIGNS
        written.append(_word(word, LONGEST_UNBROKEN_WORD, is_formula=not (is_english or _NOT_FORMULA.search(word))))
    return Tex(" ".join(written))


def number(written: str) -> Tex:
    r"""A number, a tolerance or an interval from `numbers`, for use in text or in mathematics.

    >>> print(number("[-1.5e-7, inf]"))
    \ensuremath{[-1.5{\times}10^{-7}, \infty]}
    """
    if not written:
        return Tex("--")
    latex = re.sub(r"e(-?\d+)", r"{\\times}10^{\1}", written)
    latex = re.sub(r"(?<![\d.])1\{\\times\}", "", latex)
    latex = re.sub("|".join(_NUMBER_PARTS), lambda match: _NUMBER_PARTS[match[0]], latex)
    return Tex(f"\\ensuremath{{{latex}}}")


def _word(word: str, longest: int, is_formula: bool = False) -> str:
    pieces = [_piece(match) for match in _PIECE.finditer(word)]
    if is_formula:
        pieces = [f"\\ensuremath{{{piece}}}" if piece.isalpha() else piece for piece in pieces]
    # TeX breaks after a hyphen by itself, so a name such as sparse.dense-control is left as it is.
    runs = groupby(pieces, key=lambda piece: piece == "-")
    width = max((sum(8 if "U+" in piece else 1 for piece in run) for _, run in runs), default=0)
    return (BREAK if width > longest else "").join(pieces)


def _piece(match: re.Match[str]) -> str:
    piece, greek, subscript = match[0], match[1], match[2]
    if greek:
        subscript = subscript if len(subscript) == 1 else f"\\mathrm{{{subscript}}}"
        return f"\\ensuremath{{{UNICODE_MATHS[greek]}_{{{subscript}}}}}"
    if match["doubled"]:  # "--seed" must not become a dash
        return piece + "\\kern0pt{}"
    for sign, scripts in (("^", SUPERSCRIPTS), ("_", SUBSCRIPTS)):
        if piece[0] in scripts:
            return f"\\ensuremath{{{sign}{{{' '.join(scripts[letter] for letter in piece)}}}}}"
    if len(piece) == 2:
        return f"\\ensuremath{{\\{_MATHS_ACCENTS[piece[1]]}{{{UNICODE_MATHS.get(piece[0], piece[0])}}}}}"
    return _letter(piece)


def _letter(letter: str) -> str:
    if letter in _TEXT:
        return _TEXT[letter]
    if letter.isascii():
        return letter
    if letter in UNICODE_MATHS:
        return f"\\ensuremath{{{UNICODE_MATHS[letter]}}}"
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        dotless = "\\i" if base == "i" else base
        return f"{{\\{_ACCENTS[marks[0]]}{{{dotless}}}}}"
    return f"{{{code_point(letter)}}}"
