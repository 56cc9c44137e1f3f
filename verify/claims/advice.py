"""Advice that a user can follow. The statistics count trials, but a claim's trials are ordered with an option."""

import re

from slopecheck.verify.claims.claim import Data
from slopecheck.verify.core.results import Finding

SETTLE = "Run it with --settle 10min, which adds trials until it is decided, or with --effort 4."
SETTLE_LONGER = "Run it with --settle again, or for longer: it resumes from the stored trials."
# A sentence of the statistics that asks for a number of trials, and for no other sizes.
_ASKS_FOR_TRIALS = re.compile(r" ?(?:Run|Try) [\d,]+ trials(?! at every)(?:[^.]|\.\d)*\.")
_REWORDED = {
    "declare its shape or the order of its correction": "give the claim `exact`, or the order of its `correction`",
    "declare its shape": "give it to the claim as `exact`",
    "More trials, or larger sizes, would settle that link.": "",
}


def _followable(text: str) -> str:
    for said, meant in _REWORDED.items():
        text = text.replace(said, meant)
    return _ASKS_FOR_TRIALS.sub("", text).strip()


def with_advice(finding: Finding, data: Data, settling: bool) -> Finding:
    """An inconclusive finding about measurements, with the option that orders more of them."""
    if not data:
        return finding
    links = tuple(link.model_copy(update={"detail": _followable(link.detail)}) for link in finding.links)
    advice = _followable(finding.advice)
    if finding.status == "inconclusive":
        advice = f"{advice} {SETTLE_LONGER if settling else SETTLE}".strip()
        if copies := [name for name, trials in data.items() if trials.ignore_their_seeds]:
            advice = (
                f"The trials of {copies[0]!r} at each size are identical, so more of them would add nothing. Draw the "
                "experiment's randomness from its seed or, if it has none, measure at more sizes."
            )
    return finding.model_copy(update={"links": links, "reason": _followable(finding.reason), "advice": advice})
