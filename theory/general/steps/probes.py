"""Points that a search picks out as the likeliest to break a step.

A step that fails on a sliver of its range does so because something in it changes sign there: the argument of an
absolute value, a difference under a root, the gap between two exponents. Those changes are searched for, and so is
the place where an inequality is tightest.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise

import numpy as np

from slopecheck.theory.general.arithmetic.arrays import ArrayEvaluator
from slopecheck.theory.general.arithmetic.brackets import crossings
from slopecheck.theory.general.arithmetic.interval_functions import is_quick
from slopecheck.theory.general.arithmetic.intervals import Array, LogInterval
from slopecheck.theory.general.arithmetic.outcomes import Budget
from slopecheck.theory.general.arithmetic.preparation import from_the_ends, has_operator, is_operator, switches
from slopecheck.theory.general.formulas.calculus import worked_out
from slopecheck.theory.general.formulas.names import REMAINDERS
from slopecheck.theory.general.formulas.rewriting import difference
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.steps.points import along_span, ends_of, even_shares, inside, middle_point, rounded
from slopecheck.theory.general.steps.statement import Point, Span, Statement

SCAN = 8192
MOST_SWITCHES = 24
FAR = (10**6, 10**12, 10**30)  # how far out a closed form is also tried on an endless range


def probes(statement: Statement, budget: Budget, offsets: Sequence[float]) -> list[Point]:
    """`offsets` are their distances from ends and changes of sign, as shares."""
    spans, sides = statement.spans, [worked_out(statement.left), worked_out(statement.right)]
    names = {span.name for span in spans if not span.sequence}
    parts = [part for side in sides for part in switches(side, periodic=True)]
    parts += [difference(condition.larger, condition.smaller) for condition in statement.conditions]
    parts = [
        part
        for part in dict.fromkeys(parts)
        if set() < part.free <= names and not has_operator(part) and is_quick(part.kinds)
    ]
    parts = [part for part in parts if part.kinds.isdisjoint(REMAINDERS)]
    closed = not any(map(has_operator, sides))
    found: list[Point] = []
    with np.errstate(all="ignore"):
        if (
            not statement.limits
            and len(names) == len(spans)
            and (closed or (statement.relation != "=" and all(map(_is_cheap, sides))))
        ):
            found += _worst(statement, budget, closed)
        found += _regions(spans, parts[:MOST_SWITCHES], budget)
        for span in spans:
            if span.varies and not span.sequence:
                found += _along(span, middle_point(spans), parts[:MOST_SWITCHES], budget, offsets)
    return found + ([*_far_out(spans)] if closed and not statement.limits else [])


def _is_cheap(tree: Node) -> bool:
    """Whether its operators are sums and integrals with none inside."""
    return all(p.kind in {"sum", "integral"} and not has_operator(p.args[0]) for p in tree.walk() if is_operator(p))


def _far_out(spans: Sequence[Span]) -> Iterator[Point]:
    for span in spans:
        for end, sign in ((span.high, 1), (span.low, -1)):
            if math.isinf(end):
                yield from ({**middle_point(spans), span.name: inside(span, Fraction(sign * far))} for far in FAR)


def _scan(spans: Sequence[Span], shares: Array) -> tuple[Array, dict[str, LogInterval]]:
    columns = [along_span(span, column) for span, column in zip(spans, shares.T, strict=True)]
    return np.array(columns).T, {span.name: LogInterval.of(column) for span, column in zip(spans, columns, strict=True)}


def _point(spans: Sequence[Span], row: Array) -> Point:
    return {span.name: rounded(span, value, 9) for span, value in zip(spans, row, strict=True)}


def _wrongness(statement: Statement, shares: Array, budget: Budget) -> Array:
    """How far the step is from holding, relative to its sides. It is 2 where only one has a value."""
    spans, count = statement.spans, len(shares)
    evaluate, whole = ArrayEvaluator(_scan(spans, shares)[1], budget), frozenset(s.name for s in spans if s.whole)
    left, right = (
        evaluate(from_the_ends(worked_out(side), whole)).spread((count,)) for side in (statement.left, statement.right)
    )
    allowed = np.full(count, True)
    for condition in statement.conditions:
        if not has_operator(margin := difference(condition.larger, condition.smaller)):
            allowed &= evaluate(margin).sign > 0
    excess = (right - left if ">" in statement.relation else left - right) / (abs(left) + abs(right))
    wrong = (abs(excess) if statement.relation == "=" else excess).bounds()[0]
    wrong = np.where(np.isnan(left.high) != np.isnan(right.high), 2 if statement.relation == "=" else -2, wrong)
    return np.where(allowed & ~np.isnan(wrong), wrong, -np.inf)


def _worst(statement: Statement, budget: Budget, closed: bool) -> list[Point]:
    """Where a scan in float64 sees the sides differ most, or an inequality tightest, which it then closes in on."""
    quick = is_quick(worked_out(statement.left).kinds | worked_out(statement.right).kinds)
    spans, (count, cloud, starts) = statement.spans, (SCAN, 64, 6) if closed and quick else (48, 8, 2)
    shares = even_shares(count, len(spans))
    wrong = _wrongness(statement, shares, budget)
    if statement.relation == "=":
        return [_point(spans, _scan(spans, shares[[i]])[0][0]) for i in np.argsort(-wrong)[:4] if wrong[i] > 1e-290]
    # Sides often meet at an end of the range, and the scan's best would all crowd there.
    width, best = count ** (-1 / sum(span.varies for span in spans)), []
    for _ in range(starts):
        best.append(shares[np.argmax(wrong)])
        wrong = np.where(np.max(abs(shares - best[-1]), axis=1) < 0.1, -np.inf, wrong)
    centres, around = np.array(best), np.vstack([np.zeros(len(spans)), 2 * even_shares(cloud, len(spans)) - 1])
    for level in range(14 if closed else 6):
        near = np.clip(centres[:, None] + 2 * width * 0.4**level * around, 0, 1)
        wrong = _wrongness(statement, near.reshape(-1, len(spans)), budget).reshape(starts, -1)
        centres = near[np.arange(starts), np.argmax(wrong, axis=1)]
    rows = _scan(spans, centres[np.argsort(-np.max(wrong, axis=1))])[0]
    simple = [
        {s.name: inside(s, Fraction(x).limit_denominator(100)) for s, x in zip(spans, row, strict=True)} for row in rows
    ]
    return [*simple, *(_point(spans, row) for row in rows)]


def _regions(spans: Sequence[Span], parts: Sequence[Node], budget: Budget) -> list[Point]:
    """A point for each pattern of signs, the rarest first."""
    if not parts:
        return []
    rows, scope = _scan(spans, even_shares(SCAN, len(spans)))
    signs = np.nan_to_num(np.array([ArrayEvaluator(scope, budget)(part).spread((SCAN,)).sign for part in parts]).T)
    patterns = (signs + 1) @ 3.0 ** np.arange(len(parts))[::-1]  # exact, and far quicker to sort than rows
    _, first, counts = np.unique(patterns, return_index=True, return_counts=True)
    return [_point(spans, rows[index]) for index in first[np.argsort(counts, kind="stable")][:16]]


def _along(span: Span, base: Point, parts: Sequence[Node], budget: Budget, offsets: Sequence[float]) -> Iterator[Point]:
    """Along one parameter: on, beside and between the changes of sign, and just inside the ends."""
    fixed = {name: LogInterval.of(np.float64(value)) for name, value in base.items()}
    grid = np.unique(along_span(span, np.linspace(0, 1, 2001)))
    roots: set[Fraction] = set()
    for part in (part for part in parts if span.name in part.free):

        def value_at(values: Array, part: Node = part) -> LogInterval:
            return ArrayEvaluator({**fixed, span.name: LogInterval.of(values)}, budget)(part)

        roots |= {_simplest(root) for root in crossings(value_at, grid, most=4)}
    marks = sorted({*sorted(roots)[:12], *ends_of(span)})
    values = [*marks, *((low + high) / 2 for low, high in pairwise(marks))]
    for mark in marks:
        scale = min(marks[-1] - marks[0], max(abs(mark), Fraction(1)))
        steps = [Fraction(1)] if span.whole else [scale * Fraction(str(offset)) for offset in offsets]
        values += [mark + side * step for step in steps for side in (1, -1)]
    yield from ({**base, span.name: inside(span, value)} for value in values)


def _simplest(root: float) -> Fraction:
    simple = Fraction(root).limit_denominator(1000)
    return simple if abs(simple - root) < 1e-12 * max(abs(root), 1e-2) else Fraction(f"{root:.12g}")
