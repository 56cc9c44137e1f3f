"""`reach --models` on tiny models that are saved in folders. Nothing is downloaded."""

import shutil

import numpy as np
import pytest
import torch

from slopecheck.numerics.spectral import language_models
from slopecheck.numerics.spectral.language_models import Checkpoint, find_ladder, ladder_positions, window
from slopecheck.numerics.spectral.tasks import find_task
from slopecheck.verify import run_claims
from slopecheck.verify.builtin.spectral import pretrained_reach

transformers = pytest.importorskip("transformers")
WORDS = ["the", "cat", "dog", "sat", "ran", "café"]
WINDOW = 4


@pytest.fixture(autouse=True)
def short_windows(monkeypatch):
    monkeypatch.setattr(language_models, "WINDOW", WINDOW)
    monkeypatch.setitem(pretrained_reach.TRIALS, "quick", 2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    import tokenizers

    folder = tmp_path_factory.mktemp("models")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: i for i, w in enumerate([*WORDS, "?"])}, "?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    torch.manual_seed(0)
    for name, width in {"small": 4, "large": 8}.items():
        sizes = {"hidden_size": width, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 2}
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=7, **sizes))
        model.half().save_pretrained(folder / name)
        transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder / name)
    model.save_pretrained(folder / "wordless")
    shutil.copytree(folder / "large", folder / "headless")
    model.model.save_pretrained(folder / "headless")
    transformers.BertConfig(hidden_size=4, num_attention_heads=1, num_hidden_layers=1).save_pretrained(folder / "bert")
    (folder / "a.txt").write_text(" ".join(np.random.default_rng(0).choice(WORDS, 2000)), encoding="utf-8")
    return folder


def test_the_command_compares_models_from_smallest_to_largest(cli, folder, monkeypatch):
    monkeypatch.setattr("slopecheck.verify.report.writer.write_report", lambda *_: type("", (), {"pdf_note": ""}))
    models = f"{folder / 'large'}, {folder / 'small'}"
    outcome = cli("reach", "--models", models, "--text", folder / "a.txt", "--workers", 1, "--json")
    (claim,) = outcome.json["claims"]
    assert (claim["id"], claim["status"], outcome.code) == ("spectral.pretrained-reach", "inconclusive", 3)
    assert "not the paper's experiment" in claim["statement"]
    assert [note.split()[0] for note in claim["notes"][2:4]] == [str(folder / "small"), str(folder / "large")]
    assert "--models" in outcome.json["command"]


def test_models_see_the_same_batches_in_single_precision(folder):
    small, task = Checkpoint(str(folder / "small")), find_task("text", str(folder / "a.txt"))
    found = ladder_positions(2, 5, ladder=[small, small], task=task, pieces=2)
    assert found["same-batch"][0] == found["same-batch"][1] != found["random same-batch"][0]

    model = transformers.AutoModelForCausalLM.from_pretrained(small.name).float()
    text = torch.tensor(list((folder / "a.txt").read_bytes() + b"\n\n"), dtype=torch.uint8)
    tokeniser, starts = language_models._tokeniser(small.name), np.random.default_rng(5).integers(len(text), size=4)
    tokens = torch.tensor([window(text, start, tokeniser) for start in starts.tolist()])
    assert found["loss"][0] == pytest.approx(model(tokens, labels=tokens).loss.item(), rel=1e-5)


def test_a_window_runs_on_past_blanks_and_the_end(folder):
    text = torch.tensor(list(b"the cat" + b" " * 500 + b"dog sat "), dtype=torch.uint8)
    assert window(text, 1, language_models._tokeniser(str(folder / "small"))) == [1, 2, 3, 0, 1]


def test_stored_trials_follow_the_weights(folder, tmp_path):
    shutil.copytree(folder / "small", tmp_path / "small")
    names = [str(tmp_path / "small"), str(folder / "large")]
    before = find_ladder(names, 2)
    shutil.copy(folder / "large" / "model.safetensors", tmp_path / "small")
    after = find_ladder(names, 2)
    assert (after[0] == before[0], after[1] == before[1]) == (False, True)


def test_a_built_in_model_that_cannot_be_fetched_costs_only_its_own_verdict(folder, monkeypatch):
    monkeypatch.setattr(pretrained_reach, "PYTHIA", (Checkpoint(str(folder / "no" / "such")),) * 3)
    (result,) = run_claims(pretrained_reach.PRETRAINED_REACH).claims
    assert (result.status, result.expected) == ("inconclusive", "supported")
    assert "cannot load" in result.reason


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("small", "do not differ in size"),
        ("no/such", "cannot load"),
        (".", "cannot load"),
        ("wordless", "tokeniser|cannot load"),
        ("bert", "is an encoder"),
        ("headless", "no weights for lm_head"),
    ],
)
def test_a_model_that_cannot_be_measured_gets_one_line(cli, folder, other, message):
    outcome = cli(
        "reach", "--models", f"{folder / 'small'},{folder / other}", "--text", folder / "a.txt", "--workers", 1
    )
    assert outcome.code == 2
    assert any(words in outcome.err.splitlines()[-1] for words in message.split("|"))
