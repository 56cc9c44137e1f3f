"""The picture that opens a report: each claim's measured value over its predicted one, against its tolerance."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from slopecheck.verify.core.results import ClaimResult
from slopecheck.verify.report import wording
from slopecheck.verify.report.axes import label, ticks
from slopecheck.verify.report.figures import CHARACTER, Drawing, rendered
from slopecheck.verify.report.numbers import significant

MOST_ROWS = 56
LEAST_REACH, MOST_REACH = 0.01, 0.5
WIDTH, ROW, FOOT, HEAD = 6.5, 0.15, 0.45, 0.05  # in inches
STYLES = {
    "supported": ("#008562", "o"),
    "refuted": ("#CC4A00", "X"),
    "inconclusive": ("#957000", "D"),
    "out-of-domain": ("#767676", "s"),
}


def _ratio(claim: ClaimResult, value: float | None) -> float:
    return value / claim.predicted if value is not None and claim.predicted else math.nan


def _band(claim: ClaimResult) -> float:
    tolerance = claim.tolerance or 0.0
    band = tolerance if claim.tolerance_kind == "relative" else abs(_ratio(claim, tolerance))
    return band if math.isfinite(band) else 0.0


def opening_picture(claims: Sequence[ClaimResult]) -> tuple[Drawing, str] | None:
    """The drawing and its caption. None for one claim, or if none compares a number."""
    if len(claims) < 2 or not any(math.isfinite(_ratio(claim, claim.estimate)) for claim in claims):
        return None
    ranks = [(claim.status == "out-of-domain", claim.status == claim.expected) for claim in claims]
    urgent = sorted(range(len(claims)), key=ranks.__getitem__)[:MOST_ROWS]
    caption = (
        "Each claim's measured value over its predicted one, with its 99% interval. The grey band is the tolerance."
    )
    if len(claims) > MOST_ROWS:
        caption += f" Of {len(claims)} claims, {MOST_ROWS} are shown, the unexpected ones before all others."
    shown = [claims[k] for k in sorted(urgent)]
    return rendered(lambda: _figure(shown), "".join(claim.id for claim in shown)), caption


def _figure(claims: Sequence[ClaimResult]) -> Figure:
    names = [label(claim.id, 48, lines=1) for claim in claims]
    verdicts = [" ".join(filter(None, [c.status, wording.remark(c) and f"({wording.remark(c)})"])) for c in claims]
    left, right = (0.15 + CHARACTER * max(map(len, texts)) for texts in (names, verdicts))
    height = HEAD + ROW * len(claims) + FOOT
    figure = Figure(figsize=(WIDTH, height))
    axes = figure.add_axes((left / WIDTH, FOOT / height, 1 - (left + right) / WIDTH, ROW * len(claims) / height))
    compared = [claim for claim in claims if math.isfinite(_ratio(claim, claim.estimate))]
    gaps = [abs(_ratio(claim, claim.estimate) - 1) for claim in compared]
    wanted = [*map(_band, compared), *(gap for gap in gaps if gap < MOST_REACH)]
    reach = 1.15 * min(max([LEAST_REACH, *wanted]), MOST_REACH)
    axes.set(xlim=(1 - reach, 1 + reach), ylim=(len(claims) - 0.5, -0.5), xlabel="measured / predicted")
    axes.set_xticks(*ticks(1 - reach, 1 + reach, "linear")[:2])
    axes.set_yticks([])
    axes.axvline(1, color="black", linewidth=0.5, zorder=2)
    for row, (claim, name, verdict) in enumerate(zip(claims, names, verdicts, strict=True)):
        beside = {"transform": axes.get_yaxis_transform(), "va": "center_baseline", "size": 7}
        axes.text(-0.012, row, name, ha="right", **beside)  # type: ignore[arg-type]
        axes.text(1.012, row, verdict, color=STYLES[claim.status][0], **beside)  # type: ignore[arg-type]
        _draw_row(axes, row, claim, reach)
    return figure


def _draw_row(axes: Axes, row: int, claim: ClaimResult, reach: float) -> None:
    colour, marker = STYLES[claim.status]
    ratio, (low, high) = _ratio(claim, claim.estimate), (1 - reach, 1 + reach)

    def inside(value: float, margin: float = 0.0) -> float:
        return min(max(value, low + margin), high - margin)

    if not math.isfinite(ratio):
        note = "no number to compare" if claim.estimate is None else f"measured {significant(claim.estimate, 3)}"
        note += f", predicted {significant(claim.predicted, 3)}" * (claim.predicted is not None)
        axes.text(low + 0.03 * reach, row, note.replace("-", "−"), va="center_baseline", size=6, color="#666666")
        return
    band = [inside(1 - _band(claim)), inside(1 + _band(claim))]
    axes.fill_between(band, row - 0.36, row + 0.36, color="#DDDDDD", linewidth=0, zorder=1)
    ends = [inside(_ratio(claim, end)) for end in claim.interval or ()]
    axes.plot(ends, [row] * len(ends), color=colour, linewidth=1.2, solid_capstyle="butt", zorder=3)
    place = inside(ratio, 0.03 * reach)
    if place != ratio:  # off the scale: an arrow, and the number
        marker, side = (">", -1) if ratio > 1 else ("<", 1)
        text, align = significant(ratio, 3).replace("-", "−"), "left" if side > 0 else "right"
        backing = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
        axes.text(
            place + side * 0.04 * reach, row, text, ha=align, va="center_baseline", size=6, bbox=backing, zorder=4
        )
    axes.plot([place], [row], marker=marker, color=colour, markersize=3.4, markeredgewidth=0, zorder=5)
