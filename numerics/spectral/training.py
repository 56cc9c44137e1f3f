"""One training run of a small transformer, with the LNP decomposition measured along it."""

import math
from dataclasses import dataclass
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

WARM_UP = 30
LATE_SHARE = 0.15
LAST_RATE = 0.1  # of the peak
BATCHES_A_PIECE = 4
LATE_PIECES = 8


@dataclass(frozen=True)
class Recipe:
    """Adam with a warm-up and a cosine decay, and then a steady stretch over which `late` measurements are spread.

    With a `base_width` the network is in muP about it. A backbone that is "random" or "pretrained" is frozen, and only
    a fresh head learns: a linear probe.
    """

    steps: int
    learning_rate: float
    late: int
    base_width: int | None = None
    backbone: Backbone = "trained"
    early_pieces: int = 4  # a few can do: the gradient is far larger early in training, and its noise is not

    @property
    def checkpoints(self) -> list[int]:
        """The start, a few steps evenly spaced in the logarithm, and the late ones."""
        early = [self.steps // divisor for divisor in (32, 8, 2)]
        spacing = max(1, int(LATE_SHARE * self.steps / self.late))
        return sorted({0, *early, *range(self.steps, 0, -spacing)[: self.late]})

    def rate_factor(self, step: int) -> float:
        progress = min(1, step / ((1 - LATE_SHARE) * self.steps))
        decay = LAST_RATE + (1 - LAST_RATE) * (1 + math.cos(math.pi * progress)) / 2
        return min(1, (step + 1) / WARM_UP) * decay


def measure(network: nn.Module, examples: Examples, count: int, rng: np.random.Generator, device: str) -> LNP:
    """The cross-batch form on fresh draws: its numerator has the mean ‖∇L‖² of the whole data, at any batch size."""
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
            pieces = LATE_PIECES if step in checkpoints[-recipe.late :] else recipe.early_pieces
            measured.append(measure(network, examples, pieces, for_measuring, device))
    return measured


def training_run(
    width: int, seed: int, *, task: Task, recipe: Recipe, device: str = "cpu"
) -> dict[str, list[float] | float]:
    """The loss, χ_net a target and χ_pos at the recipe's checkpoints."""
    examples, base = load(task), recipe.base_width or width
    network = build_network(examples, width, base, seed).to(require_device(device))
    if recipe.backbone == "pretrained":
        fresh_head = network.head.weight.detach().clone()
        train(network, examples, recipe, width / base, seed + 1, [], device)
        network.head.weight = nn.Parameter(fresh_head)
    network.backbone.requires_grad_(recipe.backbone == "trained")
    measured = train(network, examples, recipe, width / base, seed, recipe.checkpoints, device)
    curves = {name: [getattr(each, name) for each in measured] for name in ("loss", "chi_net", "chi_pos")}
    return {**curves, "parameters": sum(parameter.numel() for parameter in network.parameters())}
