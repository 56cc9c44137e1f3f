"""Kernel ridge regression on Gaussian features, under source and capacity conditions.

Feature k has the variance k^-α, and carries the share k^(-1-2rα) of the target's variance.
"""

from functools import partial

import numpy as np
import sympy as sp
import torch
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit

from slopecheck.verify import Claim, FiniteSize, PowerLaw, Sweep

PAPER = "Cui, Loureiro, Krzakala and Zdeborová, Generalization Error Rates in Kernel Regression, arXiv 2105.15004"
FEATURES_PER_SAMPLE = 4  # A cutoff in proportion to n changes the prefactors, and neither exponent.
RIDGES = torch.cat([torch.zeros(1), torch.logspace(-6, 4, 301)]).double()

alpha, r, n = sp.symbols("alpha r n", positive=True)
rate = 2 * alpha * sp.Min(r, 1)


def excess_error(n, seed, alpha, r, noise):
    """For one draw of n samples: the error beyond the noise, averaged over the noise, at the best ridge."""
    k = torch.arange(1, FEATURES_PER_SAMPLE * n + 1, dtype=torch.float64)
    scale, target = k ** (-alpha / 2), k ** (-1 / 2 - r * alpha)
    white = torch.randn(n, len(k), dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    features = white * scale
    eigenvalues, modes = torch.linalg.eigh(features @ features.T)
    learnt = scale[:, None] * (features.T @ modes)  # what each mode of the kernel adds to the estimate
    gains = 1 / (eigenvalues[:, None] + RIDGES)
    bias = (learnt @ (gains * (modes.T @ white @ target)[:, None]) - target[:, None]).square().sum(0)
    variance = noise**2 * learnt.square().sum(0) @ gains.square()
    return (bias + variance).min().item()


def equivalent(n, alpha, r, noise):
    """The deterministic equivalent. A ridge acts as a cutoff κ on the variances, with ridge = κ (n - Σ learnt)."""
    last = FEATURES_PER_SAMPLE * n
    edges = np.unique(np.round(np.geomspace(1, last + 1, 20_000)))  # Far features are summed in narrow bins.
    k, count = (edges[1:] + edges[:-1] - 1) / 2, np.diff(edges)

    def learnt(log_cutoff):
        return expit(-alpha * np.log(k) - log_cutoff)

    def error(log_cutoff):
        used = count @ learnt(log_cutoff) ** 2 / n
        return (count @ ((1 - learnt(log_cutoff)) ** 2 * k ** (-1 - 2 * r * alpha)) + noise**2 * used) / (1 - used)

    ridgeless = brentq(lambda log_cutoff: count @ learnt(log_cutoff) - n, -500, 5)
    return min(error(ridgeless), minimize_scalar(error, bounds=(ridgeless, 5)).fun)


def claim(name, prediction, rivals, noise):
    sweep = Sweep(partial(excess_error, noise=noise), sizes=[4, 8, 16, 32, 64, 128], trials=192)
    exact = FiniteSize(partial(equivalent, noise=noise), "approximation", order=1, reach=1e14)
    law = PowerLaw(prediction, sweep, exact, rivals, tolerance=0.1, y_label="excess error")
    parameters = {"alpha": 2.0, "r": 0.5}
    return Claim(f"kernel-ridge.{name}", law, source=PAPER, parameters=parameters, assumptions=["alpha > 1", "r > 0"])


fast, slow = n**-rate, n ** (-rate / (1 + rate))
noiseless = claim("noiseless", fast, {"the noisy rate": slow, "no saturation at r = 1": n ** (-2 * alpha * r)}, noise=0)
noisy = claim("noisy", slow, {"the noiseless rate": fast, "the parametric rate": 1 / n}, noise=0.5)
