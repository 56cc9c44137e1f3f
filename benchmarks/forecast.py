"""How often a forecast's 99% interval holds a larger run, with its error and width, beside those of `fit`.

python benchmarks/forecast.py public       needs SLOPECHECK_TEST_DATA
python benchmarks/forecast.py kempner DIR  DIR is data/ of KempnerInstitute/loss-to-loss-notebooks
python benchmarks/forecast.py steplaw CSV  CSV is data/dense_lr_bs_loss.csv of step-law/steplaw
python benchmarks/forecast.py synthetic [FIRST SEED]
python benchmarks/forecast.py ladders [FIRST SEED]
python benchmarks/forecast.py doubts       how often `fit` doubts a true law
python benchmarks/forecast.py speed
"""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from slopecheck.verify import fit_law, forecast, read_table

Case = tuple[str, Any, Any]  # the data set, the runs that are fitted, and those that are predicted

LAWS = {1: "y = E + A/N^a", 2: "y = E + A/N^a + B/D^b"}
TABLES = 60
# None of these is among the forms that a forecast fits. n and d are sizes over the smallest.
UNFITTED: list[Callable[..., Any]] = [
    lambda n, d, a, b, e: e + 1.2 * n**-a + d**-b + 0.6 * (n * d) ** (-(a + b) / 2.5),
    lambda n, d, a, b, e: np.sqrt((1.5 * n**-a) ** 2 + (1.5 * d**-b) ** 2 + e**2),
    lambda n, d, a, b, e: e + n**-a + (d / (1 + d / 3000)) ** -b,
    lambda n, d, a, b, e: e / 2 + 3 / (1 + 0.15 * np.log(20 * n)) + d**-b,
    lambda n, d, a, b, e: e + 1.2 * n**-a * (1 + 0.3 * np.log(n)) + 2 * (d + 1) ** -b,
    lambda n, d, a, b, e: e + n**-a + d**-b + 0.08 * np.exp(-(((np.log(n * d) - 3) / 3) ** 2)),
]


def rows(path: Path, columns: dict[str, str], *where: str) -> dict[str, Any]:
    table = read_table(path, columns={name: f"`{column}`" for name, column in columns.items()}, where=where)
    return {name: table.numbers(name) for name in columns}


def by_compute(name: str, runs: dict[str, Any], tops: list[float]) -> Iterator[Case]:
    """Fit up to each compute, and predict the runs of 4 to 30 times that."""
    compute = 6 * runs["N"] * runs["D"]
    for top in tops:
        if (larger := (compute > 4 * top) & (compute <= 30 * top)).any():
            yield name, *({key: column[chosen] for key, column in runs.items()} for chosen in (compute <= top, larger))


def public() -> Iterator[Case]:
    folder = Path(os.environ["SLOPECHECK_TEST_DATA"])
    path = folder / "olmo-ladder/runs.csv"
    for task in read_table(path).names[3:]:
        yield "OLMo ladder", *(rows(path, {"N": "N", "D": "D", "y": task}, f"role={r}") for r in ("ladder", "target"))
    path, columns = folder / "translation/curves.csv", {"N": "Seen Examples", "y": "Loss"}
    for model in dict.fromkeys(read_table(path).cells("Model")):
        yield "translation", *(rows(path, columns, f"Model={model}", f"Training={flag}") for flag in (1, 0))
        parts = (rows(path, columns, f"Model={model}", f"N{side}7e7") for side in "<>")
        yield "translation, to 64M", *parts
    for dataset in ("c4_original", "rpj", "rw_original"):
        runs = rows(folder / "overtraining/runs.csv", {"N": "N", "D": "D", "y": "loss_c4_val"}, f"dataset={dataset}")
        yield from by_compute("over-training", runs, [1.3e19, 5e19, 3e20, 7e20])
    runs = rows(folder / "chinchilla-subset/runs.csv", {"N": "N", "D": "D", "y": "loss"})
    yield from by_compute("Chinchilla", runs, [1.2e19, 4e19, 1.2e20, 3.5e20, 1.2e21])


