"""Control variates for a student's loss, most of whose noise is which coordinates its sample has missed.

The control is a sample's own value less the mean over fresh draws of which coordinates are seen. Its mean is zero,
so its coefficients decide only the variance. They come from a third, independent set of draws.
"""

import math
from dataclasses import dataclass

import numpy as np

from slopecheck.numerics.sparse.model import Floats, log_indices
from slopecheck.numerics.sparse.sampler import Layout

DRAWS, PILOT_DRAWS = 48, 16
REACH = 2  # times the head: the coordinates further out add little noise


@dataclass(frozen=True)
class Luck:
    """The unseen variance and the seen count of the first coordinates: in the sample, and then in fresh draws."""

    layout: Layout
    hidden: Floats
    count: Floats

    @classmethod
    def of(cls, layout: Layout, seen_log_index: Floats, rng: np.random.Generator) -> "Luck":
        model, last = layout.model, int(min(REACH * layout.head, layout.model.M))
        log_index, unseen = log_indices(last), np.ones((1 + DRAWS + PILOT_DRAWS, last))
        if not (beyond := model.variance_beyond(last)):  # a sample may then see everything, and there is no control
            return cls(layout, np.ones(len(unseen)), np.zeros(len(unseen)))
        with np.errstate(divide="ignore"):
            missed = np.exp(layout.size * np.log1p(-model.probability(log_index)))
        unseen[0, np.rint(np.exp(seen_log_index[seen_log_index < math.log(last + 0.5)])).astype(np.int64) - 1] = 0
        unseen[1:] = rng.random((DRAWS + PILOT_DRAWS, last)) < missed
        return cls(layout, unseen @ model.variance(log_index) + beyond, last - unseen.sum(1))

    def _pilot(self) -> tuple[float, float]:
        """A typical unseen variance, and a typical rank."""
        further = self.layout.size * self.layout.tail_rate * REACH**-self.layout.model.alpha1
        return float(self.hidden[-PILOT_DRAWS:].mean()), float(self.count[-PILOT_DRAWS:].mean() + further)

    def in_logarithms(self, width: float) -> float:
        """About how far the sample puts the log loss above its mean, at this width."""
        (hidden, rank), model = self._pilot(), self.layout.model
        if width >= rank:
            return _surprise(np.log(self.hidden) + self.count / (width - rank + math.sqrt(rank)))
        beyond_the_width = model.variance_decay * model.variance_beyond(math.ceil(width))
        return _surprise(np.log(self.hidden)) / (1 + math.pow(1 - width / rank, 1.5) * beyond_the_width / hidden)

    def in_loss(self, width: float) -> float:
        """The same for the loss itself, well above the peak. Elsewhere it is 0."""
        hidden, rank = self._pilot()
        if width < 1.5 * rank:
            return 0.0
        return _surprise(self.hidden + hidden * self.count / (width - rank)) / (1 - rank / width)


def _surprise(control: Floats) -> float:
    return float(control[0] - control[1 : 1 + DRAWS].mean())
