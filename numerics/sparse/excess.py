"""An unbiased estimate of the Bayes loss's mean excess over the unseen loss, where few samples have any.

Share each block's excess equally among its rows. Rows are exchangeable, so the mean excess is D times the last
row's share. That share is zero unless the row holds two coordinates which the other rows leave undetermined, so
the row is drawn with two extra rings of their clocks, and weighted by the Poisson odds μ²/(n(n-1)) of n rings.
"""

from dataclasses import replace

import numpy as np

from slopecheck.numerics.sparse.model import Floats, Integers, SparseModel
from slopecheck.numerics.sparse.sampler import Entries, Layout, Sample, layout_of, without_repeats
from slopecheck.numerics.sparse.span import analyse_span, block_labels, draw_span, draw_spanning_sample, peel

LAST_ROWS = 256  # tried against one draw of the other rows
COMMON_PAIRS = 8  # with this many confounded pairs a sample, plain sampling does as well
CERTAIN_RATE = 40.0  # a clock this fast stands for p = 1, to within rounding


def estimate_excess(model: SparseModel, size: int, rng: np.random.Generator, device: str = "cpu") -> float:
    """One draw whose mean is the mean excess of `size` samples."""
    layout = layout_of(model, size)
    if size == 1 or not 0 < size * layout.tail_rate**2 < COMMON_PAIRS:
        return draw_span(model, size, rng, device).excess_loss
    others = draw_spanning_sample(layout, size - 1, rng)
    determined, core = peel(others.rows, others.columns, others.seen_count)
    copy, log_index, weights = _draw_last_rows(layout, others.log_index[determined], rng)

    # Each last row gets its own copy of the core, so that all are solved at once.
    core_rows = np.unique(others.rows[core], return_inverse=True)[1]
    height = int(core_rows.max(initial=-1)) + 2
    copies = np.concatenate([copy, np.repeat(np.arange(LAST_ROWS), len(core))])
    rows = height * copies + np.concatenate([np.zeros_like(copy), np.tile(1 + core_rows, LAST_ROWS)])
    signs = np.concatenate([rng.choice([-1.0, 1.0], len(copy)), np.tile(others.signs[core], LAST_ROWS)])
    log_index = np.concatenate([log_index, np.tile(others.log_index[others.columns[core]], LAST_ROWS)])
    joined = _side_by_side(model, Entries(rows, log_index, signs), copies, height * LAST_ROWS)
    shared = _last_row_shares(joined, height * np.arange(LAST_ROWS), weights)
    return size * analyse_span(shared, device).excess_loss / LAST_ROWS


def _draw_last_rows(layout: Layout, known: Floats, rng: np.random.Generator) -> tuple[Integers, Floats, Floats]:
    """Entries, as (which row, log index), on the coordinates that are not `known`, and each row's weight."""
    rates = np.minimum(layout.rates, CERTAIN_RATE)
    rates[layout.head_positions(known)] = 0
    clocks = np.append(rates, layout.tail_rate)
    total = clocks.sum()
    rings = 2 + rng.poisson(total, LAST_ROWS)
    clock = rng.choice(len(clocks), rings.sum(), p=clocks / total)
    in_tail = clock == layout.head
    log_index, real = np.log(clock + 1.0), np.ones(len(clock), dtype=np.bool_)
    log_index[in_tail], real[in_tail] = layout.propose_tail(int(in_tail.sum()), rng)
    real &= np.searchsorted(known, log_index) == np.searchsorted(known, log_index, side="right")
    order = np.argsort(log_index[real])
    row, log_index = without_repeats(
        np.repeat(np.arange(LAST_ROWS), rings)[real][order], log_index[real][order], LAST_ROWS
    )
    return row, log_index, total**2 / (rings * (rings - 1))


def _side_by_side(model: SparseModel, entries: Entries, copies: Integers, size: int) -> Sample:
    """A sample in which each copy has columns of its own."""
    distinct, position = np.unique(entries.log_index, return_inverse=True)
    keys, columns = np.unique(position * LAST_ROWS + copies, return_inverse=True)
    log_index = distinct[keys // LAST_ROWS]
    amplitude, variance = model.log_amplitude(log_index), model.variance(log_index)
    return Sample(size, entries.rows, columns, entries.signs, log_index, amplitude, variance, 0.0)


def _last_row_shares(sample: Sample, last_rows: Integers, weights: Floats) -> Sample:
    """The blocks that hold a last row, with variances scaled to that row's weighted share."""
    core = peel(sample.rows, sample.columns, sample.seen_count)[1]
    labels = block_labels(sample.rows[core], sample.columns[core], sample.size, sample.seen_count)
    row_labels, column_labels = labels[: sample.size], labels[sample.size :]
    share = np.zeros(labels.max() + 1)
    share[row_labels[last_rows]] = weights / np.bincount(row_labels)[row_labels[last_rows]]
    kept = core[share[row_labels[sample.rows[core]]] > 0]
    return replace(
        sample,
        rows=sample.rows[kept],
        columns=sample.columns[kept],
        signs=sample.signs[kept],
        variance=sample.variance * share[column_labels],
    )
