"""Running a batch of trials in one process. The same code runs in-process, on local workers and on Dask."""

import os
import pickle
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import psutil
from threadpoolctl import ThreadpoolController

from slopecheck.verify.core.errors import BAD_INPUT
from slopecheck.verify.running.ambient import Ambient
from slopecheck.verify.running.store import Outputs, Trial
from slopecheck.verify.running.sweep import Sweep, TrialError

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# Experiments often seed a global generator, so a worker with several threads still runs one trial at a time.
_ONE_AT_A_TIME = threading.RLock()


@dataclass
class Batch:
    """The trials that finished, and the error that stopped the rest, if any."""

    finished: dict[Trial, Outputs] = field(default_factory=dict)
    error: Exception | None = None
    seconds: float = 0.0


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
        returned = sweep.experiment(size, seed, **sweep.arguments)
    except BAD_INPUT:
        raise
    except (Exception, SystemExit) as error:
        raise TrialError(sweep.name, size, seed, f"raised {type(error).__name__}: {error!s:.300}") from error
    try:
        return _as_outputs(returned)
    except ValueError as error:
        raise TrialError(sweep.name, size, seed, str(error)) from None


def run_batch(sweep: Sweep, trials: Sequence[Trial]) -> Batch:
    batch = Batch()
    with _ONE_AT_A_TIME, one_thread():
        start = time.perf_counter()
        try:
            for size, seed in trials:
                batch.finished[size, seed] = run_trial(sweep, size, seed)
        except (TrialError, *BAD_INPUT) as error:
            batch.error = error
        batch.seconds = time.perf_counter() - start
    return batch


@lru_cache(maxsize=1)
def _unpack(payload: bytes) -> tuple[Sweep, Ambient]:
    sweep, ambient = pickle.loads(payload)
    return sweep, ambient


def run_packed_batch(payload: bytes, trials: Sequence[Trial]) -> Batch:
    """What a worker is sent. It shares the caller's standard output, which may be carrying JSON."""
    with _ONE_AT_A_TIME, redirect_stdout(sys.stderr):
        sweep, ambient = _unpack(payload)
        ambient.apply()
        return run_batch(sweep, trials)
