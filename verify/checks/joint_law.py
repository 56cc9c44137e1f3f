"""The check of a law in two sizes, such as N^-a + D^-b, on a grid of both."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy

from slopecheck.verify.checks.finite_size import FiniteSize
from slopecheck.verify.checks.plots import measured_series
from slopecheck.verify.checks.pointwise import Ratios, badness
from slopecheck.verify.checks.study import finding_from
from slopecheck.verify.checks.two_sizes import GridSweep, agreement_link
from slopecheck.verify.checks.withholding import no_law
from slopecheck.verify.claims.claim import EXPONENT_MUTATIONS, PREFACTOR_MUTATIONS, Check, Data, Settings
from slopecheck.verify.claims.conclusion import as_link, as_rival, conclude, judge_rivals
from slopecheck.verify.claims.prediction import IF_STATED, ROUNDING
from slopecheck.verify.claims.regimes import NoLaw
from slopecheck.verify.claims.terms import Term, terms_of
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.plots import series
from slopecheck.verify.core.results import Finding, Link, Plot, RivalResult
from slopecheck.verify.running.sweep import Sweep
from slopecheck.verify.stats.centres.noise import steady_variance
from slopecheck.verify.stats.centres.observations import Floats
from slopecheck.verify.stats.centres.summary import Summary, summarise
from slopecheck.verify.stats.curves.power import read_form
from slopecheck.verify.stats.judgement import Verdict, simultaneous, tolerance_band
from slopecheck.verify.stats.surface import Surface, SurfaceFit, fit_surface
from slopecheck.verify.stats.value import check_interval


@dataclass(frozen=True)
class JointLaw:
    """Checks that what a `GridSweep` measures follows `prediction`, a formula in both its sizes.

    The law is a sum of powers, which is derived if the formula is not one already. Each exponent is judged, and each
    prefactor that is stated. The other arguments are those of `PowerLaw`, and a rival is a law of the same form.
    With `pointwise`, nothing is fitted: the measurement must be within `tolerance` of the law itself at every point.
    """

    prediction: Any = None
    sweep: Any = None
    exact: Any = None
    rivals: Mapping[str, Any] = field(default_factory=dict)
    tolerance: float = 0.05
    prefactor_tolerance: float | None = IF_STATED
    statistic: str = "mean"
    correction: str | float | Sequence[float] = "unknown"
    output: str = "value"
    y_label: str = "measured value"
    derivation: Sequence[Any] = ()
    notes: Sequence[str] = ()
    pointwise: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.sweep, GridSweep):
            raise InputError("JointLaw has no GridSweep: write GridSweep(experiment, {'N': [...], 'D': [...]})")
        if self.prediction is None and not ((finite := FiniteSize.of(self.exact)) and finite.is_formula):
            raise InputError("JointLaw predicts nothing: give a prediction, or a formula as `exact` to derive it from")
        tolerance_band(1, self.tolerance)
        if read_form(self.correction) == "floor":
            raise InputError("a law in two sizes has no correction 'floor': add the constant to it as a term")

    def __call__(self, settings: Settings) -> Check:
        """The check at these parameters."""
        names, finite = self.sweep.names, FiniteSize.of(self.exact)
        try:
            own = terms_of(finite.value, names, settings) if finite and finite.is_formula else None
            terms = terms_of(self.prediction, names, settings) if self.prediction is not None else own or []
            rivals = {name: terms_of(rival, names, settings) for name, rival in self.rivals.items()}
        except NoLaw as error:
            return no_law(error)
        if self.pointwise or (self.prediction is not None and self.prefactor_tolerance is not IF_STATED):
            terms = [replace(term, prefactor=term.prefactor or 1.0) for term in terms]
        if unused := [name for k, name in enumerate(names) if not any(term.exponents[k] for term in terms)]:
            raise InputError(f"the law has no power of {unused[0]}: check it in one size, with a PowerLaw")
        for name, rival in rivals.items():
            if [term.sizes for term in rival] != [term.sizes for term in terms]:
                raise InputError(
                    f"the rival {name!r} has other terms than the law: give it the same, with other powers"
                )
        exact = finite.in_two_sizes(names, settings) if finite else None
        return (_AtEachPoint if self.pointwise else _OnGrid)(
            self, self.sweep.lines(settings), terms, rivals, finite, exact, own
        )


def _in_numbers(terms: Sequence[Term], log_sizes: Floats) -> tuple[Floats, Floats]:
    """The terms' exponents, and the logs of their logarithmic factors at each point."""
    log_powers = np.array([term.log_powers for term in terms])
    if (log_powers.any(axis=0) & (log_sizes.min(axis=0) <= 0)).any():
        raise InputError("the law has the logarithm of a size, so that size must be above 1: leave the others out")
    return np.array([term.exponents for term in terms]), np.log(np.maximum(log_sizes, 1e-300)) @ log_powers.T


