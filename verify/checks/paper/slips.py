"""Whether one slip of the pen separates a false equation from an identity. One that is posed seldom comes so close."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial

from slopecheck.theory.general.arithmetic.evaluation import evaluators
from slopecheck.theory.general.arithmetic.outcomes import Budget, OutOfWork
from slopecheck.theory.general.formulas.rewriting import negative, number
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.steps.checking import Trial, compare
from slopecheck.theory.general.steps.sequences import with_draws
from slopecheck.theory.general.steps.statement import Statement
from slopecheck.verify.checks.paper.survey import values_of

WORK = 1.5e6
POINTS = 3
_TWO = number(2)


def is_off_by_a_constant(failed: Sequence[Trial]) -> bool:
    """Whether the sides keep one ratio or one difference, so that no value makes them equal."""
    sides = [(left.value, right.value) for left, right in values_of(failed)]
    ratios = [left / right for left, right in sides if left and right]
    differences = [left - right for left, right in sides]
    return any(
        len(values) >= POINTS and all(abs(value - values[0]) <= 1e-7 * abs(values[0]) for value in values)
        for values in (ratios, differences)
    )


def mended(statement: Statement, trials: Sequence[Trial], *, powers: bool = True) -> Statement | None:
    """The statement with one change that makes it hold at all these points. Without `powers`, no exponent changes."""
    points, precisions = [point for point, _ in trials], evaluators(Budget(WORK))
    shared = statement.left.free & statement.right.free
    with suppress(OutOfWork):
        for changes in (_slips, _other_sign, _repeated_slips, partial(_other_subscripts, names=shared)):
            others = [replace(statement, right=right) for right in changes(statement.right)]
            others += [replace(statement, left=left) for left in changes(statement.left)]
            for other in (other for other in others if powers or _powers(other) == _powers(statement)):
                drawn = with_draws(other)
                if all(compare(drawn, point, precisions).status == "holds" for point in points):
                    return other
    return None


def _other_sign(side: Node) -> Iterator[Node]:
    yield negative(side)


def _powers(statement: Statement) -> list[Node]:
    return [node.args[1] for side in (statement.left, statement.right) for node in side.walk() if node.kind == "^"]


def _other_subscripts(node: Node, names: frozenset[str]) -> Iterator[Node]:
    """One x_1 for an x_2. Both are `names` on both sides, so that neither was put for the other on purpose."""
    if node.kind == "name" and node.name in names and node.name.partition("_")[2].isdigit():
        stem = node.name.partition("_")[0] + "_"
        yield from (replace(node, name=name) for name in sorted(names - {node.name}) if name.startswith(stem))
    for place, arg in enumerate(node.args):
        for other in _other_subscripts(arg, names):
            yield replace(node, args=(*node.args[:place], other, *node.args[place + 1 :]))


def _repeated_slips(tree: Node) -> Iterator[Node]:
    """A slip in a definition, or inside [F]_a^b, shows wherever that is written out."""

    def swapped(node: Node, old: Node, new: Node) -> Node:
        return new if node == old else replace(node, args=tuple(swapped(arg, old, new) for arg in node.args))

    for part, count in Counter(tree.walk()).items():
        if count > 1 and part.args and part.size < 12:
            yield from (swapped(tree, part, other) for other in _slips(part))


def _slips(node: Node) -> Iterator[Node]:
    """The tree with one sign, one number or one factor of 2 changed. No term is struck out: it may be zero."""
    if node.kind == "number":
        near = {node.number + 1, node.number - 1, node.number * 2, node.number / 2, Fraction(1), Fraction(2)}
        near |= {node.number + step for step in (-10, 10) if node.number >= 10}
        yield from map(number, sorted(near - {0, node.number}))
    if node.kind == "negative":
        yield node.args[0]
    own = 1 if node.kind in {"sum", "product", "integral", "diff"} else 0 if node.kind == "element" else -1
    for place, arg in enumerate(node.args if node.kind != "~" else ()):
        changed = list(_slips(arg)) if place != own else []
        if (node.kind in {"+", "exp"} or (node.kind, place) == ("^", 1)) and arg.kind != "negative":
            changed += [negative(arg), Node("*", (_TWO, arg)), Node("*", (number(Fraction(1, 2)), arg))]
        if node.kind in {"+", "*", "reciprocal"} and arg.kind == "name":
            changed.append(Node("^", (arg, _TWO)))
        if node.kind in {"sum", "product"} and place > 1 and "element" in node.kinds:
            changed = []  # The terms that this would add or drop may be zero.
        for other in changed:
            yield replace(node, args=(*node.args[:place], other, *node.args[place + 1 :]))


def skeleton(node: Node) -> object:
    """The tree without its numbers and signs. Nobody states an identity whose sides share that, as 2x = 3x do."""
    if not node.free:
        return None
    parts = [part for arg in node.args if (part := skeleton(arg)) is not None]
    if len(parts) == 1 and node.kind in {"+", "*", "^", "negative"}:
        return parts[0]
    return (node.kind, node.name, *parts)
