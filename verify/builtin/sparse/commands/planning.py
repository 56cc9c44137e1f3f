"""The width and number of samples that spend a budget best, for `slopecheck derive sparse --budget`.

The combined law has the right exponents, but its own optimum can lie on the double-descent peak. So the constants
come from a fixed-compute sweep of the trained student.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import sympy

from slopecheck.theory.sparse.frontier import LEAST_SQUARES_COST, derive_frontier
from slopecheck.verify import BudgetSweep, Settings
from slopecheck.verify.builtin.sparse.scales import Scales
from slopecheck.verify.builtin.sparse.setup import DEFAULTS
from slopecheck.verify.builtin.sparse.student.fixed_compute import CurveLayout
from slopecheck.verify.checks.budgets import MeasuredOptimum, SpentBudgets, size_at
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.settings import Number, parse_number, show_number
from slopecheck.verify.report.tex_text import prose
from slopecheck.verify.running.runner import Runner

MOST_SEEN, EFFORT = 360, 900  # a few seconds
FEWEST_SEEN = 10
LARGEST_BUDGET = 1e60
FULL_RANK = 0.8  # of K; with less, the measured curve is not yet the shape of the limit


@dataclass(frozen=True)
class Allocation:
    """`loss` is a geometric mean over samples and embeddings. `peak_N` is the width to avoid at this D."""

    N: int
    D: int
    loss: float
    peak_N: int


@dataclass(frozen=True)
class BudgetPlan:
    """`best` is the lower minimum of the fixed-compute curve, and `other` the one across the peak."""

    budget: float
    alpha1: str
    alpha2: str
    best: Allocation
    other: Allocation
    measured_budget: float
    trials: int
    seed: int
    warning: str

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        return {**fields.pop("best"), **fields}

    def _sentences(self) -> list[str]:
        other, where = self.other, "this budget"
        if self.measured_budget < self.budget:
            where = f"C = {self.measured_budget:.3g}, and are carried to this budget by the derived exponents"
        sentences = [
            f"At this D the loss peaks near N = {_count(self.best.peak_N)}.",
            f"Across the peak, the best is N = {_count(other.N)} and D = {_count(other.D)}, "
            f"with {other.loss / self.best.loss:.2f} times the loss.",
            f"The constants come from {self.trials:,} trained students (seed {self.seed}) at {where}.",
        ]
        return sentences + [self.warning] * bool(self.warning)

    def as_text(self) -> str:
        lines = [
            f"Plan for C = {self.budget:.6g} at alpha1 = {self.alpha1}, alpha2 = {self.alpha2}",
            f"N*   = {_count(self.best.N)}",
            f"D*   = {_count(self.best.D)}",
            f"loss = {self.best.loss:.3g}   (geometric mean)",
        ]
        return "\n  ".join(lines + self._sentences())

    def as_latex(self) -> str:
        budget, N, D, loss = (
            sympy.latex(value if isinstance(value, int) and value < 1e9 else sympy.Float(value, 3))
            for value in (self.budget, self.best.N, self.best.D, self.best.loss)
        )
        model = rf"$\alpha_1 = {self.alpha1}$, $\alpha_2 = {self.alpha2}$"
        lines = [
            rf"\subsection*{{Plan for $C = {budget}$ at {model}}}",
            rf"\[ N^* = {N}, \quad D^* = {D}, \quad L^* \approx {loss} \]",
        ]
        return "\n".join(lines + [prose(sentence) for sentence in self._sentences()])


def _count(size: int) -> str:
    return f"{size:,}" if size < 10**12 else f"{size:.4g}"


def _layout(settings: Settings, cost: Any) -> CurveLayout:
    if settings["alpha1"] <= 0:
        raise InputError("a plan is measured on sparse data: set alpha1 above 0, or leave the budget out")
    scales, frontier = Scales.at(settings), derive_frontier(cost, sympy.Rational(settings["alpha1"]))
    width, samples = (settings.evaluate(law.exponent) for law in (frontier.features, frontier.samples))
    if not (samples > 0 and math.isclose(width, scales.growth * samples)):
        raise InputError(
            f"with the cost {cost}, N* does not follow K(D*), so no sweep scales up: use a product, as 6ND"
        )
    try:
        return CurveLayout.at(scales, cost)
    except (ArithmeticError, ValueError) as error:
        raise InputError(
            f"the cost {cost} does not rise gently with both N and D near the peak: use a product, as 6ND"
        ) from error


def _allocate(layout: CurveLayout, minimum: MeasuredOptimum, rank: float, budget: float) -> Allocation:
    """Keep the minimum's ratio of width to rank, which is what holds it off the peak."""
    scales, width, peak, loss = layout.scales, minimum.sizes[1][0], rank, minimum.loss[0]
    if budget > minimum.budget * (1 + 1e-9):
        ratio = width / rank
        samples = size_at(lambda size: layout.cost(ratio * scales.seen(size), size), budget)
        width, peak = ratio * scales.seen(samples), scales.seen(samples)
        loss *= (samples / minimum.sizes[0][0]) ** -scales.alpha_D
    whole = max(1, round(width))
    # Rounding down a hair keeps the cost within the budget.
    samples = max(1, math.floor(size_at(partial(layout.cost, whole), budget) * (1 - 1e-11)))
    return Allocation(whole, samples, loss, round(peak))


