"""What a fit found, as stored in fit.json."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Any, ClassVar

from pydantic import Field

from slopecheck.verify.core.results import Plot, Record
from slopecheck.verify.report.html import sheet_html
from slopecheck.verify.report.numbers import each_rounded, significant
from slopecheck.verify.report.sheets import Row, Sheet, SheetTable
from slopecheck.verify.report.writer import write_sheet
from slopecheck.verify.stats.judgement import Interval
from slopecheck.verify.tables.runs import LeftOut

FIT_SCHEMA = 1
MOST_SECTIONS = 4  # more predictions than this get a line each
ESTIMATE_HEADINGS = ("", "estimate", "99% interval")
OBJECTIVES = {
    "log-huber": "summed Huber loss of the log residuals",
    "log": "sum of squared log residuals",
    "plain": "sum of squared residuals",
}


def show_sizes(at: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:.5g}" for name, value in at.items())


def show_group(group: Mapping[str, str]) -> str:
    return ", ".join(f"{name} = {label}" for name, label in group.items())


def percent(share: float | None, sign: str = "") -> str:
    if share is None:
        return ""
    return sign * (share > 0) + (f"{100 * share:.2f}" if abs(share) < 10 else significant(100 * share, 3)) + "%"


class Estimate(Record):
    """A value and its 99% interval, which is None if the data does not bound it."""

    value: float
    interval: Interval | None

    def row(self, name: str, missing: str) -> Row:
        shown = each_rounded(self.value, self.interval, 4)
        return name, shown.estimate, shown.interval or missing


class Parameter(Estimate):
    standard_error: float | None = None
    at_bound: bool = False


class Objective(Record):
    """`value` is the summed Huber loss for log-huber, and the sum of squares otherwise."""

    name: str
    value: float
    delta: float | None = None


class Minimum(Record):
    objective: float
    parameters: dict[str, float]


class Prediction(Record):
    """`interval` is for the law's value at `at`, and `run_interval` for one new run there, with its scatter.

    `value` is None where the law has none. If the run was `measured`, `error` is value/measured − 1, and `held` says
    whether `run_interval` holds it.
    """

    value: float | None
    interval: Interval | None
    at: dict[str, float]
    run_interval: Interval | None
    measured: float | None = None
    error: float | None = None
    held: bool | None = None
    group: dict[str, str] = Field(default_factory=dict)

    def against(self, measured: float | None) -> "Prediction":
        if measured is None:
            return self
        error = self.value / measured - 1 if self.value is not None and measured else None
        held = self.run_interval and self.run_interval[0] <= measured <= self.run_interval[1]
        return self.model_copy(update={"measured": measured, "error": error, "held": held})

    def shown(self, interval: Interval | None, missing: str) -> tuple[str, str]:
        if self.value is None:
            return "none", ""
        rounded = each_rounded(self.value, interval, 4)
        return rounded.estimate, rounded.interval or missing

    def section(self, response: str, missing: str) -> tuple[str, list[Row]]:
        rows = [(response, self.interval), ("one new run", self.run_interval)]
        return f"At {show_sizes(self.at)}", [(name, *self.shown(interval, missing)) for name, interval in rows]


def prediction_table(labelled: Sequence[tuple[str, Sequence[Prediction]]], missing: str) -> list[SheetTable]:
    """One line a prediction, in titled sections, with the outcome where it is known."""
    every = [found for _, predictions in labelled for found in predictions]
    names = list(dict.fromkeys(name for found in every for name in found.at))
    known = [found for found in every if found.error is not None]

    def row(found: Prediction) -> Row:
        sizes = [significant(found.at.get(name), 4) for name in names]
        held = {True: "yes", False: "no", None: ""}[found.held]
        outcome = significant(found.measured, 5), percent(found.error, "+"), held
        return *sizes, *found.shown(found.run_interval, missing), *outcome * bool(known)

    headings = (*names, "predicted", "99% interval of one new run", *["measured", "error", "held"] * bool(known))
    sections = [(title, list(map(row, predictions))) for title, predictions in labelled if predictions]
    if len(known) > 1:
        typical = percent(median(abs(found.error or 0) for found in known))
        sections.append(
            (f"Held {sum(bool(found.held) for found in known)} of {len(known)}; median error {typical}", [])
        )
    return [SheetTable(headings, "r" * len(names) + "rl" + "rrl" * bool(known), sections)] * bool(every)


class FormTest(Record):
    """The test of the residuals. `misfit` is the size of the smooth pattern in them, in their own units."""

    p_value: float
    misfit: float
    passed: bool


class BackTest(Record):
    """A fit to the runs that are smaller in `along`, and its residuals on the rest, up to `reach` times beyond."""

    along: str
    fitted: int
    predicted: int
    reach: float
    mean_error: float
    bias: float
    group: dict[str, str] = Field(default_factory=dict)

    @staticmethod
    def of(along: str, fitted: Any, distances: Any, errors: Any) -> "BackTest":
        sizes = {"reach": math.exp(min(distances.max(), 700)), "mean_error": abs(errors).mean(), "bias": errors.mean()}
        return BackTest(along=along, fitted=int(fitted.sum()), predicted=len(errors), **sizes)


def back_test_table(tests: Sequence[BackTest], in_logs: bool) -> list[SheetTable]:
    def shown(size: float, sign: str = "") -> str:
        return percent(size, sign) if in_logs else significant(size, 2)

    def row(test: BackTest) -> Row:
        errors = shown(test.mean_error), shown(test.bias, "+")
        return str(test.fitted), str(test.predicted), significant(test.reach, 3), *errors

    titled = groupby(
        tests, lambda test: ", ".join(filter(None, [f"Back-tests along {test.along}", show_group(test.group)]))
    )
    headings = ("runs fitted", "predicted", "times beyond", "mean error", "bias")
    return [SheetTable(headings, "rrrrr", [(title, list(map(row, each))) for title, each in titled])] * bool(tests)


class Optimum(Record):
    """The sizes at which the law is lowest for a budget. A size's exponent is d log size / d log budget."""

    budget: float
    cost: str
    sizes: dict[str, Estimate]
    exponents: dict[str, Estimate]
    lowest: Estimate
    group: dict[str, str] = Field(default_factory=dict)

    @property
    def at(self) -> dict[str, float]:
        return {name: size.value for name, size in self.sizes.items()}

    def section(self, response: str, missing: str) -> tuple[str, list[Row]]:
        sizes = [size.row(f"{name}*", missing) for name, size in self.sizes.items()]
        growth = [power.row(f"exponent of {name}*", missing) for name, power in self.exponents.items()]
        title = f"Best for {self.cost} = {self.budget:g}" + f", where {show_group(self.group)}" * bool(self.group)
        return title, [*sizes, self.lowest.row(response, missing), *growth]


