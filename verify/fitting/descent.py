"""Levenberg-Marquardt from many points at once.

Three things suit it to scaling laws. Parameters that the law is not linear in move by ratios, so they can cross
decades. After each step the linear parameters are solved for again, which follows the curved valley between A and α
in A/N^α. And Huber's loss is minimised by Newton steps with a line search, where reweighting alone would crawl.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slopecheck.verify.fitting.problem import Problem
from slopecheck.verify.tables.program import Floats

CELLS_AT_ONCE = 40_000  # points times runs: arrays that stay in the processor's cache
LONGEST_STEP = 4.0  # in a parameter's logarithm
HUBER_STEPS = 3
LINE_STEPS = 5
_RIDGE = 1e-14


@dataclass(frozen=True)
class Ends:
    """Where each descent stopped, and whether that was because it could go no lower."""

    points: Floats
    costs: Floats
    converged: NDArray[np.bool_]

    def take(self, chosen: Any) -> "Ends":
        return Ends(self.points[chosen], self.costs[chosen], self.converged[chosen])

    @staticmethod
    def join(parts: "list[Ends]") -> "Ends":
        fields = zip(*((part.points, part.costs, part.converged) for part in parts), strict=True)
        return Ends(*map(np.concatenate, fields))


def batches(count: int, runs: int) -> list[slice]:
    size = max(1, CELLS_AT_ONCE // runs)
    return [slice(start, start + size) for start in range(0, count, size)]


def solve(matrix: Floats, right: Floats, frozen: Any = False) -> Floats:
    """Solve a stack of symmetric systems that may be singular or badly scaled. Frozen unknowns are zero."""
    diagonal = np.diagonal(matrix, axis1=1, axis2=2)
    scale = np.where((diagonal > 1e-300) & (diagonal < np.inf) & ~np.asarray(frozen), diagonal**-0.5, 0.0)
    scaled = matrix * scale[:, :, None] * scale[:, None, :]
    scaled[~np.isfinite(scaled)] = 0.0
    index = np.arange(matrix.shape[1])
    scaled[:, index, index] = 1 + _RIDGE * len(index)
    solution = scale * np.linalg.solve(scaled, np.where(scale > 0, scale * right, 0.0)[..., None])[..., 0]
    return np.where(np.isfinite(solution), solution, 0.0)


def _gram(rows: Floats, weights: Any) -> Floats:
    return np.asarray((rows if weights is None else rows * weights[:, None]) @ rows.transpose(0, 2, 1))


def _combine(coefficients: Floats, rows: Floats) -> Floats:
    return np.asarray((coefficients[:, None] @ rows)[:, 0])


def project(problem: Problem, points: Floats, wanted: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Reset the linear parameters so that the law is nearest to `wanted`. Gives the points and the law's values."""
    linear = problem.linear
    values, basis = problem.law.gradients(points, linear)
    if not linear:
        return points, values
    points, frozen = points.copy(), np.zeros((len(points), len(linear)), dtype=bool)
    gram = _gram(basis, weights)
    for _ in linear:
        change = solve(gram, np.vecdot(basis, (weights * (wanted - values))[:, None]), frozen)
        free = points[:, linear] + change
        bounded = np.clip(free, problem.low[linear], problem.high[linear])
        values = values + _combine(bounded - points[:, linear], basis)
        points[:, linear] = bounded
        frozen |= bounded != free
        if (bounded == free).all():
            break
    return points, values


def _line_search(problem: Problem, residuals: Floats, along: Floats, weights: Any, slope: Floats, bend: Floats) -> Any:
    """The t that minimises Σ ρ(r + t·along) + slope·t + bend·t²/2, by Newton's method inside a bracket."""
    weighted = along if weights is None else along * weights
    low, high, length = np.zeros(len(slope)), np.full(len(slope), np.inf), np.ones(len(slope))
    for _ in range(LINE_STEPS):
        moved = residuals + length[:, None] * along
        pull = problem.influence(moved)
        rise = np.vecdot(pull, weighted) + slope + bend * length
        low, high = np.where(rise <= 0, length, low), np.where(rise <= 0, high, length)
        newton = length - rise / (np.vecdot(weighted, along * (pull == moved)) + bend)
        fallback = np.where(high == np.inf, 4 * length, np.where(low > 0, np.sqrt(low * high), high / 6))
        length = np.where((newton >= low) & (newton <= np.minimum(high, 16 * length)), newton, fallback)
    return length


