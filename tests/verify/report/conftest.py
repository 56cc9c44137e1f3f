import shutil
import subprocess

import pytest

from slopecheck.verify.core.results import ClaimResult, Formula, Link, Plot, RivalResult, Series, SweepRecord


@pytest.fixture(scope="session")
def make_claim():
    """A supported claim with no plot, changed as the keywords say."""

    def make(**changes):
        fields = {
            "id": "sparse.alpha-d",
            "status": "supported",
            "reason": "the interval lies inside the tolerance",
            "symbol": r"\alpha_D",
            "predicted": 1.15,
            "estimate": 1.149231,
            "interval": (1.14322, 1.15524),
            "tolerance": 0.02,
            "rivals": (RivalResult(name="α_D = α_N", status="refuted", predicted=2.3),),
        }
        return ClaimResult(**fields | changes)

    return make


@pytest.fixture(scope="session")
def claim_saying():
    """A claim with the given text in every field that holds text."""

    def make(text, with_plot=False):
        formula = Formula(name=text, text=text, latex=text)
        plot = Plot(caption=text, x_label=text, y_label=text, series=(Series(label=text, x=(1, 10), y=(2, 1)),))
        texts = ("id", "statement", "source", "reason", "advice", "quantity", "symbol", "latex")
        return ClaimResult(
            **dict.fromkeys(texts, text),
            status="refuted",
            parameters={text: text},
            assumptions=(formula,),
            derivation=(formula,),
            links=(Link(name=text, status="fails", detail=text, predicted=1.0),),
            rivals=(RivalResult(name=text, status="refuted", detail=text, predicted=2.0),),
            notes=(text,),
            sweeps=(SweepRecord(name=text, sizes=(1, 10), trials=(3, 4)),),
            plots=(plot,) * with_plot,
        )

    return make


@pytest.fixture(scope="session")
def awkward_texts():
    return (
        r"\input{/no/such/file} ^^5cinput \end{document} \write18{true}",
        "100% of a_b & c #1 $x$ {{ 7*7 }} << 7*7 >> ~ } {",
        "<script>alert(1)</script> <img src=x onerror=alert(1)> </title></style> &lt;b&gt;",
        r"\text{<script>alert(1)</script>&#60;b&#62;}",
        "[bold]loud[/bold] [/nothing] :smile: \x1b[31m\x07\x00\x9b\u202e",
        r"$\frac{$ α_N \$ $",
        "α_N { α_D } % #",
        "損失 😀 Ελληνικά é ñ ǫ\n\nnext\r\tparagraph\u2028",
        "*[3pt] _hidden",
        "w" * 1500,
        "",
    )


@pytest.fixture
def without_tex(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "no-programs"))


@pytest.fixture(scope="session")
def pdflatex():
    """Compile a document in a folder, fail on any error, and return TeX's log."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")

    def run(folder, source):
        (folder / "paper.tex").write_text(source)
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
        finished = subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
        log = (folder / "paper.log").read_text(errors="replace")
        assert finished.returncode == 0, log[-1500:]
        return log

    return run
