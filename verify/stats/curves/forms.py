"""The forms that `explore` tries. Each has a few variants, and is excluded only if all of them are."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from slopecheck.verify.stats.centres.observations import Floats

POWER, POWER_LOG, FLOOR, BROKEN, EXPONENTIAL = FORMS = "power", "power-log", "floor", "broken", "exponential"
# These are fitted as their logarithms.
LOG_SCALED = ("prefactor", "x0", "break", "scale")
# A charge is the chi-square that a variant must gain on a bare power law to be ranked above it.
CORRECTION_CHARGE = 9.0
BREAK_MARGIN = 0.15  # of the range, at each end

Values = Mapping[str, Floats]


@dataclass(frozen=True)
class Variant:
    """log y = offset + Σ coefficient · column, where `terms` gives both from the values of the `axes`.

    An axis is the grid on which its parameter is first sought, and its ends are bounds. `shown` turns all that is
    fitted into the parameters of `formula`.
    """

    form: str
    formula: str
    charge: float
    terms: Callable[[Values], tuple[Floats, Values]]
    axes: Values = field(default_factory=dict)
    shown: Callable[[Values], Values] = dict


def variants(t: Floats, *, rises: bool) -> Iterator[Variant]:
    """All variants at the sizes exp(t)."""
    line = {"prefactor": np.ones(len(t)), "slope": t}
    power = Variant(POWER, "prefactor * x^slope", 0, lambda at: (0 * t, line))
    for each in (power, *_logs(t, line), _floor(t, rises), _broken(t, line)):
        yield from (each, _corrected(each, t))
    yield from (_smoothly_broken(t, line), *_exponentials(t, line, rises))
    if rises:
        yield _ceiling(t)


def _corrected(bare: Variant, t: Floats) -> Variant:
    """The same with a finite-size correction, which is from -60% to +300% at the smallest size."""

    def terms(at: Values) -> tuple[Floats, Values]:
        offset, columns = bare.terms(at)
        return offset + np.log1p(at["correction"] * np.exp(-at["order"] * (t - t[0]))), columns

    return replace(
        bare,
        formula=f"({bare.formula}) * (1 + correction * (x/{np.exp(t[0]):.6g})^-order)",
        charge=bare.charge + CORRECTION_CHARGE,
        terms=terms,
        axes={**bare.axes, "correction": np.array([-0.6, -0.2, 0.3, 1.2, 3]), "order": np.array([0.4, 0.7, 1.3, 3])},
    )


def _logs(t: Floats, line: Values) -> Iterator[Variant]:
    powers = {"log_power": np.linspace(-4, 4, 17)}
    if t[0] > 0:
        formula = "prefactor * x^slope * log(x)^log_power"
        yield Variant(POWER_LOG, formula, 8, lambda at: (at["log_power"] * np.log(t), line), powers)
    yield Variant(
        POWER_LOG,
        "prefactor * x^slope * log(x/x0)^log_power",
        12,
        lambda at: (at["log_power"] * np.log(t - at["x0"]), line),
        powers | {"x0": t[0] - np.geomspace(8, 0.4, 6)},
    )


def _floor(t: Floats, rises: bool) -> Variant:
    """`depth` is the log of floor / law at the end where the law is least."""
    end = t[0] if rises else t[-1]

    def shown(at: Values) -> Values:
        floor = np.exp(np.minimum(at["prefactor"] + at["slope"] * end + at["depth"], 700))
        return {name: at[name] for name in at if name != "depth"} | {"floor": floor}

    return Variant(
        FLOOR,
        "prefactor * x^slope + floor",
        7,
        lambda at: (np.logaddexp(at["slope"] * t, at["slope"] * end + at["depth"]), {"prefactor": np.ones(len(t))}),
        {
            "slope": np.sort(np.geomspace(0.02, 12, 24) * (1 if rises else -1)),
            "depth": np.array([-14, -3, -1.5, 0, 1, 2, 3, 4.5, 6, 8, 11, 15, 20, 40]),
        },
        shown,
    )


def _ceiling(t: Floats) -> Variant:
    """A curve that rises to a constant. `gap` is the share of that which is missing at the smallest size."""

    def shown(at: Values) -> Values:
        prefactor = at["level"] + np.log(at["gap"]) - at["slope"] * t[0]
        return {"prefactor": prefactor, "slope": at["slope"], "ceiling": np.exp(np.minimum(at["level"], 700))}

    return Variant(
        FLOOR,
        "ceiling - prefactor * x^slope",
        8,
        lambda at: (np.log1p(-at["gap"] * np.exp(at["slope"] * (t - t[0]))), {"level": np.ones(len(t))}),
        {"slope": -np.geomspace(6, 0.05, 16), "gap": 1 - np.geomspace(0.99, 0.005, 16)},
        shown,
    )


def _breaks(t: Floats) -> Floats:
    margin = BREAK_MARGIN * (t[-1] - t[0])
    return np.linspace(t[0] + margin, t[-1] - margin, 23)


def _pieces(line: Values, past: Floats) -> Values:
    return {"prefactor": line["prefactor"], "slope_before": line["slope"] - past, "slope": past}


def _broken(t: Floats, line: Values) -> Variant:
    return Variant(
        BROKEN,
        "prefactor * x^slope_before * max(1, x/break)^(slope - slope_before)",
        13,
        lambda at: (0 * t, _pieces(line, np.maximum(t - at["break"], 0))),
        {"break": _breaks(t)},
    )


def _smoothly_broken(t: Floats, line: Values) -> Variant:
    return Variant(
        BROKEN,
        "prefactor * x^slope_before * (1 + (x/break)^(1/width))^(width * (slope - slope_before))",
        17,
        lambda at: (0 * t, _pieces(line, at["width"] * np.logaddexp(0, (t - at["break"]) / at["width"]))),
        {"break": _breaks(t), "width": np.geomspace(0.05, 2, 6)},
    )


def _exponentials(t: Floats, line: Values, rises: bool) -> Iterator[Variant]:
    """A cutoff lowers y by a factor of e or more, or a bare power law would count as one."""
    sign, ones = 1 if rises else -1, {"prefactor": line["prefactor"]}
    minus, scales = "-" * (not rises), {"scale": t[-1] - np.linspace(7, 0, 29)}

    def decay(at: Values) -> Floats:
        return np.asarray(np.exp(t - at["scale"]))

    plain = {"scale": t[-1] - np.linspace(7, -3, 41)}
    yield Variant(EXPONENTIAL, f"prefactor * exp({minus}x/scale)", 1, lambda at: (sign * decay(at), ones), plain)
    yield Variant(EXPONENTIAL, "prefactor * x^slope * exp(-x/scale)", 8, lambda at: (-decay(at), line), scales)
    yield Variant(
        EXPONENTIAL,
        f"prefactor * exp({minus}(x/scale)^stretch)",
        9,
        lambda at: (sign * np.exp(at["reach"] + at["stretch"] * (t - t[-1])), ones),
        {"reach": np.linspace(0, 7, 29), "stretch": np.geomspace(0.25, 3, 12)},
        lambda at: {
            "prefactor": at["prefactor"],
            "scale": t[-1] - at["reach"] / at["stretch"],
            "stretch": at["stretch"],
        },
    )
