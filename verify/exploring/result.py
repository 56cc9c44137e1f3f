"""What `explore` found, as stored in explore.json."""

import shlex
from typing import ClassVar, Literal

from pydantic import Field

from slopecheck.verify.core.results import Plot, Record
from slopecheck.verify.fitting.result import Shown, show_group
from slopecheck.verify.report.numbers import each_rounded, rounded, significant
from slopecheck.verify.report.sheets import Row, Sheet, SheetTable

EXPLORATION_SCHEMA = 1


class LocalSlope(Record):
    """The slope of log y against log x from one size to the next."""

    x: tuple[float, float]
    slope: float
    interval: tuple[float, float]

    def row(self) -> Row:
        shown = rounded(None, self.slope, self.interval, most=5)
        return *(significant(size) for size in self.x), shown.estimate, shown.interval


class Form(Record):
    """`intervals` hold only if the form is true. `behind` is the chi-square, charges included, that it trails by."""

    name: str
    status: Literal["fits", "excluded"]
    parameters: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    formula: str
    behind: float | None

    def rows(self) -> list[Row]:
        shown = {name: each_rounded(value, self.intervals[name], 3) for name, value in self.parameters.items()}
        return [(name, each.estimate, each.interval) for name, each in shown.items()]


class Suggestion(Record):
    """A claim that the data suggests: `slope` with the options of `check_slope`, for the sizes from `smallest` up."""

    slope: str
    estimate: float
    interval: tuple[float, float]
    correction: str = "unknown"
    log_power: float = 0
    smallest: float | None = None


class Exploration(Shown):
    """`forms` are ranked, best first. `suggestion` is None where the curve does not end in a power law."""

    file_name: ClassVar[str] = "explore"

    schema_version: int = Field(default=EXPLORATION_SCHEMA, alias="schema")
    x: str
    y: str
    source: str
    reading: str
    forms: tuple[Form, ...]
    local_slopes: tuple[LocalSlope, ...]
    suggestion: Suggestion | None
    warnings: tuple[str, ...]
    group: dict[str, str] = Field(default_factory=dict)
    claim_file: str | None = None
    plots: tuple[Plot, ...] = Field(default=(), exclude=True, repr=False)

    def _sheet(self) -> Sheet:
        where = f", where {show_group(self.group)}" * bool(self.group)
        facts = [("explore", f"{self.y} against {self.x}{where}"), ("data", self.source), ("reading", self.reading)]
        if found := self.suggestion:
            shown = rounded(None, found.estimate, found.interval, most=5)
            given = f", if the factor is log({self.x})^{found.log_power:g}" * bool(found.log_power)
            given += f", from {self.x} = {significant(found.smallest)} up" * bool(found.smallest)
            facts.append(("slope", f"{shown.estimate} {shown.interval}{given}"))
        facts += [("claim", shlex.join(["slopecheck", "verify", self.claim_file]))] if self.claim_file else []
        slopes = [("", [each.row() for each in self.local_slopes])]
        ranking: list[Row] = [(each.name, each.status, _behind(each)) for each in self.forms]
        leading = [each for each in self.forms[:2] if each.formula and each.status == "fits"] or self.forms[:1]
        fitted = [(f"{each.name}: y = {each.formula}", each.rows()) for each in leading]
        tables = [
            SheetTable((f"from {self.x}", "to", "local slope", "99% interval"), "rrrl", slopes),
            SheetTable(("form", "status", "chi-square behind"), "llr", [("", ranking)]),
            SheetTable(("parameter", "estimate", "99% interval, if the form is true"), "lrl", fitted),
        ]
        return Sheet("Exploration", facts, tables, self.warnings, self.plots)


def _behind(form: Form) -> str:
    return "too few sizes" if form.behind is None else significant(round(form.behind), 3)
