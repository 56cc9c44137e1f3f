"""How a passage uses its letters, which is what tells n(n + 1) from f(n + 1)."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.latex.grammar import Piece, Row, Terms, parse
from slopecheck.theory.general.formulas.latex.lexer import ROUND
from slopecheck.theory.general.formulas.latex.words import Words


@dataclass(frozen=True)
class Usage:
    """The names that stand alone, those that are applied as in f(x), and those that follow a d as in dx."""

    variables: frozenset[str] = frozenset()
    functions: frozenset[str] = frozenset()
    differentials: frozenset[str] = frozenset()

    def __or__(self, other: "Usage") -> "Usage":
        return Usage(
            self.variables | other.variables, self.functions | other.functions, self.differentials | other.differentials
        )


def is_bracket(piece: Piece | None) -> bool:
    return piece is not None and piece.kind == "OPEN" and piece.value in ROUND


def is_argument(bracket: Piece) -> bool:
    """Nobody writes a product as a(x), nor as a(x, y)."""
    (minus, row), *others = bracket.parts[0]
    alone = not (minus or others) and len(row) == 1 and not row[0].scripts
    return len(bracket.parts) > 1 or (alone and row[0].kind in {"SYMBOL", "NUMBER", "OPAQUE", "INFINITY"})


def is_d(piece: Piece) -> bool:
    return piece.kind == "PARTIAL" or (piece.kind == "SYMBOL" and piece.value.name == "d")


def rows_in(terms: Terms) -> Iterator[Row]:
    """Every row, down to those in exponents and in the limits of sums."""
    for _, row in terms:
        yield row
        for piece in row:
            for part in piece.parts:
                yield from rows_in(part)
            if (raised := piece.script("^")) and (raised != ("T",) or piece.kind == "BIG"):
                with suppress(TheoryError):
                    yield from rows_in(parse(raised))


def usage_of(formulas: Iterable[Words]) -> Usage:
    variables, functions, differentials = set(), set(), set()
    for words in formulas:
        with suppress(TheoryError, RecursionError):
            for row in rows_in(parse(words)):
                for before, piece, after in zip((None, *row), row, (*row[1:], None), strict=False):
                    if piece.kind != "SYMBOL":
                        continue
                    if after and is_bracket(after) and is_argument(after):
                        functions.add(piece.value.name)
                    elif not is_bracket(after) or piece.script("^") not in {(), ("-", "1")}:
                        variables.add(piece.value.name)
                    if before and is_d(before):
                        differentials.add(piece.value.name)
    return Usage(frozenset(variables), frozenset(functions), frozenset(differentials))
