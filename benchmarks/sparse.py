"""Speed and scale of the sparse experiments, each as a ratio to its baseline in the same run.

Run it on a quiet machine: python benchmarks/sparse.py
"""

import itertools
import math
import os
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from slopecheck.numerics.sparse import experiments
from slopecheck.numerics.sparse.model import SparseModel
from slopecheck.numerics.sparse.sampler import stream_entries
from slopecheck.verify import Sweep
from slopecheck.verify.running.runner import Runner

N, D, M = 256, 4096, 10_000
SEEDS = itertools.count()
Work = Callable[[], object]


def processor_time() -> float:
    """Of this process, and of the commands that it has waited for."""
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def interleaved(
    *contenders: tuple[Work, int], rounds: int = 5, clock: Callable[[], float] = processor_time
) -> list[float]:
    """The median time of one call of each. A contender is a function and how often a round calls it."""
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for (work, calls), taken in zip(contenders, times, strict=True):
            start = clock()
            for _ in range(calls):
                work()
            taken.append((clock() - start) / calls)
    return [statistics.median(taken) for taken in times]


def peak_memory(work: Work) -> int:
    """Bytes allocated at once by Python and NumPy, which hold all the arrays that could grow here."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def dense_trial() -> float:
    """Draw X and u, multiply, and solve for one teacher."""
    j = torch.arange(1, M + 1, dtype=torch.float64)
    toss, probability, amplitude = torch.rand(D, M, dtype=torch.float64), j**-2, j**-0.65
    X = torch.where(toss < probability / 2, amplitude, -amplitude).mul_(toss < probability)
    u, teacher = torch.randn(N, M, dtype=torch.float64) / math.sqrt(N), torch.randn(M, 1, dtype=torch.float64)
    student = torch.linalg.lstsq(X @ u.T, X @ teacher).solution
    return float(j**-3.3 @ (u.T @ student - teacher).square())


def student_trial(coordinates: int, seed: int | None = None) -> Work:
    model = SparseModel(1, 0.3, coordinates)
    return lambda: experiments.student_loss(D, next(SEEDS) if seed is None else seed, N=N, model=model)


def student() -> None:
    dense, fast, wider = interleaved((dense_trial, 1), (student_trial(M), 500), (student_trial(10 * M), 500))
    print(f"student trial: {fast * 1e3:.3f} ms against {dense:.2f} s dense, {dense / fast:.0f} times faster")
    usual, more = (sum(peak_memory(student_trial(size, seed)) for seed in range(20)) for size in (M, 10 * M))
    print(f"  at ten times M: {wider / fast:.2f} times the time, {more / usual:.2f} times the memory")


def sampler() -> None:
    def stream(size: int) -> Work:
        return lambda: sum(len(block.rows) for block in stream_entries(SparseModel(), size, np.random.default_rng(0)))

    small, large = interleaved((stream(10**7), 2), (stream(10**8), 1), rounds=3)
    memory = peak_memory(stream(10**8)) / 2**20
    print(f"sampler: 1e8 samples in {large:.1f} s and {memory:.0f} MB, {large / small:.1f} times the time of 1e7")


def unseen_loss() -> None:
    def trial(size: int) -> Work:
        return lambda: experiments.unseen_loss(size, next(SEEDS), model=SparseModel())

    small, large = interleaved((trial(10**8), 50), (trial(10**12), 2))
    print(f"unseen loss: D = 1e12 in {large:.2f} s, {large / small:.0f} times D = 1e8 (K is 100 times, D 10,000 times)")


def workers() -> None:
    sweep = Sweep(experiments.capacity_loss, [16, 32, 64, 128, 256], 600, {"model": SparseModel()})

    def run(count: int) -> Work:
        def whole_sweep() -> None:
            with Runner(count) as runner:
                runner.run(sweep)

        return whole_sweep

    one, two = interleaved((run(1), 1), (run(2), 1), rounds=3, clock=time.perf_counter)
    print(f"sweep: {one:.1f} s on one worker; on two, {one / two:.2f} times faster, counting their start")


def start_up() -> None:
    def command(*words: object) -> tuple[Work, int]:
        return lambda: subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL), 1

    program = Path(sys.executable).with_name("slopecheck")
    baseline, *ours = interleaved(
        command(sys.executable, "-c", "import torch"), command(program, "--help"), command(program, "list"), rounds=7
    )
    print(f"start-up: --help {ours[0] / baseline:.2f} and list {ours[1] / baseline:.2f} of importing torch")


if __name__ == "__main__":
    torch.set_num_threads(1)
    for benchmark in (student, sampler, unseen_loss, workers, start_up):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