def _measure(design: BudgetSweep, settings: Settings, runner: Runner, seed: int) -> tuple[MeasuredOptimum, float, int]:
    """The minimum of the sweep's one curve, the rank there, and the number of trials."""
    plan = SpentBudgets(design, design.around, settings)
    if not plan.curves:
        raise InputError("the budget leaves too few samples to measure a minimum: give a larger one")
    sweep = plan.curves[0].sweep
    trials = runner.run(sweep, seed)
    (minimum,) = plan.optima(plan.curves, [plan.curves[0].summary({sweep.name: trials}, "loss", "log-mean")])
    ranks = [trials["rank"][trials.sizes == size].mean() for size in sweep.sizes]
    return minimum, float(np.interp(minimum.sizes[0][0], sweep.sizes, ranks)), sum(sweep.counts)


def plan_budget(
    budget: Number, given: Mapping[str, Number], cost: Any = LEAST_SQUARES_COST, seed: int = 0
) -> BudgetPlan:
    """Measure at the budget if that is quick, and otherwise at the largest one that is. M is infinite."""
    if not 0 < budget <= LARGEST_BUDGET:
        raise InputError(f"the budget is {show_number(budget):.30}: give a positive one of at most {LARGEST_BUDGET:g}")
    exponents = {name: given.get(name, parse_number(DEFAULTS[name])) for name in ("alpha1", "alpha2")}
    if sum(exponents.values()) + 1 <= 0:
        raise InputError(
            "a plan takes alpha1 = 1 and alpha2 = 0.3 unless set, which here has no finite variance: set both"
        )
    layout = _layout(Settings({**exponents, "M": math.inf}), cost)
    scales = layout.scales
    fewest, most = scales.fewest_seen(FEWEST_SEEN), layout.largest_peak(MOST_SEEN)
    if most < fewest:
        raise InputError(
            "no quick sweep reaches the frontier at these exponents: move alpha1 and alpha2 nearer 1 and 0.3"
        )
    if budget < (least := layout.budget(fewest)):
        raise InputError(
            f"a budget of {float(budget):g} is too small to have a frontier: give at least {1.05 * least:.2g}"
        )
    measured = min(float(budget), layout.budget(most))
    peak = size_at(layout.budget, measured)
    with Runner() as runner:
        sides = [
            _measure(layout.sweep(side, [peak], EFFORT, "plan"), scales.settings, runner, seed) for side in layout.sides
        ]
    sides.sort(key=lambda side: side[0].loss)
    best, rank, _ = sides[0]
    if budget > measured and rank < FULL_RANK * scales.seen(best.sizes[0][0]):
        raise InputError(
            f"at so small an alpha1 a quick sweep does not scale up: use a budget under {0.95 * measured:.2g}"
        )
    why = scales.why_early(scales.samples(peak)) if budget > measured else ""
    warning = f"Treat the plan as rough: {why}." if why else ""
    if not best.inside:
        warning = "Treat the plan as rough: the sweep did not resolve its minimum, so its lowest point was used."
    alpha1, alpha2 = map(show_number, exponents.values())
    chosen, rejected = (_allocate(layout, minimum, rank, float(budget)) for minimum, rank, _ in sides)
    trials = sum(count for _, _, count in sides)
    return BudgetPlan(float(budget), alpha1, alpha2, chosen, rejected, measured, trials, seed, warning)
