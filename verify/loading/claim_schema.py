"""The keys of a TOML claim file, and reading one with errors that name the place."""

import re
import tomllib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.results import Status

FORMAT = 1
MAX_BYTES = 2**20
MAX_ENTRIES = 200
MAX_PARAMETERS = 50
MAX_DOTS = 1000

_OTHER_WORDS = {"function": "experiment", "lhs": "left", "rhs": "right", "limit": "as", "name": "id", "file": "data"}


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _named(value: object) -> object:
    return {str(item): item for item in value} if isinstance(value, list) else value


def _relation(value: object) -> object:
    signs = {"==": "=", "∼": "~", "≤": "<=", "≥": ">=", "≲": "O", "≪": "o"}
    signs |= dict.fromkeys(("Θ", "theta", "∝", "≍"), "Theta")
    return signs.get(value.strip(), value.strip()) if isinstance(value, str) else value


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


Text = Annotated[str, BeforeValidator(_as_text)]  # a formula, which may be written as a bare number
Pair = Annotated[list[Text], Field(min_length=2, max_length=2)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, BeforeValidator(_whole)]
Sizes = Annotated[list[Text], Field(max_length=1000)]
Names = Annotated[list[str], BeforeValidator(_as_list)]
Orders = Annotated[list[Positive], BeforeValidator(_as_list)]


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Parameter(Keys):
    value: Text | None = None
    range: Pair | None = None
    integer: bool = False
    sequence: bool = False


class Entry(Keys):
    id: Text
    statement: str = ""
    source: str = ""
    expected: Status = "supported"
    assume: Annotated[list[str], BeforeValidator(_as_list), Field(max_length=20)] = []


class StepEntry(Entry):
    left: Text
    right: Text
    relation: Annotated[Literal["=", "~", "<", "<=", ">", ">=", "O", "o", "Theta"], BeforeValidator(_relation)] = "="
    limit: Annotated[list[str], BeforeValidator(_as_list)] = Field(default=[], alias="as")
    along: Annotated[list[str], BeforeValidator(_as_list), Field(max_length=20)] = []
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.0


class Judged(Entry):
    grid: Annotated[list[dict[str, Annotated[list[Text], BeforeValidator(_as_list)]]], BeforeValidator(_as_list)] = []
    tolerance: Positive = 0.05
    absolute: bool = False
    rivals: Annotated[dict[str, Text], BeforeValidator(_named), Field(max_length=50)] = {}


class Measured(Judged):
    statistic: Literal["mean", "median", "log-mean"] = "mean"
    correction: Literal["unknown", "no-log", "none", "floor"] | Orders = "unknown"


class Law(Measured):
    x: str
    slope: Text | None = None
    prefactor: Text | None = None
    log_power: Text = "0"
    prefactor_tolerance: Positive = 0.1

    def unused(self) -> list[str]:
        """A slope claims nothing of the prefactor, and a file that has a tolerance for it all the same is told so."""
        idle = self.slope is not None and self.prefactor is None and "prefactor_tolerance" in self.model_fields_set
        return ["`prefactor_tolerance` has nothing to judge: add `prefactor`."] * idle


class FromFile(Keys):
    data: str | Annotated[list[str], Field(min_length=1)]
    sheet: str | None = None
    decimal: str | None = None
    columns: dict[str, Text] = {}
    where: dict[str, Any] | list[str] | str = {}
    keep: list[str] | str = []
    by: list[str] | str = []
    groups: str | None = None


class DataClaim(Law, FromFile):
    y: str
    slope: Text
    errors: str | None = None


class FitClaim(Judged, FromFile):
    law: str
    parameter: str
    prediction: Text
    objective: Literal["log-huber", "log", "plain"] = "log-huber"
    delta: Positive = 1e-3
    fixed: dict[str, Text] = {}
    bounds: dict[str, Annotated[list[float], Field(min_length=2, max_length=2)]] = {}


class Simulated(Measured):
    experiment: str
    y: str | None = None
    prediction: Text | None = None
    arguments: dict[str, Any] = {}
    exact: str | None = None
    exact_kind: Literal["exact", "lower-bound", "upper-bound", "approximation"] = "exact"
    exact_order: Orders | None = None


class ExperimentClaim(Law, Simulated):
    sizes: Sizes
    trials: Count | list[Count] = 24
    along: dict[str, Text] = {}
    reach: Positive | None = None


class TwoSizes(Simulated):
    x: Annotated[list[str], Field(min_length=2, max_length=2)]


class GridClaim(TwoSizes):
    sizes: dict[str, Sizes]
    trials: Count = 24
    prefactor_tolerance: Positive | Literal[False] = 0.1


class BudgetClaim(TwoSizes):
    cost: str
    budgets: Sizes
    trials: Count | list[Count] = 24
    window: Sizes = ["1/4", "4"]
    around: Text | None = None
    fractional: Names = []
    judged: Names = []
    correction: Literal["unknown", "no-log", "none", "floor", "1/size"] | Orders = "unknown"  # type: ignore[assignment]
    prediction: Text | dict[str, Text] | None = None  # type: ignore[assignment]


