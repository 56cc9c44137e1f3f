"""Sums and integrals, by matched expansions: each scale of the variable at which the summand changes form is a region.

In each region the summand is expanded and integrated term by term, in the sense of finite parts. Powers of the cutoffs
cancel between neighbours, and a term in 1/k that two neighbours share leaves the logarithm of the ratio of their
scales. The classical methods are cases of this one:

- the bulk of a sum gives a Mellin transform, and its first terms give zeta values;
- the last terms before a distant end give the corrections of Euler and Maclaurin;
- a steep summand is split at its peak, and the layer there gives Laplace's method;
- a layer that is only a few terms wide feels the lattice, and its sum oscillates.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import sympy
from sympy import S, oo

from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis, Scope
from slopecheck.theory.general.asymptotics.expansions.elementary import log, power
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion, Term, collected, total
from slopecheck.theory.general.asymptotics.expansions.monomial import ONE, Monomial, generator
from slopecheck.theory.general.asymptotics.expansions.orders import Watch
from slopecheck.theory.general.asymptotics.methods import narration
from slopecheck.theory.general.asymptotics.methods.finite_parts import converges
from slopecheck.theory.general.asymptotics.methods.reversion import zero_of
from slopecheck.theory.general.asymptotics.methods.scales import Stretch, branch, has_kink, stretches, toward_infinity
from slopecheck.theory.general.asymptotics.parameters.algebra import split_power, terms_in
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived, NoValue, SignChange, TooFewTerms
from slopecheck.theory.general.asymptotics.parameters.inert import (
    FiniteIntegral,
    FiniteSum,
    Ripple,
    is_singular,
    outermost,
)

MOST_SPLITS = 3
_UNIT = Expansion.of(1)


@dataclass(frozen=True)
class Region:
    """k = origin + side · scale · u, for u from low to high. On a lattice, u is whole."""

    scale: Expansion
    low: sympy.Expr = S.Zero
    high: sympy.Expr = oo
    origin: Expansion = field(default_factory=Expansion)
    side: int = 1
    lattice: bool = False
    shared: bool = False  # with the other side of a split, which integrates it


@dataclass(frozen=True)
class End:
    """None is infinity. At a split, the layers are already known."""

    place: Expansion | None
    layers: tuple[Region, ...] | None = None


class _Split(Exception):
    def __init__(self, place: Expansion, scale: Monomial) -> None:
        self.place, self.scale = place, scale


@dataclass(frozen=True)
class Summand:
    """A sum or an integral over positive k."""

    run: Analysis
    body: sympy.Expr
    k: sympy.Symbol
    scope: Scope
    lattice: bool
    whole: list[Expansion] = field(default_factory=list)  # the result, for the notes that are written later

    def at(self, value: Expansion) -> Expansion:
        return self.run.expand(self.body, self.scope.binding(self.k, value))

    def between(self, low: End, high: End, splits: int = 0) -> Expansion:
        try:
            return self._unsplit(low, high)
        except _Split as split:
            if splits >= MOST_SPLITS:
                raise NotDerived(f"the summand has more than {MOST_SPLITS} peaks and switches") from None
            place, scale = split.place, split.scale
        below, above = (self._layers(place, side, scale, None) for side in (-1, 1))
        middle = Expansion()
        if below and above and self.run.orders.compared(below[0].scale.orders[0], above[0].scale.orders[0]) == 0:
            middle = self._contribution(replace(above[0], low=-oo), None)
            below[0], above[0] = replace(below[0], shared=True), replace(above[0], shared=True)
        elif self.lattice:
            middle = total(self.at(place + Expansion.of(side)).bound for side in (-1, 1))
        sides = (low, End(place, tuple(below))), (End(place, tuple(above)), high)
        return total([middle, *(self.between(*ends, splits + 1) for ends in sides)])

    def _walk(
        self, origin: Expansion, side: int, start: Monomial, direction: int, stop: Monomial | None
    ) -> list[Stretch[tuple[Expansion, Watch]]]:
        def probe(distance: Expansion, watch: Watch) -> tuple[Expansion, Watch]:
            return self.at(origin + distance.scaled(side)), watch

        walked = stretches(self.run, probe, start, direction, stop)
        if stop is None:
            self._require_convergence(*walked[-1].found, direction)
        return walked

    def _scales(self, start: Monomial, direction: int, stop: Monomial | None = None) -> list[Region]:
        walked = self._walk(Expansion(), 1, start, direction, stop)
        return [Region(Expansion.of(1, stretch.end)) for stretch in walked if stretch.end][::direction]

    def _require_convergence(self, far: Expansion, watch: Watch, direction: int) -> None:
        run, level, name = self.run, watch.level, "sum" if self.lattice else "integral"
        for coefficient, order in run.orders.descending(far):
            if not converges(run, order, level, direction) and not run.signs.is_zero(run.close(coefficient)):
                if run.orders.size(level) in coefficient.free_symbols:
                    raise NotDerived(f"the {name} has a tail that oscillates")
                raise (
                    NotDerived(f"the {name} was not shown to converge")
                    if watch.logarithmic
                    else NoValue(f"the {name} diverges")
                )
        if not all(converges(run, remainder, level, direction) for remainder in far.remainders):
            raise TooFewTerms(f"the {name} was not shown to converge")

    def _layers(self, place: Expansion, side: int, scale: Monomial, stop: Monomial | None) -> list[Region]:
        """The regions within `scale` of a place, from the thinnest."""
        walked = self._walk(place, side, scale, -1, stop)
        return [Region(Expansion.of(1, s.end), origin=place, side=side) for s in walked[::-1] if s.end]

    def _end(self, end: End, side: int, macro: Region) -> Expansion:
        """What the layers at one end add to the region that reaches it."""
        assert end.place is not None
        scale, last = self.run.term(macro.scale).order, Expansion()
        if end.layers is not None:
            layers = list(end.layers)
        elif self.lattice:
            layers = [
                Region(_UNIT, S.One, oo, end.place, side, lattice=True),
                *self._layers(end.place, side, scale, ONE),
            ]
            last = self.at(end.place)
        else:
            layers = self._layers(end.place, side, scale, None)
        return last + total(self._contribution(layer, outer.scale) for layer, outer in pairwise([*layers, macro]))

    def _unsplit(self, low: End, high: End) -> Expansion:
        assert low.place is not None
        run, start, end = self.run, low.place, high.place
        lower = run.term(start).order if start else None
        upper = run.term(end).order if end else None
        head = self.lattice and low.layers is None and start.constant is not None
        if lower and upper and run.orders.trend(upper / lower) == 0:
            chain = [self._whole_range(start, end, head and high.layers is None)]  # type: ignore[arg-type]
        else:
            first = (
                [Region(_UNIT, start.constant, lattice=head) if start.constant else Region(start, S.One)]
                if lower
                else []
            )
            last = [Region(_UNIT, high=end.constant) if end.constant else Region(end, high=S.One)] if end else []
            if lower:
                middle = self._scales(lower, 1, upper)
            elif upper:
                middle = self._scales(upper, -1)
            else:
                middle = [*self._scales(ONE, -1), Region(_UNIT), *self._scales(ONE, 1)]
            chain = [*first, *middle, *last]
        parts = [self._contribution(region, outer.scale) for region, outer in pairwise(chain)]
        parts.append(self._contribution(chain[-1], None))
        if lower and not chain[0].lattice:
            parts.append(self._end(low, 1, chain[0]))
        if upper and not chain[-1].lattice:
            parts.append(self._end(high, -1, chain[-1]))
        return total(parts)

    def _whole_range(self, start: Expansion, end: Expansion, lattice: bool) -> Region:
        if start.constant is not None and end.constant is not None:
            return Region(_UNIT, start.constant, end.constant, lattice=lattice)
        if self.lattice and (last := (end - start).constant) is not None:
            return Region(_UNIT, S.One, last + 1, start - _UNIT, lattice=True)
        if self.lattice and self.run.orders.trend(self.run.term(end - start).order) <= 0:
            raise NotDerived("the number of terms of a sum stays bounded, but is not fixed")
        return Region(end - start, S.Zero, S.One, start)

    def _unknown_logarithm(self, order: Monomial, region: Region, outer: Expansion) -> Monomial:
        """The order with the logarithms that it would gain if it held a term in 1/k."""
        ratio = self.run.term(outer).order / self.run.term(region.scale).order
        if ratio.growth or not ratio.powers:
            return order * max((part for part, _ in ratio.growth), key=self.run.orders.key, default=ONE)
        (level, rank), _ = ratio.powers[0]
        # An unknown power of log x would outrank every power of an auxiliary size.
        return order * generator((level, rank + (2 if max(order.levels, default=0) > level else 1)))

    def _contribution(self, region: Region, outer: Expansion | None) -> Expansion:
        run = self.run
        u = run.signs.variable(region.low, region.high, region.lattice)
        try:
            with run.orders.auxiliary(watched=False):  # The lines of an inner sum would be too many to follow.
                inside = self.at(region.origin + region.scale.scaled(region.side * u))
            steep = total(self._steep(part, u, region) for part in _steep_parts(inside, u))
        except SignChange as change:
            if change.variable != u or region.lattice or region.low == -oo:
                raise
            equation = change.equation if isinstance(change.equation, Expansion) else Expansion.of(change.expression)
            place = region.origin + run.times(region.scale, zero_of(run, equation, u)).scaled(region.side)
            raise _Split(Expansion(place.terms), run.term(region.scale).order) from None
        terms = [term for term in inside.terms if not term.order.holds(u)]
        if any(u in wave.free_symbols and run.orders.oscillates(wave) for c, _ in terms for wave in _waves(c)):
            raise NotDerived("the summand oscillates ever faster")
        own = Expansion() if region.shared else collected(Term(_finite_part(c, u, region), m) for c, m in terms)
        shared = total(self._overlap(term, u, region, outer) for term in terms) if outer else Expansion()
        bounds = [remainder for remainder in inside.remainders if not remainder.holds(u)]
        if outer:  # A remainder that only goes on a series in logarithms is like the terms before it.
            harmless = {_without_logarithms(t.order) for t in terms} - {_without_logarithms(m) for m in shared.orders}
            bounds = [
                r if _without_logarithms(r) in harmless else self._unknown_logarithm(r, region, outer) for r in bounds
            ]
        found = (
            run.times(own + shared + Expansion((), tuple(bounds)), region.scale)
            + steep
            + self._graininess(terms, u, region)
        )
        run.note(lambda: narration.region(run, self.k, self.lattice, region, u, terms, own, shared, self.whole))
        return found

    def _graininess(self, terms: list[Term], u: sympy.Symbol, region: Region) -> Expansion:
        """How a sum differs from the integral over a region."""
        if not self.lattice or region.lattice:
            return Expansion()
        if region.low == -oo and (width := self.run.orders.trend(region.scale.orders[0])) <= 0:
            if width < 0:
                raise NotDerived("a single term carries the sum, and which one it is jumps with the size")
            phase = self.run.as_expression(region.origin)
            return collected(Term(Ripple(c, u, phase), order) for c, order in terms)
        return Expansion((), tuple(order for c, order in terms if has_kink(c) and u in c.free_symbols))

    def _overlap(self, term: Term, u: sympy.Symbol, region: Region, outer: Expansion) -> Expansion:
        """∫ du log(u)^q / u, up to the next scale."""
        run = self.run
        if u not in term.coefficient.free_symbols:
            return Expansion()
        ratio = run.times(outer, power(run, region.scale, -S.One))
        unknown = Expansion((), (self._unknown_logarithm(term.order, region, outer),))
        try:
            tail, own = toward_infinity(run, term.coefficient, u, lambda size: size)
        except SignChange:
            raise
        except NotDerived:
            return unknown
        if any(run.orders.compared(r, generator((own, 0), -1) * generator((own, 1))) >= 0 for r in tail.remainders):
            return unknown
        hidden = Expansion(tuple(Term(S.One, remainder) for remainder in tail.remainders))
        known, bound = (self._shared_logarithms(part, own, ratio) for part in (tail, hidden))
        return (known + bound.bound).scaled(1, term.order)

    def _shared_logarithms(self, tail: Expansion, level: int, ratio: Expansion) -> Expansion:
        run, parts = self.run, []
        for coefficient, order in tail.terms:
            q = order.power_of((level, 2))
            plain = Monomial(tuple(pair for pair in order.powers if pair[0] == (level, 0)), order.growth)
            if run.orders.compared(plain, generator((level, 0), -1)) != 0:
                continue
            if order != plain * generator((level, 2)) ** q:
                raise NotDerived("the summand falls like 1/k times an iterated logarithm")
            length = log(run, ratio)
            parts.append(
                (power(run, length, q + 1).scaled(1 / (q + 1)) if run.signs(q + 1) else log(run, length)).scaled(
                    coefficient
                )
            )
        return total(parts)

    def _peaks_at_infinity(self, order: Monomial, u: sympy.Symbol, low: sympy.Expr) -> bool:
        """Whether an exponent is negative at every u and tends to 0, whatever it does on the way."""
        run = self.run
        rate = run.term(collected(Term(c, m) for m, c in order.logarithm() if u in c.free_symbols)).coefficient
        first = rate.xreplace({u: low})
        if run.signs.proved(rate) != -1 or is_singular(first) or run.signs.proved(first) != -1:
            return False
        far = toward_infinity(run, rate, u, lambda size: size)[0]
        return all(run.orders.proved(part) == -1 for part in far.orders)

    def _steep(self, part: Expansion, u: sympy.Symbol, region: Region) -> Expansion:
        """A term whose exponent holds u lives at an end of the region, where a neighbour has it, or at a peak."""
        run, (order,) = self.run, part.orders
        if region.lattice and region.high == oo and self._peaks_at_infinity(order, u, region.low):
            return Expansion()
        for coefficient, _ in () if region.lattice else part.terms:  # A term that is switched off has an end there.
            if has_kink(coefficient) and run.signs.vanishes_somewhere(coefficient):
                branch(run, coefficient)
        slope = collected(Term(c.diff(u), m) for m, c in order.logarithm())
        direction = run.sign(slope)
        if not region.lattice or (direction > 0 and region.high == oo):
            return Expansion()
        start, parts = region.low if direction < 0 else region.high, []
        for index in range(run.length):
            at = {u: start - direction * index}
            there = order.changed(lambda c, at=at: c.xreplace(at))  # type: ignore[misc]
            if not any(is_singular(c) for c in there.coefficients()):
                value = collected(Term(c.xreplace(at), there) for c, _ in part.terms)
                parts.append(value if part.terms and index + 1 < run.length else Expansion((), (there,)))
        return total(parts)


def _without_logarithms(order: Monomial) -> Monomial:
    return Monomial(tuple(pair for pair in order.powers if pair[0][1] == 0), order.growth)


def _steep_parts(inside: Expansion, u: sympy.Symbol) -> Iterable[Expansion]:
    yield from (Expansion((term,)) for term in inside.terms if term.order.holds(u))
    yield from (Expansion((), (remainder,)) for remainder in inside.remainders if remainder.holds(u))


def _waves(coefficient: sympy.Expr) -> list[sympy.Expr]:
    return outermost(coefficient, (sympy.sin, sympy.cos, Ripple))


def _finite_part(coefficient: sympy.Expr, u: sympy.Symbol, region: Region) -> sympy.Expr:
    if region.high == oo and region.low in (0, -oo) and not any(split_power(p, u)[2] for p in terms_in(coefficient, u)):
        return S.Zero  # A power has no scale.
    return (FiniteSum if region.lattice else FiniteIntegral)(coefficient, u, region.low, region.high)
