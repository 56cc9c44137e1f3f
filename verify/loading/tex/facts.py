"""What a paper says of its symbols, in displays and in prose: their definitions, and the equations that tie them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.latex.operators import lone_name
from slopecheck.theory.general.formulas.latex.reading import read_words
from slopecheck.theory.general.formulas.latex.symbols import CALL
from slopecheck.theory.general.formulas.latex.usage import Usage, usage_of
from slopecheck.theory.general.formulas.latex.words import GREEK, Words
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.verify.checks.paper.definitions import Definition, Standing, definition_of, keys_in
from slopecheck.verify.checks.paper.link import Tie
from slopecheck.verify.loading.tex.chains import Chain, chains_of
from slopecheck.verify.loading.tex.cues import words_of_algebra
from slopecheck.verify.loading.tex.document import Part
from slopecheck.verify.loading.tex.expansion import OVER_THE_LIMIT
from slopecheck.verify.loading.tex.relations import EQUALS, without_limit
from slopecheck.verify.loading.tex.rows import DEFINES_RIGHT, SIGNS

MAX_DISPLAY = 20_000
MOST_DEFINITIONS = 24  # that one link takes along
OLDER_KEPT = 3  # earlier definitions of a symbol, which may excuse a link
_A_CASE = re.compile(r"\b(if|when|case|suppose|example|e\.g|instance|for)\b[^.¶]*$", re.IGNORECASE)


@dataclass
class Passage:
    """A display or a formula in the prose. `place` orders all of a paper's chains."""

    part: Part
    section: int
    place: int
    chains: list[Chain]
    usage: Usage

    def tree(self, words: Words) -> Node | None:
        try:
            return read_words(words, self.usage)
        except TheoryError:
            return None


def passage_of(part: Part, section: int, place: int, known: Usage) -> Passage:
    try:
        chains = chains_of(part) if (part.kind == "display" or _has_sign(part)) and not too_large(part) else []
    except TheoryError:
        chains = []
    usage = usage_of(
        side.words if side.words[:1] != (r"\lim",) else _rest(side.words) for c in chains for side in c.sides
    )
    return Passage(part, section, place, chains, usage | known)


def too_large(part: Part) -> str:
    """Why it is, if it is."""
    if any(token.text == OVER_THE_LIMIT for token in part.tokens):
        return f"The display uses {OVER_THE_LIMIT}."
    return f"The display is over the limit of {MAX_DISPLAY:,} tokens." * (len(part.tokens) > MAX_DISPLAY)


def _has_sign(part: Part) -> bool:
    return any(token.text in SIGNS or "eq" in token.text for token in part.tokens)


def _rest(words: Words) -> Words:
    try:
        return without_limit(words)[1]
    except TheoryError:
        return ()


@dataclass(frozen=True)
class _Said:
    definition: Definition
    section: int
    place: int
    is_inline: bool


