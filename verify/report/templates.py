"""The Jinja settings that the LaTeX and HTML templates share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from slopecheck.verify.core.text import one_line, sentence
from slopecheck.verify.report import papers, wording
from slopecheck.verify.report.numbers import significant


def make_environment(filters: Mapping[str, Callable[..., str]], **options: Any) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
        **options,
    )
    environment.globals.update(wording=wording, papers=papers)
    environment.filters.update(filters, one_line=one_line, sentence=sentence, significant=significant)
    return environment
