"""The phase diagram: one exponent for -1 ≤ α1 ≤ 0, and two above."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import sympy

from slopecheck.numerics.sparse import experiments
from slopecheck.numerics.sparse.dense import bayes_loss_of_full_rows
from slopecheck.theory.sparse import exact, laws
from slopecheck.theory.sparse.model import D, N, alpha1, alpha2
from slopecheck.theory.sparse.surface import derive_phases
from slopecheck.verify import (
    Check,
    Claim,
    Data,
    Finding,
    FiniteSize,
    Link,
    Plot,
    PowerLaw,
    Settings,
    SlopeFit,
    Study,
    Sweep,
    Verdict,
    as_link,
    check_difference,
    check_interval,
    finding_from,
    judge_rivals,
    series,
    unless_early,
)
from slopecheck.verify.builtin.sparse.scales import ADVICE, TOLERANCE, at_point, out_of_reach
from slopecheck.verify.builtin.sparse.setup import (
    DEFAULTS,
    MODEL_EXISTS,
    PAPER,
    REACH,
    data_sizes,
    exact_value,
    simulated_model,
    spaced_sizes,
)

# The first is the one at which two exponents are the rival. The claim's own parameters make one more.
POINTS = (("-1/2", "3/10"), ("-1", "1"), ("1/2", "-1/2"), ("2", "-3/2"))
BOUNDARY = ("0", "1/2")  # its samples are the noisiest, so only the full profile has time for it
CROSSOVER = 1 / 3  # this near α1 = 0, the finite-size error falls too slowly to extrapolate
STEEPEST = 6
DIAGRAM_TOLERANCE = 0.1
COORDINATES_A_SAMPLE = 8
MOST_ROWS = 1e18


def _law(variable: Any, exponent: Any, sweep: Sweep, quantity: Any, settings: Settings, order: float) -> PowerLaw:
    """Only its fit is used. That divides out the finite-size curve by the curve's own limit, not by `exponent`."""
    value, limit = (exact_value(quantity, settings, M) for M in (None, math.inf))
    finite = FiniteSize(value, "approximation", order, REACH, limit)
    return PowerLaw(variable**-exponent, sweep, finite, variable=variable)


def _projection_sizes(settings: Settings, largest: int) -> list[int]:
    # In a few rows of pure signs two columns can be equal, which is a correction of no power-law form.
    return spaced_sizes(16 if settings["alpha1"] < -3 / 4 else 8, largest, 7)


def _width_law(settings: Settings, label: str) -> PowerLaw:
    largest, trials = settings.by_profile(quick=(128, 16), full=(256, 24))
    arguments = {"model": simulated_model(settings), "work": largest}
    sizes, name = _projection_sizes(settings, largest), f"best readout, {label}"
    sweep = Sweep(experiments.mean_capacity_loss, sizes, trials, arguments, name)
    return _law(N, -laws.derive_capacity_loss().law.exponent, sweep, exact.capacity_loss, settings, 1.0)


