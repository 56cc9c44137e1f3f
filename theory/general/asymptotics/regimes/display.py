"""From the engine's own symbols to expressions in the user's names, which SymPy can read and evaluate."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import sympy

from slopecheck.theory.general.asymptotics.derivation import InOrder, Step
from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis
from slopecheck.theory.general.asymptotics.expansions.monomial import Monomial
from slopecheck.theory.general.asymptotics.expansions.tidy import presented, with_joint_powers
from slopecheck.theory.general.asymptotics.methods import narration
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived
from slopecheck.theory.general.asymptotics.parameters.inert import Harmonics, Inert, Least, Root, outermost
from slopecheck.theory.general.asymptotics.parameters.numeric import value
from slopecheck.theory.general.asymptotics.parameters.rational import factored
from slopecheck.theory.general.asymptotics.regimes.merging import SIZE, close
from slopecheck.theory.general.asymptotics.regimes.problem import Problem, lowered

_root, _minimum = sympy.Function("Root"), sympy.Function("minimum")


@dataclass(frozen=True)
class Display:
    problem: Problem

    @property
    def distance(self) -> sympy.Expr:
        """What the law is a power of: the variable, or its distance from a finite target."""
        approach, x = self.problem.approach, sympy.Symbol(self.problem.approach.variable)
        if approach.target is None:
            return -approach.side * x
        return approach.side * (x - self.plain(lowered(approach.target, self.problem.symbols)))

    @property
    def direction(self) -> int:
        return 1 if self.problem.approach.target is None else -1

    def order(self, order: Monomial) -> sympy.Expr:
        return self.plain(order.expression(lambda _: sympy.Symbol(SIZE, positive=True)))

    def exponent(self, order: Monomial, rank: int) -> sympy.Expr:
        return self.plain(factored(order.power_of((0, rank)) * (1 if rank else self.direction)))

    def coefficient(self, coefficient: sympy.Expr, run: Analysis) -> sympy.Expr:
        """Shortened for the reader, unless that changes its value: the check was of the coefficient as it is."""
        shown = presented(coefficient, run.signs, self.problem.domain)
        if not (coefficient.has(Inert) or run.orders.oscillates(coefficient)):
            shown = with_joint_powers(self.plain(shown))
        same = shown == coefficient or close(run.signs.value(shown), run.signs.value(coefficient), 1e-6)
        return self.plain(shown if same else coefficient)

    def plain(self, expression: sympy.Basic, names: dict[sympy.Symbol, sympy.Symbol] | None = None) -> sympy.Basic:
        """In symbols that carry no assumptions, as `sympify` makes them."""
        names = {} if names is None else names
        taken = {*self.problem.names, self.problem.approach.variable}
        symbols = sorted(expression.atoms(sympy.Symbol), key=lambda symbol: (len(symbol.name), symbol.name))
        sizes = [symbol for symbol in symbols if symbol.name == SIZE or symbol == self.problem.size]
        taken |= {narration.name(symbol) for symbol in symbols}
        for symbol in symbols:
            if symbol not in names and symbol not in sizes:
                used = taken | {new.name for new in names.values()}
                letters = "jkm" if symbol.is_integer else "uvw"
                fresh = (
                    name for index in count() for letter in letters if (name := f"{letter}{index or ''}") not in used
                )
                names[symbol] = sympy.Symbol(narration.name(symbol) or next(fresh))
        numbers = {
            root: found
            for root in outermost(expression, Root)
            if not root.free_symbols and not narration.name(root.variable) and (found := value(root, {}))
        }
        expression = expression.xreplace({root: sympy.Float(found, 12) for root, found in numbers.items()})
        if sizes:
            distance = sympy.Dummy(positive=True)
            logs = {sympy.log(size): sympy.log(self.distance**self.direction) for size in sizes}
            expression = expression.xreplace(logs).xreplace(dict.fromkeys(sizes, distance**self.direction))
            expression = expression.xreplace({distance: self.distance})
        return _unwrapped(expression.xreplace(names))

    def steps(self, run: Analysis) -> Iterator[Step]:
        names: dict[sympy.Symbol, sympy.Symbol] = {}
        run.names.clear()
        run.spend = lambda work: None
        with run.signs.mode("glance"):
            for note in list(run.notes):
                try:
                    lines = list(note())
                except NotDerived:  # A constant of a part that does not matter.
                    continue
                yield from (Step(s.name, self._statement(s.statement, run, names), s.note) for s in lines)

    def _presented(self, expression: sympy.Expr, run: Analysis) -> sympy.Expr:
        """Only a product of gamma functions gains by it, and what the user typed stays as it is."""
        if not expression.has(sympy.gamma) or _is_typed(expression):
            return expression
        if expression.is_Add:
            return sympy.Add(*(self._presented(term, run) for term in expression.args))
        constant, rest = expression.as_independent(*run.signs.ranges, Inert, as_Add=False)
        return presented(constant, run.signs, self.problem.domain) * rest

    def _statement(self, statement: sympy.Basic, run: Analysis, names: dict[sympy.Symbol, sympy.Symbol]) -> sympy.Basic:
        if isinstance(statement, sympy.Expr):
            written, variable = (
                self.plain(self._presented(statement, run), names),
                sympy.Symbol(self.problem.approach.variable),
            )
            written = written if _is_typed(statement) else _joined(written, variable)
            return InOrder(variable, written) if written.is_Mul and variable in written.free_symbols else written
        parts = (self._statement(arg, run, names) for arg in statement.args)
        return statement.func(*parts, evaluate=False) if statement.is_Relational else statement.func(*parts)


def _is_typed(expression: sympy.Expr) -> bool:
    """Whether it holds a variable that the user bound, and so is a part of their formula."""
    return any(narration.name(symbol) and "`" in symbol.name for symbol in expression.atoms(sympy.Symbol))


def _joined(term: sympy.Expr, variable: sympy.Symbol) -> sympy.Expr:
    if not term.is_Mul or term.has(sympy.Sum, sympy.Integral):
        return term
    constant, order = term.as_independent(variable, as_Add=False)
    return with_joint_powers(constant) * order


def _unwrapped(expression: sympy.Basic) -> sympy.Basic:
    """Nothing is simplified around a sum or an integral, since SymPy would try to evaluate it."""
    if not expression.has(Inert):
        return expression
    args = [_unwrapped(arg) for arg in expression.args]
    if isinstance(expression, Harmonics):
        return sympy.Sum(sympy.re(args[0], evaluate=False), (args[1], 1, sympy.oo))
    if isinstance(expression, Root):
        return _root(*args[: 2 if args[2:] == [0, sympy.oo] else 4])
    if isinstance(expression, Least):
        relations = ((sympy.Eq if equal else sympy.Le)(a, b, evaluate=False) for a, b, equal in args[2])
        return _minimum(args[0], *args[1], *relations)
    if isinstance(expression, Inert):
        return (sympy.Sum if expression.lattice else sympy.Integral)(args[0], tuple(args[1:]))
    with sympy.evaluate(False):
        return expression.func(*args)
