"""Where the table is in a grid of cells: under a title, among blank rows, or above a row of totals."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.tables.cells import Cell, is_missing, is_number

Row = tuple[int, Sequence[Cell]]  # its number in the file, and its cells
AnyRow = TypeVar("AnyRow", bound=Row)
Files = tuple[tuple[int, str], ...]  # of stacked files: what was added to the numbers of each one's rows, and its name

SAMPLE = 400  # the rows that decide the layout
MAX_COLUMNS = 5000
_RULE = re.compile(r"[-=:+|_ ]*")
COMMENT = re.compile(r"^[^\S\n]*#(?!N/A|[^\sa-z,;|]+[!?]).*", re.MULTILINE)  # a spreadsheet's #DIV/0! is data
_UNITS = re.compile(r"[(\[].*[)\]]|")
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|mean|average|avg|median):?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """Named columns of cells. `rows` numbers them as the file does."""

    names: tuple[str, ...]
    columns: tuple[Sequence[Cell], ...]
    rows: Sequence[int]
    notes: tuple[str, ...] = ()
    delimiter: str = ""
    files: Files = ()

    def list_rows(self, numbers: Sequence[int]) -> str:
        return list_rows(numbers, files=self.files)


@dataclass(frozen=True)
class Header:
    """The row of names, and how well the rows below it agree with it."""

    index: int
    names: tuple[str, ...]
    numeric: tuple[int, ...]
    agreement: float


def filled_rows(rows: Sequence[AnyRow]) -> list[AnyRow]:
    """Without blank rows and ruled lines."""
    return [row for row in rows if not all(isinstance(cell, str) and _RULE.fullmatch(cell) for cell in row[1])]


def filled_width(cells: Sequence[Cell]) -> int:
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1] != ""), 0)


def _is_name(cell: Cell) -> bool:
    return not (is_missing(cell) or is_number(cell))


def _names(cells: Sequence[Cell], width: int) -> tuple[str, ...]:
    """A header may start with a label that heads no column, as in `# x y` and NIST's `Data: y x`."""
    names = [" ".join(str(cell).replace("\ufeff", "").split()) for cell in cells[: filled_width(cells)]]
    if names[0] == "#" or names[0].endswith(":"):
        return tuple(names[1:] if len(names) > width else names)
    return (names[0].removeprefix("# "), *names[1:])


