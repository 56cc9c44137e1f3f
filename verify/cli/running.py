"""What the commands that run claims share: the run, the report and the exit status."""

import math
import sys
from collections.abc import Callable, Sequence
from contextlib import chdir, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from slopecheck.verify.claims.grid import parse_axes
from slopecheck.verify.cli.run_options import DEFAULT_STORE, RunOptions
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.files import require_writable
from slopecheck.verify.core.settings import parse_duration

if TYPE_CHECKING:
    from slopecheck.verify.claims.claim import Claim
    from slopecheck.verify.core.results import Results
    from slopecheck.verify.running.runner import Runner

EXIT_INTERRUPTED = 130


def open_runner(options: RunOptions) -> "Runner":
    from slopecheck.verify.running.runner import Runner

    store = None if options.store == "none" else options.store or DEFAULT_STORE
    if not options.store:
        try:
            require_writable(DEFAULT_STORE.parent)
        except InputError:
            print("This folder is read-only, so the run cannot be resumed. --store FILE mends that.", file=sys.stderr)
            store = None
    # Processes would only queue for one accelerator, each with its own copy of the runtime.
    workers = 1 if options.workers is None and options.device != "cpu" else options.workers
    limit = None if options.trial_limit is None else parse_duration(options.trial_limit, "--trial-limit")
    return Runner(workers, store, options.scheduler, tls=options.tls, trial_limit=limit, recheck=options.recheck)


def interrupted(options: RunOptions) -> NoReturn:
    resumes = "" if options.store == "none" else " Finished trials are stored, and the same command resumes."
    print(f"Interrupted.{resumes}", file=sys.stderr)
    raise typer.Exit(EXIT_INTERRUPTED) from None


def _run(load: Callable[[], Sequence["Claim"]], options: RunOptions) -> "Results":
    parameters = parse_axes(options.assignments)
    settle = None if options.settle is None else parse_duration(options.settle, "--settle")
    require_writable(options.out)

    from slopecheck.verify.claims.run import run_claims
    from slopecheck.verify.cli.progress import show_progress
    from slopecheck.verify.report.writer import draw_ahead

    # Whatever a user's file prints must not end up in the JSON.
    # Nor may it move the store or the report, by changing the working folder as it loads.
    with redirect_stdout(sys.stderr), chdir(start := Path.cwd()):
        claims = load()
        with chdir(start):
            runner = open_runner(options)
        try:
            with runner, show_progress() as progress:
                return run_claims(
                    claims,
                    parameters,
                    seed=options.seed,
                    profile=options.profile,
                    device=options.device,
                    runner=runner,
                    progress=progress,
                    effort=options.effort,
                    settle=settle,
                    on_result=draw_ahead,
                )
        except KeyboardInterrupt:
            interrupted(options)


def _with_commands(results: "Results", words: Sequence[str], options: RunOptions) -> "Results":
    """The results, with the command that repeats them and, where the advice is to settle a claim, the one for that."""
    from slopecheck.verify.claims.advice import SETTLE, SETTLE_LONGER

    minutes = max(10, math.ceil(4 * parse_duration(options.settle or "1", "--settle") / 60))
    command = replace(options, settle=f"{minutes}min").command(words)
    advice = f"This adds trials until it is decided, and keeps those that are stored: {command}"
    claims = [
        claim.model_copy(update={"advice": claim.advice.replace(SETTLE, advice).replace(SETTLE_LONGER, advice)})
        for claim in results.claims
    ]
    return results.model_copy(update={"command": options.command(words), "claims": tuple(claims)})


def run_and_report(load: Callable[[], Sequence["Claim"]], words: Sequence[str], options: RunOptions) -> NoReturn:
    """Run the claims that `load` returns, write and show the report, and exit with the verdicts' status.

    `words` is the command's name and its own arguments. A claim whose id is among them was asked for by name.
    """
    results = _with_commands(_run(load, options), words, options)

    from rich.console import Console

    from slopecheck.verify.core.exit_status import BAD_INPUT, claim_status, exit_status
    from slopecheck.verify.report.terminal import print_summary
    from slopecheck.verify.report.writer import write_report

    # A grid that was asked for by name is refused only if none of its points is in the domain.
    inside = {claim.id.partition("[")[0] for claim in results.claims if claim.status != "out-of-domain"}
    named = set(words) - inside
    refused = [
        claim for claim in results.claims if claim_status(claim, claim.id.partition("[")[0] in named) == BAD_INPUT
    ]
    only_refused = bool(refused) and all(claim.status == "out-of-domain" for claim in results.claims)
    if not (only_refused and (options.out / "results.json").exists()):
        written = write_report(results, options.out)
        if not only_refused:
            print(f"Report written to {options.out}. {written.pdf_note or ''}".strip(), file=sys.stderr)
    if options.as_json:
        print(results.model_dump_json(indent=2))
    elif not only_refused:
        print_summary(results, Console())
    if refused:
        raise InputError(f"{refused[0].id} is out of its domain. {refused[0].reason} Change the parameters with --set")
    raise typer.Exit(exit_status(results.claims))
