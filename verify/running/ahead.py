"""Keeping the workers busy with later sweeps, while this process plans, judges and draws."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.running.batch import Batch, Queue, run_packed_batch
from slopecheck.verify.running.store import Outputs
from slopecheck.verify.running.sweep import Trial
from slopecheck.verify.running.workers import Workers, lost

LOOK_EVERY = 0.05  # seconds

Finished = dict[Trial, Outputs]


@dataclass(eq=False)
class _Errand:
    digest: str
    payload: bytes
    queue: Queue
    out: int = 0  # batches that are with the workers, or not yet handed over


class Ahead:
    """A thread feeds the workers, in the order in which sweeps were added, and gives what they finish to `save`.

    It reports no failure. It gives that sweep up, and the runner meets the same failure when it runs what is missing.
    """

    def __init__(self, save: Callable[[str, Finished], None]) -> None:
        self.asked: dict[str, set[Trial]] = {}
        self.lost_workers = False
        self._save, self._errands, self._arrived = save, list[_Errand](), deque[tuple[str, Finished]]()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._paused = self._abandoned = False

    def __bool__(self) -> bool:
        return any(errand.queue for errand in self._errands)

    @property
    def is_running(self) -> bool:
        with self._changed:
            return self._thread is not None and any(errand.queue or errand.out for errand in self._errands)

    def add(self, digest: str, payload: bytes, trials: Sequence[Trial]) -> None:
        self.asked.setdefault(digest, set()).update(trials)
        with self._changed:
            self._errands.append(_Errand(digest, payload, Queue(trials)))

    def drop(self, digest: str) -> None:
        with self._changed:
            for errand in self._errands:
                if errand.digest == digest:
                    errand.queue.clear()

    def start(self, workers: Workers) -> None:
        with self._changed:
            if self._thread is None and not self.lost_workers:
                self._paused = self._abandoned = False
                self._thread = threading.Thread(target=self._feed, args=[workers], daemon=True)
                self._thread.start()

    def pause(self, *, abandon: bool = False) -> None:
        """Wait for the batches that are out, or with `abandon` leave them to be run again."""
        with self._changed:
            self._paused, self._abandoned = True, abandon
            self._changed.wait_for(lambda: self._thread is None)

    def arrivals(self, awaited: str | None = None) -> Iterator[tuple[str, Finished]]:
        """What has finished, and what finishes until no more will come for the digest `awaited`."""

        def is_over() -> bool:
            return not self._thread or not any(e.digest == awaited and (e.queue or e.out) for e in self._errands)

        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._arrived or is_over())
                if not self._arrived:
                    return
            yield self._arrived.popleft()

    def _feed(self, workers: Workers) -> None:
        running: dict[Future[Batch], _Errand] = {}
        try:
            while self._goes_on(workers, running):
                for future in wait(running, LOOK_EVERY, FIRST_COMPLETED).done:
                    self._receive(running.pop(future), future)
        except BaseException:
            self._end(running)
            raise

    def _goes_on(self, workers: Workers, running: dict[Future[Batch], _Errand]) -> bool:
        with self._changed:
            self._errands = [errand for errand in self._errands if errand.queue or errand.out]
            for errand in self._errands:
                while errand.queue and len(running) < 2 * workers.count and not (self._paused or self.lost_workers):
                    try:
                        running[workers.executor.submit(run_packed_batch, errand.payload, errand.queue.take())] = errand
                        errand.out += 1
                    except RuntimeError:  # the pool is broken
                        self.lost_workers = True
            if self._abandoned or not running:
                self._end(running)
                return False
            return True

    def _end(self, running: dict[Future[Batch], _Errand]) -> None:
        with self._changed:
            for errand in running.values():
                errand.out = 0
            self._thread = None
            self._changed.notify_all()

    def _receive(self, errand: _Errand, future: Future[Batch]) -> None:
        batch = Batch(error=RuntimeError()) if lost(future) else future.result()
        try:
            self._save(errand.digest, batch.finished)
        except InputError as error:
            batch = Batch(error=error)
        with self._changed:
            self.lost_workers |= lost(future) is not None
            if batch.error:
                self.drop(errand.digest)
            errand.queue.learn(batch)
            errand.out -= 1
            self._arrived.append((errand.digest, batch.finished))
            self._changed.notify_all()
