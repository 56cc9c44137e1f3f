"""From the words of a formula to the terminals of its grammar. A symbol takes its accents and its subscript along."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.functions import FUNCTIONS
from slopecheck.theory.general.formulas.latex.words import (
    BRACKETS,
    CLOSING,
    GREEK,
    UPRIGHT,
    Words,
    argument,
    commands,
    group_end,
    outermost,
    spelt,
    split,
)
from slopecheck.theory.general.formulas.names import function_name

Terminal = tuple[str, Any]

ROUND = ("(", "[", r"\{")
_ACCENTS = commands("hat bar tilde check breve dot ddot")
_FONTS = commands("mathcal mathscr mathfrak mathbb mathds mathbbm")
_BOLD = commands("mathbf boldsymbol bm pmb vec bf")
_MARKS = {("*",): "star", ("'",): "prime", ("'", "'"): "primeprime", ("+",): "plus", ("-",): "minus"}
_NAMED = commands("Pr det dim deg gcd")
_AFTER_A_NAME = {"", "+", "-", "/", ",", r"\cdot", *CLOSING}
_NOT_A_PRODUCT = {",", ";", "=", r"\mid", r"\in", r"\le", r"\ge", "<", ">", r"\|"}
# In a paper, \beta and \psi are variables far more often than functions, and \Gamma is settled by its use.
_FUNCTIONS = {*FUNCTIONS, "lg", "sech", "csch", "coth", "sec", "csc"} - {"beta", "gamma", "zeta", "digamma", "sqrt"}
_SIGNS = {"+": "SIGN", "-": "SIGN", "/": "SLASH", r"\cdot": "TIMES", "!": "BANG", ",": "_COMMA", r"\infty": "INFINITY"}
_SIGNS |= {r"\sum": "BIG", r"\prod": "BIG", r"\int": "BIG", r"\partial": "PARTIAL"}
_UNREAD = {
    **dict.fromkeys(commands("dots ldots cdots dotsb dotsc dotsm vdots"), "it has an ellipsis"),
    **dict.fromkeys(_BOLD | commands("top intercal dagger nabla langle otimes odot"), "it has vectors or matrices"),
    **dict.fromkeys(commands("cup cap setminus emptyset in subset subseteq bigcup bigcap"), "it is about sets"),
    r"\begin": "it has a matrix or cases",
}


@dataclass(frozen=True)
class Symbol:
    r"""A letter with its decorations: \hat\sigma_1 has the `stem` sigma_hat and the `subscript` 1."""

    stem: str
    typed: Words
    subscript: Words = ()
    upright: bool = False

    @property
    def name(self) -> str:
        label = "".join(word.lstrip("\\") for word in self.subscript if word not in {*UPRIGHT, "{", "}"})
        if not self.subscript:
            return self.stem
        return f"{self.stem}_{label}" if label.isalnum() else f"${spelt(self.typed)}$"


def terminals(words: Words) -> list[Terminal]:
    return list(_Lexer(words).run())


def _as_prefix(words: Words) -> Words:
    r"""{a \over b} as \frac{a}{b}, and likewise \choose."""
    for infix, prefix in {r"\over": r"\frac", r"\choose": r"\binom"}.items():
        if len(parts := split(words, infix)) == 2:
            return (prefix, "{", *parts[0], "}", "{", *parts[1], "}")
    return words


class _Lexer:
    def __init__(self, words: Words) -> None:
        self.words, self.place = _as_prefix(words), 0
        self.open: list[str] = []

    def peek(self) -> str:
        return self.words[self.place] if self.place < len(self.words) else ""

    def argument(self) -> Words:
        found, self.place = argument(self.words, self.place)
        return found

    def braced(self) -> list[Terminal]:
        return [("_BEGIN", "{"), *terminals(self.argument()), ("_END", "}")]

    def run(self) -> Iterator[Terminal]:
        last = ""
        while self.place < len(self.words):
            for terminal in self.next(after_operand=last not in {"", "SIGN", "TIMES", "SLASH", "OPEN", "FUNCTION"}):
                last = terminal[0]
                yield terminal

    def next(self, after_operand: bool) -> list[Terminal]:
        start, word = self.place, self.peek()
        if number := re.match(r"[0-9]+(\.[0-9]+)?|\.[0-9]+", "".join(self.words[start : start + 101])):
            self.place += number.end()
            return [("NUMBER", number.group())]
        if named := self.named():
            return named
        if word == "{":
            return self.braced()
        self.place += 1
        if word in _SIGNS or (word == "*" and after_operand):
            return [(_SIGNS.get(word, "TIMES"), word)]
        if word in {"^", "_"}:
            return [("SCRIPT", (word, self.argument()))]
        if word in {r"\frac", r"\binom", r"\sqrt"}:
            return self.with_arguments(word)
        if word in {r"\underbrace", r"\overbrace"}:
            inner = self.braced()
            self.scripts()
            return inner
        if word in {r"\|", r"\lVert", r"\langle"}:
            return self.norm(start)
        return [self.bracket(word, after_operand)]

    def with_arguments(self, word: str) -> list[Terminal]:
        if word != r"\sqrt":
            return [("PAIR", word), *self.braced(), *self.braced()]
        degree: Words = ()
        if self.peek() == "[":
            end = group_end(self.words, self.place)
            degree, self.place = self.words[self.place + 1 : end - 1], end
        return [("ROOT", degree), *self.braced()]

    def bracket(self, word: str, after_operand: bool) -> Terminal:
        if word in {"|", r"\rvert"} and self.peek() in {"_", "^"} and self.open[-1:] not in (["|"], [r"\lvert"]):
            return "BAR", word
        if word in CLOSING or (word == "|" and after_operand and self.open[-1:] == ["|"]):
            if not self.open or BRACKETS.get(self.open.pop(), "|") != word:
                raise TheoryError(f"the bracket {word} closes nothing, or one of another kind")
            return "_CLOSE", word
        if word in BRACKETS or word == "|":
            self.open.append(word)
            return "OPEN", word
        raise TheoryError(_UNREAD.get(word, f"{word} is not read"))

    def norm(self, start: int) -> list[Terminal]:
        if self.words[start] != r"\|":
            self.place = group_end(self.words, start)
        elif r"\|" in self.words[self.place :]:
            self.place = self.words.index(r"\|", self.place) + 1
        else:
            raise TheoryError(r"the bracket \| is not closed")
        end, scripts = self.place, self.scripts()
        kind = ("_", "{", *scripts["_"], "}") if "_" in scripts else ()
        return [("OPAQUE", self.words[start:end] + kind), *_power(scripts)]

    def scripts(self) -> dict[str, Words]:
        found: dict[str, Words] = {}
        while (sign := self.peek()) in {"_", "^", "'"} and (sign == "'" or sign not in found):
            self.place += 1
            found[sign] = (*found.get(sign, ()), "'") if sign == "'" else self.argument()
        return found

    def named(self) -> list[Terminal]:
        """A symbol or a function, if one stands here."""
        start, word = self.place, self.peek()
        self.place += 1
        if word in UPRIGHT or (word, self.peek()) == ("{", r"\rm"):
            self.place -= word == "{"
            name = "".join(part.lstrip("\\") for part in self.argument() if part not in {r"\rm", "{", "}", *UPRIGHT})
            if not name.isalpha():
                raise TheoryError("it has words inside it")
            if len(name) > 1 and function_name(name) in _FUNCTIONS:
                return [("FUNCTION", name)]
            return self.decorated(start, name, upright=True, is_operator=len(name) > 1 or name in "EP")
        if word.startswith("\\") and word not in GREEK and function_name(word[1:]) in _FUNCTIONS - {"binomial"}:
            return [("FUNCTION", word[1:])]
        if word in _ACCENTS | _FONTS | _BOLD:
            return self.accented(start, word)
        if word in GREEK | _NAMED or (word.isascii() and word.isalpha()):
            return self.decorated(start, word.lstrip("\\"), is_operator=word in _NAMED)
        self.place = start
        return []

    def accented(self, start: int, accent: str) -> list[Terminal]:
        inner = self.argument()
        if accent in _BOLD or accent in commands("mathbb mathds mathbbm"):
            if accent in _BOLD and inner not in {("E",), ("P",), ("1",)}:
                raise TheoryError(_UNREAD[accent])
            return self.decorated(start, "".join(inner) + "_bb", is_operator=True)
        found = [terminal for terminal in terminals(inner) if terminal[0] not in {"_BEGIN", "_END"}]
        if [kind for kind, _ in found] != ["SYMBOL"]:
            raise TheoryError(f"{accent} stands over more than one symbol")
        name = found[0][1].name
        return self.decorated(start, name if (accent, name) == (r"\mathcal", "O") else f"{name}_{accent[1:]}")

    def decorated(self, start: int, stem: str, upright: bool = False, is_operator: bool = False) -> list[Terminal]:
        typed, scripts = self.words[start : self.place], self.scripts()
        for sign in ("'", "^"):
            if scripts.get(sign) in _MARKS:
                typed += ("^", "{", *(r"\prime" if mark == "'" else mark for mark in scripts[sign]), "}")
                stem += "_" + _MARKS[scripts.pop(sign)]
        subscript, raised = scripts.get("_", ()), scripts.get("^", ())
        symbol = Symbol(stem, typed + (("_", "{", *subscript, "}") if subscript else ()), subscript, upright)
        end = group_end(self.words, self.place) if self.peek() in ROUND else self.place
        inside = self.words[self.place + 1 : end - 1] if end > self.place else ()
        if stem in {"E_bb", "E"} and r"\sim" in subscript and inside and not raised:
            return [("MEAN", subscript)]
        if is_operator and not inside and (not upright or stem.endswith("_bb") or self.peek() not in _AFTER_A_NAME):
            raise TheoryError(f"{spelt(typed)} has no argument in brackets")
        is_label = "'" in scripts or (raised[:1] == ("(",) and group_end(raised, 0) == len(raised) and stem != "e")
        is_label = is_label or bool(raised and raised[0] in UPRIGHT)
        if inside and (is_operator or is_label or _is_no_product(inside, stem)):
            self.place = end
        elif not is_label:
            return [("SYMBOL", replace(symbol, upright=upright)), *_power(scripts)]
        return [("OPAQUE", self.words[start : self.place])]


def _is_no_product(inside: Words, stem: str) -> bool:
    """Whether brackets hold what only a function of unknown meaning takes, as in p(x | y) or L(w; x)."""
    outer = [word for _, word in outermost(inside)]
    marks = _NOT_A_PRODUCT.intersection(outer) - {r"\|"}
    if stem in {"O", "o", "Theta", "Omega"}:
        return False
    return bool(marks - {","}) or outer.count("|") % 2 == 1 or bool(_BOLD.intersection(inside))


def _power(scripts: dict[str, Words]) -> list[Terminal]:
    return [("SCRIPT", ("^", scripts["^"]))] if "^" in scripts else []
