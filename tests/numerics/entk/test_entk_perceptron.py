import pytest
import torch
from torch import nn
from torch.nn import functional

from slopecheck.numerics import ExperimentError, Tracker
from slopecheck.numerics.general.entk import tracker
from slopecheck.numerics.general.entk.perceptron import ACTIVATIONS, probe_perceptron


def frozen(layer, name):
    getattr(layer, name).requires_grad_(False)
    return layer


def is_activation(name):
    return name.lower() in map(str.lower, ACTIVATIONS)


PERCEPTRONS = {
    "one layer": lambda: [nn.Linear(4, 3)],
    "each activation": lambda: [nn.Linear(4, 3), *(getattr(nn, name)() for name in dir(nn) if is_activation(name))],
    "in place, no bias": lambda: [nn.Linear(4, 5, bias=False), nn.ReLU(inplace=True), nn.Linear(5, 3), nn.Sigmoid()],
    "frozen start": lambda: [nn.Linear(4, 5).requires_grad_(False), nn.GELU(), nn.Linear(5, 3)],
}
OTHERS = {
    "a layer twice": lambda: [layer := nn.Linear(4, 4), nn.Tanh(), layer],
    "frozen weight": lambda: [nn.Linear(4, 5), frozen(nn.Linear(5, 3), "weight")],
    "frozen bias": lambda: [nn.Linear(4, 5), frozen(nn.Linear(5, 3), "bias")],
    "mixes samples": lambda: [nn.Linear(4, 5), nn.Softmax(0), nn.Linear(5, 3)],
    "learnt activation": lambda: [nn.Linear(4, 5), nn.PReLU(), nn.Linear(5, 3)],
    "its own log-softmax": lambda: [nn.Linear(4, 3), nn.LogSoftmax(1)],
    "running statistics": lambda: [nn.Linear(4, 3), nn.BatchNorm1d(3)],
}
LABELS = torch.tensor([0, 1, 2, 2, 1, 0])
PLAIN_LOSSES = {
    "cross-entropy": lambda f: functional.cross_entropy(f, LABELS),
    "summed, weighted": lambda f: functional.cross_entropy(f, LABELS, f.new_tensor(range(f.size(1))), reduction="sum"),
    "squared error": lambda f: functional.mse_loss(f, torch.ones_like(f)),
}
OTHER_LOSSES = {
    "padding": lambda f: functional.cross_entropy(f, LABELS, ignore_index=1),
    "over the samples": lambda f: functional.nll_loss(f.log_softmax(0), LABELS),
    "of the outputs themselves": lambda f: functional.nll_loss(f, LABELS),
    "a target with a gradient": lambda f: functional.mse_loss(f, f.flip(0)),
    "smoothed": lambda f: functional.cross_entropy(f, LABELS, label_smoothing=0.1),
}


def recognised(monkeypatch, layers, loss_of, *, scale=1.0, dtype=torch.float64, extra=False, **options):
    """Whether the short way was taken. Its rows must be those of the general one."""
    torch.manual_seed(0)
    model, x, found = nn.Sequential(*layers()).to(dtype), scale * torch.randn(6, 4, dtype=dtype), []

    def rows(probe):
        monkeypatch.setattr(tracker, "probe_perceptron", probe)
        with Tracker(model, seed=1, **options) as tracking:
            for batch in (x, 2 * x):
                loss = tracking.observe(loss_of(model(batch)))
                (loss + sum(weight.square().sum() for weight in model.parameters()) if extra else loss).backward()
        return tracking.rows

    short = rows(lambda *arguments: found.append(probe_perceptron(*arguments)) or found[-1])
    general = rows(lambda *arguments: None)
    assert short and short == [pytest.approx(row, rel=1e-10, abs=0, nan_ok=True) for row in general]
    return any(found)


@pytest.mark.parametrize("loss", PLAIN_LOSSES | OTHER_LOSSES)
@pytest.mark.parametrize("name", PERCEPTRONS | OTHERS)
def test_a_perceptron_is_recognised_and_measured_as_any_model_is(monkeypatch, name, loss):
    found = recognised(monkeypatch, (PERCEPTRONS | OTHERS)[name], (PLAIN_LOSSES | OTHER_LOSSES)[loss])
    assert found == (name in PERCEPTRONS and loss in PLAIN_LOSSES)


@pytest.mark.parametrize("options", [{"extra": True}, {"accumulate": 2}])
def test_its_gradient_is_found_under_a_penalty_and_over_micro_batches(monkeypatch, options):
    assert recognised(monkeypatch, PERCEPTRONS["in place, no bias"], PLAIN_LOSSES["cross-entropy"], **options)


def test_an_exact_value_and_a_norm_that_overflows_are_left_to_the_general_way(monkeypatch):
    assert not recognised(monkeypatch, lambda: [nn.Linear(4, 1)], PLAIN_LOSSES["squared error"])
    huge = {"scale": 1e20, "dtype": torch.float32}
    assert not recognised(monkeypatch, PERCEPTRONS["one layer"], PLAIN_LOSSES["cross-entropy"], **huge)


class Sparse(nn.Module):
    def forward(self, x):
        return x.to_sparse()


def test_sparse_inputs_are_left_to_the_general_way(monkeypatch):
    assert not recognised(monkeypatch, lambda: [Sparse(), nn.Linear(4, 3)], PLAIN_LOSSES["cross-entropy"])


@pytest.mark.parametrize("loss", PLAIN_LOSSES)
def test_a_loss_that_is_observed_after_its_backward_pass_is_refused(loss):
    model = nn.Linear(4, 3)
    with Tracker(model) as tracking:
        (found := PLAIN_LOSSES[loss](model(torch.ones(6, 4)))).backward()
        with pytest.raises(ExperimentError, match="measure before backward"):
            tracking.observe(found)
