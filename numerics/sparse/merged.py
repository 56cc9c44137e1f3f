"""Sparse samples with equal rows merged, drawn at a cost that follows the distinct rows and not their number.

Least squares needs only how often each row occurs. The frequent coordinates split the rows, binomially, into a tree
of patterns. The entries of the others are drawn one by one, and each lands on a row of some pattern. A row and its
negative count as equal.
"""

from dataclasses import dataclass, replace

import numpy as np

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.sparse.model import Floats, Integers, SparseModel
from slopecheck.numerics.sparse.sampler import Entries, Layout, Sample, layout_of
from slopecheck.numerics.sparse.span import require_numbered
from slopecheck.numerics.sparse.student import data_factor, sign_matrix

FREQUENT = 600  # a coordinate with more entries than this is cheaper to split by than to draw
MAX_SPLITS = 256
MAX_MERGED_ROWS = 10**12  # past this, a coordinate that is seen once is lost in the rounding of the Gram matrix


@dataclass(frozen=True)
class MergedSample:
    """Row i of `rows` stands for `repeats[i]` equal samples."""

    rows: Sample
    repeats: Integers

    @property
    def _weighted(self) -> Sample:
        return replace(self.rows, signs=self.rows.signs * np.sqrt(self.repeats)[self.rows.rows])

    def gram(self) -> Floats:
        """XᵀX on the seen coordinates."""
        signs, amplitude = sign_matrix(self._weighted), np.exp(self.rows.log_amplitude)
        return np.asarray((signs.T @ signs).toarray() * amplitude * amplitude[:, None])

    def factor(self, rank: int) -> Floats:
        """A matrix R of `rank` rows with RᵀR = XᵀX on the seen coordinates."""
        # Empty rows make the sample tall, so that it is factored and not returned with its dependent rows.
        return data_factor(replace(self._weighted, size=self.rows.size + self.rows.seen_count), rank)


@dataclass(frozen=True)
class _Patterns:
    """Pattern i is its parent's with one more entry, and `counts[i]` rows have it. Pattern 0 is empty."""

    counts: Integers
    parents: Integers
    log_index: Floats
    signs: Floats

    def entries(self, patterns: Integers) -> Entries:
        """The entries of one row of each of these patterns."""
        rows, steps = np.arange(len(patterns)), []
        while True:
            rows, patterns = rows[patterns > 0], patterns[patterns > 0]
            steps.append((rows, patterns))
            if not len(rows):
                break
            patterns = self.parents[patterns]
        rows, nodes = map(np.concatenate, zip(*steps, strict=True))
        return Entries(rows, self.log_index[nodes], self.signs[nodes])


def _split_rows(size: int, log_index: Floats, probability: Floats, rng: np.random.Generator) -> _Patterns:
    counts, root = np.array([size], dtype=np.int64), np.zeros(1)
    added = [(np.zeros(1, dtype=np.int64), root, root)]
    # The rarest go first, so the patterns stay few until the last splits.
    for coordinate, chance in zip(log_index[::-1].tolist(), probability[::-1].tolist(), strict=True):
        active = rng.binomial(counts, chance)
        # The first coordinate is in every row, and each row is turned so that it is positive.
        positive = rng.binomial(active, 0.5) if coordinate else active
        children = np.concatenate([positive, active - positive])
        (kept,) = children.nonzero()
        negative, parents = np.divmod(kept, len(counts))
        added.append((parents, np.full(len(kept), coordinate), 1.0 - 2.0 * negative))
        counts = np.concatenate([counts - active, children[kept]])
    parents, coordinates, signs = map(np.concatenate, zip(*added, strict=True))
    return _Patterns(counts, parents, coordinates, signs)


def draw_merged_sample(model: SparseModel, size: int, rng: np.random.Generator) -> MergedSample:
    """`size` samples, exact in distribution up to their order and the sign of each."""
    layout = layout_of(model, size)
    return add_the_determined(layout, draw_doubtful(layout, rng), rng)


def draw_doubtful(layout: Layout, rng: np.random.Generator) -> Entries:
    """The entries of the coordinates that are not surely determined. They alone decide the samples' span."""
    require_numbered(layout.size)
    return layout.draw_entries(int(layout.size), rng, slice(layout.surely_determined, None))


def add_the_determined(layout: Layout, doubtful: Entries, rng: np.random.Generator) -> MergedSample:
    """The whole of the samples that have these entries."""
    if layout.size > MAX_MERGED_ROWS:
        raise ExperimentError(f"D = {layout.size:g} is too many samples to fit in float64: use D ≤ {MAX_MERGED_ROWS:g}")
    size, sure = int(layout.size), layout.surely_determined
    splits = min(MAX_SPLITS, sure, int(np.count_nonzero(size * layout.probability > FREQUENT)))
    tree = _split_rows(size, layout.log_index[:splits], layout.probability[:splits], rng)
    between = layout.draw_entries(size, rng, slice(splits, sure), tail=False)
    rare = Entries(*map(np.concatenate, zip(vars(between).values(), vars(doubtful).values(), strict=True)))
    # Coordinates are independent, so the rows may be numbered pattern by pattern.
    touched, rare_rows = np.unique(rare.rows, return_inverse=True)
    owners = np.searchsorted(np.cumsum(tree.counts), touched, side="right")
    untouched = tree.counts - np.bincount(owners, minlength=len(tree.counts))
    shared = np.flatnonzero(untouched)
    frequent = tree.entries(np.concatenate([owners, shared]))
    order = np.argsort(frequent.log_index, kind="stable")
    entries = Entries(
        np.concatenate([frequent.rows[order], rare_rows]),
        np.concatenate([frequent.log_index[order], rare.log_index]),
        np.concatenate([frequent.signs[order], rare.signs]),
    )
    repeats = np.concatenate([np.ones(len(owners), dtype=np.int64), untouched[shared]])
    return MergedSample(layout.sample(len(repeats), entries), repeats)
