"""Which sizes a trained student can be run at, and whether the laws have set in there. No data enters."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

from slopecheck.numerics.sparse.merged import MAX_MERGED_ROWS
from slopecheck.theory.sparse import exact, laws
from slopecheck.verify import Settings, Study, unmeasured
from slopecheck.verify.builtin.sparse.setup import coordinates, exact_value

TOLERANCE = 0.05
LOSS_DECADES = 24  # a trained student's loss keeps several digits down to 1e-24
CROWDED = 0.03  # above this K/D, enough rare coordinates share a sample to move the loss by a percent
CUT_OFF = 0.01
FEW_SEEN = 100
STEEP = 3.01  # above this α_D, the first few unseen coordinates hold most of the loss
ADVICE = "--profile full reaches further. So do M = inf, and parameters nearer --set alpha1=1 --set alpha2=3/10."


@dataclass(frozen=True)
class Scales:
    """The leading laws as numbers: L_N = A N^-α_N, L_U = B D^-α_D and K = G D^growth. They size a design."""

    settings: Settings
    A: float
    alpha_N: float
    B: float
    alpha_D: float
    G: float
    growth: float

    @classmethod
    def at(cls, settings: Settings) -> "Scales":
        capacity, unseen, seen = (
            derive().law for derive in (laws.derive_capacity_loss, laws.derive_unseen_loss, laws.derive_seen_count)
        )
        numbers = capacity.prefactor, -capacity.exponent, unseen.prefactor, -unseen.exponent
        return cls(settings, *map(settings.evaluate, (*numbers, seen.prefactor, seen.exponent)))

    def seen(self, samples: float) -> float:
        return float(self.G * samples**self.growth)

    def samples(self, seen: float) -> float:
        return math.exp(min(math.log(seen / self.G) / self.growth, 100))

    def most_seen(self, affordable: float) -> float:
        """The largest K to run, given the rounding of float64 and a finite M."""
        precise = 10 ** min(LOSS_DECADES / self.alpha_N, 9)
        return min(affordable, precise, self.seen(MAX_MERGED_ROWS / 2), coordinates(self.settings) / 2)

    def fewest_seen(self, wanted: float) -> float:
        """The smallest K to run: the laws cannot hold until it is below D."""
        log_samples = math.log(self.G / 0.7) / max(1 - self.growth, 1e-9)
        return max(wanted, self.seen(math.exp(min(log_samples, 100))))

    @property
    def settled_seen(self) -> float:
        """A K just past where rare coordinates stop sharing samples."""
        return self.seen(math.exp(min(math.log(1.05 * self.G / CROWDED) / max(1 - self.growth, 1e-9), 100)))

    def width_ratio(self, term_ratio: float) -> float:
        """The N/K at which the capacity term of the combined law is `term_ratio` times its data term."""
        return math.exp(min(math.log(self.A / self.B / term_ratio) / self.alpha_N, 100)) / self.G

    def why_early(self, samples: float) -> str:
        """Why the laws have not set in at this D, or nothing if they have."""
        seen = self.seen(samples)
        if seen < max(FEW_SEEN, 10 * self.alpha_N):
            return f"at D = {samples:.3g} a sample shows only {seen:.0f} coordinates"
        if seen > CROWDED * samples:
            return f"K/D is still {seen / samples:.2g} at D = {samples:.3g}, so rare coordinates often share a sample"
        if self.alpha_D > STEEP:
            return "the loss is so steep that a few unseen coordinates decide it at any size that can be run"
        for quantity in (exact.unseen_loss, exact.seen_count) if math.isfinite(coordinates(self.settings)) else ():
            cut, whole = (exact_value(quantity, self.settings, M)(samples) for M in (None, math.inf))
            if cut < (1 - CUT_OFF) * whole:
                return f"the finite M bends the curves, by {float(1 - cut / whole):.0%} at D = {samples:.3g}"
        return ""


def at_point(
    settings: Settings, alpha1: Fraction | float, alpha2: Fraction | float, M: Fraction | float = math.inf
) -> Settings:
    """The same run's settings for another model."""
    return replace(settings, parameters={"alpha1": alpha1, "alpha2": alpha2, "M": M})


def out_of_reach(why: str = "too few sizes lie between K < D and the limits of time, float64 and M") -> Study:
    return unmeasured(f"Nothing was measured, because {why}.", ADVICE)
