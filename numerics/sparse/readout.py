"""The best linear readout of N random features, with unlimited data: tr Λ - tr Λuᵀ(uΛuᵀ)⁻¹uΛ."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.general.projection import unexplained_variance
from slopecheck.numerics.general.resources import require_device, require_memory
from slopecheck.numerics.sparse.model import Floats, SparseModel, log_indices, require_size

DRAWN_A_FEATURE = 2
DRAWN_BESIDES = 32
SMALLEST_LOG_VARIANCE = -300.0  # the tail's squared variances must not underflow


@dataclass(frozen=True)
class Spectrum:
    """The variances that `count` Gaussian vectors meet: the first `drawn` as they are, and then the tail.

    The tail acts as `equals` equal coordinates with the same Σ λ_j and Σ λ_j², which errs at the third order in its
    variances. They are turned so that the vectors lie in `count` of them, and `unreached` is the others' variance.
    """

    count: int
    drawn: int
    equals: int
    variance: Floats
    unreached: float

    @classmethod
    def of(cls, model: SparseModel, count: int, drawn: int | None = None) -> "Spectrum":
        """By default 2·count + 32 coordinates are drawn, and all of them when M is under twice that."""
        drawn = drawn or DRAWN_A_FEATURE * count + DRAWN_BESIDES
        drawn = int(model.M) if 2 * drawn >= model.M else drawn
        require_memory(56.0 * (drawn + count) * count, f"a readout of {count:g} features", "use a smaller size")
        if -model.variance_decay * math.log(drawn) < SMALLEST_LOG_VARIANCE:
            raise ExperimentError("the variances fall below what float64 holds: use a smaller size, alpha1 or alpha2")
        variance = model.variance(log_indices(drawn))
        if not (tail := model.variance_beyond(drawn)):
            return cls(count, drawn, 0, variance, 0.0)
        equals = max(1, round(tail**2 / model.variance_beyond(drawn, power=2)))
        reached = min(equals, count)
        variance = np.append(variance, np.full(reached, tail / equals))
        return cls(count, drawn, equals, variance, tail * (1 - reached / equals))

    def draw(self, draws: int, rng: np.random.Generator) -> torch.Tensor:
        """Independent sets of standard Gaussian vectors, as columns, each set up to a rotation among its vectors.

        That leaves the first coordinates a triangle, as turning the tail does the last (Bartlett's decomposition).
        """
        count, reached = self.count, len(self.variance) - self.drawn
        normal = torch.from_numpy(rng.standard_normal((draws, self.drawn, count)))
        vectors = torch.cat([normal, normal[:, :reached].triu()], 1)
        vectors[:, :count].tril_()
        for first, rows, height in ((0, count, count), (self.drawn, self.equals, reached)):
            pivots = np.sqrt(rng.chisquare(float(rows) - np.arange(height), (draws, height)))
            vectors[:, first : first + height].diagonal(0, 1, 2).copy_(torch.from_numpy(pivots))
        return vectors


def draw_readout_loss(
    model: SparseModel,
    width: int,
    rng: np.random.Generator,
    device: str = "cpu",
    drawn: int | None = None,
    draws: int = 1,
) -> float:
    """Σ λ_j (1 - P_jj), where P projects on the columns of Λ^½ uᵀ, as a mean over `draws` fresh embeddings u."""
    require_size(width, "N")
    if width >= model.M:
        return 0.0
    spectrum = Spectrum.of(model, width, drawn)
    variance = torch.as_tensor(spectrum.variance, device=require_device(device))
    vectors = spectrum.draw(draws, rng).to(variance.device).mul_(variance.sqrt()[:, None])
    return float(unexplained_variance(vectors, variance).mean()) + spectrum.unreached
