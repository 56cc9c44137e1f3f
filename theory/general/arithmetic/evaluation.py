"""The value of a formula at one point, with its error: exact where it is rational, and otherwise a rigorous ball.

Sums, integrals, roots and minima go through float64 intervals, and their errors are estimates. Where that is too
coarse, short sums are added up in balls, and finite integrals go to flint. SymPy only supplies the derivatives of
single functions, so a proof and a number are independent witnesses.
"""

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, lru_cache, partial
from itertools import pairwise, product
from typing import Any

import numpy as np
from flint import arb, ctx

from slopecheck.theory.general.arithmetic.arrays import minimum_of, operate
from slopecheck.theory.general.arithmetic.balls import (
    Estimate,
    Value,
    apply,
    as_value,
    ball,
    bits,
    from_logs,
    is_whole,
    to_logs,
)
from slopecheck.theory.general.arithmetic.contours import is_served, rigorous_integral
from slopecheck.theory.general.arithmetic.interval_functions import is_quick
from slopecheck.theory.general.arithmetic.intervals import LogInterval, stacked
from slopecheck.theory.general.arithmetic.outcomes import Budget, Imprecise, OutOfWork, Undefined
from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.arithmetic.preparation import (
    OUTWARD,
    factored_at,
    from_the_ends,
    has_operator,
    hoisted,
    is_operator,
)
from slopecheck.theory.general.arithmetic.substitutions import (
    curved_factors,
    singular_points,
    summed_waves,
    swapped,
    with_even_waves,
)
from slopecheck.theory.general.arithmetic.wave_sums import terms_from, wave_sum
from slopecheck.theory.general.arithmetic.zeros import zeros_between
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.calculus import worked_out
from slopecheck.theory.general.formulas.names import REMAINDERS
from slopecheck.theory.general.formulas.rewriting import infinite_end, number, total
from slopecheck.theory.general.formulas.syntax import Node

DIGITS = (30, 100, 400, 3000)
FEW_TERMS = 12  # that are always added up exactly
MOST_EXACT_TERMS = 2000
MOST_BY_PARTS = 20_000  # terms that are added up before summation by parts takes over
FIRST_FACTORS = 100
WORK_FOR_ONE_VALUE = 5e6
SEQUENCE_STYLES, CONSTANT_STYLE = 6, 3

Scope = Mapping[str, Value]
Known = dict[Any, LogInterval | Undefined | Imprecise]

_CONSTANTS = {"pi": arb.pi, "e": arb.const_e, "EulerGamma": arb.const_euler}
_COSTS = {
    "+": 0,
    "*": 0,
    "negative": 0,
    "reciprocal": 0,
    "zeta": 50,
    "polylog": 100,
    "gamma": 2,
    "binomial": 6,
    "beta": 6,
}


@cache
def _cost(kind: str) -> int:
    return _COSTS.get(kind, 1 if is_quick({kind}) else 20)


