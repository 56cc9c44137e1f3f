"""What is to be derived: a formula with its limit and its assumptions, from the user's text to SymPy."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import sympy

from slopecheck.theory.general.arithmetic.precision import Number, exactly
from slopecheck.theory.general.asymptotics.parameters.algebra import raised
from slopecheck.theory.general.asymptotics.parameters.cell import Cell
from slopecheck.theory.general.asymptotics.parameters.inert import Integrated, Least, Root, Summed
from slopecheck.theory.general.asymptotics.parameters.rational import normal
from slopecheck.theory.general.asymptotics.parameters.solver import NEGATIVE, POSITIVE, ZERO, Literal, possible
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.calculus import worked_out
from slopecheck.theory.general.formulas.conditions import Approach, Condition, parse_approach, parse_conditions
from slopecheck.theory.general.formulas.names import canonical_name, suggestion
from slopecheck.theory.general.formulas.parser import at_infinity, defined_tree, parse_tree
from slopecheck.theory.general.formulas.rewriting import number, substituted, variable
from slopecheck.theory.general.formulas.symbolic import to_sympy
from slopecheck.theory.general.formulas.syntax import Node, excerpt, read_tree

MAX_PARAMETERS = 16
MAX_DEFINITIONS = 50

Texts = str | Iterable[str]
Definitions = Texts | Mapping[str, str]

_IN_GAMMAS: dict[str, Callable[..., sympy.Expr]] = {
    "factorial": lambda n: sympy.gamma(n + 1),
    "binomial": lambda n, k: sympy.gamma(n + 1) / (sympy.gamma(k + 1) * sympy.gamma(n - k + 1)),
    "beta": lambda a, b: sympy.gamma(a) * sympy.gamma(b) / sympy.gamma(a + b),
    "harmonic": lambda n: sympy.polygamma(0, n + 1) + sympy.EulerGamma,
    "tan": lambda x: sympy.sin(x) / sympy.cos(x),
    "cot": lambda x: sympy.cos(x) / sympy.sin(x),
}


@dataclass(frozen=True)
class Problem:
    """Parameters that were given values are numbers in all of its trees."""

    tree: Node
    approach: Approach
    conditions: tuple[Condition, ...] = ()

    @cached_property
    def names(self) -> list[str]:
        sides = (side for condition in self.conditions for side in (condition.smaller, condition.larger))
        trees = [self.tree, *sides, *filter(None, [self.approach.target])]
        return sorted(set().union(*(tree.free for tree in trees)) - {self.approach.variable})

    def _literals(self, symbols: Mapping[str, sympy.Symbol]) -> tuple[Literal, ...]:
        margins = ((lowered(c.larger, symbols) - lowered(c.smaller, symbols), c.strict) for c in self.conditions)
        return tuple((normal(margin), POSITIVE if strict else POSITIVE | ZERO) for margin, strict in margins)

    @cached_property
    def symbols(self) -> dict[str, sympy.Symbol]:
        """Marked positive where the assumptions say so, since SymPy then joins their powers."""
        real = {name: sympy.Symbol(name, real=True) for name in self.names}
        literals = self._literals(real)
        if not possible(literals):
            raise TheoryError(
                "no values of the parameters meet all the assumptions: check them, and any values that are set"
            )
        signed = (name for name in real if not possible((*literals, (real[name], NEGATIVE | ZERO))))
        return real | {name: sympy.Symbol(name, positive=True) for name in signed}

    @cached_property
    def domain(self) -> Cell:
        literals = tuple(literal for literal in self._literals(self.symbols) if literal[0].free_symbols)
        return Cell(tuple(self.symbols.values()), literals)

    @property
    def size(self) -> sympy.Symbol:
        """What tends to infinity: the variable, or the inverse of its distance from a finite target."""
        return sympy.Symbol(f"{self.approach.variable}`", positive=True)

    def formula(self, cell: Cell) -> sympy.Expr:
        values = {name: cell.restricted(symbol) for name, symbol in self.symbols.items()}
        target, side = self.approach.target, self.approach.side
        place = -side * self.size if target is None else lowered(target, values) + side / self.size
        return lowered(worked_out(self.tree), values | {self.approach.variable: place})


def lowered(node: Node, values: Mapping[str, sympy.Expr], depth: int = 0) -> sympy.Expr:
    """The tree in SymPy, with its operators inert."""
    if not node.args:
        return to_sympy(node, values)
    inner, bound = node.binding()
    if not bound:
        return _applied(node.kind, [lowered(arg, values, depth) for arg in node.args])
    kind = {"positive": True} if node.kind in {"solve", "minimum", "argmin"} else {"real": True}
    own = {name: sympy.Symbol(f"{name}`{depth}", **kind) for name in bound}

    def part(arg: Node, inside: bool = True) -> sympy.Expr:
        return lowered(arg, {**values, **own} if inside else values, depth + 1)

    if node.kind == "solve":
        return Root(part(node.args[0].args[0]) - part(node.args[0].args[1]), *own.values(), 0, sympy.oo)
    if node.kind in {"minimum", "argmin"}:
        relations = ((arg.kind, tuple(map(part, arg.args))) for arg in node.args[1:] if arg.kind != "name")
        constraints = [(*sides[:: -1 if sign[0] == ">" else 1], int(sign == "=")) for sign, sides in relations]
        return Least(part(node.args[0]), tuple(own.values()), tuple(constraints), -(node.kind == "minimum"))
    if node.kind == "slope":
        raise TheoryError("a derivative in it has no formula: work it out by hand")
    body, *rest = (part(arg, index in inner) for index, arg in enumerate(node.args))
    if node.kind == "product":
        return sympy.exp(Summed(sympy.log(body), *rest))
    return (Summed if node.kind == "sum" else Integrated)(body, *rest)


def _applied(kind: str, args: list[sympy.Expr]) -> sympy.Expr:
    names = {str(index): arg for index, arg in enumerate(args)}
    checked = to_sympy(Node(kind, tuple(map(variable, names))), names)
    if kind in _IN_GAMMAS and not checked.is_Rational:
        return _IN_GAMMAS[kind](*args)
    if not checked.has(sympy.Float):
        return checked
    factor, rest = args[0].as_independent(*args[0].free_symbols, as_Add=False)  # A long fractional power, kept exact.
    exponent, side = args[1] if kind == "^" else sympy.S.Half, sympy.sign(factor)
    return raised(side * factor, exponent, sympy.sign) * (side * rest) ** exponent


def _listed(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _definitions(*groups: Definitions) -> dict[str, Node]:
    """Each may use the others, in any order."""
    texts: dict[str, str] = {}
    for group in groups:
        for text in [f"{n} = {f}" for n, f in group.items()] if isinstance(group, Mapping) else _listed(group):
            left, equals, right = text.partition("=")
            if not (equals and left.strip()) or (typed := read_tree(left)).kind != "name":
                raise TheoryError(f"{excerpt(text)} defines no name: write it like 'p = k^(-a)'")
            if canonical_name(typed.name) in texts:
                raise TheoryError(f"{typed.name} is defined twice: keep one definition")
            texts[canonical_name(typed.name)] = right
    if len(texts) > MAX_DEFINITIONS:
        raise TheoryError(f"there are {len(texts)} definitions: keep to {MAX_DEFINITIONS}")
    uses = {
        name: {canonical_name(used) for used in read_tree(text).free} & texts.keys() for name, text in texts.items()
    }
    trees: dict[str, Node] = {}
    try:
        for name in TopologicalSorter(uses).static_order():
            trees[name] = defined_tree(texts[name], trees)
    except CycleError as circle:
        advice = "for an implicit equation, write solve(LEFT = RIGHT, x)"
        raise TheoryError(f"{circle.args[1][0]} is defined in terms of itself: {advice}") from None
    return trees


def _free_names(text: str, definitions: Mapping[str, Node]) -> set[str]:
    return {
        name
        for part in re.split("<=|>=|==|[<>≤≥=]", text)
        if part.strip()
        for name in parse_tree(part, None, definitions).free
    }


def _conditions(texts: Texts, names: Iterable[str], definitions: Mapping[str, Node]) -> list[Condition]:
    found = []
    for text in _listed(texts):
        sides = re.split("(?<![<>!])==?", text)
        relations = [f"{sides[0]}<={sides[1]}", f"{sides[0]}>={sides[1]}"] if len(sides) == 2 else [text]
        found += [condition for relation in relations for condition in parse_conditions(relation, names, definitions)]
    return found


def read_problem(
    formula: str | Node,
    limit: str,
    assume: Texts = (),
    define: Definitions = (),
    along: Definitions = (),
    values: Mapping[str, Number] | None = None,
    declared: Iterable[str] = (),
) -> Problem:
    """`e` is Euler's number, unless it is declared, assumed something of, or given a value."""
    definitions, assume = _definitions(define, along), _listed(assume)
    given = {canonical_name(name): value for name, value in (values or {}).items()}
    mentioned = {name for text in assume for name in _free_names(text, definitions)} | {*given, *declared}
    size = canonical_name(re.split("->|→", limit)[0].strip())
    if isinstance(formula, str):
        names = (parse_tree(formula, None, definitions).free - {"e"}) | mentioned | {size}
        tree = parse_tree(formula, names, definitions)
    else:
        tree, names = formula, formula.free | mentioned | {size}
    approach = parse_approach(limit, names, definitions)
    conditions = _conditions(assume, names, definitions)
    return _with_values(tree, approach, conditions, given)


