"""`slopecheck mutate`: would the claims notice a wrong prediction?"""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict

import typer

from slopecheck.verify.claims.grid import parse_axes
from slopecheck.verify.cli.options import JsonOption, SeedOption, print_json
from slopecheck.verify.cli.running import (
    GridOption,
    ProfileOption,
    RunOptions,
    StoreOption,
    TargetsArgument,
    WorkersOption,
    open_runner,
)
from slopecheck.verify.core.errors import InputError


def command(
    targets: TargetsArgument = None,
    assignments: GridOption = None,
    profile: ProfileOption = "quick",
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put each exponent off by ±10% and each prefactor by ±25%, and count how many are refuted."""
    from rich.console import Console

    from slopecheck.verify.claims.mutation import judge_mutants
    from slopecheck.verify.claims.plan import plan_claims
    from slopecheck.verify.core.exit_status import UNEXPECTED
    from slopecheck.verify.loading.targets import select_claims
    from slopecheck.verify.report.terminal import printable
    from slopecheck.verify.running.sweep import TrialError

    console, mutants = Console(stderr=True) if as_json else Console(file=sys.stdout), []
    with redirect_stdout(sys.stderr), open_runner(RunOptions(workers=workers, store=store)) as runner:
        try:
            for plan in plan_claims(select_claims(targets or [], profile), parse_axes(assignments), profile):
                for mutant in judge_mutants(plan, runner, seed):
                    console.out(
                        printable(f"{mutant.claim}, {mutant.change}: {mutant.status}", console), highlight=False
                    )
                    mutants.append(mutant)
        except TrialError as error:
            raise InputError(f"{error}: mend the experiment first") from error
    if not mutants:
        raise InputError("these claims predict no exponent or prefactor to mutate: name others")
    refuted = sum(mutant.status == "refuted" for mutant in mutants)
    if as_json:
        print_json({"refuted": refuted, "total": len(mutants), "mutants": [asdict(mutant) for mutant in mutants]})
    else:
        print(f"{refuted} of {len(mutants)} wrong predictions were refuted")
    raise typer.Exit(0 if refuted == len(mutants) else UNEXPECTED)
