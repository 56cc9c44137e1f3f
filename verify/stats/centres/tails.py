"""Whether trials are so heavy-tailed that their mean hardly settles."""

from dataclasses import replace

import numpy as np

from slopecheck.verify.stats.centres.observations import Observations
from slopecheck.verify.stats.centres.summary import centres

FEWEST_IN_TAIL = 12
NO_VARIANCE = 2.0  # the tail index from which trials have none


def has_heavy_tail(trials: Observations) -> bool:
    """Hill's estimate of the tail index, from the √n trials that lie furthest above their size's geometric mean."""
    count = int(np.sqrt(len(trials.y)))
    if trials.statistic != "mean" or trials.y.min() <= 0 or count < FEWEST_IN_TAIL:
        return False
    level = centres(replace(trials, statistic="log-mean", errors=None)).value
    threshold, *tail = np.sort(np.log(trials.y) - np.log(level)[trials.size_index])[-count - 1 :]
    return bool(np.mean(tail) - threshold > 1 / NO_VARIANCE)
