"""From a table, a law and the user's options to the problem that is solved."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.fitting.law import Law, spelt_as
from slopecheck.verify.fitting.problem import Problem
from slopecheck.verify.fitting.result import OBJECTIVES
from slopecheck.verify.stats.judgement import finite_number
from slopecheck.verify.tables.cells import read_cell
from slopecheck.verify.tables.program import BoundProgram, Floats, column_values
from slopecheck.verify.tables.runs import Runs, select_runs
from slopecheck.verify.tables.table import Table

LARGEST_VALUE = 1e100  # its square must still be a float


def read_size(value: Any, name: str) -> float:
    """A number, or text such as 70B."""
    number = read_cell(value) if isinstance(value, str) else None
    return finite_number(number if number is not None and math.isfinite(number) else value, name)


def require_seed(seed: Any) -> None:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"the seed is {seed!r}: give a whole number of 0 or more")


def read_sizes(given: Mapping[str, Any], law: Law) -> dict[str, float]:
    return {spelt_as(name, law.variables, "size"): read_size(value, name) for name, value in given.items()}


def _without_undefined(runs: Runs, law: Law) -> Runs:
    """Leave out rows at which the law has no value whatever its parameters, as at N = 0 in A/N^alpha."""
    evaluator = BoundProgram(law.formula, {name: runs.values[name] for name in law.variables})
    steps, bad = law.formula.steps, np.zeros(len(runs.rows), dtype=bool)
    reasons = np.full(len(bad), "the law has no value there", dtype=object)
    divisors = {step.args[0] for step in steps if step.kind == "reciprocal"}
    for index, step in enumerate(steps):
        for k in step.args if index not in evaluator.known else ():
            bad |= np.isnan(evaluator.known.get(k, 0.0)) | (np.isinf(evaluator.known.get(k, 0.0)) & (step.kind in "+*"))
        if step.kind == "^" and steps[step.args[0]].kind == "column" and step.args[1] not in evaluator.known:
            base, falls = evaluator.known[step.args[0]], index in divisors or steps[step.args[1]].kind == "negative"
            unfit = base <= 0 if falls else base < 0
            reasons[unfit] = f"{steps[step.args[0]].name} {'≤' if falls else '<'} 0, which has no such power"
            bad |= unfit
    return runs.without(bad, reasons[bad].tolist())


def usable_runs(table: Table, law: Law, objective: str, groups: str | None) -> Runs:
    """The rows to fit. Their values are under the law's names, with the left side's under its text."""
    if objective not in OBJECTIVES:
        raise unknown_name("objective", str(objective), OBJECTIVES)
    runs, name = select_runs(table, law.columns.values(), (), groups), law.response_name
    values = {name: runs.values[column] for name, column in law.columns.items()}
    y = column_values(law.response, values)
    runs = replace(runs, values={**values, name: y})
    runs = runs.without(~(np.abs(y) < LARGEST_VALUE), f"{name} has no value, or is over {LARGEST_VALUE:g}")
    runs = _without_undefined(runs, law)
    unlogged = runs.values[name] <= 0
    if objective != "plain" and 2 * unlogged.sum() > len(unlogged):
        raise InputError(f"{name} ≤ 0 in {runs.listed(unlogged)}, so it has no logarithm: use --objective plain")
    if objective != "plain":
        runs = runs.without(unlogged, f"{name} ≤ 0, which has no logarithm")
    elif 0 < 3 * unlogged.sum() <= len(unlogged):
        runs = replace(runs, notes=(*runs.notes, f"{name} ≤ 0 in {runs.listed(unlogged)}. Kept: check it."))
    if len(runs.rows) < len(law.parameters):
        raise InputError(
            f"{len(runs.rows)} usable rows cannot fix {len(law.parameters)} parameters ({', '.join(law.parameters)}): "
            f"add runs, or hold some fixed with --set. {' '.join(runs.warnings)}".strip()
        )
    if runs.groups is not None and runs.groups.max() < 1:
        raise InputError(f"every row has the same {groups!r}: give a column that tells runs apart, or no groups")
    return runs.in_order()


def _bounds(law: Law, bounds: Mapping[str, Any]) -> tuple[Floats, Floats]:
    low, high = np.full(len(law.parameters), -np.inf), np.full(len(law.parameters), np.inf)
    for name, ends in bounds.items():
        index = law.parameters.index(spelt_as(name, law.parameters, "free parameter"))
        if not isinstance(ends, list | tuple) or len(ends) != 2:
            raise InputError(f"the bounds of {name} are {ends!r:.40}: give (low, high), with None for an open end")
        for target, end in zip((low, high), ends, strict=True):
            if end is not None and end != target[index]:
                target[index] = finite_number(end, f"a bound of {name}")
        if not low[index] < high[index]:
            raise InputError(f"the bounds of {name} leave no room: put the lower first, or hold it fixed with --set")
    return low, high


def make_problem(runs: Runs, law: Law, objective: str, delta: float, bounds: Mapping[str, Any]) -> Problem:
    if not finite_number(delta, "delta") >= 1e-9:
        raise InputError(f"delta is {delta:g}: give one of 1e-9 or more, such as 1e-3")
    columns = {name: runs.values[name] for name in law.variables}
    y, width = runs.values[law.response_name], float(delta) if objective == "log-huber" else math.inf
    return Problem(law.formula, columns, y, objective != "plain", width, *_bounds(law, bounds))
