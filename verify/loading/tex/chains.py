"""The rows of a display as chains of links: A = B ≤ C, however it is spread over lines and columns."""

import re
from dataclasses import dataclass, field

from slopecheck.theory.general.formulas.latex.words import BRACKETS, CLOSING, Words, group_end, outermost, split
from slopecheck.verify.loading.tex.document import Part
from slopecheck.verify.loading.tex.rows import BINARY, IMPLICATIONS, SIGNS, Row, Stretch, cleaned, rows_of
from slopecheck.verify.loading.tex.tokens import Token

_CONDITIONAL = re.compile(r"\b(if|when\w*|otherwise|else|some|or|unless|s\.t|subject|w\.p|prob\w*)\b|mod\b|exists|lor")
_WHY = re.compile(r" *(for|as|by|since|where|and|with|using|because)\b")
_BOUNDS = {"<", ">", r"\le", r"\ge", r"\to", r"\in", r"\ne", r"\neq", r"\gg", r"\ll"}
_UNCLEAR = "it is not clear where one of its sides ends"


@dataclass
class Side:
    """`doubt` says why these words may not be all that the authors meant."""

    words: Words = ()
    doubt: str = ""


@dataclass
class Chain:
    """One side more than signs. An `aside` follows other mathematics in its row, as a condition does."""

    sides: list[Side]
    signs: list[Token] = field(default_factory=list)
    opens_row: list[bool] = field(default_factory=list)
    rows: set[int] = field(default_factory=set)
    column: int = 0
    aside: bool = False

    @property
    def is_condition(self) -> bool:
        short = any(len(side.words) <= 3 for side in self.sides)
        return self.aside and short and _BOUNDS.issuperset(sign.text for sign in self.signs)

    @property
    def is_unfinished(self) -> bool:
        words = self.sides[-1].words
        is_open = sum((word in BRACKETS) - (word in CLOSING) for word in words) > 0
        return is_open or not words or words[-1] in BINARY

    def extend(self, tokens: list[Token], row: int) -> None:
        before = self.sides[-1].words
        words = before + tuple(token.text for token in tokens)
        if words[len(before) :][:1] == (r"\cdot",) and len([part for part in split(before, "+", "-") if part]) > 1:
            self.sides[-1].doubt = _UNCLEAR  # The new line may multiply one term, or all of the line above.
        first, *others = split(words, *SIGNS)
        places = [place - len(before) for place, word in outermost(words) if word in SIGNS]
        self.sides[-1].words = first
        self.sides += map(Side, others)
        self.signs += (tokens[place] for place in places)
        self.opens_row += (place == 0 for place in places)
        self.rows.add(row)


def chains_of(part: Part) -> list[Chain]:
    chains: list[Chain] = []
    rows = rows_of(part.tokens, has_columns="eqnarray" not in part.environment)
    for number, row in enumerate(rows):
        touched: list[Chain] = []
        for stretch in row.stretches:
            if stretch.tokens:
                touched.append(_chain_for(stretch, chains, touched, part.environment == "multline"))
                touched[-1].extend(_unbracketed(stretch.tokens) if touched[:-1] else stretch.tokens, number)
        for tokens in filter(None, row.asides):
            chains.append(Chain([Side()], column=-1, aside=True))
            chains[-1].extend(cleaned(tokens), number)
        _note_doubts(row, touched, chains)
    if any(token.text in IMPLICATIONS for token in part.tokens):
        for chain in chains:
            chain.sides[0].doubt = "it is one of several equations that follow from each other"
    for chain in chains:
        inside = [sign.text for sign, opens in zip(chain.signs, chain.opens_row, strict=True) if not opens]
        if "<" in inside and ">" in inside[inside.index("<") :]:
            for side in chain.sides:
                side.doubt = "its < and > may be brackets"
    return [chain for chain in chains if chain.signs]


def _chain_for(stretch: Stretch, chains: list[Chain], in_row: list[Chain], is_one_formula: bool) -> Chain:
    """The chain above that this stretch goes on with, or a new one."""
    words = [token.text for token in stretch.tokens]
    above = [chain for chain in chains if not chain.is_condition and chain.column >= 0 and chain not in in_row]
    above = [chain for chain in above if chain.signs or not chain.aside]
    last = next((chain for chain in reversed(above) if chain.column == stretch.column), None)
    last = last or (above[-1] if above and not in_row else None)
    if last and words[0] in SIGNS:
        if last.aside and last.column == 0:
            last.sides[-1].doubt = "it is not clear which equation it continues"
        return last
    if last and not in_row:
        is_equation = any(word in SIGNS for _, word in outermost(words))
        may_be_new = words[0] == "-" and is_equation and last.signs and not is_one_formula
        if last.is_unfinished or (words[0] in BINARY and not (may_be_new and stretch.is_aligned)):
            last.sides[-1].doubt = last.sides[-1].doubt or _UNCLEAR * bool(may_be_new)
            return last
        if not is_equation or is_one_formula:
            last.sides[-1].doubt = _UNCLEAR
    elif in_row and not stretch.after and not SIGNS.intersection(words) and not _is_reference(words):
        in_row[-1].sides[-1].doubt = _UNCLEAR
    doubt = _UNCLEAR if last and not in_row and (last.sides[-1].doubt == _UNCLEAR or not last.signs) else ""
    chains.append(Chain([Side(doubt=doubt)], column=stretch.column, aside=bool(in_row)))
    return chains[-1]


def _is_reference(words: list[str]) -> bool:
    return any(word.startswith("remark ") or word.endswith("ref") or word == r"\text" for word in words)


def _unbracketed(tokens: list[Token]) -> list[Token]:
    r"""A condition such as (n \to \infty) without its brackets."""
    words = [token.text for token in tokens]
    is_wrapped = words[0] == "(" and words.count("(") == words.count(")") and words[-1] == ")"
    return tokens[1:-1] if is_wrapped and SIGNS.intersection(words) and group_end(words, 0) == len(words) else tokens


def _note_doubts(row: Row, touched: list[Chain], chains: list[Chain]) -> None:
    said = row.remarks + " ".join(token.text for s in row.stretches for token in s.tokens if "mod" in token.text)
    if re.search(r"mod\b|modulo", said):
        for side in (side for chain in chains for side in chain.sides):
            side.doubt = "it is taken modulo a number"
    for chain in touched[:1]:
        if _CONDITIONAL.search(said) and not re.match(r" *\(?by\b", said):
            chain.sides[-1].doubt = "the words beside it say when it holds"
        elif any(re.match(r"remark [^(]|\\text", s.after) for s in row.stretches[1:2]) and not _WHY.match(row.remarks):
            chain.sides[-1].doubt = "words follow one of its sides, and may be a unit"
