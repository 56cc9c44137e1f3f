"""What the signs of a paper say, as relations between two trees, and the conditions that stand beside a display."""

from collections.abc import Iterator
from dataclasses import replace

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.conditions import Approach, Condition
from slopecheck.theory.general.formulas.latex.operators import lone_name
from slopecheck.theory.general.formulas.latex.reading import read_words
from slopecheck.theory.general.formulas.latex.usage import Usage
from slopecheck.theory.general.formulas.latex.words import Words, argument, split
from slopecheck.theory.general.formulas.names import REMAINDERS
from slopecheck.theory.general.formulas.rewriting import INFINITY, ONE, ZERO, infinite_end, product, total
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.verify.loading.tex.chains import Chain
from slopecheck.verify.loading.tex.rows import DEFINES, DEFINES_RIGHT

EQUALS = ("=", DEFINES, DEFINES_RIGHT, r"\equiv")
RELATIONS = {"<": "<", ">": ">", r"\le": "<=", r"\ge": ">=", r"\lesssim": "O", r"\ll": "o", r"\to": "="}
RELATIONS |= dict.fromkeys(EQUALS, "=") | dict.fromkeys([r"\sim", r"\simeq", r"\approx"], "~")
RELATIONS |= dict.fromkeys([r"\propto", r"\asymp"], "Theta")
_REVERSED = {r"\gtrsim": "O", r"\gg": "o"}


def without_limit(words: Words) -> tuple[Words, Words]:
    r"""The subscript of a \lim that opens a side, and the rest of the side."""
    if words[:2] != (r"\lim", "_"):
        return (), words
    subscript, end = argument(words, 2)
    return subscript, words[end:]


def approach_of(words: Words, usage: Usage) -> Approach:
    name, end = (*split(words, r"\to", r"\downarrow", r"\searrow"), ())[:2]
    side = next((end[-len(mark) :] for mark in _ONE_SIDED if end[-len(mark) :] == mark), ())
    target = read_words(end[: len(end) - len(side)], usage)
    if not lone_name(name):
        raise TheoryError("its limit is not that of one variable")
    if endless := infinite_end(target):
        return Approach(lone_name(name), None, -1 if endless > 0 else 1)
    return Approach(lone_name(name), target, -1 if "-" in side else 1)


_ONE_SIDED = [mark for sign in "+-" for mark in (("^", "{", sign, "}"), ("^", sign), (sign,))]


def related(left: Node, sign: str, right: Node, sizes: list[str], is_limit: bool) -> tuple[Node, str, Node]:
    """`is_limit` says that the sides stand under a limit, and so need only come together."""
    if sign not in RELATIONS and sign not in _REVERSED:
        raise TheoryError(f"the relation {sign} is not checked")
    if infinite_end(left) or infinite_end(right):
        raise TheoryError("it compares with infinity")
    if _has_infinity(left) or _has_infinity(right):
        raise TheoryError("it calculates with infinity")
    if sign in _REVERSED:
        left, relation, right = right, _REVERSED[sign], left
    elif (relation := RELATIONS[sign]) == "=" and right.kind == "Omega":
        left, relation, right = right.args[0], "O", left
    if is_limit or sign == r"\to":
        if relation != "=":
            raise TheoryError("a bound on a limit is not checked")
        may_vanish = right.kinds & {"+", "log", "sin", "cos", "element"} or (right.args and ZERO in right.walk())
        if may_vanish or right.free.intersection(sizes):
            return Node("+", (left, Node("negative", (right,)))), "o", total(ONE, Node("abs", (right,)))
        return (left, "o", ONE) if right == ZERO else (left, "~", right)
    if right.kind in REMAINDERS and relation in {"=", "<=", "~", "O"} and (relation != "O" or right.kind == "O"):
        relation, right = "O" if (relation, right.kind) == ("<=", "Theta") else right.kind, right.args[0]
    if "Omega" in left.kinds | right.kinds or "o" in left.kinds:
        raise TheoryError("it has an order where none is read")
    return _one_member(left), relation, right


def _has_infinity(node: Node) -> bool:
    """Other than as the end of a range."""
    inner = [arg for arg in node.args if not (node.kind in {"sum", "product", "integral"} and infinite_end(arg))]
    return node == INFINITY or any(map(_has_infinity, inner))


def _one_member(node: Node) -> Node:
    """What is said of every O(g) on the left is tried on one of them, which is unlikely to cancel anything."""
    args = tuple(map(_one_member, node.args))
    return product(Node("log", (total(ONE, ONE),)), *args) if node.kind in REMAINDERS else replace(node, args=args)


def conditions_in(chain: Chain, usage: Usage) -> Iterator[Condition | Approach]:
    """In brackets, several may be one chain: the side `0, b` of `a > 0, b > 0` ends one and starts the next."""
    sides = [split(side.words, ",") for side in chain.sides]
    for index, sign in enumerate(sign.text for sign in chain.signs):
        lefts, right = sides[index][bool(index) :] or sides[index], sides[index + 1][0]
        for left in lefts:
            if sign == r"\to":
                found = approach_of((*left, sign, *right), usage)
                yield replace(found, order="together") if len(lefts) > 1 else found
            elif sign in {"<", ">", r"\le", r"\ge"}:
                pair = read_words(left, usage), read_words(right, usage)
                yield Condition(*(pair if sign in {"<", r"\le"} else pair[::-1]), strict=sign in "<>")
