"""A table of runs, read as people save it."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable
from functools import reduce
from pathlib import Path
from typing import Any

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.text import one_line
from slopecheck.verify.tables import reduction
from slopecheck.verify.tables.cells import MARKS
from slopecheck.verify.tables.columns import Table
from slopecheck.verify.tables.delimited import no_table, read_delimited
from slopecheck.verify.tables.layout import Grid
from slopecheck.verify.tables.records import from_document, read_json
from slopecheck.verify.tables.selection import Columns, Where, listed, select, with_columns
from slopecheck.verify.tables.source import table_text, unpacked
from slopecheck.verify.tables.workbooks import read_parquet, read_workbook

__all__ = ["Table", "as_table", "read_table"]

MAX_FILES = 10_000
MAX_BYTES = 100 * 2**20
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_JSON_START = re.compile(r'\s*(?:(?:#|//)[^\n]*\n\s*){0,50}[\x1e]?(?:\{\s*["}\']|\[\s*[{\[\]])')


def _grid(content: bytes, source: str, sheet: str | None) -> Grid:
    if content.startswith(b"PK\x03\x04"):
        return read_workbook(content, source, sheet)
    if content.startswith(_OLD_EXCEL):
        raise InputError(f"{source} is an old or password-protected Excel file: save it as plain xlsx or CSV")
    if sheet is not None:
        raise InputError(f"{source} is not a workbook, so it has no sheet {sheet!r}: leave out --sheet")
    if content.startswith(b"PAR1") and b"\0" in content:
        return read_parquet(content, source)
    text = table_text(content, source)
    if not text.strip():
        raise InputError(f"{source} is empty: save the table again")
    return read_json(text, source) if _JSON_START.match(text) else read_delimited(text, source)


def _checked(table: Table) -> Table:
    if not (table.names and table.rows):
        raise no_table(table.source)
    return table


def read_table(
    path: Any,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    columns: Columns = (),
    where: Where = (),
    keep: str | Iterable[str] = (),
) -> Table:
    """Read CSV and other delimited text, JSON Lines, JSON, xlsx or Parquet. The content tells which, not the name.

    path:    a path, a list of paths or a pattern such as "logs/*.csv", or data that is in memory.
    sheet:   the sheet of a workbook.
    decimal: "." or ",", for a file that does not show which it uses.
    columns: new columns, such as {"C": "6*N*D"}.
    where:   conditions on the rows, such as ["N < 1e9", "dataset = c4"].
    keep:    rules that reduce the rows, such as "last by step per run". These three apply in this order.

    >>> log = {"run": list("aabb"), "step": [1, 2, 1, 2], "loss": [4.0, 3.0, 3.5, 2.0]}
    >>> read_table(log, columns={"bits": "loss*2"}, keep="last by step per run").numbers("bits").tolist()
    [6.0, 4.0]
    """
    if decimal is not None and decimal not in MARKS:
        raise InputError(f"the decimal mark is {decimal!r:.20}: give a point or a comma")
    tables = [_read_file(file, sheet, decimal) for file in _files(path)] or [_in_memory(path, decimal)]
    table = select(with_columns(tables[0] if len(tables) == 1 else reduction.stack(tables), columns), where)
    return reduce(reduction.keep, listed(keep), table)


def as_table(data: Any) -> Table:
    """A table from a path, a dictionary of columns, a list of records or a data frame.

    >>> as_table({"Model size": ["70M", "1.3B"]}).numbers("model_size").tolist()
    [70000000.0, 1300000000.0]
    """
    return data if isinstance(data, Table) else read_table(data)


def _files(data: Any) -> list[Path]:
    """Empty if the data is no path. A pattern is expanded here, since not every shell does it."""
    paths = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        return []
    files: list[str] = []
    for path in map(str, paths):
        is_pattern = "*" in path and "\0" not in path and not os.path.lexists(path)
        files += (is_pattern and sorted(glob.glob(path))) or [path]  # noqa: PTH207
    if len(files) > MAX_FILES:
        raise InputError(f"{len(files):,} files are given: join them into at most {MAX_FILES:,}")
    if twice := [file for file, count in Counter(map(os.path.normpath, files)).items() if count > 1]:
        raise InputError(f"{one_line(twice[0], 200)} is given twice, so its runs would count twice: give it once")
    return list(map(Path, files))


def _read_file(path: Path, sheet: str | None, decimal: str | None) -> Table:
    source = one_line(str(path), 200)
    content = unpacked(path, MAX_BYTES, "save only the rows and columns that you need")
    return _checked(Table(source, _grid(content, source, sheet), decimal))


def _in_memory(data: Any, decimal: str | None) -> Table:
    if isinstance(data, Table):
        return data
    for method in ("to_pydict", "to_dicts"):  # Arrow and Polars
        data = getattr(data, method)() if hasattr(data, method) else data
    if names := getattr(getattr(data, "dtype", None), "names", None):
        data = {name: data[name] for name in names}
    return _checked(Table("the data", from_document(data, "the data"), decimal))
