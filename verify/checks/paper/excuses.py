"""Why a link that fails may still be no error. A link is refuted only when none of these applies."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

from slopecheck.theory.general.arithmetic.balls import Estimate
from slopecheck.theory.general.arithmetic.substitutions import singular_points
from slopecheck.theory.general.formulas.functions import WAVES
from slopecheck.theory.general.formulas.latex.symbols import is_opaque, settled
from slopecheck.theory.general.formulas.rewriting import ZERO
from slopecheck.theory.general.steps.statement import INEQUALITIES
from slopecheck.verify.checks.paper.definitions import keys_of
from slopecheck.verify.checks.paper.evidence import WORKED_OUT, Evidence
from slopecheck.verify.checks.paper.notation import (
    RING,
    has_lone_e,
    has_repeated_index,
)
from slopecheck.verify.checks.paper.readings import COUNTING, gap_of
from slopecheck.verify.checks.paper.slips import is_off_by_a_constant
from slopecheck.verify.checks.paper.survey import scatter, survey, values_of
from slopecheck.verify.checks.paper.symbols import (
    constraint,
    imaginary_unit,
    negative_values,
    other_notation,
    unnamed_constant,
)

RELATES = "it only relates its symbols"
LAPSED = "it rests on a definition that may no longer apply"
MEANING = "it may rest on what its symbols mean"


@dataclass(frozen=True)
class Suspect(Evidence):
    def excuse(self) -> str:
        if self.link.doubt:
            return self.link.doubt
        if cue := self._cue():
            return cue
        if self.has_wrong_subscript and not self.reading.used:
            return ""
        if self.is_odd_one_out and not unnamed_constant(self):
            return negative_values(self) or imaginary_unit(self)
        standing = self.reading.standing
        if self.link.is_required and self.is_stated and standing in {"stated", "firm"}:
            return ""
        if not (standing == "stated" or (standing == "firm" and self._is_meant()) or self._is_plain_slip()):
            return LAPSED
        integrals = (part for part in gap_of(self.statement).walk() if part.kind == "integral")
        if not self.found.failed and any(map(singular_points, integrals)):
            return "it may be a principal value"
        if not (self.found.failed or self.reading.stated or self.diverges_by_a_slip) and self._is_summable():
            return "a side has no value in the usual sense, and may be meant in another"
        if has_repeated_index(gap_of(self.statement)):
            return "it may use the summation convention"
        if imaginary := imaginary_unit(self):
            return imaginary
        if self.statement.limits:
            excuse = self._for_limit()
        else:
            excuse = self._for_bound() if self.statement.relation in INEQUALITIES else self._for_equation()
        return excuse or other_notation(self) or negative_values(self) or constraint(self)

    def _cue(self) -> str:
        """What the prose says of a whole display need not be meant of a link in it that is an evident slip."""
        cues, is_step = self.link.cues, self.link.role == "aligned" or self.link.is_chained or self.works_out
        is_evident = bool(cues) and is_step and (self.is_evident or self._is_miscalculated())
        if "contradiction" in cues and not is_evident:
            return "the prose around it may deny it"
        is_exact = self.link.relation == "=" and not self.statement.has_remainder
        if not is_exact or cues.isdisjoint({"omission", "approximation"}):
            return ""
        is_dropped = "omission" in cues and is_off_by_a_constant(self.found.failed)
        is_simpler = self.mend is not None and self.mend.right == self.statement.right
        is_left_out = not is_evident or is_dropped or (is_simpler and self.is_close_somewhere())
        return "the prose says that something is left out" * is_left_out

    def _is_summable(self) -> bool:
        """Whether a divergent side may have been given a value, as no method gives positive terms a positive one."""
        sides = (self.statement.left, self.statement.right)
        bodies = [node.args[0] for side in sides for node in side.walk() if node.kind in WORKED_OUT]
        values = [side for _, found in self.found.lopsided for side in (found.left, found.right)]
        is_signed = any(body.kinds & {"negative", "log", *WAVES} for body in bodies)
        return bool(bodies) and (is_signed or any(isinstance(side, Estimate) and side.value <= 0 for side in values))

    def _is_miscalculated(self) -> bool:
        """Whether a line ends a calculation with a number that is one slip from the right one, and not near it."""
        is_arithmetic = self.link.cues == {"approximation"} and not self.statement.spans
        is_result = self.works_out and self.link.role == "aligned" and not self.reading.used and not self.lone
        if not (is_arithmetic or is_result) or not self.mend or self.mend.left != self.statement.left:
            return False
        return not self.is_close_somewhere()

    @property
    def is_worth_a_look(self) -> bool:
        """Whether, though it has an excuse, it looks more like an error than like a definition or a condition."""
        if self.reading.standing == "stated" and self.found.lopsided and not self.statement.spans:
            return self.works_out and not (self.link.doubt or self.statement.limits)
        is_plain = self.reading.standing in {"stated", "firm"} and bool(self.found.failed) and not self.statement.limits
        is_plain = is_plain and not self.link.is_antiderivative
        if not is_plain or self.reading.relates_unknowns or unnamed_constant(self).lower().startswith(("const", "cst")):
            return False
        if self.statement.relation in INEQUALITIES:
            return not self.is_bare and (self.link.role == "aligned" or not (self.lone or self.link.is_posed))
        is_rewriting = self.link.role == "aligned" and not self.is_abstract
        return not self.lone and (is_rewriting or self.is_slip) and not imaginary_unit(self)

    def _is_meant(self) -> bool:
        """Whether its definitions are surely in force. Each worked example has a V of its own, and seldom says so."""
        link, statement = self.link, self.statement
        if self.is_slip or (self.is_stated and self.reading.stated and not link.head) or self._is_evaluation():
            return True
        if link.head and statement.relation == "=" and not statement.limits:
            keys = keys_of(link.head)
            bodies = [d.body for d in link.definitions if d.key in keys and d.body and d.standing != "case"]
            if link.right.kinds & WORKED_OUT or not all(body.kinds & WORKED_OUT for body in bodies):
                return False
        is_only = all(definition.is_only or definition.standing == "stated" for definition in self.reading.used)
        is_valued = not statement.spans and not statement.limits and not self.works_out and link.role == "opens"
        if sum(d.standing != "stated" for d in self.reading.used) > 2 or "diff" in gap_of(statement).kinds:
            return False
        return is_only and not is_valued and (self.works_out or statement.relation != "=" or bool(statement.limits))

    def _is_plain_slip(self) -> bool:
        """A definition that brings an equation within one slip of an identity is the one that was meant."""
        return (
            self.statement.relation == "="
            and self.reading.standing == "loose"
            and len({definition.line for definition in self.reading.used if definition.standing == "loose"}) <= 1
            and not (self.statement.limits or self.lone or self.is_alike)
            and self.is_slip
        )

    def _for_equation(self) -> str:
        link, (left, right) = self.link, self.names
        if not left | right:
            return self._for_numbers()
        if link.head:
            return self._for_restatement()
        sides = self.statement.left, self.statement.right
        if ZERO in sides and any(end.free for side in sides if side.kind == "sum" for end in side.args[2:]):
            return "the sum may be empty"
        if self.lone:
            return self._for_lone_symbols()
        if excuse := self._for_constants() or self._for_one_symbol():
            return excuse
        if self.works_out and not (link.is_posed and link.role == "opens" and self._has_root()):
            return ""
        if (link.is_goal and self.is_evident) or (self.works_out and is_off_by_a_constant(self.found.failed)):
            return ""
        if self._may_be_related() and not (self.is_stated or self.is_slip):
            return MEANING
        if link.role != "opens":
            is_plain = link.role == "aligned" and not self._may_be_related()
            return "" if is_plain or self.is_slip or not self.found.crosses else "it may be an equation to be solved"
        if self.is_stated and not link.is_posed and (self.found.held or not self.found.crosses) and not self.is_bare:
            return ""
        is_error = not self.is_alike and self.is_slip and not (link.is_posed and self.found.crosses)
        return "" if is_error else "it may be an equation to be solved"

    def _for_constants(self) -> str:
        names = self.names[0] | self.names[1]
        if has_lone_e(self.statement.left, self.statement.right) and not self.works_out:
            return "e may be a variable here"
        variables = sorted(name for group in self.link.subjects for name in group & names)
        is_constant = self.link.is_antiderivative and not any(map(self.changes_gap, variables or sorted(names)))
        return "an indefinite integral is fixed only up to a constant" * is_constant

    def _for_one_symbol(self) -> str:
        """I = -I shows that I is zero, and α³ = α + 1 may be what is known of α."""
        name, *others = self.names[0] | self.names[1]
        gap, link = gap_of(self.statement), self.link
        if others or self.is_stated or self.works_out or name in COUNTING or not gap.kinds <= RING:
            return ""
        if "^" not in gap.kinds and is_off_by_a_constant(self.found.failed) and not self.reading.used:
            is_unknown = is_opaque(name) or name[0].isupper() or link.role != "aligned"
            return f"it may show that {name} is zero" * (is_unknown and len(list(gap.walk())) < 10)
        is_root = (len(name) > 1 or link.is_posed) and not self.is_slip
        return f"{name} may be a root of a polynomial" * is_root

    def _for_lone_symbols(self) -> str:
        """A symbol on one side only may be meant to cancel, or the equation may be there to fix it."""
        link, (left, right) = self.link, self.names
        is_rewriting = link.role != "opens" or self.works_out or (not link.is_posed and self.is_stated)
        if not is_rewriting or self.is_bare or (self.lone & left and self.lone & right):
            return RELATES
        if self.reading.stated >= self.lone:
            is_result = self.works_out and not link.is_posed and bool(left & right)
            if link.role == "aligned" or is_result or (link.role != "opens" and not self.found.crosses):
                return ""
        return "" if self.is_slip and not self._has_root() else RELATES

    def _has_root(self) -> bool:
        """A side that is a number, as in f(x) = 0, asks for the x at which that is so."""
        is_number = not (self.statement.left.free and self.statement.right.free)
        return self.found.crosses and (is_number or (self.link.role == "opens" and self.link.is_posed))

    def _for_numbers(self) -> str:
        gap = gap_of(self.statement)
        constants = [
            {n.name for n in side.walk() if n.kind == "constant"} for side in (self.link.left, self.link.right)
        ]
        is_arithmetic = gap.kinds <= {"+", "*", "^", "negative", "reciprocal", "number", "constant"}
        if is_arithmetic and constants[0] != constants[1] and self.found.failed and not self._is_near():
            return "e or π may be a variable here"
        if self.link.head and not self.works_out and self.reading.standing != "stated" and not self._is_evaluation():
            return "it may give the symbol a new value"
        if not self.found.failed and not self.works_out:
            return "a side has no real value, and may be complex"
        if self._is_rounded():
            return "its right side may be rounded"
        link = self.link
        if all("binomial" in side.kinds and side.kinds <= {*RING, "binomial"} for side in (link.left, link.right)):
            return "its binomial coefficients may be column vectors"
        is_alone = link.role == "opens" and not (link.is_chained or self.works_out or self.reading.used)
        if is_alone and not self.mend and not link.right.number % 1:
            return "its numbers may be degrees, spins or the like, as no one slip explains it"
        is_bare = all(side.kind == "number" for side in (link.left, link.right))
        return "it may be stated in order to be denied" * is_bare

    def _is_evaluation(self) -> bool:
        """Whether it puts a number into a function, and is one slip from a result too long to be a new value."""
        is_call = any(definition.parameters for definition in self.reading.used)
        return is_call and not self.statement.spans and self.link.right.size > 6 and self.mend is not None

    def _is_rounded(self) -> bool:
        """Whether the right side is within a unit of its last digit, as 0.0004 and 3·10⁸ may be."""
        right, sides = self.link.right, values_of(self.found.failed)
        typed = next((node.number for node in right.walk() if node.kind == "number"), 0)
        is_scaled = any(node.kind == "^" and node.args[0].number == 10 for node in right.walk())
        if not (sides and typed and (is_scaled or right.kind == "number" or typed % 1)):
            return False
        left, value = (side.value for side in sides[0])
        units = (
            abs(left - value) / abs(value) * int(f"{float(typed):.14e}".partition("e")[0].replace(".", "").rstrip("0"))
        )
        return bool(
            units < 0.98 if typed % 1 or is_scaled else typed >= 10 and units < 0.5 and abs(left % 1 - 0.5) < 0.499
        )

    def _is_near(self) -> bool:
        left, right = self.found.failed[0][1].left, self.found.failed[0][1].right
        return (
            isinstance(left, Estimate)
            and isinstance(right, Estimate)
            and abs(left.value - right.value) < abs(left.value) / 20
        )

    def _for_restatement(self) -> str:
        """A symbol that is defined is set equal to something: a result, or a new definition."""
        if self.lone or not self.reading.used or self.statement.left == settled(self.link.left, ()):
            return RELATES
        is_result = bool(self.statement.left.kinds & WORKED_OUT) and not self.statement.right.kinds & WORKED_OUT
        if self.reading.standing == "stated" or (is_result and self.works_out):
            return ""
        return (
            "" if not (self.is_alike or self.link.is_posed) and self.is_slip else "it may give the symbol a new value"
        )

    def _may_be_related(self) -> bool:
        """Whether its symbols may be less free than plain numbers are: x̄ and x_i, or an exponent that is an index."""
        names = (self.names[0] | self.names[1]) - self.reading.stated
        stems = Counter(name.strip("$\\{").partition("_")[0] for name in names)
        gap = gap_of(self.statement)
        raised = {name for n in gap.walk() if n.kind == "^" and n.args[0].kind == "name" for name in n.args[1].free}
        mentioned = {letter for d in self.link.definitions if not d.body for letter in d.mentions}
        return (
            self.is_abstract
            or "abs" in gap.kinds
            or max(stems.values(), default=0) > 1
            or bool(names & raised & set("ijlst") or names & mentioned)
            or any(name[0].isupper() and name not in COUNTING for name in names)
        )

    def _for_bound(self) -> str:
        link, statement = self.link, self.statement
        if not self.names[0] | self.names[1]:
            return "it may be a condition" if link.is_posed and link.role == "opens" else ""
        is_goal = link.is_goal and not self.is_abstract and not gap_of(statement).kinds <= RING
        if self.is_abstract and not (self.is_stated or link.is_against_chain):
            return MEANING  # Its sequence may be decreasing, or its function convex.
        if statement.spans and len(self.found.failed) < 3 and not self.is_stated:
            return "too few points could be tried"
        if link.role == "opens" and self.is_alike and not (self.is_stated or is_goal or link.is_against_chain):
            return "it may be stated in order to be denied"
        is_met = bool(self.found.held) or survey(statement, scatter(statement, far=True), most=48).has_room
        if self.is_bare and (link.role == "opens" or (is_met and (self.lone or self.is_stated))):
            return "it is a condition on its symbols"
        is_asked = (link.is_posed and (is_met or not is_goal)) or (self.lone and not self.is_stated)
        if link.role == "opens" and not self.works_out and is_asked and not link.is_against_chain:
            return "it may be a condition on its symbols"
        if self.lone - self.reading.stated and self.lone & self.names[0] and self.lone & self.names[1]:
            return RELATES
        if self.found.held or self.is_stated or link.is_against_chain:
            return ""
        return "it holds only for extreme values, which the prose may assume" * is_met

    def _for_limit(self) -> str:
        statement, sizes = self.statement, set(self.statement.sizes)
        for side, own, other in zip((statement.left, statement.right), self.names, self.names[::-1], strict=True):
            if own - other and (not side.free & sizes or side.kind == "name"):
                return RELATES
        if self.lone and self.is_bare and (self.link.role == "opens" or self.lone - self.reading.stated):
            return RELATES
        if self.link.is_limit and self.mend and self.mend.left == statement.left and statement.relation == "~":
            return ""  # The limit that it has is the same whatever its symbols are.
        if unknown := sorted(self.lone - self.reading.stated):
            return f"{unknown[0]} may depend on {statement.sizes[0]}"
        is_constant = not (statement.left.free & sizes and statement.right.free & sizes)
        is_scale = is_constant and self.names[0] | self.names[1] and self.link.role == "opens" and not self.works_out
        if is_scale and (self.link.is_posed or self.is_bare):
            return "it may fix how a symbol scales"
        for name in COUNTING.intersection(self.reading.unstated) if self.found.failed else ():
            if survey(statement, [{**self.found.failed[0][0], name: Fraction(10**12)}]).held:
                return f"it holds if {name} is large too"
        return ""
