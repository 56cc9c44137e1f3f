"""Judging a compute-optimal frontier, once its laws and its sweeps are fixed."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy

from slopecheck.verify.checks.budgets import (
    BUDGET,
    FEWEST_BUDGETS,
    LOSS,
    MeasuredValley,
    SpentBudgets,
)
from slopecheck.verify.checks.finite_size import FiniteSize
from slopecheck.verify.checks.plots import measured_series
from slopecheck.verify.checks.recentring import recentred
from slopecheck.verify.checks.study import finding_from
from slopecheck.verify.checks.two_sizes import agreement_link
from slopecheck.verify.checks.withholding import withhold
from slopecheck.verify.claims.claim import EXPONENT_MUTATIONS, Check, Data, Settings
from slopecheck.verify.claims.conclusion import as_link, conclude, judge_rivals
from slopecheck.verify.claims.prediction import LeadingTerm, leading_term
from slopecheck.verify.claims.regimes import Asymptotics, distinct_rivals, number_at
from slopecheck.verify.core.plots import series
from slopecheck.verify.core.results import Finding, Link, Plot
from slopecheck.verify.running.sweep import Sweep
from slopecheck.verify.stats.centres.summary import summarise
from slopecheck.verify.stats.judgement import Verdict, show_interval, simultaneous, tolerance_band
from slopecheck.verify.stats.slope import SlopeFit, fit_slope
from slopecheck.verify.stats.value import check_interval

INVERSE_SIZE, SLOWEST_ORDER = "1/size", 0.05
MOST_CURVES_DRAWN = 5
MOST_MOVES = 2
CLEARLY_LOWER = 2  # standard errors, by which a later valley must be lower to be the one that is judged


def terms_in_budget(laws: Mapping[str, Any], settings: Settings) -> dict[str, LeadingTerm]:
    return {name: leading_term(settings.expression(law, BUDGET), BUDGET, settings) for name, law in laws.items()}


@dataclass(frozen=True)
class Frontier:
    """A `ComputeOptimal` at its parameters. `exact_terms` are the laws that the exact value itself tends to."""

    check: Any  # the ComputeOptimal, for its options
    settings: Settings
    plans: Sequence[SpentBudgets]
    terms: Mapping[str, LeadingTerm]
    asymptotics: Asymptotics | None
    finite: FiniteSize | None
    exact_terms: Mapping[str, LeadingTerm] | None
    moves: int = 0  # of the windows, away from where the law has its optimum

    def sweeps(self) -> Sequence[Sweep]:
        return [curve.sweep for plan in self.plans for curve in plan.curves]

    def validate(self, settings: Settings) -> None:
        tolerance_band(1, self.check.tolerance)
        self._rivals()

    def mutants(self, settings: Settings) -> Iterator[tuple[str, Check]]:
        for name in self.check.judged:
            term = self.terms[name]
            for change, factor in EXPONENT_MUTATIONS.items() if term.exponent else ():
                terms = {**self.terms, name: replace(term, exponent=factor * term.exponent)}
                yield f"{self._quantity(name)} {change}", replace(self, terms=terms)

    def redesigned(self, data: Data) -> "Frontier | None":
        """Windows that the law itself has placed follow the minima that they miss, or a wrong law would never fail."""
        if self.moves == MOST_MOVES or len(self.plans) > 1 or self.check.sweep[0].around is not None:
            return None
        valley = self.valleys(data)[0]
        if valley.located or len(valley.curves) < FEWEST_BUDGETS:
            return None
        if (design := recentred(valley, data, self.moves + 1)) is None:
            return None
        plan = SpentBudgets(design, design.around, self.settings)
        return replace(self, plans=[plan], moves=self.moves + 1) if len(plan.curves) >= FEWEST_BUDGETS else None

    def valleys(self, data: Data) -> list[MeasuredValley]:
        """The lowest valley first. Where noise hides which that is, it is the first sweep's."""
        found: list[MeasuredValley] = []
        for plan in self.plans:
            curves = [curve for curve in plan.curves if plan.keeps_its_form(curve)]
            if curves or not found:
                curves = curves or plan.curves
                summaries = [curve.summary(data, self.check.output, self.check.statistic) for curve in curves]
                found.append(MeasuredValley(plan, curves, summaries))
        best = found[0]
        for other in found[1:]:
            excess, error = best.excess_over(other)
            best = other if excess > CLEARLY_LOWER * error else best
        return [best, *(valley for valley in found if valley is not best)]

    def _sign(self, name: str) -> int:
        return -1 if name == LOSS and self.check.falling else 1

    def _quantity(self, name: str) -> str:
        own = self.check.quantity if name == self.check.judged[0] else ""
        return own or f"exponent of the {'least loss' if name == LOSS else f'best {name}'}"

    def _rule(self, name: str) -> tuple[float, float, bool]:
        """The predicted exponent, the tolerance and whether it is absolute, as it must be around zero."""
        predicted = self._sign(name) * self.terms[name].exponent
        return predicted, self.check.tolerance, not predicted

    def _exact_shape(self, valley: MeasuredValley, name: str) -> Mapping[float, float] | None:
        """The same minimum of the exact values over their own limit, by budget: the known finite-size factor."""
        if self.finite is None or name not in (terms := self.exact_terms or {}):
            return None
        exact, summaries = self.finite.in_two_sizes(valley.plan.names, self.settings), []
        for curve, measured in zip(valley.curves, valley.summaries, strict=True):
            values = np.array([exact(*pair) for pair in curve.seconds.items()])
            summaries.append(
                replace(measured, centre=values, standard_error=values / measured.centre * measured.standard_error)
            )
        optima = valley.plan.optima(valley.curves, summaries)
        if any(mine.inside > theirs.inside for mine, theirs in zip(valley.optima, optima, strict=True)):
            return None
        return {each.budget: valley.estimate(each, name)[0] / float(terms[name].unit(each.budget)) for each in optima}

    def fit(self, valley: MeasuredValley, name: str) -> SlopeFit:
        """The exponent in C of the loss or of a size, with the sign that is reported."""
        options: dict[str, Any] = {"correction": self.check.correction, "log_power": self.terms[name].log_power}
        if self.check.correction == INVERSE_SIZE:
            ends = [(each.budget, each.centre, valley.plan.second(each.centre, each.budget)) for each in valley.curves]
            growth = np.log(ends[-1]) - np.log(ends[0])
            options["correction"] = float(max(min(growth[1:]) / growth[0], SLOWEST_ORDER))
        if self.finite and (shape := self._exact_shape(valley, name)):
            options |= {"shape": shape.__getitem__, "correction": self.finite.correction}
        found = fit_slope(**valley.points(name), **options)
        if found.estimate is None:
            return found
        sign, trials = self._sign(name), int(np.median([curve.sweep.counts[0] for curve in valley.curves]))
        low, high = sorted(sign * end for end in found.interval)
        return replace(found, estimate=sign * found.estimate, interval=(low, high), trials=trials)

    def verdict(self, valley: MeasuredValley, name: str) -> Verdict:
        fit = self.fit(valley, name)
        verdict = check_interval(self._quantity(name), fit.estimate, fit.interval, *self._rule(name), fit.trials)
        if fit.problem:
            advice = "Use more budgets, and larger ones, or declare the order of the correction."
            return replace(verdict, reason=fit.notes[0], advice=advice)
        return replace(verdict, notes=fit.notes)

    def _rivals(self) -> tuple[dict[str, float], list[str]]:
        name = self.check.judged[0]
        predicted, tolerance, absolute = self._rule(name)
        named = {
            rival: self._sign(name) * term.exponent
            for rival, term in terms_in_budget(self.check.rivals, self.settings).items()
        }
        derived = {
            rival: self._sign(name) * self._exponent_in(regime, name)
            for rival, regime in (self.asymptotics.neighbours(self.settings) if self.asymptotics else {}).items()
        }
        apart, notes = distinct_rivals(derived, predicted, tolerance * (1 if absolute else abs(predicted)))
        return {rival: value for rival, value in named.items() if not math.isclose(value, predicted)} | apart, notes

    def _exponent_in(self, regime: Any, name: str) -> float:
        if name == LOSS:
            return number_at(regime.exponent, self.settings)
        law, budget = (
            self.settings.expression(regime.argmin.get(name, sympy.nan), BUDGET),
            sympy.Symbol(BUDGET, positive=True),
        )
        power = law.subs(sympy.log(budget), 1).as_independent(budget, as_Add=False)[1]
        return number_at(sympy.powsimp(power).as_coeff_exponent(budget)[1], self.settings)

    def _exact_links(self, valley: MeasuredValley, data: Data) -> Iterator[Link]:
        if self.exact_terms is not None:
            pairs = {name: (self.terms[name], self.exact_terms.get(name)) for name in self.check.judged}
            wrong = [name for name, (term, own) in pairs.items() if own and not term.has_form_of(own)]
            detail = ", ".join(f"{name} goes as C^{term.exponent:.6g}" for name, term in self.exact_terms.items())
            status = "fails" if wrong else "holds"
            detail = f"At the minimum of the exact value, {detail}."
            yield Link.model_validate({"name": "asymptote against exact value", "status": status, "detail": detail})
        if self.finite:
            lines = [curve.line(data, self.check.output) for curve in valley.curves]
            exact = self.finite.in_two_sizes(valley.plan.names, self.settings)
            yield agreement_link(lines, self.finite, exact, self.check.tolerance, self.check.statistic)

    def judge(self, data: Data, settings: Settings) -> Finding:
        valleys, judged = self.valleys(data), self.check.judged
        best, (rivals, notes) = valleys[0], self._rivals()
        with simultaneous(len(judged)):
            verdicts = {name: self.verdict(best, name) for name in judged}
        headline, inside = verdicts[judged[0]], sum(optimum.inside for optimum in best.optima)
        found = f"{inside} of {len(best.optima)} curves turn within their window."
        finding = finding_from(
            headline,
            quantity=self._quantity(judged[0]),
            symbol=self.check.symbol,
            latex=r",\quad ".join(_law_in_latex(name, self.terms[name]) for name in judged),
            links=[
                Link(name="the minima are found", status="holds" if best.located else "undecided", detail=found),
                *(as_link(self._quantity(name), verdicts[name]) for name in judged[1:]),
            ],
            rivals=judge_rivals(headline, rivals, "exponent"),
            derivation=self.check.derivation or (self.asymptotics.regime(settings).steps if self.asymptotics else ()),
            plots=[_curves_plot(valleys), *(self._scaling_plot(valleys, name) for name in judged)],
            notes=(*self.check.notes, *self._notes(valleys, judged), *notes, *headline.notes),
        )
        if not best.located:
            finding = withhold(finding, "Some curves have no minimum in their window.", _window_advice(best))
        return conclude(finding.model_copy(update={"links": (*self._exact_links(best, data), *finding.links)}))

    def _notes(self, valleys: Sequence[MeasuredValley], judged: Sequence[str]) -> Iterator[str]:
        best, last = valleys[0], valleys[0].optima[-1]
        sizes = " and ".join(f"{name} = {size[0]:.4g}" for name, size in zip(best.plan.names, last.sizes, strict=True))
        decades = math.log10(last.budget / best.optima[0].budget)
        yield f"The budgets span {decades:.1f} decades, and the largest is best spent on {sizes}."
        if self.moves:
            yield (
                "The minima were not where the law puts them. So the windows were moved to multiples of "
                f"{best.plan.design.around}, and measured there on fresh seeds."
            )
        if dropped := len(best.plan.design.budgets) - len(best.curves):
            yield f"{dropped} small budgets are left out: there the cost has another form, or the sizes are too small."
        for other in valleys[1:]:
            ratio = math.exp(-best.excess_over(other)[0])
            yield f"“{best.plan.design.name}” is judged. “{other.plan.design.name}” has {ratio:.2f} times its loss."
        for name in [name for name in self.terms if name not in judged and best.located]:
            predicted, interval = self._rule(name)[0], show_interval(self.fit(best, name).interval)
            yield f"Not judged: the {self._quantity(name)} lies in {interval}, for a predicted {predicted:.4g}."

    def _scaling_plot(self, valleys: Sequence[MeasuredValley], name: str) -> Plot:
        found = [summarise(**valley.points(name)) for valley in valleys]
        law = np.array([float(self.terms[name].unit(budget)) for budget in found[0].sizes])
        drawn = [measured_series("other minimum" if k else "measured", each) for k, each in enumerate(found)]
        drawn.append(series("predicted slope", found[0].sizes, found[0].centre[-1] * law / law[-1], style="dashed"))
        label = "least loss" if name == LOSS else f"best {name}"
        caption = f"The {label} against the budget, with 99% error bars."
        return Plot(caption=caption, x_label=BUDGET, y_label=label, series=tuple(drawn))


