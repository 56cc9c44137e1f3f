"""Images for the vision models, all 16 × 16 in colour: made from those that scikit-learn ships, or a user's."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageOps

from slopecheck.numerics.general.errors import ExperimentError

Bytes = NDArray[np.uint8]

SIDE = 16
MOST_IMAGES = 2**16  # a part of CIFAR-5M has a million, and only its start is read
FEWEST_IMAGES = 64
MOST_BYTES = 2**29
MOST_CLASSES = 1000
LARGEST_PICTURE = 2048  # pixels a side, before patches are cut
DIGIT_SIDE = 12
IMAGE_KEYS = ("x", "images", "x_train", "data")  # CIFAR-5M has "X" and "Y"
LABEL_KEYS = ("y", "labels", "y_train", "target", "targets")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
UNREADABLE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, Image.DecompressionBombError)


@dataclass(frozen=True)
class Images:
    """`pixels` is (count, 16, 16, 3). `labels` counts the classes from 0, and is None where there are none."""

    pixels: Bytes
    labels: NDArray[np.int64] | None = None


def _photograph_patches() -> Bytes:
    """Patches of scikit-learn's two sample photographs."""
    from sklearn.datasets import load_sample_images

    photographs = load_sample_images().images
    return np.concatenate([_patches(each, MOST_IMAGES // len(photographs)) for each in photographs])


@cache
def digits_on_photographs() -> Images:
    """scikit-learn's 1,797 handwritten digits, each at many places on many dimmed patches, so that few draws repeat."""
    from sklearn.datasets import load_digits

    digits, rng = load_digits(), np.random.default_rng(0)
    originals = (Image.fromarray((digit / 16).astype(np.float32)) for digit in digits.images)
    inks = np.array([np.asarray(each.resize((DIGIT_SIDE,) * 2, Image.Resampling.BILINEAR)) for each in originals])
    inks = inks[..., None].repeat(3, axis=3)
    pixels = rng.permutation(_photograph_patches()) // 2
    chosen = rng.integers(len(inks), size=len(pixels))
    tops, lefts = rng.integers(SIDE - DIGIT_SIDE + 1, size=(2, len(pixels)))
    for top, left in np.ndindex(SIDE - DIGIT_SIDE + 1, SIDE - DIGIT_SIDE + 1):
        here = (tops == top) & (lefts == left)
        window = (here, slice(top, top + DIGIT_SIDE), slice(left, left + DIGIT_SIDE))
        paper = pixels[window]
        pixels[window] = paper + (inks[chosen[here]] * (255 - paper)).astype(np.uint8)
    return Images(pixels, digits.target[chosen].astype(np.int64))


def read_images(path: Path) -> Images:
    """A .npz or .npy array of images, one picture to cut into patches, or a folder with a subfolder for each class."""
    try:
        images = _read(path)
    except ExperimentError:
        raise
    except UNREADABLE as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise ExperimentError(
            f"cannot read {path} ({cause}): give a whole .npz, .npy or picture, or a folder"
        ) from None
    if len(images.pixels) < FEWEST_IMAGES:
        raise ExperimentError(f"{path} gives {len(images.pixels)} images: give at least {FEWEST_IMAGES}")
    return images


def _read(path: Path) -> Images:
    if path.is_dir():
        return _folder(path)
    if path.suffix.lower() == ".npz":
        return _archive(path)
    if path.suffix.lower() == ".npy":
        with path.open("rb") as stream:
            return Images(_standard(_first_rows(stream, path)[0], path))
    picture = _picture(path)
    picture.thumbnail((LARGEST_PICTURE, LARGEST_PICTURE))
    return Images(_patches(np.asarray(picture), MOST_IMAGES))


def _picture(path: Path) -> Image.Image:
    with Image.open(path) as picture:
        if picture.mode.startswith("I;16"):  # Pillow would clip these at 255
            return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8)).convert("RGB")
        return (ImageOps.exif_transpose(picture) or picture).convert("RGB")


def _shrunk(picture: Image.Image) -> Bytes:
    """The central square, averaged over boxes."""
    return np.asarray(ImageOps.fit(picture.convert("RGB"), (SIDE, SIDE), Image.Resampling.BOX))


def _patches(picture: Bytes, count: int) -> Bytes:
    """Distinct patches, at places that depend on the picture's size alone."""
    rows, columns = (max(0, side - SIDE + 1) for side in picture.shape[:2])
    places = np.random.default_rng(0).permutation(rows * columns)[:count]
    if not len(places):
        return np.empty((0, SIDE, SIDE, 3), dtype=np.uint8)
    patches: Bytes = sliding_window_view(picture, (SIDE, SIDE, 3))[*np.divmod(places, columns), 0]
    return patches


def _visible(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))


def _pictures_in(folder: Path) -> Iterator[Path]:
    return (entry for entry in _visible(folder) if entry.suffix.lower() in PICTURE_SUFFIXES)


