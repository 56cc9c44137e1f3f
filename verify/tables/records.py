"""Tables as records or columns: JSON Lines, JSON, and Python's lists, dictionaries and data frames."""

import json
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.tables.cells import Cell
from slopecheck.verify.tables.layout import MAX_COLUMNS, Grid

MAX_CELLS = 20_000_000
MAX_NESTING = 8
_CUT = object()
_SHAPE = 'give one object a run, like {"N": 1e8, "loss": 3.2}'


def as_cell(value: Any) -> Cell:
    """A typed value. Whole numbers stay exact, since they may be seeds."""
    if isinstance(value, str):
        return value.strip()
    if getattr(value, "ndim", None) == 0:  # a NumPy or torch scalar
        value = value.item()
    if isinstance(value, int | float):
        return value
    if isinstance(value, numbers.Real | Decimal):
        return float(value)
    return "" if value is None else str(value)[:100]


def require_size(rows: int, columns: int, source: str) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        limits = f"{MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
        raise InputError(f"{source} has over {limits}: save only the rows and columns that you need")


def from_columns(columns: Iterable[tuple[Any, Any]], source: str) -> Grid:
    """Rows are numbered from 1."""
    names, cells = [], []
    for name, values in columns:
        values = values.tolist() if hasattr(values, "tolist") else values
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise InputError(f"the column {str(name)!r:.60} of {source} is not a list: give one value a run")
        names.append(str(name).strip())
        cells.append([as_cell(value) for value in (values.values() if isinstance(values, Mapping) else values)])
        if len(cells[-1]) != len(cells[0]):
            lengths = f"{len(cells[0])} values of {names[0]!r:.60} and {len(cells[-1])} of {names[-1]!r:.60}"
            raise InputError(f"{source} has {lengths}: give one of each a run")
    return Grid(tuple(names), tuple(cells), range(1, len(cells[0]) + 1 if cells else 1))


def _flat(record: Mapping[Any, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Cell]]:
    for key, value in record.items():
        if isinstance(value, Mapping) and depth < MAX_NESTING:
            yield from _flat(value, f"{prefix}{key}.", depth + 1)
        else:
            yield f"{prefix}{key}".strip(), "[…]" if isinstance(value, Mapping | list) else as_cell(value)


def from_records(records: Sequence[tuple[int, Any]], source: str) -> Grid:
    """Numbered objects. A nested key is named with dots, as in `config.N`."""
    columns: dict[str, list[Cell]] = {}
    for index, (number, record) in enumerate(records):
        if not isinstance(record, Mapping):
            raise InputError(f"{source}, row {number}, is not an object: {_SHAPE}")
        for name, cell in _flat(record):
            if name not in columns:
                require_size(len(records), len(columns) + 1, source)
                columns[name] = [""] * len(records)
            columns[name][index] = cell
    return Grid(tuple(columns), tuple(columns.values()), [number for number, _ in records])


def from_document(document: Any, source: str) -> Grid:
    """A list of records, an object of columns, or an object that holds one list of records."""
    if not hasattr(document, "items"):
        if isinstance(document, str | bytes) or not isinstance(document, Iterable):
            raise InputError(f"{source} is not a table: give a path, a dictionary of columns or a data frame")
        return from_records(list(enumerate(document, start=1)), source)
    if isinstance(document, Mapping):
        lists = [value for value in document.values() if isinstance(value, list) and value]
        records = [value for value in lists if isinstance(value[0], Mapping)]
        if len(records) == 1:
            return from_document(records[0], source)
        names, rows = document.get("columns"), document.get("data")
        if isinstance(names, list) and isinstance(rows, list):  # as pandas and Weights & Biases write a table
            if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
                raise InputError(f"a row of `data` in {source} does not match its `columns`: give one value of each")
            return from_columns(((name, [row[k] for row in rows]) for k, name in enumerate(names)), source)
    return from_columns(document.items(), source)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) is not value and found[key] != value:
            raise ValueError(f"the key {key!r:.60} has two values")
    return found


def _breaks_off(line: str) -> bool:
    """Whether this is one line that opens an object and does not close it, as in a log that is being written."""
    outside = re.sub(r'"(?:[^"\\]|\\.?)*"?', "", line)
    return line.startswith("{") and "\n" not in line and outside.count("{") > outside.count("}")


def _values(text: str, source: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value of the text, with the line that it starts on. It is `_CUT` for a last line that breaks off."""
    decoder = json.JSONDecoder(object_pairs_hook=_object, strict=False)
    position, line, count = 0, 1, 0
    while position < len(text):
        start = position
        if text.startswith(("#", "//"), position):
            position = text.find("\n", position) + 1 or len(text)
        elif text[position].isspace() or text[position] in ",\x1e":
            position += 1
        else:
            try:
                value, position = decoder.raw_decode(text, position)
            except json.JSONDecodeError as error:
                if count and _breaks_off(text[start:].rstrip()):
                    yield line, _CUT
                    return
                fix = "remove the comma before it" if text[: error.pos].rstrip().endswith(",") else "mend it there"
                raise InputError(f"{source} is not valid JSON ({error}): {fix}") from None
            except (ValueError, RecursionError) as error:
                cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)[:100]
                raise InputError(f"{source}, row {line}, cannot be read ({cause}): {_SHAPE}") from None
            yield line, value
            count += 1
        line += text.count("\n", start, position)


def read_json(text: str, source: str) -> Grid:
    """JSON Lines, numbered by line, or one JSON document, numbered by record."""
    values = list(_values(text, source))
    if len(values) > 1 and values[-1][1] is _CUT:
        note = f"Passed over row {values[-1][0]}: the last line is cut short, as in a log that is still being written."
        return replace(from_records(values[:-1], source), notes=(note,))
    only = values[0][1] if len(values) == 1 else None
    if isinstance(only, list) or (isinstance(only, dict) and any(isinstance(v, list | dict) for v in only.values())):
        return from_document(only, source)
    return from_records(values, source)
