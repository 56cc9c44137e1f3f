"""Columns computed from others, and rows chosen by conditions."""

import math
import operator
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.theory.general.formulas.parser import parse_tree, typed_names
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.tables.cells import Cell, read_cell
from slopecheck.verify.tables.columns import Table
from slopecheck.verify.tables.program import Floats, Instruction, Program, column_values, compile_tree

# Values that columns must have, or conditions as text: "N < 1e9", "dataset = c4".
Where = Mapping[str, Any] | str | Iterable[str]
Columns = Mapping[str, str] | str | Iterable[str]

_COMPARISONS = {"<": operator.lt, "<=": operator.le, "≤": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARISONS |= {"≥": operator.ge, "=": operator.eq, "==": operator.eq}
_SIGN = re.compile(r"(<=|>=|!=|==|[<>=≤≥≠])(?=(?:[^`]*`[^`]*`)*[^`]*$)")
_ROUNDING = 1e-12


def listed(items: str | Iterable[str] | None) -> list[str]:
    """One text, or several."""
    texts = [items] if isinstance(items, str) else list(items or ())
    if wrong := [text for text in texts if not isinstance(text, str)]:
        raise InputError(f"{wrong[0]!r:.60} is not text: put it in quotes")
    return texts


def exact_column(name: str, table: Table) -> str | None:
    """The column of this very name, where α and alpha are one name."""
    found = [column for column in table.names if column == name]
    found = found or [column for column in table.names if canonical_name(column) == canonical_name(name)]
    return table.column_name(found[0]) if found else None


def column_formula(text: str, table: Table) -> tuple[Program, dict[str, str]]:
    """A formula in which every name is a column, and the column that each name stands for."""
    names = typed_names(text)
    columns = {name: exact_column(name, table) or table.column_name(name) for name in names}
    leaves = {name: Instruction("column", name=name) for name in names}
    return compile_tree(parse_tree(text, names), leaves, {}), columns


def _values(text: str, table: Table) -> Floats:
    """In each row, the value of a column, a number such as 1.3B, or a formula."""
    if table.matches(text.strip("`")):
        return table.numbers(text.strip("`"))
    if (number := read_cell(text)) is not None and not math.isnan(number):
        return np.full(len(table.rows), number)
    program, columns = column_formula(text, table)
    data = {name: table.numbers(column) for name, column in columns.items()}
    return column_values(program, {**data, "": np.empty(len(table.rows))})


def definitions(columns: Columns) -> list[tuple[str, str]]:
    """The name and formula of each new column."""
    if isinstance(columns, Mapping):
        return [(str(name), str(formula)) for name, formula in columns.items()]
    pairs = []
    for text in listed(columns):
        name, _, formula = (part.strip() for part in text.partition("="))
        if not (name and formula):
            raise InputError(f"the column {text!r:.60} is not of the form NAME=FORMULA: write it like C=6*N*D")
        pairs.append((name.strip("`"), formula))
    return pairs


def with_columns(table: Table, columns: Columns) -> Table:
    """Each formula may use the columns before it. A lone column is copied as it is, so that it can be renamed."""
    for name, formula in definitions(columns):
        cells: list[Cell]
        if table.matches(source := formula.strip("`")) and not table.holds_numbers(table.column_name(source)):
            cells = table.cells(source)
        else:
            cells = _values(formula, table).tolist()
        used = [source] if table.matches(source) else [each for each in typed_names(formula) if table.matches(each)]
        table = table.noting(*(table.decimal_mark(each)[1] for each in used)).with_column(name, cells)
    return table


def select(table: Table, where: Where) -> Table:
    """The rows that meet every condition. Values that are given for one column with = are alternatives."""
    equal: dict[str, Any] = {}
    others: list[str] = []
    if isinstance(where, Mapping):
        for name, wanted in where.items():
            if isinstance(wanted, str) and _SIGN.match(wanted) and wanted not in table.cells(name):
                others.append(f"`{name}` {wanted}")
            else:
                equal[name] = wanted
    for text in () if isinstance(where, Mapping) else listed(where):
        name, equals, value = (part.strip() for part in text.partition("="))
        names_a_column = table.matches(name.strip("`")) or not re.search(r"[-+*/^(<>!≤≥≠]", name)
        if name and equals and names_a_column:
            equal.setdefault(name.strip("`"), []).append(value.removeprefix("=").strip())
        else:
            others.append(text)
    table = table.where(equal)
    for text in others:
        table = _meeting(table, text)
    return table


def _meeting(table: Table, condition: str) -> Table:
    parts = [part.strip() for part in _SIGN.split(condition)]
    if len(parts) < 3 or not all(parts) or (len(parts) > 3 and not set(parts[1::2]) <= _COMPARISONS.keys()):
        raise InputError(f"the condition {condition!r:.60} cannot be read: write it like dataset=c4, N<1e9 or D/N>=20")
    if parts[1] in ("!=", "≠"):
        kept = ~np.isin(table.positions, list(table.equal_to(parts[0].strip("`"), parts[2])))
        if kept.all():
            table = table.noting(f"No row has {parts[0]} = {parts[2]}, so none was left out for that.")
    else:
        sides = np.array([_values(side, table) for side in parts[::2]])
        with np.errstate(invalid="ignore"):  # 6*N*D may miss a round budget in its last digit
            level = np.isclose(sides[:-1], sides[1:], rtol=_ROUNDING, atol=0)
        holds = [
            _COMPARISONS[sign](left, np.where(same, left, right))
            for left, sign, right, same in zip(sides, parts[1::2], sides[1:], level, strict=False)
        ]
        kept, unknown = np.all(holds, axis=0), np.isnan(sides).any(axis=0)
        if unknown.any():
            rows = table.grid.list_rows(np.array(table.rows)[unknown].tolist())
            table = table.noting(f"Left out {rows}: there is no number to test {condition} on.")
    if not kept.any():
        raise InputError(f"no row of {table.source} meets {condition!r:.60}, with the other conditions: loosen it")
    return replace(table, selection=np.array(table.positions)[kept].tolist())
