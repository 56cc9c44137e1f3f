"""Rewriting a tree so that float64 loses as little as it can on its sums, integrals and minima."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, reduce
from itertools import accumulate, combinations

from slopecheck.theory.general.formulas.functions import WAVES
from slopecheck.theory.general.formulas.names import OPERATORS
from slopecheck.theory.general.formulas.rewriting import (
    INFINITY,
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
from slopecheck.theory.general.formulas.syntax import RELATIONS, Node

OUTWARD = "outward"  # names a sum that runs from 1, or an integral that runs from 0

_OPERATORS = frozenset([*OPERATORS, "slope"])
_DISTANCE = "`s"
_MOST_MONOMIALS = 40
_STEEP = {"exp", "^", "gamma", "factorial", "binomial", "cosh"}
_SIGNED = {"+", "log", "abs", "sign", "heaviside"}

Monomial = frozenset[tuple[Node, int]]
Polynomial = Mapping[Monomial, Fraction]


def is_operator(node: Node) -> bool:
    return node.kind in _OPERATORS


def has_operator(node: Node) -> bool:
    return not node.kinds.isdisjoint(_OPERATORS)


def switches(node: Node, periodic: bool = False) -> Iterator[Node]:
    """The parts of a formula whose changes of sign mark where it may behave differently."""
    for part in node.walk():
        if has_operator(part):
            continue
        if part.kind in {"min", "max"}:
            yield from (difference(*pair) for pair in combinations(part.args, 2))
        elif part.kind in _SIGNED or (periodic and part.kind in WAVES):
            yield part if part.kind in {"+", "log", *WAVES} else part.args[0]


def peaked_terms(node: Node, name: str) -> Iterator[Node]:
    """The terms of sums that have the variable in an exponent or a factorial, and so may have a narrow peak."""
    for part in node.walk():
        if part.kind == "+" and not has_operator(part) and sum(name in term.free for term in part.args) > 1:
            yield from (t for t in part.args if any(p.kind in _STEEP and name in p.args[-1].free for p in t.walk()))


@lru_cache(maxsize=4096)
def from_the_ends(node: Node, whole: frozenset[str]) -> Node:
    """Each sum and integral as two that run outward from its ends, in the distance from that end.

    In 1 + t - u at u = t - s the t cancels here, exactly, and not later in floats. `whole` are the whole numbers.
    """
    if not has_operator(node) or node.name == OUTWARD:
        return node
    if node.kind == "product":
        return Node("exp", (from_the_ends(Node("sum", (Node("log", node.args[:1]), *node.args[1:])), whole),))
    if node.kind not in {"sum", "integral"}:
        return replace(node, args=tuple(from_the_ends(arg, whole - set(node.binding()[1])) for arg in node.args))
    body, own, low, high = node.args
    lattice, s = node.kind == "sum", variable(unused_name(_DISTANCE, node))
    if lattice and low == ZERO and high == INFINITY:  # Intervals have no exact 0 to put in x^j at x = 0.
        return from_the_ends(
            total(substituted(body, {own.name: ZERO}), replace(node, args=(body, own, ONE, high))), whole
        )
    low, high = (from_the_ends(end, whole) for end in (low, high))
    if lattice:  # The origins are one step outside the range.
        low = low if infinite_end(low) else _collected(difference(_rounded(low, "ceil", whole), ONE))
        high = high if infinite_end(high) else _collected(total(_rounded(high, "floor", whole), ONE))

    def outward(origin: Node, sign: int, length: Node) -> Node:
        place = total(origin, s if sign > 0 else negative(s))
        moved = _cancelled(substituted(body, {own.name: place}), s.name)
        inner = from_the_ends(_factored(moved), whole | {s.name} if lattice else whole - {s.name})
        return Node(node.kind, (inner, s, ONE if lattice else ZERO, length), OUTWARD)

    below, above = infinite_end(low), infinite_end(high)
    if below is None and above is None:
        if not lattice:
            half = product(number(Fraction(1, 2)), _collected(difference(high, low)))
            return total(outward(low, 1, half), outward(high, -1, half))
        count = _collected(total(high, negative(low), number(-1)))
        half = Node("floor", (total(product(number(Fraction(1, 2)), count), number(Fraction(1, 4))),))
        return total(outward(low, 1, half), outward(high, -1, difference(count, half)))
    if below == above or (lattice and ((below or 0) > 0 or (above or 0) < 0)):
        return ZERO
    parts = []
    if above:
        parts.append((above, outward(ZERO if below else low, 1 if above > 0 else -1, INFINITY)))
    if below:
        parts.append((-below, outward((ONE if lattice else ZERO) if above else high, 1 if below > 0 else -1, INFINITY)))
    return total(*(part if sign > 0 else negative(part) for sign, part in parts))


def _factored(node: Node) -> Node:
    """An inner sum or integral with the factors that do not depend on its variable taken out, to be found once."""
    if node.kind not in {"sum", "integral"}:
        return node
    factors, name = [*factors_of(node.args[0])], node.args[1].name
    inner = replace(node, args=(product(*(f for f in factors if name in f.free)), *node.args[1:]))
    return product(*(f for f in factors if name not in f.free), inner)


def factors_of(node: Node) -> Iterator[Node]:
    if node.kind == "*":
        yield from (factor for arg in node.args for factor in factors_of(arg))
    else:
        yield from (Node("exp", (term,)) for term in _terms(node.args[0])) if node.kind == "exp" else (node,)


def _terms(node: Node) -> list[Node]:
    """-(x² + y²)/2 as two terms. Only numbers are multiplied in."""
    if node.kind in {"+", "negative"}:
        return [term if node.kind == "+" else negative(term) for arg in node.args for term in _terms(arg)]
    if node.kind == "*" and len(moving := [arg for arg in node.args if arg.free]) == 1:
        return [product(term, *(arg for arg in node.args if not arg.free)) for term in _terms(moving[0])]
    return [node]


def _is_whole(node: Node, whole: frozenset[str]) -> bool:
    if node.kind in {"+", "*", "negative", "min", "max", "abs"}:
        return all(_is_whole(arg, whole) for arg in node.args)
    if node.kind == "^":
        return (
            node.args[1].kind == "number" and node.args[1].number >= 0 and all(_is_whole(a, whole) for a in node.args)
        )
    return node.kind in {"floor", "ceil"} or node.name in whole or (node.kind == "number" and node.number % 1 == 0)


def _rounded(end: Node, how: str, whole: frozenset[str]) -> Node:
    """Floats cannot tell whether k/2 is just below a whole number, so in an inner sum it is taken not to be."""
    if end.kind in {"floor", "ceil"}:
        end, how = end.args[0], end.kind
    if _is_whole(end, whole):
        return end
    nested = any(name.startswith(_DISTANCE) for name in end.free)
    return Node(how, (total(end, number(Fraction(1 if how == "floor" else -1, 2**30))) if nested else end,))


def _cancelled(node: Node, name: str) -> Node:
    """Each sum of terms in this variable multiplied out, where that cancels a term without it."""
    if name not in node.free or not node.args:
        return node
    node = replace(node, args=tuple(_cancelled(arg, name) for arg in node.args))
    if node.kind != "+":
        return node
    terms = [term for arg in node.args for term in _expanded(arg).items()]
    kept = _gathered(terms)
    fixed = [monomial for monomial, _ in terms if not any(name in atom.free for atom, _ in monomial)]
    return _tree(kept) if any(monomial not in kept for monomial in fixed) else node


def linear_parts(node: Node, name: str) -> tuple[Node, Node] | None:
    """The slope and the root, if the tree is a straight line in this variable."""
    own, terms = (variable(name), 1), _expanded(node)
    slope = {monomial - {own}: factor for monomial, factor in terms.items() if own in monomial}
    rest = {monomial: -factor for monomial, factor in terms.items() if own not in monomial}
    if not slope or any(name in atom.free for monomial in (*slope, *rest) for atom, _ in monomial):
        return None
    return _tree(slope), _collected(quotient(_tree(rest), _tree(slope)))


def factored_at(node: Node, name: str, roots: Sequence[Fraction]) -> Node:
    """A polynomial with x - r taken out for each of these roots, so that nothing cancels beside them."""
    own, powers = variable(name), dict[int, Node]()
    for monomial, factor in _expanded(node).items():
        power, rest = dict(monomial).get(own, 0), frozenset(pair for pair in monomial if pair[0] != own)
        if power < 0 or any(name in atom.free for atom, _ in rest):
            return node
        powers[power] = total(powers.get(power, ZERO), _tree({rest: factor}))
    coefficients = [powers.get(power, ZERO) for power in range(max(powers, default=0), -1, -1)]
    for root in map(number, roots):
        coefficients = list(accumulate(coefficients, lambda above, c: total(c, product(root, above))))[:-1]  # noqa: B023
    rest_of_it = reduce(lambda above, c: total(c, product(own, above)), coefficients)
    return product(*(difference(own, number(root)) for root in roots), rest_of_it)


def _collected(node: Node) -> Node:
    return _tree(_expanded(node))


def _gathered(terms: list[tuple[Monomial, Fraction]]) -> Polynomial:
    sums: dict[Monomial, Fraction] = {}
    for monomial, factor in terms:
        sums[monomial] = sums.get(monomial, Fraction(0)) + factor
    return {monomial: factor for monomial, factor in sums.items() if factor}


def _times(first: Polynomial, second: Polynomial) -> Polynomial:
    def joined(one: Monomial, other: Monomial) -> Monomial:
        powers = dict(one)
        powers |= {atom: powers.get(atom, 0) + power for atom, power in other}
        return frozenset(pair for pair in powers.items() if pair[1])

    return _gathered([(joined(m, n), a * b) for m, a in first.items() for n, b in second.items()])


@lru_cache(maxsize=4096)
def _expanded(node: Node) -> Polynomial:
    """As a polynomial in whatever is not one, with negative powers allowed."""
    atom: Polynomial = {frozenset([(node, 1)]): Fraction(1)}
    if node.kind == "number":
        return _gathered([(frozenset(), node.number)])
    if node.kind == "+":
        return _gathered([term for arg in node.args for term in _expanded(arg).items()])
    if node.kind == "negative":
        return {monomial: -factor for monomial, factor in _expanded(node.args[0]).items()}
    if node.kind == "reciprocal" and len(below := _expanded(node.args[0])) == 1:
        return {frozenset((part, -power) for part, power in monomial): 1 / factor for monomial, factor in below.items()}
    squared = node.kind == "^" and node.args[1].kind == "number" and node.args[1].number in (2, 3, 4)
    factors = [*map(_expanded, node.args[:1] * int(node.args[1].number) if squared else node.args)]
    if (squared or node.kind == "*") and reduce(lambda size, f: size * len(f), factors, 1) <= _MOST_MONOMIALS:
        return reduce(_times, factors)
    return atom


def _tree(polynomial: Polynomial) -> Node:
    def term(monomial: Monomial, factor: Fraction) -> Node:
        powers = [a if p == 1 else Node("^", (a, number(p))) for a, p in sorted(monomial, key=repr)]
        size = product(number(abs(factor)), *powers)
        return size if factor > 0 else negative(size)

    return total(*(term(*pair) for pair in polynomial.items()))


@lru_cache(maxsize=4096)
def hoisted(operator: Node) -> tuple[Node, Mapping[str, Node]]:
    """The operator with a name for each largest part that holds no bound variable, and those parts."""
    names: dict[Node, str] = {}

    def reduced(node: Node, bound: frozenset[str]) -> Node:
        if node in (INFINITY, ONE, negative(ONE)):
            return node
        if node is not operator and node.kind not in RELATIONS and node.free.isdisjoint(bound):
            return variable(names.setdefault(node, f"`{len(names)}"))  # No typed name holds a backtick.
        if node.kind in {"+", "*"} and len(fixed := [arg for arg in node.args if arg.free.isdisjoint(bound)]) > 1:
            node = replace(node, args=(Node(node.kind, tuple(fixed)), *(a for a in node.args if a.free & bound)))
        inner, own = node.binding()
        args = (reduced(arg, bound.union(own) if index in inner else bound) for index, arg in enumerate(node.args))
        return replace(node, args=tuple(args))

    return reduced(operator, frozenset()), {name: part for part, name in names.items()}


def eliminations(minimum: Node) -> Iterator[tuple[Mapping[str, Node], list[Node]]]:
    """Ways to use up the equalities: each variable in terms of those that stay free, and the inequalities left."""
    names = minimum.binding()[1]
    yield from _eliminated({name: variable(name) for name in names}, list(minimum.args[1 + len(names) :]), names)


def _eliminated(
    values: Mapping[str, Node], constraints: list[Node], free: list[str]
) -> Iterator[tuple[Mapping[str, Node], list[Node]]]:
    equality = next((constraint for constraint in constraints if constraint.kind == "="), None)
    if equality is None:
        yield values, constraints
        return
    options = [
        (name, _isolated(equality.args[0], equality.args[1], name)) for name in reversed(free) if name in equality.free
    ]
    for name, found in sorted(options, key=lambda option: option[1] is None):
        value, signs = found or (Node("solve", (equality, variable(name))), [])
        rest = [substituted(c, {name: value}) for c in constraints if c is not equality]
        known = {other: substituted(tree, {name: value}) for other, tree in values.items()}
        yield from _eliminated(known, rest + signs, [other for other in free if other != name])


def _isolated(side: Node, other: Node, name: str) -> tuple[Node, list[Node]] | None:
    """The positive variable from an equation that holds it once, with the inequality that keeps it positive."""
    if name in other.free:
        return None if name in side.free else _isolated(other, side, name)
    if side.kind == "name":
        return other, [Node(">", (other, ZERO))] if other.kinds & {"+", "negative", "log"} else []
    holders, rest = [arg for arg in side.args if name in arg.free], [arg for arg in side.args if name not in arg.free]
    if len(holders) != 1:
        return None
    if side.kind in {"+", "*"}:
        return _isolated(
            holders[0], difference(other, total(*rest)) if side.kind == "+" else quotient(other, product(*rest)), name
        )
    if side.kind in {"negative", "reciprocal"}:
        return _isolated(holders[0], Node(side.kind, (other,)), name)
    if side.kind == "sqrt" or (side.kind == "^" and holders[0] is side.args[0]):
        if holders[0].kinds & {"+", "negative", "log", "sin", "cos"}:  # Its base may be negative.
            return None
        found = _isolated(holders[0], Node("^", (other, quotient(ONE, rest[0]) if rest else number(2))), name)
        return found and (found[0], [Node(">", (other, ZERO)), *found[1]])
    return None
