"""A formula on whole arrays of intervals at once, which is what its sums, integrals, roots and minima are made from.

Call these with NumPy's floating-point warnings off: infinities and NaN are part of the arithmetic.
"""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache, partial
from itertools import islice

import numpy as np

from slopecheck.theory.general.arithmetic.brackets import crossings
from slopecheck.theory.general.arithmetic.equations import log_grid, positive_roots
from slopecheck.theory.general.arithmetic.integration import integrals, sums
from slopecheck.theory.general.arithmetic.interval_functions import on_intervals
from slopecheck.theory.general.arithmetic.intervals import (
    ONE,
    ZERO,
    Array,
    LogInterval,
    choose,
    exp,
    log_ratio,
    unknown,
)
from slopecheck.theory.general.arithmetic.minima import Problem, least
from slopecheck.theory.general.arithmetic.outcomes import Budget, Failures, Imprecise
from slopecheck.theory.general.arithmetic.preparation import (
    eliminations,
    has_operator,
    hoisted,
    is_operator,
    peaked_terms,
    switches,
)
from slopecheck.theory.general.arithmetic.survey import OUTER, THOROUGH, THRIFTY, Integrand
from slopecheck.theory.general.formulas.rewriting import INFINITY, negative, substituted, total
from slopecheck.theory.general.formulas.rewriting import ONE as UNIT
from slopecheck.theory.general.formulas.syntax import Node

Scope = Mapping[str, LogInterval]

EXTREME_LOGARITHM = 600
BLOCK = 192  # rows that go through an operator together
_CONSTANTS = {"pi": np.pi, "e": np.e, "EulerGamma": np.euler_gamma, "oo": np.nan}


class ArrayEvaluator:
    """Evaluates trees in one scope, and each distinct part once. Sums and integrals must run `from_the_ends`."""

    def __init__(self, scope: Scope, budget: Budget) -> None:
        self.scope, self.budget, self.known = scope, budget, dict[Node, LogInterval]()

    def __call__(self, node: Node) -> LogInterval:
        if node.kind == "name":
            return self.scope[node.name]
        if node.kind in {"number", "constant"}:
            return _constant(node.number if node.kind == "number" else _CONSTANTS[node.name])
        if (value := self.known.get(node)) is None:
            if is_operator(node):
                value = self._operator(node)
            elif node.kind == "*" and has_operator(node):
                value = self._product(node)
            elif node.kind == "element":
                value = unknown()
            else:
                value = self._near_one(node, on_intervals(node.kind, [self(arg) for arg in node.args], self.budget))
            self.known[node] = value
        return value

    def _product(self, node: Node) -> LogInterval:
        """Where the plain factors are all exactly 0, as on one side of max(x, 0), the operators are not needed."""
        plain = [self(factor) for factor in node.args if not has_operator(factor)]
        if any((factor.high == -np.inf).all() for factor in plain):
            return ZERO
        return on_intervals("*", [self(factor) for factor in node.args], self.budget)

    def _near_one(self, node: Node, value: LogInterval) -> LogInterval:
        """An interval cannot tell 1 from 1 + 1e-400, so log(1 + p), (1 + p)^n and 1 - exp(p) are taken from p."""
        if node.kind == "^" and (self(node.args[1]).high > 300).any() and (small := self._excess(node)) is not None:
            return choose(np.isnan(small.high), value, exp(small))
        small = None
        if node.kind == "log" and len(node.args) == 1:
            small = self._excess(node.args[0])
        elif node.kind == "+" and len(node.args) == 2:
            for one, other in (node.args, node.args[::-1]):
                if one == negative(UNIT):
                    small = self._excess(other)
                elif one == UNIT and other.kind == "negative" and (found := self._excess(other.args[0])) is not None:
                    small = -found
        return value if small is None else choose(small.high < -300, small, value)

    def _excess(self, node: Node) -> LogInterval | None:
        """The logarithm of a tree, where its form shows that; elsewhere NaN."""
        if node.kind == "exp":
            return self(node.args[0])
        if node.kind == "+" and len(node.args) == 2 and UNIT in node.args:
            small = self(node.args[node.args[0] == UNIT])
            return choose(small.high < -300, small, unknown()) if (small.high < -300).any() else None
        if node.kind == "^" and (base := self._excess(node.args[0])) is not None:
            return base * self(node.args[1])
        return None

    def _operator(self, node: Node) -> LogInterval:
        reduced, parts = hoisted(node)
        values = {name: self(part) for name, part in parts.items()}
        shape = np.broadcast_shapes(*(np.shape(value.high) for value in values.values()))
        flat = {name: x.spread(shape).reshape(-1) if np.ndim(x.high) else x for name, x in values.items()}
        found = unknown(int(np.prod(shape)))
        rows = np.flatnonzero(~np.any([np.isnan(x.spread(found.high.shape).high) for x in flat.values()], axis=0))
        for start in range(0, len(rows), BLOCK):
            block = rows[start : start + BLOCK]
            found[block] = operate(reduced, _rows(flat, block), len(block), self.budget)[0]
        return found.reshape(*shape)


