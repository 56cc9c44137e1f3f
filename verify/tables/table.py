"""A table of runs, read as people save it."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.text import one_line
from slopecheck.verify.tables.cells import MARKS, Cell, decimal_evidence, is_missing, is_number, read_cell
from slopecheck.verify.tables.delimited import no_table, read_delimited
from slopecheck.verify.tables.layout import SAMPLE, Grid
from slopecheck.verify.tables.records import as_cell, from_document, read_json
from slopecheck.verify.tables.source import table_text, unpacked
from slopecheck.verify.tables.workbooks import read_parquet, read_workbook

MAX_BYTES = 100 * 2**20
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_JSON_START = re.compile(r'\s*(?:(?:#|//)[^\n]*\n\s*){0,50}[\x1e]?(?:\{\s*["}\']|\[\s*[{\[\]])')


def folded(name: str) -> str:
    """What is left of a name without its case, spaces and punctuation between words."""
    return re.sub(r"[\s_\-./\u200b]+", "", name).casefold()


@dataclass(frozen=True)
class Table:
    """Columns of cells, each turned into numbers only when it is used. `rows` are numbered as in the file."""

    source: str
    grid: Grid
    decimal: str | None = None
    selection: Sequence[int] | None = None

    def __repr__(self) -> str:
        return f"<table of {len(self.rows)} rows from {self.source}: {one_line(', '.join(self.names), 200)}>"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(filter(None, self.grid.names))

    @cached_property
    def rows(self) -> list[int]:
        return [self.grid.rows[k] for k in self._selected]

    @property
    def _selected(self) -> Sequence[int]:
        return range(len(self.grid.rows)) if self.selection is None else self.selection

    def matches(self, name: str) -> list[str]:
        """The columns of this name; failing that, of this name in another case or spacing, or after a prefix."""
        name = " ".join(name.split())
        return (
            [other for other in self.names if other == name]
            or [other for other in self.names if other.casefold() == name.casefold()]
            or [other for other in self.names if folded(other) == folded(name)]
            or [other for other in self.names if other.endswith((f".{name}", f"/{name}"))]
        )

    def column_name(self, name: str) -> str:
        """The one column that `name` stands for, as the file spells it."""
        found = self.matches(str(name))
        if not found:
            raise InputError(f"{self.source}: {one_line(str(unknown_name('column', str(name), self.names)), 600)}")
        if len(set(found)) > 1:
            raise InputError(f"{name!r} could be the column {found[0]!r} or {found[1]!r}: spell it as the file does")
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns named {found[0]!r}: rename all but one")
        return found[0]

    def cells(self, name: str) -> list[Cell]:
        column = self._column(name)
        return [column[k] for k in self._selected]

    def numbers(self, name: str) -> NDArray[np.float64]:
        """The column as floats. A cell with no digits, such as an empty one or `diverged`, is NaN."""
        mark, cells = self.decimal_mark(name)[0], self.cells(name)
        values = [read_cell(cell, mark) for cell in cells]
        if None in values:
            index = values.index(None)
            raise InputError(
                f"{self.source}, row {self.rows[index]}: {name!r} is {cells[index]!r:.60}, which is not a number. "
                f"Write it like 1{mark}5e9 or 1{mark}5B, or leave it empty"
            )
        return np.array(values, dtype=float)

    def holds_numbers(self, name: str) -> bool:
        return any(map(is_number, self.grid.columns[self.grid.names.index(name)][:SAMPLE]))

    def decimal_mark(self, name: str) -> tuple[str, str]:
        """The column's decimal mark, and a note if a cell such as 1,234 could have meant something else."""
        if self.decimal:
            return self.decimal, ""
        own = decimal_evidence(self._column(name))
        if own.keys() >= set(MARKS):
            raise InputError(
                f"the column {name!r} of {self.source} holds both {own['.']!r} and {own[',']!r}: use one decimal mark"
            )
        if own.keys() != {"?"}:
            return "," if "," in own else ".", ""
        cell = own["?"]
        mark = self._likely_mark(cell)
        if mark is None:
            raise InputError(
                f"{cell!r} in the column {name!r} of {self.source} could be {read_cell(cell, '.'):g} or "
                f"{read_cell(cell, ','):g}: give the decimal mark, as --decimal . or --decimal ,"
            )
        is_plain = "." in cell if mark == "." else "," in cell and self._marks_shown
        if is_plain or self._marks_shown == ["."]:
            return mark, ""
        return mark, f"Read {cell!r} in {name!r} as {read_cell(cell, mark):g}. --decimal sets the decimal mark."

    def _likely_mark(self, cell: str) -> str | None:
        """For a cell that could be read both ways: what the other columns show, or else what the delimiter implies."""
        shown, delimiter = self._marks_shown, self.grid.delimiter
        if "." in cell and "," not in shown:
            return "."
        if len(shown) == 1:  # 1.234 for a thousand is believed only where decimal commas are usual
            return shown[0] if "," in cell or delimiter in (";", "\t") else None
        if shown or delimiter not in (",", ";"):
            return None
        has_points = any("." in str(other) and is_number(other) for other in self._sample)
        return "." if delimiter == "," else None if has_points else ","

    @property
    def _sample(self) -> list[Cell]:
        return [cell for column in self.grid.columns for cell in column[:SAMPLE]]

    @cached_property
    def _marks_shown(self) -> list[str]:
        found = decimal_evidence(self._sample)
        return [mark for mark in MARKS if mark in found]

    def _column(self, name: str) -> Sequence[Cell]:
        return self.grid.columns[self.grid.names.index(self.column_name(name))]

    def where(self, conditions: Mapping[str, Any]) -> "Table":
        """The rows in which each column has the value given, or one of a list of values."""
        table = self
        for name, wanted in conditions.items():
            values = wanted if isinstance(wanted, list | tuple | set) else [wanted]
            kept = set().union(*(table._equal_to(name, as_cell(value)) for value in values))
            table = replace(table, selection=[k for k in table._selected if k in kept])
        return table

    def _equal_to(self, name: str, wanted: Cell) -> set[int]:
        """Equal as text or as a number, so that 1e9 finds 1B. Failing that, as text in another case."""
        column, number = self._column(name), read_cell(wanted)
        distinct = dict.fromkeys(self.cells(name))
        found = {cell for cell in distinct if cell == wanted}
        if number is not None and not math.isnan(number):
            mark = self.decimal_mark(name)[0]
            found |= {cell for cell in distinct if read_cell(cell, mark) == number}
        found = found or {cell for cell in distinct if str(cell).casefold() == str(wanted).casefold()}
        if not found:
            shown = [repr(cell)[:40] for cell in distinct if not is_missing(cell)]
            held = ", ".join(shown[:12]) + ", …" * (len(shown) > 12)
            among = "" if self.selection is None else " that meets the other conditions"
            raise InputError(f"no row of {self.source}{among} has {name!r} = {wanted!r:.60}: it holds {held or 'none'}")
        return {k for k in self._selected if column[k] in found}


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


