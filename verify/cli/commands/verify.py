"""`slopecheck verify`: the main job."""

from typing import TYPE_CHECKING

from slopecheck.verify.cli.run_options import RunOptions, TargetsArgument, with_run_options
from slopecheck.verify.cli.running import run_and_report

if TYPE_CHECKING:
    from slopecheck.verify.claims.claim import Claim


@with_run_options()
def command(targets: TargetsArgument = None, *, options: RunOptions) -> None:
    """Derive, measure and judge claims, and write the report."""

    def load() -> "list[Claim]":
        from slopecheck.verify.loading.targets import select_claims

        return select_claims(targets or [], options.profile)

    run_and_report(load, ["verify", *(targets or [])], options)
