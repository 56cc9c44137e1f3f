"""With ReLU features, α_N still exceeds α_D on sparse data, by less than with linear features.

No closed form is known, so each exponent is an effective one: a trial's log-log slope over the sizes that are run.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import sympy

from slopecheck.numerics.sparse import relu
from slopecheck.numerics.sparse.model import Floats
from slopecheck.theory.general.asymptotics.derivation import Step, equation
from slopecheck.theory.sparse import laws
from slopecheck.theory.sparse.model import M, alpha1, alpha2
from slopecheck.verify import (
    Claim,
    Data,
    Finding,
    Link,
    Plot,
    RivalResult,
    Settings,
    SlopeFit,
    Study,
    Sweep,
    Verdict,
    as_link,
    check_difference,
    check_interval,
    check_ordering,
    check_value,
    judge_rivals,
    measured_series,
    summarise,
)
from slopecheck.verify.builtin.sparse.setup import (
    DEFAULTS,
    IS_SPARSE,
    MODEL_EXISTS,
    PAPER,
    coordinates,
    simulated_model,
    spaced_sizes,
)

TOLERANCE = 0.05  # of the linear gap, around each rival
CONTROL_TOLERANCE = 0.25
SMALLEST_LOSS = 1e-9  # the Gram matrices lose smaller ones to rounding
MOST_COORDINATES = 2**14
GROUPS = 8
SPARSE, DENSE, LINEAR = "ReLU, sparse", "ReLU, dense", "linear, sparse"


def _as_fit(verdict: Verdict, trials: int) -> SlopeFit:
    return SlopeFit(
        estimate=verdict.estimate, interval=verdict.interval, standard_error=None, straight_line=None, trials=trials
    )


def _against(gap: SlopeFit, predicted: float, tolerance: float) -> Verdict:
    return check_interval("gap", gap.estimate, gap.interval, predicted, tolerance, False, gap.trials)


@dataclass(frozen=True)
class Curves:
    """The loss curves of every sweep. `sizes` is by the sweep's name, which is a student and then N or D."""

    data: Data
    sizes: Mapping[str, list[int]]

    def losses(self, student: str, variable: str, method: str) -> Floats:
        return self.data[f"{student}, {variable}"]["value" if student == LINEAR else method]

    def exponents(self, student: str, variable: str, method: str) -> Floats:
        """One a trial."""
        sizes = np.log(self.sizes[f"{student}, {variable}"])
        return np.asarray(-np.polyfit(sizes, np.log(self.losses(student, variable, method)).T, 1)[0])

    def exponent(self, student: str, variable: str, method: str) -> SlopeFit:
        values = self.exponents(student, variable, method)
        return _as_fit(check_value(values, 1), len(values))

    def gap(self, student: str, method: str) -> SlopeFit:
        """α_N - α_D, from independent trials."""
        width, samples = (self.exponent(student, variable, method) for variable in "ND")
        return _as_fit(check_difference(width, samples, 1), samples.trials)

    def note(self, student: str, method: str) -> str:
        found = {f"α_{variable}": self.exponent(student, variable, method) for variable in "ND"}
        figures = [
            f"{name} = {each.estimate:.3f} [{each.interval[0]:.3f}, {each.interval[1]:.3f}]"
            for name, each in (found | {"gap": self.gap(student, method)}).items()
        ]
        return f"{student}{'' if student == LINEAR else f', {method}'}: {', '.join(figures)}."

    def plot(self, variable: str) -> Plot:
        drawn = []
        for group, student in enumerate((SPARSE, DENSE, LINEAR)):
            for method, style in zip(relu.METHODS[: 1 if student == LINEAR else 2], ("points", "dashed"), strict=False):
                losses = self.losses(student, variable, method)
                sizes = np.tile(self.sizes[f"{student}, {variable}"], len(losses))
                summary = summarise(sizes, losses.ravel(), statistic="log-mean")
                label = student if style == "points" else f"{student}, {method}"
                drawn.append(measured_series(label, summary, style=style, group=group))
        other = "D" if variable == "N" else "N"
        caption = f"Geometric mean of the loss at {other} = ∞, with 99% error bars. Points are minimum-norm fits."
        return Plot(caption=caption, x_label=variable, y_label="population loss", series=tuple(drawn))


def _shown(verdict: Verdict) -> str:
    return "[{:.5g}, {:.5g}]".format(*verdict.interval)


def _order_link(name: str, lower: SlopeFit, upper: SlopeFit, asymptotic: bool) -> Link:
    """An order of effective exponents refutes only where the control shows the sizes to be near the limit."""
    verdict = check_ordering([lower, upper])
    detail = f"The difference has the 99% interval {_shown(verdict)}."
    if verdict.status == "refuted" and not asymptotic:
        verdict = replace(verdict, status="inconclusive")
        detail += " But at these sizes the linear control is not near its own limit either."
    return as_link(name, verdict, detail).model_copy(update={"predicted": None})


def _steps() -> tuple[Step, ...]:
    theta, norm, other = sympy.Symbol("theta"), sympy.Symbol("r"), sympy.Symbol("r'")
    kernel = norm * other * (sympy.sin(theta) + (sympy.pi - theta) * sympy.cos(theta)) / (2 * sympy.pi)
    return (
        Step("The linear gap", equation(laws.alpha_N - laws.alpha_D, _linear_gap()), "No such form is known for ReLU."),
        Step(
            "Infinite width",
            equation(sympy.Function("k")(*sympy.symbols("x x'")), kernel),
            "The arc-cosine kernel, for inputs of these norms at the angle θ. It is used to measure, not to predict.",
        ),
    )


