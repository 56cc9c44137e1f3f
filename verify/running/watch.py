"""Naming a trial that runs long, and giving up on one that runs past its limit."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from slopecheck.verify.running.sweep import Trial, trial_name

PATIENCE = 10.0  # seconds before a running trial is first named
LOOK_EVERY = 0.1
_patience: dict[str, float] = {}  # by sweep. It grows, so that a sweep of long trials prints a few lines in all


def say(message: str) -> None:
    """On standard error. From a Dask worker, that is the caller's."""
    distributed = sys.modules.get("distributed")
    (distributed.print if distributed else print)(message, file=sys.stderr, flush=True)


def show_seconds(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds < 120 else f"{seconds / 60:.0f} min"


class Watch:
    def __init__(self, sweep: str) -> None:
        self._running: tuple[Trial, float] | None = None
        self._sweep, self._over = sweep, threading.Event()

    def begin(self, trial: Trial) -> None:
        self._running = trial, time.monotonic()

    def _until_over(self, limit: float | None = None) -> Trial | None:
        """Returns early with a trial that is past the limit."""
        while not self._over.wait(LOOK_EVERY):
            if (running := self._running) is None:
                continue
            trial, seconds = running[0], time.monotonic() - running[1]
            if limit is not None and seconds > limit:
                return trial
            if seconds > _patience.get(self._sweep, PATIENCE):
                _patience[self._sweep] = 3 * seconds
                hint = "" if limit else " --trial-limit sets a limit."
                say(f"Still running after {show_seconds(seconds)}: {trial_name(self._sweep, *trial)}.{hint}")
        return None

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """The trials run in this thread, where a debugger and Ctrl-C reach them."""
        thread = threading.Thread(target=self._until_over, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._over.set()
            thread.join()

    def run_within(self, limit: float, work: Callable[[], None]) -> Trial | None:
        """Run the work in a thread, and return the trial that overran, if one did. That thread cannot be stopped."""
        errors: list[BaseException] = []

        def run() -> None:
            try:
                work()
            except BaseException as error:
                errors.append(error)
            self._over.set()

        threading.Thread(target=run, daemon=True).start()
        overran = self._until_over(limit)
        if errors:
            raise errors[0]
        return overran
