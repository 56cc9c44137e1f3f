"""One probe of a perceptron under a plain loss, whose step is so short that the general analysis would show."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

from slopecheck.numerics.general.entk.forward_pass import OutputMarker
from slopecheck.numerics.general.entk.graph import Edge, Graph, Node, kind, pull_back, signed
from slopecheck.numerics.general.entk.linearisation import Linearisation, blank_vector
from slopecheck.numerics.general.entk.precision import LARGE, SHORT_SUM, SMALL
from slopecheck.numerics.general.entk.signs import Signs
from slopecheck.numerics.general.entk.trace import Trace, trace_of_draws

ACTIVATIONS = frozenset({"Relu", "LeakyRelu", "Elu", "Gelu", "Silu", "Mish", "Softplus", "Tanh", "Sigmoid", "Hardtanh"})


class _Layer(NamedTuple):
    result: Edge
    inputs: Tensor
    has_bias: bool


def probe_perceptron(
    model: nn.Module, loss: Tensor, marker: OutputMarker, signs: Signs
) -> tuple[Linearisation, Trace] | None:
    """What `linearise` and `measure_trace` give, or None for any other model, loss or precision.

    The graphs list their nodes and no more, which is all that the step's own pass is compared with.
    """
    if (dtype := loss.dtype) not in (torch.float32, torch.float64) or torch._C._is_any_autocast_enabled():
        return None
    try:
        if not (loss_nodes := _plain_loss(loss, marker)):
            return None
        if (output := loss_nodes[-1].next_functions[0]) not in marker or not (found := _layers(output)):
            return None
    except RuntimeError:  # the saved tensors are gone, which the general way explains
        return None
    layers, nodes, leaves = found
    names = {id(weight): name for name, weight in model.named_parameters()}
    parameters = {leaf: name for leaf in leaves if (name := names.get(id(leaf[0].variable)))}
    rows, columns = output[0]._input_metadata[0].shape
    if len(parameters) < len(leaves) or columns < 2 or not rows:  # one column has an exact value
        return None
    blank = blank_vector(rows * columns, dtype, loss.device)
    if (terms := _squared_norms(layers, output, signs.like(blank).view(rows, columns))) is None:
        return None

    def residual() -> Tensor:
        (gradient,) = pull_back([(loss_nodes[0], 0)], [blank.new_ones(())], [output])
        return blank if gradient is None else gradient.flatten()

    graphs = Graph(nodes, {}, {}, {}), Graph(loss_nodes, {}, {}, {})
    at = Linearisation([output], *graphs, parameters, frozenset([dtype]), loss.item(), True, blank, None, residual)
    return at, trace_of_draws([terms], ())


def _plain_loss(loss: Tensor, marker: OutputMarker) -> list[Node]:
    """The nodes of a mean or summed squared error, or of a cross-entropy that ignores no label."""
    root: Node = loss.grad_fn
    name = "" if root is None or loss.dim() or (root, 0) in marker else kind(root)
    if name == "MseLoss":
        return [root] * (root.next_functions[1][0] is None)
    if name != "NllLoss":
        return []
    edge, labels = root.next_functions[0], root._saved_target
    if kind(edge[0]) != "LogSoftmax" or edge in marker or not edge[0]._saved_dim % 2 or labels.dim() != 1:
        return []
    return [] if signed(root._saved_ignore_index) in labels.tolist() else [root, edge[0]]


def _layers(edge: Edge) -> tuple[list[_Layer], list[Node], list[Edge]] | None:
    """The linear layers, last first, all the nodes and the leaves, if there is nothing else but activations."""
    layers, nodes, leaves = [], [], []
    while (node := edge[0]) is not None:
        name, operands = kind(node), node.next_functions
        nodes.append(node)
        if name in ACTIVATIONS:
            edge = operands[0]
            continue
        if name not in ("Addmm", "Mm") or kind(turned := operands[-1][0]) != "T":
            return None
        own, has_bias = [turned.next_functions[0], *operands[:-2]], name == "Addmm"
        if kind(own[0][0]) != "AccumulateGrad" or max(shape := own[0][0].variable.shape) > SHORT_SUM:
            return None
        if has_bias and not (
            kind(bias := own[1][0]) == "AccumulateGrad"
            and bias.variable.shape == shape[:1]
            and node._saved_alpha == node._saved_beta == 1
        ):
            return None
        if (inputs := node._saved_mat1 if has_bias else node._saved_self).layout != torch.strided:
            return None
        layers.append(_Layer(edge, inputs, has_bias))
        leaves += own
        nodes.append(turned)
        edge = operands[-2]
    return (layers, nodes + [leaf for leaf, _ in leaves], leaves) if layers else None


def _squared_norms(layers: list[_Layer], output: Edge, vector: Tensor) -> list[float] | None:
    """Each sample's Σ ‖g‖²(‖x‖² + 1) over the layers, or None if that has left the range of single precision."""
    gradients = pull_back([output], [vector], [layer.result for layer in layers])
    with torch.inference_mode():
        lengths = [torch.linalg.vector_norm(each, dim=1) for each in [*gradients, *(layer.inputs for layer in layers)]]
        of_results, of_inputs = torch.stack(lengths).square_().chunk(2)
        biases = _column(tuple(layer.has_bias for layer in layers), vector.dtype, vector.device)
        terms: list[float] = of_inputs.add_(biases).mul_(of_results).sum(0).tolist()
    return terms if SMALL < sum(terms) < LARGE else None


@lru_cache(maxsize=16)
def _column(values: tuple[bool, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=dtype, device=device)[:, None]
