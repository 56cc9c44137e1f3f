"""A display cut into rows, and each row into stretches of mathematics and the remarks between them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from slopecheck.theory.general.formulas.latex.words import (
    BRACKETS,
    CLOSING,
    GAPS,
    TEXT,
    argument,
    commands,
    group_end,
    visible,
)
from slopecheck.verify.loading.tex.tokens import Token, joined

DEFINES, DEFINES_RIGHT = ":=", "=:"
SIGNS = {"=", "<", ">", DEFINES, DEFINES_RIGHT} | commands(
    "le ge sim simeq approx propto asymp lesssim gtrsim ll gg to equiv ne neq in notin subset subseteq supset supseteq "
    "preceq succeq prec succ cong gets leftarrow mapsto perp not lessapprox gtrapprox nless ngtr"
)
BINARY = {"+", "-", r"\cdot", "/", r"\pm", r"\mp"}
IMPLICATIONS = commands("implies iff Rightarrow Leftarrow Leftrightarrow Longrightarrow Longleftrightarrow impliedby")
_QUANTIFIERS = commands("forall exists pmod mod land lor wedge vee therefore because")
_WRAPPERS = re.compile(r"\\(begin|end) (aligned|split|gathered|alignedat|multlined)")
_REPEATING = commands("bar dot underline")  # as in 0.\bar{3}
_DEFINING = commands("coloneqq triangleq doteq coloneq defeq eqdef")


@dataclass
class Stretch:
    """`is_aligned` says that no & stands before its first word. `after` is the remark or the arrow that it follows."""

    tokens: list[Token] = field(default_factory=list)
    column: int = 0
    is_aligned: bool = True
    after: str = ""


@dataclass
class Row:
    """`asides` are the formulas inside its remarks."""

    stretches: list[Stretch] = field(default_factory=lambda: [Stretch()])
    remarks: str = ""
    asides: list[list[Token]] = field(default_factory=list)


def cleaned(tokens: Sequence[Token]) -> list[Token]:
    """The tokens that carry meaning, with each relation as one token. Text keeps its spaces, as ~."""
    tokens = list(_spaces_in_text(tokens))
    texts = [token.text for token in tokens]
    seen = [tokens[place]._replace(text=word) for place, word in visible(texts)]
    return list(_one_token_signs(seen))


def _spaces_in_text(tokens: Sequence[Token]) -> Iterator[Token]:
    """Also joins the digits of 1,000 and 1{,}000, and marks a comma that may be a decimal point."""
    texts, place = [token.text for token in tokens], 0
    while place < len(tokens):
        token, ahead = tokens[place], "".join(texts[place : place + 8])
        place += 1
        if token.text in TEXT and re.match(r"\\\w+\{[^}]?", ahead) and "}" in texts[place:]:
            inner, end = argument(texts, place)
            if " " in inner or "$" in inner:
                yield token._replace(text="remark " + " ".join("".join(inner).split()))
                yield from (part._replace(text="aside " + part.text) for part in tokens[place + 1 : end - 1])
                place = end
                continue
        if place > 1 and texts[place - 2].isdigit() and (comma := re.match(r"(,|\{,\})(\d+)", ahead)):
            is_list = texts[:place].count("{") + texts[:place].count("(") + texts[:place].count("[") > sum(
                map(texts[:place].count, "})]")
            ) + (token.text == "{")
            if comma[1] != "," or not is_list:
                place += len(comma[1]) - 1
                yield from [token._replace(text="a comma between digits")] * (len(comma[2]) != 3)
                continue
        if place > 1 and texts[place - 2].isdigit() and re.match(r"(\s|~|\\[,; ])+(\d\d?)(?!\d)", ahead):
            is_script = place > 2 and texts[place - 3] in {"^", "_", r"\frac", r"\tfrac", r"\dfrac", r"\sqrt"}
            yield from [token._replace(text="a space between digits")] * (not is_script)
        if token.text != " ":
            yield token


def _one_token_signs(tokens: list[Token]) -> Iterator[Token]:
    texts, place = [token.text for token in tokens], 0
    while place < len(tokens):
        token, pair = tokens[place], "".join(texts[place : place + 2])
        place += 1
        if pair in {":=", "=:", "<=", ">=", "==", "<<", ">>"}:
            place += 1
            word = {"<=": r"\le", ">=": r"\ge", "==": "=", "<<": r"\ll", ">>": r"\gg"}.get(pair, pair)
            yield token._replace(text=word)
        elif token.text in commands("overset stackrel underset"):
            note, middle = argument(texts, place)
            sign, end = argument(texts, middle)
            if len(sign) == 1 and sign[0] in SIGNS:
                label, place = "".join(note), end
                yield tokens[end - 1 - (texts[end - 1] == "}")]._replace(text=_annotated(sign[0], label))
            else:
                yield token
        elif (
            token.text == "{"
            and texts[place : place + 1] == ["}"]
            and texts[place + 1 : place + 2] not in (["^"], ["_"])
        ):
            place += 1
            yield from [token, tokens[place - 1]] * (place > 2 and texts[place - 3] in {"^", "_"})
        elif token.text == "{" and texts[place + 1 : place + 2] == ["}"] and texts[place] in SIGNS:
            yield tokens[place]
            place += 2
        else:
            word = DEFINES if token.text in _DEFINING else DEFINES_RIGHT if token.text == r"\eqqcolon" else token.text
            yield token._replace(text=word)


def _annotated(sign: str, label: str) -> str:
    """A sign with (a) or a reference over it is that sign. With def it defines, and with d or ! it is another."""
    if re.search(r"def|Delta|triangle", label) and sign == "=":
        return DEFINES
    return sign if re.search(r"\(.+\)|ref", label) else r"\cong"


def rows_of(tokens: Sequence[Token], has_columns: bool) -> list[Row]:
    tokens = _unwrapped(cleaned(tokens))
    texts, rows, depth, ampersands, place = [token.text for token in tokens], [Row()], 0, 0, 0
    while place < len(tokens):
        token, word, row = tokens[place], texts[place], rows[-1]
        place += 1
        if word.startswith(r"\begin "):  # A matrix keeps its own rows and columns.
            end = (
                texts.index(closing, place) + 1 if (closing := word.replace("begin", "end")) in texts[place:] else place
            )
            row.stretches[-1].tokens.append(token._replace(text=r"\begin"))
            place = end
        elif word == "\\\\":
            place += texts[place : place + 1] == ["*"]
            if texts[place : place + 1] == ["["] and re.match(
                r"\[-?[\d.]*(pt|e[mx]|[mc]m|\\)", "".join(texts[place : place + 9])
            ):
                place = group_end(texts, place)
            rows.append(Row())
            ampersands = 0
        elif word == "&" or word in GAPS:
            ampersands += word == "&"
            is_column = word == "&" and has_columns and ampersands % 2 == 0
            row.stretches[-1].is_aligned &= word != "&" or bool(row.stretches[-1].tokens)
            if not depth and (is_column or word in GAPS) and _is_break(row.stretches[-1], texts[place:]):
                row.stretches.append(Stretch(column=ampersands // 2))
        elif word.startswith("aside "):
            _add_aside(row, token, is_first=texts[place - 2].startswith("remark "))
        elif end := _remark_end(texts, place - 1, depth, row):
            said = "".join(texts[place - 1 : end])
            row.remarks += " " + re.sub(r"^remark |\\text[a-z]*|\\mbox|[{}]|aside ", "", said)
            row.stretches.append(Stretch(column=row.stretches[-1].column, after=said))
            place = end
        else:
            depth = max(0, depth + (word in BRACKETS) - (word in CLOSING))
            row.stretches[-1].tokens.append(token)
    return rows


def _unwrapped(tokens: list[Token]) -> list[Token]:
    kept, texts, place = [], [token.text for token in tokens], 0
    while place < len(tokens):
        word, place = texts[place], place + 1
        if word in commands("intertext shortintertext") or word == r"\begin alignedat":
            kept += [tokens[place - 1]._replace(text="\\\\")] * ("text" in word and texts[place - 2] != "\\\\")
            place = argument(texts, place)[1]
        elif not _WRAPPERS.fullmatch(word):
            kept.append(tokens[place - 1])
        elif texts[place : place + 3] in (["[", "t", "]"], ["[", "b", "]"]):
            place += 3
    return kept


def _is_break(stretch: Stretch, following: list[str]) -> bool:
    word = next((word for word in following if word != "&" and word not in GAPS), "")
    row = following[: following.index("\\\\")] if "\\\\" in following else following
    if word == "-" and SIGNS.intersection(row) and SIGNS.intersection(token.text for token in stretch.tokens):
        word = ""  # x & -1 < x < 1 is no difference.
    return bool(stretch.tokens) and not {stretch.tokens[-1].text, word} & (SIGNS | BINARY)


def _remark_end(texts: list[str], place: int, depth: int, row: Row) -> int:
    """Where the punctuation, arrow or text that starts here ends, if it separates mathematics."""
    word, tokens = texts[place], row.stretches[-1].tokens
    if depth or (tokens and tokens[-1].text in {"^", "_"}):
        return 0
    following = "".join(texts[place + 1 : place + 2])
    is_stop = word == "." and not following.isdigit() and following not in _REPEATING
    if is_stop or word in {",", ";", ":", *IMPLICATIONS, *_QUANTIFIERS} or word.startswith("remark "):
        return place + 1
    if word in TEXT and texts[place + 1 : place + 2] == ["{"]:
        end = group_end(texts, place + 1)
        is_name = "".join(texts[end : end + 1]) in {"(", "[", "_", "^", *SIGNS, *BINARY} or end - place < 5
        is_operand = bool(tokens) and tokens[-1].text in SIGNS | BINARY
        return 0 if is_name or is_operand else end
    return 0


def _add_aside(row: Row, token: Token, is_first: bool) -> None:
    """The text of a remark goes by one token at a time, and each $ opens or closes a formula."""
    word = token.text.removeprefix("aside ")
    if is_first:
        row.asides.append([])
    is_open = joined(row.asides[-1][:1]) == "$"
    if word == "$":
        row.asides[-1:] = [row.asides[-1][1:], []] if is_open else [[token._replace(text="$")]]
    elif is_open:
        row.asides[-1].append(token._replace(text=word))