def _linear_gap() -> sympy.Expr:
    return sympy.factor(laws.derive_unseen_loss().law.exponent - laws.derive_capacity_loss().law.exponent)


def _decide(sizes: Mapping[str, list[int]], linear: float, design: str, data: Data, _: Mapping[str, float]) -> Finding:
    curves = Curves(data, sizes)
    control = curves.gap(LINEAR, "")
    asymptotic = _against(control, linear, CONTROL_TOLERANCE).status == "supported"
    links, rivals, verdicts = [], list[RivalResult](), list[Verdict]()
    for method in relu.METHODS:
        gaps, width, samples = curves.gap(SPARSE, method), *(curves.exponent(SPARSE, v, method) for v in "ND")
        links += [
            _order_link(f"{method}: α_N exceeds α_D", samples, width, asymptotic),
            _order_link(f"{method}: the linear gap at these sizes is larger", gaps, control, asymptotic),
            _order_link(f"{method}: the dense gap is smaller", curves.gap(DENSE, method), gaps, asymptotic),
        ]
        verdicts.append(_against(gaps, linear, TOLERANCE))
        wrong = {f"{method}: no gap": 0.0, f"{method}: the full linear gap": linear}
        rivals += judge_rivals(verdicts[-1], wrong)
    inside = all(verdict.interval[0] > 0 and verdict.interval[1] < linear for verdict in verdicts)
    return Finding(
        status="supported" if inside else "inconclusive",
        reason=f"The 99% interval of the gap, {_shown(verdicts[0])} by minimum norm, "
        f"{'lies' if inside else 'does not lie, for both fits,'} between 0 and the linear gap of {linear:.4g}.",
        advice="" if inside else "Use --profile full, or parameters at which the linear gap is wider.",
        quantity="gap between exponents α_N − α_D with ReLU",
        symbol=r"\alpha_N - \alpha_D",
        latex=rf"0 < \alpha_N - \alpha_D < {linear:.4g}",
        estimate=verdicts[0].estimate,
        interval=verdicts[0].interval,
        links=tuple(links),
        rivals=tuple(rivals),
        plots=(curves.plot("N"), curves.plot("D")),
        notes=(
            design,
            *(curves.note(student, method) for student in (SPARSE, DENSE) for method in relu.METHODS),
            curves.note(LINEAR, ""),
        ),
    )


def relu_study(settings: Settings) -> Study:
    given = coordinates(settings)
    count = settings.by_profile(quick=2048, full=4096) if math.isinf(given) else min(given, MOST_COORDINATES)
    model = replace(simulated_model(settings), M=count)
    deepest = SMALLEST_LOSS ** (-1 / max(model.variance_decay - 1, 1))
    widest = round(min(settings.by_profile(quick=256, full=512), count / 8, deepest))
    # The samples reach coordinate j near D = j^(α1+1). Few of them repeat at small α1, so the kernel is large there.
    reached = min(widest / 4, 46.0 * settings.by_profile(quick=1, full=1.4))
    most = min(max(reached**model.probability_decay, 2 * widest), 2**16)
    widths, samples = spaced_sizes(max(widest / 16, 2), widest, 5), spaced_sizes(most / 64, most, 7)
    # Nesterov's steps resolve the variance of the coordinate at half the largest width.
    doublings = max(10, round(math.log2((1 - relu.MOMENTUM) * (widest / 2) ** model.variance_decay)))
    fitted = {"doublings": doublings, "groups": GROUPS}
    plans: dict[str, tuple[Callable[..., Any], list[int], dict[str, Any]]] = {
        f"{SPARSE}, N": (relu.sparse_width_curves, widths, fitted),
        f"{SPARSE}, D": (relu.data_curves, samples, fitted | {"dense": False}),
        f"{DENSE}, N": (relu.dense_width_curves, widths, fitted),
        f"{DENSE}, D": (relu.data_curves, widths, fitted | {"dense": True}),
        f"{LINEAR}, N": (relu.linear_curve, widths, {"variable": "N"}),
        f"{LINEAR}, D": (relu.linear_curve, samples, {"variable": "D"}),
    }
    fewest, *more = settings.by_profile(quick=(8, 16, 36, 64), full=(16, 24, 56, 128))
    trials = dict(zip((f"{SPARSE}, N", f"{SPARSE}, D", f"{LINEAR}, D"), more, strict=True))
    sweeps = [
        Sweep(
            experiment,
            sizes[-1:],
            trials.get(name, fewest),
            {"model": model, "sizes": sizes, **arguments},
            name,
        )
        for name, (experiment, sizes, arguments) in plans.items()
    ]
    design = (
        f"The exponents are slopes over N = {widths[0]} to {widths[-1]} and D = {samples[0]} to {samples[-1]} (dense: "
        f"as N), at M = {count}. They are not limits. "
        f"Nesterov takes {2**doublings} steps with momentum {relu.MOMENTUM}."
    )
    sizes = {name: plan[1] for name, plan in plans.items()}
    return Study(sweeps, partial(_decide, sizes, settings.evaluate(_linear_gap()), design), derivation=_steps())


RELU = Claim(
    "sparse.relu",
    relu_study,
    "With ReLU features the loss on sparse data still falls faster with width than with data, whether the student "
    "is the minimum-norm fit or is trained by Nesterov's method. The gap is smaller than with linear features.",
    PAPER,
    DEFAULTS,
    # The last two leave a range of sizes between the smallest student and the end of the spectrum, or of float64.
    (IS_SPARSE, M >= 256, alpha1 + alpha2 <= 6),
    MODEL_EXISTS,
)
