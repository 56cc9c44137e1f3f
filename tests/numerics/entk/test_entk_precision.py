"""Half precision, and numbers near the ends of float32's range. The truth is the same model in float64."""

import copy
import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from slopecheck.numerics import Tracker, lnp

FACTORS = ("delta_loss", "chi_loss", "chi_net", "chi_pos")


@pytest.fixture(autouse=True)
def single_precision(seeded_in_double_precision):
    torch.set_default_dtype(torch.float32)


def in_double(model, loss_fn, x, y):
    found = lnp(copy.deepcopy(model).double(), loss_fn, x.double(), y, 1, seed=0)
    return [getattr(found, name) for name in FACTORS]


def tracked(model, loss_fn, x, y, autocast=False, accumulate=1):
    with Tracker(model, accumulate=accumulate) as tracker:
        with torch.autocast("cpu", torch.float16, enabled=autocast):
            loss = loss_fn(model(x), y)
        tracker.observe(loss).backward()
    return [tracker.rows[0][name] for name in FACTORS]


def amplifier(gain):
    """The first layer's outputs are tiny and its gradients huge."""
    model = nn.Sequential(nn.Linear(3, 8, bias=False), nn.Linear(8, 8), nn.Linear(8, 4))
    with torch.no_grad():
        for layer, factor in zip(model, (1 / gain**2, gain, gain), strict=True):
            layer.weight.mul_(factor)
        model[1].bias.zero_()
    return model


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_weights_are_measured_in_single_precision(dtype):
    model = nn.Sequential(amplifier(1000), nn.BatchNorm1d(4)).to(dtype)
    x, y, before = torch.randn(6, 3).to(dtype), torch.randint(4, (6,)), list(model.state_dict(keep_vars=True).values())
    found = lnp(model, F.cross_entropy, x, y, 1, seed=0)
    assert [getattr(found, name) for name in FACTORS] == pytest.approx(in_double(model, F.cross_entropy, x, y), 1e-3)
    assert list(map(id, model.state_dict(keep_vars=True).values())) == list(map(id, before))


def test_a_model_that_insists_on_half_precision_is_measured_in_it_aloud(net):
    model, x = net(lambda m, x: m.layer(x.bfloat16()), layer=nn.Linear(3, 4).bfloat16()), torch.randn(6, 3)
    with pytest.warns(UserWarning, match="ran in torch.bfloat16"):
        found = lnp(model, lambda f, _: f.square().sum(), x, probes="exact")
    assert found.chi_net == pytest.approx(4 * float((x.square().sum(1) + 1).sum()), rel=0.02)


@pytest.mark.parametrize(
    ("model", "weight"), [(lambda: nn.Linear(3, 512), 1e-4), (lambda: amplifier(1000), 1)], ids=["under", "over"]
)
def test_the_tracker_scales_its_passes_through_float16(model, weight):
    """The weight stands for a mean over many more tokens, whose residual is below float16's least number."""

    def loss_fn(logits, labels):
        return weight * F.cross_entropy(logits, labels)

    model, x, y = model(), 100 * torch.randn(32, 3), torch.randint(4, (32,))
    with pytest.warns(UserWarning, match="ran in torch.float16"):
        found = tracked(model, loss_fn, x, y, autocast=True)
    assert found == pytest.approx(in_double(model, loss_fn, x, y), rel=0.1 if weight == 1 else 0.01, abs=0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("size", "weight"), [(1e22, 1e-22), (1e-25, 1), (1, 1e25), (1, 1e-25)])
@pytest.mark.parametrize("kind", ["rows", "sequences", "images"])
def test_squares_beyond_the_range_of_float32(kind, size, weight):
    layers = {"images": lambda n: nn.Conv1d(3, n, 1, bias=False)}.get(kind, lambda n: nn.Linear(3, n, bias=False))
    model, x = nn.Sequential(layers(3), layers(4)), size * torch.randn((5, 3) if kind == "rows" else (5, 3, 3))

    def loss_fn(f, _):
        return weight * f.sum()

    expected = pytest.approx(in_double(model, loss_fn, x, None), rel=1e-4, abs=0)
    found = lnp(model, loss_fn, x, None, 1, seed=0)
    assert [getattr(found, name) for name in FACTORS] == expected
    assert tracked(model, loss_fn, x, None) == expected
    assert tracked(model, loss_fn, x, None, accumulate=None) == expected


def test_a_gradient_that_is_not_finite_gives_no_position():
    model = amplifier(1e21)
    with pytest.warns(UserWarning, match="χ_pos is NaN"):
        assert math.isnan(lnp(model, F.cross_entropy, torch.randn(6, 3), torch.randint(4, (6,))).chi_pos)
