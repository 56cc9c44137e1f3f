"""The spectrum of an eNTK too large to form, from products with vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import eigh_tridiagonal
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh
from torch import Tensor, nn

from slopecheck.numerics.general.entk.checks import generator, require_count
from slopecheck.numerics.general.entk.linearisation import LossFunction
from slopecheck.numerics.general.entk.precision import dot
from slopecheck.numerics.general.entk.products import KernelProducts, kernel_products
from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.general.resources import require_memory

MAX_STEPS = 2000
MAX_RESTARTS = 300


@dataclass(frozen=True)
class Eigenpairs:
    """The largest eigenvalues in descending order, eigenvectors as columns, and the share q_i of ‖r‖² on each."""

    eigenvalues: Tensor
    eigenvectors: Tensor
    weights: Tensor


@dataclass(frozen=True)
class ResidualSpectrum:
    """A Gauss quadrature for the distribution that puts weight q_i on λ_i, with nodes in descending order.

    With m nodes, Σ weights · nodes^k = Σ q_i λ_i^k for every k below 2m. Large nodes converge to eigenvalues, and each
    small one stands for many.
    """

    nodes: Tensor
    weights: Tensor

    @property
    def mean(self) -> float:
        """Σ q_i λ_i, which is χ_pos · χ_net."""
        return float(self.weights @ self.nodes)

    @property
    def learning(self) -> Tensor:
        """The share of the loss's rate of decrease at each node."""
        return self.weights * self.nodes / self.mean


def top_eigenpairs(
    model: nn.Module,
    loss_fn: LossFunction | None,
    inputs: Any,
    targets: Any = None,
    count: int = 8,
    *,
    pieces: int = 1,
    seed: int | None = 0,
    mask: Tensor | None = None,
) -> Eigenpairs:
    """The `count` largest eigenpairs, by ARPACK's restarted Lanczos method. `pieces` cuts the batch to save memory.

    >>> x = torch.diag(torch.tensor([1.0, 2.0, 3.0, 4.0]))
    >>> top_eigenpairs(nn.Linear(4, 1, bias=False), None, x, count=2).eigenvalues.round(decimals=3).tolist()
    [16.0, 9.0]
    """
    require_count(count, "count", MAX_STEPS)
    rng = generator(seed)
    with kernel_products(model, loss_fn, (inputs, targets, mask), pieces) as kernel:
        residual, size = kernel.residual, len(kernel.residual)
        if count >= size:
            raise ExperimentError(f"count is {count}, and there are {size} outputs: use entk for the whole spectrum")
        basis = min(size, max(2 * count + 1, 20))
        fix = "use a smaller batch or count, or residual_spectrum, which keeps three vectors"
        require_memory(
            8.0 * size * (2 * basis + 2 * count + 8), f"finding {count} eigenvectors of length {size:,}", fix
        )

        def times(vector: NDArray[np.float64]) -> Any:
            return kernel.times(torch.tensor(vector.ravel()).to(residual)).cpu().double().numpy()

        operator = LinearOperator((size, size), times, dtype=np.float64)
        tolerance = 10 * torch.finfo(residual.dtype).eps
        try:
            values, vectors = eigsh(
                operator,
                count,
                which="LA",
                v0=rng.standard_normal(size),
                ncv=basis,
                tol=tolerance,
                maxiter=MAX_RESTARTS,
            )
        except ArpackError as error:
            raise ExperimentError(
                f"{count} eigenpairs did not converge, as when the kernel's rank is lower: ask for fewer, or use entk"
            ) from error
    order = np.argsort(-values)
    eigenvectors, r = torch.from_numpy(vectors[:, order]).to(residual.device), residual.double()
    return Eigenpairs(torch.from_numpy(values[order]).to(r), eigenvectors, (r @ eigenvectors).square() / (r @ r))


def residual_spectrum(
    model: nn.Module,
    loss_fn: LossFunction,
    inputs: Any,
    targets: Any = None,
    steps: int = 32,
    *,
    pieces: int = 1,
    mask: Tensor | None = None,
) -> ResidualSpectrum:
    """Where the residual lies in the spectrum, by `steps` Lanczos steps that start from it."""
    require_count(steps, "steps", MAX_STEPS)
    with kernel_products(model, loss_fn, (inputs, targets, mask), pieces) as kernel:
        diagonal, beside = _lanczos(kernel, steps)
    nodes, vectors = eigh_tridiagonal(diagonal, beside[: len(diagonal) - 1])
    return ResidualSpectrum(torch.from_numpy(nodes).flip(0).clamp(min=0), torch.from_numpy(vectors[0] ** 2).flip(0))


def _lanczos(kernel: KernelProducts, steps: int) -> tuple[list[float], list[float]]:
    """The three-term recurrence. Lost orthogonality only splits a node into copies that share its weight."""
    length = dot(kernel.residual, kernel.residual) ** 0.5
    if not 0 < length < np.inf:
        raise ExperimentError("the residual is zero or not finite, so it has no spectrum: check the loss and targets")
    current, previous, coupling = kernel.residual / length, torch.zeros_like(kernel.residual), 0.0
    diagonal: list[float] = []
    beside: list[float] = []
    for _ in range(steps):
        following = kernel.times(current) - coupling * previous
        diagonal.append(dot(following, current))
        following -= diagonal[-1] * current
        coupling = dot(following, following) ** 0.5
        if coupling <= 10 * torch.finfo(current.dtype).eps * max(diagonal):
            break
        beside.append(coupling)
        previous, current = current, following / coupling
    return diagonal, beside
