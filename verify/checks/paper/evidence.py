"""What the points at which a link fails, and the links beside it, show of what its authors meant."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.functions import WAVES
from slopecheck.theory.general.formulas.latex.symbols import is_opaque
from slopecheck.theory.general.formulas.rewriting import substituted, variable
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.steps.statement import INEQUALITIES, Statement
from slopecheck.verify.checks.paper.link import PaperLink
from slopecheck.verify.checks.paper.readings import Reading, gap_of, reading_with
from slopecheck.verify.checks.paper.slips import is_off_by_a_constant, mended, skeleton
from slopecheck.verify.checks.paper.survey import Survey, differ, scatter, survey, values_of

_FLAT_IN_PLACES = {"floor", "ceil", "min", "max", "abs", "sign"}
WORKED_OUT = {"sum", "product", "integral", "expect", "diff", "minimum"}


@dataclass(frozen=True)
class Evidence:
    """A reading of a link that fails at some of the points `found`."""

    link: PaperLink
    reading: Reading
    found: Survey

    @property
    def statement(self) -> Statement:
        return self.reading.statement

    @cached_property
    def names(self) -> tuple[frozenset[str], frozenset[str]]:
        left, right, sizes = self.statement.left, self.statement.right, self.statement.sizes
        if left.kind == "+" and right.kind == "+" and right.args[-1] == Node("abs", left.args[-1].args):
            left = left.args[0]  # A limit L is checked as f - L = o(1 + |L|).
        return left.free.difference(sizes), right.free.difference(sizes)

    @cached_property
    def lone(self) -> frozenset[str]:
        """The symbols that stand on one side only, and matter there."""
        return frozenset(name for name in self.names[0] ^ self.names[1] if self._matters(name))

    def _matters(self, name: str) -> bool:
        if self.statement.limits or len(self.found.failed) < 2 or gap_of(self.statement).kinds & _FLAT_IN_PLACES:
            return True
        first, moved = values_of(self.found.failed[:1]), values_of(self._moved(name).failed)
        return not (first and moved) or any(any(map(differ, first[0], again)) for again in moved)

    def _moved(self, name: str) -> Survey:
        point = self.found.failed[0][0]
        values = [other[name] for other, _ in self.found.failed if other[name] != point[name]]
        return survey(self.statement, [{**point, name: value} for value in values[:2]])

    def changes_gap(self, name: str) -> bool:
        """Whether left minus right is seen to depend on this symbol."""
        gaps = [a.value - b.value for a, b in values_of([*self.found.failed[:1], *self._moved(name).failed])]
        return any(abs(gap - gaps[0]) > 1e-5 * abs(gaps[0]) for gap in gaps)

    @property
    def is_stated(self) -> bool:
        return self.reading.stated.union(x.variable for x in self.link.limits) >= self.names[0] | self.names[1]

    @property
    def is_abstract(self) -> bool:
        """Whether it has arbitrary sequences, or parts of unknown meaning."""
        gap = gap_of(self.statement)
        return "element" in gap.kinds or any(map(is_opaque, gap.free))

    @property
    def works_out(self) -> bool:
        """Whether it evaluates a sum, an integral or a limit whose terms are given."""
        left, right = self.statement.left, self.statement.right
        is_fixed_point = any(side.kind == "name" for side in (left, right)) and self.link.role == "opens"
        varying = {node.args[1].name for node in left.walk() if node.kind == "diff"}
        unknown = left.free - varying - self.reading.stated  # They may be what a differential equation asks for.
        is_condition = bool(varying) and (bool(unknown) or (not right.free and self.link.is_posed))
        has_operator = bool((left.kinds | right.kinds) & WORKED_OUT) or self.link.is_limit
        return (
            has_operator and not self.is_abstract and not (is_fixed_point and self.link.is_posed) and not is_condition
        )

    @property
    def is_bare(self) -> bool:
        """Whether each symbol occurs once, as in ND = C or ηλ ≤ 2, so that there is nothing to rearrange."""
        counts = Counter(node.name for node in gap_of(self.statement).walk() if node.kind == "name")
        return bool(counts) and max(counts.values()) == 1

    @property
    def is_alike(self) -> bool:
        sides = self.statement if self.link.head else self.link
        waves = [{node for node in side.walk() if node.kind in WAVES} for side in (sides.left, sides.right)]
        if waves[0] != waves[1] and not self.link.is_posed and is_off_by_a_constant(self.found.failed):
            return False  # sin(π - x) and sin x look alike, and are equal for a reason.
        return skeleton(sides.left) == skeleton(sides.right)

    @cached_property
    def mend(self) -> Statement | None:
        """The identity that is one slip away. Without symbols there is one point to go by."""
        trials = self.found.failed or self.found.lopsided
        return mended(self.statement, trials[:8]) if len(trials) > (2 if self.statement.spans else 0) else None

    @cached_property
    def is_mended_without_powers(self) -> bool:
        return mended(self.statement, self.found.failed[:8], powers=False) is not None

    @property
    def diverges_by_a_slip(self) -> bool:
        is_divergent = all("diverges" in (found.left, found.right) for _, found in self.found.lopsided)
        return self.statement.relation == "=" and is_divergent and self.works_out and self.mend is not None

    @cached_property
    def is_slip(self) -> bool:
        return is_off_by_a_constant(self.found.failed) or bool(self.statement.spans and self.mend)

    @cached_property
    def is_evident(self) -> bool:
        """Whether one slip makes it a real rearrangement, as a constraint or a special case hardly would."""
        if self.statement.relation != "=" or self.statement.limits or self.lone:
            return False
        if self.names[0] and self.names[1] and self.mend:
            is_reindexed = bool(gap_of(self.mend).kinds & WORKED_OUT) and self.mend.left.size != self.mend.right.size
            if is_reindexed or not self.is_alike:
                return True
        return self.is_odd_one_out

    @cached_property
    def has_wrong_subscript(self) -> bool:
        """Whether a rearrangement has a numbered symbol that is nowhere else, where another would make it right."""
        link, statement, (left, right) = self.link, self.statement, self.names
        strangers = (right - left) & link.hints.strangers
        if link.role != "aligned" or statement.relation != "=" or statement.limits or len(strangers) != 1:
            return False
        (name,) = strangers
        stem = name.partition("_")[0]
        for other in sorted(each for each in left if each.startswith(f"{stem}_") and stem not in "cCK"):
            meant = replace(statement, right=substituted(statement.right, {name: variable(other)}))
            if skeleton(meant.left) != skeleton(meant.right) and (found := survey(meant, most=6)).held:
                return not found.failed
        return False

    @cached_property
    def is_odd_one_out(self) -> bool:
        """In A = B = C, B is one slip from the others, which are the same in all the symbols and by its definitions."""
        if not self.link.around or self.statement.limits or not (self.is_slip or self.mend):
            return False
        for left, right in self.link.around:
            with suppress(TheoryError):
                other = reading_with(replace(self.link, left=left, right=right), self.reading.used)
                found, names = survey(other.statement, most=6), self.names[0] | self.names[1]
                is_same = other.statement.left.free == names and set(other.used) == set(self.reading.used)
                if is_same and not found.failed and len(found.held) > (2 if names else 0):
                    return True
        return False

    @cached_property
    def holds_by_chance(self) -> bool:
        """Whether the points at which it holds excuse nothing: a slip is harmless there, or a bound is never strict."""
        found, link = self.found, self.link
        if not (found.held and len(found.failed) > 2) or self.statement.limits:
            return False
        if self.statement.relation in INEQUALITIES:
            is_step = link.role != "opens" or link.is_chained or link.is_goal or self._is_triangle()
            return (is_step and not found.has_room and not link.hints.divisors) or self.is_turned
        is_rare = 3 * len(found.held) <= len(found.failed) and not link.hints.divisors
        is_rare = is_rare or bool(gap_of(self.statement).kinds & {"floor", "ceil"} and self._fails_when_large())
        return is_rare and mended(self.statement, [*found.failed[:8], *found.held]) is not None

    @cached_property
    def is_turned(self) -> bool:
        """Whether a bound runs against the rest of its chain, and is false for all but small values."""
        is_plain = not self.is_bare and not self.is_abstract and not self.lone
        return self.link.is_against_chain and is_plain and self._fails_when_large()

    def _is_triangle(self) -> bool:
        """Whether both sides take absolute values of the same symbols, as no condition on them does."""
        sides = self.statement.left, self.statement.right
        return all("abs" in side.kinds for side in sides) and not self.lone and not self.reading.used

    def _fails_when_large(self) -> bool:
        found = survey(self.statement, islice(scatter(self.statement, large=True), 12))
        is_met = found.has_room if self.statement.relation in INEQUALITIES else found.held
        return len(found.failed) > 4 and not is_met

    def is_close_somewhere(self) -> bool:
        """Whether the sides nearly agree at some extreme values, as an approximation's do."""
        found = survey(self.statement, scatter(self.statement, far=True))
        close = len(found.held) + sum(abs(a.value - b.value) < abs(a.value) / 5 for a, b in values_of(found.failed))
        return 8 * close > len(found.held) + len(found.failed)
