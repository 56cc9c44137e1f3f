"""Where a step is tried: across its ranges, at their ends, and wherever its formulas may change their behaviour.

A step that fails on a sliver of its range does so because something in it changes sign there: the argument of an
absolute value, a difference under a root, the gap between two exponents. Those changes are searched for.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice, pairwise, product

import numpy as np
from sympy import prime

from slopecheck.theory.general.arithmetic.arrays import ArrayEvaluator
from slopecheck.theory.general.arithmetic.brackets import crossings
from slopecheck.theory.general.arithmetic.intervals import Array, LogInterval
from slopecheck.theory.general.arithmetic.outcomes import Budget
from slopecheck.theory.general.arithmetic.preparation import has_operator, switches
from slopecheck.theory.general.formulas.parser import free_names
from slopecheck.theory.general.formulas.rewriting import difference
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.steps.statement import Point, Span, Statement

SCAN = 8192
MOST_SWITCHES = 24
UNBOUNDED_DECADES = 3  # an endless range is tried from 1e-3 to 1e3 beyond its end


def _at(span: Span, share: Array) -> Array:
    """The value a share of the way along a range, in the logarithm where the range spans decades."""
    low, high = float(span.low), float(span.high)
    if math.isinf(low) and math.isinf(high):
        value = np.sinh((2 * share - 1) * math.asinh(10**UNBOUNDED_DECADES))
    elif math.isinf(high):
        value = low + max(abs(low), 1) * 10 ** (UNBOUNDED_DECADES * (2 * share - 1))
    elif math.isinf(low):
        value = high - max(abs(high), 1) * 10 ** (UNBOUNDED_DECADES * (1 - 2 * share))
    elif low > 0 and high > 50 * low:
        value = np.exp(math.log(low) + share * (math.log(high) - math.log(low)))
    else:
        value = low + share * (high - low)
    return np.round(value) if span.whole else value


def _exact(span: Span, value: float, digits: int = 15) -> Fraction:
    return _inside(span, Fraction(f"{value:.{digits}g}"))


def _inside(span: Span, value: Fraction) -> Fraction:
    return Fraction(min(max(round(value) if span.whole else value, span.low), span.high))


def _shares(count: int, dimensions: int) -> Array:
    """Points that fill the unit cube evenly: multiples of the roots of primes, modulo 1."""
    steps = np.sqrt([float(prime(index + 1)) for index in range(dimensions)])
    return (0.5 + np.arange(1, count + 1)[:, None] * steps) % 1


def _middle(spans: Sequence[Span]) -> dict[str, Fraction]:
    return {span.name: _exact(span, _at(span, 0.5), 6) if span.first is None else span.first for span in spans}


def _ends(span: Span) -> list[Fraction]:
    pairs = (span.low, 0.0), (span.high, 1.0)
    return list(dict.fromkeys(_exact(span, _at(span, share)) if math.isinf(x) else Fraction(x) for x, share in pairs))


def landmark_points(spans: Sequence[Span]) -> Iterator[Point]:
    """The stated values, each end with the others held there, and the corners."""
    middle = _middle(spans)
    yield middle
    yield from ({**middle, span.name: end} for span in spans for end in _ends(span))
    for corner in islice(product(*map(_ends, spans)), 16):
        yield {span.name: value for span, value in zip(spans, corner, strict=True)}


def spread_points(spans: Sequence[Span], count: int) -> Iterator[Point]:
    """Points with nothing special about them, to as few digits as keeps them so."""
    for shares in _shares(count, len(spans)):
        point = {}
        for span, share in zip(spans, shares, strict=True):
            value, step = _at(span, share), abs(_at(span, share + 1e-4) - _at(span, share))
            digits = 17 if span.whole or not step else 1 + max(3, math.ceil(math.log10(1 + abs(value) / step)))
            point[span.name] = _exact(span, value, digits)
        yield point


def probes(statement: Statement, budget: Budget, offsets: Sequence[float]) -> list[Point]:
    """Points that a search picks out. `offsets` are their distances from ends and changes of sign, as shares."""
    spans = statement.spans
    names = {span.name for span in spans}
    gap = difference(statement.left, statement.right)
    parts = [part for side in (statement.left, statement.right) for part in switches(side, periodic=True)]
    parts += [difference(condition.larger, condition.smaller) for condition in statement.conditions]
    parts = [part for part in dict.fromkeys(parts) if set() < free_names(part) <= names and not has_operator(part)]
    found: list[Point] = []
    with np.errstate(all="ignore"):
        if statement.approach is None and not has_operator(gap):
            found += _differing(statement, budget)
        found += _regions(spans, parts[:MOST_SWITCHES], budget)
        for span in spans:
            if span.low < span.high:
                found += _along(span, _middle(spans), parts[:MOST_SWITCHES], budget, offsets)
    return found


def _scan(spans: Sequence[Span]) -> tuple[Array, dict[str, LogInterval]]:
    columns = [_at(span, shares) for span, shares in zip(spans, _shares(SCAN, len(spans)).T, strict=True)]
    return np.array(columns).T, {span.name: LogInterval.of(column) for span, column in zip(spans, columns, strict=True)}


def _point(spans: Sequence[Span], row: Array) -> Point:
    return {span.name: _exact(span, value, 9) for span, value in zip(spans, row, strict=True)}


def _differing(statement: Statement, budget: Budget) -> list[Point]:
    """Where a dense scan in float64 sees the sides differ most, or sees only one of them."""
    if not statement.spans:
        return []
    rows, scope = _scan(statement.spans)
    left, right = (ArrayEvaluator(scope, budget)(side).spread((SCAN,)) for side in (statement.left, statement.right))
    allowed = np.full(SCAN, True)
    for condition in statement.conditions:
        if not has_operator(margin := difference(condition.larger, condition.smaller)):
            allowed &= ArrayEvaluator(scope, budget)(margin).sign > 0
    apart = np.where(np.isnan(left.high) != np.isnan(right.high), 0, (left - right).low - right.high)
    apart = np.where(allowed & ~np.isnan(apart), apart, -np.inf)
    return [_point(statement.spans, rows[index]) for index in np.argsort(-apart)[:4] if apart[index] > -np.inf]


def _regions(spans: Sequence[Span], parts: Sequence[Node], budget: Budget) -> list[Point]:
    """A point for each pattern of signs, the rarest first."""
    if not parts:
        return []
    rows, scope = _scan(spans)
    signs = np.nan_to_num(np.array([ArrayEvaluator(scope, budget)(part).spread((SCAN,)).sign for part in parts]).T)
    _, first, counts = np.unique(signs, axis=0, return_index=True, return_counts=True)
    return [_point(spans, rows[index]) for index in first[np.argsort(counts, kind="stable")][:16]]


def _along(span: Span, base: Point, parts: Sequence[Node], budget: Budget, offsets: Sequence[float]) -> Iterator[Point]:
    """Along one parameter: on, beside and between the changes of sign, and just inside the ends."""
    fixed = {name: LogInterval.of(np.float64(value)) for name, value in base.items()}
    grid = np.unique(_at(span, np.linspace(0, 1, 2001)))
    roots: set[Fraction] = set()
    for part in (part for part in parts if span.name in free_names(part)):

        def value_at(values: Array, part: Node = part) -> LogInterval:
            return ArrayEvaluator({**fixed, span.name: LogInterval.of(values)}, budget)(part)

        roots |= {_simplest(root) for root in crossings(value_at, grid, most=4)}
    marks = sorted({*sorted(roots)[:12], *_ends(span)})
    values = [*marks, *((low + high) / 2 for low, high in pairwise(marks))]
    for mark in marks:
        scale = min(marks[-1] - marks[0], max(abs(mark), Fraction(1)))
        steps = [Fraction(1)] if span.whole else [scale * Fraction(str(offset)) for offset in offsets]
        values += [mark + side * step for step in steps for side in (1, -1)]
    yield from ({**base, span.name: _inside(span, value)} for value in values)


def _simplest(root: float) -> Fraction:
    simple = Fraction(root).limit_denominator(1000)
    return simple if abs(simple - root) < 1e-12 * max(abs(root), 1e-2) else Fraction(f"{root:.12g}")
