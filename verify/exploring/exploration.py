"""From measurements to local slopes, the forms that they allow, and a claim to start from."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.plots import series
from slopecheck.verify.core.results import Plot
from slopecheck.verify.exploring.result import Exploration, Form, LocalSlope, Suggestion
from slopecheck.verify.stats.centres.observations import Floats, read_observations
from slopecheck.verify.stats.centres.summary import t_quantile
from slopecheck.verify.stats.curves.curve import Curve, log_curve
from slopecheck.verify.stats.curves.forms import BROKEN, EXPONENTIAL, FLOOR, POWER, POWER_LOG
from slopecheck.verify.stats.curves.power import read_curve
from slopecheck.verify.stats.form import MIN_SIZES, FormFit, Shape, read_shape
from slopecheck.verify.stats.judgement import Interval

FRESH_SEEDS = "A claim that was found on this data must be tested on fresh seeds: the same data cannot refute it."
CLOSE = 6.0  # a form that trails by less than this chi-square is nearly as good as the best
LARGEST_DENOMINATOR = 6
MOST_ROUNDING = 0.02  # of a slope, to make it a simple fraction
_DESCRIPTIONS = {
    POWER: "a power law",
    POWER_LOG: "a power law times a logarithm",
    FLOOR: "a power law and a constant",
    BROKEN: "a broken power law",
    EXPONENTIAL: "an exponential",
}


def explore(
    x: ArrayLike,
    y: ArrayLike,
    *,
    errors: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    statistic: str = "mean",
    names: tuple[str, str] = ("x", "y"),
) -> Exploration:
    """Local slopes, and which forms fit or are excluded. The options are those of `check_slope`.

    >>> sizes = [2**k for k in range(4, 17)]
    >>> found = explore(sizes, [3 / n**0.5 + 0.1 for n in sizes])
    >>> found.forms[0].name, round(found.forms[0].parameters["floor"], 3), found.suggestion.slope
    ('floor', 0.1, '-1/2')
    """
    trials = read_observations(x, y, errors, groups, statistic)
    curve = log_curve(trials)
    if len(curve.t) < MIN_SIZES or curve.span < 1e-3:
        raise InputError(
            f"{names[1]} is clearly positive at {len(curve.t)} distinct sizes, and a form needs {MIN_SIZES} or more: "
            "measure at more sizes, best over a factor of 100 or more"
        )
    shape = read_shape(curve)
    # The log of a size does not give its every digit back.
    sizes = np.array([float(f"{size:.12g}") for size in np.exp(curve.t)])
    suggestion = _suggestion(shape.forms[0], lambda power: log_curve(trials, None, power), curve, sizes)
    return Exploration(
        x=names[0],
        y=names[1],
        source=f"{len(trials.y):,} measurements at {len(trials.sizes):,} sizes",
        reading=_reading(shape.forms),
        forms=tuple(map(_record, shape.forms)),
        local_slopes=tuple(
            LocalSlope(x=(low, high), slope=slope, interval=(slope - reach, slope + reach))
            for low, high, slope, reach in zip(sizes[:-1], sizes[1:], shape.slopes, shape.reach, strict=True)
        ),
        suggestion=suggestion,
        warnings=(*_cautions(curve, len(trials.sizes)), FRESH_SEEDS),
        plots=_plots(curve, sizes, shape, *names),
    )


def _record(form: FormFit) -> Form:
    return Form(
        name=form.name,
        status="fits" if form.fits else "excluded",
        parameters=form.parameters,
        intervals=form.intervals,
        formula=form.formula,
        behind=form.behind if form.formula else None,
    )


def _close(forms: Sequence[FormFit]) -> list[FormFit]:
    """The best form, and those that fit nearly as well."""
    return [forms[0], *(each for each in forms[1:] if each.fits and each.behind < forms[0].behind + CLOSE)]


def _description(form: FormFit) -> str:
    is_cut_off = form.name == EXPONENTIAL and "slope" in form.parameters
    return "a power law with an exponential cutoff" if is_cut_off else _DESCRIPTIONS[form.name]


def _reading(forms: Sequence[FormFit]) -> str:
    best, *others = map(_description, _close(forms))
    if not forms[0].fits:
        return f"No form that was tried fits. The nearest is {best}. Try a narrower range of sizes."
    corrected = ", with a correction at small sizes" * ("correction" in forms[0].parameters)
    rivals = f" The data barely tells that from {', or '.join(others)}." * bool(others)
    return f"The best form is {best}{corrected}.{rivals}"


def _cautions(curve: Curve, sizes: int) -> list[str]:
    said = {
        f"{curve.dropped} sizes are left out, as too few events were seen or y is not clearly positive.": curve.dropped,
        f"The sizes are pooled in {len(curve.t)} bins.": sizes > len(curve.t) + curve.dropped,
        "The data has no measure of its noise, so the best form's misfit stands for that. Repeat the trials with other "
        "seeds, or give errors.": not curve.dof,
        "The sizes share one run, whose drift can pass for a form.": curve.one_run,
        "The sizes span less than a factor of 100, over which most forms look alike.": curve.span < np.log(100),
    }
    return [text for text, applies in said.items() if applies]


def _suggestion(best: FormFit, without_log: Callable[[float], Curve], curve: Curve, sizes: Floats) -> Suggestion | None:
    """The slope as a claim would judge it, which allows for more than the best form does."""
    if "slope" not in best.parameters or "ceiling" in best.parameters:
        return None
    options: dict[str, Any] = {}
    if best.name == FLOOR:
        options["correction"] = "floor"
    elif best.name == POWER_LOG and sizes[0] > 1 and not curve.dropped:
        options["log_power"] = _simplest_power(best.parameters["log_power"], best.intervals["log_power"])
        curve = without_log(options["log_power"])
    elif best.name == BROKEN:
        start = min(int(np.searchsorted(sizes, best.parameters["break"])), len(sizes) - MIN_SIZES)
        options["smallest"], curve = sizes[start], curve.window(start, len(sizes))
    reading = read_curve(curve, None, options.get("correction", "unknown"))
    estimate, interval = reading.estimate, reading.interval
    if estimate is None:
        if not best.fits or best.name == EXPONENTIAL:
            return None
        estimate, interval = best.parameters["slope"], best.intervals["slope"]
    return Suggestion(slope=_simplest(estimate, interval), estimate=estimate, interval=interval, **options)


def _simplest_power(estimate: float, interval: Interval) -> float:
    """The least whole power of a logarithm that the data allows, or else the nearest half."""
    whole = [power for power in np.sign(estimate) * np.arange(1, 5) if interval[0] <= power <= interval[1]]
    return float(whole[0]) if whole else round(2 * estimate) / 2


def _simplest(estimate: float, interval: Interval) -> str:
    """A simple fraction if one is near the estimate and inside the interval, and otherwise three digits."""
    for denominator in range(1, LARGEST_DENOMINATOR + 1):
        near = Fraction(round(estimate * denominator), denominator)
        slack = 1e-6 * abs(estimate) + 1e-9
        if interval[0] - slack <= near <= interval[1] + slack and abs(near - estimate) <= MOST_ROUNDING * (
            abs(near) or 1
        ):
            return str(near)
    return f"{estimate:.3g}"


def _plots(curve: Curve, sizes: Floats, shape: Shape, x: str, y: str) -> tuple[Plot, Plot]:
    middles, reach = np.exp((curve.t[1:] + curve.t[:-1]) / 2), t_quantile(curve.dof) * np.sqrt(curve.variance)
    drawn = [each for each in shape.forms[:3] if each.formula and each.fits] or shape.forms[:1]
    with np.errstate(over="ignore"):  # what overflows is not drawn
        points = [series("measured", sizes, np.exp(curve.m), low=np.exp(curve.m - reach), high=np.exp(curve.m + reach))]
        slopes = [
            series("measured", middles, shape.slopes, low=shape.slopes - shape.reach, high=shape.slopes + shape.reach)
        ]
        for form, style in zip(drawn, ("line", "dashed", "dotted"), strict=False):
            label = form.name + " (excluded)" * (not form.fits)
            points.append(series(label, sizes, np.exp(form.fitted), style=style, group=len(points)))
            slopes.append(
                series(label, middles, np.diff(form.fitted) / np.diff(curve.t), style=style, group=len(slopes))
            )
    return (
        Plot(caption=f"The measured {y} against {x}, and the best forms.", x_label=x, y_label=y, series=tuple(points)),
        Plot(
            caption="The slope between neighbouring sizes, with 99% error bars.",
            x_label=x,
            y_label="local slope",
            y_scale="linear",
            series=tuple(slopes),
        ),
    )
