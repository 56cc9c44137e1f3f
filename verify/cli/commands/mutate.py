"""`slopecheck mutate`: would the claims notice a wrong prediction?"""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict

import typer

from slopecheck.verify.claims.grid import parse_axes
from slopecheck.verify.cli.options import print_json
from slopecheck.verify.cli.run_options import REMOTE, RunOptions, TargetsArgument, with_run_options
from slopecheck.verify.cli.running import open_runner
from slopecheck.verify.core.errors import InputError


@with_run_options(but=["effort", "settle", "out", *REMOTE])
def command(targets: TargetsArgument = None, *, options: RunOptions) -> None:
    """Put each exponent off by ±10% and each prefactor by ±25%, and count how many are refuted."""
    from rich.console import Console

    from slopecheck.verify.claims.mutation import judge_mutants
    from slopecheck.verify.claims.plan import plan_claims
    from slopecheck.verify.core.exit_status import UNEXPECTED
    from slopecheck.verify.loading.targets import select_claims
    from slopecheck.verify.report.terminal import printable
    from slopecheck.verify.running.sweep import TrialError

    console, mutants, profile = Console(file=sys.stderr if options.as_json else sys.stdout), [], options.profile
    with redirect_stdout(sys.stderr), open_runner(options) as runner:
        try:
            for plan in plan_claims(select_claims(targets or [], profile), parse_axes(options.assignments), profile):
                for mutant in judge_mutants(plan, runner, options.seed):
                    console.out(
                        printable(f"{mutant.claim}, {mutant.change}: {mutant.status}", console), highlight=False
                    )
                    mutants.append(mutant)
        except TrialError as error:
            raise InputError(f"{error}: mend the experiment first") from error
    if not mutants:
        raise InputError("these claims predict no exponent or prefactor to mutate: name others")
    refuted = sum(mutant.status == "refuted" for mutant in mutants)
    if options.as_json:
        print_json({"refuted": refuted, "total": len(mutants), "mutants": [asdict(mutant) for mutant in mutants]})
    else:
        print(f"{refuted} of {len(mutants)} wrong predictions were refuted")
    raise typer.Exit(0 if refuted == len(mutants) else UNEXPECTED)
