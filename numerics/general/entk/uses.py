"""The gradient that one use of a parameter contributes, kept apart for each group of rows.

Each rule needs only the gradient at the operation's result and what the operation saved for its own backward pass.
Saved tensors are read when the rule is made: checkpointing forbids a second reading during a backward pass.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from slopecheck.numerics.general.entk.digits import Digits, along, group
from slopecheck.numerics.general.entk.gradients import Convolved, Dense, Gradients, OneHot, Outer
from slopecheck.numerics.general.entk.graph import Edge, Graph, Node, Shape, kind, shape_of, signed
from slopecheck.numerics.general.entk.precision import widened, widened_like


class Use(NamedTuple):
    result: Edge
    shape: Shape  # of the result
    row_axes: tuple[int, ...]  # the result's axes that the parameter's gradient sums over
    gradients: Callable[[Tensor, Digits], Gradients]  # from the gradient at the result, and the digits of the rows
    by_rows: bool = False  # whether the result is a matrix whose row t contributes x_t ⊗ g_t, or g_t alone
    row_inputs: Tensor | None = None  # that x

    def row_digits(self, carried: dict[Edge, Digits]) -> Digits:
        return along(carried[self.result], self.shape, self.row_axes)


def direct_use(edge: Edge) -> Use:
    """No rule at all: autograd's own gradient, for the whole batch."""
    return Use(edge, shape_of(edge), (), lambda gradient, digits: Dense(gradient.reshape(1, -1)))


def find_use(graph: Graph, node: Node, slot: int, transposed: bool) -> Use | None:
    """The rule for a parameter that is operand `slot` of `node`, if there is one."""
    try:
        return _find_use(graph, node, slot, transposed)
    except AttributeError:  # what an operation saves changes between releases of torch
        return None


def _find_use(graph: Graph, node: Node, slot: int, transposed: bool) -> Use | None:
    name = kind(node)
    if name == "Addmm" and (node._saved_alpha != 1 or node._saved_beta != 1):
        return None
    if name == "Mm" or (name == "Addmm" and slot > 0):
        return _matrix_use(node, slot == len(node.next_functions) - 1, transposed)
    if name == "Embedding":
        return _embedding_use(graph, node, transposed)
    if transposed:
        return None
    if name == "Convolution" and slot == 1:
        return _convolution_use(node)
    if name in ("Convolution", "NativeBatchNorm", "CudnnBatchNorm", "NativeGroupNorm") and slot > 0:
        channels = (shape_of((node, 0))[1], *[1] * (len(shape_of((node, 0))) - 2))
        return _broadcast_use(node, channels, _normaliser(node) if slot == 1 else None)
    return _elementwise_use(node, slot)


def _elementwise_use(node: Node, slot: int) -> Use | None:
    name, shape = kind(node), shape_of(node.next_functions[slot])
    if name in ("NativeLayerNorm", "FusedRmsNorm") and slot > 0:
        return _broadcast_use(node, shape, _normaliser(node) if slot == 1 else None)
    if name == "Mul" and len(node.next_functions) == 2:
        return _broadcast_use(node, shape, partial(widened, node._saved_self if slot else node._saved_other))
    if name in ("Expand", "Addmm") or _plain_sum(node):
        return _broadcast_use(node, shape, None)
    return None


def _plain_sum(node: Node) -> bool:
    return kind(node) == "Add" and getattr(node, "_saved_alpha", 1) == 1


def _broadcast_use(node: Node, shape: Shape, factor: Callable[[], Tensor] | None) -> Use:
    """A parameter that is broadcast, then added or multiplied by `factor`."""
    result = shape_of((node, 0))
    padded = (1,) * (len(result) - len(shape)) + shape
    row_axes = tuple(axis for axis, size in enumerate(padded) if size == 1)

    def gradients(gradient: Tensor, digits: Digits) -> Gradients:
        terms = gradient * factor() if factor else gradient
        # Trailing axes that hold no digit are summed first, which spares a copy of an image's channels.
        needed = max((digit.outer * digit.size for digit in digits), default=1)
        spare = [a for i, a in enumerate(row_axes) if math.prod(result[b] for b in row_axes[:i]) % needed == 0]
        terms = terms.sum(spare, keepdim=True) if spare else terms
        leading = tuple(range(len(row_axes)))
        terms = terms if row_axes == leading else terms.movedim(row_axes, leading)
        groups = group(terms.reshape(-1, math.prod(shape)), digits)
        return Dense(groups.sum(1) if groups.shape[1] > 1 else groups.flatten(1))

    return Use((node, 0), result, row_axes, gradients, factor is None and len(result) == 2 and row_axes == (0,))


