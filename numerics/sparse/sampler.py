"""Exact draws of the nonzero entries of sparse samples. No D×M array is ever built.

An entry is nonzero when a Poisson clock of rate -log(1 - p_j) rings at least once in that row. The first
coordinates, the head, each have their own clock. The rest, the tail, share one, thinned from a power-law envelope.
Random numbers come from NumPy on the host, so a seed means the same sample on every torch device.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.general.resources import require_memory
from slopecheck.numerics.sparse.model import Floats, Integers, SparseModel, log_indices, require_size

COMMON = 0.2  # above this probability, tossing a coin for every row is cheaper than a clock
MAX_ROWS = 2**62
BYTES_AN_ENTRY = 80  # with the temporaries of sorting and peeling
STREAM_ENTRIES = 2**18
CERTAIN = 32.0  # an event that is expected this many times fails to happen once in 1e14


@dataclass(frozen=True)
class Entries:
    """Nonzero entries: the row of each, the log of its coordinate's index, and its sign."""

    rows: Integers
    log_index: Floats
    signs: Floats


@dataclass(frozen=True)
class Sample:
    """D samples, on the K coordinates that are nonzero in at least one. `columns` counts those from 0 to K-1."""

    size: int
    rows: Integers
    columns: Integers
    signs: Floats
    log_index: Floats
    log_amplitude: Floats
    variance: Floats
    unseen_variance: float

    @property
    def seen_count(self) -> int:
        return len(self.variance)

    @property
    def values(self) -> Floats:
        """The value of each nonzero entry."""
        return self.signs * np.exp(self.log_amplitude)[self.columns]


class Layout:
    """The split of the coordinates into head and tail for `size` samples, with about one ring a coordinate there."""

    def __init__(self, model: SparseModel, size: float) -> None:
        require_size(size, "D")
        if model.alpha1 <= 0 and math.isinf(model.M):
            raise ExperimentError("a sample has infinitely many nonzeros when alpha1 ≤ 0: set a finite M, as M=10000")
        decay = model.probability_decay
        log_head = math.log(max(size, 1 / COMMON)) / decay if decay else math.inf
        # A short tail joins the head, where its variance is summed with no subtraction.
        head = model.M if log_head + math.log(4) >= math.log(model.M) else math.exp(log_head) + 1
        self.model, self.size = model, float(size)
        self.head = int(head)
        self.tail_rate = self._envelope_height() * self._envelope_area() if self.head < model.M else 0.0
        self.seen_bound = self.head + size * self.tail_rate
        require_memory(BYTES_AN_ENTRY * self.seen_bound, f"D = {size:g}", "use a smaller D or M, or a larger alpha1")
        self.log_index = log_indices(self.head)
        self.probability = model.probability(self.log_index)

    @property
    def entries_a_row(self) -> float:
        return float(self.probability.sum()) + self.tail_rate

    @cached_property
    def rates(self) -> Floats:
        """Of the head's clocks. That of a coordinate which is always on is infinite."""
        with np.errstate(divide="ignore"):
            return -np.log1p(-self.probability)

    @cached_property
    def surely_determined(self) -> int:
        """How many of the first coordinates the samples determine beyond all doubt.

        Once those before it are determined, a coordinate is too if some row holds it and no later one.
        """
        later = self.tail_rate + np.append(np.cumsum(self.rates[:0:-1])[::-1], 0.0)
        return int(np.argmin(np.append(self.size * self.probability * np.exp(-later) > CERTAIN, False)))

    @cached_property
    def _variances(self) -> tuple[Floats, float]:
        """Each one of the head, and the tail's total."""
        return self.model.variance(self.log_index), self.model.variance_beyond(self.head)

    def _envelope_height(self) -> float:
        """The largest ratio of clock rate to probability in the tail."""
        probability = float(self.head + 1) ** -self.model.probability_decay
        return -math.log1p(-probability) / probability if probability else 1.0

    def _envelope_area(self) -> float:
        """∫ x^(-α1-1) dx from the head's end to M."""
        alpha1, span = self.model.alpha1, math.log(self.model.M) - math.log(self.head)
        return float(self.head**-alpha1 * -math.expm1(-alpha1 * span) / alpha1) if alpha1 else span

    def draw_tail(self, size: float, rng: np.random.Generator) -> Floats:
        """The log index of each ring of the tail's clocks during `size` rows."""
        log_index, accepted = self.propose_tail(rng.poisson(float(size) * self.tail_rate), rng)
        return log_index[accepted]

    def propose_tail(self, count: int, rng: np.random.Generator) -> tuple[Floats, NDArray[np.bool_]]:
        """Rings of the envelope's clock, and which of them are real."""
        if not count:
            return np.empty(0), np.empty(0, dtype=np.bool_)
        alpha1, span = self.model.alpha1, math.log(self.model.M) - math.log(self.head)
        quantile, coin = rng.random((2, count))
        offset = -np.log1p(quantile * math.expm1(-alpha1 * span)) / alpha1 if alpha1 else quantile * span
        log_position = math.log(self.head) + offset
        # Beyond 2^50 a float cannot tell neighbours apart, and the envelope is the rate to within rounding.
        countable = log_position < 50 * math.log(2)
        index = np.clip(np.ceil(np.exp(log_position[countable])), self.head + 1, float(self.model.M))
        log_position[countable] = np.log(index)
        step = np.log1p(-1 / index)
        cell_over_probability = index * (np.expm1(-alpha1 * step) / alpha1 if alpha1 else -step)
        probability = np.maximum(self.model.probability(log_position[countable]), 1e-300)
        acceptance = np.ones(count)
        acceptance[countable] = -np.log1p(-probability) / probability / cell_over_probability
        return log_position, coin * self._envelope_height() < acceptance

    def draw_entries(
        self, size: int, rng: np.random.Generator, wanted: NDArray[np.bool_] | slice = slice(None), tail: bool = True
    ) -> Entries:
        """The nonzeros of `size` rows, sorted by coordinate, on the `wanted` coordinates of the head and the tail."""
        log_index, probability = self.log_index[wanted], self.probability[wanted]
        expected = size * (float(probability.sum()) + self.tail_rate)
        require_memory(BYTES_AN_ENTRY * expected, f"a sample of D = {size:g}", "use a smaller D or M")
        common = int(np.count_nonzero(probability > COMMON))
        tossed = [np.flatnonzero(rng.random(size) < chance) for chance in probability[:common]]
        rings = rng.poisson(size * self.rates[wanted][common:])
        rung = np.concatenate([np.repeat(log_index[common:], rings), self.draw_tail(size * tail, rng)])
        rung.sort()
        rung_rows, rung = without_repeats(rng.integers(size, size=len(rung)), rung, size)
        rows = np.concatenate([*tossed, rung_rows])
        coordinates = np.concatenate([np.repeat(log_index[:common], [len(hits) for hits in tossed]), rung])
        return Entries(rows, coordinates, 1.0 - 2.0 * rng.integers(2, size=len(rows), dtype=np.bool_))

    def unseen_variance(self, seen_log_index: Floats) -> float:
        """Σ λ_j over the coordinates that are not among these sorted, distinct ones."""
        in_head = np.searchsorted(seen_log_index, math.log(self.head + 0.5))
        unseen = np.ones(self.head, dtype=np.bool_)
        unseen[self.head_positions(seen_log_index[:in_head])] = False
        head, tail = self._variances
        return float(head[unseen].sum() + max(tail - self.model.variance(seen_log_index[in_head:]).sum(), 0.0))

    def head_positions(self, log_index: Floats) -> Integers:
        """j - 1 for those of the coordinates that are in the head."""
        return np.rint(np.exp(log_index[log_index < math.log(self.head + 0.5)])).astype(np.int64) - 1

    def sample(self, size: int, entries: Entries) -> Sample:
        """Number the seen coordinates of entries that are sorted by coordinate."""
        columns, log_index = _number_runs(entries.log_index)
        return Sample(
            size,
            entries.rows,
            columns,
            entries.signs,
            log_index,
            self.model.log_amplitude(log_index),
            self.model.variance(log_index),
            self.unseen_variance(log_index),
        )


