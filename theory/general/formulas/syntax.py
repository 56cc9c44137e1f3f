"""From the text of a formula to its tree. Nothing here computes, and no text is ever executed."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NoReturn

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.distributions import DISTRIBUTIONS, distribution_name
from slopecheck.theory.general.formulas.functions import FUNCTIONS
from slopecheck.theory.general.formulas.names import OPERATORS, REMAINDERS, canonical_name, function_name, suggestion

MAX_LENGTH = 2000
MAX_DEPTH = 24
MAX_DIGITS = 100
MAX_POWER_OF_TEN = 300
RELATIONS = ("=", "<=", "<", ">=", ">")

_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
_LOWERED = str.maketrans(_RAISED, "0123456789-+")
_SIGNS = {
    "**": "^",
    "==": "=",
    "−": "-",
    "–": "-",
    "×": "*",
    "·": "*",
    "⋅": "*",
    "÷": "/",
    "≤": "<=",
    "≥": ">=",
    "∼": "~",
}
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)"
    rf"|(?P<raised>[⁻⁺]?[{_RAISED[:10]}]+)"
    rf"|(?P<name>[^\W\d{_RAISED}][^\W{_RAISED}]*|∞)"
    r"|(?P<quoted>`[^`]+`)"
    r"|(?P<sign>\*\*|[=<>]=|[-+*/^=<>≤≥~∼,()\[\]{}−–×·⋅÷])"
    r"|(?P<other>\S)"
)


@dataclass(frozen=True)
class Node:
    """One operation of a formula.

    `kind` is `number`, `name`, `constant`, one of `+ * ^`, `negative`, `reciprocal`, or the name of a function, an
    operator or a remainder. Among an operator's arguments it may also be a relation, or `~` between a variable and
    its `distribution`. An `element` is x[i]: its first argument names the sequence.
    """

    kind: str
    args: tuple["Node", ...] = ()
    name: str = ""
    number: Fraction = Fraction(0)

    def walk(self) -> Iterator["Node"]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def binding(self) -> tuple[range, list[str]]:
        """The arguments in which this node's own variables are bound, and those variables."""
        if self.kind in {"minimum", "argmin"}:
            return range(len(self.args)), [arg.name for arg in self.args[1:] if arg.kind == "name"]
        if self.kind == "expect":
            return range(len(self.args)), [draw.args[0].name for draw in self.args[1:]]
        if self.kind in {"sum", "product", "integral", "solve", "slope"}:
            return range(2), [self.args[1].name]
        return range(0), []

    @cached_property
    def free(self) -> frozenset[str]:
        """The variables that it depends on, without those that its operators bind."""
        if self.kind == "name":
            return frozenset([self.name])
        inner, bound = self.binding()
        parts = (arg.free.difference(bound) if index in inner else arg.free for index, arg in enumerate(self.args))
        return frozenset[str]().union(*parts)

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset([self.kind]).union(*(arg.kinds for arg in self.args))

    @cached_property
    def size(self) -> int:
        return 1 + sum(arg.size for arg in self.args)

    @cached_property
    def _hash(self) -> int:
        return hash((self.kind, self.args, self.name, self.number))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[type["Node"], tuple[object, ...]]:
        return Node, (self.kind, self.args, self.name, self.number)  # A hash is not the same in another process.


@dataclass(frozen=True)
class _Token:
    kind: str
    text: str
    column: int


def read_tree(text: str, sequences: Collection[str] = ()) -> Node:
    """The tree of a formula, with the precedence of Python: -x^2 is -(x^2), and a^b^c is a^(b^c).

    `sequences` settles that beta[i] is an element, and not a function in square brackets.
    """
    if len(text) > MAX_LENGTH:
        raise TheoryError(f"the formula has {len(text)} characters: shorten it to at most {MAX_LENGTH}")
    if not text.strip():
        raise TheoryError("the formula is empty: write one such as A * N^(-alpha)")
    reader = _Reader(text, sequences)
    tree = reader.terms()
    reader.expect("")
    return tree


