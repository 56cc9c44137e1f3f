import copy
import math
import random
import statistics
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from slopecheck.numerics import ExperimentError, entk, lnp, lnp_accumulated, residual_spectrum, top_eigenpairs
from slopecheck.numerics.general.entk import flow, gradients, signs, uses
from slopecheck.numerics.spectral.networks import Llama, token_loss


def classifier(*middle):
    return nn.Sequential(nn.Linear(3, 5), *middle, nn.Tanh(), nn.Linear(5, 4))


def batch(size=6):
    return torch.randn(size, 3), torch.randint(4, (size,))


def factors(result):
    return pytest.approx((result.chi_loss, result.chi_net, result.chi_pos), rel=1e-10)


def same(found, expected):
    return (found.chi_loss, found.chi_net, found.chi_pos) == factors(expected)


@pytest.mark.parametrize("name", ["llama", "batch norm"])
def test_standard_errors_are_honest(make_case, name):
    case, truth = make_case(name)
    draws = [lnp(*case.arguments, probes=4, seed=seed) for seed in range(200)]
    spread = math.sqrt(statistics.mean((draw.chi_net - truth.chi_net) ** 2 for draw in draws))
    assert math.sqrt(statistics.mean(draw.chi_net_error**2 for draw in draws)) == pytest.approx(spread, rel=0.2)
    assert abs(statistics.mean(draw.chi_net for draw in draws) - truth.chi_net) < 3.5 * spread / math.sqrt(200)
    intervals = [draw.chi_net_interval() for draw in draws]
    assert 0.93 < statistics.mean(low <= truth.chi_net <= high for low, high in intervals) < 1


def test_one_probe_errs_on_the_high_side_or_says_nothing():
    model, (x, y) = classifier(), batch(32)
    draws = [lnp(model, F.cross_entropy, x, y, probes=1, seed=seed) for seed in range(40)]
    assert statistics.mean(d.chi_net_error for d in draws) > statistics.stdev(d.chi_net for d in draws)
    assert draws[0].chi_pos_error / draws[0].chi_pos == pytest.approx(draws[0].chi_net_error / draws[0].chi_net)
    assert math.isnan(lnp(classifier(nn.BatchNorm1d(5)), F.cross_entropy, x, y, probes=1).chi_net_error)


def test_one_probes_error_is_the_spread_of_the_samples_terms():
    x = torch.randn(7, 3)
    terms = 2 * (x.square().sum(1) + 1)  # (‖x‖² + 1)‖v‖², whatever the signs
    found = lnp(nn.Linear(3, 2), lambda f, _: f.sum(), x, probes=1)
    assert (found.chi_net, found.chi_net_error) == pytest.approx((terms.sum().item(), math.sqrt(7 * terms.var())))


def test_as_many_probes_as_a_sample_has_outputs_are_exact():
    arguments = classifier(), F.cross_entropy, *batch()
    assert lnp(*arguments, 4).chi_net == lnp(*arguments, "exact").chi_net != lnp(*arguments, 3).chi_net


def test_one_output_a_sample_needs_no_estimate():
    x = torch.randn(5, 3)
    found = lnp(nn.Linear(3, 1, bias=False), lambda f, _: f.sum(), x, probes=1)
    assert (found.chi_net, found.chi_net_error) == (pytest.approx(float(x.square().sum())), 0)


def test_a_seed_fixes_the_probes_and_no_seed_draws_fresh_ones():
    arguments = classifier(), F.cross_entropy, *batch(32), 2
    assert lnp(*arguments, seed=3) == lnp(*arguments, seed=3)
    assert len({lnp(*arguments, seed=seed).chi_net for seed in (3, 4, None, None)}) == 4


