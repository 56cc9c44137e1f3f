"""Gradient descent and Nesterov's method converge up to a step that the sample's own spectrum sets."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import sympy

from slopecheck.numerics.sparse import training
from slopecheck.numerics.sparse.model import Floats
from slopecheck.theory.sparse.descent import Descent, beta, derive_gd_stability, derive_nesterov_stability, h
from slopecheck.theory.sparse.descent_path import derive_descent_path, t
from slopecheck.theory.sparse.model import FINITE_VARIANCE, alpha1
from slopecheck.verify import (
    Claim,
    Data,
    Finding,
    Link,
    Plot,
    RivalResult,
    Settings,
    Study,
    Sweep,
    Verdict,
    as_link,
    as_rival,
    check_value,
    finding_from,
    judge_rivals,
    series,
)
from slopecheck.verify.builtin.sparse.descent.setup import GROWTH, SMALL_SAMPLE, SPIKY_DEFAULTS, counted_link
from slopecheck.verify.builtin.sparse.setup import IS_SPARSE, PAPER, coordinates, simulated_model

MOMENTA = {"GD": 0.0, "Nesterov": 0.9}
SIZES = (SMALL_SAMPLE // 4, SMALL_SAMPLE // 2, SMALL_SAMPLE)
SPIKE = 4.0  # times the population's largest eigenvalue, which is 1
TOLERANCE = 0.02
RATE_TOLERANCE = 0.05
PATH_TOLERANCE = 1e-7  # of the solution's norm
ARRIVED = 1e-8
ORDINARY, SPIKED = "ordinary samples", "samples with a spike"


def _theory(method: str) -> Descent:
    return derive_nesterov_stability() if MOMENTA[method] else derive_gd_stability()


@cache
def _path() -> Any:
    return sympy.lambdify((h, beta, t), derive_descent_path().result, "numpy")


@dataclass(frozen=True)
class MethodRuns:
    """One method's runs on every sample, one a row."""

    data: Data
    method: str

    def shared(self, output: str) -> Floats:
        return np.concatenate([trials[output] for trials in self.data.values()])

    def __getitem__(self, output: str) -> Floats:
        return self.shared(f"{self.method} {output}")

    @property
    def scaled_eigenvalues(self) -> Floats:
        """h = ηλ at the step that was run."""
        return self["step"][:, None] * self.shared("eigenvalues")

    def threshold(self, predicted: float) -> Verdict:
        return check_value(self["critical step"] * self.shared("eigenvalues")[:, 0], predicted, TOLERANCE)

    def closed_form(self) -> Floats:
        """The distance from the minimum-norm solution at each checkpoint."""
        with np.errstate(over="ignore", invalid="ignore"):
            left = _path()(
                self.scaled_eigenvalues[..., None] + 0j, MOMENTA[self.method], np.array(training.CHECKPOINTS)
            )
            return np.asarray(np.sqrt((self.shared("shares")[..., None] * np.abs(left) ** 2).sum(1)))

    def rate_link(self, scale: float) -> Link:
        """Measured over predicted fall of the log distance a step, on the runs that had time to show it."""
        name, timed = f"{self.method}: rate of convergence", self["rate"] > 0
        if timed.sum() < 8:
            return Link(name=name, status="undecided", detail="Too few runs converge in time to show a rate.")
        rate = _theory(self.method).rate.subs(beta, MOMENTA[self.method])
        ends = [(row[row > 0].min(), row.max()) for row in self.scaled_eigenvalues[timed]]
        slowest = [max(float(rate.subs(h, end).doit()) for end in pair) for pair in ends]
        # The median, since a run whose slowest eigenvector starts near zero shows a faster one all through.
        verdict = check_value(self["rate"][timed] / -np.log(slowest), scale, RATE_TOLERANCE, statistic="median")
        return as_link(name, verdict, f"Measured over predicted rate, on {timed.sum()} runs. {verdict.reason}")

    def links(self) -> list[Link]:
        closed, measured, above = self.closed_form(), self["distances"], self["diverges above"]
        due, steps = closed[:, -1] < ARRIVED / 10, training.CHECKPOINTS[-1]
        gaps = np.abs(measured - closed).max(1)
        return [
            counted_link(
                f"{self.method}: minimum norm below the threshold",
                int((measured[due, -1] < ARRIVED).sum()),
                int(due.sum()),
                f"runs that the closed form finishes in {steps} steps end within {ARRIVED:g} of that solution",
            ),
            counted_link(
                f"{self.method}: divergence above it",
                int(above.sum()),
                len(above),
                f"runs diverge at {training.ABOVE:g} times the critical step",
            ),
            counted_link(
                f"{self.method}: closed-form path",
                int((gaps < PATH_TOLERANCE).sum()),
                len(gaps),
                f"iterated paths follow it, and the largest gap is {gaps.max():.1g} of the solution's norm",
            ),
        ]


