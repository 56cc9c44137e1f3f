"""A step of a user's derivation as a check."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial

from slopecheck.theory.general.formulas.parser import at_infinity
from slopecheck.theory.general.formulas.rewriting import ZERO, number, product
from slopecheck.theory.general.steps.checking import check_step
from slopecheck.theory.general.steps.comparison import is_rough
from slopecheck.theory.general.steps.corrections import correction_of
from slopecheck.theory.general.steps.derivations import derived_status
from slopecheck.theory.general.steps.prover import prove
from slopecheck.theory.general.steps.statement import Span, Statement
from slopecheck.verify.checks.step_wording import latex_of_statement, needs_an_order, not_refuted, refuted
from slopecheck.verify.claims.claim import Check, Data, Settings
from slopecheck.verify.core.results import Finding
from slopecheck.verify.running.sweep import Sweep

BONUS_SECONDS = 0.25
MOST_REMEMBERED = 4096

_findings: dict[tuple[Statement, str], Finding] = {}


def order_matters(statement: Statement) -> Finding | None:
    """A step that fails on some path may mean one limit after the other, unless it fails in both orders."""
    for ordered in statement.in_turn():
        if (result := check_step(ordered)).status != "fails":
            return needs_an_order(ordered, result).model_copy(update={"latex": latex_of_statement(statement)})
    return None


def step_finding(statement: Statement, *, correct: bool = True, patient: bool = False) -> Finding:
    """The verdict on one statement: by numbers, then by proof, then by derivation.

    With `correct`, a refuted one says what is right. SymPy is slow on limits, sums and integrals, so where the numbers
    have accepted those it tries only their standard forms, unless it is `patient`.
    """
    result = check_step(statement)
    if result.status == "fails" and statement.order == "unsaid" and (finding := order_matters(statement)):
        return finding
    hurried = result.status == "holds" and not patient and (statement.limits or is_rough(statement))
    attempt = partial(prove, seconds=BONUS_SECONDS, by_table=True) if hurried else prove
    proved, trial = result.status != "fails" and bool(result.held) and attempt(statement), result.trial
    slow = result.status == "undecided" and not proved and trial and trial[1].status == "undecided" and trial[1].sizes
    derived = derived_status(statement, trial[0]) if slow and trial else "undecided"
    if trial and "fails" in (result.status, derived):
        finding = refuted(statement, result, trial, correction_of(statement, trial) if correct else None)
    else:
        finding = not_refuted(statement, result, proved=proved, derived=derived == "holds")
    return finding.model_copy(update={"latex": latex_of_statement(statement)})


@dataclass(frozen=True)
class StepCheck:
    """`fixed` are the parameters with no range, which stay at their values.

    `earlier` are the steps before it that are meant to hold, or None for a step that is not meant to itself.
    """

    id: str
    statement: Statement
    fixed: tuple[str, ...] = ()
    earlier: Sequence["StepCheck"] | None = field(default=None, repr=False, compare=False)
    correct: bool = True

    def sweeps(self) -> Sequence[Sweep]:
        return ()

    def mutants(self, settings: Settings) -> Iterator[tuple[str, Check]]:
        """A bound or an order may well survive a changed factor, so it has none."""
        statement = self.statement
        if statement.relation in {"=", "~"} and statement.right != ZERO and not statement.has_remainder:
            for change, factor in {"+25%": Fraction(5, 4), "-25%": Fraction(3, 4)}.items():
                changed = replace(statement, right=product(number(factor), statement.right))
                yield f"right side {change}", replace(self, statement=changed, earlier=None, correct=False)

    def at(self, settings: Settings) -> Statement:
        """The statement with the values of this run. One that lies in its range is the first to be tried."""
        values, statement = settings.parameters, self.statement
        endless = {name for name in self.fixed if values[name] == math.inf}

        def tried(span: Span) -> Span:
            value = values.get(span.name)
            if span.name in self.fixed:
                return Span(span.name, values[span.name], values[span.name])
            usable = isinstance(value, Fraction) and span.low <= value <= span.high and not (span.whole and value % 1)
            return replace(span, first=Fraction(value)) if usable and value is not None else span

        there = partial(at_infinity, names=endless)
        return replace(
            statement,
            left=there(statement.left),
            right=there(statement.right),
            spans=tuple(tried(span) for span in statement.spans if span.name not in endless),
            limits=tuple(replace(limit, target=limit.target and there(limit.target)) for limit in statement.limits),
            conditions=tuple(
                replace(c, smaller=there(c.smaller), larger=there(c.larger)) for c in statement.conditions
            ),
        )

    def calculation(self, settings: Settings) -> Callable[[], Finding] | None:
        """What is still to be worked out, in this process or another."""
        statement = self.at(settings)
        if (statement, settings.profile) in _findings:
            return None
        return partial(step_finding, statement, correct=self.correct, patient=settings.profile == "full")

    def remember(self, settings: Settings, finding: Finding) -> None:
        if len(_findings) >= MOST_REMEMBERED:
            del _findings[next(iter(_findings))]
        _findings[self.at(settings), settings.profile] = finding

    def _finding(self, settings: Settings) -> Finding:
        if (calculate := self.calculation(settings)) is None:
            return _findings[self.at(settings), settings.profile]
        finding = calculate()
        if self.correct:
            self.remember(settings, finding)
        return finding

    def judge(self, data: Data, settings: Settings) -> Finding:
        finding = self._finding(settings)
        if finding.status != "refuted":
            return finding
        return finding.model_copy(update={"reason": f"{self._standing(settings)} {finding.reason}"})

    def _standing(self, settings: Settings) -> str:
        if self.earlier is None:
            return "The step is wrong."
        wrong = next((step.id for step in self.earlier if step._finding(settings).status == "refuted"), None)
        return f"The first wrong step is “{self.id}”." if wrong is None else f"Also wrong, as is “{wrong}” before it."
