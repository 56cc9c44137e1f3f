"""One training run of a small transformer, with the LNP decomposition measured along it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from torch import nn

from slopecheck.numerics import LNP, lnp_accumulated
from slopecheck.numerics.general.resources import require_device
from slopecheck.numerics.spectral.data.examples import Examples
from slopecheck.numerics.spectral.networks import token_loss
from slopecheck.numerics.spectral.parametrisation import build_network, build_optimiser
from slopecheck.numerics.spectral.tasks import Task, load

Backbone = Literal["trained", "random", "pretrained"]
Curves = dict[str, list[float] | float]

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


def measure(network: nn.Module, examples: Examples, count: int, rng: np.random.Generator, device: str) -> LNP:
    """Both forms, on the same fresh draws. The cross-batch numerator estimates ‖∇L‖² of the whole data."""
    pieces = [examples.draw(rng, device, BATCHES_A_PIECE) for _ in range(count)]
    seed = int(rng.integers(2**32))
    return lnp_accumulated(network, token_loss, pieces, probes=1, seed=seed, cross=True, normalise=True)


def train(
    network: nn.Module, examples: Examples, recipe: Recipe, ratio: float, seed: int, checkpoints: list[int], device: str
) -> list[LNP]:
    """Take the recipe's steps. Measurements have their own random stream, so they leave the run as it would be."""
    for_steps, for_measuring = np.random.default_rng(seed).spawn(2)
    optimiser = build_optimiser(network, recipe.learning_rate, ratio)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, recipe.rate_factor)
    measured = [measure(network, examples, recipe.early_pieces, for_measuring, device)] if 0 in checkpoints else []
    for step in range(1, recipe.steps + 1):
        inputs, targets = examples.draw(for_steps, device)
        optimiser.zero_grad()
        token_loss(network(inputs), targets).backward()
        optimiser.step()
        schedule.step()
        if step in checkpoints:
            pieces = max(recipe.early_pieces, LATE_PIECES if step in checkpoints[-recipe.late :] else 0)
            measured.append(measure(network, examples, pieces, for_measuring, device))
    return measured


def curves(measured: Sequence[LNP]) -> Curves:
    fields = {"loss": "loss", "chi_net": "chi_net", "same-batch": "chi_pos_same_batch", "cross-batch": "chi_pos"}
    return {name: [getattr(each, field) for each in measured] for name, field in fields.items()}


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
