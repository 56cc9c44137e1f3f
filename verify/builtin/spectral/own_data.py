"""The claims about real networks, on a user's own text, images and models."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from slopecheck.numerics.spectral.data.examples import Family
from slopecheck.numerics.spectral.language_models import find_ladder
from slopecheck.numerics.spectral.tasks import find_task
from slopecheck.verify import Claim, InputError
from slopecheck.verify.builtin.spectral.feature_learning import feature_learning
from slopecheck.verify.builtin.spectral.frozen_features import frozen_features
from slopecheck.verify.builtin.spectral.mup import mup
from slopecheck.verify.builtin.spectral.position_falls import position_falls
from slopecheck.verify.builtin.spectral.pretrained_reach import PIECES, pretrained_reach
from slopecheck.verify.builtin.spectral.reach_grows import reach_grows

File = str | PathLike[str]

BUILDERS = (position_falls, reach_grows, feature_learning, frozen_features, mup)


def reach_claims(
    text: File | None = None, images: File | None = None, models: Sequence[File] | None = None
) -> dict[str, Claim]:
    """The claims about real networks, by id, for `run_claims`. The files and models are checked at once.

    `text` trains a byte-level Llama. `images` trains a Llama on their pixels and, if they have labels, a ViT.
    With neither, the claims are the built-in ones. `models` are causal language models, as names on the Hugging Face
    hub or folders, and add "spectral.pretrained-reach" on `text`. An empty list stands for Pythia.
    """
    files: dict[Family, File | None] = {"text": text, "pixels": images, "classes": images}
    found = [find_task(family, str(Path(file).absolute())) for family, file in files.items() if file is not None]
    tasks = tuple(task for task in found if task)
    claims = [build(tasks) for build in BUILDERS]
    if isinstance(models, str | PathLike):
        raise InputError("`models` is one name: give a list of at least two")
    if models is not None:
        ladder = find_ladder([str(model) for model in models], PIECES) if models else ()
        claims.append(pretrained_reach(ladder, None if text is None else tasks[0]))
    return {claim.id: claim for claim in claims}
