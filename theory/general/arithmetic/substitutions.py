"""Exact rewritings of the sums and integrals that quadrature cannot do as they stand."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

from slopecheck.theory.general.arithmetic.preparation import has_operator, linear_parts
from slopecheck.theory.general.formulas.functions import WAVES
from slopecheck.theory.general.formulas.rewriting import (
    INFINITY,
    ONE,
    ZERO,
    difference,
    negative,
    number,
    product,
    quotient,
    substituted,
    total,
)
from slopecheck.theory.general.formulas.syntax import Node

MOST_HARMONICS = 8
_PI, _HALF = Node("constant", name="pi"), number(Fraction(1, 2))


@lru_cache(maxsize=4096)
def singular_points(integral: Node) -> tuple[Node, ...]:
    """Where a straight line is zero that the integrand divides by, or takes a root or a logarithm of."""
    own, *ends = integral.args[1:]
    found = (parts[1] for factor in _singular_factors(integral) if (parts := linear_parts(factor, own.name)))
    return tuple(root for root in dict.fromkeys(found) if root not in ends)


@lru_cache(maxsize=4096)
def curved_factors(integral: Node) -> tuple[Node, ...]:
    """Such factors that are no straight lines, and may change sign."""
    name = integral.args[1].name
    curved = (f for f in _singular_factors(integral) if name in f.free and not linear_parts(f, name))
    return tuple(dict.fromkeys(f for f in curved if f.kinds & {"+", "log", *WAVES}))


def _singular_factors(integral: Node) -> Iterator[Node]:
    body = integral.args[0]
    inner = {name for part in body.walk() for name in part.binding()[1]}
    for part in body.walk():
        is_smooth = part.kind == "^" and part.args[1].kind == "number" and part.args[1].number in range(100)
        for factor in _vanishing(part.args[0]) if part.kind in {"reciprocal", "^", "log"} and not is_smooth else ():
            if factor.free.isdisjoint(inner) and not has_operator(factor):
                yield factor


def _vanishing(node: Node) -> Iterator[Node]:
    """The parts whose zeros are its zeros."""
    if node.kind in {"*", "abs", "sqrt", "negative", "^"}:
        for arg in node.args if node.kind == "*" else node.args[:1]:
            yield from _vanishing(arg)
    else:
        yield node


def swapped(node: Node, parts: dict[Node, Node]) -> Node:
    return parts.get(node) or replace(node, args=tuple(swapped(arg, parts) for arg in node.args))


def _waves(body: Node, name: str) -> set[Node]:
    return {part for part in body.walk() if part.kind in WAVES and name in part.free}


@lru_cache(maxsize=4096)
def with_even_waves(integral: Node) -> Node:
    """An endless integral of waves in x^p, such as sin(x²), in the variable t = x^p. Any other is left as it is."""
    body, own, low, high = integral.args
    phases = (part for wave in _waves(body, own.name) for part in wave.args[-1].walk())
    powers = {p for p in phases if p.kind in {"^", "sqrt"} and p.args[0] == own and p.args[1:] != (own,)}
    if high != INFINITY or len(powers) != 1 or has_operator(body):
        return integral
    raised = powers.pop()
    power = _HALF if raised.kind == "sqrt" else raised.args[1]
    if power.kind != "number" or power.number in (0, 1) or power.number < 0:
        return integral
    if low == negative(INFINITY) and power.number % 2 == 0:
        mirrored = swapped(body, {raised: raised, own: negative(own)})
        return total(*(with_even_waves(Node("integral", (half, own, ZERO, high))) for half in (body, mirrored)))
    if low.kind != "number" or low.number < 0:
        return integral
    root = 1 / power.number
    inner = swapped(body, {raised: own, own: Node("^", (own, number(root)))})
    if not all(linear_parts(wave.args[-1], own.name) for wave in _waves(inner, own.name)):
        return integral
    inner = product(number(root), inner, Node("^", (own, number(root - 1))))
    return Node("integral", (inner, own, low if low == ZERO else Node("^", (low, power)), high))


@lru_cache(maxsize=4096)
def summed_waves(series: Node) -> Node | None:
    """A finite sum of a polynomial in the sine and cosine of one phase θ = a k + b, with no long sum left in it.

    Of degree d, the polynomial is fixed by 2d + 1 of its values, and each harmonic is a geometric series.
    """
    body, own, low, high = series.args
    waves = _waves(body, own.name)
    if len({wave.args for wave in waves}) != 1 or any(wave.kind not in {"sin", "cos"} for wave in waves):
        return None
    phase = next(iter(waves)).args[0]
    if has_operator(body) or (degree := _degree(body, own.name)) > MOST_HARMONICS:
        return None
    if not (line := linear_parts(phase, own.name)):
        return None
    first, last, count = Node("ceil", (low,)), Node("floor", (high,)), 2 * int(degree) + 1
    terms = total(last, negative(first), ONE)
    middle = substituted(phase, {own.name: product(_HALF, total(first, last))})

    def weight(place: Node) -> Iterator[Node]:
        yield terms
        for harmonic in map(number, range(1, int(degree) + 1)):
            half_step = product(harmonic, line[0], _HALF)
            kernel = quotient(Node("sin", (product(terms, half_step),)), Node("sin", (half_step,)))
            yield product(number(2), kernel, Node("cos", (product(harmonic, difference(middle, place)),)))

    places = [product(number(Fraction(2 * index, count)), _PI) for index in range(count)]
    values = (swapped(body, {wave: replace(wave, args=(place,)) for wave in waves}) for place in places)
    weighted = (product(value, total(*weight(place))) for value, place in zip(values, places, strict=True))
    return quotient(total(*weighted), number(count))


def _degree(node: Node, name: str) -> float:
    """As a polynomial in its waves; infinite if it is none."""
    if name not in node.free or node.kind in WAVES:
        return name in node.free
    degrees = [_degree(arg, name) for arg in node.args]
    if node.kind in {"+", "*", "negative"}:
        return sum(degrees) if node.kind == "*" else max(degrees)
    is_power = node.kind == "^" and node.args[1].kind == "number" and node.args[1].number in range(1, 100)
    return degrees[0] * int(node.args[1].number) if is_power else float("inf")