def test_norms_by_rows_and_in_chunks(monkeypatch, brute_force, net):
    """Wide layers and short sequences take the route that never forms a gradient, here with three uses of a weight."""
    model = net(lambda m, x: (m.table(x) * m.table(x.flip(1))).cumsum(1) @ m.table.weight.T, table=nn.Embedding(12, 20))
    x, y = torch.randint(12, (2, 3, 2))
    monkeypatch.setattr(gradients, "CHUNK_ELEMENTS", 80)
    monkeypatch.setattr(gradients, "total", None)
    assert same(lnp(model, token_loss, x, y, "exact"), brute_force(model, token_loss, x, y))


@pytest.mark.parametrize("module", [flow, uses])
def test_a_field_that_torch_no_longer_saves_costs_only_precision(monkeypatch, make_case, module):
    def reads_it(node, *rest):
        return node._saved_no_longer

    if module is flow:
        monkeypatch.setitem(flow.RULES, "NativeLayerNorm", reads_it)
    else:
        monkeypatch.setattr(uses, "_normaliser", reads_it)
    case, truth = make_case("layer norm")
    found = lnp(*case.arguments, "exact")
    assert same(found, truth)
    assert found.general == (("first.weight", "first.bias") if module is flow else ("norm.weight",))


@given(st.lists(st.tuples(st.integers(1, 700), st.sampled_from([torch.float32, torch.float64])), max_size=8))
def test_signs_drawn_ahead_are_the_generators_bits(requests):
    with mock.patch.object(signs, "AHEAD", 256):
        source, naive = signs.Signs(np.random.default_rng(0)), np.random.default_rng(0).bit_generator
        for size, dtype in requests:
            bits = np.unpackbits(naive.random_raw(math.ceil(size / 64)).view(np.uint8))[:size]
            drawn = source.like(torch.empty(size, dtype=dtype))
            assert (drawn.tolist(), drawn.dtype) == ((2.0 * bits - 1).tolist(), dtype)
            drawn.zero_()  # as padding does


def test_cross_batch_form(brute_force):
    model, first, second = classifier(), batch(6), batch(4)
    a, b = (brute_force(model, F.cross_entropy, *part) for part in (first, second))
    found = lnp(model, F.cross_entropy, *first, "exact", cross=second)
    assert found.delta_loss == pytest.approx(float(a.residual @ a.jacobian @ b.jacobian.T @ b.residual))
    assert found.chi_net == pytest.approx(math.sqrt(a.chi_net * b.chi_net))
    assert found.chi_loss == pytest.approx(math.sqrt(a.chi_loss * b.chi_loss))


def test_cross_batch_error_is_the_jackknife():
    model, batches = classifier(), [batch() for _ in range(4)]

    def measure(pieces):
        return lnp_accumulated(model, F.cross_entropy, pieces, "exact", cross=True)

    left_out = [measure(batches[:i] + batches[i + 1 :]).delta_loss for i in range(4)]
    assert measure(batches).delta_loss_error == pytest.approx(math.sqrt(3 * np.var(left_out)))


def test_pieces_add_up_to_the_whole_batch():
    model, (x, y) = classifier(), batch(6)
    pieces = lnp_accumulated(model, F.cross_entropy, zip(x.split(2), y.split(2), strict=True), "exact")
    whole = lnp(model, F.cross_entropy, x, y, "exact")
    assert same(pieces, whole)
    assert pieces.loss == pytest.approx(whole.loss)


def test_normalisation_counts_the_labels_that_are_scored():
    model, (x, y) = classifier(), batch(6)
    y[0] = -100
    plain, scaled = (lnp(model, F.cross_entropy, x, y, "exact", normalise=flag) for flag in (False, True))
    assert (scaled.chi_loss / 5, scaled.chi_net * 5, scaled.chi_pos) == factors(plain)


def test_a_penalty_in_the_loss_is_no_part_of_the_kernel():
    model, (x, y) = classifier(), batch()
    penalised = lnp(model, lambda f, y: F.cross_entropy(f, y) + model[0].weight.square().sum(), x, y, "exact")
    assert same(penalised, lnp(model, F.cross_entropy, x, y, "exact"))


