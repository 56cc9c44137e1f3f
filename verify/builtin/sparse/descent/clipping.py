"""Clipping the gradient bounds the training loss on the samples where plain descent diverges."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import sympy

from slopecheck.numerics.sparse import training
from slopecheck.numerics.sparse.model import Floats
from slopecheck.theory.sparse.clipping import c, derive_clipping_bound, first_loss, k
from slopecheck.theory.sparse.descent import lambda_max
from slopecheck.theory.sparse.model import eta
from slopecheck.verify import (
    Data,
    Finding,
    Plot,
    RivalResult,
    Settings,
    Study,
    Sweep,
    Trials,
    as_rival,
    check_value,
    finding_from,
    judge_rivals,
    series,
)
from slopecheck.verify.builtin.sparse.descent.setup import SMALL_SAMPLE, counted_link, spike_claim, stable_limit
from slopecheck.verify.builtin.sparse.setup import PAPER, simulated_model

LONGEST_STEPS = (0.1, 1.0, 10.0, 100.0, 1000.0)  # ηc, beside a teacher whose weights are about 1
LONG = 50.0  # with steps this long, the first loss is a negligible part of the bound
GROUP = 96
TOLERANCE = 0.02
ROUNDING = 1e-9
SHOWN = 400
SWEEP = "clipped runs"


@cache
def _bound() -> Any:
    return sympy.lambdify((eta, c, lambda_max, k, first_loss), derive_clipping_bound().result, "numpy")


def _bounds(trials: Trials, step: float) -> Floats:
    spectrum = trials["largest eigenvalue"], trials["large eigenvalues"]
    return np.asarray(_bound()(step, trials.sizes[:, None], *spectrum, trials["first loss"]))


def _plots(trials: Trials, bounds: Floats) -> list[Plot]:
    middle = len(bounds) // 2
    steps, ceiling = np.arange(1, trials["plain history"].shape[1] + 1), bounds[middle, 0]
    shown = trials["plain history"][middle] < 1e4 * ceiling
    histories = (
        series("unclipped", steps[shown], trials["plain history"][middle, shown], style="line"),
        series("clipped", steps, trials["clipped history"][middle], style="line"),
        series("bound", steps[[0, -1]], [ceiling] * 2, style="dashed"),
    )
    every, ends = slice(None, None, bounds.size // SHOWN + 1), [bounds.min(), bounds.max()]
    highest = (
        series("clipped runs", bounds.ravel()[every], trials["clipped highest loss"].ravel()[every]),
        series("bound", ends, ends, style="dashed"),
    )
    return [
        Plot(
            caption=f"One sample with a spike, at the clipping norm c = {trials.sizes[middle]:g}.",
            x_label="steps",
            y_label="training loss",
            series=histories,
        ),
        Plot(
            caption="The highest loss of a run against its bound, over all the clipping norms.",
            x_label="bound",
            y_label="highest training loss",
            series=highest,
        ),
    ]


def _decide(step: float, data: Data, predicted: Mapping[str, float]) -> Finding:
    trials, scale = data[SWEEP], predicted["bound"]
    bounds, unstable = _bounds(trials, step), trials["large eigenvalues"] > 0
    share, escaped = trials["clipped highest loss"] / bounds, trials["plain highest loss"] > scale * bounds
    total, under = int(unstable.sum()), int((share[unstable] <= scale * (1 + ROUNDING)).sum())
    link = counted_link("the bound", under, total, "clipped runs on unstable samples stay under it at every step")
    common = {"links": [link], "plots": _plots(trials, bounds)}
    # Several unstable eigenvectors share one clipped step, so they cannot all reach their own bounds.
    sharp = (trials["large eigenvalues"] == 1) & (step * trials.sizes[:, None] > LONG)
    if (groups := int(sharp.sum()) // GROUP) < 3:
        reason = "Too few samples have exactly one unstable eigenvalue to show that the bound is reached."
        return Finding.model_validate(
            {"status": "inconclusive", "reason": reason, "advice": "Lower the step, as with --set eta=1/4.", **common}
        )
    verdict = check_value(share[sharp][: groups * GROUP].reshape(groups, GROUP).max(1), scale, TOLERANCE)
    settled = check_value((trials["clipped last loss"] / bounds)[sharp], 0, TOLERANCE, absolute=True)
    rivals = [
        RivalResult(
            name="unclipped GD stays under it too",
            status="refuted" if escaped[unstable].any() else "supported",
            detail=f"{escaped[unstable].sum()} of {total} unclipped runs pass it within {training.RUN_STEPS} steps.",
        ),
        as_rival("clipping restores convergence", settled, f"The last loss, as a share of the bound. {settled.reason}"),
        *judge_rivals(verdict, nearby="bound"),
    ]
    return finding_from(
        verdict,
        quantity="highest loss as a share of the bound",
        symbol=r"\max L_t / B",
        latex=rf"L_t \leq B = {sympy.latex(derive_clipping_bound().result)}",
        rivals=rivals,
        notes=[
            f"Each sample has D = {SMALL_SAMPLE} rows and a spike, N is infinite, and the loss is half the mean "
            f"squared error. The share is the highest in each group of {GROUP} runs with one unstable eigenvalue and "
            f"ηc > {LONG:g}."
        ],
        **common,
    )


def clipping_study(settings: Settings) -> Study:
    step = float(settings["eta"])
    arguments = {"model": simulated_model(settings), "D": SMALL_SAMPLE, "step": step, "spike": stable_limit(settings)}
    trials = [settings.by_profile(quick=1, full=4) * (20 if length > LONG else 2) for length in LONGEST_STEPS]
    sweep = Sweep(training.clipped_runs, [length / step for length in LONGEST_STEPS], trials, arguments, SWEEP)
    return Study([sweep], partial(_decide, step), prefactors={"bound": 1.0}, derivation=derive_clipping_bound().steps)


GD_CLIPPING = spike_claim(
    "gd-clipping",
    clipping_study,
    "On samples where gradient descent diverges, clipping the gradient's norm keeps the training loss under a bound "
    "that the step, the clipping norm and the spike set. The bound is reached, and the loss does not settle.",
    source="The bound is derived here, for the model of " + PAPER,
)
