"""The minimum over one positive variable, which goes through its scales to where the objective stops falling."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any, TypeVar

import sympy
from sympy import S, oo

from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis, Scope
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion, Term, collected
from slopecheck.theory.general.asymptotics.expansions.monomial import ONE, Monomial, monomial
from slopecheck.theory.general.asymptotics.expansions.orders import Watch
from slopecheck.theory.general.asymptotics.methods import narration
from slopecheck.theory.general.asymptotics.methods.geometric import Constraint
from slopecheck.theory.general.asymptotics.methods.reversion import near, shift_of_zero
from slopecheck.theory.general.asymptotics.methods.roots import crossings
from slopecheck.theory.general.asymptotics.methods.scales import Piece, has_kink, pieces, smoothed, stretches, zeros
from slopecheck.theory.general.asymptotics.methods.stationary import is_steep, stationary_points
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived, NoValue, SignChange, TooFewTerms

_Candidate = TypeVar("_Candidate", bound=tuple[Expansion, Any])  # a value, and where it is taken


class TooThin(NotDerived):
    pass


class TooSteep(NotDerived):
    def __init__(self) -> None:
        super().__init__("the objective is too steep at its minimum to place it")


def lesser(run: Analysis, one: _Candidate, other: _Candidate) -> _Candidate:
    return other if run.sign(other[0] - one[0]) < 0 else one


def _without_steep_terms(run: Analysis, whole: Expansion, u: sympy.Symbol) -> Expansion:
    """A term like exp(-f(u) x) with f > 0 is O(exp(-√x)) at every u. Any other with u in its order is too steep."""
    bounds = []
    for order in (order for _, order in whole.terms if order.holds(u)):
        part, rate = run.term(collected(Term(c, m) for m, c in order.logarithm()))[::-1]
        if part.power_of((0, 0)) == 0 or run.signs.proved(rate) != -1:
            raise TooSteep
        bounds.append(monomial((), [(part**S.Half, -S.One)]))
    return Expansion(tuple(term for term in whole.terms if not term.order.holds(u)), (*whole.remainders, *bounds))


@dataclass(frozen=True)
class OneVariable:
    """A function of one positive variable. Once its steep valleys are found, the walk passes over what is steep."""

    run: Analysis
    objective: sympy.Expr
    y: sympy.Symbol
    scope: Scope
    steep_found: bool = False

    def at(self, value: Expansion) -> Expansion:
        return self.run.expand(self.objective, self.scope.binding(self.y, value))

    def least(self, constraints: list[Constraint]) -> tuple[Expansion, Expansion]:
        run, (low, high) = self.run, self._bounds(constraints)
        lower, upper = (run.term(end).order if end else None for end in (low, high))
        candidates = self._in_steep_valleys(low, high)
        line = replace(self, steep_found=bool(candidates))
        if low and high and lower and upper and run.orders.trend(upper / lower) == 0:
            candidates += [*line._within(high - low, S.Zero, S.One, low), *self._bound(low), *self._bound(high)]
        else:
            candidates += line._candidates(low, high, lower, upper)
        if not candidates:
            raise TooThin("the minimum lies in a thin layer, or where the objective is level")
        return reduce(partial(lesser, run), candidates)

    def _in_steep_valleys(self, low: Expansion | None, high: Expansion | None) -> list[tuple[Expansion, Expansion]]:
        run, ends = self.run, [(end, side) for end, side in ((low, 1), (high, -1)) if end]
        if not is_steep(self.objective, self.y, self.scope):
            return []
        try:
            places = stationary_points(run, self.objective, self.y, high, self.scope)
            inside = [place for place in places if all(run.sign(place - end) == side for end, side in ends)]
        except TooFewTerms:
            raise
        except NotDerived:
            return []
        return [(self.at(place), place) for place in inside]

    def _bounds(self, constraints: list[Constraint]) -> tuple[Expansion | None, Expansion | None]:
        run, ends = self.run, dict[int, Expansion]()
        for smaller, larger, _ in constraints:
            with run.orders.auxiliary(watched=False):
                first, roots = crossings(run, smaller - larger, self.y, self.scope)
            if first > 0 and not roots:
                raise NoValue("no point meets the constraints")
            if len(roots) > (2 if first > 0 else 1):
                raise NotDerived("a constraint leaves several separate ranges")
            for side, root in zip((first, -first), roots, strict=False):
                if side not in ends or run.sign(root - ends[side]) == side:
                    ends[side] = root
        if len(ends) == 2 and run.sign(ends[-1] - ends[1]) <= 0:
            raise NoValue("the constraints leave no room")
        return ends.get(1), ends.get(-1)

    def _slope(self, value: Expansion, watch: Watch) -> int | None:
        """Whether the objective rises with the auxiliary size. None where there is no value."""
        run = self.run
        try:
            found = self.at(value)
        except NoValue:
            return None
        level = watch.level
        moving = {term.order.slope(level): term for term in found.terms if level in term.order.levels}
        rates = tuple(Term(term.coefficient, order) for order, term in moving.items())
        leading = run.leading(Expansion(rates, tuple(r.slope(level) for r in found.remainders if level in r.levels)))
        if leading is None:
            return 0
        with run.orders.unwatched():
            return run.signs(leading[0].coefficient) * run.orders.trend(moving[leading[0].order].order.at_level(level))

    def _candidates(
        self, low: Expansion | None, high: Expansion | None, lower: Monomial | None, upper: Monomial | None
    ) -> Iterator[tuple[Expansion, Expansion]]:
        run = self.run
        down = [] if lower else stretches(run, self._slope, upper or ONE, -1)[::-1]
        up = stretches(run, self._slope, lower or ONE, 1, upper) if lower or not upper else []
        slopes = [*(None if s.found is None else -s.found for s in down), *(s.found for s in up)]
        scales = [*(s.end for s in down[1:]), *([ONE] if down and up else []), *(s.end for s in up[:-1])]
        if all(slope is None for slope in slopes):
            raise NoValue("the objective has no value")
        valleys = [
            scale for scale, (a, b) in zip(scales, pairwise(slopes), strict=True) if a != 1 and b != -1 and (a or b)
        ]
        found = [pair for scale in valleys if scale for pair in self._within(Expansion.of(1, scale), S.Zero, oo)]
        if low and slopes[0] != -1:
            found += [*self._within(low, S.One, oo), *self._bound(low)]
        if high and slopes[-1] != 1:
            found += [*self._within(high, S.Zero, S.One), *self._bound(high)]
        for direction, end, slope, walked in ((-1, low, slopes[0], down[::-1]), (1, high, slopes[-1], up)):
            if end is None and slope == -direction and not self.steep_found:
                last = walked[-2].end if len(walked) > 1 else (upper if direction < 0 else lower)
                if not found or not self._stays_above(last or ONE, direction, [value for value, _ in found]):
                    way = "falls" if direction < 0 else "grows"
                    raise NoValue(f"the objective has no minimum: it keeps falling as {narration.name(self.y)} {way}")
        yield from found

    def _stays_above(self, scale: Monomial, direction: int, values: list[Expansion]) -> bool:
        """Whether the objective, falling for ever past this scale, ends above one of the values."""
        run = self.run
        with run.orders.auxiliary(watched=False) as far:
            found = self.at(Expansion.of(1, scale * far.size**direction))
        if any(run.orders.glance(order.at_level(far.level)) > 0 for order in found.orders):
            return False
        terms = tuple(term for term in found.terms if far.level not in term.order.levels)
        limit = Expansion(terms, tuple(order for order in found.remainders if far.level not in order.levels))
        return any(run.sign(limit - value) > 0 for value in values)

    def _bound(self, place: Expansion) -> list[tuple[Expansion, Expansion]]:
        try:
            return [(self.at(place), place)]
        except NoValue:
            return []

    def _within(
        self, scale: Expansion, low: sympy.Expr, high: sympy.Expr, origin: Expansion | None = None
    ) -> Iterator[tuple[Expansion, Expansion]]:
        """The stationary points and the kinks at one scale."""
        run, origin = self.run, origin or Expansion()

        def shape(u: sympy.Symbol) -> tuple[Expansion, Term, Expansion] | None:
            run.note(lambda: narration.turning(run, self.y, origin, scale, u))
            try:
                whole = self.at(origin + scale.scaled(u))
            except NoValue:
                return None
            except SignChange as change:
                raise TooSteep if isinstance(change.equation, Expansion) and self._steep(change) else change from None
            whole = _without_steep_terms(run, whole, u)
            terms = [term for term in whole.terms if u in term.coefficient.free_symbols]
            moving = Expansion(tuple(terms), whole.remainders)
            while (found := run.leading(moving)) and u not in found[0].coefficient.free_symbols:
                moving = found[1]
            return found and (whole, *found)

        try:
            parts = [smooth for piece in pieces(run, shape, low, high) if piece.found for smooth in self._smooth(piece)]
        except TooSteep:
            if not self.steep_found:
                raise
            return
        for part in parts:
            whole, leading, rest = part.found
            u, slope = part.variable, Term(run.close(leading.coefficient.diff(part.variable)), leading.order)
            bend = collected((Term(c.diff(u), order) for c, order in rest.terms), rest.remainders)
            for centre in zeros(run, slope.coefficient, u):
                if run.signs.glance(run.close(slope.coefficient.diff(u).xreplace({u: centre}))) > 0:
                    run.note(lambda u=u, c=centre, t=leading: narration.valley(run, u, t, c))  # type: ignore[misc]
                    shift = shift_of_zero(run, slope, bend, u, centre)
                    yield near(run, whole, u, centre, shift), origin + run.times(scale, Expansion.of(centre) + shift)
            if part.low != low:
                shift = rest.scaled(1, leading.order**-1).bound
                yield near(run, whole, u, part.low, shift), origin + run.times(scale, Expansion.of(part.low) + shift)

    def _steep(self, change: SignChange) -> bool:
        """Whether it is an exponent that changes sign, which is the only way that an equation can hold logarithms."""
        assert isinstance(change.equation, Expansion)
        return all(self.run.orders.glance(order) > 0 and not order.power_of((0, 0)) for order in change.equation.orders)

    def _smooth(
        self, piece: Piece[tuple[Expansion, Term, Expansion] | None]
    ) -> Iterator[Piece[tuple[Expansion, Term, Expansion]]]:
        assert piece.found is not None
        (whole, leading, rest), u = piece.found, piece.variable
        if not has_kink(leading.coefficient):
            yield Piece(u, piece.low, piece.high, piece.found)
            return
        floor = Expansion(
            tuple(
                term
                for term in whole.terms
                if u not in term.coefficient.free_symbols and self.run.orders.compared(term.order, leading.order) >= 0
            )
        )
        for part in smoothed(self.run, leading.coefficient, u):
            branch = Term(part.found, leading.order)
            yield Piece(
                part.variable, part.low, part.high, (floor + Expansion((branch,)) + rest.bound, branch, rest.bound)
            )
