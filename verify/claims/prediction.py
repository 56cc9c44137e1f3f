"""Reading the exponent and prefactor off a SymPy prediction."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sympy

from slopecheck.verify.claims.claim import Settings
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Formula

ROUNDING = 1e-3  # relative; lets a prediction be typed to four digits
CHECK_SIZES = (10**200, 10**400)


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
    """The prediction's behaviour at large sizes. Parameters become numbers first, where SymPy's limits are sound."""
    size, log_size = sympy.Dummy(positive=True), sympy.Dummy(positive=True)
    named = {symbol: size for symbol in prediction.free_symbols if str(symbol) == str(variable)}
    constant, law = settings.substitute(prediction.xreplace(named)).as_independent(size, as_Add=False)
    for symbol in law.free_symbols - {size}:
        settings.evaluate(symbol)
    not_a_power = InputError(f"{prediction} is not a power of {variable} at large {variable}: give its leading term")
    try:
        factor, exponent = sympy.powsimp(law).as_coeff_exponent(size)
        if factor.xreplace({sympy.log(size): log_size}).has(size):
            rational = sympy.nsimplify(law, rational=True)
            factor, negated = rational.subs(size, 1 / size).leadterm(size, logx=-log_size)
            exponent = -negated
        factor, negated_log_power = factor.subs(sympy.log(size), log_size).subs(log_size, 1 / size).leadterm(size)
        found = LeadingTerm(float(factor), float(exponent), -float(negated_log_power))
        ratios = [float(law.evalf(30, subs={size: x}) / found.unit(x)) / found.prefactor for x in CHECK_SIZES]
    except (ArithmeticError, TypeError, ValueError, NotImplementedError, sympy.PoleError) as error:
        raise not_a_power from error
    if not abs(ratios[1] - 1) <= min(0.1, abs(ratios[0] - 1)) + 1e-9:
        raise not_a_power
    return LeadingTerm(settings.evaluate(constant) * found.prefactor, found.exponent, found.log_power)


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