@dataclass(frozen=True)
class _OnGrid:
    """A `JointLaw` at its parameters. `lines` has a sweep for each second size, and `own` the exact value's terms."""

    law: JointLaw
    lines: Mapping[float, Sweep]
    terms: Sequence[Term]
    rivals: Mapping[str, Sequence[Term]]
    finite: FiniteSize | None
    exact: Callable[[float, float], float] | None
    own: Sequence[Term] | None

    def sweeps(self) -> Sequence[Sweep]:
        return list(self.lines.values())

    @property
    def places(self) -> list[tuple[int, int]]:
        """The term and the size of each exponent that is judged."""
        return [(k, j) for k, term in enumerate(self.terms) for j in (0, 1) if term.exponents[j]]

    def _name(self, k: int, j: int) -> str:
        shared = sum(other == j for _, other in self.places) > 1
        return f"exponent of {self.law.sweep.names[j]}" + f" in term {k + 1}" * shared

    def _stated(self) -> list[int]:
        judged = self.law.prefactor_tolerance is not None
        return [k for k, term in enumerate(self.terms) if judged and term.prefactor is not None]

    def mutants(self, settings: Settings) -> Iterator[tuple[str, Check]]:
        def changed(k: int, **fields: Any) -> Check:
            return replace(
                self, terms=[replace(term, **fields) if i == k else term for i, term in enumerate(self.terms)]
            )

        for k, j in self.places:
            for change, factor in EXPONENT_MUTATIONS.items():
                exponents = tuple(power * factor ** (i == j) for i, power in enumerate(self.terms[k].exponents))
                yield f"{self._name(k, j)} {change}", changed(k, exponents=exponents)
        for k in self._stated():
            for change, factor in PREFACTOR_MUTATIONS.items():
                yield (
                    f"prefactor of term {k + 1} {change}",
                    changed(k, prefactor=factor * (self.terms[k].prefactor or 0)),
                )

    def _surface(self, summaries: Mapping[float, Summary]) -> tuple[Surface, Floats, Any]:
        """What is fitted, the log of the finite-size factor that was divided out of it, and the correction left."""
        pairs = np.array([(first, second) for second, each in summaries.items() for first in each.sizes], dtype=float)
        centre, counts = (
            np.concatenate([getattr(s, name) for s in summaries.values()]) for name in ("centre", "trials")
        )
        if not (centre > 0).all():
            raise InputError(f"the {self.law.y_label} is not positive at every point, as a sum of powers is: mend it")
        variance = np.concatenate(list(map(_log_variance, summaries.values())))
        log_sizes, shape, correction = np.log(pairs), np.zeros(len(pairs)), self.law.correction
        # The exact value's own terms, never the predicted ones, or a wrong prediction would be fitted back.
        if self.finite and self.exact and self.own and all(term.prefactor for term in self.own):
            exponents, known = _in_numbers(self.own, log_sizes)
            limit = np.exp(log_sizes @ exponents.T + known) @ np.array(
                [term.prefactor for term in self.own], dtype=float
            )
            shape, correction = np.log([self.exact(*pair) for pair in pairs.tolist()] / limit), self.finite.correction
        values = np.log(centre) - shape + np.minimum(variance, 1) / 2 * (self.law.statistic == "mean")
        dof = float(np.sum(counts - 1)) / 2 if variance.any() else 0.0
        return Surface(log_sizes, values, variance, dof, *_in_numbers(self.terms, log_sizes)), shape, correction

    def _exact_links(self, data: Data) -> Iterator[Link]:
        names, tolerance = self.law.sweep.names, self.law.prefactor_tolerance or self.law.tolerance
        if self.own is not None:
            same = len(self.own) == len(self.terms) and all(map(Term.has_form_of, self.terms, self.own))
            pairs = [(self.terms[k].prefactor, self.own[k].prefactor) for k in self._stated()] if same else []
            same &= all(math.isclose(a, b, rel_tol=ROUNDING) for a, b in pairs if a and b)
            detail = f"The exact value has the terms {sum(term.written(names) for term in self.own)}."
            yield Link(name="asymptote against exact value", status="holds" if same else "fails", detail=detail)
        if self.finite and self.exact:
            found = {second: data[sweep.name] for second, sweep in self.lines.items()}
            lines = [
                (f"{names[1]} = {second:g}", each.sizes, np.full(len(each.sizes), second), each[self.law.output])
                for second, each in found.items()
            ]
            yield agreement_link(lines, self.finite, self.exact, tolerance, self.law.statistic)

    def _prefactor_links(self, surface: Surface, correction: Any, trials: int) -> Iterator[Link]:
        fit = fit_surface(surface, correction, exponents=False)
        for k in self._stated():
            name, (low, high) = f"prefactor of term {k + 1}", np.exp(np.minimum(fit.intervals[k], 700)).tolist()
            rule = self.terms[k].prefactor or 0, self.law.prefactor_tolerance or 0, False
            yield as_link(name, check_interval(name, math.exp(min(fit.estimates[k], 700)), (low, high), *rule, trials))

    def _judge_rivals(self, verdicts: Sequence[Verdict]) -> Iterator[RivalResult]:
        """A rival is refuted by any one of its exponents."""
        for name, terms in self.rivals.items():
            if not all(map(Term.has_form_of, terms, self.terms)):
                tried = [
                    judge_rivals(v, {name: terms[k].exponents[j]})[0]
                    for v, (k, j) in zip(verdicts, self.places, strict=True)
                ]
                yield min(tried, key=lambda rival: ("refuted", "inconclusive", "supported").index(rival.status))
        for verdict, place in zip(verdicts, self.places, strict=True):
            yield from judge_rivals(verdict, nearby=self._name(*place))

    def judge(self, data: Data, settings: Settings) -> Finding:
        law, names = self.law, [self._name(*place) for place in self.places]
        summaries = {
            second: summarise(data[sweep.name].sizes, data[sweep.name][law.output], statistic=law.statistic)
            for second, sweep in self.lines.items()
        }
        (surface, shape, correction), trials = self._surface(summaries), int(next(iter(summaries.values())).trials[0])
        with simultaneous(len(names) + len(self._stated())):
            fit = fit_surface(surface, correction)
            verdicts = [
                check_interval(name, estimate, interval, self.terms[k].exponents[j], law.tolerance, False, trials)
                for name, estimate, interval, (k, j) in zip(
                    names, fit.estimates, fit.intervals, self.places, strict=True
                )
            ]
            if fit.scatter or not all(math.isfinite(end) for each in fit.intervals for end in each):
                advice = "Measure at larger sizes, with each term ruling over several of them, or give `exact`."
                verdicts = [replace(each, advice=advice * bool(each.advice)) for each in verdicts]
            links = [*self._exact_links(data), *map(as_link, names[1:], verdicts[1:])]
            # A prefactor means nothing beside a wrong exponent.
            if self._stated() and all(verdict.status != "refuted" for verdict in verdicts):
                links += self._prefactor_links(surface, correction, trials)
        written = [term.written(law.sweep.names, k in self._stated()) for k, term in enumerate(self.terms)]
        relation = r"\sim" if len(self._stated()) == len(self.terms) else r"\asymp"
        finding = finding_from(
            verdicts[0],
            quantity=names[0],
            latex=f"y {relation} {_in_order(written)}",
            links=links,
            rivals=list(self._judge_rivals(verdicts)),
            derivation=law.derivation,
            plots=[self._plot(summaries, np.exp(fit.fitted + shape))],
            notes=(*law.notes, *_notes(fit, correction != "none" and sum(any(term.sizes) for term in self.terms) > 1)),
        )
        return conclude(finding)

    def _plot(self, summaries: Mapping[float, Summary], fitted: Floats) -> Plot:
        (first, second), drawn = self.law.sweep.names, []
        for group, ((size, each), curve) in enumerate(
            zip(
                summaries.items(),
                np.split(fitted, np.cumsum([len(each.sizes) for each in summaries.values()])[:-1]),
                strict=True,
            )
        ):
            drawn.append(measured_series(f"{second} = {size:g}", each, group=group))
            drawn.append(series("", each.sizes, curve, style="line", group=group))
        caption = f"The {self.law.y_label} against {first}, with 99% error bars. The lines are the fitted law."
        return Plot(caption=caption, x_label=first, y_label=self.law.y_label, series=tuple(drawn))


