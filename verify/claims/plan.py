"""A claim at its parameters, with its sweeps fixed before any is run."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import get_args

from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.verify.claims.claim import Check, Claim, Data, Profile, Settings
from slopecheck.verify.claims.domain import (
    broken_assumption,
    broken_requirement,
    check_requirements,
)
from slopecheck.verify.claims.grid import Axes, as_axis, grid_points, point_id, varying
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.results import Finding
from slopecheck.verify.core.settings import Number
from slopecheck.verify.running.sweep import Sweep
from slopecheck.verify.stats.curves.advice import trials_by_option
from slopecheck.verify.stats.judgement import simultaneous
from slopecheck.verify.stats.sequential import sharing

# Told the claim's id and its total of trials: with 0 as the claim starts, then with each batch that finishes.
Progress = Callable[[str, int, int], None]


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
    look: int = 0  # under --settle, how often the claim has been judged, this time included

    @property
    def sharing(self) -> int:
        return self.points * (sharing(self.look) if self.look else 1)

    @property
    def id(self) -> str:
        return point_id(self.claim.id, self.settings.parameters, self.axes)

    def judge(self, check: Check, data: Data) -> Finding:
        with simultaneous(self.sharing), trials_by_option() if data else nullcontext():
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


def plan_claims(
    claims: Sequence[Claim], parameters: Mapping[str, object], profile: Profile, device: str = "cpu"
) -> list[Plan]:
    return list(each_plan(claims, parameters, profile, device))


def each_plan(
    claims: Sequence[Claim], parameters: Mapping[str, object], profile: Profile, device: str
) -> Iterator[Plan]:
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
    return (plan for claim in claims for plan in plan_grid(claim, given, profile, device))
