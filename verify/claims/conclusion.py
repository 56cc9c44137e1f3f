"""From a fitted number, the other links and the rivals to one verdict."""

import math
from collections.abc import Mapping
from typing import Any, get_args

from slopecheck.verify.core.results import Finding, Link, LinkStatus, RivalResult
from slopecheck.verify.stats.curves.advice import ask_for_trials
from slopecheck.verify.stats.judgement import Verdict, judge_interval

LINK_STATUS: dict[str, LinkStatus] = {
    "supported": "holds",
    "refuted": "fails",
    "inconclusive": "undecided",
    "out-of-domain": "undecided",
}


def as_link(name: str, verdict: Any, detail: str | None = None) -> Link:
    """A verdict of the statistics, an agreement or a finding, as one link of a larger claim."""
    if verdict.status in get_args(LinkStatus):
        return Link(name=name, status=verdict.status, detail=detail or verdict.reason)
    return Link(
        name=name,
        status=LINK_STATUS[verdict.status],
        detail=detail or " ".join(filter(None, [verdict.reason, verdict.advice])),
        predicted=verdict.predicted,
        estimate=verdict.estimate,
        interval=finite_interval(verdict.interval),
    )


def as_rival(name: str, verdict: Any, detail: str | None = None, predicted: float | None = None) -> RivalResult:
    """The verdict on a wrong version of the claim, as its rival."""
    detail = verdict.reason if detail is None else detail
    return RivalResult(name=name, status=verdict.status, detail=detail, predicted=predicted)


def finite_interval(interval: tuple[float, float] | None) -> tuple[float, float] | None:
    """An interval with no ends says nothing, and JSON has no infinity."""
    return interval if interval and all(map(math.isfinite, interval)) else None


def _nearby_values(verdict: Verdict, what: str) -> dict[str, float]:
    """Values off by 10% each way, or by enough to clear a wider tolerance."""
    predicted, tolerance = verdict.predicted, verdict.tolerance
    if verdict.absolute or not predicted:
        step = 2 * tolerance
        return {f"{what} higher by {step:g}": predicted + step, f"{what} lower by {step:g}": predicted - step}
    percent = 10 if tolerance <= 0.05 else 5 * math.ceil(40 * tolerance / (1 - min(tolerance, 0.6)))
    return {
        f"{what} {percent}% larger": predicted * (1 + percent / 100),
        f"{what} {min(percent, 100)}% smaller": predicted * max(0.0, 1 - percent / 100),
    }


def judge_rivals(
    verdict: Verdict, rivals: Mapping[str, float] | None = None, nearby: str = ""
) -> tuple[RivalResult, ...]:
    """Each rival value, under the verdict's own rule. A rival of zero borrows the width of its tolerance.

    `nearby` names the quantity, and adds values of it that lie just outside the tolerance each way.
    """
    values = {**(rivals or {}), **(_nearby_values(verdict, nearby) if nearby else {})}
    results = []
    for name, value in values.items():
        borrowed = not (verdict.absolute or value)
        allowed = verdict.tolerance * abs(verdict.predicted) if borrowed else verdict.tolerance
        status = judge_interval(verdict.interval, value, allowed, absolute=verdict.absolute or borrowed)
        results.append(RivalResult.model_validate({"name": name, "predicted": value, "status": status}))
    return tuple(results)


def conclude(finding: Finding) -> Finding:
    """Let the links and rivals overrule the verdict on the headline number.

    A link that fails refutes. Support needs every link to hold and every rival to be refuted.
    """
    update: dict[str, object] = {}
    failed = [link for link in finding.links if link.status == "fails"]
    undecided = [link for link in finding.links if link.status == "undecided"]
    standing = [rival.name for rival in finding.rivals if rival.status != "refuted"]
    if failed:
        update = {"status": "refuted", "reason": f"Broken link, {failed[0].name}: {failed[0].detail}", "advice": ""}
    elif finding.status == "supported" and undecided:
        update = {
            "status": "inconclusive",
            "reason": f"Undecided link, {undecided[0].name}: {undecided[0].detail}",
            "advice": finding.advice or ask_for_trials("More trials, or larger sizes, would settle that link."),
        }
    elif finding.status == "supported" and standing:
        update = {
            "status": "inconclusive",
            "reason": f"The data fits the claim, but does not refute the rival “{standing[0]}”.",
            "advice": "A tighter tolerance may refute it, and so may parameters at which it differs more.",
        }
    return finding.model_copy(update={**update, "interval": finite_interval(finding.interval)})
