"""Where batches run: local processes, or a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType

import cloudpickle
import loky

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.running.ambient import Ambient
from slopecheck.verify.running.batch import THREAD_VARIABLES
from slopecheck.verify.running.sweep import Sweep

CONNECT_SECONDS = 10
CLUSTER_WIDTH = 64  # batches in flight at least, since a cluster's workers may still be in the queue


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int


def usable_cores() -> int:
    """Counts what a batch system or a container allows, not what the machine has."""
    return int(loky.cpu_count())


def pack(sweep: Sweep, local_modules: Iterable[ModuleType]) -> bytes:
    """The sweep with the user's own modules inside it, so that a worker needs no copy of their files."""
    registered = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in local_modules if module.__name__ not in registered]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps((sweep, Ambient.current())))
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def _serve_only(parent: int) -> None:
    """Leave Ctrl-C to the parent, and stop when it is gone, even by kill -9."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def local_workers(count: int) -> Iterator[Workers]:
    environment = dict.fromkeys(THREAD_VARIABLES, "1")
    executor = loky.ProcessPoolExecutor(count, initializer=_serve_only, initargs=(os.getpid(),), env=environment)
    try:
        yield Workers(executor, count)
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def dask_workers(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: install slopecheck with its extra, as '.[dask]'") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address!r} ({error}): start one, or mend the address"
        ) from error
    with client:
        yield Workers(client.get_executor(pure=False), max(CLUSTER_WIDTH, len(client.nthreads())))