def kempner(folder: str) -> Iterator[Case]:
    sweep, large = Path(folder, "sweep.csv"), Path(folder, "extrapolation.csv")
    tuned = ["val_loss", "eval/c4_val/CrossEntropyLoss", "eval/downstream_ce_loss/hellaswag_test_ce_loss"]
    others = ["eval/starcoder_val/CrossEntropyLoss", "eval/proof_pile_2_val/CrossEntropyLoss", "olmo_suite_ce_loss"]
    for data in dict.fromkeys(read_table(sweep).cells("data")):
        for loss in tuned + others:
            columns = {"N": "params", "D": "tokens", "y": loss}
            name = "Kempner, 1e21" + ", other losses" * (loss in others)
            yield name, *(rows(path, columns, f"data={data}") for path in (sweep, large))
        columns = {"N": "params", "D": "tokens", "y": "val_loss"}
        yield "Kempner, inside", *(rows(sweep, columns, f"data={data}", c) for c in ("iso_flop<5e18", "iso_flop>4e19"))


def steplaw(path: str) -> Iterator[Case]:
    """The best learning rate and batch size of each N and D."""
    table = read_table(path, keep="lowest `smooth loss` per N, D")
    runs = {name: table.numbers(column) for name, column in {"N": "N", "D": "D", "y": "smooth loss"}.items()}
    small = runs["N"] * runs["D"] < 7e18
    yield "Step Law", *({name: column[part] for name, column in runs.items()} for part in (small, ~small))


def table(seed: int, law: Callable[..., Any]) -> tuple[dict[str, Any], dict[str, Any], float, float]:
    """Runs, four more at ten times the largest compute, that compute, and the best N for it."""
    random = np.random.default_rng(seed)
    constants = (*random.uniform(0.2, 0.5, 2), random.uniform(0.5, 2))
    count, noise = random.choice([15, 40, 100]), random.choice([0.002, 0.005, 0.015])
    n = 10 ** random.uniform(0, 1.7, count)
    d = n * 10 ** random.uniform(-0.5, 0.7, count)
    top, ratio = 10 * (n * d).max(), 10 ** random.uniform(-0.3, 0.5, 4)
    n, d = np.append(n, np.sqrt(top / ratio)), np.append(d, np.sqrt(top * ratio))
    runs = {"N": 2e7 * n, "D": 4e8 * d, "y": law(n, d, *constants) * np.exp(noise * random.standard_t(6, len(n)))}
    grid = np.geomspace(1, top, 20_000)
    best = 2e7 * grid[np.argmin(law(grid, top / grid, *constants))]
    small, large = ({name: column[part] for name, column in runs.items()} for part in (slice(-4), slice(-4, None)))
    return small, large, 6 * 8e15 * top, best


def ladder(seed: int) -> Case:
    """From 5 to 9 runs at D = 20 N, as one size or as two, and one more at ten times the compute."""
    random = np.random.default_rng(seed)
    constants = (*random.uniform(0.2, 0.5, 2), random.uniform(0.5, 2))
    sizes = ["N"] if seed % 12 < 8 else ["N", "D"]
    n = np.geomspace(1, 10 ** random.uniform(1.3, 2.3), random.integers(4 + len(sizes), 10))
    n = np.append(n, n[-1] * np.sqrt(10))
    noise = random.choice([0.002, 0.005, 0.015]) * random.standard_t(6, len(n))
    runs = {"N": 2e7 * n, "D": 4e8 * n, "y": UNFITTED[seed % len(UNFITTED)](n, n, *constants) * np.exp(noise)}
    return "ladders", *({name: runs[name][part] for name in (*sizes, "y")} for part in (slice(-1), slice(-1, None)))


