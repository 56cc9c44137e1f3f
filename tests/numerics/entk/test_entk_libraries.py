"""The callbacks inside the real trainers, and the probe on a pretrained language model."""

import copy
import json
import multiprocessing
import os
import subprocess
import sys
from itertools import product

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from slopecheck.numerics import (
    ExperimentError,
    lightning_callback,
    lnp,
    trainer_callback,
)
from slopecheck.numerics.general.entk.linearisation import Linearisation

FACTORS = ("loss", "chi_loss", "chi_net", "chi_pos")


@pytest.fixture(autouse=True)
def single_precision_and_no_reporting(seeded_in_double_precision, monkeypatch, tmp_path):
    torch.set_default_dtype(torch.float32)
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.chdir(tmp_path)


def matches(row, result, tolerance=1e-4):
    return [row[name] for name in FACTORS] == pytest.approx([getattr(result, name) for name in FACTORS], rel=tolerance)


def same_weights(first, second):
    return all(map(torch.equal, first.parameters(), second.parameters()))


def test_the_libraries_are_not_imported_until_used():
    check = "from slopecheck.numerics import *; import sys; assert not {'lightning', 'transformers'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
    with pytest.raises(ExperimentError, match=r"no setting 'evry'|needs lightning"):
        lightning_callback(evry=2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scaled", [False, True])
def test_lightning(tmp_path, scaled):
    lightning = pytest.importorskip("lightning.pytorch")

    class Task(lightning.LightningModule):
        def __init__(self, network):
            super().__init__()
            self.network, self.criterion = copy.deepcopy(network), nn.CrossEntropyLoss()

        def training_step(self, batch, index):
            return self.criterion(self.network(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    network = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 4))
    x, y = torch.randn(20, 3), torch.randint(4, (20,))

    def fit(*callbacks):
        task, logger = Task(network), lightning.loggers.CSVLogger(tmp_path)
        plugins = (
            [lightning.plugins.MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", 128))] if scaled else []
        )
        quiet = {"enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}
        trainer = lightning.Trainer(
            accelerator="cpu",
            max_epochs=1,
            accumulate_grad_batches=2,
            callbacks=list(callbacks),
            logger=logger,
            plugins=plugins,
            **quiet,
        )
        trainer.fit(task, torch.utils.data.DataLoader(list(zip(x, y, strict=True)), batch_size=4))
        return task

    callback = lightning_callback(every=2, probes="exact")
    task = fit(callback)
    assert [row["step"] for row in callback.tracker.rows] == [0, 2]
    expected = lnp(network, F.cross_entropy, x[:8], y[:8], "exact")
    assert matches(callback.tracker.rows[0], expected, 0.02 if scaled else 1e-4)
    assert "lnp/chi_pos" in next(tmp_path.rglob("metrics.csv")).read_text()
    assert not task.network._forward_hooks
    assert same_weights(task, fit())


class Tempered(nn.Module):
    def __init__(self, reduction="mean"):
        super().__init__()
        self.temperature, self.reduction = nn.Parameter(torch.tensor(1.5)), reduction

    def forward(self, logits, labels):
        return F.cross_entropy(logits / self.temperature, labels, reduction=self.reduction)


class Perceptual(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Linear(4, 6).requires_grad_(False)

    def forward(self, logits, labels):
        return F.cross_entropy(self.features(logits), labels)


class Whole(nn.Module):
    def __init__(self, body, head):
        super().__init__()
        self.body, self.head = body, head

    def forward(self, x, labels):
        return F.cross_entropy(self.head(self.body(x)), labels)


@pytest.mark.filterwarnings("ignore", "error:f is taken")
@pytest.mark.parametrize(
    ("layout", "frozen"),
    [*product(["parameter", "unreduced", "perceptual", "whole", "compiled"], [False, True]), ("functional", False)],
)
def test_lightning_takes_the_networks_output_for_f(layout, frozen):
    lightning = pytest.importorskip("lightning.pytorch")
    body, head = nn.Sequential(nn.Linear(3, 5), nn.Tanh()), nn.Linear(5, 4).requires_grad_(not frozen)
    judges = {"parameter": Tempered(), "unreduced": Tempered("none"), "perceptual": Perceptual()}
    judge, x, y = judges.get(layout, F.cross_entropy), torch.randn(8, 3), torch.randint(4, (8,))
    expected = lnp(nn.Sequential(body, head), lambda f, y: judge(f, y).mean(), x, y, "exact")

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.body, self.judge = torch.compile(body, backend="aot_eager") if layout == "compiled" else body, judge
            self.parts = nn.ModuleDict({"last": Whole(body, head) if layout == "whole" else head})

        def training_step(self, batch, index):
            if layout == "whole":
                return self.parts["last"](x, y)
            features = self.body(x)
            logits = F.linear(features, head.weight, head.bias) if layout == "functional" else head(features)
            return self.judge(logits, y).mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    callback = lightning_callback(probes="exact")
    trainer = lightning.Trainer(accelerator="cpu", max_steps=1, callbacks=[callback], barebones=True)
    if layout != "functional":
        trainer.fit(Task(), [0])
        assert matches(callback.tracker.rows[0], expected)
    else:
        with pytest.raises(UserWarning, match=r"output of body, so the parameter parts\.last\.weight"):
            trainer.fit(Task(), [0])
    assert not (head._forward_hooks or head._forward_pre_hooks)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["language", "classifier", "bfloat16"])
def test_hugging_face_trainer(tmp_path, kind):
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 5, "n_embd": 8, "n_layer": 1, "n_head": 2, "n_positions": 4}
    no_dropout = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}
    config = transformers.GPT2Config(bos_token_id=0, eos_token_id=0, pad_token_id=0, **sizes, **no_dropout)
    tokens = torch.randint(1, 5, (4, 4))
    if kind == "classifier":
        start, labels = transformers.GPT2ForSequenceClassification(config), torch.tensor([0, 1, 1, 0])
        start.accepts_loss_kwargs = False  # so the Trainer averages the micro-batches' losses
    else:
        start, labels = transformers.GPT2LMHeadModel(config), tokens.clone()
        labels[0, 2:] = -100

    def fit(*callbacks, **settings):
        arguments = transformers.TrainingArguments(
            tmp_path,
            max_steps=2,
            per_device_train_batch_size=2,
            gradient_accumulation_steps=2,
            use_cpu=True,
            bf16=kind == "bfloat16",
            report_to="none",
            save_strategy="no",
            disable_tqdm=True,
            logging_steps=1,
            **settings,
        )
        model, data = copy.deepcopy(start), [{"input_ids": a, "labels": b} for a, b in zip(tokens, labels, strict=True)]
        trainer = transformers.Trainer(model, arguments, train_dataset=data, callbacks=list(callbacks))
        trainer.train()
        return model, trainer.state.log_history[0]["loss"]

    callback = trainer_callback(probes="exact")
    model, logged_loss = fit(callback)
    # The Trainer counts its labels in its own way, so its loss is a multiple of the model's.
    batch = {"input_ids": tokens, "labels": labels}
    scale = logged_loss / start(**batch).loss.item()
    expected = lnp(start, lambda output, _: scale * output.loss, batch, probes="exact")
    assert [row["step"] for row in callback.tracker.rows] == [0, 1]
    assert matches(callback.tracker.rows[0], expected, 0.05 if kind == "bfloat16" else 1e-4)
    assert not model._forward_hooks
    assert same_weights(model, fit()[0])


def small_llama(transformers, kind="LlamaForCausalLM"):
    sizes = {"vocab_size": 5, "hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    return getattr(transformers, kind)(transformers.LlamaConfig(num_attention_heads=2, pad_token_id=0, **sizes))


def padded_tokens():
    tokens = torch.randint(1, 5, (4, 5))
    labels = tokens.clone()
    labels[:2, 2:] = -100
    return tokens, labels


def train_a_step(transformers, model, tokens, labels, kind=None, batch=2, **settings):
    """The callback's row, and the loss that the Trainer logs."""
    callback = trainer_callback(probes="exact")
    arguments = transformers.TrainingArguments(
        ".",
        max_steps=1,
        per_device_train_batch_size=batch,
        use_cpu=True,
        report_to="none",
        save_strategy="no",
        disable_tqdm=True,
        logging_steps=1,
        **{"gradient_accumulation_steps": 2} | settings,
    )
    data = [{"input_ids": a, "labels": b} for a, b in zip(tokens, labels, strict=True)]
    trainer = (kind or transformers.Trainer)(copy.deepcopy(model), arguments, train_dataset=data, callbacks=[callback])
    trainer.train()
    assert "training_step" not in vars(trainer)
    return callback.tracker.rows[0], trainer.state.log_history[0]["loss"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["smoothed", "compiled", "own loss", "own loss, no labels", "inner modules"])
def test_the_trainers_rows_are_of_the_loss_that_it_trains_on(monkeypatch, kind):
    transformers = pytest.importorskip("transformers")
    model, (tokens, labels) = small_llama(transformers), padded_tokens()

    class Own(transformers.Trainer):
        def compute_loss(self, model, inputs, **options):
            if kind == "inner modules":
                return model.lm_head(model.model(inputs["input_ids"]).last_hidden_state).cos().sum()
            return model(**inputs if kind == "own loss" else {"input_ids": inputs["input_ids"]}).logits.cos().sum()

    def loss_fn(output, _):
        if kind not in ("smoothed", "compiled"):
            return output.logits.cos().sum()
        return F.cross_entropy(output.logits[:, :-1].mT, labels[:, 1:], label_smoothing=0.2 * (kind == "smoothed"))

    settings = {"smoothed": {"label_smoothing_factor": 0.2}, "compiled": {"torch_compile_backend": "aot_eager"}}
    monkeypatch.setattr(os, "environ", os.environ.copy())  # the Trainer leaves its compiler there
    with monkeypatch.context() as patch:
        patch.setattr(Linearisation, "gradient", None)  # which would be a third backward pass
        size = {"batch": 4, "gradient_accumulation_steps": 1} if kind in settings else {"kind": Own}
        row, logged = train_a_step(transformers, model, tokens, labels, **size, **settings.get(kind, {}))
    scale = logged / loss_fn(model(tokens), None).item()
    assert matches(row, lnp(model, lambda f, y: scale * loss_fn(f, y), tokens, None, "exact"))


def _rank(rank, transformers, model, tokens, labels, folder):
    from accelerate.state import AcceleratorState

    AcceleratorState._reset_state(True)
    places = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    os.environ.update({name: str(value) for name, value in places.items()})
    torch.distributed.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=2)
    found = train_a_step(transformers, model, tokens, labels, batch=1, ddp_backend="gloo")
    (folder / f"{rank}.json").write_text(json.dumps(found))


@pytest.mark.skipif(sys.platform != "linux", reason="it forks, and names the loopback interface as on Linux")
@pytest.mark.filterwarnings("ignore")
def test_the_trainer_in_two_processes(tmp_path):
    """Every sample is the same, so each process's loss is the whole batch's."""
    transformers = pytest.importorskip("transformers")
    model, (tokens, labels) = small_llama(transformers), (each[:1].expand(4, -1) for each in padded_tokens())
    assert transformers.Trainer  # imported once, before the fork
    arguments = transformers, model, tokens, labels, tmp_path
    ranks = [multiprocessing.get_context("fork").Process(target=_rank, args=(rank, *arguments)) for rank in (0, 1)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join(120)
        process.kill()
    row, logged = json.loads((tmp_path / "0.json").read_text())
    batch = {"input_ids": tokens[:2], "labels": labels[:2]}
    scale = logged / model(**batch).loss.item()
    assert matches(row, lnp(model, lambda output, _: scale * output.loss, batch, probes="exact"))


def test_a_llama_classifier_has_a_rule_for_every_parameter():
    model = small_llama(pytest.importorskip("transformers"), "LlamaForSequenceClassification")
    tokens = torch.tensor([[1, 2, 3], [4, 1, 0], [2, 0, 0]])
    found = lnp(model, lambda output, _: output.loss, {"input_ids": tokens, "labels": torch.tensor([0, 1, 1])}, None, 1)
    assert found.general == ()
    assert found.chi_net_error > 0
    rows = (torch.autograd.grad(f, list(model.parameters()), retain_graph=True) for f in model(tokens).logits.flatten())
    exact = lnp(model, lambda output, _: output.logits.sum(), tokens, probes="exact")
    assert exact.chi_net == pytest.approx(sum(float(part.square().sum()) for row in rows for part in row), rel=1e-4)


def test_distilgpt2():
    transformers = pytest.importorskip("transformers")
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
        model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    except OSError as error:
        pytest.skip(f"distilbert/distilgpt2 cannot be fetched: {str(error).splitlines()[0]}")
    tokenizer.pad_token = tokenizer.eos_token
    text = ["Larger models reach further into the spectrum.", "The loss falls."]
    batch = tokenizer(text, padding=True, return_tensors="pt")
    batch["labels"] = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)

    found = lnp(model, lambda output, _: output.loss, batch, probes=1, seed=0)
    assert found.general == ()
    assert found.outputs == (int(batch.attention_mask.sum()) - 2) * model.config.vocab_size
    assert 0 < found.chi_pos < 1
    output = model(**batch)
    gradients = torch.autograd.grad(output.loss, list(model.parameters()))
    assert found.delta_loss == pytest.approx(sum(float(part.square().sum()) for part in gradients), rel=1e-4)

    # With a vocabulary cut to two words the Jacobian is small enough for brute force.
    model.lm_head.register_forward_hook(lambda layer, inputs, logits: logits[:, -1, 10:12])
    tokens = batch.input_ids[:1, :3]
    exact = lnp(model, lambda output, _: output.logits.square().sum(), tokens, probes="exact")
    rows = (torch.autograd.grad(f, list(model.parameters()), retain_graph=True) for f in model(tokens).logits.flatten())
    assert exact.chi_net == pytest.approx(sum(float(part.square().sum()) for row in rows for part in row), rel=1e-4)