def _law_in_latex(name: str, term: LeadingTerm) -> str:
    symbol = "L" if name == LOSS else sympy.latex(sympy.Symbol(name if name.isalnum() else "x"))
    logarithm = rf" (\log C)^{{{term.log_power:.4g}}}" if term.log_power else ""
    return rf"{{{symbol}}}^* \propto C^{{{term.exponent:.4g}}}{logarithm}"


def _window_advice(valley: MeasuredValley) -> str:
    lowest, name = valley.summaries[-1].centre.argmin(), valley.plan.names[0]
    if 0 < lowest < len(valley.summaries[-1].centre) - 1:
        return "Noise hides the minima, which a wider `window` may show."
    return f"The loss still falls towards {'larger' if lowest else 'smaller'} {name}: move `window` that way."


def _curves_plot(valleys: Sequence[MeasuredValley]) -> Plot:
    drawn, best = [], valleys[0]
    for valley in valleys:
        step = math.ceil(len(valley.curves) / MOST_CURVES_DRAWN)
        for curve, summary in list(zip(valley.curves, valley.summaries, strict=True))[::-step][::-1]:
            label = f"C = {curve.budget:.2g}" * (valley is best)
            drawn.append(measured_series(label, summary, style="joined", group=round(100 * math.log(curve.budget))))
    first = best.plan.names[0]
    drawn.append(series("minima", best.points(first)["y"], best.points(LOSS)["y"], style="dashed"))
    return Plot(
        caption="The loss at each budget, with 99% error bars.", x_label=first, y_label="loss", series=tuple(drawn)
    )
