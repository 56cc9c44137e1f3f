"""The same analysis for each group of a table's rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.fitting.result import show_group
from slopecheck.verify.tables.reduction import split
from slopecheck.verify.tables.selection import listed
from slopecheck.verify.tables.table import Table

Outcome = TypeVar("Outcome")


def each_group(
    table: Table, by: str | Iterable[str], analyse: Callable[[Table, dict[str, str]], Outcome]
) -> tuple[list[Outcome], list[str]]:
    """The outcomes, and a warning for each group that has none. One group with too few runs does not lose the rest."""
    outcomes, errors = [], []
    for group, rows in split(table, listed(by)):
        try:
            outcomes.append(analyse(rows, group))
        except InputError as error:
            errors.append((group, error))
    if not outcomes:
        raise errors[0][1]
    return outcomes, [f"Left out {show_group(group)}: {error}" for group, error in errors]


def merged_warnings(labelled: Sequence[tuple[str, Sequence[str]]]) -> Iterator[str]:
    """Each warning once, after the labels of those that it concerns unless that is all of them."""
    for text in dict.fromkeys(text for _, warnings in labelled for text in warnings):
        concerned = [label for label, warnings in labelled if text in warnings]
        yield text if len(concerned) == len(labelled) else f"{'; '.join(concerned)}: {text}"
