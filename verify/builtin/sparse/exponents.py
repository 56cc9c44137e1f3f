"""The two-exponent law: loss falls as N^-α_N with width, and more slowly, as D^-α_D, with sparse data."""

import math
from functools import partial
from typing import Any

import sympy

from slopecheck.numerics.sparse import experiments
from slopecheck.theory.general.asymptotics.derivation import Step
from slopecheck.theory.sparse import exact, laws
from slopecheck.theory.sparse.model import D, N, variance_when_active_model
from slopecheck.verify import FiniteSize, PowerLaw, Settings, Sweep
from slopecheck.verify.builtin.sparse.scales import LOSS_DECADES
from slopecheck.verify.builtin.sparse.setup import (
    IS_SPARSE,
    REACH,
    coordinates,
    data_sizes,
    exact_value,
    largest_size,
    simulated_model,
    spaced_sizes,
    sparse_claim,
)

TOLERANCE = 0.02
PREFACTOR_TOLERANCE = 0.05
MISREADING = "the variances read as those of an active coordinate"
SYMMETRY = "α_D = α_N"
EQUIVALENT_ERROR = (1.0, 2.0)  # Nκ misses the mean by a series in 1/N
WIDTH_OVER_DATA = 16
SMALLEST_WIDTH = 8
FEWEST_TRIALS = 8
DRAWN_TOGETHER = 512  # features or samples, in one trial

_power_law = partial(PowerLaw, tolerance=TOLERANCE, prefactor_tolerance=PREFACTOR_TOLERANCE)


def _finite_size(quantity: Any, settings: Settings, **kind: Any) -> FiniteSize:
    return FiniteSize(
        exact_value(quantity, settings), limit=exact_value(quantity, settings, math.inf), reach=REACH, **kind
    )


def _widths(settings: Settings, name: str, most: float = math.inf) -> list[int]:
    chosen = min(settings.by_profile(quick=512, full=1024), coordinates(settings) / 4, most)
    largest = largest_size(settings, name, chosen)
    return spaced_sizes(min(SMALLEST_WIDTH, largest / 8), largest, settings.by_profile(quick=7, full=8))


def _projection_sweep(experiment: Any, sizes: list[int], settings: Settings, name: str, **arguments: Any) -> Sweep:
    """The noise of one draw falls as 1/size. A trial is the mean of several, and the middle sizes count most."""
    effort = settings.by_profile(quick=1, full=4)
    trials = [max(FEWEST_TRIALS, round(effort * min(96, 4200 / size))) for size in sizes]
    return Sweep(
        experiment, sizes, trials, {"model": simulated_model(settings), "work": DRAWN_TOGETHER, **arguments}, name
    )


def width_law(settings: Settings) -> PowerLaw:
    derived, sizes = laws.derive_capacity_loss(), _widths(settings, "N")
    return _power_law(
        derived.law.leading,
        _projection_sweep(experiments.mean_capacity_loss, sizes, settings, "best readout"),
        _finite_size(exact.capacity_loss, settings, kind="approximation", order=EQUIVALENT_ERROR),
        rivals={MISREADING: laws.derive_capacity_loss(variance_when_active_model()).law.leading}
        | ({SYMMETRY: N ** laws.derive_unseen_loss().law.exponent} if settings["alpha1"] > 0 else {}),
        variable=N,
        falling=True,
        quantity="exponent α_N of the loss in N",
        symbol=r"\alpha_N",
        y_label="loss of the best readout",
        derivation=derived.steps,
    )


def _coverage_sweep(experiment: Any, settings: Settings, name: str) -> Sweep:
    sizes = data_sizes(
        settings, settings.by_profile(quick=2**15, full=2**20), settings.by_profile(quick=512, full=16384), 10
    )
    return Sweep(experiment, sizes, settings.by_profile(quick=96, full=192), {"model": simulated_model(settings)}, name)


