"""Whether sparser data gives a steeper frontier: α_C at several α1, on each side of α2 = 2."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np
import sympy

from slopecheck.theory.sparse.frontier import derive_frontier, derive_frontier_trend
from slopecheck.theory.sparse.model import alpha1, alpha2
from slopecheck.verify import (
    Check,
    Claim,
    ComputeOptimal,
    Data,
    Finding,
    Plot,
    Settings,
    SlopeFit,
    Study,
    as_link,
    as_rival,
    check_ordering,
    series,
    unless_early,
    withhold,
)
from slopecheck.verify.builtin.sparse.scales import ADVICE, at_point, out_of_reach
from slopecheck.verify.builtin.sparse.setup import DEFAULTS, PAPER
from slopecheck.verify.builtin.sparse.student.frontier import SWEEP, Design, frontier_design, main_design

# A steep spectrum with small α1 leaves its loss to a few coordinates, and so reaches its limit late.
LINES = {"3/10": ("1", "2", "3"), "4": ("3/2", "5/2", "4")}
ANYWHERE = (-np.inf, np.inf)


@dataclass(frozen=True)
class Run:
    """The fixed-compute sweeps at one (α1, α2)."""

    label: str
    design: Design

    @property
    def settings(self) -> Settings:
        return self.design.layout.scales.settings

    def check(self, predicted: Mapping[str, float]) -> ComputeOptimal:
        return self.design.check("loss", -predicted[f"α_C at {self.label}"], quantity=f"exponent α_C at {self.label}")


def _rises(settings: Settings, at: Fraction | float) -> bool:
    return bool(at_point(settings, Fraction(1), at).substitute(derive_frontier_trend().rises))


def _run(settings: Settings) -> Run | None:
    label = f"α₁ = {float(settings['alpha1']):g}, α₂ = {float(settings['alpha2']):g}"
    if all(settings[name] == Fraction(DEFAULTS[name]) for name in ("alpha1", "alpha2")):
        design = main_design(settings)
    else:
        # The falling side has smaller steps to resolve, and noisier losses.
        effort = settings.by_profile(quick=70, full=300) * (1 if _rises(settings, settings["alpha2"]) else 2)
        design = frontier_design(settings, settings.by_profile(quick=260, full=600), effort, f"{SWEEP}, {label}")
    return Run(label, design) if design else None


def _plot(line: Sequence[Run], verdicts: Mapping[str, SlopeFit]) -> Plot:
    settings, fits = line[0].settings, [verdicts[run.label] for run in line]
    measured = [float(run.settings["alpha1"]) for run in line]
    grid = np.linspace(measured[0] / 2, measured[-1] + 0.5, 30)
    law = sympy.lambdify(alpha1, derive_frontier().alpha_C.subs(alpha2, sympy.Rational(settings["alpha2"])))
    low, high = np.array([fit.interval for fit in fits]).T
    drawn = (
        series("measured", measured, np.array([fit.estimate for fit in fits], dtype=float), low=low, high=high),
        series("derived", grid, law(grid), style="dashed"),
    )
    caption = f"α_C against sparsity at α₂ = {float(settings['alpha2']):g}, with 99% intervals."
    return Plot(caption=caption, x_label="α₁", y_label="α_C", series=drawn, x_scale="linear", y_scale="linear")


def _decide(lines: Sequence[Sequence[Run]], data: Data, predicted: Mapping[str, float]) -> Finding:
    runs = [run for line in lines for run in line]
    found = {run.label: run.check(predicted)(run.settings).judge(data, run.settings) for run in runs}
    slopes = {
        label: SlopeFit(
            estimate=each.estimate, interval=each.interval or ANYWHERE, standard_error=None, straight_line=None
        )
        for label, each in found.items()
    }
    links, rivals = [], []
    for line in lines:
        at = line[0].settings["alpha2"]
        fits = [slopes[run.label] for run in line]
        rises = _rises(line[0].settings, at)
        right, wrong = (check_ordering(order) for order in ((fits, fits[::-1]) if rises else (fits[::-1], fits)))
        links.append(as_link(f"α_C {'rises' if rises else 'falls'} with α₁ at α₂ = {float(at):g}", right))
        name = f"α_C always {'falls' if rises else 'rises'} with sparsity"
        rivals.append(as_rival(name, wrong))
    links += [as_link(f"α_C at {label}", finding) for label, finding in found.items()]
    last = found[runs[-1].label]
    finding = last.model_copy(
        update={
            "symbol": r"\alpha_C",
            "latex": rf"\partial \alpha_C / \partial \alpha_1 = {sympy.latex(derive_frontier_trend().derivative)}",
            "links": tuple(links),
            "rivals": (*reversed(rivals), *last.rivals),
            "plots": tuple(_plot(line, slopes) for line in lines),
            "notes": ("Each α_C comes from fixed-compute sweeps like those of sparse.frontier-loss, at M = ∞.",),
        }
    )
    if lost := [label for label, each in found.items() if each.links[0].status != "holds"]:
        return withhold(finding, f"At {lost[0]}, some curves have no minimum in their window.", ADVICE)
    return finding


def trend_study(settings: Settings) -> Check:
    """The given α2 takes the place of the built-in one on its own side."""
    given, lines = settings["alpha2"], []
    for built_in, sparsities in LINES.items():
        at = given if _rises(settings, given) == _rises(settings, Fraction(built_in)) else Fraction(built_in)
        line = [run for sparsity in sparsities if (run := _run(at_point(settings, Fraction(sparsity), at)))]
        if len(line) < len(sparsities):
            return out_of_reach()
        lines.append(line)
    runs = [run for line in lines for run in line]
    exponents = {f"α_C at {run.label}": run.settings.evaluate(derive_frontier().alpha_C) for run in runs}
    study = Study(
        [sweep for run in runs for sweep in run.check(exponents)(run.settings).sweeps()],
        partial(_decide, lines),
        exponents,
        derivation=derive_frontier_trend().steps,
    )
    return unless_early(
        study, next((f"at {run.label} {why}" for run in runs if (why := run.design.why_early)), ""), ADVICE
    )


FRONTIER_TREND = Claim(
    "sparse.frontier-trend",
    trend_study,
    "At fixed α₂, sparser data gives a steeper compute frontier only if α₂ < 2. Above that it gives a shallower one.",
    "Derived here, from the frontier of " + PAPER,
    {"alpha2": DEFAULTS["alpha2"]},
    assumptions=(alpha2 > -2, sympy.Ne(alpha2, 2)),
)
