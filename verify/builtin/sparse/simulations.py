"""The sparse experiments that can be run by name, from `slopecheck simulate` or a claim file."""

from collections.abc import Callable, Mapping
from typing import Any

from slopecheck.numerics.sparse import experiments
from slopecheck.verify.builtin.sparse.setup import DEFAULTS, simulated_model
from slopecheck.verify.claims.claim import Settings
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.settings import Number, as_size, parse_number

# Each experiment with the sizes that it needs, in the order that it takes them.
BY_NAME: dict[str, tuple[Callable[..., float], str]] = {
    "sparse.unseen-loss": (experiments.unseen_loss, "D"),
    "sparse.seen-count": (experiments.seen_count, "D"),
    "sparse.bayes-loss": (experiments.bayes_loss, "D"),
    "sparse.capacity-loss": (experiments.capacity_loss, "N"),
    "sparse.student-loss": (experiments.student_loss, "DN"),
    "sparse.dense-student-loss": (experiments.dense_student_loss, "DN"),
}
PARAMETERS = ("alpha1", "alpha2", "N", "D", "M", "eta")


def run_named(size: float, seed: int, *, name: str, swept: str, fixed: Mapping[str, Any]) -> float:
    """One trial of a named experiment, with `size` as the size called `swept`."""
    experiment, sizes = BY_NAME[name]
    arguments = {**fixed, swept: size}
    return experiment(arguments.pop(sizes[0]), seed, **arguments)


def named_arguments(name: str, swept: str, given: Mapping[str, Number], device: str = "cpu") -> dict[str, Any]:
    """Checked arguments for `run_named`. Parameters of the model that the experiment has no use for are let pass."""
    if name not in BY_NAME:
        raise unknown_name("experiment", name, BY_NAME)
    experiment, sizes = BY_NAME[name]
    if swept not in tuple(sizes):
        raise InputError(f"{name} has no size {swept!r}: vary {' or '.join(sizes)}")
    for parameter, value in given.items():
        if parameter not in PARAMETERS:
            raise unknown_name("parameter", parameter, PARAMETERS)
        if parameter in ("N", "D"):
            as_size(value, parameter, unlimited=True)
    settings = Settings({key: parse_number(text) for key, text in DEFAULTS.items()} | dict(given), device=device)
    fixed: dict[str, Any] = {"model": simulated_model(settings)}
    if "device" in settings.arguments_for(experiment, skip=2):
        fixed["device"] = device
    for other in sizes.replace(swept, ""):
        fixed[other] = required_size(name, other, given, unlimited=True)
    return {"name": name, "swept": swept, "fixed": fixed}


def required_size(name: str, size: str, given: Mapping[str, Number], *, unlimited: bool = False) -> float:
    if size not in given:
        raise InputError(f"{name} needs the size {size}: give it a value, as in --set {size}=256")
    return as_size(given[size], size, unlimited=unlimited)
