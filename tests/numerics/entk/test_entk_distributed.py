"""The tracker under DistributedDataParallel, in a group of one whose reduction doubles the gradients."""

import sys
from contextlib import nullcontext

import pytest
import torch
from torch import distributed, nn
from torch.nn import functional as F

from slopecheck.numerics import Tracker, lnp

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named as on Linux")


@pytest.fixture(autouse=True)
def group(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    yield
    distributed.destroy_process_group()


def doubled(state, bucket):
    future = torch.futures.Future()
    future.set_result(2 * bucket.buffer())
    return future


@pytest.mark.parametrize("tracked", ["module", "wrapper"])
@pytest.mark.parametrize("setting", [None, "gradient_as_bucket_view", "find_unused_parameters", "static_graph"])
def test_training_is_bit_identical_and_rows_are_of_the_local_batch(setting, tracked):
    def run(measured):
        torch.manual_seed(0)
        module = nn.Sequential(nn.Linear(3, 5), nn.BatchNorm1d(5), nn.Tanh(), nn.Linear(5, 4))
        wrapper = nn.parallel.DistributedDataParallel(module, **({setting: True} if setting else {}))
        wrapper.register_comm_hook(None, doubled)
        optimiser, expected = torch.optim.SGD(module.parameters(), lr=0.1), []
        tracker = Tracker(module if tracked == "module" else wrapper, probes="exact") if measured else None
        for x, y in zip(torch.randn(3, 6, 3), torch.randint(4, (3, 6)), strict=True):
            expected.append(lnp(module, F.cross_entropy, x, y, "exact").chi_pos)
            optimiser.zero_grad()
            loss = F.cross_entropy(wrapper(x), y)
            (tracker.observe(loss) if tracker else loss).backward()
            optimiser.step()
        if tracker:
            assert [row["chi_pos"] for row in tracker.rows] == pytest.approx(expected[setting == "static_graph" :])
        return [tensor.tolist() for tensor in module.state_dict().values()]

    with pytest.warns(UserWarning, match="step 0 has no row") if setting == "static_graph" else nullcontext():
        assert run(True) == run(False)