class Shown(Record):
    """A result that shows itself in a terminal, in a notebook and in a folder of files."""

    file_name: ClassVar[str] = "fit"

    @abstractmethod
    def _sheet(self) -> Sheet:
        """What is shown."""

    def __str__(self) -> str:
        return str(self._sheet())

    def _repr_html_(self) -> str:
        return sheet_html(self._sheet())

    def write(self, folder: str | Path) -> None:
        """Write the JSON, the tables in LaTeX, a web page and the figures."""
        write_sheet(self._sheet(), self.model_dump_json(indent=2), Path(folder), self.file_name)


class LawFit(Shown):
    """A fitted law. `minima` starts with the one in `parameters`, and `warnings` says all that should be checked."""

    schema_version: int = Field(default=FIT_SCHEMA, alias="schema")
    law: str
    response: str
    parameters: dict[str, Parameter]
    objective: Objective
    warnings: tuple[str, ...]
    minima: tuple[Minimum, ...]
    predictions: tuple[Prediction, ...]
    optima: tuple[Optimum, ...]
    fixed: dict[str, float]
    columns: dict[str, str]
    source: str
    rows_used: int
    left_out: tuple[LeftOut, ...]
    outliers: tuple[int, ...]
    interval_method: str
    seed: int
    form_test: FormTest | None = None
    back_tests: tuple[BackTest, ...] = ()
    group: dict[str, str] = Field(default_factory=dict)
    plots: tuple[Plot, ...] = Field(default=(), exclude=True, repr=False)

    @property
    def missing(self) -> str:
        """What stands in place of an interval."""
        return "none" if self.interval_method == "none" else "not fixed by the data"

    def _sheet(self) -> Sheet:
        objective = self.objective
        delta = "" if objective.delta is None else f", delta {objective.delta:g}"
        left_out = f", {len(self.left_out)} left out" if self.left_out else ""
        facts = [
            ("law", self.law),
            ("data", f"{self.rows_used} rows of {self.source}{left_out}; columns {', '.join(self.columns.values())}"),
            ("objective", f"{objective.name} = {objective.value:.7g} ({OBJECTIVES[objective.name]}{delta})"),
            ("intervals", f"{self.interval_method}; seed {self.seed}"),
        ]
        missing = self.missing
        is_long = len(self.predictions) > MOST_SECTIONS or any(found.measured is not None for found in self.predictions)
        rows = [parameter.row(name, missing) for name, parameter in self.parameters.items()]
        sections = [("", rows + [(name, significant(value), "held fixed") for name, value in self.fixed.items()])]
        sections += [found.section(self.response, missing) for found in self.predictions if not is_long]
        sections += [best.section(self.response, missing) for best in self.optima]
        tables = [SheetTable(ESTIMATE_HEADINGS, "lrl", sections)]
        tables += prediction_table([("", self.predictions)], missing) if is_long else []
        tables += back_test_table(self.back_tests, objective.name != "plain")
        return Sheet("Fitted law", facts, tables, self.warnings, self.plots)
