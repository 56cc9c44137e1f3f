"""The lines of a derivation, for a person to follow. They are written after the law is found, and change nothing."""

from collections.abc import Iterator
from typing import Any

import sympy

from slopecheck.theory.general.asymptotics.derivation import Asymptotic, Step, equation
from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion, Term
from slopecheck.theory.general.asymptotics.expansions.monomial import ONE, Monomial
from slopecheck.theory.general.asymptotics.parameters.inert import Integrated, Summed


def name(symbol: sympy.Symbol) -> str:
    """A bound variable as the user typed it."""
    return str(symbol.name).partition("`")[0]


def _written(run: Analysis, order: Monomial) -> sympy.Expr:
    return order.expression(run.orders.size)


def _first(run: Analysis, expansion: Expansion) -> sympy.Expr:
    coefficient, order = run.term(expansion)
    return coefficient * _written(run, order)


def region(
    run: Analysis,
    k: sympy.Symbol,
    is_sum: bool,
    where: Any,
    u: sympy.Symbol,
    terms: list[Term],
    own: Expansion,
    shared: Expansion,
) -> Iterator[Step]:
    """`where` is the region. One that adds only the usual corrections at the end of a sum is left out."""
    if not terms or (where.lattice and where.origin and terms[0].coefficient.is_polynomial(u)):
        return
    coefficient, order = run.orders.descending(Expansion(tuple(terms)))[0]
    values = [term.coefficient for term in own.terms if term.order == order]
    if not values and not shared.terms:
        return
    place = equation(k, (_first(run, where.origin) if where.origin else 0) + where.side * _first(run, where.scale) * u)
    if where.lattice and not where.origin:
        yield Step(
            f"The first values of {name(k)}", place, "They stay fixed as the size grows, so expand each term and add."
        )
    else:
        what = "A peak or a switch" if where.low == -sympy.oo else "An end" if where.origin else "A scale"
        smooth = " The terms change slowly there, so the sum is an integral." if is_sum and not where.lattice else ""
        yield Step(
            f"{what} of {name(k)}", place, f"The {'summand' if is_sum else 'integrand'} changes form here.{smooth}"
        )
    if values:
        size = _written(run, order) * _first(run, where.scale)
        whole = (Summed if where.lattice else Integrated)(run.close(coefficient), u, where.low, where.high)
        note = "If it diverges, its finite part is meant: the rest belongs to the next scale."
        yield Step("Its leading share", equation(whole * size, run.close(values[0]) * size), note)
    if shared.terms and (found := run.leading(run.times(Expansion(shared.terms), where.scale))):
        note = f"Up to the next scale the terms go as 1/{name(k)}, which leaves a logarithm."
        yield Step("Between scales", found[0].coefficient * _written(run, found[0].order), note)


def result(run: Analysis, title: str, left: sympy.Expr, found: Expansion) -> Iterator[Step]:
    if found.terms:
        coefficient, order = run.term(found)
        yield Step(title, Asymptotic(left, coefficient, _written(run, order)))


def _substitution(run: Analysis, y: sympy.Symbol, scale: sympy.Expr, u: sympy.Symbol, note: str) -> Step:
    return Step(f"The scale of {name(y)}", equation(y, scale * u), note)


def balance(
    run: Analysis, y: sympy.Symbol, scale: Monomial, u: sympy.Symbol, leading: Term, centre: sympy.Expr
) -> Iterator[Step]:
    yield _substitution(run, y, _written(run, scale), u, "The two sides of the equation cross only at this scale.")
    yield Step("Dominant balance", equation(leading.coefficient, sympy.S.Zero), "The largest terms must cancel.")
    yield Step("Its solution", equation(u, centre))


def valley(
    run: Analysis, y: sympy.Symbol, scale: Expansion, u: sympy.Symbol, leading: Term, centre: sympy.Expr
) -> Iterator[Step]:
    yield _substitution(run, y, _first(run, scale), u, "The objective falls up to this scale, and rises after it.")
    size = _written(run, leading.order) if leading.order != ONE else sympy.S.One
    yield Step("The terms that balance", leading.coefficient * size)
    yield Step("Their stationary point", equation(u, centre))


def weights(run: Analysis, shares: list[tuple[sympy.Expr, sympy.Expr]]) -> Iterator[Step]:
    whole = sympy.Symbol("S")
    note = "In the logarithms of the variables this is a linear programme. At its optimum every other term is smaller."
    yield Step("The terms that balance", equation(whole, sympy.Add(*(term for term, _ in shares))), note)
    for term, share in shares:
        yield Step("A term's share", Asymptotic(term, share, whole), "The shares are the dual weights.")
