"""`slopecheck check`: judge one slope on a table of measurements."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from slopecheck.verify.cli import tables
from slopecheck.verify.cli.options import JsonOption, print_json
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.settings import Number, parse_number


def command(
    context: typer.Context,
    data: tables.DataArgument,
    x: Annotated[str, typer.Option("--x", metavar="COL", help="The sizes. Rows of one size are trials.")],
    y: Annotated[str, typer.Option("--y", metavar="COL", help="What was measured.")],
    slope: Annotated[str, typer.Option("--slope", metavar="P", help="The claim y ~ x^P, signed: -1.15 or -23/20.")],
    tolerance: Annotated[str, typer.Option("--tolerance", metavar="T", help="Relative to the slope.")] = "0.05",
    absolute: Annotated[bool, typer.Option("--absolute", help="The tolerance is in the slope's own units.")] = False,
    prefactor: Annotated[str | None, typer.Option("--prefactor", metavar="C", help="Judge it too, at 10%.")] = None,
    errors: Annotated[str | None, typer.Option("--errors", metavar="COL", help="The standard error of y.")] = None,
    groups: tables.GroupsOption = None,
    statistic: Annotated[
        Literal["mean", "median", "log-mean"], typer.Option("--statistic", help="Which centre obeys the law.")
    ] = "mean",
    correction: Annotated[
        str, typer.Option("--correction", metavar="FORM", help="unknown, no-log, none, floor, or orders such as 1/2,1.")
    ] = "unknown",
    log_power: Annotated[str, typer.Option("--log-power", metavar="K", help="A known factor (log x)^K.")] = "0",
    rival: Annotated[
        list[str] | None, typer.Option("--rival", metavar="[NAME=]P", help="A slope that must be refuted. Repeats.")
    ] = None,
    column: tables.ColumnOption = None,
    where: tables.WhereOption = None,
    keep: tables.KeepOption = None,
    by: tables.ByOption = None,
    sheet: tables.SheetOption = None,
    decimal: tables.DecimalOption = None,
    out: Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Write the report here.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Judge the claim y ~ x^slope on a table of measurements."""
    from slopecheck.verify.checks.recorded import RecordedSlope
    from slopecheck.verify.claims.claim import Settings
    from slopecheck.verify.claims.run import versions
    from slopecheck.verify.core.exit_status import UNSETTLED, exit_status
    from slopecheck.verify.core.results import ClaimResult, Results
    from slopecheck.verify.fitting.groups import each_group
    from slopecheck.verify.fitting.result import show_group

    check = RecordedSlope(
        tables.TableOptions(sheet, decimal, column or [], keep or []).runs(data, where),
        x,
        y,
        _finite(slope, "--slope"),
        tolerance=float(_finite(tolerance.removesuffix("%"), "--tolerance")) / (100 if "%" in tolerance else 1),
        absolute=absolute,
        prefactor=None if prefactor is None else _finite(prefactor, "--prefactor"),
        errors=errors,
        groups=groups,
        statistic=statistic,
        correction=correction
        if correction[:1].isalpha()
        else [float(_finite(p, "an order")) for p in correction.split(",")],
        log_power=_finite(log_power, "--log-power"),
        rivals={_rival_name(text): _finite(text.rpartition("=")[2], "--rival") for text in rival or ()},
        nearby_overrule=False,
    )
    if not (check.slope or absolute):
        raise InputError("a relative tolerance around a slope of 0 is empty: add --absolute")

    def judge(rows: Any, group: dict[str, str]) -> tuple[ClaimResult, Any]:
        runs = replace(check, data=rows).runs()
        statement = f"{y} scales as {x} to the power {slope}" + f", where {show_group(group)}" * bool(group) + "."
        name = "-".join([y, "against", x, *group.values()])
        return ClaimResult(**dict(check.judge_runs(runs, Settings())), id=name, statement=statement), runs

    judged, skipped = each_group(check.data, by or (), judge)
    results = Results(claims=tuple(claim for claim, _ in judged), command=_command_line(context), versions=versions())
    _show(results, [runs for _, runs in judged], skipped, bool(by), out, as_json)
    raise typer.Exit(exit_status(results.claims) or UNSETTLED * bool(skipped))


def _finite(text: str, name: str) -> Number:
    value = parse_number(text, name)
    if isinstance(value, float):
        raise InputError(f"{name} is infinite: give a finite number")
    return value


def _rival_name(text: str) -> str:
    return text.rpartition("=")[0].strip() or f"slope {text}"


def _command_line(context: typer.Context) -> str:
    """The command that repeats the check."""
    words = ["slopecheck", "check", *map(str, context.params["data"])]
    for option in context.command.params:
        value = context.params[str(option.name)]
        if option.name not in ("data", "out", "as_json") and value and value != option.default:
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [option.opts[0]] if item is True else [option.opts[0], item]
    return shlex.join(words)


def _show(results: Any, runs: list[Any], skipped: list[str], is_split: bool, out: Path | None, as_json: bool) -> None:
    import json

    from slopecheck.verify.report.terminal import describe
    from slopecheck.verify.report.writer import results_json, write_report

    if out is not None:
        print(f"Report written to {out}. {write_report(results, out).pdf_note}".strip(), file=sys.stderr)
    if as_json:
        document = json.loads(results_json(results))
        warnings = list(dict.fromkeys([*skipped, *(warning for each in runs for warning in each.warnings)]))
        left_out = [entry.model_dump() for each in runs for entry in each.left_out]
        print_json(
            {**({} if is_split else document["claims"][0]), "warnings": warnings, "left_out": left_out, **document}
        )
        tables.print_warnings(warnings)
    else:
        tables.print_text("\n\n".join(map(describe, results.claims)))
        tables.print_warnings(skipped)
