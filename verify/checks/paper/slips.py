"""Whether one slip of the pen separates a false equation from an identity. One that is posed seldom comes so close."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from slopecheck.theory.general.arithmetic.balls import Estimate
from slopecheck.theory.general.arithmetic.evaluation import evaluators
from slopecheck.theory.general.arithmetic.outcomes import Budget, OutOfWork
from slopecheck.theory.general.formulas.rewriting import negative, number
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.steps.checking import Trial, compare
from slopecheck.theory.general.steps.sequences import with_draws
from slopecheck.theory.general.steps.statement import Statement

WORK = 1.5e6
POINTS = 3
_TWO = number(2)


def is_off_by_a_constant(failed: Sequence[Trial]) -> bool:
    """Whether the sides keep one ratio or one difference, so that no value makes them equal."""
    sides = [
        (f.left.value, f.right.value)
        for _, f in failed
        if isinstance(f.left, Estimate) and isinstance(f.right, Estimate)
    ]
    ratios = [left / right for left, right in sides if left and right]
    differences = [left - right for left, right in sides]
    return any(
        len(values) >= POINTS and all(abs(value - values[0]) <= 1e-7 * abs(values[0]) for value in values)
        for values in (ratios, differences)
    )


def is_one_slip_away(statement: Statement, trials: Sequence[Trial]) -> bool:
    """Whether one change makes it hold at all these points."""
    points, precisions = [point for point, _ in trials], evaluators(Budget(WORK))
    mended = [replace(statement, right=right) for right in _slips(statement.right)]
    mended += [replace(statement, left=left) for left in _slips(statement.left)]
    mended += [replace(statement, right=right) for right in _repeated_slips(statement.right)]
    mended += [replace(statement, left=left) for left in _repeated_slips(statement.left)]
    with suppress(OutOfWork):
        for other in map(with_draws, mended):
            if all(compare(other, point, precisions).status == "holds" for point in points):
                return True
    return False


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
