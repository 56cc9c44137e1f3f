"""Claim files as users write them, rightly and wrongly."""

import contextlib
import pickle
import shutil
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slopecheck.verify import InputError, Settings, load_claims, run_claims

FORMAT_1 = Path(__file__).with_name("format-1.toml")
STEP = '[[step]]\nid = "s"\nleft = "1"\nright = "1"\n'
DATA = '[[claim]]\nid = "c"\ndata = "runs.csv"\nx = "D"\ny = "loss"\n'
EXPERIMENT = '[[claim]]\nid = "c"\nexperiment = "sim.py:loss"\nx = "D"\nsizes = [16, 64, 256, 1e3, "2^12"]\n'
SIMULATION = """
import random
def loss(D, seed, α, scale=1):
    return scale * D**-α * random.Random(seed).gauss(1, 0.01)
"""
PYTHON_HEAD = "import sympy as sp\nfrom slopecheck.verify import *\nD, a = sp.symbols('D a', positive=True)\n"


@pytest.fixture
def folder(tmp_path):
    """Not the working folder, so that paths are seen to be relative to the claim file."""
    folder = tmp_path / "theory"
    folder.mkdir()
    sizes = np.repeat(2 ** np.arange(4, 20), 5)
    losses = 2 * sizes ** (-1 / 3) * np.random.default_rng(0).normal(1, 0.003, len(sizes))
    (folder / "runs.csv").write_text("D,loss\n" + "".join(f"{x},{y}\n" for x, y in zip(sizes, losses, strict=True)))
    (folder / "sim.py").write_text(SIMULATION)
    return folder


def run(folder, text, name="theory.toml", **parameters):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return {claim.id: claim for claim in run_claims(load_claims(folder / name), parameters).claims}


def test_format_1_gives_one_entry_a_step_or_claim(cli, folder):
    outcome = cli("verify", shutil.copy(FORMAT_1, folder), "--json", "--workers", "1")
    step, claim = outcome.json["claims"]
    assert (outcome.code, step["id"], step["status"], claim["id"]) == (0, "unseen-mass", "supported", "measured")
    assert step["reason"].startswith("Holds at the points tried")
    assert (claim["status"], claim["predicted"]) == ("supported", pytest.approx(-1 / 3))
    assert run(folder, FORMAT_1.read_text(), alpha=2)["measured"].status == "refuted"


def test_the_first_wrong_step_is_named_with_its_values(cli, folder):
    steps = {
        "right": ("gamma(a + 1)", "a * gamma(a)", "supported"),
        "known-wrong": ("a", "2*a", "refuted"),
        "near-an-end": ("sqrt((3 - a)^2)", "3 - a", "supported"),
        "sign": ("(1 - a)^2", "1 + 2*a + a^2", "supported"),
    }
    text = "[parameters]\na = { value = 1, range = [0.5, 3.001] }\n" + "".join(
        f'[[step]]\nid = "{name}"\nleft = "{left}"\nright = "{right}"\nexpected = "{expected}"\n'
        for name, (left, right, expected) in steps.items()
    )
    found = run(folder, text)
    assert found["right"].reason.startswith("Proved symbolically")
    assert [link.status for link in found["right"].links] == ["holds", "holds"]
    assert "first wrong" not in found["known-wrong"].reason
    assert found["sign"].reason.startswith("Also wrong, as is “near-an-end” before it. At a = 1, the left side is 0 ")
    outcome = cli("verify", folder / "theory.toml")
    assert outcome.code == 1
    said = "The first wrong step is “near-an-end”. At a = 3.001, the left side is 0.001 and the right side is -0.001."
    assert said in " ".join(outcome.out.split())
    assert found["near-an-end"].reason.startswith(said)
    assert (found["near-an-end"].estimate, found["near-an-end"].predicted) == (0.001, -0.001)


