"""Error rates of the checks in two sizes, on made-up losses with random exponents and 5% of noise a trial.

python benchmarks/two_sizes.py [--runs 100] [--seed 0]
"""

import argparse
import math
from collections import Counter

import numpy as np

from slopecheck.verify import BudgetSweep, Claim, ComputeOptimal, GridSweep, JointLaw, run_claims

SIZES = [4**k for k in range(2, 9)]
WRONG = 1.15  # times a true exponent

# How the two terms make the loss. Each may carry a finite-size correction, which the claim does not declare.
FAMILIES = {
    "a sum": lambda first, second, N, D, c: first + second,
    "corrections": lambda first, second, N, D, c: (
        first * (1 + c * (16 / N) ** (0.5 + (100 * c) % 0.7)) + second * (1 - c * 8 / D)
    ),
    "a sharp corner": lambda first, second, N, D, c: (
        max(first, second) + 0.3 * min(first, second) ** 2 / max(first, second)
    ),
    "a cross term": lambda first, second, N, D, c: first + second + abs(c) * first * second,
}


def loss(N, D, seed, *, family, truth):
    a, b, c = truth
    noise = math.exp(0.05 * np.random.default_rng(seed).standard_normal())
    return FAMILIES[family]((N / 16) ** -a, (D / 16) ** -b, N, D, c) * noise


def on_grid(a, b, arguments):
    return JointLaw(f"N^-{a} + D^-{b}", GridSweep(loss, {"N": SIZES, "D": SIZES}, 12, arguments))


def under_budget(a, b, arguments):
    laws = {"loss": f"C^-{a * b / (a + b)}", "N": f"16*(C/256)^{b / (a + b)}", "D": f"C^{a / (a + b)}"}
    sweep = BudgetSweep(
        loss, "N*D", [10.0**k for k in range(5, 15)], trials=12, window=(1 / 16, 16), arguments=arguments
    )
    return ComputeOptimal(laws, sweep)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("check, family: true claims supported, refuted, with an interval that misses; wrong ones supported, refuted")
    for check in (on_grid, under_budget):
        for family in FAMILIES:
            true, wrong = Counter(), Counter()
            for seed in range(options.seed, options.seed + options.runs):
                a, b, c = np.random.default_rng(seed).uniform([0.4, 0.4, -0.5], [1, 1, 1]).round(3).tolist()
                arguments = {"family": family, "truth": (a, b, c)}
                claims = [Claim(f"{k}", check(k * a, k * b, arguments)) for k in (1, WRONG)]
                right, mistaken = run_claims(claims, seed=seed).claims
                numbers = [each for each in (right, *right.links) if each.interval]
                true["missed"] += any(not each.interval[0] <= each.predicted <= each.interval[1] for each in numbers)
                true[right.status] += 1
                wrong[mistaken.status] += 1
            counts = true["supported"], true["refuted"], true["missed"], wrong["supported"], wrong["refuted"]
            print(f"{check.__name__}, {family}: {counts} of {options.runs}", flush=True)


if __name__ == "__main__":
    main()
