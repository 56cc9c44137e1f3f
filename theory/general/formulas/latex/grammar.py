"""The grammar of a LaTeX formula. It gives terms as rows of pieces, and leaves to `reading` what binds to what."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args
from lark.lexer import Lexer

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.latex.lexer import Terminal, terminals
from slopecheck.theory.general.formulas.latex.words import BRACKETS, CLOSING, Words
from slopecheck.theory.general.formulas.syntax import MAX_DEPTH, MAX_LENGTH

GRAMMAR = """
terms: (unsigned | signed) signed*
unsigned: _row
signed: SIGN+ _row
_row: piece (piece | operator piece)*
operator: TIMES | SLASH
?piece: atom | piece SCRIPT -> scripted | piece BANG -> factorial
atom: NUMBER | SYMBOL | OPAQUE | INFINITY | FUNCTION | BIG | PARTIAL | MEAN | BAR
    | OPEN terms (_COMMA terms)* _CLOSE
    | PAIR _group _group
    | ROOT _group
    | _group -> group
_group: _BEGIN terms _END
%declare NUMBER SYMBOL OPAQUE INFINITY FUNCTION BIG PARTIAL MEAN BAR OPEN PAIR ROOT
%declare SIGN TIMES SLASH SCRIPT BANG _COMMA _CLOSE _BEGIN _END
"""


@dataclass(frozen=True)
class Piece:
    """A terminal with what it encloses. `scripts` are its ^, _ and ! in order, each with its words."""

    kind: str
    value: Any = None
    parts: tuple["Terms", ...] = ()
    scripts: tuple[tuple[str, Words], ...] = ()

    def script(self, sign: str) -> Words:
        return dict(self.scripts).get(sign, ())


Row = tuple[Piece, ...]
Terms = tuple[tuple[bool, Row], ...]  # each row, and whether it is subtracted


class _Ready(Lexer):
    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, found: list[Terminal]) -> Iterator[Token]:  # type: ignore[override]
        return (Token(kind, value) for kind, value in found)


@v_args(inline=True)
class _Pieces(Transformer[Token, Terms]):
    def terms(self, *terms: tuple[bool, Row]) -> Terms:
        return terms

    def unsigned(self, *row: Piece) -> tuple[bool, Row]:
        return False, row

    def signed(self, *parts: Any) -> tuple[bool, Row]:
        minuses = sum(part == "-" for part in parts)
        return minuses % 2 == 1, tuple(part for part in parts if isinstance(part, Piece))

    def atom(self, token: Token, *parts: Terms) -> Piece:
        return Piece(token.type, token.value, parts)

    operator = atom

    def group(self, terms: Terms) -> Piece:
        """Braces cannot be seen in print, so around one piece they are as good as absent."""
        (minus, row), *others = terms
        alone = not (minus or others) and len(row) == 1 and not row[0].scripts
        return row[0] if alone else Piece("GROUP", "{", (terms,))

    def scripted(self, piece: Piece, script: Token) -> Piece:
        return replace(piece, scripts=(*piece.scripts, script.value))

    def factorial(self, piece: Piece, _: Token) -> Piece:
        return replace(piece, scripts=(*piece.scripts, ("!", ())))


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, start="terms", parser="lalr", lexer=_Ready, transformer=_Pieces())


@lru_cache(maxsize=4096)
def parse(words: Words) -> Terms:
    if len(words) > MAX_LENGTH:
        raise TheoryError(f"it has more than {MAX_LENGTH} symbols")
    if max(accumulate((word in BRACKETS) - (word in CLOSING) for word in words), default=0) > MAX_DEPTH:
        raise TheoryError(f"it is nested more than {MAX_DEPTH} deep")
    try:
        terms: Terms = _parser().parse(terminals(words))  # type: ignore[assignment]
    except UnexpectedInput:
        raise TheoryError("it is not a whole formula") from None
    return terms
