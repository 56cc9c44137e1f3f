"""A paper's own macros: reading their definitions, and what a use of one stands for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from slopecheck.theory.general.formulas.latex.words import commands
from slopecheck.verify.loading.tex.stream import Stream, Tokens
from slopecheck.verify.loading.tex.tokens import Token, joined

FROZEN = 10**6  # the depth of a command that keeps the meaning that LaTeX gave it
_NEW = commands("newcommand renewcommand providecommand DeclareRobustCommand")
_DOCUMENT = commands("NewDocumentCommand RenewDocumentCommand DeclareDocumentCommand ProvideDocumentCommand")
_ENVIRONMENT = commands("newenvironment renewenvironment")
_PLAIN = commands("def gdef edef xdef")
DEFINING = _NEW | _DOCUMENT | _ENVIRONMENT | _PLAIN | commands("let DeclareMathOperator DeclarePairedDelimiter")


@dataclass(frozen=True)
class Macro:
    """`default` makes the first argument optional. A `paired` delimiter may take a star or a size first."""

    body: tuple[Token, ...]
    count: int = 0
    default: tuple[Token, ...] | None = None
    paired: bool = False

    def use(self, call: Token, stream: Stream) -> Iterator[Token]:
        if self.paired and not stream.accept("*"):
            stream.option()
        given = [] if self.default is None else [stream.option()]
        args = [[_placed(token, call) for token in self.default or ()] if arg is None else arg for arg in given]
        args += [stream.argument() for _ in range(self.count - len(args))]
        body = iter(self.body)
        for token in body:
            if token.text != "#":
                yield _placed(token, call)
            elif (mark := next(body, token).text) in set("123456789"[: len(args)]):
                yield from (part._replace(depth=max(part.depth, call.depth + 1)) for part in args[int(mark) - 1])
            else:
                yield _placed(token, call)


def _placed(token: Token, call: Token) -> Token:
    return Token(token.text, call.file, call.line, FROZEN if token.depth >= FROZEN else call.depth + 1)


def _made(place: Token, *words: str) -> Tokens:
    return [place._replace(text=word) for word in words]


def _unread(place: Token, name: str) -> Macro:
    """For a definition that we cannot follow. It must not be taken for LaTeX's command of the same name."""
    return Macro(tuple(_made(place, f"{name}, as the paper defines it,")))


def definitions(command: Token, stream: Stream, known: dict[str, Macro]) -> dict[str, Macro]:
    r"""What a defining command defines, read from the stream. An environment x is the macros \begin x and \end x."""
    stream.accept("*")
    name, word = joined(stream.argument()).strip(), command.text
    if name == r"\@" or stream.peek() == "@":  # a package's inner workings
        while stream.peek() not in {"{", r"\par", "", *DEFINING}:
            stream.take()
        stream.argument()
        return {}
    if word == r"\let":
        stream.accept("=")
        target = stream.take()
        return {name: known.get(joined(target)) or Macro(tuple(token._replace(depth=FROZEN) for token in target))}
    if word == r"\DeclareMathOperator":
        return {name: Macro((*_made(command, r"\operatorname", "{"), *stream.argument(), *_made(command, "}")))}
    if word == r"\DeclarePairedDelimiter":
        return {name: Macro((*stream.argument(), *_made(command, "#", "1"), *stream.argument()), 1, paired=True)}
    count, default = _parameters(word, stream)
    body = tuple(stream.argument())
    macro = _unread(command, name) if count is None else Macro(body, count, default)
    if word in _ENVIRONMENT:
        return {rf"\begin {name}": macro, rf"\end {name}": Macro(tuple(stream.argument()))}
    if "provide" in word.lower() and name in known:
        return {}
    return {name: _unread(command, name) if "@" in joined(body) else macro}


def _parameters(word: str, stream: Stream) -> tuple[int | None, tuple[Token, ...] | None]:
    if word in _PLAIN:
        pattern: Tokens = []
        while stream.peek() not in {"{", ""}:
            pattern += stream.take()
        return len(pattern) // 2 if re.fullmatch(r"(#\d){0,9}", joined(pattern)) else None, None
    if word in _DOCUMENT:
        kinds = joined(stream.argument()).replace(" ", "")
        return len(kinds) if re.fullmatch("m{0,9}", kinds) else None, None
    count, default = joined(stream.option() or ()).strip() or "0", stream.option()
    return int(count) if re.fullmatch("[0-9]", count) else None, None if default is None else tuple(default)
