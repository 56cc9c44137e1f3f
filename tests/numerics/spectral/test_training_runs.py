from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch

from slopecheck.numerics import lnp_accumulated
from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.spectral import training
from slopecheck.numerics.spectral.data.examples import Examples
from slopecheck.numerics.spectral.networks import seeded, token_loss
from slopecheck.numerics.spectral.parametrisation import BETAS, EPSILON, Adam, build_network
from slopecheck.numerics.spectral.tasks import find_task, load
from slopecheck.numerics.spectral.training import Recipe, loss_gradient, measure, train, training_run

RECIPE = Recipe(steps=6, learning_rate=0.1, late=1, early_pieces=2)


@pytest.fixture(autouse=True)
def small_measurements(monkeypatch):
    for name, value in {"BATCHES_A_PIECE": 1, "LATE_PIECES": 2, "WARM_UP": 1}.items():
        monkeypatch.setattr(training, name, value)


@pytest.fixture
def text_task(tmp_path):
    (tmp_path / "a.txt").write_text("abcdefg" * 1000)
    return find_task("text", str(tmp_path / "a.txt"))


@pytest.fixture
def archive(tmp_path):
    labels = np.arange(64) % 2
    ramp = np.arange(16)[None, :, None, None] * 17 * labels[:, None, None, None] + np.zeros((64, 16, 16, 3))
    np.savez(tmp_path / "a.npz", X=ramp.astype(np.uint8), Y=labels)
    return str(tmp_path / "a.npz")


def test_each_family_pairs_inputs_with_their_targets(text_task, archive):
    rng = np.random.default_rng(0)
    inputs, targets = load(text_task).draw(rng)
    assert torch.equal((inputs - ord("a") + 1) % 7, targets - ord("a"))
    inputs, targets = load(find_task("pixels", archive)).draw(rng, batches=3)
    assert inputs.shape == (24, 63)
    assert torch.equal(inputs[:, 1:], targets[:, :-1])
    assert inputs[targets[:, -1] > 0][0, ::8].tolist() == [0, 2, 4, 6, 9, 11, 13, 15]
    inputs, targets = load(find_task("classes", archive)).draw(rng)
    assert torch.equal(inputs[:, 0, -1, 0] > 0, targets == 1)


def test_the_digest_follows_the_content(text_task, tmp_path):
    (tmp_path / "b.txt").write_text("abcdefg" * 1000)
    assert find_task("text", str(tmp_path / "b.txt")).digest == text_task.digest
    (tmp_path / "a.txt").write_text("abcdefh" * 1000)
    assert find_task("text", text_task.path).digest != text_task.digest
    with pytest.raises(ExperimentError, match="not what it was"):
        load(text_task)


@pytest.fixture(params=["Llama", "Llama in muP", "frozen Llama", "ViT", "ViT in muP", "frozen ViT", "linear head"])
def problem(request):
    """A network in float64 with no weight at its special starting value, its examples, and muP's ratio."""
    ratio = 3 if "muP" in request.param else 1
    with seeded(1):
        if "Llama" in request.param:
            examples = Examples("pixels", torch.randint(5, (50, 7)), 5)
        else:
            shape = (3, 8, 8) if "ViT" in request.param else (6,)
            examples = Examples("classes", torch.randn(50, *shape).double(), 4, torch.randint(4, (50,)))
        is_head = request.param == "linear head"
        network = torch.nn.Linear(6, 4, bias=False) if is_head else build_network(examples, 12, 12 // ratio, 0)
        for weight in network.double().parameters():
            weight.data += torch.randn_like(weight) / 10
    if "frozen" in request.param:
        network.backbone.requires_grad_(False)
    return network, examples, ratio


def test_the_written_out_gradient_is_autograds(problem):
    network, examples, _ = problem
    inputs, targets = examples.draw(np.random.default_rng(5))
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    expected = torch.nn.utils.parameters_to_vector(torch.autograd.grad(token_loss(network(inputs), targets), weights))
    torch.testing.assert_close(loss_gradient(network, inputs, targets, weights), expected, rtol=1e-9, atol=1e-13)


def test_a_measurement_is_the_probes(problem):
    network, examples, _ = problem
    pieces = [examples.draw(np.random.default_rng(seed)) for seed in range(3)]
    m = lnp_accumulated(network, token_loss, pieces, probes=1, seed=7, cross=True, normalise=True)
    expected = {"loss": m.loss, "chi_net": m.chi_net, "same-batch": m.chi_pos_same_batch, "cross-batch": m.chi_pos}
    assert measure(network, pieces, 7) == pytest.approx(expected, rel=1e-9, abs=0)


def test_training_is_torchs_adam_under_the_schedule(problem):
    network, examples, ratio = problem
    twin, rng = deepcopy(network), np.random.default_rng(4).spawn(2)[0]
    groups = [
        {"params": [weight], "lr": RECIPE.learning_rate / (ratio if "blocks" in name and weight.ndim == 2 else 1)}
        for name, weight in twin.named_parameters()
    ]
    optimiser = torch.optim.Adam(groups, betas=BETAS, eps=EPSILON)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, RECIPE.rate_factor)
    for inputs, targets in (examples.draw(rng) for _ in range(RECIPE.steps)):
        optimiser.zero_grad()
        token_loss(twin(inputs), targets).backward()
        optimiser.step()
        schedule.step()
    train(network, examples, RECIPE, ratio, 4, [], "cpu")
    torch.testing.assert_close(network.state_dict(), twin.state_dict(), rtol=1e-7, atol=1e-9)


