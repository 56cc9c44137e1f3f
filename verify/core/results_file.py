"""Reading a results.json, which may have been edited, cut short, or written by another version."""

from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.files import read_text
from slopecheck.verify.core.results import SCHEMA, Plot, Results
from slopecheck.verify.core.text import one_line

MAX_BYTES = 64 * 2**20
_FIX = "give a results.json written by `slopecheck verify`"


def read_results(path: Path | str) -> Results:
    """The run stored in the file, or in the folder's results.json. Fields that this version lacks are ignored."""
    path = results_path(Path(path))
    name = one_line(str(path))
    document = _parse(read_text(path, MAX_BYTES, "verify fewer claims in one run"), name)
    if not isinstance(document, dict) or not {"schema", "claims"} <= document.keys():
        raise InputError(f"{name} is not a results file, as it lacks `schema` or `claims`: {_FIX}")
    version = document["schema"]
    if type(version) is not int or version < 1:
        raise InputError(f"{name} is not a results file, as its `schema` is not a version number: {_FIX}")
    if version > SCHEMA:
        raise InputError(f"{name} has format {version}, and this version reads up to {SCHEMA}: upgrade slopecheck")
    try:
        results = Results.model_validate(document)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = one_line("".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in fault["loc"]), 120)
        raise InputError(f"{name} is wrong at {place[1:]} ({fault['msg']}): mend it, or {_FIX}") from error
    for index, claim in enumerate(results.claims):
        if not all(map(_lengths_agree, (*claim.plots, *claim.overview))):
            raise InputError(f"{name} is wrong at claims[{index}].plots (lists of unequal length): mend it, or {_FIX}")
    return results


def results_path(path: Path) -> Path:
    """A run's folder stands for its results.json."""
    try:
        return path / "results.json" if path.is_dir() else path
    except OSError:  # reading it will say why
        return path


def _parse(text: str, name: str) -> object:
    try:
        return from_json(text)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise InputError(f"{name} is nested too deeply to be a results file: {_FIX}") from error
        raise InputError(f"{name} is not JSON ({one_line(str(error), 120)}): {_FIX}") from error


def _lengths_agree(plot: Plot) -> bool:
    for series in plot.series:
        if any(values is not None and len(values) != len(series.x) for values in (series.y, series.low, series.high)):
            return False
    grid = plot.heatmap
    return grid is None or (len(grid.values) == len(grid.y) and all(len(row) == len(grid.x) for row in grid.values))
