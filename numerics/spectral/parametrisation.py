"""How a network and its Adam learning rates scale with width: the standard way, or by muP."""

import math
from collections import defaultdict
from functools import partial

import torch
from torch import nn

from slopecheck.numerics.spectral.data.examples import Examples
from slopecheck.numerics.spectral.networks import Llama, ViT, seeded

DEPTH, HEADS, PATCH = 2, 2, 4
BETAS, EPSILON = (0.9, 0.99), 1e-12  # muP's gradients fall with width, and must stay above epsilon


def build_network(examples: Examples, width: int, base_width: int, seed: int) -> Llama | ViT:
    """muP about `base_width`, which is the standard parametrisation where that equals `width`.

    With m their ratio, the head keeps the base's initial scale and its output is divided by m. Attention logits are
    divided by the size of a head, and not by its root.
    """
    ratio = width / base_width
    kind = Llama if examples.labels is None else partial(ViT, image_size=examples.values.shape[-1], patch_size=PATCH)
    scale = math.sqrt(HEADS / base_width) / ratio
    with seeded(seed):
        network = kind(examples.classes, width, DEPTH, HEADS, attention_scale=scale, output_multiplier=1 / ratio)
    with torch.no_grad():
        network.head.weight.mul_(math.sqrt(ratio))
    return network


def build_optimiser(network: nn.Module, learning_rate: float, ratio: float) -> torch.optim.Adam:
    """Matrices whose two sides both grow with width learn at the rate divided by `ratio`, which is m."""
    by_rate = defaultdict(list)
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            is_hidden = ".blocks." in name and parameter.ndim == 2
            by_rate[learning_rate / ratio if is_hidden else learning_rate].append(parameter)
    groups = [{"params": parameters, "lr": rate} for rate, parameters in by_rate.items()]
    return torch.optim.Adam(groups, betas=BETAS, eps=EPSILON, fused=True)
