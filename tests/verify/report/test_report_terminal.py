import io
import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from slopecheck.verify.core.results import Link, Results
from slopecheck.verify.report.terminal import describe, print_summary


def printed(*claims, encoding="utf-8"):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    print_summary(Results(claims=claims), Console(file=stream, width=80, force_terminal=False))
    stream.seek(0)
    return stream.read()


def test_reasons_come_first_and_the_run_ends_on_the_table(make_claim):
    unsure = make_claim(id="unsure", status="inconclusive", reason="too noisy", advice="run 40 trials")
    lines = printed(unsure, make_claim()).splitlines()
    assert [line.strip() for line in lines[:3]] == ["unsure: inconclusive", "too noisy", "run 40 trials"]
    assert " ".join(lines[-1].split()) == "sparse.alpha-d 1.15 1.1492 [1.1432, 1.1553] 2% 1/1 supported"


def test_a_command_and_a_corrected_formula_can_be_copied_from_one_line(make_claim):
    formula, command = " + ".join(["gamma(a - 1)"] * 9), "slopecheck verify " + "a/long/path.py " * 8 + "--settle 10min"
    claim = make_claim(status="refuted", reason=f"It holds with the right side {formula}.", advice=f"Run: {command}")
    assert printed(claim).splitlines()[2:5] == [f"    {formula}.", "  Run:", f"    {command}"]


def test_expected_and_unexpected_verdicts_are_marked(make_claim):
    assert printed(make_claim(status="refuted", expected="refuted")).split()[-1] == "(expected)"
    assert printed(make_claim(expected="refuted")).split()[-1] == "(unexpected)"
    assert "expected" not in printed(make_claim(status="refuted"))


def test_numbers_are_never_cut_to_fit(make_claim):
    numbers = {"predicted": -1.2345e-12, "estimate": -1.2351e-12, "interval": (-1.2391e-12, -1.2311e-12)}
    text = printed(make_claim(id="a-long-name." * 5, **numbers), make_claim(status="out-of-domain"))
    assert max(map(cell_len, text.splitlines())) <= 80
    assert all(number in text for number in ("-1.2345e-12", "-1.2351e-12", "[-1.2391e-12,", "-1.2311e-12]"))


def test_ids_and_intervals_stay_on_one_line(make_claim):
    ids = ["a-long-name-for-a-claim-on-its-own", *(f"sparse.phase-diagram[alpha1={a},alpha2=-3/2]" for a in (1, 2))]
    lines = [" ".join(line.split()) for line in printed(*(make_claim(id=name) for name in ids)).splitlines()]
    row = "1.15 1.1492 [1.1432, 1.1553] 2% 1/1 supported"
    assert lines[3:] == [ids[0], row, "sparse.phase-diagram", f"α₁=1,α₂=-3/2 {row}", f"α₁=2,α₂=-3/2 {row}"]


@given(st.text(), st.sampled_from(["utf-8", "ascii", "cp1252"]))
def test_any_text_is_printable_and_fits(claim_saying, text, encoding):
    lines = printed(claim_saying(text), encoding=encoding).split("\n")
    assert all(line.isprintable() and cell_len(line) <= 80 for line in lines)
    assert all(line.isprintable() for line in describe(claim_saying(text)).split("\n"))


def test_markup_stays_text(claim_saying):
    assert "[bold]x[/y] :smile: [U+001B]" in printed(claim_saying("[bold]x[/y] :smile: \x1b"))


def test_a_description_names_the_broken_link(make_claim):
    links = [Link(name="algebra", status="holds", detail="agrees"), Link(name="model", status="fails", detail="9% off")]
    lines = [
        " ".join(line.split())
        for line in describe(make_claim(status="refuted", links=links, advice="look")).split("\n")
    ]
    assert lines[0] == "sparse.alpha-d: refuted"
    assert {"predicted 1.15", "measured 1.1492", "99% interval [1.1432, 1.1553]", "broken link model"} <= set(lines)
    assert lines[-3:] == ["model (fails): 9% off", "rivals α_D = α_N (refuted, predicts 2.3)", "advice look"]


def test_importing_it_is_light():
    code = "import sys, slopecheck.verify.report.terminal; print({'matplotlib', 'sympy', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