def _normaliser(node: Node) -> Callable[[], Tensor]:
    """Computes what a normalisation layer multiplies its weight by."""
    name, x = kind(node), node._saved_input
    if name in ("NativeLayerNorm", "NativeGroupNorm", "FusedRmsNorm"):
        centred = name != "FusedRmsNorm"
        scale = widened(node._saved_result2 if centred else node._saved_result1).reshape(-1, 1)

        def normalised() -> Tensor:
            rows = widened(x).reshape(len(scale), -1)
            return ((rows - rows.mean(1, keepdim=True)).mul_(scale) if centred else rows * scale).view(x.shape)

        return normalised
    epsilon = node._saved_epsilon if name == "CudnnBatchNorm" else node._saved_eps
    if node._saved_training:
        return lambda: functional.batch_norm(widened(x), None, None, training=True, eps=epsilon)
    mean, variance = widened(node._saved_running_mean), widened(node._saved_running_var)
    return lambda: functional.batch_norm(widened(x), mean, variance, eps=epsilon)


def _matrix_use(node: Node, on_right: bool, transposed: bool) -> Use:
    """In y = x W, row t contributes the outer product of x_t and the gradient at y_t. For y = W x, read columns."""
    x = (node._saved_self if kind(node) == "Mm" else node._saved_mat1) if on_right else node._saved_mat2.T
    grouped: dict[Digits, Tensor] = {}

    def gradients(gradient: Tensor, digits: Digits) -> Gradients:
        if digits not in grouped or grouped[digits].dtype != gradient.dtype:
            grouped[digits] = group(widened_like(x, gradient), digits)
        inputs, at_result = grouped[digits], group(gradient if on_right else gradient.T, digits)
        return Outer(inputs, at_result) if on_right != transposed else Outer(at_result, inputs)

    return Use((node, 0), shape_of((node, 0)), (0 if on_right else 1,), gradients, on_right, x)


def _embedding_use(graph: Graph, node: Node, transposed: bool) -> Use | None:
    if transposed or node._saved_scale_grad_by_freq:
        return None
    result, shape = (node, 0), shape_of((node, 0))
    readers = graph.consumers.get(result, [])
    # Positions are looked up once and added to every sample, so the samples are apart only after the sum.
    if len(readers) == 1 and _plain_sum(readers[0][0]) and shape_of((readers[0][0], 0))[-1] == shape[-1]:
        result = (readers[0][0], 0)
    rows, entries = shape_of(result)[:-1], shape_of(node.next_functions[0])[0]
    padding, indices = signed(node._saved_padding_idx), node._saved_indices.long().expand(rows).reshape(-1)

    def gradients(gradient: Tensor, digits: Digits) -> Gradients:
        values = gradient.reshape(len(indices), -1)
        if padding >= 0:
            values = values * (indices != padding)[:, None]
        return Outer(OneHot(group(indices, digits), entries), group(values, digits))

    return Use(result, shape_of(result), tuple(range(len(rows))), gradients)


def _convolution_use(node: Node) -> Use:
    shape = shape_of(node.next_functions[1])
    settings = [getattr(node, f"_saved_{name}") for name in ("stride", "padding", "dilation", "transposed")]
    output_padding, groups = node._saved_output_padding, node._saved_groups
    inputs = node._saved_input

    def weight_gradients(x: Tensor, gradient: Tensor) -> Tensor:
        """Laid side by side as channels, the groups of samples are the groups of one convolution."""
        weight = x.new_empty(len(x) * shape[0], *shape[1:])
        side_by_side = [part.transpose(0, 1).flatten(1, 2) for part in (gradient, x)]
        result: Tensor = torch.ops.aten.convolution_backward(
            *side_by_side, weight, None, *settings, output_padding, groups * len(x), [False, True, False]
        )[1]
        return result.reshape(len(x), -1)

    def gradients(gradient: Tensor, digits: Digits) -> Gradients:
        x = group(widened_like(inputs, gradient), digits)
        return Convolved(x, group(gradient, digits), weight_gradients, math.prod(shape))

    return Use((node, 0), shape_of((node, 0)), (0,), gradients)
