"""Forecast larger runs from a table, with no law given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.fitting.adequacy import splitting_columns
from slopecheck.verify.fitting.extrapolation import smaller_runs, thinned
from slopecheck.verify.fitting.forecasts import answers
from slopecheck.verify.fitting.forecasts.ensemble import Ensemble
from slopecheck.verify.fitting.forecasts.forms import RESAMPLES, Form, Sample, fit_form, own_form, usual_forms
from slopecheck.verify.fitting.forecasts.plots import Outcome, forecast_plots
from slopecheck.verify.fitting.forecasts.result import Forecast, RankedForm
from slopecheck.verify.fitting.frontier import Cost, read_budgets, read_cost
from slopecheck.verify.fitting.groups import each_group, merged_warnings
from slopecheck.verify.fitting.law import MOST_LAWS, Law, read_law
from slopecheck.verify.fitting.outliers import describe_outliers
from slopecheck.verify.fitting.result import BackTest, Prediction, show_group
from slopecheck.verify.fitting.setup import require_seed
from slopecheck.verify.fitting.targets import read_targets, requests
from slopecheck.verify.tables.program import Instruction, Program
from slopecheck.verify.tables.runs import Runs, select_runs
from slopecheck.verify.tables.selection import Where, listed, select
from slopecheck.verify.tables.table import Table, as_table

MOST_WARNED = 3
RANGE = 1e100


@dataclass(frozen=True)
class _Question:
    """`frame` is a law with no formula to speak of: it names y and the sizes."""

    frame: Law
    own: Sequence[Form]
    groups: str | None
    predict: Any
    budgets: Sequence[float]
    cost: Cost | None
    seed: int


def forecast(
    data: Any,
    y: str,
    x: str | Sequence[str],
    *,
    predict: Any = (),
    budgets: Iterable[Any] = (),
    cost: str | None = None,
    laws: str | Iterable[str] = (),
    where: Where | None = None,
    by: str | Iterable[str] = (),
    groups: str | None = None,
    seed: int = 0,
) -> Forecast:
    """Forecast the column `y` from one or two columns of sizes, `x`, with a 99% interval for one new run.

    predict: sizes, such as [{"N": 7e10, "D": 1.4e12}], or a table of them. A table that has `y` is scored.
    budgets: values of `cost`, by default 6 times the product of the two sizes, at which to find the best sizes.
    laws:    forms of your own, such as "loss = E + A/log(N)", to be ranked with the usual ones.
    by:      columns whose labels each get a forecast of their own. The other options are those of `fit_law`.

    >>> runs = {"N": [10.0**k for k in range(1, 10)], "loss": [2 + 10 ** (-k / 4) for k in range(1, 10)]}
    >>> round(forecast(runs, y="loss", x="N", predict=[{"N": 1e12}]).predictions[0].value, 3)
    2.001
    """
    require_seed(seed)
    table = select(as_table(data), where or ())
    frame = _frame(table, y, listed(x))
    spending = read_budgets(budgets, cost)
    if spending and len(frame.variables) < 2:
        raise InputError("a budget is shared between two sizes, and one is given: add the other, as in --x N --x D")
    product = "*".join(["6", *(name if name.isidentifier() else f"`{name}`" for name in frame.variables)])
    costing = read_cost(cost or product, frame.variables, {}) if spending else None
    question = _Question(
        frame, _own_forms(listed(laws), frame, table), groups, requests(predict), spending, costing, seed
    )
    with threadpool_limits(1), np.errstate(all="ignore"):
        parts, warnings = each_group(table, by, lambda rows, group: _forecast_group(rows, group, question))
        plots = forecast_plots([outcome for _, outcome in parts], y)
    joined: dict[str, Any] = {
        name: tuple(item for part, _ in parts for item in getattr(part, name))
        for name in ("predictions", "optima", "forms", "back_tests", "left_out", "outliers")
    }
    warnings += merged_warnings([(outcome[0], part.warnings) for part, outcome in parts])
    total = sum(part.rows_used for part, _ in parts)
    return parts[0][0].model_copy(update=joined | {"warnings": tuple(warnings), "rows_used": total, "plots": plots})


def _frame(table: Table, y: str, x: Sequence[str]) -> Law:
    names = [name.strip() for text in x for name in ([text] if table.matches(text) else text.split(","))]
    if not 1 <= len(names) <= 2:
        raise InputError(f"{len(names)} sizes are given: name one or two, and use `slopecheck fit` for more")
    columns = {name: table.column_name(name) for name in (*names, y)}
    if len(set(columns.values())) <= len(names):
        raise InputError(f"one column is named twice among {', '.join([*names, y])}: give each its own")
    sizes = Program(tuple(Instruction("column", name=name) for name in names))
    return Law("", y, Program((Instruction("column", name=y),)), sizes, columns, {}, ())


def _own_forms(texts: Sequence[str], frame: Law, table: Table) -> list[Form]:
    if len(texts) > MOST_LAWS:
        raise InputError(f"{len(texts)} laws are given: give at most {MOST_LAWS}")
    y, sizes = frame.columns[frame.response_name], {frame.columns[name]: name for name in frame.variables}
    # Only the sizes are data, so that another column cannot capture a parameter.
    known = as_table({name: [1.0] for name in (*sizes, y)})
    forms = []
    for number, text in enumerate(texts, start=1):
        law = read_law(text if "=" in text.partition(";")[0] else f"`{y}` = {text}", known, {})
        if (
            len(law.response.steps) > 1
            or law.columns[law.response_name] != y
            or y in map(law.columns.get, law.variables)
        ):
            raise InputError(f"the law {text!r:.60} does not give {y} from the sizes: write it like '{y} = E + A/N^a'")
        if other := [name for name in law.parameters if name in table.names and len(name) > 1]:
            raise InputError(f"the law {text!r:.60} uses the column {other[0]}, which is no size: use `slopecheck fit`")
        forms.append(own_form(f"law {number}", law, sizes))
    return forms


def _usable_runs(table: Table, frame: Law, groups: str | None) -> Runs:
    runs = select_runs(table, frame.columns.values(), (), groups)
    runs = replace(runs, values={name: runs.values[column] for name, column in frame.columns.items()})
    for name in frame.columns:
        runs = runs.without(runs.values[name] <= 0, f"{name} ≤ 0, which has no logarithm")
        extreme = (runs.values[name] > RANGE) | (runs.values[name] < 1 / RANGE)
        runs = runs.without(extreme, f"{name} is over {RANGE:g} or under {1 / RANGE:g}")
    distinct = len(np.unique([runs.values[name] for name in frame.variables], axis=1).T)
    if distinct < (fewest := 1 + 2 * len(frame.variables)):
        raise InputError(
            f"runs at {distinct} different sizes cannot bear a forecast: give {fewest} or more, and for an interval "
            f"twice that. {' '.join(runs.warnings)}".strip()
        )
    return runs.in_order()


def _sample(runs: Runs, frame: Law, random: np.random.Generator) -> tuple[Sample, Runs]:
    """The runs that are fitted, which of a long log are only some."""
    scale = sum(np.log(runs.values[name]) for name in frame.variables)
    rows = thinned(np.asarray(scale), random)
    values = {name: column[rows] for name, column in runs.values.items()}
    runs, scale = replace(runs, rows=runs.rows[rows], values=values), np.asarray(scale)[rows]
    sizes = {name: values[name] for name in frame.variables}
    first = np.unique(list(sizes.values()), axis=1, return_index=True)[1]
    masks = smaller_runs(scale[first], 2 + 2 * len(sizes))
    masks = masks if len(masks) > 1 else smaller_runs(scale[first], 1 + 2 * len(sizes))
    units = np.arange(len(scale)) if runs.groups is None else runs.groups[rows]
    resampled = random.exponential(size=(RESAMPLES, units.max() + 1))[:, units]
    cuts = [scale <= scale[first][mask].max() for mask in masks]
    return Sample(sizes, values[frame.response_name], scale, cuts, resampled), runs


def _forecast_group(table: Table, group: Mapping[str, str], question: _Question) -> tuple[Forecast, Outcome]:
    frame, label = question.frame, {"group": dict(group)}
    targets = read_targets(question.predict, frame, {}, group)
    if unfit := [(name, size) for at in targets.places for name, size in at.items() if size <= 0]:
        raise InputError(f"a prediction has {unfit[0][0]} = {unfit[0][1]:g}: give positive sizes")
    every = _usable_runs(table, frame, question.groups)
    random = np.random.default_rng(question.seed)
    sample, runs = _sample(every, frame, random)
    distinct = len(np.unique(list(sample.sizes.values()), axis=1).T)
    usual = usual_forms(sample.sizes, sample.y)
    most = max(distinct - 2, min(form.size for form in usual))
    forms = [form for form in (*usual, *question.own) if form.size <= most]
    fits = [
        fit for form, own in zip(forms, random.spawn(len(forms)), strict=True) if (fit := fit_form(form, sample, own))
    ]
    if not fits:
        raise InputError(f"no form has a value on the runs of {runs.source}: check the sizes and {frame.response_name}")
    ensemble = Ensemble(fits, sample)
    predicted = answers.predictions(ensemble, targets.places)
    optima = [answers.optimum(ensemble, question.cost, budget) for budget in question.budgets if question.cost]
    predictions = [found.against(measured) for (found, _), measured in zip(predicted, targets.measured, strict=True)]
    doubts = list(dict.fromkeys(filter(None, (warning for _, warning in predicted))))
    used = {*frame.columns.values(), *group, *filter(None, [question.groups and table.column_name(question.groups)])}
    unused = [form.name for form in question.own if form not in [fit.form for fit in fits]]
    warnings = [
        *runs.warnings,
        *targets.notes,
        *describe_outliers(runs, ensemble.far, frame.response_name, "the forms"),
        f"Fitted {len(runs.rows)} of the {len(every.rows):,} rows, spread over their range."
        * (len(runs.rows) < len(every.rows)),
        *(f"Left out {name}: it has too many parameters for the runs, or no positive value." for name in unused),
        "The table cannot bear an interval: it has too few sizes for a back-test. Add runs." * (not sample.masks),
        "Only one back-test was possible, so the interval is rough. Add runs." * (len(sample.masks) == 1),
        *splitting_columns(runs, ensemble.weights @ ensemble.residuals[:, -1], used, list(sample.sizes.values())),
        *doubts[:MOST_WARNED],
        f"{len(doubts) - MOST_WARNED} more predictions have such warnings." * (len(doubts) > MOST_WARNED),
        *(warning for _, notes in optima for warning in notes),
    ]
    along = "*".join(sample.sizes)
    tests = [BackTest.of(along, mask, *test) for mask, test in zip(sample.masks, ensemble.back_tests, strict=True)]
    result = Forecast(
        y=frame.response_name,
        x=frame.variables,
        predictions=tuple(found.model_copy(update=label) for found in predictions),
        optima=tuple(best.model_copy(update=label) for best, _ in optima if best),
        forms=tuple(form.model_copy(update=label) for form in _ranking(ensemble, targets.places)),
        back_tests=tuple(test.model_copy(update=label) for test in tests),
        warnings=tuple(dict.fromkeys(filter(None, warnings))),
        source=runs.source,
        rows_used=len(runs.rows),
        left_out=runs.left_out,
        outliers=runs.numbered(ensemble.far),
        seed=question.seed,
    )
    best = [
        Prediction(at=o.at, value=o.lowest.value, interval=None, run_interval=o.lowest.interval) for o in result.optima
    ]
    return result, (show_group(group), ensemble, [*predictions, *best])


def _ranking(ensemble: Ensemble, places: Sequence[Mapping[str, float]]) -> list[RankedForm]:
    columns = {name: np.array([at[name] for at in places]) for name in ensemble.sample.sizes}
    values = np.exp(ensemble.logs(columns)[:, ensemble.whole]) if places else np.empty((len(ensemble.fits), 0))
    return [
        RankedForm(
            name=ensemble.fits[k].form.name,
            formula=ensemble.fits[k].form.formula,
            error=ensemble.errors[k] if ensemble.sample.masks else None,
            weight=ensemble.weights[k],
            values=tuple(value if np.isfinite(value) else None for value in values[k].tolist()),
        )
        for k in np.argsort(ensemble.errors, kind="stable")
    ]
