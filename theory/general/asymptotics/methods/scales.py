"""The scales of a variable at which a formula changes its form, found by expanding it just past the last one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import sympy

from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis, Scope
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion
from slopecheck.theory.general.asymptotics.expansions.monomial import Monomial
from slopecheck.theory.general.asymptotics.expansions.orders import Watch
from slopecheck.theory.general.asymptotics.parameters.algebra import KINKS, positive_roots
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived, SignChange
from slopecheck.theory.general.asymptotics.parameters.inert import Inert, Root, outermost

MOST_SCALES = 8
MOST_PIECES = 6

_Found = TypeVar("_Found")


@dataclass(frozen=True)
class Stretch(Generic[_Found]):
    """What was found between two scales, and the scale that ends the stretch: None for the last."""

    found: _Found
    end: Monomial | None


def stretches(
    run: Analysis,
    probe: Callable[[Expansion, Watch], _Found],
    start: Monomial,
    direction: int,
    stop: Monomial | None = None,
) -> list[Stretch[_Found]]:
    """Go up or down from `start`, until `stop` or for ever. The probe gets the variable's value in each stretch."""
    orders, walked = run.orders, list[Stretch[_Found]]()
    for _ in range(MOST_SCALES):
        with orders.auxiliary(watched=True) as watch:
            found = probe(Expansion.of(1, start * watch.size**direction), watch)
        ends = [start * turn**direction for turn in sorted(dict.fromkeys(watch.turns), key=orders.key)]
        if ends and stop is not None and orders.compared(ends[0], stop) * direction >= 0:
            for end in ends:
                orders.trend(end / stop)
            ends = []
        if not ends:
            return [*walked, Stretch(found, None)]
        for end in (*ends[1:], *([] if stop is None else [stop])):
            orders.trend(end / ends[0])
        start = ends[0]
        walked.append(Stretch(found, start))
    raise NotDerived(f"a variable passes through more than {MOST_SCALES} scales")


def toward_infinity(
    run: Analysis, expression: sympy.Expr, x: sympy.Symbol, value: Callable[[Expansion], Expansion]
) -> tuple[Expansion, int]:
    """A coefficient's own expansion, with x a function of a new large size, and the level of that size."""
    with run.orders.unwatched(), run.orders.auxiliary(watched=False) as watch:
        return run.expand(expression, Scope().binding(x, value(Expansion.of(1, watch.size)))), watch.level


@dataclass(frozen=True)
class Piece(Generic[_Found]):
    variable: sympy.Symbol
    low: sympy.Expr
    high: sympy.Expr
    found: _Found


def pieces(
    run: Analysis, work: Callable[[sympy.Symbol], _Found], low: sympy.Expr, high: sympy.Expr
) -> list[Piece[_Found]]:
    """Do some work with a variable in a range. Where a sign changes, split the range and do it on each side."""
    waiting, done = [(low, high)], list[Piece[_Found]]()
    while waiting:
        if len(waiting) + len(done) > MOST_PIECES:
            raise NotDerived("a part of the formula keeps changing sign")
        low, high = waiting.pop()
        variable = run.signs.variable(low, high)
        try:
            done.append(Piece(variable, low, high, work(variable)))
        except SignChange as change:
            if change.variable != variable:
                raise
            middle = (zeros(run, change.expression, variable) or [Root(change.expression, variable, low, high)])[0]
            waiting += [(middle, high), (low, middle)]
    return done


def zeros(run: Analysis, expression: sympy.Expr, x: sympy.Symbol) -> list[sympy.Expr]:
    """Where the expression changes sign strictly inside the range of x, in closed form if there is one."""
    signs, span = run.signs, run.signs.ranges[x]
    if has_kink(expression):
        smooth = smoothed(run, expression, x)
        at_kinks = [
            part.low for part in smooth[1:] if not signs(run.close(part.found.xreplace({part.variable: part.low})))
        ]
        return at_kinks + [root for part in smooth for root in zeros(run, part.found, part.variable)]
    if span.low == -sympy.oo:
        raise NotDerived("a sign changes at a place that was not found")
    if (roots := None if expression.has(Inert) else positive_roots(expression, x, signs)) is not None:
        inside = (r for r in roots if signs(r - span.low) > 0 and (span.high.is_infinite or signs(span.high - r) > 0))
        return list(map(run.close, inside))
    try:
        signs(expression)
    except SignChange as change:
        if change.variable != x:
            raise
        return [Root(change.expression, x, span.low, span.high)]
    return []


def has_kink(expression: sympy.Expr) -> bool:
    return any(isinstance(part, KINKS) for part in outermost(expression, (Inert, *KINKS)))


def smoothed(run: Analysis, expression: sympy.Expr, x: sympy.Symbol) -> list[Piece[sympy.Expr]]:
    """The range of x in pieces, on each of which every min, max and step has one branch."""
    span = run.signs.ranges[x]
    return pieces(run, lambda y: branch(run, expression.xreplace({x: y})), span.low, span.high)


def branch(run: Analysis, expression: sympy.Expr) -> sympy.Expr:
    """The one form that it has over the ranges of its variables. A switch inside a range is a `SignChange`."""
    if isinstance(expression, Inert) or not expression.has(*KINKS):
        return expression
    first, *others = (branch(run, arg) for arg in expression.args)
    if isinstance(expression, sympy.Min | sympy.Max):
        side = 1 if isinstance(expression, sympy.Max) else -1
        for other in others:
            first = first if side * run.signs(first - other) >= 0 else other
        return first
    if isinstance(expression, sympy.Abs):
        return run.signs(first) * first
    return expression.func(run.signs(first)) if isinstance(expression, KINKS) else expression.func(first, *others)
