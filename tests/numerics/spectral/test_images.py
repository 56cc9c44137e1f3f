import numpy as np
import pytest
from PIL import Image

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.spectral.data import images
from slopecheck.numerics.spectral.data.images import digits_on_photographs, read_images

SMALL = np.random.default_rng(0).integers(256, size=(80, 16, 16, 3), dtype=np.uint8)
CIFAR = SMALL.repeat(2, axis=1).repeat(2, axis=2)
LABELS = np.arange(80) % 10


@pytest.mark.parametrize(
    "arrays",
    [
        {"X": CIFAR, "Y": LABELS},
        {"images": CIFAR.transpose(0, 3, 1, 2), "labels": LABELS[:, None] + 1},
        {"x": CIFAR / 127.5 - 1, "y": LABELS.astype(float)},
        {"X": np.asfortranarray(CIFAR), "Y": np.array(list("abcdefghij"))[LABELS]},
        {"X": np.pad(CIFAR, ((0, 0), (0, 0), (8, 8), (0, 1))), "Y": LABELS},
    ],
    ids=["CIFAR-5M", "channels first", "floats", "names", "wide with alpha"],
)
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_every_form_of_an_archive_reads_alike(tmp_path, save, arrays):
    save(tmp_path / "part0.npz", **arrays)
    found = read_images(tmp_path / "part0.npz")
    assert np.array_equal(found.pixels, SMALL)
    assert np.array_equal(found.labels, LABELS)


def test_only_the_start_of_a_large_archive_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MOST_IMAGES", 70)
    np.savez(tmp_path / "a.npz", X=CIFAR, Y=LABELS)
    found = read_images(tmp_path / "a.npz")
    assert np.array_equal(found.pixels, SMALL[:70])
    assert np.array_equal(found.labels, LABELS[:70])


def test_a_grey_array_has_no_labels(tmp_path):
    np.save(tmp_path / "a.npy", SMALL[..., 0])
    found = read_images(tmp_path / "a.npy")
    assert found.labels is None
    assert np.array_equal(found.pixels, SMALL[..., :1].repeat(3, axis=3))


def test_subfolders_are_classes(tmp_path):
    for index, (image, label) in enumerate(zip(CIFAR, LABELS, strict=True)):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        Image.fromarray(image).save(tmp_path / str(label) / f"{index:02}.PNG")
    (tmp_path / "0" / "._00.png").write_text("left by another system")
    found = read_images(tmp_path)
    assert np.array_equal(found.pixels, SMALL)
    assert np.array_equal(found.labels, LABELS)
    (tmp_path / "0" / "bad.png").write_text("no picture")
    with pytest.raises(ExperimentError, match=r"bad\.png is not a readable picture"):
        read_images(tmp_path)


def test_one_picture_is_cut_into_all_its_patches(tmp_path):
    Image.fromarray(CIFAR[0]).save(tmp_path / "a.png")
    windows = {CIFAR[0, y : y + 16, x : x + 16].tobytes() for y in range(17) for x in range(17)}
    assert {patch.tobytes() for patch in read_images(tmp_path / "a.png").pixels} == windows


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": CIFAR[:10], "Y": LABELS[:10]}, "at least 64"),
        ({"X": CIFAR, "Y": LABELS[:70]}, "80 images and 70 labels"),
        ({"X": CIFAR, "kinds": LABELS}, "name the images X and the labels Y"),
        ({"X": CIFAR, "Y": LABELS / 3}, "not classes"),
        ({"X": CIFAR, "Y": np.eye(10)[LABELS]}, "not classes"),
        ({"X": CIFAR, "Y": 0 * LABELS}, "1 distinct labels"),
        ({"X": CIFAR.reshape(80, -1), "Y": LABELS}, "height, width"),
        ({"X": CIFAR * np.nan, "Y": LABELS}, "finite values"),
        ({"X": np.array([{}] * 80), "Y": LABELS}, "plain arrays"),
    ],
)
def test_bad_archives_are_refused_with_their_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ExperimentError, match=message):
        read_images(tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["a.npz", "a.npy", "a.png"])
def test_missing_and_broken_files_are_refused(tmp_path, name):
    with pytest.raises(ExperimentError, match="cannot read"):
        read_images(tmp_path / name)
    (tmp_path / name).write_text("not this format")
    with pytest.raises(ExperimentError, match="cannot read"):
        read_images(tmp_path / name)


def test_the_default_labels_belong_to_their_images(monkeypatch):
    monkeypatch.setattr(images, "MOST_IMAGES", 4000)
    found = digits_on_photographs()
    middle = found.pixels[:, 7:9, 7:9].mean(axis=(1, 2, 3))
    assert set(found.labels) == set(range(10))
    assert middle[found.labels == 0].mean() + 15 < middle[found.labels == 1].mean()  # a zero is hollow
