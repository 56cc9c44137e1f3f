"""Long sums of f(k) cos(ak + b), by repeated summation by parts. f is a product of powers and logarithms.

With s = 2 sin(a/2), the terms from m on add up to Σ_j Δ^j f(m) s^(-j-1) cos(am + b + (j - 1)a/2 + (j + 1)π/2). Far from
the zeros of f's factors its differences keep their signs, so the last term that is taken bounds the rest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from flint import arb

from slopecheck.theory.general.arithmetic.preparation import factors_of, has_operator, linear_parts
from slopecheck.theory.general.formulas.rewriting import ONE, ZERO, difference, negative, number, product, quotient
from slopecheck.theory.general.formulas.syntax import Node

_PI = Node("constant", name="pi")


@dataclass(frozen=True)
class WaveSum:
    """`step` is a, and `roots` are where the straight lines in the `amplitude` are zero."""

    amplitude: Node
    phase: Node
    step: Node
    roots: tuple[Node, ...]


@lru_cache(maxsize=4096)
def wave_sum(series: Node) -> WaveSum | None:
    body, name = series.args[0], series.args[1].name
    sign, body = (negative(ONE), body.args[0]) if body.kind == "negative" else (ONE, body)
    phases = [(factor, _phase(factor) if name in factor.free else None) for factor in factors_of(body)]
    waves, amplitude = [p for _, p in phases if p], product(sign, *(factor for factor, p in phases if not p))
    if series.kind != "sum" or len(waves) != 1 or has_operator(body) or not (line := linear_parts(waves[0], name)):
        return None
    roots = list(_roots(amplitude, name))
    return None if None in roots or not roots else WaveSum(amplitude, waves[0], line[0], tuple(filter(None, roots)))


def _phase(factor: Node) -> Node | None:
    if factor.kind == "^" and factor.args[0] == negative(ONE):
        is_whole = all(part.number % 1 == 0 for part in factor.walk()) and len(factor.free) == 1
        return (
            product(_PI, factor.args[1])
            if is_whole and factor.args[1].kinds <= {"+", "negative", "name", "number"}
            else None
        )
    if factor.kind == "sin":
        return difference(factor.args[0], quotient(_PI, number(2)))
    return factor.args[0] if factor.kind == "cos" else None


def _roots(node: Node, name: str) -> Iterator[Node | None]:
    """None for a part that is no power or logarithm of a straight line."""
    if name not in node.free:
        return
    if node.kind == "name":
        yield ZERO
    elif node.kind == "+":
        yield (linear_parts(node, name) or (None, None))[1]
    elif node.kind in {"*", "reciprocal", "negative", "sqrt"} or (node.kind == "^" and name not in node.args[1].free):
        yield from (root for arg in node.args for root in _roots(arg, name))
    elif node.kind == "log" and len(node.args) == 1 and (line := linear_parts(node.args[0], name)):
        yield from (line[1], difference(line[1], negative(quotient(ONE, line[0]))))
    else:
        yield None


def terms_from(first: int, amplitude: Callable[[int], arb], phase: arb, step: arb, depth: int) -> arb:
    """What the terms from `first` on add up to, but for a part that depends on the last. `phase` is that at `first`."""
    differences, scale, found = [amplitude(first + j) for j in range(depth)], 1 / (2 * (step / 2).sin()), arb(0)
    size = last = scale
    for j in range(depth):
        last = differences[0] * size
        found += last * (phase + (j - 1) * step / 2 + (j + 1) * arb.pi() / 2).cos()
        if j and last.contains(0):
            break
        differences, size = [later - earlier for earlier, later in pairwise(differences)], size * scale
    return found + arb(0, 4 * last.abs_upper())
