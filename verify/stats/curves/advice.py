"""What would settle an inconclusive fit: found by running the same fit on the curves that other designs would give."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

import numpy as np

from slopecheck.verify.stats.centres.noise import Shared
from slopecheck.verify.stats.centres.observations import Floats
from slopecheck.verify.stats.curves.curve import MIN_EVENTS, Curve
from slopecheck.verify.stats.curves.model import Fit
from slopecheck.verify.stats.curves.power import NO_LOG, OPEN_FORMS, TOO_FEW_SIZES, Reading, fit_form, read_curve
from slopecheck.verify.stats.judgement import Interval

# An interval that reaches this share of the tolerance settles a claim that is true, or wrong by twice the tolerance.
GOAL, LAST_GOAL = 0.5, 0.8
AMPLE_DOUBLINGS, AMPLE_TRIALS = 12, 24
MODEST_MULTIPLE, MAX_MULTIPLE = 16, 4096
VISIBLE_DEPARTURE = 0.15
INFORMATIVE_WIDTH = 0.6
DOUBLING = math.log(2)
NEAR_EDGE = "unless the true value is near the edge of the tolerance"
STATE_THE_BEND = "state it (`shape`, or a claim's `exact`)"

_BY_OPTION = ContextVar("trials are ordered with an option", default=False)


@contextmanager
def trials_by_option() -> Iterator[None]:
    """Inside, advice names no number of trials: a claim's are ordered with --settle or --effort, which it is told."""
    token = _BY_OPTION.set(True)
    try:
        yield
    finally:
        _BY_OPTION.reset(token)


def ask_for_trials(text: str, by_option: str = "") -> str:
    """`text`, which asks for a number of trials, or what is left to say where an option orders them."""
    return by_option if _BY_OPTION.get() else text


@dataclass(frozen=True)
class Advice:
    """One plan: `trials` at each size, with a size at every doubling across `sizes`. None means "as now"."""

    text: str
    trials: int | None = None
    sizes: Interval | None = None


def advise(reading: Reading, margin: float) -> Advice:
    """The plan that narrows the interval to half of `margin` on each side."""
    if reading.problem == TOO_FEW_SIZES or reading.fit is None:
        return _from_scratch(reading.curve)
    if reading.problem:
        return _narrower_range(reading)
    curve, fit = reading.curve, reading.fit
    if fit.interval[1] - fit.interval[0] < GOAL * margin:
        return Advice("The estimate is on the edge of the tolerance: choose a tolerance, then measure afresh.")
    if _BY_OPTION.get():
        is_open = reading.form in OPEN_FORMS
        return Advice(
            "If theory gives the finite-size curve, state it as `exact`, or its order as `correction`." * is_open
        )
    designs = _designs(reading, fit)
    attempts = [(t, GOAL, MODEST_MULTIPLE) for t in designs[:-1]]
    for t, goal, limit in [*attempts, (designs[-1], GOAL, MAX_MULTIPLE), (designs[-1], LAST_GOAL, MAX_MULTIPLE)]:
        multiple = _multiple(reading, fit, t, goal * margin, limit)
        if multiple is not None:
            trials = math.ceil(curve.trials * multiple) if multiple > 1 else None
            if t is curve.t:
                return _plan(trials, None, NEAR_EDGE)
            return _plan(trials, (math.exp(t[0]), math.exp(t[-1])), f"if the law holds that far, {NEAR_EDGE}")
    return Advice(
        "More trials would not settle it, as the curve's bend limits the fit: declare the order of its correction, "
        "or the bend itself (`shape`), or measure a system whose floor or cutoff lies further out."
    )


def rescaled_trials(trials: int, reach: float, goal: float) -> int:
    """The trials that bring an interval's half-width from `reach` to `goal`, if it shrinks as 1/√trials."""
    multiple = (reach / goal) ** 2 if goal > 0 and reach < 1e4 * goal else MODEST_MULTIPLE
    return max(math.ceil(trials * max(multiple, 2)), 8)


def _plan(trials: int | None, sizes: Interval | None, proviso: str) -> Advice:
    where = "at each size" if sizes is None else f"at every doubling of x from {sizes[0]:.4g} to {sizes[1]:.4g}"
    what = "Measure" if trials is None else f"Run {trials:,} trials"
    text = ask_for_trials(f"{what} {where}: that should settle it, {proviso}.", f"Measure {where}." * bool(sizes))
    return Advice(text, trials, sizes)


def _from_scratch(curve: Curve) -> Advice:
    if curve.dropped or not len(curve.t):
        trials = max(MODEST_MULTIPLE * curve.trials, AMPLE_TRIALS)
        need = f"each size needs a clearly positive mean, from {MIN_EVENTS} or more events"
        text = f"Try {trials:,} trials at each size, or sizes where y is larger: {need}."
        return Advice(ask_for_trials(text, f"Sizes where y is larger would help: {need}."), trials)
    top = min(max(curve.t[-1], curve.t[0] + AMPLE_DOUBLINGS * DOUBLING), 700)
    sizes = (math.exp(curve.t[0]), math.exp(top))
    return _plan(max(curve.trials, AMPLE_TRIALS), sizes, "if a trial's noise is a few percent")


