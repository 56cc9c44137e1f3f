import copy
import gc
import json
import math
import pickle
import runpy
import sys
import weakref
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from slopecheck.numerics import ExperimentError, Tracker, lnp, lnp_accumulated, plot_rows
from slopecheck.numerics.general.entk import tracker as tracker_module
from slopecheck.numerics.general.entk.linearisation import Linearisation
from slopecheck.numerics.general.entk.rows import read_rows

FACTORS = ("loss", "delta_loss", "chi_loss", "chi_net", "chi_pos")


@pytest.fixture
def model():
    return nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 4))


def batch():
    return torch.randn(6, 3), torch.randint(4, (6,))


def matches(row, result):
    return [row[name] for name in FACTORS] == pytest.approx([getattr(result, name) for name in FACTORS], rel=1e-10)


def train(model, tracker, steps):
    for _ in range(steps):
        x, y = batch()
        tracker.observe(F.cross_entropy(model(x), y)).backward()


@pytest.mark.filterwarnings("ignore:the model ran in")
@pytest.mark.parametrize(("autocast", "checkpointed", "accumulate"), [(0, 0, 1), (1, 0, 2), (0, 1, 2)])
def test_training_is_bit_identical(net, autocast, checkpointed, accumulate):
    torch.set_default_dtype(torch.float32)

    def forward(m, x):
        return m.head(checkpoint(m.body, x, use_reentrant=False) if checkpointed else m.body(x))

    def run(measured):
        torch.manual_seed(1)
        model = net(forward, body=nn.Sequential(nn.Linear(3, 5), nn.BatchNorm1d(5), nn.Dropout()), head=nn.Linear(5, 4))
        optimiser = torch.optim.AdamW(model.parameters())
        tracker = Tracker(model, probes=2, accumulate=accumulate) if measured else None
        for _ in range(3):
            optimiser.zero_grad()
            for _ in range(accumulate):
                x, y = batch()
                with torch.autocast("cpu", enabled=bool(autocast)):
                    loss = F.cross_entropy(model(x), y)
                    if tracker:
                        tracker.observe(loss)
                loss.backward()
            optimiser.step()
        assert not tracker or [0 < row["chi_pos"] < 1 for row in tracker.rows] == [True] * 3
        state = [*model.state_dict().values(), *(p.grad for p in model.parameters()), torch.get_rng_state()]
        return [tensor.tolist() for tensor in state]

    assert run(True) == run(False)


def test_the_steps_own_passes_are_reused(model, monkeypatch):
    x, y = batch()
    expected, calls = lnp(model, F.cross_entropy, x, y, 1, seed=0), []
    model.register_forward_hook(lambda *_: calls.append(1))
    monkeypatch.setattr(Linearisation, "gradient", None)
    tracker = Tracker(model)
    model[0].weight.grad = torch.ones(5, 3)
    tracker.observe(F.cross_entropy(model(x), y)).backward()
    assert matches(tracker.rows[0], expected)
    assert calls == [1]


@pytest.mark.parametrize(
    "backward",
    [
        lambda loss, model, observe: (observe(loss) + model[0].weight.square().sum()).backward(),
        lambda loss, model, observe: observe(loss + (w := model[0].weight.sum()) - w.detach()).backward(),
        lambda loss, model, observe: observe(loss).backward(inputs=[model[2].bias]),
        lambda loss, model, observe: torch.autograd.grad(observe(loss), list(model.parameters())),
        lambda loss, model, observe: torch.amp.GradScaler("cpu").scale(observe(loss)).backward(),
        lambda loss, model, observe: torch.autograd.backward([observe(loss), model[0].weight.sum()]),
        lambda loss, model, observe: torch.autograd.backward([model[0].weight.sum(), observe(loss)]),
        lambda loss, model, observe: (0 * observe(loss)).backward(),
    ],
)
def test_a_backward_pass_that_computes_something_else_is_not_trusted(model, backward):
    (x, y), tracker = batch(), Tracker(model, probes="exact")
    backward(F.cross_entropy(model(x), y), model, tracker.observe)
    assert matches(tracker.rows[0], lnp(model, F.cross_entropy, x, y, "exact"))


def test_accumulation_measures_the_whole_batch(model):
    batches, tracker = [batch() for _ in range(3)], Tracker(model, probes="exact", accumulate=3, normalise=True)
    for x, y in batches:
        assert not tracker.rows
        tracker.observe(F.cross_entropy(model(x), y) / 3).backward()
    assert matches(tracker.rows[0], lnp_accumulated(model, F.cross_entropy, batches, "exact", normalise=True))
    cross = lnp_accumulated(model, F.cross_entropy, batches, "exact", cross=True)
    assert tracker.rows[0]["chi_pos_cross"] == pytest.approx(cross.chi_pos)