class Evaluator:
    """Evaluates at one precision. It raises `Undefined`, `Imprecise` or `OutOfWork` where it has no number."""

    def __init__(self, digits: int, budget: Budget, known: Known) -> None:
        self.digits, self.budget, self.known = digits, budget, known
        self.drawn: dict[tuple[str, tuple[Value, ...]], Fraction] = {}  # the elements of sequences that were used
        self.heads: dict[Any, arb] = {}  # the sums of waves from their first term on
        self.cost = 2 * (digits / DIGITS[0]) ** 1.3

    @contextmanager
    def precision(self) -> Iterator[None]:
        """flint's precision is global, so it is put back afterwards."""
        with ctx.workprec(math.ceil(self.digits * math.log2(10)) + 10), np.errstate(all="ignore"):
            yield

    def __call__(self, tree: Node, scope: Scope) -> Value:
        with self.precision():
            return self._value(worked_out(tree), scope, {})

    def estimate(self, tree: Node, scope: Scope) -> Estimate:
        with self.precision():
            return Estimate.of(self._value(worked_out(tree), scope, {}))

    def minimiser(self, tree: Node, scope: Scope) -> dict[str, Estimate]:
        with self.precision():
            reduced, parts = hoisted(self._prepared(worked_out(tree), scope))
            constants = {name: to_logs(self._value(part, scope, {})) for name, part in parts.items()}
            places = {name: from_logs(x) for name, x in minimum_of(reduced, constants, self.budget)[1].items()}
            return {name: Estimate.of(place) for name, place in places.items() if place.is_finite()}

    def prepare(self, trees: Iterable[Node], scopes: Sequence[Scope]) -> None:
        """Work out the sums and integrals at all these points together, which is far quicker than one by one."""
        waiting: dict[Node, dict[Any, Mapping[str, LogInterval]]] = {}
        plain = [part for tree in trees for part in _operators(worked_out(tree)) if _is_plain(part)]
        with self.precision():
            for operator, scope in product(plain, scopes):
                with suppress(Imprecise, Undefined):
                    for half in _operators(self._prepared(operator, scope)):
                        key, constants, _ = self._request(half, scope, {})
                        if key not in self.known:
                            waiting.setdefault(key[0], {})[key] = constants
            for reduced, requests in waiting.items():
                columns = {name: stacked([row[name] for row in requests.values()]) for name in reduced.free}
                values, failures = operate(reduced, columns, len(requests), self.budget, thorough=True)
                self.known.update({key: failures.get(row) or values[row] for row, key in enumerate(requests)})

    def _value(self, node: Node, scope: Scope, seen: dict[Node, Value]) -> Value:
        if node.kind == "number":
            return node.number
        if node.kind == "name":
            return scope[node.name]
        if node.kind == "constant":
            if node.name == "oo":
                raise Undefined("is infinite")
            return _CONSTANTS[node.name]()
        if (value := seen.get(node)) is None:
            if is_operator(node):
                value = self._operator(node, scope, seen)
            elif node.kind in REMAINDERS:
                raise Undefined("is a remainder")
            else:
                args = [self._value(arg, scope, seen) for arg in node.args]
                self.budget.spend(4 + 2 * len(args) + self.cost * _cost(node.kind))
                if node.kind == "element":
                    value = self.drawn[node.args[0].name, tuple(args[1:])] = _element(node.args[0].name, *args)
                else:
                    value = apply(node.kind, *args)
            seen[node] = value
        return value

    def _prepared(self, node: Node, scope: Scope) -> Node:
        if node.kind == "integral":
            node = total(*map(with_even_waves, self._pieces(node, scope)))
        return from_the_ends(node, frozenset(name for name in node.free if is_whole(scope[name])))

    def _pieces(self, integral: Node, scope: Scope) -> list[Node]:
        """The integral, cut where it may be singular: quadrature can follow a singularity only at an end."""
        body, own, low, high = integral.args
        points = list(singular_points(integral))
        curved = curved_factors(integral) if self.digits > DIGITS[0] else ()  # Their zeros take a search.
        if not (points or curved) or integral.name == OUTWARD:
            return [integral]

        def place(tree: Node) -> arb:
            return arb(end) if (end := infinite_end(tree)) else ball(self._value(tree, scope, {}))

        first, last, inside = place(low), place(high), {}
        for factor in curved:
            sign = partial(self._sign, factor, scope, own.name)
            if roots := zeros_between(sign, *sorted((float(first), float(last)))):
                points += map(number, roots)
                body = swapped(body, {factor: factored_at(factor, own.name, roots)})
        for point in points:
            with suppress(Undefined, Imprecise):
                if first < (at := place(point)) < last or first > at > last:
                    inside[float(at)] = point
        cuts = [inside[at] for at in sorted(inside, reverse=bool(first > last))]
        return [replace(integral, args=(body, own, *ends)) for ends in pairwise([low, *cuts, high])]

    def _sign(self, tree: Node, scope: Scope, name: str, place: Fraction) -> int | None:
        with suppress(Undefined, Imprecise):
            value = ball(self._value(tree, {**scope, name: place}, {}))
            return (value > 0) - (value < 0)
        return None

    def _by_parts(self, series: Node, scope: Scope, seen: dict[Node, Value]) -> Value | None:
        """A sum of waves that is too long for floats, or an endless one that they have left too coarse."""
        if not (waves := wave_sum(series)) or infinite_end(series.args[2]) or self.digits == DIGITS[-1]:
            return None
        name, depth, is_endless = series.args[1].name, self.digits * 3 // 5, bool(infinite_end(series.args[3]))

        def at(tree: Node, index: int) -> arb:
            return ball(self._value(tree, {**scope, name: Fraction(index)}, {}))

        def onward(index: int) -> arb:
            self.budget.spend(10 * depth)
            return terms_from(index, partial(at, waves.amplitude), at(waves.phase, index), step, depth)

        step, first = at(waves.step, 0), apply("ceil", self._value(series.args[2], scope, seen))
        last = None if is_endless else apply("floor", self._value(series.args[3], scope, seen))
        reach = 6 * depth / abs((step / 2).sin()) + 2 * sum(abs(at(root, 0)) for root in waves.roots)
        if not (reach < MOST_BY_PARTS and isinstance(first, Fraction) and first > -MOST_BY_PARTS):
            return None
        start = max(int(first), math.ceil(float(reach)))
        if is_endless:
            fades = abs(at(waves.amplitude, 10**600)) < abs(at(waves.amplitude, 10**300)) * 0.99
            if not fades or (self.digits == DIGITS[0] and first < start):
                return None
        elif not (isinstance(last, Fraction) and last > start + MOST_EXACT_TERMS):
            return None
        values = tuple(scope[other] for other in sorted(series.args[0].free - {name}))
        key = (series.args[0], first, *values) if all(isinstance(x, Fraction) for x in values) else None
        if key is None or key not in self.heads:
            self.heads[key] = sum((at(series.args[0], k) for k in range(int(first), start)), onward(start))
        return self.heads[key] - (onward(int(last) + 1) if isinstance(last, Fraction) else 0)

    def _operator(self, node: Node, scope: Scope, seen: dict[Node, Value]) -> Value:
        if node.kind not in {"sum", "product", "integral"} or node.name == OUTWARD:
            return self._in_floats(node if node.name == OUTWARD else self._prepared(node, scope), scope, seen)
        if node.kind == "sum" and (summed := self._by_parts(node, scope, seen)) is not None:
            return summed
        if not any(map(infinite_end, node.args[2:])) and (precise := self._precisely(node, scope, seen)) is not None:
            return precise
        endless = [infinite_end(end) for end in node.args[2:]] == [None, math.inf]
        if node.kind == "product" and endless and self.digits > DIGITS[0] and not node.name:
            return self._value(_with_first_factors(node), scope, seen)
        try:
            return self._value(self._prepared(node, scope), scope, seen)
        except Undefined:
            if node.kind == "product":  # Its logarithm has no value if it tends to 0, or a factor is negative.
                raise Imprecise from None
            raise

    def _precisely(self, node: Node, scope: Scope, seen: dict[Node, Value]) -> Value | None:
        """A finite sum, product or integral in balls, where that is cheap or floats have been found wanting."""
        first, last = (self._value(end, scope, seen) for end in node.args[2:])
        if node.kind == "integral":
            if isinstance(first, Fraction) and first == last:
                return Fraction(0)
            reduced, parts = hoisted(node)
            if self.digits != DIGITS[1] or not is_served(reduced.args[0]):
                return None
            found = rigorous_integral(reduced, {n: self._value(p, scope, seen) for n, p in parts.items()}, self.budget)
            return found if found.is_finite() and (found.rel_accuracy_bits() > 60 or found.rad() < 1e-30) else None
        if node.kind == "sum" and ball(last) - ball(first) > MOST_EXACT_TERMS and (closed := summed_waves(node)):
            with suppress(Undefined, Imprecise):  # A harmonic may stand still, as sin(2πk) does.
                return self._value(closed, scope, seen)
        if not all(abs(ball(end)) < 1e15 for end in (first, last)):
            return None
        start, stop = apply("ceil", first), apply("floor", last)
        patient = DIGITS[0] < self.digits < DIGITS[-1] or "element" in node.kinds
        if not (isinstance(start, Fraction) and isinstance(stop, Fraction)):
            return None
        if stop - start >= (MOST_EXACT_TERMS if patient else FEW_TERMS):
            return None
        body, name = node.args[0], node.args[1].name
        fixed = {
            part: self._value(part, scope, seen) for part in _operators(body) if name not in part.free and stop >= start
        }
        so_far: Value = Fraction(node.kind == "product")
        for index in range(int(start), int(stop) + 1):
            self.budget.spend(10)
            term = self._value(body, {**scope, name: Fraction(index)}, dict(fixed))
            so_far = apply("+" if node.kind == "sum" else "*", so_far, term)
        return so_far

    def _request(
        self, node: Node, scope: Scope, seen: dict[Node, Value]
    ) -> tuple[Any, Mapping[str, LogInterval], Scope]:
        """An operator's key among the known values, and its constants as intervals and as they are."""
        reduced, parts = hoisted(node)
        exact = {name: self._value(part, scope, seen) for name, part in parts.items()}
        constants = {name: to_logs(value) for name, value in exact.items()}
        return (reduced, *((float(x.sign), float(x.low), float(x.high)) for x in constants.values())), constants, exact

    def _in_floats(self, node: Node, scope: Scope, seen: dict[Node, Value]) -> Value:
        if node.kind == "sum" and not infinite_end(node.args[3]) and ball(self._value(node.args[3], scope, seen)) <= 0:
            return Fraction(0)
        key, constants, exact = self._request(node, scope, seen)
        if key not in self.known:
            values, failures = operate(key[0], constants, 1, self.budget, thorough=True)
            self.known[key] = failures.get(0) or values[0]
        found = self.known[key]
        if isinstance(found, Undefined) and node.kind != "solve" and any(map(_is_delicate, exact.values())):
            raise Imprecise
        if isinstance(found, Exception):
            raise type(found)(*found.args)
        if not (value := from_logs(found)).is_finite():
            raise Imprecise
        return value


