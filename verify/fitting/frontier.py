"""The compute-optimal sizes of a fitted law: its lowest point on the curve where the cost equals a budget."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from slopecheck.theory.general.formulas.parser import parse_tree
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.fitting.fitted import Fitted
from slopecheck.verify.fitting.law import Law, compile_tree
from slopecheck.verify.fitting.program import Evaluator, Floats, Program, Step
from slopecheck.verify.fitting.result import Estimate, Optimum

DEFAULT_COST = "6*N*D"
REACH = np.log(1e40)  # sizes are sought from 1e-40 to 1e40
GRID = 400
NEARBY = 0.05  # the change in log budget over which an exponent is taken
_GOLDEN = (np.sqrt(5) - 1) / 2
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
        """The sizes that spend the budget; the second is NaN where none does. False position in logarithms, with
        every third step a bisection, so that a product of powers takes one step."""
        first = np.exp(log_first)

        def excess(log_second: Floats) -> Floats:
            at = {**self.given, self.first: first, self.second: np.exp(log_second)}
            return np.log(Evaluator(self.program, at).values(_NO_PARAMETERS) / budget).reshape(first.shape)

        low, high = np.full(first.shape, -REACH), np.full(first.shape, REACH)
        below, above = excess(low), excess(high)
        possible = (below < 0) & (above > 0)
        middle, value = low, below
        for step in range(150):
            guess = low - below * (high - low) / (above - below)
            guess = np.where(np.isfinite(guess) & (step % 3 < 2), guess, (low + high) / 2)
            middle = np.where(np.abs(value) < 1e-13, middle, guess)
            value = excess(middle)
            if not (possible & (np.abs(value) >= 1e-13)).any():
                break
            low, below = np.where(value < 0, middle, low), np.where(value < 0, value, below)
            high, above = np.where(value < 0, high, middle), np.where(value < 0, above, value)
        return {self.first: first, self.second: np.where(possible, np.exp(middle), np.nan)}


def read_cost(text: str | None, law: Law, given: Mapping[str, float]) -> Cost:
    if text is None and not {"N", "D"} <= set(law.variables):
        sizes = ", ".join(law.variables)
        raise InputError(f"the usual cost, {DEFAULT_COST}, is not in this law's sizes ({sizes}): give one with --cost")
    text = (text or DEFAULT_COST).rpartition("=")[2].strip()
    leaves = {name: Step("column", name=name) for name in law.variables}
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

    def height(log_first: Floats) -> Floats:
        values = fitted.values({**cost.given, **cost.sizes(log_first, budget)}, points)
        return np.where(np.isnan(values), np.inf, values)

    grid = np.linspace(-REACH, REACH, GRID)
    heights = np.pad(height(grid[None]), ((0, 0), (1, 1)), constant_values=np.inf)
    best, rows = np.argmin(heights[:, 1:-1], axis=1), np.arange(len(points))
    sides = np.stack([heights[rows, best], heights[rows, best + 2]])
    inner = np.all(np.isfinite(sides) & (sides > heights[rows, best + 1] * (1 + 1e-13 * np.sign(sides))), axis=0)
    low, width = grid[best, None] - (grid[1] - grid[0]), 2 * (grid[1] - grid[0])
    for _ in range(24):
        pair = height(low + width * np.array([1 - _GOLDEN, _GOLDEN]))
        low, width = low + width * (1 - _GOLDEN) * (pair[:, :1] > pair[:, 1:]), width * _GOLDEN
    sizes = cost.sizes(low + width / 2, budget)
    return np.where(inner, np.hstack([*sizes.values(), height(low + width / 2)]).T, np.nan)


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
