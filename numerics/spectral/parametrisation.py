"""How a network and its Adam learning rates scale with width: the standard way, or by muP."""

import math
from functools import partial

import torch
from torch import Tensor, nn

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


class Adam:
    """Adam on the trainable weights, which it moves into one vector so that a step is a few operations.

    Matrices whose two sides both grow with width learn at the rate divided by `ratio`, which is m.
    """

    def __init__(self, network: nn.Module, ratio: float) -> None:
        named = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        self.weights: list[Tensor] = list(named.values())
        self._vector = nn.utils.parameters_to_vector(self.weights).detach()
        nn.utils.vector_to_parameters(self._vector, self.weights)
        self._shares = nn.utils.parameters_to_vector(
            torch.full_like(weight, 1 / ratio if ".blocks." in name and weight.ndim == 2 else 1)
            for name, weight in named.items()
        )
        self._mean, self._square, self._steps = torch.zeros_like(self._vector), torch.zeros_like(self._vector), 0

    def step(self, gradient: Tensor, rate: float) -> None:
        self._steps += 1
        first, second = (1 - beta**self._steps for beta in BETAS)
        self._mean.lerp_(gradient, 1 - BETAS[0])
        self._square.lerp_(gradient * gradient, 1 - BETAS[1])
        size = (self._square / second).sqrt_().add_(EPSILON)
        self._vector.addcdiv_(self._mean * self._shares, size, value=-rate / first)