def excerpt(text: str) -> str:
    """A formula as a message quotes it: on one line, and short."""
    line = " ".join(text.split())
    return repr(line if len(line) <= 70 else line[:67] + "...")


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        kind, typed, column = str(match.lastgroup), match.group(), match.start() + 1
        if kind == "raised":
            plain = typed.translate(_LOWERED)
            yield _Token("sign", "^", column)
            if plain[0] in "+-":
                yield _Token("sign", plain[0], column)
            yield _Token("number", plain.lstrip("+-"), column)
        elif kind == "sign":
            yield _Token(kind, _SIGNS.get(typed, typed), column)
        else:
            yield _Token(kind, "oo" if typed == "∞" else typed, column)
    yield _Token("end", "", len(text) + 1)


class _Reader:
    """Recursive descent, one method a level of precedence."""

    def __init__(self, text: str, sequences: Collection[str]) -> None:
        self.text, self.sequences = text, sequences
        self.waiting = list(_tokens(text))[::-1]
        self.depth = 0

    def fail(self, token: _Token, problem: str) -> NoReturn:
        raise TheoryError(f"in {excerpt(self.text)}, at character {token.column}: {problem}")

    def accept(self, *signs: str) -> str:
        token = self.waiting[-1]
        return self.waiting.pop().text if token.kind == "sign" and token.text in signs else ""

    def expect(self, closing: str) -> None:
        token = self.waiting.pop()
        if token.text == closing:
            return
        if token.kind == "end":
            self.fail(token, f"a bracket is still open: add {closing!r}")
        if token.kind in {"name", "number", "quoted"} or token.text in _BRACKETS:
            self.fail(token, f"an operator is missing before {excerpt(token.text)}: write products with *, as in 2*x")
        self.unexpected(token)

    def unexpected(self, token: _Token) -> NoReturn:
        if token.kind == "end":
            self.fail(token, "the formula stops too soon: add a number or a name")
        advice = {
            "!": "write factorial(n)",
            "|": "write abs(x)",
            "√": "write sqrt(x)",
            "\\": "write plain text such as alpha/2, not LaTeX",
            ",": "write numbers with a decimal point and no commas",
            "=": "give one side of the equation",
        }.get(token.text, "use numbers, names, + - * / ^, matched brackets and functions")
        self.fail(token, f"{token.text!r} cannot stand here: {advice}")

    def terms(self) -> Node:
        terms = [self.factors()]
        while sign := self.accept("+", "-"):
            terms.append(self.factors() if sign == "+" else Node("negative", (self.factors(),)))
        return terms[0] if len(terms) == 1 else Node("+", tuple(terms))

    def factors(self) -> Node:
        factors = [self.signed()]
        while sign := self.accept("*", "/"):
            factors.append(self.signed() if sign == "*" else Node("reciprocal", (self.signed(),)))
        return factors[0] if len(factors) == 1 else Node("*", tuple(factors))

    def signed(self) -> Node:
        self.depth += 1  # Every kind of nesting passes through here.
        if self.depth > MAX_DEPTH:
            self.fail(self.waiting[-1], f"the formula is nested more than {MAX_DEPTH} deep: flatten it")
        if sign := self.accept("+", "-"):
            node = self.signed() if sign == "+" else Node("negative", (self.signed(),))
        else:
            node = self.atom()
            if self.accept("^"):
                node = Node("^", (node, self.signed()))
        self.depth -= 1
        return node

    def atom(self) -> Node:
        if opening := self.accept(*_BRACKETS):
            inner = self.terms()
            self.expect(_BRACKETS[opening])
            return inner
        token = self.waiting.pop()
        if token.kind == "number":
            return self.number(token)
        if token.kind == "quoted":
            return Node("name", name=token.text[1:-1])
        if token.kind != "name":
            self.unexpected(token)
        if opening := self.accept("(", "["):
            return self.call(token, _BRACKETS[opening])
        return Node("name", name=token.text)

    def number(self, token: _Token) -> Node:
        plain = token.text.lower().replace("_", "").replace("−", "-")
        if len(plain) > MAX_DIGITS or abs(int(plain.partition("e")[2] or 0)) > MAX_POWER_OF_TEN:
            limits = f"{MAX_DIGITS} digits, between 1e-{MAX_POWER_OF_TEN} and 1e{MAX_POWER_OF_TEN}"
            self.fail(token, f"the number is too long or too large: keep to {limits}")
        return Node("number", number=Fraction(plain))

    def listed(self, read: Callable[[], Node], closing: str) -> list[Node]:
        args = [read()]
        while self.accept(","):
            args.append(read())
        self.expect(closing)
        return args

    def call(self, token: _Token, closing: str) -> Node:
        name = function_name(token.text)
        if name in OPERATORS:
            args = self.listed(self.argument, closing)
            if not _well_formed(Node(name, tuple(args))):
                self.fail(token, f"{name} has the wrong arguments: write it like {OPERATORS[name]}")
            return Node(name, tuple(args))
        if closing == "]" and (name not in FUNCTIONS or canonical_name(token.text) in self.sequences):
            return Node("element", (Node("name", name=token.text), *self.listed(self.terms, closing)))
        if name not in FUNCTIONS and name not in REMAINDERS:
            self.fail(token, f"{excerpt(token.text)} is not a known function: {_instead_of(token.text)}")
        args = self.listed(self.terms, closing)
        least, most = FUNCTIONS[name].arity if name in FUNCTIONS else (1, 1)
        if not least <= len(args) <= most:
            count = " to ".join(map(str, sorted({least, most})))
            advice = f"give it {count}; if {token.text} is a variable, put * before the bracket"
            self.fail(token, f"{name} has the wrong number of arguments: {advice}")
        return Node(name, tuple(args))

    def argument(self) -> Node:
        left = self.terms()
        if self.accept("~"):
            return Node("~", (left, self.distribution()))
        relation = self.accept(*RELATIONS)
        return Node(relation, (left, self.terms())) if relation else left

    def distribution(self) -> Node:
        token = self.waiting[-1]
        if (name := distribution_name(canonical_name(token.text))) not in DISTRIBUTIONS:
            self.fail(
                token, f"{excerpt(token.text)} is not a known distribution: {suggestion(name, DISTRIBUTIONS, 0.8)}"
            )
        self.waiting.pop()
        args = self.listed(self.terms, ")") if self.accept("(") and not self.accept(")") else []
        if len(args) != len(parameters := DISTRIBUTIONS[name].parameters):
            self.fail(token, f"{name} has the wrong number of parameters: write {name}({', '.join(parameters)})")
        return Node("distribution", tuple(args), name)


