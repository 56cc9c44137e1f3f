"""What a paper says of its symbols, in displays and in prose: their definitions, and the equations that tie them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.latex.reading import read_words
from slopecheck.theory.general.formulas.latex.symbols import CALL
from slopecheck.theory.general.formulas.latex.usage import Usage, usage_of
from slopecheck.theory.general.formulas.latex.words import GREEK, Words
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.verify.checks.paper.definitions import Definition, Standing, definition_of, keys_in
from slopecheck.verify.checks.paper.link import Tie
from slopecheck.verify.loading.tex.blocks import Scope
from slopecheck.verify.loading.tex.chains import Chain, chains_of
from slopecheck.verify.loading.tex.cues import introduced, is_a_test, words_of_algebra
from slopecheck.verify.loading.tex.document import Part
from slopecheck.verify.loading.tex.expansion import OVER_THE_LIMIT
from slopecheck.verify.loading.tex.prose import Section
from slopecheck.verify.loading.tex.relations import EQUALS, without_limit
from slopecheck.verify.loading.tex.rows import DEFINES_RIGHT, SIGNS

MAX_DISPLAY = 20_000
MOST_DEFINITIONS = 24  # that one link takes along
OLDER_KEPT = 3  # earlier definitions of a symbol, which may excuse a link
FEW = 3  # A symbol that is defined more often than this means something else in each section.
_ANY = frozenset("fghFGuvxyabc")  # As functions or sequences, these are soon used for others.
_IN_PASSING = re.compile(r"\b(if|when|for|case|basis|base)\b[^.¶]{0,40}$", re.IGNORECASE)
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
    scope: Scope
    sentence: int


def _stem(key: str) -> str:
    """What y, y(x) and y_k have in common."""
    return key.removesuffix(CALL).removesuffix("[]")


class Facts:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self.said: defaultdict[str, list[_Said]] = defaultdict(list)
        self.ties: defaultdict[int, list[tuple[int, bool, Tie]]] = defaultdict(list)
        self.sections: defaultdict[int, Section] = defaultdict(Section)
        self.meanings: defaultdict[str, list[tuple[float, Scope]]] = defaultdict(list)  # where a symbol is given one
        self.algebra = Counter[int]()
        self.starts = {passage.section: passage.place for passage in reversed(passages)}
        for passage in passages:
            self.algebra[passage.section] += words_of_algebra(passage.part)
            self.sections[passage.section].read(passage.part, passage.chains, passage.place)
            scope = passage.part.scope
            if name := introduced(passage.part):
                self.meanings[name].append((passage.place - 0.5, scope))
            for place, chain in enumerate(passage.chains, passage.place):
                found = list(_definitions(passage, chain))
                for stem in {_stem(definition.key) for definition in found if definition.standing != "case"}:
                    self.meanings[stem].append((place, scope))
                for definition in found:
                    is_inline = passage.part.kind == "inline" or chain.aside
                    said = _Said(definition, passage.section, place, is_inline, scope, passage.part.sentence)
                    self.said[definition.key].append(said)
                if not found and (tie := _tie(passage, chain)):
                    self.ties[passage.section].append((place, passage.part.kind == "inline" or chain.aside, tie))

    def is_algebra(self, section: int) -> bool:
        return self.algebra[section] > 0 or self.algebra.total() > max(len(self.algebra) / 2, 3)

    def ties_around(self, section: int, place: int, horizon: int) -> list[Tie]:
        """Those of its section that come before a chain, and those of the prose that follows it."""
        return [tie for at, is_inline, tie in self.ties[section] if at < place or (is_inline and place < at < horizon)]

    def definitions_for(
        self, trees: Sequence[Node], here: Passage, place: int, horizon: int, stated: dict[str, Definition]
    ) -> list[Definition]:
        """Those that bear on the trees, each symbol's likeliest first. Prose may add one, up to `horizon`."""
        found, waiting, seen = list[Definition](), [key for tree in trees for key in keys_in(tree)], set[str]()
        while waiting and len(found) < MOST_DEFINITIONS:
            if (key := waiting.pop(0)) not in seen:
                seen.add(key)
                own = [stated[key]] if key in stated else self._of(key, here, place, horizon)
                found += own
                waiting += (key for definition in own[:1] if definition.body for key in keys_in(definition.body))
        return found

    def _of(self, key: str, here: Passage, place: int, horizon: int) -> list[Definition]:
        section, scope, is_rare = here.section, here.part.scope, len(self.meanings[_stem(key)]) <= FEW
        before = [said for said in reversed(self.said[key]) if said.place < place]
        # "For n = 0 it is plain, so let n > 0" has done with that case.
        bounds = [at for at in self.sections[section].bounded[key] if at < place]
        before = [s for s in before if not (s.definition.is_passing and any(s.place < at for at in bounds))]
        newest = next((s for s in before if s.definition.standing == "firm" and s.scope == scope), None)
        before = [s for s in before if not (s.definition.standing == "case" and newest and s.place < newest.place)]
        visible = [said for said in before if scope.lies_in(said.scope)]
        near = [said for said in visible if said.section == section][:OLDER_KEPT]
        after = [s for s in self.said[key] if place < s.place < horizon and s.section == section and s.is_inline]
        far = [s for s in (visible or before)[:1] if not near and (is_rare or (s.section == section and not visible))]
        found: list[Definition] = []
        for said in [*near, *[said for said in after if scope.lies_in(said.scope)][:2], *far]:
            standing = said.definition.standing
            if standing != "case" and self._is_old(said, here, place):
                standing = "old"
            elif standing == "firm" and (
                self._is_doubtful(said, here, place) or any(d.standing != "case" for d in found)
            ):
                standing = "loose"
            is_passing = said.definition.is_passing and said.sentence != here.part.sentence
            is_only = not any(
                self.starts[section] - 1 < at < place and abs(at - said.place) > 0.5 and scope.lies_in(where)
                for at, where in self.meanings[_stem(key)]
            )
            found.append(replace(said.definition, standing=standing, is_passing=is_passing, is_only=is_only))
        return sorted(found, key=lambda definition: (definition.standing == "case", definition.standing == "old"))

    def _is_old(self, said: _Said, here: Passage, place: int) -> bool:
        """Whether its symbol has had another meaning since, or has several and this one is from elsewhere."""
        scope, key = here.part.scope, said.definition.key
        earlier = [(at, where) for at, where in self.meanings[_stem(key)] if at < place]
        if not scope.lies_in(said.scope) or any(at > said.place and scope.lies_in(where) for at, where in earlier):
            return True
        is_elsewhere = said.section != here.section or said.scope.stretch != scope.stretch
        return is_elsewhere and (len(earlier) > 1 or (_stem(key) != key and _stem(key) in _ANY))

    def _is_doubtful(self, said: _Said, here: Passage, place: int) -> bool:
        is_only = len(self.meanings[_stem(said.definition.key)]) == 1
        return said.place > place or (said.section != here.section and (said.is_inline or not is_only))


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
    is_number = passage.part.kind == "inline" and any(tree and not tree.free for tree in trees)  # as in a = b = 0
    for body in trees or [None]:
        standing: Standing = "case" if is_number else "firm"
        if not is_number and (is_case or _A_CASE.search(passage.part.before[-60:])):
            standing = "loose"
        if not is_number and is_a_test(passage.part):
            standing = "old"
        if definition := definition_of(named, body, chain.signs[0].line, standing):
            definition = replace(definition, is_passing=is_number and bool(_IN_PASSING.search(passage.part.before)))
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
