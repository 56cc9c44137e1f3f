"""What the commands that run claims share: their options, the run, the report and the exit status."""

import inspect
import math
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

import typer

from slopecheck.verify.claims.grid import parse_axes
from slopecheck.verify.cli.options import DeviceOption, JsonOption, SeedOption
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.files import require_writable
from slopecheck.verify.core.settings import parse_duration

if TYPE_CHECKING:
    from slopecheck.verify.claims.claim import Claim
    from slopecheck.verify.core.results import Results
    from slopecheck.verify.running.runner import Runner

DEFAULT_FOLDER = Path("reports/runs/latest")
DEFAULT_STORE = Path(".slopecheck/trials.sqlite")
EXIT_INTERRUPTED = 130
REMOTE = ("device", "scheduler", "tls", "trial_limit", "recheck")  # of use only for costly trials

TargetsArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="[TARGET]...", help="Claim ids, prefixes such as sparse, or .py, .toml and .tex files."),
]
ProfileOption = Annotated[Literal["quick", "full"], typer.Option("--profile", help="How many sizes and trials.")]
GridOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="Set a parameter: 0.3, 3/10, 1e9 or inf. A list such as 2,3,7 runs each value. Repeats.",
    ),
]
EffortOption = Annotated[float, typer.Option("--effort", metavar="K", help="Multiply every number of trials by K.")]
SettleOption = Annotated[
    str | None,
    typer.Option(
        "--settle", metavar="TIME", help="Add trials and sizes until each claim is decided, for at most 90s, 10min, 2h."
    ),
]
OutOption = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where the results and the report go.")]
WorkersOption = Annotated[int | None, typer.Option("--workers", help="Local processes. By default, one a core.")]
StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store", metavar="FILE", help=f"Where finished trials are kept, or none.  [default: {DEFAULT_STORE}]"
    ),
]
SchedulerOption = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask scheduler.")
]
TlsOption = Annotated[
    Path | None,
    typer.Option("--tls", metavar="FILE", help="A PEM file with the key and certificate for the scheduler."),
]
TrialLimitOption = Annotated[
    str | None,
    typer.Option("--trial-limit", metavar="TIME", help="Give up on a trial after this long: 90s, 10min, 2h."),
]
RecheckOption = Annotated[
    bool, typer.Option("--recheck/--no-recheck", help="Run some stored trials again before trusting the rest.")
]


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Each field is also an option of the commands that ask for it through `with_run_options`."""

    assignments: GridOption = None
    profile: ProfileOption = "quick"
    seed: SeedOption = 0
    effort: EffortOption = 1
    settle: SettleOption = None
    out: OutOption = DEFAULT_FOLDER
    device: DeviceOption = "cpu"
    workers: WorkersOption = None
    store: StoreOption = None
    scheduler: SchedulerOption = None
    tls: TlsOption = None
    trial_limit: TrialLimitOption = None
    recheck: RecheckOption = True
    as_json: JsonOption = False

    def command(self, words: Sequence[str]) -> str:
        """The command that repeats the run. How it was run, and where it was written, change no number."""
        settings = [word for assignment in self.assignments or () for word in ("--set", assignment)]
        device = [] if self.device == "cpu" else ["--device", self.device]
        effort = [] if self.effort == 1 else ["--effort", f"{self.effort:.15g}"]
        effort += ["--settle", self.settle] if self.settle else []
        return shlex.join(
            ["slopecheck", *words, *settings, "--profile", self.profile, "--seed", str(self.seed), *effort, *device]
        )


def with_run_options(*, but: Sequence[str] = ()) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the options of a run, which it then gets as its argument `options`."""
    shared = {name: each for name, each in inspect.signature(RunOptions).parameters.items() if name not in but}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**arguments: Any) -> None:
            command(options=RunOptions(**{name: arguments.pop(name) for name in shared}), **arguments)

        own = [each for name, each in inspect.signature(command).parameters.items() if name != "options"]
        signature = inspect.Signature([*own, *shared.values()])
        annotations = {name: each.annotation for name, each in signature.parameters.items()}
        run.__dict__["__signature__"], run.__annotations__ = signature, annotations
        return run

    return decorate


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
