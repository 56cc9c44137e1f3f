"""Measuring in single precision, and keeping sums of squares within a float's range."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

HALVES = frozenset({torch.float16, torch.bfloat16})
SHORT_SUM = 2**18  # a BLAS dot product is faster, but beyond this only torch's pairwise sum keeps six digits
SMALL, LARGE = 1e-24, 1e36  # a float32 sum of squares between these has lost nothing to its range


def widened(tensor: Tensor) -> Tensor:
    """A dense real tensor of at least single precision, fit to be squared and summed."""
    if tensor.dtype in (torch.float32, torch.float64) and tensor.layout == torch.strided:
        return tensor.detach() if tensor.requires_grad else tensor
    tensor = tensor.detach().to_dense()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def widened_like(tensor: Tensor, gradient: Tensor) -> Tensor:
    """A saved tensor, in double precision if the gradient that it meets is."""
    wide = widened(tensor)
    return wide if wide.dtype == gradient.dtype else wide.to(gradient.dtype)


def inner(first: Tensor, second: Tensor) -> Tensor:
    """The dot product, left on its device."""
    if first.numel() <= SHORT_SUM:
        flat = first if first.dim() == 1 else first.flatten()
        return torch.dot(flat, flat if second is first else second.flatten())
    return (first * second).sum()


def stacked(parts: Sequence[Tensor]) -> Tensor:
    device = parts[0].device
    return torch.stack([each if each.device == device else each.to(device) for each in parts])


def added(numbers: Sequence[Tensor]) -> float:
    """Their sum, for which an accelerator is waited for once."""
    return float(sum(stacked(numbers).tolist())) if numbers else 0.0


def summed_dots(pairs: Callable[[], Iterable[tuple[Tensor, Tensor]]]) -> float:
    """Taken again in double precision if single precision may have overflowed or underflowed."""
    found = added([inner(first, second) for first, second in pairs()])
    return found if SMALL < abs(found) < LARGE else added([inner(a.double(), b.double()) for a, b in pairs()])


def dot(first: Tensor, second: Tensor) -> float:
    found = inner(first, second).item()
    return found if SMALL < abs(found) < LARGE else inner(first.double(), second.double()).item()


def without_overflow(pass_at: Callable[[float], Sequence[Tensor]], largest: float) -> list[Tensor]:
    """The results of a backward pass through float16, run at the largest scale that stays finite and then unscaled.

    At the scale 1, most of a mean loss's gradient lies below float16's least number. Powers of two round nothing.
    """
    for scale in (2.0 ** (math.frexp(largest)[1] - 1 - 6 * step) for step in range(10)):
        found = pass_at(scale)
        if all(widened(part).isfinite().all() for part in found):
            break
    return [widened(part) / scale for part in found]


def warn_of_rounding(dtypes: frozenset[torch.dtype]) -> None:
    for dtype in dtypes & HALVES:
        warnings.warn(
            f"the model ran in {dtype}, whose rounding can change χ_net and χ_pos by orders of magnitude: "
            "check one batch in float32, which lnp uses unless the model chooses its own precision",
            stacklevel=1,
        )


def without_autocast(device: torch.device) -> AbstractContextManager[object]:
    return torch.autocast(device.type, enabled=False) if torch.is_autocast_enabled(device.type) else nullcontext()


def as_single(batch: Any) -> Any:
    return tree_map_only(Tensor, lambda tensor: tensor.float() if tensor.dtype in HALVES else tensor, batch)


def runs_in_half(model: nn.Module, device: torch.device) -> bool:
    return torch.is_autocast_enabled(device.type) or any(weight.dtype in HALVES for weight in model.parameters())


@contextmanager
def single_precision(model: nn.Module, device: torch.device) -> Iterator[None]:
    """Lend the model float32 copies of its half-precision weights and buffers, which hold the same numbers."""

    @cache  # a tied weight stays tied
    def copy_of(tensor: Tensor) -> Tensor:
        wide = tensor.detach().float()
        return nn.Parameter(wide, tensor.requires_grad) if isinstance(tensor, nn.Parameter) else wide

    with without_autocast(device), ExitStack() as stack:
        tables: list[Any] = [table for module in model.modules() for table in (module._parameters, module._buffers)]
        for table in tables:
            for name, tensor in list(table.items()):
                if tensor is not None and tensor.dtype in HALVES:
                    stack.callback(table.__setitem__, name, tensor)
                    table[name] = copy_of(tensor)
        yield