class Facts:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self.said: defaultdict[str, list[_Said]] = defaultdict(list)
        self.ties: defaultdict[int, list[tuple[int, bool, Tie]]] = defaultdict(list)
        self.positive: defaultdict[int, set[str]] = defaultdict(set)
        self.count = Counter[str]()
        self.algebra = Counter[int]()
        for passage in passages:
            self.algebra[passage.section] += words_of_algebra(passage.part)
            for place, chain in enumerate(passage.chains, passage.place):
                found = list(_definitions(passage, chain))
                if chain.signs[0].text in {">", r"\ge"} and "".join(chain.sides[1].words).isdigit():
                    self.positive[passage.section].add(lone_name(chain.sides[0].words))
                self.count.update({definition.key for definition in found})
                for definition in found:
                    said = _Said(definition, passage.section, place, passage.part.kind == "inline" or chain.aside)
                    self.said[definition.key].append(said)
                if not found and (tie := _tie(passage, chain)):
                    self.ties[passage.section].append((place, passage.part.kind == "inline" or chain.aside, tie))

    def is_algebra(self, section: int) -> bool:
        return self.algebra[section] > 0 or self.algebra.total() > max(len(self.algebra) / 2, 3)

    def ties_around(self, section: int, place: int, horizon: int) -> list[Tie]:
        """Those of its section that come before a chain, and those of the prose that follows it."""
        return [tie for at, is_inline, tie in self.ties[section] if at < place or (is_inline and place < at < horizon)]

    def definitions_for(
        self, trees: Sequence[Node], section: int, place: int, horizon: int, stated: dict[str, Definition]
    ) -> list[Definition]:
        """Those that bear on the trees, each symbol's likeliest first. Prose may add one, up to `horizon`."""
        found, waiting, seen = list[Definition](), [key for tree in trees for key in keys_in(tree)], set[str]()
        while waiting and len(found) < MOST_DEFINITIONS:
            if (key := waiting.pop(0)) not in seen:
                seen.add(key)
                own = [stated[key]] if key in stated else self._of(key, section, place, horizon)
                found += own
                waiting += (key for definition in own[:1] if definition.body for key in keys_in(definition.body))
        return found

    def _of(self, key: str, section: int, place: int, horizon: int) -> list[Definition]:
        is_only = self.count[key] == 1
        before = [said for said in reversed(self.said[key]) if said.place < place]
        after = [said for said in self.said[key] if place < said.place < horizon and said.section == section]
        near = [said for said in before if said.section == section]
        far = [said for said in before[:1] if not near and (is_only or not said.is_inline)]
        found: list[Definition] = []
        for said in [*near[:OLDER_KEPT], *[said for said in after if said.is_inline][:2], *far]:
            standing = said.definition.standing
            is_doubtful = said.place > place or (said.section != section and (said.is_inline or not is_only))
            if standing == "firm" and (is_doubtful or any(other.standing != "case" for other in found)):
                standing = "loose"
            found.append(replace(said.definition, standing=standing))
        return sorted(found, key=lambda definition: definition.standing == "case")


def _definitions(passage: Passage, chain: Chain) -> Iterator[Definition]:
    """X = A = B defines X as A and as B, and so does A =: X."""
    signs = [sign.text for sign in chain.signs]
    if signs[-1] == DEFINES_RIGHT:
        head, bodies = chain.sides[-1], chain.sides[-2:-1]
    else:
        count = next((place for place, sign in enumerate(signs) if sign not in EQUALS), len(signs))
        head, bodies = chain.sides[0], chain.sides[1 : count + 1]
    if not bodies or not (named := passage.tree(head.words)):
        return
    is_case = any(side.doubt for side in (head, *bodies)) or any(other.is_condition for other in passage.chains)
    trees: list[Node | None] = [tree for side in bodies if (tree := passage.tree(side.words))]
    for body in trees or [None]:
        is_number = body is not None and not body.free and passage.part.kind == "inline"
        standing: Standing = "case" if is_number else "firm"
        if not is_number and (is_case or _A_CASE.search(passage.part.before[-60:])):
            standing = "loose"
        if definition := definition_of(named, body, chain.signs[0].line, standing):
            yield definition if body else replace(definition, mentions=_letters(bodies[0].words))


def _letters(words: Words) -> frozenset[str]:
    return frozenset(word.lstrip("\\") for word in words if word in GREEK or (len(word) == 1 and word.isalpha()))


def _tie(passage: Passage, chain: Chain) -> Tie | None:
    sign, (left, right) = chain.signs[0], (side.words for side in chain.sides[:2])
    if sign.text == r"\in" and right[:1] == (r"\{",) and len(right) < 10 and (tree := passage.tree(left)):
        is_range = any("dots" in word for word in right)
        return None if is_range or len(_letters(right)) else Tie(_stems(tree), sign.line)
    if sign.text != "=" or not left:
        return None
    trees = passage.tree(left), passage.tree(right)
    if trees[0] and trees[1]:
        return Tie(_stems(trees[0]) | _stems(trees[1]), sign.line, (trees[0], trees[1]))
    is_total = left[0] in {r"\sum", r"\int"} and right in {("0",), ("1",)}
    return Tie(_letters(left) - set("ijkdn"), sign.line) if is_total else None


def _stems(tree: Node) -> frozenset[str]:
    indices = {name for node in tree.walk() if node.kind == "element" for i in node.args[1:] for name in i.free}
    ends = {name for node in tree.walk() if node.kind == "sum" for end in node.args[2:] for name in end.free}
    return frozenset(name.removesuffix(CALL) for name in tree.free - indices - ends)
