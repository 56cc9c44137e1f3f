"""A table's columns, found by name and turned into numbers when they are used."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.text import one_line
from slopecheck.verify.tables.cells import MARKS, Cell, decimal_evidence, is_missing, is_number, read_cell
from slopecheck.verify.tables.layout import SAMPLE, Grid
from slopecheck.verify.tables.records import as_cell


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
        return [self.grid.rows[k] for k in self.positions]

    @property
    def positions(self) -> Sequence[int]:
        """Where the chosen rows are in the grid."""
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
        return [column[k] for k in self.positions]

    def numbers(self, name: str) -> NDArray[np.float64]:
        """The column as floats. A cell with no digits, such as an empty one or `diverged`, is NaN."""
        mark, cells = self.decimal_mark(name)[0], self.cells(name)
        values = [read_cell(cell, mark) for cell in cells]
        if None in values:
            index = values.index(None)
            raise InputError(
                f"{self.source}, {self.grid.list_rows([self.rows[index]])}: {name!r} is {cells[index]!r:.200}, "
                f"which is not a number. Write it like 1{mark}5e9 or 1{mark}5B, or leave it empty"
            )
        return np.array(values, dtype=float)

    def holds_numbers(self, name: str) -> bool:
        column = self.grid.columns[self.grid.names.index(name)]
        return any(map(is_number, islice((cell for cell in column if cell != ""), SAMPLE)))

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

    def take(self, chosen: Iterable[int]) -> "Table":
        """These of the chosen rows, counted from 0."""
        positions = self.positions
        return replace(self, selection=[positions[k] for k in chosen])

    def noting(self, *notes: str) -> "Table":
        return replace(self, grid=replace(self.grid, notes=tuple(dict.fromkeys(filter(None, self.grid.notes + notes)))))

    def with_column(self, name: str, cells: Sequence[Cell]) -> "Table":
        """With these cells for the chosen rows, in a new column or in place of one with this very name."""
        column: list[Cell] = [""] * len(self.grid.rows)
        for position, cell in zip(self.positions, cells, strict=True):
            column[position] = cell
        kept = [pair for pair in zip(self.grid.names, self.grid.columns, strict=True) if pair[0] != name]
        names, columns = zip(*kept, (name, column), strict=True)
        return replace(self, grid=replace(self.grid, names=names, columns=columns))

    def where(self, conditions: Mapping[str, Any]) -> "Table":
        """The rows in which each column has the value given, or one of a list of values."""
        table = self
        for name, wanted in conditions.items():
            kept: set[int] = set()
            for value in map(as_cell, wanted if isinstance(wanted, list | tuple | set) else [wanted]):
                if not (found := table.equal_to(name, value)):
                    raise table._none_has(name, value)
                kept |= found
            table = replace(table, selection=[k for k in table.positions if k in kept])
        return table

    def equal_to(self, name: str, wanted: Cell) -> set[int]:
        """The positions that are equal as text or as a number, so that 1e9 finds 1B. Failing that, in another case."""
        column, number = self._column(name), read_cell(wanted)
        distinct = set(self.cells(name))
        found = {cell for cell in distinct if cell == wanted}
        if number is not None and not math.isnan(number):
            mark = self.decimal_mark(name)[0]
            found |= {cell for cell in distinct if read_cell(cell, mark) == number}
            # A computed column may miss a round number in its last digit.
            found |= {cell for cell in distinct if type(cell) is float and math.isclose(cell, number, rel_tol=1e-15)}
        found = found or {cell for cell in distinct if str(cell).casefold() == str(wanted).casefold()}
        return {k for k in self.positions if column[k] in found}

    def _none_has(self, name: str, wanted: Cell) -> InputError:
        shown = [repr(cell)[:40] for cell in dict.fromkeys(self.cells(name)) if not is_missing(cell)]
        held = ", ".join(shown[:12]) + ", …" * (len(shown) > 12)
        among = "" if self.selection is None else " that meets the other conditions"
        return InputError(f"no row of {self.source}{among} has {name!r} = {wanted!r:.60}: it holds {held or 'none'}")
