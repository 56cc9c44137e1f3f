"""The comments that tell us what the prose says: assume, as, define, require and skip."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from slopecheck.theory.general.formulas.conditions import Approach, Condition, parse_approaches, parse_conditions
from slopecheck.theory.general.formulas.latex.symbols import CALL, element
from slopecheck.theory.general.formulas.names import CONSTANTS, canonical_name
from slopecheck.theory.general.formulas.rewriting import variable
from slopecheck.theory.general.formulas.syntax import Node, read_tree
from slopecheck.verify.checks.paper.definitions import Definition, definition_of
from slopecheck.verify.core.errors import BAD_INPUT, InputError, unknown_name
from slopecheck.verify.loading.tex.tokens import Token

KEYWORDS = ("assume", "as", "define", "require", "skip")
_OUTER_COMMA = r",(?![^(\[]*[)\]])|\band\b"
_NAME = r"[^\W\d]\w*"
_KIND = re.compile(rf"({_NAME})\s+(?:(?:is|are|in)\s+)?(?:an?\s+)?(integers?|whole|reals?)(?: numbers?)?")


@dataclass
class Comments:
    """What is in force. `letters` are those that the paper uses, so that epsilon can stand for varepsilon."""

    letters: Collection[str] = ()
    conditions: list[Condition] = field(default_factory=list)
    whole: set[str] = field(default_factory=set)
    real: set[str] = field(default_factory=set)
    limits: list[Approach] = field(default_factory=list)
    definitions: dict[str, Definition] = field(default_factory=dict)
    for_next: dict[str, Token] = field(default_factory=dict)  # require and skip
    said: set[str] = field(default_factory=set)  # since the last display. These add up, and others start afresh.

    def end_section(self) -> None:
        self.conditions, self.whole, self.real, self.limits = [], set(), set(), []

    def next_display(self) -> Collection[str]:
        wishes, self.for_next, self.said = self.for_next, {}, set()
        return wishes

    def read(self, comment: Token) -> None:
        keyword = ""
        try:
            for clause in filter(None, (part.strip() for part in comment.text[1:].split("%")[0].split(";"))):
                word, rest = (*re.split(r"[\s:]+", clause, maxsplit=1), "")[:2]
                if word.lower() in KEYWORDS:
                    keyword = word.lower()
                elif keyword in KEYWORDS[:3]:
                    rest = clause
                else:
                    raise unknown_name("instruction", word, KEYWORDS)
                self.obey(keyword, rest.removesuffix("."), comment)
        except BAD_INPUT as error:
            raise InputError(f"{comment.file}:{comment.line}: {error}") from None

    def obey(self, keyword: str, text: str, comment: Token) -> None:
        is_afresh = keyword not in self.said
        self.said.add(keyword)
        if keyword == "assume":
            if is_afresh:
                self.conditions, self.whole, self.real = [], set(), set()
            self.assume(text)
        elif keyword == "as":
            limits = parse_approaches([text], _names_in(text))
            new = [replace(x, variable=self.name(x.variable), target=x.target and self.tree(x.target)) for x in limits]
            names = {limit.variable for limit in new}
            self.limits = [limit for limit in self.limits if not is_afresh and limit.variable not in names] + new
        elif keyword == "define":
            for part in re.split(_OUTER_COMMA, text):
                self.define(part, comment.line)
        else:
            self.for_next[keyword] = comment

    def assume(self, text: str) -> None:
        """`a, b > 0` says it of both."""
        waiting: list[str] = []
        for part in (part.strip() for part in re.split(_OUTER_COMMA, text)):
            if re.fullmatch(_NAME, part):
                waiting.append(part)
                continue
            for each in [part, *(re.sub(_NAME, name, part, count=1) for name in waiting)]:
                if kind := _KIND.fullmatch(each):
                    (self.real if kind[2].startswith("real") else self.whole).add(self.name(kind[1]))
                    continue
                sides = re.split(r"(?<![<>=])==?(?!=)", each)
                for said in [" <= ".join([*sides, sides[0]]) if len(sides) == 2 else each]:
                    self.conditions += (
                        Condition(self.tree(found.smaller), self.tree(found.larger), found.strict)
                        for found in parse_conditions(said, _names_in(said))
                    )
            waiting = []
        if waiting:
            raise InputError(f"nothing is assumed of {waiting[0]}: write it like '{waiting[0]} > 0' or 'n integer'")

    def define(self, text: str, line: int) -> None:
        left, equals, right = text.replace(":=", "=").partition("=")
        head = re.fullmatch(rf"\s*({_NAME})\s*(?:([(\[])([\w\s,]+)[)\]])?\s*", left)
        if not (equals and head):
            raise InputError(f"{text.strip()!r} is not a definition: write it like 'p_k = k^(-a)' or 'f(x) = x^2'")
        name = self.name(head[1])
        indices = [variable(self.name(index.strip())) for index in (head[3] or "").split(",") if index]
        named = element(name + CALL * (head[2] == "("), *indices) if indices else self.tree(variable(name))
        body = self.tree(read_tree(self.with_square_brackets(right)))
        if not (definition := definition_of(named, body, line, "stated")):
            raise InputError(f"{name} is defined by itself: give it in terms of other symbols")
        self.definitions[definition.key] = definition

    def with_square_brackets(self, text: str) -> str:
        """The grammar knows no function of the user's, but it knows elements: f(x) is read as `f()`[x]."""
        closing: list[str] = []

        def swapped(match: re.Match[str]) -> str:
            if match[0] == ")":
                return closing.pop() if closing else ")"
            is_own = bool(match[1]) and self.name(match[1]) + CALL in self.definitions
            closing.append("]" if is_own else ")")
            return f"{match[1]}__[" if is_own else match[0]

        return re.sub(rf"({_NAME})?\s*\(|\)", swapped, text)

    def name(self, typed: str) -> str:
        stem, mark, rest = re.sub(r"(?<=[A-Za-z])(?=\d+$)", "_", canonical_name(typed)).partition("_")
        return ("var" + stem if stem not in self.letters and "var" + stem in self.letters else stem) + mark + rest

    def tree(self, node: Node) -> Node:
        """A tree of the claim files' grammar, with its names as the LaTeX reader gives them."""
        if node.kind == "element":
            return element(self.name(node.args[0].name).replace("__", CALL), *map(self.tree, node.args[1:]))
        if node.kind != "name":
            own = node.binding()[1]
            args = (
                variable(self.name(a.name)) if a.kind == "name" and a.name in own else self.tree(a) for a in node.args
            )
            return replace(node, args=tuple(args))
        name = self.name(node.name)
        if name in CONSTANTS:
            return Node("constant", name=CONSTANTS[name])
        if indexed := re.fullmatch(r"(.+)_([A-Za-z]|\d+)", name):
            return element(indexed[1], read_tree(indexed[2]), name=name)
        return variable(name)


def _names_in(text: str) -> list[str]:
    return [name for name in re.findall(_NAME, text) if canonical_name(name) not in CONSTANTS]
