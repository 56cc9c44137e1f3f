"""What the scripts of a sum say, where an integral's differential stands, and what a fraction differentiates by."""

from dataclasses import replace

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.latex.grammar import Piece, Row, Terms, parse
from slopecheck.theory.general.formulas.latex.usage import is_d
from slopecheck.theory.general.formulas.latex.words import Words, outermost, spelt, split

ONE_ROW: Row = (Piece("NUMBER", "1"),)
_ORDERS = ("=", "<", ">", r"\le", r"\ge")
_ENDLESS = (r"\infty",)


def lone_name(words: Words) -> str:
    try:
        ((minus, (piece,)),) = parse(words)
    except (ValueError, RecursionError):
        return ""
    return str(piece.value.name) if piece.kind == "SYMBOL" and not (minus or piece.scripts) else ""


def index_range(big: Piece) -> tuple[str, Words, Words]:
    r"""The index of a sum or product and its two ends, from k=1 with an upper end, k>N, k\ge 1 or 1\le k<n."""
    below, above = big.script("_"), big.script("^")
    signs, parts = [word for _, word in outermost(below) if word in _ORDERS], split(below, *_ORDERS)
    name, first, last = "", below, above
    if signs in (["="], [">"], [r"\ge"]) and (above or signs != ["="]):
        name, first, last = lone_name(parts[0]), parts[1] + ("+", "1") * (signs == [">"]), above or _ENDLESS
    elif len(signs) == 2 and {"<", r"\le"}.issuperset(signs) and not above:
        name = lone_name(parts[1])
        first, last = parts[0] + ("+", "1") * (signs[0] == "<"), parts[2] + ("-", "1") * (signs[1] == "<")
    if not name:
        raise TheoryError(f"{big.value}{f'_{{{spelt(below)}}}' * bool(below)} does not give both ends of its range")
    return name, first, last


def positive_variable(extremum: Piece) -> str:
    r"""That of \min_{x > 0}. Only a size or a rate is positive without a word, since others may be whole or real."""
    below = extremum.script("_")
    name = lone_name(below[:-2]) if below[-2:] == (">", "0") else lone_name(below)
    if not name or (below[-2:] != (">", "0") and name not in {"N", "D", "M", "eta"}):
        raise TheoryError(r"a minimum or maximum is read only over a positive variable, as in \min_{x > 0}")
    return name


def is_integral(piece: Piece) -> bool:
    return piece.kind == "BIG" and piece.value == r"\int"


def _differential_at(row: Row, place: int) -> bool:
    pair = row[place : place + 2]
    return len(pair) == 2 and is_d(pair[0]) and pair[1].kind == "SYMBOL" and not (pair[0].scripts or pair[1].scripts)


def with_differentials(row: Row) -> Row:
    r"""The row with each dx as one piece. That of \frac{dx}{x} is put before its fraction."""
    found: list[Piece] = []
    place = 0
    while place < len(row):
        piece = row[place]
        place += 1
        if piece.kind == "GROUP" and not piece.scripts and len(piece.parts[0]) == 1 and not piece.parts[0][0][0]:
            inner = with_differentials(piece.parts[0][0][1])
            found += inner if [part.kind for part in inner] == ["DIFFERENTIAL"] else [piece]
        elif _differential_at(row, place - 1):
            found.append(Piece("DIFFERENTIAL", row[place].value.name))
            place += 1
        elif piece.value == r"\frac" and len(piece.parts[0]) == 1 and not (piece.scripts or derivative_in(piece)):
            minus, above = piece.parts[0][0]
            inner = with_differentials(above)
            rest = tuple(part for part in inner if part.kind != "DIFFERENTIAL") or ONE_ROW
            found += [replace(part, kind="LEADING") for part in inner if part.kind == "DIFFERENTIAL"]
            found.append(replace(piece, parts=(((minus, rest),), piece.parts[1])))
        else:
            found.append(piece)
    return tuple(found)


def is_differential(piece: Piece) -> bool:
    return piece.kind in {"DIFFERENTIAL", "LEADING"}


def integrand(row: Row) -> tuple[str, Row, Row]:
    """Of what follows an integral sign: the variable, the integrand, and what comes after the integral."""
    waiting = 1
    for place, piece in enumerate(row):
        waiting += is_integral(piece) - is_differential(piece)
        if not waiting:
            before, after = row[:place], row[place + 1 :]
            if piece.kind == "LEADING" or not before:
                return piece.value, (*before, *after) or ONE_ROW, ()
            return piece.value, before[:-1] if before[-1].kind == "TIMES" else before, after
    raise TheoryError("an integral has no differential")


def integrals_joined(terms: Terms) -> Terms:
    r"""The terms, with those of \int 1 - x dx put in brackets."""
    for start, (minus, row) in enumerate(terms):
        signs = [place for place, piece in enumerate(row) if is_integral(piece)]
        if len(signs) != 1 or any(map(is_differential, with_differentials(row))):
            continue
        for end, (last_minus, last) in enumerate(terms[start + 1 :], start + 1):
            if len(last) > 2 and _differential_at(last, len(last) - 2) and not any(map(is_integral, last)):
                inside = ((False, row[signs[0] + 1 :]), *terms[start + 1 : end], (last_minus, last[:-2]))
                joined = (*row[: signs[0] + 1], Piece("OPEN", "(", (inside,)), *last[-2:])
                return (*terms[:start], (minus, joined), *integrals_joined(terms[end + 1 :]))
    return terms


def derivative_in(piece: Piece) -> tuple[list[str], Row] | None:
    r"""For \frac{d^2 f}{dx^2}, the variables x and x, and the row f."""
    if piece.value != r"\frac" or any(len(part) > 1 or part[0][0] or not is_d(part[0][1][0]) for part in piece.parts):
        return None
    above, below = (part[0][1] for part in piece.parts)
    names: list[str] = []
    for d, by in zip(below[::2], below[1::2], strict=False):
        order = "".join(by.script("^")) or "1"
        if not is_d(d) or d.scripts or by.kind != "SYMBOL" or order not in set("12345678"):
            return None
        names += [by.value.name] * int(order)
    is_whole = len(below) % 2 == 0 and ("".join(above[0].script("^")) or "1") == str(len(names))
    return (names, above[1:]) if is_whole else None
