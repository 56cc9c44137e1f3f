"""Finding the outputs f in the graph of a forward pass, which they cut into the model's part and the loss's."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from slopecheck.numerics.general.entk.graph import UNCOMPILED, Edge, Graph, edge_of, kind, shape_of, walk
from slopecheck.numerics.general.entk.isolation import tensors_in
from slopecheck.numerics.general.errors import ExperimentError

ONLY_A_LOSS = "the model returns nothing but its loss: make it return its predictions too"


class ForwardPass(NamedTuple):
    outputs: list[Edge]
    graph: Graph  # behind the outputs
    loss_graph: Graph  # from the loss back to them


def output_edges(output: Any, *, before_casts: bool = True) -> list[Edge]:
    """The tensors that may be f. A scalar beside larger tensors is the model's own loss, and is not one of them.

    Mixed-precision wrappers cast the outputs after the model has computed its loss, so that loss reads the originals.
    """
    tensors = [tensor for tensor in tensors_in(output) if tensor.requires_grad]
    edges = [edge_of(tensor) for tensor in [t for t in tensors if t.dim()] or tensors]
    if before_casts:
        edges += [node.next_functions[0] for node, _ in edges if kind(node) == "ToCopy"]
    return list(dict.fromkeys(edges))


def read_forward_pass(candidates: Sequence[Edge], loss: Tensor | None) -> ForwardPass:
    """The outputs are those of `candidates` that the loss reads, or all of them if there is no loss."""
    if not candidates:
        raise ExperimentError(
            "no output of the model depends on a trainable parameter: unfreeze one, and return tensors with gradients"
        )
    if loss is None:
        return ForwardPass(list(candidates), walk(candidates), walk([]))
    root = edge_of(loss) if loss.requires_grad else None
    if not (candidates := [edge for edge in candidates if edge != root]):
        raise ExperimentError(ONLY_A_LOSS)
    loss_graph = walk([root] if root else [], stop=set(candidates))
    outputs = [edge for edge in candidates if edge in loss_graph.consumers]
    if not outputs:
        raise ExperimentError("the loss does not depend on the model's output: compute it from that, with no detach()")
    return _forward_pass(outputs, loss_graph)


class OutputMarker:
    """A forward hook that marks a module's outputs in the graph itself, so that it keeps no graph alive."""

    def __init__(self, key: str) -> None:
        self.key = key

    def __call__(self, module: nn.Module, inputs: Any, output: Any) -> None:
        if torch.is_grad_enabled() and not torch.compiler.is_compiling():
            self.mark(output_edges(output))

    def mark(self, outputs: Sequence[Edge], name: str = "") -> None:
        for node, index in outputs:
            node.metadata[self.key, index] = name

    def __contains__(self, edge: Any) -> bool:
        return (self.key, edge[1]) in edge[0].metadata

    def behind(self, loss: Tensor) -> ForwardPass:
        """The outputs are the marked tensors that the loss reads."""
        root = edge_of(loss)
        if root in self:
            raise ExperimentError(ONLY_A_LOSS)
        loss_graph = walk([root], stop=self)
        outputs = [edge for edge in loss_graph.consumers if edge in self]
        if not outputs and loss_graph.is_compiled:
            raise ExperimentError(f"torch.compile hides the tracked model's outputs: {UNCOMPILED}")
        if not outputs:
            raise ExperimentError(
                "the loss comes from no call of the tracked model: make the tracker before the forward pass and call "
                "model(x) rather than model.forward(x), or pass output= to observe"
            )
        return _forward_pass(outputs, loss_graph)


def _forward_pass(outputs: list[Edge], loss_graph: Graph) -> ForwardPass:
    """One number that is only ever scaled is a loss, and no prediction."""
    only_scaled = loss_graph.by_kind.keys() <= {"Mul", "Div", "Mean", "Clone", "ToCopy"}
    if only_scaled and all(len(readers) == 1 and not shape_of(edge) for edge, readers in loss_graph.consumers.items()):
        raise ExperimentError(ONLY_A_LOSS)
    return ForwardPass(outputs, walk(outputs), loss_graph)
