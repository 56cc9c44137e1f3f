"""The LNP probe: where in the eNTK's spectrum a model is learning, without forming the kernel."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from slopecheck.numerics.general.entk.checks import Probes, generator, require_probes
from slopecheck.numerics.general.entk.isolation import isolated
from slopecheck.numerics.general.entk.linearisation import LossFunction, linearised
from slopecheck.numerics.general.entk.precision import dot, summed_dots
from slopecheck.numerics.general.entk.result import (
    LNP,
    Piece,
    crossed,
    geometric_mean,
    joined,
    normalised,
    typical_targets,
)
from slopecheck.numerics.general.entk.signs import Signs
from slopecheck.numerics.general.entk.trace import measure_trace
from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.general.resources import require_memory

Gradient = dict[str, Tensor]


def lnp(
    model: nn.Module,
    loss_fn: LossFunction,
    inputs: Any,
    targets: Any = None,
    probes: Probes = 4,
    *,
    seed: int | None = None,
    cross: tuple[Any, ...] | None = None,
    normalise: bool = False,
    mask: Tensor | None = None,
) -> LNP:
    """Factor ‖∇L‖² = χ_loss · χ_net · χ_pos for the loss `loss_fn(model(inputs), targets)`.

    χ_net is exact for `probes="exact"`, and otherwise an unbiased estimate from that many extra backward passes,
    whose signs `seed` fixes. `cross=(inputs, targets)` of a second batch gives the cross-batch form. `normalise`
    divides χ_net and multiplies χ_loss by the number of targets. `mask` says which outputs count, where the loss does
    not show it. The model, its gradients and the random state are left as they were.

    >>> import torch
    >>> x, y = torch.tensor([[3.0, 0.0], [0.0, 1.0]]), torch.tensor([[0.0], [1.0]])
    >>> model = nn.Linear(2, 1, bias=False)
    >>> _ = nn.init.zeros_(model.weight)
    >>> m = lnp(model, nn.MSELoss(), x, y, probes="exact")  # Θ = diag(9, 1), and r lies along the small mode
    >>> m.chi_loss, m.chi_net, m.chi_pos
    (1.0, 10.0, 0.1)
    """
    batches = [(inputs, targets, mask), *([] if cross is None else [cross])]
    return lnp_accumulated(model, loss_fn, batches, probes, seed=seed, cross=cross is not None, normalise=normalise)


def lnp_accumulated(
    model: nn.Module,
    loss_fn: LossFunction,
    batches: Iterable[tuple[Any, ...]],
    probes: Probes = 4,
    *,
    seed: int | None = None,
    cross: bool = False,
    normalise: bool = False,
) -> LNP:
    """`lnp` of one large batch, given as pieces `(inputs, targets)` or `(inputs, targets, mask)`.

    The loss is the mean of the pieces' losses, and one piece's activations are in memory at a time. With `cross`,
    the numerator is the mean of ∇L_a·∇L_b over all pairs of pieces, and χ_loss and χ_net are their geometric means.
    """
    require_probes(probes)
    if not callable(loss_fn):
        raise ExperimentError("loss_fn cannot be called: pass a function of the model's output and the targets")
    signs = Signs(generator(seed))
    pieces: list[Piece] = []
    kept: list[Gradient] = []
    total: Gradient = {}
    with isolated(model):
        for batch in batches:
            if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
                raise ExperimentError("a batch is not a pair: give each one as (inputs, targets)")
            with linearised(model, loss_fn, *batch) as at:
                pieces.append(
                    Piece(dot(at.residual, at.residual), measure_trace(at, probes, signs), at.loss, at.size, at.targets)
                )
                gradient = at.gradient()
            del at
            accumulate(total, gradient)
            if cross:
                needed = len(pieces) * sum(part.nbytes for part in gradient.values())
                require_memory(needed, f"keeping {len(pieces)} gradients", "use fewer, larger pieces")
                kept.append(gradient)
    if len(pieces) < 1 + cross:
        raise ExperimentError(f"there are {len(pieces)} batches: give at least {1 + cross}")
    if cross:
        result = crossed(pieces, [_product_with_others(gradient, total) for gradient in kept], probes)
        alone = [joined([piece], squared_norm(own), probes).chi_pos for piece, own in zip(pieces, kept, strict=True)]
        result = replace(result, chi_pos_same_batch=geometric_mean(alone))
    else:
        result = joined(pieces, squared_norm(total), probes, 1 / len(pieces))
    return normalised(result, typical_targets(pieces) if cross else result.targets) if normalise else result


def accumulate(total: Gradient, gradient: Gradient) -> None:
    for name, part in gradient.items():
        total[name] = total[name] + part if name in total else part


def squared_norm(gradient: Gradient) -> float:
    return summed_dots(lambda: ((part, part) for part in gradient.values()))


def _product_with_others(gradient: Gradient, total: Gradient) -> float:
    return summed_dots(lambda: ((part, total[name] - part) for name, part in gradient.items()))
