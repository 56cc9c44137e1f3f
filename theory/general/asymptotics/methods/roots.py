"""Implicit equations. The root is at the scale where the two sides cross, and series reversion refines it."""

from fractions import Fraction
from itertools import pairwise

import sympy
from sympy import S, oo

from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis, Scope
from slopecheck.theory.general.asymptotics.expansions.elementary import exp
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion, Term, collected
from slopecheck.theory.general.asymptotics.expansions.monomial import ONE, Monomial
from slopecheck.theory.general.asymptotics.expansions.orders import Watch
from slopecheck.theory.general.asymptotics.methods import narration
from slopecheck.theory.general.asymptotics.methods.reversion import shift_of_zero
from slopecheck.theory.general.asymptotics.methods.scales import stretches, zeros
from slopecheck.theory.general.asymptotics.parameters.algebra import between, sides
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived, NoValue, SignChange, TooFewTerms
from slopecheck.theory.general.asymptotics.parameters.inert import Ripple, Root, outermost
from slopecheck.theory.general.asymptotics.parameters.numeric import value

WHOLE_SIZE = "This holds where the size is a whole number. Between whole numbers the prefactor oscillates."
_WHOLE_SIZES = (23, 40, 57)


class _Logarithmic(NotDerived):
    """The sides cross only where the unknown is exponentially small (side -1) or large (side 1)."""

    def __init__(self, side: int) -> None:
        super().__init__("the root is beyond every power of the size")
        self.side = side


def expand_root(run: Analysis, call: Root, scope: Scope) -> Expansion:
    body, y, low, high = call.args
    if (low, high) != (0, oo):
        inside = between(low, high, y)
        root = expand_root(run, Root(body.xreplace({y: inside}), y, 0, oo), scope)
        return run.expand(inside, scope.binding(y, root))
    try:
        found = _only(crossings(run, body, y, scope)[1])
    except _Logarithmic as beyond:
        side = beyond.side
        found = exp(run, _only(crossings(run, body.xreplace({y: sympy.exp(side * y)}), y, scope)[1]).scaled(side))
    except (NoValue, TooFewTerms, SignChange):
        raise
    except NotDerived as failure:
        found = _in_logarithms(run, body, y, scope, failure)
    return found


def _in_logarithms(run: Analysis, body: sympy.Expr, y: sympy.Symbol, scope: Scope, failure: NotDerived) -> Expansion:
    """Sides that are steep in the unknown, such as exp(-y) = y/n, have logarithms that are not."""
    left, right = sides(body)
    if right == 0 or left == 0:
        raise failure
    try:
        return _only(crossings(run, sympy.log(left) - sympy.log(right), y, scope)[1])
    except TooFewTerms:
        raise
    except NotDerived:
        raise failure from None


def _only(roots: list[Expansion]) -> Expansion:
    if len(roots) != 1:
        raise NoValue(f"the equation has {'several positive roots' if roots else 'no positive root'}")
    return roots[0]


def crossings(
    run: Analysis, body: sympy.Expr, y: sympy.Symbol, scope: Scope, *, beyond_powers: bool = True
) -> tuple[int, list[Expansion]]:
    """The sign of the body for the smallest y, and each y at which it changes."""

    def probe(value: Expansion, watch: Watch) -> tuple[int, bool]:
        found = run.expand(body, scope.binding(y, value))
        watch.logarithmic = False
        return run.sign(found), watch.logarithmic

    down, up = (stretches(run, probe, ONE, direction) for direction in (-1, 1))
    scales = [*(stretch.end for stretch in down[-2::-1] if len(down) > 1), ONE, *(stretch.end for stretch in up[:-1])]
    signs = [stretch.found[0] for stretch in (*down[::-1], *up)]
    changes = [scale for scale, (below, above) in zip(scales, pairwise(signs), strict=True) if below != above]
    for side, walked in ((-1, down), (1, up)):
        if beyond_powers and not changes and any(stretch.found[1] for stretch in walked):
            raise _Logarithmic(side)
    return signs[0], [_root_at(run, body, y, scope, scale) for scale in changes if scale]


def _root_at(run: Analysis, body: sympy.Expr, y: sympy.Symbol, scope: Scope, scale: Monomial) -> Expansion:
    u = run.signs.variable(S.Zero, oo)
    run.note(lambda: narration.crossing(run, y, scale, u))
    try:
        whole = run.expand(body, scope.binding(y, Expansion.of(u, scale)))
        ripples = [
            Term(ripple, order)
            for c, order in whole.terms
            for ripple in outermost(c, Ripple)
            if u in ripple.free_symbols
        ]
        smooth = collected((Term(c.xreplace({r: 0 for r, _ in ripples}), m) for c, m in whole.terms), whole.remainders)
        found = run.leading(smooth)
    except SignChange as change:
        if change.variable != u:
            raise
        raise NotDerived("the equation has a pole or a switch at the scale of its root") from None
    if found is None or found[0].order.holds(u) or not (centres := zeros(run, found[0].coefficient, u)):
        raise NotDerived("the two sides of the equation cross too steeply to place the root")
    if len(centres) > 1:
        raise NoValue("the equation has several positive roots")
    run.note(lambda: narration.balance(u, found[0], centres[0]))
    root = Expansion.of(centres[0]) + shift_of_zero(run, *found, u, centres[0])
    for ripple, order in ripples:
        if _vanishes_at_whole_sizes(run, ripple.xreplace({u: run.as_expression(root)})):
            run.caveats.append(WHOLE_SIZE)
        elif run.orders.trend(order / found[0].order) >= 0:
            raise NotDerived("the root oscillates with the size, in a way that has no formula")
        else:
            root += Expansion((), (order / found[0].order,))
    return run.trimmed(root).scaled(1, scale)


def _vanishes_at_whole_sizes(run: Analysis, ripple: Ripple) -> bool:
    """As for a logistic summand, whose lattice is symmetric about the root whenever the count is whole."""
    size = run.orders.size(0)
    if any(symbol != size for symbol in ripple.free_symbols & run.signs.ranges.keys()):
        return False
    return all(value(run.close(ripple), {**run.signs.witness, size.name: Fraction(n)}) == 0 for n in _WHOLE_SIZES)
