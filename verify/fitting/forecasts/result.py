"""What a forecast found, as stored in forecast.json."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any, ClassVar

from pydantic import Field

from slopecheck.verify.core.results import Plot, Record
from slopecheck.verify.fitting.result import (
    ESTIMATE_HEADINGS,
    BackTest,
    Optimum,
    Prediction,
    Shown,
    back_test_table,
    percent,
    prediction_table,
    show_group,
)
from slopecheck.verify.report.numbers import significant
from slopecheck.verify.report.sheets import Row, Sheet, SheetTable
from slopecheck.verify.tables.runs import LeftOut

FORECAST_SCHEMA = 1
MISSING = "the table cannot tell"


class RankedForm(Record):
    """`error` is the form's mean error of log y in the back-tests, and `values` its own answer to each prediction."""

    name: str
    formula: str
    error: float | None
    weight: float
    values: tuple[float | None, ...]
    group: dict[str, str] = Field(default_factory=dict)

    def row(self) -> Row:
        last = significant(self.values[-1], 4) if self.values else ""
        return self.name, percent(self.error) or "none", f"{100 * self.weight:.0f}%", last, self.formula


class Forecast(Shown):
    """`forms` are ranked, best first. An interval is None where the table cannot bear the question."""

    file_name: ClassVar[str] = "forecast"

    schema_version: int = Field(default=FORECAST_SCHEMA, alias="schema")
    y: str
    x: tuple[str, ...]
    predictions: tuple[Prediction, ...]
    optima: tuple[Optimum, ...]
    forms: tuple[RankedForm, ...]
    back_tests: tuple[BackTest, ...]
    warnings: tuple[str, ...]
    source: str
    rows_used: int
    left_out: tuple[LeftOut, ...]
    outliers: tuple[int, ...]
    seed: int
    plots: tuple[Plot, ...] = Field(default=(), exclude=True, repr=False)

    def _sheet(self) -> Sheet:
        left_out = f", {len(self.left_out)} left out" if self.left_out else ""
        facts = [
            ("forecast", f"{self.y} from {' and '.join(self.x)}; seed {self.seed}"),
            ("data", f"{self.rows_used} rows of {self.source}{left_out}"),
        ]
        tables = prediction_table(_by_group(self.predictions), MISSING)
        if self.optima:
            tables.append(SheetTable(ESTIMATE_HEADINGS, "lrl", [best.section(self.y, MISSING) for best in self.optima]))
        headings = ("form", "back-test error", "weight", "last prediction" * bool(self.predictions), "formula")
        ranking = [(title, [form.row() for form in forms]) for title, forms in _by_group(self.forms)]
        tables += [SheetTable(headings, "lrrrl", ranking), *back_test_table(self.back_tests, in_logs=True)]
        return Sheet("Forecast", facts, tables, self.warnings, self.plots)


def _by_group(records: Iterable[Any]) -> list[tuple[str, list[Any]]]:
    return [(title, list(members)) for title, members in groupby(records, lambda record: show_group(record.group))]
