"""The search, held to the signs that a law's author means: a scale is positive, and so is a loss at any size."""

from dataclasses import dataclass, replace

import numpy as np

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.fitting.law import Law
from slopecheck.verify.fitting.problem import Problem
from slopecheck.verify.fitting.result import Minimum, show_sizes
from slopecheck.verify.fitting.search import NoValueError, Search, competes, find_minima, never_defined
from slopecheck.verify.tables.program import BoundProgram, Floats
from slopecheck.verify.tables.runs import Runs

NEGATIVE_GAIN = 1.5  # how much lower the objective must be for a sign without meaning to be reported as the fit
FAR_OUT = 1e100
CLEARLY_NEGATIVE = 0.1  # of the least y; a floor that is only just below zero is noise about none


@dataclass(frozen=True)
class Signed:
    problem: Problem
    search: Search
    notes: tuple[str, ...] = ()


def minimum_at(problem: Problem, law: Law, point: Floats) -> Minimum:
    cost = float(problem.cost(problem.residuals(problem.law.values(point[None])))[0])
    values = dict(zip(law.parameters, point.tolist(), strict=True))
    return Minimum(objective=cost if problem.is_robust else 2 * cost, parameters=values)


def search_signs(problem: Problem, law: Law, runs: Runs, random: np.random.Generator) -> Signed:
    """A parameter that the user has bounded keeps whatever sign the data gives it."""
    try:
        found = Signed(problem, find_minima(problem, random))
    except NoValueError:
        never, kind = never_defined(problem, random), "positive" if problem.in_logs else "finite"
        place = f"in {runs.listed(never)}" if never.any() else "in all rows at once"
        raise InputError(f"no parameters give the law a {kind} value {place}: check the law, bounds and data") from None
    found = _positive(found, problem.divisors, law, "{} divides in the law, so it was kept positive.", random)
    if _sinks(found.problem, found.search.minima.points[0]):
        why = f"{law.response_name} would turn negative at large sizes, so {{}} was kept from being negative."
        found = _positive(found, problem.linear, law, why, random, or_as_likely=True)
    return found


def _sinks(problem: Problem, point: Floats) -> bool:
    """Whether a sum of fitted powers, whose values are taken to be positive, goes well below zero further out."""
    steps = problem.program.steps
    if not (problem.in_logs and problem.exponents) or any(step.kind.startswith("log") for step in steps):
        return False
    far = {name: np.abs(column).max() * FAR_OUT for name, column in problem.columns.items()}
    return bool(BoundProgram(problem.program, far).values(point[None])[0, 0] < -CLEARLY_NEGATIVE * problem.y.min())


def _positive(
    found: Signed, chosen: list[int], law: Law, why: str, random: np.random.Generator, or_as_likely: bool = False
) -> Signed:
    """The fit with these parameters not negative, unless it is far worse."""
    problem, minima = found.problem, found.search.minima
    open_ended = [k for k in chosen if np.isinf(problem.low[k]) and np.isinf(problem.high[k])]
    negative = [k for k in chosen if minima.points[0, k] < 0]
    if not set(negative) & set(open_ended) or (or_as_likely and not set(negative) <= set(open_ended)):
        return found
    bounded = replace(problem, low=np.where(np.isin(np.arange(problem.size), open_ended), 0.0, problem.low))
    try:
        other = find_minima(bounded, random)
    except NoValueError:  # the law has no value on that side
        return found
    cost, best = other.minima.costs[0], minima.costs[0]
    if cost > NEGATIVE_GAIN * best + problem.floor and not (or_as_likely and competes(problem, cost, best)):
        return found
    if cost <= (1 + 1e-6) * best + problem.floor:
        return Signed(bounded, other, found.notes)
    name, lower = law.parameters[min(set(negative) & set(open_ended))], minimum_at(problem, law, minima.points[0])
    note = (
        f"{why.replace('{}', name)} The objective is lower, {lower.objective:.6g}, "
        f"at {show_sizes(lower.parameters)}. If that is meant, add --bound {name}=:0."
    )
    return Signed(bounded, other, (*found.notes, note))
