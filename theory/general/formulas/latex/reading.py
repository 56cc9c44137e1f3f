"""What a LaTeX formula means. Wherever print allows two meanings, both are worked out and the formula is refused."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.latex import operators
from slopecheck.theory.general.formulas.latex.grammar import Piece, Row, Terms, parse
from slopecheck.theory.general.formulas.latex.lexer import Symbol
from slopecheck.theory.general.formulas.latex.meanings import (
    DISTRIBUTIONS,
    ORDERS,
    SPECIAL,
    TRIGONOMETRIC,
    applied,
    bracketed,
    evaluated,
    raised_to,
)
from slopecheck.theory.general.formulas.latex.symbols import CALL, element, paper_latex, sequences_in, settled
from slopecheck.theory.general.formulas.latex.usage import Usage, is_argument, is_bracket, usage_of
from slopecheck.theory.general.formulas.latex.words import GREEK, UPRIGHT, Words, group_end, spelt, split, words_of
from slopecheck.theory.general.formulas.rewriting import INFINITY, ONE, number, quotient, variable
from slopecheck.theory.general.formulas.syntax import Node

_USUAL_FUNCTIONS = frozenset(["f", "g", "F", "G", "Phi"])
_RATES = frozenset("jkmn") | {"omega", "Omega", "lambda", "nu"}
_ANGLES = frozenset("txyz") | {"theta", "vartheta", "phi", "varphi", "psi", "tau", "xi"}
_ENDS_ARGUMENT = {"TIMES", "SLASH", "FUNCTION", "BIG", "BAR", "MEAN", "DIFFERENTIAL", "LEADING"}


class Ambiguous(TheoryError):
    """The formula has two readings, and the message gives both."""


def read_latex(latex: str) -> Node:
    r"""The tree of a formula that stands on its own.

    >>> print(paper_latex(read_latex(r"\sum_{k>N} k(k+1)/2")))
    \sum_{k = N + 1}^{\infty} \frac{k \, \left(k + 1\right)}{2}
    >>> try:
    ...     read_latex("1/2n")
    ... except Ambiguous as error:
    ...     print(error)
    it may mean \frac{1}{2 \, n} or \frac{1}{2} \cdot n
    """
    words = words_of(latex)
    tree = read_words(words[:-1] if words[-1:] in {(".",), (",",)} else words)
    tree = settled(tree, sequences_in(tree))
    if unknown := sorted(name for name in tree.free if "$" in name or name.endswith(CALL)):
        raise TheoryError(f"{unknown[0]} has no known meaning")
    return tree


def read_words(words: Words, usage: Usage | None = None) -> Node:
    """The tree, with its elements not yet settled. `usage` is that of the passage around the formula."""
    try:
        usage = usage_of([words]) | (usage or Usage())
        reader = _Reader(usage)
        tree = reader.formula(words)
        for fork in range(reader.forks):
            if (other := _Reader(usage, fork).formula(words)) != tree:
                raise Ambiguous(f"it may mean {paper_latex(tree)} or {paper_latex(other)}")
    except RecursionError:
        raise TheoryError("it is nested too deeply") from None
    return tree


def _times(factors: list[Node]) -> Node:
    if not factors:
        raise TheoryError("an operator has nothing to act on")
    return Node("*", tuple(factors)) if len(factors) > 1 else factors[0]


class _Reader:
    """Takes the first meaning at each fork, except at the one numbered `turn`."""

    def __init__(self, usage: Usage, turn: int = -1) -> None:
        self.usage, self.turn, self.forks = usage, turn, 0
        self.bound: list[str] = []
        self.reaching: list[str] = []  # the variables of operators that ran to the end of their term

    def fork(self) -> bool:
        self.forks += 1
        return self.forks - 1 == self.turn

    @contextmanager
    def binding(self, *names: str) -> Iterator[None]:
        self.bound += names
        yield
        del self.bound[-len(names) :]

    def formula(self, words: Words) -> Node:
        return self.terms(parse(words))

    def terms(self, terms: Terms) -> Node:
        found: list[Node] = []
        outer, reaching = self.reaching, dict[str, int]()
        for minus, row in operators.integrals_joined(terms):
            self.reaching = []
            term = self.row(operators.with_differentials(row) if any(map(operators.is_integral, row)) else row)
            term = Node("negative", (term,)) if minus else term
            strays = [place for name, place in reaching.items() if name in term.free and name not in self.bound]
            if strays and self.fork():  # In \sum_i a_i + b_i, the sum may run over both terms.
                found[strays[0]] = _extended(found[strays[0]], term)
                continue
            if any(piece.kind == "BAR" for piece in row) and any(t.free & self.usage.differentials for t in found):
                raise TheoryError("it is not clear how far back the bar reaches")
            reaching |= dict.fromkeys(self.reaching, len(found))
            found.append(term)
        self.reaching = outer
        return Node("+", tuple(found)) if len(found) > 1 else found[0]

    def row(self, row: Row) -> Node:
        factors: list[Node] = []
        while row:
            first = row[0]
            if first.kind == "BAR":
                factors, row = [self.between(_times(factors), first)], row[1:]
            elif first.kind == "SLASH":
                below, row = self.factor(row[1:])
                while row and row[0].kind not in {"TIMES", "SLASH", "BAR"} and not self.fork():
                    more, row = self.factor(row)
                    below = Node("*", (below, more))
                factors.append(Node("reciprocal", (below,)))
            else:
                if first.kind == "GROUP" and len(first.parts[0]) > 1 and (factors or row[1:] or first.scripts):
                    raise TheoryError("a sum stands in braces, which do not show in print")
                mixed = _is_mixed_number(row) and self.fork()
                factor, row = self.factor(row[first.kind == "TIMES" :])
                if mixed:
                    factor, row = Node("+", (factor, self.piece(row[0]))), row[1:]
                factors.append(factor)
        return _times(factors)

    def factor(self, row: Row) -> tuple[Node, Row]:
        """The first factor of a row, and the rest of the row."""
        if not row:
            raise TheoryError("an operator has nothing to act on")
        first, rest = row[0], row[1:]
        if first.kind == "FUNCTION":
            is_extremum = first.value in {"min", "max"} and first.script("_")
            return self.extremum(first, rest) if is_extremum else self.function(first, rest)
        if first.kind == "BIG":
            return self.integral(first, rest) if operators.is_integral(first) else self.sum(first, rest)
        if first.kind == "MEAN":
            return self.scripted(self.mean(first.value, rest[0]), rest[0]), rest[1:]
        if derivative := operators.derivative_in(first):
            return self.derivative(*derivative, first, rest)
        if first.kind == "SYMBOL" and rest and is_bracket(rest[0]) and (call := self.call(first, rest[0])):
            return self.scripted(call, rest[0]), rest[1:]
        if first.kind == "SYMBOL" and first.value.name in {"Delta", "delta", "d"} and rest and not first.scripts:
            is_change = first.value.name == "Delta" or first.value.upright
            if is_change and rest[0].kind == "SYMBOL":  # \Delta x is one quantity.
                return self.scripted(self.opaque(first.value.typed + rest[0].value.typed), rest[0]), rest[1:]
        return self.piece(first), rest

    def piece(self, piece: Piece) -> Node:
        if piece.kind == "OPEN" and piece.value in "([" and piece.script("_") and len(piece.parts) == 1:
            return self.between(self.terms(piece.parts[0]), piece)
        if piece.kind == "SYMBOL" and piece.value.name == "e" and piece.script("^") and "e" not in self.bound:
            return self.scripted(Node("exp", (self.formula(piece.script("^")),)), replace(piece, scripts=()))
        return self.scripted(self.atom(piece), piece)

    def atom(self, piece: Piece) -> Node:
        if piece.kind == "NUMBER":
            return number(Fraction(piece.value))
        if piece.kind in {"SYMBOL", "OPAQUE"}:
            return self.symbol(piece.value) if piece.kind == "SYMBOL" else self.opaque(piece.value)
        if piece.kind == "INFINITY":
            return INFINITY
        parts = [self.terms(part) for part in piece.parts]
        if piece.kind == "PAIR":
            return Node("binomial", tuple(parts)) if piece.value == r"\binom" else quotient(*parts)
        if piece.kind == "ROOT":
            degree = piece.value and self.formula(piece.value)
            return Node("^", (parts[0], quotient(ONE, degree))) if degree else Node("sqrt", tuple(parts))
        if len(parts) != 1:
            raise TheoryError("it has a list" if parts else "it has a differential or an operator out of place")
        return bracketed(piece.value, parts[0])

    def scripted(self, node: Node, piece: Piece) -> Node:
        signs = [sign for sign, _ in piece.scripts]
        if "_" in signs or len(set(signs)) < len(signs):
            raise TheoryError("it has a subscript on what is no symbol, or a double factorial")
        for sign, words in piece.scripts:
            if words == ("T",) and "T" not in self.usage.variables:
                raise Ambiguous("its ^T may mean a transpose or the power T")
            node = Node("factorial", (node,)) if sign == "!" else Node("^", (node, self.formula(words)))
        return node

    def symbol(self, symbol: Symbol) -> Node:
        if symbol.name in {"e", "pi"} and symbol.name not in self.bound:
            return Node("constant", name=symbol.name)
        if not symbol.subscript or symbol.name in self.bound:
            return variable(symbol.name)
        words = symbol.subscript
        if not UPRIGHT.intersection(words):
            with suppress(TheoryError):
                letters = all(word.isalpha() or word in GREEK for word in words)
                parts = [(word,) for word in words] if letters else split(words, ",")
                if not (letters and len(words) > 2):
                    name = "" if "$" in symbol.name else symbol.name
                    return element(symbol.stem, *map(self.formula, parts), name=name)
        return self.opaque(symbol.typed) if self.bound_in(words) else variable(symbol.name)

    def bound_in(self, words: Words) -> list[str]:
        letters = {word.lstrip("\\") for word in words}
        return [name for name in dict.fromkeys(self.bound) if name.partition("_")[0] in letters]

    def opaque(self, words: Words) -> Node:
        if r"\begin" in words:  # What the matrix holds is lost by now, so two would look the same.
            raise TheoryError("it has a matrix or cases")
        name, indices = f"${spelt(words)}$", self.bound_in(words)
        return element(name, *map(variable, indices)) if indices else variable(name)

    def call(self, head: Piece, bracket: Piece) -> Node | None:
        """f(x), or None if the letter multiplies the bracket."""
        name, power = head.value.name, head.script("^")
        is_variable = name in self.usage.variables or name in self.bound or name in {"pi", "e"}
        if head.value.stem in {"O", "o"} and head.value.subscript:
            raise TheoryError(f"the order {spelt(head.value.typed)} is not read")
        if name in ORDERS and not is_variable and not power:
            return Node(name, (self.atom(bracket),))
        if not is_argument(bracket):
            is_function = name in self.usage.functions or (name in {*SPECIAL, *_USUAL_FUNCTIONS} and not is_variable)
            is_inside = name in self.terms(bracket.parts[0]).free
            is_open = is_function == is_variable and (is_variable or len(bracket.parts[0]) > 1)
            if is_inside or (not self.fork() if is_open else is_variable):
                return None
        args = [self.terms(part) for part in bracket.parts]
        if power == ("-", "1") or "!" in dict(head.scripts):
            raise TheoryError("it has the inverse of a function" if power else "it has n!(m), which is not read")
        if len(args) in SPECIAL.get(name, ()):
            called = Node(SPECIAL[name][len(args)], tuple(args))
        else:
            called = element(name + CALL, *args, *map(variable, self.bound_in(head.value.subscript)))
        return Node("^", (called, self.formula(power))) if power else called

    def function(self, head: Piece, rest: Row) -> tuple[Node, Row]:
        name, base = head.value, self.formula(head.script("_")) if head.script("_") else None
        power = self.formula(head.script("^")) if head.script("^") else None
        if rest and rest[0].kind == "GROUP" and not rest[0].scripts and len(rest[0].parts[0]) == 1:
            inner = rest[0].parts[0][0]
            rest = rest if inner[0] or len(inner[1]) > 1 else (*inner[1], *rest[1:])
        if rest and is_bracket(rest[0]):
            bracket, args = rest[0], [self.terms(part) for part in rest[0].parts]
            if bracket.scripts and name in {"log", "ln", "lg"} and len(args) == 1 and self.fork():
                return raised_to(applied(name, [self.scripted(args[0], bracket)], base), power), rest[1:]
            return self.scripted(raised_to(applied(name, args, base), power), bracket), rest[1:]
        argument, rest = self.bare_argument(name, rest)
        return raised_to(applied(name, [argument], base), power), rest

    def extremum(self, head: Piece, rest: Row) -> tuple[Node, Row]:
        name = operators.positive_variable(head)
        with self.binding(name):
            body = self.row(rest)
        self.reaching.append(name)
        least = Node("minimum", (body if head.value == "min" else Node("negative", (body,)), variable(name)))
        return least if head.value == "min" else Node("negative", (least,)), ()

    def bare_argument(self, name: str, row: Row) -> tuple[Node, Row]:
        r"""How far a function without brackets reaches: \sin 2x takes both, and \log n / n takes one."""
        first, rest = self.factor(row)
        factors = [first]
        while rest and rest[0].kind not in _ENDS_ARGUMENT:
            plain = rest[0].kind == "SYMBOL" and not any(map(is_bracket, rest[1:2]))
            is_phase = plain and name in TRIGONOMETRIC and _is_phase(factors[-1], rest[0].value.stem)
            usual = is_phase or (plain and first.kind == "number" and rest[0].value.name == "pi")
            if not usual and self.fork():
                return _times(factors), rest
            more, rest = self.factor(rest)
            factors.append(more)
        if rest[1:] and rest[0].kind == "SLASH" and rest[1].kind != "FUNCTION":
            below, after = self.factor(rest[1:])
            if first == ONE or not ((first.free and first.free <= below.free) or self.fork()):
                return quotient(_times(factors), below), after
        return _times(factors), rest

    def sum(self, big: Piece, rest: Row) -> tuple[Node, Row]:
        name, first, last = operators.index_range(big)
        ends = self.formula(first), self.formula(last)
        after: Row = ()
        with self.binding(name):
            if big.value == r"\prod":
                rest, after = self.multiplied(name, rest)
            body = self.row(rest)
        self.reaching.append(name)
        return Node("sum" if big.value == r"\sum" else "product", (body, variable(name), *ends)), after

    def multiplied(self, name: str, row: Row) -> tuple[Row, Row]:
        """The part of a row that a product runs over. What follows without its index may lie inside or outside."""
        rest, seen = row, False
        while rest:
            if seen and rest[0].kind != "SLASH" and name not in self.row(rest).free:
                is_product = rest[rest[0].kind == "TIMES"].value == r"\prod"
                return (row[: -len(rest)], rest) if is_product or self.fork() else (row, ())
            if seen and rest[0].kind == "SLASH" and name not in self.row(rest[1:]).free:
                return (row[: -len(rest)], rest) if self.fork() else (row, ())
            factor, rest = self.factor(rest[rest[0].kind in {"TIMES", "SLASH"} :])
            seen = seen or name in factor.free
        return row, ()

    def integral(self, big: Piece, rest: Row) -> tuple[Node, Row]:
        name, inside, after = operators.integrand(rest)
        low, high = split(big.script("_"), "=")[-1], big.script("^")
        if low == (r"\mathbb", "{", "R", "}") and not high:
            low, high = ("-", r"\infty"), (r"\infty",)
        if not (low and high):
            raise TheoryError("an integral does not give both ends of its range")
        ends = self.formula(low), self.formula(high)
        with self.binding(name):
            # A product that follows, free of the variable, is left to the product that this integral may stand in.
            cuts = [] if after else [place for place, piece in enumerate(inside) if place and piece.value == r"\prod"]
            if cut := next((place for place in cuts if name not in self.row(inside[place:]).free), 0):
                inside, after = inside[:cut], inside[cut:]
            body = self.row(inside)
        if rest[0].kind in {"DIFFERENTIAL", "LEADING"}:
            self.reaching.append(name)
        return Node("integral", (body, variable(name), *ends)), after

    def derivative(self, names: list[str], above: Row, piece: Piece, rest: Row) -> tuple[Node, Row]:
        with self.binding(*names):
            if above:
                body = self.row(above)
            else:
                body, after = self.factor(rest)
                is_closed = is_bracket(rest[0])
                body, rest = (body, after) if not after or (is_closed and self.fork()) else (self.row(rest), ())
        for name in names:
            body = Node("diff", (body, variable(name)))
        return self.scripted(body, piece), rest

    def mean(self, subscript: Words, bracket: Piece) -> Node:
        drawn, law = (*split(subscript, r"\sim"), ())[:2]
        name, start = operators.lone_name(drawn), next((i for i, word in enumerate(law) if word in "(["), 0)
        kind = "".join(word for word in law[:start] if word.isalpha())
        if not name or kind not in DISTRIBUTIONS or group_end(law, start) != len(law):
            raise TheoryError(f"the distribution in {spelt(subscript)} is not known")
        distribution = DISTRIBUTIONS[kind]([self.formula(part) for part in split(law[start + 1 : -1], ",")])
        with self.binding(name):
            return Node("expect", (self.atom(bracket), Node("~", (variable(name), distribution))))

    def between(self, body: Node, piece: Piece) -> Node:
        """[F]_a^b, or F with a bar that gives one value or two."""
        below, above = split(piece.script("_"), "="), split(piece.script("^"), "=")
        names = {operators.lone_name(below[0])} if len(below) == 2 else body.free & self.usage.differentials
        ends = [self.formula(end[-1]) for end in (below, above) if end[-1]]
        names = names or body.free.difference(*(end.free for end in ends))
        if len(names) != 1 or "" in names or (len(ends) < 2 and len(below) != 2):
            raise TheoryError("it does not say which variable takes the values in its subscript")
        return evaluated(body, min(names), ends)


def _is_phase(factor: Node, following: str) -> bool:
    r"""Whether the next letter is still in the argument, as in \sin kx, and unlike the r of \sin\theta\, r."""
    stem = factor.name.partition("_")[0]
    return not factor.free or stem in _RATES or (stem not in _ANGLES and following in _ANGLES | {"pi"})


def _is_mixed_number(row: Row) -> bool:
    if len(row) < 2 or row[0].kind != "NUMBER" or row[0].scripts or row[1].value != r"\frac" or row[1].scripts:
        return False
    return all(len(part) == 1 and [piece.kind for piece in part[0][1]] == ["NUMBER"] for part in row[1].parts)


def _extended(term: Node, more: Node) -> Node:
    """The term, with `more` added inside the operator that ends it."""
    if term.kind in {"sum", "product", "integral", "minimum"}:
        return replace(term, args=(Node("+", (term.args[0], more)), *term.args[1:]))
    if not term.args:
        return Node("+", (term, more))
    return replace(term, args=(*term.args[:-1], _extended(term.args[-1], more)))
