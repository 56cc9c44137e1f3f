"""Kernel ridgeless regression on P samples, across its three regimes. No exponent is typed: each is derived.

Gaussian feature k has the variance k^-a, and carries the part k^-b of the target's variance.
"""

import torch
from scipy.special import zeta

from slopecheck.verify import Claim, FiniteSize, PowerLaw, Sweep


def population_error(P, seed, a, b):
    """The population error of the interpolant of P noiseless samples, averaged over the signs of the target."""
    features = 16 * P  # The many faint ones beyond add their total variance to each sample's own kernel entry.
    k = torch.arange(1, features + 1, dtype=torch.float64)
    white = torch.randn(P, features, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    weighted = white * k**-a
    kernel = weighted @ white.T + zeta(a, features + 1) * torch.eye(P)
    learnt = torch.linalg.solve(kernel, weighted)  # the estimate of each coefficient, for each sample's label
    spread = learnt @ learnt.T
    missed = 1 - 2 * (learnt * white).sum(0) + (white * (spread @ white)).sum(0)
    return (k**-b @ missed + zeta(b, features + 1) * (1 + spread.trace())).item()


claim = Claim(
    "ridgeless",
    PowerLaw(
        sweep=Sweep(population_error, sizes=[8, 12, 16, 24, 32, 48, 64, 96, 128], trials=100),
        exact=FiniteSize("bias / (1 - g)", "approximation", order=1),
        tolerance=0.1,
        y_label="test error",
    ),
    definitions={
        "kappa": "solve(sum(k^-a / (x + k^-a), k, 1, oo) = P, x)",
        "bias": "sum(k^-b * (kappa / (kappa + k^-a))^2, k, 1, oo)",
        "g": "sum((k^-a / (kappa + k^-a))^2, k, 1, oo) / P",
    },
    assumptions=["a > 1", "b > 1"],
    grid={"a": [1.5, 2], "b": [2.5, 4, 5, 7]},
    statement="The test error of kernel ridgeless regression follows its deterministic equivalent",
)
