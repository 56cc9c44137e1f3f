"""The three-link check of a power law: asymptote, exact value at finite size, measurement."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import sympy

from slopecheck.theory.general.errors import TheoryError
from slopecheck.verify.checks.finite_size import DEFAULT_REACH, FiniteSize, at_settings
from slopecheck.verify.checks.limit import ExactLimit, derived_limit, exact_limit, first_link
from slopecheck.verify.checks.plots import power_law_plots
from slopecheck.verify.checks.preparation import on_its_path, with_prediction
from slopecheck.verify.checks.withholding import no_law
from slopecheck.verify.claims.claim import EXPONENT_MUTATIONS, PREFACTOR_MUTATIONS, Check, Data, Settings
from slopecheck.verify.claims.conclusion import as_link, conclude, judge_rivals
from slopecheck.verify.claims.prediction import (
    IF_STATED,
    LeadingTerm,
    derived_term,
    formulas,
    leading_term,
    size_symbol,
    states_prefactor,
)
from slopecheck.verify.claims.regimes import Asymptotics, NoLaw
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Finding, Link, RivalResult
from slopecheck.verify.running.sweep import Sweep
from slopecheck.verify.stats.agreement import check_agreement
from slopecheck.verify.stats.centres.summary import summarise
from slopecheck.verify.stats.judgement import EVERYTHING, Verdict, explain, tolerance_band
from slopecheck.verify.stats.prefactor import check_prefactor
from slopecheck.verify.stats.slope import SlopeFit, check_slope, fit_slope

NEGLIGIBLE = 0.02  # of the tolerance: an exact limit that is known this well can be divided out
Judged = TypeVar("Judged", bound=Verdict)


def short_of_the_limit(verdict: Judged) -> Judged:
    """Where the exact value shows that the sizes are far from the limit, a fit that ignores it cannot refute."""
    if verdict.status != "refuted":
        return verdict
    return replace(
        verdict,
        status="inconclusive",
        reason="The fit misses the claim, but the exact value is itself still far from its limit at these sizes.",
        advice="Raise the exact value's `reach`, or give it as a SymPy expression, or measure at larger sizes.",
    )


@dataclass(frozen=True)
class PowerLaw:
    """Checks that what `sweep` measures follows `prediction`, a SymPy expression in the size and the parameters.

    The exponent is judged at `tolerance`, which is relative unless `absolute`. The prefactor is judged at
    `prefactor_tolerance`, unless that is None. A bare power has the prefactor 1 if that is given, and none otherwise.
    `exact` is a `FiniteSize`, or a function or formula that is exact. Without one, `correction` says what the fit
    allows for, as in `check_slope`. `rivals` maps names to wrong predictions; exponents 10% off each way are always
    added. With `falling`, a law x^-α is reported as α.

    Formulas may be text. With no prediction, the law is derived from `exact`, and the neighbouring regimes are rivals.
    `along` names a second size with its path, as {"M": "N^(1/2)"}. The experiment and the formulas then take both.
    """

    prediction: Any = None
    sweep: Any = None
    exact: Any = None
    rivals: Mapping[str, Any] = field(default_factory=dict)
    tolerance: float = 0.05
    absolute: bool = False
    prefactor_tolerance: float | None = IF_STATED
    statistic: str = "mean"
    correction: str | float | Sequence[float] = "unknown"
    variable: Any = None
    output: str = "value"
    falling: bool = False
    quantity: str = "exponent"
    symbol: str = ""
    y_label: str = "measured value"
    derivation: Sequence[Any] = ()
    notes: Sequence[str] = ()
    along: Mapping[str, Any] = field(default_factory=dict)
    # `prepare` sets these: the formula that the law comes from, and the limit of `exact` where that was derived.
    asymptotics: Asymptotics | None = field(default=None, repr=False)
    exact_limit: LeadingTerm | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.sweep, Sweep):
            raise InputError("the second argument of PowerLaw is not a Sweep: write Sweep(experiment, sizes)")
        if not isinstance(self.rivals, Mapping):
            raise InputError("`rivals` is not a dictionary: name each, as in {'slower': D**-0.5}")
        if self.prediction is None and self.exact is None:
            raise InputError("PowerLaw predicts nothing: give a prediction, or a formula as `exact` to derive it from")

    def prepare(self, settings: Settings) -> Any:
        """The same law in SymPy, in one size and with a prediction."""
        if self.asymptotics:
            return self
        try:
            return with_prediction(on_its_path(self, settings), settings)
        except NoLaw as error:
            return no_law(error)

    def prefactor_allowed(self, size: Any) -> float | None:
        """The tolerance on the prefactor, or None if that is not judged."""
        if self.prefactor_tolerance is IF_STATED:
            return float(IF_STATED) if states_prefactor(self.prediction, size) else None
        return self.prefactor_tolerance

    def finite_size(self, size: Any, settings: Settings) -> FiniteSize | None:
        finite = FiniteSize.of(self.exact)
        return finite and finite.as_function(str(size), settings, follow=self.exact_limit is None)

    def validate(self, settings: Settings) -> None:
        """Refuse, before any trial is run, what could not be judged after them."""
        size = size_symbol(self.prediction, settings, self.variable)
        tolerance_band(leading_term(self.prediction, size, settings).exponent, self.tolerance, absolute=self.absolute)
        for name, rival in self.rivals.items():
            if not (rival == 1 or (isinstance(rival, sympy.Expr) and str(size) in map(str, rival.free_symbols))):
                raise InputError(f"the rival {name!r} is {rival!r:.40}: give a whole law in {size}, like {size}**-0.5")
        if finite := self.finite_size(size, settings):
            at_settings(finite.value, settings, self.sweep.sizes)(float(min(self.sweep.sizes)))

    def sweeps(self) -> Sequence[Sweep]:
        return (self.sweep,)

    @property
    def free_sweeps(self) -> Mapping[str, bool]:
        """`--settle` may spread the trials as it likes. It may add sizes too, if only they can show the correction."""
        return {
            self.sweep.name: self.exact is None
            and self.correction in ("unknown", "no-log")
            and "seconds" not in self.sweep.arguments
        }

    def judge(self, data: Data, settings: Settings) -> Finding:
        return Chain(self, data, settings).finding()

    def fit(self, data: Data, settings: Settings) -> SlopeFit:
        """The measured exponent, with its sign, as `judge` finds it."""
        return Chain(self.prepare(settings), data, settings).fit()

    def mutants(self, settings: Settings) -> Iterator[tuple[str, Check]]:
        size = size_symbol(self.prediction, settings, self.variable)
        exponent = leading_term(self.prediction, size, settings).exponent
        for name, factor in EXPONENT_MUTATIONS.items() if exponent else ():
            tilted = self.prediction * size ** sympy.Float((factor - 1) * exponent)
            yield f"{self.quantity} {name}", replace(self, prediction=tilted)
        if self.prefactor_allowed(size) is not None:
            for name, factor in PREFACTOR_MUTATIONS.items():
                yield f"prefactor {name}", replace(self, prediction=factor * self.prediction)


class Chain:
    """A power law, its parameters and its measurements, with each link between them."""

    def __init__(self, law: PowerLaw, data: Data, settings: Settings) -> None:
        self.law, self.settings = law, settings
        self.size = size_symbol(law.prediction, settings, law.variable)
        self.term = leading_term(law.prediction, self.size, settings)
        self.sign = -1 if law.falling else 1
        low, high = tolerance_band(self.term.exponent, law.tolerance, absolute=law.absolute)
        self.allowed = (high - low) / 2
        self.prefactor_tolerance = law.prefactor_allowed(self.size)
        self.x, self.y = data[law.sweep.name].sizes, data[law.sweep.name][law.output]
        # Copies of one number are one measurement, and say nothing of its noise.
        sizes, first, position = np.unique(self.x, return_index=True, return_inverse=True)
        self.ignores_seed = len(sizes) < len(self.x) and np.array_equal(self.y, self.y[first][position])
        if self.ignores_seed:
            self.x, self.y = sizes, self.y[first]
        self.finite = law.finite_size(self.size, settings)
        self.limit: ExactLimit | None = None
        if self.finite:
            self.exact = at_settings(self.finite.value, settings, law.sweep.sizes)
            self.limit = derived_limit(law.exact_limit, self.term) if law.exact_limit else self._followed(self.finite)

    def _followed(self, finite: FiniteSize) -> ExactLimit:
        """The exact value's limit, by following it out. Where a formula settles too slowly for that, it is derived."""
        unbounded = at_settings(finite.limit, self.settings, ()) if finite.limit else self.exact
        largest, written = max(self.law.sweep.sizes), FiniteSize.of(self.law.exact)
        found = exact_limit(unbounded, self.term, largest, finite.reach or DEFAULT_REACH * largest)
        settled = max(found.exponent.error, found.log_ratio.error) < NEGLIGIBLE * self.allowed
        if not settled and written and written.is_formula and not (written.limit or written.reach):
            with suppress(NoLaw, TheoryError):
                own = derived_term(Asymptotics(written.value, str(self.size)).regime(self.settings), self.settings)
                if own.log_power == self.term.log_power:
                    return derived_limit(own, self.term)
        return found

    def _options(self, own: LeadingTerm | None) -> dict[str, Any]:
        """How to fit. `own` is the asymptote of the exact value, by which the finite-size factor is known."""
        options = {"statistic": self.law.statistic, "log_power": self.term.log_power}
        if own is None or self.finite is None:
            return {**options, "correction": self.law.correction}
        return {
            **options,
            "correction": self.finite.correction,
            "shape": lambda size: float(self.exact(size) / own.unit(size)) / own.prefactor,
        }

    def _slope_options(self) -> dict[str, Any]:
        # The exact value's own exponent, never the predicted one, or a wrong prediction would be fitted back.
        if self.limit and self.limit.exponent.error < NEGLIGIBLE * self.allowed:
            unscaled = replace(self.term, exponent=self.limit.exponent.value)
            size = max(self.law.sweep.sizes)
            return self._options(replace(unscaled, prefactor=float(self.exact(size) / unscaled.unit(size))))
        return self._options(None)

    def fit(self) -> SlopeFit:
        """The signed exponent of the measurement."""
        return fit_slope(self.x, self.y, **self._slope_options())

    @property
    def fits_blind(self) -> bool:
        """There is an exact value, but its own limit is too uncertain for the fit to divide it out."""
        return self.finite is not None and "shape" not in self._slope_options()

    def exact_links(self) -> list[Link]:
        """Asymptote against exact value, and exact value against measurement."""
        if self.finite is None or self.limit is None:
            return []
        agreement = check_agreement(
            self.x,
            self.y,
            lambda size: float(self.exact(size)),
            self.prefactor_tolerance or self.law.tolerance,
            kind=self.finite.kind,
            order=self.finite.order,
            statistic=self.law.statistic,
        )
        return [
            first_link(self.limit, self.term, self.allowed, self.prefactor_tolerance),
            as_link("exact value against measurement", agreement),
        ]

    def prefactor(self, tolerance: float) -> Verdict:
        own = None
        if self.limit and self.limit.log_ratio.error < NEGLIGIBLE * tolerance:
            own = replace(self.term, prefactor=self.term.prefactor * math.exp(self.limit.log_ratio.value))
        found = check_prefactor(
            self.x, self.y, self.term.exponent, self.term.prefactor, tolerance, **self._options(own)
        )
        return short_of_the_limit(found) if self.finite and own is None else found

    def rivals(self, exponent: Verdict, prefactor: Verdict | None) -> tuple[RivalResult, ...]:
        """A rival is judged on its exponent or, where it has the claim's, on its prefactor."""
        law, predicted = self.law, self.sign * self.term.exponent
        exponents, prefactors = {}, {}
        for name, prediction in law.rivals.items():
            term = leading_term(sympy.sympify(prediction, strict=True), self.size, self.settings)
            if not math.isclose(term.exponent, self.term.exponent):
                exponents[name] = self.sign * term.exponent
            elif term.log_power != self.term.log_power:
                exponents[f"{name} (differs by a logarithm alone)"] = predicted
            elif self.prefactor_tolerance is None and not states_prefactor(prediction, self.size):
                continue
            elif not math.isclose(term.prefactor, self.term.prefactor):
                prefactors[f"{name} (by its prefactor)"] = term.prefactor
        unmeasured = replace(exponent, interval=EVERYTHING)
        return (*judge_rivals(exponent, exponents, "exponent"), *judge_rivals(prefactor or unmeasured, prefactors))

    def finding(self) -> Finding:
        law, sign = self.law, self.sign
        options = self._slope_options()
        slope = check_slope(self.x, self.y, self.term.exponent, law.tolerance, absolute=law.absolute, **options)
        slope = short_of_the_limit(slope) if self.fits_blind else slope
        low, high = sorted(sign * end for end in slope.interval)
        predicted = sign * self.term.exponent
        reason = slope.reason
        if slope.estimate is not None and reason == explain("slope", slope.interval, slope.predicted, *self._rule):
            reason = explain("exponent", (low, high), predicted, *self._rule)
        links, prefactor = self.exact_links(), None
        # A prefactor means nothing beside a wrong exponent.
        if self.prefactor_tolerance is not None and slope.status != "refuted":
            prefactor = self.prefactor(self.prefactor_tolerance)
            links.append(as_link("prefactor", prefactor))
        finding = Finding.model_validate(
            {
                "status": slope.status,
                "reason": reason,
                "advice": slope.advice,
                "quantity": law.quantity,
                "symbol": law.symbol,
                "latex": self._claimed_law(),
                "predicted": predicted,
                "estimate": None if slope.estimate is None else sign * slope.estimate,
                "interval": (low, high),
                "tolerance": law.tolerance,
                "tolerance_kind": "absolute" if law.absolute else "relative",
                "links": links,
                "rivals": self.rivals(replace(slope, predicted=predicted, interval=(low, high)), prefactor),
                "derivation": formulas(law.derivation),
                "plots": self.plots(),
                "notes": (*law.notes, *self._notes(slope.straight_line, "shape" in options), *slope.notes),
            }
        )
        return conclude(finding)

    @property
    def _rule(self) -> tuple[float, bool]:
        return self.law.tolerance, self.law.absolute

    def _claimed_law(self) -> str:
        """The law in numbers, as LaTeX. The derivation has it in symbols."""
        term, size = self.term, sympy.latex(self.size)
        name = rf"\text{{{self.law.y_label}}}" if re.fullmatch(r"[A-Za-z ,-]+", self.law.y_label) else "y"
        power = f"{{{size}}}^{{{term.exponent:.4g}}}"
        if term.log_power:
            power += rf" \log {size}" if term.log_power == 1 else rf" (\log {size})^{{{term.log_power:.4g}}}"
        if self.prefactor_tolerance is None:
            return rf"{name} \propto {power}"
        return rf"{name} \sim {sympy.latex(sympy.Float(term.prefactor, 4))} \, {power}"

    def plots(self) -> tuple[Any, ...]:
        exact = (self.finite.label, lambda size: float(self.exact(size))) if self.finite else None
        summary = summarise(self.x, self.y, statistic=self.law.statistic)
        anchored = self.prefactor_tolerance is None
        return power_law_plots(summary, self.term, exact, str(self.size), self.law.y_label, anchored)

    def _notes(self, straight_line: float | None, divided: bool) -> Iterator[str]:
        if straight_line is not None and np.isfinite(straight_line):
            allowance = "divides out the finite-size curve" if divided else "allows for finite-size corrections"
            yield f"A straight line through the points gives {self.sign * straight_line:.4g}. The fit {allowance}."
        if self.prefactor_tolerance is None:
            yield "Only the exponent is judged, not the prefactor."
        if self.ignores_seed:
            yield "All the trials at a size are identical, so they count as one. Does the experiment use its seed?"
