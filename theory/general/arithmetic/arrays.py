"""A formula on whole arrays of intervals at once, which is what its sums, integrals and minima are made from."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import partial
from itertools import combinations

import numpy as np

from slopecheck.theory.general.arithmetic.intervals import FUNCTIONS, ZERO, Array, Wide, exp
from slopecheck.theory.general.arithmetic.lattice import lattice_sum
from slopecheck.theory.general.arithmetic.minima import least, solve
from slopecheck.theory.general.arithmetic.outcomes import Budget, Imprecise, Undefined
from slopecheck.theory.general.arithmetic.quadrature import End, Integrand, integral
from slopecheck.theory.general.formulas.names import OPERATORS
from slopecheck.theory.general.formulas.parser import free_names
from slopecheck.theory.general.formulas.syntax import Node

Scope = Mapping[str, Wide]

EXTREME_LOGARITHM = 600
_CONSTANTS = {"pi": np.pi, "e": np.e, "EulerGamma": np.euler_gamma, "oo": np.nan}
_STEEP = {"exp", "^", "gamma", "factorial", "binomial", "cosh"}
_PERIODIC = {"sin", "cos", "tan", "cot"}


def has_operator(node: Node) -> bool:
    return any(part.kind in OPERATORS for part in node.walk())


def difference(left: Node, right: Node) -> Node:
    return Node("+", (left, Node("negative", (right,))))


def switches(node: Node, periodic: bool = False) -> Iterator[Node]:
    """The parts of a formula whose changes of sign mark where it may behave differently."""
    for part in node.walk():
        if part.kind in {"min", "max"}:
            yield from (difference(*pair) for pair in combinations(part.args, 2) if not has_operator(part))
        elif (part.kind in {"+", "log"} or (periodic and part.kind in _PERIODIC)) and not has_operator(part):
            yield part


def _peaked_terms(node: Node, variable: str) -> Iterator[Node]:
    """The terms of sums that have the variable in an exponent or a factorial, and so may have a narrow peak."""

    def is_steep(part: Node) -> bool:
        return part.kind in _STEEP and variable in free_names(part.args[-1])

    for part in node.walk():
        if part.kind == "+" and not has_operator(part) and sum(variable in free_names(t) for t in part.args) > 1:
            yield from (term for term in part.args if any(map(is_steep, term.walk())))


def infinite_end(node: Node) -> float | None:
    if node.kind == "negative" and (end := infinite_end(node.args[0])):
        return -end
    return np.inf if node.kind == "constant" and node.name == "oo" else None


def on_arrays(node: Node, scope: Scope, budget: Budget) -> Wide:
    """Call this with NumPy's floating-point warnings off: infinities and NaN are part of the arithmetic."""
    if node.kind == "name":
        return scope[node.name]
    if node.kind in {"number", "constant"}:
        return _constant(node.number if node.kind == "number" else _CONSTANTS[node.name])
    if node.kind in OPERATORS:
        return _one_by_one(node, {name: scope[name] for name in free_names(node)}, budget)
    value = FUNCTIONS[node.kind](*(on_arrays(arg, scope, budget) for arg in node.args))
    budget.spend(len(node.args) * (60 + 0.08 * np.size(value.high)))
    return value


def _constant(number: Fraction | float) -> Wide:
    nearest = np.float64(number) if -1e308 < number < 1e308 else np.float64(np.nan)
    if nearest == number:
        return Wide.of(nearest)
    return Wide.between(np.nextafter(nearest, -np.inf), np.nextafter(nearest, np.inf))


def _one_by_one(node: Node, scope: Scope, budget: Budget) -> Wide:
    shape = np.broadcast_shapes(*(np.shape(value.high) for value in scope.values()))
    spread = {name: value.spread(shape) for name, value in scope.items()}
    parts = np.full((3, *shape), np.nan)
    for index in np.ndindex(shape):
        try:
            value = operate(node, {name: values[index] for name, values in spread.items()}, budget)
        except (Imprecise, Undefined):
            continue
        parts[(slice(None), *index)] = value.sign, value.low, value.high
    return Wide(*parts)


def operate(node: Node, scope: Scope, budget: Budget) -> Wide:
    """A sum, product, integral or minimum, at one value of each name."""
    budget.spend(1000)
    scale = max((abs(float(value.high)) for value in scope.values() if np.isfinite(value.high)), default=0.0)
    if node.kind in {"minimum", "argmin"}:
        return _minimise(node, scope, budget, 200 + 50 * scale)
    body, variable, *ends = node.args
    if node.kind == "product":
        return exp(operate(Node("sum", (Node("log", (body,)), variable, *ends)), scope, budget))

    def at(part: Node, x: Wide) -> Wide:
        return on_arrays(part, {**scope, variable.name: x}, budget).spread(np.shape(x.high))

    names = {*scope, variable.name}
    own = [part for part in switches(body) if {variable.name} <= free_names(part) <= names]
    integrand = Integrand(
        partial(at, body),
        [partial(at, part) for part in dict.fromkeys(own)],
        extreme=scale > EXTREME_LOGARITHM,
        oscillates=any(part.kind in _PERIODIC and variable.name in free_names(part) for part in body.walk()),
        costly=has_operator(body),
        terms=[
            partial(at, term) for term in dict.fromkeys(_peaked_terms(body, variable.name)) if free_names(term) <= names
        ],
    )
    limits: list[End] = [infinite_end(end) or on_arrays(end, scope, budget) for end in ends]
    return (lattice_sum if node.kind == "sum" else integral)(integrand, *limits)


def _minimise(node: Node, scope: Scope, budget: Budget, reach: float) -> Wide:
    objective, *rest = node.args
    names = [variable.name for variable in rest[:2]]
    # A constant term would drown the rest in rounding, and moves nothing.
    terms = objective.args if objective.kind == "+" else (objective,)
    moving = tuple(term for term in terms if free_names(term) & set(names))
    if not moving:
        raise Imprecise
    floor = sum((on_arrays(term, scope, budget) for term in terms if term not in moving), ZERO)

    def value_at(u: Array) -> Wide:
        sizes = {**scope, names[0]: Wide.exp_of(u)}
        if len(names) > 1:
            sizes[names[1]] = solve(partial(_excess, rest[2], sizes, names[1], budget), u.shape, 50 * reach)
        return on_arrays(Node("+", moving), sizes, budget).spread(u.shape)

    value, place = least(value_at, reach)
    return value + floor if node.kind == "minimum" else place


def _excess(constraint: Node, scope: Scope, name: str, budget: Budget, v: Array) -> Array:
    """How far the two sides of a constraint are apart: in their logarithms, where both are positive."""
    left, right = (on_arrays(side, {**scope, name: Wide.exp_of(v)}, budget) for side in constraint.args)
    positive = (left.sign > 0) & (right.sign > 0)
    gap = (left.low + left.high - right.low - right.high) / 2
    return np.broadcast_to(gap if np.all(positive) else np.where(positive, gap, (left - right).sign), v.shape)
