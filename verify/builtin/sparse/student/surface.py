"""The trained student on each side of the peak, at three D: the sweeps behind the collapse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from slopecheck.numerics.sparse.model import Floats
from slopecheck.numerics.sparse.surface import losses_at_widths, mean_losses_at_widths
from slopecheck.verify import Data, Sweep
from slopecheck.verify.builtin.sparse.scales import Scales
from slopecheck.verify.builtin.sparse.setup import simulated_model

NARROW_COLLAPSE = (1 / 5, 1 / 4, 1 / 3, 0.45)  # N/K
WIDE_COLLAPSE = (2.0, 4.0, 10.0)
SMALLEST_TOP = 64
ROUNDED = 500  # a width above this is made whole, which saves fitting both its neighbours


@dataclass(frozen=True)
class Slices:
    """Students at the same values of N/K, at each of several D."""

    sweep: Sweep
    ratios: tuple[float, ...]

    @classmethod
    def of(
        cls, scales: Scales, ratios: Sequence[float], trials: Mapping[int, int], name: str, *, means: bool = False
    ) -> "Slices":
        """`trials` gives the number of trials at each D. With `means`, only their means are those of the losses."""
        ratios = sorted(set(ratios))
        exact = {D: [ratio * scales.seen(D) for ratio in ratios] for D in trials}
        widths = {D: [round(N, 0 if N > ROUNDED else 6) for N in row] for D, row in exact.items()}
        arguments = {"model": simulated_model(scales.settings), "widths": widths}
        return cls(
            Sweep(
                mean_losses_at_widths if means else losses_at_widths,
                list(trials),
                list(trials.values()),
                arguments,
                name,
            ),
            tuple(ratios),
        )

    def cell(self, data: Data, D: float, ratio: float) -> tuple[float, Floats]:
        """The width at this D and N/K, and its loss in each trial."""
        trials, column = data[self.sweep.name], self.ratios.index(ratio)
        return self.sweep.arguments["widths"][D][column], trials["loss"][trials.sizes == D, column]


@dataclass(frozen=True)
class Surface:
    scales: Scales
    narrow: Slices
    wide: Slices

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


def data_on_each_side(scales: Scales) -> tuple[list[int], list[int]] | None:
    """Three D for narrow students, who cost K³ a trial, and three for wide ones, who need no factorisation."""
    top = scales.most_seen(max(scales.settings.by_profile(quick=560, full=1200), min(4 * scales.settled_seen, 800)))
    if top < max(SMALLEST_TOP, 4 * scales.fewest_seen(1)):
        return None
    narrow, wide = (
        [round(scales.samples(largest / share)) for share in (4, 2, 1)] for largest in (top, scales.most_seen(3 * top))
    )
    return narrow, wide


def plan_surface(scales: Scales) -> Surface | None:
    if (sizes := data_on_each_side(scales)) is None:
        return None
    narrow, wide = (
        dict(zip(each, trials, strict=True))
        for each, trials in zip(
            sizes,
            scales.settings.by_profile(quick=((420, 140, 48), (64, 48, 32)), full=((320, 96, 32), (256, 192, 128))),
            strict=True,
        )
    )
    return Surface(
        scales,
        Slices.of(scales, NARROW_COLLAPSE, narrow, "narrow students"),
        Slices.of(scales, WIDE_COLLAPSE, wide, "wide students", means=True),
    )
