"""The usable rows of a table, with an account of every row that is left out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Record
from slopecheck.verify.core.text import one_line
from slopecheck.verify.tables.layout import origin
from slopecheck.verify.tables.selection import Where, select
from slopecheck.verify.tables.table import Table


class LeftOut(Record):
    """A row, numbered as in the file, and why it was not used. With several files, the reason names the row's own."""

    row: int
    reason: str


@dataclass(frozen=True)
class Runs:
    """Columns of finite numbers, under the names that they were asked for by. `groups` numbers the labels from 0."""

    table: Table
    rows: NDArray[np.intp]
    values: Mapping[str, NDArray[np.float64]]
    groups: NDArray[np.intp] | None = None
    reasons: tuple[tuple[int, str], ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def source(self) -> str:
        return self.table.source

    @property
    def left_out(self) -> tuple[LeftOut, ...]:
        places = [(*origin(row, self.table.grid.files), reason) for row, reason in self.reasons]
        return tuple(LeftOut(row=row, reason=reason + f", in {file}" * bool(file)) for row, file, reason in places)

    def without(self, bad: NDArray[np.bool_], reason: str | Sequence[str]) -> "Runs":
        """Leave rows out, for one reason or for one each."""
        reasons = [reason] * int(bad.sum()) if isinstance(reason, str) else reason
        runs = replace(
            self, reasons=tuple(sorted([*self.reasons, *zip(self.rows[bad].tolist(), reasons, strict=True)]))
        )
        if bad.all():
            raise InputError(f"no row of {self.source} can be used: mend them. {' '.join(runs._accounts()[:3])}")
        values = {name: column[~bad] for name, column in self.values.items()}
        groups = None if self.groups is None else np.unique(self.groups[~bad], return_inverse=True)[1]
        return replace(runs, rows=self.rows[~bad], values=values, groups=groups)

    @property
    def warnings(self) -> list[str]:
        return [*self.notes, *self._accounts()]

    def _accounts(self) -> list[str]:
        rows: dict[str, list[int]] = {}
        for row, reason in self.reasons:
            rows.setdefault(reason, []).append(row)
        accounts = [f"Left out {self.table.grid.list_rows(numbers)}: {reason}." for reason, numbers in rows.items()]
        if rest := sorted(row for numbers in list(rows.values())[20:] for row in numbers):
            return [*accounts[:20], f"Left out {self.table.grid.list_rows(rest)}, for other reasons."]
        return accounts

    def listed(self, chosen: NDArray[np.bool_]) -> str:
        return self.table.grid.list_rows(sorted(self.rows[chosen].tolist()))

    def numbered(self, chosen: NDArray[np.bool_]) -> tuple[int, ...]:
        """Each row's number in its own file."""
        return tuple(origin(row, self.table.grid.files)[0] for row in sorted(self.rows[chosen].tolist()))

    def in_order(self) -> "Runs":
        """Sorted by value, so that what is drawn at random does not depend on the order of the file's rows."""
        order = np.lexsort(list(self.values.values()))
        groups = None
        if self.groups is not None:
            first = np.unique(self.groups[order], return_index=True)[1]
            groups = np.argsort(np.argsort(first))[self.groups[order]]
        values = {name: column[order] for name, column in self.values.items()}
        return replace(self, rows=self.rows[order], values=values, groups=groups)


def _shown(cell: Any) -> str:
    return "empty" if cell == "" else "NaN" if str(cell).lower() == "nan" else one_line(str(cell), 30)


def select_runs(table: Table, columns: Iterable[str], where: Where, groups: str | None = None) -> Runs:
    """The rows that meet `where`, less those with no finite number in one of `columns` or no label in `groups`."""
    table = select(table, where)
    values = {name: table.numbers(name) for name in columns}
    problems: dict[int, str] = {}
    for name, numbers in values.items():
        cells = table.cells(name)
        for index in np.flatnonzero(~np.isfinite(numbers)).tolist():
            problems.setdefault(index, f"{name} is {_shown(cells[index])}")
    labels = None
    if groups is not None:
        numbering: dict[Any, int] = {}
        cells = table.cells(groups)
        labels = np.array([numbering.setdefault(cell, len(numbering)) for cell in cells], dtype=np.intp)
        problems = {k: f"{groups} is empty" for k, cell in enumerate(cells) if cell == "" or cell != cell} | problems
    notes = table.noting(*(table.decimal_mark(name)[1] for name in values)).grid.notes
    runs = Runs(table, np.array(table.rows, dtype=np.intp), values, labels, notes=notes)
    bad = np.isin(np.arange(len(table.rows)), list(problems))
    return runs.without(bad, [problems[index] for index in sorted(problems)])
