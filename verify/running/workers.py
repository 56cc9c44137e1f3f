"""Where batches run: local processes, or a Dask cluster."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import loky

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.running.batch import Job
from slopecheck.verify.running.local import local_executor
from slopecheck.verify.running.watch import PATIENCE, say, show_seconds

CONNECT_SECONDS = 10
RESUMES = "With a store, the same command resumes"
ABANDONED_SECONDS = 900.0  # for which a cluster that has lost all its workers is waited for
CLUSTER_WIDTH = 64  # batches in flight at least, since a cluster's workers may still be in the queue


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int
    look_in: Callable[[], None] = lambda: None  # called every few seconds while batches are out


def lost(future: Future[Any]) -> BaseException | None:
    return CancelledError("its task was cancelled") if future.cancelled() else future.exception()


def usable_cores() -> int:
    """Counts what a batch system or a container allows, not what the machine has."""
    return int(loky.cpu_count())


def pack(job: Job, local_modules: Iterable[ModuleType]) -> bytes:
    """The job with the user's own modules inside it, so that a worker needs no copy of their files."""
    registered = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in local_modules if module.__name__ not in registered]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(job))
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


@contextmanager
def local_workers(count: int) -> Iterator[Workers]:
    executor = local_executor(count)
    try:
        yield Workers(executor, count)
    finally:
        executor.shutdown(kill_workers=True)


class _ClusterExecutor(Executor):
    """Dask's own executor fails a task whose worker ends just as its result arrives, as one does at its walltime."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        task = self._client.submit(function, *arguments, pure=False, **options)

        async def outcome() -> Any:
            return await task

        return asyncio.run_coroutine_threadsafe(outcome(), self._client.loop.asyncio_loop)


class _Roll:
    """Says when a cluster has no workers. Jobs may be queued for hours, but one that had some has likely ended."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._had_workers, self._last_seen, self._patience = False, time.monotonic(), PATIENCE

    def call(self) -> None:
        try:
            if self._client.nthreads():
                self._had_workers, self._last_seen, self._patience = True, time.monotonic(), PATIENCE
                return
        except (OSError, RuntimeError, AttributeError) as error:  # a client that has closed has no scheduler
            raise InputError(f"the Dask scheduler at {self._address!r} is gone: start it again. {RESUMES}") from error
        waited = time.monotonic() - self._last_seen
        problem = f"the cluster at {self._address!r} has had no workers for {show_seconds(waited)}"
        if waited > self._patience:
            self._patience = 3 * waited
            cause = "They may have reached their walltime" if self._had_workers else "Their jobs may still be queued"
            say(f"Waiting, since {problem}. {cause}.")
        if self._had_workers and waited > ABANDONED_SECONDS:
            raise InputError(f"{problem}, as when all have reached their walltime: start more. {RESUMES}")


def _security(address: str, credentials: Path | None) -> Any:
    """None leaves it to Dask's own configuration."""
    from distributed.security import Security

    if credentials is None:
        return None
    if not address.startswith("tls://"):
        raise InputError(f"--tls is given, but {address!r} would not use it: give the scheduler's tls:// address")
    file = str(credentials)
    security = Security(tls_ca_file=file, tls_client_cert=file, require_encryption=True)
    try:
        security.get_connection_args("client")
    except OSError as error:
        raise InputError(
            f"--tls {file} cannot be used ({error}): give a PEM file with a key and its certificate"
        ) from None
    return security


@contextmanager
def dask_workers(address: str, credentials: Path | None = None) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: install slopecheck with its extra, as '.[dask]'") from error
    security = _security(address, credentials)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, security=security, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        fix = "give --tls its credentials" if address.startswith("tls://") else "start one"
        raise InputError(
            f"no Dask scheduler answers at {address!r} ({error!s:.200}): {fix}, or mend the address"
        ) from error
    with client:
        roll = _Roll(client, address)
        roll.call()
        yield Workers(_ClusterExecutor(client), max(CLUSTER_WIDTH, len(client.nthreads())), roll.call)
