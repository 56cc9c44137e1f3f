"""Where rare coordinates are large, fixed-step gradient descent fails with probability D^-ν."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from scipy.special import zeta

from slopecheck.numerics.sparse import spikes, training
from slopecheck.theory.sparse import exact, laws
from slopecheck.theory.sparse.descent import derive_gd_stability, derive_spike_probability
from slopecheck.theory.sparse.model import D, alpha1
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
    as_link,
    check_agreement,
    check_value,
    finding_from,
    measured_series,
    summarise,
    unmeasured,
)
from slopecheck.verify.builtin.sparse.descent.setup import GROWTH, SMALL_SAMPLE, counted_link, spike_claim, stable_limit
from slopecheck.verify.builtin.sparse.setup import coordinates, largest_size, simulated_model, spaced_sizes

TOLERANCE = 0.02
PREFACTOR_TOLERANCE = 0.05
MOST_ROWS, REACH = 1e200, 1e280
SHORTEST_RANGE = 5
PLAIN_SIZES = (4, 8, 16)
PLAIN_TOLERANCE = 0.1
VISIBLE = 1.5e-3  # the least probability that plain sampling measures well here
MARGIN = 0.005  # runs this near the threshold are too slow to show which way they go
PLAIN, WEIGHTED, RUNS = "plain sampling", "weighted sampling", "real runs"


def _one_spike(settings: Settings, eta: Fraction | float, M: float) -> Callable[[float], Any]:
    return partial(exact.spike_probability, settings["alpha1"], settings["alpha2"], eta, M=M, digits=15)


def _order(settings: Settings) -> float:
    """The other entries of a row lower the first spike by O(1/D), which can take in one more whole coordinate."""
    return min(1.0, 1 / settings.evaluate(GROWTH))


def _size_range(settings: Settings) -> tuple[float, float]:
    """From where the one-spike term is good to a few percent, down to a probability below 1e-8 (1e-12 in full)."""
    model, limit, growth = simulated_model(settings), stable_limit(settings), settings.evaluate(GROWTH)
    law = derive_spike_probability().law
    coupling = 32 * zeta(model.variance_decay) * model.alpha1 / growth / (limit - 1)
    log_smallest = max(math.log(max(SMALL_SAMPLE, coupling)), growth * math.log(200 * model.alpha1) - math.log(limit))
    log_odds = math.log(settings.evaluate(law.prefactor) / settings.by_profile(quick=9e-9, full=9e-13))
    log_largest = min(
        max(log_odds / -settings.evaluate(law.exponent), log_smallest + math.log(1000) / _order(settings)),
        growth * math.log(model.M / 4) - math.log(limit),
        math.log(MOST_ROWS),
    )
    return math.exp(log_smallest), largest_size(settings, "D", math.exp(log_largest))


def failure_law(settings: Settings) -> Check:
    smallest, largest = _size_range(settings)
    if largest < SHORTEST_RANGE * smallest:
        return unmeasured(
            f"At these parameters the law sets in near D = {smallest:.3g}, and the sweep must end too soon after.",
            f"Run it with --set M=inf --set D={2 * SHORTEST_RANGE * smallest:.0e}, so that the sweep goes far enough.",
        )
    derived, sizes = derive_spike_probability(), spaced_sizes(smallest, largest, settings.by_profile(quick=11, full=17))
    arguments = {"model": simulated_model(settings), "limit": stable_limit(settings)}
    return PowerLaw(
        derived.law.leading,
        Sweep(spikes.failure_probability, sizes, settings.by_profile(quick=48, full=256), arguments, "failures"),
        FiniteSize(
            _one_spike(settings, settings["eta"], coordinates(settings)),
            kind="lower-bound",
            order=_order(settings),
            reach=min(REACH, largest * 1e20 ** min(max(1.0, settings.evaluate(GROWTH)), 14)),
            limit=_one_spike(settings, settings["eta"], math.inf),
        ),
        rivals={"ν = α_D": D ** laws.derive_unseen_loss().law.exponent, "ν = α₁/g": D ** (-alpha1 / GROWTH)},
        tolerance=TOLERANCE,
        prefactor_tolerance=PREFACTOR_TOLERANCE,
        variable=D,
        falling=True,
        quantity="exponent ν of the chance that GD fails",
        symbol=r"\nu",
        y_label="probability of divergence",
        derivation=derived.steps,
        notes=("A sample fails if its own spectrum is unstable, whatever the cause. Here g = −α₂ − 1.",),
    )


def _compare_samplers(step: float, data: Data, predicted: Mapping[str, float]) -> Finding:
    sizes, plain, weighted = data[PLAIN].sizes, data[PLAIN]["value"], data[WEIGHTED]["value"]
    summary = summarise(sizes, weighted)
    # Pairing independent trials puts the noise of both samplers into one list.
    ratios = 1 + (plain - weighted) / summary.centre[np.searchsorted(summary.sizes, sizes)]
    agreement = check_agreement(sizes, ratios, lambda size: 1.0, PLAIN_TOLERANCE)
    detail = agreement.reason.replace("theory", "weighted sampling")
    return finding_from(
        check_value(ratios, 1, PLAIN_TOLERANCE),
        links=[as_link("at each size", agreement, detail)],
        plots=[
            Plot(
                caption=f"Both samplers at η = {step:g}, where failures are common enough to count.",
                x_label="D",
                y_label="probability of divergence",
                series=(
                    measured_series(PLAIN, summarise(sizes, plain)),
                    measured_series(WEIGHTED, summary, style="line"),
                ),
            )
        ],
    )


def sampler_check(settings: Settings) -> Study | None:
    """At η, or at a step where failures are neither too rare to count nor the rule. None if there is no such step."""
    threshold = float(derive_gd_stability().threshold)
    for step in (min(float(settings["eta"]), 1.0), 0.5, 1.0, 1.5, 1.9):
        chance = _one_spike(settings, step, coordinates(settings))
        if all(chance(size) >= VISIBLE for size in PLAIN_SIZES):
            arguments = {"model": simulated_model(settings), "limit": threshold / step}
            trials = settings.by_profile(quick=48, full=512)
            samplers = {PLAIN: spikes.failure_share, WEIGHTED: spikes.failure_probability}
            sweeps = [Sweep(sampler, PLAIN_SIZES, trials, arguments, name) for name, sampler in samplers.items()]
            return Study(sweeps, partial(_compare_samplers, step))
    return None


def _confirm_outcomes(step: float, data: Data, predicted: Mapping[str, float]) -> Finding:
    sharpness = step * data[RUNS]["largest eigenvalue"].ravel()
    diverged, distance = data[RUNS]["diverges"].ravel() > 0, sharpness / predicted["threshold"] - 1
    stable, unstable = diverged[distance < -MARGIN], diverged[distance > MARGIN]
    links = [
        counted_link("stable samples", int((~stable).sum()), len(stable), "runs end below their first loss"),
        counted_link("unstable samples", int(unstable.sum()), len(unstable), "runs diverge"),
    ]
    near = len(diverged) - len(stable) - len(unstable)
    return Finding(
        status="supported",
        reason=f"The spectrum foretells each run, apart from {near} within {MARGIN:.1%} of the threshold, not judged.",
        links=tuple(links),
    )


def outcome_check(settings: Settings) -> Study:
    """Spikes start far enough below the limit that about half of them pass it."""
    model, step = simulated_model(settings), float(settings["eta"])
    spike = stable_limit(settings) * 2 ** (-settings.evaluate(GROWTH) / model.alpha1)
    arguments = {"model": model, "step": step, "spike": spike}
    sweep = Sweep(training.outcomes, [SMALL_SAMPLE], settings.by_profile(quick=8, full=64), arguments, RUNS)
    threshold = float(derive_gd_stability().threshold)
    return Study([sweep], partial(_confirm_outcomes, step), prefactors={"threshold": threshold})


def failure_check(settings: Settings) -> AllOf:
    parts: dict[str, Check] = {"Law": failure_law(settings)}
    if samplers := sampler_check(settings):
        parts["Plain against weighted sampling"] = samplers
    return AllOf(parts | {"Real descent": outcome_check(settings)})


NU = spike_claim(
    "nu",
    failure_check,
    "Where rare coordinates have large amplitudes, one of them can make gradient descent diverge at a step that is "
    "safe for the population. The chance of that falls as a power of D.",
    # Beyond these, the sizes, indices or probabilities are out of numerical reach.
    alpha1 < 20 * GROWTH,
    GROWTH < 20,
    20 * GROWTH >= 1,
    D=None,
)
