"""Experiments on the trained student's loss over N and D. One sample and one factorisation serve all the widths."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from slopecheck.numerics.general.projection import unexplained_shares
from slopecheck.numerics.general.resources import require_device, require_memory
from slopecheck.numerics.sparse.merged import draw_merged_sample
from slopecheck.numerics.sparse.model import Floats, SparseModel, log_indices
from slopecheck.numerics.sparse.nested import narrow_losses, wide_losses
from slopecheck.numerics.sparse.sampler import Layout
from slopecheck.numerics.sparse.span import analyse_span, draw_span
from slopecheck.numerics.sparse.student import draw_interpolating_loss

Outputs = dict[str, float | list[float]]
BYTES_A_PAIR = 160  # of seen coordinates


class Students:
    """Students of any width, all trained on one fresh sample of `size` rows."""

    def __init__(self, model: SparseModel, size: int, rng: np.random.Generator, device: str = "cpu") -> None:
        self.rng, self.device = rng, require_device(device)
        self.sample = draw_merged_sample(model, size, rng)
        self.span = analyse_span(self.sample.rows, device)

    def _tensors(self, width: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The data's factor, a fresh embedding and the variances."""
        seen = self.span.seen_count
        require_memory(BYTES_A_PAIR * seen**2, f"a student on {seen} coordinates", "use a smaller D or M")
        arrays = self.sample.factor(self.span.rank), self.rng.standard_normal((seen, width)), self.sample.rows.variance
        factor, embedding, variance = (torch.as_tensor(array, device=self.device) for array in arrays)
        return factor, embedding, variance

    def losses(self, widths: Sequence[float]) -> Floats:
        """The loss at each whole width. Those below the rank share an embedding."""
        rank, narrow = self.span.rank, []
        if widest := max((int(width) for width in widths if width < rank), default=0):
            narrow = narrow_losses(*self._tensors(widest), self.span.unseen_loss).tolist()
        return np.array(
            [narrow[int(N) - 1] if rank > N else draw_interpolating_loss(self.span, N, self.rng) for N in widths]
        )

    def curve(self, widest: int) -> Floats:
        """The loss at every width from 1 to `widest`, which is at least the rank, with one embedding."""
        return _curve(*self._tensors(widest), self.span.unseen_loss, self.span.bayes_loss)


def _curve(
    factor: torch.Tensor, embedding: torch.Tensor, variance: torch.Tensor, unseen: float, bayes: float
) -> Floats:
    wide = wide_losses(factor, embedding, bayes)
    narrow = narrow_losses(factor, embedding[:, : len(factor)], variance, unseen)
    return np.array([*narrow[:-1].tolist(), *wide.tolist()])


def highest_rise(losses: Floats) -> int:
    """Where a curve stands highest above the least of its earlier values.

    >>> highest_rise(np.array([9.0, 3.0, 1.0, 5.0, 2.0]))
    3
    """
    return int(np.argmax(losses / np.maximum(np.minimum.accumulate(losses), np.finfo(float).tiny)))


def losses_at_widths(
    D: int, seed: int, *, widths: Mapping[int, Sequence[float]], model: SparseModel, device: str = "cpu"
) -> Outputs:
    """The loss at each of `widths[D]` on one sample, and its rank.

    A width that is not whole takes the loss between its two neighbours', in logarithms. One below 1 counts as 1.
    """
    rng = np.random.default_rng(seed)
    wanted = np.maximum(np.asarray(widths[D], dtype=float), 1.0)
    floor = np.floor(wanted)
    whole, place = np.unique([floor, np.ceil(wanted)], return_inverse=True)
    # Students that are wide beyond all doubt need only the span, which is quicker to draw than the sample.
    if whole[0] >= (math.sqrt(Layout(model, D).seen_bound) + 6) ** 2:
        span = draw_span(model, D, rng, device)
        losses = np.array([draw_interpolating_loss(span, width, rng) for width in whole.tolist()])
    else:
        students = Students(model, D, rng, device)
        span, losses = students.span, students.losses(whole.tolist())
    below, above = losses[place].reshape(2, -1)
    share = np.log(wanted / floor) / np.log1p(1 / floor)
    return {"loss": (below ** (1 - share) * above**share).tolist(), "rank": span.rank}


def peak_width(D: int, seed: int, *, model: SparseModel, device: str = "cpu") -> float:
    """Where the loss peaks. Every width up to twice the seen count is tried, and then 2D, D, D/2 and so on."""
    students = Students(model, D, np.random.default_rng(seed), device)
    widest = 2 * students.span.seen_count + 4
    beyond = [width for halvings in reversed(range(64)) if (width := (2 * D) >> halvings) > widest]
    losses = np.concatenate([students.curve(widest), students.losses(beyond)])
    return [*range(1, widest + 1), *beyond][highest_rise(losses)]


def wide_branch(D: int, seed: int, *, multiples: Sequence[float], model: SparseModel, device: str = "cpu") -> Outputs:
    """The loss at widths that are these multiples, above 1, of the sample's own seen count."""
    students = Students(model, D, np.random.default_rng(seed), device)
    span = students.span
    widths = [math.ceil(multiple * span.seen_count) + 4 for multiple in multiples]
    losses = students.curve(max(widths))[np.array(widths) - 1]
    return {"loss": losses.tolist(), "N": list(map(float, widths)), "K": span.seen_count, "unseen": span.unseen_loss}


def dense_peak_width(D: int, seed: int, *, model: SparseModel, device: str = "cpu") -> float:
    """Where the loss peaks, among the widths up to 2D, on Gaussian data with the same variances. M must be finite."""
    require_memory(BYTES_A_PAIR * model.M * max(model.M, D), f"dense data with M = {model.M:g}", "use a smaller M")
    rng, coordinates = np.random.default_rng(seed), int(model.M)
    variance = torch.as_tensor(model.variance(log_indices(coordinates)), device=require_device(device))
    data, embedding = (
        torch.as_tensor(rng.standard_normal(shape), device=variance.device)
        for shape in ((D, coordinates), (coordinates, 2 * D))
    )
    factor = torch.linalg.qr(data)[1] * variance.sqrt()
    return highest_rise(_curve(factor, embedding, variance, 0.0, float(variance @ unexplained_shares(factor.T)))) + 1


def student_at(D: int, seed: int, *, N: float, model: SparseModel, device: str = "cpu") -> dict[str, float]:
    """The loss at one width, which need not be whole, and the sample's rank."""
    found: Any = losses_at_widths(D, seed, widths={D: [N]}, model=model, device=device)
    return {"loss": max(found["loss"][0], np.finfo(float).tiny), "rank": found["rank"]}
