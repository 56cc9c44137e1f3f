"""Fit any law to a table of runs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.fitting import diagnosis
from slopecheck.verify.fitting.bootstrap import bootstrap
from slopecheck.verify.fitting.fitted import Fitted
from slopecheck.verify.fitting.frontier import Cost, optimum, read_cost
from slopecheck.verify.fitting.law import Law, read_law
from slopecheck.verify.fitting.outliers import describe_outliers
from slopecheck.verify.fitting.plots import fit_plots
from slopecheck.verify.fitting.problem import Problem
from slopecheck.verify.fitting.result import LawFit, Minimum, Objective, Optimum, show_sizes
from slopecheck.verify.fitting.search import NoValueError, Search, find_minima, never_defined
from slopecheck.verify.fitting.sensitivity import sensitivity
from slopecheck.verify.fitting.setup import make_problem, read_size, read_sizes, usable_runs
from slopecheck.verify.stats.judgement import finite_number
from slopecheck.verify.tables.runs import Runs
from slopecheck.verify.tables.table import as_table

RESAMPLES = range(400, 20_001)  # under 200 a bootstrap, no resample lies beyond the interval's ends
NEGATIVE_SCALE_GAIN = 1.5  # how much lower the objective must be for a negative scale to be reported as the fit


def fit_law(
    data: Any,
    law: str,
    *,
    objective: str = "log-huber",
    delta: float = 1e-3,
    where: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    bounds: Mapping[str, Any] | None = None,
    free: Collection[str] = (),
    groups: str | None = None,
    predict: Iterable[Mapping[str, Any]] = (),
    budgets: Iterable[Any] = (),
    cost: str | None = None,
    given: Mapping[str, Any] | None = None,
    resamples: int = 2000,
    seed: int = 0,
) -> LawFit:
    """Fit `law`, such as "loss = E + A/N^alpha", with no starting values. Names that are not columns are fitted.

    data:      a path, a table, a dictionary of columns or a data frame.
    objective: "log-huber" (Huber's loss of the log residuals, at `delta`), "log" or "plain" (least squares).
    where:     the value, or list of values, that a row must have in each of these columns.
    fixed, bounds, free: parameters' values; their (low, high); names that are parameters though a column has them.
    groups:    a column whose label is shared by rows that are not independent, such as checkpoints of one run.
    predict:   sizes at which to predict, such as [{"N": 7e10, "D": 1.4e12}].
    budgets:   values of `cost`, by default 6*N*D, at which to find the best sizes.
    given:     sizes that hold for every prediction and budget.
    resamples: the size of the bootstrap, or 0 for no intervals.

    >>> runs = {"N": [1e6, 1e7, 1e8, 1e9, 1e10], "loss": [1.7 + 400 / 10 ** (0.34 * k) for k in range(6, 11)]}
    >>> round(fit_law(runs, "loss = E + A/N^alpha").parameters["alpha"].value, 6)
    0.34
    """
    _check_counts(resamples, seed)
    table = as_table(data)
    parsed = read_law(law, table, {name: finite_number(value, name) for name, value in (fixed or {}).items()}, free)
    shared = read_sizes(given or {}, parsed)
    places = [_place(at, shared, parsed) for at in ([predict] if isinstance(predict, Mapping) else predict)]
    spending, costing = _read_budgets(budgets, cost, parsed, shared)
    runs = usable_runs(table, parsed, objective, where or {}, groups)
    problem = make_problem(runs, parsed, objective, delta, bounds or {})
    searching, resampling, screening, predicting = np.random.default_rng(seed).spawn(4)

    # The matrices are small, so threads would only wait for each other.
    with threadpool_limits(1), np.errstate(all="ignore"):
        problem, search, sign_notes = _search(problem, parsed, runs, searching)
        points = np.array(
            [p for k, p in enumerate(search.minima.points) if not (k and sensitivity(problem, p).adrift.any())]
        )
        found = sensitivity(problem, points[0])
        draws = bootstrap(problem, points, found, runs.groups, resamples, resampling)
        fitted = Fitted(parsed, problem, points[0], found, draws)
        parameters = {name: fitted.parameter(index) for index, name in enumerate(parsed.parameters)}
        minima = [_minimum(problem, parsed, point) for point in points]
        far = diagnosis.far_from_law(fitted, screening)
        predictions = tuple(fitted.predict(at, predicting) for at in places)
        optima, budget_notes = _optima(fitted, costing, spending)
        warnings = [
            *runs.warnings,
            *parsed.notes,
            *describe_outliers(runs, far, parsed.response_name, "the law"),
            *["The search had not converged when it stopped: the law may have no minimum. Give bounds."]
            * (not search.minima.converged[0]),
            *sign_notes,
            *diagnosis.minima_warning(minima),
            *diagnosis.parameter_warnings(fitted, parameters, search.twins),
            *diagnosis.group_warning(runs.groups),
            *map(fitted.beyond_the_data, places),
            *budget_notes,
        ]
        return LawFit(
            law=law,
            response=parsed.response_name,
            parameters=parameters,
            objective=Objective(name=objective, value=minima[0].objective, delta=delta if problem.is_robust else None),
            warnings=tuple(dict.fromkeys(filter(None, warnings))),
            minima=tuple(minima),
            predictions=predictions,
            optima=optima,
            fixed=dict(parsed.fixed),
            columns=dict(parsed.columns),
            source=runs.source,
            rows_used=len(runs.rows),
            left_out=runs.left_out,
            outliers=tuple(sorted(runs.rows[far].tolist())),
            interval_method=draws.method,
            seed=seed,
            plots=fit_plots(fitted, far),
        )


def _check_counts(resamples: int, seed: int) -> None:
    if resamples != 0 and resamples not in RESAMPLES:
        raise InputError(f"resamples is {resamples!r}: give {RESAMPLES[0]} to {RESAMPLES[-1]}, or 0 for no intervals")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"the seed is {seed!r}: give a whole number of 0 or more")


def _place(at: Mapping[str, Any], shared: Mapping[str, float], law: Law) -> dict[str, float]:
    sizes = {**shared, **read_sizes(at, law)}
    if missing := [name for name in law.variables if name not in sizes]:
        example = ",".join(f"{name}=…" for name in law.variables)
        raise InputError(f"a prediction has no value of {missing[0]}: give every size, as in --predict {example}")
    return {name: sizes[name] for name in law.variables}


def _read_budgets(
    budgets: Any, cost: str | None, law: Law, shared: Mapping[str, float]
) -> tuple[list[float], Cost | None]:
    listed = budgets if isinstance(budgets, Iterable) and not isinstance(budgets, str) else [budgets]
    spending = [read_size(budget, "a budget") for budget in listed]
    if any(budget <= 0 for budget in spending):
        raise InputError(f"a budget is {min(spending):g}: give a positive one, such as 1e21")
    if cost is not None and not spending:
        raise InputError("a cost is given, but no budget: add one, as in --budget 1e21")
    return spending, read_cost(cost, law, shared) if spending else None


def _minimum(problem: Problem, law: Law, point: Any) -> Minimum:
    cost = float(problem.cost(problem.residuals(problem.law.values(point[None])))[0])
    values = dict(zip(law.parameters, point.tolist(), strict=True))
    return Minimum(objective=cost if problem.is_robust else 2 * cost, parameters=values)


def _search(problem: Problem, law: Law, runs: Runs, random: np.random.Generator) -> tuple[Problem, Search, list[str]]:
    """A parameter that the law divides by is a scale, and its two signs are different laws. The positive one is
    meant, unless the user has bounded it or the negative one fits far better."""
    try:
        search = find_minima(problem, random)
    except NoValueError:
        never, kind = never_defined(problem, random), "positive" if problem.in_logs else "finite"
        place = f"in {runs.listed(never)}" if never.any() else "in all rows at once"
        raise InputError(f"no parameters give the law a {kind} value {place}: check the law, bounds and data") from None
    scales = [k for k in problem.divisors if np.isinf(problem.low[k]) and np.isinf(problem.high[k])]
    negative = [law.parameters[k] for k in scales if search.minima.points[0, k] < 0]
    if not negative:
        return problem, search, []
    positive = replace(problem, low=np.where(np.isin(np.arange(problem.size), scales), 0.0, problem.low))
    try:
        other = find_minima(positive, random)
    except NoValueError:  # the law has no value on that side
        return problem, search, []
    if other.minima.costs[0] > NEGATIVE_SCALE_GAIN * search.minima.costs[0] + problem.floor:
        return problem, search, []
    if other.minima.costs[0] <= (1 + 1e-6) * search.minima.costs[0] + problem.floor:
        return positive, other, []
    lower = _minimum(problem, law, search.minima.points[0])
    note = (
        f"{negative[0]} divides in the law, so it was kept positive. The objective is lower, {lower.objective:.6g}, "
        f"at {show_sizes(lower.parameters)}. If that is meant, add --bound {negative[0]}=:0."
    )
    return positive, other, [note]


def _optima(fitted: Fitted, cost: Cost | None, budgets: Sequence[float]) -> tuple[tuple[Optimum, ...], list[str]]:
    optima, notes = [], []
    for budget in budgets:
        if best := cost and optimum(fitted, cost, budget):
            optima.append(best)
            notes.append(fitted.beyond_the_data({name: size.value for name, size in best.sizes.items()}))
        else:
            notes.append(f"No sizes are best for the budget {budget:g}: the law has no lowest point that spends it.")
    return tuple(optima), notes
