"""The options of a run, declared once for all the commands that take them."""

import inspect
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from slopecheck.verify.cli.options import DeviceOption, JsonOption, SeedOption

DEFAULT_FOLDER = Path("reports/runs/latest")
DEFAULT_STORE = Path(".slopecheck/trials.sqlite")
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
