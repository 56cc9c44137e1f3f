"""The conditions under which a link holds, when the paper gives none. They are guessed from a survey, then checked."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import permutations

from slopecheck.theory.general.arithmetic.evaluation import evaluators
from slopecheck.theory.general.arithmetic.outcomes import Budget
from slopecheck.theory.general.arithmetic.preparation import has_operator
from slopecheck.theory.general.formulas.conditions import Condition
from slopecheck.theory.general.formulas.rewriting import ONE, ZERO, negative, number, quotient, variable
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.formulas.typeset import text_of
from slopecheck.theory.general.steps.checking import StepResult, check_step
from slopecheck.theory.general.steps.comparison import is_met
from slopecheck.theory.general.steps.statement import Point, Span, Statement
from slopecheck.verify.checks.paper.readings import bounds_of, gap_of
from slopecheck.verify.checks.paper.survey import Survey, survey

WORK = 1.5e6
ROUNDS = 3
MOST_CONDITIONS = 4


@dataclass(frozen=True)
class Region:
    """`statement` has the `needed` conditions in it. `was_false` marks a positive point where the sides disagree."""

    statement: Statement
    needed: tuple[Condition, ...]
    result: StepResult
    was_false: bool


def show_condition(condition: Condition) -> str:
    smaller, larger, sign = text_of(condition.smaller), text_of(condition.larger), "=" * (not condition.strict)
    return f"{smaller} <{sign} {larger}" if condition.smaller.free else f"{larger} >{sign} {smaller}"


def widest_region(statement: Statement, found: Survey, positive: Sequence[str]) -> tuple[Region, list[Condition]]:
    """Where the statement holds, and which of the symbols that were taken to be `positive` must stay bounded below."""
    if not (found.failed or found.lopsided or found.empty):
        region, below = _widened(Region(statement, (), StepResult("undecided", found.held), False), positive)
        return region if region.result.status == "holds" else _region(statement, found), below
    region = _region(statement, found)
    return _widened(region, [span.name for span in region.statement.spans if span.name in positive and not span.low])


def _region(statement: Statement, found: Survey) -> Region:
    free = [span.name for span in statement.spans]
    good = [point for point, _ in found.held]
    bad = [point for point, _ in (*found.failed, *found.lopsided, *found.empty)]
    was_false, region = bool(found.failed), None
    for _ in range(ROUNDS):
        needed = _separating(list(_candidates(statement, free)), good, bad)
        if needed is None:
            break
        narrowed = _narrowed(statement, needed)
        result = check_step(narrowed, WORK)
        trial = None if result.status == "holds" else result.trial
        was_false |= bool(trial and trial[1].status in {"fails", "strays"})
        region = Region(narrowed, tuple(needed), result, was_false)
        if not trial or trial[1].status == "undecided":
            break
        good += (point for point, _ in result.held[:12])
        bad.append(trial[0])
    return region or Region(statement, (), StepResult("undecided", found.held), was_false)


def _candidates(statement: Statement, free: Sequence[str]) -> Iterator[Condition]:
    """The likeliest first: what gives the sides a value, bounds on one symbol, and comparisons of two."""
    spans = [span for span in statement.spans if span.name in free and not span.sequence]
    plain = {span.name for span in statement.spans if not span.sequence}
    for span in spans:
        own = variable(span.name)
        for mark in [number(n) for n in range(2, 21)] if span.whole else [ONE, quotient(ONE, number(2)), number(2)]:
            yield Condition(mark, own, strict=not span.whole)
            yield from [Condition(own, mark, strict=True)] * (not span.whole)
    for first, second in permutations(spans, 2):
        for is_strict in (False, True) if first.whole and second.whole else (True,):
            yield Condition(variable(first.name), variable(second.name), is_strict)
    for node in gap_of(statement).walk():
        if node.kind in {"log", "log2", "sqrt", "^", "abs", "gamma", "reciprocal", "factorial"}:
            inner = node.args[0]
            if inner.args and inner.free & set(free) and inner.free <= plain and not has_operator(inner):
                yield Condition(ZERO, inner, strict=True)
                yield Condition(inner, ONE, strict=True)
                yield Condition(Node("abs", (inner,)), ONE, strict=True)


def _separating(candidates: list[Condition], good: list[Point], bad: list[Point]) -> list[Condition] | None:
    """Few conditions that shut out every bad point, and as few good ones as can be."""
    evaluate, chosen = evaluators(Budget(math.inf))[0], list[Condition]()
    while bad:
        scored = []
        for candidate in candidates if len(chosen) < MOST_CONDITIONS else ():
            if len(left := [point for point in bad if is_met(candidate, point, evaluate)]) < len(bad):
                kept = [point for point in good if is_met(candidate, point, evaluate)]
                scored += [((len(kept), -len(left)), candidate, kept, left)] * bool(kept)
        if not scored:
            return None
        _, best, good, bad = max(scored, key=lambda entry: entry[0])
        chosen.append(best)
    return [
        condition
        for place, condition in enumerate(chosen)
        if not any(_is_alike(condition, later) for later in chosen[place + 1 :])
    ]


def _is_alike(first: Condition, second: Condition) -> bool:
    """Whether both bound one thing from one side, so that the later is the tighter."""
    from_below = first.larger == second.larger and not first.smaller.free | second.smaller.free
    return from_below or (first.smaller == second.smaller and not first.larger.free | second.larger.free)


def _narrowed(statement: Statement, needed: Sequence[Condition]) -> Statement:
    def span_of(span: Span) -> Span:
        low, high = bounds_of(span.name, needed)
        return replace(span, low=max(span.low, low), high=min(span.high, high))

    return replace(statement, spans=tuple(map(span_of, statement.spans)), conditions=(*statement.conditions, *needed))


def with_negatives(statement: Statement, names: Sequence[str]) -> Statement:
    """The statement without the guess that these symbols are positive."""
    guesses = {Condition(ZERO, variable(name), strict=True) for name in names}
    return replace(
        statement,
        spans=tuple(replace(span, low=-math.inf) if span.name in names else span for span in statement.spans),
        conditions=tuple(condition for condition in statement.conditions if condition not in guesses),
    )


def _widened(region: Region, positive: Sequence[str]) -> tuple[Region, list[Condition]]:
    """The region with negative values wherever they do no harm, and the bounds from below that are left."""
    statement, points = region.statement, [point for point, _ in region.result.held[::5]][:4]
    bounds = [Condition(ZERO, variable(name), strict=True) for name in positive]
    sequences = {span.name for span in statement.spans if span.sequence}

    def is_harmless(name: str) -> bool:
        flipped = [{**point, name: point[name] * Fraction(1 if name in sequences else -1)} for point in points]
        return len(survey(with_negatives(statement, [name]), flipped).held) == len(points)

    if statement.limits or region.was_false or not (names := [name for name in positive if is_harmless(name)]):
        return region, bounds
    below = [
        Condition(negative(ONE), variable(name), strict=True)
        for name in names
        if Condition(variable(name), ONE, strict=True) in region.needed
    ]
    wide = _narrowed(with_negatives(statement, names), below)
    if (result := check_step(wide, WORK)).status != "holds":
        return region, bounds
    return replace(region, statement=wide, result=result), below + [c for c in bounds if c.larger.name not in names]
