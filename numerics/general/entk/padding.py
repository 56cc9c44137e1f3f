"""Which outputs the loss scores, read from the loss's own operations.

A residual of zero does not show padding: a saturated softmax, a met margin and an exact fit all have one. So NaN is
sent back from the loss instead. It reaches every output that the loss could depend on, and no other.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from slopecheck.numerics.general.entk.graph import RESHAPES, Edge, Graph, Hooks, Node, kind, shape_of, signed

_CLASS_LOSSES = frozenset({"NllLoss", "NllLoss2D"})
_LOSSES = _CLASS_LOSSES | {"MseLoss", "SmoothL1Loss", "HuberLoss", "BinaryCrossEntropy", "BinaryCrossEntropyWithLogits"}


def count_targets(loss_graph: Graph, outputs: int) -> int:
    """The number of class labels that are scored, or of outputs if the loss has no labels."""
    classifiers = loss_graph.of_kind(*_CLASS_LOSSES)
    if not classifiers:
        return outputs
    labels = sum(int(_labelled(node).count_nonzero()) for node in classifiers)
    shapes = [shape_of(node.next_functions[0]) for node in classifiers]
    # A mask leaves fewer positions than there are labels.
    return min(labels, math.ceil(outputs / min(shape[min(1, len(shape) - 1)] for shape in shapes)))


def scored_outputs(
    loss_graph: Graph, residuals: Sequence[Tensor], send_back: Callable[[float], Sequence[Tensor]]
) -> list[Tensor | None]:
    """For each output, where it is scored, or None for everywhere. `send_back(c)` gives c·∂L/∂f."""
    everywhere: list[Tensor | None] = [None] * len(residuals)
    classifiers = loss_graph.of_kind(*_CLASS_LOSSES)
    masks = {node: mask for node in loss_graph.of_kind("Mul") if (mask := _mask(node)) is not None}
    if not (classifiers or masks) or all(residual.count_nonzero().item() == residual.numel() for residual in residuals):
        return everywhere
    with Hooks() as hooks, torch.autograd.set_detect_anomaly(False):
        for node in classifiers:
            hooks.after(node, _whole_rows)
        for node, mask in masks.items():
            hooks.before(node, lambda sent, mask=mask: (sent[0].masked_fill(mask == 0, 0),))
        reached = send_back(math.nan)
    scored = [marks.isnan() | (residual != 0) for marks, residual in zip(reached, residuals, strict=True)]
    return [None if where.all() else where for where in scored]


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
    source = varying[0][0]
    while kind(source) in RESHAPES or kind(source) in ("Sum", "Mean"):
        source = source.next_functions[0][0]
    if kind(source) not in _LOSSES:
        return None
    mask: Tensor = node._saved_self if node.next_functions[0][0] is None else node._saved_other
    return mask if ((mask == 0) | (mask == 1)).all() else None
