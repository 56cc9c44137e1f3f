from pathlib import Path
from typing import Annotated

import typer


def command(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The earlier results.json, or its folder.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The later one.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Compare two runs. Exit status 1 if a verdict changed, a measurement shifted beyond noise, or a claim is gone."""
    from rich.console import Console

    from slopecheck.verify.core.diff import diff_results
    from slopecheck.verify.core.results_file import read_results
    from slopecheck.verify.report.changes import changes_json, print_changes

    changes = diff_results(read_results(old), read_results(new))
    if as_json:
        print(changes_json(changes))
    else:
        print_changes(changes, Console())
    raise typer.Exit(int(any(change.is_regression for change in changes)))
