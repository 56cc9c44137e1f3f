"""Claims as regression tests: the one-line assertion, and the settings that a pytest run gives it.

pytest loads this in every run, so all else is imported on first use.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from slopecheck.verify.claims.claim import Claim, Profile
    from slopecheck.verify.core.results import ClaimResult, Skipped
    from slopecheck.verify.running.runner import Runner
    from slopecheck.verify.stats.judgement import Verdict


@dataclass
class ClaimRun:
    """How one test run checks claims. They share a runner, and so any sweep that two of them have in common."""

    seed: int = 0
    profile: "Profile" = "quick"
    workers: int = 1
    store: str | None = None
    found: "list[ClaimResult]" = field(default_factory=list)  # since the last test was reported
    skipped: "list[Skipped]" = field(default_factory=list)  # the links of a paper that the last check left out
    _runner: "Runner | None" = None

    def check(self, claims: "Iterable[Claim]", parameters: Mapping[str, object], **options: Any) -> "list[ClaimResult]":
        from slopecheck.verify.claims.run import run_claims
        from slopecheck.verify.running.runner import Runner

        self._runner = self._runner or Runner(self.workers, self.store)
        options = {"seed": self.seed, "profile": self.profile} | options
        run = run_claims(claims, parameters, runner=self._runner, **options)
        results, self.skipped = run.claims, list(run.skipped)
        own = [f"Run with {name} {value}." for name, value in options.items() if value != getattr(self, name)]
        self.found += [result.model_copy(update={"notes": (*result.notes, *own)}) for result in results]
        return list(results)

    def close(self) -> None:
        if self._runner:
            self._runner.__exit__()


ACTIVE: list[ClaimRun] = []  # a stack, since pytest can run inside pytest


def failures(results: "Iterable[ClaimResult]") -> str:
    """The claims whose verdict is not the one on record, each in full."""
    from slopecheck.verify.core.exit_status import claim_status
    from slopecheck.verify.report.terminal import describe

    return "\n\n".join(describe(result) for result in results if claim_status(result, named=False))


def reason_to_skip(results: "list[ClaimResult]") -> str:
    outside = [result for result in results if result.status == "out-of-domain" != result.expected]
    return f"{outside[0].id} is out of its domain. {outside[0].reason}" if outside and outside == results else ""


def assert_claim(
    claims: "Claim | Iterable[Claim] | Verdict | str | os.PathLike[str]",
    parameters: Mapping[str, object] | None = None,
    *,
    seed: int | None = None,
    profile: "Profile | None" = None,
) -> "list[ClaimResult]":
    """Fail unless each verdict is the one expected. The test is skipped if every claim is out of its domain.

    `claims` is a Claim or several, a claim file, the id of a built-in claim, or a verdict such as `check_slope` gives.
    `seed` and `profile` default to those of the pytest run.
    """
    __tracebackhide__ = True
    from unittest import SkipTest

    run = ACTIVE[-1] if ACTIVE else ClaimRun()
    options = {name: value for name, value in {"seed": seed, "profile": profile}.items() if value is not None}
    results = run.check(_as_claims(claims, profile or run.profile), parameters or {}, **options)
    if message := failures(results):
        raise AssertionError(message)
    if reason := reason_to_skip(results):
        raise SkipTest(reason)
    return results


def _as_claims(given: Any, profile: "Profile") -> "list[Claim]":
    from slopecheck.verify.checks.study import Study, finding_from
    from slopecheck.verify.claims.claim import Claim
    from slopecheck.verify.core.errors import InputError
    from slopecheck.verify.loading.targets import select_claims
    from slopecheck.verify.stats.judgement import Verdict

    if isinstance(given, Verdict):
        test = os.environ.get("PYTEST_CURRENT_TEST", "").removesuffix(" (call)").partition("::")[2]
        return [Claim(test or "verdict", Study((), lambda data, predicted: finding_from(given)))]
    if isinstance(given, str | os.PathLike):
        return select_claims([os.fspath(given)], profile)
    claims = list(given) if isinstance(given, Iterable) else [given]
    if not claims or not all(isinstance(claim, Claim) for claim in claims):
        raise InputError(f"assert_claim was given {given!r:.60}: pass a Claim, a list of them, a file or a verdict")
    return claims
