"""One file of a paper as tokens, each with its place. pylatexenc cuts the text."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pylatexenc.latexwalker import LatexWalker, LatexWalkerEndOfStream
from pylatexenc.macrospec import LatexContextDb

from slopecheck.verify.core.files import read_text

MAX_BYTES = 4 * 2**20
DIRECTIVE = re.compile(r"[%\s]*slopecheck\s*:", re.IGNORECASE)
_PLAIN = re.compile(r"(?: ?[A-Za-z0-9.,])+")
_VERBATIM = re.compile(r"\s*\{((?:[Vv]erbatim|lstlisting|minted|comment|filecontents|alltt)\*?)\}")


class Token(NamedTuple):
    """A command, a character, or a comment to us, which keeps its %. `depth` counts the macros that it came from."""

    text: str
    file: str
    line: int
    depth: int = 0


def joined(tokens: Iterable[Token]) -> str:
    return "".join(token.text for token in tokens)


def file_tokens(path: Path) -> Iterator[Token]:
    text = read_text(path, MAX_BYTES, r"split it into files, and \input them")
    walker = LatexWalker(text, latex_context=LatexContextDb())
    state, file, end, counted, line = walker.make_parsing_state(), str(path), 0, 0, 1
    while True:
        if plain := _PLAIN.match(text, end):  # Most of a paper is prose, and asking for each letter is slow.
            line += text.count("\n", counted, end)
            counted, end = end, plain.end()
            yield from (Token(letter, file, line) for letter in plain[0])
        try:
            found = walker.get_token(end, environments=False, parsing_state=state)
        except LatexWalkerEndOfStream:
            return
        line += text.count("\n", counted, found.pos)
        counted, end = found.pos, found.pos + found.len
        if found.pre_space:
            yield Token(r"\par" if found.pre_space.count("\n") > 1 else " ", file, line)
        word = "\\" + found.arg if found.tok == "macro" else found.arg
        if found.tok == "comment":
            if directive := DIRECTIVE.match(word):
                yield Token("%" + word[directive.end() :], file, line)
        elif (after := _after_verbatim(word, text, end)) > end:
            end = after
        elif word == "$$":
            yield from [Token("$", file, line)] * 2
        else:
            yield Token(r"\par" if word == "\n\n" else word, file, line)


def _after_verbatim(word: str, text: str, start: int) -> int:
    """Where text ends that TeX does not read as commands."""
    if word == r"\begin" and (environment := _VERBATIM.match(text, start)):
        closing = rf"\end{{{environment[1]}}}"
        return found + len(closing) if (found := text.find(closing, start)) >= 0 else len(text)
    if word in {r"\verb", r"\lstinline", r"\url"}:
        quoted = re.compile(r"\{[^}\n]*\}|\*?([^\s\[{]).*?\1").match(text, start)
        return quoted.end() if quoted else start
    return start
