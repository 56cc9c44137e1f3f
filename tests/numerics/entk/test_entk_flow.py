"""The analysis of which samples a tensor can reach, on random programs and on each operation that it knows."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from slopecheck.numerics import lnp
from slopecheck.numerics.general.entk.digits import count, group, restrict, whole
from slopecheck.numerics.general.entk.flow import carried_digits
from slopecheck.numerics.general.entk.graph import edge_of, walk

# Each takes a tensor of three axes and one of those axes, and gives a tensor of three axes.
OPERATIONS = {
    "tanh": lambda x, a: x.tanh(),
    "transpose": lambda x, a: x.transpose(a, a - 1),
    "permute": lambda x, a: x.permute(a - 2, a, a - 1),
    "reshape": lambda x, a: x.reshape(x.shape[a], x.shape[a - 2], x.shape[a - 1]),
    "refold": lambda x, a: x.reshape(2, -1, 1) if x.numel() % 2 == 0 else x.reshape(1, 1, -1),
    "softmax": lambda x, a: x.softmax(a - 3),
    "centre": lambda x, a: x - x.mean(a, keepdim=True),
    "centre all": lambda x, a: x - x.mean(),
    "sum": lambda x, a: x.sum(a).unsqueeze(a - 1),
    "sum two": lambda x, a: x * x.sum((a, a - 1), keepdim=True),
    "max": lambda x, a: x * x.max(a, keepdim=True).values,
    "variance": lambda x, a: x * x.var(a, correction=0, keepdim=True),
    "normalise": lambda x, a: F.normalize(x, dim=a),
    "cumsum": lambda x, a: x.cumsum(a),
    "roll": lambda x, a: x + x.roll(1, a),
    "roll flat": lambda x, a: x + x.roll(1),
    "swap halves": lambda x, a: x + torch.cat(x.chunk(2, a)[::-1], a),
    "restack": lambda x, a: torch.stack(x.unbind(a), a - 1),
    "select": lambda x, a: x * x.select(a, 0).unsqueeze(a),
    "later half": lambda x, a: torch.ops.aten.slice(x, a, x.shape[a] // 2),
    "shift": lambda x, a: x + F.pad(x, [0, 0] * a + [1, -1]),
    "gram": lambda x, a: x @ x.mT,
    "baddbmm": lambda x, a: torch.baddbmm(x, x, x.mT @ x),
    "linear": lambda x, a: F.linear(x, torch.rand(2, x.shape[2]), torch.rand(2)),
    "left product": lambda x, a: (torch.rand(2, len(x)) @ x.flatten(1)).view(2, *x.shape[1:]),
    "layer norm": lambda x, a: F.layer_norm(x, x.shape[a:]),
    "group norm": lambda x, a: F.group_norm(x.expand(2, *x.shape).flatten(0, 1), 1),
    "batch norm": lambda x, a: F.batch_norm(torch.cat([x, x.sin()], 2), None, None, training=True),
    "convolve": lambda x, a: F.conv1d(x, torch.rand(2, x.shape[1], 3), padding=1),
    "unbatched convolve": lambda x, a: F.conv2d(x, torch.rand(2, len(x), 1, 1)),
    "pool": lambda x, a: F.avg_pool2d(x, 3, 1, 1),
    "unbatched pool": lambda x, a: F.adaptive_max_pool3d(x[None], 2)[0],
    "attend": lambda x, a: F.scaled_dot_product_attention(*[x.unsqueeze(a)] * 3).squeeze(a),
    "broadcast": lambda x, a: x + x.sum(0).sin(),
}


def assert_sound(x, y):
    """No output depends on an element whose carried digits differ from its own."""
    digits = carried_digits(walk([edge_of(y)]), [edge_of(y)])[edge_of(x)]
    jacobian = torch.stack([torch.autograd.grad(value, x, retain_graph=True)[0].flatten() for value in y.flatten()])
    outputs = group(torch.arange(y.numel()), restrict(whole(tuple(y.shape)), digits))
    for rows, columns in zip(outputs, group(torch.arange(x.numel()), digits), strict=True):
        jacobian[rows[:, None], columns] = 0
    assert not jacobian.any()
    return count(digits)


@pytest.mark.parametrize("shape", [(2, 2, 2), (2, 3, 4)])
def test_each_operation_is_sound(shape):
    for operation in OPERATIONS.values():
        for axis in range(3):
            x = torch.randn(shape, requires_grad=True).clone()
            assert_sound(x, operation(x, axis))


@settings(max_examples=150)
@given(
    st.tuples(*[st.integers(1, 4)] * 3),
    st.lists(st.tuples(st.sampled_from(list(OPERATIONS)), st.integers(0, 2), st.booleans()), min_size=1, max_size=5),
)
def test_random_programs_are_sound(shape, program):
    x = y = torch.randn(shape, requires_grad=True).clone()
    for name, axis, skip in program:
        result = OPERATIONS[name](y, axis)
        if result.numel() <= 100:
            y = result + y.reshape(result.shape) if skip and result.numel() == y.numel() else result
    assert_sound(x, y)


@pytest.mark.parametrize(
    ("name", "axis", "groups"),
    [("tanh", 0, 24), ("restack", 1, 8), ("softmax", 0, 12), ("attend", 1, 2), ("gram", 0, 2)],
)
def test_what_is_apart_is_found(name, axis, groups):
    x = torch.randn(2, 3, 4, requires_grad=True).clone()
    assert assert_sound(x, OPERATIONS[name](x, axis)) == groups


def test_mixing_is_found_while_its_gate_is_zero(net):
    model = net(lambda m, x: (h := m.layer(x)) + m.gate * h.mean(0), layer=nn.Linear(2, 2), gate=())
    nn.init.zeros_(model.gate)
    assert "layer.weight" in lnp(model, lambda output, _: output.sum(), torch.randn(3, 2)).general
