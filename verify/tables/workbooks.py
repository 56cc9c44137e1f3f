"""Tables in binary files: xlsx workbooks and Parquet."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.tables.delimited import no_table
from slopecheck.verify.tables.layout import Grid, Row, filled_rows, find_header, to_grid
from slopecheck.verify.tables.records import as_cell, from_columns, require_size

MAX_UNPACKED_BYTES = 500 * 2**20


def _damaged(source: str, kind: str, error: Exception) -> InputError:
    cause = " ".join(str(error).split())[:100]
    return InputError(f"{source} is not a readable {kind} ({cause!r}): save it again, as that or as CSV")


def _require_unpacked_size(size: int, source: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{source} unpacks to over {MAX_UNPACKED_BYTES // 2**20} MiB: save only the rows you need")


def _rows(sheet: Any, source: str) -> list[Row]:
    sheet.reset_dimensions()  # some programs record them wrongly
    rows: list[Row] = []
    for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        require_size(number, max(1, len(values)), source)
        if values:
            rows.append((number, [as_cell(value) for value in values]))
    return filled_rows(rows)


def _sheets(content: bytes, source: str, wanted: str | None) -> Iterator[tuple[str, list[Row]]]:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _require_unpacked_size(sum(member.file_size for member in archive.infolist()), source)
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    titles = [sheet.title for sheet in book.worksheets]
    if wanted is not None and wanted not in titles:
        raise unknown_name("sheet", wanted, titles)
    for sheet in book.worksheets:
        if sheet.title == wanted or (wanted is None and sheet.sheet_state == "visible"):
            yield sheet.title, _rows(sheet, source)


def read_workbook(content: bytes, source: str, sheet: str | None) -> Grid:
    """The sheet that is named, or else the first with a table. A formula gives the value that was saved with it."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not used
            sheets = list(_sheets(content, source, sheet))
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML readers raise
        raise _damaged(source, "xlsx workbook", error) from error
    tables = [(title, rows, header) for title, rows in sheets if rows and (header := find_header(rows))]
    if not tables:
        raise no_table(source)
    title, rows, header = max(tables, key=lambda table: len(table[2].numeric) > 1)
    grid = to_grid(rows, header, source)
    if others := ", ".join(repr(other) for other, _, _ in tables if other != title):
        return replace(grid, notes=(*grid.notes, f"Read the sheet {title!r}, not {others}. --sheet picks another."))
    return grid


def read_parquet(content: bytes, source: str) -> Grid:
    """A field of a struct is named with dots, as in `config.N`."""
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        sizes = file.metadata
        require_size(sizes.num_rows, sizes.num_columns, source)
        _require_unpacked_size(sum(sizes.row_group(k).total_byte_size for k in range(sizes.num_row_groups)), source)
        table = file.read(use_threads=False).flatten().flatten()
        columns = [(name, column.to_pylist()) for name, column in zip(table.column_names, table.columns, strict=True)]
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise _damaged(source, "Parquet file", error) from error
    return from_columns(columns, source)