def _instead_of(typed: str) -> str:
    """A near name is offered only for a slip of the finger: sinc is not a misspelt sin, nor erfi a misspelt erf."""
    known, name = [*FUNCTIONS, *OPERATORS], function_name(typed)
    slips = [other for other in known if _is_slip(name, other)]
    if len(slips) == 1:
        return f"did you mean {slips[0]!r}?"
    return f"if it is a variable, put * before the bracket; if not, write it in terms of {', '.join(known)}"


def _is_slip(typed: str, known: str) -> bool:
    """Two letters swapped, or an inner letter left out or doubled."""
    swapped = {known[:i] + known[i + 1] + known[i] + known[i + 2 :] for i in range(len(known) - 1)}
    dropped = {known[:i] + known[i + 1 :] for i in range(1, len(known) - 1)} if len(known) > 3 else set()
    return typed in swapped | dropped | {known[: i + 1] + known[i:] for i in range(len(known))}


def _well_formed(operator: Node) -> bool:
    first, *rest = operator.args
    kinds = [arg.kind for arg in rest]
    if operator.kind == "solve":
        return first.kind == "=" and kinds == ["name"]
    if first.kind in {*RELATIONS, "~"} or not rest:
        return False
    if operator.kind == "diff":
        return kinds == ["name"] or (kinds == ["name", "number"] and rest[1].number in range(1, 9))
    if operator.kind == "expect":
        if not all(draw.kind == "~" and draw.args[0].kind == "name" for draw in rest):
            return False
        names = operator.binding()[1]  # A distribution may depend on the variables before it.
        return len(set(names)) == len(names) and not any(d.args[1].free & set(names[i:]) for i, d in enumerate(rest))
    if operator.kind in {"minimum", "argmin"}:
        names = operator.binding()[1]
        free = len(set(names)) == len(names) > kinds.count("=")
        return free and set(kinds[len(names) :]) <= set(RELATIONS)
    return len(rest) == 3 and kinds[0] == "name" and not set(kinds) & {*RELATIONS, "~"}