class TestPadding:
    @pytest.mark.parametrize(
        "loss_fn",
        [
            lambda f, y: token_loss(f, y),
            lambda f, y: F.cross_entropy(f.transpose(1, 2), y, label_smoothing=0.1),
            lambda f, y: F.cross_entropy(f.flatten(0, 1), y.flatten().clamp(min=0), ignore_index=0),
            lambda f, y: token_loss(f[:, :-1], y[:, 1:]) if y.shape[1] == 4 else token_loss(f[:, :1], y[:, 1:]),
            lambda f, y: (F.cross_entropy(f.mT, y.clamp(min=0), reduction="none") * (y >= 0)).sum(),
            lambda f, y: (F.mse_loss(f, torch.ones_like(f), reduction="none").mean(-1) * (y >= 0)).sum(),
            lambda f, y: (F.huber_loss(f, torch.ones_like(f), reduction="none") * (y >= 0)[..., None]).sum(),
            lambda f, y: (
                F.binary_cross_entropy_with_logits(f, 0 * f.detach(), reduction="none").sum(2) * (y > 0)
            ).sum(),
            lambda f, y: F.cross_entropy(f[y >= 0], y[y >= 0]),
            lambda f, y: -f.log_softmax(2).gather(2, y.clamp(min=0)[..., None])[..., 0].masked_fill(y < 0, 0).sum(),
            lambda f, y: (-f.log_softmax(2).gather(2, y.clamp(min=0)[..., None]).squeeze(2) * (y >= 0)).sum(),
        ],
    )
    def test_padded_equals_unpadded(self, loss_fn):
        model, x, y = Llama(5, 4, 1, 2), torch.randint(5, (2, 4)), torch.tensor([[1, 2, -100, -100]] * 2)
        assert same(lnp(model, loss_fn, x, y, "exact"), lnp(model, loss_fn, x[:, :2], y[:, :2], "exact"))

    def test_random_signs_skip_padding(self):
        model, (x, y) = nn.Linear(3, 4), batch()
        y[3:] = -100
        assert same(lnp(model, F.cross_entropy, x, y, 1), lnp(model, F.cross_entropy, x[:3], y[:3], "exact"))

    def test_log_probabilities_count_in_every_class(self, brute_force):
        model, (x, y) = nn.Sequential(classifier(), nn.LogSoftmax(1)), batch()
        y[0] = -100
        assert same(lnp(model, F.nll_loss, x, y, "exact"), brute_force(model, F.nll_loss, x[1:], y[1:]))

    @pytest.mark.parametrize("loss_fn", [F.cross_entropy, F.multi_margin_loss])
    def test_a_zero_residual_is_not_padding(self, brute_force, loss_fn):
        model, x = nn.Linear(3, 4), 1e5 * torch.randn(6, 3)
        y = model(x).argmax(1)
        y[0] = (y[0] + 1) % 4
        truth = brute_force(model, loss_fn, x, y)
        assert not truth.residual[4:].any()
        with torch.autograd.set_detect_anomaly(True):
            assert same(lnp(model, loss_fn, x, y, "exact"), truth)

    def test_an_explicit_mask(self):
        model, x, keep = classifier(), batch()[0], torch.tensor([1, 0, 1, 1, 0, 0])
        found = lnp(model, lambda f, _: (f.square() * keep[:, None]).sum(), x, None, "exact", mask=keep)
        assert same(found, lnp(model, lambda f, _: f.square().sum(), x[keep == 1], None, "exact"))

    def test_nothing_but_padding_has_no_position(self):
        found = lnp(classifier(), F.cross_entropy, torch.randn(2, 3), torch.tensor([-100, -100]), normalise=True)
        assert found.outputs == 0
        assert math.isnan(found.chi_pos)


class TwoInputs(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 4)

    def forward(self, x, shift):
        return self.layer(x + shift)


@dataclass
class Prediction:
    logits: torch.Tensor
    note: str = ""


