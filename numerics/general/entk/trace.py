"""χ_net = tr Θ, exactly or from random signs.

For random signs v, E‖Jᵀv‖² = tr Θ (Hutchinson). Jᵀv is a sum over groups of rows, and where no output depends on two
groups, the products of different groups have mean zero. Leaving them out keeps the mean and removes most of the noise.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from slopecheck.numerics.general.entk.blocks import find_blocks, shared_digits
from slopecheck.numerics.general.entk.checks import MAX_PASSES, Probes
from slopecheck.numerics.general.entk.digits import Digits, count, group
from slopecheck.numerics.general.entk.graph import shape_of
from slopecheck.numerics.general.entk.linearisation import Linearisation
from slopecheck.numerics.general.entk.norm_pass import NormPass
from slopecheck.numerics.general.entk.signs import Signs
from slopecheck.numerics.general.errors import ExperimentError


@dataclass(frozen=True)
class Trace:
    value: float
    variance: float
    degrees_of_freedom: float  # of the variance
    general: tuple[str, ...]  # parameters that had no per-sample rule


def measure_trace(at: Linearisation, probes: Probes, signs: Signs) -> Trace:
    blocks = find_blocks(at)
    samples = shared_digits(blocks, at.outputs)
    general = tuple(dict.fromkeys(block.name for block in blocks if not block.digits))
    squared_norms = NormPass(at, blocks, samples).squared_norms
    if probes == "exact" or _exact_passes(at, samples) <= probes:
        passes = basis_passes(at, samples, "an exact χ_net", "estimate it with probes=4")
        return Trace(sum(sum(squared_norms(v)) for v in basis_vectors(at, passes)), 0.0, math.inf, general)
    return trace_of_draws([squared_norms(_signs(at, signs)) for _ in range(probes)], general)


def trace_of_draws(draws: list[list[float]], general: tuple[str, ...]) -> Trace:
    return Trace(sum(map(sum, draws)) / len(draws), *_variance(draws), general)


def _exact_passes(at: Linearisation, samples: Digits) -> int:
    return len(at.blank) // count(samples)


def pooled_degrees_of_freedom(variances: Sequence[float], degrees: Sequence[float]) -> float:
    """Satterthwaite's value for a sum of independent variance estimates."""
    total = math.fsum(variances)
    if not total:
        return math.inf
    return 1 / (math.fsum((v / total) ** 2 / d for v, d in zip(variances, degrees, strict=True)) or math.ulp(1.0))


def _variance(draws: list[list[float]]) -> tuple[float, float]:
    """The variance of the estimate and its degrees of freedom, from each probe's independent term for each sample."""
    if len(draws) > 1:
        variances = (torch.tensor(draws, dtype=torch.float64).var(0) / len(draws)).tolist()
        # Draws are as skewed as χ² with one degree of freedom where one eigenvalue dominates. Then a few small ones
        # look precise, and Student's interval needs about the root of their count to keep its level.
        return sum(variances), pooled_degrees_of_freedom(variances, [math.sqrt(len(draws) - 1)] * len(variances))
    # One probe cannot tell its noise from real differences between samples, so this errs on the high side.
    terms = list(filter(None, draws[0]))
    if len(terms) < 2:
        return math.nan, math.nan
    spread = math.dist(terms, [sum(terms) / len(terms)] * len(terms))
    return spread * spread * len(terms) / (len(terms) - 1), len(terms) - 1


def _signs(at: Linearisation, signs: Signs) -> Tensor:
    return at.clear_padding(signs.like(at.blank))


def basis_passes(at: Linearisation, samples: Digits, what: str, fix: str) -> Tensor:
    """The outputs to visit, as (passes, samples): one pass serves one output of every sample."""
    positions = torch.arange(len(at.blank), device=at.blank.device)
    parts = positions.split([math.prod(shape_of(edge)) for edge in at.outputs])
    passes = torch.cat([group(part, samples) for part in parts], 1).T
    if at.counted is not None:
        passes = passes[at.counted[passes].any(1)]
    if len(passes) > MAX_PASSES:
        raise ExperimentError(f"{what} needs {len(passes):,} backward passes, and the limit is {MAX_PASSES:,}: {fix}")
    return passes


def basis_vectors(at: Linearisation, passes: Tensor) -> Iterator[Tensor]:
    for positions in passes:
        yield at.clear_padding(at.blank.index_fill(0, positions, 1))
