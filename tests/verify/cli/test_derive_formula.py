import json
import shutil
import subprocess

import pytest
import sympy

RIDGE = ("sum(k^-b/(1 + n*k^-a), k, 1, oo)", "--as", "n -> oo", "--assume", "a > 0", "--assume", "b > 1")
CLAIMS = """
[parameters]
a = [0.5, 3]
b = [1.5, 6]
c = 2

[definitions]
t = "c*n*k^-a"

[[derivation]]
id = "ridge"
formula = "sum(k^-b/(1 + t), k, 1, oo)"
as = "n -> oo"
"""


def test_the_terminal_shows_the_steps_the_table_and_the_phases(cli, tmp_path):
    done = cli("derive", *RIDGE, "--plot", "phases.png")
    assert done.code == 0
    assert "b = a + 1   f ~ 1/a * 1/n * log(n)" in done.out
    assert "Between scales" in done.out
    assert "|2222" in done.out and "1111\n" in done.out
    assert (tmp_path / "phases.png").read_bytes().startswith(b"\x89PNG")


def test_the_json_reads_back_whatever_the_names(cli):
    formula = "minimum(E + N^-beta + lambda/D, N, D, N*D = S)"
    assumed = [word for name in ("E", "beta", "lambda") for word in ("--assume", f"{name} > 0")]
    (regime,) = cli("derive", formula, "--as", "S -> oo", *assumed, "--json").json["regimes"]
    assert (regime["when"], regime["exponent"], regime["log_power"]) == ("True", "0", "0")
    assert sympy.sympify(regime["leading"]) == sympy.Symbol("E")
    values = dict(zip(sympy.symbols("beta lambda S"), (1, 4, 100), strict=True))
    assert [sympy.sympify(law).subs(values) for law in (regime["terms"][1], regime["argmin"]["N"])] == [
        sympy.Rational(2, 5),
        5,
    ]


def test_an_undecided_part_sets_the_exit_status(cli):
    done = cli("derive", "sum(1/(1 + k^a/n), k, 1, oo)", "--as", "n -> oo", "--assume", "a > 0", "--json")
    assert done.code == 3
    assert done.json["undecided"] == [{"when": "a <= 1", "reason": "the sum diverges", "estimate": None}]


def test_set_parameters_give_numbers(cli):
    done = cli("derive", *RIDGE, "--set", "a=2", "--set", "b=2", "--no-steps")
    assert "f ~ pi/2 * 1/sqrt(n)" in done.out
    assert "prefactor = 1.5708" in done.out


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_and_a_name_stays_text(cli, tmp_path):
    name = r"`\input{x}%`"
    body = cli("derive", f"sum(k^-{name}, k, 1, n)", "--as", "n -> oo", "--latex").out
    assert r"\input" not in body
    (tmp_path / "laws.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    )
    assert subprocess.run(["pdflatex", "-interaction=nonstopmode", "laws.tex"], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["1/n + 1"], "needs a limit"),
        (["sparse", "--assume", "a > 0"], "takes none of its options"),
        (["1/n", "--as", "n -> oo", "--cost", "6ND"], "for the sparse theory"),
        (["1/n", "--as", "n -> oo", "--plot", "phases.jpg"], ".pdf, .png, .svg"),
        (["1/(n", "--as", "n -> oo"], "still open"),
    ],
)
def test_bad_input(cli, arguments, cause):
    done = cli("derive", *arguments)
    assert (done.code, cause in done.err) == (2, True)


def test_a_claim_file_puts_a_derivation_in_the_report(cli, tmp_path):
    (tmp_path / "ridge.toml").write_text(CLAIMS)
    assert cli("verify", "ridge.toml", "--set", "c=5", "--out", "run", "--workers", "1").code == 0
    (claim,) = json.loads((tmp_path / "run/results.json").read_text())["claims"]
    assert [link["status"] for link in claim["links"]] == ["holds"] * 3
    assert "f ~ zeta(-a + b)/5 * 1/n" in [formula["text"] for formula in claim["derivation"]]
    assert [series["style"] for series in claim["plots"][0]["series"]] == ["area"] * 2
