"""The chain's second link: do the measurements agree with the values that theory gives at the same sizes?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.stats.centres.limits import axis, borrow_strength, limits, skewed_reach
from slopecheck.verify.stats.centres.noise import shared_noise
from slopecheck.verify.stats.centres.observations import (
    Floats,
    Observations,
    SizeFunction,
    evaluate,
    read_observations,
    require_positive_sizes,
)
from slopecheck.verify.stats.centres.pooling import merge_repeats, rescale
from slopecheck.verify.stats.centres.summary import centres, t_quantile
from slopecheck.verify.stats.curves.mixture import target_weights
from slopecheck.verify.stats.curves.model import residuals
from slopecheck.verify.stats.curves.power import read_orders
from slopecheck.verify.stats.judgement import EVERYTHING, Interval, hull, miss_rate, tolerance_band

HOLDS, FAILS, UNDECIDED = "holds", "fails", "undecided"
KINDS = ("exact", "lower-bound", "upper-bound", "approximation")
LEVEL = 0.001
ROUNDING_GAP = 1e-9
MAX_RATIO = 1e100
# What theory says of the discrepancy (a kind), where it was measured, and its interval.
Comparison = tuple[str, str, Interval]


@dataclass(frozen=True)
class Agreement:
    """`status` is "holds", "fails" or "undecided".

    `interval` bounds (measured - theory) / |theory| in the comparison that is worst for the theory, `where` names
    that comparison, and `discrepancy` is how far its interval stays from what the theory allows.
    """

    status: str
    reason: str
    discrepancy: float = 0.0
    interval: Interval = EVERYTHING
    where: str = ""


def check_agreement(
    x: ArrayLike,
    y: ArrayLike,
    exact: SizeFunction,
    tolerance: float,
    *,
    kind: str = "exact",
    order: float | Sequence[float] | None = None,
    errors: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    statistic: str = "mean",
) -> Agreement:
    """One simultaneous test, at the 0.1% level, of the measurements against exact(x).

    kind:  "exact" and the bounds ("lower-bound": theory is below the truth) are tested at each size and on average.
    order: the relative error of `exact` is O(x^-order), so its limit is tested. An "approximation" needs one, and a
           bound may have one.

    It fails only if the test rejects and the discrepancy is clearly beyond `tolerance` as well.

    >>> sizes = [8, 16, 32, 64, 128]
    >>> values = [(1 + 2 / x) / x for x in sizes]
    >>> [check_agreement(sizes, values, lambda x: c / x, 0.02, kind="approximation", order=1).status for c in (1, 1.1)]
    ['holds', 'fails']
    """
    tolerance_band(0, tolerance, absolute=True)
    orders = _read_kind(kind, order)
    trials = merge_repeats(read_observations(x, y, errors, groups, statistic))
    if orders:
        require_positive_sizes(trials)
    if kind == "approximation" and len(trials.sizes) <= len(orders):
        return Agreement(UNDECIDED, f"Testing this approximation takes {len(orders) + 1} or more sizes.")
    theory = evaluate(exact, trials.sizes, "exact")
    unit = np.where(theory != 0, np.abs(theory), np.abs(theory).max() or 1)
    if (np.abs(trials.y) / MAX_RATIO > unit[trials.size_index]).any():
        raise InputError(f"y is over {MAX_RATIO:g} times exact(x) at some size: check that both are the same quantity")
    if trials.errors is not None or trials.counts.max() > 1:
        return _judge(_compare(trials, theory, unit, kind, orders), float(tolerance))
    # Single values may be exact or noisy, so they must pass or fail on both readings.
    noisy, exactly = (
        _judge(_compare(replace(trials, errors=bars), theory, unit, kind, orders), float(tolerance))
        for bars in (_scatter(trials, theory, unit, orders), 0 * trials.y)
    )
    if noisy.status == HOLDS and exactly.status == FAILS:
        doubt = "That may be noise: give errors, 0 if the values are exact, or run several trials."
        return replace(exactly, status=UNDECIDED, reason=f"{exactly.reason} {doubt}")
    return noisy


def _compare(
    trials: Observations, theory: Floats, unit: Floats, kind: str, orders: tuple[float, ...]
) -> list[Comparison]:
    """The level is split between the sizes, their average and the limit, as far as each applies."""
    scaled, goal = rescale(trials, 1 / unit[trials.size_index]), theory / unit
    with_limit = bool(orders) and len(trials.sizes) > len(orders)
    miss = miss_rate(LEVEL) / (with_limit + 2 * (kind != "approximation"))
    found = limits(trials, miss / len(theory))
    # With few events, or one run, nothing measures how the errors combine, so they may all lean one way.
    unmeasured = _has_few_events(trials) or (trials.group_index is not None and trials.counts.min() < 2)
    leaning = np.maximum(found.below, found.above) / unit if unmeasured else 0 * unit
    comparisons = []
    if kind != "approximation":
        low, high = (found.centre - found.below - theory) / unit, (found.centre + found.above - theory) / unit
        comparisons = [(kind, f"at x = {size:.6g}", (a, b)) for size, a, b in zip(trials.sizes, low, high, strict=True)]
        if len(theory) > 1:
            comparisons.append((kind, "on average over the sizes", _intercept(scaled, goal, (), miss / 2, leaning)[1]))
    if with_limit:
        comparisons.append(("exact", "in the limit of large sizes", _limit(scaled, goal, orders, miss, leaning)))
    return comparisons


def _read_kind(kind: str, order: float | Sequence[float] | None) -> tuple[float, ...]:
    if kind not in KINDS:
        raise unknown_name("kind", str(kind), KINDS)
    if kind == "approximation" and order is None:
        raise InputError("an approximation with no order of error cannot be tested: give order=ω for O(x^-ω)")
    if kind == "exact" and order is not None:
        raise InputError("an exact value has no order of error: leave out order, or use the kind 'approximation'")
    return () if order is None else read_orders(order, "order")


def _design(sizes: Floats, orders: tuple[float, ...]) -> Floats:
    return np.column_stack([np.ones(len(sizes)), *((sizes[0] / sizes) ** order for order in orders)])


def _scatter(trials: Observations, theory: Floats, unit: Floats, orders: tuple[float, ...]) -> Floats:
    """Error bars for single values: their least scatter about a smooth discrepancy, widened for being an estimate."""
    t, discrepancy = axis(trials.sizes), (centres(trials).value - theory) / unit
    designs = [np.vander(t - t.mean(), terms) for terms in (1, 2, 4)] + [_design(trials.sizes, orders)] * bool(orders)
    level = miss_rate(LEVEL) / 10 / len(t)
    spreads = [
        np.linalg.norm(residuals(design, discrepancy)) / np.sqrt(dof) * t_quantile(dof, level)
        for design in designs
        if (dof := len(t) - design.shape[1]) > 0
    ]
    return np.asarray(min(spreads, default=0) / t_quantile(np.inf, level) * unit[trials.size_index])


def _intercept(
    scaled: Observations, goal: Floats, orders: tuple[float, ...], miss: float, leaning: Floats
) -> tuple[float, Interval]:
    """The constant term of the discrepancy, beside terms of the given orders."""
    own = centres(scaled)
    found = borrow_strength(scaled, own)
    error = np.maximum(found.error, ROUNDING_GAP / 1e3)
    # A sample's variance rises with its mean under skew, so weights follow only the trend over sizes.
    rank = np.arange(len(goal))
    positive = scaled.y.min() > 0
    relative = error / np.maximum(found.value, 1 / MAX_RATIO) if positive else error
    trend = np.polyval(np.polyfit(rank, 2 * np.log(relative) + np.log(scaled.counts), 1 if len(goal) > 3 else 0), rank)
    weights = target_weights(
        _design(scaled.sizes, orders), np.exp(np.maximum(trend - trend.max(), -60)) / scaled.counts
    )
    estimate, spread = float(weights @ (found.value - goal)), float(np.linalg.norm(weights * error))
    parts = weights[scaled.size_index] * own.influence
    shares = (weights * error / spread) ** 2
    dof = 1 / max(np.sum(shares**2 / found.dof), 1e-9)
    skew = np.sum((parts / spread) ** 3) * (scaled.statistic == "mean")
    below, above = skewed_reach(spread, skew, min(dof, max(own.dof.sum() / 2, 1)), miss)
    if positive and not orders:  # A low mean comes with a low variance, which the log scale undoes.
        level = max(float(np.abs(weights) @ found.value), 1 / MAX_RATIO)
        above = level * np.expm1(np.minimum(above / level, 200))
    interval = (estimate - float(below), estimate + float(above))
    if (shared := shared_noise(scaled, own.influence)) is not None and (spread := shared.error(weights)):
        skew = np.sum((shared.influence @ weights / spread) ** 3) * (scaled.statistic == "mean")
        below, above = skewed_reach(spread, skew, shared.dof, miss)
        interval = hull(interval, (estimate - float(below), estimate + float(above)))
    reach = float(np.abs(weights) @ leaning)
    return estimate, hull(interval, (estimate - reach, estimate + reach))


def _has_few_events(trials: Observations) -> bool:
    events = trials.total(trials.y != 0)
    return trials.errors is None and bool(((events < 10) & (events < trials.counts)).any())


def _limit(scaled: Observations, goal: Floats, orders: tuple[float, ...], miss: float, leaning: Floats) -> Interval:
    """The limit of the discrepancy. How far one more order moves it bounds what all further orders can do."""
    first, around_first = _intercept(scaled, goal, orders, miss, leaning)
    if len(goal) < len(orders) + 2:
        remainder = float(np.max((centres(scaled).value - goal - first) ** 2))
        return around_first[0] - remainder, around_first[1] + remainder
    second, around_second = _intercept(scaled, goal, (*orders, orders[-1] + min(orders[0], 1)), miss, leaning)
    shift = 2 * abs(second - first)
    return hull(around_first, around_second, (second - shift, second + shift))


def _judge(comparisons: list[Comparison], tolerance: float) -> Agreement:
    def excess(comparison: Comparison) -> float:
        kind, _, (low, high) = comparison
        return float({"lower-bound": -high, "upper-bound": low}.get(kind, max(low, -high)))

    worst = max(comparisons, key=excess)
    gap, where, interval = excess(worst), worst[1], (float(worst[2][0]), float(worst[2][1]))
    if gap <= ROUNDING_GAP:
        return Agreement(HOLDS, "The measurements agree with theory, in a test at the 0.1% level.", 0, interval, where)
    status, ending = (FAILS, "beyond") if gap > tolerance else (UNDECIDED, "which is not clearly beyond")
    reason = (
        f"The measurements lie {'above' if interval[0] > 0 else 'below'} theory {where} by at least {100 * gap:.3g}%, "
        f"{ending} the tolerance of {100 * tolerance:.3g}%."
    )
    return Agreement(status, reason, gap, interval, where)
