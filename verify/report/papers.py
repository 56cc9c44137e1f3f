"""What every format says about the links of a paper: each with its place, its verdict, and how it was read."""

from collections import Counter
from dataclasses import dataclass

from slopecheck.verify.core.results import Results

HOW_TO_READ = (
    "A link is one relation of a displayed formula, and is shown as it was read. It is supported if it holds at every "
    "point that was tried, and refuted only if it fails on every reasonable reading."
)
_KINDS = {
    "definition": "definitions or conditions",
    "condition on": "definitions or conditions",
    "ambiguous": "ambiguous",
    "not read": "not read",
    "about a limit": "with no limit given",
    "as algebra": "holding as algebra",
    "only relates": "relating their symbols",
    "A comment": "left out by a comment",
}


@dataclass(frozen=True)
class Entry:
    file: str
    line: int
    verdict: str
    reason: str
    advice: str
    latex: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


def without_links(results: Results) -> Results:
    return results.model_copy(update={"claims": tuple(claim for claim in results.claims if not claim.file)})


def judged(results: Results) -> list[Entry]:
    return [Entry(c.file, c.line or 0, c.status, c.reason, c.advice, c.latex) for c in results.claims if c.file]


def skipped(results: Results) -> list[Entry]:
    return [Entry(s.file, s.line, "skipped", s.reason, s.advice, s.latex) for s in results.skipped]


def by_verdict(results: Results) -> list[tuple[str, list[Entry]]]:
    """The links under their headings, those that need a look first."""
    entries = [*judged(results), *skipped(results)]
    order = ("refuted", "inconclusive", "supported", "out-of-domain", "skipped")
    groups = {verdict: [entry for entry in entries if entry.verdict == verdict] for verdict in order}
    return [(f"{verdict.capitalize()} links", group) for verdict, group in groups.items() if group]


def tally(results: Results) -> str:
    """Such as "9 links: 5 supported, 1 refuted, 3 skipped (2 not read, 1 ambiguous)". Empty without a paper."""
    counts = Counter(entry.verdict for entry in (*judged(results), *skipped(results)))
    parts = [f"{counts[word]} {word}" for word in ("supported", "refuted", "inconclusive", "skipped") if counts[word]]
    kinds = Counter(
        next((kind for mark, kind in _KINDS.items() if mark in entry.reason), "for other reasons")
        for entry in results.skipped
    )
    why = f" ({', '.join(f'{count} {kind}' for kind, count in kinds.most_common())})" * bool(kinds)
    return f"{counts.total()} link{'s' * (counts.total() > 1)}: {', '.join(parts)}{why}" if counts else ""
