import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sympy

from slopecheck.verify.checks.recorded import RecordedSlope
from slopecheck.verify.claims.claim import Claim, Settings
from slopecheck.verify.claims.run import run_claims
from slopecheck.verify.core.results_file import read_results
from slopecheck.verify.stats.slope import check_slope

X = np.repeat(2.0 ** np.arange(4, 20), 6)
Y = 3 * X**-1.15 * np.exp(0.01 * np.random.default_rng(0).normal(size=len(X)))
SEEDS = np.tile(np.arange(6), 16)
CHECK = ("check", "runs.csv", "--x", "D", "--y", "loss")


def save(x=X, y=Y, extra=""):
    rows = "".join(f"{a},{b},{0.02 * abs(b)},s{seed}\n" for a, b, seed in zip(x, y, SEEDS, strict=False))
    Path("runs.csv").write_text(f"D,loss,error,seed\n{rows}{extra}")


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ([], {}),
        (["--tolerance", "0.0001"], {"tolerance": 1e-4}),
        (["--tolerance", "0.1", "--absolute"], {"tolerance": 0.1, "absolute": True}),
        (["--errors", "error"], {"errors": 0.02 * Y}),
        (["--groups", "seed", "--statistic", "median"], {"groups": SEEDS, "statistic": "median"}),
        (["--log-power", "1/2", "--correction", "1/2,1"], {"log_power": 0.5, "correction": [0.5, 1]}),
    ],
)
def test_the_verdict_is_that_of_check_slope(cli, words, options):
    save()
    found, verdict = cli(*CHECK, "--slope", "-23/20", *words, "--json").json, check_slope(X, Y, -1.15, **options)
    assert (found["status"], found["estimate"], found["predicted"]) == (verdict.status, verdict.estimate, -1.15)
    assert tuple(found["interval"]) == verdict.interval
    assert [file.name for file in Path().iterdir()] == ["runs.csv"]


@pytest.mark.parametrize(
    ("words", "code"),
    [("-1.15", 0), ("-1.5", 1), ("-1.15 --tolerance 0.01%", 3), ("0", 2), ("inf", 2), ("-1.15 --prefactor 4", 1)],
)
def test_exit_status(cli, words, code):
    save()
    assert cli(*CHECK, "--slope", *words.split()).code == code


def test_only_a_rival_that_is_named_can_overrule(cli):
    # With a true slope 4.9% off, the tolerance of the claim and that of the rival 10% off both hold it.
    save(X, X ** (-1.15 * 1.049))
    words = (*CHECK, "--slope", "-1.15", "--correction", "none", "--json")
    found = cli(*words).json
    assert found["status"] == found["rivals"][0]["status"] == "supported"
    assert cli(*words, "--rival", "steeper=-1.25").json["status"] == "inconclusive"


def test_bad_rows_are_reported_and_the_rest_judged(cli):
    save(extra="64,nan,1,s0\n0,1,1,s0\n3,0,1,s0\n")
    outcome = cli(*CHECK, "--slope", "-1.15", "--json")
    assert [entry["row"] for entry in outcome.json["left_out"]] == [98, 99, 100]
    assert outcome.json["estimate"] == check_slope(X, Y, -1.15).estimate
    text = cli(*CHECK, "--slope", "-1.15").out
    assert all(f"row {row}" in text and f"row {row}" in outcome.err for row in (98, 99, 100))


@pytest.mark.parametrize(("value", "words"), [(0, "≤ 0 in row 22"), (50, "row 22 (50)")])
def test_a_trial_that_is_zero_or_diverged_is_kept_and_named(cli, value, words):
    y = np.where(np.arange(len(Y)) == 20, value, Y)
    save(X, y)
    found = cli(*CHECK, "--slope", "-1.15", "--json").json
    assert (found["left_out"], found["estimate"]) == ([], check_slope(X, y, -1.15).estimate)
    assert len(found["warnings"]) == 1 and words in found["warnings"][0]


def test_the_json_is_a_results_file_whose_command_repeats_it(cli):
    save()
    outcome = cli(*CHECK, "--slope", "-1.15", "--where", "seed=s1", "--where", "seed=s2", "--json", "--out", "out")
    Path("printed.json").write_text(outcome.out)
    results = read_results("printed.json")
    assert results == read_results("out") and Path("out/report.html").exists()
    assert cli(*shlex.split(results.command)[1:], "--json").json == outcome.json


def test_neither_command_imports_torch(tmp_path):
    (tmp_path / "runs.csv").write_text("D,loss\n1,8\n2,4.1\n4,2\n8,1\n")
    script = f"""
import contextlib, sys
from slopecheck.verify.cli.app import main
for words in ({[*CHECK, "--slope", "-1"]}, ["fit", "runs.csv", "--law", "loss = a/D"]):
    with contextlib.suppress(SystemExit):
        main(words)
sys.exit("torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "log-huber" in done.stdout and "loss-against-D" in done.stdout


def test_a_recorded_slope_is_a_claim_whose_mutants_are_refuted():
    a = sympy.Symbol("a")
    check = RecordedSlope({"D": X, "loss": Y}, "D", "loss", -a, prefactor=3, rivals={"squared": -(a**2)})
    claim = Claim("recorded", check, parameters={"a": 1.15})
    (found,) = run_claims(claim).claims
    assert (found.status, found.links[0].status, len(found.rivals), len(found.plots)) == ("supported", "holds", 3, 2)
    settings = claim.settings({})
    assert [mutant.judge({}, settings).status for _, mutant in check.mutants(settings)] == ["refuted"] * 4


@pytest.mark.parametrize(
    "law", [lambda x: 2.2 + 6.5 * x**-0.5, lambda x: 2 + 300 / x, lambda x: (1 + 50 * x**-0.7) / x]
)
def test_a_bend_is_no_diverged_run_but_a_spike_on_it_is(law):
    step = 50.0 * np.arange(1, 101)
    loss = law(step) * np.exp(0.002 * np.random.default_rng(0).normal(size=100))
    assert not RecordedSlope({"x": step, "y": loss}, "x", "y", -0.5).runs().warnings
    loss[3] *= 3
    (warning,) = RecordedSlope({"x": step, "y": loss}, "x", "y", -0.5).runs().warnings
    assert "in row 4 (" in warning


def test_a_long_log_is_drawn_in_bins():
    step = np.arange(1.0, 30_001)
    loss = step**-0.5 * np.exp(0.01 * np.random.default_rng(0).normal(size=len(step)))
    finding = RecordedSlope({"x": step, "y": loss}, "x", "y", -0.5).judge({}, Settings())
    assert finding.status == "supported" and max(len(each.x) for each in finding.plots[0].series) <= 24


def test_whole_numbers_get_the_verdict_of_the_same_in_millions(cli):
    cost = np.geomspace(1e17, 1e24, 15)
    sizes = np.round(0.09 * cost**0.5 * np.exp(0.05 * np.random.default_rng(0).normal(size=15)))
    np.savetxt("runs.csv", np.column_stack([cost, sizes, sizes / 1e6]), header="C N millions")
    whole, scaled = (
        cli("check", "runs.csv", "--x", "C", "--y", y, "--slope", 0.73, "--json") for y in ("N", "millions")
    )
    assert whole.json["status"] == "refuted" and whole.json["interval"] == pytest.approx(scaled.json["interval"])
