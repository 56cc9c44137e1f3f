"""Fit a sum of power laws in two sizes, such as A N^-a + B D^-b, with an interval for each exponent."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from scipy.optimize import least_squares

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.stats.centres.observations import Floats
from slopecheck.verify.stats.centres.summary import t_quantile
from slopecheck.verify.stats.curves.power import Correction, read_form
from slopecheck.verify.stats.judgement import EVERYTHING, Interval, hull

UNKNOWN_ORDERS = ((0.5,), (0.75, 1.5), (1.0, 2.0))  # an unknown correction is any of these that fits
# The widths of the priors on a correction at the smallest size, on the log of the sharpness, and on the rest.
CORRECTION_WIDTH, SHARPNESS_WIDTH, FREE_WIDTH = 1.0, 1.0, 100.0
LEAST_ERROR = 1e-4
MISFIT_LEVEL = 0.01
PROFILE_STEPS = 7


@dataclass(frozen=True)
class Surface:
    """Log values with their variances, at the points `log_sizes[i]`, and a law: term k is c_k · sizes^exponents[k].

    An exponent of 0 is held there, so a term may be a constant. `known[i, k]` is the log of any other factor.
    """

    log_sizes: Floats
    values: Floats
    variance: Floats
    dof: float
    exponents: Floats
    known: Floats


@dataclass(frozen=True)
class SurfaceFit:
    """The estimate and the interval of each target. `scatter` is the misfit in log y beyond what the noise explains."""

    estimates: Sequence[float]
    intervals: Sequence[Interval]
    fitted: Floats
    sharpness: float
    scatter: float


class _Form:
    """(Σ T^s)^(1/s) over the terms that vary, plus any constant. Each T has corrections of the `orders` in its sizes.

    The parameters are the exponents, if they are `free`, the log prefactors, the corrections, and log s.
    """

    def __init__(self, surface: Surface, orders: Sequence[float], free: bool, rounded: bool) -> None:
        self.surface, t, exponents = surface, surface.log_sizes, surface.exponents
        self.varies, places = exponents.any(axis=1), np.argwhere(exponents)
        own = np.eye(len(exponents))
        columns = [np.outer(t[:, j] - t[:, j].mean(), own[k]) for k, j in places] * free
        columns += [np.outer(np.ones(len(t)), row) for row in own]
        self.targets = len(places) if free else len(exponents)
        widths = [FREE_WIDTH] * len(columns) + [CORRECTION_WIDTH] * len(places) * len(orders)
        columns += [np.outer(np.exp(-order * (t[:, j] - t[:, j].min())), own[k]) for k, j in places for order in orders]
        self.linear = np.stack(columns, axis=-1)  # by point, term and parameter
        self.widths = np.array([*widths, SHARPNESS_WIDTH if rounded else 1e-6])
        self.base = surface.known + (0 if free else t @ exponents.T)
        self.given = exponents[tuple(places.T)] if free else np.empty(0)
        self.root = np.sqrt(np.maximum(surface.variance, LEAST_ERROR**2))

    def start(self, stretch: float) -> Floats:
        """Each term as high as it can be under the data, with the exponents times `stretch`."""
        start = np.zeros(len(self.widths))
        start[: len(self.given)] = stretch * self.given
        room = self.surface.values[:, None] - self.base - self.linear @ start[:-1]
        start[len(self.given) : len(self.given) + room.shape[1]] = room.min(axis=0) - 0.3
        return start

    def model(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The log values and their Jacobian."""
        terms, sharpness = self.base + self.linear @ parameters[:-1], math.exp(np.clip(parameters[-1], -5, 5))
        varying = terms[:, self.varies]
        joined, within = (
            np.logaddexp.reduce(sharpness * varying, axis=1) / sharpness,
            special.softmax(sharpness * varying, axis=1),
        )
        total = np.logaddexp.reduce(np.column_stack([joined, terms[:, ~self.varies]]), axis=1)
        shares = np.exp(np.minimum(terms - total[:, None], 0))
        shares[:, self.varies] = within * (weight := np.exp(joined - total))[:, None]
        by_sharpness = weight * (np.sum(within * varying, axis=1) - joined)
        return total, np.column_stack([np.einsum("ik,ikp->ip", shares, self.linear), by_sharpness])

    @cached_property
    def centres(self) -> Floats:
        return self.start(1.0)

    def solve(self, start: Floats, held: int | None = None) -> tuple[float, Floats]:
        """The least misfit from this start, priors included, and where it is."""
        moving = np.arange(len(start)) != held

        def whole(part: Floats) -> Floats:
            parameters = start.copy()
            parameters[moving] = part
            return parameters

        def residuals(part: Floats) -> Floats:
            misses = (self.model(whole(part))[0] - self.surface.values) / self.root
            return np.concatenate([misses, (whole(part) - self.centres) / self.widths])

        found = least_squares(
            residuals, start[moving], lambda part: self.whitened(whole(part))[:, moving], method="lm", max_nfev=200
        )
        return 2 * found.cost, whole(found.x)

    def whitened(self, parameters: Floats) -> Floats:
        return np.vstack([self.model(parameters)[1] / self.root[:, None], np.diag(1 / self.widths)])

    def end(self, best: tuple[float, Floats], target: int, step: float, room: float) -> float:
        """How far the target can move by such steps before the least misfit rises by `room`."""
        least, parameters = best
        origin, near, reached = parameters[target], 0.0, 0.0
        for distance in step * 2.0 ** np.arange(PROFILE_STEPS):
            moved = parameters.copy()
            moved[target] = origin + distance
            misfit, parameters = self.solve(moved, target)
            if (rise := math.sqrt(max(misfit - least, 0) / room)) >= 1:
                return float(origin + near + (distance - near) * (1 - reached) / (rise - reached))
            near, reached = distance, rise
        return math.copysign(math.inf, step)


