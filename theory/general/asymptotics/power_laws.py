"""The engine for SymPy expressions, where one power law holds on the whole domain. Each result is an `Asymptote`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import sympy

from slopecheck.theory.general.asymptotics.derivation import Asymptote, Derivation, Step, equation
from slopecheck.theory.general.asymptotics.derive import SECONDS, checked_groups
from slopecheck.theory.general.asymptotics.domain import Domain, without_floats
from slopecheck.theory.general.asymptotics.expansions.monomial import Monomial
from slopecheck.theory.general.asymptotics.parameters.algebra import exponential
from slopecheck.theory.general.asymptotics.parameters.numeric import value
from slopecheck.theory.general.asymptotics.parameters.rational import factored
from slopecheck.theory.general.asymptotics.regimes.cases import Case, Law
from slopecheck.theory.general.asymptotics.regimes.display import Display
from slopecheck.theory.general.asymptotics.regimes.merging import SIZE, Group, groups, same_law
from slopecheck.theory.general.asymptotics.regimes.problem import Problem
from slopecheck.theory.general.asymptotics.regimes.wording import condition, cover
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.conditions import Approach, Condition
from slopecheck.theory.general.formulas.parser import parse_tree
from slopecheck.theory.general.formulas.rewriting import ZERO
from slopecheck.theory.general.formulas.symbolic import to_tree
from slopecheck.theory.general.formulas.syntax import Node

_CORRECTION_NOTE = "The largest of the terms left out, with c₀ for the prefactor above."


@dataclass(frozen=True)
class Expanded:
    """A formula's checked cases, and the way back from the engine's symbols to the caller's."""

    problem: Problem
    groups: list[Group]
    corrected: bool  # whether a second term was confirmed
    placed: set[str]  # the variables of a minimum that were confirmed, off the borders
    symbols: Mapping[sympy.Symbol, sympy.Symbol]

    @staticmethod
    def of(tree: Node, x: sympy.Symbol, domain: Domain, symbols: Iterable[sympy.Symbol], terms: int = 2) -> "Expanded":
        cell = domain.cell(set(symbols) - {x})
        conditions = (
            Condition(ZERO, to_tree(margin if 1 in signs else -margin), 0 not in signs)
            for margin, signs in cell.literals
        )
        problem = Problem(tree, Approach(str(x), None, -1), tuple(conditions))
        checked = checked_groups(problem, terms, SECONDS, alike=1)
        everything = [case for group, _ in checked for case in group.cases]
        for group, confirmation in checked:
            if confirmation.reason:
                where = condition(cover(group.cases, everything, problem.domain), problem.domain)
                raise TheoryError(
                    confirmation.reason + ("" if where == sympy.true else f" where {where}: assume that away")
                )
        names = {sympy.Symbol(str(symbol)): symbol for symbol in (x, *cell.free)}
        placed = (set(found.argmin) for group, found in checked if len(group.cases[0].cell.free) == len(problem.names))
        corrected = all(found.terms > 1 for _, found in checked)
        return Expanded(problem, [group for group, _ in checked], corrected, set.intersection(*placed), names)

    @property
    def variable(self) -> sympy.Symbol:
        return self.symbols[sympy.Symbol(self.problem.approach.variable)]

    def only(self) -> Group:
        if len(self.groups) == 1 and not self.groups[0].patches:
            return self.groups[0]
        everything, domain = [case for group in self.groups for case in group.cases], self.problem.domain
        parts = [group.cases for group in self.groups] if len(self.groups) > 1 else [self.groups[0].patches]
        where = "; ".join(str(condition(cover(part, everything, domain), domain)) for part in parts)
        advice = "add an assumption that fixes it, or use derive"
        raise TheoryError(f"cannot tell which term leads, as there is a law of its own for {where}: {advice}")

    def exponent(self, order: Monomial) -> sympy.Expr:
        return Display(self.problem).exponent(order, 0).xreplace(self.symbols)

    def coefficient(self, case: Case, coefficient: sympy.Expr) -> sympy.Expr:
        assert case.run is not None
        with case.run.signs.mode("glance"):
            return Display(self.problem).coefficient(case.run.close(coefficient), case.run).xreplace(self.symbols)

    def asymptote(self) -> Asymptote:
        cases = self.only().cases
        law = cases[0].law
        if not (law and law.terms and is_power(*law.terms[0])):
            raise TheoryError(
                "its law is no power of the size: use derive, which also gives logarithms and exponentials"
            )
        (prefactor, order), *rest = law.terms
        bare = Asymptote(
            self.variable, self.coefficient(cases[0], prefactor), self.exponent(order), sympy.S.Zero, -sympy.oo
        )
        widest = [case for case in cases if len(case.cell.free) == len(cases[0].cell.free)]
        if (
            self.corrected
            and is_power(*rest[0])
            and len(groups(widest, 2)) == 1
            and all(_finite(law, case) for case in cases)
        ):
            correction = self.coefficient(cases[0], rest[0].coefficient / prefactor)
            return replace(bare, correction=correction, correction_exponent=self.exponent(rest[0].order / order))
        later = {r / case.law.terms[0].order for case in widest if case.law for r in _next_orders(case) if not r.growth}
        return replace(bare, correction_exponent=sympy.Max(*map(self.exponent, later))) if later else bare

    def steps(self) -> tuple[Step, ...]:
        run = self.groups[0].cases[0].run
        assert run is not None
        return tuple(dict.fromkeys(Display(self.problem).steps(run)))


