"""What a section lets fall about its symbols: that they are numbers, or positive, or not free at all."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from slopecheck.theory.general.formulas.latex.operators import lone_name
from slopecheck.verify.checks.paper.link import Hints
from slopecheck.verify.loading.tex.chains import Chain
from slopecheck.verify.loading.tex.cues import named_constant, speaks_of_divisors, speaks_of_negatives
from slopecheck.verify.loading.tex.document import Part

_NUMBERED = re.compile(r"(?:\\([A-Za-z]+)|([A-Za-z]))_(?:\{(\d+)\}|(\d))")
_BELOW, _ABOVE = {"<", r"\le"}, {">", r"\ge"}


@dataclass
class Section:
    ordered: set[str] = field(default_factory=set)
    positive: set[str] = field(default_factory=set)
    negative: set[str] = field(default_factory=set)
    has_divisors: bool = False
    has_negatives: bool = False
    numbered: Counter[str] = field(default_factory=Counter)
    bounded: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))  # the places, by symbol

    def read(self, part: Part, chains: list[Chain], place: int) -> None:
        self.has_divisors |= speaks_of_divisors(part)
        self.has_negatives |= speaks_of_negatives(part)
        typed = " ".join(t.text for t in part.tokens if t.text != " ")
        found = _NUMBERED.findall(re.sub(r"(?<![A-Za-z]) | (?![A-Za-z])", "", typed))
        self.numbered.update(f"{command}{letter}_{long}{short}" for command, letter, long, short in found)
        self.ordered.add(named_constant(part))
        for chain in chains:
            for sides, sign in zip(pairwise(chain.sides), chain.signs, strict=True):
                if sign.text in _BELOW | _ABOVE:
                    smaller, larger = (side.words for side in (sides if sign.text in _BELOW else sides[::-1]))
                    for name in (lone_name(smaller), lone_name(larger)):
                        self.ordered.add(name)
                        self.bounded[name] += [place] * (part.kind == "inline")
                    if "".join(smaller).isdigit():
                        self.positive.add(lone_name(larger))
                    if larger == ("0",) or larger[:1] == ("-",):
                        self.negative.add(lone_name(smaller))
                    if smaller[:1] == ("-",):
                        self.negative.add(lone_name(larger))

    @property
    def hints(self) -> Hints:
        positive, strangers = self.positive - self.negative, (name for name, n in self.numbered.items() if n == 1)
        return Hints(
            frozenset(self.ordered),
            frozenset(positive),
            frozenset(self.negative),
            self.has_divisors,
            self.has_negatives,
            frozenset(strangers),
        )
