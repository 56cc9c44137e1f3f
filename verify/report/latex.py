"""The one writer of LaTeX documents. The templates escape every value that is not marked as `Tex`."""

import re
from collections.abc import Sequence
from functools import cache

from jinja2 import Environment

from slopecheck.verify.core.results import ClaimResult, Results
from slopecheck.verify.core.text import LATIN_SUBSCRIPT, one_line, typeset_numbers
from slopecheck.verify.report import wording
from slopecheck.verify.report.formula import needs_packages, safe_pieces
from slopecheck.verify.report.numbers import Rounded
from slopecheck.verify.report.papers import without_links
from slopecheck.verify.report.sheets import is_numeric
from slopecheck.verify.report.symbols import GREEK_BY_NAME, UNICODE_MATHS
from slopecheck.verify.report.templates import make_environment
from slopecheck.verify.report.tex_text import BREAK, Tex, escape, number, prose

LONGEST_CELL = 120
LONGEST_SYMBOL = 30
LONGEST_UNWRAPPED_CELL = 26
LONGEST_UNBROKEN_NAME = 30
_CODE = re.compile(r"\{\[U\+([0-9A-F]{4,6})\]\}")
# An alphabet's word is broken only if it is long, though its codes were long enough to be.
_LETTER = r"\\letter\{0[0-9A-F]{3}\}"
_SHORT_WORD = re.compile(rf"(?:{_LETTER}{re.escape(BREAK)}){{1,13}}{_LETTER}(?:{re.escape(BREAK)}[.,:;)])?")
LONGEST_UNBROKEN_FORMULA = 70
_WRAP = "\\raggedright "


def render_tex(template: str, **values: object) -> str:
    """The template of this name, in this folder, filled in."""
    return _environment().get_template(f"{template}.tex.j2").render(values)


def report_tex(results: Results, figure_paths: Sequence[Sequence[str]], caption: str = "") -> str:
    """The whole report. `figure_paths[i][j]` is the file of plot j of claim i. `caption` is that of claims.pdf."""
    paths = [[Tex(path) for path in claim_paths] for claim_paths in figure_paths]
    paper, results = results, without_links(results)
    rows = [wording.summary_row(claim) for claim in results.claims]
    values = {"results": results, "paper": paper, "figures": paths, "rows": rows}
    return _with_letters(render_tex("report", is_page=True, caption=caption, **values))


def _with_letters(document: str) -> str:
    """Letters that were written as their codes become outlines, if a font on the machine has them."""
    if not (codes := sorted(set(_CODE.findall(document)))):
        return document
    from slopecheck.verify.report.fonts import outline

    drawn = {code: found for code in codes if (found := outline(chr(int(code, 16))))}

    def letter(match: re.Match[str]) -> str:
        return rf"\letter{{{match[1]}}}" if match[1] in drawn else match[0]

    document = _SHORT_WORD.sub(lambda word: word[0].replace(BREAK, ""), _CODE.sub(letter, document))
    letters = [(code, chr(int(code, 16)).encode("utf-16-be").hex(), f"{w:.3f}", p) for code, (w, p) in drawn.items()]
    definitions = render_tex("letters", letters=[map(Tex, each) for each in letters]) if drawn else ""
    return document.replace("\\begin{document}", definitions + "\\begin{document}", 1)


def summary_tex(results: Results) -> str:
    """The table alone, as a tabular that needs no package."""
    rows = [wording.summary_row(claim) for claim in results.claims]
    wraps = [any(_WRAP in cell(row) for row in rows) for cell in (_name, _quantity)]
    text = "".join("p{14em}" if column_wraps else "l" for column_wraps in wraps)
    return render_tex("summary", is_page=False, rows=rows, columns=Tex(f"@{{}}{text}rrcrcl@{{}}"))


def _interval(numbers: Rounded) -> Tex:
    """In two parts, so that a narrow column can break it."""
    if not numbers.low:
        return number("")
    return Tex(f"{number(f'[{numbers.low},')} {number(f'{numbers.high}]')}")


