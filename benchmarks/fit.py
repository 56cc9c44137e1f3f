"""The speed of `fit_law` against SciPy, and the coverage of its 99% intervals, on synthetic runs.

python benchmarks/fit.py speed [--data runs.csv]
python benchmarks/fit.py coverage [--tables 300] [--resamples 400]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import optimize, special
from threadpoolctl import threadpool_limits

from slopecheck.verify.fitting.fit import fit_law
from slopecheck.verify.tables.table import read_table

TWO_SIZES = "loss = E + A/N^alpha + B/D^beta"
ONE_SIZE = "loss = E + A/N^alpha"
TRUTH = {"E": 1.8, "A": 480.0, "alpha": 0.35, "B": 2100.0, "beta": 0.37}


def two_sizes(random, count, noise):
    n = 10 ** random.uniform(7.5, 10, count)
    d = n * 10 ** random.uniform(0, 2.5, count)
    law = TRUTH["E"] + TRUTH["A"] / n ** TRUTH["alpha"] + TRUTH["B"] / d ** TRUTH["beta"]
    return {"N": n, "D": d, "loss": law * np.exp(noise(random, n))}


def one_size(random, sizes, noise):
    return {"N": sizes, "loss": (TRUTH["E"] + TRUTH["A"] / sizes ** TRUTH["alpha"]) * np.exp(noise(random, sizes))}


def normal(random, n):
    return 0.005 * random.normal(size=len(n))


def heavy(random, n):
    return 0.005 * random.standard_t(3, len(n))


def uneven(random, n):
    return 0.015 * (n / n.min()) ** -0.3 * random.normal(size=len(n))


def checkpoints(random):
    """Twelve runs of five rows each, which share most of their noise."""
    runs = one_size(random, np.repeat(np.geomspace(1e6, 1e10, 12), 5), normal)
    return {**runs, "loss": runs["loss"] * np.repeat(np.exp(0.01 * random.normal(size=12)), 5), "run": runs["N"]}


def ladder(count, noise):
    return partial(one_size, sizes=np.geomspace(1e6, 1e10, count), noise=noise)


DESIGNS: dict[str, tuple[Callable, str, dict]] = {
    "6 runs, normal noise, log": (ladder(6, normal), ONE_SIZE, {"objective": "log"}),
    "8 runs, normal noise, log-huber": (ladder(8, normal), ONE_SIZE, {}),
    "12 runs, uneven noise, plain": (ladder(12, uneven), ONE_SIZE, {"objective": "plain"}),
    "40 runs, uneven noise, log-huber": (ladder(40, uneven), ONE_SIZE, {}),
    "12 groups of 5 rows, log-huber": (checkpoints, ONE_SIZE, {"groups": "run"}),
    "240 runs, t(3) noise, log-huber": (partial(two_sizes, count=240, noise=heavy), TWO_SIZES, {}),
    "3000 runs, uneven noise, log-huber": (ladder(3000, uneven), ONE_SIZE, {}),
}


def coverage(tables, resamples, first_seed):
    """How often the interval holds the true α, every other parameter, and the law at ten times the largest size."""
    at = {"N": 1e11, "D": 1e13}
    print("design | α | other parameters | prediction | α's width over that of its true 99% range")
    for name, (make, law, options) in DESIGNS.items():
        place = at if law == TWO_SIZES else {"N": at["N"]}
        true = TRUTH["E"] + TRUTH["A"] / at["N"] ** TRUTH["alpha"]
        true += TRUTH["B"] / at["D"] ** TRUTH["beta"] if "D" in place else 0
        hits, estimates, widths = [], [], []
        for seed in range(first_seed, first_seed + tables):
            runs = make(np.random.default_rng(seed))
            fit = fit_law(runs, law, predict=[place], resamples=resamples, seed=seed, **options)
            held = {key: holds(found.interval, TRUTH[key]) for key, found in fit.parameters.items()}
            hits.append([held.pop("alpha"), np.mean(list(held.values())), holds(fit.predictions[0].interval, true)])
            estimates.append(fit.parameters["alpha"].value)
            widths.append(np.ptp(fit.parameters["alpha"].interval or (0, np.inf)))
        rates = " | ".join(f"{100 * rate:.1f}%" for rate in np.mean(hits, axis=0))
        print(f"{name} | {rates} | {np.median(widths) / (2 * 2.576 * np.std(estimates)):.2f}", flush=True)


def holds(interval, value):
    return interval is None or interval[0] <= value <= interval[1]


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


def speed(data, starts=300):
    """Against L-BFGS-B on log A, log B, log E, α and β, with SciPy's defaults, from random starts."""
    random = np.random.default_rng(0)
    if data:
        table = read_table(data)
        runs = {name: table.numbers(name) for name in ("N", "D", "loss")}
    else:
        runs = two_sizes(random, 240, heavy)
    log_n, log_d, log_loss = (np.log(runs[name]) for name in ("N", "D", "loss"))

    def objective(p):
        law = np.logaddexp(np.logaddexp(p[0] - p[3] * log_n, p[1] - p[4] * log_d), p[2])
        return special.huber(1e-3, law - log_loss).sum()

    points = random.uniform([0, 0, -1, 0, 0], [25, 25, 1, 2, 2], (starts, 5))
    ends, spent = timed(lambda: [optimize.minimize(objective, point, method="L-BFGS-B") for point in points])
    fit_law(runs, TWO_SIZES, resamples=0)  # so that no import is timed
    fits, searching = timed(lambda: [fit_law(runs, TWO_SIZES, resamples=0, seed=seed) for seed in range(20)])
    _, whole = timed(lambda: fit_law(runs, TWO_SIZES))
    ours, theirs, one = [fit.objective.value for fit in fits], [end.fun for end in ends], spent / starts
    best = min(*ours, *theirs)
    print(f"{len(log_n)} runs; lowest objective: fit_law {min(ours):.10g}, SciPy {min(theirs):.10g}")
    print(f"SciPy: {1e3 * one:.1f} ms a fit; {sum(v < 1.001 * best for v in theirs)} of {starts} within 0.1% of it")
    print(f"search: {searching / 20:.2f} s = {searching / 20 / one:.0f} SciPy fits", end="; ")
    print(f"{sum(v < (1 + 1e-9) * best for v in ours)} of 20 seeds within 1e-9 of it")
    print(f"with the bootstrap: {whole:.2f} s = {whole / one:.0f} SciPy fits")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "coverage"])
    parser.add_argument("--data", help="a table with the columns N, D and loss")
    parser.add_argument("--tables", type=int, default=300)
    parser.add_argument("--resamples", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_args()
    with threadpool_limits(1):
        speed(given.data) if given.what == "speed" else coverage(given.tables, given.resamples, given.first_seed)
