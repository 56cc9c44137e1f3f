"""Each judgement can fail. The runs are made up, so that their truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from slopecheck.numerics.spectral import coordinates, identity
from slopecheck.numerics.spectral.data import examples
from slopecheck.numerics.spectral.parametrisation import Adam
from slopecheck.numerics.spectral.tasks import find_task
from slopecheck.numerics.spectral.training import Recipe
from slopecheck.verify import Settings, Sweep
from slopecheck.verify.builtin.spectral import (
    feature_learning,
    frozen_features,
    mup,
    position_falls,
    pretrained_reach,
    reach_grows,
)
from slopecheck.verify.builtin.spectral.contrasts import FORMS, Contrast
from slopecheck.verify.builtin.spectral.derived import derive_sections
from slopecheck.verify.builtin.spectral.identity import RATIO, judge_identity
from slopecheck.verify.builtin.spectral.protocol import EachFamily, Protocol, default_task
from slopecheck.verify.claims.conclusion import conclude
from slopecheck.verify.running.runner import Runner
from slopecheck.verify.running.sweep import Trials

RECIPE, FULL = Recipe(100, 1.0, late=2), Settings(profile="full")


@pytest.fixture(scope="module")
def protocol(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "a.txt"
    path.write_bytes(bytes(np.random.default_rng(0).integers(97, 123, 5000).tolist()))
    return Protocol(find_task("text", str(path)), RECIPE, 6, (8, 24, 72))


def made_up(sweep, path=None, **finals):
    """Curves that start at 1 and are a function of the width from then on, with 2% of noise.

    `chi_pos` sets both forms, and `path` is a further factor of them, by step.
    """
    sizes, steps = np.repeat(sweep.sizes, 6).astype(float), np.array(sweep.arguments["recipe"].checkpoints)
    rng = np.random.default_rng(list(sweep.name.encode()))
    position = finals.pop("chi_pos", np.ones_like)
    usual = {"loss": lambda w: 1 + 1 / w, "chi_net": np.ones_like, "same": position, "cross": position}
    outputs = {"parameters": sizes**2, "entropy": np.full(len(sizes), 3.0)}
    for name, final in (usual | finals).items():
        curve = np.ones((len(sizes), len(steps)))
        curve[:, 1:] = (final(sizes) if callable(final) else np.full(len(sizes), final))[:, None]
        if name in ("same", "cross"):
            name, curve = f"{name}-batch", curve * (path(np.maximum(steps, 1.0)) if path else 1)
        outputs[name] = curve * rng.lognormal(0, 0.002 if name == "loss" else 0.02, curve.shape)
    return Trials(sizes, np.arange(len(sizes)), outputs)


def judged(study, *each, **finals):
    """`each` has what differs from sweep to sweep."""
    pairs = zip(study.sweeps(), each or [{}] * len(study.sweeps()), strict=True)
    return study.judge({sweep.name: made_up(sweep, **finals | own) for sweep, own in pairs}, FULL)


@pytest.mark.parametrize(
    ("finals", "expected"),
    [
        ({"chi_pos": 0.01}, "supported"),
        ({"chi_pos": 0.1}, "inconclusive"),
        ({"chi_pos": 0.3}, "refuted"),
        ({"chi_pos": lambda w: np.where(w == 8, 0.3, 0.01)}, "refuted"),
        ({"chi_pos": lambda w: np.where(w == 8, 0.3, 0.01), "loss": lambda w: np.where(w == 8, 2.5, 1)}, "supported"),
        ({"chi_pos": 0.01, "loss": 3.5}, "inconclusive"),
    ],
)
def test_position_must_fall_tenfold_at_every_width_that_learns(protocol, finals, expected):
    assert judged(position_falls.fall_study(protocol, FULL), **finals).status == expected


def test_the_fall_is_a_mean_of_logarithms(protocol):
    found = judged(position_falls.fall_study(protocol, FULL), chi_pos=lambda w: np.resize([0.1, 0.01, 0.001], len(w)))
    assert found.estimate == pytest.approx(2, abs=0.02)


def test_a_run_that_is_still_learning_refutes_no_fall(protocol):
    study = position_falls.fall_study(protocol, FULL)
    (sweep,) = study.sweeps()
    trials = made_up(sweep, chi_pos=0.3)
    trials["loss"][:, : -RECIPE.late] += 0.5
    found = study.judge({sweep.name: trials}, FULL)
    assert (found.status, "still falling" in found.reason) == ("inconclusive", True)


@pytest.mark.parametrize("forms", [{"same": 0.3, "cross": 0.01}, {"same": 0.01, "cross": 0.3}])
def test_forms_that_disagree_give_no_verdict_and_say_so(protocol, forms):
    found = judged(position_falls.fall_study(protocol, FULL), **forms)
    assert found.status == "inconclusive"
    assert "two forms of χ_pos disagree" in found.reason
    assert [link.name for link in found.links[:2]] == ["width 72, same-batch", "width 72, cross-batch"]


def test_several_families_show_their_verdicts_and_no_number(protocol):
    study = position_falls.fall_study(protocol, FULL)
    other = position_falls.fall_study(replace(protocol, task=default_task("classes")), FULL)
    found = judged(EachFamily({"text": study, "ViT": other}), {"chi_pos": 0.01}, {"chi_pos": 0.3})
    assert (found.status, found.estimate, found.interval) == ("refuted", None, None)
    assert found.quantity == "text: supported; ViT: refuted"
    assert judged(EachFamily({"text": study}), chi_pos=0.01).estimate == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize(
    ("finals", "expected"),
    [
        ({"chi_pos": np.reciprocal}, "supported"),
        ({"chi_pos": lambda w: np.where(w == 24, 0.01, 1 / w)}, "supported"),
        ({"chi_pos": lambda w: np.resize([-0.1, 1, 1, 1, 1, 1], len(w)) / w}, "supported"),
        ({"chi_pos": lambda w: 1 / w - 0.02}, "inconclusive"),
        ({"chi_pos": 1}, "inconclusive"),
        ({"chi_pos": np.sqrt}, "refuted"),
        ({"same": np.sqrt, "cross": np.reciprocal}, "inconclusive"),
        ({"chi_pos": np.sqrt, "loss": lambda w: 1 + w / 1000}, "inconclusive"),
        ({"chi_pos": np.reciprocal, "loss": 1}, "inconclusive"),
        ({"chi_pos": lambda w: np.where(w == 8, 1e-4, 1 / w), "loss": lambda w: 1 + 100 / w**2}, "supported"),
        ({"chi_pos": np.reciprocal, "loss": lambda w: np.where(w == 72, 1, 2.9)}, "inconclusive"),
    ],
)
def test_reach_is_a_trend_among_the_widths_that_learn(protocol, finals, expected):
    assert judged(reach_grows.reach_study(protocol, FULL), **finals).status == expected


@pytest.mark.parametrize(
    ("trained", "probe", "expected"),
    [
        ({"chi_net": 5, "chi_pos": 0.01}, {"chi_pos": 0.1}, "supported"),
        ({"chi_net": 5, "chi_pos": 0.01}, {"chi_pos": 1e-4}, "supported"),  # the two kernels are not compared
        ({"chi_net": 0.5, "chi_pos": 0.01}, {}, "refuted"),
        ({"chi_net": 5, "chi_pos": 0.01}, {"chi_net": 2}, "refuted"),
        ({"chi_net": 1, "chi_pos": 0.01}, {}, "inconclusive"),
        ({"chi_net": 1.3, "chi_pos": 0.001}, {}, "inconclusive"),
        ({"chi_net": 5, "chi_pos": 2}, {}, "inconclusive"),
    ],
)
def test_feature_learning_needs_growth_that_offsets_a_fall(protocol, trained, probe, expected):
    assert judged(feature_learning.feature_study(protocol, FULL), trained, probe).status == expected


@pytest.mark.parametrize(
    ("pretrained", "random", "expected", "words"),
    [
        ({}, {}, "supported", ""),
        ({"chi_pos": 0.5}, {}, "refuted", "does not lie above 0"),
        ({"chi_pos": 1e-5}, {"path": np.reciprocal}, "refuted", "levels off"),
        ({"chi_pos": 1e-3}, {"cross": 0.01}, "inconclusive", "noise floor"),
        ({"chi_pos": 1e-3}, {"path": lambda step: np.where(step > 85, 0.1, 1)}, "inconclusive", "noise floor"),
        ({"chi_pos": 0.5, "loss": 0.01}, {}, "inconclusive", "hard task"),
        ({"loss": 2.1}, {}, "inconclusive", "pretraining helps"),
    ],
)
def test_frozen_features_need_an_order_and_a_plateau_above_the_noise(protocol, pretrained, random, expected, words):
    each = {"chi_pos": 0.01, "loss": 1.0} | pretrained, {"chi_pos": 0.1, "loss": 2.0} | random
    found = judged(frozen_features.probe_study(protocol, FULL), *each)
    assert (found.status, words in found.reason) == (expected, True)


@pytest.mark.parametrize(
    ("trained", "random", "loss", "expected"),
    [
        (0.3, 0.9, 0.9, "supported"),
        (0.3, 0.3, 0.9, "inconclusive"),
        (0.3, 0.1, 0.9, "refuted"),
        (1.5, 3.0, 0.9, "refuted"),
        (0.3, 0.1, 1.1, "inconclusive"),
    ],
)
def test_a_ladder_must_fall_by_more_than_its_random_copies(trained, random, loss, expected):
    """The batches differ far more than the models do, so only a paired test sees anything."""
    rng = np.random.default_rng(0)
    batches, ends = rng.lognormal(0, 2, (8, 1)), {"loss": loss, "random loss": 1}
    ends |= dict.fromkeys(FORMS, trained) | {f"random {form}": random for form in FORMS}
    outputs = {name: batches * [1, end] * rng.lognormal(0, 0.02, (8, 2)) for name, end in ends.items()}
    outputs["loss"] = rng.normal(5, 1, (8, 1)) * [1, loss]
    trials = Trials(np.ones(8), np.arange(8), outputs | {"parameters": np.tile([1e6, 1e7], (8, 1))})
    found = conclude(pretrained_reach.judge_ladder(trials, pretrained_reach.PYTHIA[:2], ""))
    assert found.status == expected
    assert "not the paper's experiment" in found.notes[0]


def test_a_contrast_has_welchs_interval():
    first, second = np.random.default_rng(0).normal(size=(2, 7)) * [[1], [5]]
    found = Contrast.of(first, second[:4], weights=(1, -1))
    expected = stats.ttest_ind(first, second[:4], equal_var=False).confidence_interval(0.99)
    assert (found.low, found.high) == pytest.approx(tuple(expected))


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
    monkeypatch.setattr(coordinates, "Adam", lambda network, ratio: Adam(network, 1))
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
