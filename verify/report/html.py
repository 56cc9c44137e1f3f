"""report.html, one offline file, and fragments of it for notebooks."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from jinja2 import Environment
from markupsafe import Markup, escape

from slopecheck.verify.core.results import ClaimResult, Plot, Results
from slopecheck.verify.core.text import GREEK_SUBSCRIPT, LATIN_SUBSCRIPT, one_line
from slopecheck.verify.report import wording
from slopecheck.verify.report.mathml import mathml_pieces
from slopecheck.verify.report.papers import without_links
from slopecheck.verify.report.sheets import Sheet
from slopecheck.verify.report.templates import make_environment


def report_html(
    results: Results, drawings: Sequence[Sequence[str]], pictures: Sequence[str] = (), caption: str = ""
) -> str:
    """The whole page. `drawings[i][j]` is the SVG of plot j of claim i, with its overview last.

    `pictures` are the opening one for a wide screen and for a narrow one.
    """
    flags = {"is_page": True, "pictures": [Markup(svg) for svg in pictures], "caption": caption, "paper": results}
    return _render("report.html.j2", without_links(results), drawings, **flags)


def fragment(record: Results | ClaimResult) -> str:
    """For a notebook: one claim, or a run's table with each claim folded under it. Its styles apply to it alone."""
    results = record if isinstance(record, Results) else Results(claims=(record,))
    drawings = [_draw((*claim.plots, *claim.overview)) for claim in results.claims]
    return _render("fragment.html.j2", results, drawings, is_single=results is not record)


def sheet_html(sheet: Sheet, drawings: Sequence[str] | None = None) -> str:
    """A whole page if it is given the SVG of its plots, and otherwise a fragment for a notebook."""
    figures = [Markup(svg) for svg in (_draw(sheet.plots) if drawings is None else drawings)]
    return (
        _environment().get_template("sheet.html.j2").render(sheet=sheet, figures=figures, is_page=drawings is not None)
    )


def _draw(plots: Sequence[Plot]) -> list[str]:
    if not plots:
        return []
    from slopecheck.verify.report.figures import draw

    return [draw(plot, with_pdf=False).svg for plot in plots]


def _render(template: str, results: Results, drawings: Sequence[Sequence[str]], **flags: object) -> str:
    figures = [[Markup(svg) for svg in claim_drawings] for claim_drawings in drawings]
    rows = [wording.summary_row(claim) for claim in results.claims]
    return (
        _environment()
        .get_template(template)
        .render({"is_page": False} | flags, results=results, rows=rows, figures=figures)
    )


def _maths(latex: str, plain: str = "") -> Markup:
    pieces = mathml_pieces(latex)
    if not pieces:
        return Markup("<code>{}</code>").format(one_line(plain or latex))
    return Markup("<wbr>").join(pieces)


def _quantity(row: wording.Row) -> Markup | str:
    pieces = None if wording.has_words(row.quantity) else mathml_pieces(row.claim.symbol)
    return Markup("").join(pieces) if pieces else one_line(row.quantity, 200) or row.claim.symbol or "–"


def _number(written: str) -> Markup:
    text = re.sub(r"e(-?\d+)", r"×10<sup>\1</sup>", str(escape(written or "–")))
    text = re.sub(r"(?<![\d.])1×", "", text).replace("-", "−").replace("inf", "∞").replace("nan", "NaN")
    return Markup(f'<span class="sc-number">{text}</span>')


def _step(text: str) -> Markup:
    return Markup(LATIN_SUBSCRIPT.sub(r"\1<sub>\2</sub>", _finalize(text)))


def _finalize(value: object) -> Markup:
    if isinstance(value, Markup):
        return value
    return Markup(GREEK_SUBSCRIPT.sub(r"\1<sub>\2</sub>", str(escape(one_line(str(value))))))


@cache
def _environment() -> Environment:
    filters: dict[str, Callable[..., str]] = {"maths": _maths, "number": _number, "quantity": _quantity, "step": _step}
    return make_environment(filters, autoescape=True, finalize=_finalize)
