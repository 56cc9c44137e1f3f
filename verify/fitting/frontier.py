"""The compute-optimal sizes of a fitted law: its lowest point on the curve where the cost equals a budget."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize.elementwise import find_root

from slopecheck.theory.general.formulas.parser import parse_tree
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.fitting.fitted import Fitted
from slopecheck.verify.fitting.law import Law, compile_tree
from slopecheck.verify.fitting.program import BoundProgram, Floats, Instruction, Program
from slopecheck.verify.fitting.result import Estimate, Optimum

DEFAULT_COST = "6*N*D"
REACH = np.log(1e40)  # sizes are sought from 1e-40 to 1e40
GRID = 400
NEARBY = 0.05  # the change in log budget over which an exponent is taken
DIFFERENCE = 1e-5  # in the logarithm of a size, for the slope along a budget
_NO_PARAMETERS = np.empty((1, 0))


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
            return np.log(BoundProgram(self.program, at).values(_NO_PARAMETERS) / budget).reshape(first.shape)

        first = np.exp(log_first)
        found = find_root(excess, (-REACH, REACH), args=(first,), tolerances={"fatol": 1e-13})
        return {self.first: first, self.second: np.where(found.success, np.exp(found.x), np.nan)}


def read_cost(text: str | None, law: Law, given: Mapping[str, float]) -> Cost:
    if text is None and not {"N", "D"} <= set(law.variables):
        sizes = ", ".join(law.variables)
        raise InputError(f"the usual cost, {DEFAULT_COST}, is not in this law's sizes ({sizes}): give one with --cost")
    text = (text or DEFAULT_COST).rpartition("=")[2].strip()
    leaves = {name: Instruction("column", name=name) for name in law.variables}
    program = compile_tree(parse_tree(text, leaves), leaves, {})
    sought = [name for name in program.names("column") if name not in given]
    if len(sought) != 2:
        raise InputError(
            f"the cost {text!r} leaves {len(sought)} sizes to choose: write it in two, like {DEFAULT_COST}"
        )
    if missing := [name for name in law.variables if name not in {*sought, *given}]:
        raise InputError(
            f"the law also depends on {missing[0]}, which the cost does not: add --given {missing[0]}=VALUE"
        )
    return Cost(text, program, sought[0], sought[1], given)


def _lowest(fitted: Fitted, cost: Cost, budget: float, points: Floats) -> Floats:
    """Rows of the first size, the second and the law's value, for each point. NaN where there is no inner minimum."""

    def height(log_first: Floats, rows: Any = slice(None)) -> Floats:
        values = fitted.values({**cost.given, **cost.sizes(log_first, budget)}, points[rows])
        return np.where(np.isnan(values), np.inf, values)

    def rise(log_first: Floats, rows: Any) -> Floats:
        return np.diff(height(log_first[:, None] + [-DIFFERENCE, DIFFERENCE], rows.astype(int)))[:, 0]

    grid, gap = np.linspace(-REACH, REACH, GRID, retstep=True)
    heights = np.pad(height(grid[None]), ((0, 0), (1, 1)), constant_values=np.inf)
    best, rows = np.argmin(heights[:, 1:-1], axis=1), np.arange(len(points))
    sides = np.stack([heights[rows, best], heights[rows, best + 2]])
    inner = np.all(np.isfinite(sides) & (sides > heights[rows, best + 1] * (1 + 1e-13 * np.sign(sides))), axis=0)
    found = find_root(rise, (grid[best] - gap, grid[best] + gap), args=(rows,), tolerances={"xatol": 1e-9})
    place = np.where(found.success, found.x, grid[best])[:, None]
    return np.where(inner, np.hstack([*cost.sizes(place, budget).values(), height(place)]).T, np.nan)


def _measures(fitted: Fitted, cost: Cost, budget: float, points: Floats) -> Floats:
    """As `_lowest`, followed by the exponents of the two sizes."""
    with np.errstate(all="ignore"):
        less, at, more = (_lowest(fitted, cost, budget * np.exp(shift), points) for shift in (-NEARBY, 0, NEARBY))
        return np.vstack([at, (np.log(more[:2] / less[:2]) / (2 * NEARBY)).round(4) + 0.0])


def optimum(fitted: Fitted, cost: Cost, budget: float) -> Optimum | None:
    """None if the law keeps falling towards one end of the budget's curve."""
    best = _measures(fitted, cost, budget, fitted.point[None])[:, 0]
    if not np.isfinite(best).all():
        return None
    around = np.array([0.5, 1, 2])
    is_known = fitted.determines({**cost.given, cost.first: best[0] * around, cost.second: best[1] / around})
    samples = [_measures(fitted, cost, budget, points) for points, _ in fitted.draws.schemes]
    found = [
        Estimate(value=value, interval=fitted.draws.interval_of(value, [s[k] for s in samples]) if is_known else None)
        for k, value in enumerate(best)
    ]
    return Optimum(
        budget=budget,
        cost=cost.text,
        sizes={cost.first: found[0], cost.second: found[1]},
        exponents={cost.first: found[3], cost.second: found[4]},
        lowest=found[2],
    )
