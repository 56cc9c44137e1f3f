"""The minima of several noisy curves of one shape, each beside a pole."""

import math
from dataclasses import dataclass

import numpy as np

from slopecheck.numerics.sparse.model import Floats


@dataclass(frozen=True)
class Valley:
    """A minimum, with standard errors. Where a curve shows none, `inside` is False and its lowest point stands here."""

    position: float
    position_error: float
    height: float
    height_error: float
    inside: bool


def find_valleys(distance: Floats, height: Floats, error: Floats) -> list[Valley]:
    """Fit c₀ + c₁ d + c₂ log d to each row: independent points at about the same distances d > 0 from a pole.

    The rows share c₂ and the weights of their points. What the form misses, and the error of c₂, then move every
    minimum alike, which changes no exponent, so the standard errors leave them out.

    >>> d = np.array([[1.0, 2.0, 4.0, 8.0]] * 2)
    >>> found = find_valleys(d, np.array([[1.0], [0.5]]) * d - 3 * np.log(d), np.ones((2, 4)))
    >>> [round(valley.position, 9) for valley in found]
    [3.0, 6.0]
    """
    variance = np.maximum(error, 1e-9) ** 2
    noise = variance.mean(1, keepdims=True)
    root = (variance / noise).mean(0) ** -0.5
    designs = np.stack([np.ones_like(distance), distance, np.log(distance)], -1) * root[:, None]
    poles = np.sum(np.linalg.pinv(designs)[:, 2] * root * height, axis=1)
    pole = float(np.average(poles, weights=1 / noise[:, 0]))
    lines = np.linalg.pinv(designs[..., :2]) * root
    return [_valley(*row, pole) for row in zip(distance, height, error, lines, strict=True)]


def _valley(distance: Floats, height: Floats, error: Floats, line: Floats, pole: float) -> Valley:
    """`line` takes a row's values to the c₀ and c₁ that fit them."""
    constant, rise = (line @ (height - pole * np.log(distance))).tolist()
    if pole < 0 < rise and distance.min() / 2 < (best := -pole / rise) < distance.max():
        shift, level = (float(np.linalg.norm(each @ line * error)) for each in ([0, best / rise], [1, best]))
        return Valley(best, shift, constant + rise * best + pole * math.log(best), level, inside=True)
    least = int(height.argmin())
    return Valley(float(distance[least]), float(np.ptp(distance)), float(height[least]), float(error[least]), False)
