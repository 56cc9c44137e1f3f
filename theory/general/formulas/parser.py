"""Formulas as users type them, read by a whitelist and never executed."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import sympy

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.calculus import worked_out
from slopecheck.theory.general.formulas.names import CONSTANTS, REMAINDERS, canonical_name, suggestion
from slopecheck.theory.general.formulas.rewriting import INFINITY, substituted
from slopecheck.theory.general.formulas.symbolic import to_sympy
from slopecheck.theory.general.formulas.syntax import MAX_DEPTH, MAX_LENGTH, Node, excerpt, read_tree


def parse_formula(text: str, names: Iterable[str] | None = None) -> sympy.Expr:
    """The SymPy expression of a formula, in plain symbols and with decimals as exact fractions.

    `names` are the variables allowed, and each symbol is spelt as it is there. With None any name is allowed, and
    Greek letters are spelt out. A name in backticks may hold any character.

    >>> parse_formula("E + A/N^α + 0.5*lambda**2")
    A/N**alpha + E + lambda**2/2
    >>> parse_formula("alpha * `tokens seen`", ["α", "tokens seen"])
    tokens seen*α
    """
    tree = parse_tree(text, names)
    try:
        return to_sympy(worked_out(tree), {})
    except TheoryError as error:
        raise TheoryError(f"in {excerpt(text)}: {error}") from None


def parse_tree(
    text: str,
    names: Iterable[str] | None = None,
    definitions: Mapping[str, Node] | None = None,
    *,
    sequences: Collection[str] = (),
    remainders: bool = False,
) -> Node:
    """The tree of a formula, with each name resolved to a variable or a constant.

    Only the names in `sequences` may take an index, and O(g) may appear only with `remainders`.
    """
    tree = defined_tree(text, definitions or {}, sequences)
    try:
        if not remainders and (found := tree.kinds.intersection(REMAINDERS)):
            advice = f"if {min(found)} is a variable, put * before the bracket"
            raise TheoryError(f"{min(found)}(...) belongs on the right of a step that has a limit: {advice}")
        _check_indices(tree, sequences)
        return _resolved(tree, {canonical_name(name): name for name in names or ()}, closed=names is not None)
    except TheoryError as error:
        raise TheoryError(f"in {excerpt(text)}: {error}") from None


def _check_indices(node: Node, sequences: Collection[str]) -> None:
    if node.kind == "name" and canonical_name(node.name) in sequences:
        raise TheoryError(f"{node.name} is a sequence: give it an index, as in {node.name}[i]")
    if node.kind == "element" and canonical_name(name := node.args[0].name) not in sequences:
        advice = "if it is a variable, put * before the bracket; a step's sequence needs sequence = true"
        raise TheoryError(f"{excerpt(name)} is not a known function or sequence: {advice}")
    for arg in node.args[node.kind == "element" :]:
        _check_indices(arg, sequences)


def defined_tree(text: str, definitions: Mapping[str, Node], sequences: Collection[str] = ()) -> Node:
    """The tree as typed, with each defined name written out. `definitions` holds such trees, by canonical name."""

    def written_out(node: Node) -> Node:
        if node.kind == "name":
            return definitions.get(canonical_name(node.name), node)
        own = [node.args[node.kind == "diff"].name] if node.kind in {"diff", "element"} else node.binding()[1]
        if any(canonical_name(name) in definitions for name in own):
            raise TheoryError(f"in {excerpt(text)}: the variable of a {node.kind} is also defined: rename one of them")
        return replace(node, args=tuple(map(written_out, node.args)))

    tree = written_out(read_tree(text, sequences))
    if definitions and (tree.size > MAX_LENGTH or _height(tree) > 4 * MAX_DEPTH):
        raise TheoryError(f"{excerpt(text)} is too long or too deep once its definitions are written out: shorten it")
    return tree


def _height(node: Node) -> int:
    return 1 + max(map(_height, node.args), default=0)


def typed_names(text: str) -> list[str]:
    """The variables of a formula in order of appearance, each as it is first typed.

    >>> typed_names("pi * A / N^α + alpha")
    ['A', 'N', 'α']
    """
    free = free_names(parse_tree(text))
    typed: dict[str, str] = {}
    for node in read_tree(text).walk():
        if node.kind == "name" and canonical_name(node.name) in free:
            typed.setdefault(canonical_name(node.name), node.name)
    return list(typed.values())


def free_names(node: Node) -> set[str]:
    """The variables that a tree depends on, without those that its sums and integrals bind."""
    return set(node.free)


def at_infinity(node: Node, names: Collection[str]) -> Node:
    """The tree with these variables set to infinity, as in sum(1/j^2, j, 1, M) at M = inf."""
    return substituted(node, dict.fromkeys(names, INFINITY))


def _resolved(node: Node, spellings: Mapping[str, str], *, closed: bool) -> Node:
    if node.kind == "name":
        return _resolved_name(node.name, spellings, closed=closed)
    inner, bound = node.binding()
    wider = {canonical_name(name): canonical_name(name) for name in bound} | dict(spellings)
    args = tuple(_resolved(arg, wider if i in inner else spellings, closed=closed) for i, arg in enumerate(node.args))
    if node.kind == "diff" and args[1].kind != "name":
        raise TheoryError(f"{args[1].name} is a constant: differentiate by a variable")
    return replace(node, args=args)


def _resolved_name(typed: str, spellings: Mapping[str, str], *, closed: bool) -> Node:
    name = canonical_name(typed)
    if name in spellings:
        return Node("name", name=spellings[name])
    # Where any name is allowed, e is far more often a parameter than Euler's number.
    if name in CONSTANTS and (closed or name != "e"):
        return Node("constant", name=CONSTANTS[name])
    if closed:
        raise TheoryError(f"{excerpt(typed)} is not a known name: {suggestion(typed, spellings.values())}")
    return Node("name", name=name)
