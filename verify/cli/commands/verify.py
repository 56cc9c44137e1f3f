"""`slopecheck verify`: the main job."""

from typing import TYPE_CHECKING

from slopecheck.verify.cli.running import RunOptions, TargetsArgument, run_and_report, with_run_options

if TYPE_CHECKING:
    from slopecheck.verify.claims.claim import Claim


@with_run_options()
def command(targets: TargetsArgument = None, *, options: RunOptions) -> None:
    """Derive, measure and judge claims, and write the report."""

    def load() -> "list[Claim]":
        from slopecheck.verify.loading.targets import select_claims

        return select_claims(targets or [], options.profile)

    run_and_report(load, ["verify", *(targets or [])], options)
