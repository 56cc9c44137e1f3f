"""Fixed-compute sweeps of the trained student, and the minimum on each side of the peak."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np
import sympy
from scipy.optimize import brentq

from slopecheck.numerics.sparse.model import Floats
from slopecheck.numerics.sparse.surface import losses_at_widths
from slopecheck.theory.sparse.frontier import LEAST_SQUARES_COST
from slopecheck.theory.sparse.model import D, N
from slopecheck.verify import Sweep, Trials, summarise
from slopecheck.verify.builtin.sparse.scales import Scales
from slopecheck.verify.builtin.sparse.setup import simulated_model, spaced_sizes
from slopecheck.verify.builtin.sparse.student.valleys import find_valleys

NARROW, WIDE = "narrow", "wide"
OFFSETS = (-0.7, -0.35, 0.0, 0.35, 0.7)  # of a window's points, in units of the layout's spread
PEAK_ZONE = 0.4  # no window comes nearer to the peak, in the same units
FAVOURED = 0.85  # the share of the work that goes to the side that is likelier to be lower
FEWEST_TRIALS = 6
SKETCH_TRIALS = 6
LOG_RANGE = 100.0


def solve_rising(function: Callable[[float], float], value: float, reach: float = LOG_RANGE) -> float:
    """The size from 1 to e^reach at which a rising, positive function has this value, or the nearer end."""

    def excess(log_size: float) -> float:
        try:
            return math.log(function(math.exp(log_size)) / value)
        except OverflowError:
            return math.inf

    if excess(0) >= 0 or excess(reach) <= 0:
        return 1.0 if excess(0) >= 0 else math.exp(reach)
    return math.exp(brentq(lambda log_size: min(excess(log_size), 1e3), 0, reach, xtol=1e-13))


@cache
def cost_function(cost: Any) -> Callable[..., float]:
    function: Callable[..., float] = sympy.lambdify((N, D), cost, "math")
    return function


@dataclass(frozen=True)
class CurveLayout:
    """How a fixed-compute curve is laid out in u = log(K/N), which is 0 at the peak.

    `rate` is du/dlog D. `spread` is the distance at which the wide branch's pole and its power law balance, and
    `naive` is where the combined law has its minimum. They say where to spend trials, and never enter a result.
    """

    scales: Scales
    cost: Callable[..., float]
    rate: float
    spread: float
    naive: float

    @classmethod
    def at(cls, scales: Scales, cost: Any = LEAST_SQUARES_COST) -> "CurveLayout":
        spend, samples = cost_function(cost), 1e15
        width = min(scales.seen(samples), samples / 4)
        base = spend(width, samples)
        trade = math.log(spend(width, 2 * samples) / base) / math.log(spend(2 * width, samples) / base)
        rate = scales.growth + trade
        naive = -math.log(max(scales.width_ratio(scales.growth / trade), 1e-9))
        return cls(scales, spend, rate, min(math.log1p(rate / scales.alpha_D), 2.0), naive)

    @property
    def likelier_side(self) -> str:
        return NARROW if self.naive > -self.spread / 3 else WIDE

    def budget(self, seen: float) -> float:
        """The budget whose peak is at K = `seen`."""
        return self.cost(seen, self.scales.samples(seen))

    def window(self, side: str) -> list[float]:
        """The u of the points about one minimum, from the peak outwards."""
        if side == WIDE:
            centre = -1.2 * self.spread
        else:
            centre = max(self.naive + 1.1 * self.spread, self.spread * (PEAK_ZONE - min(OFFSETS)))
        return [centre + math.copysign(self.spread, centre) * offset for offset in OFFSETS]

    def largest_peak(self, affordable: float) -> float:
        """K at the peak of the largest budget whose samples all show at most `affordable` coordinates."""
        return self.scales.most_seen(affordable) * math.exp(-self.window(NARROW)[-1] * self.scales.growth / self.rate)

    def peak_samples(self, budget: float) -> float:
        return solve_rising(lambda samples: self.cost(self.scales.seen(samples), samples), budget)

    def samples(self, budget: float, u: float) -> int:
        return max(1, round(self.peak_samples(budget) * math.exp(u / self.rate)))

    def sketch(self, budget: float) -> list[int]:
        """A few D for the rest of the curve: the peak, and from the wide window down past N = D."""
        square = solve_rising(lambda size: self.cost(size, size), budget)
        last = self.samples(budget, self.window(WIDE)[-1])
        return [self.samples(budget, self.naive), *(spaced_sizes(square / 2, last, 6)[:-1] if square < last else ())]


def _effort(seen: float, side: str) -> float:
    """Roughly the milliseconds of one trial. Only a narrow student needs a factorisation."""
    return 1.5 + seen / 150 + (side == NARROW) * (0.5 + (seen / 180) ** 3)


@dataclass(frozen=True)
class Point:
    budget: float
    side: str  # empty outside the two windows
    samples: int
    width: float
    trials: int


@dataclass(frozen=True)
class Minimum:
    """N*, D* and the least loss, each with the standard error of its logarithm.

    `inside` is False where the window shows no minimum, and its lowest point then stands here.
    """

    width: tuple[float, float]
    samples: tuple[float, float]
    loss: tuple[float, float]
    rank: float
    inside: bool


@dataclass(frozen=True)
class Design:
    """Points that each spend one of the budgets. No two have the same D, so that one sweep holds them all."""

    layout: CurveLayout
    budgets: tuple[float, ...]
    points: tuple[Point, ...]

    @classmethod
    def of(cls, layout: CurveLayout, budgets: Sequence[float], effort: float, *, sketch: bool = False) -> "Design":
        """`effort` is the work for each budget, in the units of `_effort`. `sketch` adds the rest of each curve."""
        points: dict[int, Point] = {}
        for budget in budgets:
            wanted = [("", samples, SKETCH_TRIALS) for samples in layout.sketch(budget)] if sketch else []
            for side in (NARROW, WIDE):
                share = FAVOURED if side == layout.likelier_side else 1 - FAVOURED
                sizes = [layout.samples(budget, u) for u in layout.window(side)]
                work = sum(_effort(layout.scales.seen(samples), side) for samples in sizes)
                wanted += [(side, samples, max(FEWEST_TRIALS, round(effort * share / work))) for samples in sizes]
            for side, first, trials in wanted:
                samples = next(size for size in count(first) if size not in points)
                width = solve_rising(partial(layout.cost, D=samples), budget)
                points[samples] = Point(budget, side, samples, round(width, 6), trials)
        return cls(layout, tuple(budgets), tuple(points[samples] for samples in sorted(points)))

    def sweep(self, name: str) -> Sweep:
        widths = {point.samples: [point.width] for point in self.points}
        arguments = {"model": simulated_model(self.layout.scales.settings), "widths": widths}
        return Sweep(losses_at_widths, list(widths), [point.trials for point in self.points], arguments, name)

    def curve(self, trials: Trials, budget: float, side: str | None = None) -> tuple[Floats, Any]:
        """The widths, and the geometric mean of the loss by D, of one budget's points on one side or on any."""
        points = [point for point in self.points if point.budget == budget and side in (None, point.side)]
        own = np.isin(trials.sizes, [point.samples for point in points])
        losses = np.maximum(trials["loss"][own, 0], np.finfo(float).tiny)
        return np.array([point.width for point in points]), summarise(trials.sizes[own], losses, statistic="log-mean")

    def _minima_on(self, trials: Trials, side: str) -> list[Minimum]:
        layout, sign = self.layout, 1 if side == NARROW else -1
        curves = [self.curve(trials, budget, side)[1] for budget in self.budgets]
        peaks = np.array([[layout.peak_samples(budget)] for budget in self.budgets])
        sizes, centre, error = (
            np.array([getattr(curve, name) for curve in curves]) for name in ("sizes", "centre", "standard_error")
        )
        # Rounding D can put a point of a tiny budget on the peak.
        distance = np.maximum(sign * np.log(sizes / peaks), 1e-3)
        minima = []
        for k, valley in enumerate(find_valleys(distance, np.log(centre), error / centre)):
            samples = float(peaks[k, 0]) * math.exp(sign * valley.position)
            width = solve_rising(partial(layout.cost, D=samples), self.budgets[k])
            ranks = [trials["rank"][trials.sizes == size].mean() for size in sizes[k]]
            minimum = Minimum(
                (width, (layout.rate - layout.scales.growth) * valley.position_error),
                (samples, valley.position_error),
                (math.exp(valley.height), valley.height_error),
                float(np.interp(samples, sizes[k], ranks)),
                valley.inside,
            )
            minima.append(minimum)
        return minima

    def minima(self, trials: Trials) -> tuple[str, list[Minimum], list[Minimum]]:
        """The side that is lower over the larger half of the budgets, its minima, and those of the other side.

        Where noise hides which is lower, it is the side that was given most of the trials.
        """
        first = self.layout.likelier_side
        second = WIDE if first == NARROW else NARROW
        favoured, other = self._minima_on(trials, first), self._minima_on(trials, second)
        pairs = list(zip(favoured, other, strict=True))[len(self.budgets) // 2 :]
        excess = sum(math.log(one.loss[0] / two.loss[0]) for one, two in pairs)
        error = math.hypot(*(minimum.loss[1] for pair in pairs for minimum in pair))
        return (second, other, favoured) if excess > 2 * error else (first, favoured, other)
