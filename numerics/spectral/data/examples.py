"""The examples of three model families: a Llama on text, a Llama on pixels, and a ViT on labelled images."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor

Family = Literal["text", "pixels", "classes", "prose"]  # prose is text too, with another default
Batch = tuple[Tensor, Tensor]

CONTEXT = 32  # bytes of text
BATCH = {"text": 16, "pixels": 8, "classes": 32}  # 512 tokens or patches a step in each


@dataclass(frozen=True)
class Examples:
    """Text is one long row of bytes, and pixels a row an image. Only images to classify have `labels`.

    Those are bytes, or else the features that a backbone made of them.
    """

    family: Family
    values: Tensor
    classes: int
    labels: Tensor | None = None

    @property
    def digest(self) -> str:
        content = hashlib.blake2b(self.values.numpy().tobytes(), digest_size=8)
        content.update(f"{self.values.shape} {self.classes}".encode())
        content.update(b"" if self.labels is None else self.labels.numpy().tobytes())
        return content.hexdigest()

    @property
    def batches(self) -> float:
        """How many batches make one pass over the data."""
        return len(self.values) / BATCH[self.family] / (CONTEXT if self.family == "text" else 1)

    @cached_property
    def entropy(self) -> float:
        """Of the targets. It is the loss of a model that has learnt only how often each occurs."""
        targets = self.values if self.labels is None else self.labels
        return float(torch.special.entr(targets.flatten().bincount().double() / targets.numel()).sum())

    def draw(self, rng: np.random.Generator, device: str = "cpu", batches: int = 1) -> Batch:
        """Inputs and targets of a batch, or of several joined, drawn with replacement."""
        is_text = self.family == "text"
        chosen = torch.as_tensor(rng.integers(len(self.values) - CONTEXT * is_text, size=batches * BATCH[self.family]))
        rows = self.values[chosen[:, None] + torch.arange(CONTEXT + 1) if is_text else chosen].to(device)
        if self.labels is not None:
            return (rows if rows.is_floating_point() else (rows / 255 - 0.5) * 4), self.labels[chosen].to(device)
        return rows[:, :-1].long(), rows[:, 1:].long()
