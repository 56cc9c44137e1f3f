"""Running claims: plan all of them, then measure and judge each."""

import math
import platform
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import groupby
from typing import Protocol, get_args, runtime_checkable

from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.verify.claims.claim import Check, Claim, Data, Profile, Settings
from slopecheck.verify.claims.domain import (
    broken_assumption,
    broken_requirement,
    check_requirements,
    stated_assumptions,
)
from slopecheck.verify.claims.grid import Axes, as_axis, grid_points, point_id, varying
from slopecheck.verify.claims.overview import Judged, overview
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.results import ClaimResult, Finding, Results, Skipped, SweepRecord
from slopecheck.verify.core.settings import Number, show_number
from slopecheck.verify.running.runner import Runner
from slopecheck.verify.running.sweep import Sweep, TrialError
from slopecheck.verify.stats.judgement import LEVEL, simultaneous

PACKAGES = ("slopecheck", "sympy", "mpmath", "numpy", "scipy", "torch")

# Told the claim's id and its total of trials: with 0 as the claim starts, then with each batch that finishes.
Progress = Callable[[str, int, int], None]


@runtime_checkable
class Calculated(Protocol):
    """A check with no trials, whose work can be sent to a worker whole."""

    def calculation(self, settings: Settings) -> Callable[[], Finding] | None: ...

    def remember(self, settings: Settings, finding: Finding) -> None: ...


@dataclass(frozen=True)
class Plan:
    """A claim at its parameters: its check and sweeps, or the assumption that rules it out.

    On a grid, `axes` are the parameters that vary, and `points` counts the verdicts that share one error rate.
    """

    claim: Claim
    settings: Settings
    check: Check | None = None
    sweeps: tuple[Sweep, ...] = ()
    broken: str | None = None
    axes: tuple[str, ...] = ()
    points: int = 1

    @property
    def id(self) -> str:
        return point_id(self.claim.id, self.settings.parameters, self.axes)

    def judge(self, check: Check, data: Data) -> Finding:
        with simultaneous(self.points):
            return check.judge(data, self.settings)


def plan_claim(claim: Claim, given: Mapping[str, Number], profile: Profile = "quick", device: str = "cpu") -> Plan:
    settings = claim.settings(given, profile, device)
    check_requirements(claim, settings)
    if broken := broken_assumption(claim, settings):
        return Plan(claim, settings, broken=broken)
    check = claim.plan(settings)
    by_name: dict[str, Sweep] = {}
    for sweep in check.sweeps():
        if by_name.setdefault(sweep.name, sweep) is not sweep:
            raise InputError(f"two sweeps of {claim.id!r} are named {sweep.name!r}: give each its own `name`")
    sweeps = tuple(
        replace(sweep, arguments={**settings.arguments_for(sweep.experiment, skip=2), **sweep.arguments})
        for sweep in by_name.values()
    )
    return Plan(claim, settings, check, sweeps)


def plan_grid(claim: Claim, given: Axes, profile: Profile, device: str) -> list[Plan]:
    """The claim at each point of its grid. A point where the model does not exist is out of the domain."""
    points = grid_points(claim.grid, {name: axis for name, axis in given.items() if name in claim.parameters})
    settings = [claim.settings(point, profile, device) for point in points]
    missing = [broken_requirement(claim, each) for each in settings]
    if all(missing):
        check_requirements(claim, settings[0])
    plans = [
        Plan(claim, each, broken=broken) if broken else plan_claim(claim, point, profile, device)
        for point, each, broken in zip(points, settings, missing, strict=True)
    ]
    axes, inside = tuple(varying([each.parameters for each in settings])), sum(not plan.broken for plan in plans)
    return [replace(plan, axes=axes, points=max(inside, 1)) for plan in plans]


def with_effort(plan: Plan, effort: float) -> Plan:
    """The plan with `effort` times the trials. A trial keeps its seed, so stored ones are used again."""
    if not 0 < effort < math.inf:
        raise InputError(f"the effort is {effort:g}: give a positive multiplier of the trials, such as 4")
    counts = [[max(math.ceil(effort * count), min(count, 2)) for count in sweep.counts] for sweep in plan.sweeps]
    return replace(plan, sweeps=tuple(replace(s, trials=each) for s, each in zip(plan.sweeps, counts, strict=True)))


