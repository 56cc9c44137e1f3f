"""Full-batch descent on L(θ) = ½‖Fθ - y‖², from θ = 0. F and y carry the 1/√D of a mean."""

from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor

DIVERGED = 1e100  # stands for any loss beyond it, overflow included


def descend(
    features: Tensor, targets: Tensor, step: Tensor, momentum: Tensor | None = None, clip: float | None = None
) -> Iterator[Tensor]:
    """θ after each step of gradient descent, or of Nesterov's method if there is a `momentum`.

    `features` is (D, N) and `targets` (D, 1), or a batch of those. Each entry of `step` and `momentum` is a run of its
    own, and a column of θ. With `clip`, a gradient longer than that is scaled down to it.

    >>> one = torch.ones(1, 1)
    >>> [theta.item() for theta in islice(descend(one, one, torch.tensor([0.5])), 3)]
    [0.5, 0.75, 0.875]
    """
    hessian, pull = features.mT @ features, features.mT @ targets
    theta = ahead = features.new_zeros((*pull.shape[:-1], len(step)))
    add_product, overshoot = (
        torch.addmm if hessian.dim() == 2 else torch.baddbmm,
        None if momentum is None else 1 + momentum,
    )
    while True:
        downhill = add_product(pull, hessian, ahead, alpha=-1)
        if clip is not None:
            downhill.div_(torch.linalg.vector_norm(downhill, dim=-2, keepdim=True).div_(clip).clamp_(min=1))
        earlier, theta = theta, torch.addcmul(ahead, downhill, step)
        ahead = theta if overshoot is None else torch.lerp(earlier, theta, overshoot)
        yield theta


def training_loss(features: Tensor, targets: Tensor, theta: Tensor) -> Tensor:
    """The loss of each run."""
    return ((features @ theta - targets).square().sum(-2) / 2).nan_to_num(DIVERGED).clamp(max=DIVERGED)


def diverges(features: Tensor, targets: Tensor, step: Tensor, steps: int, momentum: Tensor | None = None) -> Tensor:
    """Whether each run ends with a higher loss than it began with."""
    theta = next(islice(descend(features, targets, step, momentum), steps - 1, None))
    return training_loss(features, targets, theta) > training_loss(features, targets, torch.zeros_like(theta))


def nesterov_gains(curvatures: Tensor, step: float, momentum: float, doublings: int) -> Tensor:
    """θ after 2^doublings steps on ½λθ² - θ, for each curvature λ. It tends to 1/λ.

    A step is an affine map of position and velocity, so squaring that map doubles the steps.
    """
    h, one = step * curvatures, torch.ones_like(curvatures)
    rows = [(1 - h, momentum * (1 - h), step * one), (-h, momentum * (1 - h), step * one), (0 * one, 0 * one, one)]
    update = torch.stack([torch.stack(row, -1) for row in rows], -2)
    for _ in range(doublings):
        update = update @ update
    return update[..., 0, 2]
