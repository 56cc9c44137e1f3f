"""Each judgement can fail. The runs are made up, so that their truth is known."""

import numpy as np
import pytest

from slopecheck.numerics.spectral import coordinates, identity
from slopecheck.numerics.spectral.data import examples
from slopecheck.numerics.spectral.parametrisation import build_optimiser
from slopecheck.numerics.spectral.tasks import find_task
from slopecheck.numerics.spectral.training import Recipe
from slopecheck.verify import Settings, Sweep
from slopecheck.verify.builtin.spectral import feature_learning, mup, position_falls, reach_grows
from slopecheck.verify.builtin.spectral.derived import derive_sections
from slopecheck.verify.builtin.spectral.identity import RATIO, judge_identity
from slopecheck.verify.builtin.spectral.protocol import Protocol
from slopecheck.verify.running.runner import Runner
from slopecheck.verify.running.sweep import Trials

RECIPE, FULL = Recipe(100, 1.0, late=2), Settings(profile="full")


@pytest.fixture(scope="module")
def protocol(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "a.txt"
    path.write_bytes(bytes(np.random.default_rng(0).integers(97, 123, 5000).tolist()))
    return Protocol(find_task("text", str(path)), RECIPE, 6, (8, 24, 72))


def made_up(sweep, **finals):
    """Curves that start at 1 and end at a function of the width, with 2% of noise."""
    sizes = np.repeat(sweep.sizes, 6).astype(float)
    rng = np.random.default_rng(len(sweep.name))
    outputs = {"parameters": sizes**2}
    for name, final in ({"loss": lambda w: 1 / w, "chi_net": np.ones_like} | finals).items():
        curve = np.ones((len(sizes), len(RECIPE.checkpoints)))
        curve[:, -2:] = final(sizes)[:, None]
        outputs[name] = curve * rng.lognormal(0, 0.02, curve.shape)
    return Trials(sizes, np.arange(len(sizes)), outputs)


def status(study, **finals):
    return study.judge({sweep.name: made_up(sweep, **finals) for sweep in study.sweeps()}, FULL).status


@pytest.mark.parametrize(
    ("final", "expected"),
    [
        (lambda w: 0.01 + 0 * w, "supported"),
        (lambda w: 0.1 + 0 * w, "inconclusive"),
        (lambda w: 0.3 + 0 * w, "refuted"),
        (lambda w: np.where(w == 8, 0.3, 0.01), "refuted"),
    ],
)
def test_position_must_fall_tenfold_at_every_width(protocol, final, expected):
    assert status(position_falls.fall_study(protocol, FULL), chi_pos=final) == expected


@pytest.mark.parametrize(
    ("finals", "expected"),
    [
        ({"chi_pos": lambda w: 1 / w}, "supported"),
        ({"chi_pos": lambda w: 1 / w - 0.02}, "supported"),
        ({"chi_pos": np.ones_like}, "inconclusive"),
        ({"chi_pos": np.sqrt}, "refuted"),
        ({"chi_pos": lambda w: np.where(w == 24, 0.01, 1 / w)}, "refuted"),
        ({"chi_pos": np.sqrt, "loss": np.sqrt}, "inconclusive"),
        ({"chi_pos": lambda w: 1 / w, "loss": np.ones_like}, "inconclusive"),
    ],
)
def test_reach_needs_the_order_of_every_width_and_a_loss_that_scales(protocol, finals, expected):
    assert status(reach_grows.reach_study(protocol, FULL), **finals) == expected


@pytest.mark.parametrize(
    ("trained", "pretrained", "expected"),
    [
        ((5, 0.01), (1, 0.1), "supported"),
        ((0.5, 0.01), (1, 0.1), "refuted"),
        ((5, 0.01), (2, 0.1), "refuted"),
        ((5, 0.01), (1, 0.001), "refuted"),
        ((1, 0.01), (1, 0.1), "inconclusive"),
    ],
)
def test_feature_learning_needs_growth_fixed_probes_and_their_stall(protocol, trained, pretrained, expected):
    study = feature_learning.feature_study(protocol, FULL)
    data = {
        sweep.name: made_up(sweep, chi_net=lambda w, y=net: y + 0 * w, chi_pos=lambda w, y=position: y + 0 * w)
        for sweep, (net, position) in zip(study.sweeps(), (trained, (1, 0.1), pretrained), strict=True)
    }
    assert study.judge(data, FULL).status == expected


def test_the_coordinate_check_passes_mup_and_catches_a_wrong_rate(protocol, monkeypatch):
    monkeypatch.setitem(examples.BATCH, "text", 2)
    monkeypatch.setattr(mup, "CHECK_WIDTHS", (16, 24, 40, 64, 96))
    study = mup.mup_study(protocol, FULL)
    runs, checks = study.sweeps()[:2], study.sweeps()[2:]
    data = {check.name: Runner().run(check, 1000) for check in checks}

    def verdicts():
        orders = ({each.name: made_up(each, chi_pos=final) for each in runs} for final in (np.reciprocal, np.sqrt))
        return [study.judge(data | order, FULL).status for order in orders]

    assert verdicts() == ["supported", "refuted"]
    monkeypatch.setattr(coordinates, "build_optimiser", lambda network, rate, ratio: build_optimiser(network, rate, 1))
    data[checks[0].name] = Runner().run(checks[0], 1000)
    assert verdicts() == ["inconclusive", "inconclusive"]


@pytest.mark.parametrize("output", ["rate", "chi_loss", "chi_net", "chi_pos_by_ratio", "chi_pos_by_modes"])
def test_the_identity_fails_if_any_one_number_is_slightly_off(output):
    trials = Runner().run(Sweep(identity.decomposition, [4], 1, {"architecture": "MLP"}), 1000)
    assert {link.status for link in judge_identity({"MLP": trials}, {RATIO: 1}).links} == {"holds"}
    off = Trials(trials.sizes, trials.seeds, {**trials.outputs, output: trials[output] * (1 + 1e-5)})
    assert "fails" in {link.status for link in judge_identity({"MLP": off}, {RATIO: 1}).links}


def test_derived_results_are_those_that_hold_at_the_parameters():
    from slopecheck.theory.sparse.model import alpha1, alpha2

    def results(first, second):
        return {r.name: str(r.value) for s in derive_sections({alpha1: first, alpha2: second}) for r in s.results}

    sparse = results(1, 1)
    names = ("loss", "position", "rank", "median_eigenvalue", "smallest_eigenvalue")
    assert [sparse[f"{name}_exponent"] for name in names] == ["3/4", "1", "1/2", "2", "3"]
    assert "rank_exponent" not in results(0, 1)
