"""The solvable case: gradient descent on random features with a power-law spectrum."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import sympy

from slopecheck.numerics.spectral.random_features import trained_readout
from slopecheck.theory.general.asymptotics.derivation import Derivation
from slopecheck.theory.sparse.model import FINITE_VARIANCE, alpha1, alpha2
from slopecheck.theory.spectral import descent, exact
from slopecheck.theory.spectral.descent import t
from slopecheck.verify import Claim, FiniteSize, PowerLaw, Settings, Sweep
from slopecheck.verify.builtin.sparse.setup import REACH, spaced_sizes
from slopecheck.verify.builtin.spectral.setup import PAPER

TOLERANCE = 0.02
PREFACTOR_TOLERANCE = 0.05
COORDINATES = 48
FIRST_WIDTH = 512
FEWEST_STEPS, MOST_STEPS = 4, 2**14
DECAY = alpha1 + alpha2 + 2
NOTE = (
    f"The inputs have {COORDINATES} coordinates, and the exact value allows for that. It is that of infinitely many "
    "features; the model's width grows with the steps, so that the difference falls as a power of t."
)


def _sweep(settings: Settings) -> Sweep:
    """The last run learns about a fixed number of modes, which sets its width."""
    decay, step = settings.evaluate(DECAY), float(settings["eta"])
    largest = min(settings.by_profile(quick=12, full=16) ** decay, MOST_STEPS)
    sizes = spaced_sizes(min(FEWEST_STEPS, largest / 16), largest, 10)
    arguments = {"spectrum_decay": decay, "eta": step, "M": COORDINATES, "first_width": FIRST_WIDTH}
    return Sweep(trained_readout, sizes, settings.by_profile(quick=72, full=144), arguments, "random features")


def _law(derived: Derivation, exact_value: Callable[..., Any], settings: Settings, **fields: Any) -> PowerLaw:
    value = partial(exact_value, settings["alpha1"], settings["alpha2"], settings["eta"], digits=15)
    order = 1 / settings.evaluate(DECAY)
    return PowerLaw(
        derived.law.leading,
        _sweep(settings),
        FiniteSize(partial(value, M=COORDINATES), "approximation", order, REACH, partial(value, M=math.inf)),
        tolerance=TOLERANCE,
        prefactor_tolerance=PREFACTOR_TOLERANCE,
        variable=t,
        falling=True,
        derivation=derived.steps,
        notes=(NOTE,),
        **fields,
    )


def position_law(settings: Settings) -> PowerLaw:
    derived = descent.derive_position()
    rivals = {
        "χ_pos stays constant, as the kernel does": sympy.S.One,
        "χ_pos falls as the loss does": t ** descent.derive_loss().law.exponent,
        "the error decays at the rate λ, not 2λ": 2 * derived.law.leading,
    }
    labels = {"quantity": "exponent of χ_pos", "symbol": r"\alpha_\chi", "y_label": "χ_pos"}
    return _law(derived, exact.descent_position, settings, rivals=rivals, output="position", **labels)


def loss_law(settings: Settings) -> PowerLaw:
    rivals = {"the loss falls as 1/t": 1 / t, "each step learns one mode": t ** (1 - DECAY)}
    labels = {"quantity": "exponent of the loss", "symbol": r"\alpha_t", "y_label": "mean squared error"}
    return _law(descent.derive_loss(), exact.descent_loss, settings, rivals=rivals, output="loss", **labels)


def _claim(name: str, check: Callable[[Settings], PowerLaw], statement: str, source: str) -> Claim:
    parameters = {"alpha1": "1", "alpha2": "3/10", "eta": "1/2"}
    eta = sympy.Symbol("eta", real=True)  # the theory's own is positive, so eta > 0 would never fail
    requirements = (alpha1 >= -1, FINITE_VARIANCE, eta > 0)
    return Claim(f"spectral.{name}", check, statement, source, parameters, (eta < 1,), requirements)


RFM_POSITION = _claim(
    "rfm-position",
    position_law,
    "Under gradient descent on a wide random-feature model with a power-law spectrum, χ_pos falls as 1/t, whatever "
    "the power.",
    PAPER,
)
RFM_LOSS = _claim(
    "rfm-loss",
    loss_law,
    "Under gradient descent on a wide random-feature model with a power-law spectrum, the loss falls as a "
    "power of t that the spectrum decides.",
    "Derived here, for the random-feature model of " + PAPER,
)
