"""Reading the autograd graph of a forward pass that has already run."""

from collections.abc import Callable, Container, Iterable, Sequence
from functools import lru_cache
from itertools import starmap
from typing import Any, NamedTuple, Self, TypeAlias

import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge, _engine_run_backward, get_gradient_edge
from torch.utils.hooks import RemovableHandle

from slopecheck.numerics.general.errors import ExperimentError

Node: TypeAlias = Any  # each operation has a class of its own, made at run time, with its own `_saved_*` fields
Edge: TypeAlias = tuple[Node, int]  # a tensor: the node that made it, and which of that node's results it is
Shape: TypeAlias = tuple[int, ...]

UNCOMPILED = 'on steps that are due, run the model under torch.compiler.set_stance("force_eager")'

# These keep the elements and their row-major order.
RESHAPES = frozenset({"View", "UnsafeView", "ReshapeAlias", "Squeeze", "Unsqueeze", "Alias", "Clone", "ToCopy"})


def kind(node: Node) -> str:
    """The operation's name, such as `Addmm`. A user's own Function is opaque, whatever it is called."""
    node_class: type = type(node)
    return _kind_of_class(node_class)


@lru_cache(maxsize=1024)
def _kind_of_class(node_class: type) -> str:
    if issubclass(node_class, torch.autograd.function.FunctionCtx):
        return "Custom"
    return node_class.__name__.rstrip("0123456789").removesuffix("Backward")


def edge_of(tensor: Tensor) -> Edge:
    return tensor.grad_fn or get_gradient_edge(tensor).node, tensor.output_nr


def shape_of(edge: Edge) -> Shape:
    return tuple(edge[0]._input_metadata[edge[1]].shape)


def dtype_of(edge: Edge) -> torch.dtype:
    dtype: torch.dtype = edge[0]._input_metadata[edge[1]].dtype
    return dtype


def signed(saved: int) -> int:
    """Nodes report negative integers modulo 2⁶⁴."""
    return saved - 2**64 if saved >= 2**63 else saved


class Graph(NamedTuple):
    """The nodes behind some tensors, each before the nodes that made its operands."""

    nodes: list[Node]
    consumers: dict[Edge, list[tuple[Node, int]]]  # the nodes that read a tensor, and as which operand
    operands: dict[Node, list[tuple[int, Edge]]]  # the same, the other way round
    by_kind: dict[str, list[Node]]

    def of_kind(self, *kinds: str) -> list[Node]:
        return [node for name in kinds for node in self.by_kind.get(name, ())]

    @property
    def is_compiled(self) -> bool:
        return any(type(node).__name__.startswith("CompiledFunction") for node in self.of_kind("Custom"))

    def leading_to(self, targets: set[Node]) -> set[Node]:
        """The nodes that have one of `targets` behind them."""
        found: set[Node] = set()
        for node in reversed(self.nodes):
            for _, (operand, _) in self.operands[node]:
                if operand in targets or operand in found:
                    found.add(node)
        return found


def walk(roots: Iterable[Edge], stop: Container[Edge] = ()) -> Graph:
    """The graph behind `roots`, not looking past the tensors in `stop`."""
    consumers: dict[Edge, list[tuple[Node, int]]] = {}
    operands: dict[Node, list[tuple[int, Edge]]] = {}
    waiting = {root[0]: 0 for root in roots if root not in stop}
    stack = list(waiting)
    while stack:
        node = stack.pop()
        followed = operands[node] = []
        for slot, edge in enumerate(node.next_functions):
            if edge[0] is None:
                continue
            consumers.setdefault(edge, []).append((node, slot))
            if edge not in stop:
                if edge[0] not in waiting:
                    stack.append(edge[0])
                waiting[edge[0]] = waiting.get(edge[0], 0) + 1
                followed.append((slot, edge))
    nodes = [node for node, readers in waiting.items() if not readers]
    by_kind: dict[str, list[Node]] = {}
    for node in nodes:
        by_kind.setdefault(kind(node), []).append(node)
        for _, (operand, _) in operands[node]:
            waiting[operand] -= 1
            if not waiting[operand]:
                nodes.append(operand)
    return Graph(nodes, consumers, operands, by_kind)


class Hooks(list[RemovableHandle]):
    """Hooks on nodes, which are taken off together. An ExitStack would add about 1% to a small model's step."""

    def before(self, node: Node, hook: Callable[..., Any]) -> None:
        self.append(node.register_prehook(hook))

    def after(self, node: Node, hook: Callable[..., Any]) -> None:
        self.append(node.register_hook(hook))

    def close(self) -> None:
        while self:
            self.pop().remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def pull_back(
    sources: Sequence[Edge], vectors: Sequence[Tensor], targets: Sequence[Edge], *, create_graph: bool = False
) -> Sequence[Tensor | None]:
    """One backward pass that keeps the graph, touches no `.grad`, and computes only what `targets` need."""
    try:
        # torch.autograd.grad is this call after checks in Python, which the engine repeats and a small model feels.
        return _engine_run_backward(
            tuple(starmap(GradientEdge, sources)),
            grad_tensors=tuple(vectors),
            keep_graph=True,
            create_graph=create_graph,
            inputs=tuple(starmap(GradientEdge, targets)),
            allow_unreachable=True,
            accumulate_grad=False,
        )
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        cause = str(error).splitlines()[0][:100]
        if walk(sources).is_compiled:
            raise ExperimentError(f"torch.compile allows no second backward pass here: {UNCOMPILED}") from error
        raise ExperimentError(
            f"the model cannot be back-propagated again ({cause}): measure before backward()"
        ) from error
