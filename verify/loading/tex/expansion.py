"""A paper as one run of tokens, with its files put in and its own macros written out."""

from collections.abc import Iterator
from pathlib import Path

from slopecheck.theory.general.formulas.latex.words import commands
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Skipped
from slopecheck.verify.loading.tex.blocks import is_block
from slopecheck.verify.loading.tex.macros import DEFINING, FROZEN, Macro, definitions
from slopecheck.verify.loading.tex.physics import written_plainly
from slopecheck.verify.loading.tex.stream import Stream
from slopecheck.verify.loading.tex.tokens import Token, file_tokens, joined

MAX_MACRO_DEPTH = 40
MAX_TOKENS_OF_ONE_USE = 100_000
MAX_TOKENS = 5_000_000
MAX_FILE_DEPTH = 20
OVER_THE_LIMIT = f"a macro that expands past the limit of {MAX_MACRO_DEPTH} levels or {MAX_TOKENS_OF_ONE_USE:,} tokens"

SECTIONS = commands("part chapter section subsection subsubsection paragraph subparagraph appendix")
_INPUTS = commands("input include subfile import subimport")
_PACKAGES = commands("usepackage RequirePackage")
# A paper may restyle these, but they mean what they meant.
_KEPT = SECTIONS | _INPUTS | DEFINING | commands(r"begin end left right label tag par item [ ] \ { } quad qquad text")
_END_OF_FILE = "end of file"


class Expander:
    r"""Iterates over the tokens. \begin{x} becomes the one token `\begin x`. `unread` lists the files left out."""

    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        self.stream, self.unread = Stream(), list[Skipped]()
        self.macros: dict[str, Macro] = {}
        self.shadowed: list[dict[str, Macro]] = []  # what each open environment has redefined
        self.reading: list[Path] = []
        self.has_physics = False
        self.total = self.of_this_use = 0
        self.open(path)
        if self.stream.peek() == _END_OF_FILE:
            raise InputError(f"{path} is empty: give the main file of a paper")

    def __iter__(self) -> Iterator[Token]:
        while self.stream.waiting:
            token = self.stream.waiting.pop()
            word = token.text
            if word == _END_OF_FILE:
                del self.reading[-1:]
            elif word in {r"\begin", r"\end"}:
                yield from self.environment(token)
            elif word in self.macros and token.depth < FROZEN:
                yield from self.expand(token)
            elif not (word[0] == "\\" and self.obey(token)) and not token.file.endswith(".sty"):
                yield token

    def obey(self, token: Token) -> bool:
        """Whether the token is a command about the source itself, which is then carried out."""
        if token.text in DEFINING:
            self.define(definitions(token, self.stream, self.macros))
        elif token.text in _INPUTS:
            self.include(token)
        elif token.text in _PACKAGES:
            self.stream.option()
            for name in reversed(joined(self.stream.argument()).split(",")):
                self.has_physics |= name.strip() == "physics"
                if (path := self.find(f"{name.strip()}.sty", token)) and not self.objection(path):
                    self.open(path)
        elif token.text == r"\iffalse":
            self.skip_false_branch()
        elif token.text == r"\endinput":
            self.leave_file()
        elif self.has_physics and (plain := written_plainly(token, self.stream)) is not None:
            self.stream.push(plain)
        else:
            return False
        return True

    def define(self, macros: dict[str, Macro]) -> None:
        for name in macros.keys() - _KEPT:
            if name in self.macros and self.shadowed:
                self.shadowed[-1].setdefault(name, self.macros[name])
            self.macros[name] = macros[name]

    def environment(self, token: Token) -> Iterator[Token]:
        token = token._replace(text=f"{token.text} {joined(self.stream.argument()).strip()}")
        if token.text.startswith(r"\begin"):
            self.shadowed.append({})
        elif self.shadowed:
            self.macros |= self.shadowed.pop()
        if token.text == r"\end document":
            self.leave_file()
        elif token.text in self.macros and not token.file.endswith(".sty"):
            yield from [token] * is_block(token.text)
            yield from self.expand(token)
        else:
            yield token

    def expand(self, token: Token) -> Iterator[Token]:
        self.of_this_use *= token.depth > 0
        if token.depth >= MAX_MACRO_DEPTH or self.of_this_use > MAX_TOKENS_OF_ONE_USE:
            yield token._replace(text=OVER_THE_LIMIT)
            return
        tokens = []
        for made in self.macros[token.text].use(token, self.stream):
            tokens.append(made)
            self.count(1, token)
        self.of_this_use += len(tokens) + 1
        self.stream.push(tokens)

    def count(self, tokens: int, place: Token) -> None:
        self.total += tokens
        if self.total > MAX_TOKENS:
            raise InputError(
                f"{place.file}:{place.line}: with its files and macros written out, the paper is over the limit of "
                f"{MAX_TOKENS:,} tokens: look for a macro that uses itself, or check one part at a time"
            )

    def include(self, token: Token) -> None:
        if self.stream.peek() == "{":
            parts = [self.stream.argument() for _ in range(1 + token.text.endswith("import"))]
        else:
            parts = [self.stream.take()]
            while self.stream.waiting and self.stream.waiting[-1].text not in {" ", r"\par", _END_OF_FILE}:
                parts[0].append(self.stream.waiting.pop())
        texts = (joined(self.macros[t.text].body) if t.text in self.macros else t.text for p in parts for t in p)
        name = "".join(texts).strip().strip('"')
        path = self.find(f"{name}.tex", token) or self.find(name, token)
        if path and not self.objection(path):
            self.open(path)
        elif not token.file.endswith(".sty"):
            why = self.objection(path) if path else "is not in the paper's folder"
            self.unread.append(Skipped(file=token.file, line=token.line, reason=f"The file {name} {why}."))

    def find(self, name: str, token: Token) -> Path | None:
        for folder in (self.folder, Path(token.file).parent):
            try:
                if (folder / name).resolve().is_relative_to(self.folder.resolve()) and (folder / name).is_file():
                    return folder / name
            except (OSError, RuntimeError, ValueError):  # no possible name of a file
                continue
        return None

    def objection(self, path: Path) -> str:
        if path.resolve() in self.reading:
            return "is put into itself"
        return f"lies more than {MAX_FILE_DEPTH} files deep" if len(self.reading) >= MAX_FILE_DEPTH else ""

    def open(self, path: Path) -> None:
        end = Token(_END_OF_FILE, str(path), 1)
        tokens = [*file_tokens(path), end._replace(text=" "), end]
        self.count(len(tokens) + 1000, end)
        self.reading.append(path.resolve())
        self.stream.push(tokens)

    def leave_file(self) -> None:
        while self.stream.waiting and self.stream.waiting[-1].text != _END_OF_FILE:
            self.stream.waiting.pop()

    def skip_false_branch(self) -> None:
        depth = 1
        while depth and self.stream.waiting and self.stream.waiting[-1].text != _END_OF_FILE:
            word = self.stream.waiting.pop().text
            opens = word.startswith(r"\if") and word not in {r"\iff", r"\ifthenelse"}
            depth += opens - (word == r"\fi" or (word == r"\else" and depth == 1))
