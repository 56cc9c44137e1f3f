"""Running the trials of a sweep that the store lacks, in batches, on whichever workers there are."""

import pickle
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.running.ahead import Ahead
from slopecheck.verify.running.ambient import Ambient
from slopecheck.verify.running.batch import Batch, Job, Queue, run_batch, run_packed_batch
from slopecheck.verify.running.fingerprint import Fingerprint
from slopecheck.verify.running.recheck import agree, spot_checks
from slopecheck.verify.running.store import MemoryStore, Outputs, TrialStore, on_a_network
from slopecheck.verify.running.sweep import Sweep, Trial, TrialError, Trials
from slopecheck.verify.running.watch import say
from slopecheck.verify.running.workers import Workers, dask_workers, local_workers, lost, pack, usable_cores

WARM_UP_SECONDS = 1.0  # a run shorter than this is over before workers could start
LOOK_IN_SECONDS = 2.0
LONGEST_LIMIT = 366 * 86_400
WORTH_WORKERS_SECONDS = 3.0  # the same for symbolic work, whose workers must first import SymPy
MAX_WORKERS = 1024

Result = TypeVar("Result")


class Runner:
    """Runs sweeps, and gives the same numbers however it runs them. Use it in a `with` block.

    `workers` is the number of local processes; None means one a core, started once the work proves long enough.
    `store` is a SQLite file of finished trials, some of which are run again before the rest are trusted, unless
    `recheck` is off. `scheduler` is the address of a Dask scheduler, and `tls` a PEM file of credentials for it.
    `trial_limit` is the most seconds that a trial may take.
    """

    def __init__(
        self,
        workers: int | None = 1,
        store: Path | str | None = None,
        scheduler: str | None = None,
        *,
        tls: Path | str | None = None,
        trial_limit: float | None = None,
        recheck: bool = True,
    ) -> None:
        if workers is not None and not 1 <= workers <= MAX_WORKERS:
            raise InputError(f"workers is {workers}: use from 1 to {MAX_WORKERS}")
        if trial_limit is not None and not 0 < trial_limit <= LONGEST_LIMIT:
            raise InputError(f"the limit for a trial is {trial_limit:g} s: give a positive one, of at most a year")
        if tls and not scheduler:
            raise InputError("--tls is for a Dask scheduler: give --scheduler too")
        self._count = workers or usable_cores()
        self._needs_workers = bool(scheduler or trial_limit)
        self._warm_up = WARM_UP_SECONDS if workers is None and not self._needs_workers else 0.0
        self._scheduler, self._tls = scheduler, None if tls is None else Path(tls).absolute()
        self._limit, self._recheck = trial_limit, recheck
        self._workers: Workers | None = None
        self._worker_scope = ExitStack()
        self._store = MemoryStore() if store is None else TrialStore(Path(store).absolute())
        self._trusted: dict[str, dict[Trial, Outputs]] | None = None
        self._ahead, self._opened = Ahead(self._store.save), time.process_time()
        self._tally: Counter[str] = Counter()
        if store is not None and on_a_network(Path(store)):
            say(f"The store {store} is on a network file system, where locks often fail: let no other run use it.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop_workers()
        self._store.close()
        stored, checked, fresh = (self._tally[name] for name in ("stored", "checked", "fresh"))
        if isinstance(self._store, TrialStore) and stored + checked + fresh and not any(exception):
            check = f", and {checked:,} more were run again to check them" if checked else ", unchecked" * bool(stored)
            say(f"{stored:,} of {stored + checked + fresh:,} trials came from the store{check}.")

    @contextmanager
    def one_run(self) -> Iterator[None]:
        """Inside, nothing that experiments read is taken to change, so claims share trials with no second check."""
        if self._trusted is not None:
            yield
            return
        self._trusted = {}
        try:
            yield
        finally:
            if self._ahead.is_running:
                self._stop_workers()
            self._ahead.pause()
            self._trusted, self._ahead = None, Ahead(self._store.save)

    def _stop_workers(self) -> None:
        self._ahead.pause(abandon=True)
        self._workers, self._ahead.lost_workers = None, False
        self._worker_scope.close()

    def run(self, sweep: Sweep, seed: int = 0, advance: Callable[[int], None] = lambda trials: None) -> Trials:
        """All the sweep's trials. `advance` is told how many more have finished."""
        return self.run_all([sweep], seed, advance)[0]

    def run_all(
        self, sweeps: Sequence[Sweep], seed: int = 0, advance: Callable[[int], None] = lambda trials: None
    ) -> list[Trials]:
        """As `run`, with no pause for the workers between one sweep and the next."""
        with self.one_run():
            keyed = list(_with_fingerprints(sweeps))
            if len(keyed) > 1:
                self._queue_ahead(keyed, seed)
            return [self._run(sweep, fingerprint, seed, advance) for sweep, fingerprint in keyed]

    def expect(self, sweeps: Sequence[Sweep], seed: int = 0) -> None:
        """Inside `one_run`, let local workers start on sweeps that will be run later."""
        if self._count > 1 and self._trusted is not None:
            self._queue_ahead(_with_fingerprints(sweeps), seed)
            if self._ahead and time.process_time() > self._opened + WORTH_WORKERS_SECONDS:
                self._warm_up = 0.0
            self._go_ahead()

    def _queue_ahead(self, keyed: Iterable[tuple[Sweep, Fingerprint]], seed: int) -> None:
        """Not those with stored trials, which must be checked first, nor where a failure would be slow to repeat."""
        for sweep, fingerprint in keyed if self._count > 1 and not self._needs_workers else ():
            asked = self._ahead.asked.get(fingerprint.digest)
            if asked is None and self._store.has(fingerprint.digest):
                continue
            trials = [trial for trial in dict.fromkeys(sweep.design(seed)) if trial not in (asked or ())]
            if trials and (payload := self._payload(sweep, fingerprint)):
                self._ahead.add(fingerprint.digest, payload, trials)

    def _go_ahead(self) -> None:
        if self._ahead.lost_workers:
            self._stop_workers()
        if self._ahead and self._warm_up <= 0:
            self._ahead.start(self._started())

    def _to_ourselves(self) -> Workers:
        """The workers with no other work, so that a lost one is blamed on the right sweep."""
        self._ahead.pause()
        if self._ahead.lost_workers:
            self._stop_workers()
        return self._started()

    def _run(self, sweep: Sweep, fingerprint: Fingerprint, seed: int, advance: Callable[[int], None]) -> Trials:
        assert self._trusted is not None, "it is called inside one_run"
        design, known = list(sweep.design(seed)), self._trusted.setdefault(fingerprint.digest, {})
        awaited = set(design) - known.keys()
        advance(len(design) - len(awaited))
        self._go_ahead()
        for digest, finished in self._ahead.arrivals(fingerprint.digest if awaited else None):
            self._trusted.setdefault(digest, {}).update(finished)
            self._tally.update(fresh=len(finished))
            if digest == fingerprint.digest:
                advance(len(awaited.intersection(finished)))
        if awaited - known.keys():
            self._ahead.drop(fingerprint.digest)
        wanted = [trial for trial in dict.fromkeys(design) if trial not in known]
        payload = cache(partial(self._payload, sweep, fingerprint))

        def run_some(trials: Sequence[Trial]) -> Iterator[dict[Trial, Outputs]]:
            for finished in self._finished(sweep, Queue(trials), payload):
                known.update(finished)
                advance(len(finished))
                yield finished

        key, stored = self._reusable(sweep.name, fingerprint.digest, wanted, known, run_some)
        reused = {trial: outputs for trial, outputs in stored.items() if trial not in known}
        checked, missing = len(stored) - len(reused), len(wanted) - len(stored)
        self._store.save(key, {trial: known[trial] for trial in wanted if trial in known and trial not in stored})
        known.update(reused)
        advance(len(reused))
        for finished in run_some([trial for trial in wanted if trial not in known]):
            self._store.save(key, finished)
        self._tally.update(stored=len(reused), checked=checked, fresh=missing)
        return _collect(sweep, design, known)

    def _reusable(
        self,
        name: str,
        digest: str,
        wanted: Sequence[Trial],
        fresh: Mapping[Trial, Outputs],
        run_some: Callable[[Sequence[Trial]], Iterator[object]],
    ) -> tuple[str, dict[Trial, Outputs]]:
        """The key under which the store has what the experiment gives now, and those trials.

        Trials that no longer come out the same are left where they are, and new ones go under the next key. So none is
        lost, and changing a file back finds the old ones again.
        """
        keys = [digest]
        while self._store.has(following := f"{digest}/{len(keys)}"):
            keys.append(following)
        stale = 0
        for key in reversed(keys):
            stored = self._store.load(key, wanted)
            checks = spot_checks(stored) if self._recheck else []
            deque(run_some([trial for trial in checks if trial not in fresh]), maxlen=0)
            if stored and all(agree(stored[trial], fresh[trial]) for trial in stored if trial in fresh):
                return key, stored
            stale = stale or len(stored)
        if stale:
            say(
                f"The {stale:,} stored trials of {name!r} are not used, since some come out differently now. What the "
                "experiment reads has changed, or it takes randomness from outside its seed."
            )
        return following if stale else keys[-1], {}

    def _finished(
        self, sweep: Sweep, queue: Queue, payload: Callable[[], bytes | None]
    ) -> Iterator[dict[Trial, Outputs]]:
        """The trials of each batch as it ends. An error is raised after those that finished before it."""
        for batch in self._batches(sweep, payload() if queue else None, queue):
            yield batch.finished
            if batch.error:
                self._stop_workers()
                raise batch.error
            queue.learn(batch)

    def _batches(self, sweep: Sweep, payload: bytes | None, queue: Queue) -> Iterator[Batch]:
        while queue and (payload is None or self._warm_up > 0):
            batch = run_batch(sweep, queue.take())
            self._warm_up -= batch.seconds
            yield batch
        if queue and payload:
            yield from self._on_workers(sweep, payload, queue)

    def _payload(self, sweep: Sweep, fingerprint: Fingerprint) -> bytes | None:
        """What workers are sent, or None if the sweep is to run in this process."""
        if self._count == 1 and not self._needs_workers:
            return None
        try:
            return pack(Job(sweep, self._limit), fingerprint.local_modules)
        except (pickle.PicklingError, TypeError, ValueError, RuntimeError) as error:
            if self._needs_workers:
                where = "the cluster" if self._scheduler else "a worker, which --trial-limit needs"
                problem = f"{sweep.name!r} cannot be sent to {where} ({error})"
                raise InputError(f"{problem}: create that object inside the experiment") from error
            return None

    def _started(self) -> Workers:
        if self._workers is None:
            start = dask_workers(self._scheduler, self._tls) if self._scheduler else local_workers(self._count)
            self._workers = self._worker_scope.enter_context(start)
        return self._workers

    def calculate(self, tasks: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        """What each task returns, in order. One that a worker loses is done here, where any error can be seen."""
        waiting, warm_up = deque(tasks), self._warm_up and WORTH_WORKERS_SECONDS
        while waiting and (warm_up > 0 or len(waiting) == 1 or (self._count == 1 and not self._scheduler)):
            start = time.monotonic()
            result = waiting.popleft()()
            warm_up -= time.monotonic() - start
            yield result
        for task, future in [(task, self._to_ourselves().executor.submit(task)) for task in waiting]:
            while self._workers and not wait([future], LOOK_IN_SECONDS).done:
                self._workers.look_in()
            yield future.result() if future.done() and lost(future) is None else task()

    def _on_workers(self, sweep: Sweep, payload: bytes, queue: Queue) -> Iterator[Batch]:
        workers, looked = self._to_ourselves(), time.monotonic()
        running: dict[Future[Batch], list[Trial]] = {}
        while queue or running:
            while queue and len(running) < 2 * workers.count:
                trials = queue.take(workers.count)
                running[workers.executor.submit(run_packed_batch, payload, trials)] = trials
            done = wait(running, LOOK_IN_SECONDS, FIRST_COMPLETED).done
            if time.monotonic() > looked + LOOK_IN_SECONDS or any(lost(future) for future in done):
                workers.look_in()
                looked = time.monotonic()
            # Store what finished before reporting what did not.
            for future in sorted((future for future in running if future in done), key=_failed):
                size, seed = running.pop(future)[0]
                if error := lost(future):
                    cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]:.200}"
                    problem = f"or one beside it lost its worker ({cause}); --workers 1 runs it in this process"
                    yield Batch(error=TrialError(sweep.name, size, seed, problem))
                else:
                    yield future.result()


def _with_fingerprints(sweeps: Iterable[Sweep]) -> Iterator[tuple[Sweep, Fingerprint]]:
    """An experiment that several of the sweeps share is read once."""
    read: dict[int, Fingerprint] = {}
    for sweep in sweeps:
        subject = (sweep.experiment, dict(sorted(sweep.arguments.items())), *Ambient.current().changes().items())
        try:
            if id(sweep.experiment) not in read:
                read[id(sweep.experiment)] = Fingerprint(sweep.experiment)
            yield sweep, Fingerprint(subject, read[id(sweep.experiment)])
        except RecursionError as error:
            raise InputError(
                f"{sweep.name!r} holds objects nested too deeply: build them inside the experiment"
            ) from error


def _failed(future: Future[Batch]) -> bool:
    return lost(future) is not None or future.result().error is not None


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
