"""A power law judged on measurements that were made elsewhere and saved in a table."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from slopecheck.verify.checks.plots import power_law_plots
from slopecheck.verify.checks.study import finding_from
from slopecheck.verify.claims.claim import EXPONENT_MUTATIONS, PREFACTOR_MUTATIONS, Check, Data, Settings
from slopecheck.verify.claims.conclusion import as_link, conclude, judge_rivals
from slopecheck.verify.claims.prediction import LeadingTerm, formulas
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Finding, RivalResult
from slopecheck.verify.fitting.outliers import describe_outliers, far_from_trend
from slopecheck.verify.running.sweep import Sweep
from slopecheck.verify.stats.centres.observations import read_observations
from slopecheck.verify.stats.centres.pooling import pool_sizes
from slopecheck.verify.stats.centres.summary import summarise
from slopecheck.verify.stats.judgement import Verdict
from slopecheck.verify.stats.prefactor import check_prefactor
from slopecheck.verify.stats.slope import check_slope
from slopecheck.verify.tables.runs import Runs, select_runs
from slopecheck.verify.tables.selection import Where
from slopecheck.verify.tables.table import as_table

MOST_SIZES_DRAWN = 200


def value_of(expression: Any, settings: Settings) -> float:
    """A number, or a SymPy expression in the claim's parameters."""
    if isinstance(expression, str):
        raise InputError(f"{expression!r:.60} is text: give a number, or a SymPy expression in the parameters")
    return settings.evaluate(expression)


def rivals_of(
    verdict: Verdict, named: Mapping[str, Any], settings: Settings, what: str
) -> tuple[tuple[RivalResult, ...], tuple[RivalResult, ...]]:
    """The verdicts on the rivals that were named, and on values just outside the tolerance."""
    stated = {name: value_of(value, settings) for name, value in named.items()}
    differing = {name: value for name, value in stated.items() if not math.isclose(value, verdict.predicted)}
    return judge_rivals(verdict, differing), judge_rivals(verdict, nearby=what)


@dataclass(frozen=True)
class RecordedSlope:
    """Checks that the column `y` of a table follows prefactor · x^slope · (log x)^log_power.

    `data` is a path, a table, a dictionary of columns or a data frame. `x`, `y`, `errors` and `groups` name columns,
    and `where` picks rows, as in `fit_law`. `slope` is signed. It, `prefactor`, `log_power` and the slopes in `rivals`
    are numbers, or SymPy expressions in the parameters. The other options are those of `check_slope`. Slopes 10% off
    each way are added to the rivals; without `nearby_overrule` they are shown, but leave the verdict as it is.
    """

    data: Any
    x: str
    y: str
    slope: Any
    tolerance: float = 0.05
    absolute: bool = False
    prefactor: Any = None
    prefactor_tolerance: float = 0.1
    errors: str | None = None
    groups: str | None = None
    statistic: str = "mean"
    correction: str | float | Sequence[float] = "unknown"
    log_power: Any = 0
    where: Where = field(default_factory=dict)
    rivals: Mapping[str, Any] = field(default_factory=dict)
    derivation: Sequence[Any] = ()
    notes: Sequence[str] = ()
    nearby_overrule: bool = True

    def sweeps(self) -> Sequence[Sweep]:
        return ()

    def mutants(self, settings: Settings) -> Iterator[tuple[str, Check]]:
        for change, factor in EXPONENT_MUTATIONS.items() if value_of(self.slope, settings) else ():
            yield f"slope {change}", replace(self, slope=factor * self.slope)
        for change, factor in PREFACTOR_MUTATIONS.items() if self.prefactor is not None else ():
            yield f"prefactor {change}", replace(self, prefactor=factor * self.prefactor)

    def runs(self) -> Runs:
        """The rows that are judged, with a note on each that is left out or looks wrong."""
        columns = [self.x, self.y, *filter(None, [self.errors])]
        runs = select_runs(as_table(self.data), columns, self.where, self.groups)
        runs = runs.without(runs.values[self.x] <= 0, f"{self.x} ≤ 0, which has no logarithm")
        if self.errors and (negative := runs.values[self.errors] < 0).any():
            raise InputError(f"{self.errors} is negative in {runs.listed(negative)}: give standard errors")
        runs = runs.without(self._without_logarithm(runs), f"{self.y} ≤ 0, which has no logarithm")
        x, y = runs.values[self.x], runs.values[self.y]
        notes = describe_outliers(runs, far_from_trend(x, y), self.y, "the other runs")
        if (y <= 0).any():
            notes.append(f"{self.y} ≤ 0 in {runs.listed(y <= 0)}. Kept, as the {self.statistic} there is positive.")
        return replace(runs, notes=(*runs.notes, *notes))

    def _without_logarithm(self, runs: Runs) -> Any:
        """A trial may be zero or negative if the centre at its size is not. Leaving it out would bias that centre."""
        x, y = runs.values[self.x], runs.values[self.y]
        if self.statistic == "log-mean" or (y > 0).all():
            return y <= 0
        summary = summarise(x, y, statistic=self.statistic)
        return (y <= 0) & (summary.centre[np.searchsorted(summary.sizes, x)] <= 0)

    def judge(self, data: Data, settings: Settings) -> Finding:
        return self.judge_runs(self.runs(), settings)

    def judge_runs(self, runs: Runs, settings: Settings) -> Finding:
        x, y = runs.values[self.x], runs.values[self.y]
        errors = runs.values[self.errors] if self.errors else None
        stated = self.prefactor is not None
        term = LeadingTerm(
            *(value_of(v, settings) for v in (self.prefactor if stated else 1, self.slope, self.log_power))
        )
        options: dict[str, Any] = {"errors": errors, "groups": runs.groups, "statistic": self.statistic}
        options |= {"correction": self.correction, "log_power": term.log_power}
        verdict = check_slope(x, y, term.exponent, self.tolerance, absolute=self.absolute, **options)
        links = []
        if stated and verdict.status != "refuted":  # a prefactor means nothing beside a wrong exponent
            found = check_prefactor(x, y, term.exponent, term.prefactor, self.prefactor_tolerance, **options)
            links.append(as_link("prefactor", found))
        named, nearby = rivals_of(verdict, self.rivals, settings, "slope")
        seen = read_observations(x, y, errors, None, self.statistic)
        account = f"{len(x)} rows of {runs.source}, at {len(seen.sizes)} sizes."
        if len(seen.sizes) > MOST_SIZES_DRAWN:
            seen = pool_sizes(seen)
            account += f" The plots pool them in {len(seen.sizes)} bins, as the fit does."
        summary = summarise(seen.sizes[seen.size_index], seen.y, errors=seen.errors, statistic=self.statistic)
        if verdict.straight_line is not None and math.isfinite(verdict.straight_line):
            account += f" A straight line through them has the slope {verdict.straight_line:.4g}."
        with np.errstate(over="ignore"):  # what overflows is not drawn
            plots = power_law_plots(summary, term, None, self.x, self.y, anchored=not stated)
        finding = finding_from(
            verdict,
            quantity=f"slope of {self.y} against {self.x}",
            links=links,
            rivals=named + nearby * self.nearby_overrule,
            derivation=formulas(self.derivation),
            plots=plots,
            notes=(*self.notes, account, *runs.warnings, *verdict.notes),
        )
        return conclude(finding).model_copy(update={"rivals": named + nearby})
