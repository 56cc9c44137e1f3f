"""The whole eNTK of a small batch, and its eigendecomposition."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from slopecheck.numerics.general.entk.blocks import Block, find_blocks, results_of, shared_digits
from slopecheck.numerics.general.entk.checks import require_finite
from slopecheck.numerics.general.entk.gradients import Gradients, Outer, total
from slopecheck.numerics.general.entk.graph import Edge, shape_of
from slopecheck.numerics.general.entk.isolation import isolated
from slopecheck.numerics.general.entk.linearisation import Linearisation, LossFunction, linearised
from slopecheck.numerics.general.entk.trace import basis_passes, basis_vectors
from slopecheck.numerics.general.resources import require_memory

WORKING_BYTES = 2**29  # for each of the two chunks of gradients that are held at once
MATRIX_FREE = "use a smaller batch, or top_eigenpairs and residual_spectrum, which never form it"


@dataclass(frozen=True)
class Spectrum:
    """Eigenvalues λ_i in descending order, eigenvectors as columns, and the share q_i of ‖r‖² on each."""

    eigenvalues: Tensor
    eigenvectors: Tensor
    weights: Tensor

    @property
    def chi_net(self) -> float:
        return float(self.eigenvalues.sum())

    @property
    def chi_pos(self) -> float:
        """Σ q_i λ_i / Σ λ_i."""
        return float(self.weights @ self.eigenvalues / self.eigenvalues.sum())


@dataclass(frozen=True)
class Kernel:
    """Θ = J Jᵀ and r = ∂L/∂f. Rows follow the outputs in row-major order, with padding left out."""

    matrix: Tensor
    residual: Tensor

    def spectrum(self) -> Spectrum:
        size = len(self.matrix)
        require_memory(40.0 * size**2, f"the eigendecomposition of a kernel of {size:,} outputs", MATRIX_FREE)
        require_finite(self.matrix)
        values, vectors = torch.linalg.eigh(self.matrix.double())
        residual = self.residual.double()
        return Spectrum(values.flip(0), vectors.flip(1), (residual @ vectors).flip(0).square() / (residual @ residual))


def entk(
    model: nn.Module, loss_fn: LossFunction | None, inputs: Any, targets: Any = None, *, mask: Tensor | None = None
) -> Kernel:
    """The empirical neural tangent kernel over the trainable parameters. `loss_fn` may be None.

    >>> entk(nn.Linear(2, 1, bias=False), None, torch.tensor([[3.0, 0.0], [1.0, 1.0]])).matrix.tolist()
    [[9.0, 3.0], [3.0, 2.0]]
    """
    with isolated(model), linearised(model, loss_fn, inputs, targets, mask) as at:
        return Kernel(_matrix(at), at.without_padding(at.residual))


def _matrix(at: Linearisation) -> Tensor:
    what, element = f"the kernel of {at.size:,} outputs", at.residual.element_size()
    require_memory(4.0 * element * at.size**2, what, MATRIX_FREE)
    blocks = find_blocks(at)
    samples = shared_digits(blocks, at.outputs)
    blocks = [block.coarsened(samples) for block in blocks]
    passes = basis_passes(at, samples, what, MATRIX_FREE)
    bytes_a_pass = element * sum(math.prod(shape_of(edge)) for edge in results_of(blocks))
    require_memory(4.0 * element * passes.numel() ** 2 + 2 * max(WORKING_BYTES, bytes_a_pass), what, MATRIX_FREE)
    matrix = at.residual.new_zeros(passes.numel(), passes.numel())
    step, width = max(1, WORKING_BYTES // max(bytes_a_pass, 1)), passes.shape[1]

    def chunk(start: int) -> tuple[slice, list[dict[Edge, Tensor]]]:
        vectors = basis_vectors(at, passes[start : start + step])
        return slice(start * width, (start + step) * width), [at.pull_back(v, results_of(blocks)) for v in vectors]

    for start in range(0, len(passes), step):
        rows, first = chunk(start)
        for other in range(0, start + 1, step):
            columns, second = (rows, first) if other == start else chunk(other)
            for block in blocks:
                _add_block(matrix[rows, columns], block, first, second)
            if other != start:
                matrix[columns, rows] = matrix[rows, columns].T
    visited = passes.flatten()
    order = visited.argsort()
    order = order if at.counted is None else order[at.counted[visited[order]]]
    return matrix.index_select(0, order).index_select(1, order)


def _add_block(into: Tensor, block: Block, first: list[dict[Edge, Tensor]], second: list[dict[Edge, Tensor]]) -> None:
    """Add one parameter's share of the kernel between two chunks of passes."""
    rows = [block.gradients(at) for at in first]
    columns = rows if second is first else [block.gradients(at) for at in second]
    if not rows[0]:
        return
    row_factors = _single_rows(rows)
    column_factors = row_factors if second is first else _single_rows(columns)
    samples = len(into) // len(rows)
    if row_factors and column_factors:
        # A layer that sees one row a sample has the kernel (x·x')(g·g'), and x is the same in every pass.
        left, right = (
            (a.flatten(0, 1) @ b.flatten(0, 1).T).view(len(a), samples, len(b), samples)
            for a, b in zip(row_factors, column_factors, strict=True)
        )
        into.unflatten(1, (-1, samples)).unflatten(0, (-1, samples)).addcmul_(left, right)
        return
    step = max(1, WORKING_BYTES // (2 * into.element_size() * max(rows[0][0].size, 1)))
    for start in range(0, len(into), step):
        part = _written_out(rows, samples, start, step).to(into)
        for other in range(0, into.shape[1], step):
            same = columns is rows and other == start
            other_part = part if same else _written_out(columns, samples, other, step).to(into)
            into[start : start + step, other : other + step].addmm_(part, other_part.T)


def _single_rows(passes: Sequence[list[Gradients]]) -> list[Tensor]:
    """The two factors as (passes, samples, features), if each gradient is one outer product."""
    lefts, rights = [], []
    for part, *more in passes:
        if more or not (isinstance(part, Outer) and isinstance(part.left, Tensor) and part.right.shape[1] == 1):
            return []
        lefts.append(part.left)
        rights.append(part.right)
    return [torch.stack(side[:1] if all(f is side[0] for f in side) else side)[:, :, 0] for side in (lefts, rights)]


def _written_out(passes: Sequence[list[Gradients]], samples: int, start: int, length: int) -> Tensor:
    """`length` rows of one parameter's Jacobian, from row `start` on."""
    stop = min(start + length, len(passes) * samples)
    return torch.cat(
        [
            total(passes[index], slice(max(start - index * samples, 0), stop - index * samples))
            for index in range(start // samples, -(-stop // samples))
        ]
    )
