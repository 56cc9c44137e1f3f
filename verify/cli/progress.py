"""Progress on standard error: a bar on a terminal, and a line a claim elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from slopecheck.verify.claims import plan
from slopecheck.verify.report.terminal import printable

REDRAW_SECONDS = 0.25


@contextmanager
def show_progress() -> Iterator[plan.Progress]:
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    tasks: dict[str, TaskID] = {}
    announced: set[str] = set()
    # A thread that redraws the bars would take time from the trials, and keep workers from starting as copies.
    bars = Progress(
        *columns, console=console, auto_refresh=False, disable=not console.is_terminal, redirect_stdout=False
    )
    drawn = 0.0
    with bars if console.is_terminal else nullcontext():  # Older releases of rich print a blank line as bars stop.

        def advance(claim: str, total: int, finished: int) -> None:
            nonlocal drawn
            if claim not in tasks:
                tasks[claim] = bars.add_task(printable(claim, console).plain, total=total)
            # The line waits for the first trial, so that a request that is refused prints its error alone.
            if not console.is_terminal and (finished or not total) and claim not in announced:
                announced.add(claim)
                console.out(f"{printable(claim, console)}" + (f": {total:,} trials" if total else ""), highlight=False)
            bars.advance(tasks[claim], finished)
            if bars.finished or time.monotonic() > drawn + REDRAW_SECONDS:
                bars.refresh()
                drawn = time.monotonic()

        yield advance
