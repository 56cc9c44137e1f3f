"""Declining to refute, for reasons that owe nothing to how near the prediction came."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from slopecheck.verify.checks.study import Study
from slopecheck.verify.claims.claim import Check, Data, Settings, prepared
from slopecheck.verify.claims.conclusion import conclude
from slopecheck.verify.claims.regimes import NoLaw
from slopecheck.verify.core.results import Finding
from slopecheck.verify.running.sweep import Sweep

LARGER_SIZES = "Measure at larger sizes."


def withhold(finding: Finding, why: str, advice: str = LARGER_SIZES) -> Finding:
    """The finding with any refutation taken back. `why` is a sentence, which goes in front of its reason."""
    finding = conclude(finding)
    if finding.status == "supported":
        return finding
    links = [
        link.model_copy(update={"status": "undecided"}) if link.status == "fails" else link for link in finding.links
    ]
    reason = f"{why} {finding.reason.replace('Broken link', 'Undecided link')}"
    return finding.model_copy(
        update={"status": "inconclusive", "reason": reason, "advice": advice, "links": tuple(links)}
    )


@dataclass(frozen=True)
class _Early:
    check: Check
    why: str
    advice: str

    def prepare(self, settings: Settings) -> "_Early":
        return _Early(prepared(self.check, settings), self.why, self.advice)

    @property
    def wrapped(self) -> Check:
        return self.check

    def sweeps(self) -> Sequence[Sweep]:
        return self.check.sweeps()

    def judge(self, data: Data, settings: Settings) -> Finding:
        return withhold(self.check.judge(data, settings), f"The law is a limit, and {self.why}.", self.advice)

    def mutants(self, settings: Settings) -> Iterator[tuple[str, Check]]:
        return ((name, _Early(mutant, self.why, self.advice)) for name, mutant in self.check.mutants(settings))


def unless_early(check: Check, why: str, advice: str = LARGER_SIZES) -> Check:
    """The check, which cannot refute if `why` says that its sizes stop short of the limit. An empty `why` does not."""
    return _Early(check, why, advice) if why else check


def unmeasured(reason: str, advice: str, derivation: Sequence[Any] = (), **fields: Any) -> Study:
    """An inconclusive check that runs nothing, for parameters at which no size in reach would test the claim."""
    finding = Finding(status="inconclusive", reason=reason, advice=advice, **fields)
    return Study((), lambda data, predicted: finding, derivation=derivation)


def no_law(error: NoLaw) -> Study:
    advice = "State the law as `prediction`, or run `slopecheck derive` on the formula to see where it stops."
    return unmeasured(f"Nothing was measured, because {error}.", advice)
