"""A claim at several values of its parameters."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.settings import Number, as_number, parse_settings, show_number

MAX_POINTS = 400
Point = Mapping[str, Number]
Axes = Mapping[str, Sequence[Number]]


def parse_axes(assignments: Iterable[str] | None) -> dict[str, tuple[Number, ...]]:
    """Read repeated `name=value` and `name=value,value`. A later setting of a name replaces an earlier one.

    >>> parse_axes(["b=2, 1/2"])
    {'b': (Fraction(2, 1), Fraction(1, 2))}
    """
    axes = {}
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        if re.search(r"\d,0\d", text):
            raise InputError(f"--set {assignment!r:.60} has a comma, which parts a list: write 1000 or 0.05")
        items = text.strip().removeprefix("[").removesuffix("]").removesuffix(",").split(",")
        read = [parse_settings([f"{name}{equals}{item}"]).popitem() for item in items]
        axes[read[0][0]] = tuple(value for _, value in read)
    return axes


def as_axis(values: Any, name: str) -> tuple[Number, ...]:
    """One value or several, exact and each once."""
    listed = (
        isinstance(values, Iterable) and not isinstance(values, str | bytes) and getattr(values, "shape", None) != ()
    )
    axis = tuple(dict.fromkeys(as_number(value, name) for value in (values if listed else [values])))
    if not axis:
        raise InputError(f"{name} has an empty list of values: give it at least one")
    return axis


def combinations(axes: Axes) -> list[Point]:
    _require_few(math.prod(map(len, axes.values())))
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def read_grid(grid: Any) -> tuple[Point, ...]:
    """The points of a table of lists, of which every combination is taken, or of a list of such tables."""
    tables = [grid] if isinstance(grid, Mapping) else grid
    if not (isinstance(tables, Sequence) and all(isinstance(table, Mapping) for table in tables)):
        raise InputError(f"the grid is {grid!r:.40}: give each parameter its values, as in {{'b': [2, 3, 7]}}")
    axes = ({str(name): as_axis(values, name) for name, values in table.items()} for table in tables if table)
    return tuple(point for table in axes for point in combinations(table))


def grid_points(declared: Sequence[Point], given: Axes) -> list[Point]:
    """The claim's own points, with the given values in place of theirs. A claim with no grid has one point."""
    settings = combinations(given)
    _require_few(len(settings) * len(declared))
    points = ({**point, **setting} for point in declared or [{}] for setting in settings)
    return list({frozenset(point.items()): point for point in points}.values())


def varying(points: Sequence[Point]) -> list[str]:
    names = dict.fromkeys(name for point in points for name in point)
    return [name for name in names if len({point.get(name) for point in points}) > 1]


def point_id(claim: str, point: Point, names: Sequence[str]) -> str:
    """The id of one point, as pytest names the cases of a test."""
    values = [f"{name}={show_number(point[name])}" for name in names if name in point]
    return f"{claim}[{','.join(values)}]" if values else claim


def _require_few(count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(f"the grid has {count:,} points: use at most {MAX_POINTS}")
