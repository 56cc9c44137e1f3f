"""One link of a paper, with all that the paper says around it."""

from dataclasses import dataclass
from typing import Literal

from slopecheck.theory.general.formulas.conditions import Approach, Condition
from slopecheck.theory.general.formulas.latex.meanings import ORDERS
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.verify.checks.paper.definitions import Definition, head_of, keys_in, keys_of

Cue = Literal["contradiction", "omission", "approximation"]


@dataclass(frozen=True)
class Tie:
    """An equation nearby that may restrict these symbols, as p + q = 1 does. Without `sides` it surely does."""

    names: frozenset[str]
    line: int
    sides: tuple[Node, Node] | None = None


@dataclass(frozen=True)
class Hints:
    """What its section says of symbols: that they are `numbers`, `positive`, or somewhere `negative`.

    With `divisors` it speaks of even numbers, powers of 2 or the like, for which floors do nothing. With
    `has_negatives` its words say that something is negative.
    """

    numbers: frozenset[str] = frozenset()
    positive: frozenset[str] = frozenset()
    negative: frozenset[str] = frozenset()
    divisors: bool = False
    has_negatives: bool = False
    strangers: frozenset[str] = frozenset()  # numbered symbols, such as a_31, that it has only once


@dataclass(frozen=True)
class PaperLink:
    """`role` says whether it opens its chain, continues it, or continues it on a line of its own.

    `assumed`, `whole` and `real` come from comments, and `beside` from the display. `is_limit` marks a \\lim, and
    `is_posed` prose that introduces an equation to be met. With a `doubt`, it is never refuted, and with `cues` only
    for an evident slip. Each set of `subjects` may be what its chain is a function of.
    """

    left: Node
    relation: str
    right: Node
    role: Literal["opens", "continues", "aligned"] = "opens"
    assumed: tuple[Condition, ...] = ()
    whole: frozenset[str] = frozenset()
    real: frozenset[str] = frozenset()
    beside: tuple[Condition, ...] = ()
    limits: tuple[Approach, ...] = ()
    definitions: tuple[Definition, ...] = ()
    ties: tuple[Tie, ...] = ()
    hints: Hints = Hints()
    around: tuple[tuple[Node, Node], ...] = ()  # the sides that would meet if one of its own were struck from the chain
    subjects: tuple[frozenset[str], ...] = ()
    cues: frozenset[Cue] = frozenset()
    is_chained: bool = False  # the next line goes on from it
    is_against_chain: bool = False  # the other bounds of its chain point the other way
    is_antiderivative: bool = False  # its chain has an integral without ends
    is_goal: bool = False  # the prose says that it is to be proved
    is_limit: bool = False
    is_posed: bool = False
    is_algebra: bool = False  # the paper is about groups, rings or the like
    is_required: bool = False
    doubt: str = ""

    @property
    def head(self) -> Node | None:
        """The lone symbol that opens its chain."""
        head = head_of(self.left) if self.role == "opens" and not self.is_limit else None
        return None if head and head.kind == "constant" and not self.right.free else head

    @property
    def is_definition(self) -> bool:
        """Whether it gives a value to a symbol that had none."""
        if not self.head or self.relation != "=" or not self.right.kinds.isdisjoint(ORDERS):
            return False
        keys = keys_of(self.head)
        known = any(d.key in keys and d.body and d.standing != "case" for d in self.definitions)
        return not known and keys[0] not in keys_in(self.right)
