"""Excuses that lie in a link's symbols: they may be negative, complex, tied together, or no numbers at all."""

from dataclasses import replace
from fractions import Fraction
from itertools import islice

import sympy

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.latex.symbols import CALL, is_opaque, sequences_in, settled
from slopecheck.theory.general.formulas.symbolic import to_sympy
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.steps.statement import INEQUALITIES, Span, Statement, statement_of
from slopecheck.verify.checks.paper.evidence import WORKED_OUT, Evidence
from slopecheck.verify.checks.paper.link import Tie
from slopecheck.verify.checks.paper.notation import (
    changing_constant,
    has_only_counts,
    indexed_above,
    is_added,
    matrix_in,
    other_meaning,
    out_of_order,
    stands_bare,
)
from slopecheck.verify.checks.paper.readings import gap_of
from slopecheck.verify.checks.paper.region import with_negatives
from slopecheck.verify.checks.paper.slips import is_off_by_a_constant
from slopecheck.verify.checks.paper.survey import scatter, solution, survey

_POSITIVE = frozenset("nNMD") | {"eta", "epsilon", "varepsilon", "delta"}  # by custom


def unnamed_constant(evidence: Evidence) -> str:
    left, right = settled(evidence.link.left, ()), settled(evidence.link.right, ())
    if not (name := changing_constant(left, right, evidence.reading.stated)):
        return ""
    is_equation = evidence.statement.relation == "=" and not evidence.statement.limits
    if is_equation and evidence.mend and not _absorbs(evidence, name, right):
        return ""
    return f"{name} may be a constant that changes from line to line"


def _absorbs(evidence: Evidence, name: str, right: Node) -> bool:
    """An added one takes in what is free of the variable, and a factor leaves no number beside it."""
    if not is_added(name, right):
        return stands_bare(name, right) and (name not in evidence.names[0] or evidence.changes_gap(name))
    names = (evidence.names[0] | evidence.names[1]) - {name}
    groups = [group & names for group in evidence.link.subjects if group & right.free] or [
        frozenset([n]) for n in names
    ]
    return not groups or not all(any(map(evidence.changes_gap, sorted(group))) for group in groups)


def other_notation(evidence: Evidence) -> str:
    left, right = settled(evidence.link.left, ()), settled(evidence.link.right, ())
    if changing := unnamed_constant(evidence):
        return changing
    if evidence.works_out or (evidence.is_stated and evidence.reading.stated):
        return ""
    typed = Node("+", (left, right))
    if evidence.link.is_algebra and not (evidence.is_evident and has_only_counts(typed)):
        return "the paper speaks of algebra in which its symbols may be no real numbers"
    unstated = (
        (typed.free & (evidence.names[0] | evidence.names[1])) - evidence.reading.stated - evidence.link.hints.numbers
    )
    is_scaled = evidence.is_evident and is_off_by_a_constant(evidence.found.failed)
    powers = [n for n in (*typed.walk(), *gap_of(evidence.mend).walk()) if n.kind == "^"] if evidence.mend else []
    raised = unstated.intersection(name for power in powers for name in power.args[0].free)
    if (name := matrix_in(typed, raised)) and not evidence.is_mended_without_powers:
        return f"{name} may be a projection or an indicator, or be its own inverse"
    is_signed = not (evidence.is_evident and evidence.mend and _signs(evidence.mend) == _signs(evidence.statement))
    return (
        other_meaning(typed, unstated)
        or (indexed_above(typed, unstated) if not is_scaled else "")
        or (out_of_order(typed, unstated) if is_signed else "")
    )


