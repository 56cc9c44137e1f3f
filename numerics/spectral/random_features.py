"""Full-batch gradient descent on the readout of N Gaussian random features, measured with the LNP probe."""

import numpy as np
import torch
from torch import Tensor, nn

from slopecheck.numerics import lnp
from slopecheck.numerics.general.resources import require_device
from slopecheck.numerics.general.wishart import draw_triangular_factor
from slopecheck.numerics.spectral.networks import seeded


def draw_problem(spectrum_decay: float, M: int, N: int, seed: int, device: str = "cpu") -> tuple[Tensor, Tensor]:
    """Features and targets of a batch of M on which the mean squared error is the population's.

    The error depends on the inputs only through their second moment, diag(j^-s), which the M inputs √(M j^-s) e_j
    have exactly. The teacher's weights are random signs: isotropic like Gaussian ones, and far less noisy.

    The readout never leaves the span of the batch's features, and no rotation of it changes the loss or the eNTK. So
    the N features are drawn in an orthonormal basis of that span, which has at most M dimensions.
    """
    rng, place = np.random.default_rng(seed), require_device(device)
    lengths = np.sqrt(M * np.arange(1.0, M + 1) ** -spectrum_decay)[:, None]
    features = lengths / np.sqrt(N) * draw_triangular_factor(N, M, rng).T
    targets = lengths * rng.choice([-1.0, 1.0], (M, 1))
    return torch.as_tensor(features, device=place), torch.as_tensor(targets, device=place)


def descend(features: Tensor, targets: Tensor, eta: float, steps: int) -> Tensor:
    """The readout after `steps` steps from zero on half the mean squared error.

    A step is a linear map of the readout with a 1 appended, so many are composed by repeated squaring.
    """
    step = torch.eye(features.shape[1] + 1, dtype=features.dtype, device=features.device)
    step[:-1] += eta / len(features) * features.T @ torch.cat([-features, targets], 1)
    readout: Tensor = torch.linalg.matrix_power(step, steps)[None, :-1, -1]
    return readout


def half_squared_error(outputs: Tensor, targets: Tensor) -> Tensor:
    return (outputs - targets).square().mean() / 2


def trained_readout(
    t: int, seed: int, *, spectrum_decay: float, eta: float, M: int, first_width: int, device: str = "cpu"
) -> dict[str, float]:
    """The mean squared error and χ_pos after t steps, with N = `first_width` · t^(2/s) features.

    About t^(1/s) modes have been learnt by then, so their share of the features falls as t^(-1/s).
    """
    N = round(first_width * t ** (2 / spectrum_decay))
    features, targets = draw_problem(spectrum_decay, M, N, seed, device)
    with seeded(seed):
        readout = nn.Linear(features.shape[1], 1, bias=False)
    readout.weight = nn.Parameter(descend(features, targets, eta, t))
    measured = lnp(readout, half_squared_error, features, targets, probes="exact")
    return {"loss": 2 * measured.loss, "position": measured.chi_pos}
