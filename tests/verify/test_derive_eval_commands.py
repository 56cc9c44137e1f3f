import shutil
import subprocess

import pytest
import sympy
from sympy import Rational

alpha1, alpha2 = sympy.symbols("alpha1 alpha2")


def sets(assignments):
    return [word for assignment in assignments.split() for word in ("--set", assignment)]


def derived(cli, assignments, *options):
    outcome = cli("derive", "sparse", *sets(assignments), *options, "--json")
    assert outcome.code == 0, outcome.err
    return {name: sympy.sympify(value) for name, value in outcome.json["results"].items()}


def assert_refused(outcome, cause):
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert cause in outcome.err


def test_unset_parameters_stay_symbolic(cli):
    results, a = derived(cli, ""), alpha1 + alpha2 + 1
    expected = {"alpha_N": a, "alpha_D": a / (alpha1 + 1), "alpha_C": a / (alpha1 + 3), "nu": a / (-alpha2 - 1)}
    assert all(sympy.cancel(results[name] - value) == 0 for name, value in expected.items())
    assert sympy.cancel(derived(cli, "alpha1=1")["alpha_D"] - (alpha2 + 2) / 2) == 0
    assert cli("derive", "sparse", "--json").json["conditions"]["alpha_D"] == "alpha1 > 0"


@pytest.mark.parametrize(
    ("assignments", "expected"),
    [
        ("alpha1=1 alpha2=0.3", ("23/10", "23/20", "23/40", None)),
        ("alpha1=2 alpha2=-2", ("1", "1/3", "1/5", "1")),
        ("alpha1=2 alpha2=-2 eta=2", ("1", "1/3", "1/5", None)),
        ("alpha1=2 alpha2=-1", ("2", "2/3", "2/5", None)),
        ("alpha1=0 alpha2=1", ("2", "2", "2/3", None)),
        ("alpha1=-1/2 alpha2=1", ("3/2", "3/2", "1/2", None)),
        ("alpha1=-1 alpha2=1", ("1", "1", "1/3", None)),
    ],
)
def test_results_are_exact_in_each_phase(cli, assignments, expected):
    results = derived(cli, assignments)
    found = [results.get(name) for name in ("alpha_N", "alpha_D", "alpha_C", "nu")]
    assert found == [value and Rational(value) for value in expected]


def test_the_cost_is_an_argument(cli):
    for cost in ("6ND", "C = 6 * N * D"):
        assert derived(cli, "alpha1=1 alpha2=0.3", "--cost", cost)["alpha_C"] == Rational(23, 30)
    assert derived(cli, "alpha1=3", "--cost", "N D + N^3")["width_exponent"] == Rational(1, 5)


def test_text_ends_on_the_results(cli):
    outcome = cli("derive", "sparse", *sets("alpha1=1 alpha2=3/10 D=100"))
    assert "L_U(D) ~" in outcome.out
    assert "= 23/20 = 1.15" in outcome.out.partition("Results at alpha1 = 1, alpha2 = 3/10")[2]
    assert "do not use D" in outcome.err


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="TeX is not installed")
def test_the_latex_compiles_and_fits_the_page(cli, tmp_path):
    body = cli("derive", "sparse", "--latex").out
    document = rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "laws.tex").write_text(document)
    run = subprocess.run(["pdflatex", "-interaction=nonstopmode", "laws.tex"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0
    assert b"Overfull" not in run.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sparce"], "did you mean 'sparse'"),
        (["sparse", *sets("alpha1=1 alpha2=-2")], "alpha1 + alpha2 + 1 = 0"),
        (["sparse", *sets("alpha1=-3")], "alpha1 ≥ -1"),
        (["sparse", *sets("alpha1=inf")], "not finite"),
        (["sparse", *sets("alhpa1=1")], "did you mean 'alpha1'"),
        (["sparse", *sets("D=-5")], "D is -5"),
        (["sparse", "--latex", "--json"], "use one"),
        (["sparse", "--cost", "6*N*T"], "T"),
        (["sparse", "--cost", "N^2"], "both N and D"),
        (["sparse", "--cost", "N*D + N^3"], "set alpha1"),
    ],
)
def test_derive_refuses_bad_input(cli, arguments, cause):
    assert_refused(cli("derive", *arguments), cause)


@pytest.mark.parametrize(
    ("quantity", "assignments", "digits", "value"),
    [
        ("unseen-loss", "D=1e4", 22, "1.171701574852000394661e-5"),
        ("seen-count", "alpha1=3/4 alpha2=-5/4 D=16384 M=1e4", 22, "506.9478095480677650424"),
        ("seen-count", "D=1e30", 18, "1772453850905515.53"),
        ("seen-count", "D=1e4", 1, "2e+2"),
        ("capacity-loss", "N=256 M=inf", 20, "4.8048075246833565746e-6"),
        ("spike-probability", "alpha1=2 alpha2=-2 D=1000", 17, "3.1241700444572079e-5"),
    ],
)
def test_eval_prints_the_digits_asked_for(cli, quantity, assignments, digits, value):
    arguments = ("eval", f"sparse.{quantity}", *sets(assignments), "--digits", digits)
    assert cli(*arguments, "--json").json["value"] == value
    assert cli(*arguments).out == value + "\n"


