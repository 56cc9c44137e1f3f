"""Signs that a link's letters are not the real numbers that they are read as."""

from itertools import combinations, pairwise

from slopecheck.theory.general.formulas.conditions import counters
from slopecheck.theory.general.formulas.rewriting import ONE, ZERO
from slopecheck.theory.general.formulas.syntax import Node

_OPERATORS = {"d", "delta", "Delta", "D", "E"}
_ROOTS_OF_UNITY = {"omega", "zeta"}
_RING = {"+", "*", "^", "negative", "number", "name", "constant"}


def changing_constant(left: Node, right: Node, stated: frozenset[str]) -> str:
    """An unnamed constant takes in whatever is put beside it, and need not be the same on the two sides."""
    for name in sorted((left.free | right.free) - stated - counters(left, right)):
        is_added = right.kind == "+" and right.args[-1] == Node("name", name=name)
        is_generic = name in left.free & right.free and (name in {"C", "K"} or (name == "c" and is_added))
        if is_generic or name.lower().startswith(("const", "cst")):
            return f"{name} may be a constant that changes from line to line"
    return ""


def other_meaning(sides: Node, unstated: frozenset[str]) -> str:
    """What else some of the `unstated` symbols may be, to judge by how they are used."""
    products = [node.args for node in sides.walk() if node.kind == "*"]
    for name in sorted(_OPERATORS & unstated):
        own = Node("name", name=name)
        acting = sum(a == own and b.kind != "reciprocal" for row in products for a, b in pairwise(row))
        if acting == sum(node == own for node in sides.walk()):
            return f"{name} may be an operator"
    for node in sides.walk():
        if node.kind == "^" and node.args[0].name in unstated and node.args[1] in (ZERO, ONE):
            return f"the superscripts of {node.args[0].name} may be indices"
    if not sides.kinds <= _RING:
        return ""
    if roots := sorted(_ROOTS_OF_UNITY & unstated):
        return f"{roots[0]} may be a root of unity or an ordinal"
    letters = [[_letter(factor) for factor in row if _letter(factor) in unstated] for row in products]
    orders = {pair for row in letters for pair in combinations(row, 2) if pair[0] != pair[1]}
    return "its symbols may not commute" * any(pair[::-1] in orders for pair in orders)


def _letter(factor: Node) -> str:
    return _letter(factor.args[0]) if factor.kind in {"^", "negative"} else factor.name
