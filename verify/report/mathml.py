"""Formulas as MathML that can carry no markup of its own.

latex2mathml unescapes its serialised output, so `\\text{<script>}` would come out as a tag. Its element tree is
serialised here instead, by a whitelist of tags and attributes.
"""

import html
import re
from itertools import pairwise
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import Markup

from slopecheck.verify.core.text import one_line
from slopecheck.verify.report.formula import safe_pieces
from slopecheck.verify.report.symbols import OPERATORS

_TAGS = re.compile(r"m(row|i|n|o|text|space|frac|sqrt|root|su[bp]|subsup|under|over|underover|table|tr|td|style)")
_ATTRIBUTES = re.compile(
    r"mathvariant|stretchy|fence|form|accent|linethickness|width|m(in|ax)size|[lr]space|displaystyle|scriptlevel"
    r"|movablelimits|columnalign"
)
# latex2mathml knows these by other names only.
_RESPELLINGS = {"{aligned}": "{split}", "{gathered}": "{matrix}", "\\arg": "\\operatorname{arg}"}
_LEADING_OPERATOR = re.compile(r"^(<mrow>)+<mo(?=>)")


def mathml_pieces(latex: str) -> list[Markup] | None:
    """One `<math>` for each piece between which a line may break, or None if the formula is refused."""
    pieces = safe_pieces(latex, _as_entities)
    if pieces is None:
        return None
    try:
        bodies = ["".join(map(_serialise, convert_to_element(_respelt(piece), display="block"))) for piece in pieces]
    except Exception:  # latex2mathml's errors share no base class
        return None
    # An operator that starts a later piece still stands between two operands, and is spaced so.
    bodies[1:] = [_LEADING_OPERATOR.sub(r'\g<0> form="infix"', body) for body in bodies[1:]]
    return [Markup(f'<math displaystyle="true">{body}</math>') for body in bodies]


def _respelt(latex: str) -> str:
    for ours, theirs in _RESPELLINGS.items():
        latex = latex.replace(ours, theirs)
    return latex


def _as_entities(text: str) -> str:
    """Text in a form that latex2mathml passes through untouched."""
    return "".join(letter if letter.isalnum() or letter == " " else f"&#{ord(letter)};" for letter in one_line(text))


def _text(element: Element) -> str:
    return html.unescape(element.text or "")


def _serialise(element: Element) -> str:
    tag = element.tag if _TAGS.fullmatch(element.tag) else "mrow"
    attributes = "".join(
        f' {name}="{html.escape(value)}"' for name, value in element.attrib.items() if _ATTRIBUTES.fullmatch(name)
    )
    text = _text(element)
    for previous, child in pairwise(element):
        if previous.tag == child.tag == "mo" and _text(child) == "−" and _text(previous) not in ")]}|!":
            child.set("form", "prefix")  # a sign, not a subtraction
    if tag in ("mi", "mo") and not attributes:
        tag, attributes, text = _as_in_tex(tag, text)
    return f"<{tag}{attributes}>{html.escape(text)}{''.join(map(_serialise, element))}</{tag}>"


def _as_in_tex(tag: str, text: str) -> tuple[str, str, str]:
    """Tag, attributes and text, mended where a browser would not set latex2mathml's as TeX does."""
    if text == "~":
        return "mo", "", "∼"
    if text == "/":
        return "mo", ' lspace="0" rspace="0"', text
    if re.fullmatch("[Α-Ω]", text):
        return "mi", ' mathvariant="normal"', text
    if "\\" + text in OPERATORS:
        return "mo", ' lspace="0.1em" rspace="0.1em"', text
    return tag, "", text
