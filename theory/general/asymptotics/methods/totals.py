"""A sum or an integral between any limits, as ones over positive values of the variable."""

from dataclasses import replace

import sympy
from sympy import oo

from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis, Scope
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion, total
from slopecheck.theory.general.asymptotics.methods.regions import End, Summand
from slopecheck.theory.general.asymptotics.parameters.inert import Total

WRITTEN_OUT = 12


def expand_total(run: Analysis, call: Total, scope: Scope) -> Expansion:
    body, k, *limits = call.args
    if oo in (limits[0], -limits[1]):
        return Expansion() if call.lattice else -expand_total(run, call.func(body, k, *limits[::-1]), scope)
    low, high = (
        None if limit.is_infinite else _limit(run, limit, scope, call.lattice, rounding)
        for limit, rounding in zip(limits, (sympy.ceiling, sympy.floor), strict=True)
    )
    summand = Summand(run, body, k, scope, call.lattice)
    summand.whole.append(run.trimmed(_signed(summand, low, high)))
    return summand.whole[0]


def _limit(run: Analysis, limit: sympy.Expr, scope: Scope, lattice: bool, rounding: type) -> Expansion:
    """A name that counts terms is whole, and so is a polynomial in such names. Any other limit is rounded."""
    whole = limit.is_polynomial() and all(number.is_Integer for number in limit.atoms(sympy.Number))
    found = run.expand(limit if whole or not lattice else rounding(limit), scope)
    return found if found.constant is None else Expansion.of(run.close(found.constant))


def _signed(summand: Summand, low: Expansion | None, high: Expansion | None) -> Expansion:
    run, step = summand.run, Expansion.of(int(summand.lattice))
    if low is not None and high is not None:
        count = (high - low).constant
        if summand.lattice and count is not None and count.is_Integer and count < WRITTEN_OUT:
            return total(summand.at(low + Expansion.of(index)) for index in range(count + 1))
        order = run.sign(high - low)
        if order == 0:
            return summand.at(low) if summand.lattice else Expansion()
        if order < 0:
            return Expansion() if summand.lattice else -_signed(summand, high, low)
    start = -1 if low is None else run.sign(low)
    if start > 0 or (start == 0 and not summand.lattice):
        return summand.between(End(low), End(high))
    if start == 0:
        return summand.at(Expansion()) + _signed(summand, step, high)
    mirrored = replace(summand, body=summand.body.xreplace({summand.k: -summand.k}))
    if high is not None and run.sign(high) <= 0:
        return _signed(mirrored, -high, None if low is None else -low)
    return _signed(mirrored, step, None if low is None else -low) + _signed(summand, Expansion(), high)
