"""The trained student on each side of the peak, at three D: the sweeps behind the collapse and the combined law."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from slopecheck.numerics.sparse.model import Floats
from slopecheck.numerics.sparse.surface import losses_at_widths
from slopecheck.verify import Data, Sweep
from slopecheck.verify.builtin.sparse.scales import Scales
from slopecheck.verify.builtin.sparse.setup import simulated_model

NARROW_COLLAPSE = (1 / 5, 1 / 4, 1 / 3, 0.45)  # N/K
WIDE_COLLAPSE = (2.0, 4.0, 10.0)
NARROW_EDGE, WIDE_EDGE = 1 / 5, 40.0
MINOR_TERM = 0.03  # the combined law is judged where one of its terms is at most this share of the other
SMALLEST_TOP = 64
ROUNDED = 500  # a width above this is made whole, which saves fitting both its neighbours


@dataclass(frozen=True)
class Slices:
    """Students at the same values of N/K, at each of several D."""

    sweep: Sweep
    ratios: tuple[float, ...]

    @classmethod
    def of(cls, scales: Scales, ratios: Sequence[float], trials: Mapping[int, int], name: str) -> "Slices":
        """`trials` gives the number of trials at each D."""
        ratios = sorted(set(ratios))
        exact = {D: [ratio * scales.seen(D) for ratio in ratios] for D in trials}
        widths = {D: [round(N, 0 if N > ROUNDED else 6) for N in row] for D, row in exact.items()}
        arguments = {"model": simulated_model(scales.settings), "widths": widths}
        return cls(Sweep(losses_at_widths, list(trials), list(trials.values()), arguments, name), tuple(ratios))

    def cell(self, data: Data, D: float, ratio: float) -> tuple[float, Floats]:
        """The width at this D and N/K, and its loss in each trial."""
        trials, column = data[self.sweep.name], self.ratios.index(ratio)
        return self.sweep.arguments["widths"][D][column], trials["loss"][trials.sizes == D, column]


@dataclass(frozen=True)
class Surface:
    """`far_narrow` and `far_wide` are the N/K at which the combined law is judged."""

    scales: Scales
    narrow: Slices
    wide: Slices
    far_narrow: tuple[float, ...]
    far_wide: tuple[float, ...]

    @property
    def sweeps(self) -> tuple[Sweep, Sweep]:
        return self.narrow.sweep, self.wide.sweep

    @property
    def sizes(self) -> Sequence[float]:
        """The D of the narrow side. Those of the wide side are no smaller."""
        return self.narrow.sweep.sizes

    @property
    def why_early(self) -> str:
        """Nothing is extrapolated from these sweeps, so the laws must have set in at every size."""
        return self.scales.why_early(self.sizes[0]) or self.scales.why_early(self.wide.sweep.sizes[-1])


def plan_surface(scales: Scales) -> Surface | None:
    """The narrow side has little noise and costs K³ a trial. The wide side is noisy, and needs no factorisation."""
    settings = scales.settings
    top = scales.most_seen(settings.by_profile(quick=720, full=1200))
    if top < max(SMALLEST_TOP, 4 * scales.fewest_seen(1)):
        return None
    sizes, wide_sizes = (
        [round(scales.samples(largest / share)) for share in (4, 2, 1)] for largest in (top, scales.most_seen(2 * top))
    )
    narrow_edge = min(NARROW_EDGE, scales.width_ratio(1 / MINOR_TERM))
    wide_edge = min(max(WIDE_EDGE, scales.width_ratio(MINOR_TERM / 3)), 1e12)
    far_narrow, far_wide = tuple(narrow_edge / math.sqrt(2) ** k for k in (2, 1, 0)), (wide_edge, 4 * wide_edge)
    narrow = dict(zip(sizes, (320, 96, 32), strict=True))
    wide = dict(zip(wide_sizes, settings.by_profile(quick=(1200, 600, 300), full=(1600, 800, 400)), strict=True))
    return Surface(
        scales,
        Slices.of(scales, (*far_narrow, *NARROW_COLLAPSE), narrow, "narrow students"),
        Slices.of(scales, (*WIDE_COLLAPSE, *far_wide), wide, "wide students"),
        far_narrow,
        far_wide,
    )
