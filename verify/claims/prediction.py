"""Reading the exponent and prefactor off a SymPy prediction."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sympy

from slopecheck.theory.general.errors import TheoryError
from slopecheck.verify.claims.claim import Settings
from slopecheck.verify.claims.regimes import Asymptotics, NoLaw
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Formula

ROUNDING = 1e-3  # relative; lets a prediction be typed to four digits


class _Default(float):
    """A number that can be told from the same one given by a user."""


IF_STATED = _Default(0.1)  # the tolerance on a prefactor, where the prediction states one


@dataclass(frozen=True)
class LeadingTerm:
    """prefactor · x^exponent · (log x)^log_power."""

    prefactor: float
    exponent: float
    log_power: float = 0.0

    def __call__(self, size: float) -> float:
        return float(self.prefactor * self.unit(size))

    def has_form_of(self, other: "LeadingTerm") -> bool:
        """Whether the two have the same powers, as far as an exponent that is typed to four digits can."""
        pairs = (self.exponent, other.exponent), (self.log_power, other.log_power)
        return all(math.isclose(*pair, rel_tol=ROUNDING, abs_tol=1e-9) for pair in pairs)

    def unit(self, size: float) -> Any:
        """The term with a prefactor of 1, as a SymPy float, which cannot overflow."""
        x = sympy.Float(size, 30)
        return x**self.exponent * (sympy.log(x) ** self.log_power if self.log_power else 1)


def size_symbol(prediction: Any, settings: Settings, variable: Any = None) -> Any:
    """The symbol that the sweep varies: the one named, or else the only one that is not a parameter."""
    if not isinstance(prediction, sympy.Expr):
        raise InputError(f"the prediction is a {type(prediction).__name__}: give a SymPy expression, like D**-alpha")
    if variable is not None:
        named = [symbol for symbol in prediction.free_symbols if str(symbol) == str(variable)]
        return named[0] if named else sympy.Symbol(str(variable), positive=True)
    free = sorted((symbol for symbol in prediction.free_symbols if str(symbol) not in settings), key=str)
    if len(free) != 1:
        found = f"{', '.join(map(str, free))} with no value" if free else "no size in it"
        raise InputError(f"the prediction has {found}: list all but the size in `parameters`, or name the `variable`")
    return free[0]


def leading_term(prediction: Any, variable: Any, settings: Settings) -> LeadingTerm:
    """The prediction's behaviour at large sizes. Plain powers are read off it, and the engine derives the rest."""
    name = str(variable)
    size = sympy.Symbol(name, positive=True)
    law = settings.substitute(settings.expression(prediction, name), but=[name])
    constant, varying = law.as_independent(size, as_Add=False)
    powers, others = {size: 0.0, sympy.log(size): 0.0}, []
    for factor in sympy.Mul.make_args(varying):
        base, power = factor.as_base_exp()
        if base in powers and not power.has(size):
            powers[base] += settings.evaluate(power)
        elif factor != 1:
            others.append(factor)
    rest = LeadingTerm(1.0, 0.0)
    if others:
        for symbol in varying.free_symbols - {size}:
            settings.evaluate(symbol)
        try:
            rest = derived_term(Asymptotics(sympy.Mul(*others), name).regime(settings), settings)
        except (NoLaw, TheoryError) as error:
            raise InputError(f"{prediction} is not a power of {name} at large {name}: give its leading term") from error
    exponent, log_power = powers.values()
    return LeadingTerm(
        settings.evaluate(constant) * rest.prefactor, exponent + rest.exponent, log_power + rest.log_power
    )


def derived_term(regime: Any, settings: Settings) -> LeadingTerm:
    """A regime of the derivation engine, in numbers."""
    if regime.prefactor is None:
        raise NoLaw(f"the formula tends to {regime.leading}, whose prefactor is no constant")
    return LeadingTerm(*map(settings.evaluate, (regime.prefactor, regime.exponent, regime.log_power or 0)))


def states_prefactor(prediction: Any, variable: Any) -> bool:
    """A bare power, like D**-alpha, says only how the quantity scales."""

    def is_bare(factor: Any) -> bool:
        if factor.is_Pow:
            return not factor.exp.has(variable) and all(map(is_bare, sympy.Mul.make_args(factor.base)))
        return factor in (variable, sympy.log(variable))

    return not all(map(is_bare, sympy.Mul.make_args(prediction)))


def formulas(steps: Iterable[Any]) -> tuple[Formula, ...]:
    """The steps of a derivation, as a report stores them."""
    return tuple(
        step
        if isinstance(step, Formula)
        else Formula(name=". ".join(filter(None, [step.name, step.note])), text=step.text, latex=step.latex)
        for step in steps
    )
