"""From the text of a formula to its tree. Nothing here computes, and no text is ever executed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NoReturn

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.functions import FUNCTIONS
from slopecheck.theory.general.formulas.names import OPERATORS, function_name, suggestion

MAX_LENGTH = 2000
MAX_DEPTH = 24
MAX_DIGITS = 100
MAX_POWER_OF_TEN = 300

_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
_LOWERED = str.maketrans(_RAISED, "0123456789-+")
_SIGNS = {"**": "^", "==": "=", "−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*", "÷": "/"}
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)"
    rf"|(?P<raised>[⁻⁺]?[{_RAISED[:10]}]+)"
    rf"|(?P<name>[^\W\d{_RAISED}][^\W{_RAISED}]*|∞)"
    r"|(?P<quoted>`[^`]+`)"
    r"|(?P<sign>\*\*|==|[-+*/^=,()\[\]{}−–×·⋅÷])"
    r"|(?P<other>\S)"
)


@dataclass(frozen=True)
class Node:
    """One operation of a formula.

    `kind` is `number`, `name`, `constant`, one of `+ * ^ =`, `negative`, `reciprocal`, or the name of a function.
    """

    kind: str
    args: tuple["Node", ...] = ()
    name: str = ""
    number: Fraction = Fraction(0)

    def walk(self) -> Iterator["Node"]:
        yield self
        for arg in self.args:
            yield from arg.walk()


@dataclass(frozen=True)
class _Token:
    kind: str
    text: str
    column: int


def read_tree(text: str) -> Node:
    """The tree of a formula, with the precedence of Python: -x^2 is -(x^2), and a^b^c is a^(b^c)."""
    if len(text) > MAX_LENGTH:
        raise TheoryError(f"the formula has {len(text)} characters: shorten it to at most {MAX_LENGTH}")
    if not text.strip():
        raise TheoryError("the formula is empty: write one such as A * N^(-alpha)")
    reader = _Reader(text)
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

    def __init__(self, text: str) -> None:
        self.text = text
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

    def call(self, token: _Token, closing: str) -> Node:
        name = function_name(token.text)
        if name not in FUNCTIONS and name not in OPERATORS:
            hint = suggestion(token.text, [*FUNCTIONS, *OPERATORS])
            advice = hint if hint.endswith("?") else f"if it is a variable, put * before the bracket; if not, {hint}"
            self.fail(token, f"{excerpt(token.text)} is not a known function: {advice}")
        args = [self.argument(name)]
        while self.accept(","):
            args.append(self.argument(name))
        self.expect(closing)
        if name in OPERATORS:
            if not _well_formed(name, args):
                self.fail(token, f"{name} has the wrong arguments: write it like {OPERATORS[name]}")
        elif not FUNCTIONS[name].arity[0] <= len(args) <= FUNCTIONS[name].arity[1]:
            count = " to ".join(map(str, sorted(set(FUNCTIONS[name].arity))))
            advice = f"give it {count}; if {token.text} is a variable, put * before the bracket"
            self.fail(token, f"{name} has the wrong number of arguments: {advice}")
        return Node(name, tuple(args))

    def argument(self, function: str) -> Node:
        left = self.terms()
        if function in {"minimum", "argmin"} and self.accept("="):
            return Node("=", (left, self.terms()))
        return left


def _well_formed(operator: str, args: list[Node]) -> bool:
    kinds = [arg.kind for arg in args]
    if operator in {"minimum", "argmin"}:
        constrained = kinds[1:] == ["name", "name", "="] and args[1] != args[2]
        return kinds[0] != "=" and (constrained or kinds[1:] == ["name"])
    return len(args) == 4 and kinds[1] == "name"
