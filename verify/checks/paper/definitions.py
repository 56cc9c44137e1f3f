"""A paper's definitions, and writing them out in a later formula."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.latex.meanings import ORDERS, SPECIAL
from slopecheck.theory.general.formulas.latex.symbols import CALL, is_opaque, settled
from slopecheck.theory.general.formulas.rewriting import ZERO, number, substituted
from slopecheck.theory.general.formulas.syntax import MAX_LENGTH, Node

# One that is stated in a comment always applies. A firm one can refute a link, and a loose one only a plain slip. An
# old one can only support it, and a case, such as n = 1 in the prose, can only excuse it.
Standing = Literal["stated", "firm", "loose", "old", "case"]
INDICES = frozenset("ijklmnt") | {"ell"}
_SPECIAL = {kind: name + CALL for name, kinds in SPECIAL.items() for kind in kinds.values()}


@dataclass(frozen=True)
class Definition:
    """With no `body`, it could not be read, and `mentions` are the letters in it.

    A case `is_passing` if another sentence only looked at it, as a base case of an induction. A definition
    `is_only` if its symbol has had no other meaning in the section.
    """

    key: str
    parameters: tuple[str, ...]
    body: Node | None
    line: int
    standing: Standing
    mentions: frozenset[str] = frozenset()
    is_passing: bool = False
    is_only: bool = False


def keys_of(node: Node) -> list[str]:
    """What a definition of this very node would be filed under: that of p_k, and that of every p with an index."""
    if node.kind == "element":
        stem = node.args[0].name
        return [settled(node, ()).name, stem if stem.endswith(CALL) else stem + "[]"]
    if node.kind in _SPECIAL:
        return [_SPECIAL[node.kind]]
    return [node.name] if node.kind == "name" or (node.kind == "constant" and node.name != "oo") else []


def _operands(node: Node) -> tuple[Node, ...]:
    return node.args[node.kind == "element" :]


def keys_in(node: Node) -> Iterator[str]:
    yield from keys_of(node)
    for arg in _operands(node):
        yield from keys_in(arg)


def head_of(node: Node) -> Node | None:
    """The symbol, if the node is one that an equation could define. σ² defines σ."""
    if node.kind == "^" and node.args[1] == number(2) and keys_of(node.args[0])[:1]:
        return node.args[0] if keys_of(node.args[0])[0].partition("_")[0] in {"sigma", "tau", "s", "S"} else None
    return node if keys_of(node) and node.kind not in _SPECIAL else None


def definition_of(left: Node, body: Node | None, line: int, standing: Standing) -> Definition | None:
    """None if the equation defines nothing, as a recurrence does not."""
    if left.kind in _SPECIAL and body and all(arg.kind == "name" for arg in left.args):
        is_known = body.kinds & {"sum", "product", "integral", "factorial", *_SPECIAL}
        names = tuple(arg.name for arg in left.args)
        return None if is_known else Definition(_SPECIAL[left.kind], names, body, line, standing)
    if not (head := head_of(left)) or (head.kind == "constant" and not (body and body.free)):
        return None
    if body and not body.kinds.isdisjoint(ORDERS):
        return None
    keys, inside = keys_of(head), set(keys_in(body)) if body else set()
    names = tuple(arg.name for arg in _operands(head) if arg.kind == "name")
    is_call = keys[-1].endswith(CALL)
    is_general = len(keys) > 1 and len(set(names)) == len(head.args) - 1 and keys[1] not in inside
    if is_general and is_call and body and standing != "stated":
        is_general = bool(body.free.intersection(names)) and not any("_" in name for name in names)
    if body and any(part.kind == "element" and part.args[0].name in names for part in body.walk()):
        is_general = False  # Its arguments are vectors.
    if is_general and not is_call:
        is_used = bool(body and body.free.intersection(names))
        is_general = is_used and (INDICES.issuperset(names) or standing == "stated")
    if body and (hidden := [name for name in body.free if is_opaque(name)]):  # No argument can be put into these.
        is_general = is_general and not any(name.partition("_")[0] in text for name in names for text in hidden)
        standing = "loose" if standing == "firm" else standing
    if standing == "firm" and is_opaque(keys[0]) and head.kind == "name":
        standing = "loose"  # P(A) = p is a fact about what A then was.
    if keys[0] in inside or (is_call and not is_general and keys[1] in inside):
        return None
    body = Node("sqrt", (body,)) if body and head is not left else body
    return Definition(keys[is_general], names if is_general else (), body, line, standing)


def written_out(node: Node, definitions: Mapping[str, Definition], used: list[Definition]) -> Node:
    """The tree with the definitions put in. As in print, a sum over k reaches the k in a definition."""

    def written(node: Node, known: Mapping[str, Definition]) -> Node:
        own = node.binding()[1] + [arg.name for arg in node.args[1:2] if node.kind == "diff"]
        inner = {key: definition for key, definition in known.items() if key not in own} if own else known
        if "i" in own:  # The i of a definition that has no index is the imaginary unit.
            inner = {key: d for key, d in inner.items() if not _has_loose_i(d)}
        args = tuple(written(arg, inner) for arg in _operands(node))
        for definition in (known[key] for key in keys_of(node) if key in known):
            is_origin = args == (ZERO,) and definition.key.endswith("[]") and definition.standing != "stated"
            if definition.body and len(definition.parameters) in {0, len(args)} and not is_origin:
                used.append(definition)
                rest = {k: d for k, d in known.items() if k != definition.key and k not in definition.parameters}
                tree = _with_arguments(
                    written(definition.body, rest), dict(zip(definition.parameters, args, strict=False))
                )
                if tree.size > MAX_LENGTH or len(used) > MAX_LENGTH:
                    raise TheoryError("it is too long once its definitions are written out")
                return tree
        return replace(node, args=node.args[: node.kind == "element"] + args)

    return written(node, definitions)


def _has_loose_i(definition: Definition) -> bool:
    is_indexed = "i" in definition.parameters or "i" in definition.key.partition("_")[2] or is_opaque(definition.key)
    return bool(definition.body and "i" in definition.body.free) and not is_indexed and definition.standing != "stated"


def _with_arguments(body: Node, arguments: Mapping[str, Node]) -> Node:
    """An element whose index changes is no longer the symbol that it was."""

    def unnamed(node: Node) -> Node:
        changed = any(name in node.free and tree != Node("name", name=name) for name, tree in arguments.items())
        name = "" if node.kind == "element" and changed else node.name
        return replace(node, name=name, args=tuple(map(unnamed, node.args)))

    return substituted(unnamed(body), arguments)
