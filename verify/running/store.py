"""Finished trials in a SQLite file, so that a run can be killed and resumed."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from slopecheck.verify.core.errors import InputError

FORMAT = 1
APPLICATION = int.from_bytes(b"SLPC")
WAIT_FOR_OTHER_RUNS = 120.0  # seconds

Outputs = dict[str, Any]
Trial = tuple[float, int]  # size and seed


class TrialStore:
    """Outputs by experiment hash, size and seed. Several runs may share a file.

    It keeps SQLite's rollback journal, since write-ahead logging does not work on a cluster's network file system.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._errors("open"):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(path, timeout=WAIT_FOR_OTHER_RUNS, isolation_level=None)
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
    def _errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, json.JSONDecodeError) as error:
            full = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
            fix = "free some space, and the same command resumes" if full else "give --store another file"
            raise InputError(f"cannot {action} the trial store {self.path} ({error}): {fix}") from error

    def load(self, experiment: str, trials: Iterable[Trial]) -> dict[Trial, Outputs]:
        """Those of the trials that have been stored."""
        wanted = {(repr(size), seed): (size, seed) for size, seed in trials}
        with self._errors("read"):
            rows = self._database.execute("SELECT size, seed, outputs FROM trials WHERE experiment = ?", [experiment])
            return {wanted[size, seed]: json.loads(outputs) for size, seed, outputs in rows if (size, seed) in wanted}

    def save(self, experiment: str, finished: dict[Trial, Outputs]) -> None:
        rows = [(experiment, repr(size), seed, json.dumps(outputs)) for (size, seed), outputs in finished.items()]
        with self._errors("write to"), self._transaction():
            self._database.executemany("INSERT OR IGNORE INTO trials VALUES (?, ?, ?, ?)", rows)

    def close(self) -> None:
        self._database.close()
