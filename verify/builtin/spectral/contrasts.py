"""Comparisons in logarithms, each made in both forms of χ_pos."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from slopecheck.numerics.sparse.model import Floats
from slopecheck.verify import Finding, Link, RivalResult, Status, as_link, miss_rate

FORMS: tuple[str, str] = ("same-batch", "cross-batch")
CLEARLY_POSITIVE = 2  # standard errors
MORE = "More trials would narrow the intervals."


def logarithms(groups: Sequence[Floats]) -> list[Floats]:
    """Of each group's trials.

    A cross-batch χ_pos near zero can come out negative. Then every group gets the tangent to the logarithm at its
    mean, so that the logarithms of the means are compared. A mean that is not clearly positive has none: NaN.
    """
    if all((each > 0).all() for each in groups):
        return [np.log(each) for each in groups]

    def tangent(values: Floats) -> Floats:
        mean, error = values.mean(), values.std(ddof=1) / math.sqrt(len(values))
        return np.asarray(math.log(mean) + values / mean - 1 if mean > CLEARLY_POSITIVE * error else values * math.nan)

    return [tangent(each) for each in groups]


def log_ratio(above: Floats, below: Floats) -> Floats:
    """Trial by trial."""
    first, second = logarithms([above, below])
    return first - second


def slope_weights(sizes: Sequence[float]) -> Floats:
    """Those that make the least-squares slope against the logarithm of the sizes."""
    centred = np.log(sizes) - np.log(sizes).mean()
    return np.asarray(centred / (centred @ centred))


@dataclass(frozen=True)
class Contrast:
    """A weighted sum of the means of independent groups, with Welch's 99% interval."""

    estimate: float
    low: float
    high: float

    @staticmethod
    def of(*groups: Floats, weights: Sequence[float] | Floats = (1,)) -> "Contrast":
        pairs = list(zip(groups, weights, strict=True))
        estimate = float(sum(weight * each.mean() for each, weight in pairs))
        variances = np.array([weight**2 * each.var(ddof=1) / len(each) for each, weight in pairs])
        if not (variance := variances.sum()):
            return Contrast(estimate, -math.inf, math.inf)
        freedom = 1 / ((variances / variance) ** 2 / [len(each) - 1 for each in groups]).sum()
        reach = float(stdtrit(freedom, 1 - miss_rate() / 2)) * math.sqrt(variance)
        return Contrast(estimate, estimate - reach, estimate + reach)

    def judge(self, quantity: str, least: float = 0.0, most: float = math.inf) -> Finding:
        """The claim that it lies between `least` and `most`."""
        if math.isnan(self.estimate):
            reason = f"The {quantity} has no estimate, since a mean of χ_pos cannot be told from zero."
            return Finding(status="inconclusive", reason=reason, advice=MORE, quantity=quantity)
        inside, outside = least < self.low and self.high < most, self.high < least or most < self.low
        status: Status = "supported" if inside else "refuted" if outside else "inconclusive"
        where = f"above {least:.3g}" if math.isinf(most) else f"between {least:.3g} and {most:.3g}"
        verb = "lies" if inside else "does not lie" if outside else "may or may not lie"
        figures = f"{self.estimate:.3g}, with the 99% interval [{self.low:.3g}, {self.high:.3g}]"
        return Finding(
            status=status,
            reason=f"The {quantity} is {figures}, and so {verb} {where}.",
            advice=MORE if status == "inconclusive" else "",
            quantity=quantity,
            estimate=self.estimate,
            interval=(self.low, self.high),
        )


def in_both_forms(name: str, judge: Callable[[str], Finding]) -> Finding:
    """The verdict on which the two forms agree, with a link for each. The paper does not say which it uses."""
    found = {form: judge(form) for form in FORMS}
    same, cross = found.values()
    links = [as_link(f"{name}, {form}", each, each.reason) for form, each in found.items()]
    update: dict[str, Any] = {"reason": f"Same-batch: {same.reason} Cross-batch: {cross.reason}", "links": tuple(links)}
    if same.status != cross.status:
        update |= {
            "status": "inconclusive",
            "reason": f"The two forms of χ_pos disagree: same-batch {same.status}, cross-batch {cross.status}. "
            + update["reason"],
            "advice": same.advice or cross.advice or "Larger batches would bring the two forms together.",
            "links": tuple(map(as_condition, links)),
        }
    return cross.model_copy(update=update)


def as_condition(link: Link) -> Link:
    """The link, where its failure must not refute the claim."""
    return link.model_copy(update={"status": "undecided"}) if link.status == "fails" else link


def condition(name: str, holds: bool, detail: str) -> Link:
    """Something that the test needs, and that the claim does not say."""
    return Link(name=name, status="holds" if holds else "undecided", detail=detail)


def denial(name: str, finding: Finding) -> RivalResult:
    """The rival that says the opposite of the finding."""
    opposite: dict[Status, Status] = {"supported": "refuted", "refuted": "supported"}
    return RivalResult(name=name, status=opposite.get(finding.status, "inconclusive"))


def extended(finding: Finding, **more: Sequence[Any]) -> Finding:
    """With more links, rivals, plots or notes."""
    return finding.model_copy(update={name: (*getattr(finding, name), *added) for name, added in more.items()})