class TestStructures:
    def test_inputs_are_unpacked_when_forward_asks(self, net):
        model, (x, y) = TwoInputs(), batch()
        expected = lnp(model.layer, F.cross_entropy, 2 * x, y, "exact")
        for inputs in [(x, x), [x, x], {"x": x, "shift": x}]:
            assert same(lnp(model, F.cross_entropy, inputs, y, "exact"), expected)
        for inputs in [(x, x), {0: x, 1: x}]:
            whole = net(lambda m, pair: m.inner(pair[0], pair[1]), inner=model)
            assert same(lnp(whole, F.cross_entropy, inputs, y, "exact"), expected)

    def test_only_outputs_that_the_loss_reads_count(self, net):
        inner, (x, y) = classifier(), batch()
        expected = lnp(inner, F.cross_entropy, x, y, "exact")
        model = net(lambda m, x: {"hidden": (h := m.inner[0](x)), "out": [Prediction(m.inner[1:](h))]}, inner=inner)
        assert same(lnp(model, lambda f, y: F.cross_entropy(f["out"][0].logits, y), x, y, "exact"), expected)
        model = net(lambda m, x: (f := m.inner(x), F.cross_entropy(f, y)), inner=inner)
        assert same(lnp(model, lambda f, _: f[1], x, None, "exact"), expected)

    @pytest.mark.parametrize("second", [lambda m, h: m.last(h.tanh()), lambda m, h: m.scale, lambda m, h: h.mean(0)])
    def test_several_outputs_are_one_long_output(self, net, brute_force, second):
        parts = {"first": nn.Linear(3, 4), "last": nn.Linear(4, 2), "scale": (6,)}
        model, x = net(lambda m, x: (h := m.first(x), second(m, h)), **parts), batch()[0]
        flat = net(lambda m, x: torch.cat([part.flatten() for part in m.inner(x)]), inner=model)
        truth = brute_force(flat, lambda f, _: f.sin().sum(), x)
        arguments = model, lambda f, _: f[0].sin().sum() + f[1].sin().sum(), x, None
        assert same(lnp(*arguments, "exact"), truth)
        torch.testing.assert_close(entk(*arguments).matrix, truth.kernel)

    @pytest.mark.filterwarnings("ignore::DeprecationWarning")
    def test_scripted_and_compiled_models(self):
        model, (x, y) = classifier(nn.BatchNorm1d(5)), batch()
        expected = lnp(model, F.cross_entropy, x, y, "exact")
        for wrapped in (torch.jit.script(model), torch.compile(model, backend="aot_eager")):
            assert same(lnp(wrapped, F.cross_entropy, x, y, "exact"), expected)
        assert model[1].num_batches_tracked == 0