def _visible(latex: str) -> str:
    """Roughly the characters that are printed, to estimate a width."""
    latex = re.sub(r"\\(ensuremath|raggedright|math[a-z]+|text)\b|\\penalty.*\n", "", latex)
    return re.sub(r"[${}^_\\]", "", re.sub(r"\\[A-Za-z]+", "xx", latex))


def _symbol(claim: ClaimResult) -> str:
    latex = " ".join(safe_pieces(claim.symbol) or ())
    return "" if needs_packages(latex) or len(_visible(latex)) > LONGEST_SYMBOL else latex


def _quantity(row: wording.Row) -> Tex:
    """In words, or by its symbol if the claim gives no words."""
    symbol = "" if wording.has_words(row.quantity) else _symbol(row.claim)
    return Tex(f"${symbol}$") if symbol else _cell(row.quantity or row.claim.symbol or "–")


def _name(row: wording.Row) -> Tex:
    return Tex(r"\quad{}" * bool(row.grid) + _cell(row.name, LONGEST_UNBROKEN_NAME))


def _cell(text: str, longest_word: int = 18) -> Tex:
    latex = escape(one_line(text, LONGEST_CELL), longest_word)
    return Tex(_WRAP + latex) if len(_visible(latex)) > max(LONGEST_UNWRAPPED_CELL, longest_word) else latex


def _displayed(latex: str) -> Tex:
    """A formula for a user's own document, which has only amsmath. A long one breaks into lines."""
    pieces = safe_pieces(latex) or (rf"\text{{{escape(latex)}}}",)
    if len(_visible(latex)) <= LONGEST_UNBROKEN_FORMULA:
        return Tex(rf"\[ {' '.join(pieces)} \]")
    return Tex("\\begin{center}$\\displaystyle " + " \\allowbreak{} ".join(pieces) + "$\\end{center}")


def _maths(latex: str, plain: str = "") -> Tex:
    """Pieces that flow like words, each shrunk if it is wider than the line. A refused formula is shown as text."""
    pieces = safe_pieces(latex)
    if not pieces:
        return Tex(f"\\texttt{{{escape(plain or latex)}}}")
    # The empty group keeps an operator that starts a later piece binary.
    return Tex("%\n".join(f"\\piece{{{'{}' * bool(index)}{piece}}}" for index, piece in enumerate(pieces)))


def _step(text: str) -> Tex:
    return Tex(LATIN_SUBSCRIPT.sub(r"\\ensuremath{\1_{\2}}", prose(text)))


def _entry(cell: str) -> Tex:
    """A number, and a letter or a Greek name with an index or a star, are set as mathematics. The rest stays text."""
    if is_numeric(cell):
        return number(cell)
    match = re.fullmatch(r"([A-Za-z]+?|[Α-ω])(?:_([A-Za-z0-9]{1,8})|([0-9]{1,3}))?(\*?)", cell)
    if not match or len(letter := GREEK_BY_NAME.get(match[1], match[1])) > 1:
        return escape(one_line(cell, 60))
    index = match[2] or match[3]
    below = "" if not index else f"_{{{index}}}" if len(index) == 1 else f"_{{\\mathrm{{{index}}}}}"
    return Tex(f"\\ensuremath{{{UNICODE_MATHS.get(letter) or escape(letter)}{below}{'^*' * len(match[4])}}}")


def _finalize(value: object) -> str:
    return value if isinstance(value, Tex) else prose(str(value))


@cache
def _environment() -> Environment:
    return make_environment(
        {
            "cell": _cell,
            "comment": lambda text: Tex(ascii(one_line(text, 500))[1:-1].replace("^^", "^ ^")),
            "displayed": _displayed,
            "entry": _entry,
            "interval": _interval,
            "literal": escape,
            "maths": _maths,
            "name": _name,
            "number": number,
            "quantity": _quantity,
            "row": lambda cells: Tex(" & ".join(cells) + r" \\"),
            "step": _step,
            "trusted": Tex,
            "typeset_numbers": typeset_numbers,
        },
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        finalize=_finalize,
    )
