"""Expectations written as sums and integrals, and derivatives worked out, so that nothing later need know them."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cache, lru_cache

import sympy

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.distributions import DISTRIBUTIONS
from slopecheck.theory.general.formulas.functions import OPERATIONS
from slopecheck.theory.general.formulas.rewriting import (
    ONE,
    ZERO,
    difference,
    infinite_end,
    negative,
    number,
    product,
    quotient,
    substituted,
    total,
    unused_name,
    variable,
)
from slopecheck.theory.general.formulas.symbolic import to_tree
from slopecheck.theory.general.formulas.syntax import Node, read_tree

MAX_NODES = 20_000
MAX_DEGREE = 16
_JUMPS = {"sign", "heaviside", "floor", "ceil"}


class _NoRule(Exception):
    """The derivative has no form in the grammar, or taking it under the integral sign would be wrong."""


@lru_cache(maxsize=4096)
def worked_out(node: Node) -> Node:
    """The tree without `expect` and `diff`. A derivative with no rule becomes `slope`(f, x, place), to be measured."""
    if not node.kinds & {"expect", "diff"}:
        return node
    node = replace(node, args=tuple(map(worked_out, node.args)))
    if node.kind == "expect":
        mean = node.args[0]
        for draw in reversed(node.args[1:]):
            mean = _mean(mean, draw.args[0].name, draw.args[1])
        return mean
    if node.kind != "diff":
        return node
    tree, x = node.args[:2]
    for _ in range(int(node.args[2].number) if len(node.args) > 2 else 1):
        try:
            tree = _derivative(tree, x.name)
        except _NoRule:
            tree = Node("slope", (tree, x, x))
        if tree.size > MAX_NODES:
            raise TheoryError(f"a derivative has more than {MAX_NODES} parts: take a lower one, or shorten the formula")
    return tree


def _mean(body: Node, name: str, distribution: Node) -> Node:
    if name not in body.free:
        return body
    if body.kind == "*" and (fixed := [factor for factor in body.args if name not in factor.free]):
        return product(*fixed, _mean(product(*(f for f in body.args if name in f.free)), name, distribution))
    degree = _degree(body, name)
    if distribution.name == "normal" and degree <= MAX_DEGREE and (degree + 1) * body.size < MAX_NODES / 4:
        mean, deviation = distribution.args
        places = [
            (total(mean, product(number(node), deviation)), weight) for node, weight in _normal_rule(int(degree) // 2)
        ]
        return total(*(product(number(weight), substituted(body, {name: place})) for place, weight in places))
    row, z = DISTRIBUTIONS[distribution.name], unused_name("z", body, distribution)
    values = {"pi": Node("constant", name="pi"), "oo": Node("constant", name="oo")}
    values |= dict(zip(row.parameters, distribution.args, strict=True))

    def filled(template: Node) -> Node:
        if template.kind == "name":
            return variable(z) if template.name == "z" else values[template.name]
        args = tuple(map(filled, template.args))
        if template.kind in {"+", "*"}:
            return total(*args) if template.kind == "+" else product(*args)
        return replace(template, args=args)

    values["F"] = substituted(body, {name: filled(read_tree(row.value))})
    return filled(read_tree(row.mean))


def _degree(node: Node, name: str) -> float:
    """As a polynomial in the variable; infinite if it is none."""
    if name not in node.free or node.kind == "name":
        return name in node.free
    degrees = [_degree(arg, name) for arg in node.args]
    if node.kind in {"+", "*", "negative"}:
        return sum(degrees) if node.kind == "*" else max(degrees)
    if node.kind == "^" and node.args[1].kind == "number" and node.args[1].number in range(1, MAX_DEGREE + 1):
        return degrees[0] * int(node.args[1].number)
    finite = node.kind == "sum" and not any(degrees[1:]) and not any(map(infinite_end, node.args[2:]))
    return degrees[0] if finite else math.inf


@cache
def _normal_rule(reach: int) -> list[tuple[int, Fraction]]:
    """Whole nodes and exact weights that give a standard normal's moments up to 2·reach + 1."""
    nodes = range(-reach, reach + 1)
    powers = sympy.Matrix([[node**power for node in nodes] for power in range(len(nodes))])
    moments = sympy.Matrix([0 if power % 2 else sympy.factorial2(power - 1) for power in range(len(nodes))])
    return [(node, Fraction(str(weight))) for node, weight in zip(nodes, powers.solve(moments), strict=True)]


@lru_cache(maxsize=4096)
def _derivative(node: Node, x: str) -> Node:
    if x not in node.free or node.kind in _JUMPS:
        return ZERO
    if node.kind == "name":
        return ONE
    if node.kind not in OPERATIONS:
        return _through_operator(node, x)
    return total(*(product(_partial(node, i), _derivative(arg, x)) for i, arg in enumerate(node.args) if x in arg.free))


def _partial(node: Node, index: int) -> Node:
    args, others = node.args, node.args[:index] + node.args[index + 1 :]
    if node.kind in {"+", "*"}:
        return ONE if node.kind == "+" else product(*others)
    if node.kind == "^" and index == 0:
        lower = number(args[1].number - 1) if args[1].kind == "number" else difference(args[1], ONE)
        return product(args[1], Node("^", (args[0], lower)))
    if node.kind in {"min", "max"}:
        lead = difference(args[index], Node(node.kind, others) if len(others) > 1 else others[0])
        return Node("heaviside", (lead if node.kind == "max" else negative(lead),))
    return substituted(_rule(node.kind, len(args), index), {f"`{i}": arg for i, arg in enumerate(args)})


@cache
def _rule(kind: str, count: int, index: int) -> Node:
    symbols = [sympy.Symbol(f"`{i}", real=True) for i in range(count)]
    try:
        return to_tree(sympy.diff(OPERATIONS[kind].symbolic(*symbols), symbols[index]))
    except (TheoryError, ValueError):
        raise _NoRule from None


def _through_operator(node: Node, x: str) -> Node:
    body, own, *ends = node.args
    if node.kind in {"minimum", "argmin", "slope"} or any(p.kind in _JUMPS and x in p.free for p in body.walk()):
        raise _NoRule
    if node.kind == "solve":
        excess = difference(*body.args)
        slope = quotient(_derivative(excess, x), _derivative(excess, own.name))
        return negative(substituted(slope, {own.name: node}))
    inner = ZERO if own.name == x else _derivative(body, x)
    # Under the sign, an oscillating tail may converge before it is differentiated and not after.
    waves = any(part.kind in {"sin", "cos", "besselj", "bessely"} and x in part.free for part in body.walk())
    if node.kind == "product" or (waves and any(map(infinite_end, ends))):
        raise _NoRule
    within = ZERO if inner == ZERO else replace(node, args=(inner, own, *ends))
    if not any(x in end.free for end in ends):
        return within
    if node.kind == "sum" or (inner != ZERO and body.kinds & {"^", "reciprocal", "log", "sqrt"}):
        raise _NoRule  # The integrand may be singular at a moving end.
    low, high = (product(substituted(body, {own.name: end}), _derivative(end, x)) for end in ends)
    return total(within, high, negative(low))
