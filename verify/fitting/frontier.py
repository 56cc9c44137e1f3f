"""The compute-optimal sizes of a fitted law: its lowest point on the curve where the cost equals a budget."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize.elementwise import find_root

from slopecheck.theory.general.formulas.parser import parse_tree
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.fitting.fitted import Fitted
from slopecheck.verify.fitting.result import Estimate, Optimum
from slopecheck.verify.fitting.setup import read_size
from slopecheck.verify.tables.program import Floats, Instruction, Program, column_values, compile_tree

DEFAULT_COST = "6*N*D"
REACH = np.log(1e40)  # sizes are sought from 1e-40 to 1e40
GRID = 400
NEARBY = 0.005  # the change in log budget over which an exponent is taken
DIFFERENCE = 1e-5  # in the logarithm of a size, for the slope along a budget
PRECISION = 1e-5  # of the sizes and exponents that are found

Surface = Callable[[Mapping[str, Any], Floats], Floats]  # a law's values at sizes, for rows of parameters


@dataclass(frozen=True)
class Cost:
    """A formula in two of the law's sizes, which rises with the second. `given` holds the law's other sizes."""

    text: str
    program: Program
    first: str
    second: str
    given: Mapping[str, float]

    def sizes(self, log_first: Floats, budget: float) -> dict[str, Floats]:
        """The sizes that spend the budget; the second is NaN where none does."""

        def excess(log_second: Floats, first: Floats) -> Floats:
            at = {**self.given, self.first: first.ravel(), self.second: np.exp(log_second).ravel()}
            return np.log(column_values(self.program, at) / budget).reshape(first.shape)

        first = np.exp(log_first)
        at_one = excess(np.zeros(first.shape), first)
        guess = at_one / (at_one - excess(np.full(first.shape, REACH), first)) * REACH  # right for a power of the size
        if (np.abs(excess(guess, first)) <= 1e-13).all():
            return {self.first: first, self.second: np.where(np.abs(guess) < REACH, np.exp(guess), np.nan)}
        found = find_root(excess, (-REACH, REACH), args=(first,), tolerances={"fatol": 1e-13})
        return {self.first: first, self.second: np.where(found.success, np.exp(found.x), np.nan)}


def read_budgets(budgets: Any, cost: str | None) -> list[float]:
    listed = budgets if isinstance(budgets, Iterable) and not isinstance(budgets, str) else [budgets]
    spending = [read_size(budget, "a budget") for budget in listed]
    if any(budget <= 0 for budget in spending):
        raise InputError(f"a budget is {min(spending):g}: give a positive one, such as 1e21")
    if cost is not None and not spending:
        raise InputError("a cost is given, but no budget: add one, as in --budget 1e21")
    return spending


def no_optimum(budget: float) -> str:
    return f"No sizes are best for the budget {budget:g}: the law has no lowest point that spends it."


def read_cost(text: str | None, variables: Sequence[str], given: Mapping[str, float]) -> Cost:
    if text is None and not {"N", "D"} <= set(variables):
        sizes = ", ".join(variables)
        raise InputError(f"the usual cost, {DEFAULT_COST}, is not in this law's sizes ({sizes}): give one with --cost")
    text = (text or DEFAULT_COST).rpartition("=")[2].strip()
    leaves = {name: Instruction("column", name=name) for name in variables}
    program = compile_tree(parse_tree(text, leaves), leaves, {})
    sought = [name for name in program.names("column") if name not in given]
    if len(sought) != 2:
        raise InputError(
            f"the cost {text!r} leaves {len(sought)} sizes to choose: write it in two, like {DEFAULT_COST}"
        )
    if missing := [name for name in variables if name not in {*sought, *given}]:
        raise InputError(
            f"the law also depends on {missing[0]}, which the cost does not: add --given {missing[0]}=VALUE"
        )
    return Cost(text, program, sought[0], sought[1], given)


def _lowest(law: Surface, cost: Cost, budget: float, points: Floats) -> Floats:
    """Rows of the first size, the second and the law's value, for each point. NaN where there is no inner minimum."""

    def height(log_first: Floats, rows: Any = slice(None)) -> Floats:
        values = law({**cost.given, **cost.sizes(log_first, budget)}, points[rows])
        return np.where(np.isnan(values), np.inf, values)

    def rise(log_first: Floats, rows: Any) -> Floats:
        return np.diff(height(log_first[:, None] + [-DIFFERENCE, DIFFERENCE], rows.astype(int)))[:, 0]

    grid, gap = np.linspace(-REACH, REACH, GRID, retstep=True)
    heights = np.pad(height(grid[None]), ((0, 0), (1, 1)), constant_values=np.inf)
    best, rows = np.argmin(heights[:, 1:-1], axis=1), np.arange(len(points))
    sides = np.stack([heights[rows, best], heights[rows, best + 2]])
    inner = np.all(np.isfinite(sides) & (sides > heights[rows, best + 1] * (1 + 1e-13 * np.sign(sides))), axis=0)
    found = find_root(rise, (grid[best] - gap, grid[best] + gap), args=(rows,), tolerances={"xatol": 1e-10})
    place = np.where(found.success, found.x, grid[best])[:, None]
    return np.where(inner, np.hstack([*cost.sizes(place, budget).values(), height(place)]).T, np.nan)


def measures(law: Surface, cost: Cost, budget: float, points: Floats) -> Floats:
    """Rows of the two best sizes, the law's value there, and the sizes' exponents, for each point."""
    with np.errstate(all="ignore"):
        less, at, more = (_lowest(law, cost, budget * np.exp(shift), points) for shift in (-NEARBY, 0, NEARBY))
        return np.vstack([at, np.log(more[:2] / less[:2]) / (2 * NEARBY)])


def optimum(fitted: Fitted, cost: Cost, budget: float) -> Optimum | None:
    """None if the law keeps falling towards one end of the budget's curve."""
    best = measures(fitted.values, cost, budget, fitted.point[None])[:, 0]
    if not np.isfinite(best).all():
        return None
    around = np.array([0.5, 1, 2])
    is_known = fitted.determines({**cost.given, cost.first: best[0] * around, cost.second: best[1] / around})
    samples = [measures(fitted.values, cost, budget, points) for points, _ in fitted.draws.schemes]
    least = PRECISION * np.array([best[0], best[1], 0, 1, 1])
    found = [
        Estimate(
            value=value,
            interval=fitted.draws.interval_of(value, [each[k] for each in samples], least[k]) if is_known else None,
        )
        for k, value in enumerate(best)
    ]
    return Optimum(
        budget=budget,
        cost=cost.text,
        sizes={cost.first: found[0], cost.second: found[1]},
        exponents={cost.first: found[3], cost.second: found[4]},
        lowest=found[2],
    )
