"""The compute-optimal frontier under C = N·D·min(N, D), from fixed-compute sweeps of the trained student."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from slopecheck.theory.sparse.frontier import derive_frontier
from slopecheck.verify import (
    Check,
    Claim,
    Data,
    Finding,
    Link,
    Plot,
    RivalResult,
    Series,
    Settings,
    Study,
    Trials,
    Verdict,
    as_rival,
    check_prefactor,
    check_slope,
    finding_from,
    judge_rivals,
    measured_series,
    series,
    summarise,
    unless_early,
    withhold,
)
from slopecheck.verify.builtin.sparse.scales import ADVICE, TOLERANCE, Scales, out_of_reach
from slopecheck.verify.builtin.sparse.setup import IS_SPARSE, sparse_claim
from slopecheck.verify.builtin.sparse.student.fixed_compute import NARROW, CurveLayout, Design, Minimum

SWEEP = "fixed compute"
BUDGETS = 8
SMALLEST_PEAK = 16
SHORTEST_SPAN = 3  # in K
EQUAL_SIZES = "N* and D* both grow as the cube root of C"


def frontier_design(settings: Settings, affordable: float, effort: float, *, sketch: bool = False) -> Design | None:
    """Budgets from the smallest at which the laws can hold to the largest that can be run, if those are far apart."""
    layout = CurveLayout.at(Scales.at(settings))
    first, last = layout.scales.fewest_seen(SMALLEST_PEAK), layout.largest_peak(affordable)
    if last < SHORTEST_SPAN * first:
        return None
    budgets = [layout.budget(seen) for seen in np.geomspace(first, last, BUDGETS).tolist()]
    return Design.of(layout, budgets, effort, sketch=sketch)


def main_design(settings: Settings) -> Design | None:
    return frontier_design(settings, *settings.by_profile(quick=(560, 900), full=(1000, 5000)), sketch=True)


def why_early(design: Design) -> str:
    return design.layout.scales.why_early(design.layout.peak_samples(design.budgets[-1]))


@dataclass(frozen=True)
class Measured:
    """The minima of a design's curves: `best` on the lower `side`, and `other` across the peak."""

    design: Design
    trials: Trials
    side: str
    best: Sequence[Minimum]
    other: Sequence[Minimum]

    @classmethod
    def of(cls, design: Design, trials: Trials) -> "Measured":
        return cls(design, trials, *design.minima(trials))

    @property
    def located(self) -> bool:
        """A small budget's minimum may be lost in its noise, and then has a standard error to match."""
        return all(minimum.inside for minimum in self.best[len(self.best) // 2 :])

    def points(self, name: str, minima: Sequence[Minimum] | None = None) -> dict[str, Any]:
        values, errors = np.array([getattr(minimum, name) for minimum in minima or self.best]).T
        return {"x": self.design.budgets, "y": values, "errors": values * errors}

    @property
    def correction(self) -> float:
        """The order in C of the larger of 1/N* and K/D*, the two finite-size errors."""
        scales = self.design.layout.scales
        return min(scales.growth, 1 - scales.growth) / (1 + 2 * scales.growth)

    def slope(self, name: str, predicted: float) -> Verdict:
        """The verdict on an exponent. That of the loss is positive, as α_C is."""
        points = self.points(name)
        if name == "loss":
            points |= {"y": 1 / points["y"], "errors": points["errors"] / points["y"] ** 2}
        return check_slope(**points, slope=predicted, tolerance=TOLERANCE, correction=self.correction)

    def curves_plot(self) -> Plot:
        drawn: list[Series] = []
        for budget in self.design.budgets[1::2]:
            widths, curve = self.design.curve(self.trials, budget)
            bars = {"low": curve.low, "high": curve.high, "style": "joined"}
            drawn.append(series(f"C = {budget:.1e}", widths, curve.centre, **bars))
        frontier = series("lower minima", self.points("width")["y"], self.points("loss")["y"], style="dashed")
        caption = "Loss at fixed compute, with 99% error bars. Each curve has a minimum on each side of the peak."
        return Plot(caption=caption, x_label="N", y_label="loss (geometric mean)", series=(*drawn, frontier))

    def notes(self) -> Iterator[str]:
        budgets, best, other = self.design.budgets, self.best[-1], self.other[-1]
        yield (
            f"The budgets span {math.log10(budgets[-1] / budgets[0]):.1f} decades. At the largest, the lower minimum "
            f"is {'below' if self.side == NARROW else 'above'} the peak, at N = {best.width[0] / best.rank:.2f} times "
            f"the rank. The other is at {other.width[0] / other.rank:.2f} times the rank, and has "
            f"{other.loss[0] / best.loss[0]:.2f} times the loss."
        )
        yield "Only the exponent is judged. The three frontier claims share a sweep, and D* is C over N* squared."


@dataclass(frozen=True)
class Target:
    """One of N*, D* and the least loss: its names in a `Minimum`, in the derived frontier and in a report."""

    measured: str
    derived: str
    quantity: str
    label: str
    latex: str
    symbol: str
    sign: int = 1


WIDTH = Target("width", "features", "exponent of N*", "best width N*", "N^*", r"\alpha_{N^*}")
SAMPLES = Target("samples", "samples", "exponent of D*", "best number of samples D*", "D^*", r"\alpha_{D^*}")
LOSS = Target("loss", "loss", "α_C", "least loss", "L^*", r"\alpha_C", sign=-1)


def _exponent_rivals(target: Target, scales: Scales) -> dict[str, float]:
    if target is LOSS:
        return {f"{EQUAL_SIZES}, so α_C = α_D/3": scales.alpha_D / 3, "the dense α_C = α_N/3": scales.alpha_N / 3}
    return {EQUAL_SIZES: 1 / 3}


def _prefactor_rival(found: Measured, target: Target, law: Any) -> Iterator[RivalResult]:
    """The combined law's own constant, where it puts the optimum on the peak. Elsewhere it may be nearly right."""
    layout, budget = found.design.layout, found.design.budgets[-1]
    if target is LOSS or abs(layout.naive) > layout.spread / 4:
        return
    exponent, prefactor = map(layout.scales.settings.evaluate, (law.exponent, law.prefactor))
    points = found.points(target.measured)
    verdict = check_prefactor(**points, slope=exponent, prefactor=prefactor, correction=found.correction)
    curve = found.design.curve(found.trials, budget, "")[1]
    excess = curve.centre[np.abs(curve.sizes - layout.samples(budget, layout.naive)).argmin()] / found.best[-1].loss[0]
    detail = (
        f"{verdict.reason} The rival has N* = {math.exp(-layout.naive):.2f} K, where the largest budget's loss "
        f"is about {excess:.0f} times its least."
    )
    name = "the combined law's own prefactor"
    yield as_rival(name, verdict, detail, prefactor)


def _scaling_plot(found: Measured, target: Target, law: Any) -> Plot:
    budgets, settings = np.array(found.design.budgets), found.design.layout.scales.settings
    power = budgets ** settings.evaluate(law.exponent)
    lower, other = (summarise(**found.points(target.measured, minima)) for minima in (found.best, found.other))
    drawn = (
        measured_series("lower minimum", lower),
        measured_series("other minimum", other),
        series("combined law", budgets, settings.evaluate(law.prefactor) * power, style="dotted"),
        series("predicted slope", budgets, lower.centre[-1] * power / power[-1], style="dashed"),
    )
    caption = f"The {target.label} against compute, with 99% error bars."
    return Plot(caption=caption, x_label="C", y_label=target.label, series=drawn)


def _decide(target: Target, design: Design, data: Data, predicted: Mapping[str, float]) -> Finding:
    found, derived, exponent = Measured.of(design, data[SWEEP]), derive_frontier(), predicted[target.quantity]
    law, verdict = getattr(derived, target.derived), found.slope(target.measured, exponent)
    rivals = _exponent_rivals(target, design.layout.scales)
    inside = f"{sum(minimum.inside for minimum in found.best)} of {len(found.best)} curves turn within their window."
    finding = finding_from(
        verdict,
        quantity=target.quantity,
        symbol=target.symbol,
        latex=rf"{target.latex} \propto C^{{{target.sign * exponent:.4g}}}",
        links=[Link(name="the minima are found", status="holds" if found.located else "undecided", detail=inside)],
        rivals=(*judge_rivals(verdict, rivals, "exponent"), *_prefactor_rival(found, target, law)),
        derivation=derived.steps,
        plots=(found.curves_plot(), _scaling_plot(found, target, law)),
        notes=tuple(found.notes()),
    )
    return finding if found.located else withhold(finding, "Some curves have no minimum in their window.", ADVICE)


def frontier_study(target: Target, settings: Settings) -> Check:
    if (design := main_design(settings)) is None:
        return out_of_reach()
    exponent = target.sign * settings.evaluate(getattr(derive_frontier(), target.derived).exponent)
    study = Study([design.sweep(SWEEP)], partial(_decide, target, design), {target.quantity: exponent})
    return unless_early(study, why_early(design), ADVICE)


def _claim(name: str, target: Target, statement: str) -> Claim:
    statement = f"When training costs C = N·D·min(N, D), {statement}"
    return sparse_claim(name, partial(frontier_study, target), statement, "", IS_SPARSE)


FRONTIER_N = _claim("frontier-n", WIDTH, "the best width grows more slowly than the cube root of the budget.")
FRONTIER_D = _claim("frontier-d", SAMPLES, "the best number of samples grows faster than the cube root of the budget.")
FRONTIER_LOSS = _claim("frontier-loss", LOSS, "the least loss that a budget can buy falls as a power α_C of it.")
