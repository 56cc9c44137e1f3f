"""What a set of verdicts means to a script."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slopecheck.verify.core.results import ClaimResult

AS_EXPECTED, UNEXPECTED, BAD_INPUT, UNSETTLED = 0, 1, 2, 3


def claim_status(claim: "ClaimResult", named: bool) -> int:
    if claim.status == claim.expected or (claim.status == "inconclusive" and not claim.required):
        return AS_EXPECTED
    if claim.status == "out-of-domain":
        return BAD_INPUT if named else AS_EXPECTED
    return UNSETTLED if claim.status == "inconclusive" else UNEXPECTED


def exit_status(claims: Iterable["ClaimResult"], named: Collection[str] = ()) -> int:
    """The gravest status. A claim that is out of its domain is skipped, unless it is among those asked for by name."""
    statuses = {claim_status(claim, claim.id in named) for claim in claims}
    return next((status for status in (BAD_INPUT, UNEXPECTED, UNSETTLED) if status in statuses), AS_EXPECTED)
