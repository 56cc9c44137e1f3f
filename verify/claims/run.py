"""Running claims: plan all of them, then measure and judge each."""

import platform
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from itertools import groupby
from typing import Protocol, runtime_checkable

from slopecheck.verify.claims import settling
from slopecheck.verify.claims.advice import with_advice
from slopecheck.verify.claims.claim import Check, Claim, Data, Profile, Settings, innermost
from slopecheck.verify.claims.domain import (
    stated_assumptions,
)
from slopecheck.verify.claims.overview import Judged, overview
from slopecheck.verify.claims.plan import Plan, Progress, each_plan, with_effort
from slopecheck.verify.core.results import ClaimResult, Finding, Results, Skipped, SweepRecord
from slopecheck.verify.core.settings import show_number
from slopecheck.verify.running.runner import Runner
from slopecheck.verify.running.sweep import TrialError
from slopecheck.verify.stats.judgement import LEVEL

PACKAGES = ("slopecheck", "sympy", "mpmath", "numpy", "scipy", "torch")


@runtime_checkable
class Calculated(Protocol):
    """A check with no trials, whose work can be sent to a worker whole."""

    def calculation(self, settings: Settings) -> Callable[[], Finding] | None: ...

    def remember(self, settings: Settings, finding: Finding) -> None: ...


@runtime_checkable
class Redesigned(Protocol):
    """A check whose trials can show that it measures in the wrong place. It then gives one with fresh sweeps."""

    def redesigned(self, data: Data) -> Check | None: ...


def measure(plan: Plan, runner: Runner, seed: int, progress: Progress | None = None) -> Data:
    total = sum(sum(sweep.counts) for sweep in plan.sweeps)

    def advance(finished: int) -> None:
        if progress:
            progress(plan.id, total, finished)

    advance(0)
    return dict(zip((sweep.name for sweep in plan.sweeps), runner.run_all(plan.sweeps, seed, advance), strict=True))


def _measure_in_place(plan: Plan, runner: Runner, seed: int, progress: Progress | None) -> tuple[Plan, Data]:
    """The last design that the check asks for, and its trials."""
    is_link = hasattr(plan.check, "line")  # A paper has hundreds, and its messages name them.
    data = measure(plan, runner, seed, None if is_link else progress)
    while isinstance(check := innermost(plan.check), Redesigned) and (moved := check.redesigned(data)):
        following = replace(plan, check=moved, sweeps=tuple(moved.sweeps()))
        try:
            plan, data = following, measure(following, runner, seed, progress)
        except TrialError:  # The experiment need not work at a size that nobody asked for.
            break
    return plan, data


def _find(plan: Plan, data: Data) -> Finding:
    if plan.check is None:
        return Finding(status="out-of-domain", reason=f"The claim assumes {plan.broken}.")
    finding = with_advice(plan.judge(plan.check, data), data, settling=bool(plan.look))
    among = [f"one of {plan.points} points"] * (plan.points > 1) + [f"look {plan.look} of --settle"] * bool(plan.look)
    level = f"{100 - (1 - LEVEL) * 100 / plan.sharing:.5g}%"
    note = f"This is {', and '.join(among)}. Its intervals are at {level}, so that all hold together at 99%."
    return finding.model_copy(update={"notes": (*finding.notes, note)}) if among else finding


def run_plan(plan: Plan, runner: Runner, seed: int, progress: Progress | None = None) -> ClaimResult:
    claim, expected = plan.claim, plan.claim.expected_in(plan.settings.profile)
    try:
        plan, data = _measure_in_place(plan, runner, seed, progress) if plan.check else (plan, {})
        finding = _find(plan, data)
    except TrialError as error:
        # A crash must not pass for the `inconclusive` that a claim has on record.
        expected = "supported" if expected == "inconclusive" else expected
        finding = Finding(
            status="inconclusive",
            reason=f"{settling.FAILED} {error}.",
            advice="Call the experiment with that size and seed, and mend it. A failed trial is never left out.",
        )
    return ClaimResult(
        **dict(finding),
        id=plan.id,
        statement=claim.statement,
        source=claim.source,
        expected=expected,
        parameters={name: show_number(value) for name, value in plan.settings.parameters.items()},
        assumptions=stated_assumptions(claim),
        sweeps=tuple(SweepRecord(name=s.name, sizes=tuple(s.sizes), trials=s.counts) for s in plan.sweeps),
    )