def _folder(path: Path) -> Images:
    """Classes take turns, so that the limit on images leaves out none of them."""
    loose = list(_pictures_in(path))
    classes = [files for entry in _visible(path) if entry.is_dir() and (files := list(_pictures_in(entry)))]
    if loose and classes:
        raise ExperimentError(f"{path} has pictures both in and beside its subfolders: move {loose[0].name} to a class")
    in_turns = (file for file in chain.from_iterable(zip_longest(*classes)) if file)
    files = list(islice(loose or in_turns, MOST_IMAGES))
    pixels = np.empty((len(files), SIDE, SIDE, 3), dtype=np.uint8)
    for index, file in enumerate(files):
        try:
            pixels[index] = _shrunk(_picture(file))
        except UNREADABLE:
            raise ExperimentError(f"{file} is not a readable picture: mend or remove it") from None
    return Images(pixels, _classes(np.array([file.parent.name for file in files]), path) if len(classes) > 1 else None)


def _member(archive: zipfile.ZipFile, keys: Sequence[str]) -> str | None:
    by_key = {name.removesuffix(".npy").casefold(): name for name in archive.namelist()}
    return next((by_key[key] for key in keys if key in by_key), None)


def _archive(path: Path) -> Images:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        image_name = names[0] if len(names) == 1 else _member(archive, IMAGE_KEYS)
        label_name = _member(archive, LABEL_KEYS)
        if image_name is None or (label_name is None and len(names) > 1):
            found = ", ".join(repr(name.removesuffix(".npy")) for name in names[:8]) or "nothing"
            raise ExperimentError(f"{path} holds {found:.200}: name the images X and the labels Y")
        with archive.open(image_name) as stream:
            rows, count = _first_rows(stream, path)
        pixels = _standard(rows, path)
        if label_name is None:
            return Images(pixels)
        with archive.open(label_name) as stream:
            labels, label_count = _first_rows(stream, path)
    if label_count != count:
        raise ExperimentError(f"{path} has {count:,} images and {label_count:,} labels: give one label an image")
    return Images(pixels, _classes(labels[: len(pixels)], path))


def _first_rows(stream: IO[bytes], path: Path) -> tuple[NDArray[Any], int]:
    """The start of a .npy array, and its whole length. NumPy itself would load all the gigabytes of an archive."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, by_columns, dtype = read_header(stream)
    if dtype.kind not in "biufUS" or not shape or min(shape) < 1:
        raise ExperimentError(f"{path} holds an array of {dtype} with shape {shape}: save plain arrays, a row an image")
    row_bytes = max(1, math.prod(shape[1:]) * dtype.itemsize)
    kept = min(shape[0], MOST_IMAGES, MOST_BYTES // row_bytes)
    read = shape[0] if by_columns else kept
    if not 0 < read * row_bytes <= MOST_BYTES:
        raise ExperimentError(f"{path} needs over 512 MiB read at once: save smaller images, in C order")
    flat = np.frombuffer(stream.read(read * row_bytes), dtype)
    return flat.reshape((read, *shape[1:]), order="F" if by_columns else "C")[:kept], shape[0]


def _standard(rows: NDArray[Any], path: Path) -> Bytes:
    """From (count, height, width), with 1, 3 or 4 channels last or first, to (count, 16, 16, 3) bytes."""
    images = rows[..., None] if rows.ndim == 3 else rows
    if images.ndim == 4 and images.shape[1] in (1, 3, 4) and images.shape[3] > 4:
        images = images.transpose(0, 2, 3, 1)
    if images.ndim != 4 or images.shape[3] not in (1, 3, 4) or min(images.shape[1:3]) <= 4 or rows.dtype.kind in "US":
        raise ExperimentError(
            f"the images of {path} are {rows.dtype} of shape {rows.shape[1:]}: give numbers, (count, height, width, 3)"
        )
    colours = _as_bytes(images[..., :3], path)
    return np.stack([_shrunk(Image.fromarray(image.squeeze())) for image in colours])


def _as_bytes(images: NDArray[Any], path: Path) -> Bytes:
    """The darkest value becomes 0 and the brightest 255, whether the scale was 0..1, 0..16 or -1..1."""
    low, high = float(images.min()), float(images.max())
    if not (math.isfinite(high - low) and low < high):
        raise ExperimentError(f"the pixels of {path} run from {low:g} to {high:g}: give finite values that vary")
    if images.dtype == np.uint8 and (low, high) == (0, 255):
        return images
    return np.stack([np.rint((image.astype(float) - low) * (255 / (high - low))).astype(np.uint8) for image in images])


def _classes(labels: NDArray[Any], path: Path) -> NDArray[np.int64]:
    if labels.size != len(labels) or (
        labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all()
    ):
        raise ExperimentError(f"the labels of {path} are not classes: give one whole number or name an image")
    names, indices = np.unique(labels.ravel(), return_inverse=True)
    if not 2 <= len(names) <= MOST_CLASSES:
        raise ExperimentError(
            f"the first {len(labels):,} images of {path} have {len(names):,} distinct labels: "
            f"give 2 to {MOST_CLASSES:,}, and shuffle a file that is sorted by class"
        )
    return indices.astype(np.int64)
