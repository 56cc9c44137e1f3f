"""A perceptron, recognised in one walk. Its step is so short that the general analysis would be much of its cost."""

from torch import Tensor

from slopecheck.numerics.general.entk.flow import ELEMENTWISE
from slopecheck.numerics.general.entk.graph import Edge, kind, shape_of
from slopecheck.numerics.general.entk.linearisation import Linearisation

ByRows = dict[Edge, list[Tensor | None]]  # for a layer's result, the x of each weight, and None for a bias


def linear_chain(at: Linearisation) -> ByRows | None:
    """The layers, if the model is only linear layers on a matrix and activations, and uses each parameter once."""
    layers: ByRows = {}
    unused, edge = set(at.parameters), at.outputs[0]
    if len(at.outputs) > 1 or len(shape_of(edge)) != 2 or any(dtype.is_complex for dtype in at.dtypes):
        return None
    while (node := edge[0]) is not None and not edge[1]:
        name, operands = kind(node), node.next_functions
        if name in ELEMENTWISE and name != "Expand" and len(operands) == 1:
            edge = operands[0]
            continue
        if name not in ("Addmm", "Mm") or kind(operands[-1][0]) != "T":
            return None
        weights = [operands[-1][0].next_functions[0], *operands[:-2]]
        if not unused.issuperset(weights):
            return None
        if name == "Mm":
            layers[edge] = [node._saved_self]
        elif node._saved_alpha == node._saved_beta == 1 and shape_of(operands[0]) == shape_of(edge)[1:]:
            layers[edge] = [node._saved_mat1, None]
        else:
            return None
        unused.difference_update(weights)
        edge = operands[-2]
    return layers if node is None and not unused else None
