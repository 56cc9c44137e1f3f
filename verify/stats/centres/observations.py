"""Users' points, checked once and sorted into sizes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slopecheck.verify.core.errors import InputError, unknown_name

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
SizeFunction = Callable[[float], Any]

STATISTICS = ("mean", "median", "log-mean")
MAX_GROUP_CELLS = 20_000_000


@dataclass(frozen=True)
class Observations:
    """Point k has the value y[k] at the size sizes[size_index[k]]. Sizes are distinct and increasing."""

    sizes: Floats
    size_index: Indices
    y: Floats
    errors: Floats | None
    group_index: Indices | None
    statistic: str

    @property
    def counts(self) -> Indices:
        return np.bincount(self.size_index, minlength=len(self.sizes))

    def total(self, values: ArrayLike) -> Floats:
        """The sum of `values` at each size."""
        return np.bincount(self.size_index, np.asarray(values, float), len(self.sizes)).astype(float)


def read_observations(
    x: ArrayLike,
    y: ArrayLike,
    errors: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    statistic: str = "mean",
) -> Observations:
    """Check the points and index them by size and by group."""
    if statistic not in STATISTICS:
        raise unknown_name("statistic", str(statistic), STATISTICS)
    sizes, values = read_numbers(x, "x"), read_numbers(y, "y")
    _match_length(values, "y", len(sizes))
    if statistic == "log-mean" and (values <= 0).any():
        raise InputError(f"y holds {values.min():g}, which has no logarithm: use the statistic 'median' or 'mean'")
    distinct, size_index = np.unique(sizes, return_inverse=True)
    return Observations(
        distinct,
        size_index,
        values,
        None if errors is None else _read_errors(errors, len(sizes)),
        None if groups is None else _read_groups(groups, len(sizes), len(distinct)),
        statistic,
    )


def read_numbers(values: Any, name: str) -> Floats:
    """A flat, non-empty array of finite floats, from a list, an array, a column or a tensor."""
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries: drop those points first")
    try:
        raw = np.asarray(values.tolist() if hasattr(values, "detach") else values)
        if raw.dtype.kind in "cmM":
            raise TypeError
        numbers = raw.astype(float)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        raise InputError(f"{name} is not a list of real numbers: give one number a point") from None
    if numbers.ndim != 1:
        raise InputError(f"{name} has the shape {numbers.shape}: give a flat list, and repeat x for repeated trials")
    if not numbers.size:
        raise InputError(f"{name} is empty: give one number a point")
    bad = np.flatnonzero(~np.isfinite(numbers))
    if bad.size:
        raise InputError(f"{name}[{bad[0]}] is {numbers[bad[0]]}: drop or mend the points that are not finite")
    return numbers


def require_positive_sizes(trials: Observations) -> None:
    if trials.sizes[0] <= 0:
        raise InputError(f"x holds {trials.sizes[0]:g}, but a power law needs positive sizes: drop those points")


def evaluate(function: SizeFunction, sizes: Floats, name: str) -> Floats:
    """`function` at each size, one call a size, so that it need not take arrays."""
    if not callable(function):
        raise InputError(f"{name} is not a function: give one that takes a size and returns a number")
    return read_numbers([function(size) for size in sizes.tolist()], f"{name}(sizes)")


def _match_length(values: NDArray[Any], name: str, length: int) -> None:
    if values.shape != (length,):
        raise InputError(f"x has {length} entries and {name} has {values.size}: give one of each a point, flat")


def _read_errors(errors: ArrayLike, length: int) -> Floats:
    numbers = read_numbers([errors] * length if np.isscalar(errors) else errors, "errors")
    _match_length(numbers, "errors", length)
    if (numbers < 0).any():
        raise InputError(f"errors holds {numbers.min():g}: give standard errors, which are not negative")
    return numbers


def _read_groups(groups: Any, length: int, size_count: int) -> Indices:
    numbering: dict[Any, int] = {}
    try:
        labels = groups.tolist() if hasattr(groups, "tolist") else list(groups)
        index = np.array([numbering.setdefault(label, len(numbering)) for label in labels], dtype=np.intp)
    except TypeError:
        raise InputError("groups is not a list of labels: give one number or name a point") from None
    _match_length(index, "groups", length)
    if any(label is None or label != label for label in numbering):
        raise InputError("groups has a missing label: give every point the label of its seed or run")
    if len(numbering) < length and len(numbering) * size_count > MAX_GROUP_CELLS:
        raise InputError(f"groups times sizes is over {MAX_GROUP_CELLS:,}: average over some sizes or groups first")
    return index
