"""A fit as text, HTML and a LaTeX table."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.verify.core.files import require_writable, write_atomically
from slopecheck.verify.core.text import one_line, typeset_numbers
from slopecheck.verify.fitting.fitted import show_sizes
from slopecheck.verify.fitting.result import Estimate, LawFit
from slopecheck.verify.report.numbers import each_rounded, significant
from slopecheck.verify.report.symbols import UNICODE_MATHS
from slopecheck.verify.report.tex_text import escape, number

LEDGER = ".slopecheck-fit-files"
HEADINGS = ("", "estimate", "99% interval")
UNBOUNDED = "not fixed by the data"
_OBJECTIVES = {
    "log-huber": "summed Huber loss of the log residuals",
    "log": "sum of squared log residuals",
    "plain": "sum of squared residuals",
}
_GREEK = {canonical_name(letter): latex for letter, latex in UNICODE_MATHS.items() if "Α" <= letter <= "ω"}

Row = tuple[str, str, str]
Section = tuple[str, list[Row]]


def _row(name: str, estimate: Estimate, missing: str) -> Row:
    shown = each_rounded(estimate.value, estimate.interval, 4)
    return name, shown.estimate, shown.interval or missing


def _sections(fit: LawFit) -> Iterator[Section]:
    missing = "none" if fit.interval_method == "none" else UNBOUNDED
    held = [(name, significant(value), "held fixed") for name, value in fit.fixed.items()]
    yield "", [*(_row(name, parameter, missing) for name, parameter in fit.parameters.items()), *held]
    for found in fit.predictions:
        run = Estimate(value=found.value, interval=found.run_interval)
        yield f"At {show_sizes(found.at)}", [_row(fit.response, found, missing), _row("one new run", run, missing)]
    for best in fit.optima:
        sizes = [_row(f"{name}*", size, missing) for name, size in best.sizes.items()]
        growth = [_row(f"exponent of {name}*", power, missing) for name, power in best.exponents.items()]
        yield f"Best for {best.cost} = {best.budget:g}", [*sizes, _row(fit.response, best.lowest, missing), *growth]


def _facts(fit: LawFit) -> list[tuple[str, str]]:
    delta = "" if fit.objective.delta is None else f", delta {fit.objective.delta:g}"
    left_out = f", {len(fit.left_out)} left out" if fit.left_out else ""
    return [
        ("law", fit.law),
        ("data", f"{fit.rows_used} rows of {fit.source}{left_out}; columns {', '.join(fit.columns.values())}"),
        ("objective", f"{fit.objective.name} = {fit.objective.value:.7g} ({_OBJECTIVES[fit.objective.name]}{delta})"),
        ("intervals", f"{fit.interval_method}; seed {fit.seed}"),
    ]


def fit_text(fit: LawFit) -> str:
    sections = [(one_line(title), [(one_line(n, 60), v, i) for n, v, i in rows]) for title, rows in _sections(fit)]
    names, values = (max(len(row[k]) for _, rows in sections for row in [HEADINGS, *rows]) for k in (0, 1))
    lines = [f"{name:<10} {one_line(value)}" for name, value in _facts(fit)]
    for title, rows in sections:
        lines += ["", title] if title else [""]
        lines += [f"  {n:<{names}}  {v:>{values}}  {i}" for n, v, i in (rows if title else [HEADINGS, *rows])]
    return "\n".join([*lines, *[""] * bool(fit.warnings), *(f"warning: {one_line(text)}" for text in fit.warnings)])


def _tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{html.escape(one_line(text))}</{name}>"


def fit_html(fit: LawFit, drawings: list[str] | None = None) -> str:
    """A fragment, with its figures inline."""
    from slopecheck.verify.report.figures import draw

    drawings = drawings or [draw(plot, with_pdf=False).svg for plot in fit.plots]
    cell = ' style="text-align:left;padding:.15em 1.2em .15em 0"'
    facts = [_tag("th", name, cell) + _tag("td", value, cell) for name, value in _facts(fit)]
    table = ["".join(_tag("th", heading, cell) for heading in HEADINGS)]
    for title, rows in _sections(fit):
        table += [_tag("th", title, f' colspan="3"{cell}')] * bool(title)
        table += ["".join(_tag("td", text, cell) for text in row) for row in rows]
    parts = [f'<table style="margin-bottom:1em"><tr>{"</tr><tr>".join(rows)}</tr></table>' for rows in (facts, table)]
    parts += [_tag("p", f"Warning: {warning}") for warning in fit.warnings]
    frame = '<figure style="display:inline-block;vertical-align:top;width:20em;margin:.5em">{}{}</figure>'
    parts += [frame.format(svg, _tag("figcaption", p.caption)) for svg, p in zip(drawings, fit.plots, strict=True)]
    return f"<div>{''.join(parts)}</div>"


def _tex_name(name: str) -> str:
    """A letter or a Greek name, with an index or a star, is set as mathematics. Any other name stays text."""
    match = re.fullmatch(r"([A-Za-z]+?)(?:_([A-Za-z0-9]{1,8})|(\d{1,3}))?(\*?)", canonical_name(name))
    if not match or not (len(match[1]) == 1 or match[1] in _GREEK):
        return escape(one_line(name, 60))
    index = match[2] or match[3]
    below = "" if not index else f"_{{{index}}}" if len(index) == 1 else f"_{{\\mathrm{{{index}}}}}"
    return f"\\ensuremath{{{_GREEK.get(match[1], match[1])}{below}{'^*' * len(match[4])}}}"


def fit_tex(fit: LawFit) -> str:
    """The table alone. It needs no package, and uses the rules of booktabs if that is loaded."""
    lines = [f"% {name}: {ascii(one_line(value, 500))[1:-1].replace('^^', '^ ^')}" for name, value in _facts(fit)]
    lines += [r"\begingroup", *(rf"\providecommand{{\{r}rule}}{{\hline}}%" for r in ("top", "mid", "bottom"))]
    lines += [r"\def\arraystretch{1.15}%", r"\begin{tabular}{lrl}", r"\toprule", r" & Estimate & 99\% interval \\"]
    for title, rows in _sections(fit):
        lines.append(r"\midrule")
        lines += [rf"\multicolumn{{3}}{{l}}{{{escape(one_line(typeset_numbers(title), 80))}}} \\"] * bool(title)
        for name, value, interval in rows:
            ends = number(interval) if interval.startswith("[") else escape(interval)
            lines.append(rf"{_tex_name(name)} & {number(value)} & {ends} \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}%", r"\endgroup", ""])


def fit_json(fit: LawFit) -> str:
    return fit.model_dump_json(indent=2) + "\n"


def write_fit(fit: LawFit, folder: Path) -> None:
    from slopecheck.verify.report.figures import draw
    from slopecheck.verify.report.writer import replace_files

    require_writable(folder)
    write_atomically(folder / "fit.json", fit_json(fit))
    drawings = [draw(plot) for plot in fit.plots]
    head = '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8"><title>Fitted law</title>'
    body = (
        f'<body style="font:15px/1.4 sans-serif;margin:2em">{fit_html(fit, [d.svg for d in drawings])}</body></html>\n'
    )
    files = {"fit.tex": fit_tex(fit).encode(), "fit.html": (head + body).encode()}
    for plot, drawing in zip(fit.plots, drawings, strict=True):
        stem = "figures/residuals" if plot.caption.startswith("Residuals") else "figures/fit"
        files[f"{stem}-{1 + sum(name.startswith(stem) for name in files)}.pdf"] = drawing.pdf
    replace_files(folder, files, LEDGER)
