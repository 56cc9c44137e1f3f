"""The forms that a forecast tries, and each one's fits to the whole table and to its smaller runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from slopecheck.verify.fitting.descent import descend
from slopecheck.verify.fitting.extrapolation import Mask
from slopecheck.verify.fitting.law import Law, read_law
from slopecheck.verify.fitting.problem import Problem
from slopecheck.verify.fitting.search import NoValueError, find_minima, screen
from slopecheck.verify.tables.program import BoundProgram, Floats, Program
from slopecheck.verify.tables.table import as_table

# In each, a, b and c are positive exponents, g and h exponents of either sign, and capitals positive constants.
ONE_SIZE = {
    "power": "A/N^a",
    "floor": "E + A/N^a",
    "shifted": "E + A/(N + K)^a",
    "broken": "A/N^a*(1 + N/K)^g",
    "broken, floor": "E + A/N^a*(1 + N/K)^g",
}
TWO_SIZES = {
    "additive": "E + A/N^a + B/D^b",
    "one exponent": "E + A/N^a + B/D^a",
    "coupled": "E + A*(N^(-a/b) + K/D)^b",
    "freely coupled": "E + A*(N^(-a/c) + K*D^(-b/c))^c",
    "additive, no floor": "A/N^a + B/D^b",
    "coupled, no floor": "A*(N^(-a/b) + K/D)^b",
    "broken": "(A/N^a + B/D^b)*(1 + N*D/K)^g",
}
# For a quantity that rises with one size and falls with the other, as a best learning rate may.
OPPOSED = {"product": "A*N^g*D^h"}

DELTA = 5e-3  # of Huber's loss, about the scatter of a loss between seeds
EMPHASIS = 2.5  # the log of the weight of the largest run over that of the smallest
STARTS, DRAWS_PER_START = 4, 15
RESAMPLES = 24
_BOUNDS = dict.fromkeys("abc", (0.01, 3.0)) | dict.fromkeys("gh", (-3.0, 3.0))


@dataclass(frozen=True)
class Sample:
    """The runs, the masks of the back-tests, and the weights of the runs in each resample."""

    sizes: Mapping[str, Floats]
    y: Floats
    scale: Floats
    masks: Sequence[Mask]
    resampled: Floats

    def weights(self, mask: Mask) -> Floats:
        """Larger runs count for more, since they are nearer to what is forecast."""
        seen = self.scale[mask]
        weights = mask * np.exp(EMPHASIS * np.minimum(self.scale - seen.max(), 0) / (np.ptp(seen) or 1))
        return np.asarray(weights / weights[mask].mean())


@dataclass(frozen=True)
class Form:
    """`program` gives y to the power `sign`. `inputs` maps each of its names to a size and that size's unit."""

    name: str
    formula: str
    program: Program
    inputs: Mapping[str, tuple[str, float]]
    unit: float = 1.0
    sign: int = 1
    is_own: bool = False

    @property
    def size(self) -> int:
        return len(self.program.names("parameter"))

    def columns(self, at: Mapping[str, Any]) -> dict[str, Any]:
        return {name: at[size] / unit for name, (size, unit) in self.inputs.items()}

    def logs(self, at: Mapping[str, Any], points: Floats) -> Floats:
        """log y at the sizes, for each row of parameters."""
        values = BoundProgram(self.program, self.columns(at)).values(points)
        return np.asarray(self.sign * np.log(values) + np.log(self.unit))


@dataclass(frozen=True)
class FittedForm:
    """`points` has a row for each back-test, then one for all runs, then one for each resample."""

    form: Form
    points: Floats


def usual_forms(sizes: Mapping[str, Floats], y: Floats) -> list[Form]:
    """They fall towards a floor. For a y that rises they are fitted to 1/y, and so rise towards a ceiling."""
    logs = np.column_stack([np.log(column) - np.log(column).mean() for column in sizes.values()])
    trend = np.linalg.lstsq(logs, np.log(y) - np.log(y).mean(), rcond=0.01)[0]
    sign, unit = -1 if trend.sum() > 0 else 1, float(np.exp(np.log(y).mean()))
    formulas = ONE_SIZE if len(sizes) == 1 else TWO_SIZES | (OPPOSED if trend.prod() < 0 else {})
    inputs = {key: (name, float(np.exp(np.log(sizes[name]).mean()))) for key, name in zip("ND", sizes, strict=False)}
    blank = as_table({name: [1.0] for name in (*inputs, "y")})
    spelling = str.maketrans({key: name if name.isidentifier() else f"`{name}`" for key, (name, _) in inputs.items()})
    return [
        Form(
            name,
            formula.translate(spelling).join(("", "") if sign == 1 else ("1/(", ")")),
            read_law(f"y = {formula}", blank, {}).formula,
            inputs,
            unit,
            sign,
        )
        for name, formula in formulas.items()
    ]


def own_form(name: str, law: Law, names: Mapping[str, str]) -> Form:
    """A user's law. `names` gives the size that each column is."""
    inputs = {variable: (names[law.columns[variable]], 1.0) for variable in law.variables}
    return Form(name, law.text, law.formula, inputs, is_own=True)


def fit_form(form: Form, sample: Sample, random: np.random.Generator) -> FittedForm | None:
    """Each back-test starts from points that were chosen on its own runs alone. None if the law has no value."""
    names = form.program.names("parameter")
    bounds = [(-np.inf, np.inf) if form.is_own else _BOUNDS.get(name, (0.0, np.inf)) for name in names]
    target = (sample.y / form.unit) ** form.sign
    problem = Problem(form.program, form.columns(sample.sizes), target, True, DELTA, *np.array(bounds).T)
    masks = [*sample.masks, np.ones(len(target), dtype=bool)]
    points = []
    try:
        starts = [_starts(form, problem.on_rows(mask), random) for mask in masks]
    except NoValueError:
        return None
    weights = [np.tile(sample.weights(mask), (len(each), 1)) for mask, each in zip(masks, starts, strict=True)]
    if form.is_own:  # it may have no value on the runs that are held out
        for mask, each, weight in zip(masks, starts, weights, strict=True):
            ends = descend(problem.on_rows(mask), each, 40, 1e-6, weights=weight[:, mask])
            points.append(ends.points[ends.costs.argmin()])
    else:
        ends = descend(problem, np.concatenate(starts), 40, 1e-6, weights=np.concatenate(weights))
        parts = np.split(np.arange(len(ends.costs)), np.cumsum([len(each) for each in starts])[:-1])
        points = [ends.points[part[ends.costs[part].argmin()]] for part in parts]
    again = np.tile(points[-1], (len(sample.resampled), 1))
    resampled = descend(problem, again, 12, 1e-5, weights=sample.resampled * sample.weights(masks[-1])).points
    return FittedForm(form, np.vstack([points, resampled]))


def _starts(form: Form, problem: Problem, random: np.random.Generator) -> Floats:
    """In the sizes' own units, a usual form's constants are of order one, so a few dozen draws find its basin."""
    if form.is_own:
        return find_minima(problem, random, effort=0.3).minima.points[:STARTS]
    shape = (STARTS * DRAWS_PER_START, problem.size)
    exponents = np.exp(random.uniform(np.log(0.03), 0, shape))
    exponents = np.where(problem.low < 0, exponents * random.choice([-0.3, 0.3], shape), exponents)
    points, costs = screen(problem, np.where(problem.high < np.inf, exponents, np.exp(1.5 * random.normal(size=shape))))
    if len(points) < STARTS:
        raise NoValueError
    return points[[part[costs[part].argmin()] for part in np.array_split(np.arange(len(points)), STARTS)]]
