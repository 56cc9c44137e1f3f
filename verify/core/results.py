"""What a run found, as stored in results.json. A report is a function of these records alone.

Fields named `latex` or `symbol` hold LaTeX mathematics. Every other string is plain text, which may be a user's.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from slopecheck.verify.core import notebook

SCHEMA = 1

Status = Literal["supported", "refuted", "inconclusive", "out-of-domain"]
LinkStatus = Literal["holds", "fails", "undecided"]


class Record(BaseModel):
    """Frozen, and strict JSON: an infinite bound is written as the string "Infinity"."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings", validate_by_name=True, serialize_by_alias=True)


class Formula(Record):
    """A named piece of mathematics: an assumption, or a step of a derivation. `text` stands in for `latex`."""

    name: str
    text: str = ""
    latex: str = ""


class Link(Record):
    """One check that the verdict rests on, with its figures where it compares a number."""

    name: str
    status: LinkStatus
    detail: str
    predicted: float | None = None
    estimate: float | None = None
    interval: tuple[float, float] | None = None


class RivalResult(Record):
    """The verdict on a plausible wrong version of the claim."""

    name: str
    status: Status
    predicted: float | None = None
    detail: str = ""


class Series(Record):
    """Points, a curve, or the outline of an area. `low` and `high` are the ends of 99% error bars."""

    label: str
    x: tuple[float, ...]
    y: tuple[float, ...]
    low: tuple[float, ...] | None = None
    high: tuple[float, ...] | None = None
    style: Literal["points", "line", "dashed", "dotted", "joined", "area"] = "points"
    group: int | None = None  # series of one group share a colour


class Heatmap(Record):
    """A value on a grid, `values[row][column]` at `y[row]`, `x[column]`."""

    label: str
    x: tuple[float, ...]
    y: tuple[float, ...]
    values: tuple[tuple[float | None, ...], ...]
    scale: Literal["log", "linear"] = "log"


class Plot(Record):
    caption: str
    x_label: str
    y_label: str
    series: tuple[Series, ...] = ()
    heatmap: Heatmap | None = None
    x_scale: Literal["log", "linear"] = "log"
    y_scale: Literal["log", "linear"] = "log"


class Finding(Record):
    """What a test concluded from its measurements."""

    status: Status
    reason: str
    advice: str = ""
    quantity: str = ""  # what `predicted` and `estimate` are values of
    symbol: str = ""
    latex: str = ""  # the law that is claimed
    predicted: float | None = None
    estimate: float | None = None
    interval: tuple[float, float] | None = None
    tolerance: float | None = None
    tolerance_kind: Literal["relative", "absolute"] = "relative"
    counterexample: dict[str, float] | None = None  # where a refuted step breaks
    correction: str | None = None  # the right side with which it holds
    file: str | None = None  # of a link in a paper
    line: int | None = None
    required: bool = True  # False where no verdict is no failure
    links: tuple[Link, ...] = ()
    rivals: tuple[RivalResult, ...] = ()
    derivation: tuple[Formula, ...] = ()
    plots: tuple[Plot, ...] = ()
    overview: tuple[Plot, ...] = ()  # what the report opens with. A grid's plots stand at its first point
    notes: tuple[str, ...] = ()


class SweepRecord(Record):
    """The design of one sweep, fixed before its data was drawn."""

    name: str
    sizes: tuple[float, ...]
    trials: tuple[int, ...]


class ClaimResult(Finding):
    """A finding, with the claim and the design that it belongs to."""

    id: str
    statement: str = ""
    source: str = ""
    expected: Status = "supported"
    parameters: dict[str, str] = Field(default_factory=dict)
    assumptions: tuple[Formula, ...] = ()
    sweeps: tuple[SweepRecord, ...] = ()

    def _repr_html_(self) -> str:
        return notebook.render(self)


class Skipped(Record):
    """A link of a paper that was not judged. `advice` names the comment that would make it checkable."""

    file: str
    line: int
    reason: str
    advice: str = ""
    latex: str = ""  # the link as it was read, if it was


class Results(Record):
    """One run: its claims, and all that is needed to repeat it."""

    schema_version: int = Field(default=SCHEMA, alias="schema")
    claims: tuple[ClaimResult, ...]
    skipped: tuple[Skipped, ...] = ()
    title: str = "Scaling claims, checked"
    seed: int = 0
    profile: str = "quick"
    command: str = ""
    versions: dict[str, str] = Field(default_factory=dict)

    def _repr_html_(self) -> str:
        return notebook.render(self)
