"""Looking at a growing design again and again, without raising the error rates.

Look k gets 1/(k(k + 1)) of the error rate, and these shares add up to 1. The design of each look follows from the first
design and from what trials cost, never from what they returned. So all the looks together err as seldom as one verdict.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

GROWTH = 4  # of the work from look to look, which halves an interval
LEAST_GROWTH, MOST_GROWTH = 2, 16  # of the trials at one size
MOST_WIDENING = 256  # times the largest size of the first design
NEW_SIZES = 2  # at a look, each twice the last


def sharing(look: int) -> int:
    """The part of the error rate that look 1, 2, ... gets is one over this."""
    return look * (look + 1)


@dataclass(frozen=True)
class Design:
    """The number of trials at each size, and the seconds that one takes. Sizes may be added up to `limit`."""

    trials: Mapping[float, int]
    costs: Mapping[float, float]
    limit: float = 0

    def grown(self) -> "Design":
        """A slope gains most for its cost with trials in proportion to 1/√cost, and from sizes beyond the largest.

        >>> Design({10: 8, 100: 8}, {10: 1.0, 100: 100.0}).grown().trials
        {10: 128, 100: 32}
        """
        work = sum(count * self.costs[size] for size, count in self.trials.items())
        scale = GROWTH * work / sum(map(math.sqrt, self.costs.values()))
        trials, costs = {}, dict(self.costs)
        for size, count in self.trials.items():
            # Powers of two, so that noise in the timing seldom changes a design, and a resumed run finds its trials.
            multiple = 2 ** round(math.log2(scale / math.sqrt(costs[size]) / count))
            trials[size] = count * int(min(max(multiple, LEAST_GROWTH), MOST_GROWTH))
        for _ in range(NEW_SIZES if len(trials) > 1 else 0):
            below, top = sorted(trials)[-2:]
            cost = costs[top] * 2 ** max(math.log(costs[top] / costs[below]) / math.log(top / below), 1)
            count = self.trials[max(self.trials)]
            if 2 * top <= self.limit and count * cost <= GROWTH * work:
                trials[2 * top], costs[2 * top] = count, cost
        return Design(trials, costs, self.limit)
