"""Fit any law to a table of runs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.fitting import diagnosis
from slopecheck.verify.fitting.adequacy import splitting_columns
from slopecheck.verify.fitting.bootstrap import bootstrap
from slopecheck.verify.fitting.fitted import Fitted
from slopecheck.verify.fitting.frontier import no_optimum, optimum, read_budgets, read_cost
from slopecheck.verify.fitting.law import names_in, read_law
from slopecheck.verify.fitting.outliers import describe_outliers
from slopecheck.verify.fitting.outlook import Outlook
from slopecheck.verify.fitting.plots import fit_plots
from slopecheck.verify.fitting.result import LawFit, Objective, Prediction
from slopecheck.verify.fitting.sensitivity import sensitivity
from slopecheck.verify.fitting.setup import make_problem, read_sizes, require_seed, usable_runs
from slopecheck.verify.fitting.signs import minimum_at, search_signs
from slopecheck.verify.fitting.targets import read_targets
from slopecheck.verify.stats.judgement import finite_number
from slopecheck.verify.tables.selection import Where, select
from slopecheck.verify.tables.table import Table, as_table

RESAMPLES = range(400, 20_001)  # under 200 a bootstrap, no resample lies beyond the interval's ends


@dataclass(frozen=True)
class Options:
    """Those of `fit_law`."""

    objective: str = "log-huber"
    delta: float = 1e-3
    fixed: Mapping[str, Any] | None = None
    bounds: Mapping[str, Any] | None = None
    free: Collection[str] = ()
    groups: str | None = None
    predict: Any = ()
    budgets: Iterable[Any] = ()
    cost: str | None = None
    given: Mapping[str, Any] | None = None
    resamples: int = 2000
    seed: int = 0

    def for_each(self, laws: Sequence[str]) -> dict[str, "Options"]:
        """For each law, without the names that only the others have. One that none has is left to be refused."""
        names = {law: names_in(law) for law in laws}
        anywhere = set().union(*names.values())

        def own(given: Any, law: str) -> dict[str, Any]:
            pairs = given.items() if isinstance(given, Mapping) else dict.fromkeys(given or ()).items()
            return {key: value for key, value in pairs if canonical_name(key.strip("`")) not in anywhere - names[law]}

        fields = ("fixed", "bounds", "free", "given")
        changes: dict[str, Any] = {law: {field: own(getattr(self, field), law) for field in fields} for law in laws}
        for law in laws:
            changes[law]["predict"] = [own(at, law) if isinstance(at, Mapping) else at for at in self.predict]
        return {law: replace(self, **changes[law]) for law in laws}


def fit_law(
    data: Any,
    law: str,
    *,
    objective: str = "log-huber",
    delta: float = 1e-3,
    where: Where | None = None,
    fixed: Mapping[str, Any] | None = None,
    bounds: Mapping[str, Any] | None = None,
    free: Collection[str] = (),
    groups: str | None = None,
    predict: Any = (),
    budgets: Iterable[Any] = (),
    cost: str | None = None,
    given: Mapping[str, Any] | None = None,
    resamples: int = 2000,
    seed: int = 0,
) -> LawFit:
    """Fit `law`, such as "loss = E + A/N^alpha", with no starting values. Names that are not columns are fitted.

    data:      a path or several, a table, a dictionary of columns or a data frame.
    objective: "log-huber" (Huber's loss of the log residuals, at `delta`), "log" or "plain" (least squares).
    where:     conditions such as "N < 1e9", or the value or list of values that a row must have in each column.
    fixed, bounds, free: parameters' values; their (low, high); names that are parameters though a column has them.
    groups:    a column whose label is shared by rows that are not independent, such as checkpoints of one run.
    predict:   sizes at which to predict, such as [{"N": 7e10, "D": 1.4e12}], or a table of them.
    budgets:   values of `cost`, by default 6*N*D, at which to find the best sizes.
    given:     sizes that hold for every prediction and budget.
    resamples: the size of the bootstrap, or 0 for no intervals.

    >>> runs = {"N": [1e6, 1e7, 1e8, 1e9, 1e10], "loss": [1.7 + 400 / 10 ** (0.34 * k) for k in range(6, 11)]}
    >>> round(fit_law(runs, "loss = E + A/N^alpha").parameters["alpha"].value, 6)
    0.34
    """
    options = Options(objective, delta, fixed, bounds, free, groups, predict, budgets, cost, given, resamples, seed)
    return fit_group(select(as_table(data), where or ()), law, options, {})[0]


def fit_group(
    table: Table, text: str, options: Options, group: Mapping[str, str], fewest: int | None = None
) -> tuple[LawFit, Fitted]:
    """One law on one group's rows. With `fewest`, it is back-tested on at least so many, whatever is predicted."""
    _check_counts(options.resamples, options.seed)
    fixed = {name: finite_number(value, name) for name, value in (options.fixed or {}).items()}
    law = read_law(text, table, fixed, options.free)
    shared = read_sizes(options.given or {}, law)
    targets = read_targets(options.predict, law, shared, group)
    spending = read_budgets(options.budgets, options.cost)
    cost = read_cost(options.cost, law.variables, shared) if spending else None
    runs = usable_runs(table, law, options.objective, options.groups)
    problem = make_problem(runs, law, options.objective, options.delta, options.bounds or {})
    searching, resampling, screening, predicting, testing = np.random.default_rng(options.seed).spawn(5)

    # The matrices are small, so threads would only wait for each other.
    with threadpool_limits(1), np.errstate(all="ignore"):
        signed = search_signs(problem, law, runs, searching)
        problem, search = signed.problem, signed.search
        points = np.array(
            [p for k, p in enumerate(search.minima.points) if not (k and sensitivity(problem, p).adrift.any())]
        )
        found = sensitivity(problem, points[0])
        diagnosis.require_sizes_in_table(law, found.tangled, table, options.free)
        draws = bootstrap(problem, points, found, runs.groups, options.resamples, resampling)
        fitted = Fitted(law, problem, points[0], found, draws)
        parameters = {name: fitted.parameter(index) for index, name in enumerate(law.parameters)}
        minima = [minimum_at(problem, law, point) for point in points]
        far = diagnosis.far_from_law(fitted, screening)
        optima = {budget: optimum(fitted, cost, budget) for budget in spending if cost}
        chosen = [{**shared, **best.at} for best in optima.values() if best]
        outlook = Outlook.of(fitted, [*targets.places, *chosen], runs.groups, fewest, testing)
        predictions = [outlook.widened(fitted.predict(at, predicting)) for at in targets.places]
        used = {*law.columns.values(), *group, *filter(None, [options.groups and table.column_name(options.groups)])}
        warnings = [
            *runs.warnings,
            *law.notes,
            *targets.notes,
            *describe_outliers(runs, far, law.response_name, "the law"),
            *["The search had not converged when it stopped: the law may have no minimum. Give bounds."]
            * (not search.minima.converged[0]),
            *signed.notes,
            *diagnosis.minima_warning(minima),
            *diagnosis.parameter_warnings(fitted, parameters, search.twins),
            *diagnosis.group_warning(runs.groups),
            *splitting_columns(runs, found.residuals, used, list(problem.columns.values())),
            *outlook.warnings(),
            *diagnosis.prediction_warnings(fitted, predictions),
            *(no_optimum(budget) for budget, best in optima.items() if best is None),
        ]
        result = LawFit(
            law=text,
            response=law.response_name,
            group=dict(group),
            parameters=parameters,
            objective=Objective(
                name=options.objective, value=minima[0].objective, delta=options.delta if problem.is_robust else None
            ),
            warnings=tuple(dict.fromkeys(filter(None, warnings))),
            minima=tuple(minima),
            form_test=outlook.form,
            back_tests=outlook.backtests.tests if outlook.backtests else (),
            predictions=tuple(map(Prediction.against, predictions, targets.measured)),
            optima=tuple(filter(None, optima.values())),
            fixed=dict(law.fixed),
            columns=dict(law.columns),
            source=runs.source,
            rows_used=len(runs.rows),
            left_out=runs.left_out,
            outliers=runs.numbered(far),
            interval_method=draws.method,
            seed=options.seed,
            plots=fit_plots(fitted, far),
        )
    return result, fitted


def _check_counts(resamples: int, seed: int) -> None:
    if resamples != 0 and resamples not in RESAMPLES:
        raise InputError(f"resamples is {resamples!r}: give {RESAMPLES[0]} to {RESAMPLES[-1]}, or 0 for no intervals")
    require_seed(seed)
