"""Advice that a user can follow. The statistics count trials, but a claim's trials are ordered with an option."""

from slopecheck.verify.claims.claim import Data
from slopecheck.verify.core.results import Finding

SETTLE = "Run it with --settle 10min, which adds trials until it is decided, or with --effort 4."
SETTLE_LONGER = "Run it with --settle again, or for longer: it resumes from the stored trials."
EXHAUSTED = "No more trials can be added. Widen the tolerance or change the experiment, and then use another seed."


def with_advice(finding: Finding, data: Data, settling: bool) -> Finding:
    """An inconclusive finding about measurements, with the option that orders more of them."""
    if not data or finding.status != "inconclusive":
        return finding
    advice = f"{finding.advice} {SETTLE_LONGER if settling else SETTLE}".strip()
    if copies := [name for name, trials in data.items() if trials.ignore_their_seeds]:
        advice = (
            f"The trials of {copies[0]!r} at each size are identical, so more of them would add nothing. Draw the "
            "experiment's randomness from its seed or, if it has none, measure at more sizes."
        )
    return finding.model_copy(update={"advice": advice})
