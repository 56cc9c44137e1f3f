"""A model family with its data, as a small value that a trial can be sent and stored under."""

from dataclasses import dataclass
from functools import lru_cache

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.spectral.data.examples import Examples, Family
from slopecheck.numerics.spectral.data.sources import read_examples


@dataclass(frozen=True)
class Task:
    """A family and its data: a file, or else the default. With the digest in it, cached trials follow the content."""

    family: Family
    path: str | None
    digest: str


def find_task(family: Family, path: str | None = None) -> Task | None:
    """Read the data now, so that a bad file is refused before any training. None for classes without labels."""
    examples = read_examples(family, path)
    return None if examples is None else Task(family, path, examples.digest)


@lru_cache(maxsize=3)
def load(task: Task) -> Examples:
    examples = read_examples(task.family, task.path)
    if examples is None or examples.digest != task.digest:
        raise ExperimentError(f"{task.path or 'the default data'} is not what it was when the run began: run again")
    return examples