@lru_cache(maxsize=1024)
def _constant(number: Fraction | float) -> LogInterval:
    nearest = np.float64(number) if -1e308 < number < 1e308 else np.float64(np.nan)
    if nearest == number:
        return LogInterval.of(nearest)
    return LogInterval.between(np.nextafter(nearest, -np.inf), np.nextafter(nearest, np.inf))


def _rows(scope: Scope, index: object) -> dict[str, LogInterval]:
    return {name: value[index] if np.ndim(value.high) else value for name, value in scope.items()}


def _scales(scope: Scope, count: int) -> Array:
    """For each row, the largest size of a logarithm in it."""
    sizes = [np.where(np.isfinite(value.high), abs(value.high), 0) + np.zeros(count) for value in scope.values()]
    return np.max([np.zeros(count), *sizes], axis=0)


def operate(
    node: Node, scope: Scope, count: int, budget: Budget, *, thorough: bool = False
) -> tuple[LogInterval, Failures]:
    """A `hoisted` operator on a batch. Each name has one value, or one for each of `count` rows."""
    budget.spend(1000 + 40 * count)
    if node.kind in {"minimum", "argmin"}:
        return _minima(node, scope, count, budget)
    body, name = node.args[0], node.args[1].name

    def at(x: LogInterval, rows: Array) -> ArrayEvaluator:
        budget.spend(150 + 0.05 * np.size(x.high))
        return ArrayEvaluator({**_rows(scope, rows[:, None]), name: x}, budget)

    if node.kind == "solve":

        def gap(u: Array, rows: Array) -> LogInterval:
            return log_ratio(*map(at(LogInterval.exp_of(u), rows), body.args)).spread(u.shape)

        points = 33 if has_operator(body) else max(65, 2001 // count)
        return positive_roots(gap, count, _reach(scope, count), points)
    end = None if node.args[-1] == INFINITY else ArrayEvaluator(scope, budget)(node.args[-1]).spread((count,))
    if node.kind == "slope":
        assert end is not None
        return _slopes(lambda x: at(x, np.arange(count))(body), end), {}
    effort = OUTER if has_operator(body) else THOROUGH if thorough or count <= 2 else THRIFTY
    extreme = _scales(scope, count) > EXTREME_LOGARITHM
    integrand = Integrand(at, body, *_features(node), np.ones(count), extreme, effort)
    found, failures = (sums if node.kind == "sum" else integrals)(integrand, end, name)
    return found.spread((count,)), failures


@lru_cache(maxsize=4096)
def _features(node: Node) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
    body, name = node.args[0], node.args[1].name
    inner = {own for part in body.walk() for own in part.binding()[1]}
    found = (dict.fromkeys(parts) for parts in (switches(body), peaked_terms(body, name)))
    first, second = (tuple(p for p in parts if name in p.free and p.free.isdisjoint(inner)) for parts in found)
    return first, second


def _reach(scope: Scope, count: int) -> float:
    return float(min(200 + 50 * _scales(scope, count).max(), 1e8))


def _slopes(function: Callable[[LogInterval], LogInterval], place: LogInterval) -> LogInterval:
    """Central differences of the sixth order, whose error is how far they are from those of the fourth."""
    best = unknown(len(place.high))
    unit = choose(place.sign == 0, ONE, abs(place))[:, None]
    for size in (3e-2, 2e-3, 1e-4):
        step = unit * LogInterval.of(np.float64(size))
        values = function(place[:, None] + step * LogInterval.of(np.array([[-3.0, -2, -1, 1, 2, 3]])))
        values = values.spread((len(place.high), 6))
        log_unit = np.maximum(np.max(values.high, axis=1), -1e300)
        numbers, radii = values.scaled(log_unit[:, None])
        fine, coarse = numbers @ [-1, 9, -45, 45, -9, 1] / 60, numbers @ [0, 1, -8, 8, -1, 0] / 12
        error = 2 * abs(fine - coarse) + np.sum(radii, axis=1)
        found = LogInterval.between(fine - error, fine + error) * LogInterval.exp_of(log_unit) / step[:, 0]
        best = choose(np.isnan(best.high) | (found.relative_width < best.relative_width), found, best)
    return best


def _minima(node: Node, scope: Scope, count: int, budget: Budget) -> tuple[LogInterval, Failures]:
    found, failures = unknown(count), Failures()
    for row in range(count):
        try:
            value, places = minimum_of(node, _rows(scope, row), budget)
        except Imprecise as error:
            failures[row] = error
        else:
            found[row] = value if node.kind == "minimum" else places[node.args[1].name]
    return found, failures


def minimum_of(node: Node, scope: Scope, budget: Budget) -> tuple[LogInterval, Scope]:
    """The value of a `hoisted` minimum, and each of its variables there."""
    names, objective = node.binding()[1], node.args[0]
    # A constant term would drown the rest in rounding, and moves nothing.
    terms = objective.args if objective.kind == "+" else (objective,)
    floor = ArrayEvaluator(scope, budget)(total(*(term for term in terms if term.free.isdisjoint(names))))
    moving = total(*(term for term in terms if term.free.intersection(names)))
    failure, best = Imprecise(), None
    for values, constraints in islice(eliminations(node), 3):
        try:
            found = _least_of(substituted(moving, values), values, constraints, scope, budget)
        except Imprecise as error:
            failure = error
            continue
        best = found if best is None or found[0].relative_width < best[0].relative_width else best
        if found[0].relative_width < 1e-6:
            break
    if best is None:
        raise failure
    return best[0] + floor, best[1]


def _least_of(
    objective: Node, values: Mapping[str, Node], constraints: list[Node], scope: Scope, budget: Budget
) -> tuple[LogInterval, Scope]:
    free = [name for name, tree in values.items() if tree.kind == "name" and tree.name == name]

    def at(u: Array) -> ArrayEvaluator:
        budget.spend(150)
        return ArrayEvaluator({**scope, **{n: LogInterval.exp_of(u[..., i]) for i, n in enumerate(free)}}, budget)

    def margin(constraint: Node, u: Array) -> LogInterval:
        larger, smaller = map(at(u), constraint.args if ">" in constraint.kind else constraint.args[::-1])
        return log_ratio(larger, smaller).spread(u.shape[:-1])

    margins = [partial(margin, constraint) for constraint in constraints]
    costly = any(map(has_operator, [objective, *constraints]))
    reach, parts = _reach(scope, 1), [*dict.fromkeys(switches(objective))]

    def landmarks(index: int) -> Array:
        def along(part: Node, u: Array) -> LogInterval:
            return at(np.repeat(u[..., None], len(free), -1))(part)

        own = (part for part in parts if part.free - scope.keys() == {free[index]})
        return np.concatenate([[], *(crossings(partial(along, part), log_grid(reach, 401), 4, 1e-6) for part in own)])

    found = least(
        Problem(
            lambda u: at(u)(objective).spread(u.shape[:-1]), margins, [*map(landmarks, range(len(free)))], reach, costly
        )
    )
    box = {name: LogInterval(np.float64(1), found.low[i], found.high[i]) for i, name in enumerate(free)}
    there = ArrayEvaluator({**scope, **box}, budget)
    return found.value, {name: there(tree) for name, tree in values.items()}
