"""Which digits of the outputs each tensor carries, found from the operations alone.

No weight or activation is looked at, so a layer that mixes samples is found even while its weights are zero. An
operation that is not listed here is taken to mix everything. That costs precision, and never causes bias.
"""

from collections.abc import Callable, Iterable, Sequence

import torch

from slopecheck.numerics.general.entk.digits import AxisMap, Digits, follow, meet, whole
from slopecheck.numerics.general.entk.graph import RESHAPES, Edge, Graph, Node, kind, shape_of, signed

# A rule gets the node, the operand's slot, and the ranks of the result and of the operand.
Rule = Callable[[Node, int, int, int], AxisMap]


def _same(axes: Iterable[int]) -> AxisMap:
    return tuple((axis, axis) for axis in axes)


def _axes(saved: int | Sequence[int], rank: int) -> list[int]:
    return [signed(axis) % max(rank, 1) for axis in ([saved] if isinstance(saved, int) else saved)]


def _elementwise(node: Node, slot: int, rank: int, operand_rank: int) -> AxisMap:
    return tuple((axis + rank - operand_rank, axis) for axis in range(max(operand_rank - rank, 0), operand_rank))


def _along_axes(node: Node, slot: int, rank: int, operand_rank: int) -> AxisMap:
    """Operations that work along `dim`, and may drop it."""
    saved = getattr(node, "_saved_dim", None)
    if saved is None or saved == ():
        return ()
    others = [axis for axis in range(operand_rank) if axis not in _axes(saved, operand_rank)]
    if rank == operand_rank:
        return _same(others)
    return tuple(enumerate(others)) if rank == len(others) else ()


def _stack(node: Node, slot: int, rank: int, operand_rank: int) -> AxisMap:
    others = [axis for axis in range(rank) if axis not in _axes(node._saved_dim, rank)]
    return tuple(zip(others, range(operand_rank), strict=True))


def _permute(node: Node, slot: int, rank: int, operand_rank: int) -> AxisMap:
    return tuple(enumerate(_axes(node._saved_dims, rank)))


def _transpose(node: Node, slot: int, rank: int, operand_rank: int) -> AxisMap:
    first, second = _axes([0, -1] if kind(node) == "T" else [node._saved_dim0, node._saved_dim1], rank)
    return tuple((axis, {first: second, second: first}.get(axis, axis)) for axis in range(rank))


def _product(node: Node, slot: int, rank: int, operand_rank: int) -> AxisMap:
    """Rows follow the left factor and columns the right one. Addmm and Baddbmm take a summand first."""
    factor = slot - (len(node.next_functions) - 2)
    if factor < 0:
        return _elementwise(node, slot, rank, operand_rank)
    return _same([*range(rank - 2), rank - 2 + factor])


def _per_sample(node: Node, slot: int, rank: int, operand_rank: int) -> AxisMap:
    return _same([0]) if slot == 0 and rank == operand_rank else ()


def _pool(node: Node, slot: int, rank: int, operand_rank: int) -> AxisMap:
    return _same(range(rank - (3 if "3D" in kind(node) else 2)))


def _layer_norm(node: Node, slot: int, rank: int, operand_rank: int) -> AxisMap:
    return _same(range(rank - len(node._saved_normalized_shape))) if slot == 0 else ()


def _batch_norm(node: Node, slot: int, rank: int, operand_rank: int) -> AxisMap:
    return _same(range(rank)) if slot == 0 and not node._saved_training else ()


def _attention(node: Node, slot: int, rank: int, operand_rank: int) -> AxisMap:
    return _same([0]) if rank == operand_rank == 4 else ()


