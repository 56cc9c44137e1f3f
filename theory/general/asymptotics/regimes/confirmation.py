"""A law against the evaluator, which knows nothing of expansions, at points spread over a regime and near its borders.

The size is chosen so that the terms after the law should be negligible, and raised if they are not.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice, takewhile, zip_longest

from slopecheck.theory.general.arithmetic.evaluation import estimate, minimiser
from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.asymptotics.expansions.monomial import Monomial
from slopecheck.theory.general.asymptotics.parameters.cell import Cell
from slopecheck.theory.general.asymptotics.parameters.numeric import Point, ctx, value
from slopecheck.theory.general.asymptotics.regimes.cases import Case, Clock, Law
from slopecheck.theory.general.asymptotics.regimes.merging import SIZE
from slopecheck.theory.general.asymptotics.regimes.problem import Problem
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.rewriting import ONE, negative, quotient, substituted, total, variable
from slopecheck.theory.general.formulas.syntax import Node

POINTS = 4  # that must agree, half of them near borders; fewer will do where the evaluator reaches no more
FEWEST_POINTS = 2
MOST_POINTS = 9
TOLERANCE = 1e-4  # of the leading term
ROUGH_TOLERANCE = 1e-2  # of a later term, and of the place of a minimum that is too flat for the next
PLACE_TOLERANCE = 1e-3
NEAR = Fraction(15, 16)  # of the way to a border

_FAR = (1e-6, 1e-12, 1e-24, 1e-48, 1e-200)  # how small the next term should be
_SMALLER = 12  # sizes that are tried below those, if the evaluator does not reach them
_SMALLEST_LOGARITHM, _LARGEST_LOGARITHM = 3.0, 1e7
_SIZES_FOR_ZERO = (37, 1009)  # small, so that an exponentially small value can still be told from 0
_WORK = 3e6
_PATIENCE = 3.0  # seconds of processor time, after which the fewest points will do

Measure = Callable[[Point, float], tuple[Real, Real]]  # the value and its error, at a point and to an accuracy


@dataclass(frozen=True)
class _Observation:
    gap: float  # the expected order of the miss
    miss: float  # value - law, over the law's last term
    error: float


def _logarithm(order: Monomial, log_size: float, point: Point) -> Real:
    """An unknown power of a logarithm counts as its first power."""
    found, logs = ctx.zero, [ctx.mpf(log_size)]
    for (_, rank), power in order.powers:
        while len(logs) <= (rank + 1) // 2:
            logs.append(ctx.ln(max(logs[-1], 1.01)))
        found += (value(power, point) or 0) * logs[(rank + 1) // 2]
    for part, coefficient in order.growth:
        found += (value(coefficient, {**point, SIZE: Fraction(1234)}) or 0) * ctx.exp(
            min(_logarithm(part, log_size, point), 1e4)
        )
    return found


@dataclass(frozen=True)
class _Trial:
    law: Law
    point: Point
    measure: Measure
    tolerance: float

    def _gap(self, log_size: float) -> float:
        """The order of what follows the law, beside its last term."""
        later = (_logarithm(order / self.law.terms[-1].order, log_size, self.point) for order in self.law.later)
        return float(ctx.exp(max(min(max(later, default=-log_size), 700), -700)))

    def _size(self, target: float) -> float:
        """The logarithm of a size at which the gap is below the target, as far as the evaluator's numbers reach."""
        log_size = _SMALLEST_LOGARITHM
        while self._gap(log_size) > target and (larger := 1.25 * log_size) < _LARGEST_LOGARITHM:
            if abs(_logarithm(self.law.terms[-1].order, larger, self.point)) > 100 * _LARGEST_LOGARITHM:
                break
            log_size = larger
        return log_size

    def _observe(self, log_size: float) -> _Observation | None:
        size = ctx.nint(ctx.exp(log_size))
        at = {**self.point, SIZE: Fraction(int(size)) if log_size < 130 else size}
        coefficients = [value(term.coefficient, at) for term in self.law.terms]
        if None in coefficients or not coefficients[-1]:
            return None
        sizes = [ctx.exp(_logarithm(term.order, ctx.ln(size), at)) for term in self.law.terms]
        terms = [c * size for c, size in zip(coefficients, sizes, strict=True)]
        unit = (
            max(abs(terms[-1]), sizes[-1] / 100)
            if len(terms) > 1 and SIZE in str(self.law.terms[-1].coefficient.free_symbols)
            else abs(terms[-1])
        )
        try:
            found, radius = self.measure(
                at, max(float(self.tolerance * unit / abs(terms[0]) / 10), 1e-250) if terms[0] else 1e-9
            )
        except TheoryError:
            return None
        miss, error = (float(max(min(x / unit, 1e300), -1e300)) for x in (found - ctx.fsum(terms), radius))
        return (
            _Observation(self._gap(log_size), miss, error) if error < max(self.tolerance / 3, abs(miss) / 100) else None
        )

    def verdict(self, clock: Clock) -> bool | None:
        """None if the evaluator does not reach a size that tells."""
        seen, fails = dict[float, _Observation](), False
        for log_size in dict.fromkeys(map(self._size, _FAR)):
            if clock.spent or (observed := self._observe(log_size)) is None:
                break
            seen[log_size] = observed
            if found := self._judged([seen[key] for key in sorted(seen)], rising=True):
                return True
            fails |= found is False  # Not yet for good: a minimum may move to another valley at a larger size.
        if fails:
            return False
        smaller = (log_size * (_SMALLEST_LOGARITHM / log_size) ** (i / _SMALLER) for i in range(1, _SMALLER + 1))
        observations = ((size, self._observe(size)) for size in takewhile(lambda _: not clock.spent, smaller))
        for size, observed in islice((pair for pair in observations if pair[1]), _SMALLER // 2):
            assert observed is not None
            seen[size] = observed
            if (found := self._judged([seen[key] for key in sorted(seen)], rising=False)) is not None:
                return found
        return None

    def _judged(self, seen: Sequence[_Observation], rising: bool) -> bool | None:
        last = seen[-1]
        if abs(last.miss) + last.error < self.tolerance:
            return True
        before = next((other for other in seen[::-1] if other.gap > 1.5 * last.gap), None)
        if before is None:
            return None
        if last.gap < 1e-20 and abs(last.miss) > 0.9 * abs(before.miss):
            return False
        limit = (last.miss * before.gap - before.miss * last.gap) / (before.gap - last.gap)
        if (
            not rising
            and abs(last.miss) < abs(before.miss)
            and abs(limit) < min(10 * self.tolerance, ROUGH_TOLERANCE, abs(last.miss) / 3)
        ):
            return True
        settled = (
            last.gap < 1e-4
            and abs(limit - last.miss) < abs(last.miss) / 100
            and abs(before.miss - last.miss) < abs(last.miss) / 20
        )
        return False if settled else None


def _in_size(problem: Problem, tree: Node) -> Node:
    approach, size = problem.approach, variable(SIZE)
    step = size if approach.target is None else quotient(ONE, size)
    step = negative(step) if (approach.side < 0) != (approach.target is None) else step
    return substituted(tree, {approach.variable: step if approach.target is None else total(approach.target, step)})


def formula_measure(problem: Problem) -> Measure:
    tree = _in_size(problem, problem.tree)
    return lambda point, accuracy: estimate(tree, point, _WORK, accuracy)


def _argmin_measure(problem: Problem, name: str, memory: dict[object, object]) -> Measure:
    def minima(node: Node) -> Iterator[Node]:
        if node.kind in {"minimum", "argmin"}:
            yield node
        elif not node.binding()[1]:
            yield from (found for arg in node.args for found in minima(arg))

    def measure(point: Point, accuracy: float) -> tuple[Real, Real]:
        key = tuple(point.items())
        if key not in memory:
            trees = list(minima(problem.tree))
            memory[key] = minimiser(_in_size(problem, trees[0]), point, _WORK) if trees else {}
        if name not in memory[key]:  # type: ignore[operator]
            raise TheoryError(f"the minimum does not pin {name} down")
        return memory[key][name]  # type: ignore[index, no-any-return]

    return measure


def _near_borders(cell: Cell, centre: dict[str, Fraction]) -> Iterator[dict[str, Fraction]]:
    """Along each axis, most of the way to where the cell ends."""
    for side, symbol in (
        (side, symbol) for turn in (1, -1) for i, symbol in enumerate(cell.free[::-1]) for side in [turn * (-1) ** i]
    ):

        def moved(distance: Fraction, name: str = symbol.name, side: int = side) -> dict[str, Fraction] | None:
            return cell.completed({**centre, name: centre[name] + side * distance})

        inside, outside = Fraction(0), Fraction(4)
        if moved(outside) is None:
            for _ in range(9):
                middle = (inside + outside) / 2
                inside, outside = (middle, outside) if moved(middle) else (inside, middle)
            if inside and (found := moved(NEAR * inside)):
                yield found


def _central(cell: Cell) -> list[dict[str, Fraction]]:
    """Points clear of the borders. The first is the mildest, where later terms can still be seen at a modest size."""

    def margins(point: Point) -> list[Real]:
        return [abs(value(expression, point) or 0) for expression, signs in cell.literals if signs != {0}]

    points = [*islice(cell.points(1.5), 5), *islice(cell.points(), 4)]
    mildest = min(points, key=lambda point: (-min([0.25, *margins(point)]), sum(margins(point))))
    return [
        mildest,
        *sorted((p for p in points[::-1] if p != mildest), key=lambda point: -min([0.25, *margins(point)])),
    ]


def _places(cases: Sequence[Case]) -> Iterator[tuple[Case, dict[str, Fraction]]]:
    """Central points and points near borders in turn, and each case in turn."""

    def of(case: Case, index: int) -> Iterator[tuple[Case, dict[str, Fraction]]]:
        central = _central(case.cell)
        kinds = [iter(central), _near_borders(case.cell, central[0])]
        for pair in zip_longest(*kinds[:: -1 if index % 2 else 1]):
            yield from ((case, point) for point in pair if point is not None)

    widest = [case for case in cases if len(case.cell.free) == len(cases[0].cell.free)]
    for row in zip_longest(*(of(case, index) for index, case in enumerate(widest))):
        yield from filter(None, row)


@dataclass(frozen=True)
class Confirmation:
    """How many terms were confirmed, and which variables of a minimum. A law that failed has a `reason`."""

    terms: int
    argmin: tuple[str, ...] = ()
    points: tuple[dict[str, Fraction], ...] = ()
    reason: str = ""


def confirm(problem: Problem, cases: Sequence[Case], count: int, clock: Clock) -> Confirmation:
    measure, memory = formula_measure(problem), dict[object, object]()
    start = time.process_time()
    agreed: list[dict[str, Fraction]] = []
    deepest, placed, refuted = 1, dict.fromkeys(cases[0].argmin, 0), count + 1
    for case, point in islice(_places(cases), MOST_POINTS):
        assert case.law is not None
        if not (verdict := _leading(case.law, point, measure, clock)):
            if verdict is None:
                continue
            where = ", ".join(f"{name} = {float(x):.4g}" for name, x in point.items())
            return Confirmation(
                0, reason=f"the law that was found fails its numerical check{' at ' * bool(where)}{where}"
            )
        agreed.append(point)
        for depth in range(min(count, refuted - 1), 1, -1) if len(agreed) <= FEWEST_POINTS or deepest < count else ():
            if verdict := _Trial(case.law.first(depth), point, measure, ROUGH_TOLERANCE).verdict(clock):
                deepest = max(deepest, depth)
                break
            refuted = depth if verdict is False else refuted
        for name in [name for name, times in placed.items() if 0 <= times < FEWEST_POINTS]:
            place = _Trial(case.argmin[name], point, _argmin_measure(problem, name, memory), PLACE_TOLERANCE)
            if (verdict := place.verdict(clock)) is None:
                verdict = replace(place, tolerance=ROUGH_TOLERANCE).verdict(clock)
            placed[name] = -1 if verdict is False else placed[name] + bool(verdict)
        if len(agreed) == POINTS or (len(agreed) >= FEWEST_POINTS and time.process_time() - start > _PATIENCE):
            break
    if len(agreed) < (FEWEST_POINTS if cases[0].cell.free else 1):
        why = "within the limit on work" if clock.spent else "at sizes large enough"
        return Confirmation(0, reason=f"a law was found, but the formula could not be evaluated {why} to check it")
    return Confirmation(min(deepest, refuted - 1), tuple(name for name in placed if placed[name] > 0), tuple(agreed))


def confirmed_reason(problem: Problem, case: Case, clock: Clock) -> str:
    """That a formula diverges, or has no root or no minimum, is said only if the evaluator finds no value either."""
    if not case.valueless or case.witness is None or clock.spent:
        return case.reason
    try:
        found, radius = formula_measure(problem)({**case.witness, SIZE: Fraction(10**9 + 7)}, 1e-4)
    except TheoryError:
        return case.reason
    return (
        "the formula has a value here, but no expansion of it was found" if radius < abs(found) / 100 else case.reason
    )


def _leading(law: Law, point: Point, measure: Measure, clock: Clock) -> bool | None:
    if law.terms:
        return _Trial(law.first(1), point, measure, TOLERANCE).verdict(clock)
    try:
        values = [measure({**point, SIZE: Fraction(size)}, 1e-9) for size in _SIZES_FOR_ZERO]
    except TheoryError:
        return None
    return all(abs(found) <= radius < 1e-12 for found, radius in values)


def local_exponent(problem: Problem) -> tuple[float, float] | None:
    """With no free parameter: the largest size tried, and the slope of log |formula| against log size up to it."""
    measure, logs = formula_measure(problem), []
    for decades in (3, 6, 12, 24):
        try:
            found, radius = measure({SIZE: Fraction(10**decades)}, 1e-4)
        except TheoryError:
            break
        if not radius < 1e-3 * abs(found):
            break
        logs.append((decades, float(ctx.log10(abs(found)))))
    if len(logs) < 2:
        return None
    return 10.0 ** logs[-1][0], (logs[-1][1] - logs[-2][1]) / (logs[-1][0] - logs[-2][0])
