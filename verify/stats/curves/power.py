"""One estimator behind slopes and prefactors: pick the fit that the options ask for, and vet its result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.stats.curves.curve import MIN_SIZES, Curve
from slopecheck.verify.stats.curves.diagnosis import diagnose
from slopecheck.verify.stats.curves.known_correction import fit_floor, fit_orders
from slopecheck.verify.stats.curves.logarithms import Logarithm
from slopecheck.verify.stats.curves.model import Fit, form_error
from slopecheck.verify.stats.curves.unknown_correction import fit_unknown
from slopecheck.verify.stats.judgement import EVERYTHING, Interval, finite_number, miss_rate

Correction = str | float | Sequence[float]
Form = str | tuple[float, ...]
# The forms that leave the departures open, and those among the forms that have a name.
UNKNOWN, NO_LOG = OPEN_FORMS = "unknown", "no-log"
NAMED_FORMS = (*OPEN_FORMS, "none", "floor")
MAX_ORDERS = 6
EXACTLY_STRAIGHT = 1e-13
TOO_FEW_SIZES, ON_A_BOUND, NO_POWER_LAW = "too-few-sizes", "on-a-bound", "no-power-law"


@dataclass(frozen=True)
class Reading:
    """A curve with its fit. `problem` is "" or names why the fit gives no estimate, and `trouble` explains it."""

    curve: Curve
    slope: float | None
    form: Form
    fit: Fit | None = None
    problem: str = ""
    trouble: str = ""
    notes: tuple[str, ...] = ()

    @property
    def estimate(self) -> float | None:
        return None if self.problem or self.fit is None else self.fit.estimate

    @property
    def interval(self) -> Interval:
        return EVERYTHING if self.problem or self.fit is None else self.fit.interval

    @property
    def logarithm(self) -> Logarithm | None:
        """The undeclared logarithm, if the data shows one."""
        return None if self.problem or self.fit is None else self.fit.logarithm


def read_orders(orders: float | Sequence[float], name: str) -> tuple[float, ...]:
    """Distinct positive orders, smallest first."""
    listed = list(orders) if isinstance(orders, Sequence | np.ndarray) and np.ndim(orders) else [orders]
    numbers = sorted({finite_number(each, name) for each in listed})
    if not 0 < len(numbers) <= MAX_ORDERS or numbers[0] <= 0:
        raise InputError(f"{name} is {orders!r:.40}: give from 1 to {MAX_ORDERS} positive orders ω, for terms in x^-ω")
    return tuple(numbers)


def read_form(correction: Correction) -> Form:
    """ "unknown", "no-log", "floor", or the orders of the correction, of which "none" has none."""
    if not isinstance(correction, str):
        return read_orders(correction, "correction")
    if correction not in NAMED_FORMS:
        raise unknown_name("correction", correction, NAMED_FORMS)
    return () if correction == "none" else correction


def fit_form(curve: Curve, slope: float | None, form: Form) -> Fit | None:
    """The fit of that form, or None if the curve contradicts it."""
    if isinstance(form, tuple):
        return fit_orders(curve, slope, form)
    return fit_floor(curve, slope) if form == "floor" else fit_unknown(curve, slope, logs=form != NO_LOG)


def read_curve(curve: Curve, slope: float | None, form: Form) -> Reading:
    """Fit the slope or, with the slope given, the log of the prefactor."""
    reading = Reading(curve, slope, form, notes=_notes(curve))
    too_few = f"Too few sizes can be used to tell a law from its corrections: {len(curve.t)}."
    if len(curve.t) < MIN_SIZES or curve.span < 1e-6:
        return replace(reading, problem=TOO_FEW_SIZES, trouble=too_few)
    # Values that lie on a line to rounding error have neither noise nor departures.
    exact = form in OPEN_FORMS and not curve.dof and form_error(curve) < EXACTLY_STRAIGHT
    fit = (exact and fit_orders(curve, slope, ())) or fit_form(curve, slope, form)
    if fit is None:
        note = "The data contradicts the declared correction, so the fit allows for an unknown one."
        reading, fit = replace(reading, form=UNKNOWN, notes=(*reading.notes, note)), fit_unknown(curve, slope)
    reading = replace(reading, fit=fit)
    if fit.interval == EVERYTHING:
        return replace(reading, problem=TOO_FEW_SIZES, trouble=too_few)
    if reading.form in OPEN_FORMS and (clause := diagnose(curve, fit)):
        return replace(reading, problem=NO_POWER_LAW, trouble=f"The curve is no power law: {clause}.")
    if fit.bound:
        trouble = (
            f"The curve may be no power law: at its {fit.bound} sizes it departs from one further, or more slowly, "
            "than the fit allows for."
        )
        return replace(reading, problem=ON_A_BOUND, trouble=trouble)
    if log := reading.logarithm:
        note = (
            f"The curve bends as a {'further ' * bool(curve.log_power)}factor (log(x/x0))^{log.power:g} does, with x0 "
            f"near {np.exp(log.origin):.1g}. A slow correction can look the same, and the interval allows for both."
        )
        reading = replace(reading, notes=(*reading.notes, note))
    if fit.scatter and curve.dof:
        note = f"log y scatters by {fit.scatter:.2g} more than its errors explain, and the interval allows for that."
        return replace(reading, notes=(*reading.notes, note))
    return reading


def without_logs(reading: Reading) -> Interval | None:
    """The target's interval if there is no undeclared logarithm, or None where that would change little."""
    if reading.problem or reading.fit is None or reading.fit.log_chance < miss_rate() / 10:
        return None
    return read_curve(reading.curve, reading.slope, NO_LOG).interval


def floor_reading(reading: Reading) -> Interval | None:
    """The target's interval if the curve is a law on a constant that has taken over by mid-range, else None.

    Such a curve is equally a law of slope 0 with a correction, which is how the default fit reads it.
    """
    curve = reading.curve
    if reading.form not in OPEN_FORMS or reading.problem or len(curve.t) < 4:
        return None
    fit = fit_floor(curve, reading.slope)
    if fit is None or np.interp(curve.t[0] + curve.span / 2, curve.t, fit.small) < np.log(1.5):
        return None
    # A flat curve is not a law hidden under a constant.
    low, high = fit.interval
    return None if fit.small.min() > np.log(20) or low == -np.inf else (low, high)


def _notes(curve: Curve) -> tuple[str, ...]:
    notes = []
    if curve.dropped:
        notes.append(f"Sizes left out, as too few events were seen or y is not clearly positive: {curve.dropped}.")
    if curve.shared is not None and curve.shared.inferred:
        notes.append("The k-th trials of all sizes are correlated, so they were taken to share a seed.")
    return tuple(notes)
