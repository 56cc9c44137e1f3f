"""Samples with so many nonzeros, as for α1 < 0, that they are quickest drawn and projected as a dense matrix."""

import numpy as np
import torch

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.general.projection import unexplained_shares
from slopecheck.numerics.general.resources import require_device, require_memory
from slopecheck.numerics.sparse.model import SparseModel, log_indices

FEWEST_ENTRIES = 50  # a row, on average; with these and M ≥ 2D, the rows are independent beyond all doubt


def bayes_loss_of_full_rows(D: int, seed: int, *, model: SparseModel, device: str = "cpu") -> float:
    """tr Λ(I - P), where P projects on the span of D samples."""
    require_memory(56.0 * D * model.M, f"D = {D} dense rows of M = {model.M:g}", "use a smaller D or M")
    log_index = log_indices(int(model.M))
    chance = model.probability(log_index)[:, None]
    if chance.sum() < FEWEST_ENTRIES or model.M < 2 * D:
        raise ExperimentError("these samples may be linearly dependent: lower alpha1 or raise M")
    coins = np.random.default_rng(seed).random((len(chance), D))
    columns = np.sign(coins - chance / 2) * (coins < chance) * np.exp(model.log_amplitude(log_index))[:, None]
    variance = torch.as_tensor(model.variance(log_index), device=require_device(device))
    return float(variance @ unexplained_shares(torch.as_tensor(columns, device=variance.device)))
