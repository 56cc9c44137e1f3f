"""What the derivation engine says of a step in one size."""

import math
from typing import TYPE_CHECKING, Literal

import sympy

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.calculus import worked_out
from slopecheck.theory.general.formulas.rewriting import ONE, number, quotient, total
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.formulas.typeset import text_of
from slopecheck.theory.general.steps.remainders import without_remainders
from slopecheck.theory.general.steps.statement import INEQUALITIES, Point, Statement

if TYPE_CHECKING:
    from slopecheck.theory.general.asymptotics.regimes.laws import Laws

DERIVING_SECONDS = 6.0


def laws_of(tree: Node, statement: Statement, terms: int = 1) -> "Laws | None":
    """In the statement's limit, over its ranges."""
    from slopecheck.theory.general.asymptotics.derive import MAX_TERMS, derive_tree

    if len(statement.limits) != 1:
        return None
    limit, spans = statement.limits[0], [span for span in statement.spans if span.name in tree.free]
    end = f"{text_of(limit.target)}{'-' * (limit.side < 0)}" if limit.target else "-" * (limit.side > 0) + "oo"
    ends = [(s.name, sign, value) for s in spans if s.varies for sign, value in ((">=", s.low), ("<=", s.high))]
    assume = [f"`{name}` {sign} {value}" for name, sign, value in ends if not math.isinf(value)]
    own = [c for c in statement.conditions if c.smaller.free | c.larger.free <= {span.name for span in spans}]
    assume += [f"{text_of(c.smaller)} <{'' if c.strict else '='} {text_of(c.larger)}" for c in own]
    values, approach = {span.name: span.low for span in spans if not span.varies}, f"{limit.variable} -> {end}"
    try:
        return derive_tree(
            worked_out(tree),
            approach,
            assume=assume,
            values=values,
            terms=min(terms, MAX_TERMS),
            seconds=DERIVING_SECONDS,
        )
    except TheoryError:
        return None


def derived_status(statement: Statement, point: Point) -> Literal["holds", "fails", "undecided"]:
    """It holds if the engine finds the stated relation in every regime. It fails if `~` is not so at this point."""
    above, relation, below = statement.left, statement.relation, statement.right
    if statement.has_remainder:
        above, relation, below = without_remainders(above, relation, below)
    if relation in INEQUALITIES or not statement.limits:
        return "undecided"
    ratio = quotient(above, below)
    # 1 + ratio² tends to 1 only if the ratio vanishes, and to a constant only if it is bounded.
    laws = laws_of(total(ONE, Node("^", (ratio, number(2)))) if relation in {"O", "o"} else ratio, statement)
    if laws is None or not laws.regimes:
        return "undecided"
    leading = [regime.leading for regime in laws.regimes]
    constant = all(term != 0 and laws.variable not in term.free_symbols for term in leading)
    if not laws.undecided and constant and (relation in {"O", "Theta"} or set(leading) == {1}):
        return "holds"
    if relation != "~" or statement.tolerance or (regime := laws.at(point)) is None:
        return "undecided"
    there = regime.leading.subs({symbol: sympy.Rational(point[symbol.name]) for symbol in laws.parameters})
    differs = laws.variable in there.free_symbols or (there.is_comparable and abs(there.evalf(20) - 1) > 1e-9)
    return "fails" if differs else "undecided"
