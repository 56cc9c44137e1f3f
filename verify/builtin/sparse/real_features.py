"""Claims about a user's own feature frequencies. The exact sums predict them, with no power law assumed."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from typing import Literal, get_args

import numpy as np
import sympy
from scipy.optimize import brentq

from slopecheck.numerics.sparse import listed
from slopecheck.numerics.sparse.model import Floats
from slopecheck.theory.general.asymptotics.derivation import Step
from slopecheck.theory.sparse import empirical_rank as theory
from slopecheck.verify import (
    Claim,
    Data,
    Finding,
    InputError,
    Plot,
    RivalResult,
    Settings,
    Study,
    Sweep,
    as_link,
    as_rival,
    check_agreement,
    check_value,
    finding_from,
    judge_rivals,
    measured_series,
    series,
    summarise,
)
from slopecheck.verify.builtin.sparse.setup import PAPER, spaced_sizes

Mode = Literal["independent", "one-hot"]
Curve = Callable[[float], float]

TOLERANCE = 0.05
DISTINCT = 0.2  # a rival is tried only if the theory puts it this far away, at some size
MOST_SEEN = 0.9  # of the features, at the largest size
MOST_SAMPLES, MOST_TRAINED = 1e15, 1e5
MAX_COUNT, MAX_FEATURES = 10**18, 1_000_000
FEWEST_FOR_A_PEAK = 128
FEWEST_EVENTS, UNSAMPLED = 7, 0.04  # events that all the trials expect fewer of may carry this share of a mean
SOURCE = "Derived here, for listed frequencies in the model of " + PAPER


@dataclass(frozen=True)
class Comparison:
    """One measured output against its predicted curve in D. `exact` says that the curve is the mean itself."""

    sweep: Sweep
    output: str
    label: str
    curve: Curve
    rivals: Mapping[str, Curve]
    steps: Sequence[Step]
    exact: bool = True

    def study(self) -> Study:
        return Study([self.sweep], self.decide, prefactors={self.label: 1.0})

    def decide(self, data: Data, predicted: Mapping[str, float]) -> Finding:
        trials, scale = data[self.sweep.name], predicted[self.label]
        x, y = trials.sizes, trials[self.output]
        verdict = check_value(y / np.array([self.curve(size) for size in x.tolist()]), scale, TOLERANCE)
        links = []
        if self.exact:
            found = check_agreement(x, y, lambda size: scale * self.curve(size), TOLERANCE)
            links.append(as_link("exact value against measurement", found))
        nearby = judge_rivals(verdict, nearby=self.label)
        summary = summarise(x, y)
        rows = zip(summary.sizes.tolist(), summary.centre.tolist(), strict=True)
        return finding_from(
            verdict,
            quantity=f"{self.label}, measured over predicted",
            links=links,
            rivals=[*self._judge_rivals(x, y), *nearby],
            derivation=self.steps,
            plots=self._plots(data),
            notes=[f"D = {size:,.0f}: predicted {self.curve(size):.6g}, measured {mean:.6g}." for size, mean in rows],
        )

    def _judge_rivals(self, x: Floats, y: Floats) -> Iterable[RivalResult]:
        """Each at the size where it differs most from the claim, which is known before the data."""
        for name, rival in self.rivals.items():
            pairs = {size: (rival(size), self.curve(size)) for size in self.sweep.sizes}
            distance, size = max((1 - min(pair) / max(pair), size) for size, pair in pairs.items())
            if distance > DISTINCT:
                (value, own), at_size = pairs[size], y[x == size]
                found = check_value(at_size, value, TOLERANCE * max(value, own), absolute=True)
                yield as_rival(name, found, f"At D = {size:,}. {found.reason}", value)

    def _plots(self, data: Data) -> list[Plot]:
        trials = data[self.sweep.name]
        summary = summarise(trials.sizes, trials[self.output])
        sizes, floor = summary.sizes, summary.centre.min() / 10
        drawn = [measured_series("measured", summary)]
        for name, curve in {"predicted": self.curve, **self.rivals}.items():
            values = np.array([curve(size) for size in sizes.tolist()])
            shown = (values > floor) & (values < 10 * summary.centre.max())
            drawn.append(series(name, sizes[shown], values[shown], style="line" if curve is self.curve else "dotted"))
        caption = f"The {self.label} against D, with 99% error bars."
        plots = [Plot(caption=caption, x_label="D", y_label=self.label, series=tuple(drawn))]
        if "losses" in trials.outputs:
            size, losses = sizes[-1], trials["losses"][-1]
            curves = (
                series("measured", trials["widths"][-1], losses, style="joined"),
                series("predicted peak", [self.curve(size)] * 2, [losses.min(), losses.max()], style="dashed"),
            )
            caption = f"The minimum-norm student's loss on one sample of D = {size:,.0f}."
            plots.append(Plot(caption=caption, x_label="N", y_label="loss", series=curves, x_scale="linear"))
        return plots


def _float_sums(frequencies: Floats, repeats: Floats | float, size: float) -> tuple[float, float]:
    """K(D) and L_U(D) in float64, to choose sizes and to draw rivals."""
    with np.errstate(divide="ignore"):
        log_missed = size * np.log1p(-frequencies)
    return float(np.sum(-repeats * np.expm1(log_missed))), float(np.sum(repeats * frequencies * np.exp(log_missed)))


@dataclass(frozen=True)
class Features:
    """The frequencies, as each side holds them."""

    model: listed.ListedModel
    groups: theory.Groups

    @property
    def count(self) -> int:
        return sum(self.model.features)

    def seen(self, size: float) -> float:
        return _float_sums(np.array(list(self.groups), dtype=float), np.array(self.model.features, float), size)[0]

    def size_showing(self, seen: float, most: float) -> float:
        if self.seen(most) <= seen:
            return most
        return math.exp(brentq(lambda log_size: self.seen(math.exp(log_size)) - seen, -1, math.log(most)))

    def is_measurable(self, size: float, trials: int) -> bool:
        """Whether both means rest on events that the trials will see. If not, their scatter would hide the error."""
        frequencies, repeats = np.array(list(self.groups), dtype=float), np.array(self.model.features)
        with np.errstate(divide="ignore"):
            log_missed = size * np.log1p(-frequencies)
        # Each from its least likely event: seeing the rarest feature, and missing the most frequent.
        hits, misses = -repeats * np.expm1(log_missed), (repeats * np.exp(log_missed))[::-1]
        return all(
            terms[trials * events.cumsum() < FEWEST_EVENTS].sum() <= UNSAMPLED * terms.sum()
            for events, terms in ((hits, hits), (misses, misses * frequencies[::-1]))
        )

    def coverage(self, output: str, settings: Settings) -> Study:
        largest = max(self.size_showing(MOST_SEEN * self.count, MOST_SAMPLES), 4)
        trials = settings.by_profile(quick=1, full=4) * min(max(2_000_000 // self.count, 32), 2000)
        *smaller, last = spaced_sizes(min(10, largest / 8), largest, 10)
        sizes = [*(size for size in smaller if self.is_measurable(size, trials)), last]
        sweep = Sweep(listed.coverage, sizes, trials, {"model": self.model}, "coverage")
        ranks, index = np.arange(1.0, self.count + 1), int(output == "unseen")
        zipf, equal = 1 / ranks / np.sum(1 / ranks), np.array([1 / self.count])
        rivals: dict[str, Curve] = {
            "Zipf's law for the frequencies": cache(lambda size: _float_sums(zipf, 1.0, size)[index]),
            "equal frequencies": lambda size: _float_sums(equal, self.count, size)[index],
        }
        label, exact, step = [
            ("number of features seen", theory.grouped_seen_count, theory.SEEN_STEP),
            ("unseen loss", theory.grouped_unseen_loss, theory.UNSEEN_STEP),
        ][index]
        return Comparison(sweep, output, label, cache(partial(exact, self.groups)), rivals, (step,)).study()

    def peak(self, settings: Settings) -> Study:
        most = min(settings.by_profile(quick=256, full=800), MOST_SEEN * self.seen(MOST_TRAINED))
        sizes = sorted({round(self.size_showing(share * most, MOST_TRAINED)) for share in (0.5, 0.7, 1.0)})
        sweep = Sweep(listed.peak, sizes, 48, {"model": self.model}, "peak")
        seen = cache(partial(theory.grouped_seen_count, self.groups))
        rivals: dict[str, Curve] = {"peak at N = D": float}
        curve, steps = seen, [theory.SEEN_STEP]
        if self.model.independent:
            rivals["peak at N = K(D)"] = seen
            curve = cache(partial(theory.independent_rank, self.groups))
            steps += [theory.UNSEEN_STEP, *theory.RANK_STEPS]
        return Comparison(sweep, "peak", "width at the peak", curve, rivals, steps, exact=False).study()


def _read_features(counts: Iterable[int], mode: Mode) -> Features:
    if mode not in get_args(Mode):
        raise InputError(f"unknown mode {mode!r}: use one of {', '.join(get_args(Mode))}")
    repeats = Counter[int]()
    for count in counts.values() if isinstance(counts, Mapping) else counts:
        if not (
            isinstance(count, int | float | np.integer | np.floating) and 0 <= count <= MAX_COUNT and count % 1 == 0
        ):
            raise InputError(f"a count is {count!r:.40}: give whole numbers from 0 to {MAX_COUNT:.0e}")
        repeats[int(count)] += 1
    del repeats[0]
    if not 2 <= repeats.total() <= MAX_FEATURES:
        raise InputError(f"the features that occur number {repeats.total():,}: give from 2 to {MAX_FEATURES:,}")
    # Rarest first, so that the multinomial draw finds no small frequency by subtraction.
    distinct, features = zip(*sorted(repeats.items()), strict=True)
    total = sum(count * number for count, number in repeats.items())
    groups = {Fraction(count, total): repeats[count] for count in distinct}
    return Features(listed.ListedModel(distinct, features, mode == "independent"), groups)


def feature_claims(counts: Iterable[int], mode: Mode = "one-hot") -> list[Claim]:
    """The claims about K(D), the unseen loss and the peak, for features that occurred this many times each.

    A frequency is a count over the total. In the mode "one-hot", one feature is active in a sample. In the mode
    "independent", each is active on its own, so one is on average. `counts` may be a mapping, such as a Counter.

    >>> [claim.id for claim in feature_claims([5, 3, 1])]
    ['features.seen-count', 'features.unseen-loss', 'features.peak']
    """
    features = _read_features(counts, mode)
    how = "each active independently" if features.model.independent else "one active a sample"
    data = f"For these {features.count:,} features, {how},"
    where = "the rank of the samples, which is below" if features.model.independent else "a width equal to"
    visible = sympy.Symbol("K_max")
    return [
        Claim(
            "features.seen-count",
            partial(features.coverage, "seen"),
            f"{data} an exact sum gives the number that D samples show.",
            SOURCE,
        ),
        Claim(
            "features.unseen-loss",
            partial(features.coverage, "unseen"),
            f"{data} an exact sum gives the variance of those that D samples miss.",
            SOURCE,
        ),
        Claim(
            "features.peak",
            features.peak,
            f"{data} the loss of the minimum-norm student peaks at {where} the number of features seen.",
            SOURCE,
            {str(visible): round(features.seen(MOST_TRAINED))},
            [visible >= FEWEST_FOR_A_PEAK],
        ),
    ]
