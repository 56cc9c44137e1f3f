"""Sweeps at fixed compute, and the best way to spend each budget as they measure it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy
from scipy.optimize import brentq

from slopecheck.verify.checks.two_sizes import Line, Names, paired_sweep, two_names
from slopecheck.verify.claims.claim import Data, Settings
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.running.sweep import Sweep
from slopecheck.verify.stats.centres.summary import Summary, summarise
from slopecheck.verify.stats.judgement import finite_number
from slopecheck.verify.stats.valleys import FEWEST_POINTS, find_valleys

BUDGET, LOSS = "C", "loss"
FEWEST_BUDGETS = 4
WINDOW_POINTS = 7
LOG_REACH = 600.0
FAR = 1e30  # times the largest budget, where the cost has taken the form that it keeps
Measured = tuple[float, float]  # a value, and the standard error of its logarithm


@dataclass(frozen=True)
class BudgetSweep:
    """Calls `experiment(N, D, seed)` at several pairs of sizes that spend each of the `budgets`.

    `cost` is a formula in the two sizes, which `x` names. The first size runs over `window` times `around`: a formula
    in the budget C, by default the optimum that the claim's law has. `window` is two ends, or every multiple to run.
    `trials` is one count, or one for each budget. Sizes are rounded to whole numbers, but for those in `fractional`.
    """

    experiment: Callable[..., Any]
    cost: Any
    budgets: Sequence[float]
    x: Sequence[str] = ("N", "D")
    trials: int | Sequence[int] = 24
    window: Sequence[float] = (1 / 4, 4)
    around: Any = None
    fractional: Sequence[str] = ()
    arguments: Mapping[str, Any] = field(default_factory=dict)
    name: str = "fixed compute"

    def __post_init__(self) -> None:
        if not callable(self.experiment):
            raise InputError("the experiment is not a function: pass one that takes two sizes and a seed")
        object.__setattr__(self, "x", two_names(self.x))
        for key, fewest in (("budgets", 1), ("window", 2)):
            values = [finite_number(value, f"a value in `{key}`") for value in getattr(self, key)]
            if len(values) < fewest or values[0] <= 0 or sorted(set(values)) != values:
                raise InputError(f"`{key}` is {values!s:.60}: give {fewest} or more positive numbers, rising")
            object.__setattr__(self, key, tuple(values))
        if np.ndim(self.trials) and np.size(self.trials) != len(self.budgets):
            raise InputError(f"{self.name!r} has {np.size(self.trials)} counts of trials: give one, or one a budget")

    @property
    def names(self) -> Names:
        return self.x[0], self.x[1]


def size_at(cost: Callable[[float], float], budget: float) -> float:
    """The size at which a rising cost meets the budget, or NaN if there is none."""

    def excess(log_size: float) -> float:
        try:
            return max(-1e3, min(math.log(cost(math.exp(log_size)) / budget), 1e3))
        except OverflowError:
            return 1e3
        except (ValueError, ZeroDivisionError, TypeError):
            return -1e3

    if not excess(-LOG_REACH / 6) < 0 < excess(LOG_REACH):
        return math.nan
    return math.exp(brentq(excess, -LOG_REACH / 6, LOG_REACH, xtol=1e-14))


@dataclass(frozen=True)
class MeasuredOptimum:
    """The two sizes and the loss at the minimum of one budget's curve. `inside` is as for a `Valley`."""

    budget: float
    sizes: tuple[Measured, Measured]
    loss: Measured
    inside: bool


@dataclass(frozen=True)
class FixedCompute:
    """One budget's sweep over the first size. `seconds` has the second size at each."""

    budget: float
    centre: float
    seconds: Mapping[float, float]
    sweep: Sweep

    def line(self, data: Data, output: str) -> Line:
        trials = data[self.sweep.name]
        second = np.array([self.seconds[size] for size in self.sweep.sizes], dtype=float)
        at_each = second[np.searchsorted(np.array(self.sweep.sizes, dtype=float), trials.sizes)]
        return f"{BUDGET} = {self.budget:.3g}", trials.sizes, at_each, trials[output]

    def summary(self, data: Data, output: str, statistic: str) -> Summary:
        trials = data[self.sweep.name]
        found = summarise(trials.sizes, trials[output], statistic=statistic)
        if not (found.centre > 0).all():
            raise InputError(f"the loss is not positive at {self.sweep.name}: return it less any constant floor")
        return found


