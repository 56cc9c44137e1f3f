"""From files, or the default data, to the examples of each model family."""

from pathlib import Path

import numpy as np
import torch

from slopecheck.numerics.spectral.data.examples import Examples, Family
from slopecheck.numerics.spectral.data.images import SIDE, Images, digits_on_photographs, read_images
from slopecheck.numerics.spectral.data.text import documentation, read_text, standard_library

GREY_SIDE, GREY_LEVELS = 8, 16


def _text(text: bytes) -> Examples:
    return Examples("text", torch.frombuffer(bytearray(text), dtype=torch.uint8), 256)


def _pixels(images: Images) -> Examples:
    """Each image as 8 × 8 grey levels, row by row."""
    box = SIDE // GREY_SIDE
    rows = images.pixels.reshape(-1, box, SIDE * 3).sum(1, dtype=np.int32)
    sums = np.einsum("ijk->ij", rows.reshape(len(images.pixels), GREY_SIDE**2, box * 3))
    levels = sums * GREY_LEVELS // (256 * box * box * 3)
    return Examples("pixels", torch.as_tensor(levels.astype(np.uint8)), GREY_LEVELS)


def _classes(images: Images) -> Examples | None:
    if images.labels is None:
        return None
    pixels = torch.as_tensor(images.pixels).permute(0, 3, 1, 2).contiguous()
    return Examples("classes", pixels, int(images.labels.max()) + 1, torch.as_tensor(images.labels))


def read_examples(family: Family, path: str | None) -> Examples | None:
    if family in ("text", "prose"):
        default = standard_library if family == "text" else documentation
        return _text(read_text(Path(path)) if path else default())
    images = read_images(Path(path)) if path else digits_on_photographs()
    return _pixels(images) if family == "pixels" else _classes(images)
