"""The verdict on a link: supported on its plainest reading that holds, and refuted only if no reading does."""

from dataclasses import replace
from itertools import islice

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.latex.symbols import CALL, is_opaque, paper_latex
from slopecheck.theory.general.steps.checking import StepResult, Trial
from slopecheck.theory.general.steps.corrections import correction_of
from slopecheck.theory.general.steps.statement import INEQUALITIES, Statement
from slopecheck.verify.checks.paper.definitions import Definition
from slopecheck.verify.checks.paper.excuses import LAPSED, MEANING, RELATES, Suspect
from slopecheck.verify.checks.paper.link import PaperLink
from slopecheck.verify.checks.paper.readings import NoLimit, Reading, bounds_of, gap_of, readings_of
from slopecheck.verify.checks.paper.region import show_condition, widest_region, with_negatives
from slopecheck.verify.checks.paper.survey import Survey, scatter, survey
from slopecheck.verify.checks.step import order_matters, step_finding
from slopecheck.verify.checks.step_wording import breakage, latex_of_statement, not_refuted, refuted, show_point
from slopecheck.verify.core.results import Finding

COMMENT = "% slopecheck:"
FIRST_LOOK = 6  # points
MOST_READINGS = 30
WORK = 2e6  # after which no further reading is tried


def skipped(reason: str, advice: str = "") -> Finding:
    return Finding(status="out-of-domain", reason=reason, advice=advice)


def link_finding(link: PaperLink) -> Finding:
    try:
        return _finding(link)
    except NoLimit:
        names = sorted(name for name in link.left.free | link.right.free if name.isalpha())
        size = next((name for name in "nNDTtdmCx" if name in names), names[0] if names else "")
        advice = f"Give it with “{COMMENT} as {size} -> oo”." * bool(size)
        return skipped("It is about a limit, and none is given in its symbols.", advice)
    except TheoryError as error:
        return skipped(f"It is not checked: {error}.")
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        # A paper has hundreds of links that nobody wrote for us, and one must not cost the verdicts on the rest.
        return Finding(status="inconclusive", reason=f"The check stopped at a fault of slopecheck's: {error!r}.")


def _finding(link: PaperLink) -> Finding:
    suspects: list[Suspect] = []
    unrelated: Suspect | None = None
    work = 0.0
    for reading in islice(readings_of(link), MOST_READINGS):
        if work > WORK:
            link = replace(link, doubt="not all its readings could be tried")
            suspects = [replace(suspect, link=link) for suspect in suspects]
            break
        if _is_no_case(link, reading, suspects):
            continue
        is_equation = reading.statement.relation == "="
        found = survey(reading.statement, most=2 if reading.relates_unknowns and is_equation else FIRST_LOOK)
        work += found.work
        if (found.held and not found.failed) if reading.relates_unknowns else (found.held or not is_equation):
            found = survey(reading.statement)
            if found.held and len(found.failed) < 3 and gap_of(reading.statement).kinds & {"floor", "ceil"}:
                found.failed += survey(reading.statement, scatter(reading.statement, large=True), FIRST_LOOK).failed
        if reading.statement.relation in INEQUALITIES:
            reading, found = _with_signs(reading, found)
        is_guess = not is_equation and not link.is_required and any(map(is_opaque, gap_of(reading.statement).free))
        is_unrelated = reading.relates_unknowns and not Suspect(link, reading, found).has_wrong_subscript
        if is_unrelated and (found.failed or not found.held or (is_guess and link.definitions)):
            unrelated = unrelated or Suspect(link, reading, Survey())
            continue
        if reading.standing == "case" and reading.statement.relation in INEQUALITIES and not found.has_room:
            continue
        if found.held and not found.failed:
            finding = _as_read(_holding(Suspect(link, reading, found)), reading)
            return (
                _flagged(finding, suspects)
                if reading.standing == "case" and not reading.statement.tolerance
                else finding
            )
        suspects.append(_surveyed(link, reading, found))
    if unrelated and not suspects:
        return _as_read(_excused(RELATES, unrelated), unrelated.reading)
    if not suspects:
        return skipped("It holds with values that the prose has set, and no other reading was found.")
    return _flagged(_failing(suspects), suspects)


