"""Several fits side by side: several laws for one table, one law for each group of its rows, or both."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Plot
from slopecheck.verify.fitting.fit import Options, fit_group
from slopecheck.verify.fitting.frontier import read_budgets
from slopecheck.verify.fitting.groups import each_group, merged_warnings
from slopecheck.verify.fitting.law import MOST_LAWS, read_law
from slopecheck.verify.fitting.plots import comparison_plots
from slopecheck.verify.fitting.result import (
    ESTIMATE_HEADINGS,
    FIT_SCHEMA,
    LawFit,
    Shown,
    percent,
    prediction_table,
    show_group,
)
from slopecheck.verify.fitting.targets import requests
from slopecheck.verify.report.numbers import significant
from slopecheck.verify.report.sheets import Row, Sheet, SheetTable
from slopecheck.verify.tables.selection import Where, listed, select
from slopecheck.verify.tables.table import Table, as_table


class LawFits(Shown):
    """`fits` go group by group, and within a group from the law with the least back-test error."""

    schema_version: int = Field(default=FIT_SCHEMA, alias="schema")
    laws: tuple[str, ...]
    fits: tuple[LawFit, ...]
    warnings: tuple[str, ...]
    plots: tuple[Plot, ...] = Field(default=(), exclude=True, repr=False)

    def _sheet(self) -> Sheet:
        first, names = self.fits[0], [_label(fit, self.laws) for fit in self.fits]
        facts = [("law" + f" {k}" * (len(self.laws) > 1), law) for k, law in enumerate(self.laws, start=1)]
        facts += [("data", first.source), ("objective", f"{first.objective.name}; seed {first.seed}")]
        headings = ("", "rows", "objective", "residuals", "back-test error")
        scores = SheetTable(headings, "lrrlr", [("", list(map(_score, names, self.fits)))])
        sections = []
        for name, fit in zip(names, self.fits, strict=True):
            sections.append((name, [found.row(key, fit.missing) for key, found in fit.parameters.items()]))
            sections += [best.section(fit.response, fit.missing) for best in fit.optima]
        predictions = prediction_table(
            [*zip(names, (fit.predictions for fit in self.fits), strict=True)], first.missing
        )
        tables = [scores, SheetTable(ESTIMATE_HEADINGS, "lrl", sections), *predictions]
        return Sheet("Fitted laws", facts, tables, self.warnings, self.plots)


def _label(fit: LawFit, laws: Sequence[str]) -> str:
    return ", ".join(filter(None, [show_group(fit.group), f"law {laws.index(fit.law) + 1}" * (len(laws) > 1)]))


def _error(fit: LawFit) -> float | None:
    count = sum(test.predicted for test in fit.back_tests)
    return sum(test.mean_error * test.predicted for test in fit.back_tests) / count if count else None


def _score(name: str, fit: LawFit) -> Row:
    form = "not tested" if fit.form_test is None else "no pattern" if fit.form_test.passed else "wrong form"
    error = significant(_error(fit), 3) if fit.objective.name == "plain" else percent(_error(fit))
    return name, str(fit.rows_used), significant(fit.objective.value, 4), form, error or "none"


def fit_laws(
    data: Any, laws: str | Iterable[str], *, by: str | Iterable[str] = (), where: Where | None = None, **options: Any
) -> LawFits:
    """Fit each law to each group of rows that share a label in the columns `by`. The options are those of `fit_law`.

    An option that names a parameter applies to the laws that have it.

    >>> runs = {"N": [10.0**k for k in range(8)], "loss": [2 + 10 ** (-k / 3) for k in range(8)]}
    >>> fit_laws(runs, ["loss = A/N^a", "loss = E + A/N^a"], resamples=0).fits[0].law
    'loss = E + A/N^a'
    """
    texts, table = list(dict.fromkeys(listed(laws))), select(as_table(data), where or ())
    if not 0 < len(texts) <= MOST_LAWS:
        raise InputError(f"{len(texts)} laws are given: give from 1 to {MOST_LAWS}")
    shared = Options(predict=requests(options.pop("predict", ())), **options)
    shared = replace(shared, budgets=read_budgets(shared.budgets, shared.cost))
    own = shared.for_each(texts)
    parsed = [read_law(text, table, dict.fromkeys(own[text].fixed or (), 1.0), own[text].free) for text in texts]
    if len({law.response for law in parsed}) > 1:
        raise InputError("the laws predict different things, so they cannot be compared: give them one left side")
    fewest = 1 + max(len(law.parameters) for law in parsed)

    def fit_all(rows: Table, group: dict[str, str]) -> list[Any]:
        found = [fit_group(rows, text, own[text], group, fewest) for text in texts]
        return sorted(found, key=lambda pair: (_error(pair[0]) is None, _error(pair[0]), pair[0].objective.value))

    groups, warnings = each_group(table, by, fit_all)
    pairs = [pair for group in groups for pair in group]
    if len({frozenset(law.variables) for law in parsed}) > 1:
        warnings.append("The laws use different sizes, so their back-tests hold out different runs.")
    warnings += merged_warnings([(_label(fit, texts), fit.warnings) for fit, _ in pairs])
    plots = comparison_plots([(show_group(fit.group), _label(fit, texts), fitted) for fit, fitted in pairs])
    return LawFits(laws=tuple(texts), fits=tuple(fit for fit, _ in pairs), warnings=tuple(warnings), plots=plots)
