import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import sympy

from slopecheck.verify.checks.fitted_parameter import FittedParameter
from slopecheck.verify.claims.claim import Claim, Settings
from slopecheck.verify.claims.run import run_claims
from slopecheck.verify.fitting.fit import fit_law
from slopecheck.verify.fitting.result import LawFit
from slopecheck.verify.report.pdf import compile_pdf

N = np.geomspace(1e6, 1e10, 20)
LOSS = (1.7 + 400 / N**0.34) * np.exp(0.001 * np.random.default_rng(0).normal(size=len(N)))
RUNS, LAW = {"N": N, "loss": LOSS}, "loss = E + A/N^alpha"


def save(header="set,N,loss", extra=""):
    Path("runs.csv").write_text(f"{header}\n" + "".join(f"a,{n},{y}\n" for n, y in zip(N, LOSS, strict=True)) + extra)
    return "runs.csv"


def test_json_matches_the_function_and_names_the_rows_left_out(cli):
    path = save(extra="a,1e8,nan\n\na,1e8,-1\nb,1e8,9\n")
    options = ["--set", "E=17/10", "--bound", "alpha=0:", "--predict", "N=1,000,000,000", "--seed", 3]
    outcome = cli("fit", path, "--law", LAW, "--where", "set=a", *options, "--json")
    fit = fit_law(RUNS, LAW, fixed={"E": 1.7}, bounds={"alpha": (0, None)}, predict={"N": 1e9}, seed=3)
    assert outcome.code == 0
    for key in ("parameters", "objective", "predictions", "minima"):
        assert outcome.json[key] == fit.model_dump(mode="json")[key]
    assert [entry["row"] for entry in outcome.json["left_out"]] == [22, 24]
    assert "row 22" in outcome.json["warnings"][0] and "row 24" in outcome.err
    assert [file.name for file in Path().iterdir()] == [path]


def test_the_terminal_shows_objective_estimates_and_warnings(cli):
    outcome = cli(
        "fit", save(extra="a,1e8,\n"), "--law", "loss = E + A/x", "--law", "x = N^alpha", "--objective", "log"
    )
    alpha = fit_law(RUNS, LAW, objective="log", resamples=0).parameters["alpha"].value
    assert f"{alpha:.4f}" in outcome.out and "sum of squared log residuals" in outcome.out
    assert "warning: Left out row 22: loss is empty." in outcome.out


def test_users_text_stays_text_in_every_file(cli):
    name = r"<script>\input{x}^^5c 5%_α"
    path = save(header=f"set,N,{name}")
    law = f"`{name}` = `$E & \\end` + A_1/N^α"
    outcome = cli("fit", path, "--law", law, "--predict", "N=70B", "--resamples", 400, "--out", "out")
    assert outcome.code == 0 and name in outcome.out
    assert json.loads(Path("out/fit.json").read_text())["response"] == name
    assert "<script" not in Path("out/fit.html").read_text()
    assert sorted(file.name for file in Path("out/figures").iterdir()) == ["fit-1.pdf", "residuals-1.pdf"]
    table = Path("out/fit.tex").read_text()
    assert r"\ensuremath{\alpha} & " in table and r"\ensuremath{A_{1}} & " in table
    assert all(line.startswith("%") for line in table.splitlines() if r"\input" in line)
    if shutil.which("pdflatex"):
        document = rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}"
        assert compile_pdf({"report.tex": document.encode()}).startswith(b"%PDF")


def test_a_later_fit_leaves_no_figure_of_an_earlier_one(tmp_path):
    fit_law({**RUNS, "D": N[::-1]}, f"{LAW} + B/D", resamples=0).write(tmp_path)
    assert (tmp_path / "figures/residuals-2.pdf").exists()
    fit_law(RUNS, LAW, resamples=0).write(tmp_path)
    assert not (tmp_path / "figures/residuals-2.pdf").exists()


@pytest.mark.parametrize(
    "options", [("--set", "E"), ("--set", "E=two"), ("--bound", "E=1"), ("--predict", "D=1"), ("--where", "set=z")]
)
def test_bad_options_get_one_line(cli, options):
    outcome = cli("fit", save(), "--law", LAW, *options)
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)


def test_a_fitted_parameter_is_a_claim_whose_mutants_are_refuted():
    s = sympy.Symbol("s")
    check = FittedParameter(RUNS, LAW, "α", s / 2, rivals={"s itself": s})
    claim = Claim("alpha", check, parameters={"s": 0.68})
    (found,) = run_claims(claim).claims
    assert (found.status, found.predicted, found.interval) == (
        "supported",
        0.34,
        fit_law(RUNS, LAW).parameters["alpha"].interval,
    )
    assert [rival.status for rival in found.rivals] == ["refuted"] * 3
    settings = claim.settings({})
    assert [mutant.judge({}, settings).status for _, mutant in check.mutants(settings)] == ["refuted"] * 2


@pytest.mark.parametrize(
    "check",
    [
        FittedParameter(RUNS, LAW, "alpha", 0.2, bounds={"alpha": (0, 0.2)}),
        FittedParameter(RUNS, "loss = E + A*B/N^alpha", "A", 20),
    ],
)
def test_a_bound_or_a_parameter_that_is_not_fixed_supports_nothing(check):
    assert check.judge({}, Settings()).status == "inconclusive"


def test_a_fit_that_was_stored_in_format_1_opens_whole():
    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        return all(map(holds, new, old)) and len(new) == len(old) if isinstance(old, list) else new == old

    text = Path(__file__).with_name("format-1.json").read_text()
    fit = LawFit.model_validate_json(text)
    assert holds(fit.model_dump(mode="json"), json.loads(text)) and "one new run" in str(fit)