def _surveyed(link: PaperLink, reading: Reading, found: Survey) -> Suspect:
    suspect = Suspect(link, reading, found)
    return replace(suspect, found=replace(found, held=[])) if suspect.holds_by_chance else suspect


def _is_no_case(link: PaperLink, reading: Reading, suspects: list[Suspect]) -> bool:
    """Had a value or a doubtful definition been meant, it would have been put in, and not left a slip on both sides."""
    cases = {d.key for d in reading.used if d.standing != "stated" and (d.standing != "firm" or _is_number(d))}
    plain = [s for s in suspects if cases and s.reading.standing in {"stated", "firm"} and not s.reading.manner]
    is_passing = reading.passing and reading.passing <= link.left.free & link.right.free
    if is_passing and any(s.statement.relation == "=" and not s.lone and s.is_slip for s in plain[:1]):
        return True
    if reading.standing == "case" and reading.used and _by_custom(suspects):
        return True
    return any(s.names[0] == s.names[1] and s.is_evident for s in plain[:2])


def _by_custom(suspects: list[Suspect]) -> Suspect | None:
    """A link that is one slip from an identity of the golden ratio, and of no other number, is about that."""
    customary = (s for s in suspects if s.reading.is_customary and s.is_evident and not suspects[0].mend)
    return next((replace(s, reading=replace(s.reading, least="stated", manner="")) for s in customary), None)


def _is_number(definition: Definition) -> bool:
    return definition.body is not None and not definition.body.free and not definition.parameters


def _with_signs(reading: Reading, found: Survey) -> tuple[Reading, Survey]:
    """|a + b| ≤ |a| + |b| says nothing of positive numbers, and so is meant for either sign."""
    statement = reading.statement
    if found.failed or found.has_room or statement.limits or "abs" not in gap_of(statement).kinds:
        return reading, found
    names = [span.name for span in statement.spans if span.name in reading.unstated and not (span.whole or span.low)]
    signed = survey(wide := with_negatives(statement, names), scatter(wide, signed=True))
    return (replace(reading, statement=wide), signed) if signed.failed else (reading, found)


def _flagged(finding: Finding, suspects: list[Suspect]) -> Finding:
    """A link that is excused, and yet looks like an error, is shown to its authors with the excuse."""
    plain = (suspect for suspect in suspects if not suspect.reading.manner)
    if finding.status != "out-of-domain" or not (suspect := next((s for s in plain if s.is_worth_a_look), None)):
        return finding
    reason = f"{finding.reason} {breakage(suspect.statement, *(suspect.found.failed or suspect.found.lopsided)[0])}"
    advice = finding.advice or f"If it is as meant, “{COMMENT} skip” leaves it out."
    return _as_read(Finding(status="inconclusive", reason=reason, advice=advice), suspect.reading)


def _failing(suspects: list[Suspect]) -> Finding:
    if (customary := _by_custom(suspects)) and not customary.found.held and not customary.excuse():
        return _as_read(_refutation(customary.statement, customary.found.failed[0]), customary.reading)
    partial = [suspect for suspect in suspects if suspect.found.held]
    if any(suspect.reading.used for suspect in partial) and (suspects[0].is_turned or suspects[0].is_evident):
        partial = [suspect for suspect in partial if not suspect.reading.used]  # They meet it here and there by chance.
    if partial:
        best = next((suspect for suspect in partial if suspect.reading.standing != "case"), partial[0])
        best = next((s for s in partial if s.reading.used == best.reading.used and "whole" in s.reading.manner), best)
        return _as_read(_partial(best), best.reading)
    excuses, most = [], set[Definition]()
    for suspect in (suspect for suspect in suspects if not suspect.reading.manner):
        if len(suspect.reading.used) > 2 and set() < most < set(suspect.reading.used):
            continue
        if suspect.found.failed or (suspect.found.lopsided and (suspect.is_stated or suspect.diverges_by_a_slip)):
            suspect = _surveyed(suspect.link, suspect.reading, survey(suspect.statement))
            if suspect.found.held:
                return _as_read(_partial(suspect), suspect.reading)
            if not (excuse := suspect.excuse()):
                trial = (suspect.found.failed or suspect.found.lopsided)[0]
                return _as_read(_refutation(suspect.statement, trial), suspect.reading)
            excuses.append((excuse, suspect))
            if excuse == LAPSED and suspect.reading.standing == "firm" and not (suspect.lone or suspect.is_slip):
                most = set(suspect.reading.used)  # More definitions than these would only add to the doubt.
    if not excuses:
        return _as_read(_without_values(suspects[0]), suspects[0].reading)
    excuse, suspect = next((pair for pair in excuses if pair[0] != RELATES), excuses[0])
    return _as_read(_excused(excuse, suspect), suspect.reading)