def test_measuring_does_not_change_the_run(text_task):
    networks = [build_network(load(text_task), 8, 8, 0) for _ in range(2)]
    for network, checkpoints in zip(networks, ([], [0, 3]), strict=True):
        train(network, load(text_task), RECIPE, 1, 0, checkpoints, "cpu")
    assert all(map(torch.equal, networks[0].parameters(), networks[1].parameters()))


def test_a_probe_keeps_its_kernel_and_pretraining_changes_it(text_task):
    full, random, pretrained = (
        training_run(8, 0, task=text_task, recipe=replace(RECIPE, backbone=backbone))
        for backbone in ("trained", "random", "pretrained")
    )
    assert len(full["same-batch"]) == len(full["cross-batch"]) == len(RECIPE.checkpoints)
    assert full["entropy"] == pytest.approx(np.log(7), rel=1e-2)
    assert max(full["loss"][-1], random["loss"][-1]) < random["loss"][0] == full["loss"][0]
    assert random["chi_net"] == pytest.approx([256 * 8] * len(random["loss"]), rel=0.15)  # outputs × ‖features‖²
    assert pretrained["chi_net"][-1] == pytest.approx(pretrained["chi_net"][0], rel=0.15)
    assert pretrained["loss"][0] != random["loss"][0]


@pytest.mark.parametrize(("steps", "late"), [(300, 3), (800, 6)])
@pytest.mark.parametrize("backbone", ["trained", "random"])
def test_late_measurements_are_all_at_the_last_rate(steps, late, backbone):
    recipe = Recipe(steps, 1.0, late, backbone=backbone)
    assert backbone == "trained" or {recipe.rate_factor(step - 1) for step in recipe.plateau} == {1}
    assert recipe.checkpoints[-1] == steps
    assert [recipe.rate_factor(step) for step in recipe.checkpoints[-late:]] == pytest.approx([0.1] * late)


def test_mup_scales_the_head_the_attention_and_the_hidden_rates(text_task):
    base, wide = (build_network(load(text_task), width, 16, 0) for width in (16, 64))
    assert (base.output_multiplier, wide.output_multiplier) == (1, 1 / 4)
    assert [net.head.weight.std().item() for net in (base, wide)] == pytest.approx([1 / 4, 1 / 4], rel=0.05)
    assert [net.backbone.blocks[0].attention.scale for net in (base, wide)] == pytest.approx([8**-0.5, 8**-0.5 / 4])
    before, optimiser = deepcopy(wide.state_dict()), Adam(wide, 4)
    optimiser.step(torch.ones(sum(weight.numel() for weight in optimiser.weights)), 1.0)
    slow = {name.split(".")[-2] for name, p in wide.named_parameters() if torch.allclose(before[name] - p, p**0 / 4)}
    assert slow == {"query_key_value", "output", "gate", "up", "down"}
