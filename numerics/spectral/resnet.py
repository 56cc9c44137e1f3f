"""Linear probes on ResNet-18 (He, Zhang, Ren and Sun, arXiv 1512.03385), with ImageNet weights or random ones."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from slopecheck.numerics.general.resources import require_device
from slopecheck.numerics.spectral.data.examples import Examples
from slopecheck.numerics.spectral.hub import fetching
from slopecheck.numerics.spectral.networks import seeded
from slopecheck.numerics.spectral.tasks import Task, load
from slopecheck.numerics.spectral.training import Curves, Recipe, curves, train

Weights = Mapping[str, Tensor]

MODEL = "timm/resnet18.a1_in1k"
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of the colours that it was trained on
SIDE = 32  # the least that its five halvings allow
CHUNK = 256


def pretrained_weights() -> Weights:
    with fetching(MODEL):
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        return load_file(hf_hub_download(MODEL, "model.safetensors"))


def random_weights(like: Weights) -> Weights:
    """He's initialisation, and a BatchNorm that changes nothing."""

    def fresh(name: str, tensor: Tensor) -> Tensor:
        if tensor.dim() == 4:
            return nn.init.kaiming_normal_(torch.empty_like(tensor), mode="fan_out")
        return torch.full_like(tensor, name.endswith(("weight", "running_var")))

    return {name: fresh(name, tensor) for name, tensor in like.items()}


def features(weights: Weights, images: Tensor) -> Tensor:
    """The 512 pooled features of images in 0..1, with BatchNorm's stored statistics."""

    def layer(x: Tensor, convolution: str, norm: str, stride: int = 1) -> Tensor:
        kernel = weights[f"{convolution}.weight"]
        mean, variance, scale, shift = (
            weights[f"{norm}.{n}"] for n in ("running_mean", "running_var", "weight", "bias")
        )
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        return functional.batch_norm(x, mean, variance, scale, shift)

    x = (images - images.new_tensor(MEAN)[:, None, None]) / images.new_tensor(DEVIATION)[:, None, None]
    x = functional.max_pool2d(layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{stage}.{index}" for stage in (1, 2, 3, 4) for index in (0, 1)):
        halves = f"{block}.downsample.0.weight" in weights
        inner = layer(x, f"{block}.conv1", f"{block}.bn1", 1 + halves).relu()
        shortcut = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if halves else x
        x = (layer(inner, f"{block}.conv2", f"{block}.bn2") + shortcut).relu()
    return x.mean((2, 3))


@lru_cache(maxsize=1)
def _encoded(task: Task, count: int, random_seed: int | None, device: str) -> Examples:
    """The first images as features. Their mean square is made 1, so that one learning rate suits both backbones."""
    examples, weights = load(task), pretrained_weights()
    if random_seed is not None:
        with seeded(random_seed):
            weights = random_weights(weights)
    weights = {name: tensor.to(device) for name, tensor in weights.items()}
    chunks = (part.to(device) / 255 for part in examples.values[:count].split(CHUNK))
    found = torch.cat([features(weights, functional.interpolate(part, SIDE, mode="bilinear")) for part in chunks]).cpu()
    assert examples.labels is not None, "a probe classifies"
    return replace(examples, values=found / found.square().mean().sqrt(), labels=examples.labels[:count])


def probe_run(images: int, seed: int, *, task: Task, recipe: Recipe, device: str = "cpu") -> Curves:
    """As `training_run`, for a head on the features of that many images."""
    examples = _encoded(task, images, seed if recipe.backbone == "random" else None, device)
    with seeded(seed):
        head = nn.Linear(examples.values.shape[1], examples.classes, bias=False).to(require_device(device))
    measured = train(head, examples, recipe, 1, seed, recipe.checkpoints, device)
    return {**curves(measured), "entropy": examples.entropy}
