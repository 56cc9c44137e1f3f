"""Plain text, which may be anyone's, made fit to show."""

import re
import unicodedata

MAX_CHARACTERS = 4000

# "α_N" and "χ_pos" are mathematics by any reading. An underscore after anything else is part of a name.
GREEK_SUBSCRIPT = re.compile(r"(?<![^\W\d])([Α-ΡΣ-Ωα-ω])_([A-Za-z0-9]{1,8})(?!\w)")
# In a step of a derivation, so is "p_j".
LATIN_SUBSCRIPT = re.compile(r"(?<![\w\\}])([A-Za-z])\\?_([A-Za-z0-9])(?![\w\\])")

_NUMBER = re.compile(r"(?<![^ (\[=])(-?)(\d+(?:\.\d+)?)(?:e([-+]\d{1,3}))?(?![\w-]|\.\d)")
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def one_line(text: str, limit: int = MAX_CHARACTERS) -> str:
    """The text on one line, cut at the limit, with control and direction characters replaced by their codes.

    >>> one_line("red\\x1b[31m\\n  text")
    'red[U+001B][31m text'
    """
    words = " ".join(unicodedata.normalize("NFC", text[: 4 * limit]).split())
    shown = "".join(letter if letter.isprintable() else code_point(letter) for letter in words)
    return shown if len(shown) <= limit and len(text) <= 4 * limit else shown[: limit - 1] + "…"


def code_point(letter: str) -> str:
    return f"[U+{ord(letter):04X}]"


def power_of_ten(exponent: int) -> str:
    return "10" + str(exponent).translate(_RAISED)


def typeset_numbers(text: str) -> str:
    """Numbers as Python prints them, with true minus signs and powers of ten.

    >>> typeset_numbers("slope -2.3 at 1e+60, in [-1.5e-07, 2], run-1e-05")
    'slope −2.3 at 10⁶⁰, in [−1.5×10⁻⁷, 2], run-1e-05'
    """

    def typeset(match: re.Match[str]) -> str:
        sign, digits, exponent = match.groups()
        size = f"{digits}×{power_of_ten(int(exponent))}".removeprefix("1×") if exponent else digits
        return "−" * len(sign) + size

    return _NUMBER.sub(typeset, text)


def sentence(text: str) -> str:
    """The text with a full stop, and a capital unless its first word may be a symbol or a name.

    >>> sentence("the slope is off"), sentence("α is off.")
    ('The slope is off.', 'α is off.')
    """
    text = typeset_numbers(one_line(text))
    if re.match(r"(a|[a-z]{2,}(-[a-z]+)*)([,:]? (?![=<>≤≥∈])|$)", text):
        text = text[0].upper() + text[1:]
    return text if not text or text[-1] in ".!?…" else text + "."