@pytest.mark.parametrize(
    ("parameters", "keys", "status"),
    [
        ("n = [1, 30]", 'left = "sum(j, j, 1, n)"\nright = "n*(n+1)/2"', "supported"),
        ("n = { range = [1, 9], integer = true }", 'left = "(-1)^(2*n)"\nright = 1', "supported"),
        ('"λ" = [0, "pi"]', 'left = "abs(sin(lambda))"\nright = "sin(λ)"', "supported"),
        ("M = inf", 'left = "sum(2^-j, j, 1, M)"\nright = 1', "supported"),
        ("M = 9", 'left = "sum(2^-j, j, 1, M)"\nright = 1', "refuted"),
        ("a = [-inf, inf]", 'left = "abs(a)"\nright = "a"\nassume = "a >= 0"', "supported"),
        ("a = [-2, -1]", 'left = "log(a)"\nright = "log(a)"', "inconclusive"),
        ("a = [0, 1]", 'left = "a"\nright = "a"\nassume = "a > 2"', "inconclusive"),
        ("", 'left = "EulerGamma"\nright = 0.5772', "refuted"),
        ("", 'left = "EulerGamma"\nright = 0.5772\ntolerance = 1e-4', "supported"),
        ("", 'left = "2 + sin(n)"\nrelation = "~"\nright = 2\nas = "n → ∞"', "refuted"),
        ("", 'left = "exp(n)"\nrelation = "~"\nright = "n"\nas = "n -> oo"', "refuted"),
        ("", 'left = "sum(1/j, j, 1, oo)"\nright = 1', "refuted"),
    ],
)
def test_a_steps_keys(folder, parameters, keys, status):
    assert run(folder, f'[parameters]\n{parameters}\n[[step]]\nid = "s"\n{keys}')["s"].status == status


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (DATA + 'slope = "-alpha"\nprefactor = 2\nrivals = ["-2*alpha"]', "supported"),
        (DATA + 'slope = "-alpha"\nprefactor = 1', "refuted"),
        (DATA + 'slope = "-alpha"\nrivals = { close = "-1.01*alpha" }', "inconclusive"),
        (DATA + "slope = -0.4\ntolerance = 0.1\nabsolute = true", "supported"),
        (DATA + 'slope = -1\nassume = "alpha > 1"', "out-of-domain"),
        (EXPERIMENT + 'slope = "-alpha"\nexact = "D^-alpha"\nprefactor = 1', "supported"),
        (EXPERIMENT + 'slope = "-alpha"\nexact = "2*D^-alpha"\nprefactor = 1\narguments = { scale = 2 }', "refuted"),
        (EXPERIMENT + 'prediction = "D^(-2*alpha)"\ncorrection = "none"', "refuted"),
        (
            EXPERIMENT.replace("sim.py:loss", "sparse.seen-count")
            + 'arguments = { alpha1 = "3*alpha" }\nprediction = "sqrt(pi*D)"\nexact = "sum(1 - (1 - j^-2)^D, j, 1, oo)"'
            + "\ntrials = 200",
            "supported",
        ),
        *(
            (
                f'[[claim]]\nid = "c"\ndata = "runs.csv"\nlaw = "loss = A/D^b"\nparameter = "b"\nprediction = "{b}"',
                status,
            )
            for b, status in [("alpha", "supported"), ("2*alpha", "refuted")]
        ),
    ],
)
def test_a_claims_keys(folder, text, status):
    assert run(folder, '[parameters]\nalpha = "1/3"\n' + text)["c"].status == status


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no .*step"),
        ("format = 2", "upgrade slopecheck"),
        ("[[steps]]", "did you mean 'step'"),
        (STEP + "relaton = '~'", "step 's': unknown key 'relaton': did you mean 'relation'"),
        (STEP + "relation = '~'", "needs a limit"),
        (STEP + "relation = '<<'", "'=', '~', '<'"),
        (STEP + "as = 'n -> oo'", "identity has no limit"),
        (STEP + "relation = '~'\nas = 'n'", "not a limit"),
        (STEP + "relation = '~'\nas = 'n -> oo'", "neither side depends on n"),
        (STEP + "assume = '1'", "not an inequality"),
        (STEP + STEP, "two entries have the id 's'"),
        ("[[step]]\nleft = 1\nright = 1", "step 1: the key 'id' is missing"),
        ("[parameters]\nalpha = 1\n" + STEP.replace('"1"', '"alhpa"'), "step 's': left, .*did you mean 'alpha'"),
        ("[parameters]\nα = 1", "put the key in quotes"),
        ("[parameters]\na = 1/2", "line 2.*need quotes"),
        ("[parameters]\na = [2, 1]\n" + STEP, "lower end first"),
        ("[parameters]\na = nan\n" + STEP, "parameter 'a'"),
        ("[parameters]\na = { value = 3, range = [0, 1] }\n" + STEP, "outside its range"),
        ("[parameters]\na = { vaule = 3 }\n" + STEP, "did you mean 'value'"),
        ("[parameters]\na = '9^9^9^9'\n" + STEP, "parameter 'a'"),
        ("[parameters]\na = 9\n" + DATA + "slope = 'a^a^a^a'", "too large"),
        ("[parameters]\na = [0, 1]\n" + DATA + "slope = 'a'", "no value"),
        (DATA.replace("runs", "lost") + "slope = 1", "claim 'c': .*lost.csv"),
        (DATA.replace("loss", "los") + "slope = 1", "did you mean 'loss'"),
        (DATA + "slope = 1\ntolerance = '5%'", "tolerance is '5%'"),
        (EXPERIMENT, "predicts nothing"),
        (EXPERIMENT + "slope = 1", "missing a required argument: 'α'"),
        (EXPERIMENT.replace(":loss", ":los") + "slope = 1", "did you mean 'loss'"),
        (EXPERIMENT.replace("sim.py:loss", "sparse.unseen") + "slope = 1", "did you mean 'sparse.unseen-loss'"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("a." * 5000 + "a = 1", "dots"),
        ("#" * 2**21, "over the limit"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_mistake_in_toml_is_one_line_with_its_place(folder, text, message):
    with pytest.raises(InputError, match=message) as caught:
        run(folder, text)
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_from_windows_are_read(folder, encoding):
    text = STEP.replace('"s"', '"é"').replace("\n", "\r\n")
    assert run(folder, text.encode(encoding))["é"].status == "supported"


@given(st.data())
def test_any_value_under_any_key_loads_or_is_refused(tmp_path_factory, data):
    lines = (FORMAT_1.read_text().partition("[[claim]]")[0] + EXPERIMENT + "slope = -1\ntrials = 2\n").splitlines()
    index = data.draw(st.sampled_from([index for index, line in enumerate(lines) if " = " in line]))
    values = ["0", "-1", "nan", "inf", "true", "''", "'x'", "[]", "[[1]]", "{}", "{a = 1}", "2020-01-01", "['inf', -1]"]
    lines[index] = f"{lines[index].partition(' = ')[0]} = {data.draw(st.sampled_from(values))}"
    path = tmp_path_factory.mktemp("fuzz") / "theory.toml"
    path.with_name("sim.py").write_text(SIMULATION)
    path.write_text("\n".join(lines))
    with contextlib.suppress(InputError):
        assert len(load_claims(path)) == 2


SWEEP = "Sweep(lambda D, seed: 1 / D, [1, 2, 4])"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = (", r"mine.py, line 4: SyntaxError"),
        ("def f():\n    return 1/0\nf()", r"mine.py, line 5: ZeroDivisionError"),
        ("import missing_module", r"line 4: ModuleNotFoundError"),
        ("raise SystemExit(0)", r"line 4: .*__main__"),
        ("x = 1", "defines no claim"),
        ("c = Claim('c', PowerLaw(1/D, print))", "line 4: .*not a Sweep"),
        ("c = Claim('c', lambda settings: settings.nothing)", "line 4: AttributeError"),
        ("c = Claim('c', lambda settings: None)", "returned None"),
        ("c = Claim('c', lambda D, seed: 1)", "make it a PowerLaw"),
        ("c = Claim('c', Study([], lambda data, predicted: data['x']))", "line 4: KeyError"),
        ("c = Claim('c', PowerLaw(1/D, Sweep(lambda D: 1, [1, 2])))", "a size and a seed"),
        (f"c = Claim('c', PowerLaw(D**-a, {SWEEP}))", "list all but the size"),
        (f"c = Claim('c', PowerLaw(1/D, {SWEEP}, rivals={{'r': -2}}))", "whole law"),
        (f"c = Claim('c', PowerLaw(1/D, {SWEEP}, exact=a/D))", "unknown parameter 'a'"),
    ],
)
def test_a_mistake_in_python_is_one_line_with_its_place(folder, text, message):
    with pytest.raises(InputError, match=message) as caught:
        run(folder, PYTHON_HEAD + text, "mine.py")
    assert str(caught.value).isprintable()


def test_two_folders_keep_their_own_neighbours_and_pickle_by_value(tmp_path):
    experiments, path_before = [], list(sys.path)
    for value in (1, 2):
        (folder := tmp_path / str(value)).mkdir()
        (folder / "own_model.py").write_text(f"def size(): return {value}")
        claim = "c = Claim('c', PowerLaw(1/D, Sweep(lambda D, seed: own_model.size(), [1, 2])))"
        (folder / "mine.py").write_text(f"{PYTHON_HEAD}import own_model\n{claim}")
        experiments.append(load_claims(folder / "mine.py")[0].plan(Settings()).sweeps()[0].experiment)
        shutil.rmtree(folder)
    assert [pickle.loads(cloudpickle.dumps(experiment))(1, 0) for experiment in experiments] == [1, 2]
    assert sys.path == path_before
