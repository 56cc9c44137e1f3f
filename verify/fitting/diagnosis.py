"""The warnings of a fit: what a reader should know before trusting its numbers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.fitting.fitted import Fitted
from slopecheck.verify.fitting.law import Law, spelt_as
from slopecheck.verify.fitting.outliers import SMALLEST_GAP, far_out, robust_scale
from slopecheck.verify.fitting.problem import Problem
from slopecheck.verify.fitting.result import Minimum, Parameter, Prediction, show_sizes
from slopecheck.verify.fitting.search import NoValueError, find_minima
from slopecheck.verify.tables.program import Floats
from slopecheck.verify.tables.table import Table

LOOSE = 100  # the ratio of an interval's ends past which a parameter is called poorly fixed
FEW_GROUPS = 10


def _listed(names: Sequence[str], chosen: NDArray[np.bool_]) -> str:
    picked = [name for name, is_chosen in zip(names, chosen, strict=True) if is_chosen]
    return " and ".join(filter(None, [", ".join(picked[:-1]), picked[-1]]))


def parameter_warnings(fitted: Fitted, parameters: Mapping[str, Parameter], twins: Floats) -> Iterator[str]:
    names, found = list(parameters), fitted.found
    if found.tangled.any():
        yield (
            f"The data cannot fix {_listed(names, found.tangled)}: other values give the same curve. "
            f"Hold {len(found.flat)} fixed with --set, or add runs that tell them apart."
        )
    if (adrift := found.adrift & ~found.tangled).any():
        yield f"The data cannot fix {_listed(names, adrift)}: far different values fit as well. Try a simpler law."
    if not found.spare:
        yield "There are as many parameters as runs, so nothing tests the law and there are no intervals."
    elif found.spare < 3:
        yield f"Runs outnumber parameters by only {found.spare}, so the noise is barely known and intervals are wide."
    for name, parameter in parameters.items():
        if parameter.at_bound:
            yield f"{name} hit its bound, {parameter.value:g}: the data would take it further."
        elif parameter.interval:
            low, high = parameter.interval
            if low <= 0 <= high or not 1 / LOOSE < high / low < LOOSE:
                how = "includes zero" if low <= 0 <= high else f"spans over a factor of {LOOSE}"
                yield f"{name} is poorly fixed by the data: its interval, [{low:.3g}, {high:.3g}], {how}."
    if not found.undetermined.any():
        gaps = np.abs(twins - fitted.point) / (0.01 * np.abs(fitted.point) + found.errors + 1e-300)
        gaps[:, found.at_bound] *= np.abs(twins - fitted.point)[:, found.at_bound] > 1e-9
        if gaps.max() > 3:
            twin = dict(zip(names, twins[np.argmax(gaps.max(axis=1))], strict=True))
            yield f"The same curve also comes from {show_sizes(twin)}. Bounds would choose between them."


def require_sizes_in_table(law: Law, tangled: NDArray[np.bool_], table: Table, free: Collection[str]) -> None:
    """A name that is used as a size is, with no data beside it and none to fix it, was meant for a column."""
    steps, reach = law.formula.steps, law.formula.depends_on()
    bases = [reach[step.args[0]] for step in steps if step.kind in ("^", "sqrt", "log", "log2", "log10")]
    dataless = set().union(*(names for names in bases if names.isdisjoint(law.variables)))
    loose = [name for name, is_tangled in zip(law.parameters, tangled, strict=True) if is_tangled]
    said = {spelt_as(name, law.parameters, "free parameter") for name in free}
    if (suspects := [name for name in loose if name in dataless]) and said.isdisjoint(suspects):
        unused = [name for name in table.names if name not in law.columns.values() and table.holds_numbers(name)]
        spare = f"the columns that the law does not use are {', '.join(map(repr, unused[:12]))}"
        raise InputError(
            f"{' or '.join(suspects)} is used as a size, but is no column of {table.source}, and "
            f"{spare if unused else 'the law uses every column of numbers'}: write a column's name in its place, "
            f"or say --free {suspects[-1]} if it is a parameter"
        )


def prediction_warnings(fitted: Fitted, predictions: Sequence[Prediction]) -> Iterator[str]:
    if undefined := [found.at for found in predictions if found.value is None]:
        yield f"The fitted law has no value at {'; '.join(map(show_sizes, undefined[:5]))}."
    ends = [(found.value, *(found.interval or ())) for found in predictions if found.value is not None]
    if fitted.problem.in_logs and any(min(values) <= 0 for values in ends):
        bounds = " ".join(f"--bound {fitted.law.parameters[k]}=0:" for k in fitted.problem.linear) or "bounds"
        yield (
            f"Some fits make {fitted.law.response_name} zero or negative where it is predicted, though every run's "
            f"is positive. If that has no meaning, add {bounds}."
        )


def minima_warning(minima: Sequence[Minimum]) -> Iterator[str]:
    if len(minima) > 1:
        others = "; ".join(f"{show_sizes(other.parameters)} (objective {other.objective:.6g})" for other in minima[1:])
        yield f"Competing minima fit about as well as this one (objective {minima[0].objective:.6g}): {others}."


def group_warning(groups: NDArray[np.intp] | None) -> Iterator[str]:
    if groups is not None and groups.max() + 1 < FEW_GROUPS:
        yield f"With only {groups.max() + 1} groups, the intervals are rough."


def _robust_residuals(problem: Problem, start: Floats, used: NDArray[np.bool_], random: np.random.Generator) -> Floats:
    """Of every run, from a short search on those that are used."""
    point = find_minima(problem.on_rows(used), random, effort=0.3, hints=start[None]).minima.points[:1]
    return np.asarray(np.nan_to_num(problem.residuals(problem.law.values(point))[0], nan=np.inf))


def far_from_law(fitted: Fitted, random: np.random.Generator) -> NDArray[np.bool_]:
    """The runs far from a robust fit, since least squares bends towards a diverged run and so hides it.

    Even a robust fit may spend a parameter on one run at the edge, so the runs of most leverage are tried without.
    """
    problem, found = fitted.problem, fitted.found
    every = np.ones(len(problem.y), dtype=bool)
    if found.spare < 3:
        return ~every
    in_logs = bool(np.all(problem.y > 0))
    unit = 1.0 if in_logs else float(np.median(np.abs(problem.y))) or 1.0
    robust = replace(problem, in_logs=in_logs, delta=1e-3 * unit)
    residuals = np.nan_to_num(robust.residuals(robust.law.values(fitted.point[None]))[0], nan=np.inf)
    pivotal = found.leverage > max(0.3, 0.9 * found.leverage.max())
    with suppress(NoValueError):
        if problem.delta > 0.01 and np.abs(residuals).max() > SMALLEST_GAP * unit / 2:
            residuals = _robust_residuals(robust, fitted.point, every, random)
        if 0 < pivotal.sum() <= found.spare - 3:
            without = _robust_residuals(robust, fitted.point, ~pivotal, random)
            if 3 * robust_scale(without, problem.size) < robust_scale(residuals, problem.size):
                residuals = without
    return far_out(residuals, problem.size, SMALLEST_GAP * unit)
