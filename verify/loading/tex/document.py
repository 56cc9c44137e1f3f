"""What a paper holds for us, in order: its displays, the formulas of its prose, its comments and its sections."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from slopecheck.verify.loading.tex.blocks import Blocks, Scope
from slopecheck.verify.loading.tex.expansion import SECTIONS
from slopecheck.verify.loading.tex.stream import Stream
from slopecheck.verify.loading.tex.tokens import Token

DISPLAYS = frozenset(
    "equation displaymath align alignat flalign xalignat gather multline eqnarray IEEEeqnarray dmath".split()  # noqa: SIM905
)
PROSE_KEPT = 200  # characters on each side of a display


@dataclass
class Part:
    """`before` and `after` are the prose that adjoins it, with $ for each formula and ¶ between paragraphs."""

    kind: Literal["display", "inline", "comment", "section", "unclosed"]
    start: Token
    tokens: list[Token] = field(default_factory=list)
    environment: str = ""
    prose: str = ""  # all of it since the last display
    before: str = ""
    after: str = ""
    scope: Scope = field(default_factory=Scope)
    sentence: int = 0  # the number of the one that it stands in


def parts_of(tokens: Iterable[Token]) -> list[Part]:
    stream, parts, prose, last = Stream(), list[Part](), list[str](), None
    blocks, sentence = Blocks(), 0
    stream.push(list(tokens))
    while stream.waiting:
        token = stream.waiting.pop()
        if len(token.text) == 1 and token.text not in "$%":
            prose.append(token.text)
            sentence += token.text in ".?!"
            continue
        blocks.follow(token.text)
        found = list(_parts_from(token, stream))
        parts += found
        for part in found:
            part.before, part.scope, part.sentence = "".join(prose[-PROSE_KEPT:]), blocks.scope, sentence
            sentence += [token.text for token in part.tokens if token.text != " "][-1:] == ["."]
        if found and found[-1].kind == "display":
            text, prose = "".join(prose), []
            if last:
                last.after = text[:PROSE_KEPT]
            last = found[-1]
            last.prose = text
        elif token.text[0] != "%":
            is_break = token.text in {r"\par", r"\item", *SECTIONS}
            prose.append("¶" if is_break else "$" if found else " ")
    if last:
        last.after = "".join(prose)[:PROSE_KEPT]
    return parts


def _parts_from(token: Token, stream: Stream) -> Iterator[Part]:
    word, name = token.text, token.text.removeprefix(r"\begin ")
    if word[0] == "%" or word in SECTIONS:
        yield Part("comment" if word[0] == "%" else "section", token)
    elif word == "$" and stream.waiting and stream.waiting[-1].text == "$":
        stream.waiting.pop()
        yield from _maths(Part("display", token), "$", stream)
        stream.accept("$")
    elif word in {"$", r"\("}:
        yield from _maths(Part("inline", token), "$" if word == "$" else r"\)", stream)
    elif word == r"\[":
        yield from _maths(Part("display", token), r"\]", stream)
    elif name != word and name.rstrip("*") in DISPLAYS:
        if "alignat" in name or "IEEE" in name:
            stream.argument()
        yield from _maths(Part("display", token, environment=name.rstrip("*")), rf"\end {name}", stream)


def _maths(part: Part, closing: str, stream: Stream) -> Iterator[Part]:
    """The part, after the comments inside it. One that is not closed costs no more than its paragraph."""
    depth = 0
    while stream.waiting and (word := stream.waiting[-1].text) not in SECTIONS:
        token = stream.waiting.pop()
        if word == closing and (depth <= 0 or closing != "$"):
            yield part
            return
        if (word == r"\par" and not part.environment) or word.removeprefix(r"\begin ").rstrip("*") in DISPLAYS:
            stream.push([token])
            break
        depth += (word == "{") - (word == "}")
        if word[0] == "%":
            yield Part("comment", token)
        elif word != r"\par":
            part.tokens.append(token)
    if part.kind == "display":
        yield Part("unclosed", part.start)
