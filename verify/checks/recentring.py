"""Moving a budget sweep's windows to where the measured minima are, when the law under test has put them elsewhere."""

import math
from dataclasses import replace

import numpy as np

from slopecheck.verify.checks.budgets import BUDGET, BudgetSweep, MeasuredValley
from slopecheck.verify.claims.claim import Data

BEYOND = 0.25  # of a window's width, by which a minimum is taken to lie past the end that is lowest


def recentred(valley: MeasuredValley, data: Data, move: int) -> BudgetSweep | None:
    """The sweep about a power of the budget that passes through the minima. None if no curve falls to an end.

    It has another name, and so other seeds: the trials that chose it play no part in its verdict.
    """
    design = valley.plan.design
    ends = np.log([design.window[0], design.window[-1]])
    places, outside = [], False
    for optimum, summary in zip(valley.optima, valley.summaries, strict=True):
        lowest = int(summary.centre.argmin())
        side = 0 if optimum.inside else (lowest == len(summary.centre) - 1) - (lowest == 0)
        places.append(math.log(optimum.sizes[0][0]) + side * BEYOND * np.ptp(ends))
        outside |= bool(side)
    if not outside:
        return None
    exponent, offset = np.polyfit(np.log([curve.budget for curve in valley.curves]), places, 1)
    first = valley.curves[0].sweep
    effort = len(data[first.name].sizes) / sum(first.counts)
    return replace(
        design,
        around=f"{math.exp(offset - ends.mean()):.4g}*{BUDGET}^({exponent:.4g})",
        trials=np.ceil(effort * np.broadcast_to(design.trials, len(design.budgets))).astype(int).tolist(),
        name=f"{design.name.removesuffix(f', move {move - 1}')}, move {move}",
    )
