"""The sizes at which to predict: given one by one, or as the rows of a table that may hold the outcomes too."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.fitting.law import Law
from slopecheck.verify.fitting.setup import read_size, read_sizes
from slopecheck.verify.tables.program import column_values
from slopecheck.verify.tables.runs import select_runs
from slopecheck.verify.tables.table import Table, as_table

MOST_TARGETS = 5000


@dataclass(frozen=True)
class Targets:
    places: list[dict[str, float]] = field(default_factory=list)
    measured: list[float | None] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _is_place(item: Any) -> bool:
    return isinstance(item, Mapping) and not any(np.ndim(value) for value in item.values())


def requests(predict: Any) -> list[Mapping[str, Any] | Table]:
    """Each is one set of sizes, or a table."""
    is_one = isinstance(predict, str | os.PathLike | Mapping) or not isinstance(predict, Iterable)
    is_frame = hasattr(predict, "columns") or hasattr(predict, "dtype")
    return [item if _is_place(item) else as_table(item) for item in ([predict] if is_one or is_frame else predict)]


def read_targets(predict: Any, law: Law, shared: Mapping[str, float], group: Mapping[str, str]) -> Targets:
    """Of a table that has the columns of `group`, only that group's rows count."""
    targets = Targets()
    for item in requests(predict):
        if isinstance(item, Table):
            _add_rows(targets, item, law, shared, group)
            continue
        given = dict(item)
        outcome = None if law.response_name in law.variables else given.pop(law.response_name, None)
        sizes = {**shared, **read_sizes(given, law)}
        if missing := [name for name in law.variables if name not in sizes]:
            example = ",".join(f"{name}=…" for name in law.variables)
            raise InputError(f"a prediction has no value of {missing[0]}: give every size, as in --predict {example}")
        targets.places.append({name: sizes[name] for name in law.variables})
        targets.measured.append(None if outcome is None else read_size(outcome, law.response_name))
    if len(targets.places) > MOST_TARGETS:
        raise InputError(f"{len(targets.places):,} predictions are asked for: ask for at most {MOST_TARGETS:,}")
    return targets


def _add_rows(targets: Targets, table: Table, law: Law, shared: Mapping[str, float], group: Mapping[str, str]) -> None:
    for name in filter(table.matches, group):
        kept = table.equal_to(name, group[name])
        table = table.take(k for k, position in enumerate(table.positions) if position in kept)
    if not table.rows:
        return
    needed = {name: law.columns[name] for name in law.variables if name not in shared}
    runs = select_runs(table, needed.values(), {})
    targets.notes.extend(f"{table.source}: {note}" for note in runs.warnings)
    outcomes = np.full(len(table.rows), np.nan)
    if all(table.matches(law.columns[name]) for name in law.response.names("column")):
        columns = {name: table.numbers(law.columns[name]) for name in law.response.names("column")}
        outcomes = column_values(law.response, columns)
    by_row = dict(zip(table.rows, outcomes.tolist(), strict=True))
    for k, row in enumerate(runs.rows.tolist()):
        sizes = {**shared, **{name: float(runs.values[column][k]) for name, column in needed.items()}}
        targets.places.append({name: sizes[name] for name in law.variables})
        targets.measured.append(by_row[row] if np.isfinite(by_row[row]) else None)
