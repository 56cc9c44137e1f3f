"""From the curves of training runs to the numbers and plots that the claims judge."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from slopecheck.numerics.sparse.model import Floats
from slopecheck.numerics.spectral.training import Recipe
from slopecheck.verify import (
    Finding,
    Link,
    Plot,
    Trials,
    Verdict,
    check_ordering,
    finding_from,
    measured_series,
    series,
    summarise,
)

LABELS = {"loss": "loss", "chi_net": "χ_net a target", "chi_pos": "χ_pos"}


@dataclass(frozen=True)
class Runs:
    """The runs of one width: for each quantity, a row a seed and a column a checkpoint."""

    curves: Mapping[str, Floats]
    recipe: Recipe

    def first(self, quantity: str) -> Floats:
        return self.curves[quantity][:, 0]

    def final(self, quantity: str) -> Floats:
        """The mean of the late measurements. One alone mostly shows where the last few steps happened to land."""
        return np.asarray(self.curves[quantity][:, -self.recipe.late :].mean(axis=1))


def by_width(trials: Trials, recipe: Recipe) -> dict[int, Runs]:
    return {
        int(width): Runs({name: values[trials.sizes == width] for name, values in trials.outputs.items()}, recipe)
        for width in np.unique(trials.sizes)
    }


def _positive(values: Sequence[Floats]) -> bool:
    return all((each > 0).all() for each in values)


def falling(values: Sequence[Floats]) -> Verdict:
    """Judge that each list of trials lies below the one before, in logarithms.

    A cross-batch χ_pos near zero can come out negative. Then the means are compared, as shares of the largest.
    """
    if _positive(values):
        return check_ordering(values[::-1], statistic="log-mean")
    scale = max(abs(float(each.mean())) for each in values) or 1.0
    return check_ordering([each / scale for each in values[::-1]])


def in_words(values: Mapping[Any, Floats], label: str = "{}") -> str:
    return ", ".join(f"{each.mean():.3g} {label.format(key)}" for key, each in values.items())


def order_finding(values: Sequence[Floats], quantity: str, figures: str, **fields: Any) -> Finding:
    """That the values are `falling`. An ordering has no predicted value and no tolerance, only a sign."""
    verdict, scale = falling(values), "in natural logarithms" if _positive(values) else "as a share of the largest"
    says = {"supported": "is above zero", "refuted": "is below zero", "inconclusive": "may have either sign"}
    low, high = verdict.interval
    reason = f"{figures} The {quantity}, {scale}, {says[verdict.status]}: its 99% interval is [{low:.3g}, {high:.3g}]."
    return finding_from(verdict, quantity=quantity, reason=reason, predicted=None, tolerance=None, **fields)


def condition(name: str, verdict: Verdict, detail: str) -> Link:
    """Something that the test needs, and that the claim does not say. Its failure cannot refute the claim."""
    return Link(name=name, status="holds" if verdict.status == "supported" else "undecided", detail=detail)


def curve_plot(runs: Mapping[str, Runs], quantity: str) -> Plot:
    """Means over the seeds, with the late measurements as one point. The start is drawn at step 1."""
    lines = []
    for label, each in runs.items():
        steps, late = np.maximum(each.recipe.checkpoints, 1), each.recipe.late
        means = [*each.curves[quantity][:, :-late].mean(axis=0), each.final(quantity).mean()]
        shown = [mean if mean > 0 else math.nan for mean in means]
        lines.append(series(label, [*steps[:-late], steps[-late:].mean()], shown, style="joined"))
    caption = f"{LABELS[quantity]} in training: the mean over the seeds, with the start drawn at step 1."
    return Plot(caption=caption.replace("loss", "Loss"), x_label="step", y_label=LABELS[quantity], series=tuple(lines))


def final_plot(runs: Mapping[int, Runs]) -> Plot:
    widths = np.concatenate([np.full(len(each.final("chi_pos")), width) for width, each in runs.items()])
    values = np.concatenate([each.final("chi_pos") for each in runs.values()])
    positive = bool((values > 0).all())
    centres = summarise(widths, values, statistic="log-mean" if positive else "mean")
    return Plot(
        caption="χ_pos at the end of training, with 99% error bars.",
        x_label="width",
        y_label="final χ_pos",
        y_scale="log" if positive else "linear",
        series=(measured_series("over the seeds", centres, style="joined"), series("one run", widths * 1.06, values)),
    )
