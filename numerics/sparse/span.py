"""What the span of sparse samples leaves undetermined: the Bayes-optimal loss tr Λ(I - P), and the rank.

A row with one undetermined coordinate determines it. Peeling such rows leaves a small core, which falls into
independent blocks, and only those need dense algebra.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.general.projection import unexplained_shares
from slopecheck.numerics.general.resources import require_device, require_memory
from slopecheck.numerics.sparse.model import Floats, Integers, SparseModel
from slopecheck.numerics.sparse.sampler import MAX_ROWS, Entries, Layout, Sample, layout_of

FIRST_ROWS = 4096
FIRST_ENTRIES = 16  # for each coordinate seen: the first stage has more rows while they hold no more than this
GROWTH = 8
SMALL_CORE = 32  # columns; splitting a core this small costs more than it saves
ZERO_SINGULAR_VALUE = 1e-9  # of a matrix of signs, whose other singular values are of order 1
SMALLEST_LOG_AMPLITUDE = -300.0  # relative to a block's largest; squares must not underflow


@dataclass(frozen=True)
class SampleSpan:
    """A sample's rank, and its Bayes loss split into unseen coordinates and seen ones that cannot be told apart."""

    seen_count: int
    rank: int
    unseen_loss: float
    excess_loss: float

    @property
    def bayes_loss(self) -> float:
        return self.unseen_loss + self.excess_loss


def peel(rows: Integers, columns: Integers, width: int) -> tuple[NDArray[np.bool_], Integers]:
    """Which columns peeling determines, and the positions of the entries that remain."""
    determined = np.zeros(width, dtype=np.bool_)
    remaining = np.arange(len(rows))
    if len(rows) and rows.max() > 4 * len(rows):
        # Most entries have a row to themselves. Those that are alone even modulo a small number need no sorting.
        bucket = rows & (2 ** (4 * len(rows)).bit_length() - 1)
        determined[columns[np.bincount(bucket)[bucket] == 1]] = True
        remaining = np.flatnonzero(~determined[columns])
        rows, columns = np.unique(rows[remaining], return_inverse=True)[1], columns[remaining]
    while len(remaining):
        alone = np.bincount(rows)[rows] == 1
        if not alone.any():
            break
        determined[columns[alone]] = True
        kept = np.flatnonzero(~determined[columns])
        rows, columns, remaining = rows[kept], columns[kept], remaining[kept]
    return determined, remaining


def analyse_span(sample: Sample, device: str = "cpu") -> SampleSpan:
    """The exact rank and Bayes loss of one sample."""
    determined, core = peel(sample.rows, sample.columns, sample.seen_count)
    rank, excess = int(np.count_nonzero(determined)), 0.0
    if len(core):
        lone_rows, excess, core = _analyse_lone_rows(sample, core)
        rank += lone_rows
    for signs, columns in _blocks(sample.rows[core], sample.columns[core], sample.signs[core]):
        block_rank, block_excess = _analyse_blocks(
            signs, sample.log_amplitude[columns], sample.variance[columns], require_device(device)
        )
        rank, excess = rank + block_rank, excess + block_excess
    return SampleSpan(sample.seen_count, rank, sample.unseen_variance, excess)


def _analyse_lone_rows(sample: Sample, core: Integers) -> tuple[int, float, Integers]:
    """Most blocks are one row of two coordinates. Their number and loss, and the rest of the core."""
    core = core[np.argsort(sample.rows[core], kind="stable")]
    rows, columns = sample.rows[core], sample.columns[core]
    same_row = np.concatenate([[False], rows[1:] == rows[:-1], [False]])
    once = np.bincount(columns)[columns] == 1
    first = np.flatnonzero(same_row[1:-1] & ~same_row[:-2] & ~same_row[2:] & once[:-1] & once[1:])
    one, other = columns[first], columns[first + 1]
    log_odds = 2 * (sample.log_amplitude[other] - sample.log_amplitude[one])
    loss = sample.variance[one] @ expit(log_odds) + sample.variance[other] @ expit(-log_odds)
    return len(first), float(loss), np.delete(core, np.concatenate([first, first + 1]))


def require_numbered(size: float) -> None:
    if size > MAX_ROWS:
        raise ExperimentError(f"D = {size:g} has more rows than can be numbered: use D ≤ 4e18")


def draw_span(model: SparseModel, size: int, rng: np.random.Generator, device: str = "cpu") -> SampleSpan:
    """The span of a fresh sample, at a cost that follows the coordinates seen and not `size`."""
    return analyse_span(draw_spanning_sample(layout_of(model, size), size, rng), device)


