"""Running claims: plan all of them, then measure and judge each."""

import platform
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import get_args

from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.verify.claims.claim import Check, Claim, Data, Profile, Settings
from slopecheck.verify.claims.domain import broken_assumption, check_requirements, stated_assumptions
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.results import ClaimResult, Finding, Results, SweepRecord
from slopecheck.verify.core.settings import Number, as_number, show_number
from slopecheck.verify.running.runner import Runner
from slopecheck.verify.running.sweep import Sweep, TrialError

PACKAGES = ("slopecheck", "sympy", "mpmath", "numpy", "scipy", "torch")

# Told the claim's id and its total of trials: with 0 as the claim starts, then with each batch that finishes.
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Plan:
    """A claim at its parameters: its check and sweeps, or the assumption that rules it out."""

    claim: Claim
    settings: Settings
    check: Check | None = None
    sweeps: tuple[Sweep, ...] = ()
    broken: str | None = None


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


def measure(plan: Plan, runner: Runner, seed: int, progress: Progress | None = None) -> Data:
    total = sum(sum(sweep.counts) for sweep in plan.sweeps)

    def advance(finished: int) -> None:
        if progress:
            progress(plan.claim.id, total, finished)

    advance(0)
    return {sweep.name: runner.run(sweep, seed, advance) for sweep in plan.sweeps}


def _find(plan: Plan, runner: Runner, seed: int, progress: Progress | None) -> Finding:
    if plan.check is None:
        return Finding(status="out-of-domain", reason=f"The claim assumes {plan.broken}.")
    return plan.check.judge(measure(plan, runner, seed, progress), plan.settings)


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
        id=claim.id,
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
    given: dict[str, Number] = {}
    for name, value in parameters.items():
        spellings = [spelling for spelling in known if canonical_name(spelling) == canonical_name(name)]
        if not spellings:
            raise unknown_name("parameter", name, known)
        given |= dict.fromkeys(spellings, as_number(value, name))
    return [plan_claim(claim, given, profile, device) for claim in claims]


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
) -> Results:
    """Measure and judge claims. `parameters` overrides their defaults, as `--set` does."""
    plans = plan_claims([claims] if isinstance(claims, Claim) else list(claims), parameters or {}, profile, device)
    with nullcontext(runner) if runner else Runner() as active:
        found = tuple(run_plan(plan, active, seed, progress) for plan in plans)
    return Results(claims=found, seed=seed, profile=profile, versions=versions())
