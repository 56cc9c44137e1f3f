"""The check of a compute-optimal frontier: how the best two sizes and the least loss grow with the budget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy

from slopecheck.theory.general.formulas.rewriting import number, variable
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.verify.checks.budgets import BUDGET, FEWEST_BUDGETS, LOSS, BudgetSweep, SpentBudgets
from slopecheck.verify.checks.finite_size import FiniteSize
from slopecheck.verify.checks.frontier import Frontier, terms_in_budget
from slopecheck.verify.checks.withholding import no_law
from slopecheck.verify.claims.claim import Check, Data, Settings
from slopecheck.verify.claims.regimes import Asymptotics, NoLaw
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.stats.slope import SlopeFit


@dataclass(frozen=True)
class ComputeOptimal:
    """Checks the exponents in the budget C of the least loss and of the two sizes that reach it.

    `prediction` is the loss as a formula in both sizes, whose minimum under the cost is derived. It need only hold up
    to constants. Or it maps "loss" and the sizes' names to laws in C. `exact` is the mean loss at finite sizes, and
    stands for a missing prediction. `sweep` is a `BudgetSweep`, or one for each valley of a curve that has several.
    `judged` names what must agree, the headline first, and `rivals` holds wrong laws in C for that one. The
    `correction` "1/size" allows for errors of the order of one over the size that grows more slowly.
    """

    prediction: Any = None
    sweep: Any = None
    exact: Any = None
    judged: Sequence[str] = ()
    rivals: Mapping[str, Any] = field(default_factory=dict)
    tolerance: float = 0.05
    statistic: str = "mean"
    correction: str | float | Sequence[float] = "unknown"
    output: str = "value"
    falling: bool = False
    quantity: str = ""
    symbol: str = ""
    derivation: Sequence[Any] = ()
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        designs = self.sweep if isinstance(self.sweep, list | tuple) else [self.sweep]
        if not (designs and all(isinstance(design, BudgetSweep) for design in designs)):
            raise InputError("ComputeOptimal has no BudgetSweep: write BudgetSweep(experiment, cost, budgets)")
        if self.prediction is None and self.exact is None:
            raise InputError("ComputeOptimal predicts nothing: give the loss as a formula in both sizes")
        object.__setattr__(self, "sweep", tuple(designs))
        known = (LOSS, *designs[0].names)
        object.__setattr__(self, "judged", (self.judged,) if isinstance(self.judged, str) else self.judged or known)
        for name in (*self.judged, *(self.prediction if isinstance(self.prediction, Mapping) else ())):
            if name not in known:
                raise unknown_name("quantity", str(name), known)

    def __call__(self, settings: Settings) -> Check:
        """The check at these parameters."""
        try:
            return self._at(settings)
        except NoLaw as error:
            return no_law(error)

    def optima(self, data: Data, settings: Settings, name: str = LOSS) -> dict[str, Any]:
        """The least loss, or a best size, at each budget: `x`, `y` and `errors`, as `check_slope` takes them."""
        return self._at(settings).valleys(data)[0].points(name)

    def fit(self, data: Data, settings: Settings, name: str = LOSS) -> SlopeFit:
        """The measured exponent of that, with the sign that is reported."""
        frontier = self._at(settings)
        return frontier.fit(frontier.valleys(data)[0], name)

    def _at(self, settings: Settings) -> Frontier:
        first = self.sweep[0]
        finite = FiniteSize.of(self.exact)
        own = self._minimum(finite.value, settings) if finite and finite.is_formula else None
        typed, formula = isinstance(self.prediction, Mapping), own
        if self.prediction is None and own is None:
            raise InputError("no law can be derived from a Python function: write `exact` as a formula")
        if not typed and self.prediction is not None:
            formula = self._minimum(self.prediction, settings)
        laws = self.prediction if typed or formula is None else _laws(formula, first.names, settings)
        terms = terms_in_budget(laws, settings)
        if missing := [name for name in self.judged if name not in terms]:
            raise InputError(f"the prediction has no law for {missing[0]}: add it, or leave it out of `judged`")
        if (around := laws.get(first.names[0])) is None and any(design.around is None for design in self.sweep):
            raise InputError(f"nothing says where to measure: give the sweep `around`, or predict {first.names[0]}")
        plans = [SpentBudgets(each, around if each.around is None else each.around, settings) for each in self.sweep]
        if len(plans[0].curves) < FEWEST_BUDGETS:
            raise InputError(
                f"only {len(plans[0].curves)} budgets leave room for several whole sizes on each side of the optimum: "
                f"give {FEWEST_BUDGETS} or more, and larger ones"
            )
        exact_terms = terms_in_budget(_laws(own, first.names, settings), settings) if own else None
        return Frontier(self, settings, plans, terms, None if typed else formula, finite, exact_terms)

    def _minimum(self, loss: Any, settings: Settings) -> Asymptotics:
        names = self.sweep[0].names
        spent = Node("=", (settings.tree(self.sweep[0].cost, *names), variable(BUDGET)))
        whole = [Node(">=", (variable(name), number(1))) for name in names if name not in self.sweep[0].fractional]
        return Asymptotics(Node("minimum", (settings.tree(loss, *names), *map(variable, names), spent, *whole)), BUDGET)


def _laws(formula: Asymptotics, names: Sequence[str], settings: Settings) -> dict[str, Any]:
    regime, budget = formula.regime(settings), sympy.Symbol(BUDGET, positive=True)
    loss = budget**regime.exponent * sympy.log(budget) ** (regime.log_power or 0)
    return {LOSS: loss} | {name: regime.argmin[name] for name in names if name in regime.argmin}
