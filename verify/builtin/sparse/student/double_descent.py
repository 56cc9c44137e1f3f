"""Double descent on sparse data: the loss peaks where the width meets the rank, N = K(D), and not at N = D."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import sympy

from slopecheck.numerics.sparse import surface as experiments
from slopecheck.numerics.sparse.model import Floats
from slopecheck.theory.sparse import exact
from slopecheck.theory.sparse.model import D
from slopecheck.theory.sparse.surface import derive_peak, derive_student_branch
from slopecheck.verify import (
    AllOf,
    Check,
    Data,
    Finding,
    FiniteSize,
    Plot,
    PowerLaw,
    Settings,
    Study,
    Sweep,
    Verdict,
    as_link,
    as_rival,
    check_collapse,
    check_value,
    finding_from,
    measured_series,
    series,
    summarise,
    unless_early,
)
from slopecheck.verify.builtin.sparse.scales import ADVICE, TOLERANCE, Scales, out_of_reach
from slopecheck.verify.builtin.sparse.setup import (
    IS_SPARSE,
    REACH,
    exact_value,
    simulated_model,
    spaced_sizes,
    sparse_claim,
)
from slopecheck.verify.builtin.sparse.student.surface import (
    NARROW_COLLAPSE,
    WIDE_COLLAPSE,
    Slices,
    Surface,
    plan_surface,
)

BRANCH, DENSE = "wide branch", "dense peak"
BRANCH_MULTIPLES = (1.25, 1.5, 2.0, 3.0)
ACROSS_THE_PEAK = (*np.geomspace(1 / 8, 0.7, 8).tolist(), 0.8, 0.9, 1.0, 1.1, 1.25, *np.geomspace(1.5, 16, 7).tolist())


def peak_law(scales: Scales) -> PowerLaw:
    """The rank falls short of K by a share of order K/D, and the highest loss is within a few widths of the rank."""
    settings, derived = scales.settings, derive_peak()
    top = scales.most_seen(settings.by_profile(quick=240, full=800))
    first = min(scales.fewest_seen(16), top / 4)
    sizes = spaced_sizes(scales.samples(first), scales.samples(top), 9)
    work = settings.by_profile(quick=100, full=400)
    trials = [max(8, round(work / (2 + (scales.seen(size) / 55) ** 2))) for size in sizes]
    seen = FiniteSize(
        exact_value(exact.seen_count, settings),
        kind="approximation",
        order=min(scales.growth, 1 - scales.growth),
        reach=REACH,
        limit=exact_value(exact.seen_count, settings, np.inf),
    )
    return PowerLaw(
        derived.law.leading,
        Sweep(experiments.mean_peak_width, sizes, trials, {"model": simulated_model(settings)}, "peak"),
        seen,
        rivals={"the peak is at N = D": D},
        tolerance=TOLERANCE,
        prefactor_tolerance=TOLERANCE,
        variable=D,
        quantity="exponent of the peak's position",
        symbol="1/b",
        y_label="width at the peak",
        derivation=derived.steps,
    )


def _decide_branch(data: Data, predicted: Mapping[str, float]) -> Finding:
    trials, law = data[BRANCH], derive_student_branch().result
    branch = sympy.lambdify(sorted(law.free_symbols, key=str), law)
    seen, excess = trials["K"][:, None], trials["loss"] / trials["unseen"][:, None]
    expected = predicted["branch"] * branch(seen, trials["N"])
    verdicts = [check_value(ratios, 1, TOLERANCE) for ratios in (excess / expected).T]
    x = (trials["N"] / seen).mean(0)
    drawn = (
        measured_series("measured", summarise(np.broadcast_to(x, excess.shape).ravel(), excess.ravel())),
        series("(N − 1)/(N − K − 1)", x, expected.mean(0), style="dashed"),
    )
    caption = f"Loss over the sample's own unseen loss at D = {trials.sizes[0]:.4g}, with 99% error bars."
    plot = Plot(caption=caption, x_label="N / K", y_label="loss / unseen loss", series=drawn, y_scale="linear")
    links = [as_link(f"N = {ratio:.2g} K", verdict) for ratio, verdict in zip(x, verdicts, strict=True)]
    return finding_from(verdicts[0], links=links[1:], plots=[plot])


def branch_study(scales: Scales) -> Study:
    size = round(scales.samples(scales.most_seen(max(100, scales.fewest_seen(1)))))
    arguments = {"model": simulated_model(scales.settings), "multiples": BRANCH_MULTIPLES}
    sweep = Sweep(experiments.wide_branch, [size], scales.settings.by_profile(quick=96, full=640), arguments, BRANCH)
    return Study([sweep], _decide_branch, prefactors={"branch": 1.0})


def _rescaled(
    side: Slices, ratios: Sequence[float], data: Data, alpha_N: float, growth: float
) -> tuple[Floats, Floats, Floats]:
    """D^growth / N, L·N^α_N and D, for every trial at these N/K."""
    cells = [(size, *side.cell(data, size, ratio)) for size in side.sweep.sizes for ratio in ratios]
    # Rounding lets widths at one N/K count as the same point.
    rows = [(float(f"{size**growth / N:.6g}"), loss * N**alpha_N, size) for size, N, losses in cells for loss in losses]
    x, y, curves = np.array(rows).T
    return x, y, curves


def _collapse_plots(across: Slices, data: Data, alpha_N: float, growth: float) -> list[Plot]:
    raw, collapsed = [], []
    for size in across.sweep.sizes:
        widths, losses = map(np.array, zip(*(across.cell(data, size, r) for r in across.ratios), strict=True))
        label, typical = f"D = {size:.2g}", np.median(losses, axis=1)
        raw.append(series(label, widths, typical, style="joined"))
        collapsed.append(series(label, size**growth / widths, typical * widths**alpha_N, style="joined"))
    x_label, y_label = f"D to the power {growth:.3g}, over N", f"loss × N to the power {alpha_N:.3g}"
    return [
        Plot(caption="Median loss against width.", x_label="N", y_label="loss", series=tuple(raw)),
        Plot(caption="The same curves, rescaled.", x_label=x_label, y_label=y_label, series=tuple(collapsed)),
    ]


def _decide_collapse(surface: Surface, across: Slices, data: Data, predicted: Mapping[str, float]) -> Finding:
    alpha_N, growth = predicted["α_N"], predicted["1/b"]

    def judge(side: Slices, ratios: Sequence[float], power: float) -> Verdict:
        return check_collapse(*_rescaled(side, ratios, data, alpha_N, power), TOLERANCE)

    rival = judge(surface.wide, WIDE_COLLAPSE, 1.0)
    return finding_from(
        judge(surface.narrow, NARROW_COLLAPSE, growth),
        links=[as_link("above the peak", judge(surface.wide, WIDE_COLLAPSE, growth))],
        rivals=[as_rival("on D/N", rival)] * (rival.estimate is not None),
        plots=_collapse_plots(across, data, alpha_N, growth),
        notes=["The mean loss is judged, from K/5 to 0.45K and from 2K to 10K. It does not exist at the peak."],
    )


def collapse_study(surface: Surface) -> Study:
    scales = surface.scales
    sizes = [round(scales.samples(scales.seen(surface.sizes[1]) / share)) for share in (9, 3, 1)]
    across = Slices.of(scales, ACROSS_THE_PEAK, dict(zip(sizes, (48, 16, 8), strict=True)), "across the peak")
    exponents = {"α_N": scales.alpha_N, "1/b": scales.growth}
    return Study([*surface.sweeps, across.sweep], partial(_decide_collapse, surface, across), exponents)


def _decide_dense(scales: Scales, data: Data, predicted: Mapping[str, float]) -> Finding:
    sizes, peaks = data[DENSE].sizes, data[DENSE]["value"]
    verdicts = {
        size: check_value(peaks[sizes == size], predicted["N/D"] * size, TOLERANCE) for size in np.unique(sizes)
    }
    run = np.array(list(verdicts))
    drawn = (
        measured_series("measured", summarise(sizes, peaks)),
        series("K(D) of sparse data", run, [scales.seen(size) for size in run], style="dotted"),
        series("N = D", run, run, style="dashed"),
    )
    caption = "Where the loss peaks on Gaussian data with the same variances."
    plot = Plot(caption=caption, x_label="D", y_label="width at the peak", series=drawn)
    links = [as_link(f"D = {size:g}", verdict) for size, verdict in verdicts.items()]
    return finding_from(verdicts[run[-1]], links=links[:-1], plots=[plot])


def dense_study(scales: Scales) -> Study:
    """The peak is at N = D for any M above D, and the model's M keeps the matrices small."""
    largest = round(min(scales.settings.by_profile(quick=128, full=256), scales.most_seen(np.inf)))
    model = replace(simulated_model(scales.settings), M=2 * largest)
    sweep = Sweep(
        experiments.dense_peak_width, spaced_sizes(largest / 4, largest, 3), (48, 16, 8), {"model": model}, DENSE
    )
    return Study([sweep], partial(_decide_dense, scales), prefactors={"N/D": 1.0})


def double_descent(settings: Settings) -> Check:
    scales = Scales.at(settings)
    if (surface := plan_surface(scales)) is None:
        return out_of_reach()
    parts: dict[str, Check] = {
        "Peak": peak_law(scales),
        "Wide branch": branch_study(scales),
        "Collapse": collapse_study(surface),
        "Dense control": dense_study(scales),
    }
    return unless_early(AllOf(parts), surface.why_early, ADVICE)


DOUBLE_DESCENT = sparse_claim(
    "double-descent",
    double_descent,
    "The trained student's loss peaks where its width meets the number of coordinates seen, K(D), and not at N = D "
    "as on dense data. Curves at different D collapse on one when rescaled by that number.",
    "",
    IS_SPARSE,
)
