"""How far sizes lie beyond those of the runs, and the cuts of a table on which to try such a step first."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slopecheck.verify.tables.program import Floats

Mask = NDArray[np.bool_]

CUTS = (0.5, 0.37, 0.25, 0.12)  # the shares of the range, in logarithms, that the back-tests hold out
SAME_SIZE = 0.02  # runs of one budget differ by this in the logarithm, and a cut must not part them
FAR = np.log(10)
MEAN_TO_DEVIATION = 1.25  # a normal's standard deviation over its mean absolute value
BINS, ROWS_PER_BIN = 50, 12


@dataclass(frozen=True)
class Extent:
    """The sizes of the runs, in logarithms. A size that is not always positive counts its range as a factor of ten.

    Sizes are looked at together: each alone, their ratios and products in pairs, and the product of all.
    """

    columns: Mapping[str, Floats]

    def place(self, at: Mapping[str, Any]) -> Floats:
        """A row of coordinates for each run."""
        with np.errstate(all="ignore"):
            axes = [
                np.log(np.maximum(at[name], 1e-300)) if seen.min() > 0 else FAR * at[name] / (np.ptp(seen) or 1)
                for name, seen in self.columns.items()
            ]
        return np.column_stack(axes)

    @cached_property
    def points(self) -> Floats:
        return self.place(self.columns)

    @cached_property
    def directions(self) -> Floats:
        axes = np.eye(len(self.columns))
        pairs = [first + sign * second for first, second in itertools.combinations(axes, 2) for sign in (1, -1)]
        half = np.array([*axes, *pairs, axes.sum(axis=0)])
        return np.concatenate([half, -half])

    def beyond(self, places: Floats, among: Any = slice(None)) -> Floats:
        """For each place and direction, the log of the factor by which it passes the runs, or 0."""
        edges = (self.points[among] @ self.directions.T).max(axis=0)
        return np.asarray(np.maximum(places @ self.directions.T - edges, 0))

    def distance(self, places: Floats, among: Any = slice(None)) -> Floats:
        return np.asarray(self.beyond(places, among).max(axis=1))

    def name(self, direction: Floats) -> str:
        """Such as N, N*D or D/N."""
        sign = 1 if direction.max() > 0 else -1
        above, below = ([n for n, w in zip(self.columns, sign * direction, strict=True) if w == k] for k in (1, -1))
        return "/".join(["*".join(above), *below])

    def warning(self, at: Mapping[str, float]) -> str:
        """What lies furthest outside the runs, if by more than a factor of ten."""
        logged = np.array([seen.min() > 0 and at[name] > 0 for name, seen in self.columns.items()], dtype=bool)
        if not logged.any():
            return ""
        place = self.place(at)
        gaps = self.beyond(place)[0] * ~self.directions[:, ~logged].any(axis=1)
        if gaps.max() <= FAR * (1 + 1e-9):
            return ""
        direction = self.directions[gaps.argmax()]
        with np.errstate(over="ignore"):
            value, factor = np.exp([place[0] @ direction * (1 if direction.max() > 0 else -1), gaps.max()])
        return f"{self.name(direction)} = {value:.3g} is {factor:.3g} times beyond the data."


def smaller_runs(scale: Floats, fewest: int) -> list[Mask]:
    """The runs that each back-test is fitted on, fewest first. Each leaves larger runs to predict.

    >>> [int(mask.sum()) for mask in smaller_runs(np.arange(10.0), 4)]
    [5, 6, 7, 8]
    """
    edges = [scale[scale <= scale.max() - share * np.ptp(scale) + 1e-9].max() for share in CUTS]
    masks = {int(mask.sum()): mask for mask in (scale <= edge + SAME_SIZE for edge in edges)}
    usable = [mask for count, mask in masks.items() if fewest <= count < len(scale)]
    if not usable and len(scale) > fewest:  # the sizes crowd at the top, so hold out as many as can be spared
        mask = scale <= np.sort(scale)[max(fewest, len(scale) // 2) - 1] + SAME_SIZE
        usable = [mask] * (not mask.all())
    return usable


def thinned(scale: Floats, random: np.random.Generator) -> Mask:
    """At most some hundreds of runs, spread over the whole range, so that a long log costs no more than a sweep."""
    if len(scale) <= BINS * ROWS_PER_BIN:
        return np.ones(len(scale), dtype=bool)
    bins = np.minimum(BINS * (scale - scale.min()) // (np.ptp(scale) or 1), BINS - 1).astype(int)
    counts = np.bincount(bins)
    return np.asarray(random.random(len(scale)) * counts[bins] < BINS * ROWS_PER_BIN / np.count_nonzero(counts))


def growth(errors: Floats, distances: Floats, noise: float) -> float:
    """The standard deviation that the back-tests' errors gain, beyond `noise`, in each unit of distance."""
    excess = (MEAN_TO_DEVIATION * np.mean(np.abs(errors))) ** 2 - noise**2
    return float(np.sqrt(max(excess, 0)) / max(np.mean(distances), 0.1))
