"""Our ResNet-18 against the one in transformers, on the same random weights. Nothing is downloaded."""

import re

import numpy as np
import pytest
import torch

from slopecheck.numerics.spectral import resnet
from slopecheck.numerics.spectral.tasks import find_task
from slopecheck.numerics.spectral.training import Recipe

transformers = pytest.importorskip("transformers")


def timms_name(name):
    name = name.replace("embedder.embedder.convolution", "conv1").replace("embedder.embedder.normalization", "bn1")
    name = re.sub(r"encoder\.stages\.(\d)\.layers", lambda found: f"layer{int(found[1]) + 1}", name)
    name = re.sub(r"layer\.(\d)\.convolution", lambda found: f"conv{int(found[1]) + 1}", name)
    name = re.sub(r"layer\.(\d)\.normalization", lambda found: f"bn{int(found[1]) + 1}", name)
    return name.replace("shortcut.convolution", "downsample.0").replace("shortcut.normalization", "downsample.1")


@pytest.fixture(scope="module")
def twin():
    torch.manual_seed(0)
    sizes = {"embedding_size": 4, "hidden_sizes": [4, 8, 12, 16], "depths": [2] * 4}
    model = transformers.ResNetModel(transformers.ResNetConfig(layer_type="basic", **sizes))
    model(torch.randn(8, 3, 40, 40))  # so that BatchNorm has statistics of its own
    return model.eval(), {timms_name(name): tensor for name, tensor in model.state_dict().items()}


def test_the_features_are_those_of_a_resnet(twin):
    (model, weights), images = twin, torch.rand(2, 3, 40, 40)
    standard = (images - torch.tensor(resnet.MEAN)[:, None, None]) / torch.tensor(resnet.DEVIATION)[:, None, None]
    torch.testing.assert_close(resnet.features(weights, images), model(standard).pooler_output.flatten(1))


def test_a_probe_learns_on_either_backbone_and_its_kernel_stays(twin, tmp_path, monkeypatch):
    monkeypatch.setattr(resnet, "pretrained_weights", lambda: twin[1])
    labels = np.arange(64) % 2
    np.savez(tmp_path / "a.npz", X=np.zeros((64, 16, 16, 3)) + labels[:, None, None, None], Y=labels)
    task = find_task("classes", str(tmp_path / "a.npz"))
    pretrained, random = (
        resnet.probe_run(64, 0, task=task, recipe=Recipe(60, 0.1, 1, backbone=each))
        for each in ("pretrained", "random")
    )
    assert pretrained["loss"] != random["loss"]
    for run in (pretrained, random):
        assert run["loss"][-1] < run["loss"][0]
        assert run["chi_net"] == pytest.approx([2 * 16] * len(run["loss"]), rel=0.2)  # classes × ‖features‖²
