"""One forward pass, seen as outputs f, a residual r = ∂L/∂f, and products with Jᵀ."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor, nn

from slopecheck.numerics.general.entk.forward_pass import ForwardPass, output_edges, read_forward_pass
from slopecheck.numerics.general.entk.graph import (
    Edge,
    Graph,
    Hooks,
    dtype_of,
    edge_of,
    pull_back,
    shape_of,
    widened,
)
from slopecheck.numerics.general.entk.isolation import call, copied, full_precision
from slopecheck.numerics.general.entk.padding import count_targets, scored_outputs
from slopecheck.numerics.general.errors import ExperimentError

LossFunction: TypeAlias = Callable[[Any, Any], Tensor]


class Linearisation(NamedTuple):
    """Vectors over the outputs are flat: each output tensor in row-major order, one after the other."""

    outputs: list[Edge]
    graph: Graph
    loss_graph: Graph
    parameters: dict[Edge, str]  # the trainable ones that the outputs depend on
    residual: Tensor
    counted: Tensor | None  # False at padding; None if there is none
    loss: float
    only_through_outputs: bool  # whether ∇L = Jᵀr, which a weight penalty in the loss would break

    @property
    def size(self) -> int:
        """The number of outputs that count."""
        return self.residual.numel() if self.counted is None else int(self.counted.sum())

    @property
    def targets(self) -> int:
        return count_targets(self.loss_graph, self.size)

    def split(self, vector: Tensor) -> list[Tensor]:
        shapes = [shape_of(edge) for edge in self.outputs]
        parts = vector.split([math.prod(shape) for shape in shapes]) if len(shapes) > 1 else [vector]
        return list(map(Tensor.view, parts, shapes))  # the engine casts each to its output's type

    def pull_back(self, vector: Tensor, targets: Sequence[Edge]) -> dict[Edge, Tensor]:
        """The gradient of vector·f at each of the targets that has one."""
        gradients = pull_back(self.outputs, self.split(vector), targets)
        return {edge: widened(found) for edge, found in zip(targets, gradients, strict=True) if found is not None}

    def gradient(self) -> dict[str, Tensor]:
        """Jᵀr, by parameter name."""
        # At about unit length the pass does not underflow in half precision, and a power of two rounds nothing.
        scale = 2.0 ** max(math.frexp(float(torch.linalg.vector_norm(self.residual)))[1], -60)
        found = self.pull_back(self.residual / scale, list(self.parameters))
        return {self.parameters[edge]: gradient * scale for edge, gradient in found.items()}

    def without_padding(self, vector: Tensor) -> Tensor:
        return vector if self.counted is None else vector[self.counted]

    def with_padding(self, vector: Tensor) -> Tensor:
        vector = vector.to(self.residual.dtype)
        return vector if self.counted is None else torch.zeros_like(self.residual).masked_scatter(self.counted, vector)


@contextmanager
def linearised(
    model: nn.Module, loss_fn: LossFunction | None, inputs: Any, targets: Any, mask: Tensor | None = None
) -> Iterator[Linearisation]:
    """Run the model once, inside `isolated`. With no loss, every output counts and the residual is zero."""
    output = call(model, copied(inputs))
    candidates = output_edges(output, before_casts=loss_fn is not None)
    loss = None if loss_fn is None else loss_fn(output, copied(targets))
    if loss_fn is not None:
        require_loss(loss)
    with full_precision(device_of(model)):
        yield linearise(model, read_forward_pass(candidates, loss), loss, mask)


def device_of(model: nn.Module) -> torch.device:
    return next((parameter.device for parameter in model.parameters()), torch.device("cpu"))


def require_loss(loss: object) -> None:
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        found = f"has the shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else f"is a {type(loss).__name__}"
        raise ExperimentError(f"the loss {found}, but it must be a tensor of one number: return its mean or its sum")


def linearise(model: nn.Module, forward: ForwardPass, loss: Tensor | None, mask: Tensor | None = None) -> Linearisation:
    outputs, graph, loss_graph = forward
    if not all(math.prod(shape_of(edge)) for edge in outputs):
        raise ExperimentError("the model's output is empty: pass a batch of at least one sample")
    if any(dtype_of(edge).is_complex for edge in outputs):
        raise ExperimentError("the model's output is complex: return torch.view_as_real of it")
    parameters = _parameters(model, graph)
    if loss is None:
        residuals = [torch.zeros(shape_of(e), dtype=dtype_of(e), device=device_of(model)) for e in outputs]
        scored: list[Tensor | None] = [None] * len(outputs)
    else:
        residuals = _partial_derivatives(loss, outputs, 1.0)
        scored = scored_outputs(loss_graph, residuals, lambda factor: _partial_derivatives(loss, outputs, factor))
    if mask is not None:
        scored = [_broadcast_mask(mask, residual) for residual in residuals]
    residual, counted = _flat([widened(part) for part in residuals]), None
    if any(where is not None for where in scored):
        parts = zip(scored, residuals, strict=True)
        counted = _flat([torch.ones_like(r, dtype=torch.bool) if where is None else where for where, r in parts])
        residual = residual.where(counted, 0)
    value = math.nan if loss is None else loss.item()
    only_through_outputs = not loss_graph.of_kind("AccumulateGrad") and mask is None
    return Linearisation(outputs, graph, loss_graph, parameters, residual, counted, value, only_through_outputs)


def _flat(parts: Sequence[Tensor]) -> Tensor:
    return parts[0].flatten() if len(parts) == 1 else torch.cat([part.flatten() for part in parts])


def _parameters(model: nn.Module, graph: Graph) -> dict[Edge, str]:
    if any(type(node).__name__ == "CheckpointFunctionBackward" for node in graph.of_kind("Custom")):
        raise ExperimentError("reentrant checkpointing hides parameters from the graph: pass use_reentrant=False to it")
    leaves = {id(node.variable): node for node in graph.of_kind("AccumulateGrad")}
    parameters = {(leaves[id(p)], 0): name for name, p in model.named_parameters() if id(p) in leaves}
    if not parameters:
        raise ExperimentError("the outputs depend on no trainable parameter of the model: unfreeze at least one")
    return parameters


def _partial_derivatives(loss: Tensor, outputs: list[Edge], factor: float) -> list[Tensor]:
    """factor·∂L/∂f. Where one output is computed from another, the pass is stopped from running between them."""

    def stop(index: int) -> Callable[[Sequence[Tensor | None]], tuple[Tensor | None, ...]]:
        return lambda sent: tuple(
            torch.zeros_like(g) if i == index and g is not None else g for i, g in enumerate(sent)
        )

    with Hooks() as hooks:
        for node, index in outputs if len(outputs) > 1 else []:
            hooks.before(node, stop(index))
        found = pull_back([edge_of(loss)], [torch.full_like(loss, factor)], outputs)
    return [
        loss.new_zeros(shape_of(edge), dtype=dtype_of(edge)) if part is None else part
        for edge, part in zip(outputs, found, strict=True)
    ]


def _broadcast_mask(mask: Tensor, output: Tensor) -> Tensor:
    """A mask covers an output's leading axes."""
    shape = tuple(mask.shape) if isinstance(mask, Tensor) else None
    if (
        shape is None
        or len(shape) > output.dim()
        or any(m not in (1, n) for m, n in zip(shape, output.shape, strict=False))
    ):
        raise ExperimentError(
            f"the mask does not fit an output of shape {tuple(output.shape)}: give a tensor over its leading axes"
        )
    return (mask != 0).to(output.device).reshape(shape + (1,) * (output.dim() - len(shape))).expand_as(output)
