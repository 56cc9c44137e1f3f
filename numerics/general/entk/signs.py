"""Vectors of random signs."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

WORD = 64  # signs from each draw of the generator
AHEAD = 2**15  # signs are drawn at least this many at a time: for a small model, a draw costs more than its length


class Signs:
    """Each vector starts at a fresh word of the generator, so drawing ahead does not change what comes."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._spare = torch.empty(0, device="cpu")

    def like(self, vector: Tensor) -> Tensor:
        size = vector.numel()
        taken = -(-size // WORD) * WORD
        spare = self._spare
        if spare.dtype != vector.dtype or spare.device != vector.device:
            spare = spare.to(vector)
        if missing := max(taken - spare.numel(), 0):
            fresh = self._draw(max(missing, AHEAD) // WORD, vector)
            spare = torch.cat([spare, fresh]) if spare.numel() else fresh
        # What is left of a long vector is copied, so that it does not keep the whole in memory.
        self._spare = spare[taken:].clone() if taken > AHEAD else spare[taken:]
        return spare[:size]

    def _draw(self, words: int, like: Tensor) -> Tensor:
        """Eight signs from each random byte: drawing them one by one would cost as much as a language model's head."""
        octets = self._rng.bit_generator.random_raw(words).view(np.uint8).astype(np.int32)
        return _table(like.dtype, like.device).index_select(0, torch.from_numpy(octets).to(like.device)).view(-1)


@cache
def _table(dtype: torch.dtype, device: torch.device) -> Tensor:
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    return torch.as_tensor(2.0 * bits - 1, dtype=dtype, device=device)
