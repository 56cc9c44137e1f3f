"""What the commands that read a table share."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from slopecheck.verify.cli.options import print_json
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.files import require_writable

Repeated = list[str] | None
DataArgument = Annotated[
    list[Path], typer.Argument(metavar="DATA...", help="CSV, TSV, JSON Lines, xlsx or Parquet files, as one table.")
]
ColumnOption = Annotated[
    Repeated, typer.Option("--column", metavar="NAME=FORMULA", help="Add a column, such as C=6*N*D. Repeats.")
]
WhereOption = Annotated[
    Repeated, typer.Option("--where", metavar="CONDITION", help="Use only rows with set=c4, N<1e9 or D/N>=20. Repeats.")
]
KeepOption = Annotated[
    Repeated,
    typer.Option(
        "--keep",
        metavar="RULE",
        help="Reduce the rows: 'lowest loss per N, D', 'last by step per run', 'mean loss of last 5 by step per run' "
        "or 'minimum of loss over N per C'. Repeats, in order.",
    ),
]
ByOption = Annotated[Repeated, typer.Option("--by", metavar="COL", help="One answer for each label here. Repeats.")]
PredictOption = Annotated[
    Repeated,
    typer.Option(
        "--predict", metavar="N=70B,D=1.4T|FILE", help="Predict at these sizes, or this file's rows. Repeats."
    ),
]
PredictWhereOption = Annotated[
    Repeated, typer.Option("--predict-where", metavar="CONDITION", help="As --where, for the file to predict.")
]
BudgetOption = Annotated[
    Repeated, typer.Option("--budget", metavar="C", help="Find the best sizes for this cost. Repeats.")
]
CostOption = Annotated[str | None, typer.Option("--cost", metavar="FORMULA", help="[default: 6*N*D]")]
OutOption = Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Write JSON, LaTeX, HTML and plots.")]
GroupsOption = Annotated[
    str | None, typer.Option("--groups", metavar="COL", help="Rows with one label here share a seed or a run.")
]
SheetOption = Annotated[str | None, typer.Option("--sheet", metavar="NAME", help="The sheet of a workbook.")]
DecimalOption = Annotated[
    str | None, typer.Option("--decimal", metavar="MARK", help="The decimal mark, if the file does not show it.")
]


@dataclass(frozen=True)
class TableOptions:
    """The options that apply alike to the runs and to a file of runs to predict."""

    sheet: str | None
    decimal: str | None
    columns: Sequence[str]
    keep: Sequence[str]

    def runs(self, paths: Sequence[Path], where: Repeated, out: Path | None = None) -> Any:
        from slopecheck.verify.tables.table import read_table

        options: dict[str, Any] = vars(self) | {"where": where or ()}
        table = read_table(paths, **options)
        if out is not None:
            require_writable(out)
        return table

    def targets(self, texts: Repeated, where: Repeated) -> list[Any]:
        """Sizes, or tables. A table gets those of the new columns and rules that its own columns allow."""
        from slopecheck.verify.tables.reduction import is_minimum_rule
        from slopecheck.verify.tables.table import read_table

        found: list[Any] = []
        for text in texts or ():
            if not os.path.isfile(text) and ("=" in text or not re.search(r"[*/\\]|\.[A-Za-z]", text)):  # noqa: PTH113
                found.append(read_sizes([text], "--predict"))
                continue
            table = read_table(text, decimal=self.decimal)
            for column in self.columns:
                with suppress(InputError):
                    table = read_table(table, columns=column)
            table = read_table(table, where=where or ())
            for rule in filterfalse(is_minimum_rule, self.keep):
                with suppress(InputError):
                    table = read_table(table, keep=rule)
            found.append(table)
        if where and all(isinstance(item, dict) for item in found):
            raise InputError("--predict-where picks rows of a file, and none is given: add --predict FILE")
        return found


def read_pairs(assignments: Sequence[str] | None, option: str) -> dict[str, str]:
    pairs = {}
    for assignment in assignments or ():
        name, _, text = (part.strip() for part in assignment.partition("="))
        if not (name and text):
            raise InputError(f"{option} {assignment!r} is not of the form NAME=VALUE: write it like N=70B")
        pairs[name] = text
    return pairs


def read_sizes(texts: Sequence[str] | None, option: str) -> dict[str, float]:
    """A comma divides two sizes only before a name, so that N=1,000,000 stays whole."""
    parts = [part for text in texts or () for part in re.split(r"[,;](?=[^,;=]*=)", text)]
    return {name: read_value(text, name) for name, text in read_pairs(parts, option).items()}


def read_value(text: str, name: str) -> float:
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


def show(result: Any, out: Path | None, as_json: bool) -> None:
    """A fit or a forecast."""
    if out is not None:
        result.write(out)
        print(f"Written to {out}.", file=sys.stderr)
    if as_json:
        print_json(result.model_dump(mode="json"))
        print_warnings(result.warnings)
    else:
        print_text(str(result))


def print_text(text: str, stream: TextIO | None = None) -> None:
    """Print in whatever characters the terminal can encode."""
    stream = stream or sys.stdout
    print(text.encode(stream.encoding or "utf-8", "backslashreplace").decode(stream.encoding or "utf-8"), file=stream)


def print_warnings(warnings: Iterable[str]) -> None:
    """Beside JSON, warnings go to standard error too, where a person sees them."""
    from slopecheck.verify.core.text import one_line

    for warning in warnings:
        print_text(f"warning: {one_line(warning)}", sys.stderr)
