"""A step about arbitrary sequences, as one about random ones: the value of a sequence's name says which is drawn."""

import math
from dataclasses import replace
from fractions import Fraction

from slopecheck.theory.general.arithmetic.balls import Estimate
from slopecheck.theory.general.arithmetic.evaluation import evaluators
from slopecheck.theory.general.arithmetic.outcomes import Budget, Imprecise, OutOfWork, Undefined
from slopecheck.theory.general.formulas.conditions import counters
from slopecheck.theory.general.formulas.rewriting import ONE, difference, number, product, quotient, total, variable
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.steps.statement import Point, Span, Statement

DRAWS = 40
LONGEST = (100, 16, 8)  # how far a count of terms goes past its least value, under one, two or more nested sums


def _in_range(span: Span, share: Node) -> Node:
    """A number between 0 and 1, carried to the range."""
    rest = difference(ONE, share)
    if math.isinf(span.low) and math.isinf(span.high):
        value = quotient(difference(share, rest), product(number(4), share, rest))
    elif math.isinf(span.low):
        value = difference(number(Fraction(span.high)), quotient(rest, share))
    else:
        width = quotient(ONE, rest) if math.isinf(span.high) else number(Fraction(span.high - span.low + span.whole))
        value = total(number(Fraction(span.low)), product(width, share))
    return Node("floor", (value,)) if span.whole else value


def _nesting(node: Node) -> int:
    return (node.kind in {"sum", "product"}) + max(map(_nesting, node.args), default=0)


def with_draws(statement: Statement) -> Statement:
    sequences = {span.name: span for span in statement.spans if span.sequence}
    if not sequences:
        return statement

    def drawn(node: Node) -> Node:
        node = replace(node, args=tuple(map(drawn, node.args)))
        return _in_range(sequences[node.args[0].name], node) if node.kind == "element" else node

    longest = LONGEST[min(max(_nesting(statement.left), _nesting(statement.right), 1), len(LONGEST)) - 1]

    def tried(span: Span) -> Span:
        if span.sequence:
            return Span(span.name, Fraction(0), Fraction(DRAWS), Fraction(0), whole=True, sequence=True)
        if span.name in counters(statement.left, statement.right) and span.high > (most := max(span.low, 0) + longest):
            return replace(
                span, high=most, first=max(Fraction(span.low), Fraction(2)) if span.low > -math.inf else None
            )
        return span

    spans = tuple(map(tried, statement.spans))
    return replace(statement, left=drawn(statement.left), right=drawn(statement.right), spans=spans)


def spelt_out(statement: Statement, point: Point) -> dict[str, Fraction]:
    """The point, with the elements that the sides use there in place of each sequence's draw."""
    sequences = {span.name: span for span in statement.spans if span.sequence}
    shown = {name: value for name, value in point.items() if name not in sequences}
    evaluate, tried = evaluators(Budget(1e6))[0], with_draws(statement)
    for side in (tried.left, tried.right) if sequences else ():
        try:
            evaluate(side, point)
        except (Imprecise, Undefined, OutOfWork):
            continue
    for (name, indices), share in sorted(evaluate.drawn.items()):
        value = Estimate.of(evaluate(_in_range(sequences[name], variable("share")), {"share": share})).value
        shown[f"{name}[{', '.join(map(str, indices))}]"] = Fraction(f"{float(value):.12g}")
    return shown
