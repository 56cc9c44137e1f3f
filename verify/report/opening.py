"""The picture that opens a report: each claim's measured value over its predicted one, against its tolerance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from slopecheck.verify.core.results import ClaimResult
from slopecheck.verify.report import wording
from slopecheck.verify.report.axes import label, ticks
from slopecheck.verify.report.canvas import GAP, MIDDLE, Canvas, Drawing, Frame, own_settings, width_of
from slopecheck.verify.report.figures import LABEL_SIZE, VERDICT_STYLES
from slopecheck.verify.report.numbers import significant

MOST_ROWS = 60
LEAST_REACH, MOST_REACH = 0.01, 0.5
WIDTH, NARROW_WIDTH, ROW, FOOT, HEAD, INDENT = 6.5, 3.3, 0.132, 0.4, 0.05, 0.12  # in inches
NOTE_SIZE, GREY = 6.0, "#666666"


@dataclass(frozen=True)
class Opening:
    drawing: Drawing
    narrow_svg: str  # for a phone, with the verdicts as markers alone
    caption: str


def _ratio(claim: ClaimResult, value: float | None) -> float:
    return value / claim.predicted if value is not None and claim.predicted else math.nan


def _band(claim: ClaimResult) -> float:
    tolerance = claim.tolerance or 0.0
    band = tolerance if claim.tolerance_kind == "relative" else abs(_ratio(claim, tolerance))
    return band if math.isfinite(band) else 0.0


def _compared(claims: Sequence[ClaimResult]) -> list[ClaimResult]:
    return [claim for claim in claims if math.isfinite(_ratio(claim, claim.estimate))]


def opening_picture(claims: Sequence[ClaimResult]) -> Opening | None:
    """None for one claim, or if none compares a number."""
    if len(claims) < 2 or not _compared(claims):
        return None
    ranks = [(claim.status == "out-of-domain", claim.status == claim.expected) for claim in claims]
    shown = [claims[k] for k in sorted(sorted(range(len(claims)), key=ranks.__getitem__)[:MOST_ROWS])]
    sides = [wording.has_sides(claim) for claim in _compared(shown)]
    sentences = [
        "Each claim's measured value over its predicted one, with its 99% interval. The grey band is the tolerance."
        * (not all(sides)),
        "A refuted step stands at its left side over its right side, at the point where it breaks." * any(sides),
        f"Of {len(claims)} claims, {MOST_ROWS} are shown, the unexpected ones before all others."
        * (len(claims) > MOST_ROWS),
    ]
    with own_settings():
        wide, narrow = _frame(shown).canvas.drawing(), _frame(shown, NARROW_WIDTH).canvas.drawing(with_pdf=False)
    return Opening(wide, narrow.svg, " ".join(filter(None, sentences)))


def _frame(claims: Sequence[ClaimResult], width: float = WIDTH) -> Frame:
    is_wide = width == WIDTH
    lines: list[tuple[str, float, wording.Row | None]] = []  # a name, its indent, and its claim unless it is a heading
    for grid, rows in wording.grouped([wording.summary_row(claim) for claim in claims]):
        lines += [(grid, 0.0, None)] * bool(grid) + [(row.name, INDENT * bool(grid), row) for row in rows]
    names = [_fitting(name, 0.42 * width - indent, 7.0) for name, indent, _ in lines]
    verdicts = [f"{row.claim.status} ({row.remark})".removesuffix(" ()") if row else "" for *_, row in lines]
    left = 2 * GAP + max(indent + width_of(name) for name, (_, indent, _) in zip(names, lines, strict=True))
    right = 0.04 + (2 * GAP + width_of("\n".join(verdicts)) if is_wide else 0.12)

    compared = _compared(claims)
    gaps = [abs(_ratio(claim, claim.estimate) - 1) for claim in compared]
    wanted = [*map(_band, compared), *(gap for gap in gaps if gap < MOST_REACH)]
    reach = 1.15 * min(max([LEAST_REACH, *wanted]), MOST_REACH)
    canvas = Canvas(width, HEAD + ROW * len(lines) + FOOT)
    size = (width - left - right, ROW * len(lines))
    frame = Frame(canvas, (left, FOOT), size, (1 - reach, 1 + reach), (len(lines) - 0.5, -0.5))
    frame.mark_x(*ticks(1 - reach, 1 + reach, "linear")[:2])
    canvas.write(_axis_label(compared), left + size[0] / 2, FOOT - 0.3, "center", size=LABEL_SIZE)
    for index, ((_, indent, row), name, verdict) in enumerate(zip(lines, names, verdicts, strict=True)):
        y = frame.y(index)
        canvas.write(name, indent, y - MIDDLE)
        if row:
            colour, marker = VERDICT_STYLES[row.claim.status]
            if is_wide:
                canvas.write(verdict, frame.box.x1 + 2 * GAP, y - MIDDLE, colour=colour)
            else:
                canvas.add(Line2D([width - 0.07], [y], marker=marker, color=colour, markersize=4.5, markeredgewidth=0))
            _draw_row(frame, index, row.claim)
    return frame


def _axis_label(compared: Sequence[ClaimResult]) -> str:
    sides = {wording.has_sides(claim) for claim in compared}
    return ", or ".join(["measured / predicted"] * (False in sides) + ["left / right"] * (True in sides))


def _fitting(text: str, room: float, size: float) -> str:
    """The text on one line, cut to fit so many inches."""
    letters = 120
    while width_of(shown := label(text, letters, lines=1), size) > room and letters > 2:
        letters = max(2, min(letters - 1, math.ceil(len(shown) * room / width_of(shown, size))))
    return shown


def _note(claim: ClaimResult) -> str:
    """What stands in place of a ratio."""
    if claim.status == "out-of-domain":
        return wording.OUTSIDE
    if claim.estimate is None:
        return wording.outcome(claim)
    figures = wording.summary_row(claim).pair if wording.has_sides(claim) else None
    figures = figures or [("measured", significant(claim.estimate, 3)), ("predicted", significant(claim.predicted, 3))]
    return ", ".join(f"{name} {value}" for name, value in figures if value).replace("-", "−")


def _draw_row(frame: Frame, row: int, claim: ClaimResult) -> None:
    colour, marker = VERDICT_STYLES[claim.status]
    ratio, (low, high) = _ratio(claim, claim.estimate), frame.x_limits
    baseline = frame.y(row) - MIDDLE * NOTE_SIZE / 7

    def inside(value: float, margin: float = 0.0) -> float:
        return min(max(value, low + margin), high - margin)

    if not math.isfinite(ratio):
        note = _fitting(_note(claim), frame.box.width - 4 * GAP, NOTE_SIZE)
        frame.canvas.write(note, frame.box.x0 + 2 * GAP, baseline, size=NOTE_SIZE, colour=GREY)
        return
    start, end = inside(1 - _band(claim)), inside(1 + _band(claim))
    frame.add(Rectangle((start, row - 0.36), end - start, 0.72, facecolor="#DDDDDD", linewidth=0))
    frame.add(Line2D([1, 1], [row - 0.5, row + 0.5], color="black", linewidth=0.5, solid_capstyle="butt"))
    place = inside(ratio, 0.015 * (high - low))
    if place == ratio:
        ends = [inside(_ratio(claim, end)) for end in claim.interval or ()]
        frame.add(Line2D(ends, [row] * len(ends), color=colour, linewidth=1.2, solid_capstyle="butt", zorder=3))
    else:  # off the scale: an arrow, and the numbers
        marker, side, align = (">", -1, "right") if ratio > 1 else ("<", 1, "left")
        ends = sorted(_ratio(claim, end) for end in claim.interval or ())
        interval = f" [{significant(ends[0], 3)}, {significant(ends[1], 3)}]" if ends else ""
        text = (significant(ratio, 3) + interval).replace("-", "−")
        frame.canvas.write(text, frame.x(place) + side * 2 * GAP, baseline, align, size=NOTE_SIZE)
    frame.add(Line2D([place], [row], marker=marker, color=colour, markersize=3.4, markeredgewidth=0, zorder=5))
