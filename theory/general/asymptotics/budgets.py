"""The best sizes under a budget, for SymPy expressions, where one power law holds on the whole domain."""

from dataclasses import dataclass, replace
from itertools import combinations

import sympy

from slopecheck.theory.general.asymptotics.derivation import Asymptote, Step, equation
from slopecheck.theory.general.asymptotics.domain import Domain, without_floats
from slopecheck.theory.general.asymptotics.parameters.rational import normal
from slopecheck.theory.general.asymptotics.power_laws import Expanded, is_power
from slopecheck.theory.general.asymptotics.regimes.cases import Case
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.symbolic import to_tree
from slopecheck.theory.general.formulas.syntax import Node


@dataclass(frozen=True)
class Optimum:
    """The best sizes and the least value, as laws in the budget.

    Where branches of the cost tie, only the exponents are given, and each prefactor is a symbol of its own.
    """

    steps: tuple[Step, ...]
    sizes: tuple[Asymptote, ...]
    value: Asymptote
    tied: bool = False


def starred(size: sympy.Symbol) -> sympy.Symbol:
    return sympy.Symbol(f"{size}^*", positive=True)


def minimise(
    objective: sympy.Expr, cost: sympy.Expr, sizes: tuple[sympy.Symbol, ...], budget: sympy.Symbol, domain: Domain
) -> Optimum:
    """Minimise the objective over any number of sizes, subject to cost = budget, as the budget → ∞.

    >>> n, d, c = sympy.symbols("N D C", positive=True)
    >>> minimise(1 / n + 1 / d, 4 * n * d, (n, d), c, Domain()).value.leading
    4/sqrt(C)
    """
    objective, cost = without_floats(objective), without_floats(cost)
    if free := [size for size in sizes if not cost.has(size)]:
        every = f"both {sizes[0]} and {sizes[1]}" if len(sizes) == 2 else "every size"
        raise TheoryError(f"the cost {cost} leaves {free[0]} free to grow: make it rise with {every}")
    relation = "<=" if cost.has(sympy.Max) else "="  # A max is level in one size, so it cannot be solved for it.
    tree = Node("minimum", (to_tree(objective), *map(to_tree, sizes), Node(relation, (to_tree(cost), to_tree(budget)))))
    expanded = Expanded.of(tree, budget, domain, (objective.free_symbols | cost.free_symbols) - set(sizes), terms=1)
    if unplaced := [size for size in sizes if str(size) not in expanded.placed]:
        raise TheoryError(f"the minimum does not pin {unplaced[0]} down: add the terms that do")
    first, *others = (_laws(expanded, group.cases[0], sizes) for group in expanded.groups)
    tied = _branches_tie(cost, dict(zip(sizes, first, strict=False)))
    steps = (Step("Budget", equation(budget, cost)), *expanded.steps())
    if tied and all(
        normal(a.exponent - b.exponent) == 0 for other in others for a, b in zip(first, other, strict=True)
    ):
        names = [*(f"c_{size}" for size in sizes), "c_L"]
        first = [
            replace(law, prefactor=sympy.Symbol(name, positive=True)) for name, law in zip(names, first, strict=True)
        ]
    else:
        expanded.only()
    return Optimum(steps, tuple(first[:-1]), first[-1], tied)


def _laws(expanded: Expanded, case: Case, sizes: tuple[sympy.Symbol, ...]) -> list[Asymptote]:
    """Those of the sizes, and then that of the value."""
    laws = [*(case.argmin.get(str(size)) for size in sizes), case.law]
    terms = [law.terms[0] for law in laws if law and law.terms and is_power(*law.terms[0])]
    if len(terms) < len(laws):
        raise TheoryError("the optimum is no power of the budget: use derive, which also gives logarithms")
    parts = ((expanded.coefficient(case, coefficient), expanded.exponent(order)) for coefficient, order in terms)
    return [Asymptote(expanded.variable, *part, sympy.S.Zero, -sympy.oo) for part in parts]


def _branches_tie(cost: sympy.Expr, laws: dict[sympy.Symbol, Asymptote]) -> bool:
    def order(part: sympy.Expr) -> sympy.Expr:
        return sum(law.exponent * size * part.diff(size) / part for size, law in laws.items())

    pairs = (pair for choice in cost.atoms(sympy.Min, sympy.Max) for pair in combinations(choice.args, 2))
    return any(normal(order(one) - order(other)) == 0 for one, other in pairs)
