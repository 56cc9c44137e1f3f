"""What goes with a formula: the limit in which it is taken, and the inequalities that it assumes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.theory.general.formulas.parser import free_names, parse_tree
from slopecheck.theory.general.formulas.syntax import Node, excerpt, read_tree

Order = Literal["unsaid", "together", "in turn"]


@dataclass(frozen=True)
class Approach:
    """`variable` tends to `target`: from above if `side` is 1, and from below if it is -1. None is infinity.

    `order` says whether it is taken with another limit, or in turn with it, the first named first.
    """

    variable: str
    target: Node | None
    side: int
    order: Order = "unsaid"


@dataclass(frozen=True)
class Condition:
    """smaller < larger, or ≤ unless `strict`."""

    smaller: Node
    larger: Node
    strict: bool


def parse_approach(text: str, names: Iterable[str], definitions: Mapping[str, Node] | None = None) -> Approach:
    """Read `D -> oo`, `x -> 0` or `x -> 1-`. A finite target is approached from above, unless - follows it."""
    parts = re.split("->|→", text)
    if len(parts) != 2 or not all(map(str.strip, parts)) or (variable := read_tree(parts[0])).kind != "name":
        raise TheoryError(f"{excerpt(text)} is not a limit: write it like 'D -> oo' or 'x -> 0'")
    declared = {canonical_name(name): name for name in names}
    name = declared.pop(canonical_name(variable.name), canonical_name(variable.name))
    if name in (definitions or {}):
        raise TheoryError(f"{name} is defined by a formula, so it cannot tend to a limit: name a variable")
    end = parts[1].strip()
    target = parse_tree(re.sub(r"\^?[-−+]$", "", end), declared.values(), definitions)
    infinity = Node("constant", name="oo")
    if target in (infinity, Node("negative", (infinity,))):
        return Approach(name, None, -1 if target == infinity else 1)
    return Approach(name, target, -1 if end[-1] in "-−" else 1)


def parse_approaches(
    texts: Iterable[str], names: Iterable[str], definitions: Mapping[str, Node] | None = None
) -> list[Approach]:
    """Read one or more limits, also as `N -> oo, D -> 0`, `N, D -> oo` or `D -> oo, then N -> oo`."""
    found, names = [], list(names)
    order: Order = "unsaid"
    for typed in texts:
        text, turns = re.subn(r"(?:[,;]\s*|\band\s+)?\bthen\b", ",", re.sub(r"^\s*first\s+(?=\w)", "", typed))
        text, joint = re.subn(r"\s+(?:together|jointly)\s*$", "", text.removeprefix(","))
        order = "in turn" if turns else "together" if joint else order
        waiting: list[str] = []
        for part in re.split(r"[,;](?![^()]*\))|\band\b", text):
            variable, *end = re.split("->|→", part, maxsplit=1)
            waiting.append(variable)
            if end:
                found += [parse_approach(f"{name}->{end[0]}", names, definitions) for name in waiting]
                order = "together" if len(waiting) > 1 and order == "unsaid" else order
                waiting = []
        found += [parse_approach(text, names, definitions) for _ in waiting[:1]]  # It has no arrow, so this raises.
    return [replace(limit, order=order) for limit in found]


def parse_conditions(text: str, names: Iterable[str], definitions: Mapping[str, Node] | None = None) -> list[Condition]:
    """Read an inequality, or a chain of them such as `0 < a <= b`."""
    parts, names = re.split("(<=|>=|[<>≤≥])", text), list(names)
    if not 3 <= len(parts) <= 9:
        raise TheoryError(f"{excerpt(text)} is not an inequality: write it like 'a < b' or '0 < x <= 1'")
    sides = [parse_tree(part, names, definitions) for part in parts[::2]]
    return [
        Condition(*(pair if sign[0] in "<≤" else pair[::-1]), strict=sign in "<>")
        for pair, sign in zip(pairwise(sides), parts[1::2], strict=True)
    ]


def counters(*trees: Node) -> set[str]:
    """The names that count the terms of a sum or product, as n does in sum(j, j, 1, n - 1). They are whole."""

    def added(node: Node) -> set[str]:
        if node.kind in {"+", "negative", "*"}:
            return {name for arg in node.args for name in added(arg)}
        return free_names(node) if node.kind == "name" else set()

    sums = [node for tree in trees for node in tree.walk() if node.kind in {"sum", "product"}]
    return {name for node in sums for end in node.args[2:] for name in added(end)}
