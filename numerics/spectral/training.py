"""One training run of a small transformer, with the LNP decomposition measured along it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from slopecheck.numerics.general.entk.signs import Signs
from slopecheck.numerics.general.resources import require_device
from slopecheck.numerics.spectral.backprop import Gradient, SquaredNorm, forward
from slopecheck.numerics.spectral.data.examples import Batch, Examples
from slopecheck.numerics.spectral.networks import token_loss
from slopecheck.numerics.spectral.parametrisation import Adam, build_network
from slopecheck.numerics.spectral.tasks import Task, load

Backbone = Literal["trained", "random", "pretrained"]
Curves = dict[str, list[float] | float]
Measurement = dict[str, float]

WARM_UP = 30
LATE_SHARE = 0.15
LAST_RATE = 0.1  # of the peak
BATCHES_A_PIECE = 4
LATE_PIECES = 8


@dataclass(frozen=True)
class Recipe:
    """Adam with a warm-up and a cosine decay, and then a steady stretch over which `late` measurements are spread.

    With a `base_width` the network is in muP about it. A backbone that is "random" or "pretrained" is frozen, and only
    a fresh head learns: a linear probe. It keeps the peak rate until the last stretch, since a falling rate lowers
    χ_pos by itself, and would hide a plateau.
    """

    steps: int
    learning_rate: float
    late: int
    base_width: int | None = None
    backbone: Backbone = "trained"
    early_pieces: int = 4  # a few can do: the gradient is far larger early in training, and its noise is not

    @property
    def plateau(self) -> list[int]:
        """Steps over which a probe's slope is taken: a factor of eight, up to the last one at the peak rate."""
        return sorted({max(1, int((1 - LATE_SHARE) * self.steps / 8**power)) for power in np.linspace(0, 1, 5)})

    @property
    def checkpoints(self) -> list[int]:
        """The start, a few steps evenly spaced in the logarithm, and the late ones."""
        middle = [self.steps // 8, self.steps // 2] if self.backbone == "trained" else self.plateau
        spacing = max(1, int(LATE_SHARE * self.steps / self.late))
        return sorted({0, self.steps // 32, *middle, *range(self.steps, 0, -spacing)[: self.late]})

    def rate_factor(self, step: int) -> float:
        progress = min(1, step / ((1 - LATE_SHARE) * self.steps))
        share = (1 + math.cos(math.pi * progress)) / 2 if self.backbone == "trained" else float(progress < 1)
        return min(1, (step + 1) / WARM_UP) * (LAST_RATE + (1 - LAST_RATE) * share)


def _residual(logits: Tensor, targets: Tensor) -> Tensor:
    """The gradient of the mean cross-entropy in the logits."""
    return logits.softmax(1).scatter_(1, targets.reshape(-1, 1), -1, reduce="add").div_(len(logits))


@torch.inference_mode()
def loss_gradient(network: nn.Module, inputs: Tensor, targets: Tensor, weights: Sequence[Tensor]) -> Tensor:
    logits, backward = forward(network, inputs)
    backward(_residual(logits, targets), gradient := Gradient())
    return gradient.flat(weights)


@torch.inference_mode()
def measure(network: nn.Module, pieces: Sequence[Batch], seed: int) -> Measurement:
    """What `lnp_accumulated` gives with one probe, in both forms. The cross-batch one is for the whole data's ‖∇L‖²."""
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    signs, gradients, factors = Signs(np.random.default_rng(seed)), [], []
    for inputs, targets in pieces:
        logits, backward = forward(network, inputs)
        backward(residual := _residual(logits, targets), gradient := Gradient())
        backward(signs.like(logits).view_as(logits), trace := SquaredNorm(len(inputs), len(logits)))
        gradients.append(gradient.flat(weights))
        factors.append(torch.stack([token_loss(logits, targets), residual.square().sum(), trace.total]))
    rows = torch.stack(gradients).double()
    products, (loss, chi_loss, chi_net) = rows @ rows.T, torch.stack(factors).double().T
    below = (chi_loss * chi_net).log().mean().exp()
    found = {
        "loss": loss.mean(),
        "chi_net": chi_net.log().mean().exp() / len(logits),
        "same-batch": products.diagonal().log().mean().exp() / below,
        "cross-batch": products.triu(1).sum() / math.comb(len(pieces), 2) / below,
    }
    return {name: float(value) for name, value in found.items()}


def train(
    network: nn.Module, examples: Examples, recipe: Recipe, ratio: float, seed: int, checkpoints: list[int], device: str
) -> list[Measurement]:
    """Take the recipe's steps. Measurements have their own random stream, so they leave the run as it would be."""
    for_steps, for_measuring = np.random.default_rng(seed).spawn(2)
    optimiser, measured = Adam(network, ratio), []
    for step in range(recipe.steps + 1):
        if step in checkpoints:
            count = max(recipe.early_pieces, LATE_PIECES if step and step in checkpoints[-recipe.late :] else 0)
            pieces = [examples.draw(for_measuring, device, BATCHES_A_PIECE) for _ in range(count)]
            measured.append(measure(network, pieces, int(for_measuring.integers(2**32))))
        if step < recipe.steps:
            gradient = loss_gradient(network, *examples.draw(for_steps, device), optimiser.weights)
            optimiser.step(gradient, recipe.learning_rate * recipe.rate_factor(step))
    return measured


def curves(measured: Sequence[Measurement]) -> Curves:
    return {name: [each[name] for each in measured] for name in measured[0]}


def training_run(width: int, seed: int, *, task: Task, recipe: Recipe, device: str = "cpu") -> Curves:
    """The loss, χ_net a target and both forms of χ_pos at the recipe's checkpoints."""
    examples, base = load(task), recipe.base_width or width
    network = build_network(examples, width, base, seed).to(require_device(device))
    if recipe.backbone == "pretrained":
        fresh_head = network.head.weight.detach().clone()
        train(network, examples, replace(recipe, backbone="trained"), width / base, seed + 1, [], device)
        network.head.weight = nn.Parameter(fresh_head)
    network.backbone.requires_grad_(recipe.backbone == "trained")
    measured = train(network, examples, recipe, width / base, seed, recipe.checkpoints, device)
    size = sum(parameter.numel() for parameter in network.parameters())
    return {**curves(measured), "parameters": size, "entropy": examples.entropy}
