"""The pytest plugin: each step and claim of a claim file is a test. It imports nothing heavy until it meets one."""

import os
import re
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from slopecheck.verify.testing import ACTIVE, ClaimRun, failures, reason_to_skip

if TYPE_CHECKING:
    from slopecheck.verify.claims.claim import Claim

PATTERNS = ["claims*.toml", "*.claims.toml", "claims_*.py", "*.tex"]
# Other projects have claims too, of insurance or in tokens. Their files are left alone.
_SIGNATURES = {
    ".py": rb"slopecheck",
    ".tex": rb"(?is)\A(?=.*\\documentclass)(?=.*%\s*slopecheck\s*:)",
    ".toml": rb"(?im)^\W*\[\s*(step|claim|derivation)s?\s*\]|^\s*(step|claim|derivation)\s*=\s*\[",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("slopecheck", "scaling claims").addoption
    add("--slopecheck-report", metavar="DIR", help="Write the results and the report of the run's claims here.")
    add("--slopecheck-profile", choices=("quick", "full"), default="quick", help="How many sizes and trials.")
    add("--slopecheck-seed", type=int, default=0, metavar="S", help="The seed of every claim.")
    add("--slopecheck-workers", type=int, default=1, metavar="N", help="Processes for the trials of a claim.")
    add("--slopecheck-store", metavar="FILE", help="Keep finished trials here, and reuse them.")
    parser.addini("slopecheck_files", "Glob patterns of claim files.", type="args", default=PATTERNS)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "claim: a step or claim from a slopecheck claim file")
    option, folder = config.option, config.invocation_params.dir
    store = option.slopecheck_store and str(folder / option.slopecheck_store)
    ACTIVE.append(ClaimRun(option.slopecheck_seed, option.slopecheck_profile, option.slopecheck_workers, store))
    config.add_cleanup(lambda: ACTIVE.pop().close())
    if option.slopecheck_report:
        config.pluginmanager.register(Report(config, folder / option.slopecheck_report))


def _matches(path: Path, config: pytest.Config, setting: str) -> bool:
    return any(path.match(pattern) for pattern in config.getini(setting))


def _is_claim_file(path: Path, parent: pytest.Collector) -> bool:
    if path.suffix not in _SIGNATURES or path.name == "pyproject.toml":
        return False
    if path.suffix in {".toml", ".tex"} and parent.session.isinitpath(path):
        return True
    if _matches(path, parent.config, "slopecheck_files") and not _matches(path, parent.config, "python_files"):
        with suppress(OSError), path.open("rb") as file:
            return bool(re.search(_SIGNATURES[path.suffix], file.read(2**21).replace(b"\0", b"")))
    return False


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "ClaimFile | None":
    # pytest makes a module of any .py file that is named to it, and so comes to the hook below.
    if file_path.suffix == ".py" and parent.session.isinitpath(file_path):
        return None
    return pytest_pycollect_makemodule(file_path, parent)


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> "ClaimFile | None":
    return ClaimFile.from_parent(parent, path=module_path) if _is_claim_file(module_path, parent) else None


class ClaimFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from slopecheck.verify.core.errors import BAD_INPUT
        from slopecheck.verify.core.text import one_line
        from slopecheck.verify.loading.claim_files import load_claims

        try:
            claims = load_claims(self.path)
        except BAD_INPUT as error:
            raise self.CollectError(one_line(str(error))) from None
        folder = f"{self.path.parent}{os.sep}"  # which the id of a paper's link starts with
        for claim in claims:
            yield ClaimItem.from_parent(self, name=one_line(claim.id.removeprefix(folder)), claim=claim)


class ClaimItem(pytest.Item):
    def __init__(self, *, claim: "Claim", **arguments: Any) -> None:
        super().__init__(**arguments)
        self.claim = claim
        self.add_marker("claim")

    def runtest(self) -> None:
        from slopecheck.verify.core.errors import BAD_INPUT
        from slopecheck.verify.core.text import one_line

        try:
            results = ACTIVE[-1].check([self.claim], {})
        except BAD_INPUT as error:
            raise pytest.fail.Exception(one_line(str(error)), pytrace=False) from None
        if message := failures(results):
            pytest.fail(message, pytrace=False)
        unjudged = [f"{link.reason} {link.advice}" for link in ACTIVE[-1].skipped]
        unjudged += [f"{link.reason} {link.advice}" for link in results if link.file and link.status == "inconclusive"]
        if reason := reason_to_skip(results) or "".join(unjudged):
            raise pytest.skip.Exception(one_line(reason), _use_item_location=True)

    def reportinfo(self) -> tuple[Path, int, str]:
        check = self.claim.check  # A link of a paper knows its place.
        return Path(getattr(check, "file", self.path)), getattr(check, "line", 1) - 1, f"claim {self.name}"


class Report:
    """Results travel on the test reports, which pytest-xdist carries from its workers to the process that writes."""

    def __init__(self, config: pytest.Config, folder: Path) -> None:
        from slopecheck.verify.core.errors import InputError
        from slopecheck.verify.core.files import require_writable

        try:
            require_writable(folder)
        except InputError as error:
            raise pytest.UsageError(str(error)) from None
        self.config, self.folder, self.message = config, folder, ""
        self.gathered: list[tuple[int, str, str]] = []  # the test's position, its id, and a result as JSON

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.session = session

    @cached_property
    def positions(self) -> dict[str, int]:
        return {item.nodeid: position for position, item in enumerate(self.session.items)}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report, found = (yield).get_result(), ACTIVE[-1].found
        report.slopecheck = [(self.positions.get(item.nodeid, 0), result.model_dump_json()) for result in found]
        found.clear()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.gathered += [(position, report.nodeid, text) for position, text in getattr(report, "slopecheck", ())]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        from slopecheck.verify.core.errors import InputError

        if hasattr(self.config, "workerinput"):
            return
        try:
            self.message = self._write() if self.gathered else "No claim was run, so no report was written."
        except InputError as error:
            self.message, session.exitstatus = f"error: {error}", pytest.ExitCode.USAGE_ERROR

    def _write(self) -> str:
        from slopecheck.verify.claims.run import versions
        from slopecheck.verify.core.results import ClaimResult, Results
        from slopecheck.verify.report.writer import write_report

        ordered = sorted(self.gathered, key=lambda entry: entry[0])
        found = [(test, ClaimResult.model_validate_json(text)) for _, test, text in ordered]
        counts, taken, claims = Counter(claim.id for _, claim in found), Counter[str](), []
        for test, claim in found:  # An id that several tests share gets the test's name.
            name = claim.id if counts[claim.id] == 1 else test if test.endswith(claim.id) else f"{test}::{claim.id}"
            taken[name] += 1
            claims.append(claim.model_copy(update={"id": name if taken[name] == 1 else f"{name}-{taken[name]}"}))
        seed, profile = ACTIVE[-1].seed, ACTIVE[-1].profile
        command = f"pytest --slopecheck-profile={profile} --slopecheck-seed={seed}"
        results = Results(claims=tuple(claims), seed=seed, profile=profile, command=command, versions=versions())
        return f"Report written to {self.folder}. {write_report(results, self.folder).pdf_note}".strip()

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(f"slopecheck: {self.message}")
