"""A LaTeX formula as words: commands and single characters, without what only changes its look."""

import re
from collections.abc import Iterator, Sequence

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.names import canonical_name

Words = tuple[str, ...]


def commands(names: str) -> frozenset[str]:
    return frozenset("\\" + name for name in names.split())


GREEK = commands(
    "alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi pi varpi rho varrho "
    "sigma varsigma tau upsilon phi varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega "
    "ell hbar"
)
TEXT = commands("text textrm textup textnormal textit textsf texttt textsc textbf mbox hbox emph")
UPRIGHT = TEXT | commands("mathrm operatorname mathit mathsf mathtt")
BRACKETS = {"(": ")", "[": "]", r"\{": r"\}", "{": "}"} | {
    rf"\l{name}": rf"\r{name}" for name in ("floor", "ceil", "vert", "Vert", "angle")
}
CLOSING = frozenset(BRACKETS.values())
GAPS = commands("quad qquad")

_SIZES = commands("left right middle mleft mright") | {
    f"\\{size}{side}" for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r", "m")
}
_UNSEEN = {"~", r"\,", r"\;", r"\:", r"\!", r"\>", "\\ ", "\\\n", "\\\t", r"\/"} | commands(
    "displaystyle textstyle scriptstyle limits nolimits nonumber notag thinspace enspace negthinspace medspace "
    "thickspace allowbreak qedhere relax mathstrut strut hfill xspace protect small footnotesize "
    "ensuremath mathop mathrel mathbin mathord smash boxed mathclap mathllap mathrlap lefteqn shoveleft shoveright"
)
_UNSEEN_WITH_ARGUMENT = commands("label tag hspace vspace phantom hphantom vphantom color textcolor mspace")
_UNSEEN_WITH_OPTION = commands("displaybreak pagebreak nopagebreak linebreak nolinebreak")
_SPELLINGS = {
    **dict.fromkeys(commands("dfrac tfrac cfrac nicefrac sfrac"), r"\frac"),
    **dict.fromkeys(commands("dbinom tbinom"), r"\binom"),
    **dict.fromkeys([*commands("leq leqslant leqq"), "≤"], r"\le"),
    **dict.fromkeys([*commands("geq geqslant geqq"), "≥"], r"\ge"),
    **dict.fromkeys([*commands("rightarrow longrightarrow"), "→"], r"\to"),
    **dict.fromkeys([r"\times", "×", "·", "⋅"], r"\cdot"),
    **{r"\lt": "<", r"\gt": ">", "−": "-", r"\vert": "|", r"\Vert": r"\|", r"\ast": "*", r"\star": "*"},
    **{r"\lbrace": r"\{", r"\rbrace": r"\}", r"\lbrack": "[", r"\rbrack": "]", "∞": r"\infty", "≈": r"\approx"},
    **{r"\widehat": r"\hat", r"\widetilde": r"\tilde", r"\overline": r"\bar", r"\prime": "'"},
}


def words_of(latex: str) -> Words:
    r"""
    >>> words_of(r"\left(\tfrac12 \, α\right)")
    ('(', '\\frac', '1', '2', '\\alpha', ')')
    """
    typed = re.findall(r"\\[A-Za-z]+|\\.|\S", latex, re.DOTALL)
    return tuple(word for _, word in visible(typed))


def visible(typed: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The words that carry meaning, each in one spelling and with its position."""
    place = 0
    while place < len(typed):
        word, place = typed[place], place + 1
        following = typed[place] if place < len(typed) else ""
        if word in _UNSEEN_WITH_ARGUMENT:
            place = argument(typed, place + (following == "*"))[1]
        elif word in _UNSEEN_WITH_OPTION:
            place += 3 * (following == "[" and list(typed[place + 2 : place + 3]) == ["]"])
        elif word in _SIZES:
            if following in {"<", ">"}:
                yield place, r"\langle" if following == "<" else r"\rangle"
            place += following in {".", "<", ">"}
        elif word == r"\operatorname" and following == "*":
            yield place - 1, word
            place += 1
        elif word not in _UNSEEN and word.strip():
            greek = "\\" + canonical_name(word)
            yield place - 1, greek if greek in GREEK else _SPELLINGS.get(word, word)


def group_end(words: Sequence[str], start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    depth, braces = 0, words[start] == "{"
    for place in range(start, len(words)):
        word = words[place]
        depth += (word == "{") - (word == "}") if braces else (word in BRACKETS) - (word in CLOSING)
        if not depth:
            return place + 1
    raise TheoryError(f"the bracket {words[start]} is not closed")


def argument(words: Sequence[str], start: int) -> tuple[Words, int]:
    """What TeX takes for one argument, without its braces, and the position after it."""
    if start >= len(words):
        raise TheoryError("an argument is missing at its end")
    if words[start] == "{":
        end = group_end(words, start)
        return tuple(words[start + 1 : end - 1]), end
    if words[start] in UPRIGHT or words[start].startswith(r"\math"):
        end = argument(words, start + 1)[1]
    elif words[start] == r"\frac":
        end = argument(words, argument(words, start + 1)[1])[1]
    else:
        end = start + 1
    return tuple(words[start:end]), end


def outermost(words: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The words that no bracket encloses."""
    depth = 0
    for place, word in enumerate(words):
        depth += (word in BRACKETS) - (word in CLOSING)
        if depth <= 0 and word not in CLOSING:
            yield place, word


def split(words: Sequence[str], *separators: str) -> list[Words]:
    cuts = [place for place, word in outermost(words) if word in separators]
    return [tuple(words[start + 1 : end]) for start, end in zip([-1, *cuts], [*cuts, len(words)], strict=True)]


def spelt(words: Sequence[str]) -> str:
    """The words as LaTeX again."""
    return re.sub(r"(\\[A-Za-z]+)\0(?=[A-Za-z])", r"\1 ", "\0".join(words)).replace("\0", "")