def with_overviews(plans: Sequence[Plan], results: Sequence[ClaimResult]) -> Iterator[ClaimResult]:
    """The results, where the first point of each grid holds the plots of that whole grid."""
    for name, group in groupby(zip(plans, results, strict=True), key=lambda pair: pair[0].claim.id):
        own, (first, *others) = zip(*group, strict=True)
        if others:
            formula = next(filter(None, (getattr(innermost(plan.check), "asymptotics", None) for plan in own)), None)
            points = [Judged(plan.settings, result) for plan, result in zip(own, (first, *others), strict=True)]
            first = first.model_copy(update={"overview": overview(name, points, own[0].axes, formula)})
        yield from (first, *others)


def _calculated(plans: Sequence[Plan], runner: Runner) -> Iterator[Plan]:
    """The plans, each once the workers have done what it can have done ahead, as a step of a derivation can."""
    checks: list[object] = [plan.check for plan in plans]
    ahead = {index: check for index, check in enumerate(checks) if isinstance(check, Calculated)}
    tasks = {index: task for index, check in ahead.items() if (task := check.calculation(plans[index].settings))}
    findings = runner.calculate(list(tasks.values()))
    for index, plan in enumerate(plans):
        if index in tasks:
            ahead[index].remember(plan.settings, next(findings))
        yield plan


def _without_skipped(results: Iterable[ClaimResult]) -> tuple[tuple[ClaimResult, ...], tuple[Skipped, ...]]:
    """A link of a paper that cannot be judged is no claim of the run."""
    judged, skipped = [], []
    for result in results:
        if result.file and result.status == "out-of-domain":
            skipped.append(Skipped.model_validate(result.model_dump(include=set(Skipped.model_fields))))
        else:
            judged.append(result)
    return tuple(judged), tuple(skipped)


_version = cache(version)  # Each look-up parses a package's whole description.


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {package: _version(package) for package in PACKAGES}


def run_claims(
    claims: Claim | Iterable[Claim],
    parameters: Mapping[str, object] | None = None,
    *,
    seed: int = 0,
    profile: Profile = "quick",
    device: str = "cpu",
    runner: Runner | None = None,
    progress: Progress | None = None,
    effort: float = 1,
    settle: float | None = None,
    on_result: Callable[[ClaimResult], None] | None = None,
) -> Results:
    """Measure and judge claims. `parameters` overrides their defaults, as `--set` does, and a list makes a grid.

    `effort` multiplies the trials. With `settle`, inconclusive claims get more until that many seconds have passed.
    Without it, `on_result` is given each claim's result as soon as there is one.
    """
    started = time.monotonic()
    claims = [claims] if isinstance(claims, Claim) else list(claims)
    with nullcontext(runner) if runner else Runner() as active, active.one_run():
        plans, first = [], []
        # All are planned before any is waited for, so that bad input costs no time.
        for plan in each_plan(claims, parameters or {}, profile, device):
            plans.append(replace(with_effort(plan, effort), look=int(bool(settle and plan.sweeps))))
            if len(claims) + plan.points > 2 and not settle:  # which times each claim's first look
                active.expect(plans[-1].sweeps, seed)
        for plan in _calculated(plans, active):
            start = time.monotonic()
            first.append((run_plan(plan, active, seed, progress), time.monotonic() - start))
            if on_result and not settle:
                on_result(first[-1][0])
        found = settling.settle(
            plans,
            first,
            lambda plan, watch: run_plan(plan, active, seed, watch),
            active,
            started + (settle or 0),
            progress,
        )
    judged, skipped = _without_skipped(with_overviews(plans, found))
    return Results(claims=judged, skipped=skipped, seed=seed, profile=profile, versions=versions())