class TestIsolation:
    @pytest.mark.parametrize("measure", [lnp, entk, residual_spectrum, lambda *a: top_eigenpairs(*a, 2, pieces=2)])
    def test_nothing_moves(self, net, measure):
        def forward(m, x):
            m.calls += 1
            m.seen += 1
            noise = random.random() + np.random.rand() + torch.rand(1, generator=m.stream)  # noqa: NPY002
            return m.inner(x.add_(noise) + m.table(torch.tensor(0)))

        inner = classifier(nn.BatchNorm1d(5), nn.Dropout())
        model = net(forward, inner=inner, table=nn.Embedding(2, 3, max_norm=0.1), calls=0, seen=torch.zeros(1))
        model.stream, (x, y) = torch.Generator(), batch()
        inner[0].weight.grad = torch.ones(5, 3)

        def state():
            tensors = [*model.state_dict().values(), model.seen, inner[0].weight.grad, x]
            streams = [torch.get_rng_state(), model.stream.get_state(), np.random.get_state()[1]]  # noqa: NPY002
            flags = [(part.training, len(part._forward_hooks)) for part in model.modules()]
            return [t.tolist() for t in tensors + streams], random.getstate(), model.calls, flags, inner[0].bias.grad

        before = copy.deepcopy(state())
        measure(model, F.cross_entropy, x, y)
        assert state() == before
        with pytest.raises(ZeroDivisionError):
            measure(model, lambda f, y: 1 / 0, x, y)
        assert state() == before

    def test_a_pending_backward_pass_survives(self):
        model, (x, y) = classifier(nn.BatchNorm1d(5)), batch()
        loss = F.cross_entropy(model(x), y)
        found = lnp(model, F.cross_entropy, x, y)
        loss.backward()
        assert found.delta_loss == pytest.approx(sum(float(p.grad.square().sum()) for p in model.parameters()))

    @pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
    def test_without_gradients(self, mode):
        model, (x, y) = classifier(), batch()
        with mode():
            found = lnp(model, F.cross_entropy, x.clone(), y.clone(), seed=0)
            assert not torch.is_grad_enabled()
        assert found == lnp(model, F.cross_entropy, x, y, seed=0)

    @pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
    def test_autocast(self, dtype):
        torch.set_default_dtype(torch.float32)
        model, x, y = Llama(5, 4, 1, 2, tied=True), *torch.randint(5, (2, 2, 3))
        expected = lnp(model, token_loss, x, y, "exact")
        with torch.autocast("cpu", dtype), torch.no_grad():
            model(x)  # fills autocast's cache with casts that have no graph
            found = lnp(model, token_loss, x, y, "exact")
        assert found == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"probes": 0}, "probes is 0"),
        ({"probes": "all"}, "probes is 'all'"),
        ({"probes": True}, "probes is True"),
        ({"seed": -1}, "the seed"),
        ({"model": torch.sin}, "not a torch module"),
        ({"model": nn.LazyLinear(4)}, "lazy"),
        ({"model": nn.Linear(3, 4).double().requires_grad_(False)}, "trainable"),
        ({"loss_fn": None}, "cannot be called"),
        ({"loss_fn": lambda f, y: f}, "one number"),
        ({"loss_fn": lambda f, y: 1.0}, "is a float"),
        ({"loss_fn": lambda f, y: f.detach().sum()}, "does not depend"),
        ({"inputs": torch.zeros(0, 3).double(), "targets": torch.zeros(0).long()}, "empty"),
        ({"mask": torch.ones(5)}, "mask"),
        ({"cross": torch.ones(2)}, "not a pair"),
    ],
)
def test_bad_input_gets_one_line(change, message):
    x, y = batch()
    with pytest.raises(ExperimentError, match=message) as refusal:
        lnp(**{"model": classifier(), "loss_fn": F.cross_entropy, "inputs": x, "targets": y} | change)
    assert "\n" not in str(refusal.value)


def test_what_cannot_be_measured_is_refused(net):
    hidden = net(
        lambda m, x: checkpoint(m.last, m.first(x), use_reentrant=True), first=nn.Linear(3, 3), last=classifier()
    )
    with pytest.raises(ExperimentError, match="use_reentrant=False"):
        lnp(hidden, F.cross_entropy, *batch())
    with pytest.raises(ExperimentError, match="nothing but its loss"):
        lnp(net(lambda m, x: m.inner(x).sum(), inner=classifier()), lambda loss, _: loss, *batch())
    with pytest.raises(ExperimentError, match="probes=4"):
        lnp(
            nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 60_000)),
            F.cross_entropy,
            torch.ones(1, 1),
            torch.tensor([0]),
            "exact",
        )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("name", ["llama", "cnn", "batch norm, eval", "vit"])
def test_cuda_agrees_with_the_cpu(make_case, name):
    case, truth = make_case(name)
    state, targets = torch.cuda.get_rng_state(), None if case.targets is None else case.targets.cuda()
    arguments = case.model.cuda(), case.loss_fn, case.inputs.cuda(), targets
    assert same(lnp(*arguments, "exact"), truth)
    torch.testing.assert_close(entk(*arguments).matrix.cpu(), truth.kernel)
    assert torch.equal(torch.cuda.get_rng_state(), state)