def fit_surface(surface: Surface, correction: Correction = "unknown", *, exponents: bool = True) -> SurfaceFit:
    """The exponents that are not 0, row by row, or with them held the log of each term's prefactor.

    With the correction "none" the law holds as it is written. Otherwise its terms may also meet more sharply, or more
    gently, than in a sum: most theories say only which term rules where.
    """
    if (form := read_form(correction)) == "floor":
        raise InputError("a law in two sizes has no correction 'floor': add the constant to it as a term")
    choices = UNKNOWN_ORDERS if isinstance(form, str) else [form]
    forms = [_Form(surface, orders, exponents, rounded=bool(orders)) for orders in choices]
    solved = [
        min((each.solve(each.start(k)) for k in ((1, 0.5, 2) if exponents else (1,))), key=lambda s: s[0])
        for each in forms
    ]
    least = min(misfit for misfit, _ in solved)
    best, parameters = next((each, at) for each, (misfit, at) in zip(forms, solved, strict=True) if misfit == least)
    fitted, dof = best.model(parameters)[0], len(surface.values) - len(best.widths) + 1
    estimates, sharpness = parameters[: best.targets].tolist(), math.exp(np.clip(parameters[-1], -5, 5))
    if dof < 2:
        return SurfaceFit(estimates, [EVERYTHING] * best.targets, fitted, sharpness, 0.0)
    scale, scatter = max(least / dof, 1), 0.0
    if special.fdtrc(dof, min(surface.dof or 1e6, 1e6), least / dof) < MISFIT_LEVEL:
        scatter = math.sqrt((least - dof) / np.sum(best.root**-2))
    allowed = least + scale * float(t_quantile(surface.dof or dof)) ** 2
    intervals = [
        hull(
            *(
                _interval(each, found, target, allowed, scatter)
                for each, found in zip(forms, solved, strict=True)
                if found[0] < allowed
            )
        )
        for target in range(best.targets)
    ]
    return SurfaceFit(estimates, intervals, fitted, sharpness, scatter)


def _interval(form: _Form, found: tuple[float, Floats], target: int, allowed: float, scatter: float) -> Interval:
    """The profile interval. What the form misses is smooth, so it may lean the worst way at every point."""
    response = np.linalg.pinv(form.whitened(found[1]))[target]
    room, error = allowed - found[0], float(np.linalg.norm(response))
    lean = scatter * float(np.abs(response[: len(form.root)] / form.root).sum())
    step = min(error * math.sqrt(room), 1.0)
    return form.end(found, target, -step, room) - lean, form.end(found, target, step, room) + lean
