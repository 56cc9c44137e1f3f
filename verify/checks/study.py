"""The free-form check: any measurements, and a function that judges them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from slopecheck.verify.claims.claim import EXPONENT_MUTATIONS, PREFACTOR_MUTATIONS, Check, Data, Settings
from slopecheck.verify.claims.conclusion import conclude
from slopecheck.verify.claims.prediction import formulas
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Finding
from slopecheck.verify.running.sweep import Sweep
from slopecheck.verify.stats.judgement import Verdict


def finding_from(verdict: Verdict, **fields: Any) -> Finding:
    """A verdict of the statistics as a finding. `fields` adds its quantity, links, rivals, plots and so on."""
    headline = {name: getattr(verdict, name) for name in Finding.model_fields if hasattr(verdict, name)}
    kind = "absolute" if verdict.absolute else "relative"
    steps = formulas(fields.pop("derivation", ()))
    return Finding.model_validate({**headline, "tolerance_kind": kind, "derivation": steps, **fields})


@dataclass(frozen=True)
class Study:
    """Any measurements, and `decide(data, predicted)`, which judges them and returns a finding or a verdict.

    `predicted` holds `exponents` and `prefactors` together. Numbers that reach the judgement that way can be
    mutated. The finding's links and rivals overrule its status, as for every claim.
    """

    measurements: Sequence[Sweep]
    decide: Callable[[Data, Mapping[str, float]], Finding | Verdict]
    exponents: Mapping[str, float] = field(default_factory=dict)
    prefactors: Mapping[str, float] = field(default_factory=dict)
    derivation: Sequence[Any] = ()

    def sweeps(self) -> Sequence[Sweep]:
        return self.measurements

    def judge(self, data: Data, settings: Settings) -> Finding:
        found: object = self.decide(data, {**self.exponents, **self.prefactors})
        if isinstance(found, Verdict):
            found = finding_from(found)
        if not isinstance(found, Finding):
            raise InputError(f"a Study's `decide` returned {found!r:.40}: return a Finding, or a check's verdict")
        return conclude(found.model_copy(update={"derivation": (*formulas(self.derivation), *found.derivation)}))

    def mutants(self, settings: Settings) -> Iterator[tuple[str, Check]]:
        for name, value in self.exponents.items():
            for change, factor in EXPONENT_MUTATIONS.items() if value else ():
                yield f"{name} {change}", replace(self, exponents={**self.exponents, name: factor * value})
        for name, value in self.prefactors.items():
            for change, factor in PREFACTOR_MUTATIONS.items():
                yield f"{name} {change}", replace(self, prefactors={**self.prefactors, name: factor * value})
