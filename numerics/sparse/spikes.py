"""The chance that λ_max(XᵀX/D) exceeds a limit, where amplitudes grow with j and that is rare.

Every sample has one row that holds its rarest coordinate, with ties shared out. Rows are exchangeable, so the
chance is D times that of failing with the last row in that role. The last row's rarest coordinate is drawn from
a proposal that reaches every j, and weighted back to p_j. The proposal decides only the variance.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.general.resources import require_device
from slopecheck.numerics.sparse.model import Floats, SparseModel
from slopecheck.numerics.sparse.sampler import Entries, layout_of

LAST_ROWS = 2048  # tried against one draw of the other rows
DEFENSIVE_SHARE = 0.1  # of the proposal, spread over the coordinates too small to spike alone
WHOLE_ROWS, WHOLE_COLUMNS = 2048, 128  # the other rows are all drawn while they fit in this
RARE_ROWS = 32  # beyond that, about this many are drawn: those with the rarest coordinates
COUNTABLE = 50 * math.log(2)  # beyond 2^50 a float cannot tell neighbouring indices apart
PLAIN_ENTRIES = 2**17


@dataclass(frozen=True)
class OtherRows:
    """The rows that were drawn, and the number left out. Those have no coordinate beyond exp(`log_cut`)."""

    entries: Entries
    left_out: float = 0.0
    log_cut: float = -math.inf


def log_spike_index(model: SparseModel, size: float, limit: float) -> float:
    """log j at which one entry's square is `limit` times the number of rows."""
    if model.alpha2 >= -1:
        raise ExperimentError(
            f"amplitudes do not grow at alpha2 = {model.alpha2:g}, so nothing spikes: use alpha2 < -1"
        )
    return max(0.0, (math.log(limit) + math.log(size)) / -(model.alpha2 + 1))


def whole_index(log_position: Floats) -> Floats:
    """log j, for j the position rounded up."""
    rounded = np.log(np.maximum(np.ceil(np.exp(np.minimum(log_position, COUNTABLE))), 1))
    return np.where(log_position < COUNTABLE, rounded, log_position)


