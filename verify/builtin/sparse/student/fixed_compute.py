"""Where to train students at fixed compute: a window about the minimum on each side of the double-descent peak."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from slopecheck.numerics.sparse.merged import MAX_MERGED_ROWS
from slopecheck.numerics.sparse.surface import student_at
from slopecheck.theory.sparse.frontier import LEAST_SQUARES_COST
from slopecheck.theory.sparse.model import D, N
from slopecheck.verify import BudgetSweep
from slopecheck.verify.builtin.sparse.scales import Scales
from slopecheck.verify.builtin.sparse.setup import simulated_model

NARROW, WIDE = "below the peak", "above the peak"
OFFSETS = (-0.7, -0.35, 0.0, 0.35, 0.7)  # of a window's points, in units of the layout's spread
PEAK_ZONE = 0.4  # no window comes nearer to the peak, in the same units
FAVOURED = 0.85  # the share of the work that goes to the side that is likelier to be lower
FEWEST_TRIALS = 6
SAMPLES_A_FEATURE = 2  # the fewest in a wide window: where N passes D the cost is another formula


@dataclass(frozen=True)
class CurveLayout:
    """How a fixed-compute curve is laid out in u = log(K/N), which is 0 at the peak.

    `rate` is du/dlog D. `spread` is the distance at which the wide branch's pole and its power law balance, and
    `naive` is where the combined law has its minimum. They say where to spend trials, and never enter a result.
    """

    scales: Scales
    formula: Any
    cost: Callable[..., float]
    rate: float
    spread: float
    naive: float

    @classmethod
    def at(cls, scales: Scales, cost: Any = LEAST_SQUARES_COST) -> "CurveLayout":
        spend, samples = sympy.lambdify((N, D), cost, "math"), 1e15
        width = min(scales.seen(samples), samples / 4)
        base = spend(width, samples)
        trade = math.log(spend(width, 2 * samples) / base) / math.log(spend(2 * width, samples) / base)
        rate = scales.growth + trade
        naive = -math.log(max(scales.width_ratio(scales.growth / trade), 1e-9))
        return cls(scales, cost, spend, rate, min(math.log1p(rate / scales.alpha_D), 2.0), naive)

    @property
    def sides(self) -> tuple[str, str]:
        """The one that is likelier to be lower comes first."""
        return (NARROW, WIDE) if self.naive > -self.spread / 3 else (WIDE, NARROW)

    def budget(self, seen: float) -> float:
        """The budget whose peak is at K = `seen`."""
        return self.cost(seen, self.scales.samples(seen))

    def window(self, side: str) -> list[float]:
        """The u of the points about one minimum, rising."""
        if side == WIDE:
            centre = -1.2 * self.spread
        else:
            centre = max(self.naive + 1.1 * self.spread, self.spread * (PEAK_ZONE - min(OFFSETS)))
        return [centre + self.spread * offset for offset in OFFSETS]

    def _seen_over_peak(self, u: float) -> float:
        return math.exp(u * self.scales.growth / self.rate)

    def largest_peak(self, affordable: float, side: str = NARROW) -> float:
        """K at the peak of the largest budget whose samples on that side all show at most `affordable` coordinates."""
        return self.scales.most_seen(affordable) / self._seen_over_peak(self.window(side)[-1])

    def smallest_peak(self, wanted: float, side: str) -> float:
        """K at the peak of the smallest budget at which the laws can hold all over the window, and N is below D."""
        scales, u = self.scales, self.window(side)[0]
        if side == NARROW:
            return scales.fewest_seen(wanted)
        log_samples = (math.log(SAMPLES_A_FEATURE * scales.G) - u) / max(1 - scales.growth, 1e-9)
        seen = scales.seen(min(math.exp(min(log_samples, 100)), MAX_MERGED_ROWS))
        return max(seen, scales.fewest_seen(wanted)) / self._seen_over_peak(u)

    def sweep(self, side: str, peaks: Sequence[float], effort: float, name: str) -> BudgetSweep:
        """The budgets with their peaks at these K. `effort` is the work for each, both sides together, in about ms."""
        window, share = self.window(side), FAVOURED if side == self.sides[0] else 1 - FAVOURED
        work = [sum(_effort(peak * self._seen_over_peak(u), side) for u in window) for peak in peaks]
        # D at the peak is a power of the budget, which the largest peak and one far beyond it fix.
        (budget, samples), far = ((self.budget(seen), self.scales.samples(seen)) for seen in (peaks[-1], 2 * peaks[-1]))
        power = math.log(far[1] / samples) / math.log(far[0] / budget)
        return BudgetSweep(
            student_at,
            self.formula,
            [self.budget(peak) for peak in peaks],
            x=("D", "N"),
            trials=[max(FEWEST_TRIALS, round(effort * share / each)) for each in work],
            window=np.exp(np.array(window) / self.rate).tolist(),
            around=samples * (sympy.Symbol("C") / budget) ** power,
            fractional=["N"],
            arguments={"model": simulated_model(self.scales.settings)},
            name=f"{name}, {side}",
        )


def _effort(seen: float, side: str) -> float:
    """Roughly the milliseconds of one trial. Only a narrow student needs a factorisation."""
    return 1.5 + seen / 150 + (side == NARROW) * (0.5 + (seen / 180) ** 3)
