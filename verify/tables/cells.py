"""Numbers as people write them in a table: `1.3B`, `1,000,000`, `2,5`, `1.5×10^9`, `12%`."""

import math
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

Cell = str | float  # text, or a number that the file stored as one; an empty cell is ""

MARKS = (".", ",")
LONGEST_NUMBER = 400
_POWERS = {"": 0, "%": -2, "k": 3, "m": 6, "b": 9, "g": 9, "t": 12, "mn": 6, "bn": 9, "tn": 12}
_POWERS |= {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SPELLED = {"inf": math.inf, "infinity": math.inf, "∞": math.inf, "true": 1.0, "false": 0.0}
_SIGNS = str.maketrans("−–‐‑’", "----'")
_RAISED = re.compile("[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_WRAPPED = re.compile(r"""=?"(.*)"|'(.*?)'?|(?:tensor|(?:np\.)?float\d\d)\(([^,]*)(?:, \w+=.*)?\)""")
_NO_VALUE = re.compile(r"\D*|#div/0!|-?1\.#(inf|ind|qnan)\d*|err:\d+")
_MISSING = re.compile(r"|-?nan|n/?a|<na>|null|none|-+|—|\?|#.*[!?]|#n/a")


def _grammar(mark: str) -> re.Pattern[str]:
    other = "," if mark == "." else r"\."
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{other} '_]\d{{3}})+|[1-9]\d?(?:{other}\d\d)+{other}\d{{3}}"
    power = r"[ed](?P<e>[-+]?\d{1,4})| ?[x×*·] ?10(?:\^|\*\*)[({]?(?P<ten>[-+]?\d{1,4})[)}]?"
    return re.compile(
        rf"(?P<sign>[-+]?) ?(?=[{mark}]?\d)(?P<whole>{whole})(?:[{mark}](?P<part>\d*))?(?:{power})?"
        rf" ?(?P<suffix>{'|'.join(_POWERS)})",
        re.ASCII,
    )


_GRAMMARS = {mark: _grammar(mark) for mark in MARKS}


def _plain(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _RAISED.sub(r"^\g<0>", text)).translate(_SIGNS)
    text = text.strip().lower()
    if wrapped := _WRAPPED.fullmatch(text):
        text = "".join(filter(None, wrapped.groups()))
    return re.sub(r"^10(?=\^|\*\*)", "1x10", text)


def _digits(text: str, mark: str) -> str | None:
    """The number as Python writes one."""
    if not (match := _GRAMMARS[mark].fullmatch(text)):
        return None
    power = int(match["e"] or match["ten"] or 0) + _POWERS[match["suffix"]]
    return f"{match['sign']}0{re.sub('[^0-9]', '', match['whole'])}.{match['part'] or ''}e{power}"


def exact_readings(cell: str) -> list[Decimal]:
    """The cell's distinct values with no rounding: first with a decimal point, then with a decimal comma.

    >>> [list(map(float, exact_readings(cell))) for cell in ("1.5k", "2,5", "1,234", "1.2.3")]
    [[1500.0], [2.5], [1234.0, 1.234], []]
    """
    if cell.isascii() and cell.isdigit():
        return [Decimal(cell)]
    written = [_digits(_plain(cell), mark) for mark in MARKS if len(cell) <= LONGEST_NUMBER]
    found = list(dict.fromkeys(map(Decimal, filter(None, written))))
    return sorted(found, key=abs)[:1] if "e" in cell.lower() else found  # nobody groups the digits before an exponent


def read_cell(cell: Cell, mark: str = ".") -> float | None:
    """The number in a cell whose decimal mark is `mark`. NaN if it has no digits, and None if it is unreadable.

    >>> read_cell("1.3B"), read_cell("1,000,000"), read_cell("1.234,5", ","), read_cell("diverged"), read_cell("1.2.3")
    (1300000000.0, 1000000.0, 1234.5, nan, None)
    """
    if not isinstance(cell, str):
        try:
            return float(cell)
        except OverflowError:
            return math.inf if cell > 0 else -math.inf
    if len(cell) > LONGEST_NUMBER:
        return None
    if mark == "." and "_" not in cell:
        try:
            return float(cell)
        except ValueError:
            pass
    text = _plain(cell)
    if digits := _digits(text, mark):
        return float(digits)  # one rounding, so that 1.3B and 1300000000 are the same float
    if (word := text.lstrip("+-")) in _SPELLED:
        return -_SPELLED[word] if text.startswith("-") else _SPELLED[word]
    return math.nan if _NO_VALUE.fullmatch(text) else None


def is_number(cell: Cell) -> bool:
    """Whether the cell is a finite number under either decimal mark."""
    return any(value is not None and math.isfinite(value) for value in (read_cell(cell, mark) for mark in MARKS))


def is_missing(cell: Cell) -> bool:
    """Whether the cell is empty, or one of the usual ways to say so."""
    return _MISSING.fullmatch(cell.strip().lower()) is not None if isinstance(cell, str) else cell != cell


def decimal_evidence(cells: Iterable[Cell]) -> dict[str, str]:
    """For each decimal mark, a cell that can be read with it alone. Under "?", one that the two read differently.

    >>> decimal_evidence(["12", "0,5", "1,234"])
    {',': '0,5', '?': '1,234'}
    """
    found: dict[str, str] = {}
    for cell in cells:
        if not isinstance(cell, str) or not (
            "," in cell or ("." in cell and not ("." in found and cell.count(".") == 1))
        ):
            continue
        point, comma = (read_cell(cell, mark) for mark in MARKS)
        if (point is None) != (comma is None):
            found.setdefault("," if point is None else ".", cell)
        elif point is not None and point != comma and not math.isnan(point):
            found.setdefault("?", cell)
    return found