@pytest.mark.parametrize("scaler", [None, torch.amp.GradScaler("cpu", 4), torch.amp.GradScaler("cpu")])
@pytest.mark.parametrize("weights", [(0.5, 0.5), (0.25, 3)])
def test_a_factor_applied_after_observe_is_part_of_the_loss(model, weights, scaler):
    batches = [batch(), batch()]
    before, after = (Tracker(model, probes="exact", accumulate=2, scaler=own) for own in (None, scaler))
    for (x, y), weight in zip(batches, weights, strict=True):
        before.observe(F.cross_entropy(model(x), y) * weight).backward()
        loss = after.observe(F.cross_entropy(model(x), y)) * weight
        (scaler.scale(loss) if scaler else loss).backward()
    assert after.rows[0] == pytest.approx(before.rows[0], rel=1e-6)
    expected = sum(weight * F.cross_entropy(model(x), y) for (x, y), weight in zip(batches, weights, strict=True))
    assert after.rows[0]["loss"] == pytest.approx(expected.item())


def test_a_weight_given_to_end_step_is_not_applied_twice(model):
    batches, tracker = [batch(), batch()], Tracker(model, probes="exact", accumulate=None)
    for x, y in batches:
        (tracker.observe(F.cross_entropy(model(x), y)) / 2).backward()
    tracker.end_step(1 / 2)
    assert matches(tracker.rows[0], lnp_accumulated(model, F.cross_entropy, batches, "exact"))


def test_a_scale_that_may_hide_a_weight_is_pointed_out(model):
    with pytest.warns(UserWarning, match="scaler="):
        torch.amp.GradScaler("cpu").scale(Tracker(model, accumulate=2).observe(model(batch()[0]).sum()) / 2).backward()


def test_a_model_that_returns_its_loss_is_refused_though_that_is_scaled(model, net):
    whole = net(lambda m, x: m.inner(x).square().mean(), inner=model)
    with Tracker(whole) as tracker, pytest.raises(ExperimentError, match="nothing but its loss"):
        tracker.observe(whole(batch()[0]) / 2)


def test_the_device_is_not_waited_for_once_a_parameter(monkeypatch):
    def waits(depth):
        model, calls = nn.Sequential(*(nn.Linear(3, 3) for _ in range(depth))), []
        tracker = Tracker(model, accumulate=2)
        with monkeypatch.context() as patch:
            for name in ("item", "tolist", "__float__"):
                own = getattr(torch.Tensor, name)
                patch.setattr(torch.Tensor, name, lambda tensor, own=own: calls.append(1) or own(tensor))
            for _ in range(2):
                tracker.observe(model(batch()[0]).square().mean()).backward()
        assert tracker.rows
        return len(calls)

    assert waits(2) == waits(8)


def test_two_calls_of_the_model_in_one_loss(model):
    (x, y), tracker = batch(), Tracker(model, probes="exact")
    model(x)  # a call that the loss does not read
    tracker.observe(F.cross_entropy(torch.cat([model(x[:2]), model(x[2:])]), y)).backward()
    assert matches(tracker.rows[0], lnp(model, F.cross_entropy, x, y, "exact"))


def test_a_compiled_model_is_tracked_from_outside(model):
    (x, y), compiled = batch(), torch.compile(model, backend="aot_eager")
    with Tracker(model) as inside, pytest.raises(ExperimentError, match=r"torch\.compile.*force_eager"):
        inside.observe(F.cross_entropy(compiled(x), y))
    with Tracker(model, probes="exact") as advised, torch.compiler.set_stance("force_eager"):
        advised.observe(F.cross_entropy(compiled(x), y)).backward()
    assert matches(advised.rows[0], lnp(model, F.cross_entropy, x, y, "exact"))
    tracker = Tracker(compiled, probes="exact")
    tracker.observe(F.cross_entropy(compiled(x), y)).backward()
    assert matches(tracker.rows[0], lnp(model, F.cross_entropy, x, y, "exact"))


def test_the_output_can_be_named(model):
    (x, y), tracker = batch(), Tracker(model, probes="exact")
    output = model.forward(x)
    with pytest.raises(ExperimentError, match="output="):
        tracker.observe(F.cross_entropy(output, y))
    tracker.observe(F.cross_entropy(output, y), output).backward()
    assert matches(tracker.rows[0], lnp(model, F.cross_entropy, x, y, "exact"))


