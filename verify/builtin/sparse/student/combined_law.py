"""The loss as the sum of its two limits, A N^-α_N + B D^-α_D: where that holds, and where it fails."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from slopecheck.numerics.sparse.surface import losses_at_widths, mean_student_loss
from slopecheck.theory.sparse.model import D, N
from slopecheck.theory.sparse.surface import derive_combined_law
from slopecheck.verify import (
    Check,
    Data,
    Finding,
    GridSweep,
    Heatmap,
    JointLaw,
    Plot,
    RivalResult,
    Settings,
    Study,
    Sweep,
    Trials,
    as_rival,
    check_value,
    series,
    unless_early,
)
from slopecheck.verify.builtin.sparse.scales import ADVICE, TOLERANCE, Scales, out_of_reach
from slopecheck.verify.builtin.sparse.setup import IS_SPARSE, simulated_model, spaced_sizes, sparse_claim
from slopecheck.verify.builtin.sparse.student.surface import data_on_each_side

MAP = "map of the surface"
FEWEST_FEATURES = 24  # the mean loss is under its asymptote by about 1/(2N)
NARROW_EDGE, WIDE_EDGE = 1 / 5, 40.0  # N/K
MINOR_TERM = 0.03  # the law is judged where one of its terms is at most this share of the other
RATIO = "loss / combined law"


@dataclass(frozen=True)
class Law:
    A: float
    alpha_N: float
    B: float
    alpha_D: float

    def __call__(self, width: Any, samples: Any) -> Any:
        return self.A * width**-self.alpha_N + self.B * samples**-self.alpha_D


def _edges(scales: Scales) -> tuple[float, float]:
    """The N/K beyond which the law is judged."""
    narrow, wide = scales.width_ratio(1 / MINOR_TERM), scales.width_ratio(MINOR_TERM / 3)
    return min(NARROW_EDGE, narrow), min(max(WIDE_EDGE, wide), 1e12)


def _points(scales: Scales, narrow: list[int], wide: list[int]) -> set[tuple[int, int]]:
    """At each D, the width on the edge of its region and one further in."""
    low, high = _edges(scales)
    below = {(math.floor(low * scales.seen(size) / k + 1e-3), size) for size in narrow for k in (1, 2)}
    above = {(math.ceil(high * scales.seen(size) * k), size) for size in wide for k in (1, 4)}
    return {point for point in below if point[0] >= FEWEST_FEATURES} | above


def _grid(scales: Scales, points: set[tuple[int, int]]) -> GridSweep:
    widths, sizes = (sorted(set(each)) for each in zip(*points, strict=True))
    # A steeper spectrum has noisier losses.
    work = round(scales.settings.by_profile(quick=80, full=200) * min(max(1, scales.alpha_N / 2.3), 2))
    arguments = {"model": simulated_model(scales.settings), "work": work}
    trials = scales.settings.by_profile(quick=40, full=48)
    return GridSweep(
        mean_student_loss, {"N": widths, "D": sizes}, trials, arguments, "students", lambda *at: at in points
    )


def _map_sweep(scales: Scales, largest: float) -> Sweep:
    """A grid of N and D, with one more width at each D, on the peak."""
    top = min(scales.seen(largest), scales.settings.by_profile(quick=160, full=512))
    sizes = spaced_sizes(scales.samples(top / 16), scales.samples(top), scales.settings.by_profile(quick=9, full=13))
    grid = spaced_sizes(4, 80 * top, 38)
    widths = {size: [*grid, max(1, round(scales.seen(size)))] for size in sizes}
    work = scales.settings.by_profile(quick=600, full=2000)
    trials = [max(10, round(work / max(scales.seen(size), 32))) for size in sizes]
    return Sweep(losses_at_widths, sizes, trials, {"model": simulated_model(scales.settings), "widths": widths}, MAP)


def _map_plot(scales: Scales, sweep: Sweep, trials: Trials, law: Law) -> Plot:
    grid, sizes = sweep.arguments["widths"][sweep.sizes[0]][:-1], np.array(sweep.sizes, dtype=float)
    medians = {size: np.median(trials["loss"][trials.sizes == size], axis=0) for size in sizes}
    values = [[row[k] / law(width, size) for k, width in enumerate(grid)] for size, row in medians.items()]
    seen = np.array([scales.seen(size) for size in sizes])
    edges = [
        series("edges of the judged regions", edge * seen, sizes, style="dotted", group=1) for edge in _edges(scales)
    ]
    return Plot(
        caption="Median loss over the combined law. The law is judged outside the dotted lines.",
        x_label="N",
        y_label="D",
        heatmap=Heatmap.model_validate({"label": RATIO, "x": grid, "y": sweep.sizes, "values": values}),
        series=(series("N = K(D)", seen, sizes, style="dashed"), *edges),
    )


def _peak_rival(sweep: Sweep, trials: Trials, law: Law) -> RivalResult:
    """The mean loss does not exist at the peak, so the geometric mean, which is lower, stands for it."""
    size = sweep.sizes[-1]
    ratios = trials["loss"][trials.sizes == size, -1] / law(sweep.arguments["widths"][size][-1], size)
    verdict = check_value(ratios, 1, TOLERANCE, statistic="log-mean")
    detail = f"At N = K(D) and D = {size:.4g} the loss is {verdict.estimate:.3g} times the law. {verdict.reason}"
    return as_rival("the law holds at the peak", verdict, detail)


def _check(scales: Scales, grid: GridSweep, law: Law) -> Check:
    low, high = _edges(scales)
    regions = f"The points have {FEWEST_FEATURES} ≤ N ≤ K/{1 / low:.3g} or N ≥ {high:.3g} K."
    joint = JointLaw(law(N, D), grid, tolerance=TOLERANCE, y_label="loss", notes=[regions], pointwise=True)
    return joint(scales.settings)


def _decide(scales: Scales, grid: GridSweep, map_sweep: Sweep, data: Data, predicted: Mapping[str, float]) -> Finding:
    """The check's finding, with the map and the rival that it shows."""
    law = Law(*(predicted[name] for name in ("A", "α_N", "B", "α_D")))
    finding = _check(scales, grid, law).judge(data, scales.settings)
    low, high = _edges(scales)
    regions = [f"N ≤ K/{1 / low:.3g}", f"N ≥ {high:.3g} K"]  # A paper's macros are named after these.
    names = {f"where term {k} is the largest": region for k, region in enumerate(regions, 1)}
    return finding.model_copy(
        update={
            "links": tuple(link.model_copy(update={"name": names.get(link.name, link.name)}) for link in finding.links),
            "quantity": f"{RATIO}, at the worst point",
            "latex": rf"L \sim {law.A:.4g} \, N^{{{-law.alpha_N:.4g}}} + {law.B:.4g} \, D^{{{-law.alpha_D:.4g}}}",
            "rivals": (_peak_rival(map_sweep, data[MAP], law),),
            "plots": (_map_plot(scales, map_sweep, data[MAP], law), *finding.plots),
        }
    )


