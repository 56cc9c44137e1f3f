"""Would a claim notice if its prediction were wrong? Judge wrong versions of it on the same measurements."""

from collections.abc import Iterator
from dataclasses import dataclass

from slopecheck.verify.claims.plan import Plan
from slopecheck.verify.claims.run import measure
from slopecheck.verify.core.results import Status
from slopecheck.verify.running.runner import Runner


@dataclass(frozen=True)
class Mutant:
    claim: str
    change: str
    status: Status


def judge_mutants(plan: Plan, runner: Runner, seed: int = 0) -> Iterator[Mutant]:
    """The verdict with each predicted exponent off by ±10%, and each prefactor by ±25%."""
    if plan.check is None or not (mutants := list(plan.check.mutants(plan.settings))):
        return
    data = measure(plan, runner, seed)
    for change, mutant in mutants:
        yield Mutant(plan.id, change, plan.judge(mutant, data).status)
