"""The loss as the sum of its two limits, A N^-α_N + B D^-α_D: where that holds, and where it fails."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from slopecheck.numerics.sparse.surface import losses_at_widths
from slopecheck.theory.sparse.surface import derive_combined_law
from slopecheck.verify import (
    Check,
    Data,
    Finding,
    Heatmap,
    Plot,
    RivalResult,
    Settings,
    Study,
    Sweep,
    Trials,
    Verdict,
    as_link,
    as_rival,
    check_value,
    finding_from,
    measured_series,
    series,
    summarise,
    unless_early,
)
from slopecheck.verify.builtin.sparse.scales import ADVICE, TOLERANCE, Scales, out_of_reach
from slopecheck.verify.builtin.sparse.setup import IS_SPARSE, simulated_model, spaced_sizes, sparse_claim
from slopecheck.verify.builtin.sparse.student.surface import Slices, Surface, plan_surface

MAP = "map of the surface"
FEWEST_FEATURES = 24  # the mean loss is under its asymptote by about 1/(2N)
RATIO = "loss / combined law"

Law = Callable[[float, float], float]
Cell = tuple[str, Verdict]


def _map_sweep(scales: Scales, largest: float) -> Sweep:
    """A grid of N and D, with one more width at each D, on the peak."""
    top = min(scales.seen(largest), scales.settings.by_profile(quick=256, full=512))
    sizes = spaced_sizes(scales.samples(top / 16), scales.samples(top), 13)
    grid = spaced_sizes(4, 80 * top, 38)
    widths = {D: [*grid, max(1, round(scales.seen(D)))] for D in sizes}
    trials = [max(12, round(2000 / max(scales.seen(D), 32))) for D in sizes]
    return Sweep(losses_at_widths, sizes, trials, {"model": simulated_model(scales.settings), "widths": widths}, MAP)


def _map_plot(surface: Surface, sweep: Sweep, trials: Trials, law: Law) -> Plot:
    grid, sizes = sweep.arguments["widths"][sweep.sizes[0]][:-1], np.array(sweep.sizes, dtype=float)
    medians = [np.median(trials["loss"][trials.sizes == D], axis=0) for D in sizes]
    values = [[row[k] / law(N, D) for k, N in enumerate(grid)] for D, row in zip(sizes, medians, strict=True)]
    seen = np.array([surface.scales.seen(D) for D in sizes])
    edges = (surface.far_narrow[-1], surface.far_wide[0])
    return Plot(
        caption="Median loss over the combined law. The law is judged outside the dotted lines.",
        x_label="N",
        y_label="D",
        heatmap=Heatmap.model_validate({"label": RATIO, "x": grid, "y": sweep.sizes, "values": values}),
        series=(
            series("N = K(D)", seen, sizes, style="dashed"),
            *(series("edges of the judged regions", edge * seen, sizes, style="dotted", group=1) for edge in edges),
        ),
    )


def _ratio_plot(surface: Surface, data: Data, law: Law) -> Plot:
    drawn = []
    for D in sorted({*surface.sizes, *surface.wide.sweep.sizes}):
        sides = [side for side in (surface.narrow, surface.wide) if D in side.sweep.sizes]
        cells = [side.cell(data, D, ratio) for side in sides for ratio in side.ratios]
        x = np.concatenate([np.full(len(losses), N / surface.scales.seen(D)) for N, losses in cells])
        y = np.concatenate([losses / law(N, D) for N, losses in cells])
        drawn.append(measured_series(f"D = {D:.2g}", summarise(x, y)))
    ends = [min(surface.narrow.ratios), max(surface.wide.ratios)]
    drawn += [series("tolerance", ends, [1 + sign * TOLERANCE] * 2, style="dotted", group=0) for sign in (1, -1)]
    caption = "Mean loss over the combined law on each side of the peak, with 99% error bars."
    return Plot(caption=caption, x_label="N / K(D)", y_label=RATIO, series=tuple(drawn), y_scale="linear")


def _cells(side: Slices, ratios: Sequence[float], data: Data, law: Law) -> list[Cell]:
    found = [(D, *side.cell(data, D, ratio)) for D in side.sweep.sizes for ratio in ratios]
    return [
        (f"N = {N:.4g}, D = {D:.4g}", check_value(losses / law(N, D), 1, TOLERANCE))
        for D, N, losses in found
        if N >= FEWEST_FEATURES
    ]


def _worst(cells: Sequence[Cell]) -> Cell:
    def badness(cell: Cell) -> tuple[bool, bool, float]:
        verdict = cell[1]
        return verdict.status == "refuted", verdict.status != "supported", max(abs(end - 1) for end in verdict.interval)

    return max(cells, key=badness)


def _peak_rival(sweep: Sweep, trials: Trials, law: Law) -> RivalResult:
    """The mean loss does not exist at the peak, so the geometric mean, which is lower, stands for it."""
    D = sweep.sizes[-1]
    ratios = trials["loss"][trials.sizes == D, -1] / law(sweep.arguments["widths"][D][-1], D)
    verdict = check_value(ratios, 1, TOLERANCE, statistic="log-mean")
    detail = f"At N = K(D) and D = {D:.4g} the loss is {verdict.estimate:.3g} times the law. {verdict.reason}"
    return as_rival("the law holds at the peak", verdict, detail)


def _decide(surface: Surface, map_sweep: Sweep, data: Data, predicted: Mapping[str, float]) -> Finding:
    A, alpha_N, B, alpha_D = (predicted[name] for name in ("A", "α_N", "B", "α_D"))

    def law(N: float, D: float) -> float:
        return float(A * N**-alpha_N + B * D**-alpha_D)

    regions = {
        f"N ≤ K/{1 / surface.far_narrow[-1]:.3g}": _cells(surface.narrow, surface.far_narrow, data, law),
        f"N ≥ {surface.far_wide[0]:.3g} K": _cells(surface.wide, surface.far_wide, data, law),
    }
    links = []
    for name, cells in regions.items():
        where, verdict = _worst(cells)
        links.append(as_link(name, verdict, f"The worst of {len(cells)} points is {where}. {verdict.reason}"))
    return finding_from(
        _worst([cell for cells in regions.values() for cell in cells])[1],
        quantity=f"{RATIO}, at the worst point",
        latex=rf"L \sim {A:.4g} \, N^{{{-alpha_N:.4g}}} + {B:.4g} \, D^{{{-alpha_D:.4g}}}",
        links=links,
        rivals=[_peak_rival(map_sweep, data[MAP], law)],
        derivation=derive_combined_law().steps,
        plots=(_map_plot(surface, map_sweep, data[MAP], law), _ratio_plot(surface, data, law)),
        notes=[
            f"Nothing is fitted. Every judged point, each with N ≥ {FEWEST_FEATURES}, must be within the tolerance."
        ],
    )


def combined_study(settings: Settings) -> Check:
    scales = Scales.at(settings)
    if (surface := plan_surface(scales)) is None:
        return out_of_reach()
    if surface.far_narrow[-1] * math.floor(scales.seen(surface.sizes[-1])) < FEWEST_FEATURES:
        return out_of_reach(f"no D that can be run is so large that the capacity term rules at N = {FEWEST_FEATURES}")
    map_sweep = _map_sweep(scales, surface.sizes[-1])
    study = Study(
        [*surface.sweeps, map_sweep],
        partial(_decide, surface, map_sweep),
        exponents={"α_N": scales.alpha_N, "α_D": scales.alpha_D},
        prefactors={"A": scales.A, "B": scales.B},
    )
    return unless_early(study, surface.why_early, ADVICE)


COMBINED_LAW = sparse_claim(
    "combined-law",
    combined_study,
    "Far from the double-descent peak, the trained student's loss is the sum of the capacity law and the data law, "
    "each with its derived prefactor.",
    "",
    IS_SPARSE,
)
