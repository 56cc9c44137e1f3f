"""What a fit found, as stored in fit.json."""

from pathlib import Path

from pydantic import Field

from slopecheck.verify.core.results import Plot, Record
from slopecheck.verify.tables.runs import LeftOut

FIT_SCHEMA = 1


class Estimate(Record):
    """A value and its 99% interval, which is None if the data does not bound it."""

    value: float
    interval: tuple[float, float] | None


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


class Optimum(Record):
    """The sizes at which the law is lowest for a budget. A size's exponent is d log size / d log budget."""

    budget: float
    cost: str
    sizes: dict[str, Estimate]
    exponents: dict[str, Estimate]
    lowest: Estimate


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
        from slopecheck.verify.fitting.output import fit_text

        return fit_text(self)

    def _repr_html_(self) -> str:
        from slopecheck.verify.fitting.output import fit_html

        return fit_html(self)

    def write(self, folder: str | Path) -> None:
        """Write fit.json, the LaTeX table fit.tex, fit.html and the figures."""
        from slopecheck.verify.fitting.output import write_fit

        write_fit(self, Path(folder))
