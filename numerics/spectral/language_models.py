"""The spectral position of pretrained causal language models, on the same windows of a text."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from slopecheck.numerics import lnp_accumulated
from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.general.resources import require_device, require_memory
from slopecheck.numerics.spectral.hub import ModelUnavailableError, fetching
from slopecheck.numerics.spectral.networks import seeded, token_loss
from slopecheck.numerics.spectral.tasks import Task, load
from slopecheck.numerics.spectral.training import Curves, Measurement, curves

WINDOW = 64  # tokens that are predicted in one window
BYTES_A_TOKEN = 8  # are read at first, and more where that gives too few


@dataclass(frozen=True)
class Checkpoint:
    """A name on the hub or a folder. With a `version`, stored trials follow the weights."""

    name: str
    version: str = ""


@contextmanager
def _library(name: str) -> Iterator[Any]:
    """transformers, without a progress bar for every load."""
    with fetching(name):
        import transformers

        shown = transformers.logging.is_progress_bar_enabled()
        transformers.logging.disable_progress_bar()
        try:
            yield transformers
        finally:
            if shown:
                transformers.logging.enable_progress_bar()


def _load(name: str, random_seed: int | None = None) -> nn.Module:
    """In float32, whatever it was saved in. Code that comes with a model is never run."""
    options = {"dtype": torch.float32, "trust_remote_code": False}
    with _library(name) as transformers:
        if random_seed is None:
            model, report = transformers.AutoModelForCausalLM.from_pretrained(name, output_loading_info=True, **options)
        else:
            with seeded(random_seed):
                config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
                model = transformers.AutoModelForCausalLM.from_config(config, **options)
    if random_seed is None and (missing := sorted(report["missing_keys"])):
        raise ExperimentError(f"{name} has no weights for {missing[0]}: give a whole causal language model")
    loaded: nn.Module = model.eval()
    return loaded


def _tokeniser(name: str) -> Any:
    with _library(name) as transformers:
        return transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def _describe(name: str, pieces: int) -> tuple[int, Checkpoint]:
    if Path(name).is_dir():
        name = str(Path(name).resolve())
    with _library(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        with torch.device("meta"):
            model = transformers.AutoModelForCausalLM.from_config(config, trust_remote_code=False)
        folder = Path(transformers.utils.cached_file(name, "config.json")).parent
    if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", False):
        raise ExperimentError(f"{name} is an encoder, which sees the tokens it predicts: give a causal language model")
    if 0 < (getattr(config, "max_position_embeddings", None) or WINDOW) < WINDOW:
        raise ExperimentError(f"{name} reads fewer than {WINDOW} tokens at once: give a model with a longer context")
    if not _tokeniser(name)("a text", add_special_tokens=False).input_ids:
        raise ExperimentError(f"{name} has no tokeniser: save one in its folder, with save_pretrained")
    size = sum(parameter.numel() for parameter in model.parameters())
    require_memory(4.0 * size * (pieces + 5), f"measuring {name}", "use a smaller model")
    # A snapshot of the hub is named for its commit.
    files = sorted((f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in folder.iterdir() if f.is_file())
    version = hashlib.blake2b(repr(files).encode(), digest_size=8).hexdigest() if Path(name).is_dir() else folder.name
    return size, Checkpoint(name, version)


def find_ladder(names: Sequence[str], pieces: int) -> tuple[Checkpoint, ...]:
    """The models from smallest to largest. Any that cannot be measured is refused now, before its weights are read."""
    try:
        sized = sorted((_describe(name, pieces) for name in dict.fromkeys(names)), key=lambda pair: pair[0])
    except ModelUnavailableError as error:
        raise ExperimentError(str(error)) from None
    if len(sized) < 2 or sized[0][0] == sized[-1][0]:
        raise ExperimentError("the models do not differ in size: give at least two sizes, as in --models small,large")
    return tuple(checkpoint for _, checkpoint in sized)


def window(text: Tensor, start: int, tokeniser: Any) -> list[int]:
    """The tokens of the text from the first whole word after a byte. Its end runs on into its start."""
    for length in (WINDOW * BYTES_A_TOKEN * 4**power for power in range(6)):
        passage = text[torch.arange(start, start + length) % len(text)].numpy().tobytes().decode(errors="ignore")
        first_space = max(passage.find(" ", 0, WINDOW), 0)
        tokens: list[int] = tokeniser(passage[first_space:], add_special_tokens=False, verbose=False).input_ids
        if len(tokens) > WINDOW + 1:  # the last may be half a word
            return tokens[: WINDOW + 1]
    raise ExperimentError(f"the text near byte {start:,} gives too few tokens: use text that the tokeniser can read")


def _measure(model: nn.Module, batches: Tensor, seed: int, device: str) -> Measurement:
    pieces = [({"input_ids": batch[:, :-1], "use_cache": False}, batch[:, 1:]) for batch in batches.to(device)]
    m = lnp_accumulated(
        model.to(device), lambda f, y: token_loss(f.logits, y), pieces, 1, seed=seed, cross=True, normalise=True
    )
    return {"loss": m.loss, "chi_net": m.chi_net, "same-batch": m.chi_pos_same_batch, "cross-batch": m.chi_pos}


def ladder_positions(
    windows: int, seed: int, *, ladder: Sequence[Checkpoint], task: Task, pieces: int, device: str = "cpu"
) -> Curves:
    """Each model on the same `pieces` batches of that many windows, and random copies of the smallest and largest."""
    require_device(device)
    text = load(task).values
    starts = np.random.default_rng(seed).integers(len(text), size=(pieces, windows)).tolist()
    trained, random, sizes = [], [], []
    for checkpoint in ladder:
        tokeniser = _tokeniser(checkpoint.name)
        batches = torch.tensor([[window(text, start, tokeniser) for start in batch] for batch in starts])
        model = _load(checkpoint.name)
        sizes.append(float(sum(parameter.numel() for parameter in model.parameters())))
        trained.append(_measure(model, batches, seed, device))
        del model
        if checkpoint in (ladder[0], ladder[-1]):
            random.append(_measure(_load(checkpoint.name, seed), batches, seed, device))
    return curves(trained) | {f"random {name}": each for name, each in curves(random).items()} | {"parameters": sizes}
