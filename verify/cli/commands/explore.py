"""`slopecheck explore`: a first look at a table or a simulator that has no theory yet."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import chdir, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from slopecheck.verify.cli import running, tables
from slopecheck.verify.cli.options import SetOption, print_json
from slopecheck.verify.cli.run_options import RunOptions, with_run_options
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.files import require_writable
from slopecheck.verify.core.settings import parse_settings, show_number

if TYPE_CHECKING:
    from slopecheck.verify.exploring.result import Exploration

DEFAULT_FOLDER = Path("reports/runs/explore")
FOR_TABLES = ("errors", "groups", "column", "where", "keep", "by", "sheet", "decimal")
FOR_SIMULATORS = (
    "sizes",
    "trials",
    "assignments",
    "seed",
    "device",
    "workers",
    "store",
    "scheduler",
    "tls",
    "trial_limit",
    "recheck",
)
NO_CLAIM = (
    "No claim file is written, as a claim states a power law and the curve does not end in one. An exponential is a "
    "power law in -log(y/prefactor), and a ceiling in ceiling - y: explore that."
)
# An exploration, its folder and the text of its claim file.
Found = tuple["Exploration", Path, str | None]


@with_run_options(but=["assignments", "profile", "effort", "settle", "out"])
def command(
    context: typer.Context,
    data: Annotated[list[str], typer.Argument(metavar="DATA... | FILE.py:FUNCTION", help="Tables, or a simulator.")],
    x: Annotated[str | None, typer.Option("--x", metavar="COL", help="The sizes, or a name for them.")] = None,
    y: Annotated[str | None, typer.Option("--y", metavar="COL", help="What was measured, or which output.")] = None,
    statistic: Annotated[
        Literal["mean", "median", "log-mean"], typer.Option("--statistic", help="Which centre of the trials.")
    ] = "mean",
    errors: Annotated[str | None, typer.Option("--errors", metavar="COL", help="The standard error of y.")] = None,
    groups: tables.GroupsOption = None,
    column: tables.ColumnOption = None,
    where: tables.WhereOption = None,
    keep: tables.KeepOption = None,
    by: tables.ByOption = None,
    sheet: tables.SheetOption = None,
    decimal: tables.DecimalOption = None,
    sizes: Annotated[
        str | None, typer.Option("--sizes", metavar="LOW:HIGH", help="A simulator's sizes: 16:65536, or a list.")
    ] = None,
    trials: Annotated[int, typer.Option("--trials", help="A simulator's trials at each size.")] = 24,
    assignments: SetOption = None,
    out: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="Where the plots and the claim go.")
    ] = DEFAULT_FOLDER,
    *,
    options: RunOptions,
) -> None:
    """Show local slopes and the forms that fit, and write a claim file to start from."""
    simulates = any(re.search(r"\.py(:|$)", each, re.I) for each in data)
    for option in context.command.params:
        value = context.params[str(option.name)]
        if option.name in (FOR_TABLES if simulates else FOR_SIMULATORS) and value not in (option.default, None, (), []):
            given, other = ("a simulator", "a table") if simulates else ("a table", "a simulator such as sim.py:loss")
            raise InputError(f"{option.opts[0]} is for {other}, and {data[0]} is {given}: leave it out")
    if simulates:
        if len(data) > 1 or sizes is None:
            raise InputError(
                "a simulator is explored alone, over its sizes: write it like sim.py:loss --sizes 16:65536"
            )
        options = replace(options, out=out, assignments=assignments)
        found, skipped = [_of_simulator(data[0], sizes, trials, x, y, statistic, options)], list[str]()
    else:
        if not (x and y):
            raise InputError("a table is explored along two of its columns: name them with --x and --y")
        table_options = tables.TableOptions(sheet, decimal, column or [], keep or [])
        columns = {"x": x, "y": y, "errors": errors, "groups": groups, "statistic": statistic}
        found, skipped = _of_table([Path(each) for each in data], table_options, where or [], by or [], columns, out)
    _show(list(_written(found)), skipped, bool(by), options.as_json)


def _of_table(
    paths: list[Path],
    table_options: tables.TableOptions,
    where: list[str],
    by: list[str],
    columns: Mapping[str, Any],
    out: Path,
) -> tuple[list[Found], list[str]]:
    from slopecheck.verify.checks.recorded import RecordedSlope
    from slopecheck.verify.exploring.claim_file import seen_from, table_claim
    from slopecheck.verify.exploring.exploration import explore
    from slopecheck.verify.fitting.groups import each_group
    from slopecheck.verify.tables.selection import definitions

    check, folders = RecordedSlope(table_options.runs(paths, where, out), slope=0, **columns), set[Path]()

    def analyse(rows: Any, group: dict[str, str]) -> Found:
        runs = replace(check, data=rows).runs()
        x, y, errors = runs.values[check.x], runs.values[check.y], runs.values.get(check.errors or "")
        found = explore(x, y, errors=errors, groups=runs.groups, statistic=check.statistic, names=(check.x, check.y))
        update = {"source": f"{found.source}, from {runs.source}", "warnings": (*runs.warnings, *found.warnings)}
        found = found.model_copy(update={**update, "group": group})
        folder = out / re.sub(r"[^\w+]+", "-", "-".join(group.values()).lower())
        folder = out / f"{folder.name}-{len(folders)}" if folder in folders else folder
        folders.add(folder)
        keys = {"data": [seen_from(folder, path) for path in paths], **vars(table_options), **columns}
        return (
            found,
            folder,
            table_claim(found, keys | {"columns": dict(definitions(table_options.columns))}, where),
        )

    return each_group(check.data, by, analyse)


def _of_simulator(
    target: str, sizes: str, trials: int, x: str | None, y: str | None, statistic: str, options: RunOptions
) -> Found:
    from slopecheck.verify.claims.run import measure
    from slopecheck.verify.cli.progress import show_progress
    from slopecheck.verify.exploring import simulator
    from slopecheck.verify.exploring.claim_file import seen_from, simulator_claim
    from slopecheck.verify.exploring.exploration import explore
    from slopecheck.verify.loading.toml_experiments import named_function
    from slopecheck.verify.running.sweep import TrialError

    listed, given = simulator.read_sizes(sizes), parse_settings(options.assignments).items()
    parameters = {name: int(value) if value % 1 == 0 else show_number(value) for name, value in given}
    require_writable(options.out)
    # Whatever the user's file prints must not end up in the JSON, and it may change the working folder.
    with redirect_stdout(sys.stderr), chdir(start := Path.cwd()):
        function = named_function(target, Path(), {})
        plan = simulator.plan_trials(function, listed, trials, parameters, options.device)
        with chdir(start):
            runner = running.open_runner(options)
        try:
            with runner, show_progress() as progress:
                (measured,) = measure(plan, runner, options.seed, progress).values()
        except TrialError as error:
            raise InputError(f"{error}: mend the simulator, or leave that size out") from None
        except KeyboardInterrupt:
            running.interrupted(options)
    output, values = simulator.output_of(measured, y)
    file, _, name = target.rpartition(":")
    names = (x or simulator.size_name(function), name if output == "value" else output)
    found = explore(measured.sizes, values, statistic=statistic, names=names)
    found = found.model_copy(update={"source": f"{found.source}, from {target} with seed {options.seed}"})
    keys = {"experiment": f"{seen_from(options.out, file.removesuffix(':'))}:{name}", "y": output * (output != "value")}
    claim = simulator_claim(found, keys | {"trials": trials, "statistic": statistic}, listed, parameters)
    return found, options.out, claim


def _written(found: list[Found]) -> "Iterator[Exploration]":
    from slopecheck.verify.exploring.claim_file import write_claim

    for exploration, folder, claim in found:
        if claim:
            complete = exploration.model_copy(update={"claim_file": str(write_claim(claim, folder))})
        else:
            complete = exploration.model_copy(update={"warnings": (NO_CLAIM, *exploration.warnings)})
        complete.write(folder)
        print(f"The plots are in {folder / 'explore.html'}.", file=sys.stderr)
        yield complete


def _show(found: "list[Exploration]", skipped: list[str], is_split: bool, as_json: bool) -> None:
    if as_json:
        documents = [each.model_dump(mode="json") for each in found]
        print_json({"groups": documents, "warnings": skipped} if is_split else documents[0])
        tables.print_warnings(dict.fromkeys(warning for each in found for warning in each.warnings))
    else:
        tables.print_text("\n\n".join(map(str, found)))
    tables.print_warnings(skipped)
