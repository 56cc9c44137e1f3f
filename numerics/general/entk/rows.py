"""The tracker's rows: writing, reading and plotting them."""

import csv
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from slopecheck.numerics.general.errors import ExperimentError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row: TypeAlias = dict[str, float]

MEASURED = ("loss", "delta_loss", "chi_loss", "chi_net", "chi_net_error", "chi_pos", "chi_pos_error")
COLUMNS = ("step", *MEASURED, "chi_pos_cross")
PANELS = {
    "loss": "loss",
    "chi_loss": r"$\chi_\mathrm{loss}$",
    "chi_net": r"$\chi_\mathrm{net}$",
    "chi_pos": r"$\chi_\mathrm{pos}$",
}


@contextmanager
def _file_errors(path: Path, action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ExperimentError(f"{str(path)!r} cannot be {action} ({error.strerror}): choose another path") from error


def require_writable(path: str | os.PathLike[str]) -> Path:
    """Refuse before training starts. Rows are only ever written to a file of such rows."""
    path = Path(path).absolute()
    if path.suffix not in (".csv", ".jsonl"):
        raise ExperimentError(f"{path.name!r} has an unknown format: end its name in .csv or .jsonl")
    with _file_errors(path, "written"):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a"):
            read_rows(path)
        if path.read_bytes()[-1:] not in (b"", b"\n"):
            with path.open("a") as file:
                file.write("\n")
    return path


def append_row(path: Path, row: Row) -> None:
    """Each row is on disk at once, so a crash loses none. JSON has no NaN or infinity, and gets null for them."""
    with _file_errors(path, "written"), path.open("a", newline="", encoding="utf-8") as file:
        if path.suffix == ".jsonl":
            print(json.dumps({name: value if math.isfinite(value) else None for name, value in row.items()}), file=file)
        else:
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            if not file.tell():
                writer.writeheader()
            writer.writerow(row)


def supersede(path: Path, step: int) -> Path | None:
    """Move the rows from this step on, which a run is about to repeat, to a file beside it. Returns that file."""
    rows = [row | {"step": int(row["step"])} for row in read_rows(path)]
    if all(row["step"] < step for row in rows):
        return None
    aside = require_writable(path.with_suffix(f".superseded{path.suffix}"))
    draft = path.with_suffix(f".draft{path.suffix}")
    with _file_errors(path, "written"):
        draft.write_bytes(b"")
        for row in rows:
            append_row(draft if row["step"] < step else aside, row)
        draft.replace(path)
    return aside


def read_rows(path: Path) -> list[Row]:
    try:
        with _file_errors(path, "read"), path.open(newline="", encoding="utf-8") as file:
            if path.suffix == ".jsonl":
                records = [json.loads(line) for line in file if line.strip()]
            else:
                reader = csv.DictReader(file)
                if reader.fieldnames is not None and tuple(reader.fieldnames) != COLUMNS:
                    raise KeyError(reader.fieldnames)
                records = list(reader)
        return [{name: math.nan if row[name] is None else float(row[name]) for name in COLUMNS} for row in records]
    except ExperimentError:
        raise
    except (KeyError, TypeError, ValueError, csv.Error, RecursionError) as error:
        raise ExperimentError(
            f"{str(path)!r} holds something other than a tracker's rows: name another file"
        ) from error


def plot_rows(
    rows: Sequence[Mapping[str, float]] | str | os.PathLike[str], path: str | os.PathLike[str] | None = None
) -> "Figure":
    """The loss and its three factors against the step, with one standard error shaded. `rows` may be their file."""
    from matplotlib.figure import Figure

    if isinstance(rows, str | os.PathLike):
        rows = read_rows(Path(rows))
    if not rows:
        raise ExperimentError("there are no rows to plot: observe a loss and back-propagate it first")
    column = {name: np.array([row.get(name, math.nan) for row in rows], dtype=float) for name in COLUMNS}
    steps = column["step"] + 1
    figure = Figure(figsize=(8, 5.5), layout="constrained")
    for axes, (name, label) in zip(figure.subplots(2, 2, sharex=True).flat, PANELS.items(), strict=True):
        values = column[name]
        axes.plot(steps, values, marker=".", label="one batch")
        if (errors := column.get(f"{name}_error")) is not None:
            axes.fill_between(steps, values - errors, values + errors, alpha=0.25, linewidth=0)
        if name == "chi_pos" and (column["chi_pos_cross"] > 0).any():
            axes.plot(steps, column["chi_pos_cross"], marker=".", linestyle="--", label="across micro-batches")
            axes.legend(frameon=False)
        axes.set(xscale="log", ylabel=label)
        if (values > 0).any() and not (values < 0).any():
            axes.set_yscale("log", nonpositive="mask")
        axes.grid(alpha=0.3)
    figure.supxlabel("step + 1", fontsize="medium")
    if path is not None:
        _save(figure, Path(path))
    return figure


def _save(figure: "Figure", path: Path) -> None:
    if path.suffix not in (".png", ".pdf", ".svg"):
        raise ExperimentError(f"{path.name!r} has an unknown format: end its name in .png, .pdf or .svg")
    with _file_errors(path, "written"):
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=150)
