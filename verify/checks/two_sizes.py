"""Experiments and exact values that take two sizes."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.verify.checks.finite_size import FiniteSize
from slopecheck.verify.claims.claim import Settings, require_callable_with
from slopecheck.verify.claims.conclusion import as_link
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Link
from slopecheck.verify.running.sweep import Sweep
from slopecheck.verify.stats.agreement import check_agreement
from slopecheck.verify.stats.centres.observations import Floats
from slopecheck.verify.stats.judgement import simultaneous

MAX_GRID = 2500
Names = tuple[str, str]
Line = tuple[str, Floats, Floats, Floats]  # its label, and for each trial the two sizes and the measured value


def two_names(names: Iterable[Any]) -> Names:
    listed = [canonical_name(str(name)) for name in names]
    if isinstance(names, str) or len(listed) != 2 or listed[0] == listed[1]:
        raise InputError(f"the sizes are named {listed}: name two, like N and D")
    return listed[0], listed[1]


def _arguments(function: Callable[..., Any]) -> dict[str, str]:
    """The function's own spelling of each of its arguments."""
    try:
        return {canonical_name(name): name for name in inspect.signature(function).parameters}
    except ValueError:
        return {}


def _at_both(
    size: float, seed: int, *, function: Callable[..., Any], keywords: Sequence[str], seconds: Mapping[float, float]
) -> Any:
    values = (size, seconds[size], seed)
    return function(**dict(zip(keywords, values, strict=True))) if keywords else function(*values)


def _keywords(experiment: Callable[..., Any], names: Names) -> tuple[str, ...]:
    """The arguments that take the two sizes and the seed, or none if they are to go by position, in that order."""
    spelt = _arguments(experiment)
    own = list(spelt.values())
    if {*names, "seed"} <= spelt.keys():
        return spelt[names[0]], spelt[names[1]], "seed"
    return (own[0], spelt[names[1]], own[1]) if names[1] in list(spelt)[2:] else ()


def paired_sweep(
    template: Any, names: Names, seconds: Mapping[float, float], trials: Any, name: str, settings: Settings
) -> Sweep:
    """A sweep over the first size, with `seconds[size]` as the second. `template` has `experiment` and `arguments`."""
    keywords = _keywords(template.experiment, names)
    offered = settings.arguments_for(template.experiment, skip=0 if keywords else 3)
    given = {key: value for key, value in {**offered, **template.arguments}.items() if key not in keywords}
    advice = f"it gets {names[0]}, {names[1]} and a seed, and by name the claim's parameters and the sweep's arguments"
    require_callable_with(template.experiment, "the experiment", advice, 0 if keywords else 3, [*keywords, *given])
    function = partial(template.experiment, **dict(sorted(given.items())))
    return Sweep(
        _at_both, list(seconds), trials, {"function": function, "keywords": keywords, "seconds": dict(seconds)}, name
    )


@dataclass(frozen=True)
class GridSweep:
    """Calls `experiment(N, D, seed)` `trials` times at every pair of `sizes`, such as {"N": [...], "D": [...]}.

    `where(N, D)` keeps only some of the pairs, such as those at which a law is said to hold.
    """

    experiment: Callable[..., Any]
    sizes: Mapping[str, Sequence[float]]
    trials: int = 24
    arguments: Mapping[str, Any] = field(default_factory=dict)
    name: str = "grid"
    where: Callable[[float, float], bool] | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.sizes, Mapping) and np.ndim(self.trials) == 0):
            raise InputError(
                "a grid has two lists of sizes, as in {'N': [16, 32], 'D': [64, 128]}, and one count of trials"
            )
        lists = [
            sorted(Sweep(self.experiment, each, self.trials, name=self.name).sizes) for each in self.sizes.values()
        ]
        object.__setattr__(self, "sizes", dict(zip(two_names(self.sizes), lists, strict=True)))
        rows, columns = map(len, lists)
        if min(rows, columns) < 3 or rows * columns > MAX_GRID:
            raise InputError(f"the grid is {rows} by {columns}: give 3 or more of each, and at most {MAX_GRID} pairs")
        if not (self.where is None or callable(self.where)):
            raise InputError("`where` is not a function: give one of both sizes, such as lambda N, D: N < D")
        if not self._kept():
            raise InputError("`where` keeps no pair of the grid: widen it, or give other sizes")

    def _kept(self) -> dict[float, list[float]]:
        firsts, seconds = self.sizes.values()
        kept = {D: [N for N in firsts if self.where is None or self.where(N, D)] for D in seconds}
        return {second: line for second, line in kept.items() if line}

    @property
    def names(self) -> Names:
        return two_names(self.sizes)

    def lines(self, settings: Settings) -> dict[float, Sweep]:
        """A sweep over the first size at each value of the second."""
        names = self.names
        return {
            second: paired_sweep(
                self,
                names,
                dict.fromkeys(firsts, second),
                self.trials,
                f"{self.name}, {names[1]} = {second:.12g}",
                settings,
            )
            for second, firsts in self._kept().items()
        }


def agreement_link(
    lines: Sequence[Line], finite: FiniteSize, exact: Callable[[float, float], float], tolerance: float, statistic: str
) -> Link:
    """The exact value against the measurement, at every point. An approximation improves with the smaller size."""
    options: dict[str, Any] = {"kind": finite.kind, "order": finite.order, "statistic": statistic}
    ratios = [y / np.array(list(map(exact, first.tolist(), second.tolist()))) for _, first, second, y in lines]
    if finite.order is not None:
        smaller = np.concatenate([np.minimum(first, second) for _, first, second, _ in lines])
        found = {"": check_agreement(smaller, np.concatenate(ratios), lambda size: 1.0, tolerance, **options)}
    else:
        with simultaneous(len(lines)):
            found = {
                f"At {label}: ": check_agreement(first, ratio, lambda size: 1.0, tolerance, **options)
                for (label, first, _, _), ratio in zip(lines, ratios, strict=True)
            }
    where, worst = max(found.items(), key=lambda item: (item[1].status != "holds", item[1].discrepancy))
    return as_link("exact value against measurement", worst, where * (worst.status != "holds") + worst.reason)
