"""The compute-optimal frontier under C = N·D·min(N, D), from fixed-compute sweeps of the trained student."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import sympy

from slopecheck.theory.sparse.frontier import derive_frontier
from slopecheck.verify import (
    BudgetSweep,
    Check,
    Claim,
    ComputeOptimal,
    Data,
    Finding,
    Settings,
    Study,
    as_rival,
    check_prefactor,
    unless_early,
)
from slopecheck.verify.builtin.sparse.scales import ADVICE, TOLERANCE, Scales, out_of_reach
from slopecheck.verify.builtin.sparse.setup import IS_SPARSE, sparse_claim
from slopecheck.verify.builtin.sparse.student.fixed_compute import NARROW, WIDE, CurveLayout

C = sympy.Symbol("C", positive=True)
SWEEP = "fixed compute"
BUDGETS = 8
SMALLEST_PEAK = 16
SHORTEST_SPAN = 3  # in K
WIDE_REACH = 6  # times the K of a narrow student, which needs a factorisation where a wide one does not
EQUAL_SIZES = "N* and D* both grow as the cube root of C"


@dataclass(frozen=True)
class Design:
    """The sweeps on each side of the peak, the likelier minimum first, and K at the peak of its largest budget."""

    layout: CurveLayout
    sweeps: tuple[BudgetSweep, ...]
    largest_peak: float

    @property
    def why_early(self) -> str:
        return self.layout.scales.why_early(self.layout.scales.samples(self.largest_peak))

    def check(self, judged: str, exponent: float, **options: Any) -> ComputeOptimal:
        """The finite-size errors are of the orders 1/N* and K/D*, and the fit allows for the larger."""
        growth = self.layout.scales.growth
        return ComputeOptimal(
            {judged: C**exponent},
            self.sweeps,
            judged=[judged],
            tolerance=TOLERANCE,
            statistic="log-mean",
            correction=min(growth, 1 - growth) / (1 + 2 * growth),
            output="loss",
            falling=True,
            **options,
        )


def frontier_design(settings: Settings, affordable: float, effort: float, name: str = SWEEP) -> Design | None:
    """Budgets from the smallest at which the laws can hold to the largest that can be run, if those are far apart."""
    layout = CurveLayout.at(Scales.at(settings))
    first, last = layout.smallest_peak(SMALLEST_PEAK, NARROW), layout.largest_peak(affordable)
    peaks: dict[str, list[float]] = {
        side: np.geomspace(first, last, BUDGETS).tolist() if first < last else [] for side in layout.sides
    }
    if layout.sides[0] == WIDE:
        first, last = layout.smallest_peak(SMALLEST_PEAK, WIDE), layout.largest_peak(WIDE_REACH * affordable, WIDE)
        # Where the laws set in late, it is worth twice the reach to have a range at all.
        last = max(last, min(layout.largest_peak(2 * WIDE_REACH * affordable, WIDE), SHORTEST_SPAN * first))
        peaks[WIDE] = np.geomspace(first, last, BUDGETS).tolist()
    if last < SHORTEST_SPAN * first:
        return None
    # The other side is expected to lie higher, so it gets just enough budgets to be judged if it does not.
    peaks[layout.sides[1]] = peaks[layout.sides[1]][settings.by_profile(quick=slice(2, -1), full=slice(None))]
    return Design(layout, tuple(layout.sweep(side, at, effort, name) for side, at in peaks.items() if at), last)


def main_design(settings: Settings) -> Design | None:
    return frontier_design(settings, *settings.by_profile(quick=(560, 700), full=(1000, 2000)))


@dataclass(frozen=True)
class Target:
    """One of N*, D* and the least loss: its names in the check, in the derived frontier and in a report."""

    judged: str
    derived: str
    quantity: str
    symbol: str


WIDTH = Target("N", "features", "exponent of N*", r"\alpha_{N^*}")
SAMPLES = Target("D", "samples", "exponent of D*", r"\alpha_{D^*}")
LOSS = Target("loss", "loss", "exponent α_C of the least loss", r"\alpha_C")


def _decide(target: Target, design: Design, data: Data, predicted: Mapping[str, float]) -> Finding:
    layout, settings = design.layout, design.layout.scales.settings
    rivals = {EQUAL_SIZES: C ** (1 / 3)}
    if target is LOSS:
        rivals = {
            f"{EQUAL_SIZES}, so α_C = α_D/3": C ** (-layout.scales.alpha_D / 3),
            "the dense α_C = α_N/3": C ** (-layout.scales.alpha_N / 3),
        }
    check = design.check(
        target.judged,
        predicted[target.quantity],
        rivals=rivals,
        quantity=target.quantity,
        symbol=target.symbol,
        notes=["The three frontier claims share their sweeps, and D* is C over N* squared."],
    )
    finding = check(settings).judge(data, settings)
    # The combined law's own constant is a rival where it puts the optimum on the peak. Elsewhere it may be near.
    if target is LOSS or abs(layout.naive) > layout.spread / 4:
        return finding
    law = getattr(derive_frontier(), target.derived)
    exponent, prefactor = map(settings.evaluate, (law.exponent, law.prefactor))
    optima = check.optima(data, settings, target.judged)
    verdict = check_prefactor(**optima, slope=exponent, prefactor=prefactor, correction=check.correction)
    detail = f"{verdict.reason} The rival has N* = {np.exp(-layout.naive):.2f} K, on the peak."
    rival = as_rival("the combined law's own prefactor", verdict, detail, prefactor)
    return finding.model_copy(update={"rivals": (*finding.rivals, rival)})


def frontier_study(target: Target, settings: Settings) -> Check:
    if (design := main_design(settings)) is None:
        return out_of_reach()
    exponent = settings.evaluate(getattr(derive_frontier(), target.derived).exponent)
    sweeps = design.check(target.judged, exponent)(settings).sweeps()
    study = Study(sweeps, partial(_decide, target, design), {target.quantity: exponent})
    return unless_early(replace(study, derivation=derive_frontier().steps), design.why_early, ADVICE)


def _claim(name: str, target: Target, statement: str) -> Claim:
    statement = f"When training costs C = N·D·min(N, D), {statement}"
    return sparse_claim(name, partial(frontier_study, target), statement, "", IS_SPARSE)


FRONTIER_N = _claim("frontier-n", WIDTH, "the best width grows more slowly than the cube root of the budget.")
FRONTIER_D = _claim("frontier-d", SAMPLES, "the best number of samples grows faster than the cube root of the budget.")
FRONTIER_LOSS = _claim("frontier-loss", LOSS, "the least loss that a budget can buy falls as a power α_C of it.")
