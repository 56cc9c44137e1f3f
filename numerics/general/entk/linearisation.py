"""One forward pass, seen as outputs f, a residual r = ∂L/∂f, and products with Jᵀ."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from slopecheck.numerics.general.entk.forward_pass import ForwardPass, output_edges, read_forward_pass
from slopecheck.numerics.general.entk.graph import Edge, Graph, Hooks, dtype_of, edge_of, pull_back, shape_of
from slopecheck.numerics.general.entk.isolation import call, copied
from slopecheck.numerics.general.entk.padding import count_targets, scored_outputs, scored_rows
from slopecheck.numerics.general.entk.precision import (
    as_single,
    runs_in_half,
    single_precision,
    warn_of_rounding,
    widened,
    without_autocast,
    without_overflow,
)
from slopecheck.numerics.general.errors import ExperimentError

LossFunction: TypeAlias = Callable[[Any, Any], Tensor]


@dataclass
class Linearisation:
    """Vectors over the outputs are flat: each output tensor in row-major order, one after the other."""

    outputs: list[Edge]
    graph: Graph
    loss_graph: Graph
    parameters: dict[Edge, str]  # the trainable ones that the outputs depend on
    dtypes: frozenset[torch.dtype]  # of the tensors behind the outputs
    loss: float
    only_through_outputs: bool  # whether ∇L = Jᵀr, which a weight penalty in the loss would break
    blank: Tensor  # has a vector's length, type and device, and takes no memory
    scored: Tensor | None  # False at padding, for each of some equal runs of outputs; None if there is none
    known_residual: Tensor | Callable[[], Tensor]  # or how to find it, since a training step's own pass may bring it

    @property
    def residual(self) -> Tensor:
        if not isinstance(self.known_residual, Tensor):
            self.known_residual = self.known_residual()
        return self.known_residual

    @cached_property
    def counted(self) -> Tensor | None:
        """`scored`, for each output."""
        return None if self.scored is None else self.scored.repeat_interleave(len(self.blank) // len(self.scored))

    @property
    def size(self) -> int:
        """The number of outputs that count."""
        length = len(self.blank)
        return length if self.scored is None else int(self.scored.count_nonzero()) * (length // len(self.scored))

    def clear_padding(self, vector: Tensor) -> Tensor:
        """In place."""
        if self.scored is not None:
            vector.view(len(self.scored), -1).mul_(self.scored[:, None].to(vector.dtype))
        return vector

    @property
    def targets(self) -> int:
        return count_targets(self.loss_graph, self.size)

    def split(self, vector: Tensor) -> list[Tensor]:
        shapes = [shape_of(edge) for edge in self.outputs]
        parts = vector.split([math.prod(shape) for shape in shapes]) if len(shapes) > 1 else [vector]
        return list(map(Tensor.view, parts, shapes))  # the engine casts each to its output's type

    def pull_back(
        self, vector: Tensor, targets: Sequence[Edge], widen: Callable[[Tensor], Tensor] = widened
    ) -> dict[Edge, Tensor]:
        """The gradient of vector·f at each of the targets that has one."""
        gradients = pull_back(self.outputs, self.split(vector), targets)
        return {edge: widen(found) for edge, found in zip(targets, gradients, strict=True) if found is not None}

    def gradient(self) -> dict[str, Tensor]:
        """Jᵀr, by parameter name."""
        edges = list(self.parameters)
        # With its largest element near 1 the pass stays in range, and a power of two rounds nothing.
        size = 2.0 ** min(max(math.frexp(float(self.residual.abs().max()))[1], -100), 100)

        def pass_at(scale: float) -> list[Tensor]:
            found = self.pull_back(self.residual / size * scale, edges)
            edges[:] = found
            return list(found.values())

        gradients = without_overflow(pass_at, 2.0**12) if torch.float16 in self.dtypes else pass_at(1.0)
        return {self.parameters[edge]: part * size for edge, part in zip(edges, gradients, strict=True)}

    def without_padding(self, vector: Tensor) -> Tensor:
        return vector if self.counted is None else vector[self.counted]

    def with_padding(self, vector: Tensor) -> Tensor:
        vector = vector.to(self.blank.dtype)
        return vector if self.counted is None else self.blank.masked_scatter(self.counted, vector)


@contextmanager
def linearised(
    model: nn.Module, loss_fn: LossFunction | None, inputs: Any, targets: Any, mask: Tensor | None = None
) -> Iterator[Linearisation]:
    """Run the model once, inside `isolated`, in single precision at least if it can.

    With no loss, every output counts and the residual is zero.
    """

    def run(inputs: Any, targets: Any) -> tuple[ForwardPass, Tensor | None]:
        output = call(model, copied(inputs))
        candidates = output_edges(output, before_casts=loss_fn is not None)
        loss = None if loss_fn is None else loss_fn(output, copied(targets))
        if loss_fn is not None:
            require_loss(loss)
        return read_forward_pass(candidates, loss), loss

    device, found = device_of(model), None
    with ExitStack() as stack:
        if runs_in_half(model, device):
            try:
                stack.enter_context(single_precision(model, device))
                found = run(as_single(inputs), as_single(targets))
            except RuntimeError:  # it casts to half precision itself, or float32 does not fit
                stack.close()
        forward, loss = found or run(inputs, targets)
        with without_autocast(device):
            yield linearise(model, forward, loss, mask)


def device_of(model: nn.Module) -> torch.device:
    return next((parameter.device for parameter in model.parameters()), torch.device("cpu"))


def require_loss(loss: object) -> None:
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        found = f"has the shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else f"is a {type(loss).__name__}"
        raise ExperimentError(f"the loss {found}, but it must be a tensor of one number: return its mean or its sum")


def linearise(model: nn.Module, forward: ForwardPass, loss: Tensor | None, mask: Tensor | None = None) -> Linearisation:
    outputs, graph, loss_graph = forward
    if not all(sizes := [math.prod(shape_of(edge)) for edge in outputs]):
        raise ExperimentError("the model's output is empty: pass a batch of at least one sample")
    if any(dtype_of(edge).is_complex for edge in outputs):
        raise ExperimentError("the model's output is complex: return torch.view_as_real of it")
    parameters = _parameters(model, graph)
    dtypes = frozenset([result.dtype for node in graph.nodes for result in node._input_metadata])
    warn_of_rounding(dtypes)
    dtype = reduce(torch.promote_types, map(dtype_of, outputs), torch.float32)
    device = outputs[0][0]._input_metadata[outputs[0][1]].device
    blank = blank_vector(sum(sizes), dtype, device)
    send_back = partial(_partial_derivatives, outputs, None if loss is None else (edge_of(loss), loss.detach()), blank)
    scored, is_known = scored_rows(loss_graph, outputs)
    residual: Tensor | Callable[[], Tensor] = lambda: _cleared(_flat(send_back(1.0)), scored)  # noqa: E731
    if mask is not None or not is_known or torch.float16 in dtypes:
        largest = min(2.0**30, torch.finfo(dtype if loss is None else loss.dtype).max)
        parts = without_overflow(send_back, largest) if torch.float16 in dtypes else send_back(1.0)
        if mask is not None:
            scored = _flat([_broadcast_mask(mask, part) for part in parts])
        elif not is_known:
            scored = scored_outputs(loss_graph, _flat(parts), lambda factor: _flat(send_back(factor)))
        residual = _cleared(_flat(parts), scored)
    value = math.nan if loss is None else loss.item()
    through_outputs = not loss_graph.of_kind("AccumulateGrad") and mask is None
    return Linearisation(
        outputs, graph, loss_graph, parameters, dtypes, value, through_outputs, blank, scored, residual
    )


@lru_cache(maxsize=16)
def blank_vector(length: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.zeros((), dtype=dtype, device=device).expand(length)


def _cleared(vector: Tensor, scored: Tensor | None) -> Tensor:
    return vector if scored is None else vector.view(len(scored), -1).where(scored[:, None], 0).flatten()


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


def _partial_derivatives(
    outputs: list[Edge], loss: tuple[Edge, Tensor] | None, blank: Tensor, factor: float
) -> list[Tensor]:
    """factor·∂L/∂f. Where one output is computed from another, the pass is stopped from running between them."""

    def stop(index: int) -> Callable[[Sequence[Tensor | None]], tuple[Tensor | None, ...]]:
        return lambda sent: tuple(
            torch.zeros_like(g) if i == index and g is not None else g for i, g in enumerate(sent)
        )

    with Hooks() as hooks:
        for node, index in outputs if len(outputs) > 1 else []:
            hooks.before(node, stop(index))
        found = pull_back([loss[0]], [torch.full_like(loss[1], factor)], outputs) if loss else [None] * len(outputs)
    pairs = zip(outputs, found, strict=True)
    return [blank.new_zeros(shape_of(edge)) if part is None else widened(part) for edge, part in pairs]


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
