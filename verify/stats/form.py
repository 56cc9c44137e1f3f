"""Which forms a curve may have, and its slope between neighbouring sizes."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from slopecheck.verify.stats.centres.observations import Floats
from slopecheck.verify.stats.centres.summary import t_quantile
from slopecheck.verify.stats.curves.curve import Curve
from slopecheck.verify.stats.curves.forms import FORMS, LOG_SCALED, Values, Variant, variants
from slopecheck.verify.stats.curves.model import form_error
from slopecheck.verify.stats.judgement import Interval

MIN_SIZES = 4
EXCLUSION_LEVEL = 0.005  # of each of two tests
LEAST_SCATTER, MOST_FORM_ERROR = 1e-6, 0.01
# The better variant is the best of many, which is allowed for by this many more degrees of freedom.
SELECTION_DOF = 2
STEP, LARGEST_LOG = 1e-6, 700


@dataclass(frozen=True)
class FormFit:
    """A form's best variant. `behind` is the chi-square, charges included, by which it trails the best form.

    With too few sizes to try it, a form has no formula, and is not excluded.
    """

    name: str
    fits: bool
    behind: float
    formula: str
    parameters: dict[str, float]
    intervals: dict[str, Interval]
    fitted: Floats


@dataclass(frozen=True)
class Shape:
    """The forms, best first, and the slopes between neighbouring sizes with the half-widths of their 99% intervals."""

    forms: list[FormFit]
    slopes: Floats
    reach: Floats


@dataclass(frozen=True)
class _Solved:
    variant: Variant
    values: dict[str, Floats]
    misfit: float

    def log_y(self, values: Values) -> Floats:
        offset, columns = self.variant.terms(values)
        return np.asarray(offset + sum(values[name] * column for name, column in columns.items()))


def read_shape(curve: Curve) -> Shape:
    """Fit every variant by least squares in log y. Without trials or errors, the best one's misfit is the noise."""
    count, covariance = len(curve.t), np.diag(curve.variance)
    if curve.shared is not None:
        covariance = covariance + curve.shared.influence.T @ curve.shared.influence
    least = float(np.clip(form_error(curve) / 2, LEAST_SCATTER, MOST_FORM_ERROR))
    whiten = np.linalg.inv(np.linalg.cholesky(covariance + least**2 * np.eye(count)))
    spare = 1 if curve.dof else 2
    tried = [
        _solve(each, curve.m, whiten)
        for each in variants(curve.t, rises=bool(curve.m[-1] > curve.m[0]))
        if _size(each) <= count - spare
    ]

    def score(each: _Solved) -> float:
        dof = count - len(each.values)
        return each.variant.charge + (each.misfit if curve.dof else (count - 2) * np.log(max(each.misfit, dof)))

    best = min(tried, key=score)
    best_dof = count - len(best.values)
    scale = max(best.misfit / best_dof, 1)
    noise_dof = min(curve.dof, 1e6) or best_dof

    def fits(each: _Solved) -> bool:
        dof, lost = count - len(each.values), max(len(best.values) - len(each.values), 0) + SELECTION_DOF
        alone = special.fdtrc(dof, noise_dof, each.misfit / dof) if curve.dof else 1
        beside_best = special.fdtrc(lost, noise_dof, max(each.misfit - best.misfit, 0) / lost / scale)
        return bool(min(alone, beside_best) > EXCLUSION_LEVEL)

    forms = []
    for name in FORMS:
        own = [each for each in tried if each.variant.form == name]
        if not own:
            forms.append(FormFit(name, True, np.inf, "", {}, {}, np.empty(0)))
            continue
        chosen = min(own, key=lambda each: (not fits(each), score(each)))
        parameters, intervals = _parameters(chosen, whiten, float(t_quantile(noise_dof) * np.sqrt(scale)))
        behind, fitted = float(score(chosen) - score(best)), chosen.log_y(chosen.values)
        forms.append(FormFit(name, fits(chosen), behind, chosen.variant.formula, parameters, intervals, fitted))
    forms.sort(key=lambda each: (not each.formula, not each.fits, each.behind))
    return Shape(forms, *_local_slopes(curve, scale * least**2, noise_dof))