def _narrower_range(reading: Reading) -> Advice:
    """Name the widest run of sizes, from either end, on which there is a law to fit."""
    curve, count = reading.curve, len(reading.curve.t)
    for share in (0.85, 0.7, 0.5):
        keep = int(share * count)
        windows = [curve.window(0, keep), curve.window(count - keep, count)] if keep >= 5 else []
        for window in windows[:: -1 if reading.fit and reading.fit.bound == "small" else 1]:
            lowest, highest = read_curve(window, reading.slope, reading.form).interval
            if highest - lowest < INFORMATIVE_WIDTH:
                low, high = math.exp(window.t[0]), math.exp(window.t[-1])
                return Advice(
                    f"Plot the curve. From x = {low:.4g} to {high:.4g} it can be read as a power law: if the claim is "
                    f"about that regime, measure further into it; if theory gives the bend, {STATE_THE_BEND}.",
                    sizes=(low, high),
                )
    return Advice(f"Plot the curve, and measure within one regime; if theory gives the bend, {STATE_THE_BEND}.")


def _designs(reading: Reading, fit: Fit) -> list[Floats]:
    """The present sizes, then wider ranges, unless the curve already leaves its law at the top."""
    curve = reading.curve
    if abs(fit.large[-1]) > VISIBLE_DEPARTURE and curve.span > 7 * DOUBLING:
        return [curve.t]
    doublings = math.ceil(curve.span / DOUBLING - 1e-6)
    wider = [max(doublings + more, AMPLE_DOUBLINGS + more - 4) for more in (4, 8)]
    ranges = [curve.t[0] + DOUBLING * np.arange(each + 1) for each in wider if each < 80]
    return [curve.t, *(each for each in ranges if each[-1] < 700)]


def _multiple(reading: Reading, fit: Fit, t: Floats, goal: float, limit: float) -> float | None:
    """About the least multiple of the trials that meets the goal at the sizes t."""
    noisy = bool(reading.curve.dof or fit.scatter)
    multiple, reach = 1.0, max(fit.estimate - fit.interval[0], fit.interval[1] - fit.estimate)
    if t is not reading.curve.t:
        multiple = max(1.0, 8 / reading.curve.trials) if noisy else 1.0
        reach = _reach(reading, fit, t, multiple)
        if reach <= goal:
            return multiple
    for _ in range(3 if noisy else 0):
        if multiple >= limit:
            break
        multiple = min(multiple * max(min(reach / goal, 4) ** 2, 2), limit)
        reach = _reach(reading, fit, t, multiple)
        if reach <= goal:
            return multiple
    return None


def _reach(reading: Reading, fit: Fit, t: Floats, multiple: float) -> float:
    """The half-width, on its longer side, that the fit would give to the fitted curve measured anew."""
    curve = reading.curve
    log = fit.logarithm.at if fit.logarithm else np.zeros_like
    top = log(curve.t[-1:])
    m = np.polyval(np.polyfit(curve.t - t[0], fit.line, 1), t - t[0]) + log(t) - top
    m = m + _continue(curve.t, fit.small - log(curve.t) + top, t, grow=False)
    if t is curve.t:
        m = m + fit.large
    form = reading.form
    if form in OPEN_FORMS and curve.span < 7 * DOUBLING and abs(fit.small[0]) < 1:
        m = m + np.log1p(np.exp(-0.5 * (t - t[0])))  # So short a range may be hiding a correction.
        form = NO_LOG  # Two corrections together look like a logarithm, but one of these is made up.
    noise = curve.variance if curve.dof else np.full(len(curve.t), fit.scatter**2)
    variance = _continue(curve.t, noise, t, grow=True) / multiple + (fit.scatter**2 if curve.dof else 0)
    shared = curve.shared
    if shared is not None:
        blend = np.array([np.interp(t, curve.t, row) for row in np.eye(len(curve.t))])
        shared = Shared(shared.influence @ blend / math.sqrt(multiple), (shared.dof + 1) * multiple - 1)
    dof = max(curve.dof, len(t) * (curve.trials * multiple - 1) / 2) if variance.any() else 0
    one_run = curve.one_run and multiple == 1
    planned = fit_form(
        replace(curve, t=t, m=m, variance=variance, dof=dof, shared=shared, one_run=one_run),
        reading.slope,
        form,
    )
    if planned is None or planned.bound:
        return math.inf
    return max(planned.estimate - planned.interval[0], planned.interval[1] - planned.estimate)


def _continue(t: Floats, values: Floats, new_t: Floats, *, grow: bool) -> Floats:
    """Interpolate, and past the top go on as the upper half did, if it grew (or faded) as expected."""
    middle = len(t) // 2 if len(t) > 6 else 0 if grow else len(t) - 1
    ratio = values[-1] / values[middle] if values[middle] else 1.0
    rate = math.log(ratio) / (t[-1] - t[middle]) if ratio > 0 and t[-1] > t[middle] else 0.0
    rate = (rate if ratio > (3 if middle else 20) else 0) if grow else min(rate, 0)
    return np.asarray(np.interp(new_t, t, values) * np.exp(np.minimum(rate * np.maximum(new_t - t[-1], 0), 50)))