@lru_cache(maxsize=4)
def layout_of(model: SparseModel, size: float) -> Layout:
    """The trials at one size run together, and share this."""
    return Layout(model, size)


def _number_runs(ordered: Floats) -> tuple[Integers, Floats]:
    """For a sorted array, the rank of each element among the distinct values, and those values."""
    starts = np.ones(len(ordered), dtype=np.bool_)
    starts[1:] = ordered[1:] != ordered[:-1]
    return starts.cumsum() - 1, ordered[starts]


def without_repeats(rows: Integers, log_index: Floats, size: int) -> tuple[Integers, Floats]:
    """Two rings of one clock in one row make one entry."""
    columns, distinct = _number_runs(log_index)
    if len(distinct) * size < MAX_ROWS:
        keys = np.sort(columns * size + rows)
        columns, rows = np.divmod(keys, size)
    else:
        rows = rows[np.lexsort((rows, columns))]
    first = np.ones(len(rows), dtype=np.bool_)
    first[1:] = (rows[1:] != rows[:-1]) | (columns[1:] != columns[:-1])
    return rows[first], log_index[first]


def draw_sample(model: SparseModel, size: int, rng: np.random.Generator) -> Sample:
    """Draw `size` samples, at a cost that follows their nonzeros and not M."""
    layout = layout_of(model, size)
    return layout.sample(int(size), layout.draw_entries(int(size), rng))


def stream_entries(model: SparseModel, size: int, rng: np.random.Generator) -> Iterator[Entries]:
    """The nonzeros of `size` samples in consecutive blocks of rows, so that memory does not grow with `size`."""
    require_size(size, "D")
    block = max(1, int(STREAM_ENTRIES / Layout(model, 1).entries_a_row))
    layout = Layout(model, min(block, size))
    for start in range(0, size, block):
        entries = layout.draw_entries(min(block, size - start), rng)
        yield Entries(entries.rows + start, entries.log_index, entries.signs)


def draw_coverage(model: SparseModel, size: float, rng: np.random.Generator) -> tuple[int, float]:
    """How many coordinates `size` samples see, and the variance of the rest, from first activation times.

    The cost follows the number seen, not `size`.
    """
    layout = layout_of(model, size)
    first_ring = rng.standard_exponential(layout.head) / layout.rates
    tail = np.sort(layout.draw_tail(size, rng))
    seen = np.concatenate([layout.log_index[first_ring <= float(size)], _number_runs(tail)[1]])
    return len(seen), layout.unseen_variance(seen)


def draw_mean_seen_count(model: SparseModel, size: float, draws: int, rng: np.random.Generator) -> float:
    """The mean number of coordinates seen, over `draws` sets of samples that are drawn side by side."""
    layout = layout_of(model, size)
    in_head = np.count_nonzero(rng.standard_exponential((draws, layout.head)) <= float(size) * layout.rates)
    rung = np.sort(layout.draw_tail(float(size) * draws, rng))
    return (int(in_head) + len(without_repeats(rng.integers(draws, size=len(rung)), rung, draws)[0])) / draws