class ClaimFile(Keys):
    format: int = FORMAT
    parameters: Annotated[dict[str, Any], Field(max_length=MAX_PARAMETERS)] = {}
    definitions: Annotated[dict[str, Text], Field(max_length=MAX_ENTRIES)] = {}
    derivation: Annotated[list[dict[str, Any]], BeforeValidator(_as_list), Field(max_length=MAX_ENTRIES)] = []
    step: Annotated[list[dict[str, Any]], BeforeValidator(_as_list), Field(max_length=MAX_ENTRIES)] = []
    claim: Annotated[list[dict[str, Any]], BeforeValidator(_as_list), Field(max_length=MAX_ENTRIES)] = []


Model = TypeVar("Model", bound=Keys)


def validated(model: type[Model], table: Mapping[str, Any]) -> Model:
    keys = [field.alias or name for name, field in model.model_fields.items()]
    for key in table:
        if key not in keys:
            if _OTHER_WORDS.get(key) in keys:
                raise InputError(f"unknown key {key!r}: did you mean {_OTHER_WORDS[key]!r}?")
            raise unknown_name("key", key[:80], keys)
    try:
        return model.model_validate(table)
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0])
        if fault["type"] == "missing":
            raise InputError(f"the key {key!r} is missing: add it") from None
        if fault["type"] == "too_long" and len(fault["loc"]) == 1:
            given, most = fault["ctx"]["actual_length"], fault["ctx"]["max_length"]
            fix = "split the file" if model is ClaimFile else "shorten it"
            raise InputError(f"{key} has {given} entries, and may have at most {most}: {fix}") from None
        shown = f"{table[key]!r:.60}"
        if isinstance(table[key], list | dict) and shown != repr(table[key]):
            shown = f"a {'list' if isinstance(table[key], list) else 'table'} of {len(table[key])} entries"
        advice = fault["msg"].replace("Input should", "it should").replace(" after validation", "")
        raise InputError(f"{key} is {shown}: {advice[0].lower()}{advice[1:]}") from None


def claim_model(table: Mapping[str, Any]) -> type[Judged]:
    """The kind of claim whose keys the table has most of, so that a misspelt key is held against the right list."""
    if "experiment" in table and "data" in table:
        raise InputError("it has both `data` and `experiment`: keep one")
    if table.keys() & {"cost", "budgets"}:
        return BudgetClaim
    if isinstance(table.get("sizes"), dict):
        return GridClaim
    if isinstance(table.get("x"), list) and "experiment" in table:
        raise InputError("it has two sizes: give `sizes` as a table of lists, or `along`, or `cost` and `budgets`")
    if table.keys() & {"experiment", "function", "sizes"}:
        return ExperimentClaim
    return FitClaim if table.keys() & {"law", "parameter"} else DataClaim


def on_one_size(table: Mapping[str, Any]) -> Mapping[str, Any]:
    """A claim along a path may name both sizes in `x`, and give its `sizes` as a table. It sweeps only one."""
    if not isinstance(along := table.get("along"), dict) or not along:
        return table
    x, sizes = table.get("x"), table.get("sizes")
    if isinstance(x, list) and len(swept := [name for name in x if not (isinstance(name, str) and name in along)]) == 1:
        x = swept[0]
    if isinstance(sizes, dict):
        if list(sizes) != [x]:
            raise InputError(f"`along` gives {next(iter(along))}, so `sizes` lists the other size alone: mend it")
        sizes = sizes[x]
    return {**table, **{key: value for key, value in {"x": x, "sizes": sizes}.items() if value is not None}}


def _toml_advice(line: str) -> str:
    key, _, value = line.partition("=")
    if line.startswith("```"):
        return "remove the Markdown fence"
    if re.search("[“”‘’]", line):
        return "use straight quotes"
    if "\xa0" in line:
        return "replace its no-break spaces with plain ones"
    if not key.isascii() or " " in key.strip():
        return 'put the key in quotes, as in "α" = 1'
    if "\\" in value:
        return "put text that holds a backslash in single quotes"
    return 'mend it; formulas and fractions need quotes, as in "1/2"'


def _document(text: str) -> dict[str, Any]:
    if any(line.count(".") > MAX_DOTS for line in text.split("\n")):  # A dotted key costs the square of its parts.
        raise InputError(f"has a line with more than {MAX_DOTS} dots: shorten it")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError("is nested too deeply: flatten it") from None
    except ValueError as error:
        number = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else ""
        advice = "give each key once" if "overwrite" in str(error) or "twice" in str(error) else _toml_advice(line)
        raise InputError(f"is not valid TOML ({error!s:.150}): {advice}") from None


def parse_claim_file(text: str) -> ClaimFile:
    document = _document(re.sub("\r\n?", "\n", text))
    version = document.get("format", FORMAT)
    if type(version) is not int or version < 1:
        raise InputError(f"format is {version!r:.40}: write format = {FORMAT}, or leave it out")
    if version > FORMAT:
        raise InputError(f"has format {version}, and this version reads up to {FORMAT}: upgrade slopecheck")
    return validated(ClaimFile, document)