def _local_slopes(curve: Curve, unmeasured_variance: float, dof: float) -> tuple[Floats, Floats]:
    weights = np.diff(np.eye(len(curve.t)), axis=0) / np.diff(curve.t)[:, None]
    variance = weights**2 @ (curve.variance if curve.dof else np.full(len(curve.t), unmeasured_variance))
    if curve.shared is not None:
        variance, dof = (
            np.maximum(variance, np.sum((curve.shared.influence @ weights.T) ** 2, axis=0)),
            curve.shared.dof,
        )
    return weights @ curve.m, t_quantile(dof) * np.sqrt(variance)


def _size(variant: Variant) -> int:
    return len(variant.axes) + len(variant.terms({name: axis[0] for name, axis in variant.axes.items()})[1])


def _project(variant: Variant, points: Floats, m: Floats, whiten: Floats) -> tuple[Floats, dict[str, Floats]]:
    """For each row of `points`, the whitened residuals and the linear coefficients."""
    offset, columns = variant.terms(dict(zip(variant.axes, points.T[:, :, None], strict=True)))
    design = whiten @ np.stack(np.broadcast_arrays(*columns.values()), axis=-1)
    left = np.broadcast_to(m - offset, (len(points), len(m))) @ whiten.T
    coefficients = np.linalg.pinv(design) @ left[:, :, None]
    return left - (design @ coefficients)[:, :, 0], dict(zip(columns, coefficients[:, :, 0].T, strict=True))


def _solve(variant: Variant, m: Floats, whiten: Floats) -> _Solved:
    """The best point of the grid, then a bounded descent from it."""
    point = np.empty(0)
    if axes := list(variant.axes.values()):
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
        start = grid[np.sum(_project(variant, grid, m, whiten)[0] ** 2, axis=1).argmin()]
        low, high = np.array([(axis[0], axis[-1]) for axis in axes]).T

        def jacobian(at: Floats) -> Floats:
            left = _project(variant, np.vstack([at, at + STEP * np.eye(len(at))]), m, whiten)[0]
            return np.asarray((left[1:] - left[0]).T / STEP)

        point = optimize.least_squares(
            lambda at: _project(variant, at[None], m, whiten)[0][0],
            np.clip(start, low + 1e-3 * (high - low), high - 1e-3 * (high - low)),
            jacobian,
            (low, high),
            ftol=1e-3,
            max_nfev=60,
        ).x
    left, coefficients = _project(variant, point[None], m, whiten)
    values = {name: each[0] for name, each in coefficients.items()} | dict(zip(variant.axes, point, strict=True))
    return _Solved(variant, {name: np.asarray(value) for name, value in values.items()}, float(np.sum(left**2)))


def _parameters(solved: _Solved, whiten: Floats, multiple: float) -> tuple[dict[str, float], dict[str, Interval]]:
    """The formula's parameters and their linearised intervals, which hold only if the form is the true one."""
    values, shown = solved.values, solved.variant.shown(solved.values)
    moved = [values | {name: value + STEP} for name, value in values.items()]
    jacobian = whiten @ np.array([solved.log_y(each) - solved.log_y(values) for each in moved]).T / STEP
    norms = np.maximum(np.linalg.norm(jacobian, axis=0), 1e-12)
    _, singular, axes = np.linalg.svd(jacobian / norms, full_matrices=False)
    spread = (axes / norms).T / np.maximum(singular, 1e-12)
    parameters, intervals = {}, {}
    for name, value in shown.items():
        if name in LOG_SCALED and abs(value) > LARGEST_LOG:
            continue  # No float holds it.
        gradient = np.array([solved.variant.shown(each)[name] - value for each in moved]) / STEP
        ends = value + multiple * np.hypot.reduce(gradient @ spread) * np.array([0, -1, 1])
        centre, low, high = (
            np.exp(np.clip(ends, -LARGEST_LOG, LARGEST_LOG)) if name in LOG_SCALED else np.clip(ends, -1e300, 1e300)
        )
        parameters[name], intervals[name] = float(centre), (float(low), float(high))
    return parameters, intervals
