"""Per-group gradients of one parameter, in forms that need not be written out, and their norms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from slopecheck.numerics.general.entk.precision import SHORT_SUM

CHUNK_ELEMENTS = 2**20  # the most that is written out at once, unless a single group needs more


@dataclass(frozen=True)
class Dense:
    values: Tensor  # (groups, elements)

    @property
    def size(self) -> int:
        return self.values.shape[1]

    def written_out(self, groups: slice) -> Tensor:
        return self.values[groups]


@dataclass(frozen=True)
class OneHot:
    indices: Tensor  # (groups, rows)
    width: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.indices.shape, self.width)

    def __getitem__(self, groups: slice) -> "OneHot":
        return OneHot(self.indices[groups], self.width)


@dataclass(frozen=True)
class Outer:
    """Σ_t left[g, t] ⊗ right[g, t] for each group g."""

    left: Tensor | OneHot
    right: Tensor

    @property
    def size(self) -> int:
        return self.left.shape[2] * self.right.shape[2]

    def written_out(self, groups: slice) -> Tensor:
        left, right = self.left[groups], self.right[groups]
        if isinstance(left, OneHot):
            table = right.new_zeros(len(right), left.width, right.shape[2])
            return table.scatter_add_(1, left.indices[..., None].expand_as(right), right).flatten(1)
        return (left.mT @ right).flatten(1)


@dataclass(frozen=True)
class Convolved:
    inputs: Tensor  # (groups, samples of a group, channels, ...)
    at_result: Tensor
    weight_gradients: Callable[[Tensor, Tensor], Tensor]
    size: int

    def written_out(self, groups: slice) -> Tensor:
        return self.weight_gradients(self.inputs[groups], self.at_result[groups])


Gradients: TypeAlias = Dense | Outer | Convolved


def total(parts: Sequence[Gradients], groups: slice = slice(None)) -> Tensor:
    """The sum over a parameter's uses, as (groups, elements)."""
    return sum((part.written_out(groups) for part in parts[1:]), parts[0].written_out(groups))


def squared_norms(parts: Sequence[Gradients], groups: int) -> Tensor:
    """‖sum over uses‖² for each group, by whichever route takes fewer operations.

    For sums of outer products, ‖Σ_t a_t ⊗ b_t‖² = Σ_ts (a_t·a_s)(b_t·b_s), which never forms the gradient.
    """
    outers = [part for part in parts if isinstance(part, Outer)]
    if len(parts) == len(outers) == 1 and isinstance(left := outers[0].left, Tensor) and left.shape[1] == 1:
        return (lengths(left) * lengths(outers[0].right)).square()
    shapes = {(part.left.shape[2], part.right.shape[2]) for part in outers}
    if len(outers) == len(parts) and len(shapes) == 1:
        ((height, width),) = shapes
        rows = sum(part.right.shape[1] for part in outers)
        dense_rows = sum(part.right.shape[1] for part in outers if isinstance(part.left, Tensor))
        if dense_rows**2 * height + rows**2 * width <= (dense_rows + 2) * height * width:
            return _joined([_norms_by_rows(outers, chunk) for chunk in _chunks(groups, rows**2)])
    return _joined([lengths(total(parts, chunk)) for chunk in _chunks(groups, parts[0].size)]).square()


def lengths(groups: Tensor) -> Tensor:
    """The Euclidean norm of each group."""
    rows = groups if groups.dim() == 2 else groups.flatten(1)
    found: Tensor = torch.linalg.vector_norm(rows, dim=1) if rows.shape[1] <= SHORT_SUM else rows.square().sum(1).sqrt()
    return found


def _joined(chunks: list[Tensor]) -> Tensor:
    return chunks[0] if len(chunks) == 1 else torch.cat(chunks)


def _chunks(groups: int, elements_each: int) -> list[slice]:
    step = max(1, CHUNK_ELEMENTS // max(elements_each, 1))
    return [slice(start, start + step) for start in range(0, groups, step)]


def _norms_by_rows(parts: Sequence[Outer], groups: slice) -> Tensor:
    terms = [
        (_row_products(a.left[groups], b.left[groups]) * _row_products(a.right[groups], b.right[groups])).sum((1, 2))
        * (1 if i == j else 2)
        for i, a in enumerate(parts)
        for j, b in enumerate(parts[: i + 1])
    ]
    return sum(terms[1:], terms[0]).clamp(min=0)


def _row_products(first: Tensor | OneHot, second: Tensor | OneHot) -> Tensor:
    """first[g, t] · second[g, s], as (groups, t, s)."""
    if isinstance(second, OneHot):
        if isinstance(first, OneHot):
            return first.indices[:, :, None] == second.indices[:, None, :]
        return first.gather(2, second.indices[:, None, :].expand(-1, first.shape[1], -1))
    if isinstance(first, OneHot):
        return _row_products(second, first).mT
    return first @ second.mT
