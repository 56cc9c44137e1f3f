"""Finished trials in a SQLite file, so that a run can be killed and resumed."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.running.sweep import Trial

FORMAT = 1
APPLICATION = int.from_bytes(b"SLPC")
WAIT_FOR_OTHER_RUNS = 120.0  # seconds
NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "afs", "fuse.sshfs")

Outputs = dict[str, Any]


def on_a_network(path: Path) -> bool:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(mount.mountpoint)]
    innermost = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return innermost is not None and innermost.fstype.startswith(NETWORK_FILE_SYSTEMS)


class MemoryStore:
    """Stands in for the file where there is none, so that one runner does not repeat a sweep."""

    def __init__(self) -> None:
        self._trials: dict[str, dict[Trial, Outputs]] = {}

    def load(self, experiment: str, trials: Iterable[Trial]) -> dict[Trial, Outputs]:
        kept = self._trials.get(experiment, {})
        return {trial: kept[trial] for trial in trials if trial in kept}

    def has(self, experiment: str) -> bool:
        return bool(self._trials.get(experiment))

    def save(self, experiment: str, finished: dict[Trial, Outputs]) -> None:
        self._trials.setdefault(experiment, {}).update(finished)

    def close(self) -> None:
        self._trials.clear()


class TrialStore:
    """Outputs by experiment hash, size and seed. Several runs may share a file on a local disk.

    It keeps SQLite's rollback journal, since write-ahead logging does not work on a cluster's network file system.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.RLock()
        with self._access("open"):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(
                path, timeout=WAIT_FOR_OTHER_RUNS, isolation_level=None, check_same_thread=False
            )
            try:
                with self._transaction():
                    self._check_format()
            except BaseException:
                self.close()
                raise

    def _check_format(self) -> None:
        application, version, tables = self._database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not (application or tables):
            self._database.execute(
                "CREATE TABLE trials (experiment TEXT, size TEXT, seed INTEGER, outputs TEXT NOT NULL,"
                " PRIMARY KEY (experiment, size, seed)) WITHOUT ROWID"
            )
            self._database.execute(f"PRAGMA application_id = {APPLICATION}")
            self._database.execute(f"PRAGMA user_version = {FORMAT}")
        elif application != APPLICATION:
            raise InputError(f"{self.path} is another program's database: give --store a new file")
        elif version > FORMAT:
            raise InputError(f"the store {self.path} has format {version}, and this reads {FORMAT}: upgrade slopecheck")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._database.execute("BEGIN IMMEDIATE")
        with self._database:
            yield

    @contextmanager
    def _access(self, action: str) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError, json.JSONDecodeError) as error:
            full = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
            fix = "free some space, and the same command resumes" if full else "give --store another file"
            if on_a_network(self.path):
                fix = f"SQLite's locks often fail on a network file system, so give --store a local file, or else {fix}"
            raise InputError(f"cannot {action} the trial store {self.path} ({error}): {fix}") from error

    def load(self, experiment: str, trials: Iterable[Trial]) -> dict[Trial, Outputs]:
        """Those of the trials that have been stored."""
        wanted = {(repr(size), seed): (size, seed) for size, seed in trials}
        with self._access("read"):
            rows = self._database.execute("SELECT size, seed, outputs FROM trials WHERE experiment = ?", [experiment])
            return {wanted[size, seed]: json.loads(outputs) for size, seed, outputs in rows if (size, seed) in wanted}

    def has(self, experiment: str) -> bool:
        with self._access("read"):
            return any(self._database.execute("SELECT 1 FROM trials WHERE experiment = ? LIMIT 1", [experiment]))

    def save(self, experiment: str, finished: dict[Trial, Outputs]) -> None:
        if not finished:
            return
        rows = [(experiment, repr(size), seed, json.dumps(outputs)) for (size, seed), outputs in finished.items()]
        with self._access("write to"), self._transaction():
            self._database.executemany("INSERT OR IGNORE INTO trials VALUES (?, ?, ?, ?)", rows)

    def close(self) -> None:
        self._database.close()
