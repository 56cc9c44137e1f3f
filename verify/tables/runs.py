"""The usable rows of a table, with an account of every row that is left out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Record
from slopecheck.verify.core.text import one_line
from slopecheck.verify.tables.layout import list_rows
from slopecheck.verify.tables.table import Table


class LeftOut(Record):
    """A row, numbered as in the file, and why it was not used."""

    row: int
    reason: str


@dataclass(frozen=True)
class Runs:
    """Columns of finite numbers, under the names that they were asked for by. `groups` numbers the labels from 0."""

    source: str
    rows: NDArray[np.intp]
    values: Mapping[str, NDArray[np.float64]]
    groups: NDArray[np.intp] | None = None
    left_out: tuple[LeftOut, ...] = ()
    notes: tuple[str, ...] = ()

    def without(self, bad: NDArray[np.bool_], reason: str | Sequence[str]) -> "Runs":
        """Leave rows out, for one reason or for one each."""
        reasons = [reason] * int(bad.sum()) if isinstance(reason, str) else reason
        dropped = [LeftOut(row=row, reason=why) for row, why in zip(self.rows[bad].tolist(), reasons, strict=True)]
        left_out = tuple(sorted([*self.left_out, *dropped], key=lambda entry: entry.row))
        if bad.all():
            raise InputError(f"no row of {self.source} can be used: mend them. {' '.join(_accounts(left_out)[:3])}")
        values = {name: column[~bad] for name, column in self.values.items()}
        groups = None if self.groups is None else np.unique(self.groups[~bad], return_inverse=True)[1]
        return Runs(self.source, self.rows[~bad], values, groups, left_out, self.notes)

    @property
    def warnings(self) -> list[str]:
        return [*self.notes, *_accounts(self.left_out)]

    def listed(self, chosen: NDArray[np.bool_]) -> str:
        return list_rows(sorted(self.rows[chosen].tolist()))

    def in_order(self) -> "Runs":
        """Sorted by value, so that what is drawn at random does not depend on the order of the file's rows."""
        order = np.lexsort(list(self.values.values()))
        groups = None
        if self.groups is not None:
            first = np.unique(self.groups[order], return_index=True)[1]
            groups = np.argsort(np.argsort(first))[self.groups[order]]
        values = {name: column[order] for name, column in self.values.items()}
        return replace(self, rows=self.rows[order], values=values, groups=groups)


def _accounts(left_out: Iterable[LeftOut]) -> list[str]:
    rows: dict[str, list[int]] = {}
    for entry in left_out:
        rows.setdefault(entry.reason, []).append(entry.row)
    accounts = [f"Left out {list_rows(numbers)}: {reason}." for reason, numbers in rows.items()]
    if rest := sorted(row for numbers in list(rows.values())[20:] for row in numbers):
        return [*accounts[:20], f"Left out {list_rows(rest)}, for other reasons."]
    return accounts


def _shown(cell: Any) -> str:
    return "empty" if cell == "" else "NaN" if str(cell).lower() == "nan" else one_line(str(cell), 30)


def select_runs(table: Table, columns: Iterable[str], where: Mapping[str, Any], groups: str | None = None) -> Runs:
    """The rows that meet `where`, less those with no finite number in one of `columns` or no label in `groups`."""
    table = table.where(where)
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
    notes = (*table.grid.notes, *filter(None, (table.decimal_mark(name)[1] for name in values)))
    runs = Runs(table.source, np.array(table.rows, dtype=np.intp), values, labels, notes=notes)
    bad = np.isin(np.arange(len(table.rows)), list(problems))
    return runs.without(bad, [problems[index] for index in sorted(problems)])
