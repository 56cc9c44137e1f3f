"""Examples, exercises, theorems and proofs: what is defined in one of these is meant for that one alone."""

import re
from dataclasses import dataclass

_ANSWERS = r"proof|pf|sol(utions?|n)?|answers?"
_OWN = r"ex(a|ample|mp|o|c|er|ercise)?s?|eg|prob(lem)?|question|task|re?m(ark|k)?|th(eore)?m|lem(ma)?|prop(osition)?"
_BLOCK = re.compile(rf"\\(begin|end) (?:my)?(?:({_ANSWERS})|{_OWN}|cor(ollary)?|claim)\*?", re.IGNORECASE)


def is_block(word: str) -> bool:
    return bool(_BLOCK.fullmatch(word))


@dataclass(frozen=True)
class Scope:
    """`blocks` number those that are open. `stretch` changes at each item of a list too."""

    blocks: tuple[int, ...] = ()
    stretch: int = 0

    def lies_in(self, other: "Scope") -> bool:
        return self.blocks[: len(other.blocks)] == other.blocks


@dataclass
class Blocks:
    """Follows a paper's tokens. A proof or a solution goes on with the block that it answers."""

    scope: Scope = Scope()
    closed: Scope = Scope()
    count: int = 0

    def follow(self, word: str) -> None:
        self.count += 1
        if word == r"\item":
            self.scope = Scope(self.scope.blocks, self.count)
        elif not (found := _BLOCK.fullmatch(word)):
            return
        elif found[1] == "end":
            self.closed, self.scope = self.scope, Scope(self.scope.blocks[:-1], self.count)
        elif found[2] and self.closed.blocks and self.closed.blocks[:-1] == self.scope.blocks:
            self.scope = self.closed
        else:
            self.scope = Scope((*self.scope.blocks, self.count), self.count)
