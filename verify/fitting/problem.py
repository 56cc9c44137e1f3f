"""What is minimised: a law on its data, under an objective and within bounds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from slopecheck.verify.tables.program import BoundProgram, Floats, Program


@dataclass(frozen=True)
class Problem:
    """Minimise Σ ρ(r). The residual r is a difference of logarithms if `in_logs`, and of values if not.

    ρ(r) is r²/2 up to |r| = δ, and δ(|r| − δ/2) beyond. With an infinite δ that is half the sum of squares.
    """

    program: Program
    columns: Mapping[str, Floats]
    y: Floats
    in_logs: bool
    delta: float
    low: Floats
    high: Floats

    @cached_property
    def law(self) -> BoundProgram:
        return BoundProgram(self.program, {**self.columns, "": self.y})

    @cached_property
    def target(self) -> Floats:
        return np.log(self.y) if self.in_logs else self.y

    @property
    def size(self) -> int:
        """The number of free parameters."""
        return len(self.low)

    @property
    def is_robust(self) -> bool:
        return math.isfinite(self.delta)

    @cached_property
    def linear(self) -> list[int]:
        """The largest set of parameters, of those found greedily, that the law is linear in."""
        names = self.program.names("parameter")
        best: list[str] = []
        for first in range(len(names)):
            chosen: list[str] = []
            for name in names[first:] + names[:first]:
                chosen += [name] * self.program.is_linear_in([*chosen, name])
            best = max(best, chosen, key=len)
        return sorted(map(names.index, best))

    @cached_property
    def exponents(self) -> list[int]:
        """The parameters that are used in a power's exponent, with no data beside them. They are of order one."""
        names, reach = self.program.names("parameter"), self.program.depends_on()
        powers = [reach[step.args[1]] for step in self.program.steps if step.kind == "^"]
        return [k for k, name in enumerate(names) if any(name in power and power <= set(names) for power in powers)]

    @cached_property
    def divisors(self) -> list[int]:
        """The parameters that the law divides by."""
        names, steps = self.program.names("parameter"), self.program.steps
        below = [steps[step.args[0]] for step in steps if step.kind == "reciprocal"]
        return [names.index(step.name) for step in below if step.kind == "parameter"]

    @cached_property
    def resolution(self) -> float:
        """A residual that is no more than rounding error."""
        return 1e-13 * (1.0 if self.in_logs else max(float(np.abs(self.y).max()), 1e-140))

    @property
    def floor(self) -> float:
        """A cost that is no more than rounding error."""
        return len(self.y) * self.resolution**2

    def residuals(self, values: Floats, target: Any = None) -> Floats:
        """Law less data. It is NaN where the law has no logarithm."""
        with np.errstate(all="ignore"):
            return np.asarray(
                (np.log(values) if self.in_logs else values) - (self.target if target is None else target)
            )

    def influence(self, residuals: Floats) -> Floats:
        """ρ′(r)."""
        return residuals.clip(-self.delta, self.delta) if self.is_robust else residuals

    def cost(self, residuals: Floats, weights: Any = None) -> Floats:
        """Σ ρ(r) for each row of residuals, and infinity where that has no value."""
        with np.errstate(all="ignore"):
            pull = self.influence(residuals)
            total = np.vecdot(pull if weights is None else pull * weights, residuals - pull / 2)
        return np.where(np.isnan(total), np.inf, total)

    def linearise(self, points: Floats, target: Any = None) -> tuple[Floats, Floats, Floats]:
        """The law's values, the residuals, and their Jacobian of shape (points, parameters, runs)."""
        values, jacobian = self.law.gradients(points, range(self.size))
        if self.in_logs:
            with np.errstate(all="ignore"):
                jacobian /= values[:, None]
        return values, self.residuals(values, target), jacobian

    def is_spurious(self, points: Floats, values: Floats, residuals: Floats, among: Any) -> Any:
        """Which of these points owe their cost to rounding, as R·(1 − exp(−x/R)) does at R = 1e17.

        Such noise has minima of its own. Only points with a parameter far from one are examined.
        """
        spurious = among & ((np.abs(points) > 1e6) | (np.abs(points) < 1e-6)).any(axis=1)
        if spurious.any():
            errors = self.law.rounding_errors(points[spurious]) / (values[spurious] if self.in_logs else 1)
            allowed = 1e-7 * np.abs(residuals[spurious]).mean(axis=1) + 100 * self.resolution
            spurious[spurious] = errors.mean(axis=1) > allowed
        return spurious

    def confined(self, points: Floats) -> Floats:
        """Inside the bounds, and on any that is only a rounding error away."""
        for bound in (self.low, self.high):
            if np.isfinite(bound).any():
                points = np.where(np.abs(points - bound) < 1e-11 * np.abs(points), bound, points)
        return np.clip(points, self.low, self.high)

    def on_rows(self, rows: Any) -> "Problem":
        return replace(self, columns={name: column[rows] for name, column in self.columns.items()}, y=self.y[rows])
