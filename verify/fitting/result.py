"""What a fit found, as stored in fit.json."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import Field

from slopecheck.verify.core.results import Plot, Record
from slopecheck.verify.report.html import sheet_html
from slopecheck.verify.report.numbers import each_rounded, significant
from slopecheck.verify.report.sheets import Row, Sheet, SheetTable
from slopecheck.verify.report.writer import write_sheet
from slopecheck.verify.tables.runs import LeftOut

FIT_SCHEMA = 1
OBJECTIVES = {
    "log-huber": "summed Huber loss of the log residuals",
    "log": "sum of squared log residuals",
    "plain": "sum of squared residuals",
}


def show_sizes(at: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:.5g}" for name, value in at.items())


class Estimate(Record):
    """A value and its 99% interval, which is None if the data does not bound it."""

    value: float
    interval: tuple[float, float] | None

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


class Prediction(Estimate):
    """`interval` is for the law's value at `at`, and `run_interval` for one new run there, with its scatter."""

    at: dict[str, float]
    run_interval: tuple[float, float] | None

    def section(self, response: str, missing: str) -> tuple[str, list[Row]]:
        run = Estimate(value=self.value, interval=self.run_interval)
        return f"At {show_sizes(self.at)}", [self.row(response, missing), run.row("one new run", missing)]


class Optimum(Record):
    """The sizes at which the law is lowest for a budget. A size's exponent is d log size / d log budget."""

    budget: float
    cost: str
    sizes: dict[str, Estimate]
    exponents: dict[str, Estimate]
    lowest: Estimate

    def section(self, response: str, missing: str) -> tuple[str, list[Row]]:
        sizes = [size.row(f"{name}*", missing) for name, size in self.sizes.items()]
        growth = [power.row(f"exponent of {name}*", missing) for name, power in self.exponents.items()]
        return f"Best for {self.cost} = {self.budget:g}", [*sizes, self.lowest.row(response, missing), *growth]


class LawFit(Record):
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
    plots: tuple[Plot, ...] = Field(default=(), exclude=True, repr=False)

    def __str__(self) -> str:
        return str(self._sheet())

    def _repr_html_(self) -> str:
        return sheet_html(self._sheet())

    def write(self, folder: str | Path) -> None:
        """Write fit.json, the LaTeX table fit.tex, fit.html and the figures."""
        write_sheet(self._sheet(), self.model_dump_json(indent=2), Path(folder), "fit")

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
        missing = "none" if self.interval_method == "none" else "not fixed by the data"
        rows = [parameter.row(name, missing) for name, parameter in self.parameters.items()]
        sections = [("", rows + [(name, significant(value), "held fixed") for name, value in self.fixed.items()])]
        sections += [found.section(self.response, missing) for found in self.predictions]
        sections += [best.section(self.response, missing) for best in self.optima]
        table = SheetTable(("", "estimate", "99% interval"), "lrl", sections)
        return Sheet("Fitted law", facts, [table], self.warnings, self.plots)
