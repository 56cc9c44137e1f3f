"""A formula's derived laws as a check: supported if every part of its domain has a law that the evaluator confirms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from slopecheck.theory.general.asymptotics.derive import derive_problem
from slopecheck.theory.general.asymptotics.regimes.laws import Laws, Regime
from slopecheck.theory.general.asymptotics.regimes.problem import Problem
from slopecheck.theory.general.formulas.typeset import latex_of
from slopecheck.verify.claims.claim import Check, Data, Settings
from slopecheck.verify.core.results import Finding, Formula, Link
from slopecheck.verify.report.phases import phase_axes, phase_plot
from slopecheck.verify.report.regimes import law_formulas, step_formula, text
from slopecheck.verify.running.sweep import Sweep


@dataclass(frozen=True)
class DerivationCheck:
    problem: Problem
    terms: int = 1

    def sweeps(self) -> Sequence[Sweep]:
        return ()

    def mutants(self, settings: Settings) -> Iterator[tuple[str, Check]]:
        """Nothing is typed that could be wrong."""
        yield from ()

    def judge(self, data: Data, settings: Settings) -> Finding:
        laws = derive_problem(self.problem, self.terms)
        links = [_link(number, regime) for number, regime in enumerate(laws.regimes, 1)]
        for part in laws.undecided:
            detail = "; there is only ".join(filter(None, [part.reason, part.estimate]))
            links.append(Link(name=text(part.when), status="undecided", detail=detail))
        count, axes = len(laws.regimes), phase_axes(laws)
        found = f"{count} regime{'s' * (count != 1)}, each with a law that agrees with the formula's value"
        left = "; ".join(f"{text(part.when)}: {part.reason}" for part in laws.undecided)
        return Finding(
            status="inconclusive" if left else "supported",
            reason=f"No law was derived for {left}." if left else f"There {'is' if count == 1 else 'are'} {found}.",
            advice="Leave those parts out with `assume`." if left and count else "",
            quantity="the law in each regime",
            latex=f"f = {latex_of(self.problem.tree)}",
            links=tuple(links),
            derivation=tuple(_formulas(laws)),
            plots=(phase_plot(laws, axes),) if axes else (),
            notes=tuple(dict.fromkeys(note for regime in laws.regimes for note in regime.notes)),
        )


def _link(number: int, regime: Regime) -> Link:
    points = len(regime.checked_at)
    detail = f"Its law agrees with the formula's value at {points} point{'s' * (points != 1)} of the parameters."
    return Link(name=f"regime {number}, {text(regime.when)}", status="holds", detail=detail)


def _formulas(laws: Laws) -> Iterator[Formula]:
    """All the laws first, and then how each was found."""
    for number, regime in enumerate(laws.regimes, 1):
        first, *others = law_formulas(regime, laws.variable)
        yield first.model_copy(
            update={
                "name": f"Regime {number}. It holds where {text(regime.when)}.".replace("where always", "everywhere")
            }
        )
        yield from (other.model_copy(update={"name": "With it"}) for other in others)
    for number, regime in enumerate(laws.regimes, 1):
        for formula in map(step_formula, regime.steps[:-1]):
            yield formula.model_copy(update={"name": f"Regime {number}: {formula.name[0].lower()}{formula.name[1:]}"})
