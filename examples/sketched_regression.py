"""Linear regression with a sketched model of width M and N steps of SGD, as a law in two sizes.

Input k has the variance k^-a, and carries the part k^-b of the target's variance. The formula is that of gradient flow
on the M largest inputs. It can hold for a random sketch only up to constants, so no prefactor is judged.
"""

import torch

from slopecheck.verify import Claim, GridSweep, JointLaw

STEP, BLOCK = 0.2, 64


def risk(M, N, seed, a, b):
    """The population error after N steps of SGD, each on one fresh sample, from zero."""
    rng = torch.Generator().manual_seed(seed)
    k = torch.arange(1, 16 * M + 1, dtype=torch.float64)[:, None]
    sketch = torch.randn(len(k), M, dtype=k.dtype, generator=rng) / M**0.5
    # A sample's M features and its label are jointly Gaussian: they are white noise times this factor.
    factor = torch.linalg.qr(torch.hstack([k ** (-a / 2) * sketch, k ** (-b / 2)]), mode="r").R
    weights = torch.cat([torch.zeros(M), -torch.ones(1)]).double()
    for start in range(0, N, BLOCK):
        samples = torch.randn(min(BLOCK, N - start), M + 1, generator=rng).double() @ factor
        features = samples[:, :M]
        # Each step's residual depends on the steps before it, so one triangular solve takes a block of them exactly.
        coupling, before = STEP * features @ features.T, (samples @ weights)[:, None]
        residuals = torch.linalg.solve_triangular(coupling, before, upper=False, unitriangular=True)
        weights[:M] -= STEP * features.T @ residuals[:, 0]
    return (factor @ weights).square().sum().item()


claim = Claim(
    "sketched-regression",
    JointLaw(
        "sum(k^-b * exp(-2*N*k^-a), k, 1, M) + sum(k^-b, k, M + 1, oo)",
        GridSweep(risk, {"M": [2**j for j in range(2, 8)], "N": [4**j for j in range(2, 9)]}, trials=48),
        tolerance=0.1,
        prefactor_tolerance=None,
        correction=1,  # the first corrections are of the orders 1/M and 1/N
        y_label="risk",
    ),
    parameters={"a": 2.0, "b": 2.0},
    assumptions=["a > 1", "1 < b < a + 1"],
    statement="The risk is a power of the width plus a power of the number of steps",
)
