"""Running the trials of a sweep that the store lacks, in batches, on whichever workers there are."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.running.ambient import Ambient
from slopecheck.verify.running.batch import Batch, run_batch, run_packed_batch
from slopecheck.verify.running.fingerprint import Fingerprint
from slopecheck.verify.running.store import Outputs, Trial, TrialStore
from slopecheck.verify.running.sweep import Sweep, TrialError, Trials
from slopecheck.verify.running.workers import Workers, dask_workers, local_workers, pack, usable_cores

BATCH_SECONDS = 0.1  # long enough to hide the cost of sending and storing, short enough to lose nothing to a kill
WARM_UP_SECONDS = 1.0  # a run shorter than this is over before workers could start
MAX_WORKERS = 1024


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

    def learn(self, batch: Batch) -> None:
        done = len(batch.finished)
        self._batch_size = max(1, min(4 * done, int(done * BATCH_SECONDS / max(batch.seconds, 1e-6))))


class Runner:
    """Runs sweeps, and gives the same numbers however it runs them. Use it in a `with` block.

    `workers` is the number of local processes; None means one a core, started once the work proves long enough.
    `store` is a SQLite file of finished trials. `scheduler` is the address of a Dask scheduler.
    """

    def __init__(self, workers: int | None = 1, store: Path | str | None = None, scheduler: str | None = None) -> None:
        if workers is not None and not 1 <= workers <= MAX_WORKERS:
            raise InputError(f"workers is {workers}: use from 1 to {MAX_WORKERS}")
        self._count = workers or usable_cores()
        self._warm_up = WARM_UP_SECONDS if workers is None and scheduler is None else 0.0
        self._scheduler = scheduler
        self._workers: Workers | None = None
        self._worker_scope = ExitStack()
        self._store = None if store is None else TrialStore(Path(store))
        self._remembered: dict[str, dict[Trial, Outputs]] = {}  # so that claims share a sweep with no store too

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop_workers()
        if self._store:
            self._store.close()

    def _stop_workers(self) -> None:
        self._workers = None
        self._worker_scope.close()

    def run(self, sweep: Sweep, seed: int = 0, advance: Callable[[int], None] = lambda trials: None) -> Trials:
        """All the sweep's trials. `advance` is told how many more have finished."""
        design = list(sweep.design(seed))
        try:
            arguments = dict(sorted(sweep.arguments.items()))
            fingerprint = Fingerprint((sweep.experiment, arguments, *Ambient.current().changes().items()))
        except RecursionError as error:
            raise InputError(
                f"{sweep.name!r} holds objects nested too deeply: build them inside the experiment"
            ) from error
        known = self._remembered.setdefault(fingerprint.digest, {})
        if self._store:
            known |= self._store.load(fingerprint.digest, design)
        queue = Queue([trial for trial in dict.fromkeys(design) if trial not in known])
        advance(len(design) - len(queue))
        for batch in self._batches(sweep, fingerprint, queue):
            known |= batch.finished
            if self._store:
                self._store.save(fingerprint.digest, batch.finished)
            advance(len(batch.finished))
            if batch.error:
                self._stop_workers()
                raise batch.error
            queue.learn(batch)
        return _collect(sweep, design, known)

    def _batches(self, sweep: Sweep, fingerprint: Fingerprint, queue: Queue) -> Iterator[Batch]:
        payload = self._payload(sweep, fingerprint) if queue else None
        while queue and (payload is None or self._warm_up > 0):
            batch = run_batch(sweep, queue.take())
            self._warm_up -= batch.seconds
            yield batch
        if queue and payload:
            yield from self._on_workers(sweep, payload, queue)

    def _payload(self, sweep: Sweep, fingerprint: Fingerprint) -> bytes | None:
        """What workers are sent, or None if the sweep is to run in this process."""
        if self._count == 1 and not self._scheduler:
            return None
        try:
            return pack(sweep, fingerprint.local_modules)
        except (pickle.PicklingError, TypeError, ValueError, RuntimeError) as error:
            if self._scheduler:
                problem = f"{sweep.name!r} cannot be sent to the cluster ({error})"
                raise InputError(f"{problem}: create that object inside the experiment") from error
            return None

    def _on_workers(self, sweep: Sweep, payload: bytes, queue: Queue) -> Iterator[Batch]:
        if self._workers is None:
            start = dask_workers(self._scheduler) if self._scheduler else local_workers(self._count)
            self._workers = self._worker_scope.enter_context(start)
        workers = self._workers
        running: dict[Future[Batch], list[Trial]] = {}
        while queue or running:
            while queue and len(running) < 2 * workers.count:
                trials = queue.take(workers.count)
                running[workers.executor.submit(run_packed_batch, payload, trials)] = trials
            done = wait(running, return_when=FIRST_COMPLETED).done
            # Store what finished before reporting what did not.
            for future in sorted((future for future in running if future in done), key=_failed):
                size, seed = running.pop(future)[0]
                if error := future.exception():
                    cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]:.200}"
                    problem = f"or one beside it lost its worker ({cause}); --workers 1 runs it in this process"
                    yield Batch(error=TrialError(sweep.name, size, seed, problem))
                else:
                    yield future.result()


def _failed(future: Future[Batch]) -> bool:
    return future.exception() is not None or future.result().error is not None


def _collect(sweep: Sweep, design: Sequence[Trial], known: dict[Trial, Outputs]) -> Trials:
    def layout(trial: Trial) -> dict[str, tuple[int, ...]]:
        return {name: np.shape(value) for name, value in known[trial].items()}

    first = layout(design[0])
    for trial in design:
        if layout(trial) != first:
            raise TrialError(sweep.name, *trial, f"returned outputs of shapes {layout(trial)}, and the first {first}")
    sizes, seeds = zip(*design, strict=True)
    outputs = {name: np.array([known[trial][name] for trial in design]) for name in first}
    return Trials(np.array(sizes, dtype=float), np.array(seeds), outputs)
