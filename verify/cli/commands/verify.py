"""`slopecheck verify`: the main job."""

from typing import TYPE_CHECKING

from slopecheck.verify.cli.options import DeviceOption, JsonOption, SeedOption
from slopecheck.verify.cli.running import (
    DEFAULT_FOLDER,
    EffortOption,
    GridOption,
    OutOption,
    ProfileOption,
    RecheckOption,
    RunOptions,
    SchedulerOption,
    SettleOption,
    StoreOption,
    TargetsArgument,
    TlsOption,
    TrialLimitOption,
    WorkersOption,
    run_and_report,
)

if TYPE_CHECKING:
    from slopecheck.verify.claims.claim import Claim


def command(
    targets: TargetsArgument = None,
    assignments: GridOption = None,
    profile: ProfileOption = "quick",
    seed: SeedOption = 0,
    effort: EffortOption = 1,
    settle: SettleOption = None,
    out: OutOption = DEFAULT_FOLDER,
    device: DeviceOption = "cpu",
    workers: WorkersOption = None,
    store: StoreOption = None,
    scheduler: SchedulerOption = None,
    tls: TlsOption = None,
    trial_limit: TrialLimitOption = None,
    recheck: RecheckOption = True,
    as_json: JsonOption = False,
) -> None:
    """Derive, measure and judge claims, and write the report."""

    def load() -> "list[Claim]":
        from slopecheck.verify.loading.targets import select_claims

        return select_claims(targets or [], profile)

    options = RunOptions(
        assignments=assignments,
        profile=profile,
        seed=seed,
        effort=effort,
        settle=settle,
        out=out,
        device=device,
        workers=workers,
        store=store,
        scheduler=scheduler,
        tls=tls,
        trial_limit=trial_limit,
        recheck=recheck,
        as_json=as_json,
    )
    run_and_report(load, ["verify", *(targets or [])], options)