def _next_orders(case: Case) -> tuple[Monomial, ...]:
    assert case.law is not None
    return (case.law.terms[1].order,) if len(case.law.terms) > 1 else case.law.later


def _finite(general: Law, case: Case) -> bool:
    """Whether the general second term serves in this case too. It may vanish there."""
    assert case.law is not None and case.witness is not None
    return same_law(general, case.law, 2, case.witness) or value(general.terms[1].coefficient, case.witness) == 0


def is_power(coefficient: sympy.Expr, order: Monomial) -> bool:
    steady = all(symbol.name != SIZE for symbol in coefficient.free_symbols)
    return steady and not order.growth and all(key == (0, 0) for key, _ in order.powers)


def _asymptote(expression: sympy.Expr, x: sympy.Symbol, domain: Domain) -> Asymptote:
    expression = without_floats(expression)
    return Expanded.of(to_tree(expression), x, domain, expression.free_symbols).asymptote()


def dominant_balance(expression: sympy.Expr, x: sympy.Symbol, domain: Domain) -> Asymptote:
    """The leading power of an expression as x → ∞, and its first correction.

    >>> x, a, b = sympy.symbols("x a b", positive=True)
    >>> dominant_balance(x**-a + x**-b, x, Domain((b < a,))).exponent
    -b
    """
    return _asymptote(expression, x, domain)


def invert(law: Asymptote, y: sympy.Symbol, domain: Domain) -> Asymptote:
    """Solve the implicit equation law(x) = y for x, as y → ∞."""
    if domain.sign(law.exponent) != 1:
        raise TheoryError(f"cannot invert a law with exponent {law.exponent}: assume that it is positive")
    beyond = sympy.Symbol("`beyond", positive=True)  # x - 1, since the correction may have a root of its own near 0
    left = without_floats(law.expression.xreplace({law.variable: 1 + beyond}))
    root = Node("solve", (Node("=", (to_tree(left), to_tree(y))), to_tree(beyond)))
    inverse = Expanded.of(Node("+", (root, to_tree(sympy.S.One))), y, domain, left.free_symbols - {beyond}).asymptote()
    if law.correction != 0 or law.correction_exponent.is_infinite:
        return (
            inverse if law.correction != 0 else replace(inverse, correction=sympy.S.Zero, correction_exponent=-sympy.oo)
        )
    return replace(
        inverse, correction=sympy.S.Zero, correction_exponent=factored(law.correction_exponent / law.exponent)
    )


@dataclass(frozen=True)
class PowerSum:
    """S(x) = Σ_{j ≥ 1} weight(j) · kernel(x · rate(j))."""

    index: sympy.Symbol
    variable: sympy.Symbol
    weight: sympy.Expr
    rate: sympy.Expr
    kernel: sympy.Lambda

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, sympy.Lambda):
            raise TheoryError("the kernel is not a function: write it like sympy.Lambda(t, sympy.exp(-t))")
        for name in ("weight", "rate", "kernel"):
            object.__setattr__(self, name, without_floats(getattr(self, name)))
        if any(self.variable in part.free_symbols for part in (self.weight, self.rate, self.kernel)):
            raise TheoryError(
                f"{self.variable} may enter the sum only as the factor of its rate: take it out elsewhere"
            )

    @property
    def summand(self) -> sympy.Expr:
        return self.weight * self.kernel(self.variable * self.rate)


def sum_asymptote(total: PowerSum, domain: Domain) -> Asymptote:
    """The leading term and first correction of the sum as x → ∞.

    >>> j, x, t = sympy.symbols("j x t", positive=True)
    >>> sum_asymptote(PowerSum(j, x, j**-3, j**-2, sympy.Lambda(t, sympy.exp(-t))), Domain()).leading
    1/(2*x)
    """
    summand = total.summand.replace(sympy.exp, exponential)  # exp(x log(1 - p)) has a value at p = 1 only as a power.
    return _asymptote(sympy.Sum(summand, (total.index, 1, sympy.oo)), total.variable, domain)


def model_law(
    name: sympy.Expr, formula: str, x: sympy.Symbol, domain: Domain, terms: int = 2, **parts: sympy.Expr
) -> Derivation:
    """The law of a model's formula, in which each of `parts` stands for a SymPy expression, with its steps."""
    tree = parse_tree(formula, None, {key: to_tree(part) for key, part in parts.items()})
    symbols = {symbol for part in parts.values() for symbol in part.free_symbols if str(symbol) in tree.free}
    expanded = Expanded.of(tree, x, domain, symbols, terms)
    law = expanded.asymptote()
    corrections = [Step("First correction", law.corrected_statement(name), _CORRECTION_NOTE)] * (law.correction != 0)
    model = Step(
        "The model", equation(name, Display(expanded.problem).plain(expanded.problem.formula(expanded.problem.domain)))
    )
    return Derivation((model, *expanded.steps(), Step("Leading term", law.statement(name)), *corrections), law)
