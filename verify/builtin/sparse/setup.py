"""What the sparse claims share: parameters, the model on each side, and sizes that follow the parameters."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from slopecheck.numerics.sparse.model import SparseModel
from slopecheck.theory.sparse.model import FINITE_VARIANCE, alpha1
from slopecheck.verify import Claim, Settings

PAPER = "Sous and Winer, Asymmetric Scaling Laws from Sparse Features, arXiv 2605.23591"
DEFAULTS = {"alpha1": "1", "alpha2": "3/10", "M": "inf"}
MODEL_EXISTS = (alpha1 >= -1, FINITE_VARIANCE)
IS_SPARSE = alpha1 > 0
REACH = 1e60  # the exact sums cost the same at any size
DIGITS = 10


def sparse_claim(name: str, check: Any, statement: str, sizes: str, *assumptions: Any, source: str = PAPER) -> Claim:
    """A claim at the paper's defaults. `sizes` has the letters of the sizes that a user may set."""
    parameters = DEFAULTS | dict.fromkeys(sizes)
    return Claim(f"sparse.{name}", check, statement, source, parameters, assumptions, MODEL_EXISTS)


def coordinates(settings: Settings) -> float:
    return settings.size("M", unlimited=True)


def simulated_model(settings: Settings) -> SparseModel:
    return SparseModel(float(settings["alpha1"]), float(settings["alpha2"]), coordinates(settings))


def exact_value(quantity: Callable[..., Any], settings: Settings, M: float | None = None) -> Callable[[float], Any]:
    """One of theory's exact values, as a function of its size."""
    return partial(_remembered, quantity, (settings["alpha1"], settings["alpha2"], M or coordinates(settings)))


@lru_cache(maxsize=4096)
def _remembered(quantity: Callable[..., Any], model: tuple[Any, Any, float], size: float) -> Any:
    """Several claims need the same values."""
    return quantity(*model[:2], size, M=model[2], digits=DIGITS)


def spaced_sizes(smallest: float, largest: float, count: int) -> list[int]:
    """Whole sizes, evenly spaced in the logarithm."""
    return sorted({max(1, round(size)) for size in np.geomspace(float(smallest), float(largest), count).tolist()})


def largest_size(settings: Settings, name: str, chosen: float) -> float:
    """Setting the swept size, as `--set D=1e6`, ends the sweep there."""
    return settings.size(name) if name in settings else chosen


def data_sizes(settings: Settings, seen: float, span: float, count: int, most: float = 1e250) -> list[int]:
    """Sizes D up to where about `seen` coordinates have been seen, over a factor `span` in that number.

    Samples reach coordinate j near D = j^(α1+1), and show about j(1 + 1/α1) in all. A finite M ends the sweep
    earlier, while most coordinates are still unseen.
    """
    sparsity = float(settings["alpha1"])
    decay = sparsity + 1
    frontier = max(2.0, min(seen / (1 + 1 / sparsity), coordinates(settings) / 4))
    largest = largest_size(settings, "D", math.exp(min(decay * math.log(frontier), math.log(most))))
    first_frontier = max(largest ** (1 / decay) / span, min(8.0, largest ** (0.5 / decay)))
    return spaced_sizes(first_frontier**decay, largest, count)