def _step(
    problem: Problem, residuals: Floats, jacobian: Floats, weights: Any, damping: Floats, frozen: Any, mix: Floats
) -> tuple[Floats, Any]:
    """The step that minimises the linearised cost plus Σ damping·step²/2, and the weights of its last iteration.

    For Huber's loss, `mix` is the share of its reweighting weight that a run outside δ keeps. It is updated in place.
    """
    step, stiffness = np.zeros(damping.shape), weights
    identity = np.eye(problem.size)
    for _ in range(HUBER_STEPS if problem.is_robust else 1):
        pull = problem.influence(residuals)
        if problem.is_robust:
            stiffness = np.where(pull == residuals, 1.0, mix[:, None] * pull / residuals)
            stiffness = stiffness if weights is None else stiffness * weights
        gradient = np.vecdot(jacobian, (pull if weights is None else pull * weights)[:, None]) + damping * step
        direction = -solve(_gram(jacobian, stiffness) + damping[:, None] * identity, gradient, frozen)
        if not problem.is_robust:
            return direction, stiffness
        along, held = _combine(direction, jacobian), damping * direction
        length = _line_search(problem, residuals, along, weights, np.vecdot(held, step), np.vecdot(held, direction))
        step, residuals = step + length[:, None] * direction, residuals + length[:, None] * along
        mix[:] = np.clip(mix * np.where(length > 0.8, 0.25, np.where(length < 0.2, 4, 1)), 1e-6, 1)
    return step, stiffness


def _moved(problem: Problem, points: Floats, step: Floats, scales: Floats) -> Floats:
    """Step in asinh(θ/scale), which is θ near zero and log θ far from it. Linear parameters step in θ."""
    moved = scales * np.sinh(np.arcsinh(points / scales) + step / np.hypot(points, scales))
    moved = np.where(np.abs(step) < 1e-6 * np.abs(points), points + step, moved)
    moved[:, problem.linear] = (points + step)[:, problem.linear]
    return np.clip(moved, problem.low, problem.high)


def _rows(values: Any, chosen: Any) -> Any:
    return None if values is None else values[chosen]


