"""Pretrained models, from the Hugging Face hub or a folder."""

from collections.abc import Iterator
from contextlib import contextmanager


class ModelUnavailableError(Exception):
    """Not the input's fault in a built-in claim, which goes without a verdict while the others run."""


@contextmanager
def fetching(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ModelUnavailableError(f"{name} needs {error.name}: install slopecheck's extra [transformers]") from error
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelUnavailableError(
            f"cannot load {name} ({cause:.160}): check the name and the network, or give a model's folder"
        ) from error
