"""Several tables as one, one table as several, and the rows of each run reduced to one."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.tables.cells import Cell, is_missing, read_cell
from slopecheck.verify.tables.columns import Table
from slopecheck.verify.tables.layout import Grid
from slopecheck.verify.tables.program import Floats
from slopecheck.verify.tables.records import require_size

MOST_GROUPS = 100
BUDGET_GAP = 1.1  # the ratio between neighbouring costs at which a new budget starts
BUDGET_WIDTH = 1.35
SIZES_EACH_SIDE = 3

RULES = (
    "'lowest loss per N, D', 'highest accuracy per run', 'last by step per run', "
    "'mean loss of last 5 by step per run' or 'minimum of loss over N per C'"
)
_PER = r"(?: per (?P<per>.+))?"
_BY = r"(?: by (?P<by>.+?))?"
_EXTREME = re.compile(rf"(?P<end>lowest|highest) (?P<y>.+?){_PER}", re.IGNORECASE)
_LAST = re.compile(rf"last(?: (?!by |per |\d+\b)(?P<y>.+?))?{_BY}{_PER}", re.IGNORECASE)
_MEAN = re.compile(rf"mean (?P<y>.+?)(?: of (?:the )?last (?P<count>[1-9]\d{{0,8}}){_BY})?{_PER}", re.IGNORECASE)
_VERTEX = re.compile(r"minimum (?:of )?(?P<y>.+?) over (?P<x>.+?) per (?P<per>.+)", re.IGNORECASE)


def stack(tables: Sequence[Table]) -> Table:
    """One below the other, with a column `file`. Each keeps its own decimal mark and its own spelling of the names."""
    import pandas

    stems = [Path(table.source).stem for table in tables]
    labels = stems if len(set(stems)) == len(stems) else [table.source for table in tables]
    frames, files, notes, offset = [], [], [], 0
    spellings: dict[str, str] = {}
    for table, label in zip(tables, labels, strict=True):
        columns: dict[str, Any] = {"file": label}
        for name in dict.fromkeys(table.names):
            known = spellings.setdefault(name.casefold(), name)
            columns[name if known in table.names else known], note = _portable(table, name)
            notes.append(note)
        frames.append(pandas.DataFrame(columns, index=np.array(table.rows) + offset, dtype=object))
        notes += [f"{table.source}: {note}" for note in table.grid.notes]
        files.append((offset, table.source))
        offset += max(table.rows)
    source = ", ".join(table.source for table in tables[:3]) + f" and {len(tables) - 3} more" * (len(tables) > 3)
    require_size(sum(map(len, frames)), len(spellings), source)
    names = list(dict.fromkeys(name for frame in frames for name in frame))
    whole = pandas.concat([frame.reindex(columns=names, fill_value="") for frame in frames])
    cells = tuple(whole[name].tolist() for name in names)
    grid = Grid(tuple(names), cells, whole.index.tolist(), tuple(filter(None, notes)), files=tuple(files))
    return Table(source, grid, ".")


def _portable(table: Table, name: str) -> tuple[list[Cell], str]:
    """The cells as they would be with a decimal point. What cannot be read fails later, if the column is used."""
    try:
        cells, (mark, note) = table.cells(name), table.decimal_mark(name)
    except InputError as error:
        return [f"unclear ({error})"] * len(table.rows), ""
    if mark == ".":
        return cells, note
    numbers = [read_cell(cell, mark) for cell in cells]
    return [old if new is None or new != new else new for old, new in zip(cells, numbers, strict=True)], note


def labels(table: Table, name: str) -> list[Cell]:
    """The cells as labels: 1e9 and 1B are one, and so are all the ways to write that there is none."""
    cells, mark = table.cells(name), table.decimal_mark(name)[0]
    meaning: dict[Cell, Cell] = {}
    for cell in set(cells):
        number = read_cell(cell, mark)
        is_exact = number is not None and abs(number) < np.inf and (abs(number) < 2**53 or not str(cell).isdigit())
        meaning[cell] = number if is_exact and number is not None else _plain(cell)
    return [meaning.get(cell, "") for cell in cells]


def _plain(cell: Cell) -> str:
    return "" if is_missing(cell) else " ".join(unicodedata.normalize("NFKC", str(cell)).split())


def _doubtful_labels(table: Table, names: Sequence[str]) -> Iterator[str]:
    """Labels that differ only in case or in a last mark may be one, mistyped. Ids may also differ so."""
    for name in names:
        found = labels(table, name)
        if empty := [row for row, label in zip(table.rows, found, strict=True) if label == ""]:
            yield f"{name} is empty in {table.grid.list_rows(empty)}, and that was taken for a label like any other."
        seen: dict[str, str] = {}
        for label in sorted(each for each in set(found) if isinstance(each, str)):
            if (other := seen.setdefault(label.casefold().rstrip(".,;"), label)) != label:
                yield f"{name} has both {other!r:.40} and {label!r:.40}, which were taken for different groups."
                break


def _names(text: str | None, table: Table) -> list[str]:
    parts = [text] if text and table.matches(text) else re.findall(r"(?:`[^`]*`|[^,`])+", text or "")
    return [table.column_name(part.strip().strip("`")) for part in parts]


def _group_numbers(table: Table, names: Sequence[str]) -> Any:
    """Groups are numbered as they first appear."""
    import pandas

    frame = pandas.DataFrame(
        {"": 0} | {name: labels(table, name) for name in names}, range(len(table.rows)), dtype=object
    )
    return frame.groupby(list(frame), sort=False).ngroup().to_numpy()


def split(table: Table, by: Sequence[str]) -> list[tuple[dict[str, str], Table]]:
    """The rows of each group, with the group's labels."""
    if not (names := [name for text in by for name in _names(text, table)]):
        return [({}, table)]
    numbers, cells = _group_numbers(table, names), {name: table.cells(name) for name in names}
    if numbers.max() >= MOST_GROUPS:
        raise InputError(f"{', '.join(names)} makes {numbers.max() + 1:,} groups: choose at most {MOST_GROUPS}")
    table = table.noting(*_doubtful_labels(table, names))
    members = [np.flatnonzero(numbers == number) for number in range(numbers.max() + 1)]
    return [({name: _shown(cells[name][rows[0]]) for name in names}, table.take(rows)) for rows in members]


