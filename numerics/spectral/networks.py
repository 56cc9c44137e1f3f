"""Small transformers in plain torch. Each is a `backbone` and a linear `head`, so either can be frozen or replaced.

Matrices start at N(0, 1/fan_in). Maximal-update parametrisation needs two more settings, which both models take:
`attention_scale` (1/√d for heads of size d by default; muP wants it to fall as 1/d) and `output_multiplier`.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from slopecheck.numerics.general.errors import ExperimentError

ROTARY_BASE = 10_000.0
NORM_EPSILON = 1e-6


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """torch's global generator, which initialises layers, starts from the seed and is put back after."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def token_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean cross-entropy, with classes on the last axis and any axes before it."""
    return functional.cross_entropy(logits.flatten(0, -2), targets.flatten())


def _linear(fan_in: int, fan_out: int) -> nn.Linear:
    layer = nn.Linear(fan_in, fan_out, bias=False)
    nn.init.normal_(layer.weight, std=fan_in**-0.5)
    return layer


def rotary_angles(length: int, pairs: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    steps = torch.arange(max(length, pairs), device=device, dtype=torch.promote_types(dtype, torch.float32))
    return steps[:length, None] * ROTARY_BASE ** (-steps[:pairs] / pairs)


def _rotate(x: Tensor) -> Tensor:
    """Rotary positions: turn each pair of features by an angle proportional to the token's position."""
    angle = rotary_angles(x.shape[-2], x.shape[-1] // 2, x.dtype, x.device)
    cos, sin = angle.cos().to(x.dtype), angle.sin().to(x.dtype)
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], -1)


class Attention(nn.Module):
    """Self-attention: causal with rotary positions for text, or plain for image patches."""

    def __init__(self, width: int, heads: int, scale: float | None, *, causal: bool) -> None:
        super().__init__()
        multiple = 2 * heads if causal else heads
        if heads < 1 or width % multiple:
            raise ExperimentError(f"the width {width} does not split into {heads} heads: use a multiple of {multiple}")
        self.heads, self.scale, self.causal = heads, scale, causal
        self.query_key_value = _linear(width, 3 * width)
        self.output = _linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        parts = self.query_key_value(x).chunk(3, -1)
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        if self.causal:
            query, key = _rotate(query), _rotate(key)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=self.causal, scale=self.scale)
        result: Tensor = self.output(mixed.transpose(1, 2).flatten(2))
        return result


class SwiGLU(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gate, self.up, self.down = _linear(width, hidden), _linear(width, hidden), _linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.down(functional.silu(self.gate(x)) * self.up(x))
        return result


class Block(nn.Module):
    """A pre-norm residual block."""

    def __init__(self, width: int, norm: type[nn.RMSNorm | nn.LayerNorm], attention: nn.Module, mlp: nn.Module) -> None:
        super().__init__()
        self.attention_norm, self.attention = norm(width, NORM_EPSILON), attention
        self.feed_forward_norm, self.feed_forward = norm(width, NORM_EPSILON), mlp

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.attention_norm(x))
        result: Tensor = x + self.feed_forward(self.feed_forward_norm(x))
        return result


class TextBackbone(nn.Module):
    def __init__(self, vocabulary: int, width: int, blocks: list[Block], input_multiplier: float) -> None:
        super().__init__()
        self.embedding, self.input_multiplier = nn.Embedding(vocabulary, width), input_multiplier
        self.blocks, self.norm = nn.Sequential(*blocks), nn.RMSNorm(width, NORM_EPSILON)

    def forward(self, tokens: Tensor) -> Tensor:
        features: Tensor = self.norm(self.blocks(self.embedding(tokens) * self.input_multiplier))
        return features


class ImageBackbone(nn.Module):
    def __init__(self, channels: int, image_size: int, patch_size: int, width: int, blocks: list[Block]) -> None:
        super().__init__()
        if patch_size < 1 or image_size % patch_size:
            raise ExperimentError(f"patches of {patch_size} do not tile an image of {image_size}: use a divisor")
        self.patch_size = patch_size
        self.embedding = _linear(channels * patch_size**2, width)
        self.position = nn.Parameter(torch.randn((image_size // patch_size) ** 2, width))
        self.blocks, self.norm = nn.Sequential(*blocks), nn.LayerNorm(width, NORM_EPSILON)

    def forward(self, images: Tensor) -> Tensor:
        patches = functional.pixel_unshuffle(images, self.patch_size).flatten(2).transpose(1, 2).contiguous()
        features: Tensor = self.norm(self.blocks(self.embedding(patches) + self.position))
        return features.mean(1)


class _Headed(nn.Module):
    def __init__(self, backbone: nn.Module, head: nn.Linear, output_multiplier: float) -> None:
        super().__init__()
        self.backbone, self.head, self.output_multiplier = backbone, head, output_multiplier

    def forward(self, inputs: Tensor) -> Tensor:
        logits: Tensor = self.head(self.backbone(inputs) * self.output_multiplier)
        return logits


class Llama(_Headed):
    """A causal language model with RMSNorm, rotary attention and SwiGLU.

    >>> Llama(vocabulary=11, width=8, depth=1, heads=2)(torch.zeros(3, 5, dtype=torch.long)).shape
    torch.Size([3, 5, 11])
    """

    def __init__(
        self,
        vocabulary: int,
        width: int,
        depth: int,
        heads: int,
        *,
        hidden: int | None = None,
        tied: bool = False,
        attention_scale: float | None = None,
        output_multiplier: float = 1.0,
    ) -> None:
        hidden = hidden or 8 * math.ceil(width / 3)
        blocks = [
            Block(width, nn.RMSNorm, Attention(width, heads, attention_scale, causal=True), SwiGLU(width, hidden))
            for _ in range(depth)
        ]
        # A tied matrix has the head's scale, so the lookup is scaled up to give features of order 1.
        backbone = TextBackbone(vocabulary, width, blocks, math.sqrt(width) if tied else 1.0)
        super().__init__(backbone, _linear(width, vocabulary), output_multiplier)
        if tied:
            backbone.embedding.weight = self.head.weight


class ViT(_Headed):
    """A vision transformer with learnt positions, which classifies the mean of its patches' features.

    >>> ViT(classes=10, width=8, depth=1, heads=2, image_size=8, patch_size=4)(torch.zeros(2, 3, 8, 8)).shape
    torch.Size([2, 10])
    """

    def __init__(
        self,
        classes: int,
        width: int,
        depth: int,
        heads: int,
        *,
        image_size: int,
        patch_size: int,
        channels: int = 3,
        hidden: int | None = None,
        attention_scale: float | None = None,
        output_multiplier: float = 1.0,
    ) -> None:
        hidden = hidden or 4 * width
        blocks = [
            Block(
                width,
                nn.LayerNorm,
                Attention(width, heads, attention_scale, causal=False),
                nn.Sequential(_linear(width, hidden), nn.GELU(), _linear(hidden, width)),
            )
            for _ in range(depth)
        ]
        backbone = ImageBackbone(channels, image_size, patch_size, width, blocks)
        super().__init__(backbone, _linear(width, classes), output_multiplier)
