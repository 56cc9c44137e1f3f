"""A step in a limit, at one point of its parameters: the ratio of its sides is followed up a ladder of sizes.

Rung k is the size exp(2^(k/2)). Powers die out fast along it, and so do powers of the logarithm. Only the top of the
ladder counts, however the ratio behaves below.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, cached_property

from slopecheck.theory.general.arithmetic.balls import Estimate, Value, apply, as_value
from slopecheck.theory.general.arithmetic.evaluation import Evaluator, Scope
from slopecheck.theory.general.arithmetic.outcomes import Imprecise, Undefined
from slopecheck.theory.general.arithmetic.precision import Real, context
from slopecheck.theory.general.formulas.functions import WAVES
from slopecheck.theory.general.formulas.rewriting import difference, total
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.steps.comparison import (
    LOOSEST_ERROR,
    OPERATOR_ERROR,
    Comparison,
    Outcome,
    both_sides,
    is_met,
    is_rough,
    missing,
)
from slopecheck.theory.general.steps.remainders import main_terms, without_remainders
from slopecheck.theory.general.steps.statement import INEQUALITIES, Point, Statement
from slopecheck.theory.general.steps.trends import WINDOW, Reading, Trend, oscillates, trend_of, trend_of_bands

LIMIT_ERROR = 1e-4  # how near to 1 a ratio's limit must be shown to be
USUAL_RUNG = 18
LAST_RUNGS = (200, 80, 40)  # Only the last is within the reach of floats.
BAND = 16  # sizes at which an oscillating ratio is read, round each of three rungs
# A second size is this multiple of this power of the first.
PATHS = ((1, 1.0), (3, 1.0), (1, 2.0), (1, 0.5), (1, 16.0), (1, 1 / 16))
# On these, one size is the exponential of the other's square. Few formulas reach far, so they can only refute.
STEEP_PATHS = ((1, math.inf), (1, 0.0))

ctx = context(50)


def _log_size(rung: int) -> float:
    return float(2 ** (rung / 2))


def _size(logarithm: float, parity: int = 0) -> Value:
    """A whole number, whose parity is chosen while that can be, so that (-1)^n shows."""
    if logarithm > 700:
        return as_value(ctx.exp(logarithm))
    return Fraction(max(2 * int(ctx.exp(logarithm) / 2), 2) + parity)


@cache
def _rung_size(rung: int) -> Value:
    return _size(_log_size(rung), rung % 2)


def _logarithm(size: Value) -> Real:
    return ctx.ln(ctx.mpf(Estimate.of(size).value) if not isinstance(size, Fraction) else size.numerator)


@dataclass(frozen=True)
class _Rung:
    """`reading` is None where there is no precise ratio. Then `ceiling` may bound one that is lost in its error."""

    seen: Comparison
    reading: Reading | None = None
    ceiling: Real | None = None


@dataclass
class _Ladder:
    """The ratio `above`/`below` along one path."""

    statement: Statement
    above: Node
    below: Node
    point: Point
    path: tuple[int, float]
    evaluators: Sequence[Evaluator]
    signed: bool = True
    rungs: dict[int, _Rung] = field(default_factory=dict)

    def sizes(self, size: Value) -> dict[str, Value]:
        factor, power = self.path
        if self.path in STEEP_PATHS:
            if (logarithm := float(_logarithm(size))) > 70:
                raise Imprecise
            pair = size, _size(math.exp(2 * logarithm))
            return dict(zip(self.statement.sizes, pair if power else pair[::-1], strict=True))
        second = size if self.path == PATHS[0] else _size(math.log(factor) + power * float(_logarithm(size)))
        if isinstance(size, Fraction) and power in (1, 2):
            second = factor * size ** int(power)
        return dict(zip(self.statement.sizes, (size, second), strict=False))

    def scope(self, size: Value, evaluate: Evaluator) -> Scope:
        scope: dict[str, Value] = dict(self.point)
        with evaluate.precision():
            for limit, far in zip(self.statement.limits, self.sizes(size).values(), strict=True):
                if limit.target is None:
                    scope[limit.variable] = far if limit.side < 0 else apply("*", Fraction(-1), far)
                else:
                    step = apply("*", Fraction(limit.side), apply("reciprocal", far))
                    scope[limit.variable] = apply("+", evaluate(limit.target, self.point), step)
        return scope

    def is_allowed(self) -> bool:
        """Whether the path ends up where the conditions on the sizes hold."""
        evaluate, sizes = self.evaluators[2], self.statement.sizes
        far = _rung_size(10 if self.path in STEEP_PATHS else USUAL_RUNG)
        own = [c for c in self.statement.conditions if (c.smaller.free | c.larger.free).intersection(sizes)]
        try:
            return all(is_met(c, self.scope(far, evaluate), evaluate) for c in own)
        except (Imprecise, Undefined):
            return False

    def at(self, size: Value) -> _Rung:
        best = _Rung(Comparison("undecided"))
        for evaluate in self.evaluators:
            try:
                scope, sizes = self.scope(size, evaluate), self.sizes(size)
                above, below = both_sides(self.above, self.below, scope, evaluate, evaluate is self.evaluators[-1])
            except (Imprecise, Undefined):
                continue
            if isinstance(above, str) or isinstance(below, str):
                return _Rung(replace(missing(above, below), sizes=sizes))
            seen = Comparison("undecided", above, below, sizes=sizes)
            if not (below.value or below.radius):
                vanishes = abs(above.value) <= above.radius
                return _Rung(
                    replace(seen, status="undefined" if vanishes else "one-sided"),
                    ceiling=None if above.radius or above.value else 0,
                )
            if not below.radius < LOOSEST_ERROR * abs(below.value):
                continue
            if above.radius < LOOSEST_ERROR * abs(above.value):
                ratio, error = (
                    ctx.mpf(above.value) / below.value,
                    ctx.mpf(above.radius / abs(above.value) + below.radius / abs(below.value)),
                )
                best = _Rung(
                    seen,
                    Reading(
                        float(_logarithm(size)), ctx.ln(abs(ratio)), error, int(ctx.sign(ratio)) if self.signed else 1
                    ),
                )
                if error < 100 * OPERATOR_ERROR:
                    break
            elif abs(above.value) <= above.radius and best.reading is None:
                best = _Rung(seen, ceiling=2 * above.radius / abs(below.value))
                if not above.radius:
                    break
        return best

    def rung(self, number: int) -> _Rung:
        if number not in self.rungs:
            self.rungs[number] = self.at(_rung_size(number))
        return self.rungs[number]

    def climb(self, numbers: Iterable[int]) -> list[Reading]:
        """The last unbroken run of precise rungs."""
        run: list[Reading] = []
        broken = False
        for number in numbers:
            if reading := (rung := self.rung(number)).reading:
                run, broken = [reading] if broken else [*run, reading], False
            elif len(run) >= 3 and rung.seen.status == "undecided" and rung.ceiling != 0:
                break
            else:
                broken = True
        return run

    def scopes(self, sizes: Iterable[Value]) -> list[Scope]:
        with suppress(Imprecise, Undefined):
            return [self.scope(size, self.evaluators[0]) for size in sizes]
        return []

    def prepare(self, sizes: Iterable[Value]) -> None:
        if is_rough(self.statement):
            self.evaluators[0].prepare((self.above, self.below), self.scopes(sizes))

    def window(self, last: int) -> list[Reading]:
        self.prepare(map(_rung_size, numbers := range(last - WINDOW + 1, last + 1)))
        return self.climb(numbers) if self.rung(last).reading else []

    @cached_property
    def has_waves(self) -> bool:
        return not (self.above.kinds | self.below.kinds).isdisjoint({*WAVES, "floor", "ceil"})

    @cached_property
    def may_alternate(self) -> bool:
        parts = [part for tree in (self.above, self.below) for part in tree.walk()]
        return self.has_waves or any(part.kind == "^" and part.args[0].kind == "negative" for part in parts)

    def trend(self) -> Trend:
        waves = self.may_alternate and oscillates(self.climb(range(USUAL_RUNG - 7, USUAL_RUNG + 1)))
        if waves and (trend := self.bands(_log_size(USUAL_RUNG))).kind != "unknown":
            return trend
        if waves and oscillates(self.climb(range(USUAL_RUNG - 7, USUAL_RUNG + 1)), turns=4):
            return Trend("unknown")
        windows = map(self.window, LAST_RUNGS[2 * is_rough(self.statement) :] if self.rung(USUAL_RUNG).reading else ())
        run = next((far for far in windows if len(far) == WINDOW), [])
        if not run and len(self.window(USUAL_RUNG)) < WINDOW:
            return self._short_trend()
        run = run or self.climb(range(USUAL_RUNG - WINDOW, LAST_RUNGS[-1]))
        trend = trend_of(run)
        return self.bands(run[-1].log_size) if trend.kind == "unknown" or oscillates(run[-WINDOW:]) else trend

    def _short_trend(self) -> Trend:
        """Where precision ends early, sizes that only double show more: corrections are then a geometric series."""
        self.prepare(map(_rung_size, range(1, USUAL_RUNG + 1)))
        run = self.climb(range(1, USUAL_RUNG + 1))
        if not run or (oscillates(run[-6:]) and (self.has_waves or run[-1].log_size > 30)):
            return self.bands(run[-1].log_size) if run and run[-1].log_size > 20 else Trend("unknown")
        if run[-1].log_size > 30:
            return trend_of(run)
        even, *odd = (self._doubling(run[-1].log_size, parity) for parity in range(1 + self.may_alternate))
        if all(other.kind == even.kind and other.sign == even.sign for other in odd):
            return replace(even, limits=even.limits + sum((other.limits for other in odd), ()))
        return Trend("unknown")

    def _doubling(self, top: float, parity: int) -> Trend:
        factor = 2 if top < 9 else 4
        first = 2 * max(2, round(math.exp(top) / factor ** (WINDOW + 1) / 2))
        self.prepare(sizes := [Fraction(first * factor**power + parity) for power in range(WINDOW + 4)])
        run: list[Reading] = []
        for size in sizes:
            if reading := self.at(size).reading:
                run.append(reading)
            elif run:
                break
        # Rounding may blur the last sizes, and then a window that ends sooner gives the sharper limit.
        trends = [trend_of(run[:end]) for end in (None, -1, -2)]
        if trends[0].kind != "settles":
            return trends[0]
        return min((trend for trend in trends if trend.limits), key=lambda trend: min(x.bound for x in trend.limits))

    def bands(self, top: float) -> Trend:
        """From many sizes round each of three, the last of them exp(top)."""
        shares, bands = sorted((k * (5**0.5 - 1) / 2) % 1 for k in range(BAND)), list[list[Reading]]()
        for centre in (top, top / 4, top / 16):
            self.prepare(sizes := [_size(centre * (1 - share / 3), k % 2) for k, share in enumerate(shares)])
            rungs = [self.at(size) for size in sizes]
            bands.insert(0, [rung.reading for rung in rungs if rung.reading])
            zeros = sum(rung.ceiling == 0 for rung in rungs)
            if len(bands[0]) < BAND / 2 - 1 or (centre == top and not zeros and not oscillates(bands[0], turns=4)):
                return Trend("unknown")
        return trend_of_bands(bands)

    def vanishes(self) -> bool:
        """Whether `above` is lost in its error from some rung on, an error that starts small beside `below`."""
        rungs = [self.rung(number) for number in range(3, USUAL_RUNG + 1)]
        while rungs and rungs[0].ceiling is None:
            rungs.pop(0)
        small = sum(rung.ceiling is not None and rung.ceiling < 1e-3 for rung in rungs)
        return small >= 2 and not any(rung.reading or rung.seen.status == "one-sided" for rung in rungs)


def prepare_limits(statement: Statement, points: Sequence[Point], evaluators: Sequence[Evaluator]) -> None:
    """Work out together the sums and integrals that comparisons at these points start with."""
    ladders = [_Ladder(statement, statement.left, statement.right, point, PATHS[0], evaluators) for point in points]
    scopes = [scope for ladder in ladders for scope in ladder.scopes(map(_rung_size, (USUAL_RUNG - 1, USUAL_RUNG)))]
    evaluators[0].prepare((statement.left, statement.right), scopes)


def compare_in_limit(statement: Statement, point: Point, evaluators: Sequence[Evaluator]) -> Comparison:
    """With two sizes it must hold along every path that the conditions allow."""
    above, relation, below = statement.left, statement.relation, statement.right
    if statement.has_remainder:
        above, relation, below = without_remainders(above, relation, below)
    elif relation in INEQUALITIES:
        room = difference(below, above) if "<" in relation else difference(above, below)
        above, below = room, total(Node("abs", (above,)), Node("abs", (below,)))
    signed = relation not in {"O", "o"}
    if statement.order == "in turn":
        return _in_turn(_Ladder(statement, above, below, point, PATHS[-1], evaluators, signed), relation)
    found = []
    for path in PATHS if len(statement.limits) > 1 else PATHS[:1]:
        if (ladder := _Ladder(statement, above, below, point, path, evaluators, signed)).is_allowed():
            found.append(_along(ladder, relation))
            if found[-1].status == "one-sided" and statement.has_remainder and _has_no_main_terms(ladder, found[-1]):
                return replace(found[-1], status="undefined")
            if found[-1].status in {"fails", "one-sided"}:
                return found[-1]
    for path in STEEP_PATHS if len(statement.limits) > 1 and not is_rough(statement) else ():
        ladder = _Ladder(statement, above, below, point, path, evaluators[:3], signed)
        if ladder.is_allowed() and (steep := _along(ladder, relation)).status == "fails":
            return steep
    return max(found, key=lambda each: (each.status != "holds", each.error), default=Comparison("undecided"))


def _in_turn(ladder: _Ladder, relation: str) -> Comparison:
    """The first size runs exponentially ahead. Where that is out of reach, a high power can only support the step."""
    steep = _along(replace(ladder, path=STEEP_PATHS[1], evaluators=ladder.evaluators[:3], rungs={}), relation)
    if steep.status in {"holds", "fails"}:
        return steep
    found = _along(ladder, relation)
    return replace(found, status="undecided") if found.status in {"fails", "strays"} else found


def _has_no_main_terms(ladder: _Ladder, found: Comparison) -> bool:
    """Whether a remainder has no value because neither side has one."""
    sides = replace(ladder, above=ladder.statement.left, below=main_terms(ladder.statement.right))
    return sides.at(next(iter(found.sizes.values()))).seen.status == "undefined"


def _along(ladder: _Ladder, relation: str) -> Comparison:
    usual, before = ladder.rung(USUAL_RUNG), ladder.rung(USUAL_RUNG - 1)
    steady = relation == "~" or not ladder.may_alternate
    if steady and (error := _arrived(relation, before.reading, usual.reading)) is not None:
        return replace(usual.seen, status="holds", error=error)
    if usual.ceiling == 0 and before.ceiling == 0:  # What is above is exactly 0.
        if relation in {"O", "o", "<=", ">="}:
            return replace(usual.seen, status="holds")
        return _shown(
            ladder,
            usual,
            "undefined" if usual.seen.status == "undefined" and relation not in INEQUALITIES else "one-sided",
        )
    if usual.seen.status != "undecided" and before.seen.status != "undecided":
        return usual.seen
    # Readings leave out where the left side is 0, which only a bound from above can do without.
    gaps = relation in {"O", "o"} and (usual.ceiling == 0) != (before.ceiling == 0)
    trend = ladder.bands(_log_size(USUAL_RUNG)) if gaps else ladder.trend()
    trend = Trend("swings") if gaps and trend.kind == "settles" else trend
    status, error = _verdict(relation, trend, ladder.statement.tolerance)
    if status == "undecided" and relation in {"O", "o", "<=", ">="} and trend.kind == "unknown" and ladder.vanishes():
        return Comparison("holds")
    precise = [rung for number, rung in sorted(ladder.rungs.items()) if rung.reading and number <= USUAL_RUNG]
    if not precise:  # A sum may diverge at every size, but that is believed only at moderate ones.
        absent = [rung.seen for rung in ladder.rungs.values() if rung.seen.status != "undecided"]
        return absent[-1] if len(absent) > 5 else Comparison(status, error=error, trend=trend)
    rung = _readable(ladder, trend, precise[-1]) if status in {"fails", "strays"} else precise[-1]
    return replace(_shown(ladder, rung, status), error=error, trend=trend)


def _arrived(relation: str, before: Reading | None, last: Reading | None) -> float | None:
    """The error, if two rungs are enough: the ratio has stopped."""
    if not (before and last):
        return None
    error = float(abs(last.value - before.value) + last.error + before.error)
    if relation == "~":
        error += float(abs(last.value))
    signs = last.sign > 0 and before.sign > 0 if relation in {"~", *INEQUALITIES} else relation != "o"
    return error if signs and error < OPERATOR_ERROR and relation not in INEQUALITIES else None


def _verdict(relation: str, trend: Trend, tolerance: float) -> tuple[Outcome, float]:
    if relation == "~":
        return _equivalence(trend, tolerance + OPERATOR_ERROR)
    settled = trend.kind == "settles" and min(limit.bound for limit in trend.limits) < 1
    if relation in INEQUALITIES:  # The ratio is the room between the sides, over their size.
        if trend.kind in {"swings", "falls"} and not trend.sign:
            return "strays", 0.0
        if not trend.sign or not (settled or trend.kind in {"falls", "swings"}):
            return "undecided", 0.0
        if settled and math.exp(trend.limits[0].value) < tolerance:
            return "holds", 0.0
        return "holds" if trend.sign > 0 else "strays" if trend.kind == "swings" else "fails", 0.0
    narrow = trend.kind == "swings" and trend.sign and trend.high - trend.low < 2.5
    holds = {
        "O": settled or trend.kind in {"falls", "sinks", "swings"},
        "o": trend.kind == "falls",
        "Theta": settled or narrow,
    }
    fails = trend.kind == "rises" or {"O": False, "o": settled, "Theta": trend.kind == "falls"}[relation]
    strays = relation == "o" and trend.kind == "swings"
    return "holds" if holds[relation] else "fails" if fails else "strays" if strays else "undecided", 0.0


def _equivalence(trend: Trend, tolerance: float) -> tuple[Outcome, float]:
    if trend.kind in {"rises", "falls"}:
        return "fails", 0.0
    if trend.kind == "swings":
        reach = float(max(abs(trend.low), abs(trend.high)))
        return ("holds", reach) if trend.sign > 0 and reach < tolerance else ("strays", 0.0)
    if trend.kind != "settles":
        return "undecided", 0.0
    if any(limit.bound < 1 if trend.sign < 0 else abs(limit.value) > limit.bound + tolerance for limit in trend.limits):
        return "fails", 0.0
    if trend.sign < 0 or any(abs(limit.value) > limit.doubt + tolerance for limit in trend.limits):
        return "undecided", 0.0
    error = float(min(abs(limit.value) + limit.doubt for limit in trend.limits))
    return ("holds", error) if error < LIMIT_ERROR + tolerance else ("undecided", 0.0)


def _round_sizes(ladder: _Ladder) -> Iterator[_Rung]:
    yield from (ladder.at(Fraction(10**power)) for power in (3, 6, 12, 24, 48, 96))


def _readable(ladder: _Ladder, trend: Trend, top: _Rung) -> _Rung:
    """The first round size that shows what the top of the ladder does."""
    assert top.reading
    final = trend.limits[0].value if trend.limits else top.reading.value
    for rung in _round_sizes(ladder):
        if rung.reading is None or rung.reading.sign != (trend.sign or -1):
            continue
        value = rung.reading.value
        if trend.kind in {"rises", "falls"}:
            if value * (1 if trend.kind == "rises" else -1) > 2:
                return rung
        elif trend.kind == "swings" or abs(value - final) < 1e-3 * min(abs(final), 1) + 1e-9:
            return rung
    return next((r for r in ladder.rungs.values() if r.reading and r.reading.sign < 0), top) if not trend.sign else top


def _shown(ladder: _Ladder, rung: _Rung, status: Outcome) -> Comparison:
    """An inequality is shown by its own sides, and not by the room between them."""
    statement = ladder.statement
    if statement.relation in INEQUALITIES and not statement.has_remainder and status != "holds":
        size = list(rung.seen.sizes.values())[ladder.path == STEEP_PATHS[1]]
        sides = replace(ladder, above=statement.left, below=statement.right).at(size)
        return replace(sides.seen, status=status)
    return replace(rung.seen, status=status)
