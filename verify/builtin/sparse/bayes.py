"""Claims about the Bayes loss, the lowest that any learner can reach on sparse samples."""

import math
from dataclasses import replace
from typing import Any

import sympy

from slopecheck.numerics.sparse import experiments
from slopecheck.theory.general.asymptotics.derivation import Step
from slopecheck.theory.sparse import laws
from slopecheck.theory.sparse.model import D, variance_when_active_model
from slopecheck.verify import ExponentGap, FiniteSize, PowerLaw, Settings, Study, Sweep, unmeasured
from slopecheck.verify.builtin.sparse.exponents import MISREADING, SYMMETRY, TOLERANCE, data_law, width_law
from slopecheck.verify.builtin.sparse.setup import (
    IS_SPARSE,
    PAPER,
    coordinates,
    data_sizes,
    simulated_model,
    spaced_sizes,
    sparse_claim,
)

GAP_TOLERANCE = 0.15
GAP_PREFACTOR_TOLERANCE = 0.1
MOST_ROWS = 1e18
MOST_SEEN = 1e6  # coordinates, in a sweep that the advice may ask for
SIZES = 8
SEEN_A_SAMPLE = 0.5  # K/D; above this, confounded coordinates form large clusters and not pairs
SHORTEST_RANGE = 32
SHARE_PAST_M = 0.005


def _onset(settings: Settings) -> float:
    """log10 of the D beyond which samples outnumber the coordinates that they show. Small α1 puts it far out."""
    seen = laws.derive_seen_count().law
    return math.log10(settings.evaluate(seen.prefactor) / SEEN_A_SAMPLE) / settings.evaluate(1 - seen.exponent)


def _sizes_past_onset(settings: Settings, seen: int) -> list[int] | None:
    """Sizes at which the excess comes from pairs, or None if too few of those can be simulated."""
    reach = seen * min(32, max(1, 1 / float(settings["alpha1"]) ** 3)) * settings.by_profile(quick=1, full=8)
    sizes = data_sizes(settings, min(reach, 2**18), settings.by_profile(quick=128, full=1024), SIZES, MOST_ROWS)
    # The excess is derived for M = ∞. Coordinates past M hold a share (j/M)^a of it, when samples reach j.
    a, b = float(settings["alpha1"] + settings["alpha2"] + 1), float(settings["alpha1"] + 1)
    log_largest = min(math.log10(sizes[-1]), b * (math.log10(coordinates(settings)) + math.log10(SHARE_PAST_M) / a))
    if log_largest - math.log10(SHORTEST_RANGE) < _onset(settings):
        return None
    largest = 10**log_largest
    return spaced_sizes(max(min(sizes[0], largest / SHORTEST_RANGE), 10 ** _onset(settings)), largest, SIZES)


def _gap_orders(settings: Settings) -> tuple[float, float]:
    """How the Bayes loss's excess falls with D, and how the next term does beside it."""
    law = laws.derive_bayes_gap().law
    return -settings.evaluate(law.exponent), -settings.evaluate(law.correction_exponent)


def _bayes_law(settings: Settings) -> PowerLaw:
    """α_D on the Bayes loss or, where that is still far from its limit at any size in reach, on the unseen loss."""
    unseen, sizes = data_law(settings), _sizes_past_onset(settings, 2**13)
    if sizes is None or math.isfinite(coordinates(settings)):
        return unseen
    first, second = _gap_orders(settings)
    excess, bound = settings.evaluate(laws.derive_bayes_gap().law.prefactor), unseen.exact
    assert isinstance(bound, FiniteSize)
    return replace(
        unseen,
        sweep=Sweep(experiments.bayes_loss, sizes, 96, {"model": simulated_model(settings)}, "Bayes loss"),
        exact=replace(
            bound,
            value=lambda size: bound.value(size) * (1 + excess * float(size) ** -first),
            kind="approximation",
            order=first + second,
        ),
        y_label="Bayes loss",
    )


def _predicted_gap(*model: Any) -> Any:
    return sympy.factor(laws.derive_unseen_loss(*model).law.exponent - laws.derive_capacity_loss(*model).law.exponent)


def asymmetry(settings: Settings) -> ExponentGap:
    over_data = _bayes_law(settings)
    return ExponentGap(
        over_data,
        width_law(settings),
        _predicted_gap(),
        rivals={SYMMETRY: 0, MISREADING: _predicted_gap(variance_when_active_model())},
        tolerance=TOLERANCE,
        quantity="gap between exponents α_N − α_D",
        symbol=r"\alpha_N - \alpha_D",
        derivation=(
            laws.derive_capacity_loss().steps[-1],
            laws.derive_unseen_loss().steps[-1],
            Step("Their gap", sympy.Eq(laws.alpha_N - laws.alpha_D, _predicted_gap(), evaluate=False)),
        ),
        notes=(f"α_D is measured on the {over_data.y_label}. The sweep over N is the one of sparse.alpha-n.",),
    )


def _out_of_reach(settings: Settings) -> Study:
    needed = math.ceil(_onset(settings) + math.log10(SHORTEST_RANGE))
    advice = f"Run it with --set M=inf --set D=1e{needed}, so that the sweep goes far enough."
    if needed * settings.evaluate(laws.derive_seen_count().law.exponent) > math.log10(MOST_SEEN):
        advice = "No size that can be run is large enough. The law sets in earlier with --set alpha1=1 --set M=inf."
    return unmeasured(
        f"Nothing was measured: the law sets in near D = 1e{math.ceil(_onset(settings))}, where samples come "
        "to outnumber the coordinates seen, and the sweep cannot go far enough past that.",
        advice,
        predicted=settings.evaluate(laws.derive_bayes_gap().law.exponent),
        derivation=laws.derive_bayes_gap().steps,
    )


def bayes_gap_law(settings: Settings) -> PowerLaw | Study:
    derived, sizes = laws.derive_bayes_gap(), _sizes_past_onset(settings, 2**12)
    if sizes is None:
        return _out_of_reach(settings)
    # A slow correction is hard to tell from the exponent, so small α1 gets more trials where they are cheap.
    most = min(8, max(1, 1 / float(settings["alpha1"]) ** 3))
    trials = [round(settings.by_profile(quick=48, full=192) * min(most, (sizes[-1] / size) ** 0.5)) for size in sizes]
    return PowerLaw(
        derived.law.leading,
        Sweep(experiments.bayes_gap, sizes, trials, {"model": simulated_model(settings)}, "Bayes gap"),
        rivals={"the excess falls as 1/D": 1 / D, "the excess never closes": sympy.S.One},
        tolerance=GAP_TOLERANCE,
        prefactor_tolerance=GAP_PREFACTOR_TOLERANCE,
        correction=_gap_orders(settings)[1],
        variable=D,
        quantity="exponent of the Bayes gap",
        symbol=r"-\alpha_1/(\alpha_1 + 1)",
        y_label="relative excess of the Bayes loss",
        derivation=derived.steps,
    )


ASYMMETRY = sparse_claim(
    "asymmetry",
    asymmetry,
    "On sparse data the best possible loss falls more slowly with data than with width.",
    "ND",
    IS_SPARSE,
)
BAYES_GAP = sparse_claim(
    "bayes-gap",
    bayes_gap_law,
    "The unseen loss is only a lower bound on the Bayes loss, since rare coordinates that appear together cannot be "
    "told apart. The relative excess vanishes as a power of D.",
    "D",
    IS_SPARSE,
    source="Derived here, for the model of " + PAPER,
)
