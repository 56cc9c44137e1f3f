"""Writing a run's folder: results.json, the LaTeX and HTML reports, the figures and the PDF."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import PydanticSerializationError

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.files import require_writable, write_atomically
from slopecheck.verify.core.results import ClaimResult, Plot, Results
from slopecheck.verify.report.html import report_html, sheet_html
from slopecheck.verify.report.latex import render_tex, report_tex, summary_tex
from slopecheck.verify.report.macros import macros_tex
from slopecheck.verify.report.papers import without_links
from slopecheck.verify.report.pdf import PdfError, compile_pdf
from slopecheck.verify.report.sheets import Sheet

MOST_CLAIMS_OR_PLOTS = 2000
# The checksums of the PDFs that were written here. A later run removes only those, and only if they are unchanged.
LEDGER = ".slopecheck-files"
_LEDGER_LINE = re.compile(r"^([0-9a-f]{64})  (report\.pdf|claims\.pdf|figures/[a-z0-9-]{1,100}\.pdf)$", re.MULTILINE)
_DRAWN: dict[int, tuple[Plot, Any]] = {}  # holding the plot keeps its id from being reused


@dataclass(frozen=True)
class WrittenReport:
    """Where the files are. If `pdf` is None, `pdf_note` says why and how to get it; otherwise it is empty."""

    folder: Path
    results: Path
    tex: Path
    summary: Path
    macros: Path
    html: Path
    figures: tuple[Path, ...]
    pdf: Path | None
    pdf_note: str


def draw_ahead(result: ClaimResult) -> None:
    """Draw a claim's plots for the next report now, while workers run other claims' trials."""
    for plot in result.plots if len(_DRAWN) < MOST_CLAIMS_OR_PLOTS else ():
        from slopecheck.verify.report.figures import draw

        with suppress(Exception):  # the report meets it again, once the measurements are safe
            _DRAWN[id(plot)] = plot, draw(plot)


def write_report(results: Results, folder: Path) -> WrittenReport:
    """Write results.json first, since it holds the measurements, and then everything that is made from it."""
    folder = Path(folder)
    require_writable(folder)
    write_atomically(folder / "results.json", results_json(results))
    return write_documents(results, folder)


def results_json(results: Results) -> str:
    try:
        return results.model_dump_json(indent=1) + "\n"
    except (PydanticSerializationError, UnicodeError):  # as from a file name that is not UTF-8
        return Results.model_validate(_encodable(results.model_dump())).model_dump_json(indent=1) + "\n"


def write_documents(results: Results, folder: Path) -> WrittenReport:
    """Write all but results.json. Everything is made in memory before any earlier file is touched."""
    plots = sum(len(claim.plots) + len(claim.overview) for claim in results.claims)
    if max(plots, len(results.claims)) > MOST_CLAIMS_OR_PLOTS:
        raise InputError(
            f"a report holds at most {MOST_CLAIMS_OR_PLOTS} claims and as many plots, and this run has "
            f"{len(results.claims)} and {plots}: verify fewer claims in one run"
        )
    files = _render(results)
    figures = tuple(folder / name for name in files if name.startswith("figures/"))
    note = ""
    try:
        files["report.pdf"] = compile_pdf(files)
    except PdfError as error:
        note = f"No PDF: {error}."
    _replace_files(folder, files)
    if note and (folder / "report.pdf").exists():
        note += " The report.pdf in the folder is not of this run, and was kept because slopecheck did not write it."
    return WrittenReport(
        folder=folder,
        results=folder / "results.json",
        tex=folder / "report.tex",
        summary=folder / "summary.tex",
        macros=folder / "macros.tex",
        html=folder / "report.html",
        figures=figures,
        pdf=None if note else folder / "report.pdf",
        pdf_note=note,
    )


def write_sheet(sheet: Sheet, document: str, folder: Path, name: str) -> None:
    """Write NAME.json, which is `document`, the tables as NAME.tex, NAME.html and the figures."""
    from slopecheck.verify.report.figures import draw

    require_writable(folder)
    write_atomically(folder / f"{name}.json", document + "\n")
    drawings = [draw(plot) for plot in sheet.plots]
    page = sheet_html(sheet, [drawing.svg for drawing in drawings])
    files = {f"{name}.tex": render_tex("sheet", sheet=sheet).encode(), f"{name}.html": page.encode()}
    for plot, drawing in zip(sheet.plots, drawings, strict=True):
        stem = "figures/residuals" if plot.caption.startswith("Residuals") else f"figures/{name}"
        files[f"{stem}-{1 + sum(path.startswith(stem) for path in files)}.pdf"] = drawing.pdf
    _replace_files(folder, files, f".slopecheck-{name}-files")


def _encodable(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    return [_encodable(item) for item in value] if isinstance(value, tuple) else value


def _render(results: Results) -> dict[str, bytes]:
    from slopecheck.verify.report.figures import draw
    from slopecheck.verify.report.opening import opening_picture

    claims = without_links(results).claims
    ahead = {key: drawing for key, (_, drawing) in _DRAWN.items()}
    drawings = [[ahead.get(id(plot)) or draw(plot) for plot in (*claim.plots, *claim.overview)] for claim in claims]
    _DRAWN.clear()
    opening = opening_picture(claims)
    files = {"claims.pdf": opening.drawing.pdf} if opening else {}
    pictures, caption = ([opening.drawing.svg, opening.narrow_svg], opening.caption) if opening else ([], "")
    paths: list[list[str]] = []
    for claim, claim_drawings in zip(claims, drawings, strict=True):
        stem = re.sub("[^a-z0-9]+", "-", claim.id.lower())[:60].strip("-") or "claim"
        paths.append([])
        number = 1
        for drawing in claim_drawings:
            while (path := f"figures/{stem}-{number}.pdf") in files:
                number += 1
            files[path] = drawing.pdf
            paths[-1].append(path)
    documents = {
        "report.tex": report_tex(results, paths, caption),
        "summary.tex": summary_tex(results),
        "macros.tex": macros_tex(results),
        "report.html": report_html(results, [[drawing.svg for drawing in row] for row in drawings], pictures, caption),
    }
    return files | {name: text.encode() for name, text in documents.items()}


def _replace_files(folder: Path, files: dict[str, bytes], ledger: str = LEDGER) -> None:
    """Write the files, and remove the PDFs that the ledger shows to be left from an earlier run."""
    earlier = _read_ledger(folder / ledger)
    current = {(_checksum(content), name) for name, content in files.items() if name.endswith(".pdf")}
    _write_ledger(folder / ledger, earlier | current)  # so that a run killed from here on leaves none unaccounted for
    for name, content in files.items():
        write_atomically(folder / name, content)
    for checksum, name in earlier:
        if name not in files:
            _remove_if_unchanged(folder / name, checksum)
    _write_ledger(folder / ledger, current)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_ledger(path: Path) -> set[tuple[str, str]]:
    try:
        return set(_LEDGER_LINE.findall(path.read_text("ascii", errors="replace")))
    except OSError:
        return set()


def _write_ledger(path: Path, entries: set[tuple[str, str]]) -> None:
    lines = [f"{checksum}  {name}\n" for checksum, name in sorted(entries, key=lambda entry: entry[::-1])]
    write_atomically(path, "".join(lines))


def _remove_if_unchanged(path: Path, checksum: str) -> None:
    try:
        if path.is_file() and _checksum(path.read_bytes()) == checksum:
            path.unlink()
    except OSError as error:
        raise InputError(f"cannot remove {path}, left by an earlier run ({error.strerror}): remove it") from error
