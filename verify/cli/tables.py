"""What the commands that read a table share."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, TextIO

import typer

DataArgument = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV, TSV, JSON Lines, xlsx or Parquet file.")]
WhereOption = Annotated[
    list[str] | None, typer.Option("--where", metavar="COL=VALUE", help="Use only the rows with this value. Repeats.")
]
GroupsOption = Annotated[
    str | None, typer.Option("--groups", metavar="COL", help="Rows with one label here share a seed or a run.")
]
SheetOption = Annotated[str | None, typer.Option("--sheet", metavar="NAME", help="The sheet of a workbook.")]
DecimalOption = Annotated[
    str | None, typer.Option("--decimal", metavar="MARK", help="The decimal mark, if the file does not show it.")
]


def print_text(text: str, stream: TextIO | None = None) -> None:
    """Print in whatever characters the terminal can encode."""
    stream = stream or sys.stdout
    print(text.encode(stream.encoding or "utf-8", "backslashreplace").decode(stream.encoding or "utf-8"), file=stream)


def print_warnings(warnings: Iterable[str]) -> None:
    """Beside JSON, warnings go to standard error too, where a person sees them."""
    from slopecheck.verify.core.text import one_line

    for warning in warnings:
        print_text(f"warning: {one_line(warning)}", sys.stderr)
