"""`slopecheck forecast`: forecast larger runs from a table, with no law given."""

from typing import Annotated

import typer

from slopecheck.verify.cli import tables
from slopecheck.verify.cli.options import JsonOption


def command(
    data: tables.DataArgument,
    y: Annotated[str, typer.Option("--y", metavar="COL", help="What is forecast, such as the loss.")],
    x: Annotated[list[str], typer.Option("--x", metavar="COL", help="A size. Give one or two.")],
    predict: tables.PredictOption = None,
    predict_where: tables.PredictWhereOption = None,
    budget: tables.BudgetOption = None,
    cost: tables.CostOption = None,
    law: Annotated[
        tables.Repeated, typer.Option("--law", metavar="'y = FORMULA'", help="A form of your own to rank. Repeats.")
    ] = None,
    column: tables.ColumnOption = None,
    where: tables.WhereOption = None,
    keep: tables.KeepOption = None,
    by: tables.ByOption = None,
    groups: tables.GroupsOption = None,
    seed: Annotated[int, typer.Option("--seed", help="The seed of the starting points and the resamples.")] = 0,
    sheet: tables.SheetOption = None,
    decimal: tables.DecimalOption = None,
    out: tables.OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Forecast larger runs from a table, with an interval from back-tests."""
    from slopecheck.verify.fitting.forecasts.forecast import forecast

    table_options = tables.TableOptions(sheet, decimal, column or [], keep or [])
    table = table_options.runs(data, where, out)
    found = forecast(
        table,
        y,
        x,
        predict=table_options.targets(predict, predict_where),
        budgets=[tables.read_value(text, "a budget") for text in budget or ()],
        cost=cost,
        laws=law or (),
        by=by or (),
        groups=groups,
        seed=seed,
    )
    tables.show(found, out, as_json)