def _rivals(runs: MethodRuns, verdict: Verdict) -> list[RivalResult]:
    momentum, threshold = MOMENTA[runs.method], verdict.predicted
    others = {"Nesterov has GD's threshold": 2.0, "Nesterov has the heavy ball's, 2 + 2β": 2 + 2 * momentum}
    rivals = [
        *judge_rivals(verdict, nearby=f"{runs.method}'s threshold"),
        *judge_rivals(verdict, others if momentum else {}),
    ]
    if SPIKED in runs.data:
        found = check_value(runs.data[SPIKED][f"{runs.method} critical step"], threshold, TOLERANCE)
        name = f"the population's spectrum sets {runs.method}'s threshold"
        detail = f"The critical step, on samples with a spike. {found.reason}"
        rivals.append(as_rival(name, found, detail))
    return rivals


def _plots(methods: list[MethodRuns], thresholds: list[float]) -> list[Plot]:
    largest, critical, paths = methods[0].shared("eigenvalues")[:, 0], [], []
    ends, steps = np.array([largest.min(), largest.max()]), np.array(training.CHECKPOINTS)
    for group, (runs, threshold) in enumerate(zip(methods, thresholds, strict=True)):
        critical.append(series(runs.method, largest, runs["critical step"], group=group))
        critical.append(series(f"{threshold:.4g}/λ_max", ends, threshold / ends, style="line", group=group))
        closed = runs.closed_form()[-1]
        shown = closed > 1e-13
        paths.append(series(f"{runs.method}, iterated", steps[shown], runs["distances"][-1, shown], group=group))
        paths.append(series("closed form", steps[shown], closed[shown], style="line", group=group))
    critical.append(series("GD, by the population", ends, [thresholds[0]] * 2, style="dotted"))
    return [
        Plot(
            caption="The step at which real runs begin to diverge, on each sample.",
            x_label="largest eigenvalue of the sample",
            y_label="critical step",
            series=tuple(critical),
        ),
        Plot(
            caption=f"Runs on the last sample, at {training.BELOW:g} times each method's critical step.",
            x_label="steps",
            y_label="distance from minimum norm",
            series=tuple(paths),
        ),
    ]


def _decide(data: Data, predicted: Mapping[str, float]) -> Finding:
    methods = [MethodRuns(data, method) for method in MOMENTA]
    verdicts = [runs.threshold(predicted[f"threshold of {runs.method}"]) for runs in methods]
    links, rivals = [], []
    for runs, verdict in zip(methods, verdicts, strict=True):
        links += [as_link(f"{runs.method}: threshold", verdict), runs.rate_link(predicted["rate"]), *runs.links()]
        rivals += _rivals(runs, verdict)
    steps = [replace(step, name=f"{method}: {step.name}") for method in MOMENTA for step in _theory(method).steps]
    notes = [f"The student has N = {training.WIDTH} linear features, and Nesterov's momentum is {MOMENTA['Nesterov']}."]
    if SPIKED not in data:
        notes.append("No sample can spike at these parameters, so the population's spectrum is not tried as a rival.")
    return finding_from(
        verdicts[0],
        quantity="critical step of GD times the largest eigenvalue",
        symbol=r"\eta_c \lambda_{\max}",
        latex=rf"\eta_c \lambda_{{\max}} = {verdicts[0].predicted:g}",
        links=links,
        rivals=rivals,
        derivation=(*steps, *derive_descent_path().steps),
        plots=_plots(methods, [verdict.predicted for verdict in verdicts]),
        notes=notes,
    )


def stability_study(settings: Settings) -> Study:
    kinds: dict[str, float | None] = {ORDINARY: None}
    growth = settings.evaluate(GROWTH)
    if growth > 0 and growth * math.log(coordinates(settings)) > math.log(SPIKE * SIZES[-1]):
        kinds[SPIKED] = SPIKE
    arguments = {"model": simulated_model(settings), "momenta": MOMENTA}
    trials = settings.by_profile(quick=12, full=48) // len(kinds)
    return Study(
        [Sweep(training.stability, SIZES, trials, arguments | {"spike": spike}, name) for name, spike in kinds.items()],
        _decide,
        exponents={"rate": 1.0},
        prefactors={
            f"threshold of {method}": float(_theory(method).threshold.subs(beta, momentum))
            for method, momentum in MOMENTA.items()
        },
    )


GD_STABILITY = Claim(
    "sparse.gd-stability",
    stability_study,
    "Full-batch gradient descent and Nesterov's method each reach the minimum-norm solution, at a known rate, when "
    "the step is below a threshold, and diverge above it. The largest eigenvalue of the sample sets that threshold, "
    "and the population's does not.",
    PAPER,
    SPIKY_DEFAULTS,
    (IS_SPARSE, FINITE_VARIANCE),
    (alpha1 >= -1,),
)
