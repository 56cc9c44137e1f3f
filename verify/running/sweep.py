"""A sweep is an experiment with its sizes and trials, fixed before any data is drawn."""

import hashlib
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slopecheck.verify.core.errors import InputError, unknown_name

MAX_TRIALS = 2_000_000  # in one sweep

Trial = tuple[float, int]  # size and seed


def trial_name(sweep: str, size: float, seed: int) -> str:
    return f"the trial of {sweep!r} at size {size} with seed {seed}"


def trial_seed(run_seed: int, stream: str, size: float, index: int) -> int:
    """A trial's own seed, whoever runs it and whatever else is run. It has 32 bits, which every library accepts."""
    label = f"{run_seed}|{stream}|{float(size)!r}|{index}"
    return int.from_bytes(hashlib.blake2b(label.encode(), digest_size=4).digest())


@dataclass(frozen=True)
class Sweep:
    """Calls `experiment(size, seed, **arguments)` `trials` times at each size.

    The experiment returns a number, or a mapping of names to numbers or to lists of numbers. `trials` is one count,
    or one for each size. Sweeps of one name draw the same seeds, and sweeps of different names are independent.
    """

    experiment: Callable[..., Any]
    sizes: Sequence[float]
    trials: int | Sequence[int] = 24
    arguments: Mapping[str, Any] = field(default_factory=dict)
    name: str = "trials"

    def __post_init__(self) -> None:
        if not callable(self.experiment):
            raise InputError("the experiment is not a function: pass one that takes a size and a seed")
        sizes = tuple(self.sizes)
        if not sizes or not all(isinstance(size, numbers.Real) and 0 < size < math.inf for size in sizes):
            raise InputError(f"the sizes of {self.name!r} must be positive, finite numbers: give a list like [16, 32]")
        if len(set(sizes)) < len(sizes):
            raise InputError(f"the sizes of {self.name!r} repeat: list each once, and use `trials` for repeats")
        plain = tuple(int(size) if isinstance(size, numbers.Integral) else float(size) for size in sizes)
        object.__setattr__(self, "sizes", plain)
        counts = self.counts
        if len(counts) != len(sizes) or not all(isinstance(count, numbers.Integral) and count > 0 for count in counts):
            raise InputError(f"the trials of {self.name!r} must be a whole number above 0, or one for each size")
        if sum(counts) > MAX_TRIALS:
            raise InputError(f"{self.name!r} asks for {sum(counts):,} trials: use at most {MAX_TRIALS:,}")

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of trials at each size."""
        if isinstance(self.trials, Sequence | np.ndarray):
            return tuple(self.trials)
        return (self.trials,) * len(self.sizes)

    def design(self, run_seed: int) -> Iterator[tuple[float, int]]:
        """The size and seed of every trial, in order."""
        for size, count in zip(self.sizes, self.counts, strict=True):
            for index in range(count):
                yield size, trial_seed(run_seed, self.name, size, index)


@dataclass(frozen=True)
class Trials:
    """What a sweep measured: one row a trial. An experiment that returns a bare number has the output "value"."""

    sizes: NDArray[np.float64]
    seeds: NDArray[np.int64]
    outputs: Mapping[str, NDArray[np.float64]]

    def __getitem__(self, output: str) -> NDArray[np.float64]:
        if output not in self.outputs:
            raise unknown_name("output of the experiment", output, self.outputs)
        return self.outputs[output]

    @property
    def ignore_their_seeds(self) -> bool:
        """Whether the trials at each size are copies of one another. All zeros may be an event that is only rare."""
        sizes, first, position = np.unique(self.sizes, return_index=True, return_inverse=True)
        copies = all(np.array_equal(values, values[first][position]) for values in self.outputs.values())
        return copies and len(sizes) < len(self.sizes) and any(values.any() for values in self.outputs.values())


class TrialError(Exception):
    """A trial raised, or returned something other than finite numbers. It is never averaged away."""

    def __init__(self, sweep: str, size: float, seed: int, problem: str) -> None:
        super().__init__(sweep, size, seed, problem)
        self.sweep, self.size, self.seed, self.problem = sweep, size, seed, problem

    def __str__(self) -> str:
        return f"{trial_name(self.sweep, self.size, self.seed)} {self.problem}"
