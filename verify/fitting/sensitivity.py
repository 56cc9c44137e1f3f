"""What the data can say of each parameter, from the law's Jacobian at a minimum."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from slopecheck.verify.fitting.outliers import robust_scale
from slopecheck.verify.fitting.problem import Problem
from slopecheck.verify.tables.program import Floats

SINGULAR = 1e-8  # of the largest singular value, once each parameter's column has length one
ADRIFT = 100  # standard errors of this many times a parameter's size mean that it has run off along a plateau


@dataclass(frozen=True)
class Sensitivity:
    """`errors` are the standard errors s·√diag (JᵀJ)⁻¹. Each row of `flat` is a direction that changes no residual."""

    residuals: Floats
    jacobian: Floats
    leverage: Floats
    errors: Floats
    flat: Floats
    lengths: Floats
    at_bound: NDArray[np.bool_]
    adrift: NDArray[np.bool_]
    rounding: Floats  # how far each parameter can move before any residual shows it

    @property
    def rank(self) -> int:
        return len(self.errors) - len(self.flat) - int(self.at_bound.sum())

    @property
    def spare(self) -> int:
        """The residuals' degrees of freedom."""
        return len(self.residuals) - self.rank

    @property
    def tangled(self) -> NDArray[np.bool_]:
        return np.asarray((np.abs(self.flat) > 1e-5).any(axis=0))

    @property
    def undetermined(self) -> NDArray[np.bool_]:
        return self.tangled | self.adrift

    def determines(self, gradient: Floats) -> bool:
        """Whether a quantity with this gradient is the same all along the flat directions."""
        scaled = gradient / self.lengths
        return bool(np.all(np.abs(self.flat @ scaled) <= 1e-6 * np.linalg.norm(scaled)))


def sensitivity(problem: Problem, point: Floats) -> Sensitivity:
    _, (residuals,), (jacobian,) = problem.linearise(point[None])
    at_bound = (point <= problem.low) | (point >= problem.high)
    largest = np.maximum(np.abs(jacobian).max(axis=1), 1e-150)
    lengths = largest * np.maximum(np.linalg.norm(jacobian / largest[:, None], axis=1), 1)
    left, singular, right = np.linalg.svd((jacobian / lengths[:, None])[~at_bound].T, full_matrices=False)
    solid = singular > SINGULAR * singular.max(initial=0)
    directions = np.zeros((len(singular), len(point)))
    directions[:, ~at_bound] = right
    spare = len(residuals) - solid.sum()
    scatter = np.sqrt(residuals @ residuals / spare) if spare else 0.0
    unit_errors = np.linalg.norm(directions[solid] / singular[solid, None], axis=0) / lengths
    typical = min(scatter, robust_scale(residuals, int(solid.sum()))) + 1e3 * problem.resolution
    adrift = typical * unit_errors > ADRIFT * np.maximum(np.abs(point), 1)
    adrift[problem.linear] = False
    vanished = np.abs(point) * lengths <= 1e3 * problem.resolution * np.sqrt(len(residuals))
    loose = adrift | (np.abs(directions[~solid]) > 1e-5).any(axis=0)
    if (loose & vanished).any():  # a term that is not there has no shape, and so its coefficient could be anything
        adrift |= vanished & ~at_bound & (np.ptp(jacobian, axis=1) > 1e-6 * largest)
    leverage = np.sum(left[:, solid] ** 2, axis=1)
    errors, rounding = scatter * unit_errors, problem.resolution * unit_errors
    return Sensitivity(residuals, jacobian, leverage, errors, directions[~solid], lengths, at_bound, adrift, rounding)
