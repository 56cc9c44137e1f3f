"""The sparse experiments that can be run by name, from `slopecheck simulate` or a claim file."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

from slopecheck.numerics.sparse import experiments
from slopecheck.verify import InputError, Settings, Sweep
from slopecheck.verify.builtin.sparse.commands.evaluations import PARAMETERS
from slopecheck.verify.builtin.sparse.setup import DEFAULTS, simulated_model
from slopecheck.verify.core.errors import unknown_name
from slopecheck.verify.core.settings import Number, as_size, parse_number

__all__ = ["DEFAULTS", "PARAMETERS", "in_both_sizes", "named_sweep", "sizes_of"]

# Each experiment with the sizes that it needs, in the order that it takes them.
BY_NAME: dict[str, tuple[Callable[..., float], str]] = {
    "sparse.unseen-loss": (experiments.unseen_loss, "D"),
    "sparse.seen-count": (experiments.seen_count, "D"),
    "sparse.bayes-loss": (experiments.bayes_loss, "D"),
    "sparse.capacity-loss": (experiments.capacity_loss, "N"),
    "sparse.student-loss": (experiments.student_loss, "DN"),
    "sparse.dense-student-loss": (experiments.dense_student_loss, "DN"),
}


def sizes_of(name: str) -> tuple[str, ...]:
    return tuple(BY_NAME[name][1])


def _run(size: float, seed: int, *, name: str, swept: str, fixed: Mapping[str, Any]) -> float:
    experiment, sizes = BY_NAME[name]
    arguments = {**fixed, swept: size}
    return experiment(arguments.pop(sizes[0]), seed, **arguments)


def named_sweep(
    name: str, swept: str, sizes: Sequence[float] | None, trials: Any, given: Mapping[str, Number], device: str
) -> Sweep:
    """The experiment over the size `swept`, by default at its given value alone. It ignores unused parameters."""
    if swept not in sizes_of(name):
        raise InputError(f"{name} has no size {swept!r}: vary {' or '.join(sizes_of(name))}")
    for parameter, value in given.items():
        if parameter not in PARAMETERS:
            raise unknown_name("parameter", parameter, PARAMETERS)
        if parameter in ("N", "D"):
            as_size(value, parameter, unlimited=True)
    settings = Settings({key: parse_number(text) for key, text in DEFAULTS.items()} | dict(given), device=device)

    def required(size: str) -> float:
        if size not in given:
            raise InputError(f"{name} needs the size {size}: give it a value, as in --set {size}=256")
        return settings.size(size, unlimited=size != swept)

    fixed: dict[str, Any] = {"model": simulated_model(settings)}
    if "device" in settings.arguments_for(BY_NAME[name][0], skip=2):
        fixed["device"] = device
    fixed |= {other: required(other) for other in sizes_of(name) if other != swept}
    sizes = [required(swept)] if sizes is None else sizes
    return Sweep(_run, sizes, trials, {"name": name, "swept": swept, "fixed": fixed}, name)


def in_both_sizes(name: str, sizes: Sequence[str], given: Mapping[str, Number], device: str) -> Callable[..., float]:
    """The experiment as a function of both its sizes, by name, and of a seed."""
    if sorted(sizes) != sorted(sizes_of(name)):
        raise InputError(f"{name} has the sizes {' and '.join(sizes_of(name))}: vary those")
    fixed = named_sweep(name, sizes[0], [1], 1, {**given, sizes[1]: Fraction(1)}, device).arguments["fixed"]
    return partial(BY_NAME[name][0], **{key: value for key, value in fixed.items() if key not in sizes})