def _shown(cell: Cell) -> str:
    return f"{cell:.12g}" if isinstance(cell, float) else str(cell)


def is_minimum_rule(rule: str) -> bool:
    return _VERTEX.fullmatch(" ".join(rule.split())) is not None


def keep(table: Table, rule: str) -> Table:
    """One row for each group, by a rule such as "last by step per run"."""
    import pandas

    text = " ".join(rule.split())
    if found := _VERTEX.fullmatch(text):
        y, x = (table.column_name(found[part].strip("`")) for part in "yx")
        return _curve_minima(table, y, x, found["per"])
    if not (found := _EXTREME.fullmatch(text) or _LAST.fullmatch(text) or _MEAN.fullmatch(text)):
        raise InputError(f"the rule {rule!r:.80} cannot be read: write it like {RULES}")
    parts = found.groupdict()
    measured, per = _names(parts["y"], table), _names(parts["per"], table)
    order = (measured if parts.get("end") else _names(parts.get("by"), table))[:1]
    table = table.noting(*_doubtful_labels(table, per))
    frame = pandas.DataFrame({"group": _group_numbers(table, per)})
    frame["order"] = table.numbers(order[0]) if order else np.arange(len(frame))
    frame["order"] *= -1 if parts.get("end", "").lower() == "lowest" else 1
    # A log leaves a cell empty where it did not measure. A NaN was measured, and so it counts.
    filled = np.all([[cell != "" for cell in table.cells(name)] for name in measured], axis=0)
    usable = frame[filled & frame["order"].notna()].sort_values("order", kind="stable")
    if usable.empty:
        raise InputError(f"no row of {table.source} has the numbers that {text!r:.80} needs: check its columns")
    count = int(parts.get("count") or len(frame)) if found.re is _MEAN else 1
    tail = usable.groupby("group").tail(count)
    last = tail.groupby("group").tail(1).sort_values("group")
    reduced = table.take(last.index).noting(*(table.decimal_mark(name)[1] for name in (*measured, *order)))
    for name in measured if found.re is _MEAN else ():
        values = pandas.Series(table.numbers(name)[tail.index]).groupby(tail["group"].to_numpy())
        reduced = reduced.with_column(name, values.mean().where(values.count() == values.size()).tolist())
    if len(lost := frame.index[~frame["group"].isin(last["group"])]):
        rows = table.grid.list_rows(np.array(table.rows)[lost].tolist())
        reduced = reduced.noting(f"Left out {rows}: their group has no number for {text}.")
    return reduced