def _with_values(tree: Node, approach: Approach, conditions: list[Condition], given: Mapping[str, Number]) -> Problem:
    size = approach.variable
    if size not in tree.free:
        raise TheoryError(f"the formula does not hold {size}: {suggestion(size, sorted(tree.free))}")
    known = {canonical_name(name): name for name in Problem(tree, approach, tuple(conditions)).names}
    for name in given:
        if name not in known:
            problem = (
                "tends to a limit, so it cannot be set"
                if name == canonical_name(size)
                else f"is no parameter: {suggestion(name, known)}"
            )
            raise TheoryError(f"{name} {problem}")
    endless = [known[name] for name, value in given.items() if value == float("inf")]
    numbers = {known[n]: number(Fraction(exactly(n, value))) for n, value in given.items() if known[n] not in endless}
    kept = []
    for condition in conditions:
        if size in condition.smaller.free | condition.larger.free:
            raise TheoryError(
                f"an assumption holds {size}, which tends to a limit: assume things of the parameters only"
            )
        if not (condition.smaller.free | condition.larger.free) & set(endless):
            kept.append(
                Condition(
                    substituted(condition.smaller, numbers), substituted(condition.larger, numbers), condition.strict
                )
            )
    target = approach.target and substituted(approach.target, numbers)
    found = Problem(
        substituted(at_infinity(tree, endless), numbers), Approach(size, target, approach.side), tuple(kept)
    )
    if len(found.names) > MAX_PARAMETERS:
        raise TheoryError(f"the formula has {len(found.names)} parameters: set some, to leave at most {MAX_PARAMETERS}")
    return found