def negative_values(evidence: Evidence) -> str:
    """A symbol was taken to be positive only for want of a word on it."""
    statement, hints = evidence.statement, evidence.link.hints
    unbounded = [s.name for s in statement.spans if not (s.low or s.whole) and s.name in evidence.reading.unstated]
    usual = [name for name in unbounded if name not in hints.positive and _stem(name) not in _POSITIVE]
    names = [name for name in unbounded if name in usual or name in hints.negative]
    if statement.relation in INEQUALITIES and not statement.limits and _is_step_of_an_estimate(evidence):
        defined = {definition.key for definition in evidence.link.definitions}
        names = [n for n in names if n in hints.negative or n in defined or is_opaque(n) or hints.has_negatives]
    if evidence.found.held or not names or (evidence.link.is_against_chain and not hints.negative.intersection(names)):
        return ""
    wide = with_negatives(statement, names)
    found = survey(wide, scatter(wide, signed=True), most=6 if statement.limits else None)
    if not (found.has_room if statement.relation in INEQUALITIES and not statement.limits else found.held):
        return ""
    if statement.relation == "=" and evidence.mend and not survey(evidence.mend, [p for p, _ in found.held]).failed:
        return ""  # There the slip is too small to be seen.
    needed = [f"{name} < 0" for name in names if all(point[name] < 0 for point, _ in found.held)]
    return f"it does for some values with {', '.join(needed) or 'a negative sign'}"


def _is_step_of_an_estimate(evidence: Evidence) -> bool:
    """Who bounds with a negative number in mind says so. A condition may well be what shows it to be negative."""
    return evidence.link.role == "aligned" or evidence.works_out


def imaginary_unit(evidence: Evidence) -> str:
    gap = gap_of(evidence.statement)
    for phase in (node.args[0] for node in gap.walk() if node.kind == "exp"):
        if "i" in phase.free - evidence.reading.stated and any(node.name == "pi" for node in phase.walk()):
            return "i may be the imaginary unit"
    for name in {"i", "j"}.intersection(evidence.reading.unstated) - {
        s.name for s in evidence.statement.spans if s.whole
    }:
        excuse = f"{name} may be the imaginary unit"
        if gap.kinds & {*WORKED_OUT, "element"} or evidence.statement.limits:
            return excuse
        points = islice(scatter(evidence.statement), 1)
        values = {key: sympy.Float(float(x), 30) for point in points for key, x in point.items()}
        try:
            if not abs(complex(to_sympy(gap, {}).subs(values | {name: sympy.I}).evalf(20))) > 1e-9:
                return excuse
        except (TheoryError, TypeError, ValueError, OverflowError):
            return excuse
    return ""


def constraint(evidence: Evidence) -> str:
    names = evidence.names[0] | evidence.names[1]
    stems = {stem for name in names for stem in (name, _stem(name))}
    if (
        evidence.statement.relation != "="
        or evidence.statement.limits
        or evidence.is_stated
        or is_off_by_a_constant(evidence.found.failed)
    ):
        return ""
    ties = [tie for tie in evidence.link.ties if tie.names and tie.names <= stems]
    if ties and evidence.is_evident and evidence.is_mended_without_powers:
        return ""  # A constraint takes terms out or lowers a power, and changes no coefficient.
    for tie in ties:
        if _is_bound_by(evidence, tie, is_only=len(ties) == 1):
            return f"it may rest on what line {tie.line} says of its symbols"
    return ""


def _is_bound_by(evidence: Evidence, tie: Tie, is_only: bool) -> bool:
    if tie.sides is None:
        return True
    sequences = sequences_in(*tie.sides)
    left, right = (settled(side, sequences) for side in tie.sides)
    spans = [Span(name, Fraction(0), float("inf"), sequence=name in sequences) for name in left.free | right.free]
    try:
        equation = statement_of(left, "=", right, sorted(spans, key=lambda span: span.name))
    except TheoryError:
        return False
    found = survey(equation)
    if evidence.found.failed and (is_only or evidence.is_slip) and (met := solution(equation, found)):
        point = evidence.found.failed[0][0]
        if met.keys() <= point.keys():
            return not survey(replace(evidence.statement, tolerance=1e-5), [{**point, **met}]).failed
    if evidence.is_slip and not evidence.is_alike and not evidence.is_abstract:
        return False
    is_recurrence = len(left.free | right.free) > len(tie.names) and bool(found.failed)
    is_solvable = bool(found.failed) and replace(found, held=[]).crosses
    return (is_solvable or is_recurrence) and (evidence.found.crosses or not evidence.is_slip)


def _signs(statement: Statement) -> int:
    return sum(node.kind == "negative" for node in gap_of(statement).walk())


def _stem(name: str) -> str:
    return name.strip("${\\").removesuffix(CALL).partition("_")[0].partition("(")[0].rstrip("}")
