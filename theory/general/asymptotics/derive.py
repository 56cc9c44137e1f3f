"""The law of a formula in each of its regimes."""

import time
from collections.abc import Mapping
from functools import partial

import sympy

from slopecheck.theory.general.arithmetic.precision import Number
from slopecheck.theory.general.asymptotics.derivation import Asymptotic, InOrder, Step
from slopecheck.theory.general.asymptotics.parameters.cell import Cell
from slopecheck.theory.general.asymptotics.regimes.cases import Case, Clock, Law, cases
from slopecheck.theory.general.asymptotics.regimes.confirmation import (
    Confirmation,
    confirm,
    confirmed_reason,
    local_exponent,
)
from slopecheck.theory.general.asymptotics.regimes.display import Display
from slopecheck.theory.general.asymptotics.regimes.laws import Laws, Regime, Undecided
from slopecheck.theory.general.asymptotics.regimes.merging import SIZE, Group, groups, same_law
from slopecheck.theory.general.asymptotics.regimes.problem import Definitions, Problem, Texts, read_problem
from slopecheck.theory.general.asymptotics.regimes.wording import condition, cover
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.syntax import Node

MAX_TERMS = 6
SECONDS = 50.0
_SHARE_FOR_EXPANDING = 0.55
_SAMPLED = "The sign of a constant that is not algebraic was taken from sample points."


def derive(
    formula: str,
    limit: str,
    *,
    assume: Texts = (),
    define: Definitions = (),
    along: Definitions = (),
    values: Mapping[str, Number] | None = None,
    terms: int = 1,
    seconds: float = SECONDS,
) -> Laws:
    """The asymptotic law of a formula, in every part of the domain that the assumptions leave.

    Each law is held against the formula's numerical value before it is returned. What is not derived and checked
    within `seconds` of processor time is listed as undecided.

    >>> laws = derive("sum(k^-a, k, 1, n)", "n -> oo", assume="a > 0")
    >>> for regime in laws.regimes:
    ...     print(regime.when, regime.leading, sep=":  ")
    a < 1:  n**(1 - a)/(1 - a)
    a > 1:  zeta(a)
    Eq(a, 1):  log(n)
    """
    return derive_problem(read_problem(formula, limit, assume, define, along, values), terms, seconds)


def derive_tree(
    tree: Node,
    limit: str,
    *,
    assume: Texts = (),
    values: Mapping[str, Number] | None = None,
    terms: int = 1,
    seconds: float = SECONDS,
) -> Laws:
    return derive_problem(read_problem(tree, limit, assume, values=values), terms, seconds)


def checked_groups(
    problem: Problem, terms: int, seconds: float, alike: int | None = None
) -> list[tuple[Group, Confirmation]]:
    """Cases that agree in all their terms or the first `alike`, each group with how much the evaluator confirms."""
    if not 1 <= terms <= MAX_TERMS:
        raise TheoryError(f"cannot give {terms} terms: ask for 1 to {MAX_TERMS}")
    start = time.process_time()
    found = groups(cases(problem, terms, Clock(start + _SHARE_FOR_EXPANDING * seconds)), alike or terms)
    checked = []
    for index, group in enumerate(found):
        left, waiting = start + seconds - time.process_time(), sum(g.cases[0].law is not None for g in found[index:])
        clock = Clock(time.process_time() + left * min(1.0, 2 / max(waiting, 1)))
        first = group.cases[0]
        checked.append(
            (
                group,
                confirm(problem, group.cases, _shared_terms(group, terms), clock)
                if first.law
                else Confirmation(0, reason=confirmed_reason(problem, first, clock)),
            )
        )
    return checked


def _shared_terms(group: Group, wanted: int) -> int:
    """A term after a floor is given too, if it is the same over the whole regime."""
    law = group.cases[0].law
    assert law is not None
    others = (case for case in group.cases[1:] if case.law and case.witness is not None)
    extra = len(law.terms) > wanted and all(same_law(law, case.law, len(law.terms), case.witness) for case in others)  # type: ignore[arg-type]
    return len(law.terms) if extra else min(len(law.terms), wanted)


