"""The error of a learner that memorises features, which are drawn with probability p_j ∝ j^(-α-1)."""

import numpy as np
import scipy.special
import sympy as sp

from slopecheck.verify import Claim, PowerLaw, Sweep

alpha, D, j = sp.symbols("alpha D j", positive=True)
beta = alpha / (1 + alpha)
p = j ** (-alpha - 1) / sp.zeta(alpha + 1)


def error(D, seed, alpha):
    """The chance that the next feature is not among the D seen so far."""
    seen = np.unique(np.random.default_rng(seed).zipf(alpha + 1, D))
    return 1 - np.sum(seen ** (-alpha - 1.0)) / scipy.special.zeta(alpha + 1)


claim = Claim(
    "zipf.error",
    PowerLaw(
        prediction=sp.gamma(beta) / (1 + alpha) * sp.zeta(alpha + 1) ** (beta - 1) * D**-beta,
        sweep=Sweep(error, sizes=[4**k for k in range(3, 9)], trials=48),
        exact=sp.Sum(p * (1 - p) ** D, (j, 1, sp.oo)),
        rivals={"the D most common features are seen": D**-alpha, "the parametric rate": 1 / D},
        y_label="error",
    ),
    statement="The error falls as D^(-α/(1+α))",
    source="Hutter, Learning Curve Theory, arXiv 2102.04074",
    parameters={"alpha": 1.0},
    assumptions=["alpha > 0"],
)
