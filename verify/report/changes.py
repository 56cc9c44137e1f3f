"""The changes between two runs, for the terminal and as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from pydantic_core import to_json
from rich.console import Console

from slopecheck.verify.core.diff import Change, Value
from slopecheck.verify.report.numbers import MOST_DIGITS, rounded, significant
from slopecheck.verify.report.terminal import printable

_PHRASES = {"shift": "shift beyond noise", "expected": "expected verdict", "value": "value with no interval"}


def changes_json(changes: Sequence[Change]) -> str:
    entries = [asdict(change) | {"regression": change.is_regression} for change in changes]
    document = {"regressions": sum(change.is_regression for change in changes), "changes": entries}
    return json.dumps(json.loads(to_json(document, inf_nan_mode="strings")), indent=1)


def print_changes(changes: Sequence[Change], console: Console) -> None:
    """A line a change, with a regression marked by "!", and then their count."""
    for change in changes:
        console.print("!" if change.is_regression else " ", end=" ")
        console.print(printable(_line(change), console, "bold red" if change.is_regression else ""), soft_wrap=True)
    count = sum(change.is_regression for change in changes)
    console.print(
        f"{count} regression{'s' * (count > 1)} (!)" if count else "No verdict changed, nothing shifted, no claim lost",
        highlight=False,
    )


def _line(change: Change) -> str:
    if change.kind in ("added", "removed"):
        return f"{change.claim}: {change.kind} ({change.new or change.old})"
    digits = 6 if _shown(change.old, 6) != _shown(change.new, 6) else MOST_DIGITS + 1
    subject = _PHRASES.get(change.kind, change.kind) + (f" ({change.name})" if change.name else "")
    return f"{change.claim}: {subject}: {_shown(change.old, digits)} -> {_shown(change.new, digits)}"


def _shown(value: Value, digits: int) -> str:
    if value is None:
        return "none"
    if isinstance(value, tuple):
        return rounded(None, None, value).interval
    return value if isinstance(value, str) else significant(value, digits)