def _pad(node: Node, slot: int, rank: int, operand_rank: int) -> AxisMap:
    widths = node._saved_pad if kind(node) == "ConstantPadNd" else node._saved_padding
    return _same(range(rank - len(widths) // 2))


def _roll(node: Node, slot: int, rank: int, operand_rank: int) -> AxisMap:
    rolled = _axes(node._saved_dims, rank)
    return _same(axis for axis in range(rank) if axis not in rolled) if rolled else ()


def _index(node: Node, slot: int, rank: int, operand_rank: int) -> AxisMap:
    """Axes before the first index stay apart. So do the rows in x[arange(rows), last], which pools a sequence."""
    indices = node._saved_indices
    used = [axis for axis, index in enumerate(indices) if index is not None]
    if used != list(range(used[0], used[0] + len(used))):  # then the result's axes are in another order
        return ()
    first = indices[used[0]]
    vectors = all(indices[axis].dim() <= 1 and indices[axis].dtype in (torch.int32, torch.int64) for axis in used)
    in_order = vectors and torch.equal(first, torch.arange(first.numel()).to(first))
    return _same(range(used[0] + in_order))


_NAMES: dict[Rule, str] = {
    _elementwise: """Add Sub Rsub Mul Div Neg Pow Sqrt Rsqrt Reciprocal Exp Expm1 Log Log1P Abs Sin Cos Erf Tanh Sigmoid
        Relu LeakyRelu Elu Celu Gelu Silu Mish Softplus LogSigmoid Hardtanh Hardswish Hardsigmoid Threshold PreluKernel
        Clamp ClampMin ClampMax Maximum Minimum Where MaskedFill Addcmul Addcdiv Lerp NativeDropout Expand""",
    _along_axes: """Softmax SafeSoftmax LogSoftmax Logsumexp Sum Mean Var Std Amax Amin Max Min LinalgVectorNorm Cumsum
        Glu Gather IndexSelect Cat Slice Select Split SplitWithSizes UnsafeSplit Unbind""",
    _stack: "Stack",
    _permute: "Permute",
    _transpose: "T Transpose",
    _product: "Mm Addmm Bmm Baddbmm",
    _per_sample: "Convolution NativeGroupNorm UpsampleNearest2D UpsampleBilinear2D",
    _pool: """MaxPool2DWithIndices MaxPool3DWithIndices AvgPool2D AvgPool3D AdaptiveAvgPool2D AdaptiveAvgPool3D
        AdaptiveMaxPool2D AdaptiveMaxPool3D""",
    _layer_norm: "NativeLayerNorm FusedRmsNorm",
    _batch_norm: "NativeBatchNorm CudnnBatchNorm",
    _attention: """ScaledDotProductFlashAttentionForCpu ScaledDotProductFlashAttention
        ScaledDotProductEfficientAttention ScaledDotProductCudnnAttention""",
    _pad: "ConstantPadNd ReflectionPad1D ReflectionPad2D ReplicationPad1D ReplicationPad2D",
    _roll: "Roll",
    _index: "Index",
}
RULES = {name: rule for rule, names in _NAMES.items() for name in names.split()}
ELEMENTWISE = frozenset(_NAMES[_elementwise].split())
SPLITS = frozenset({"Split", "SplitWithSizes", "UnsafeSplit", "Unbind"})


def carried_digits(graph: Graph, outputs: Sequence[Edge]) -> dict[Edge, Digits]:
    """The digits of every tensor in the graph but its leaves, which are the result of no operation."""
    carried = {edge: whole(shape_of(edge)) for edge in outputs}
    for node in graph.nodes:
        if not (operands := [(slot, edge) for slot, edge in graph.operands[node] if graph.operands[edge[0]]]):
            continue
        name = kind(node)
        results = [(node, index) for index in range(len(node._input_metadata)) if (node, index) in carried]
        # Other operations with several results give statistics as the later ones, which the rules do not describe.
        understood = name in SPLITS or results == [(node, 0)]
        for slot, operand in operands:
            for result in results:
                digits = _through(name, result, carried[result], slot, operand) if understood else ()
                carried[operand] = meet(carried[operand], digits) if operand in carried else digits
    return carried


def _through(name: str, result: Edge, digits: Digits, slot: int, operand: Edge) -> Digits:
    if name in RESHAPES or not digits:
        return digits
    if name not in RULES:
        return ()
    shape, operand_shape = shape_of(result), shape_of(operand)
    if 0 in shape or 0 in operand_shape:
        return ()
    if name == "Slice" and shape == operand_shape:
        return digits
    try:
        axes = RULES[name](result[0], slot, len(shape), len(operand_shape))
    except AttributeError:  # what an operation saves changes between releases of torch
        return ()
    return follow(digits, shape, operand_shape, axes)
