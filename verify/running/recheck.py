"""Stored trials are trusted only after some of them have been run again.

An experiment's hash cannot see a data file, an environment variable or a server, but its results can.
"""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from slopecheck.verify.running.store import Outputs
from slopecheck.verify.running.sweep import Trial

ONE_IN = 20
FEW = 4  # of the sizes that have fewer trials than this, only every fourth is checked
TOLERANCE = 1e-6  # relative; allows for the rounding of another processor


def spot_checks(stored: Mapping[Trial, Outputs]) -> list[Trial]:
    """One trial in twenty at each size. Those with distinct outputs come first, as rare events are mostly zeros."""
    by_size: dict[float, list[Trial]] = defaultdict(list)
    for trial in sorted(stored):
        by_size[trial[0]].append(trial)
    sparse = [size for size, trials in by_size.items() if len(trials) < FEW]
    skipped = set(sparse) - set(sparse[::-FEW])
    chosen: list[Trial] = []
    for size, trials in by_size.items():
        distinct = {repr(stored[trial]): trial for trial in trials}.values()
        chosen += (
            [] if size in skipped else list(dict.fromkeys([*distinct, *trials]))[: math.ceil(len(trials) / ONE_IN)]
        )
    return chosen


def agree(stored: Outputs, fresh: Outputs) -> bool:
    def close(name: str) -> bool:
        same_shape = np.shape(stored[name]) == np.shape(fresh[name])
        return same_shape and bool(np.allclose(stored[name], fresh[name], rtol=TOLERANCE, atol=0))

    return stored == fresh or (stored.keys() == fresh.keys() and all(map(close, stored)))