def read_table(path: str | os.PathLike[str], *, sheet: str | None = None, decimal: str | None = None) -> Table:
    """Read CSV and other delimited text, JSON Lines, JSON, xlsx or Parquet. The content tells which, not the name.

    `sheet` picks a sheet of a workbook. `decimal` is "." or ",", for a file that does not show which it uses.
    """
    if decimal is not None and decimal not in MARKS:
        raise InputError(f"the decimal mark is {decimal!r:.20}: give a point or a comma")
    source = one_line(str(path), 200)
    content = unpacked(Path(path), MAX_BYTES, "save only the rows and columns that you need")
    return _checked(Table(source, _grid(content, source, sheet), decimal))


def as_table(data: Any) -> Table:
    """A table from a path, a dictionary of columns, a list of records or a data frame.

    >>> as_table({"Model size": ["70M", "1.3B"]}).numbers("model_size").tolist()
    [70000000.0, 1300000000.0]
    """
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read_table(data)
    for method in ("to_pydict", "to_dicts"):  # Arrow and Polars
        data = getattr(data, method)() if hasattr(data, method) else data
    if names := getattr(getattr(data, "dtype", None), "names", None):
        data = {name: data[name] for name in names}
    return _checked(Table("the data", from_document(data, "the data")))


def parse_conditions(conditions: Sequence[str] | None) -> dict[str, list[str]]:
    """Repeated `COLUMN=VALUE`. Values that are given for one column are alternatives."""
    parsed: dict[str, list[str]] = {}
    for condition in conditions or ():
        name, equals, value = (part.strip() for part in condition.partition("="))
        if not (name and equals) or name[-1] in "<>!":
            raise InputError(f"--where {condition!r} is not of the form COLUMN=VALUE: write it like dataset=c4")
        parsed.setdefault(name, []).append(value.removeprefix("=").strip())
    return parsed
