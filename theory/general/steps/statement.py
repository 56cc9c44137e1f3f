"""What a step of a derivation says: two sides, how they are related, and over which parameters."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.conditions import Approach, Condition, Order, counters
from slopecheck.theory.general.formulas.names import REMAINDERS
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.steps.remainders import without_remainders

Point = Mapping[str, Fraction]

INEQUALITIES = ("<", "<=", ">", ">=")
RELATIONS = ("=", "~", *INEQUALITIES, *REMAINDERS)
MOST_SIZES = 2


@dataclass(frozen=True)
class Span:
    """The values of one parameter: a closed range, whose ends may be infinite, and the value to try first.

    For a `sequence` it is the range of each element.
    """

    name: str
    low: Fraction | float
    high: Fraction | float
    first: Fraction | None = None
    whole: bool = False
    sequence: bool = False

    @property
    def varies(self) -> bool:
        return self.low < self.high


@dataclass(frozen=True)
class Statement:
    """left `relation` right, for all parameters in the `spans` that meet the `conditions`. `statement_of` makes one.

    Two `limits` are taken along every path, unless they are in turn. `tolerance` is a relative one.
    """

    left: Node
    relation: str
    right: Node
    spans: tuple[Span, ...] = ()
    limits: tuple[Approach, ...] = ()
    conditions: tuple[Condition, ...] = ()
    tolerance: float = 0.0

    @property
    def sizes(self) -> list[str]:
        return [limit.variable for limit in self.limits]

    @property
    def order(self) -> Order:
        """A condition that ties two sizes is about their paths, so they move together."""
        is_tied = any((c.smaller.free | c.larger.free).issuperset(self.sizes) for c in self.conditions)
        return "together" if len(self.limits) < 2 or is_tied else self.limits[-1].order

    def in_turn(self) -> list["Statement"]:
        """With either of its two limits taken first."""
        limits = tuple(replace(limit, order="in turn") for limit in self.limits)
        return [replace(self, limits=limits), replace(self, limits=limits[::-1])]

    @property
    def has_remainder(self) -> bool:
        return not self.right.kinds.isdisjoint(REMAINDERS)


def names_in(left: Node, right: Node, limits: Iterable[Approach], conditions: Iterable[Condition]) -> frozenset[str]:
    trees = [right, *(limit.target for limit in limits if limit.target)]
    return left.free.union(*(tree.free for tree in trees), *(c.smaller.free | c.larger.free for c in conditions))


def statement_of(
    left: Node,
    relation: str,
    right: Node,
    spans: Iterable[Span] = (),
    limits: Iterable[Approach] = (),
    conditions: Iterable[Condition] = (),
    tolerance: float = 0.0,
) -> Statement:
    """A statement that makes sense, or a TheoryError. It keeps the spans that it uses, and makes counts whole."""
    limits, conditions = tuple(limits), tuple(conditions)
    used = names_in(left, right, limits, conditions) - {limit.variable for limit in limits}
    indices = [
        index for side in (left, right) for part in side.walk() if part.kind == "element" for index in part.args[1:]
    ]
    whole = counters(left, right).union(*(index.free for index in indices))
    kept = (_whole(s) if s.whole or (s.name in whole and s.varies) else s for s in spans if s.name in used)
    statement = Statement(left, relation, right, tuple(kept), limits, conditions, tolerance)
    if missing := sorted(used - {span.name for span in statement.spans}):
        raise TheoryError(f"{missing[0]} has no value and no range: give it one")
    _check_relation(statement)
    _check_limits(statement)
    return statement


def _check_relation(statement: Statement) -> None:
    relation = statement.relation
    if relation not in RELATIONS:
        raise TheoryError(f"{relation!r} is not a relation: use one of {', '.join(RELATIONS)}")
    if not statement.left.kinds.isdisjoint(REMAINDERS):
        raise TheoryError("a remainder such as O(1/n) is on the left: move it to the right")
    if not statement.limits and (relation in ("~", *REMAINDERS) or statement.has_remainder):
        what = "a remainder" if statement.has_remainder else f'"{relation}"'
        raise TheoryError(f'{what} needs a limit: add one, like as = "D -> oo"')
    if statement.has_remainder:
        without_remainders(statement.left, relation, statement.right)
    elif statement.limits and relation == "=":
        raise TheoryError('an identity has no limit: remove `as`, or write relation = "~", or add a remainder O(...)')


def _check_limits(statement: Statement) -> None:
    sizes = statement.sizes
    if len(sizes) > MOST_SIZES or len(set(sizes)) < len(sizes):
        raise TheoryError(f"a step takes up to {MOST_SIZES} limits, in different variables: define the rest in those")
    if idle := [size for size in sizes if size not in statement.left.free | statement.right.free]:
        raise TheoryError(f"neither side depends on {idle[0]}: name another variable in `as`")
    if any(limit.target and limit.target.free.intersection(sizes) for limit in statement.limits):
        raise TheoryError("a size tends to another size: define one in terms of the other")
    if sizes and any(span.sequence for span in statement.spans):
        raise TheoryError("a limit cannot be tried on arbitrary sequences: define the elements by a formula")


def _whole(span: Span) -> Span:
    low = span.low if math.isinf(span.low) else Fraction(math.ceil(span.low))
    high = span.high if math.isinf(span.high) else Fraction(math.floor(span.high))
    if low > high:
        raise TheoryError(f"{span.name} must be a whole number, and has none in its range: change the range")
    first = span.first if span.first is not None and span.first.denominator == 1 else None
    return replace(span, low=low, high=high, first=first, whole=True)