class _AtEachPoint(_OnGrid):
    """The same, with `pointwise`."""

    def _against(self, terms: Sequence[Term], data: Data) -> tuple[Ratios, dict[tuple[float, float], int]]:
        """The measurement over these terms' sum, and which of them is the largest at each point."""
        lines, ruling = {}, dict[tuple[float, float], int]()
        for second, sweep in self.lines.items():
            firsts = data[sweep.name].sizes
            log_sizes = np.log(np.column_stack([firsts, np.full(len(firsts), float(second))]))
            exponents, known = _in_numbers(terms, log_sizes)
            values = np.exp(log_sizes @ exponents.T + known) * [term.prefactor or 1.0 for term in terms]
            lines[second] = firsts, data[sweep.name][self.law.output] / values.sum(1)
            ruling |= {(first, second): k for first, k in zip(firsts.tolist(), values.argmax(1).tolist(), strict=True)}
        return Ratios(self.law.sweep.names, lines, self.law.tolerance, self.law.statistic), ruling

    def judge(self, data: Data, settings: Settings) -> Finding:
        law, (ratios, ruling) = self.law, self._against(self.terms, data)
        verdicts, written = ratios.verdicts(), [term.written(law.sweep.names, True) for term in self.terms]
        regions = [
            ratios.link(f"where term {k + 1} is the largest", {at: v for at, v in verdicts.items() if ruling[at] == k})
            for k in sorted(set(ruling.values()))
        ]
        rivals = [
            as_rival(name, max(self._against(terms, data)[0].verdicts().values(), key=badness))
            for name, terms in self.rivals.items()
        ]
        label = f"{law.y_label} over the law"
        finding = finding_from(
            max(verdicts.values(), key=badness),
            quantity=f"{label}, at the worst point",
            latex=rf"y \sim {_in_order(written)}",
            links=[*self._exact_links(data), *regions],
            rivals=rivals,
            derivation=law.derivation,
            plots=[ratios.plot(label)],
            notes=(*law.notes, "Nothing is fitted. Every point must be within the tolerance."),
        )
        return conclude(finding)


def _in_order(terms: Sequence[Any]) -> str:
    """Their sum in LaTeX. Links name a term by its place, so SymPy must not sort them."""
    return " + ".join(map(sympy.latex, terms))


def _log_variance(line: Summary) -> Floats:
    relative = np.nan_to_num(line.standard_error / line.centre) ** 2
    return np.asarray(
        steady_variance(np.log(line.sizes), relative * line.trials, line.trials.astype(float) - 1) / line.trials
    )


def _notes(fit: SurfaceFit, rounded: bool) -> Iterator[str]:
    if rounded:
        yield f"The terms T are joined as (Σ T^s)^(1/s), and the fit gives s = {fit.sharpness:.2g}. A sum has s = 1."
    if fit.scatter:
        yield f"The law misses log y by {fit.scatter:.2g} beyond its noise, and the intervals allow for that."
