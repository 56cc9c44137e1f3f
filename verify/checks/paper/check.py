"""A link of a paper as a Check."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial

from slopecheck.theory.general.formulas.names import REMAINDERS
from slopecheck.theory.general.formulas.rewriting import ZERO, number, product
from slopecheck.verify.checks.paper.link import PaperLink
from slopecheck.verify.checks.paper.verdict import link_finding, skipped
from slopecheck.verify.claims.claim import PREFACTOR_MUTATIONS, Check, Data, Settings
from slopecheck.verify.core.results import Finding
from slopecheck.verify.running.sweep import Sweep


@dataclass(frozen=True)
class LinkCheck:
    """`link` is the link, or the reason why it is skipped. A definition or a condition `is_statement`."""

    file: str
    line: int
    link: PaperLink | str
    advice: str = ""
    is_statement: bool = False
    required: bool = False
    found: list[Finding] = field(default_factory=list, init=False, repr=False, compare=False)

    def sweeps(self) -> Sequence[Sweep]:
        return ()

    def mutants(self, settings: Settings) -> Iterator[tuple[str, Check]]:
        link = self.link
        if isinstance(link, PaperLink) and link.relation in {"=", "~"} and link.right != ZERO:
            for change, factor in PREFACTOR_MUTATIONS.items() if link.right.kinds.isdisjoint(REMAINDERS) else ():
                changed = replace(link, right=product(number(Fraction(factor)), link.right))
                yield f"right side {change}", replace(self, link=changed)

    def calculation(self, settings: Settings) -> Callable[[], Finding] | None:
        """What is still to be worked out, in this process or another."""
        return None if self.found or isinstance(self.link, str) else partial(link_finding, self.link)

    def remember(self, settings: Settings, finding: Finding) -> None:
        self.found.append(finding)

    def judge(self, data: Data, settings: Settings) -> Finding:
        if calculate := self.calculation(settings):
            self.remember(settings, calculate())
        finding = skipped(self.link, self.advice) if isinstance(self.link, str) else self.found[0]
        if self.required and finding.status == "out-of-domain":
            reason = f"It is required, but was not checked. {finding.reason}"
            finding = finding.model_copy(update={"status": "inconclusive", "reason": reason})
        return finding.model_copy(update={"file": self.file, "line": self.line, "required": self.required})
