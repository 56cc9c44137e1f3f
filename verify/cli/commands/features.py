"""`slopecheck features`: the sparse theory on a user's own frequencies."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from slopecheck.verify.cli.run_options import REMOTE, RunOptions, with_run_options
from slopecheck.verify.cli.running import run_and_report

if TYPE_CHECKING:
    from slopecheck.verify.claims.claim import Claim


@with_run_options(but=["assignments", *REMOTE])
def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="One count a line, or a table or JSON of counts.")],
    mode: Annotated[
        Literal["independent", "one-hot"],
        typer.Option(help="Whether features are active independently, or one in each sample."),
    ] = "one-hot",
    text: Annotated[bool, typer.Option("--text", help="FILE is a text: count its words.")] = False,
    *,
    options: RunOptions,
) -> None:
    """Predict and measure K(D), the unseen loss and the peak for real frequencies."""
    from slopecheck.verify.tables.counts import count_words, read_counts

    counts = count_words(file) if text else read_counts(file)

    def load() -> "list[Claim]":
        from slopecheck.verify.builtin.sparse.real_features import feature_claims

        return feature_claims(counts, mode)

    run_and_report(load, ["features", str(file), "--mode", mode, *(["--text"] if text else [])], options)
