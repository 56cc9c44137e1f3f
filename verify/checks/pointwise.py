"""A law in two sizes as it is written, prefactors and all, at each point of a grid. Nothing is fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from slopecheck.verify.checks.plots import measured_series
from slopecheck.verify.claims.conclusion import as_link
from slopecheck.verify.core.plots import series
from slopecheck.verify.core.results import Link, Plot
from slopecheck.verify.stats.centres.observations import Floats
from slopecheck.verify.stats.centres.summary import summarise
from slopecheck.verify.stats.judgement import Verdict, simultaneous
from slopecheck.verify.stats.value import check_value


@dataclass(frozen=True)
class Ratios:
    """By the second size, each trial's first size and its measured value over the law's."""

    names: tuple[str, str]
    lines: Mapping[float, tuple[Floats, Floats]]
    tolerance: float
    statistic: str

    def verdicts(self) -> dict[tuple[float, float], Verdict]:
        """Every point must agree, which needs no allowance for their number. Any one may refute, which does."""
        trials = {
            (first, second): ratios[firsts == first]
            for second, (firsts, ratios) in self.lines.items()
            for first in np.unique(firsts).tolist()
        }
        found = {at: check_value(each, 1, self.tolerance, statistic=self.statistic) for at, each in trials.items()}
        with simultaneous(len(found)):
            for at in [at for at, verdict in found.items() if verdict.status == "refuted"]:
                found[at] = check_value(trials[at], 1, self.tolerance, statistic=self.statistic)
        return found

    def link(self, name: str, verdicts: Mapping[tuple[float, float], Verdict]) -> Link:
        at = max(verdicts, key=lambda at: badness(verdicts[at]))
        where = ", ".join(f"{name} = {size:g}" for name, size in zip(self.names, at, strict=True))
        return as_link(name, verdicts[at], f"The worst of {len(verdicts)} points is {where}. {verdicts[at].reason}")

    def plot(self, label: str) -> Plot:
        drawn = [
            measured_series(f"{self.names[1]} = {second:g}", summarise(*line, statistic=self.statistic))
            for second, line in self.lines.items()
        ]
        firsts: Sequence[float] = np.concatenate([firsts for firsts, _ in self.lines.values()]).tolist()
        for side, name in ((1, "tolerance"), (-1, "")):
            edge = [1 + side * self.tolerance] * 2
            drawn.append(series(name, [min(firsts), max(firsts)], edge, style="dotted", group=len(self.lines)))
        caption = f"The {label} at each point, with 99% error bars."
        return Plot(caption=caption, x_label=self.names[0], y_label=label, series=tuple(drawn), y_scale="linear")


def badness(verdict: Verdict) -> tuple[bool, bool, float]:
    return verdict.status == "refuted", verdict.status != "supported", abs((verdict.estimate or 0) - 1)
