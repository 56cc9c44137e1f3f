"""`slopecheck fit`: fit any law to a table of runs."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from slopecheck.verify.cli.options import JsonOption, print_json
from slopecheck.verify.cli.tables import (
    DataArgument,
    DecimalOption,
    GroupsOption,
    SheetOption,
    WhereOption,
    print_text,
    print_warnings,
)
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.files import require_writable

Repeated = list[str] | None


def command(
    data: DataArgument,
    law: Annotated[
        list[str],
        typer.Option(
            "--law",
            metavar="'y = FORMULA'",
            help="Names that are not columns are fitted. Definitions may follow, after ;",
        ),
    ],
    objective: Annotated[
        Literal["log-huber", "log", "plain"], typer.Option("--objective", help="What is minimised.")
    ] = "log-huber",
    delta: Annotated[float, typer.Option("--delta", help="Where Huber's loss turns from square to linear.")] = 1e-3,
    where: WhereOption = None,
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
    groups: GroupsOption = None,
    predict: Annotated[
        Repeated, typer.Option("--predict", metavar="N=70B,D=1.4T", help="Predict at these sizes. Repeats.")
    ] = None,
    budget: Annotated[
        Repeated, typer.Option("--budget", metavar="C", help="Find the best sizes for this cost. Repeats.")
    ] = None,
    cost: Annotated[str | None, typer.Option("--cost", metavar="FORMULA", help="[default: 6*N*D]")] = None,
    given: Annotated[
        Repeated, typer.Option("--given", metavar="SIZE=VALUE", help="A size for all predictions and budgets.")
    ] = None,
    resamples: Annotated[int, typer.Option("--resamples", help="The size of the bootstrap; 0 for none.")] = 2000,
    seed: Annotated[int, typer.Option("--seed", help="The seed of the search and the bootstrap.")] = 0,
    sheet: SheetOption = None,
    decimal: DecimalOption = None,
    out: Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Write JSON, LaTeX, HTML and plots.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a law to a table of runs, with no starting values."""
    from slopecheck.verify.fitting.fit import fit_law
    from slopecheck.verify.tables.table import parse_conditions, read_table

    table = read_table(data, sheet=sheet, decimal=decimal)
    if out is not None:
        require_writable(out)
    fit = fit_law(
        table,
        "; ".join(law),
        objective=objective,
        delta=delta,
        where=parse_conditions(where),
        fixed={name: _value(text, name) for name, text in _pairs(assignments, "--set").items()},
        bounds={name: _ends(text, name) for name, text in _pairs(bound, "--bound").items()},
        free=free or (),
        groups=groups,
        predict=[_sizes([text], "--predict") for text in predict or ()],
        budgets=[_value(text, "a budget") for text in budget or ()],
        cost=cost,
        given=_sizes(given, "--given"),
        resamples=resamples,
        seed=seed,
    )
    if out is not None:
        fit.write(out)
        print(f"Written to {out}.", file=sys.stderr)
    if as_json:
        print_json(fit.model_dump(mode="json"))
        print_warnings(fit.warnings)
    else:
        print_text(str(fit))


def _pairs(assignments: Sequence[str] | None, option: str) -> dict[str, str]:
    pairs = {}
    for assignment in assignments or ():
        name, _, text = (part.strip() for part in assignment.partition("="))
        if not (name and text):
            raise InputError(f"{option} {assignment!r} is not of the form NAME=VALUE: see `slopecheck fit --help`")
        pairs[name] = text
    return pairs


def _sizes(texts: Sequence[str] | None, option: str) -> dict[str, float]:
    """A comma divides two sizes only before a name, so that N=1,000,000 stays whole."""
    parts = [part for text in texts or () for part in re.split(r"[,;](?=[^,;=]*=)", text)]
    return {name: _value(text, name) for name, text in _pairs(parts, option).items()}


def _value(text: str, name: str) -> float:
    """A number as a table would hold it, or a formula in numbers."""
    import math

    from slopecheck.theory.general.errors import TheoryError
    from slopecheck.theory.general.formulas.parser import parse_formula
    from slopecheck.verify.tables.cells import read_cell

    value = read_cell(text)
    try:
        return float(parse_formula(text, [])) if value is None or math.isnan(value) else value
    except (TheoryError, TypeError):
        raise InputError(
            f"{name} is {text!r:.60}, which is not a number: write it like 0.3, 3/10, 1e9 or 70B"
        ) from None


def _ends(text: str, name: str) -> tuple[float | None, ...]:
    if text.count(":") != 1:
        raise InputError(f"the bounds of {name} are {text!r:.60}: write them like 0:1, or 0: for no upper end")
    return tuple(_value(end, f"a bound of {name}") if end.strip() else None for end in text.split(":"))
