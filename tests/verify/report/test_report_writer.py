import math

import pytest

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Results
from slopecheck.verify.core.results_file import read_results
from slopecheck.verify.report import pdf, writer
from slopecheck.verify.report.writer import write_report


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def fake_tex(without_tex, tmp_path):
    """Put a shell script in pdflatex's place."""

    def install(script):
        program = tmp_path / "no-programs" / "pdflatex"
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!/bin/sh\nPATH=/bin:/usr/bin\n{script}\n")
        program.chmod(0o755)

    return install


def test_a_run_gives_every_file_and_the_same_bytes_twice(pdflatex, tmp_path, claim_saying, awkward_texts):
    results = Results(claims=[claim_saying(awkward_texts[0], with_plot=True)] * 2)
    written = write_report(results, tmp_path / "a folder % with α")
    write_report(results, tmp_path / "second")
    assert written.pdf_note == ""
    assert written.pdf.read_bytes().startswith(b"%PDF")
    assert len(set(written.figures)) == 2
    named = {written.results, written.tex, written.summary, written.macros, written.html, written.pdf, *written.figures}
    assert {written.folder / name for name in contents(written.folder)} == named | {written.folder / writer.LEDGER}
    assert contents(written.folder) == contents(tmp_path / "second")


def test_results_survive_the_round_trip(without_tex, tmp_path, make_claim):
    results = Results(claims=[make_claim(interval=(-math.inf, math.inf))])
    assert read_results(write_report(results, tmp_path).results) == results


def test_a_file_name_that_is_not_utf8_loses_no_results(without_tex, tmp_path, make_claim):
    results = Results(claims=[make_claim()]).model_copy(update={"command": "verify caf\udce9.py"})
    assert read_results(write_report(results, tmp_path).results).command == r"verify caf\udce9.py"


def test_without_tex_the_note_says_how_to_get_the_pdf(without_tex, tmp_path):
    written = write_report(Results(claims=()), tmp_path)
    assert written.pdf is None
    assert "texlive-latex-recommended" in written.pdf_note
    assert written.html.exists()


def test_tex_runs_elsewhere_with_no_shell_escape(fake_tex, tmp_path):
    fake_tex('echo "$PWD $@" > report.pdf')
    called = write_report(Results(claims=()), tmp_path / "out").pdf.read_text()
    assert "-no-shell-escape" in called
    assert str(tmp_path / "out") not in called


@pytest.mark.parametrize(
    ("script", "limit", "cause"),
    [
        ("echo '! File booktabs.sty not found.'; exit 1", 60, "booktabs.sty not found"),
        ("exec sleep 30", 0.1, "took over"),
    ],
)
def test_a_failed_build_says_why_and_leaves_no_stale_pdf(fake_tex, tmp_path, monkeypatch, script, limit, cause):
    fake_tex("echo earlier > report.pdf")
    earlier = write_report(Results(claims=()), tmp_path / "out").pdf
    fake_tex(script)
    monkeypatch.setattr(pdf, "TIME_LIMIT_SECONDS", limit)
    written = write_report(Results(claims=(), seed=1), tmp_path / "out")
    assert cause in written.pdf_note
    assert written.pdf is None
    assert not earlier.exists()


def test_only_our_own_unchanged_files_are_removed(without_tex, tmp_path, claim_saying):
    claims = [claim_saying(name, with_plot=True) for name in ("stale", "edited")]
    stale, edited = write_report(Results(claims=claims), tmp_path).figures
    theirs = [edited, tmp_path / "figures" / "copy-1.pdf", tmp_path / "report.pdf", tmp_path / "thesis.pdf"]
    for path in theirs:
        path.write_bytes(stale.read_bytes() + b" " * (path == edited))
    with (tmp_path / writer.LEDGER).open("a") as ledger:
        ledger.write(f"{writer._checksum(stale.read_bytes())}  figures/../thesis.pdf\n")
    written = write_report(Results(claims=()), tmp_path)
    assert not stale.exists()
    assert all(path.exists() for path in theirs)
    assert "not of this run" in written.pdf_note


def test_a_failure_keeps_the_measurements_and_the_earlier_report(without_tex, tmp_path, monkeypatch, make_claim):
    write_report(Results(claims=[make_claim()]), tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(writer, "report_html", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_report(Results(claims=[make_claim()], seed=7), tmp_path)
    assert {name for name, content in contents(tmp_path).items() if before.get(name) != content} == {"results.json"}
    assert read_results(tmp_path).seed == 7


def test_too_many_claims_are_refused_but_stored(tmp_path, make_claim):
    with pytest.raises(InputError, match="at most 2000 claims"):
        write_report(Results(claims=[make_claim()] * 2001), tmp_path)
    assert len(read_results(tmp_path).claims) == 2001


def test_a_file_in_the_folders_place_is_bad_input(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(InputError, match="cannot write"):
        write_report(Results(claims=()), tmp_path / "out")
    assert (tmp_path / "out").read_text() == "mine"