def _curve_minima(table: Table, y: str, x: str, per: str) -> Table:
    """The vertex of each curve. Other columns of positive numbers are interpolated there, in logarithms."""
    *others, budget = _names(per, table)
    costs, sizes, heights = (table.numbers(name) for name in (budget, x, y))
    usable = (costs > 0) & (sizes > 0) & np.isfinite(costs * sizes * heights)
    rows, groups = np.array(table.rows), _group_numbers(table, others)
    notes = [f"Left out {table.grid.list_rows(rows[~usable].tolist())}: {budget}, {x} or {y} is not usable."]
    notes = notes * (not usable.all())
    order = np.flatnonzero(usable)[np.lexsort((costs[usable], groups[usable]))]
    starts = (np.diff(np.log(costs[order])) > np.log(BUDGET_GAP)) | (np.diff(groups[order]) != 0)
    found = []
    for curve in np.split(order, np.flatnonzero(starts) + 1) if len(order) else ():
        if costs[curve[-1]] > BUDGET_WIDTH * costs[curve[0]]:
            span = f"from {costs[curve[0]]:.3g} to {costs[curve[-1]]:.3g}"
            raise InputError(f"{budget} runs {span} with no gap, so it shows no fixed budgets: give a column that does")
        curve = curve[np.argsort(sizes[curve], kind="stable")]
        if vertex := _vertex(np.log(sizes[curve]), heights[curve]):
            found.append((curve, *vertex))
        else:
            notes.append(f"Left out {budget} = {costs[curve[0]]:.3g}: {y} has no minimum inside its range of {x}.")
    if not found:
        raise InputError(f"no curve of {table.source} has a minimum of {y}: give 3 or more {x} for each {budget}")
    reduced = table.take([curve[np.argmin(heights[curve])] for curve, _, _ in found]).noting(*notes)
    for name in dict.fromkeys(table.names) if len(set(table.names)) == len(table.names) else (x, budget):
        values = np.array([cell if isinstance(cell, float) else np.nan for cell in _numbers_in(table, name)])
        if name not in others and all((values[curve] > 0).all() for curve, _, _ in found):
            at = [np.interp(place, np.log(sizes[curve]), np.log(values[curve])) for curve, place, _ in found]
            reduced = reduced.with_column(name, np.exp(at).tolist())
    exact = [float(np.median(costs[curve])) for curve, _, _ in found]
    return reduced.with_column(budget, exact).with_column(y, [lowest for _, _, lowest in found])


def _numbers_in(table: Table, name: str) -> list[Cell]:
    try:
        return labels(table, name)
    except InputError:  # a column that is not used may be unreadable
        return [""] * len(table.rows)


def _vertex(t: Floats, y: Floats) -> tuple[float, float] | None:
    """Of a parabola through the sizes near the lowest run. Far sizes would bias it, as the curve is lopsided."""
    levels, index = np.unique(t, return_inverse=True)
    lowest = np.argmin(np.bincount(index, y) / np.bincount(index))
    if not 0 < lowest < len(levels) - 1:
        return None
    near = np.abs(index - lowest) <= min(SIZES_EACH_SIDE, lowest + 1, len(levels) - lowest)
    bend, tilt, height = np.polyfit(t[near] - levels[lowest], y[near], 2)
    if bend <= 0 or not t[near][0] < (place := levels[lowest] - tilt / (2 * bend)) < t[near][-1]:
        return None
    return float(place), float(height - tilt**2 / (4 * bend))
