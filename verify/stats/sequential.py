"""Looking at a growing design again and again, without raising the error rates.

Look k gets 1/(k(k + 1)) of the error rate, and these shares add up to 1. The design of each look follows from the first
design and from what trials cost, never from what they returned. So all the looks together err as seldom as one verdict.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

GROWTH = 4  # of the work from look to look, which halves an interval
LEAST_GROWTH, MOST_GROWTH = 2, 16  # of the trials at one size
# Where the correction is unknown, a range grows by this factor, or further until it spans the second.
WIDENING, WIDENED_RANGE = 2**8, 2**18
LONG_RANGE, LOOKS_BEFORE_WIDENING = 2**12, 3
FEW_TRIALS = 24  # a new size gets twice the trials of the last, up to this many
MOST_SPREAD = 8  # times the trials of the largest size, where only the large sizes show the law
NEW_SIZES = 2  # at a look, each twice the last


def sharing(look: int) -> int:
    """The part of the error rate that look 1, 2, ... gets is one over this."""
    return look * (look + 1)


@dataclass(frozen=True)
class Design:
    """The number of trials at each size, and the seconds that one takes.

    Sizes may be added up to `limit`, after `wait` more looks. No size grows past `spread` times the trials of the
    largest.
    """

    trials: Mapping[float, int]
    costs: Mapping[float, float]
    limit: float = 0
    spread: float = math.inf
    wait: int = 0

    def for_unknown_correction(self) -> "Design":
        """A long range gets trials first: they decide most claims, and larger sizes may lie past a cutoff."""
        least, most = min(self.trials), max(self.trials)
        limit, wait = max(most * WIDENING, least * WIDENED_RANGE), LOOKS_BEFORE_WIDENING * (most >= least * LONG_RANGE)
        return replace(self, limit=limit, spread=MOST_SPREAD, wait=wait)

    def grown(self, most_trials: float = math.inf) -> "Design":
        """A slope gains most for its cost with trials in proportion to 1/√cost, and from sizes beyond the largest.

        No size grows past its equal share of `most_trials`.

        >>> Design({10: 8, 100: 8}, {10: 1.0, 100: 100.0}).grown().trials
        {10: 128, 100: 32}
        """
        work = sum(count * self.costs[size] for size, count in self.trials.items())
        scale = GROWTH * work / sum(map(math.sqrt, self.costs.values()))
        trials, costs, last = {}, dict(self.costs), self.trials[max(self.trials)]
        for size, count in self.trials.items():
            # Powers of two, so that noise in the timing seldom changes a design, and a resumed run finds its trials.
            multiple = 2 ** round(math.log2(scale / math.sqrt(costs[size]) / count))
            trials[size] = count * int(min(max(multiple, LEAST_GROWTH), MOST_GROWTH))
        for _ in range(NEW_SIZES if len(trials) > 1 and not self.wait else 0):
            below, top = sorted(trials)[-2:]
            cost = costs[top] * 2 ** max(math.log(costs[top] / costs[below]) / math.log(top / below), 1)
            if 2 * top <= self.limit and last * cost <= GROWTH * work:
                trials[2 * top], costs[2 * top] = max(last, min(2 * last, FEW_TRIALS)), cost
        most = min(self.spread * trials[max(trials)], most_trials / len(trials))
        kept = {size: max(int(min(count, most)), self.trials.get(size, 0)) for size, count in trials.items()}
        return replace(self, trials=kept, costs=costs, wait=max(self.wait - 1, 0))