def _data_law(settings: Settings, label: str) -> PowerLaw:
    """The Bayes loss of real sparse samples. Where α1 ≤ 0 they need a finite M, and act as a random projection."""
    phases, name, sparsity = derive_phases(), f"Bayes loss, {label}", float(settings["alpha1"])
    if settings.substitute(phases.two_exponents):
        sizes = data_sizes(settings, settings.by_profile(quick=2**11, full=2**13), 64, 7, MOST_ROWS)
        model = {"model": simulated_model(settings)}
        sweep = Sweep(
            experiments.bayes_loss,
            sizes,
            settings.by_profile(quick=32, full=48) * (4 if sparsity < 1 else 1),
            model,
            name,
        )
        return _law(D, phases.sparse_exponent, sweep, exact.unseen_loss, settings, sparsity / (sparsity + 1))
    largest = settings.by_profile(quick=128, full=192)
    cut = at_point(settings, settings["alpha1"], settings["alpha2"], Fraction(COORDINATES_A_SAMPLE * largest))
    sizes, work = _projection_sizes(settings, largest), settings.by_profile(quick=6144, full=12288)
    trials = [work // (2 if sparsity < -3 / 4 else 1) // size for size in sizes]  # full rows have a quicker correction
    experiment = bayes_loss_of_full_rows if sparsity else experiments.bayes_loss
    sweep = Sweep(experiment, sizes, trials, {"model": simulated_model(cut)}, name)
    return _law(D, phases.dense_exponent, sweep, exact.capacity_loss, cut, -sparsity or 1.0)


@dataclass(frozen=True)
class PhasePoint:
    label: str
    settings: Settings
    width: PowerLaw
    data: PowerLaw

    @classmethod
    def at(cls, settings: Settings) -> "PhasePoint":
        label = f"α₁ = {float(settings['alpha1']):g}, α₂ = {float(settings['alpha2']):g}"
        return cls(label, settings, _width_law(settings, label), _data_law(settings, label))


@dataclass(frozen=True)
class Judged:
    """A point's two exponents, and their gap α_N − α_D, whose tolerance is that of α_N."""

    point: PhasePoint
    width: Verdict
    data: Verdict
    gap: Verdict

    @classmethod
    def of(cls, point: PhasePoint, data: Data, predicted: Mapping[str, float]) -> "Judged":
        width_fit, data_fit = (law.fit(data, point.settings) for law in (point.width, point.data))
        alpha_N, alpha_D = (predicted[f"{name} at {point.label}"] for name in ("α_N", "α_D"))
        gap = check_difference(data_fit, width_fit, alpha_N - alpha_D, TOLERANCE * alpha_N, absolute=True)
        return cls(point, _falling("α_N", width_fit, alpha_N), _falling("α_D", data_fit, alpha_D), gap)

    def links(self) -> list[Link]:
        named = {"α_N": self.width, "α_D": self.data, "α_N − α_D": self.gap}
        return [as_link(f"{name} at {self.point.label}", verdict) for name, verdict in named.items()]


def _falling(name: str, fit: SlopeFit, predicted: float) -> Verdict:
    estimate, (low, high) = None if fit.estimate is None else -fit.estimate, fit.interval
    return check_interval(f"exponent {name}", estimate, (-high, -low), predicted, TOLERANCE, False, fit.trials)


def _diagram(judged: Sequence[Judged]) -> Plot:
    phases = derive_phases()
    x, y = (np.array([float(each.point.settings[name]) for each in judged]) for name in ("alpha1", "alpha2"))
    two = np.array([each.gap.interval[0] > each.gap.tolerance for each in judged])
    one = np.array([max(map(abs, each.gap.interval)) <= each.gap.tolerance for each in judged])
    ends = np.array([-1.0, x.max() + 0.5])
    (edge,) = (sympy.solve(part.lhs - part.rhs, alpha2)[0] for part in phases.defined.args if part.has(alpha2))
    floor, top = sympy.lambdify(alpha1, edge), y.max() + 0.5
    divide, spike = float(phases.two_exponents.rhs), float(phases.spikes.rhs)
    drawn = (
        series("one exponent, measured", x[one], y[one]),
        series("two exponents, measured", x[two], y[two]),
        series("variance infinite below", ends, floor(ends), style="line"),
        series("fixed-step GD can fail below", [divide, ends[1]], [spike, spike], style="dotted"),
        series("phase boundary", [divide, divide], [floor(divide), top], style="dashed"),
    )
    caption = "The derived phases, and what was measured at each point."
    return Plot(caption=caption, x_label="α₁", y_label="α₂", series=drawn, x_scale="linear", y_scale="linear")


def _ratio_plot(judged: Sequence[Judged]) -> Plot:
    x = np.array([float(each.point.settings["alpha1"]) for each in judged])
    gaps = np.array([[each.gap.estimate, *each.gap.interval] for each in judged], dtype=float)
    ratio, high, low = 1 - gaps.T / [each.width.predicted for each in judged]
    phases, grid = derive_phases(), np.union1d(np.linspace(-1, x.max() + 0.5, 60), [0])
    law, unseen = (
        sympy.lambdify(alpha1, (exponent / phases.dense_exponent).subs(alpha2, sympy.pi))
        for exponent in (phases.data_exponent, phases.sparse_exponent)
    )
    rival = np.linspace(-0.5, 0, 12)
    with np.errstate(divide="ignore"):
        drawn = (
            series("measured", x, ratio, low=low, high=high),
            series("two exponents everywhere", rival, unseen(rival), style="dotted"),
            series("derived", grid, law(grid), style="dashed"),
        )
    caption = "The ratio of the two exponents, with 99% intervals."
    return Plot(caption=caption, x_label="α₁", y_label="α_D / α_N", series=drawn, x_scale="linear", y_scale="linear")


def _decide(points: Sequence[PhasePoint], data: Data, predicted: Mapping[str, float]) -> Finding:
    judged = [Judged.of(point, data, predicted) for point in points]
    dense, phases = judged[0], derive_phases()
    sparse = next(each for each in reversed(judged) if each.point.settings["alpha1"] >= 1)
    rivals = [
        rival
        for name, each, exponent in (
            ("two exponents", dense, phases.sparse_exponent),
            ("one exponent", sparse, phases.dense_exponent),
        )
        for rival in judge_rivals(each.data, {f"{name} at {each.point.label}": each.point.settings.evaluate(exponent)})
    ]
    return finding_from(
        dense.data,
        quantity=f"exponent α_D at {dense.point.label}",
        symbol=r"\alpha_D",
        latex=r"\alpha_D = \alpha_N / \max(\alpha_1 + 1, 1)",
        links=[
            link for each in sorted(judged, key=lambda each: each.point.settings["alpha1"]) for link in each.links()
        ],
        rivals=rivals,
        derivation=phases.steps,
        plots=(diagram := _diagram(judged), _ratio_plot(judged)),
        overview=(diagram,),
        notes=[
            "α_N is that of the best readout, and α_D that of the Bayes loss of sparse samples. Where α₁ ≤ 0 those "
            f"have M = {COORDINATES_A_SAMPLE} times the largest D, and the fit divides out the bend that this causes."
        ],
    )


def phases_study(settings: Settings) -> Check:
    own = Fraction(settings["alpha1"]), Fraction(settings["alpha2"])
    if 0 < abs(own[0]) < CROSSOVER:
        return out_of_reach("the two phases differ only at sizes far out of reach when α₁ is within 1/3 of 0")
    if settings.evaluate(derive_phases().dense_exponent) > 2 * STEEPEST:
        return out_of_reach("the loss is too steep for the few coordinates that can be run to show its exponent")
    built_in = settings.by_profile(quick=list(POINTS), full=[*POINTS, BOUNDARY])
    places = dict.fromkeys([*((Fraction(first), Fraction(second)) for first, second in built_in), own])
    points = [PhasePoint.at(at_point(settings, *place)) for place in places]
    exponents = {
        f"{name} at {point.label}": point.settings.evaluate(exponent)
        for point in points
        for name, exponent in (("α_N", derive_phases().dense_exponent), ("α_D", derive_phases().data_exponent))
    }
    study = Study(
        [law.sweep for point in points for law in (point.width, point.data)], partial(_decide, points), exponents
    )
    steep = settings.evaluate(derive_phases().dense_exponent) > STEEPEST
    return unless_early(study, "a few coordinates decide so steep a loss at the sizes that can be run" * steep, ADVICE)


PHASES = Claim(
    "sparse.phases",
    phases_study,
    "For α₁ from −1 to 0 the loss falls as fast with data as with width. For α₁ > 0 it falls more slowly with data.",
    PAPER,
    {name: DEFAULTS[name] for name in ("alpha1", "alpha2")},
    requirements=MODEL_EXISTS,
)


def data_exponent_law(settings: Settings) -> Check:
    """One point of the diagram. Its phase, and the borders that are drawn, come from the derived law."""
    phases, sparsity = derive_phases(), Fraction(settings["alpha1"])
    if 0 < abs(sparsity) < CROSSOVER or settings.evaluate(phases.dense_exponent) > STEEPEST:
        return out_of_reach("α₁ is within 1/3 of the border, or the loss is too steep for the sizes that can be run")
    other = phases.dense_exponent if sparsity > 0 else phases.sparse_exponent
    point = at_point(settings, sparsity, settings["alpha2"])
    slowing = sympy.cancel(phases.dense_exponent / phases.sparse_exponent)  # the slower of the two laws rules
    return replace(
        _data_law(point, f"α₁ = {float(sparsity):g}, α₂ = {float(settings['alpha2']):g}"),
        prediction=D ** (-phases.dense_exponent / sympy.Max(slowing, 1)),
        rivals={"the law of the other phase": D**-other} if sparsity > -1 else {},
        tolerance=DIAGRAM_TOLERANCE,
        falling=True,
        quantity="exponent of the Bayes loss in D",
        symbol=r"\alpha_D",
        y_label="Bayes loss",
        derivation=phases.steps,
    )


PHASE_DIAGRAM = Claim(
    "sparse.phase-diagram",
    data_exponent_law,
    "The Bayes loss falls with data as fast as with width where α₁ ≤ 0, and α₁ + 1 times more slowly where α₁ > 0.",
    PAPER,
    {name: DEFAULTS[name] for name in ("alpha1", "alpha2")},
    requirements=MODEL_EXISTS,
    grid={"alpha1": ["-1", "-1/2", "1/2", "1", "2"], "alpha2": ["-3/2", "-1/2", "3/10", "1"]},
)
