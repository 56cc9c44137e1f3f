"""A sheet of estimates, such as a fit or a forecast: a few facts, tables of numbers, warnings and plots."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from slopecheck.verify.core.results import Plot
from slopecheck.verify.core.text import one_line

_NUMBER = r"(?:-?(?:[\d.]+(?:e-?\d+)?|inf)|nan)"
_NUMERIC = re.compile(rf"[+±]?{_NUMBER}%?|\[{_NUMBER}, {_NUMBER}\]")

Row = Sequence[str]


def is_numeric(cell: str) -> bool:
    """Whether the cell is a number or an interval, as `numbers` writes them."""
    return _NUMERIC.fullmatch(cell) is not None


@dataclass(frozen=True)
class SheetTable:
    """`alignment` has an l or an r for each column. Each section is a title, which may be empty, and its rows."""

    headings: Row
    alignment: str
    sections: Sequence[tuple[str, Sequence[Row]]]


@dataclass(frozen=True)
class Sheet:
    """Every string is plain text, which may be a user's."""

    title: str
    facts: Sequence[tuple[str, str]]
    tables: Sequence[SheetTable]
    warnings: Sequence[str]
    plots: Sequence[Plot]

    def __str__(self) -> str:
        lines = [f"{name:<10} {one_line(value)}" for name, value in self.facts]
        for table in self.tables:
            lines += _table_lines(table)
        lines += [""] * bool(self.warnings)
        return "\n".join([*lines, *(f"warning: {one_line(text)}" for text in self.warnings)])


def _table_lines(table: SheetTable) -> list[str]:
    every = [table.headings, *(row for _, rows in table.sections for row in rows)]
    widths = [max(len(one_line(cell, 60)) for cell in column) for column in zip(*every, strict=True)]

    def line(row: Row) -> str:
        cells = zip(row, table.alignment, widths, strict=True)
        return "".join(f"  {one_line(cell, 60):{'>' if side == 'r' else '<'}{width}}" for cell, side, width in cells)

    lines = ["", line(table.headings)]
    for index, (title, rows) in enumerate(table.sections):
        lines += [""] * bool(index) + [one_line(title)] * bool(title) + [line(row) for row in rows]
    return [text.rstrip() for text in lines]
