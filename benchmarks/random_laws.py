"""Derive random formulas, and hold each printed law against a value that shares no code with slopecheck.

    python benchmarks/random_laws.py 0 500 --log laws.jsonl

Some parameters of each formula are set and the others stay symbolic. Every regime that a point of a grid of quarters
falls in is tried at one such point, borders included. With a log, a run goes on where the last one stopped.
"""

import argparse
import itertools
import json
import random
import statistics
import time
from collections import Counter
from functools import cache
from pathlib import Path

import mpmath
import numpy as np
import sympy
from random_formulas import sample
from scipy import optimize

from slopecheck.theory import derive

LOG_SIZES = (400, 1600)
ROOT = sympy.Function("Root")
# mpmath's own erfc overflows past 1e150, and its exp takes for ever over exp(-e^300).
_CLIPPED = {"erfc": lambda x: mpmath.erfc(min(x, 1e50)), "exp": lambda x: mpmath.exp(x if x.real > -1e9 else -1e9)}
FUNCTIONS = [_CLIPPED, "mpmath"]


@cache
def _root(expression, variable):
    @cache
    def sign(v):
        with mpmath.workdps(8):  # An integral inside it is slow to reach more digits than are needed.
            return float(mpmath.atan(function(mpmath.exp(v))))

    function = sympy.lambdify(variable, expression, FUNCTIONS)
    reach = next(reach for reach in (1, 4, 60) if sign(-reach) * sign(reach) < 0)
    return sympy.exp(optimize.brentq(sign, -reach, reach, xtol=1e-7))


def _integral(body, limits):
    x, low, high = limits
    function = sympy.lambdify(x, body, FUNCTIONS)
    start, stop = (-300 if low == 0 else float(mpmath.log(float(low)))), min(300, float(mpmath.log(float(high))))
    cuts = [start, *(cut for cut in (-64, -16, -4, -2, -1, 0, 1, 2, 4, 16, 64) if start < cut < stop), stop]
    return sympy.Float(mpmath.quad(lambda v: function(mpmath.exp(v)) * mpmath.exp(v), cuts))


def _sum(body, limits):
    """A Fourier series, a sum over all integers that falls exponentially both ways, or one that falls as a power."""
    k, low, high = limits
    function = sympy.lambdify(k, body, FUNCTIONS)
    if body.has(sympy.re) or low.is_infinite:
        return sympy.Float(mpmath.fsum(function(mpmath.mpf(j)) for j in range(-150 if low.is_infinite else low, 150)))
    return sympy.Float(mpmath.fsum(function(mpmath.mpf(j)) for j in range(low, 200))) + _integral(
        body, (k, 199.5, high)
    )


def log_of_law(law, point, log_size):
    """By mpmath's quadrature and plain addition, since SymPy's own values of sums are not to be trusted."""

    def number(part):
        if isinstance(part, sympy.Piecewise):
            return number(next(value for value, when in part.args if when.xreplace(values) == sympy.true))
        if isinstance(part, sympy.Sum | sympy.Integral):
            work = _sum if isinstance(part, sympy.Sum) else _integral
            body = part.function.xreplace({root: number(root) for root in part.function.atoms(ROOT)})
            return work(body.xreplace(values), [number(end) for end in part.limits[0]])
        if part.func == ROOT:
            return _root(part.args[0].xreplace(values), part.args[1])
        return part.func(*map(number, part.args)) if part.args else values.get(part, part)

    values = {sympy.Symbol(name): sympy.Rational(x) for name, x in point.items()}
    values[sympy.Symbol("n")] = sympy.exp(sympy.Float(log_size, 30))
    return float(mpmath.log(number(law).evalf(15)))


def is_right(misses):
    """The misses are in the logarithm. A law with logarithms is approached slowly, but it is approached."""
    return abs(misses[-1]) < 2e-3 or (abs(misses[-1]) < 0.1 and abs(misses[-1]) < 0.4 * abs(misses[-2]))


def trial(seed):
    drawn, rng = sample(seed), random.Random(f"points {seed}")
    fixed = {name: rng.choice(values) for name, values in drawn.choices.items() if rng.random() < 0.4}
    start = time.process_time()
    laws = derive(drawn.formula, "n -> oo", assume=drawn.assume, along=drawn.along, values=fixed)
    seconds = time.process_time() - start
    grid = [dict(zip(drawn.choices, row, strict=True)) for row in itertools.product(*drawn.choices.values())]
    grid = [point for point in grid if fixed.items() <= point.items()]
    rng.shuffle(grid)
    tried = {id(regime): (regime, point) for point in grid[:80] if (regime := laws.at(point))}
    wrong = []
    for regime, point in tried.values():
        floats = {name: float(x) for name, x in point.items()}
        with np.errstate(all="ignore"):
            misses = [drawn.log_value(size, **floats) - log_of_law(regime.leading, point, size) for size in LOG_SIZES]
        if not is_right(misses):
            wrong.append({"law": str(regime.leading), "at": floats, "misses": misses})
    undecided = [f"{part.when}: {part.reason}" for part in laws.undecided]
    record = {
        "seed": seed,
        "family": drawn.family,
        "formula": drawn.formula,
        "set": {k: str(x) for k, x in fixed.items()},
    }
    return record | {
        "seconds": seconds,
        "regimes": len(laws.regimes),
        "tried": len(tried),
        "wrong": wrong,
        "undecided": undecided,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument("--log", type=Path)
    arguments = parser.parse_args()
    lines = arguments.log.read_text().splitlines() if arguments.log and arguments.log.exists() else []
    done = {record["seed"]: record for record in map(json.loads, lines)}
    records = []
    for seed in range(arguments.first, arguments.stop):
        records.append(done.get(seed) or trial(seed))
        if arguments.log and seed not in done:
            with arguments.log.open("a") as file:
                print(json.dumps(records[-1]), file=file)
        if records[-1]["wrong"] or records[-1]["undecided"]:
            print(json.dumps(records[-1]), flush=True)
    counts, derived = Counter(r["family"] for r in records), Counter(r["family"] for r in records if not r["undecided"])
    for family, count in counts.most_common():
        print(f"{family:22} {derived[family]:4} of {count:4} derived in every regime")
    seconds = [record["seconds"] for record in records]
    times = f"median {statistics.median(seconds):.2f} s, most {max(seconds):.1f} s"
    print(f"{derived.total()} of {len(records)} derived; {times}")
    print(f"{sum(len(r['wrong']) for r in records)} wrong laws in {sum(r['tried'] for r in records)} regimes tried")


if __name__ == "__main__":
    main()
