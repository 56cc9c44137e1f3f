"""`slopecheck fit`: fit any law to a table of runs."""

from typing import Annotated, Any, Literal

import typer

from slopecheck.verify.cli import tables
from slopecheck.verify.cli.options import JsonOption
from slopecheck.verify.cli.tables import Repeated, read_pairs, read_value
from slopecheck.verify.core.errors import InputError


def command(
    data: tables.DataArgument,
    law: Annotated[
        list[str],
        typer.Option(
            "--law",
            metavar="'y = FORMULA'",
            help="Names that are not columns are fitted. Definitions may follow, after ;. Repeat it to compare laws.",
        ),
    ],
    objective: Annotated[
        Literal["log-huber", "log", "plain"], typer.Option("--objective", help="What is minimised.")
    ] = "log-huber",
    delta: Annotated[float, typer.Option("--delta", help="Where Huber's loss turns from square to linear.")] = 1e-3,
    column: tables.ColumnOption = None,
    where: tables.WhereOption = None,
    keep: tables.KeepOption = None,
    by: tables.ByOption = None,
    assignments: Annotated[
        Repeated,
        typer.Option("--set", metavar="NAME=VALUE", help="Hold a parameter at 0.3, 3/10 or exp(6.2). Repeats."),
    ] = None,
    bound: Annotated[
        Repeated, typer.Option("--bound", metavar="NAME=LOW:HIGH", help="Either end may be left out. Repeats.")
    ] = None,
    free: Annotated[
        Repeated, typer.Option("--free", metavar="NAME", help="Fit this name, though a column has it.")
    ] = None,
    groups: tables.GroupsOption = None,
    predict: tables.PredictOption = None,
    predict_where: tables.PredictWhereOption = None,
    budget: tables.BudgetOption = None,
    cost: tables.CostOption = None,
    given: Annotated[
        Repeated, typer.Option("--given", metavar="SIZE=VALUE", help="A size for all predictions and budgets.")
    ] = None,
    resamples: Annotated[int, typer.Option("--resamples", help="The size of the bootstrap; 0 for none.")] = 2000,
    seed: Annotated[int, typer.Option("--seed", help="The seed of the search and the bootstrap.")] = 0,
    sheet: tables.SheetOption = None,
    decimal: tables.DecimalOption = None,
    out: tables.OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a law to a table of runs, with no starting values."""
    from slopecheck.verify.fitting.comparison import fit_laws
    from slopecheck.verify.fitting.fit import fit_law
    from slopecheck.verify.fitting.law import separate_laws

    table_options = tables.TableOptions(sheet, decimal, column or [], keep or [])
    table = table_options.runs(data, where, out)
    laws = separate_laws(law, table)
    options: dict[str, Any] = {
        "objective": objective,
        "delta": delta,
        "fixed": {name: read_value(text, name) for name, text in read_pairs(assignments, "--set").items()},
        "bounds": {name: _ends(text, name) for name, text in read_pairs(bound, "--bound").items()},
        "free": free or (),
        "groups": groups,
        "predict": table_options.targets(predict, predict_where),
        "budgets": [read_value(text, "a budget") for text in budget or ()],
        "cost": cost,
        "given": tables.read_sizes(given, "--given"),
        "resamples": resamples,
        "seed": seed,
    }
    several = by or len(laws) > 1
    tables.show(
        fit_laws(table, laws, by=by or (), **options) if several else fit_law(table, laws[0], **options), out, as_json
    )


def _ends(text: str, name: str) -> tuple[float | None, ...]:
    if text.count(":") != 1:
        raise InputError(f"the bounds of {name} are {text!r:.60}: write them like 0:1, or 0: for no upper end")
    return tuple(read_value(end, f"a bound of {name}") if end.strip() else None for end in text.split(":"))
