"""Building trees and substituting into them."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import count

from slopecheck.theory.general.formulas.syntax import Node

INFINITY = Node("constant", name="oo")


def number(value: int | Fraction) -> Node:
    return Node("number", number=Fraction(value))


def variable(name: str) -> Node:
    return Node("name", name=name)


ZERO, ONE = number(0), number(1)


def total(*terms: Node) -> Node:
    kept = tuple(term for term in terms if term != ZERO)
    return Node("+", kept) if len(kept) > 1 else kept[0] if kept else ZERO


def product(*factors: Node) -> Node:
    kept = tuple(factor for factor in factors if factor != ONE)
    return ZERO if ZERO in kept else Node("*", kept) if len(kept) > 1 else kept[0] if kept else ONE


def negative(node: Node) -> Node:
    return node if node == ZERO else node.args[0] if node.kind == "negative" else Node("negative", (node,))


def difference(left: Node, right: Node) -> Node:
    return total(left, negative(right))


def quotient(above: Node, below: Node) -> Node:
    return product(above, Node("reciprocal", (below,)))


def infinite_end(node: Node) -> float | None:
    """±∞ if the tree is `oo` or `-oo`."""
    if node.kind == "negative" and (end := infinite_end(node.args[0])):
        return -end
    return float("inf") if node == INFINITY else None


def unused_name(stem: str, *trees: Node) -> str:
    taken = {part.name for tree in trees for part in tree.walk()}
    return next(name for index in count() if (name := f"{stem}{index or ''}") not in taken)


def substituted(node: Node, trees: Mapping[str, Node]) -> Node:
    """The tree with these in place of its free names. A bound variable is renamed rather than capture one of theirs."""
    trees = {name: tree for name, tree in trees.items() if name in node.free}
    if not trees:
        return node
    if node.kind == "name":
        return trees[node.name]
    inner, bound = node.binding()
    within = {name: tree for name, tree in trees.items() if name not in bound}
    for name in bound:
        if any(name in tree.free for tree in within.values()):
            within[name] = variable(unused_name(name, node, *within.values()))
    args = (substituted(arg, within if index in inner else trees) for index, arg in enumerate(node.args))
    return replace(node, args=tuple(args))
