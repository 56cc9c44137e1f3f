"""Experiments that misbehave, through the command line."""

from pathlib import Path

import pytest

CLAIM = """
import os, time
import numpy as np, sympy
from slopecheck.verify import Claim, PowerLaw, Sweep
{top}

def loss(n, seed):
    {body}
    return n**-1.0 * np.random.default_rng({seed}).lognormal(0, {noise})

claim = Claim("mine", PowerLaw(1 / sympy.Symbol("n"), Sweep(loss, [4**k for k in range(1, 9)], 24)))
"""


@pytest.fixture
def verify(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("slopecheck.verify.report.writer.write_report", write_results)
    (tmp_path / "elsewhere").mkdir()

    def run(*words, top="", body="", seed="seed", noise=0.02):
        (tmp_path / "mine.py").write_text(CLAIM.format(top=top, body=body, seed=seed, noise=noise))
        return cli("verify", "mine.py", "--workers", 1, "--json", *words)

    return run


def write_results(results, folder):
    Path("written").touch()
    return type("", (), {"pdf_note": ""})


@pytest.mark.parametrize("place", ["top", "body"])
def test_a_change_of_folder_moves_neither_the_report_nor_the_store(verify, tmp_path, place):
    assert verify(**{place: "os.chdir('elsewhere')"}).code == 0
    assert (tmp_path / "written").exists() and (tmp_path / ".slopecheck/trials.sqlite").exists()
    assert not list((tmp_path / "elsewhere").iterdir())


def test_an_experiment_that_ignores_its_seed_is_not_told_to_run_more_trials(verify):
    (claim,) = verify(seed="n", noise=0.5).json["claims"]
    assert claim["status"] == "inconclusive"
    assert "are identical" in claim["advice"]
    assert "Run" not in claim["advice"]


def test_a_changed_data_file_changes_the_verdict(verify, tmp_path):
    outcomes = []
    for power in ("1", "1", "0.5"):
        (tmp_path / "power.txt").write_text(power)
        outcomes.append(verify(body="n = n ** float(np.loadtxt('power.txt'))"))
    assert [each.json["claims"][0]["status"] for each in outcomes] == ["supported", "supported", "refuted"]
    assert "176 of 192 trials came from the store, and 16 more were run again" in outcomes[1].err
    assert outcomes[0].json == outcomes[1].json


def test_a_trial_that_never_returns_meets_its_limit(verify):
    outcome = verify("--trial-limit", "0.5s", body="time.sleep(1e6 if n == 64 else 0)")
    assert outcome.code == 3
    assert "at size 64 with seed" in outcome.json["claims"][0]["reason"]


@pytest.mark.parametrize("words", [("--trial-limit", "soon"), ("--trial-limit", "0"), ("--tls", "a.pem")])
def test_bad_options_get_one_line(verify, words):
    outcome = verify(*words)
    assert (outcome.code, outcome.err.count("\n"), words[0] in outcome.err) == (2, 1, True)
