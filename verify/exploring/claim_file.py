"""The claim file that an exploration suggests."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from slopecheck.verify.core.files import write_atomically
from slopecheck.verify.exploring.result import Exploration, Suggestion

FLAT = 0.05  # a slope nearer to 0 than this gets an absolute tolerance
ON_A_TABLE = "A verdict on the table that suggested it shows nothing: point `data` to runs with fresh seeds."
ON_A_SIMULATOR = "`slopecheck verify` draws fresh seeds: none of those that suggested it."


def seen_from(folder: Path, path: str | Path) -> str:
    """A claim file names other files from its own folder."""
    return Path(os.path.relpath(Path(path).resolve(), folder.resolve())).as_posix()


def table_claim(found: Exploration, keys: Mapping[str, Any], where: Sequence[str]) -> str | None:
    """`keys` say how the table is read."""
    if found.suggestion is None:
        return None
    smallest = found.suggestion.smallest
    conditions = [*where, *(f"{name} = {label}" for name, label in found.group.items())]
    conditions += [f"{found.x} >= {smallest:.12g}"] if smallest else []
    return _claim(found, found.suggestion, {**keys, "where": conditions, "y": found.y}, {}, ON_A_TABLE)


def simulator_claim(
    found: Exploration, keys: Mapping[str, Any], sizes: Sequence[float], parameters: Mapping[str, Any]
) -> str | None:
    """`keys` name the experiment, its output and its trials."""
    if found.suggestion is None:
        return None
    kept = [size for size in sizes if size >= (found.suggestion.smallest or 0) * (1 - 1e-9)]
    return _claim(found, found.suggestion, {**keys, "sizes": kept}, parameters, ON_A_SIMULATOR)


def write_claim(text: str, folder: Path) -> Path:
    """Under a new name if there is another claim file already, which may hold the user's edits."""
    paths = (folder / f"claim{f'-{number}' * (number > 1)}.toml" for number in count(1))
    path = next(each for each in paths if not each.exists() or (each.is_file() and each.read_bytes() == text.encode()))
    write_atomically(path, text)
    return path


def _claim(
    found: Exploration, claim: Suggestion, keys: Mapping[str, Any], parameters: Mapping[str, Any], caveat: str
) -> str:
    entries = {
        "id": re.sub(r"[^\w.+]+", "-", "-".join([found.y, "against", found.x, *found.group.values()])).strip("-"),
        "source": f"Suggested by slopecheck explore. {caveat}",
        **keys,
        "x": found.x,
        "slope": claim.slope,
        "log_power": claim.log_power,
        "correction": claim.correction * (claim.correction != "unknown"),
        "tolerance": 0.05,
        "absolute": abs(claim.estimate) < FLAT,
    }
    low, high = claim.interval
    lines = [f"# {found.reading}", f"# The slope was measured as {claim.estimate:.4g}, from {low:.4g} to {high:.4g}."]
    lines += ["format = 1", *(["", "[parameters]", *_pairs(parameters)] if parameters else [])]
    return "\n".join([*lines, "", "[[claim]]", *_pairs({key: value for key, value in entries.items() if value}), ""])


def _pairs(table: Mapping[str, Any]) -> list[str]:
    return [
        f"{key if re.fullmatch('[A-Za-z0-9_]+', key) else _value(key)} = {_value(each)}" for key, each in table.items()
    ]


def _value(value: Any) -> str:
    """JSON's strings, numbers and lists are TOML's too."""
    return f"{{ {', '.join(_pairs(value))} }}" if isinstance(value, Mapping) else json.dumps(value, ensure_ascii=False)
