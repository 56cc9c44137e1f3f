"""From the curves of training runs to the numbers and plots that the claims judge."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from slopecheck.numerics.sparse.model import Floats
from slopecheck.numerics.spectral.training import Recipe
from slopecheck.verify import Data, Finding, Plot, Series, Sweep, measured_series, series, summarise, withhold
from slopecheck.verify.builtin.spectral.contrasts import FORMS

LABELS = {"loss": "loss", "chi_net": "χ_net per target"} | {form: f"{form} χ_pos" for form in FORMS}
LEARNT = 2 / 3  # of the best model's gain
LEVEL_LOSS = 0.05  # the share of its gain that a model which has finished has still to make


@dataclass(frozen=True)
class Runs:
    """The runs of one width: for each quantity, a row a seed and a column a checkpoint."""

    curves: Mapping[str, Floats]
    recipe: Recipe

    def at(self, step: int, quantity: str) -> Floats:
        return self.curves[quantity][:, self.recipe.checkpoints.index(step)]

    def final(self, quantity: str) -> Floats:
        """The mean of the late measurements. One alone mostly shows where the last few steps happened to land."""
        return np.asarray(self.curves[quantity][:, -self.recipe.late :].mean(axis=1))

    @property
    def gain(self) -> float:
        """How far the loss ends below that of knowing only how often each target occurs."""
        return float((self.curves["entropy"] - self.final("loss")).mean())

    def has_finished(self, by: float) -> bool:
        """Whether the loss had stopped falling by that step."""
        step = max(step for step in self.recipe.checkpoints if step <= by)
        return bool((self.at(step, "loss") - self.final("loss")).mean() < LEVEL_LOSS * self.gain)


def by_width(data: Data, sweep: Sweep) -> dict[int, Runs]:
    trials, recipe = data[sweep.name], sweep.arguments["recipe"]
    return {
        int(width): Runs({name: values[trials.sizes == width] for name, values in trials.outputs.items()}, recipe)
        for width in np.unique(trials.sizes)
    }


def learners(runs: Mapping[int, Runs]) -> dict[int, Runs]:
    """The widths that are large enough to learn the task, judged by their losses alone.

    What a model cannot fit lies in the null space of its eNTK, so one that is far too small can end at a low χ_pos.
    """
    best = max(each.gain for each in runs.values())
    return {width: each for width, each in runs.items() if each.gain > LEARNT * best > 0}


def unless_unfinished(finding: Finding, runs: Runs, by: float) -> Finding:
    """What has not happened in a run that is still learning may yet happen."""
    if finding.status != "refuted" or runs.has_finished(by):
        return finding
    return withhold(finding, "The loss is still falling.", "Only a longer run could refute the claim.")


def finals(runs: Mapping[Any, Runs], label: str) -> list[str]:
    """Sentences with the mean final values."""
    return [
        f"The final {LABELS[name]} is "
        + ", ".join(f"{each.final(name).mean():.3g} {label.format(key)}" for key, each in runs.items())
        + "."
        for name in ("loss", *FORMS)
    ]


def _curve(label: str, runs: Runs, quantity: str, **options: Any) -> Series:
    steps, late = np.maximum(runs.recipe.checkpoints, 1), runs.recipe.late
    means = [*runs.curves[quantity][:, :-late].mean(axis=0), runs.final(quantity).mean()]
    return series(label, [*steps[:-late], steps[-late:].mean()], [m if m > 0 else math.nan for m in means], **options)


def curve_plot(runs: Mapping[str, Runs], quantity: str = "χ_pos") -> Plot:
    """Means over the seeds, with the late measurements as one point. χ_pos is drawn in both forms."""
    lines = []
    for group, (label, each) in enumerate(runs.items()):
        if quantity in LABELS:
            lines.append(_curve(label, each, quantity, style="joined"))
        else:
            styles = zip(FORMS, ("dashed", "joined"), strict=True)
            lines += [_curve(f"{label}, {form}", each, form, style=style, group=group) for form, style in styles]
    name = LABELS.get(quantity, quantity)
    caption = f"The {name} in training: the mean over the seeds, with the start drawn at step 1."
    return Plot(caption=caption, x_label="step", y_label=name, series=tuple(lines))


def position_plot(x_label: str, lines: Mapping[str, Mapping[float, Floats]]) -> Plot:
    """Each line's trials of the final χ_pos, by size."""
    positive = all((each > 0).all() for line in lines.values() for each in line.values())
    drawn = []
    for label, line in lines.items():
        sizes = np.concatenate([np.full(len(each), size) for size, each in line.items()])
        values = np.concatenate(list(line.values()))
        centres = summarise(sizes, values, statistic="log-mean" if positive else "mean")
        drawn.append(measured_series(label, centres, style="joined"))
    return Plot(
        caption="χ_pos at the end of training, with 99% error bars.",
        x_label=x_label,
        y_label="final χ_pos",
        y_scale="log" if positive else "linear",
        series=tuple(drawn),
    )
