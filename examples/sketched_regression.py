"""Linear regression with a sketched model of width M and N steps of SGD, as a law in two sizes.

Input k has the variance k^-a, and carries the part k^-b of the target's variance. The formula is that of gradient flow
on the M largest inputs. It can hold for a random sketch only up to constants, so no prefactor is judged.
"""

import torch

from slopecheck.verify import Claim, GridSweep, JointLaw

BLOCK, TARGETS = 64, 16


def risk(M, N, seed, a, b):
    """The population error after N steps of SGD on fresh samples, averaged over targets with random signs."""
    rng = torch.Generator().manual_seed(seed)
    k = torch.arange(1, 16 * M + 1, dtype=torch.float64)[:, None]
    sketch, signs = torch.randn(len(k), M + TARGETS, generator=rng).split([M, TARGETS], dim=1)
    # A sample's M features and its labels are jointly Gaussian: they are white noise times this factor.
    columns = torch.hstack([k ** (-a / 2) * sketch / M**0.5, k ** (-b / 2) * signs.sign()])
    factor, weights = torch.linalg.qr(columns, mode="r").R.float(), torch.zeros(M, TARGETS)
    step = 0.4 / factor[:, :M].square().sum()  # A fixed step would diverge on the rare sketch with a large trace.
    for start in range(0, N, BLOCK):
        samples = torch.randn(min(BLOCK, N - start), len(factor), generator=rng) @ factor
        features, labels = samples.split([M, TARGETS], dim=1)
        # Each step's residual depends on the steps before it, so one triangular solve takes a block of them exactly.
        coupling, before = step * features @ features.T, features @ weights - labels
        residuals = torch.linalg.solve_triangular(coupling, before, upper=False, unitriangular=True)
        weights -= step * features.T @ residuals
    return (factor[:, :M] @ weights - factor[:, M:]).square().sum().item() / TARGETS


claim = Claim(
    "sketched-regression",
    JointLaw(
        "sum(k^-b * exp(-2*N*k^-a), k, 1, M) + sum(k^-b, k, M + 1, oo)",
        GridSweep(risk, {"M": [2**j for j in range(2, 8)], "N": [4**j for j in range(2, 9)]}, trials=48),
        tolerance=0.1,
        prefactor_tolerance=None,
        statistic="log-mean",
        correction=1,  # the first corrections are of the orders 1/M and 1/N
        y_label="risk",
    ),
    parameters={"a": 2.0, "b": 2.0},
    assumptions=["a > 1", "1 < b < a + 1"],
    statement="The risk is a power of the width plus a power of the number of steps",
)
