import pytest
import torch
from torch import nn

from slopecheck.numerics import lnp
from slopecheck.numerics.general.entk import trace
from slopecheck.numerics.general.entk.chain import linear_chain


def frozen(layer, name):
    getattr(layer, name).requires_grad_(False)
    return layer


CHAINS = {
    "one layer": lambda: [nn.Linear(4, 3)],
    "one output": lambda: [nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 1)],
    "in place, no bias": lambda: [nn.Linear(4, 5, bias=False), nn.ReLU(inplace=True), nn.Linear(5, 3), nn.Sigmoid()],
    "frozen start": lambda: [nn.Linear(4, 5).requires_grad_(False), nn.GELU(), nn.Linear(5, 3)],
}
OTHERS = {
    "a layer twice": lambda: [layer := nn.Linear(4, 4), nn.Tanh(), layer],
    "frozen weight": lambda: [nn.Linear(4, 5), frozen(nn.Linear(5, 3), "weight")],
    "frozen bias": lambda: [nn.Linear(4, 5), frozen(nn.Linear(5, 3), "bias")],
    "mixes samples": lambda: [nn.Linear(4, 5), nn.Softmax(0), nn.Linear(5, 3)],
    "learnt activation": lambda: [nn.Linear(4, 5), nn.PReLU(), nn.Linear(5, 3)],
}


@pytest.mark.parametrize("probes", [1, "exact"])
@pytest.mark.parametrize("name", CHAINS | OTHERS)
def test_a_perceptron_is_recognised_and_measured_as_any_model_is(monkeypatch, name, probes):
    torch.manual_seed(0)
    model, x, found = nn.Sequential(*(CHAINS | OTHERS)[name]()).double(), torch.randn(6, 4).double(), []

    def measured(recogniser):
        monkeypatch.setattr(trace, "linear_chain", recogniser)
        m = lnp(model, lambda f, _: f.square().sum(), x, probes=probes, seed=1)
        return m.chi_net, m.chi_net_error, len(m.general)

    fast = measured(lambda at: found.append(linear_chain(at)) or found[-1])
    assert fast == pytest.approx(measured(lambda at: None), rel=1e-12, nan_ok=True)
    assert bool(found[0]) == (name in CHAINS)
