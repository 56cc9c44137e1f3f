"""Exact numbers from `--set name=value` and from parameter tables."""

import math
import numbers
import re
from collections.abc import Iterable
from fractions import Fraction

from slopecheck.verify.core.errors import InputError

Number = Fraction | float  # a float only for infinity

MAX_LENGTH = 200
MAX_POWER_OF_TEN = 300
_DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:e([+-]?\d+))?"
_NUMBER = re.compile(rf"[+-]?{_DECIMAL}(?:/{_DECIMAL})?")
_UNITS = {
    1: " s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hour hours",
    86400: "d day days",
}
_SECONDS = {unit: seconds for seconds, units in _UNITS.items() for unit in units.split(" ")}
_SPELLINGS = {"α1": "alpha1", "α₁": "alpha1", "α2": "alpha2", "α₂": "alpha2", "η": "eta"}


def parse_number(text: str, name: str = "the value") -> Number:
    """Read `0.3`, `3/10`, `1e9` or `inf` with no rounding.

    >>> parse_number("0.3"), parse_number("1e9"), parse_number("inf")
    (Fraction(3, 10), Fraction(1000000000, 1), inf)
    """
    if len(text) > MAX_LENGTH:
        raise InputError(f"{name} has {len(text)} characters: use at most {MAX_LENGTH}, as in 1e30")
    plain = re.sub(r"\s*/\s*", "/", text.strip().lower().replace("−", "-"))
    plain = re.sub(r"(?<=\d)_(?=\d)", "", plain)
    if plain in {"inf", "+inf", "infinity", "oo", "∞"}:
        return math.inf
    match = _NUMBER.fullmatch(plain)
    if not match:
        raise InputError(f"{name} is {text!r}, which is not a number: write it like 0.3, 3/10, 1e9 or inf")
    out_of_range = InputError(f"{name} is {text!r}: keep it between 1e-{MAX_POWER_OF_TEN} and 1e{MAX_POWER_OF_TEN}")
    if any(power and abs(int(power)) > MAX_POWER_OF_TEN for power in match.groups()):
        raise out_of_range
    numerator, _, denominator = plain.partition("/")
    if denominator and Fraction(denominator) == 0:
        raise InputError(f"{name} is {text!r}, which divides by zero: write inf for an unlimited size")
    value = Fraction(numerator) / Fraction(denominator or 1)
    if value and not Fraction(1, 10**MAX_POWER_OF_TEN) <= abs(value) <= 10**MAX_POWER_OF_TEN:
        raise out_of_range
    return value


def as_number(value: object, name: str) -> Number:
    """The exact number that a Python value stands for: the float 0.3 means 3/10."""
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return Fraction(int(value.numerator), int(value.denominator))
    return parse_number(str(value), name)


def parse_settings(assignments: Iterable[str] | None) -> dict[str, Number]:
    """Read repeated `name=value`. A later value of a name replaces an earlier one."""
    settings: dict[str, Number] = {}
    for assignment in assignments or ():
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise InputError(f"--set {assignment!r} is not of the form name=value: write it like --set alpha1=1/2")
        settings[_SPELLINGS.get(name, name)] = parse_number(text, name)
    return settings


def as_size(value: Number, name: str, *, unlimited: bool = False) -> int | float:
    """A whole number of at least 1, or infinity where that is allowed."""
    if unlimited and value == math.inf:
        return math.inf
    if value == math.inf or value < 1 or value != int(value):
        allowed = "a whole number of at least 1" + (", or inf" if unlimited else "")
        raise InputError(f"{name} is {show_number(value)}, but it is a size: set it to {allowed}")
    return int(value)


def parse_duration(text: str, name: str) -> float:
    """Seconds, from a number with a unit. A bare number is seconds.

    >>> parse_duration("90", "t"), parse_duration("10min", "t"), parse_duration("1.5 H", "t")
    (90.0, 600.0, 5400.0)
    """
    match = re.fullmatch(rf"({_DECIMAL})\s*(?P<unit>[a-z]*)", text.strip().lower()[:MAX_LENGTH])
    seconds = float(match[1]) * _SECONDS.get(match["unit"], math.nan) if match else math.nan
    if not 0 < seconds < math.inf:
        raise InputError(f"{name} is {text!r:.40}, which is not a length of time: write it like 90s, 10min or 2h")
    return seconds


def show_number(value: Number) -> str:
    """Text that `parse_number` reads back to the same value."""
    text = str(value)
    digits = text.rstrip("0")
    zeros = len(text) - len(digits)
    return f"{digits}e{zeros}" if zeros >= 6 and "/" not in text else text