def combined_study(settings: Settings) -> Check:
    scales = Scales.at(settings)
    if (sizes := data_on_each_side(scales)) is None:
        return out_of_reach()
    narrow, wide = sizes
    if _edges(scales)[0] * math.floor(scales.seen(narrow[-1])) < FEWEST_FEATURES:
        return out_of_reach(f"no D that can be run is so large that the capacity term rules at N = {FEWEST_FEATURES}")
    grid, map_sweep = _grid(scales, _points(scales, narrow, wide)), _map_sweep(scales, narrow[-1])
    study = Study(
        [*_check(scales, grid, Law(scales.A, scales.alpha_N, scales.B, scales.alpha_D)).sweeps(), map_sweep],
        partial(_decide, scales, grid, map_sweep),
        exponents={"α_N": scales.alpha_N, "α_D": scales.alpha_D},
        prefactors={"A": scales.A, "B": scales.B},
        derivation=derive_combined_law().steps,
    )
    return unless_early(study, scales.why_early(narrow[0]) or scales.why_early(wide[-1]), ADVICE)


COMBINED_LAW = sparse_claim(
    "combined-law",
    combined_study,
    "Far from the double-descent peak, the trained student's loss is the sum of the capacity law and the data law, "
    "each with its derived prefactor.",
    "",
    IS_SPARSE,
)
