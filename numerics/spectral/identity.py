"""The rate at which a small network's loss falls, found three ways: by a step, by the probe, and by the eigenmodes."""

from typing import Literal

import torch
from torch import Tensor, nn

from slopecheck.numerics import entk, lnp
from slopecheck.numerics.general.resources import require_device
from slopecheck.numerics.spectral.networks import Llama, ViT, seeded, token_loss

Architecture = Literal["MLP", "Llama", "ViT"]

CLASSES, SAMPLES, LENGTH = 5, 6, 4
DISTANCE = 1e-5  # of a step in weight space: the difference quotient then has about nine digits


def _problem(architecture: Architecture, width: int) -> tuple[nn.Module, Tensor, Tensor]:
    if architecture == "Llama":
        tokens = torch.randint(CLASSES, (SAMPLES // 2, LENGTH + 1))
        return Llama(CLASSES, width, 2, 2, tied=True), tokens[:, :-1], tokens[:, 1:]
    labels, images = torch.randint(CLASSES, (SAMPLES,)), torch.randn(SAMPLES, 3, 4, 4, dtype=torch.float64)
    if architecture == "ViT":
        return ViT(CLASSES, width, 2, 2, image_size=4, patch_size=2), images, labels
    return nn.Sequential(nn.Flatten(), nn.Linear(48, width), nn.Tanh(), nn.Linear(width, CLASSES)), images, labels


def rate_of_decrease(network: nn.Module, inputs: Tensor, targets: Tensor) -> float:
    """-dL/dη of a real gradient step, by a central difference of the loss itself."""
    weights = dict(network.named_parameters())
    gradients = torch.autograd.grad(token_loss(network(inputs), targets), list(weights.values()))
    eta = DISTANCE / float(nn.utils.get_total_norm(gradients))

    @torch.no_grad()
    def loss_after(step: float) -> float:
        moved = {name: w - step * g for (name, w), g in zip(weights.items(), gradients, strict=True)}
        return token_loss(torch.func.functional_call(network, moved, inputs), targets).item()

    return (loss_after(-eta) - loss_after(eta)) / (2 * eta)


def decomposition(width: int, seed: int, *, architecture: Architecture, device: str = "cpu") -> dict[str, float]:
    """A random network on a random batch, in float64."""
    with seeded(seed):
        network, inputs, targets = _problem(architecture, width)
    place = require_device(device)
    network, inputs, targets = network.to(place, torch.float64), inputs.to(place), targets.to(place)
    probe = lnp(network, token_loss, inputs, targets, probes="exact")
    spectrum = entk(network, token_loss, inputs, targets).spectrum()
    return {
        "rate": rate_of_decrease(network, inputs, targets),
        "loss": probe.loss,
        "chi_loss": probe.chi_loss,
        "chi_net": probe.chi_net,
        "chi_pos_by_ratio": probe.chi_pos,
        "chi_pos_by_modes": spectrum.chi_pos,
        "largest_eigenvalue": float(spectrum.eigenvalues[0]),
        "modes": len(spectrum.eigenvalues),
    }
