import shlex
import tomllib
from pathlib import Path

import numpy as np
import pytest

from slopecheck.verify import Exploration, explore, load_claims, run_claims
from slopecheck.verify.calibration.forms import form_rates

SIZES = 2.0 ** np.arange(4, 17)
SIMULATOR = """
import random
print("loading")

def loss(n, seed, a=0.5, scale=1):
    with open("seeds.txt", "a") as log:
        print(seed, file=log)
    return {"loss": scale * n**-a * random.Random(seed).gauss(1, 0.01), "size": n}

def broken(n, seed):
    return 1 / (n - 64)
"""


def measure(law, trials=24, noise=0.02):
    x = np.tile(SIZES, trials)
    return x, law(x) * (1 + noise * np.random.default_rng(0).standard_normal(len(x)))


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(Exploration, "write", lambda self, folder: None)


@pytest.mark.parametrize(
    ("law", "name", "truth", "slope"),
    [
        (lambda x: 3 * x**-0.5, "power", {"prefactor": 3, "slope": -0.5}, "-1/2"),
        (lambda x: x**2 * (1 + 20 / x), "power", {"slope": 2, "order": 1, "correction": 1.25}, "2"),
        (lambda x: np.log(x) / x, "power-log", {"slope": -1, "log_power": 1}, "-1"),
        (lambda x: 5 * x**-0.75 + 0.02, "floor", {"prefactor": 5, "slope": -0.75, "floor": 0.02}, "-3/4"),
        (lambda x: 0.9 - 2 * x**-0.4, "floor", {"prefactor": 2, "slope": -0.4, "ceiling": 0.9}, None),
        (lambda x: np.minimum(1 / x, 300 / x**2), "broken", {"slope_before": -1, "slope": -2, "break": 300}, "-2"),
        (lambda x: 2 * np.exp(-x / 5000), "exponential", {"prefactor": 2, "scale": 5000}, None),
        (lambda x: np.exp(-((x / 500) ** 0.5)), "exponential", {"scale": 500, "stretch": 0.5}, None),
    ],
)
def test_each_form_is_named_with_intervals_that_hold_its_parameters(law, name, truth, slope):
    found = explore(*measure(law))
    best, statuses = found.forms[0], {form.name: form.status for form in found.forms}
    assert (best.name, best.status, len(statuses)) == (name, "fits", 5)
    assert all(best.intervals[key][0] < value < best.intervals[key][1] for key, value in truth.items())
    assert statuses["power" if name in ("broken", "exponential") else "exponential"] == "excluded"
    assert (found.suggestion and found.suggestion.slope) == slope


def test_local_slopes_are_those_of_the_means_with_the_errors_of_the_trials():
    x, y = measure(lambda x: 1 / x, trials=100)
    slopes = explore(x, y).local_slopes
    assert [each.slope for each in slopes] == pytest.approx(np.diff(np.log2(y.reshape(100, -1).mean(0))), abs=1e-5)
    reach = 2.576 * 0.02 * np.sqrt(2 / 100) / np.log(2)
    assert [each.interval[1] - each.slope for each in slopes] == pytest.approx([reach] * 12, rel=0.2)


def test_a_curve_of_no_known_form_is_said_to_be_one():
    found = explore(*measure(lambda x: (2 + np.sin(2 * np.log(x))) / x))
    assert ({form.status for form in found.forms}, found.suggestion) == ({"excluded"}, None)
    assert found.reading.startswith("No form")


def test_a_form_that_has_too_few_sizes_to_be_tried_is_not_excluded():
    found = explore([1, 2, 4, 8], [1, 4, 16, 64])
    assert (found.forms[0].name, found.suggestion.slope) == ("power", "2")
    assert (found.forms[-1].status, found.forms[-1].parameters) == ("fits", {})


def test_the_calibration_counts_the_forms():
    rates = form_rates("broken", 24, 3, 0)
    assert (rates.named, rates.excluded, rates.others_excluded) == (1, 0, 1)


def test_a_simulators_claim_runs_on_fresh_seeds_and_is_never_overwritten(cli):
    Path("sim.py").write_text(SIMULATOR)
    options = ("--sizes", "16:4096", "--trials", 8, "--set", "a=3/4", "--set", "scale=2", "--workers", 1)
    Path("first look").mkdir()
    Path("first look/claim.toml").write_text("# edited")
    outcome = cli("explore", "sim.py:loss", "--y", "loss", *options, "--out", "first look", "--json")
    assert (outcome.code, outcome.json["forms"][0]["name"]) == (0, "power")
    assert "fresh seeds" in outcome.err
    assert Path("first look/claim.toml").read_text() == "# edited"
    assert "<svg" in Path("first look/explore.html").read_text()
    (claim,) = run_claims(load_claims(outcome.json["claim_file"])).claims
    assert (claim.status, claim.predicted, claim.parameters) == ("supported", -0.75, {"a": "3/4", "scale": "2"})
    seeds = Path("seeds.txt").read_text().split()
    assert len(set(seeds)) == len(seeds) == 2 * 9 * 8


def test_a_tables_claims_read_the_same_rows(cli, undrawn):
    laws = {'say "a"': lambda x: np.minimum(1 / x, 100 / x**2), "b": lambda x: x**-0.5 + 0.02}
    rows = [f"{name};{x:g};{y / 2};ok" for name, law in laws.items() for x, y in zip(*measure(law), strict=True)]
    Path("runs.csv").write_text("\n".join(["model;model size;half;state", *rows, "b;64;9;failed"]))
    options = ("--x", "model size", "--y", "loss", "--column", "loss=2*half", "--where", "state=ok", "--by", "model")
    outcome = cli("explore", "runs.csv", *options)
    files = [shlex.split(line)[-1] for line in outcome.out.splitlines() if line.startswith("claim")]
    claims = run_claims([claim for file in files for claim in load_claims(file)]).claims
    assert sorted((claim.predicted, claim.status) for claim in claims) == [(-2, "supported"), (-0.5, "supported")]
    assert all("fresh seeds" in tomllib.loads(Path(file).read_text())["claim"][0]["source"] for file in files)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sim.py:loss", "--sizes 16:65536"),
        ("sim.py --sizes 1:99", "does not name a function"),
        ("sim.py:los --sizes 1:99", "did you mean 'loss'"),
        ("sim.py:loss --sizes 99:1", "no rising range"),
        ("sim.py:loss --sizes 1,2,3", "from 4 to"),
        ("sim.py:loss --sizes 1:1e9:1e9", "to 1,000"),
        ("sim.py:loss --sizes 1:99 --trials 0", "above 0"),
        ("sim.py:loss --sizes 1:99 --set scales=1", "did you mean 'scale'"),
        ("sim.py:loss --sizes 1:99 --where n>1", "--where is for a table"),
        ("sim.py:loss --sizes 1:99 --trials 1 --workers 1", "loss, size: choose one with --y"),
        ("sim.py:broken --sizes 64:999 --workers 1", "at size 64"),
        ("runs.csv --x n", "--x and --y"),
        ("runs.csv --x n --y loss --trials 3", "--trials is for a simulator"),
        ("runs.csv --x n --y loss", "at 3 distinct sizes"),
    ],
)
def test_bad_input(cli, arguments, message):
    Path("sim.py").write_text(SIMULATOR)
    Path("runs.csv").write_text("n,loss\n1,1\n2,0.5\n4,0.25\n")
    outcome = cli("explore", *arguments.split())
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err.splitlines()[-1]
