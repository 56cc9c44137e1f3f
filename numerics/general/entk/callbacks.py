"""Trackers for Lightning and the Hugging Face Trainer. Neither library is imported until its callback is asked for."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from torch import nn

from slopecheck.numerics.general.errors import ExperimentError

if TYPE_CHECKING:
    from slopecheck.numerics.general.entk.for_lightning import LightningCallback
    from slopecheck.numerics.general.entk.for_transformers import TrainerCallback

SETTINGS = ("every", "per_decade", "probes", "seed", "normalise", "path", "log")


def lightning_callback(model: nn.Module | None = None, **settings: Any) -> "LightningCallback":
    """A callback with a `Tracker`'s settings. `model` names the network, which is otherwise found by its calls."""
    _require("lightning", settings)
    from slopecheck.numerics.general.entk.for_lightning import LightningCallback

    return LightningCallback(model, settings)


def trainer_callback(**settings: Any) -> "TrainerCallback":
    """A callback with a `Tracker`'s settings. It measures the loss that the Trainer back-propagates."""
    _require("transformers", settings)
    from slopecheck.numerics.general.entk.for_transformers import TrainerCallback

    return TrainerCallback(settings)


def _require(library: str, settings: dict[str, Any]) -> None:
    if find_spec(library) is None:
        raise ExperimentError(f"this callback needs {library}: install slopecheck with the extra [{library}]")
    for name in settings:
        if name not in SETTINGS:
            raise ExperimentError(f"a callback has no setting {name!r}: use {', '.join(SETTINGS)}")
