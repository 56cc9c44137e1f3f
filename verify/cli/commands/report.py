from pathlib import Path
from typing import Annotated

import typer

from slopecheck.verify.core.errors import InputError


def command(
    file: Annotated[Path, typer.Argument(metavar="RESULTS.json", help="A run's results file, or its folder.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write. Default: the file's folder.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the paths as one JSON document.")] = False,
) -> None:
    """Write the LaTeX, PDF and HTML reports of an earlier run again, without running anything."""
    import json
    from dataclasses import asdict

    from rich.console import Console

    from slopecheck.verify.core.files import require_writable
    from slopecheck.verify.core.results_file import read_results, results_path
    from slopecheck.verify.report.terminal import print_summary, printable
    from slopecheck.verify.report.writer import results_json, write_documents, write_report

    results = read_results(file)
    folder = out or results_path(file).parent
    require_writable(folder)
    stored = folder / "results.json"
    if stored.exists() and stored.samefile(results_path(file)):
        written = write_documents(results, folder)  # rewriting the input would drop any field that is not ours
    elif out or not stored.exists() or results_json(read_results(stored)) == results_json(results):
        written = write_report(results, folder)
    else:
        raise InputError(f"{stored} holds another run, which this would replace: give a folder with --out")

    if as_json:
        print(json.dumps(asdict(written), default=str, indent=1))
        return
    console = Console()
    paths = ", ".join(str(path) for path in (written.pdf or written.tex, written.html))
    for line in filter(None, (f"Wrote {paths}", written.pdf_note)):
        console.print(printable(line, console), soft_wrap=True)
    print_summary(results, console)
