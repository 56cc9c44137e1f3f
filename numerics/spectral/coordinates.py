"""The coordinate check of muP: a few Adam steps should move every layer's activations by as much at any width."""

import numpy as np
import torch
from torch import Tensor, nn

from slopecheck.numerics.general.resources import require_device
from slopecheck.numerics.spectral.networks import Attention
from slopecheck.numerics.spectral.parametrisation import Adam, build_network
from slopecheck.numerics.spectral.tasks import Task, load
from slopecheck.numerics.spectral.training import loss_gradient

STEPS = 3
LEARNING_RATE = 1e-3  # small enough that nothing saturates, which would hide a growth with width


def _watched(network: nn.Module) -> dict[str, nn.Module]:
    attention = [module for module in network.modules() if isinstance(module, Attention)]
    return {
        "embedding": network.get_submodule("backbone.embedding"),
        "queries, keys and values": attention[-1].query_key_value,
        "residual stream": network.get_submodule("backbone.blocks"),
        "logits": network,
    }


@torch.no_grad()
def _activations(network: nn.Module, inputs: Tensor) -> dict[str, Tensor]:
    found: dict[nn.Module, Tensor] = {}
    watched = _watched(network)
    hooks = [module.register_forward_hook(lambda at, _, out: found.update({at: out})) for module in watched.values()]
    network(inputs)
    for hook in hooks:
        hook.remove()
    return {name: found[module] for name, module in watched.items()}


def coordinate_changes(
    width: int, seed: int, *, task: Task, base_width: int | None, device: str = "cpu"
) -> dict[str, float]:
    """The root mean square change of each watched layer's outputs, on the batch that the steps are taken on.

    The head starts at zero. A random one adds a term to the logits' change that muP makes vanish as width^(-1/2).
    """
    examples, base = load(task), base_width or width
    network = build_network(examples, width, base, seed).to(require_device(device))
    nn.init.zeros_(network.head.weight)
    optimiser = Adam(network, width / base)
    inputs, targets = examples.draw(np.random.default_rng(seed), device)
    before = _activations(network, inputs)
    for _ in range(STEPS):
        optimiser.step(loss_gradient(network, inputs, targets, optimiser.weights), LEARNING_RATE)
    after = _activations(network, inputs)
    return {name: (after[name] - before[name]).square().mean().sqrt().item() for name in before}
