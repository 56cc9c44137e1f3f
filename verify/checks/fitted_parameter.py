"""A fitted parameter, held against a prediction."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from slopecheck.verify.checks.recorded import rivals_of, value_of
from slopecheck.verify.checks.study import finding_from
from slopecheck.verify.claims.claim import EXPONENT_MUTATIONS, Check, Data, Settings
from slopecheck.verify.claims.conclusion import conclude
from slopecheck.verify.claims.prediction import formulas
from slopecheck.verify.core.results import Finding
from slopecheck.verify.fitting.fit import fit_law
from slopecheck.verify.fitting.law import spelt_as
from slopecheck.verify.fitting.result import LawFit
from slopecheck.verify.running.sweep import Sweep
from slopecheck.verify.stats.judgement import EVERYTHING, INCONCLUSIVE, Verdict, explain, hull, judge_interval
from slopecheck.verify.tables.selection import Where


@dataclass(frozen=True)
class FittedParameter:
    """Fits `law` to `data`, and checks the 99% interval of its `parameter` against `prediction`.

    `prediction` and the values of `rivals` and `fixed` are numbers, or SymPy expressions in the claim's parameters.
    The other options are those of `fit_law`. The verdict is on the parameter if the law is true: it does not test the
    law's form. The interval takes in every competing minimum.
    """

    data: Any
    law: str
    parameter: str
    prediction: Any
    tolerance: float = 0.05
    absolute: bool = False
    objective: str = "log-huber"
    delta: float = 1e-3
    where: Where = field(default_factory=dict)
    fixed: Mapping[str, Any] = field(default_factory=dict)
    bounds: Mapping[str, Any] = field(default_factory=dict)
    free: Collection[str] = ()
    groups: str | None = None
    seed: int = 0
    rivals: Mapping[str, Any] = field(default_factory=dict)
    derivation: Sequence[Any] = ()
    notes: Sequence[str] = ()

    def sweeps(self) -> Sequence[Sweep]:
        return ()

    def mutants(self, settings: Settings) -> Iterator[tuple[str, Check]]:
        for change, factor in EXPONENT_MUTATIONS.items() if value_of(self.prediction, settings) else ():
            yield f"{self.parameter} {change}", replace(self, prediction=factor * self.prediction)

    def _verdict(self, fit: LawFit, name: str, predicted: float) -> Verdict:
        found = fit.parameters[name]
        interval = hull(found.interval or EVERYTHING, *((m.parameters[name],) * 2 for m in fit.minima))
        advice = "Add runs over a wider range of sizes, or hold other parameters fixed."
        reason = explain(f"parameter {name}", interval, predicted, self.tolerance, self.absolute)
        if found.at_bound:  # the interval is then the bound's doing, not the data's
            interval, reason, advice = EVERYTHING, f"{name} hit its bound, {found.value:g}.", "Widen its bounds."
        elif found.interval is None:
            reason = f"The data cannot fix {name}."
        status = judge_interval(interval, predicted, self.tolerance, absolute=self.absolute)
        return Verdict(
            status=status,
            predicted=predicted,
            estimate=found.value,
            interval=interval,
            tolerance=self.tolerance,
            absolute=self.absolute,
            reason=reason,
            advice=advice * (status == INCONCLUSIVE),
        )

    def judge(self, data: Data, settings: Settings) -> Finding:
        predicted = value_of(self.prediction, settings)
        options = {name: getattr(self, name) for name in ("objective", "delta", "where", "bounds", "free", "groups")}
        fixed = {name: value_of(value, settings) for name, value in self.fixed.items()}
        fit = fit_law(self.data, self.law, fixed=fixed, seed=self.seed, **options)
        name = spelt_as(self.parameter, fit.parameters, "free parameter")
        verdict = self._verdict(fit, name, predicted)
        named, nearby = rivals_of(verdict, self.rivals, settings, name)
        values = ", ".join(f"{other} = {found.value:.4g}" for other, found in fit.parameters.items())
        account = f"{self.law}, fitted by {self.objective} to {fit.rows_used} rows of {fit.source}, gives {values}."
        finding = finding_from(
            verdict,
            quantity=f"fitted {name}",
            rivals=named + nearby,
            derivation=formulas(self.derivation),
            plots=fit.plots,
            notes=(*self.notes, account, "The interval assumes that the law has the right form.", *fit.warnings),
        )
        return conclude(finding)
