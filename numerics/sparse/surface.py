"""Experiments on the trained student's loss over N and D. One sample and one factorisation serve all the widths."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import torch

from slopecheck.numerics.general.projection import unexplained_shares
from slopecheck.numerics.general.resources import require_device, require_memory
from slopecheck.numerics.sparse.controls import Luck
from slopecheck.numerics.sparse.merged import MergedSample, add_the_determined, draw_doubtful
from slopecheck.numerics.sparse.model import Floats, SparseModel, log_indices
from slopecheck.numerics.sparse.nested import narrow_losses, wide_losses
from slopecheck.numerics.sparse.readout import Spectrum
from slopecheck.numerics.sparse.sampler import draw_mean_seen_count, layout_of
from slopecheck.numerics.sparse.span import analyse_span, with_the_determined
from slopecheck.numerics.sparse.student import draw_interpolating_loss, normal_equations_losses

Outputs = dict[str, float | list[float]]
BYTES_A_PAIR = 160  # of seen coordinates
CONTROL_DRAWS = 64
ROUNDED = 32  # from this width on, taking one of its neighbours at random adds little noise


class Students:
    """Students of any width, all trained on one fresh sample of `size` rows."""

    def __init__(self, model: SparseModel, size: int, rng: np.random.Generator, device: str = "cpu") -> None:
        self.rng, self.device = rng, require_device(device)
        self._layout = layout_of(model, size)
        self._doubtful = draw_doubtful(self._layout, rng)
        rows = size + self._layout.surely_determined
        self._spanning = self._layout.sample(rows, with_the_determined(self._layout, self._doubtful))
        self.span = analyse_span(self._spanning, device)

    @cached_property
    def sample(self) -> MergedSample:
        """A student that is wider than the rank needs only the span, so the frequent coordinates are drawn late."""
        return add_the_determined(self._layout, self._doubtful, self.rng)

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

    def losses_between(self, widths: Sequence[float]) -> Floats:
        """A width that is not whole takes the loss between its neighbours', in logarithms. One below 1 counts as 1."""
        wanted = np.maximum(np.asarray(widths, dtype=float), 1.0)
        floor = np.floor(wanted)
        whole, place = np.unique([floor, np.ceil(wanted)], return_inverse=True)
        below, above = self.losses(whole.tolist())[place].reshape(2, -1)
        share = np.log(wanted / floor) / np.log1p(1 / floor)
        return np.asarray(below ** (1 - share) * above**share)

    def mean_loss(self, width: int, draws: int = 1) -> float:
        """The loss at one width. Below the rank it is a mean over `draws` embeddings."""
        if width >= self.span.rank:
            return draw_interpolating_loss(self.span, width, self.rng)
        seen, variance = self.span.seen_count, self._spanning.variance
        require_memory(
            (BYTES_A_PAIR + 16 * draws) * seen**2, f"a student on {seen} coordinates", "use a smaller D or M"
        )
        arrays = self.sample.gram(), Spectrum(width, seen, 0, variance, 0.0).draw(draws, self.rng), variance
        gram, embeddings, variances = (torch.as_tensor(array, device=self.device) for array in arrays)
        return float(normal_equations_losses(gram, embeddings, variances, self.span.unseen_loss).mean())

    def luck(self) -> Luck:
        return Luck.of(self._layout, self._spanning.log_index, self.rng)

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
    """The loss at each of `widths[D]` on one sample, and its rank. The widths need not be whole."""
    students = Students(model, D, np.random.default_rng(seed), device)
    return {"loss": students.losses_between(widths[D]).tolist(), "rank": students.span.rank}


def mean_losses_at_widths(
    D: int, seed: int, *, widths: Mapping[int, Sequence[float]], model: SparseModel, device: str = "cpu"
) -> Outputs:
    """Draws with the same means, and far less noise above the peak."""
    students = Students(model, D, np.random.default_rng(seed), device)
    losses, luck = students.losses_between(widths[D]), students.luck()
    return {"loss": (losses - [luck.in_loss(width) for width in widths[D]]).tolist()}


def mean_student_loss(N: int, D: int, seed: int, *, model: SparseModel, work: int, device: str = "cpu") -> float:
    """A draw with the mean of the loss. A narrow student's noise is its embedding's, so it gets (work/N)² of those."""
    students = Students(model, D, np.random.default_rng(seed), device)
    return students.mean_loss(N, math.ceil((work / N) ** 2)) - students.luck().in_loss(N)


def peak_width(D: int, seed: int, *, model: SparseModel, device: str = "cpu") -> float:
    """Where the loss peaks. Every width up to twice the seen count is tried, and then 2D, D, D/2 and so on."""
    return _peak(Students(model, D, np.random.default_rng(seed), device), D)


def mean_peak_width(D: int, seed: int, *, model: SparseModel, device: str = "cpu") -> float:
    """A draw with the mean of `peak_width`, and less noise. The sample's seen count is a control variate.

    Its mean is simulated too, so wherever the peak is, this only takes away noise that the two share.
    """
    students = Students(model, D, np.random.default_rng(seed), device)
    others = draw_mean_seen_count(model, D, CONTROL_DRAWS, students.rng)
    return _peak(students, D) - students.span.seen_count + others


def _peak(students: Students, D: int) -> int:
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
    """The sample's rank, and a draw with the geometric mean of the loss at one width, which need not be whole."""
    students = Students(model, D, np.random.default_rng(seed), device)
    if N < ROUNDED:
        loss = float(students.losses_between([N])[0])
    else:
        loss = students.mean_loss(int(N) + int(students.rng.random() < math.log(N / int(N)) / math.log1p(1 / int(N))))
    loss *= math.exp(-students.luck().in_logarithms(N))
    return {"loss": max(loss, np.finfo(float).tiny), "rank": students.span.rank}