def _operators(node: Node) -> Iterator[Node]:
    """The outermost ones."""
    yield from (node,) if is_operator(node) else (part for arg in node.args for part in _operators(arg))


def _with_first_factors(endless: Node) -> Node:
    """Floats take a product by its logarithms, so the first factors, which may be negative, are set apart."""
    body, own, first, last = endless.args
    head = Node("product", (body, own, first, Node("+", (Node("ceil", (first,)), number(FIRST_FACTORS - 1)))))
    return Node(
        "*",
        (head, Node("product", (body, own, Node("+", (Node("ceil", (first,)), number(FIRST_FACTORS))), last), "rest")),
    )


def _is_plain(operator: Node) -> bool:
    if operator.kind == "sum" and not any(map(infinite_end, operator.args[2:])) and summed_waves(operator):
        return False
    if operator.kind == "sum" and any(end.free for end in operator.args[2:]) and wave_sum(operator):
        return False
    return operator.kind in {"sum", "product", "integral"} and not any(
        has_operator(arg) or "element" in arg.kinds for arg in operator.args
    )


def _is_delicate(value: Value) -> bool:
    """In float64, Σ j^-s at s = 1 + 1e-20 looks divergent. Beside such a number, divergence is not believed."""
    if isinstance(value, Fraction):
        return bits(value) > 52 or abs(value) > 1e10 or 0 < abs(value - round(value)) < 1e-10
    return not value.is_integer() and (not abs(value) < 1e10 or (value + arb(0, 1e-10)).contains_integer())