def draw_spanning_sample(layout: Layout, size: int, rng: np.random.Generator) -> Sample:
    """A sample with the span and seen coordinates of `size` real ones, but far fewer entries.

    Once a coordinate is determined its other entries cannot change the span, and coordinates are independent, so
    those entries are never drawn. The frequent ones are determined from the start. Rows come in growing stages.
    """
    require_numbered(size)
    wanted = np.arange(layout.head) >= layout.surely_determined
    entries_a_row = float(layout.probability[wanted].sum()) + layout.tail_rate
    drawn = int(size)
    if size * entries_a_row > FIRST_ENTRIES * layout.seen_bound:
        drawn = min(drawn, max(FIRST_ROWS, int(FIRST_ENTRIES * layout.seen_bound / entries_a_row)))
    entries = with_the_determined(layout, layout.draw_entries(drawn, rng, wanted))
    while drawn < size:
        sample = layout.sample(layout.surely_determined + drawn, entries)
        determined, core = peel(sample.rows, sample.columns, sample.seen_count)
        known = sample.log_index[determined]
        wanted[layout.head_positions(known)] = False
        stage = min(int(size) - drawn, (GROWTH - 1) * drawn)
        fresh = layout.draw_entries(stage, rng, wanted)
        # A row of its own for each determined coordinate spans the same space as the rows that were peeled.
        core_rows = np.unique(entries.rows[core], return_inverse=True)[1]
        rows = np.concatenate(
            [np.arange(len(known)), len(known) + core_rows, layout.surely_determined + drawn + fresh.rows]
        )
        log_index = np.concatenate([known, entries.log_index[core], fresh.log_index])
        signs = np.concatenate([np.ones(len(known)), entries.signs[core], fresh.signs])
        order = np.argsort(log_index, kind="stable")
        entries = Entries(rows[order], log_index[order], signs[order])
        drawn += stage
    return layout.sample(layout.surely_determined + drawn, entries)


def with_the_determined(layout: Layout, others: Entries) -> Entries:
    """The entries of the other coordinates, after a row of its own for each that is surely determined."""
    count = layout.surely_determined
    return Entries(
        np.concatenate([np.arange(count), count + others.rows]),
        np.concatenate([layout.log_index[:count], others.log_index]),
        np.concatenate([np.ones(count), others.signs]),
    )


def block_labels(rows: Integers, columns: Integers, height: int, width: int) -> Integers:
    """The connected block of each row, and then of each column."""
    graph = coo_array((np.ones(len(rows)), (rows, height + columns)), shape=(height + width, height + width))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)


def _blocks(rows: Integers, columns: Integers, signs: Floats) -> Iterator[tuple[Floats, Integers]]:
    """The core's connected blocks, batched by shape: signs (batch, rows, columns) and which columns they are."""
    if not len(rows):
        return
    row_names, rows = np.unique(rows, return_inverse=True)
    column_names, columns = np.unique(columns, return_inverse=True)
    height, nodes = len(row_names), len(row_names) + len(column_names)
    labels = np.zeros(nodes, dtype=np.int64)
    if len(column_names) > SMALL_CORE:
        labels = block_labels(rows, columns, height, len(column_names))
    row_place, heights = _places(labels[:height])
    column_place, widths = _places(labels[height:])
    for block_height, block_width in sorted(set(zip(heights.tolist(), widths.tolist(), strict=True))):
        chosen = (heights == block_height) & (widths == block_width)
        count = int(chosen.sum())
        require_memory(64.0 * count * block_height * block_width, "the sample's dense core", "use a smaller D or M")
        mine = chosen[labels[rows]]
        batch = (np.cumsum(chosen) - 1)[labels[rows[mine]]]
        dense = np.zeros((count, block_height, block_width))
        dense[batch, row_place[rows[mine]], column_place[columns[mine]]] = signs[mine]
        names = np.zeros((count, block_width), dtype=np.int64)
        names[batch, column_place[columns[mine]]] = column_names[columns[mine]]
        yield dense, names


def _places(labels: Integers) -> tuple[Integers, Integers]:
    """Each item's position among those with its label, and how many have each label."""
    counts = np.bincount(labels)
    order = np.argsort(labels, kind="stable")
    places = np.empty(len(labels), dtype=np.int64)
    places[order] = np.arange(len(labels)) - (np.cumsum(counts) - counts)[labels[order]]
    return places, counts


def _analyse_blocks(signs: Floats, log_amplitude: Floats, variance: Floats, device: torch.device) -> tuple[int, float]:
    """Total rank and loss of blocks of one shape. The rank comes from the signs alone, where it is plain to see."""
    relative = log_amplitude - log_amplitude.max(-1, keepdims=True)
    amplitude = torch.as_tensor(np.exp(np.maximum(relative, SMALLEST_LOG_AMPLITUDE)), device=device)
    _, singular_values, directions = torch.linalg.svd(torch.as_tensor(signs, device=device), full_matrices=False)
    ranks = (singular_values > ZERO_SINGULAR_VALUE).sum(-1)
    variances, loss = torch.as_tensor(variance, device=device), 0.0
    for rank in set(ranks.tolist()) - {signs.shape[-1]}:
        chosen = ranks == rank
        vectors = directions[chosen, :rank].mT * amplitude[chosen, :, None]
        loss += float((variances[chosen] * unexplained_shares(vectors)).sum())
    return int(ranks.sum()), loss
