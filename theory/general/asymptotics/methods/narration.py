"""The lines of a derivation, for a person to follow. They are written after the law is found, and change nothing."""

from collections.abc import Iterator
from typing import Any

import sympy

from slopecheck.theory.general.asymptotics.derivation import Asymptotic, Step, equation
from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion, Term
from slopecheck.theory.general.asymptotics.expansions.monomial import Monomial
from slopecheck.theory.general.asymptotics.parameters.inert import Inert, Integrated, Least, Root, Summed


def name(symbol: sympy.Symbol) -> str:
    """A bound variable as the user typed it."""
    return str(symbol.name).partition("`")[0]


def _written(run: Analysis, order: Monomial) -> sympy.Expr:
    return order.expression(run.orders.size)


def _first(run: Analysis, expansion: Expansion) -> sympy.Expr:
    coefficient, order = run.term(expansion)
    return coefficient * _written(run, order)


def opening(run: Analysis, call: Inert) -> Iterator[Step]:
    """What is worked out next. It gets a short name, which stands for it in later lines."""
    written = call.func(*(arg.xreplace(run.names) for arg in call.args))
    if isinstance(call, Root):
        run.names[call] = sympy.Symbol(f"{name(call.variable)}_0")
        note = f"Its positive root is {name(call.variable)}₀."
        yield Step("An equation", equation(written.body, sympy.S.Zero), note)
        return
    letter, title = (
        ("m", "A minimum") if isinstance(call, Least) else ("S", "A sum") if call.lattice else ("I", "An integral")
    )
    label = run.names.setdefault(call, sympy.Symbol(f"{letter}_{len(run.names) + 1}"))
    yield Step(title, equation(label, written))


def result(run: Analysis, title: str, left: sympy.Expr, found: Expansion) -> Iterator[Step]:
    if found.terms:
        yield Step(title, Asymptotic(run.names.get(left, left), _first(run, found)))


def region(
    run: Analysis,
    k: sympy.Symbol,
    is_sum: bool,
    where: Any,
    u: sympy.Symbol,
    terms: list[Term],
    own: Expansion,
    shared: Expansion,
    whole: list[Expansion],
) -> Iterator[Step]:
    """`where` is the region. One that adds only the usual corrections at the end of a sum is left out.

    `whole` holds the sum over all regions, once that is known.
    """
    if not terms or (where.lattice and where.origin and terms[0].coefficient.is_polynomial(u)):
        return
    coefficient, order = run.orders.descending(Expansion(tuple(terms)))[0]
    scale, letter = run.term(where.scale), name(k)
    values = [term.coefficient for term in own.terms if term.order == order]
    largest = run.term(whole[0]).order if whole and whole[0].terms else order * scale.order
    if values and not shared.terms and run.orders.compared(order * scale.order, largest) < 0:
        where_it_is = (
            "stays fixed"
            if where.lattice and not where.origin
            else "is near an end"
            if where.origin
            else "has another scale"
        )
        share = sympy.Function("O")(_written(run, order * scale.order))
        yield Step(f"Where {letter} {where_it_is}", share, "This part adds less.")
    elif values:
        if where.lattice and not where.origin:
            title, note, x = f"Where {letter} stays fixed", "Expand each term, and add them up.", k
        else:
            place = (_first(run, where.origin) if where.origin else 0) + where.side * _first(run, where.scale) * u
            what = "A peak or a switch" if where.low == -sympy.oo else "An end" if where.origin else "A scale"
            smooth = " The terms change slowly there, so their sum is an integral." * (is_sum and not where.lattice)
            yield Step(f"{what} of {letter}", equation(k, place), f"The formula changes its form here.{smooth}")
            title, note, x = "Its leading share", "", u
        constant, body = run.close(coefficient * scale.coefficient).as_independent(u, as_Add=False)
        size = _written(run, order * scale.order)
        share = (Summed if where.lattice else Integrated)(body.xreplace({u: x}), x, where.low, where.high)
        note += " If it diverges, its finite part is meant: the rest belongs to another scale."
        yield Step(
            title, equation(constant * share * size, run.close(values[0] * scale.coefficient) * size), note.strip()
        )
    if shared.terms and (found := run.leading(run.times(Expansion(shared.terms), where.scale))):
        note = f"Up to the next scale the terms go as 1/{letter}, which leaves a logarithm."
        yield Step("Between scales", found[0].coefficient * _written(run, found[0].order), note)


def _substitution(y: sympy.Symbol, place: sympy.Expr, note: str) -> Step:
    return Step(f"The scale of {name(y)}", equation(y, place), note)


def crossing(run: Analysis, y: sympy.Symbol, scale: Monomial, u: sympy.Symbol) -> Iterator[Step]:
    yield _substitution(y, _written(run, scale) * u, "The two sides of the equation cross only at this scale.")


def balance(u: sympy.Symbol, leading: Term, centre: sympy.Expr) -> Iterator[Step]:
    yield Step("Dominant balance", equation(leading.coefficient, sympy.S.Zero), "The largest terms must cancel.")
    yield Step("Its solution", equation(u, centre))


def turning(run: Analysis, y: sympy.Symbol, origin: Expansion, scale: Expansion, u: sympy.Symbol) -> Iterator[Step]:
    place = (_first(run, origin) if origin else 0) + _first(run, scale) * u
    yield _substitution(y, place, "The objective may stop falling at this scale.")


def valley(run: Analysis, u: sympy.Symbol, leading: Term, centre: sympy.Expr) -> Iterator[Step]:
    yield Step("The terms that balance", leading.coefficient * _written(run, leading.order))
    yield Step("Their stationary point", equation(u, centre))


def branch(cost: sympy.Expr, budget: sympy.Expr) -> Iterator[Step]:
    yield Step("A branch of the cost", sympy.Le(cost, budget, evaluate=False), "The lowest branch wins.")


def weights(run: Analysis, shares: list[tuple[sympy.Expr, sympy.Expr]]) -> Iterator[Step]:
    whole, terms = sympy.Symbol("Sigma"), [(term.xreplace(run.names), share) for term, share in shares]
    note = "In the logarithms of the variables this is a linear programme. At its optimum every other term is smaller."
    yield Step("The terms that balance", equation(whole, sympy.Add(*(term for term, _ in terms))), note)
    for index, (term, share) in enumerate(terms):
        yield Step(
            "A term's share", Asymptotic(term, share, whole), "" if index else "The shares are the dual weights."
        )
