"""What changed between two runs.

A measurement has shifted if its two 99% intervals do not overlap. If both hold the same true value they overlap, so
noise alone does this at most 2% of the time, whatever the distributions; 0.03% for independent normal estimates of
equal precision.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeVar

from slopecheck.verify.core.results import ClaimResult, Link, Results, RivalResult

ROUNDING = 1e-9  # relative differences below this are the machine's

Kind = Literal[
    "verdict", "shift", "removed", "added", "prediction", "parameter", "tolerance", "expected", "link", "rival", "value"
]
Value = str | float | tuple[float, float] | None
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Change:
    """One difference. `name` is the link, rival or parameter that it concerns, or empty for the claim itself."""

    claim: str
    kind: Kind
    name: str
    old: Value
    new: Value

    @property
    def is_regression(self) -> bool:
        return self.kind in ("verdict", "shift", "removed")


def diff_results(old: Results, new: Results) -> tuple[Change, ...]:
    """The changes, claim by claim. Claims are matched by id, and links and rivals by name."""
    changes: list[Change] = []
    for name, before, after in _matched(old.claims, new.claims, lambda claim: claim.id):
        if before and after:
            changes += _claim_changes(before, after)
        else:
            changes.append(Change(name, "added" if after else "removed", "", _status(before), _status(after)))
    return tuple(changes)


def _matched(
    old: Iterable[_Item], new: Iterable[_Item], key: Callable[[_Item], str]
) -> Iterator[tuple[str, _Item | None, _Item | None]]:
    """Pairs of the same name. Where a name repeats, the first goes with the first, and so on."""

    def indexed(items: Iterable[_Item]) -> dict[tuple[str, int], _Item]:
        seen: Counter[str] = Counter()
        found = {}
        for item in items:
            seen[key(item)] += 1
            found[key(item), seen[key(item)]] = item
        return found

    before, after = indexed(old), indexed(new)
    for index in before | after:
        yield index[0], before.get(index), after.get(index)


def _status(record: ClaimResult | Link | RivalResult | None) -> str | None:
    return record.status if record else None


def _claim_changes(old: ClaimResult, new: ClaimResult) -> Iterator[Change]:
    def changed(kind: Kind, name: str, before: Value, after: Value) -> list[Change]:
        return [] if before == after else [Change(old.id, kind, name, before, after)]

    yield from changed("verdict", "", old.status, new.status)
    headline = list(_number_changes(old.id, "", old, new))
    yield from headline
    for name in old.parameters | new.parameters:
        yield from changed("parameter", name, old.parameters.get(name), new.parameters.get(name))
    if not _same(old.tolerance, new.tolerance):
        yield Change(old.id, "tolerance", "", old.tolerance, new.tolerance)
    yield from changed("tolerance", "", old.tolerance_kind, new.tolerance_kind)
    yield from changed("expected", "", old.expected, new.expected)
    said = {(change.kind, change.old, change.new) for change in headline}  # a link often repeats the claim's numbers
    for name, before, after in _matched(old.links, new.links, lambda link: link.name):
        yield from changed("link", name, _status(before), _status(after))
        if before and after:
            numbers = _number_changes(old.id, name, before, after)
            yield from (change for change in numbers if (change.kind, change.old, change.new) not in said)
    for name, old_rival, new_rival in _matched(old.rivals, new.rivals, lambda rival: rival.name):
        yield from changed("rival", name, _status(old_rival), _status(new_rival))


def _number_changes(claim: str, name: str, old: ClaimResult | Link, new: ClaimResult | Link) -> Iterator[Change]:
    if old.interval and new.interval:
        gap_start, gap_end = min(old.interval[1], new.interval[1]), max(old.interval[0], new.interval[0])
        if gap_start < gap_end and not _same(gap_start, gap_end):
            yield Change(claim, "shift", name, old.interval, new.interval)
    elif not _same(old.estimate, new.estimate):  # with no interval, nothing says how much is noise
        yield Change(claim, "value", name, old.estimate, new.estimate)
    if not _same(old.predicted, new.predicted):
        yield Change(claim, "prediction", name, old.predicted, new.predicted)


def _same(old: float | None, new: float | None) -> bool:
    if old is None or new is None:
        return old is new
    return math.isclose(old, new, rel_tol=ROUNDING) or (math.isnan(old) and math.isnan(new))