def line(name: str, predictions: list[Any]) -> str:
    errors = [abs(found.error) for found in predictions if found.error is not None]
    ends = np.array([found.run_interval or (0, np.inf) for found in predictions])
    widths = np.ptp(ends, axis=1) / 2 / [found.measured for found in predictions]
    held = sum(bool(found.held) for found in predictions)
    return f"{name:30} held {held:3} of {len(predictions):3}  error {np.median(errors):6.1%}  ±{np.median(widths):.1%}"


def score(cases: Iterator[Case]) -> None:
    found: dict[str, dict[str, list[Any]]] = {"forecast": defaultdict(list), "fit": defaultdict(list)}
    for name, small, large in cases:
        sizes = [size for size in small if size != "y"]
        found["forecast"][name] += forecast(small, "y", sizes, predict=large).predictions
        found["fit"][name] += fit_law(small, LAWS[len(sizes)], predict=large, resamples=400).predictions
    for method, sets in found.items():
        every = [each for predictions in sets.values() for each in predictions]
        print(method, *(line(*pair) for pair in [*sets.items(), ("all", every)]), sep="\n  ")


def synthetic(first: str = "0") -> None:
    tables = [table(seed, UNFITTED[seed % len(UNFITTED)]) for seed in range(int(first), int(first) + TABLES)]
    score(("synthetic", small, large) for small, large, _, _ in tables)
    found = [(forecast(small, "y", ["N", "D"], budgets=[budget]).optima, best) for small, _, budget, best in tables]
    sizes = [(optima[0].sizes["N"], best) for optima, best in found if optima and optima[0].sizes["N"].interval]
    held = sum(size.interval[0] <= best <= size.interval[1] for size, best in sizes)
    error = np.exp(np.median([abs(np.log(size.value / best)) for size, best in sizes]))
    width = np.median([size.interval[1] / size.value for size, _ in sizes])
    print(f"N*: an interval in {len(sizes)} of {TABLES}, held {held}, off by a factor of {error:.2f}, ×÷ {width:.2f}")


def doubts() -> None:
    fits = []
    for seed in range(200):
        small, large, _, _ = table(seed, lambda n, d, a, b, e: e + n**-a + d**-b)
        fits.append(fit_law(small, LAWS[2], predict=large, resamples=0))
    for words in ("wrong form", "fails its back-tests"):
        print(f"{words}: {sum(any(words in text for text in fit.warnings) for fit in fits)} of {len(fits)} true laws")


def speed() -> None:
    random = np.random.default_rng(0)
    n, d = 10 ** random.uniform(7, 10, 240), 10 ** random.uniform(9, 12, 240)
    runs = {"N": n, "D": d, "y": (1.7 + 400 / n**0.34 + 410 / d**0.28) * np.exp(random.normal(0, 0.01, 240))}
    at = [{"N": 7e10, "D": 1.4e12}]
    calls: dict[str, Callable[[], Any]] = {
        "fit": lambda: fit_law(runs, LAWS[2]),
        "forecast": lambda: forecast(runs, "y", ["N", "D"], predict=at),
        "forecast with a budget": lambda: forecast(runs, "y", ["N", "D"], predict=at, budgets=[1e24]),
    }
    times = defaultdict(list)
    for name, call in [*calls.items()] * 3:
        start = time.process_time()
        call()
        times[name].append(time.process_time() - start)
    for name, each in times.items():
        print(f"{name:24} {min(each):.2f} s, {min(each) / min(times['fit']):.1f} times fit")


if __name__ == "__main__":
    modes: dict[str, Callable[..., None]] = {"synthetic": synthetic, "doubts": doubts, "speed": speed}
    modes |= {"public": lambda: score(public()), "kempner": lambda folder: score(kempner(folder))}
    modes["steplaw"] = lambda path: score(steplaw(path))
    modes["ladders"] = lambda first="0": score(map(ladder, range(int(first), int(first) + 2 * TABLES)))
    if len(sys.argv) < 2 or sys.argv[1] not in modes:
        sys.exit(__doc__)
    modes[sys.argv[1]](*sys.argv[2:])