@pytest.mark.parametrize(
    ("settings", "steps"),
    [({"every": 15}, [0, 15, 30]), ({"per_decade": 3}, [0, 1, 3, 5, 10, 22]), ({"every": 20, "start": 35}, [40, 60])],
)
def test_schedules(model, settings, steps):
    tracker = Tracker(model, **settings)
    with torch.no_grad():
        tracker.observe(model(batch()[0]).sum())
    train(model, tracker, 31)
    assert [row["step"] for row in tracker.rows] == steps


def test_a_step_with_no_backward_pass_is_dropped_aloud(model):
    tracker = Tracker(model)
    tracker.observe(model(batch()[0]).sum())
    with pytest.warns(UserWarning, match="step 0 has no row"):
        train(model, tracker, 1)
    assert [row["step"] for row in tracker.rows] == [1]


def test_the_model_stays_copyable_and_no_graph_is_kept(model):
    with Tracker(model) as tracker:
        x = torch.randn(2, 3, requires_grad=True)
        alive = weakref.ref(x)
        tracker.observe(model(x).sum()).backward()
        del x
        gc.collect()
        assert alive() is None
        assert pickle.loads(pickle.dumps(copy.deepcopy(model)))(batch()[0]).shape == (6, 4)
    assert not model._forward_hooks


@pytest.mark.parametrize("probes", [1, 2])  # the short way of a perceptron, and the general one
def test_a_measured_step_frees_its_tensors_without_the_garbage_collector(model, monkeypatch, probes):
    residuals, step_gradient = [], tracker_module.StepGradient

    def watched(model, at, *arguments, **named):
        residuals.append(weakref.ref(at.residual))
        return step_gradient(model, at, *arguments, **named)

    monkeypatch.setattr(tracker_module, "StepGradient", watched)
    gc.disable()
    try:
        train(model, Tracker(model, probes=probes), 2)
        assert [residual() for residual in residuals] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_rows_are_appended_to_the_file_and_logged(model, tmp_path, name):
    logged, path = [], tmp_path / "new" / name
    for start in (0, 2):
        with Tracker(model, path=path, log=logged.append, start=start) as tracker:
            train(model, tracker, 2)
    assert [row["step"] for row in logged] == [0, 1, 2, 3]
    assert read_rows(path) == [pytest.approx(row, nan_ok=True) for row in logged]
    if name.endswith("jsonl"):
        assert json.loads(path.read_text().splitlines()[0])["chi_pos_cross"] is None
    assert plot_rows(path).axes[3].lines[0].get_ydata().tolist() == [row["chi_pos"] for row in logged]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_resumed_run_has_each_step_once_and_loses_no_row(model, tmp_path, suffix):
    path, aside = tmp_path / f"lnp{suffix}", tmp_path / f"lnp.superseded{suffix}"
    trackers = [Tracker(model, path=path, start=start) for start in (0, 2, 0)]
    train(model, trackers[0], 4)
    train(model, trackers[1], 3)
    assert read_rows(path) == [pytest.approx(row, nan_ok=True) for row in trackers[0].rows[:2] + trackers[1].rows]
    assert read_rows(aside) == [pytest.approx(row, nan_ok=True) for row in trackers[0].rows[2:]]
    with pytest.warns(UserWarning, match="earlier run"):
        train(model, trackers[2], 1)
    assert (len(read_rows(path)), len(read_rows(aside))) == (1, 7)


def test_a_diverged_run_gives_rows_and_no_error(model):
    tracker = Tracker(model, probes=2)
    nn.init.constant_(model[0].weight, math.nan)
    train(model, tracker, 1)
    assert math.isnan(tracker.rows[0]["chi_pos"])


def test_bad_settings_are_refused_and_no_file_is_harmed(model, tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n1,2")
    (tmp_path / "folder.csv").mkdir()
    for settings, message in [
        ({"every": 0}, "every is 0"),
        ({"every": 2, "per_decade": 2}, "choose"),
        ({"log": "stdout"}, "log"),
        ({"path": tmp_path / "model.pt"}, "format"),
        ({"path": tmp_path / "data.csv"}, "another file"),
        ({"path": tmp_path / "folder.csv"}, "cannot be written"),
    ]:
        with pytest.raises(ExperimentError, match=message):
            Tracker(model, **settings)
    assert (tmp_path / "data.csv").read_text() == "a,b\n1,2"
    assert not model._forward_hooks
    with pytest.raises(ExperimentError, match="no rows"):
        Tracker(model).plot()


def test_the_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["track_training.py", str(tmp_path)])
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "track_training.py"))
    positions = [row["chi_pos"] for row in read_rows(tmp_path / "lnp.csv")]
    assert positions[-1] < positions[0] / 5
    assert (tmp_path / "lnp.png").read_bytes().startswith(b"\x89PNG")