def measure(plan: Plan, runner: Runner, seed: int, progress: Progress | None = None) -> Data:
    total = sum(sum(sweep.counts) for sweep in plan.sweeps)

    def advance(finished: int) -> None:
        if progress:
            progress(plan.id, total, finished)

    advance(0)
    return {sweep.name: runner.run(sweep, seed, advance) for sweep in plan.sweeps}


def _say_if_identical(finding: Finding, data: Data) -> Finding:
    copies = [name for name, trials in data.items() if trials.ignore_their_seeds]
    if finding.status != "inconclusive" or not copies:
        return finding
    advice = (
        f"The trials of {copies[0]!r} at each size are identical, so more of them would add nothing. Draw the "
        "experiment's randomness from its seed or, if it has none, measure at more sizes."
    )
    return finding.model_copy(update={"advice": advice})


def _find(plan: Plan, runner: Runner, seed: int, progress: Progress | None) -> Finding:
    if plan.check is None:
        return Finding(status="out-of-domain", reason=f"The claim assumes {plan.broken}.")
    data = measure(plan, runner, seed, progress)
    finding = _say_if_identical(plan.judge(plan.check, data), data)
    share = f"{100 - (1 - LEVEL) * 100 / plan.points:.4g}%"
    note = f"This is one of {plan.points} points. Its intervals are at {share}, so that all hold together at 99%."
    return finding.model_copy(update={"notes": (*finding.notes, note)}) if plan.points > 1 else finding


def run_plan(plan: Plan, runner: Runner, seed: int, progress: Progress | None = None) -> ClaimResult:
    claim, expected = plan.claim, plan.claim.expected_in(plan.settings.profile)
    try:
        finding = _find(plan, runner, seed, progress)
    except TrialError as error:
        # A crash must not pass for the `inconclusive` that a claim has on record.
        expected = "supported" if expected == "inconclusive" else expected
        finding = Finding(
            status="inconclusive",
            reason=f"No verdict, because {error}.",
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


def plan_claims(
    claims: Sequence[Claim], parameters: Mapping[str, object], profile: Profile, device: str = "cpu"
) -> list[Plan]:
    """Plan every claim before running any, so that bad input costs no time."""
    if profile not in get_args(Profile):
        raise unknown_name("profile", profile, get_args(Profile))
    if device != "cpu":
        from slopecheck.numerics.general.resources import require_device

        require_device(device)
    ids = [claim.id for claim in claims]
    if repeated := [name for name in ids if ids.count(name) > 1]:
        raise InputError(f"two claims have the id {repeated[0]!r}: give each its own")
    known = dict.fromkeys(name for claim in claims for name in claim.parameters)
    given: dict[str, Sequence[Number]] = {}
    for name, value in parameters.items():
        spellings = [spelling for spelling in known if canonical_name(spelling) == canonical_name(name)]
        if not spellings:
            raise unknown_name("parameter", name, known)
        given |= dict.fromkeys(spellings, as_axis(value, name))
    return [plan for claim in claims for plan in plan_grid(claim, given, profile, device)]


def with_overviews(plans: Sequence[Plan], results: Sequence[ClaimResult]) -> Iterator[ClaimResult]:
    """The results, where the first point of each grid holds the plots of that whole grid."""
    for name, group in groupby(zip(plans, results, strict=True), key=lambda pair: pair[0].claim.id):
        own, (first, *others) = zip(*group, strict=True)
        if others:
            formula = next(filter(None, (getattr(plan.check, "asymptotics", None) for plan in own)), None)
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


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {package: version(package) for package in PACKAGES}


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
) -> Results:
    """Measure and judge claims. `parameters` overrides their defaults, as `--set` does, and a list makes a grid."""
    plans = plan_claims([claims] if isinstance(claims, Claim) else list(claims), parameters or {}, profile, device)
    plans = [with_effort(plan, effort) for plan in plans]
    with nullcontext(runner) if runner else Runner() as active, active.one_run():
        found = [run_plan(plan, active, seed, progress) for plan in _calculated(plans, active)]
    judged, skipped = _without_skipped(with_overviews(plans, found))
    return Results(claims=judged, skipped=skipped, seed=seed, profile=profile, versions=versions())
