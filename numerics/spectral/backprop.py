"""The forward and backward passes of `networks`, written out, since on models this small autograd takes twice as long.

Activations are matrices with a row a feature and a column a token, so that every loop runs over the tokens. Each layer
returns its result and its backward pass, which hands the terms of its weights' gradients to a collector.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Protocol, TypeAlias

import torch
from torch import Tensor, nn
from torch.nn import functional

from slopecheck.numerics.spectral.networks import (
    NORM_EPSILON,
    Attention,
    ImageBackbone,
    SwiGLU,
    TextBackbone,
    rotary_angles,
)


class Collector(Protocol):
    def outer(self, weight: Tensor, at_result: Tensor, inputs: Tensor) -> None:
        """The weight's gradient is the sum over columns of their outer products."""

    def summed(self, weight: Tensor, terms: Tensor) -> None:
        """It is the sum of the columns."""

    def of_samples(self, weight: Tensor, gradients: Tensor) -> None:
        """It is the sum along the last axis, which counts the samples, and its own axes are reversed."""

    def mixed(self) -> None:
        """The pass has gone through a layer that mixes the tokens of a sample."""


Backward: TypeAlias = Callable[[Tensor, Collector], Any]
Pass: TypeAlias = tuple[Tensor, Backward]


class Gradient(dict[Tensor, Tensor]):
    """Jᵀv, by weight."""

    def outer(self, weight: Tensor, at_result: Tensor, inputs: Tensor) -> None:
        self[weight] = torch.mm(at_result, inputs.T)

    def summed(self, weight: Tensor, terms: Tensor) -> None:
        self[weight] = terms.sum(1)

    def of_samples(self, weight: Tensor, gradients: Tensor) -> None:
        self[weight] = gradients.sum(2).T

    def mixed(self) -> None:
        pass

    def flat(self, weights: Sequence[Tensor]) -> Tensor:
        return torch.cat([self[weight].reshape(-1) for weight in weights])


class SquaredNorm:
    """‖Jᵀv‖² without the products of columns that share no output, as the probe takes it."""

    def __init__(self, samples: int, rows_of_outputs: int) -> None:
        self._samples, self._groups, self.total = samples, rows_of_outputs, torch.zeros(())

    def outer(self, weight: Tensor, at_result: Tensor, inputs: Tensor) -> None:
        if self._groups == inputs.shape[1]:
            self.total = self.total + torch.dot(at_result.square().sum(0), inputs.square().sum(0))
        else:
            left, right = (part.unflatten(1, (self._groups, -1)).transpose(0, 1) for part in (at_result, inputs))
            self.of_samples(weight, torch.bmm(left, right.mT))

    def summed(self, weight: Tensor, terms: Tensor) -> None:
        self.of_samples(weight, terms.unflatten(1, (self._groups, -1)).sum(2))

    def of_samples(self, weight: Tensor, gradients: Tensor) -> None:
        self.total = self.total + gradients.square().sum()

    def mixed(self) -> None:
        self._groups = self._samples


def _linear(weight: Tensor, x: Tensor) -> Pass:
    def backward(g: Tensor, into: Collector) -> Tensor:
        into.outer(weight, g, x)
        return torch.mm(weight.T, g)

    return torch.mm(weight, x), backward


def _norm(norm: Any, x: Tensor) -> Pass:
    weight, centred = norm.weight, isinstance(norm, nn.LayerNorm)
    x = x - x.mean(0) if centred else x
    scale = (x * x).sum(0).div_(len(x)).add_(NORM_EPSILON).rsqrt_()
    unit, column = x * scale, weight[:, None]

    def backward(g: Tensor, into: Collector) -> Any:
        terms, at_unit = g * unit, g * column
        into.summed(weight, terms)
        if centred:
            into.summed(norm.bias, g)
            at_unit -= at_unit.mean(0)
        return at_unit.addcmul_(unit, torch.mm(column.T, terms), value=-1 / len(x)).mul_(scale)

    return (unit * column).add_(norm.bias[:, None]) if centred else unit * column, backward


