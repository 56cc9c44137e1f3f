"""Where a statement holds and where it fails, on a fixed scatter of ordinary values."""

import math
import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import count, islice

from slopecheck.theory.general.arithmetic.balls import Estimate
from slopecheck.theory.general.arithmetic.evaluation import CONSTANT_STYLE, SEQUENCE_STYLES, evaluators
from slopecheck.theory.general.arithmetic.outcomes import Budget, OutOfWork
from slopecheck.theory.general.steps.checking import Trial, compare
from slopecheck.theory.general.steps.comparison import is_met, is_rough
from slopecheck.theory.general.steps.sequences import with_draws
from slopecheck.theory.general.steps.statement import Point, Span, Statement

WORK_FOR_A_POINT = 1.5e5
TRIES = 40  # for each point that must meet conditions
# The decades that a point's values are drawn from, in turn: above 1, below it, and either side.
_DECADES = ((0.05, 0.7), (-0.9, -0.05), (-0.7, 0.7), (0.02, 0.29), (-0.3, -0.02), (-1.3, 1.3))
_LARGE = ((0.35, 0.7), (2.01, 2.6))  # for real numbers, and for whole ones
_FAR = ((1.0, 9.0), (-9.0, -1.0), (-6.0, 6.0), (-3.0, 3.0))


@dataclass
class Survey:
    """At a `lopsided` point only one side has a value, and at an `empty` one neither has."""

    held: list[Trial] = field(default_factory=list)
    failed: list[Trial] = field(default_factory=list)
    lopsided: list[Trial] = field(default_factory=list)
    empty: list[Trial] = field(default_factory=list)
    work: float = 0.0

    @property
    def has_room(self) -> bool:
        """Whether a bound holds anywhere without being an equality."""
        return any(differ(a, b) and abs(a.value - b.value) > 1e-9 * abs(a.value) for a, b in values_of(self.held))

    @property
    def crosses(self) -> bool:
        """Whether the sides meet somewhere, so that the statement has solutions as an equation."""
        return bool(self.held) or len({a.value > b.value for a, b in values_of(self.failed)}) > 1


def values_of(trials: Iterable[Trial]) -> list[tuple[Estimate, Estimate]]:
    sides = [(found.left, found.right) for _, found in trials]
    return [(a, b) for a, b in sides if isinstance(a, Estimate) and isinstance(b, Estimate)]


def differ(first: Estimate, second: Estimate) -> bool:
    return bool(abs(first.value - second.value) > 10 * (first.radius + second.radius))


def _value(span: Span, decades: tuple[float, float], source: random.Random, signed: bool) -> Fraction:
    low, high, size = span.low, span.high, 10 ** source.uniform(*decades)
    if span.sequence:
        return Fraction(source.choice([draw for draw in range(36) if draw % SEQUENCE_STYLES != CONSTANT_STYLE]))
    if span.whole:
        size = round(size) if size > 100 else source.randint(3, 14)
        if signed and low == -math.inf:
            return Fraction(min(-size, high))
        return Fraction(min(size if size >= low else low + size - 3, high)) if high > 20 else _between(span, source)
    if low > -math.inf and high < math.inf:
        value = low + (high - low) * source.uniform(0.02, 0.98)
    elif low == -math.inf and high == math.inf:
        value = -size if source.random() < (0.6 if signed else 0.3) else size
    else:
        value = high - size if low == -math.inf else size if low < 0 and not signed and size > 0.5 else low + size
    return Fraction(min(max(Fraction(f"{value:.3g}"), low), high))


def _between(span: Span, source: random.Random) -> Fraction:
    return Fraction(source.randint(int(max(span.low, span.high - 20)), int(span.high)))


def scatter(statement: Statement, *, far: bool = False, signed: bool = False, large: bool = False) -> Iterator[Point]:
    """Points that meet the conditions, which run out if few do. With `large`, counts are in the hundreds."""
    source, evaluate, sizes = random.Random(0), evaluators(Budget(math.inf))[0], set(statement.sizes)
    conditions = [c for c in statement.conditions if sizes.isdisjoint(c.smaller.free | c.larger.free)]
    decades, spans, misses = _FAR if far else _DECADES, with_draws(statement).spans, 0
    nodes = (node for side in (statement.left, statement.right) for node in side.walk())
    raised = {name for node in nodes if node.kind == "^" for name in node.args[1].free}
    for turn in count() if any(span.varies for span in spans) else [0]:
        point = {
            span.name: _value(span, _LARGE[span.whole] if large else decades[turn % len(decades)], source, signed)
            for span in spans
        }
        if large and len(spans) > 1:  # Else n/2^h would always be small.
            point |= {s.name: Fraction(2 + turn % 3) for s in spans if s.name in raised and s.low <= 2 and s.high >= 4}
        if all(is_met(condition, point, evaluate) for condition in conditions):
            misses = 0
            yield point
        elif (misses := misses + 1) > TRIES * len(spans):
            return


def survey(statement: Statement, points: Iterable[Point] | None = None, most: int | None = None) -> Survey:
    most = most or (12 if statement.limits or is_rough(statement) else 24)
    budget = Budget(allowed := WORK_FOR_A_POINT * min(most, 12))
    drawn, found, precisions = with_draws(statement), Survey(), evaluators(budget)
    kept = {"holds": found.held, "fails": found.failed, "strays": found.failed, "one-sided": found.lopsided}
    with suppress(OutOfWork):
        for point in islice(scatter(statement) if points is None else points, 3 * most):
            comparison = compare(drawn, point, precisions)
            (kept | {"undefined": found.empty}).get(comparison.status, []).append((point, comparison))
            if len(found.held) + len(found.failed) >= most:
                break
    found.work = allowed - budget.left
    if found.failed and statement.relation == "=" and "binomial" in statement.left.kinds | statement.right.kinds:
        # With k > n both sides may be 0, and nobody means that.
        found.held = [(point, met) for point, met in found.held if isinstance(met.left, Estimate) and met.left.value]
    return found


def solution(equation: Statement, found: Survey) -> Point | None:
    """A point at which the sides of an equation meet, by bisection between two at which they are in opposite order."""

    def is_above(trial: Trial) -> bool:
        left, right = trial[1].left, trial[1].right
        return isinstance(left, Estimate) and isinstance(right, Estimate) and left.value > right.value

    ends = {is_above(trial): trial[0] for trial in found.failed}
    if len(ends) < 2 or any(span.whole or span.sequence for span in equation.spans):
        return None
    for _ in range(40):
        middle = {name: (value + ends[False][name]) / 2 for name, value in ends[True].items()}
        there = survey(equation, [middle])
        if not there.failed:
            return middle if there.held else None
        ends[is_above(there.failed[0])] = middle
    return ends[True] if survey(replace(equation, tolerance=1e-6), [ends[True]]).held else None
