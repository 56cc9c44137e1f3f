"""What the derivation engine says of a claim's formula: its law at the parameters, and the regimes around them."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.parser import at_infinity, free_names
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.verify.claims.claim import Settings
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Series
from slopecheck.verify.report import regimes
from slopecheck.verify.report.phases import phase_plot

INEQUALITIES = (sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge)


class NoLaw(InputError):
    """The formula is sound, but no power law could be derived from it at these parameters."""


@lru_cache(maxsize=256)
def _derived(tree: Node, size: str, assume: tuple[str, ...], values: tuple[tuple[str, Fraction], ...]) -> Any:
    from slopecheck.theory.general.asymptotics.derive import derive_tree

    return derive_tree(tree, f"{size} -> oo", assume=assume, values=dict(values))


@dataclass(frozen=True)
class Asymptotics:
    """A formula as its `size` grows. `assume` holds inequalities on any of its names that are not parameters."""

    formula: Any  # a tree, or a SymPy expression
    size: str
    assume: tuple[str, ...] = ()

    def _values(self, settings: Settings) -> dict[str, Fraction]:
        names = sorted(free_names(settings.tree(self.formula)) - {self.size})
        return {name: value for name in names if isinstance(value := settings.parameters.get(name), Fraction)}

    def laws(self, settings: Settings, symbolic: Collection[str] = ()) -> Any:
        """Every regime of the `symbolic` parameters, with the others at their values."""
        values = {name: value for name, value in self._values(settings).items() if name not in symbolic}
        endless = [name for name, value in settings.parameters.items() if value == math.inf and name != self.size]
        relations = [settings.substitute(each, but=symbolic) for each in settings.domain if symbolic]
        assume = [
            str(r) for r in relations if isinstance(r, INEQUALITIES) and {*map(str, r.free_symbols)} <= {*symbolic}
        ]
        return _derived(
            at_infinity(settings.tree(self.formula), endless), self.size, (*self.assume, *assume), tuple(values.items())
        )

    def regime(self, settings: Settings) -> Any:
        """The regime at the parameters, in numbers."""
        laws = self.laws(settings)
        if not laws.regimes:
            raise NoLaw(f"no law could be derived from the formula: {laws.undecided[0].reason.rstrip('.')}")
        if (regime := laws.regimes[0]).exponent is None:
            raise NoLaw(f"the formula tends to {regime.leading}, which is no power of {self.size}")
        return regime

    def _symbolic(self, settings: Settings, names: Collection[str]) -> Any:
        """The laws in these parameters, or None. They only add rivals and borders, so no verdict waits for them."""
        try:
            return self.laws(settings, names) if set(names) & self._values(settings).keys() else None
        except TheoryError:
            return None

    def neighbours(self, settings: Settings) -> dict[str, Any]:
        """The regimes that border the one at the parameters, by their conditions. They are in symbols."""
        values = self._values(settings)
        laws = self._symbolic(settings, values)
        own = laws and laws.at(values)
        return {f"the law for {regimes.text(other.when)}": other for other in laws.neighbours(own)} if own else {}

    def exponents(self, settings: Settings, name: str, along: Iterable[float]) -> dict[float, float]:
        """The exponent at those of these values of one parameter at which there is one."""
        laws, found = self._symbolic(settings, [name]), {}
        for value in along if laws else ():
            point = {name: Fraction(value).limit_denominator(10**9)}
            if (regime := laws.at(point)) and regime.exponent is not None:
                found[float(value)] = number_at(regime.exponent, replace(settings, parameters=point))
        return found

    def borders(self, settings: Settings, names: tuple[str, str], box: Any) -> Sequence[Series]:
        if not (laws := self._symbolic(settings, names)) or len(laws.regimes) < 2:
            return ()
        return tuple(phase_plot(laws, names, box).series)


def number_at(expression: Any, settings: Settings) -> float:
    """Its value at the parameters, or NaN: a neighbouring regime's law need not have one."""
    try:
        return settings.evaluate(expression)
    except (InputError, TypeError, sympy.SympifyError):
        return math.nan


def distinct_rivals(rivals: Mapping[str, float], own: float, margin: float) -> tuple[dict[str, float], list[str]]:
    """The rival exponents that a measurement to `margin` can tell from `own`, and a note on each of the others."""
    apart = {name: value for name, value in rivals.items() if abs(value - own) >= 2 * margin}
    near = [name for name, value in rivals.items() if name not in apart and math.isfinite(value)]
    return apart, [f"Here {name} has nearly the same exponent, so it is not tried as a rival." for name in near]
