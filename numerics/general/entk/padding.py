"""Which outputs the loss scores, read from the loss's own operations.

A residual of zero does not show padding: a saturated softmax, a met margin and an exact fit all have one. So NaN is
sent back from the loss instead. It reaches every output that the loss could depend on, and no other.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from slopecheck.numerics.general.entk.graph import RESHAPES, Edge, Graph, Hooks, Node, kind, shape_of, signed

FEW_LABELS = 1024  # so few are searched faster in a list than by torch
_CLASS_LOSSES = frozenset({"NllLoss", "NllLoss2D"})
LOSSES = _CLASS_LOSSES | {"MseLoss", "SmoothL1Loss", "HuberLoss", "BinaryCrossEntropy", "BinaryCrossEntropyWithLogits"}


def count_targets(loss_graph: Graph, outputs: int) -> int:
    """The number of class labels that are scored, or of outputs if the loss has no labels."""
    classifiers = loss_graph.of_kind(*_CLASS_LOSSES)
    if not classifiers:
        widths = [shape_of((node, 0))[signed(node._saved_dim)] for node in _written_out(loss_graph)]
        return math.ceil(outputs / min(widths, default=1))
    labels = sum(int(_labelled(node).count_nonzero()) for node in classifiers)
    shapes = [shape_of(node.next_functions[0]) for node in classifiers]
    # A mask leaves fewer positions than there are labels.
    return min(labels, math.ceil(outputs / min(shape[min(1, len(shape) - 1)] for shape in shapes)))


def scored_rows(loss_graph: Graph, outputs: Sequence[Edge]) -> tuple[Tensor | None, bool]:
    """The rows of logits that have a label, or None for all, and whether that is known without a backward pass.

    It is for a plain cross-entropy, and for a loss with neither labels nor a mask.
    """
    classifiers = loss_graph.of_kind(*_CLASS_LOSSES)
    if not classifiers:
        return None, not (_masks(loss_graph) or _written_out(loss_graph))
    node, edge = classifiers[0], classifiers[0].next_functions[0]
    reduced = len(classifiers) == len(outputs) == 1 and not shape_of((node, 0)) and len(shape_of(edge)) == 2
    if not (reduced and kind(edge[0]) == "LogSoftmax" and edge[0]._saved_dim % 2):
        return None, False
    passable = {"LogSoftmax"}
    while edge != outputs[0] and len(loss_graph.consumers[edge]) == 1 and kind(edge[0]) in passable:
        edge, passable = edge[0].next_functions[0], set(RESHAPES)
    if edge != outputs[0] or len(loss_graph.consumers[edge]) > 1:
        return None, False
    if (labels := node._saved_target).numel() <= FEW_LABELS and signed(node._saved_ignore_index) not in labels.tolist():
        return None, True
    labelled = _labelled(node)
    return None if labelled.all() else labelled, True


def scored_outputs(loss_graph: Graph, residual: Tensor, send_back: Callable[[float], Tensor]) -> Tensor | None:
    """Which outputs are scored, or None for all. `send_back(c)` gives c·∂L/∂f."""
    if residual.count_nonzero().item() == residual.numel():
        return None
    with Hooks() as hooks, torch.autograd.set_detect_anomaly(False):
        for node in loss_graph.of_kind(*_CLASS_LOSSES):
            hooks.after(node, _whole_rows)
        for node, mask in _masks(loss_graph).items():
            hooks.before(node, lambda sent, mask=mask: (sent[0].masked_fill(mask == 0, 0),))
        scored = send_back(math.nan).isnan() | (residual != 0)
    return None if scored.all() else scored


def _masks(loss_graph: Graph) -> dict[Node, Tensor]:
    return {node: mask for node in loss_graph.of_kind("Mul") if (mask := _mask(node)) is not None}


def _written_out(loss_graph: Graph) -> list[Node]:
    """The log-softmax of each cross-entropy that picks its labels by `gather`, as the Trainer's label smoother does."""
    sources = (_source(node.next_functions[0][0]) for node in loss_graph.of_kind("Gather"))
    return [node for node in sources if kind(node) == "LogSoftmax"]


def _source(node: Node) -> Node:
    while kind(node) in RESHAPES or kind(node) in ("Sum", "Mean", "Neg", "Gather"):
        node = node.next_functions[0][0]
    return node


def _labelled(node: Node) -> Tensor:
    labelled: Tensor = node._saved_target != signed(node._saved_ignore_index)
    return labelled


def _whole_rows(sent: tuple[Tensor, ...], received: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """A label scores all of its classes, though only one of them has a gradient before the softmax."""
    marks = sent[0]
    return (marks.sum(min(1, marks.dim() - 1), keepdim=True).expand_as(marks).contiguous(), *sent[1:])


def _mask(node: Node) -> Tensor | None:
    """The constant zeros and ones that a product multiplies unreduced losses by, if that is what it does."""
    if len(node.next_functions) != 2:
        return None
    varying: list[Edge] = [edge for edge in node.next_functions if edge[0] is not None]
    if len(varying) != 1 or not shape_of(varying[0]):
        return None
    source = _source(varying[0][0])
    picked = kind(source) == "LogSoftmax" and math.prod(shape_of(varying[0])) < math.prod(shape_of((source, 0)))
    if not (picked or kind(source) in LOSSES):
        return None
    mask: Tensor = node._saved_self if node.next_functions[0][0] is None else node._saved_other
    return mask if ((mask == 0) | (mask == 1)).all() else None