def _as_read(finding: Finding, reading: Reading) -> Finding:
    lines = sorted({definition.line for definition in reading.used})
    note = f"It uses the definition{'s' * (len(lines) > 1)} on line {', '.join(map(str, lines))}."
    reason = f"{finding.reason} {note}" if lines and finding.status != "out-of-domain" else finding.reason
    return finding.model_copy(update={"latex": latex_of_statement(reading.statement, paper_latex), "reason": reason})


def _refutation(statement: Statement, trial: Trial) -> Finding:
    if statement.order == "unsaid" and (finding := order_matters(statement)):
        return finding
    return refuted(statement, StepResult("fails", (), trial), trial, correction_of(statement, trial))


def _excused(excuse: str, suspect: Suspect) -> Finding:
    unknown = sorted(name for name in suspect.lone if "$" not in name) or sorted(suspect.lone)
    if unknown:
        advice = f"If {unknown[0]} has a formula, “{COMMENT} define {unknown[0]} = ...” makes it checkable."
    else:
        ranges = ", ".join(f"{name} > 0" for name in suspect.reading.unstated[:4])
        advice = f"If it is meant for all values, say so as in “{COMMENT} assume {ranges}; require”." * bool(ranges)
    reason = RELATES.capitalize() if excuse == RELATES else f"It does not hold by itself, but {excuse}"
    return skipped(f"{reason}.", advice * ("$" not in advice and "imaginary" not in excuse and not suspect.link.doubt))


def _without_values(suspect: Suspect) -> Finding:
    if suspect.lone - suspect.reading.stated and suspect.link.role == "opens":
        return _excused(RELATES, suspect)
    if suspect.reading.standing not in {"stated", "firm"}:
        return _excused(LAPSED, suspect)
    if any(span.name == "i" and not span.whole for span in suspect.statement.spans) and not suspect.is_stated:
        return skipped("It is not checked: i may be the imaginary unit.")
    found = suspect.found
    why = "A side has no value" if found.lopsided or found.empty else "The sides could not be compared"
    return Finding(status="inconclusive", reason=f"{why} at the points tried.", advice=_assume("a > 1"))


def _assume(conditions: str) -> str:
    return f"Give the ranges with a comment such as “{COMMENT} assume {conditions}”."


def _holding(suspect: Suspect) -> Finding:
    link, reading, statement = suspect.link, suspect.reading, suspect.statement
    if reading.standing == "case":
        said = ", ".join(f"line {d.line}" for d in reading.used if d.standing == "case")
        return skipped(f"It holds {reading.manner or f'with the values of {said}'}, and not in general.")
    is_repeated = statement.left == statement.right and reading.standing != "stated" and len(reading.used) == 1
    if (unknown := sorted(filter(is_opaque, gap_of(statement).free))) and not link.is_required:
        reason = f"It holds as algebra, but what {unknown[0].removesuffix(CALL)} means is not checked."
        return skipped(reason, f"If the algebra is all that matters, “{COMMENT} require” makes it count.")
    is_bound = statement.relation in INEQUALITIES and not statement.limits
    if is_bound and link.role == "opens" and reading.standing != "stated" and not suspect.found.has_room:
        return skipped("With the definitions before it, which may no longer apply, its sides are equal.")
    if link.head and (is_repeated or not reading.used) and statement.relation == "=":
        return skipped("It repeats a definition." if reading.used else f"{RELATES.capitalize()}.")
    if (
        statement.relation != "="
        and link.role == "opens"
        and suspect.is_bare
        and suspect.lone
        and not suspect.works_out
    ):
        return skipped("It is a condition on its symbols.")
    return _confirmed(suspect)


