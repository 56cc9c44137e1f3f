"""The opening picture, the words of the summary, and letters that TeX's fonts lack."""

import shutil
import subprocess

import pytest
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from slopecheck.verify import Results, write_report
from slopecheck.verify.core.results import Formula, Plot
from slopecheck.verify.report import fonts, opening
from slopecheck.verify.report.html import report_html
from slopecheck.verify.report.latex import report_tex, summary_tex


def test_each_claim_stands_at_its_ratio_inside_its_band(make_claim):
    claims = [
        make_claim(predicted=-2.0, estimate=-2.1, interval=(-2.2, -2.0), tolerance=0.3, tolerance_kind="absolute"),
        make_claim(predicted=1.0, estimate=40.0, interval=(30.0, float("inf")), status="refuted"),
        make_claim(predicted=0.0, estimate=0.5),
    ]
    canvas = opening._frame(claims).canvas
    _, interval, point, _, arrow = canvas.figure.findobj(Line2D)[2:]
    assert [*interval.get_xdata(), *point.get_xdata()] == pytest.approx([1.1, 1.0, 1.05])
    band = next(artist for artist in canvas.figure.artists if isinstance(artist, Rectangle)).get_bbox()
    assert (band.x0, band.x1) == pytest.approx((0.85, 1.15))
    assert arrow.get_marker() == ">"
    assert {"40 [30, inf]", "measured 0.5, predicted 0"} <= {words.text for words in canvas.words}


def test_a_refuted_step_is_not_called_a_measurement(make_claim):
    step = make_claim(id="step", status="refuted", counterexample={"n": 2.0}, interval=None, tolerance=None)
    proved = make_claim(id="proved", predicted=None, estimate=None, interval=None, reason="Proved. And checked.")
    picture = opening.opening_picture([step, proved])
    assert ">left / right<" in picture.drawing.svg and ">Proved<" in picture.drawing.svg
    assert "measured" not in picture.drawing.svg + picture.narrow_svg + picture.caption


def test_of_many_claims_the_unexpected_ones_are_drawn(make_claim, monkeypatch):
    monkeypatch.setattr(opening, "MOST_ROWS", 3)
    claims = [*(make_claim(id=f"held-{k}") for k in range(5)), make_claim(id="last", status="refuted")]
    picture = opening.opening_picture(claims)
    assert ">last<" in picture.drawing.svg and "held-2" not in picture.drawing.svg and "Of 6 claims" in picture.caption


def test_the_picture_opens_the_report_and_goes_with_it(make_claim, tmp_path):
    write_report(Results(claims=[make_claim(), make_claim(id="other")]), tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert page.index("measured / predicted") < page.index("<table>") and (tmp_path / "claims.pdf").exists()
    write_report(Results(claims=[make_claim()]), tmp_path)
    assert not (tmp_path / "claims.pdf").exists()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"quantity": "place of the peak", "symbol": "1/b"}, "place of the peak"),
        ({"quantity": "exponent", "plots": [Plot(caption="", x_label="size", y_label="risk")]}, "risk against size"),
        ({"predicted": None, "estimate": None, "statement": "Wide ends lower. It is small."}, "Wide ends lower"),
    ],
)
def test_the_summary_says_in_words_what_was_measured(make_claim, fields, words):
    results = Results(claims=[make_claim(**fields)])
    assert words in report_html(results, [["plot"]]).partition("</table>")[0]
    assert words in report_tex(results, [["plot"]]).partition(r"\end{longtable}")[0]
    assert words in summary_tex(results)


def test_a_grid_is_named_and_derived_once_and_each_point_links_to_its_section(make_claim):
    steps = [Formula(name="the long way", latex="x")]
    points = [make_claim(id=f"grid[alpha={value},b=2]", derivation=steps) for value in ("-1/2", "3")]
    page = report_html(Results(claims=[make_claim(), *points]), [[], [], []])
    table = page[page.index("<table>") : page.index("</table>")]
    assert table.count(">grid<") == 1 and '<a href="#claim-2">α = −1/2, b = 2</a>' in table
    assert page.count("The long way") == 1 and "It is that of grid[alpha=-1/2,b=2]." in page


def test_a_papers_refuted_links_come_first(make_claim):
    links = [make_claim(file="a.tex", line=1), make_claim(file="a.tex", line=2, status="refuted")]
    for document in (report_html(Results(claims=links), []), report_tex(Results(claims=links), [])):
        assert document.index("Refuted links") < document.index("a.tex:2") < document.index("Supported links")


def test_letters_are_printed_where_a_font_has_them(make_claim, pdflatex, tmp_path):
    source = report_tex(Results(claims=[make_claim(id="закон", statement="Потери 損失 שלום")]), [[]])
    assert "U+04" not in source and "[U+05E9]" in source
    assert ("[U+640D]" in source) == (fonts.font_with("損") is None)
    pdflatex(tmp_path, source)
    if shutil.which("pdftotext"):
        (pdf,) = tmp_path.glob("*.pdf")
        assert "Потери" in subprocess.run(["pdftotext", pdf, "-"], capture_output=True, check=True).stdout.decode()
