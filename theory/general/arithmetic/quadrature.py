"""Adaptive Gauss-Legendre quadrature in u = log x, for a batch of integrals or of sums, with estimates of the errors.

On a panel the integrand is replaced by a polynomial. Its last coefficients, and how far it misses the integrand at
the panel's very ends, are the error. A sum is that polynomial's Euler-Maclaurin sum, and a panel with few terms is
added up. So a sum with sharp features, wherever they lie, ends in adding the terms round them.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from slopecheck.theory.general.arithmetic.intervals import TINY, Array, LogInterval
from slopecheck.theory.general.arithmetic.survey import Integrand, Layout, flattened, survey

FEWEST_TERMS = 12  # in a panel that ends between two terms
_ORDER = 21
_ROUNDS = 18
_LAST_COUNTED = np.log(1e12)  # Beyond this, u cannot tell one term from the next.

_NODES, _WEIGHTS = legendre.leggauss(_ORDER)
_RIMS = np.array([-1, 1]) * (1 - 1e-7)
_POINTS = np.concatenate([_NODES, _RIMS])
_COEFFICIENTS = np.linalg.inv(legendre.legvander(_NODES, _ORDER - 1))
_AT_RIMS = (legendre.legvander(_RIMS, _ORDER - 1) @ _COEFFICIENTS).T
_DERIVATIVES = np.stack([legendre.legval([-1, 1], legendre.legder(_COEFFICIENTS, k)) for k in range(6)], axis=1)
# With g = f e^u and D = d/du, the n-th derivative of f is e^(-(n+1)u) (D - 1)...(D - n) g.
_CORRECTIONS = [
    (n, weight * np.pad(np.poly(np.arange(1.0, n + 1))[::-1], (0, 5 - n)))
    for n, weight in ((1, -1 / 24), (3, 7 / 5760), (5, -31 / 967680))
]


class _Panels(NamedTuple):
    rows: Array
    lows: Array
    highs: Array


def along(
    integrand: Integrand, bottom: Array, top: Array, floor: Array, whole: Array | None = None
) -> tuple[LogInterval, Array]:
    """The integrals over bottom < u < top, and whether each diverges. Only what matters beside exp(`floor`) counts.

    With `whole` they are sums over the whole numbers between, and exp(bottom) is half way between two of those.
    `whole` says for each row whether exp(top) is too. If not, the sum is continued smoothly to that point.
    """
    layout = survey(integrand, bottom, top, floor)
    if whole is not None:
        whole = whole & (layout.high == top)
        lowest = np.maximum(_snapped(layout.low, top), bottom)
        wide_enough = np.minimum(np.maximum(layout.high, np.logaddexp(lowest, np.log(FEWEST_TERMS + 1))), top)
        layout.low, layout.high = lowest, np.where(layout.high > layout.low, wide_enough, lowest)
    value, error = _adapted(integrand, layout, whole)
    error = error + TINY  # Beside a pole that the survey has hit, all else underflows.
    found = LogInterval.between(value - error, value + error) * LogInterval.exp_of(layout.log_unit)
    return found, layout.diverges


def _snapped(u: Array, top: Array) -> Array:
    """Half way between two terms, and not too near the top."""
    x = np.minimum(np.exp(u), np.exp(top) - FEWEST_TERMS + 0.25)
    return np.where(u < _LAST_COUNTED, np.log(np.floor(np.maximum(x, 0)) + 0.5), u)


def _between(rows: Array, edges: Array) -> _Panels:
    order = np.lexsort((edges, rows))
    rows, edges = rows[order], edges[order]
    kept = (rows[1:] == rows[:-1]) & (edges[1:] > edges[:-1])
    return _Panels(rows[1:][kept], edges[:-1][kept], edges[1:][kept])


def _first_panels(integrand: Integrand, layout: Layout, lattice: bool) -> _Panels:
    live, usual = np.flatnonzero(~np.isnan(layout.value)), integrand.effort.edges
    rows, edges = flattened([(live, np.broadcast_to(usual, (len(live), len(usual)))), *layout.marks])
    kept = (edges > layout.low[rows]) & (edges < layout.high[rows]) & ~np.isnan(layout.value[rows])
    rows, edges = rows[kept], edges[kept]
    if lattice:
        edges = np.maximum(_snapped(edges, layout.high[rows]), layout.low[rows])
    return _between(np.concatenate([rows, live, live]), np.concatenate([edges, layout.low[live], layout.high[live]]))


def _quartered(panels: _Panels, top: Array | None) -> _Panels:
    rows, lows, highs = panels
    cuts = lows[:, None] + (highs - lows)[:, None] * [0.25, 0.5, 0.75]
    if top is not None:
        cuts = np.clip(_snapped(cuts, top[rows, None]), lows[:, None], highs[:, None])
    cuts = np.column_stack([lows, cuts, highs])
    kept = cuts[:, 1:] > cuts[:, :-1]
    return _Panels(np.repeat(rows, 4)[kept.ravel()], cuts[:, :-1][kept], cuts[:, 1:][kept])


def _adapted(integrand: Integrand, layout: Layout, whole: Array | None) -> tuple[Array, Array]:
    """The value and error of each row. A panel is quartered until its error is negligible."""
    effort, count = integrand.effort, len(layout.low)
    value, error, mass = layout.value, layout.error, np.zeros(count)
    panels = _first_panels(integrand, layout, whole is not None)
    for rounds_left in reversed(range(_ROUNDS)):
        if not len(rows := panels.rows):
            break
        parts, sizes, rounding, misses, final = _on_panels(integrand, layout, panels, whole)
        allowed = effort.accuracy * np.maximum(mass + np.bincount(rows, sizes, count), 1e-3 * layout.error)
        rough = misses > 4 * rounding + allowed[rows]
        lost = np.bincount(rows, ~np.isfinite(misses + rounding), count) > 0
        crowded = 4 * np.bincount(rows, rough, count) > (effort.panels if rounds_left else 0)
        abandoned = rough & (crowded[rows] | final)
        misses = np.where(abandoned & ~final, np.maximum(misses, 2 * sizes), misses)
        done = ~rough | abandoned | lost[rows]
        value = value + np.where(lost, np.nan, np.bincount(rows[done], parts[done], count))
        error = error + np.bincount(rows[done], (misses + rounding)[done], count)
        mass += np.bincount(rows[done], sizes[done], count)
        panels = _quartered(_Panels(*(part[~done] for part in panels)), None if whole is None else layout.high)
    return value, error + 1e-13 * mass


def _on_panels(integrand: Integrand, layout: Layout, panels: _Panels, whole: Array | None) -> tuple[Array, ...]:
    """Each panel's value, absolute size, rounding and error, and whether it is too short to split."""
    rows, lows, highs = panels
    half = (highs - lows) / 2
    u, final = (lows + half)[:, None] + half[:, None] * _POINTS, np.zeros(len(rows), bool)
    if whole is not None:
        terms = np.exp(lows) * np.expm1(2 * half)
        final = terms < len(_POINTS) + 0.5
        added = final & (highs < _LAST_COUNTED) & (whole[rows] | (highs < layout.high[rows]))
        final |= ~whole[rows] & (highs == layout.high[rows]) & (terms < FEWEST_TERMS + 2)
        steps, counts = np.arange(len(_POINTS)), np.round(terms[added, None])
        indices = np.ceil(np.exp(lows[added, None])) + np.minimum(steps, counts - 1)
        u[added] = np.log(indices)
    values, radii = integrand.density(u, rows).scaled(layout.log_unit[rows, None])
    inner = values[:, :_ORDER]
    parts, sizes, rounding = (half * (part @ _WEIGHTS) for part in (inner, abs(inner), radii[:, :_ORDER]))
    at_rims = np.fmax(abs(inner @ _AT_RIMS - values[:, _ORDER:]) - radii[:, _ORDER:], 0).sum(axis=1)
    misses = half * (abs(inner @ _COEFFICIENTS[-2:].T).sum(axis=1) + 0.01 * at_rims)
    if whole is not None:
        correction, doubt = _euler_maclaurin(inner, panels)
        parts, misses = parts + correction, misses + doubt
        weights = (steps < counts) / indices
        for total, each in ((parts, values), (sizes, abs(values)), (rounding, radii), (misses, 0 * values)):
            total[added] = np.sum(weights * each[added], axis=1)
    return parts, sizes, rounding, misses, final


def _euler_maclaurin(values: Array, panels: _Panels) -> tuple[Array, Array]:
    """What the sum over each panel has beyond the integral, and the size of the last term of that."""
    ends, half = np.column_stack([panels.lows, panels.highs]), (panels.highs - panels.lows) / 2
    derivatives = np.tensordot(values, _DERIVATIVES, 1) / (half[:, None] ** np.arange(6))[:, :, None]
    terms = [np.exp(-(n + 1) * ends) * np.tensordot(derivatives, weights, (1, 0)) for n, weights in _CORRECTIONS]
    return np.diff(sum(terms))[:, 0], abs(terms[-1]).sum(axis=1)
