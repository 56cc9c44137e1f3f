"""The compute-optimal exponent of SGD on power-law random features, in two of its phases.

Input j has the deviation j^-a, and the target gives it the weight j^-b. A model of d features takes r steps.
"""

import torch

from slopecheck.verify import BudgetSweep, Claim, ComputeOptimal

BLOCK = 64
# Up to constants: the model's capacity, the bias of gradient flow, the bias of the features, and the noise of SGD.
LOSS = """d^(-2*a + max(0, 1 - 2*b)) + r^(-(2*a + 2*b - 1)/(2*a))
    + heaviside(2*b - 1) * r^(-1 + 1/(2*a)) / d + r^(-2 + 1/(2*a))"""


def loss(d, r, seed, a, b):
    """The population error after r steps of SGD, each on one fresh sample, from zero."""
    rng = torch.Generator().manual_seed(seed)
    j = torch.arange(1, 4 * d + 1, dtype=torch.float64)[:, None]
    embedding = torch.randn(len(j), d, dtype=j.dtype, generator=rng) / d**0.5
    # A sample's d features and its label are jointly Gaussian: they are white noise times this factor.
    factor = torch.linalg.qr(j**-a * torch.hstack([embedding, j**-b]), mode="r").R
    step, weights = 0.2 / factor[:, :d].square().sum(), torch.cat([torch.zeros(d), -torch.ones(1)]).double()
    for start in range(0, r, BLOCK):
        samples = torch.randn(min(BLOCK, r - start), d + 1, generator=rng).double() @ factor
        features = samples[:, :d]
        # Each step's residual depends on the steps before it, so one triangular solve takes a block of them exactly.
        coupling, before = step * features @ features.T, (samples @ weights)[:, None]
        residuals = torch.linalg.solve_triangular(coupling, before, upper=False, unitriangular=True)
        weights[:d] -= step * features.T @ residuals[:, 0]
    return (factor @ weights).square().sum().item()


budgets, trials = [500 * 4**k for k in range(7)], [180, 180, 120, 72, 36, 18, 12]
sweep = BudgetSweep(loss, "d*r", budgets, x=["d", "r"], trials=trials, window=(1 / 3, 5))
claim = Claim(
    "random-features",
    ComputeOptimal(LOSS, sweep, judged="loss", tolerance=0.1, statistic="log-mean", correction="1/size"),
    assumptions=["a > 1/2", "b > 0"],
    grid=[{"a": 1.5, "b": 0.25}, {"a": 1.5, "b": 0.75}],
    statement="The least loss that a budget buys falls as a power of it, which depends on the phase",
)
