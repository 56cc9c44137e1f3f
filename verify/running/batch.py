"""Running a batch of trials in one process. The same code runs in-process, on local workers and on Dask."""

import faulthandler
import os
import pickle
import platform
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager, redirect_stdout
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import psutil
from threadpoolctl import ThreadpoolController

from slopecheck.verify.core.errors import BAD_INPUT
from slopecheck.verify.running.ambient import Ambient
from slopecheck.verify.running.store import Outputs
from slopecheck.verify.running.sweep import Sweep, Trial, TrialError
from slopecheck.verify.running.watch import Watch, show_seconds

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
BATCH_SECONDS = 0.5  # long enough to hide the cost of sending and storing, short enough to lose little to a kill
STANDARD_ERROR = 2
GRACE_SECONDS = 5.0  # for a worker to report a trial that is past its limit, before it ends itself
# Experiments often seed a global generator, so a worker with several threads still runs one trial at a time.
_ONE_AT_A_TIME = threading.RLock()


@dataclass
class Batch:
    """The trials that finished, and the error that stopped the rest, if any."""

    finished: dict[Trial, Outputs] = field(default_factory=dict)
    error: Exception | None = None
    seconds: float = 0.0


class Queue:
    """Trials still to run, cut into batches by how long the last ones took. The largest go first."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self._waiting = deque(sorted(trials, key=lambda trial: -trial[0]))
        self._batch_size = 1

    def __len__(self) -> int:
        return len(self._waiting)

    def take(self, workers: int = 1) -> list[Trial]:
        count = min(self._batch_size, max(1, len(self._waiting) // (2 * workers - 1)))
        return [self._waiting.popleft() for _ in range(count)]

    def clear(self) -> None:
        self._waiting.clear()

    def learn(self, batch: Batch) -> None:
        done = len(batch.finished)
        self._batch_size = max(1, min(4 * done, int(done * BATCH_SECONDS / max(batch.seconds, 1e-6))))


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> Any:
    """Finding the pools takes milliseconds, so look again only after an import."""
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums depend on how threads split them, so every trial gets one thread, wherever it runs."""
    before = {name: os.environ.get(name) for name in THREAD_VARIABLES}
    torch = sys.modules.get("torch")
    torch_threads = torch.get_num_threads() if torch else int(before["OMP_NUM_THREADS"] or psutil.cpu_count(False) or 1)
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))  # for libraries that the trial itself imports
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            if torch:
                torch.set_num_threads(1)
            yield
    finally:
        for name, value in before.items():
            del os.environ[name]
            if value is not None:
                os.environ[name] = value
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(torch_threads)


def _as_outputs(returned: Any) -> Outputs:
    """Floats and lists of floats, or a ValueError that says what came instead."""
    named = returned if isinstance(returned, Mapping) else {"value": returned}
    outputs = {}
    for name, value in named.items():
        try:
            if value is None or isinstance(value, str | bytes):
                raise TypeError
            array = np.asarray(value.tolist() if hasattr(value, "tolist") else value, dtype=float)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"returned {value!r:.40}, which is not a real number") from None
        if not np.isfinite(array).all():
            raise ValueError("returned " + ("NaN" if np.isnan(array).any() else "infinity"))
        outputs[str(name)] = array.tolist()
    return outputs


def run_trial(sweep: Sweep, size: float, seed: int) -> Outputs:
    try:
        with chdir(os.curdir):  # and so back again, wherever the experiment goes
            returned = sweep.experiment(size, seed, **sweep.arguments)
    except BAD_INPUT:
        raise
    except (Exception, SystemExit) as error:
        raise TrialError(sweep.name, size, seed, f"raised {type(error).__name__}: {error!s:.300}") from error
    try:
        return _as_outputs(returned)
    except ValueError as error:
        raise TrialError(sweep.name, size, seed, str(error)) from None


def _run_into(batch: Batch, sweep: Sweep, trials: Sequence[Trial], begin: Callable[[Trial], None]) -> None:
    with _ONE_AT_A_TIME, one_thread():
        start = time.perf_counter()
        try:
            for trial in trials:
                begin(trial)
                batch.finished[trial] = run_trial(sweep, *trial)
        except (TrialError, *BAD_INPUT) as error:
            batch.error = error
        batch.seconds = time.perf_counter() - start


def run_batch(sweep: Sweep, trials: Sequence[Trial]) -> Batch:
    batch, watch = Batch(), Watch(sweep.name)
    with watch.in_background():
        _run_into(batch, sweep, trials, watch.begin)
    return batch


def _run_limited(sweep: Sweep, trials: Sequence[Trial], limit: float, may_exit: bool) -> Batch:
    """Only the end of its process stops a trial for sure. faulthandler's timer needs no turn at the interpreter."""
    batch, watch = Batch(), Watch(sweep.name)

    def begin(trial: Trial) -> None:
        watch.begin(trial)
        if may_exit:
            faulthandler.dump_traceback_later(limit + GRACE_SECONDS, file=STANDARD_ERROR, exit=True)

    def work() -> None:
        with _ONE_AT_A_TIME, redirect_stdout(sys.stderr):
            _run_into(batch, sweep, trials, begin)
            if may_exit:
                faulthandler.cancel_dump_traceback_later()

    if overran := watch.run_within(limit, work):
        problem = f"ran past the limit of {show_seconds(limit)} (--trial-limit)"
        return Batch(dict(batch.finished), TrialError(sweep.name, *overran, problem))
    return batch


def _this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


@dataclass(frozen=True)
class Job:
    """What a worker is sent, beside the trials."""

    sweep: Sweep
    limit: float | None
    ambient: Ambient = field(default_factory=Ambient.current)
    caller: tuple[str, int] = field(default_factory=_this_process)  # a Dask worker may be a thread of it


@lru_cache(maxsize=1)
def _unpack(payload: bytes) -> Job:
    job: Job = pickle.loads(payload)
    return job


def run_packed_batch(payload: bytes, trials: Sequence[Trial]) -> Batch:
    """A worker shares the caller's standard output, which may be carrying JSON."""
    with _ONE_AT_A_TIME, redirect_stdout(sys.stderr):
        job = _unpack(payload)
        job.ambient.apply()
        if job.limit is None:
            return run_batch(job.sweep, trials)
    return _run_limited(job.sweep, trials, job.limit, may_exit=job.caller != _this_process())