class SpentBudgets:
    """A budget sweep at a claim's parameters. Its windows all have one shape, about a centre that follows C."""

    def __init__(self, design: BudgetSweep, around: Any, settings: Settings) -> None:
        self.design, self.names = design, design.names
        self.symbols = sympy.symbols(self.names, positive=True)
        self.formula = settings.substitute(settings.expression(design.cost, *self.names), but=self.names)
        if unused := [name for name in self.names if name not in map(str, self.formula.free_symbols)]:
            raise InputError(f"the cost {self.formula} does not depend on {unused[0]}: write it in both sizes")
        self.cost = sympy.lambdify(self.symbols, self.formula, "math")
        centre = settings.substitute(settings.expression(around, BUDGET), but=[BUDGET])
        self.centre = sympy.lambdify(sympy.Symbol(BUDGET, positive=True), centre, "math")
        counts = np.broadcast_to(design.trials, len(design.budgets)).tolist()
        self.curves: list[FixedCompute] = []
        for budget, count in zip(design.budgets, counts, strict=True):
            if len(seconds := dict(sorted(self._pairs(budget)))) >= FEWEST_POINTS:
                name = f"{design.name}, {BUDGET} = {budget:.6g}"
                sweep = paired_sweep(design, self.names, seconds, count, name, settings)
                self.curves.append(FixedCompute(budget, float(self.centre(budget)), seconds, sweep))

    def second(self, first: float, budget: float) -> float:
        return size_at(partial(self.cost, first), budget)

    def _pairs(self, budget: float) -> Iterator[tuple[float, float]]:
        window, whole = self.design.window, [name not in self.design.fractional for name in self.names]
        for multiple in np.geomspace(window[0], window[1], WINDOW_POINTS).tolist() if len(window) == 2 else window:
            first = multiple * float(self.centre(budget))
            second = self.second(first, budget)
            if not all(size >= (1 if rounded else 0) for size, rounded in zip((first, second), whole, strict=True)):
                continue
            # The smaller size is rounded first, and the larger then takes up what that does to the cost.
            if whole[1] and (second < first or not whole[0]):
                first = size_at(lambda size: self.cost(size, round(second)), budget)  # noqa: B023
            first = round(first) if whole[0] and first >= 1 else first
            if (second := self.second(first, budget)) > (0.5 if whole[1] else 0):
                yield first, round(second) if whole[1] else float(f"{second:.9g}")

    def keeps_its_form(self, curve: FixedCompute) -> bool:
        """Whether each min and max in the cost picks, all along this curve, what it picks at far larger budgets."""
        choices = [sympy.lambdify(self.symbols, each.args, "math") for each in self.formula.atoms(sympy.Min, sympy.Max)]
        far = FAR * self.design.budgets[-1]
        pairs = [(first := float(self.centre(far)), self.second(first, far)), *curve.seconds.items()]
        return all(
            len({tuple(np.argsort(np.array(choice(*pair), float))) for pair in pairs}) == 1 for choice in choices
        )

    def optima(self, curves: Sequence[FixedCompute], summaries: Sequence[Summary]) -> list[MeasuredOptimum]:
        valleys = find_valleys(
            [np.log(each.sizes / curve.centre) for curve, each in zip(curves, summaries, strict=True)],
            [np.log(each.centre) for each in summaries],
            [np.nan_to_num(each.standard_error / each.centre) for each in summaries],
        )
        found = []
        for curve, valley in zip(curves, valleys, strict=True):
            first = curve.centre * math.exp(valley.position)
            second = self.second(first, curve.budget)
            trade = abs(math.log(self.second(first * 1.001, curve.budget) / second) / math.log(1.001))
            sizes = (first, valley.position_error), (second, trade * valley.position_error)
            loss = math.exp(valley.height), valley.height_error
            found.append(MeasuredOptimum(curve.budget, sizes, loss, valley.inside))
        return found


@dataclass(frozen=True)
class MeasuredValley:
    """The curves of one budget sweep on which the cost has its final form, and their minima."""

    plan: SpentBudgets
    curves: Sequence[FixedCompute]
    summaries: Sequence[Summary]

    @cached_property
    def optima(self) -> list[MeasuredOptimum]:
        return self.plan.optima(self.curves, self.summaries)

    @property
    def located(self) -> bool:
        """A small budget's minimum may be lost in its noise, and is then left out. The larger half must be found."""
        inside = [optimum.inside for optimum in self.optima]
        return sum(inside) >= FEWEST_BUDGETS and all(inside[len(inside) // 2 :])

    def estimate(self, optimum: MeasuredOptimum, name: str) -> tuple[float, float]:
        return optimum.loss if name == LOSS else optimum.sizes[self.plan.names.index(name)]

    def points(self, name: str) -> dict[str, Any]:
        """The budgets, the values and their standard errors, as `check_slope` and `check_prefactor` take them."""
        rows = [(each.budget, *self.estimate(each, name)) for each in self.optima if each.inside or not self.located]
        budgets, values, errors = np.array(rows).T
        return {"x": budgets, "y": values, "errors": values * errors}

    def excess_over(self, other: "MeasuredValley") -> tuple[float, float]:
        """The log of this valley's loss over the other's at that one's larger budgets, and its standard error."""
        own, theirs = (valley.optima[len(valley.optima) // 2 :] for valley in (self, other))
        logs = [np.log([(each.budget, each.loss[0]) for each in optima]).T for optima in (own, theirs)]
        excess = np.mean(np.polyval(np.polyfit(logs[0][0], logs[0][1], min(1, len(own) - 1)), logs[1][0]) - logs[1][1])
        return float(excess), math.hypot(
            *(math.hypot(*(e.loss[1] for e in each)) / len(each) for each in (own, theirs))
        )