def _partial(suspect: Suspect) -> Finding:
    """It holds for some values. That is an error only where the comments allow values for which it never does."""
    if suspect.reading.standing in {"case", "old", "loose"}:
        return _excused(RELATES if suspect.lone else "it may be meant for a special case", suspect)
    if suspect.is_abstract and not suspect.is_stated:
        return _excused(MEANING, suspect)
    if (trial := _stated_failure(suspect, suspect.found)) and not suspect.excuse():
        return _refutation(suspect.statement, trial)
    is_bound = suspect.statement.relation in INEQUALITIES
    if suspect.lone and (suspect.link.role == "opens" or not is_bound or suspect.is_bare) and not suspect.works_out:
        return _excused(RELATES, suspect)
    if suspect.lone & suspect.names[0] and suspect.lone & suspect.names[1]:
        return _excused(RELATES, suspect)
    return _confirmed(suspect)


def _stated_failure(suspect: Suspect, found: Survey) -> Trial | None:
    statement, stated = suspect.statement, suspect.reading.stated
    for point, comparison in [*found.failed[:3], *found.lopsided[:2]] if stated else ():
        others = ({**other, **{name: point[name] for name in stated & point.keys()}} for other in scatter(statement))
        if not suspect.reading.unstated or not survey(statement, others).held:
            return point, comparison
    return None


def _confirmed(suspect: Suspect) -> Finding:
    """The full check of a link that holds at some points."""
    reading, statement, found = suspect.reading, suspect.statement, suspect.found
    manner = reading.manner or f"for whole {', '.join(reading.counts)}" * bool(reading.counts)
    manner = f" {manner}" * bool(manner)
    if not reading.unstated and not found.failed:
        finding = step_finding(statement)
        if finding.status == "refuted" and (excuse := suspect.excuse()):
            return _excused(excuse, suspect)
        if finding.status != "inconclusive" or not (found.empty or found.lopsided):
            said = f"It holds{manner}. " * (bool(manner) and finding.status == "supported")
            return finding.model_copy(update={"reason": said + finding.reason, "advice": ""})
    if found.lopsided and (trial := _stated_failure(suspect, found)) and not suspect.excuse():
        return _refutation(statement, trial)
    return _with_region(suspect, manner)


def _with_region(suspect: Suspect, manner: str) -> Finding:
    reading, statement, found = suspect.reading, suspect.statement, suspect.found
    given = (*suspect.link.assumed, *suspect.link.beside)
    positive = [s.name for s in statement.spans if s.low == 0 and not s.whole and bounds_of(s.name, given)[0] < 0]
    region, below = widest_region(statement, found, positive)
    if region.was_false and suspect.is_abstract:
        return _excused(MEANING, suspect)
    if region.result.status != "holds":
        return _unexplained(suspect, region.result, region.was_false)
    narrows_stated = any((c.smaller.free | c.larger.free) <= reading.stated for c in region.needed)
    needs = ", ".join(map(show_condition, (*below, *region.needed)))
    if region.was_false or narrows_stated:
        reason = f"It holds{manner} if {needs}, but not for all values."
        return Finding(status="inconclusive", reason=reason, advice=_assume(needs))
    finding = not_refuted(region.statement, region.result, proved=False)
    said = f"It holds{manner}{f' if {needs}' * bool(needs)}. " * bool(needs or manner)
    return finding.model_copy(update={"reason": said + finding.reason})


def _unexplained(suspect: Suspect, result: StepResult, was_false: bool) -> Finding:
    found = suspect.found
    failure = found.failed[0] if found.failed else result.trial if was_false else None
    if failure:
        reason = f"It holds at {show_point(found.held[0][0])}, but not at {show_point(failure[0])}."
    else:
        reason = f"It holds at {len(found.held)} of the points tried, but the range in which it does was not found."
    return Finding(status="inconclusive", reason=reason, advice=_assume("a > 1"))
