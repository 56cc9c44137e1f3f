"""The LNP decomposition of a batch, put together from its pieces."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from slopecheck.numerics.general.entk.checks import Probes
from slopecheck.numerics.general.entk.trace import Trace, pooled_degrees_of_freedom
from slopecheck.numerics.general.errors import ExperimentError


@dataclass(frozen=True)
class LNP:
    """δL = χ_loss · χ_net · χ_pos (Nikolaou et al., arXiv 2605.31244).

    With outputs f, Θ = J Jᵀ and r = ∂L/∂f: δL = rᵀΘr, χ_loss = ‖r‖² and χ_net = tr Θ. Errors are standard errors:
    0 for an exact value, and NaN where there are too few probes to tell.
    """

    delta_loss: float
    chi_loss: float
    chi_net: float
    chi_net_error: float
    delta_loss_error: float  # from the choice of batches, in the cross-batch form with three or more
    degrees_of_freedom: float  # of chi_net_error
    loss: float
    outputs: int
    targets: int
    probes: Probes
    general: tuple[str, ...]  # the parameters that fell back on the general estimator
    chi_pos_same_batch: float = math.nan  # beside the cross-batch form: the geometric mean of each batch's own χ_pos

    @property
    def chi_pos(self) -> float:
        """NaN where it is undefined: the residual or the kernel is zero, or not finite."""
        return self._relative(self.delta_loss)

    @property
    def chi_pos_error(self) -> float:
        from_probes = self.delta_loss * self.chi_net_error / self.chi_net if self.chi_net else math.nan
        return self._relative(math.hypot(from_probes, self.delta_loss_error))

    def _relative(self, value: float) -> float:
        defined = 0 < self.chi_loss < math.inf and 0 < self.chi_net < math.inf
        return value / self.chi_loss / self.chi_net if defined else math.nan

    def chi_net_interval(self, level: float = 0.95) -> tuple[float, float]:
        """Student's interval, taken for log χ_net since the estimate is skewed to the right."""
        from scipy.special import stdtrit

        if not 0 < level < 1:
            raise ExperimentError(f"the level is {level!r}: give one between 0 and 1, such as 0.95")
        if not self.chi_net_error:
            return self.chi_net, self.chi_net
        spread = float(stdtrit(self.degrees_of_freedom, (1 + level) / 2)) * self.chi_net_error / self.chi_net
        factor = math.exp(min(spread, 700.0))
        return self.chi_net / factor, self.chi_net * factor


@dataclass(frozen=True)
class Piece:
    """What one micro-batch contributes, apart from its gradient."""

    chi_loss: float
    trace: Trace
    loss: float
    outputs: int
    targets: int

    def __post_init__(self) -> None:
        if math.isfinite(self.loss) and not math.isfinite(self.chi_loss * self.trace.value):
            warnings.warn("χ_pos is NaN, since gradients overflow though the loss does not: use float64", stacklevel=1)


def joined(pieces: Sequence[Piece], delta_loss: float, probes: Probes, weight: float = 1.0) -> LNP:
    """One batch, whose loss is `weight` times the sum of the pieces' losses. `delta_loss` is that of the sum."""
    variances = [piece.trace.variance for piece in pieces]
    return LNP(
        delta_loss=weight**2 * delta_loss,
        chi_loss=weight**2 * sum(piece.chi_loss for piece in pieces),
        chi_net=sum(piece.trace.value for piece in pieces),
        chi_net_error=math.sqrt(sum(variances)),
        delta_loss_error=0.0,
        degrees_of_freedom=pooled_degrees_of_freedom(variances, [piece.trace.degrees_of_freedom for piece in pieces]),
        loss=weight * sum(piece.loss for piece in pieces),
        outputs=sum(piece.outputs for piece in pieces),
        targets=sum(piece.targets for piece in pieces),
        probes=probes,
        general=tuple(dict.fromkeys(name for piece in pieces for name in piece.trace.general)),
    )


def crossed(pieces: Sequence[Piece], with_others: Sequence[float], probes: Probes) -> LNP:
    """The mean of ∇L_a·∇L_b over pairs a ≠ b, above geometric means. `with_others[a]` is Σ_b≠a ∇L_a·∇L_b."""
    n = len(pieces)
    chi_net = geometric_mean([piece.trace.value for piece in pieces])
    relative = [p.trace.variance / p.trace.value / p.trace.value / n**2 if p.trace.value else 0.0 for p in pieces]
    # The jackknife: leaving out a piece removes its products twice from the sum over ordered pairs.
    error = 2 * float(np.std(with_others)) / math.sqrt(n - 1) / (n - 2) if n > 2 else 0.0
    return replace(
        joined(pieces, 0.0, probes, 1 / n),
        delta_loss=sum(with_others) / (n * (n - 1)),
        delta_loss_error=error,
        chi_loss=geometric_mean([piece.chi_loss for piece in pieces]),
        chi_net=chi_net,
        chi_net_error=chi_net * math.sqrt(sum(relative)),
        degrees_of_freedom=pooled_degrees_of_freedom(relative, [piece.trace.degrees_of_freedom for piece in pieces]),
    )


def normalised(result: LNP, targets: float) -> LNP:
    """χ_net per target and χ_loss times the targets, as the package perspic reports them. χ_pos does not change."""
    targets = targets or math.nan
    return replace(
        result,
        chi_loss=result.chi_loss * targets,
        chi_net=result.chi_net / targets,
        chi_net_error=result.chi_net_error / targets,
    )


def typical_targets(pieces: Sequence[Piece]) -> float:
    return geometric_mean([piece.targets for piece in pieces])


def geometric_mean(values: Sequence[float]) -> float:
    return float(math.prod(value ** (1 / len(values)) for value in values))
