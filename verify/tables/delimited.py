"""Tables as text: CSV, TSV, semicolons, Markdown, or columns lined up with spaces."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.files import decode_text
from slopecheck.verify.tables.layout import SAMPLE, Grid, Header, Row, filled_rows, find_header, to_grid

DELIMITERS = "\t;|, "  # rarer marks first, since a comma or a space may be part of a number
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_BINARY = re.compile(r"[\x01-\x08\x0e-\x19]")
_WORD = re.compile(r'"([^"]*)"|(\S+)')


def _wide_encoding(content: bytes) -> str | None:
    """By the byte-order mark, or else by the zero bytes that UTF-16 puts beside each ASCII letter."""
    even, odd = content[0:200:2].count(0), content[1:200:2].count(0)
    unmarked = None if 4 * max(even, odd) <= len(content[:200]) else "utf-16-be" if even > odd else "utf-16-le"
    return next((name for mark, name in _BYTE_ORDER_MARKS.items() if content.startswith(mark)), unmarked)


def decode(content: bytes, source: str) -> str:
    """The text, with plain line ends, and without NULs or a code fence round it."""
    wide = _wide_encoding(content)
    text = content.decode(wide, errors="replace") if wide else decode_text(content.replace(b"\0", b""), Path(source))
    if len(_BINARY.findall(text[:2000])) > 5:
        raise InputError(f"{source} is not a table that can be read: save it as CSV, JSON Lines, xlsx or Parquet")
    text = re.sub(r"\r{0,2}\n|\r", "\n", text.rstrip("\x1a").replace("\0", "").replace("\ufeff", ""))
    if not text.strip():
        raise InputError(f"{source} is empty: save the table again")
    return re.sub(r"(?m)^```\w*$", "", text)


def _split(text: str, delimiter: str) -> Iterator[Row]:
    if delimiter == " ":
        for number, line in enumerate(io.StringIO(text), start=1):
            yield number, [quoted or bare for quoted, bare in _WORD.findall(line)]
        return
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    number = 1
    for cells in reader:
        yield number, [cell.strip() for cell in cells]
        number = reader.line_num + 1


def _try(text: str, delimiter: str) -> Header | None:
    try:
        rows = filled_rows(list(islice((row for row in _split(text, delimiter) if any(row[1])), SAMPLE)))
    except csv.Error:
        return None
    return find_header(rows) if rows else None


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
        rows = filled_rows(list(_split(text, delimiter)))
    except csv.Error:
        raise InputError(f"{source} has a cell of over 131,072 characters: look for a quote left open") from None
    if '"' in text:
        _check_quotes(rows, len(headers[delimiter].names), delimiter, source)
    return to_grid(rows, headers[delimiter], source, delimiter)


def no_table(source: str) -> InputError:
    return InputError(f"{source} has no header with numbers below it: give a row of column names, then one row a run")
