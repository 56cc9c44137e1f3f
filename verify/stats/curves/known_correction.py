"""Fits in which the claim says how the curve departs from its law: not at all, by known orders, or by a constant."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from slopecheck.verify.stats.centres.observations import Floats
from slopecheck.verify.stats.centres.summary import t_quantile
from slopecheck.verify.stats.curves.curve import Curve
from slopecheck.verify.stats.curves.mixture import target_weights
from slopecheck.verify.stats.curves.model import (
    Fit,
    allow_for_correlation,
    end_terms,
    form_error,
    law_design,
    misfit_chance,
    residuals,
)
from slopecheck.verify.stats.judgement import EVERYTHING, hull

CONTRADICTION_LEVEL = 0.002
MAX_FACTOR = 10.0
MAX_SLOPE = 30.0
ROUNDING_SCATTER = 1e-11

# Parameters to the departure in log y and the Jacobian of the whole model; None past the model's bounds.
Model = Callable[[Floats], tuple[Floats, Floats] | None]


@dataclass(frozen=True)
class _Solution:
    parameters: Floats
    departure: Floats
    jacobian: Floats
    residual: Floats
    misfit: float
    on_bound: bool


def fit_orders(curve: Curve, slope: float | None, orders: tuple[float, ...]) -> Fit | None:
    """Fit y = A·x^s·(1 + Σ b·x^-ω), or None if the curve contradicts that form even with two more orders."""
    for added in range(3 if orders else 1):
        further = tuple(max(orders) + min(orders) * (k + 1) for k in range(added))
        if added and len(curve.t) < len(orders) + added + 4:
            break
        fit = _fit_orders(curve, slope, orders + further)
        if fit is not None:
            return fit
    return None


def _fit_orders(curve: Curve, slope: float | None, orders: tuple[float, ...]) -> Fit | None:
    design, known = law_design(curve, slope)
    width = design.shape[1]
    terms = np.exp(-np.outer(curve.t - curve.t[0], orders))

    def model(parameters: Floats) -> tuple[Floats, Floats] | None:
        factor = 1 + terms @ parameters[width:]
        if not 1 / MAX_FACTOR < factor.min() <= factor.max() < MAX_FACTOR:
            return None
        return np.log(factor), np.column_stack([design, terms / factor[:, None]])

    # A large leading term and a small one can bend a short curve alike, so start from both.
    starts = []
    for leading in (0, 4) if orders and slope is None else (0,):
        b = leading * np.eye(1, len(orders))[0]
        starts.append(np.append(np.linalg.lstsq(design, curve.m - known - np.log1p(terms @ b))[0], b))
    return _fit(curve, slope, model, starts, form_error(curve) if orders else 0)


def fit_floor(curve: Curve, slope: float | None) -> Fit | None:
    """Fit y = A·x^s + E, however much of y is E, or None if the curve contradicts that form."""
    design, known = law_design(curve, slope)
    lowest = curve.m.min()

    def model(parameters: Floats) -> tuple[Floats, Floats] | None:
        constant = np.exp(np.minimum(lowest - known - design @ parameters[:-1], 300))
        factor = 1 + parameters[-1] * constant
        if factor.min() < 1 / MAX_FACTOR:
            return None
        return np.log(factor), np.column_stack([design, constant]) / factor[:, None]

    def start(share: float) -> tuple[float, Floats]:
        law_share = 1 - share * np.exp(lowest - curve.m)
        line = np.linalg.lstsq(design * law_share[:, None], (curve.m + np.log(law_share) - known) * law_share)[0]
        fitted = np.logaddexp(known + design @ line, lowest + np.log(share))
        return float(np.sum((fitted - curve.m) ** 2)), np.append(line, share)

    best = min(map(start, 1 - np.geomspace(1e-4, 1 - 1e-6, 12)), key=lambda each: each[0])[1]
    fit = _fit(curve, slope, model, [best], 0)
    return fit if fit is None or slope is not None or fit.interval == EVERYTHING else _profile_floor(curve, fit)


def _profile_floor(curve: Curve, fit: Fit) -> Fit:
    """Widen to every slope that fits nearly as well: a law that sinks under its floor could be far steeper."""
    steps = np.geomspace(0.25, 400, 60) * (fit.interval[1] - fit.interval[0]) / 2
    slopes = np.clip(fit.estimate + np.concatenate([-steps[::-1], [0], steps]), -MAX_SLOPE, MAX_SLOPE)
    # At a given slope the model is linear in A and E, with residuals relative to the fitted curve.
    log_law = np.outer(slopes, curve.t) - fit.fitted
    law = np.exp(log_law - log_law.max(axis=1, keepdims=True))
    constant = np.broadcast_to(np.exp(fit.fitted.min() - fit.fitted), law.shape)
    root = np.sqrt(fit.variance)
    basis, goal = np.linalg.qr(np.stack([law, constant], axis=2) / root[:, None])[0], (1 + curve.m - fit.fitted) / root
    misfit = np.sum((goal - np.einsum("snk,sk->sn", basis, goal @ basis)) ** 2, axis=1)
    near = slopes[misfit <= misfit[len(steps)] + t_quantile(curve.dof or len(curve.t) - 3) ** 2]
    bound = "small" if np.abs(near).max() >= MAX_SLOPE else fit.bound
    return replace(fit, interval=hull(fit.interval, (near.min(), near.max())), bound=bound)


def _fit(curve: Curve, slope: float | None, model: Model, starts: list[Floats], least: float) -> Fit | None:
    """The hull of the Wald intervals of all local optima that fit nearly as well as the best."""
    design, known = law_design(curve, slope)
    variance = curve.variance + max(least, ROUNDING_SCATTER) ** 2
    solutions = [_descend(design, curve.m - known, variance, model, start) for start in starts]
    best = min(solutions, key=lambda each: each.misfit)
    dof = len(curve.t) - len(best.parameters)
    if dof > 0 and _contradicted(curve, best, variance, dof):
        return None
    scale = max(best.misfit / dof, 1) if dof > 0 else 1
    quantile = float(t_quantile(curve.dof or dof))
    intervals = []
    for each in solutions:
        room = quantile**2 * scale - (each.misfit - best.misfit)
        if room > 0:
            jacobian = design if each.on_bound else each.jacobian
            reach = np.sqrt(room * (target_weights(jacobian, variance) ** 2 @ variance))
            intervals.append((each.parameters[0] - reach, each.parameters[0] + reach))
    determined = dof > 0 or (dof == 0 and curve.dof > 0)
    fit = Fit(
        estimate=float(best.parameters[0]),
        interval=hull(*intervals) if determined else EVERYTHING,
        line=known + design @ best.parameters[: design.shape[1]],
        small=best.departure,
        large=np.zeros(len(curve.t)),
        variance=variance * scale,
        scatter=0.0 if curve.dof or scale == 1 else float(np.sqrt(variance[0] * scale)),
        bound="small" if best.on_bound and determined else "",
    )
    return allow_for_correlation(fit, curve, [best.jacobian])


def _descend(design: Floats, values: Floats, variance: Floats, model: Model, start: Floats) -> _Solution:
    """Gauss-Newton with step halving. It ends on a bound if the model refused its last full step."""
    root = np.sqrt(variance)

    def solution(parameters: Floats, on_bound: bool) -> _Solution | None:
        found = model(parameters)
        if found is None:
            return None
        residual = values - design @ parameters[: design.shape[1]] - found[0]
        return _Solution(parameters, *found, residual, float(np.sum((residual / root) ** 2)), on_bound)

    best = solution(start, False)
    assert best is not None
    for _ in range(40):
        whitened = best.jacobian / root[:, None]
        norms = np.maximum(np.linalg.norm(whitened, axis=0), 1e-300)
        step = np.linalg.lstsq(whitened / norms, best.residual / root)[0] / norms
        if np.sum((whitened @ step) ** 2) < 1e-4 * max(best.misfit / len(root), 1):
            break
        refused = model(best.parameters + step) is None
        trials = (solution(best.parameters + step / 2**halvings, refused) for halvings in range(12))
        better = next((each for each in trials if each is not None and each.misfit < best.misfit), None)
        if better is None:
            break
        best = better
    return best


def _contradicted(curve: Curve, best: _Solution, variance: Floats, dof: int) -> bool:
    """Whether the misfit is too large for the noise, or a free term at each end removes too much of it."""
    if curve.dof and misfit_chance(curve, best.misfit, dof) < CONTRADICTION_LEVEL:
        return True
    added = min(2, dof - (not curve.dof))
    if added < 1:
        return False
    design = np.column_stack([best.jacobian, end_terms(curve.t)[:, :added]])
    left = float(np.sum(residuals(design, best.residual, variance) ** 2 / variance))
    gain = max(best.misfit - left, 0)
    if curve.dof and curve.shared is not None:
        return False  # Shared noise is smooth, so it is mostly in those two terms.
    scale, scale_dof = (1, min(curve.dof, 1e6)) if curve.dof else (max(left / (dof - added), 1), dof - added)
    return bool(special.fdtrc(added, scale_dof, gain / added / scale) < CONTRADICTION_LEVEL)
