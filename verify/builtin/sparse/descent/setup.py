"""What the claims about gradient descent share."""

from collections.abc import Callable
from typing import Any

import sympy

from slopecheck.theory.sparse.descent import derive_gd_stability
from slopecheck.theory.sparse.model import FINITE_VARIANCE, M, alpha1, alpha2, eta
from slopecheck.verify import Claim, Link, Settings
from slopecheck.verify.builtin.sparse.setup import PAPER

SPIKY_DEFAULTS = {"alpha1": "2", "alpha2": "-2", "M": "inf"}
IS_A_STEP = sympy.Symbol("eta") > 0  # the model's own symbol is positive, so SymPy would call this true
SMALL_SAMPLE = 32  # rows of the samples on which descent is really run
GROWTH = -alpha2 - 1  # of the squared amplitudes with j
# The last coordinate lies well beyond the first that spikes, in samples of twice the small size.
ROOM_FOR_SPIKES = eta * (M / 4) ** GROWTH > 4 * SMALL_SAMPLE


def stable_limit(settings: Settings) -> float:
    """The largest eigenvalue on which descent converges at the step η."""
    return settings.evaluate(derive_gd_stability().threshold / eta)


def counted_link(name: str, agreeing: int, total: int, what: str) -> Link:
    """A link with no noise in it, which one exception breaks. With no case to try, it is undecided."""
    status = "undecided" if not total else "holds" if agreeing == total else "fails"
    return Link.model_validate({"name": name, "status": status, "detail": f"{agreeing} of {total} {what}."})


def spike_claim(
    name: str, check: Callable[[Settings], Any], statement: str, *assumptions: Any, source: str = PAPER, **sizes: None
) -> Claim:
    """A claim about data on which a step that is stable for the population can fail on a sample."""
    spiky = (alpha2 < -1, FINITE_VARIANCE, eta < 2, ROOM_FOR_SPIKES, *assumptions)
    parameters = SPIKY_DEFAULTS | {"eta": "1/2"} | sizes
    return Claim(f"sparse.{name}", check, statement, source, parameters, spiky, (alpha1 >= -1, IS_A_STEP, M >= 1))
