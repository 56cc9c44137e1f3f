"""Signs that a link's letters are not the real numbers that they are read as."""

from itertools import combinations, pairwise

from slopecheck.theory.general.formulas.conditions import counters
from slopecheck.theory.general.formulas.rewriting import ONE, ZERO, variable
from slopecheck.theory.general.formulas.syntax import Node

_OPERATORS = {"d", "delta", "Delta", "D", "E"}
_MATRICES = frozenset("ABEHIJPQRSTUXYZg") | {"Pi", "sigma", "tau", "chi", "varepsilon"}
_E = Node("constant", name="e")
_ROOTS_OF_UNITY = {"omega", "zeta"}
RING = {"+", "*", "^", "negative", "number", "name", "constant"}


def changing_constant(left: Node, right: Node, stated: frozenset[str]) -> str:
    """An unnamed constant takes in whatever is put beside it, and need not be the same on the two sides."""
    for name in sorted((left.free | right.free) - stated - counters(left, right)):
        is_generic = name in left.free & right.free and (name in {"C", "K"} or (name == "c" and is_added(name, right)))
        if is_generic or name.lower().startswith(("const", "cst")):
            return name
    return ""


def is_added(name: str, side: Node) -> bool:
    own = variable(name)
    return side.kind == "+" and side.args[-1] == own and sum(node == own for node in side.walk()) == 1


def stands_bare(name: str, side: Node) -> bool:
    """Whether it is somewhere a factor with no number beside it, and nowhere a factor twice."""
    own = variable(name)
    rows = [node.args for node in side.walk() if node.kind == "*" and name in node.free]
    if any(sum(name in factor.free for factor in row) > 1 for row in rows):
        return False
    rows = [row for row in rows if own in row]
    return not rows or any(all(factor.kind != "number" for factor in row) for row in rows)


def has_lone_e(left: Node, right: Node) -> bool:
    """Whether e or e² stands on one side, and nothing on the other could give rise to it. It may be a charge."""

    def has_e(side: Node) -> bool:
        return any(n == _E or (n.kind == "exp" and n.args[0].kind == "number") for n in side.walk())

    pairs = ((left, right), (right, left))
    return any(
        has_e(side) and not has_e(other) and other.kinds <= {*RING, "reciprocal", "sqrt"} for side, other in pairs
    )


def has_repeated_index(sides: Node) -> bool:
    """Whether it differentiates by an x_i what has that index too."""
    pairs = [(node.args[0], node.args[1].name.partition("_")[2]) for node in sides.walk() if node.kind == "diff"]
    return any(index in set("ijk") and any(name.endswith(f"_{index}") for name in body.free) for body, index in pairs)


def has_only_counts(sides: Node) -> bool:
    """Whether every symbol stands in an exponent, a binomial coefficient or the like, as only a number can."""
    counted = [
        n.args[n.kind == "^" :] for n in sides.walk() if n.kind in {"^", "binomial", "factorial", "floor", "ceil"}
    ]
    return sides.free <= frozenset("ijklmn") & {name for args in counted for arg in args for name in arg.free}


def indexed_above(sides: Node, unstated: frozenset[str]) -> str:
    for node in sides.walk():
        if node.kind == "^" and node.args[0].name in unstated and node.args[1] in (ZERO, ONE):
            return f"the superscripts of {node.args[0].name} may be indices"
    return ""


def other_meaning(sides: Node, unstated: frozenset[str]) -> str:
    """What else some of the `unstated` symbols may be, to judge by how they are used."""
    products = [node.args for node in sides.walk() if node.kind == "*"]
    for name in sorted(_OPERATORS & unstated):
        own = Node("name", name=name)
        acting = sum(a == own and b.kind != "reciprocal" for row in products for a, b in pairwise(row))
        if acting == sum(node == own for node in sides.walk()):
            return f"{name} may be an operator"
    if sides.kinds <= RING and (roots := sorted(_ROOTS_OF_UNITY & unstated)):
        return f"{roots[0]} may be a root of unity or an ordinal"
    return ""


def matrix_in(sides: Node, unstated: frozenset[str]) -> str:
    """A letter that is usual for a matrix, a random variable or an element of a group, where nothing is divided."""
    usual = (name for name in sorted(unstated) if name.partition("_")[0] in _MATRICES)
    return next(usual, "") if sides.kinds <= RING else ""


def out_of_order(sides: Node, unstated: frozenset[str]) -> str:
    products = [node.args for node in sides.walk() if node.kind == "*" and sides.kinds <= RING]
    letters = [[_letter(factor) for factor in row if _letter(factor) in unstated - {"I"}] for row in products]
    orders = {pair for row in letters for pair in combinations(row, 2) if pair[0] != pair[1]}
    return "its symbols may not commute" * any(pair[::-1] in orders for pair in orders)


def _letter(factor: Node) -> str:
    return _letter(factor.args[0]) if factor.kind in {"^", "negative"} else factor.name
