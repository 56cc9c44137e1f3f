"""`slopecheck reach`: the spectral-reach claims on your own text and images."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slopecheck.verify.cli.options import DeviceOption, JsonOption, SeedOption
from slopecheck.verify.cli.running import (
    DEFAULT_FOLDER,
    OutOption,
    ProfileOption,
    RunOptions,
    SchedulerOption,
    StoreOption,
    WorkersOption,
    run_and_report,
)
from slopecheck.verify.core.errors import unknown_name

if TYPE_CHECKING:
    from slopecheck.verify.claims.claim import Claim

PREFIX = "spectral."
NAMES = ("position-falls", "reach-grows", "feature-learning", "mup")

ClaimsArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[CLAIM]...", help=f"Any of {', '.join(NAMES)}. By default the first, or all in the full profile."
    ),
]
TextOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Plain text, JSON Lines, or Parquet as SimpleStories is.")
]
ImagesOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A .npz as CIFAR-5M is, a .npy, a picture, or a folder of them.")
]


def command(
    claims: ClaimsArgument = None,
    text: TextOption = None,
    images: ImagesOption = None,
    profile: ProfileOption = "quick",
    seed: SeedOption = 0,
    out: OutOption = DEFAULT_FOLDER,
    device: DeviceOption = "cpu",
    workers: WorkersOption = None,
    store: StoreOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train small transformers on your text or images, and test the spectral-reach claims on them."""
    names = [name.removeprefix(PREFIX) for name in claims or (NAMES if profile == "full" else NAMES[:1])]
    if unknown := [name for name in names if name not in NAMES]:
        raise unknown_name("claim", unknown[0], NAMES)

    def load() -> "list[Claim]":
        from slopecheck.verify.builtin.spectral.own_data import reach_claims

        by_id = reach_claims(text, images)
        return [by_id[PREFIX + name] for name in dict.fromkeys(names)]

    files = [word for flag, file in (("--text", text), ("--images", images)) if file for word in (flag, str(file))]
    options = RunOptions(
        profile=profile,
        seed=seed,
        out=out,
        device=device,
        workers=workers,
        store=store,
        scheduler=scheduler,
        as_json=as_json,
    )
    run_and_report(load, ["reach", *(claims or []), *files], options)
