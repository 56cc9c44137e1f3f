"""`slopecheck reach`: the spectral-reach claims on your own text and images."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slopecheck.verify.cli.run_options import RunOptions, with_run_options
from slopecheck.verify.cli.running import run_and_report
from slopecheck.verify.core.errors import InputError, unknown_name

if TYPE_CHECKING:
    from slopecheck.verify.claims.claim import Claim

PREFIX = "spectral."
NAMES = ("position-falls", "reach-grows", "feature-learning", "frozen-features", "mup")
PRETRAINED = "pretrained-reach"

ClaimsArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[CLAIM]...",
        help=f"Any of {', '.join(NAMES)} and {PRETRAINED}. By default the last with --models, and otherwise the first, "
        "or all but the last in the full profile.",
    ),
]
TextOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Plain text, JSON Lines, or Parquet as SimpleStories is.")
]
ImagesOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A .npz as CIFAR-5M is, a .npy, a picture, or a folder of them.")
]
ModelsOption = Annotated[
    str | None,
    typer.Option(
        metavar="A,B,...", help="Causal language models to compare: names on the Hugging Face hub, or folders."
    ),
]


@with_run_options(but=["assignments"])
def command(
    claims: ClaimsArgument = None,
    text: TextOption = None,
    images: ImagesOption = None,
    models: ModelsOption = None,
    *,
    options: RunOptions,
) -> None:
    """Test the spectral-reach claims: train small transformers on your text or images, or compare your models."""
    default = [PRETRAINED] if models is not None else NAMES if options.profile == "full" else NAMES[:1]
    names = [name.removeprefix(PREFIX) for name in claims or default]
    if unknown := [name for name in names if name not in (*NAMES, PRETRAINED)]:
        raise unknown_name("claim", unknown[0], (*NAMES, PRETRAINED))
    ladder = [name.strip() for name in (models or "").split(",") if name.strip()]
    if models is not None and not (ladder and PRETRAINED in names):
        raise InputError(f"--models is for {PRETRAINED}: name that claim or none, and give two models or more")
    if images and names == [PRETRAINED]:
        raise InputError(f"{PRETRAINED} measures language models: give --text, and leave out --images")

    def load() -> "list[Claim]":
        from slopecheck.verify.builtin.spectral.own_data import reach_claims

        by_id = reach_claims(text, images, ladder if PRETRAINED in names else None)
        return [by_id[PREFIX + name] for name in dict.fromkeys(names)]

    given = {"--text": text, "--images": images, "--models": models}
    files = [word for flag, value in given.items() if value for word in (flag, str(value))]
    run_and_report(load, ["reach", *(claims or []), *files], options)