def derive_problem(problem: Problem, terms: int = 1, seconds: float = SECONDS) -> Laws:
    checked, display = checked_groups(problem, terms, seconds), Display(problem)
    everything = [case for group, _ in checked for case in group.cases]
    regimes, failures = [], dict[str, list[Case]]()
    for group, confirmation in checked:
        if not confirmation.reason:
            regimes.append(_regime(display, group, confirmation, everything, terms))
        else:
            failures.setdefault(confirmation.reason, []).extend(group.cases)
    undecided = []
    for reason, failed in failures.items():
        cubes = cover(failed, everything, problem.domain)
        when = display.plain(condition(cubes, problem.domain))
        undecided.append(Undecided(when, reason, None if problem.names else _estimate(display), tuple(cubes)))
    regimes.sort(key=lambda regime: (str(regime.when).count("Eq("), ">" in str(regime.when), str(regime.when)))
    variable, parameters = sympy.Symbol(problem.approach.variable), tuple(map(sympy.Symbol, problem.names))
    domain = display.plain(condition([problem.domain.literals], Cell(problem.domain.free)))
    return Laws(variable, parameters, domain, tuple(regimes), tuple(undecided), problem.domain.literals)


def _estimate(display: Display) -> str | None:
    if (found := local_exponent(display.problem)) is None:
        return None
    size, slope = found[0] ** display.direction, found[1] * display.direction
    return f"a numerical estimate, not a law: the exponent is about {slope:.4g} near {display.distance} = {size:.0e}"


def _coefficients(
    display: Display, group: Group, everything: list[Case], law_of: str | None, count: int
) -> list[sympy.Expr]:
    """Where a formula is 0/0 on a border inside the regime, the border's own value stands beside it."""
    domain = display.problem.domain

    def shown(case: Case) -> list[sympy.Expr]:
        law = case.argmin[law_of] if law_of else case.law
        assert law is not None and case.run is not None
        return [display.coefficient(term.coefficient, case.run) for term in law.terms[:count]]

    patches = [
        (shown(case), display.plain(condition(cover([case], everything, domain), domain))) for case in group.patches
    ]
    return [
        sympy.Piecewise(*((own[index], when) for own, when in patches), (general, True)) if patches else general
        for index, general in enumerate(shown(group.cases[0]))
    ]


def _regime(display: Display, group: Group, confirmation: Confirmation, everything: list[Case], wanted: int) -> Regime:
    first, domain = group.cases[0], display.problem.domain
    assert first.law is not None and first.run is not None
    law = first.law.first(confirmation.terms)
    coefficients = _coefficients(display, group, everything, None, confirmation.terms)
    terms = tuple(_times(c, display.order(term.order)) for c, term in zip(coefficients, law.terms, strict=True))
    argmin = {
        name: _times(
            _coefficients(display, group, everything, name, 1)[0], display.order(first.argmin[name].terms[0].order)
        )
        for name in confirmation.argmin
    }
    notes = [caveat for case in group.cases if case.run for caveat in case.run.caveats]
    notes += [_SAMPLED] if any(case.run and case.run.signs.sampled for case in group.cases) else []
    if len(law.terms) < wanted:
        notes.append("No further term was derived and checked." if law.later else "There are no further terms.")
    if unplaced := sorted(first.argmin.keys() - argmin.keys()):
        notes.append(f"No law is given for the best {', '.join(unplaced)}, since none could be checked.")
    cubes = cover(group.cases, everything, domain)
    return Regime(
        display.plain(condition(cubes, domain)),
        terms,
        *_power_law(display, law, coefficients),
        argmin,
        tuple(dict.fromkeys(notes)),
        confirmation.points,
        tuple(cubes),
        partial(_steps, display, first, terms),
    )


def _times(coefficient: sympy.Expr, order: sympy.Expr) -> sympy.Expr:
    if coefficient.has(sympy.Sum, sympy.Integral) and order != 1:
        return sympy.Mul(*sympy.Mul.make_args(coefficient), *sympy.Mul.make_args(order), evaluate=False)
    return coefficient * order


def _power_law(
    display: Display, law: Law, coefficients: list[sympy.Expr]
) -> tuple[sympy.Expr | None, sympy.Expr | None, sympy.Expr | None]:
    if not law.terms or law.terms[0].order.growth:
        return None, None, None
    coefficient, order = law.terms[0]
    steady = all(symbol.name != SIZE for symbol in coefficient.free_symbols) and all(
        rank <= 2 for (_, rank), _ in order.powers
    )
    return display.exponent(order, 0), display.exponent(order, 2), coefficients[0] if steady else None


def _steps(display: Display, case: Case, terms: tuple[sympy.Expr, ...]) -> tuple[Step, ...]:
    assert case.run is not None
    variable = sympy.Symbol(display.problem.approach.variable)
    law = Asymptotic(sympy.Function("f")(variable), InOrder(variable, *terms))
    return (*dict.fromkeys(display.steps(case.run)), Step("The law", law, "Here f is the whole formula."))
