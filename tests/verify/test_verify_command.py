import json
import subprocess
import sys

import pytest
from scipy import stats

from slopecheck.verify.builtin.catalogue import CLAIMS, EXPERIMENTS
from slopecheck.verify.loading.targets import select_claims

QUICK_RUN = ("verify", "sparse.seen-count", "--set", "D=1e5", "--workers", "1")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_verify_writes_the_report_and_prints_what_it_stored(cli, tmp_path):
    run = cli(*QUICK_RUN, "--out", "out", "--json")
    assert run.code == 0
    assert run.json == json.loads((tmp_path / "out/results.json").read_text())
    [claim] = run.json["claims"]
    assert (run.json["schema"], claim["id"], claim["status"]) == (1, "sparse.seen-count", "supported")
    assert claim["sweeps"][0]["sizes"][-1] == 1e5
    assert {"report.tex", "report.html", "summary.tex", "macros.tex"} <= {p.name for p in (tmp_path / "out").iterdir()}
    assert "sparse.seen-count" in run.err
    again = cli(*run.json["command"].split()[1:], "--store", "none", "--workers", "1", "--json")
    assert again.json["claims"] == run.json["claims"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("verify sparse.alpha-d --set alpha2=-2", "alpha1 + alpha2 + 1 > 0"),
        ("verify sparse --set alpha2=-3", "alpha1 + alpha2 + 1 > 0"),
        ("verify sparse.alpha-d --set alhpa1=1", "did you mean 'alpha1'"),
        ("verify sparse.alpha-d --set D=-5", "D is -5"),
        ("verify sparse.alpha-d --set M=0", "M is 0"),
        ("verify sparse.alpha-d --set alpha1=inf", "finite"),
        ("verify sparse.alpha-d --set D=1e40", "GB of memory"),
        ("verify sparse.alpha-n --set N=1e9", "GB of memory"),
        ("verify sparse.alpha-d --set alpha1=-1/2", "alpha1 > 0"),
        ("verify sparse.alpha-d --device abacus", "use the device cpu"),
        ("verify sparse.alpha-d --workers 0", "workers is 0"),
        ("verify sparse.alhpa-d", "did you mean 'sparse.alpha-d'"),
        ("verify sparse.alpha-d --out reports/runs/latest/results.json/inside", "cannot write to the folder"),
        ("simulate sparse.unseen-loss", "--set D="),
        ("simulate sparse.unseen-loss --set D=2.5", "whole number"),
        ("simulate sparse.unseen-loss --set D=10 --trials 0", "above 0"),
        ("simulate sparse.unseen-loss --set D=10 --set alpha2=-2", "total variance diverges"),
        ("simulate sparse.student-loss --set D=1e13 --set N=100", "GB of memory"),
        ("simulate sparse.student-loss --set D=inf --set N=inf", "D is inf"),
        ("simulate sparse.student-los --set D=10", "did you mean"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_earlier_output(cli, tmp_path, arguments, cause):
    earlier = tmp_path / "reports/runs/latest"
    earlier.mkdir(parents=True)
    (earlier / "results.json").write_text("earlier")
    run = cli(*arguments.split())
    assert (run.code, run.out) == (2, "")
    [line] = run.err.splitlines()
    assert cause in line
    assert files_in(earlier) == {earlier / "results.json": b"earlier"}


def test_a_claim_out_of_its_domain_is_skipped_unless_named(cli):
    arguments = ("--set", "alpha1=-1/2", "--json")
    by_prefix, by_name = cli("verify", "sparse.seen", *arguments), cli("verify", "sparse.seen-count", *arguments)
    assert (by_prefix.code, by_name.code) == (0, 2)
    assert by_prefix.json["claims"][0]["status"] == by_name.json["claims"][0]["status"] == "out-of-domain"


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_simulate_gives_one_seeded_number_a_trial(cli, experiment):
    arguments = ("simulate", experiment, "--set", "D=100", "--set", "N=8", "--json", "--trials")
    values = cli(*arguments, 5).json["values"]
    assert len(values) == 5 and min(values) > 0
    assert cli(*arguments, 3).json["values"] == values[:3]
    assert cli(*arguments, 5, "--seed", 1).json["values"] != values


def test_simulate_agrees_with_eval(cli):
    settings = ("sparse.unseen-loss", "--set", "D=300", "--set", "alpha1=1/2", "--set", "M=2000", "--json")
    values = cli("simulate", *settings, "--trials", 2000).json["values"]
    assert stats.ttest_1samp(values, float(cli("eval", *settings).json["value"])).pvalue > 1e-4


def test_the_catalogue_names_claims_that_exist(cli):
    listed = [claim["id"] for claim in cli("list", "--json").json["claims"]]
    assert listed == [entry.id for entry in CLAIMS] == [claim.id for claim in select_claims([], "full")]


@pytest.mark.parametrize("arguments", [["--help"], ["list"]])
def test_help_and_list_import_nothing_heavy(arguments):
    script = (
        "import sys\nfrom slopecheck.verify.cli.app import main\n"
        f"try: main({arguments})\n"
        "finally: print([name for name in ('torch', 'sympy', 'numpy', 'matplotlib', 'bs4') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1] == "[]"


def test_every_mutation_of_a_built_in_claim_is_refuted(cli):
    run = cli("mutate", "sparse.alpha-d", "sparse.seen-count", "--workers", 1, "--json")
    assert (run.code, run.json["refuted"], run.json["total"]) == (0, 8, 8)
