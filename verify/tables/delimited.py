"""Tables as text: CSV, TSV, semicolons, Markdown, or columns lined up with spaces."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.tables.cells import is_number, read_cell
from slopecheck.verify.tables.layout import SAMPLE, Grid, Header, Row, filled_rows, filled_width, find_header, to_grid

DELIMITERS = "\t;|, "  # rarer marks first, since a comma or a space may be part of a number

TextRow = tuple[int, list[str]]  # its line number, and its cells
RowTest = Callable[[list[str]], bool]

MOST_ROW_NUMBER = 100_000  # a subset of R's rows keeps their old numbers
_COUNTER = re.compile(r"\b(steps?|epochs?|iter\w*|index|idx|id|i|k|t|no|nr|rank|row|run|seed|trial)\b|#")
_WORD = re.compile(r'"((?:[^"]|"")*)"|(\S+)')


def _split_line(line: str, delimiter: str) -> list[str]:
    """The cells of one line. A quotation mark that is not closed is a character like any other."""
    if delimiter == " ":
        return [quoted or bare for quoted, bare in _WORD.findall(line)]
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        cells = [re.sub(r'^\s*"(.*)"\s*$', r"\1", cell) for cell in line.split(delimiter)]
    return [cell.strip() for cell in cells]


def _split(text: str, delimiter: str) -> Iterator[Row]:
    if delimiter == " ":
        yield from enumerate((_split_line(line, " ") for line in io.StringIO(text)), start=1)
        return
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    number = 1
    for cells in reader:
        yield number, [cell.strip() for cell in cells]
        number = reader.line_num + 1


def _with_row_names(rows: list[Row], delimiter: str, text: str, source: str | None = None) -> list[Row]:
    """R's write.table starts each row with its name, and leaves that column out of the header. Give it a place.

    With a `source`, a table that may as well have a spare separator at the end of each row is refused.
    """
    widths = [len(cells) for _, cells in rows]
    start = next((k for k in range(len(rows), 0, -1) if widths[k - 1] != widths[-1]), 0)
    if not start or widths[start - 1] != widths[-1] - 1:
        return rows
    (number, header), body = rows[start - 1], [cells for _, cells in rows[start:]]
    names = [str(cells[0]) for cells in body]
    if any(map(is_number, header)) or len(set(names)) < len(names):
        return rows
    # A decimal comma, or a space in a cell, makes every row longer too. R quotes its names, which rules that out.
    lines = text.split("\n", rows[start][0])[number - 1 : rows[start][0]]
    is_quoted = all(line.startswith('"') for line in lines)
    has_decimal_commas = delimiter == "," and all(str(cells[-1]).isdigit() for cells in body)
    counts = [read_cell(name) for name in names] == list(range(1, len(names) + 1)) and not has_decimal_commas
    is_name = all(not is_number(name) or (name.isdigit() and int(name) <= MOST_ROW_NUMBER) for name in names)
    if any(filled_width(cells) > filled_width(header) for cells in body):
        is_named = is_quoted or counts or (delimiter in "\t;" and is_name)
    else:
        # R quotes a row's name even if it is a number, and quotes no other number.
        like_r = is_quoted and is_name and any(is_number(cell) and f'"{cell}"' not in lines[-1] for cell in body[0][1:])
        is_named = like_r and all(map(str.isdigit, names))
        counted = counts and not _COUNTER.search(str(header[0]).casefold().replace("_", " "))
        if source and not is_named and (like_r or counted):
            raise InputError(
                f"each row of {source} ends in an empty cell that the header lacks, so its first cell may be "
                f"{header[0]!r:.40} or one of R's row names: add a name at the header's start for row names, or else "
                "at its end"
            )
    return [*rows[: start - 1], (number, ["row.names", *header]), *rows[start:]] if is_named else rows


def _try(text: str, delimiter: str) -> Header | None:
    try:
        rows = filled_rows(list(islice((row for row in _split(text, delimiter) if any(row[1])), SAMPLE)))
    except csv.Error:
        return None
    return find_header(_with_row_names(rows, delimiter, text)) if rows else None


def _merit(header: Header) -> tuple[int, ...]:
    return len(header.names) > 1, header.agreement > 0.5, sum(k < len(header.names) for k in header.numeric)


def _check_quotes(rows: list[Row], width: int, delimiter: str, source: str) -> None:
    """A quote that is never closed would take whole rows into one cell."""
    for number, cells in rows:
        for cell in cells:
            if "\n" in str(cell) and any(line.count(delimiter) >= width - 1 > 0 for line in str(cell).split("\n")[1:]):
                raise InputError(f"{source}, row {number}, has a quote that takes in the rows below: close it")


def read_delimited(text: str, source: str) -> Grid:
    """The delimiter is the one under which the rows best agree with a header."""
    headers = {mark: header for mark in DELIMITERS if (mark in text or mark == ",") and (header := _try(text, mark))}
    if not headers:
        raise no_table(source)
    delimiter = max(headers, key=lambda mark: _merit(headers[mark]))
    try:
        rows = _with_row_names(filled_rows(list(_split(text, delimiter))), delimiter, text, source)
    except csv.Error:
        raise InputError(f"{source} has a cell of over 131,072 characters: look for a quote left open") from None
    if '"' in text:
        _check_quotes(rows, len(headers[delimiter].names), delimiter, source)
    return to_grid(rows, headers[delimiter], source, delimiter)


def read_rows(text: str, marks: str = DELIMITERS, deciding: slice = slice(None)) -> tuple[list[TextRow], str]:
    """The rows and the delimiter of a table that need have no header. Each row is one line.

    With no header to agree with, the delimiter is the first of `marks` that most of the `deciding` lines have.
    """
    lines = [(number, line) for number, line in enumerate(text.split("\n"), start=1) if line.strip()]
    sample = [line for _, line in lines[deciding]]
    delimiter = next((mark for mark in marks if 2 * sum(mark in line for line in sample) > len(sample)), " ")
    return filled_rows([(number, _split_line(line, delimiter)) for number, line in lines]), delimiter


def split_header(
    rows: list[TextRow], is_data: RowTest, is_header: RowTest | None = None
) -> tuple[list[str], list[TextRow]]:
    """The header, which may be empty, and the data. A header that is known by its names may follow a numeric title."""
    start = next((k for k, (_, cells) in enumerate(rows) if is_data(cells)), len(rows))
    for k, (_, cells) in enumerate(rows[: start + 8]):
        if is_header and is_header(cells):
            return cells, rows[k + 1 :]
    return rows[start - 1][1] if start else [], rows[start:]


def no_table(source: str) -> InputError:
    return InputError(f"{source} has no header with numbers below it: give a row of column names, then one row a run")
