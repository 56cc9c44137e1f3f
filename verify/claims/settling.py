"""`--settle`: more trials, and larger sizes, until each claim is decided or the time is spent."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from slopecheck.verify.claims.advice import EXHAUSTED, SETTLE_LONGER
from slopecheck.verify.claims.claim import innermost
from slopecheck.verify.claims.plan import Plan, Progress
from slopecheck.verify.core.results import ClaimResult
from slopecheck.verify.running.runner import Runner
from slopecheck.verify.running.sweep import MAX_TRIALS, Sweep, TrialError
from slopecheck.verify.stats.sequential import GROWTH, Design

FAILED = "No verdict, because"
Run = Callable[[Plan, Progress], ClaimResult]


class _TimeSpent(Exception):
    pass


@dataclass
class _Open:
    """A claim that is not decided yet. `seconds` is what its last look took."""

    index: int
    plan: Plan
    seconds: float
    designs: dict[str, Design] = field(default_factory=dict)

    def _design(self, sweep: Sweep, widens: bool, runner: Runner) -> Design:
        costs = {}
        for size in sweep.sizes:
            start = time.perf_counter()
            runner.run(replace(sweep, sizes=[size], trials=1), seed=time.time_ns())  # a seed that no store has
            costs[size] = time.perf_counter() - start
        design = Design(dict(zip(sweep.sizes, sweep.counts, strict=True)), costs)
        return design.for_unknown_correction() if widens else design

    def next_look(self, result: ClaimResult, runner: Runner) -> Plan | None:
        """The sweeps that the undecided parts rest on, grown. None if they would be too large to hold."""
        check, sweeps = innermost(self.plan.check), []
        wanted = check.undecided_sweeps(result) if hasattr(check, "undecided_sweeps") else ()
        free = getattr(check, "free_sweeps", {})
        for sweep in self.plan.sweeps:
            trials = dict(zip(sweep.sizes, sweep.counts, strict=True))
            if sweep.name in free and (sweep.name in wanted or not wanted):
                design = self.designs.get(sweep.name) or self._design(sweep, free[sweep.name], runner)
                self.designs[sweep.name] = design.grown(MAX_TRIALS)
                trials = dict(self.designs[sweep.name].trials)
            elif sweep.name in wanted or not wanted:  # A study may pair its trials, so they keep their proportions.
                trials = {size: GROWTH * count for size, count in trials.items()}
            if sum(trials.values()) > MAX_TRIALS:
                return None
            sweeps.append(replace(sweep, sizes=list(trials), trials=list(trials.values())))
        if all(new.counts == old.counts for new, old in zip(sweeps, self.plan.sweeps, strict=True)):
            return None
        return replace(self.plan, sweeps=tuple(sweeps), look=self.plan.look + 1)

    def stop_widening(self) -> bool:
        """Go back to the sizes of the last look, for good. False if none had been added since."""
        added = any(len(self.designs[s.name].trials) > len(s.sizes) for s in self.plan.sweeps if s.name in self.designs)
        for sweep in self.plan.sweeps:
            if design := self.designs.get(sweep.name):
                trials = dict(zip(sweep.sizes, sweep.counts, strict=True))
                self.designs[sweep.name] = replace(
                    design, trials=trials, costs={size: design.costs[size] for size in trials}, limit=0
                )
        return added


def _can_grow(result: ClaimResult) -> bool:
    return result.status == "inconclusive" and "--settle" in result.advice


def settle(
    plans: Sequence[Plan],
    first: Sequence[tuple[ClaimResult, float]],
    run: Run,
    runner: Runner,
    deadline: float,
    progress: Progress | None,
) -> list[ClaimResult]:
    """Go on from the `first` results and their seconds, always with the claim whose next look is cheapest."""

    def watched(claim: str, total: int, finished: int) -> None:
        if time.monotonic() > deadline:
            raise _TimeSpent
        if progress:
            progress(f"{claim}, look {current.plan.look + 1}", total, finished)

    results = [result for result, _ in first]
    waiting = [_Open(k, plans[k], seconds) for k, (result, seconds) in enumerate(first) if _can_grow(result)]
    while waiting and (start := time.monotonic()) < deadline:
        current = min(waiting, key=lambda each: each.seconds)
        try:
            plan = current.next_look(results[current.index], runner)
            found = run(plan, watched) if plan else None
        except _TimeSpent:
            break
        except TrialError:  # of a trial that was only timed. The claim's own trials say what is wrong, if they meet it.
            plan = found = None
        if found and found.reason.startswith(FAILED) and current.stop_widening():
            continue  # The experiment need not work at a size that nobody asked for.
        if plan and found:
            current.plan, current.seconds, results[current.index] = plan, time.monotonic() - start, found
        if not (found and _can_grow(found)):
            waiting.remove(current)
        if not plan:
            last = results[current.index]
            results[current.index] = last.model_copy(update={"advice": last.advice.replace(SETTLE_LONGER, EXHAUSTED)})
    return results
