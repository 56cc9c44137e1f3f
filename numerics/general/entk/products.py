"""Products Θv = J(Jᵀv), with neither Θ nor J formed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_map_only

from slopecheck.numerics.general.entk.checks import require_count, require_finite
from slopecheck.numerics.general.entk.graph import pull_back
from slopecheck.numerics.general.entk.isolation import isolated, tensors_in
from slopecheck.numerics.general.entk.linearisation import Linearisation, LossFunction, linearised
from slopecheck.numerics.general.entk.precision import HALVES, dot, widened
from slopecheck.numerics.general.entk.probe import Gradient, accumulate, squared_norm
from slopecheck.numerics.general.errors import ExperimentError

NO_DOUBLE_BACKWARD = "an operation of the model has no double backward: use entk, which needs none"
CONSISTENCY = 1e-4
ROUGH_CONSISTENCY = 0.02  # in half precision, or on an accelerator, which may round products as coarsely


@dataclass(frozen=True)
class KernelProducts:
    times: Callable[[Tensor], Tensor]
    residual: Tensor


class _Jacobian:
    def __init__(self, at: Linearisation) -> None:
        self.at = at

    def transposed_times(self, vector: Tensor) -> Gradient:
        found = self.at.pull_back(self.at.with_padding(vector), list(self.at.parameters))
        return {self.at.parameters[edge]: gradient for edge, gradient in found.items()}

    @cached_property
    def _linear_map(self) -> tuple[Tensor, dict[str, Tensor]]:
        """u and Jᵀu, as a graph. It is linear in u, so back-propagating w through it gives Jw."""
        at, u = self.at, torch.zeros_like(self.at.residual, requires_grad=True)
        found = pull_back(at.outputs, at.split(u), list(at.parameters), create_graph=True)
        named = zip(at.parameters.values(), found, strict=True)
        return u, {name: part.to_dense() for name, part in named if part is not None and part.requires_grad}

    def times(self, direction: Gradient) -> Tensor:
        u, images = self._linear_map
        weights = [_like(direction[name], image) for name, image in images.items()]
        try:
            (product,) = torch.autograd.grad(list(images.values()), u, weights, retain_graph=True)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise ExperimentError(NO_DOUBLE_BACKWARD) from error
        return self.at.without_padding(widened(product))


_Visit = Callable[[int, _Jacobian], None]


def _like(real: Tensor, like: Tensor) -> Tensor:
    return (torch.view_as_complex(real) if like.is_complex() else real).to(like.dtype)


@contextmanager
def kernel_products(
    model: nn.Module, loss_fn: LossFunction | None, batch: tuple[Any, Any, Tensor | None], pieces: int
) -> Iterator[KernelProducts]:
    """With one piece the forward pass is kept. With more, each runs again when needed, and one is held at a time."""
    parts = _split(batch, pieces)

    def replay(visit: _Visit) -> None:
        with isolated(model):  # so every round draws the same dropout
            for index, part in enumerate(parts):
                with linearised(model, loss_fn, *part) as at:
                    visit(index, _Jacobian(at))
                del at

    with sdpa_kernel(SDPBackend.MATH):  # the fused kernels have no double backward
        if pieces > 1:
            yield _products(replay)
        else:
            with isolated(model), linearised(model, loss_fn, *batch) as at:
                kept = _Jacobian(at)
                yield _products(lambda visit: visit(0, kept))


def _products(for_each_piece: Callable[[_Visit], None]) -> KernelProducts:
    first: list[tuple[Tensor, int]] = []
    rough: list[bool] = []

    def note(index: int, piece: _Jacobian) -> None:
        at = piece.at
        first.append((at.without_padding(at.residual), at.targets))
        rough.append(not at.dtypes.isdisjoint(HALVES))

    for_each_piece(note)
    targets = sum(count for _, count in first) or 1
    residual = torch.cat([part * (count / targets) for part, count in first])
    sizes = [len(part) for part, _ in first]
    tolerance = ROUGH_CONSISTENCY if any(rough) or not residual.is_cpu else CONSISTENCY

    def times(vector: Tensor) -> Tensor:
        parts = vector.split(sizes)
        direction: Gradient = {}
        images: list[Tensor] = []
        for_each_piece(lambda index, piece: accumulate(direction, piece.transposed_times(parts[index])))
        for_each_piece(lambda _, piece: images.append(piece.times(direction)))
        product = torch.cat(images)
        require_finite(product)
        # vᵀΘv = ‖Jᵀv‖². A custom Function whose backward is not differentiable breaks that without an error.
        scale = (dot(vector, vector) * dot(product, product)) ** 0.5
        if abs(dot(vector, product) - squared_norm(direction)) > tolerance * scale:
            raise ExperimentError(NO_DOUBLE_BACKWARD)
        return product

    return KernelProducts(times, residual)


def _split(batch: tuple[Any, Any, Tensor | None], pieces: int) -> list[Any]:
    require_count(pieces, "pieces", 10**6)
    if pieces == 1:
        return [batch]
    lengths = {len(tensor) for tensor in tensors_in(batch) if tensor.dim()}
    if len(lengths) != 1 or pieces > min(lengths):
        raise ExperimentError(
            f"the batch cannot be cut into {pieces} pieces: give every tensor the same first axis, at least that long"
        )
    plain = [dict(part) if isinstance(part, Mapping) else part for part in batch]

    def piece(index: int) -> Any:
        return tree_map_only(
            Tensor, lambda tensor: tensor.tensor_split(pieces)[index] if tensor.dim() else tensor, plain
        )

    return [piece(index) for index in range(pieces)]
