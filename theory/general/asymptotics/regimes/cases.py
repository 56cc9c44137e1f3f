"""Expanding a formula on one cell after another, until the cells cover the domain."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis, Scope
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion, Term
from slopecheck.theory.general.asymptotics.expansions.monomial import ONE, Monomial, generator
from slopecheck.theory.general.asymptotics.methods import narration
from slopecheck.theory.general.asymptotics.methods.expand import expand
from slopecheck.theory.general.asymptotics.methods.finite_parts import worked_out
from slopecheck.theory.general.asymptotics.parameters.cell import Cell
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived, NoValue, SignChange, TooFewTerms
from slopecheck.theory.general.asymptotics.parameters.signs import Signs
from slopecheck.theory.general.asymptotics.parameters.solver import POSITIVE, ZERO, possible
from slopecheck.theory.general.asymptotics.regimes.problem import Problem
from slopecheck.theory.general.errors import TheoryError

MOST_CASES = 250
OUT_OF_WORK = "the limit on work was reached; assumptions or set values that leave fewer cases may help"
# What SymPy raises from deep inside, on an expression that it was not made for.
_MISHAPS = (ArithmeticError, RecursionError, TypeError, ValueError)
_LONGER = (1, 3, 6)  # how many more terms than are wanted each attempt keeps


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Clock:
    """Processor time, so that a busy machine gives the same answer."""

    deadline: float

    @property
    def spent(self) -> bool:
        return time.process_time() > self.deadline

    def spend(self, work: float) -> None:
        if self.spent:
            raise OutOfTime


@dataclass(frozen=True)
class Law:
    """Terms from the largest down, and the orders of what follows them."""

    terms: tuple[Term, ...]
    later: tuple[Monomial, ...] = ()

    def first(self, count: int) -> "Law":
        return Law(self.terms[:count], (*(term.order for term in self.terms[count:]), *self.later))


@dataclass(frozen=True)
class Case:
    """A cell with its law, or with the reason that it has none."""

    cell: Cell
    witness: dict[str, Fraction] | None = None
    law: Law | None = None
    reason: str = ""
    argmin: dict[str, Law] = field(default_factory=dict)
    run: Analysis | None = None
    valueless: bool = False  # whether the reason says that the formula has no value


def cases(problem: Problem, terms: int, clock: Clock) -> list[Case]:
    found, waiting = list[Case](), deque(_open_cells(problem.domain))
    while waiting:
        cell = waiting.popleft()
        if clock.spent or len(found) >= MOST_CASES:
            found.append(Case(cell, reason=OUT_OF_WORK))
        elif (witness := next(cell.points(), None)) is None:
            found.append(Case(cell, reason="no point was found here; these conditions may contradict one another"))
        else:
            case, signs = _case(problem, cell, witness, terms, clock)
            found.append(case)
            for before, factor, sign in signs.forks:
                if before.allows(factor, frozenset({-sign})):
                    waiting.append(before.where(factor, frozenset({-sign})))
                try:
                    waiting += before.borders(factor)
                except NotDerived as failure:
                    found.append(Case(before.where(factor, ZERO), reason=str(failure)))
    return found


def _open_cells(domain: Cell) -> list[Cell]:
    """Where an assumption allows equality, that border is a cell of its own."""
    cells = [domain]
    for expression, signs in domain.literals:
        if 0 in signs:
            try:
                borders = [border for cell in cells for border in cell.borders(expression)]
            except NotDerived:
                raise TheoryError("an assumption allows an equality that has no closed form: write < or >") from None
            cells = [
                *(cell.where(expression, POSITIVE) for cell in cells if cell.allows(expression, POSITIVE)),
                *borders,
            ]
    return [cell for cell in cells if possible(cell.literals)]


def _case(problem: Problem, cell: Cell, witness: dict[str, Fraction], terms: int, clock: Clock) -> tuple[Case, Signs]:
    """Each attempt keeps longer series than the last. Only the conditions of the one that is used count."""
    best = None
    for extra in _LONGER:
        signs = Signs(cell, witness)
        run = Analysis(signs, terms + extra, extra != _LONGER[0], clock.spend, expand, worked_out)
        try:
            law, complete = _law(run, _expansion(run, problem, cell), terms)
            argmin = _argmin(run)
        except (NotDerived, OutOfTime, *_MISHAPS) as failure:
            if best is None and isinstance(failure, TooFewTerms) and extra != _LONGER[-1]:
                continue
            failed = Case(signs.cell, witness, reason=_reason(failure), valueless=isinstance(failure, NoValue))
            return best or (failed, signs)
        best = Case(signs.cell, witness, law, argmin=argmin, run=run), signs
        if complete:
            break
    assert best is not None
    return best


def _reason(failure: Exception) -> str:
    if isinstance(failure, NotDerived):
        return str(failure)
    return OUT_OF_WORK if isinstance(failure, OutOfTime) else "the algebra met an expression that it cannot handle"


def _expansion(run: Analysis, problem: Problem, cell: Cell) -> Expansion:
    run.orders.size(0)  # First, so that it is the same symbol in every case.
    try:
        formula = problem.formula(cell)
    except TheoryError as error:
        raise NoValue(str(error)) from None
    return run.expand(formula, Scope().binding(problem.size, Expansion.of(1, generator((0, 0)))))


def _law(run: Analysis, expansion: Expansion, wanted: int) -> tuple[Law, bool]:
    """The law, and whether longer series could not add to it."""
    found, rest = list[Term](), expansion
    try:
        for term, after in _signed_terms(run, expansion):
            found, rest = [*found, term], after
            if len(found) == wanted:
                break
    except NotDerived as failure:
        if not found:
            raise
        return Law(tuple(found), rest.orders), not isinstance(failure, TooFewTerms)
    if len(found) == 1 and found[0].order == ONE and wanted == 1:  # A floor alone says little.
        try:
            with run.signs.mode("prove"):
                for term, after in _signed_terms(run, rest, leading=False):
                    return Law((*found, term), after.orders), True
        except NotDerived:
            pass
    return Law(tuple(found), rest.orders if len(found) == wanted else ()), True


def _signed_terms(run: Analysis, expansion: Expansion, *, leading: bool = True) -> Iterator[tuple[Term, Expansion]]:
    """Each pole of a coefficient becomes a border, and so does each zero of the leading one."""
    for term, rest in run.ordered(expansion):
        try:
            if leading:
                run.signs(term.coefficient)
            else:
                run.signs.avoid_poles(term.coefficient)
        except SignChange:
            raise NotDerived("the formula keeps changing sign, so it has no leading term") from None
        leading = False
        yield term, rest


def _argmin(run: Analysis) -> dict[str, Law]:
    if len(run.optima) != 1:
        return {}
    (places,) = run.optima.values()
    laws = {narration.name(variable): _law(run, place, 1)[0].first(1) for variable, place in places.items()}
    return dict(sorted(laws.items()))
