"""The opening picture, the words of the summary, and letters that TeX's fonts lack."""

import shutil
import subprocess

import pytest

from slopecheck.verify import Results, write_report
from slopecheck.verify.report import fonts, opening
from slopecheck.verify.report.html import report_html
from slopecheck.verify.report.latex import report_tex


def test_each_claim_stands_at_its_ratio_inside_its_band(make_claim):
    claims = [
        make_claim(predicted=-2.0, estimate=-2.1, interval=(-2.2, -2.0), tolerance=0.3, tolerance_kind="absolute"),
        make_claim(predicted=1.0, estimate=40.0, interval=(30.0, float("inf")), status="refuted"),
        make_claim(predicted=0.0, estimate=0.5),
    ]
    (axes,) = opening._figure(claims).axes
    interval, point, _, arrow = axes.lines[1:]
    assert [*interval.get_xdata(), *point.get_xdata()] == pytest.approx([1.1, 1.0, 1.05])
    band = axes.collections[0].get_paths()[0].vertices[:, 0]
    assert (band.min(), band.max()) == pytest.approx((0.85, 1.15))
    assert arrow.get_marker() == ">" and {"40", "measured 0.5, predicted 0"} <= {t.get_text() for t in axes.texts}


def test_of_many_claims_the_unexpected_ones_are_drawn(make_claim, monkeypatch):
    monkeypatch.setattr(opening, "MOST_ROWS", 3)
    claims = [*(make_claim(id=f"held-{k}") for k in range(5)), make_claim(id="last", status="refuted")]
    drawing, caption = opening.opening_picture(claims)
    assert ">last<" in drawing.svg and "held-2" not in drawing.svg and "Of 6 claims" in caption


def test_the_picture_opens_the_report_and_goes_with_it(make_claim, tmp_path):
    write_report(Results(claims=[make_claim(), make_claim(id="other")]), tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert page.index("measured / predicted") < page.index("<table>") and (tmp_path / "claims.pdf").exists()
    write_report(Results(claims=[make_claim()]), tmp_path)
    assert not (tmp_path / "claims.pdf").exists()


def test_the_summary_says_in_words_what_was_measured(make_claim):
    results = Results(claims=[make_claim(quantity="place of the peak", symbol="1/b")])
    for document, end in ((report_html(results, [[]]), "</table>"), (report_tex(results, [[]]), r"\end{longtable}")):
        assert "place of the peak" in document[: document.index(end)]


def test_letters_are_printed_where_a_font_has_them(make_claim, pdflatex, tmp_path):
    source = report_tex(Results(claims=[make_claim(id="закон", statement="Потери 損失 שלום")]), [[]])
    assert "U+04" not in source and "[U+05E9]" in source
    assert ("[U+640D]" in source) == (fonts.font_with("損") is None)
    pdflatex(tmp_path, source)
    if shutil.which("pdftotext"):
        (pdf,) = tmp_path.glob("*.pdf")
        assert "Потери" in subprocess.run(["pdftotext", pdf, "-"], capture_output=True, check=True).stdout.decode()