def find_header(rows: Sequence[Row]) -> Header | None:
    """The numeric columns are those of the commonest kind of row. The header is the row above that best names them."""
    sample = [cells[:MAX_COLUMNS] for _, cells in rows[: max(20, min(SAMPLE, 20_000 // len(rows[-1][1])))]]
    kinds = [tuple(k for k, cell in enumerate(cells) if is_number(cell)) for cells in sample]
    counts = Counter(filter(None, kinds))
    if not counts:
        return None
    numeric = max(counts, key=lambda kind: counts[kind] * len(kind))
    first = kinds.index(numeric)
    width = len(sample[first])

    def merit(index: int) -> tuple[int, ...]:
        names = _names(sample[index], width)
        named = sum(_is_name(name) for k in numeric for name in names[k : k + 1])
        is_units = all(_UNITS.fullmatch(name) for name in names)
        return named > 0, not is_units, named, len(names) <= width, sum(map(_is_name, names)), index

    index = max(range(first), key=merit, default=None)
    if index is None or not merit(index)[0]:
        return None
    names = _names(rows[index][1], width)
    below = sample[index + 1 :]
    agreement = sum(filled_width(cells) <= len(names) <= len(cells) for cells in below) / len(below)
    return Header(index, names, numeric, agreement)


def _why_not_data(cells: Sequence[Cell], header: Header, heading: Sequence[Cell], has_comments: bool) -> str:
    first = cells[0]
    if first == heading[0] and cells == heading:
        return "the header again"
    if has_comments and isinstance(first, str) and COMMENT.match(first) and not is_missing(first):
        return "a comment"
    return "a note" if len(cells) == 1 < len(header.names) and _is_name(first) else ""


def names_a_total(cell: Cell) -> bool:
    return _TOTAL.fullmatch(str(cell)) is not None


def numbers_the_rows(column: list[list[str]]) -> bool:
    """Whether the column, given as a slice of each row, counts up from 0 or from 1."""
    return any(column == [[str(k)] for k in range(first, first + len(column))] for first in (0, 1))


def _is_total(cells: Sequence[Cell]) -> bool:
    return names_a_total(next(cell for cell in cells if cell != ""))


def to_grid(rows: Sequence[Row], header: Header, source: str, delimiter: str = "") -> Grid:
    """The rows below the header. Any that is passed over is noted, unless it is blank."""
    body, width = list(rows[header.index + 1 :]), len(header.names)
    if all(_UNITS.fullmatch(str(cell)) and not re.search(r"\d", str(cell)) for cell in body[0][1]):
        del body[0]
    if width > MAX_COLUMNS:
        raise InputError(f"{source} has over {MAX_COLUMNS} columns: save only those that you need")
    skipped: dict[str, list[int]] = {}
    has_comments = 2 * sum(str(cells[0]).startswith("#") for _, cells in body) < len(body)
    kept: list[Row] = []
    named = set(filter(_is_name, header.names))
    for number, cells in body:
        if reason := _why_not_data(cells, header, rows[header.index][1], has_comments):
            skipped.setdefault(reason, []).append(number)
        elif cells[0] in named and sum(cell in named for cell in cells) > 1:
            raise InputError(f"{source}, row {number}, starts a table with other columns: keep one table a file")
        else:
            kept.append((number, cells))
    totals = [row for row in kept[-4:] if _is_total(row[1])]
    if totals and not any(_is_total(cells) for _, cells in kept[: -len(totals)]):
        skipped["a summary of the others"] = [number for number, _ in totals]
        kept = [row for row in kept if row not in totals]
    for number, cells in kept if delimiter else ():
        _check_width(cells, width, f"{source}, row {number},", delimiter)
    columns = tuple([cells[k] if k < len(cells) else "" for _, cells in kept] for k in range(width))
    notes = [f"Passed over {list_rows(numbers)}: {reason}." for reason, numbers in skipped.items()]
    if short := [number for number, cells in kept if delimiter and len(cells) < width]:
        notes.append(f"The header has more cells than {list_rows(short)}. The missing ones were taken to be the last.")
    return Grid(header.names, columns, [number for number, _ in kept], tuple(notes), delimiter)


def _check_width(cells: Sequence[Cell], width: int, place: str, delimiter: str) -> None:
    """Where blanks divide the cells, a row that is short does not show which of them it lacks."""
    if filled_width(cells) > width or (delimiter == " " and len(cells) < width):
        fixes = {
            ",": 'put quotes round a cell that holds a comma, as in "1,000", or save the file with tabs',
            " ": "write NaN for a missing value, and put quotes round a cell that holds a space",
        }
        fix = fixes.get(delimiter, "name every column")
        raise InputError(f"{place} has {filled_width(cells)} cells, but the header has {width}: {fix}")


def origin(number: int, files: Files) -> tuple[int, str]:
    """A row's number in its own file, and that file if there are several."""
    offset, name = files[bisect_left(files, number, key=lambda file: file[0]) - 1] if files else (0, "")
    return number - offset, name


def list_rows(numbers: Sequence[int], most: int = 12, files: Files = ()) -> str:
    """Row numbers for a message.

    >>> list_rows([4]), list_rows([4, 7, 9], most=2), list_rows([4, 5, 12], files=((0, "a.csv"), (10, "b.csv")))
    ('row 4', 'rows 4, 7 and 1 more', 'rows 4, 5 of a.csv; row 2 of b.csv')
    """
    parts = []
    for name, places in groupby((origin(number, files) for number in numbers[:most]), key=lambda place: place[1]):
        rows = [str(row) for row, _ in places]
        parts.append(f"row{'s' * (len(rows) > 1)} {', '.join(rows)}" + f" of {name}" * bool(name))
    return "; ".join(parts) + f" and {len(numbers) - most} more" * (len(numbers) > most)