@lru_cache(maxsize=8)
def _causal_tables(length: int, size: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The mask, and the rotary cosines and signed sines for the two halves of a head."""
    angle = rotary_angles(length, size // 2, dtype, device).T.flatten()
    mask = torch.full((length, length), -math.inf, dtype=dtype, device=device).triu(1)
    return mask, torch.stack([angle.cos()] * 2), torch.stack([-angle.sin(), angle.sin()])


def _attention(layer: Attention, x: Tensor, samples: int) -> Pass:
    size, length = len(x) // layer.heads, x.shape[1] // samples
    scale = layer.scale or size**-0.5
    mask, cos, sin = _causal_tables(length, size, x.dtype, x.device)

    def by_head(matrix: Tensor) -> Tensor:
        return matrix.view(-1, size, samples, length).transpose(1, 2).reshape(-1, size, length)

    def by_feature(heads: Tensor) -> Tensor:
        return heads.view(-1, samples, size, length).transpose(1, 2).reshape(-1, samples * length)

    def rotate(heads: Tensor, direction: int) -> None:
        """The queries and keys, in place."""
        if layer.causal:
            halves = heads.view(3, -1, *cos.shape)[:2]
            swapped = halves.flip(2)
            halves.mul_(cos).addcmul_(swapped, sin, value=direction)

    projected, back_in = _linear(layer.query_key_value.weight, x)
    rotate(heads := by_head(projected).contiguous(), 1)
    query, key, value = heads.chunk(3)
    weights = torch.baddbmm(mask, query.mT, key, beta=int(layer.causal), alpha=scale).softmax(2)
    result, back_out = _linear(layer.output.weight, by_feature(torch.bmm(value, weights.mT)))

    def backward(g: Tensor, into: Collector) -> Any:
        at_mixed, at_heads = by_head(back_out(g, into)), torch.empty_like(heads)
        into.mixed()
        at_query, at_key, at_value = at_heads.chunk(3)
        torch.bmm(at_mixed, weights, out=at_value)
        at_scores = torch._softmax_backward_data(torch.bmm(at_mixed.mT, value), weights, 2, x.dtype).mul_(scale)
        torch.bmm(key, at_scores.mT, out=at_query)
        torch.bmm(query, at_scores, out=at_key)
        rotate(at_heads, -1)
        return back_in(by_feature(at_heads), into)

    return result, backward


def _swiglu(layer: SwiGLU, x: Tensor) -> Pass:
    (gate, back_gate), (up, back_up) = _linear(layer.gate.weight, x), _linear(layer.up.weight, x)
    sigmoid = gate.sigmoid()
    opened = gate.mul_(sigmoid)
    result, back_down = _linear(layer.down.weight, opened * up)

    def backward(g: Tensor, into: Collector) -> Any:
        at_hidden = back_down(g, into)
        slope = torch.addcmul(sigmoid, opened, sigmoid, value=-1).add_(opened)
        return back_gate(slope.mul_(up).mul_(at_hidden), into).add_(back_up(at_hidden.mul_(opened), into))

    return result, backward


def _perceptron(layers: Any, x: Tensor) -> Pass:
    hidden, back_in = _linear(layers[0].weight, x)
    result, back_out = _linear(layers[2].weight, functional.gelu(hidden))
    return result, lambda g, into: back_in(torch.ops.aten.gelu_backward(back_out(g, into), hidden), into)


def _blocks(backbone: Any, x: Tensor, samples: int) -> Pass:
    """The residual blocks, and the norm after them."""
    branches = []
    for block in backbone.blocks:
        normed, back_norm = _norm(block.attention_norm, x)
        change, back = _attention(block.attention, normed, samples)
        branches.append((back, back_norm))
        normed, back_norm = _norm(block.feed_forward_norm, x := change.add_(x))
        layer = block.feed_forward
        change, back = _swiglu(layer, normed) if isinstance(layer, SwiGLU) else _perceptron(layer, normed)
        branches.append((back, back_norm))
        x = change.add_(x)
    features, back_last = _norm(backbone.norm, x)

    def backward(g: Tensor, into: Collector) -> Any:
        g = back_last(g, into)
        for back, back_norm in reversed(branches):
            g += back_norm(back(g, into), into)
        return g

    return features, backward


def _text(backbone: TextBackbone, tokens: Tensor) -> Pass:
    table, samples = backbone.embedding.weight, len(tokens)
    features, back = _blocks(backbone, table.T.gather(1, tokens.reshape(1, -1).expand(table.shape[1], -1)), samples)

    def backward(g: Tensor, into: Collector) -> None:
        g, groups = back(g, into), 1 if isinstance(into, Gradient) else samples
        places = (tokens * groups + torch.arange(samples, device=g.device)[:, None] % groups).view(1, -1)
        sums = g.new_zeros(len(g), len(table) * groups).scatter_add_(1, places.expand_as(g), g)
        into.of_samples(table, sums.view(len(g), -1, groups))

    return features, backward


def _images(backbone: ImageBackbone, images: Tensor) -> Pass:
    samples, (length, width) = len(images), backbone.position.shape
    patches = functional.pixel_unshuffle(images, backbone.patch_size).transpose(0, 1).flatten(1)
    x = torch.mm(backbone.embedding.weight, patches).view(width, samples, length).add_(backbone.position.T[:, None])
    features, back = _blocks(backbone, x.flatten(1), samples)

    def backward(g: Tensor, into: Collector) -> None:
        g = back((g / length)[:, :, None].expand_as(x).flatten(1), into)
        into.outer(backbone.embedding.weight, g, patches)
        into.of_samples(backbone.position, g.view_as(x).mT)

    return features.view_as(x).mean(2), backward


def forward(network: Any, inputs: Tensor) -> Pass:
    """The logits, a row a target, of an untied Llama, a ViT or a linear head. Call it with autograd off."""
    if isinstance(network, nn.Linear):
        return torch.mm(inputs, network.weight.T), lambda g, into: into.outer(network.weight, g.T, inputs.T)
    backbone, head = network.backbone, network.head.weight
    features, back = _text(backbone, inputs) if isinstance(backbone, TextBackbone) else _images(backbone, inputs)
    features *= network.output_multiplier

    def backward(g: Tensor, into: Collector) -> None:
        into.outer(head, g.T, features)
        if backbone.norm.weight.requires_grad:
            back(torch.mm(head.T * network.output_multiplier, g.T), into)

    return torch.mm(features.T, head.T), backward
