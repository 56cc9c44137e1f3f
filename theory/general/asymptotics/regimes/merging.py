"""Cases with the same law are one regime, so that the domain is split only where the law changes."""

from dataclasses import dataclass, field
from fractions import Fraction

import sympy

from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.asymptotics.expansions.expansion import Term
from slopecheck.theory.general.asymptotics.expansions.monomial import Monomial
from slopecheck.theory.general.asymptotics.parameters.inert import Inert
from slopecheck.theory.general.asymptotics.parameters.numeric import Point, value
from slopecheck.theory.general.asymptotics.regimes.cases import Case, Law

SIZE = "`u0"  # the name of the size inside a coefficient that oscillates
_NUDGE = Fraction(1, 10**14)


@dataclass
class Group:
    """The first case's formulas serve all, except on the borders in `patches`, where they are 0/0."""

    cases: list[Case]
    patches: list[Case] = field(default_factory=list)


def close(one: Real | None, other: Real | None, tolerance: float) -> bool:
    return (
        one is not None and other is not None and bool(abs(one - other) <= tolerance * max(abs(one), abs(other), 1e-20))
    )


def _same_order(one: Monomial, other: Monomial, point: Point) -> bool:
    try:
        ratio = one / other
    except ZeroDivisionError:
        return False
    gaps = (value(coefficient, point) for _, coefficient in (*ratio.powers, *ratio.growth))
    return all(gap is not None and abs(gap) < 1e-25 for gap in gaps)


def _same_term(general: Term, own: Term, point: Point, beside: Point) -> bool:
    tolerance = 1e-6 if general.coefficient.has(Inert) or own.coefficient.has(Inert) else 1e-9
    return _same_order(general.order, own.order, point) and close(
        value(general.coefficient, {**beside, SIZE: Fraction(1234)}),
        value(own.coefficient, {**point, SIZE: Fraction(1234)}),
        tolerance,
    )


def same_law(general: Law, own: Law, count: int, point: Point, beside: Point | None = None) -> bool:
    first, second = general.terms[:count], own.terms[:count]
    return len(first) == len(second) and all(
        _same_term(*pair, point, beside or point) for pair in zip(first, second, strict=True)
    )


def _serves(general: Case, own: Case, count: int, *, in_the_limit: bool = False) -> bool:
    """Both witnesses are in general position, so formulas that agree at one agree on its whole cell."""
    assert general.law and own.law and own.witness is not None
    point = own.witness
    beside = {name: x + _NUDGE * (i + 1) ** 2 for i, (name, x) in enumerate(point.items())} if in_the_limit else None
    return (
        same_law(general.law, own.law, count, point, beside)
        and general.argmin.keys() == own.argmin.keys()
        and all(same_law(law, own.argmin[name], 1, point, beside) for name, law in general.argmin.items())
    )


def _length(case: Case) -> int:
    return sum(sympy.count_ops(term.coefficient) for term in case.law.terms) if case.law else 0


def groups(cases: list[Case], count: int) -> list[Group]:
    found: list[Group] = []
    for case in sorted(cases, key=lambda case: (-len(case.cell.free), _length(case))):
        for group in found:
            if _joins(group, case, count):
                break
        else:
            found.append(Group([case]))
    return found


def _joins(group: Group, case: Case, count: int) -> bool:
    first = group.cases[0]
    if case.law is None or first.law is None:
        joins = case.reason == first.reason
    elif not (joins := _serves(first, case, count)) and len(case.cell.free) == len(first.cell.free):
        if all(_serves(case, other, count) for other in group.cases):
            group.cases.insert(0, case)
            return True
    elif not joins and (joins := _serves(first, case, count, in_the_limit=True)):
        group.patches.append(case)
    if joins:
        group.cases.append(case)
    return joins
