"""What the rest of a chain says of one of its links."""

from collections.abc import Iterator
from itertools import pairwise

from slopecheck.theory.general.formulas.latex.symbols import settled
from slopecheck.theory.general.formulas.latex.words import Words, split
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.verify.loading.tex.chains import Chain
from slopecheck.verify.loading.tex.facts import Passage

_DIRECTIONS = {"<": 1, r"\le": 1, ">": -1, r"\ge": -1}
_ORDERS = {"O": 1, "o": 1, "Omega": -1}
_GIVEN = ("|", r"\mid", r"\vert", ";")


def sides_around(passage: Passage, chain: Chain, index: int) -> Iterator[tuple[Node, Node]]:
    """The sides that would meet if one of the link's own were struck from the chain."""
    for start in range(max(index - 1, 0), min(index + 1, len(chain.signs) - 1)):
        if all(sign.text == "=" for sign in chain.signs[start : start + 2]):
            first, last = (passage.tree(chain.sides[place].words) for place in (start, start + 2))
            if first and last:
                yield first, last


def is_against_chain(passage: Passage, chain: Chain, index: int) -> bool:
    """Whether all the other bounds of a chain over several lines point the other way. A closing O(g) counts as one."""
    directions = [_DIRECTIONS.get(sign.text, 0) for sign in chain.signs]
    own = directions.pop(index)
    if not own or len(chain.rows) < 2:
        return False
    sides = [passage.tree(side.words) for side in chain.sides]
    pairs = [pair for place, pair in enumerate(pairwise(sides)) if place != index]
    # A bound such as > 0 at either end may be a remark on the side next to it.
    others = {
        way for way, pair in zip(directions, pairs, strict=True) if all(not s or s.kind != "number" for s in pair)
    }
    others.add(_ORDERS.get(sides[-1].kind, 0) if sides[-1] else 0)
    return others - {0} == {-own} and all(side and side.free for side in sides[index : index + 2])


def has_indefinite_integral(chain: Chain) -> bool:
    pairs = (pair for side in chain.sides for pair in pairwise(side.words))
    return any(word == r"\int" and following != "_" for word, following in pairs)


def subjects_of(passage: Passage, chain: Chain) -> tuple[frozenset[str], ...]:
    """What may vary in a chain that opens with p(x | θ) or an integral: x or else θ, or what is integrated over."""
    words = chain.sides[0].words
    if r"\int" in words:
        return tuple(frozenset([name]) for name in sorted(passage.usage.differentials))
    groups = [set[str](), set[str]()]
    for place, word in enumerate(words):
        if place and word == "(" and words[place:].count(")") and (inner := _innermost(words, place)):
            cut = next((at for at, each in enumerate(inner) if each in _GIVEN), len(inner))
            for group, part in zip(groups, (inner[:cut], inner[cut + 1 :]), strict=True):
                trees = (passage.tree(each) for each in split(part, ",", ";") if each)
                group.update(name for tree in trees if tree for name in settled(tree, ()).free)
            if cut == len(inner) and "," in inner:  # Any one of these may be the variable.
                return tuple(frozenset([name]) for name in sorted(groups[0]))
    return tuple(frozenset(group) for group in groups if group)


def _innermost(words: Words, place: int) -> Words:
    inner = words[place + 1 : words.index(")", place)]
    return () if "(" in inner else inner
