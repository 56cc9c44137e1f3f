"""A step such as f = g (1 + O(1/n)), as a statement about orders alone: f/g - 1 = O(1/n)."""

from dataclasses import replace

from slopecheck.theory.general.arithmetic.preparation import is_operator
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.names import REMAINDERS
from slopecheck.theory.general.formulas.rewriting import ONE, ZERO, difference, negative, product, quotient, total
from slopecheck.theory.general.formulas.syntax import Node


def without_remainders(left: Node, relation: str, right: Node) -> tuple[Node, str, Node]:
    """What is left over, the order that it is said to have, and what it is of that order."""
    remainders = [part for part in right.walk() if part.kind in REMAINDERS]
    order = remainders[0].kind
    if relation in REMAINDERS or any(_has_remainder(part.args[0]) for part in remainders):
        raise TheoryError('one order stands inside another: write it once, with relation = "="')
    if any(part.kind != order for part in remainders) or (order == "Theta" and len(remainders) > 1):
        raise TheoryError("the remainders are of different kinds: keep the largest one")
    if any(is_operator(part) and _has_remainder(part) for part in right.walk()):
        raise TheoryError("a remainder stands inside a sum or an integral: give the order of the whole")
    if relation in {"=", "~"}:
        left, right = _undone(left, right)
    main, bound = _split(right)
    rest = difference(left, main)
    if relation in {"=", "~"}:
        return rest, order, bound
    if order == "Theta" or not _is_added(right):
        raise TheoryError("in an inequality a remainder must be an O or an o that is added: multiply it out")
    return Node("max", (rest if "<" in relation else negative(rest), ZERO)), order, bound


def main_terms(right: Node) -> Node:
    """The right side with each remainder left out."""
    return _split(right)[0]


def _has_remainder(node: Node) -> bool:
    return not node.kinds.isdisjoint(REMAINDERS)


def _is_added(node: Node) -> bool:
    holders = [arg for arg in node.args if _has_remainder(arg)]
    return node.kind in REMAINDERS or (node.kind in {"+", "*", "negative"} and all(map(_is_added, holders)))


def _undone(left: Node, right: Node) -> tuple[Node, Node]:
    """Both sides with what encloses the remainders taken off, where that matters: n^(2 + o(1)) is not n² (1 + o(1))."""
    holders = [arg for arg in right.args if _has_remainder(arg)]
    if _is_added(right) or len(holders) != 1:
        return left, right
    inner, others = holders[0], [arg for arg in right.args if not _has_remainder(arg)]
    if right.kind in {"+", "*"}:
        left = difference(left, total(*others)) if right.kind == "+" else quotient(left, product(*others))
    elif right.kind in {"negative", "reciprocal", "exp"} or (right.kind == "log" and not others):
        left = Node({"exp": "log", "log": "exp"}.get(right.kind, right.kind), (left,))
    elif right.kind == "^" and inner is right.args[1]:
        left = Node("log", (left, others[0]))
    elif right.kind == "^" and others[0].free:
        left = Node("^", (left, quotient(ONE, others[0])))
    else:
        return left, right
    return _undone(left, inner)


def _split(node: Node) -> tuple[Node, Node]:
    """The value with the remainders at 0, and how far they can move it."""
    if node.kind in REMAINDERS:
        return ZERO, Node("abs", node.args)
    if not _has_remainder(node):
        return node, ZERO
    mains, bounds = zip(*map(_split, node.args), strict=True)
    if node.kind in {"+", "negative"}:
        return total(*mains) if node.kind == "+" else negative(mains[0]), total(*bounds)
    if node.kind == "*":
        sizes = [total(ZERO if m == ZERO else Node("abs", (m,)), b) for m, b in zip(mains, bounds, strict=True)]
        return product(*mains), total(*(product(b, *sizes[:i], *sizes[i + 1 :]) for i, b in enumerate(bounds)))
    main, moved = replace(node, args=mains), replace(node, args=tuple(map(total, mains, bounds)))
    return main, Node("abs", (difference(moved, main),))