class _Descent:
    """One batch of descents. Each array has a row for each point that is still moving."""

    def __init__(self, problem: Problem, points: Floats, targets: Any, weights: Any) -> None:
        self.problem, self.points, self.targets, self.weights = problem, points.copy(), targets, weights
        self.scales = np.where(points == 0, 1.0, np.minimum(np.abs(points), 1.0))
        self.scales[:, problem.exponents] = 1.0
        values, self.residuals, self.jacobian = problem.linearise(points, targets)
        self.values, self.costs = values.copy(), problem.cost(self.residuals, weights)
        self.costs[problem.is_spurious(points, values, self.residuals, np.isfinite(self.costs))] = np.inf
        self.damping, self.mix = np.full(len(points), 0.1), np.full(len(points), 0.25)

    def keep(self, chosen: Any) -> None:
        for name, array in vars(self).items():
            if isinstance(array, np.ndarray):
                setattr(self, name, array[chosen])

    def _frozen(self) -> Any:
        """The parameters that press against a bound."""
        at_low, at_high = self.points <= self.problem.low, self.points >= self.problem.high
        if not (at_low.any() or at_high.any()):
            return False
        pull = self.problem.influence(self.residuals) * (1.0 if self.weights is None else self.weights)
        gradient = np.vecdot(self.jacobian, pull[:, None])
        return (at_low & (gradient > 0)) | (at_high & (gradient < 0))

    def advance(self, tolerance: float) -> Any:
        """Try one step from each point, and say which points have converged."""
        problem, costs = self.problem, self.costs
        units = np.hypot(self.points, self.scales)
        units[:, problem.linear] = np.inf
        damping = (self.damping * costs)[:, None] / units**2
        step, stiffness = _step(problem, self.residuals, self.jacobian, self.weights, damping, self._frozen(), self.mix)
        step /= np.maximum(1 + self.damping / 100, np.abs(step / units).max(axis=1) / LONGEST_STEP)[:, None]
        change = _combine(step, self.jacobian)
        promised = costs - problem.cost(self.residuals + change, self.weights)
        trial = _moved(problem, self.points, step, self.scales)
        if problem.linear:
            stiffness = np.ones_like(change) if stiffness is None else stiffness
            if problem.in_logs:
                trial = project(problem, trial, self.values * np.exp(change), stiffness / self.values**2)[0]
            else:
                trial = project(problem, trial, self.values + change, stiffness)[0]
        trial = problem.confined(trial)
        values, residuals, jacobian = problem.linearise(trial, self.targets)
        trial_costs = problem.cost(residuals, self.weights)
        trial_costs[problem.is_spurious(trial, values, residuals, trial_costs < costs)] = np.inf
        gain = costs - trial_costs
        better = gain > 0
        settled = (np.abs(promised) <= tolerance * costs + problem.floor) & ~(gain > 2 * tolerance * costs)
        done = (settled & (self.damping < 1e-2)) | (self.damping > 1e9)
        self.damping *= np.where(settled & better | (gain > 0.6 * promised), 0.15, np.where(better, 1.5, 8))
        self.damping = np.maximum(self.damping, 1e-9)
        self.points[better], self.values[better], self.costs[better] = (
            trial[better],
            values[better],
            trial_costs[better],
        )
        self.residuals[better], self.jacobian[better] = residuals[better], jacobian[better]
        return done | (settled & ~better)


def _descend(problem: Problem, starts: Floats, targets: Any, weights: Any, steps: int, tolerance: float) -> Ends:
    state = _Descent(problem, starts, targets, weights)
    ends = Ends(starts.copy(), state.costs.copy(), np.zeros(len(starts), dtype=bool))
    moving = np.flatnonzero(np.isfinite(state.costs))
    state.keep(moving)
    for _ in range(steps):
        if not len(moving):
            break
        done = state.advance(tolerance)
        ends.points[moving], ends.costs[moving], ends.converged[moving] = state.points, state.costs, done
        if done.any():
            moving = moving[~done]
            state.keep(~done)
    return ends


def descend(
    problem: Problem, starts: Floats, steps: int, tolerance: float, targets: Any = None, weights: Any = None
) -> Ends:
    """Descend from each start until a step promises less than `tolerance` of the cost.

    `targets` and `weights`, with a row for each start, give it its own data and its own count of each run.
    """
    with np.errstate(all="ignore"):
        return Ends.join(
            [
                _descend(problem, starts[part], _rows(targets, part), _rows(weights, part), steps, tolerance)
                for part in batches(len(starts), len(problem.y))
            ]
        )


def polish(problem: Problem, point: Floats, steps: int = 12) -> Floats:
    """Gauss-Newton steps for as long as they shrink. They find digits that the cost's own rounding error hides."""
    points, last = point[None], np.inf
    with np.errstate(all="ignore"):
        _, residuals, jacobian = problem.linearise(points)
        allowed = problem.cost(residuals)[0] * (1 + 1e-10) + problem.floor / 1e4
        for _ in range(steps):
            pull = problem.influence(residuals)
            frozen = (points <= problem.low) | (points >= problem.high)
            step = -solve(_gram(jacobian, 1.0 * (pull == residuals)), np.vecdot(jacobian, pull[:, None]), frozen)
            length = float(np.linalg.norm(_combine(step, jacobian)))
            trial = problem.confined(points + step)
            _, residuals, jacobian = problem.linearise(trial)
            is_small = np.all(np.abs(step) <= 0.01 * np.maximum(np.abs(points), 1))
            if not (is_small and length < last and problem.cost(residuals)[0] <= allowed):
                break
            points, last = trial, length
    return np.asarray(points[0])
