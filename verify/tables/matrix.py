"""A small matrix of exact numbers, from a JSON list of rows or from delimited text."""

import re
from fractions import Fraction
from pathlib import Path

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.settings import parse_number
from slopecheck.verify.tables.cells import MARKS, decimal_evidence, exact_readings
from slopecheck.verify.tables.delimited import read_rows, split_header
from slopecheck.verify.tables.layout import COMMENT, filled_width, numbers_the_rows
from slopecheck.verify.tables.source import exact_json, table_text, unpacked

MAX_BYTES = 4 * 2**20

Line = tuple[str, list[str]]  # where it is, and its cells


def read_matrix(path: Path) -> list[list[Fraction]]:
    """Read rows of equal length. Titles, a header, row labels, comments and empty lines are passed over."""
    text = table_text(unpacked(path, MAX_BYTES, "exact work needs a smaller matrix"), str(path))
    text = COMMENT.sub("", re.sub(r"(?m)^[ \t]*//", "# ", text))
    lines = _json_lines(text, path) if text.lstrip().startswith(("[", "{")) else _table_lines(text, path)
    if not lines or not lines[0][1]:
        raise InputError(f"{path} holds no row of numbers: give one row a line, with one column a coordinate")
    width = len(lines[0][1])
    for place, cells in lines:
        if len(cells) != width:
            raise InputError(f"{place} has {len(cells)} entries, but the first row has {width}: write zeros out")
    shown = decimal_evidence(cell for _, cells in lines for cell in cells).keys() & set(MARKS)
    return [[_entry(cell, place, shown) for cell in cells] for place, cells in lines]


def _entry(cell: str, place: str, shown: set[str]) -> Fraction:
    """The decimal mark that other cells show settles 1,234 and 1.234. If none does, the first is refused."""
    readings = exact_readings(cell)
    is_settled = len(readings) == 1 or (readings and len(shown) == 1)
    text = str(readings[-1 if "," in shown else 0]) if is_settled else cell
    value = parse_number(text.replace(",", ".") if "/" in text else text, f"an entry of {place}")
    if not isinstance(value, Fraction):
        raise InputError(f"an entry of {place} is infinite: give finite numbers")
    return value


def _json_lines(text: str, path: Path) -> list[Line]:
    rows = exact_json(text, str(path), "[[1, 0], [0, 1]]")
    if isinstance(rows, dict) and len(rows) == 1:
        (rows,) = rows.values()
    if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
        raise InputError(f"{path} is not a list of rows: write it like [[1, 0], [0, 1]]")
    return [(f"{path}, row {number}", [str(cell) for cell in row]) for number, row in enumerate(rows, start=1)]


def _looks_numeric(cell: str) -> bool:
    """Loosely, so that a mistyped number is reported and not taken for a heading."""
    return bool(re.match(r"[-+−(]?[.,]?\d|[-+]?(inf|nan)$", cell, re.IGNORECASE))


def _table_lines(text: str, path: Path) -> list[Line]:
    rows, _ = read_rows(text, deciding=slice(-1, None))  # a small matrix may have more titles than rows
    header, rows = split_header(rows, _is_data)
    lines = [(f"{path}, line {number}", cells) for number, cells in rows]
    width = max((len(cells) for _, cells in lines), default=0)
    used = [k for k in range(width) if any(cell for _, cells in lines for cell in cells[k : k + 1])]
    if not used:
        return []
    first = used[0] + _has_row_labels(header, [cells[used[0] :] for _, cells in lines], used[0])
    lines = [(place, cells[first : used[-1] + 1]) for place, cells in lines]
    numbers = [int(found[1]) for name in header if (found := re.fullmatch(r"\D*(\d{1,9})", name))]
    if len(numbers) == len(lines[0][1]) and numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        raise InputError(f"the columns of {path} are not numbered in order: give every coordinate, from the first")
    if not header and len(lines[0][1]) > 2 and lines[0][1] == [str(k) for k in range(len(lines[0][1]))]:
        raise InputError(f"{lines[0][0]} may be column numbers or data: delete it, or put a header of names above it")
    return lines


def _is_data(cells: list[str]) -> bool:
    """A header with an empty corner and the column numbers, as pandas writes it, is not."""
    if len(cells) > 1 and cells == ["", *map(str, range(len(cells) - 1))]:
        return False
    filled = [cell for cell in cells if cell]
    return 2 * sum(map(_looks_numeric, filled)) >= len(filled)


def _has_row_labels(header: list[str], rows: list[list[str]], offset: int) -> bool:
    if not any(_looks_numeric(cell) for cells in rows for cell in cells[:1]):
        return True
    width = offset + len(rows[0])
    if 0 < len(header) == width - 1 and all(re.fullmatch(r"[A-Za-z_]+\d+", name) for name in header):
        return numbers_the_rows([cells[:1] for cells in rows])  # R and pandas print no name above the row numbers
    corner = header[offset].casefold() if filled_width(header) in range(offset + 2, width + 1) else None
    return corner in ("", "unnamed: 0", "index", "row", "id", "sample", "feature")
