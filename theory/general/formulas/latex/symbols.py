"""The symbols of a paper. What is not worked out, such as p(x | y), is one symbol, named by its LaTeX between $ signs.

The reader gives every x_i and f(x) as an `element`. Once definitions are written out, `settled` makes plain symbols of
those that no sum runs over.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import lru_cache

from slopecheck.theory.general.formulas.rewriting import number, variable
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.formulas.typeset import latex_of

CALL = "()"  # ends the name of a function, since f(n) and f_n need not be one thing
ANY_BASE = "log"  # names a logarithm whose base the paper leaves unsaid


def element(stem: str, *indices: Node, name: str = "") -> Node:
    """`name` is the plain symbol that it becomes, if nothing runs over it."""
    return Node("element", (variable(stem), *indices), name)


def running(node: Node, bound: frozenset[str] = frozenset()) -> Iterator[tuple[Node, bool]]:
    """Each element, and whether a sum or another operator runs over it."""
    if node.kind == "element":
        yield node, any(index.free & bound for index in node.args[1:])
    inner = bound.union(node.binding()[1], [node.args[1].name] if node.kind == "diff" else [])
    for arg in node.args:
        yield from running(arg, inner)


def sequences_in(*trees: Node) -> set[str]:
    return {node.args[0].name for tree in trees for node, runs in running(tree) if runs}


def settled(node: Node, sequences: Collection[str], base: int | None = None) -> Node:
    """The tree in which only the `sequences` have elements, and a bare log has this base or else e."""
    args = tuple(settled(arg, sequences, base) for arg in node.args)
    if node.kind == "log" and node.name == ANY_BASE:
        return Node("log", (*args, number(base)) if base else args)
    if node.kind != "element":
        return replace(node, args=args)
    if node.args[0].name in sequences:
        return Node("element", args)
    return variable(node.name or f"${paper_latex(Node('element', args))}$")


def is_opaque(name: str) -> bool:
    return name.startswith("$")


def letters_in(opaque: str) -> set[str]:
    return {word.lstrip("\\") for word in re.findall(r"\\[A-Za-z]+|[A-Za-z]", opaque)}


@lru_cache(maxsize=4096)
def paper_latex(tree: Node) -> str:
    """The tree as LaTeX, with opaque symbols and unknown functions as the paper has them."""
    kept: list[str] = []

    def held(latex: str) -> Node:
        kept.append(latex)
        return variable(f"Held{len(kept) - 1}x")

    def marked(node: Node) -> Node:
        if node.kind == "name" and is_opaque(node.name):
            return held("{" + node.name.strip("$") + "}")
        if node.kind == "name" and (mark := re.fullmatch(r"([A-Za-z]+)_(hat|bar|tilde|dot|mathcal)(_\w+)?", node.name)):
            below = f"_{{{mark[3][1:]}}}" if mark[3] else ""
            return held(f"\\{mark[2]}{{{latex_of(variable(mark[1]))}}}{below}")
        if node.kind == "element" and is_opaque(node.args[0].name) and not node.args[0].name.endswith(CALL):
            return marked(node.args[0])
        if node.kind == "element" and node.args[0].name.endswith(CALL):
            function = paper_latex(variable(node.args[0].name.removesuffix(CALL)))
            return held(f"{function}({', '.join(map(paper_latex, node.args[1:]))})")
        return replace(node, args=tuple(map(marked, node.args)))

    return re.sub(r"Held(\d+)x", lambda match: kept[int(match[1])], latex_of(marked(tree)))
