"""Bookkeeping for which elements of a tensor can influence which outputs.

Number a tensor's elements in row-major order, and write that number in a mixed radix. A *digit* of it is an axis, or a
part or run of axes, and it survives any reshape. A tensor *carries* a digit of the outputs when each output depends
only on the elements that have the same value of that digit as itself. The batch index is the usual example.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from torch import Tensor

from slopecheck.numerics.general.entk.graph import Shape


class Digit(NamedTuple):
    origin: int  # how many values the digits before it take, in the outputs
    size: int
    outer: int  # the same count in this tensor


Digits: TypeAlias = tuple[Digit, ...]  # in the order that they have in the outputs
AxisMap: TypeAlias = tuple[tuple[int, int], ...]  # pairs of an axis of a result and the operand's axis that it follows


@lru_cache(maxsize=4096)
def whole(shape: Shape) -> Digits:
    """An output carries all of its own index."""
    return (Digit(1, math.prod(shape), 1),) if math.prod(shape) > 1 else ()


@lru_cache(maxsize=4096)
def count(digits: Digits) -> int:
    return math.prod(digit.size for digit in digits)


def _overlap(start: int, size: int, other_start: int, other_size: int) -> Iterator[tuple[int, int]]:
    """The digit that two digits of one index have in common, if any: its offset in the first, and its size."""
    low, high = math.lcm(start, other_start), math.gcd(start * size, other_start * other_size)
    if low < high and high % low == 0:
        yield low // start, high // low


@lru_cache(maxsize=4096)
def follow(digits: Digits, result: Shape, operand: Shape, axes: AxisMap) -> Digits:
    """The digits of an operand, given those of the result and the axes along which the operation does not mix."""
    kept = []
    for axis, operand_axis in axes:
        if result[axis] == operand[operand_axis]:
            before, operand_before = math.prod(result[:axis]), math.prod(operand[:operand_axis])
            for origin, size, outer in digits:
                for offset, shared in _overlap(outer, size, before, result[axis]):
                    kept.append(Digit(origin * offset, shared, outer * offset // before * operand_before))
    return tuple(sorted(kept))


@lru_cache(maxsize=4096)
def along(digits: Digits, shape: Shape, axes: tuple[int, ...]) -> Digits:
    """The digits that lie in some axes of a tensor, in an index made of those axes alone."""
    return follow(digits, shape, tuple(shape[axis] for axis in axes), tuple((axis, i) for i, axis in enumerate(axes)))


@lru_cache(maxsize=4096)
def restrict(digits: Digits, other: Digits) -> Digits:
    """The part of `digits` that stands for the same output digits as some part of `other`."""
    return tuple(
        Digit(origin * offset, shared, outer * offset)
        for origin, size, outer in digits
        for match in other
        for offset, shared in _overlap(origin, size, match.origin, match.size)
    )


@lru_cache(maxsize=4096)
def meet(first: Digits, second: Digits) -> Digits:
    """The digits of a tensor that is read twice: those that both readers keep, in the same place."""
    return tuple(sorted(set(restrict(first, second)) & set(restrict(second, first))))


@lru_cache(maxsize=4096)
def packed(digits: Digits) -> Digits:
    """The same digits, in an index made of nothing else."""
    return tuple(Digit(digit.origin, digit.size, count(digits[:place])) for place, digit in enumerate(digits))


def group(rows: Tensor, digits: Digits) -> Tensor:
    """Sort the first axis by the value of `digits`: (rows, ...) becomes (groups, rows of a group, ...).

    >>> import torch
    >>> group(torch.arange(6), (Digit(origin=1, size=2, outer=3),)).tolist()
    [[0, 2, 4], [1, 3, 5]]
    """
    groups, (sizes, order) = count(digits), _arrangement(digits)
    if order:
        split: Tensor = rows.unflatten(0, [*sizes, len(rows) // math.prod(sizes)])
        return split.movedim(order, tuple(range(len(order)))).reshape(groups, len(rows) // groups, *rows.shape[1:])
    return rows.reshape(groups, rows.shape[0] // groups, *rows.shape[1:])


@lru_cache(maxsize=4096)
def _arrangement(digits: Digits) -> tuple[Shape, Shape]:
    """Sizes to split an axis into, and which of them are the digits. Both are empty if the digits already lead."""
    if digits == packed(digits):
        return (), ()
    sizes: list[int] = []
    axis_of = {}
    for digit in sorted(digits, key=lambda digit: digit.outer):
        sizes += [digit.outer // math.prod(sizes), digit.size]
        axis_of[digit] = len(sizes) - 1
    return tuple(sizes), tuple(axis_of[digit] for digit in digits)
