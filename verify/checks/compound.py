"""Checks beyond one power law: the gap between two exponents, and several checks at once."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from slopecheck.verify.checks.power_law import Chain, PowerLaw, short_of_the_limit
from slopecheck.verify.checks.study import finding_from
from slopecheck.verify.claims.claim import EXPONENT_MUTATIONS, Check, Data, Settings, innermost, prepared
from slopecheck.verify.claims.conclusion import as_link, conclude, judge_rivals
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Finding, Link, Plot
from slopecheck.verify.running.sweep import Sweep
from slopecheck.verify.stats.difference import check_difference


def _named(part: str, links: Sequence[Link]) -> list[Link]:
    return [link.model_copy(update={"name": f"{part}: {link.name}"}) for link in links]


def _captioned(part: str, plots: Sequence[Plot]) -> list[Plot]:
    return [plot.model_copy(update={"caption": f"{part}. {plot.caption}"}) for plot in plots]


@dataclass(frozen=True)
class AllOf:
    """Named checks that must all be supported. The first gives the headline number, and each is a link."""

    parts: Mapping[str, Check]

    def __post_init__(self) -> None:
        if not self.parts:
            raise InputError("AllOf has no parts: give it at least one check")

    def prepare(self, settings: Settings) -> "AllOf":
        return replace(self, parts={name: prepared(part, settings) for name, part in self.parts.items()})

    @property
    def asymptotics(self) -> Any:
        return getattr(innermost(next(iter(self.parts.values()))), "asymptotics", None)

    @property
    def free_sweeps(self) -> Mapping[str, bool]:
        """Those of its parts, where every part that uses the sweep agrees."""
        uses = [
            (sweep.name, getattr(innermost(part), "free_sweeps", {}))
            for part in self.parts.values()
            for sweep in part.sweeps()
        ]
        fixed = {name for name, free in uses if name not in free}
        return {name: all(free[name] for own, free in uses if own == name) for name, _ in uses if name not in fixed}

    def undecided_sweeps(self, finding: Finding) -> set[str]:
        undecided = {link.name for link in finding.links if link.status == "undecided"}
        return {sweep.name for name, part in self.parts.items() if name in undecided for sweep in part.sweeps()}

    def sweeps(self) -> Sequence[Sweep]:
        return [sweep for part in self.parts.values() for sweep in part.sweeps()]

    def judge(self, data: Data, settings: Settings) -> Finding:
        found = {name: part.judge(data, settings) for name, part in self.parts.items()}
        update = {
            "links": tuple(link for n, part in found.items() for link in [as_link(n, part), *_named(n, part.links)]),
            "rivals": tuple(
                rival.model_copy(update={"name": f"{name}: {rival.name}"})
                for name, part in found.items()
                for rival in part.rivals
            ),
            "derivation": tuple(dict.fromkeys(step for part in found.values() for step in part.derivation)),
            "plots": tuple(plot for name, part in found.items() for plot in _captioned(name, part.plots)),
            "notes": tuple(f"{name}: {note}" for name, part in found.items() for note in part.notes),
        }
        return conclude(next(iter(found.values())).model_copy(update=update))

    def mutants(self, settings: Settings) -> Iterator[tuple[str, Check]]:
        for name, part in self.parts.items():
            for change, mutant in part.mutants(settings):
                yield f"{name}: {change}", AllOf({**self.parts, name: mutant})


@dataclass(frozen=True)
class ExponentGap:
    """Checks the signed exponent of `first` less that of `second`, measured on sweeps of different names.

    `prediction` and the values of `rivals` are SymPy expressions in the parameters.
    """

    first: PowerLaw
    second: PowerLaw
    prediction: Any
    rivals: Mapping[str, Any] = field(default_factory=dict)
    tolerance: float = 0.05
    absolute: bool = False
    quantity: str = "gap between exponents"
    symbol: str = ""
    derivation: Sequence[Any] = ()
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.first.sweep.name == self.second.sweep.name:
            raise InputError("the two sweeps of a gap share a name, and so their seeds: give each its own `name`")

    def prepare(self, settings: Settings) -> Any:
        first, second = self.first.prepare(settings), self.second.prepare(settings)
        underived = [law for law in (first, second) if not isinstance(law, PowerLaw)]
        return underived[0] if underived else replace(self, first=first, second=second)

    def sweeps(self) -> Sequence[Sweep]:
        return (self.first.sweep, self.second.sweep)

    def judge(self, data: Data, settings: Settings) -> Finding:
        chains = [Chain(law, data, settings) for law in (self.first, self.second)]
        fits = [chain.fit() for chain in chains]
        predicted = settings.evaluate(self.prediction)
        verdict = check_difference(fits[0], fits[1], predicted, self.tolerance, absolute=self.absolute)
        verdict = short_of_the_limit(verdict) if any(chain.fits_blind for chain in chains) else verdict
        stated = {name: settings.evaluate(value) for name, value in self.rivals.items()}
        rivals = {name: value for name, value in stated.items() if not math.isclose(value, predicted)}
        fitted = [
            f"The fit gives {chain.law.quantity} as {chain.sign * fit.estimate:.4g}."
            for chain, fit in zip(chains, fits, strict=True)
            if fit.estimate is not None
        ]
        finding = finding_from(
            verdict,
            quantity=self.quantity,
            symbol=self.symbol,
            links=[link for chain in chains for link in _named(chain.law.y_label, chain.exact_links())],
            rivals=judge_rivals(verdict, rivals, nearby="gap"),
            derivation=self.derivation,
            plots=[plot for chain in chains for plot in chain.plots()],
            notes=(*self.notes, *fitted, *verdict.notes),
        )
        return conclude(finding)

    def mutants(self, settings: Settings) -> Iterator[tuple[str, Check]]:
        for change, factor in EXPONENT_MUTATIONS.items() if settings.evaluate(self.prediction) else ():
            yield f"{self.quantity} {change}", replace(self, prediction=factor * self.prediction)
