"""From a fitted number, the other links and the rivals to one verdict."""

import math
from collections.abc import Mapping
from typing import Any

from slopecheck.verify.core.results import Finding, Link, LinkStatus, RivalResult
from slopecheck.verify.stats.judgement import judge_interval

LINK_STATUS: dict[str, LinkStatus] = {
    "supported": "holds",
    "refuted": "fails",
    "inconclusive": "undecided",
    "out-of-domain": "undecided",
}


def as_link(name: str, verdict: Any, detail: str | None = None) -> Link:
    """A verdict of the statistics, or a finding, as one link of a larger claim."""
    return Link(
        name=name,
        status=LINK_STATUS[verdict.status],
        detail=detail or " ".join(filter(None, [verdict.reason, verdict.advice])),
        predicted=verdict.predicted,
        estimate=verdict.estimate,
        interval=finite_interval(verdict.interval),
    )


def finite_interval(interval: tuple[float, float] | None) -> tuple[float, float] | None:
    """An interval with no ends says nothing, and JSON has no infinity."""
    return interval if interval and all(map(math.isfinite, interval)) else None


def nearby_rivals(predicted: float, tolerance: float, absolute: bool, what: str = "exponent") -> dict[str, float]:
    """Values off by 10% each way, or by enough to clear a wider tolerance."""
    if absolute or not predicted:
        step = 2 * tolerance
        return {f"{what} higher by {step:g}": predicted + step, f"{what} lower by {step:g}": predicted - step}
    percent = 10 if tolerance <= 0.05 else 5 * math.ceil(40 * tolerance / (1 - min(tolerance, 0.6)))
    return {
        f"{what} {percent}% larger": predicted * (1 + percent / 100),
        f"{what} {min(percent, 100)}% smaller": predicted * max(0.0, 1 - percent / 100),
    }


def judge_rivals(
    rivals: Mapping[str, float],
    interval: tuple[float, float] | None,
    predicted: float,
    tolerance: float,
    absolute: bool = False,
) -> tuple[RivalResult, ...]:
    """Each rival value, under the claim's own rule. A rival of zero borrows the width of the claim's tolerance."""
    results = []
    for name, value in rivals.items():
        borrowed = not (absolute or value)
        allowed = tolerance * abs(predicted) if borrowed else tolerance
        ends = interval or (-math.inf, math.inf)
        status = judge_interval(ends, value, allowed, absolute=absolute or borrowed)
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
            "advice": finding.advice or "More trials, or larger sizes, would settle that link.",
        }
    elif finding.status == "supported" and standing:
        update = {
            "status": "inconclusive",
            "reason": f"The data fits the claim, but does not refute the rival “{standing[0]}”.",
            "advice": "Use more trials or a tighter tolerance, or parameters at which the rival differs more.",
        }
    return finding.model_copy(update={**update, "interval": finite_interval(finding.interval)})