def data_law(settings: Settings) -> PowerLaw:
    derived = laws.derive_unseen_loss()
    return _power_law(
        derived.law.leading,
        _coverage_sweep(experiments.unseen_loss, settings, "unseen loss"),
        _finite_size(exact.unseen_loss, settings),
        rivals={
            SYMMETRY: D ** laws.derive_capacity_loss().law.exponent,
            MISREADING: laws.derive_unseen_loss(variance_when_active_model()).law.leading,
        },
        variable=D,
        falling=True,
        quantity="exponent α_D of the loss in D",
        symbol=r"\alpha_D",
        y_label="unseen loss",
        derivation=derived.steps,
    )


def seen_count_law(settings: Settings) -> PowerLaw:
    derived = laws.derive_seen_count()
    return _power_law(
        derived.law.leading,
        _coverage_sweep(experiments.seen_count, settings, "seen count"),
        _finite_size(exact.seen_count, settings),
        rivals={"each sample shows a new coordinate": D},
        variable=D,
        quantity="exponent of K(D)",
        symbol=r"1/(\alpha_1 + 1)",
        y_label="number of coordinates seen",
        derivation=derived.steps,
    )


def dense_law(settings: Settings) -> PowerLaw:
    """Dense samples are a random projection of the coordinates, as features are, so D takes N's place in Nκ."""
    given = settings.size("N") if "N" in settings else math.inf
    precise = 10 ** min(LOSS_DECADES / simulated_model(settings).variance_decay, 9)
    sizes = _widths(settings, "D", min(given / 4, 512, precise))
    width = given if "N" in settings else WIDTH_OVER_DATA * sizes[-1]
    projection_loss, derived = exact_value(exact.capacity_loss, settings), laws.derive_capacity_loss()
    prediction = derived.law.leading.subs(N, D)
    trained = sympy.Eq(sympy.Function("L")(N, D), laws.L_N(D) * (N - 1) / (N - D - 1), evaluate=False)
    return _power_law(
        prediction,
        _projection_sweep(experiments.mean_dense_student_loss, sizes, settings, "dense student", N=width),
        FiniteSize(
            lambda size: projection_loss(size) * (width - 1) / (width - size - 1),
            kind="approximation",
            order=EQUIVALENT_ERROR,
            limit=exact_value(exact.capacity_loss, settings, math.inf),
            reach=REACH,
        ),
        rivals={"the sparse α_D": D ** laws.derive_unseen_loss().law.exponent} if settings["alpha1"] > 0 else {},
        variable=D,
        falling=True,
        quantity="exponent α_D on dense data",
        symbol=r"\alpha_D^{\mathrm{dense}}",
        y_label="loss of the trained student",
        derivation=(
            Step("Dense samples", trained, "D Gaussian samples leave what D random features do, as L_N of D."),
            Step("Leading term", derived.law.statement(laws.L_N(N)).subs(N, D), "The limit of large N."),
        ),
        notes=(f"The student has N = {width} features.",),
    )


ALPHA_N = sparse_claim(
    "alpha-n",
    width_law,
    "With unlimited data, the loss of the best readout of N random features falls as a power of N that the "
    "variances alone decide.",
    "N",
)
ALPHA_D = sparse_claim(
    "alpha-d",
    data_law,
    "With unlimited width, the loss is that of the coordinates which no sample has activated. It falls as a power "
    "of D that sparsity slows.",
    "D",
    IS_SPARSE,
)
SEEN_COUNT = sparse_claim(
    "seen-count",
    seen_count_law,
    "The number of coordinates that are active in at least one of D samples grows as a power of D below one.",
    "D",
    IS_SPARSE,
)
DENSE_CONTROL = sparse_claim(
    "dense-control",
    dense_law,
    "On Gaussian data with the same variances, a trained student's loss falls as fast with data as with width.",
    "ND",
    N >= 16,
    N >= 2 * D,
)