def propose(model: SparseModel, centre: float, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """log j, and the log of a weight under which its mean sums p_j over all j."""
    spread = rng.random(count) < DEFENSIVE_SHARE
    position = np.where(spread, rng.uniform(-1, centre, count), rng.laplace(centre, 1 / model.alpha1, count))
    near = (1 - DEFENSIVE_SHARE) * model.alpha1 / 2 * np.exp(-model.alpha1 * np.abs(position - centre))
    density = near + DEFENSIVE_SHARE / (centre + 1) * ((position >= -1) & (position < centre))
    log_index = whole_index(position)
    return log_index, position - model.probability_decay * log_index - np.log(density)


def _rows_ending_at(
    model: SparseModel, log_index: Floats, rng: np.random.Generator
) -> tuple[Entries, NDArray[np.bool_]]:
    """A row for each coordinate, with it switched on, and whether it is that row's rarest."""
    count = len(log_index)
    drawn = layout_of(model, max(count, 1)).draw_entries(count, rng) if count else Entries(*np.zeros((3, 0), np.int64))
    rarest = np.bincount(drawn.rows, drawn.log_index > log_index[drawn.rows], count) == 0
    rarest &= log_index <= math.log(model.M + 0.5)
    kept, rows = rarest[drawn.rows] & (drawn.log_index < log_index[drawn.rows]), np.flatnonzero(rarest)
    entries = Entries(
        np.concatenate([drawn.rows[kept], rows]),
        np.concatenate([drawn.log_index[kept], log_index[rows]]),
        np.concatenate([drawn.signs[kept], rng.choice([-1.0, 1.0], len(rows))]),
    )
    return entries, rarest


def draw_other_rows(model: SparseModel, count: int, rng: np.random.Generator, whole_rows: int) -> OtherRows:
    """All `count` rows or, if they are too many, those with a coordinate beyond a cut."""
    if count <= RARE_ROWS or (count <= whole_rows and layout_of(model, count).seen_bound <= WHOLE_COLUMNS):
        return OtherRows(layout_of(model, max(count, 1)).draw_entries(count, rng))
    alpha1 = model.alpha1
    log_cut = float(whole_index(np.array(math.log(count / (RARE_ROWS * alpha1)) / alpha1)))
    # A row proposes its rarest coordinate from the density x^(-α1-1) beyond the cut, which is thinned to p_j.
    chance = math.exp(-alpha1 * log_cut) / alpha1
    proposed = rng.binomial(count, chance) if count < 2**53 else rng.poisson(count * chance)
    position = log_cut + rng.standard_exponential(proposed) / alpha1
    log_index = whole_index(position)
    accepted = rng.random(proposed) < model.probability(log_index - position)
    entries, rarest = _rows_ending_at(model, log_index[accepted], rng)
    return OtherRows(entries, float(count - int(rarest.sum())), log_cut)


def exceeds(model: SparseModel, others: OtherRows, last: Entries, count: int, bound: float, device: str) -> Floats:
    """For each of `count` last rows, 1 if XᵀX has an eigenvalue above `bound`, and 0 if not.

    The rows left out enter by their mean, a diagonal G. With columns scaled by (bound - G)^-½, the others have
    singular values σ and directions v, and a last row x tips them over if ‖x‖² + Σ (v·x)² σ²/(1 - σ²) > 1.
    """
    log_index, columns = np.unique(np.concatenate([others.entries.log_index, last.log_index]), return_inverse=True)
    room = bound - others.left_out * model.variance(log_index) * (log_index <= others.log_cut)
    if (room <= 0).any():
        return np.ones(count)
    scale = np.exp(model.log_amplitude(log_index) - np.log(room) / 2)
    theirs, mine = np.split(columns, [len(others.entries.rows)])
    rows = csr_array((last.signs * scale[mine], (last.rows, mine)), shape=(count, len(log_index)))
    reach = np.bincount(last.rows, scale[mine] ** 2, count)
    if len(theirs):
        used, place = np.unique(theirs, return_inverse=True)
        dense = np.zeros((others.entries.rows.max() + 1, len(used)))
        dense[others.entries.rows, place] = others.entries.signs * scale[theirs]
        _, values, directions = torch.linalg.svd(torch.as_tensor(dense, device=require_device(device)), False)
        if values[0] >= 1:
            return np.ones(count)
        reach += (rows[:, used] @ directions.mT.cpu().numpy()) ** 2 @ (values**2 / (1 - values**2)).cpu().numpy()
    return (reach > 1).astype(np.float64)


def failure_probability(
    D: int, seed: int, *, model: SparseModel, limit: float, whole_rows: int = WHOLE_ROWS, device: str = "cpu"
) -> float:
    """One draw whose mean is the chance that λ_max(XᵀX/D) > `limit`, at a cost that does not grow with D.

    It is exactly unbiased while all rows are drawn. Beyond that, the rows with no rare coordinate enter by their
    mean. They move the smallest spike that fails by O(1/D) in all, so their scatter about that mean does less.
    """
    rng = np.random.default_rng(seed)
    log_index, log_weight = propose(model, log_spike_index(model, D, limit), LAST_ROWS, rng)
    last, rarest = _rows_ending_at(model, log_index, rng)
    others = draw_other_rows(model, D - 1, rng, whole_rows)
    top = others.entries.log_index.max(initial=others.log_cut)
    ties = np.count_nonzero(others.entries.log_index == top)
    share = np.where(log_index > top, 1.0, (log_index == top) / (1 + ties) if ties else 0.0)
    counted = rarest * share * exceeds(model, others, last, LAST_ROWS, limit * D, device)
    chosen = counted > 0
    return float(counted[chosen] @ np.exp(math.log(D) + log_weight[chosen])) / LAST_ROWS


def failure_share(D: int, seed: int, *, model: SparseModel, limit: float, device: str = "cpu") -> float:
    """The same chance by plain sampling: the share of many small samples with λ_max(XᵀX/D) > `limit`."""
    count = max(1, int(PLAIN_ENTRIES / (D * layout_of(model, 1).entries_a_row)))
    entries = layout_of(model, count * D).draw_entries(count * D, np.random.default_rng(seed))
    values, owner = entries.signs * np.exp(model.log_amplitude(entries.log_index)), entries.rows // D
    # No eigenvalue exceeds the trace.
    suspects = np.bincount(owner, values**2, count) > limit * D
    if not suspects.any():
        return 0.0
    kept = suspects[owner]
    batch = (np.cumsum(suspects) - 1)[owner[kept]]
    coordinate = np.unique(entries.log_index[kept], return_inverse=True)[1]
    columns = np.unique(coordinate * count + batch, return_inverse=True)[1]
    apart = csr_array((values[kept], (batch * D + entries.rows[kept] % D, columns)))
    products = (apart @ apart.T).tocoo()
    grams = np.zeros((int(suspects.sum()), D, D))
    grams[products.row // D, products.row % D, products.col % D] = products.data
    largest = torch.linalg.eigvalsh(torch.as_tensor(grams, device=require_device(device)))[:, -1]
    return int((largest > limit * D).sum()) / count