def _element(name: str, *places: Value) -> Fraction:
    """x[i] of a sequence, in (0, 1). The value of the name x, which comes first, says which of many sequences it is."""
    whole = [place.numerator for place in places if not isinstance(place, arb) and place.denominator == 1]
    if len(whole) < len(places):
        raise Imprecise
    return _drawn(name, *whole)


@lru_cache(maxsize=16_384)
def _drawn(name: str, draw: int, *indices: int) -> Fraction:
    """Inequalities are tight where the elements are equal or far apart, so some sequences are like that."""
    style = draw % SEQUENCE_STYLES
    source = random.Random(repr((name, Fraction(draw), () if style == CONSTANT_STYLE else (*map(Fraction, indices),))))
    share = Fraction(source.randrange(1, 10**6), 10**6)
    return share**4 / (share**4 + (1 - share) ** 4) if style == 1 else share**5 if style == 2 else share


def evaluators(budget: Budget) -> list[Evaluator]:
    """One for each precision. They share a budget, and the sums and integrals that are already known."""
    known: Known = {}
    return [Evaluator(digits, budget, known) for digits in DIGITS]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (Undefined, Imprecise) as error:
        raise TheoryError(f"the formula {str(error) or 'cannot be evaluated accurately'}") from None
    except OutOfWork:
        raise TheoryError("the formula cannot be evaluated within the limit on work") from None


def _scope(point: Mapping[str, Any]) -> Scope:
    return {name: as_value(value) for name, value in point.items()}


def estimate(
    tree: Node, point: Mapping[str, Any], work: float = WORK_FOR_ONE_VALUE, accuracy: float = 1e-7
) -> Estimate:
    """The value and its error. The precision is raised until the error is below `accuracy` of the value, if it can be.

    `point` holds fractions or mpmath numbers, and `work` is in rough microseconds. With no value to give, it raises
    a TheoryError that says why.

    >>> from slopecheck.theory.general.formulas.parser import parse_tree
    >>> value, radius = estimate(parse_tree("solve(sum(1/(1 + x*k^2), k, 1, oo) = P, x)"), {"P": 10**100})
    >>> print(f"{float(value * 10**200):.8f}", radius < 1e-9 * value)
    2.46740110 True
    """
    best, failure, scope = None, Exception(), _scope(point)
    for evaluate in evaluators(Budget(work)):
        try:
            found = evaluate.estimate(tree, scope)
        except Imprecise as error:
            failure = error
            continue
        except (Undefined, OutOfWork) as error:
            failure = error
            break
        best = found if best is None or found.radius < best.radius else best
        if best.radius <= accuracy * abs(best.value):
            break
    with _explained():
        if best is None:
            raise failure
    return best


def minimiser(tree: Node, point: Mapping[str, Any], work: float = WORK_FOR_ONE_VALUE) -> dict[str, Estimate]:
    """Each variable of a `minimum` at that minimum. One that the value does not pin down is left out."""
    with _explained():
        return evaluators(Budget(work))[0].minimiser(tree, _scope(point))


def value_at(tree: Node, point: Mapping[str, Any], accuracy: float = 1e-9) -> Real:
    """The value as an mpmath number, to that relative accuracy."""
    value, radius = estimate(tree, point, accuracy=accuracy)
    if radius > accuracy * abs(value):
        raise TheoryError("the formula cannot be evaluated accurately")
    return value
