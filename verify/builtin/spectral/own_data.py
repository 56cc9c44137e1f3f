"""The claims about real networks, on a user's own text and images."""

from os import PathLike
from pathlib import Path

from slopecheck.numerics.spectral.data.examples import Family
from slopecheck.numerics.spectral.tasks import find_task
from slopecheck.verify import Claim
from slopecheck.verify.builtin.spectral.feature_learning import feature_learning
from slopecheck.verify.builtin.spectral.mup import mup
from slopecheck.verify.builtin.spectral.position_falls import position_falls
from slopecheck.verify.builtin.spectral.reach_grows import reach_grows

File = str | PathLike[str]

BUILDERS = {
    "spectral.position-falls": position_falls,
    "spectral.reach-grows": reach_grows,
    "spectral.feature-learning": feature_learning,
    "spectral.mup": mup,
}


def reach_claims(text: File | None = None, images: File | None = None) -> dict[str, Claim]:
    """The four claims about real networks, by id, for `run_claims`. The files are read and checked at once.

    `text` trains a byte-level Llama. `images` trains a Llama on their pixels and, if they have labels, a ViT.
    With neither, the claims are the built-in ones.
    """
    files: dict[Family, File | None] = {"text": text, "pixels": images, "classes": images}
    found = [find_task(family, str(Path(file).absolute())) for family, file in files.items() if file is not None]
    tasks = tuple(task for task in found if task)
    return {name: build(tasks) for name, build in BUILDERS.items()}
