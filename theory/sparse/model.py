"""The sparse-feature model: coordinate j is active with probability p_j and has marginal variance λ_j."""

from dataclasses import dataclass

import sympy

from slopecheck.theory.general.asymptotics.domain import Domain

alpha1, alpha2 = sympy.symbols("alpha1 alpha2", real=True)
N, D, M, eta, C = sympy.symbols("N D M eta C", positive=True)
j = sympy.Symbol("j", positive=True)

p_j = j ** (-alpha1 - 1)
lambda_j = j ** (-alpha1 - alpha2 - 2)

FINITE_VARIANCE = alpha1 + alpha2 + 1 > 0
SPARSE_PHASE = Domain((alpha1 > 0, FINITE_VARIANCE))


@dataclass(frozen=True)
class Model:
    """p_j and λ_j as expressions in `j`, and the parameters for which laws are to be derived."""

    frequency: sympy.Expr = p_j
    variance: sympy.Expr = lambda_j
    domain: Domain = SPARSE_PHASE

    @property
    def squared_amplitude(self) -> sympy.Expr:
        """x_j² when the coordinate is active."""
        return sympy.powsimp(self.variance / self.frequency)


PAPER_MODEL = Model()


def variance_when_active_model() -> Model:
    """The misreading in which j^(-α1-α2-2) is the variance of an active coordinate, not the marginal one."""
    return Model(variance=sympy.powsimp(p_j * lambda_j))
