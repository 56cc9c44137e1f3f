"""Series of a plot, from arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slopecheck.verify.core.results import Series


def series(label: str, x: ArrayLike, y: ArrayLike, **options: Any) -> Series:
    """A series from arrays, less the points that are not finite. `low` and `high` may be arrays too."""
    xs, ys = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    kept = np.isfinite(xs) & np.isfinite(ys)
    for end in ("low", "high"):
        if options.get(end) is not None:
            ends = np.asarray(options[end], dtype=float)
            options[end] = tuple(np.where(np.isfinite(ends), ends, ys)[kept].tolist())
    return Series(label=label, x=tuple(xs[kept].tolist()), y=tuple(ys[kept].tolist()), **options)