@pytest.mark.parametrize(
    ("experiment", "assignments"),
    [
        ("bayes-loss", "D=200"),
        ("bayes-loss", "alpha1=1/4 alpha2=1/4 D=30"),
        ("bayes-loss", "alpha1=-1/2 alpha2=3 D=10 M=40"),
        ("bayes-loss", "alpha1=3 alpha2=-3 D=1e5"),
        ("capacity-loss", "N=6 M=50"),
        ("capacity-loss", "alpha1=5 alpha2=9 N=12 M=30"),
    ],
)
def test_the_bayes_loss_is_that_of_the_first_simulated_trial(cli, experiment, assignments):
    options = (*sets(assignments), "--seed", 3, "--json")
    simulated = cli("simulate", f"sparse.{experiment}", "--trials", 1, *options).json["values"][0]
    assert float(cli("eval", "sparse.bayes-loss", *options).json["value"]) == pytest.approx(simulated, rel=1e-8, abs=0)


def test_eval_takes_frequencies_from_counts(cli, tmp_path):
    (tmp_path / "counts.txt").write_text("2\n1\n1\n")
    options = ("--counts", "counts.txt", "--digits", 5)
    assert cli("eval", "sparse.seen-count", *sets("D=2"), *options).out == "1.6250\n"
    assert cli("eval", "sparse.unseen-loss", *sets("D=2"), *options).out == "0.40625\n"
    assert cli("eval", "sparse.seen-count", *sets("D=2"), "--counted-in", 2, *options).out == "2.5000\n"
    assert_refused(cli("eval", "sparse.seen-count", *sets("D=2 alpha1=2"), *options), "leave alpha1 out")
    assert_refused(cli("eval", "sparse.capacity-loss", *sets("N=2"), *options), "sparse.seen-count")


@pytest.mark.parametrize(
    "content",
    [
        b"1,0.5,0\n0,0,1\n",
        b"[[1, 0.5, 0], [0, 0, 1]]",
        b'{"x": [[1, "1/2", 0], [0, 0, 1e0]]}',
        b"My sample\r\n\r\nx1;x2;x3\r\n1;0,5;0\r\n;;\r\n0;0;1\r\n",
        b",0,1,2\n0,1,0.5,0\n1,0,0,1\n",
        b"   x1   x2  x3\n0   1  0.5   0\n1   0    0   1\n",
        b"Sample 3 of the data\n1 0.5 0\n0 0 1\n",
        b"# saved by numpy\n1.0e+00 5.0e-01 0.0e+00\n0 0 1\n",
        b"name,a,b,c\nfirst,1,0.5,0\nsecond,0,0,1\n",
        "1\t0.5\t0\n0\t0\t1\n".encode("utf-16"),
    ],
)
def test_a_matrix_is_read_however_it_was_saved(cli, tmp_path, content):
    (tmp_path / "x").write_bytes(content)
    options = (*sets("alpha1=0 alpha2=0"), "--digits", 6)
    assert cli("eval", "sparse.bayes-loss", "--sample", "x", *options).out == "0.400000\n"
    assert cli("eval", "sparse.bayes-loss", "--embedding", "x", *options).out == "0.294118\n"  # 5/17


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no row"),
        (b"1,2\n3\n4,5\n", "line 2 has 1 entries"),
        (b"1,2x\n3,4\n", "'2x'"),
        (b"1,2\n3,nan\n", "line 2"),
        (b"1,inf\n", "infinite"),
        (b"1,234;2\n", "'1,234'"),
        (b"0,1,2\n1,0,0\n", "column numbers"),
        (b"x2,x1\n1,0\n", "not numbered in order"),
        (b"1,0\n#N/A,1\n", "line 2"),
        ("1;0\n#ЗНАЧ!;1\n".encode(), "line 2"),
        (b"[[1, 2], [3", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[1, 2]", "list of rows"),
        (b"PK\0\0", "not plain text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_matrix_is_refused(cli, tmp_path, content, cause):
    (tmp_path / "x").write_bytes(content)
    assert_refused(cli("eval", "sparse.bayes-loss", "--sample", "x"), cause)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sparse.unseen"], "did you mean"),
        (["sparse.unseen-loss"], "--set D="),
        (["sparse.unseen-loss", *sets("D=-5")], "D is -5"),
        (["sparse.unseen-loss", *sets("D=2.5")], "whole number"),
        (["sparse.unseen-loss", *sets("D=inf")], "whole number"),
        (["sparse.unseen-loss", *sets("d=5")], "did you mean 'D'"),
        (["sparse.unseen-loss", *sets("D=5 alpha2=-2")], "variance infinite"),
        (["sparse.unseen-loss", *sets("D=5"), "--digits", 0], "digits"),
        (["sparse.unseen-loss", *sets("D=5"), "--digits", 10**9], "digits"),
        (["sparse.unseen-loss", "--sample", "x"], "sparse.bayes-loss"),
        (["sparse.seen-count", *sets("D=5 alpha1=0")], "finite M"),
        (["sparse.spike-probability", *sets("D=5")], "alpha2 < -1"),
        (["sparse.bayes-loss"], "one finite size"),
        (["sparse.bayes-loss", *sets("N=4")], "set M"),
        (["sparse.bayes-loss", *sets("D=1e12")], "too large"),
        (["sparse.bayes-loss", "--sample", "absent.csv"], "cannot read"),
    ],
)
def test_eval_refuses_bad_input(cli, arguments, cause):
    assert_refused(cli("eval", *arguments), cause)
