"""What a derivation returns: named steps that a report can print, and the law that they end on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

import sympy

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def derived_once(derive: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Cache a derivation. Unlike `functools.cache`, it sees that a default and the same value passed are one call."""
    remembered: Callable[..., _Result] = cache(derive)

    @wraps(derive)
    def lookup(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        call = signature(derive).bind(*args, **kwargs)
        call.apply_defaults()
        return remembered(*call.args)

    return lookup


def print_settings(expression: sympy.Basic) -> dict[str, str]:
    """SymPy sorts terms by their values, and can take minutes to find that of an endless sum."""
    return {"order": "none"} if any(part.is_number for part in expression.atoms(sympy.Sum, sympy.Integral)) else {}


class Asymptotic(sympy.Basic):  # type: ignore[misc]
    """The statement `left ~ factor · factor ...`, whose factors are printed in the order given.

    >>> x = sympy.Symbol("x")
    >>> Asymptotic(sympy.Function("f")(x), sympy.pi, x**2, 1 + 1 / x)
    f(x) ~ pi * x**2 * (1 + 1/x)
    """

    def _factors(self, show: Callable[[sympy.Expr], str], brackets: str) -> list[str]:
        factors = [factor for factor in self.args[1:] if factor != 1] or [sympy.S.One]
        return [brackets % show(f) if f.is_Add and len(factors) > 1 else show(f) for f in factors]

    def _latex(self, printer: Any) -> str:
        right = self._factors(printer._print, r"\left(%s\right)")
        return printer._print(self.args[0]) + r" \sim " + r" \, ".join(right)  # type: ignore[no-any-return]

    def _sympystr(self, printer: Any) -> str:
        return f"{printer._print(self.args[0])} ~ " + " * ".join(self._factors(printer._print, "(%s)"))


@dataclass(frozen=True)
class Step:
    """One named line of a derivation. The note is plain text."""

    name: str
    statement: sympy.Basic
    note: str = ""

    @property
    def latex(self) -> str:
        return str(sympy.latex(self.statement, **print_settings(self.statement)))

    @property
    def text(self) -> str:
        sides = self.statement.args if isinstance(self.statement, sympy.Equality) else [self.statement]
        return " = ".join(sympy.sstr(side, **print_settings(side)) for side in sides).replace("**", "^")


@dataclass(frozen=True)
class Asymptote:
    """prefactor · x^exponent · (1 + correction · x^correction_exponent), as x → ∞.

    A correction of 0 says that only its order, `correction_exponent`, is known.
    """

    variable: sympy.Symbol
    prefactor: sympy.Expr
    exponent: sympy.Expr
    correction: sympy.Expr
    correction_exponent: sympy.Expr

    @property
    def leading(self) -> sympy.Expr:
        return self.prefactor * self.variable**self.exponent

    @property
    def relative_correction(self) -> sympy.Expr:
        return self.correction * self.variable**self.correction_exponent

    @property
    def expression(self) -> sympy.Expr:
        """The leading term with its first correction."""
        return self.leading * (1 + self.relative_correction)

    def statement(self, name: sympy.Expr) -> Asymptotic:
        """`name ~ leading term`, for a step."""
        return Asymptotic(name, self.prefactor, self.variable**self.exponent)

    def corrected_statement(self, name: sympy.Expr) -> Asymptotic:
        """The same with the correction. The prefactor is written c_0, so that the line fits a page."""
        return Asymptotic(name, sympy.Symbol("c_0"), self.variable**self.exponent, 1 + self.relative_correction)


@dataclass(frozen=True)
class Derivation:
    """The steps that lead to an asymptotic law."""

    steps: tuple[Step, ...]
    law: Asymptote

    def told(self, title: str, note: str, *conclusions: Step) -> "Derivation":
        """With its first step, which states the model, in the model's own words."""
        return Derivation((Step(title, self.steps[0].statement, note), *self.steps[1:], *conclusions), self.law)


@dataclass(frozen=True)
class Solution:
    """The steps that lead to a closed form, or to a condition."""

    steps: tuple[Step, ...]
    result: sympy.Basic


def equation(left: sympy.Expr, right: sympy.Expr) -> sympy.Equality:
    """`left = right`, left as it is written."""
    return sympy.Eq(left, right, evaluate=False)


class InOrder(sympy.Basic):  # type: ignore[misc]
    """(variable, *terms), printed as given, and each with its constant in front. SymPy would mix the two.

    >>> n, a = sympy.symbols("n a")
    >>> InOrder(n, a * sympy.log(n) / n**a / 2, -1 / n)
    a/2 * n**(-a) * log(n) - 1/n
    """

    def _joined(self, show: Callable[[sympy.Expr], str], times: str, brackets: str) -> str:
        variable, written = self.args[0], ""
        for term in self.args[1:]:
            sign = -1 if term.could_extract_minus_sign() and not term.is_Add else 1
            moving = [factor for factor in sympy.Mul.make_args(term) if variable in factor.free_symbols]
            constant = sympy.Mul(sign, *(factor for factor in sympy.Mul.make_args(term) if factor not in moving))
            moving.sort(key=lambda factor: (not factor.is_Add, factor.has(sympy.log, sympy.exp)))
            factors = moving if constant == 1 and moving else [constant, *moving]
            product = times.join(brackets % show(f) if f.is_Add and len(factors) > 1 else show(f) for f in factors)
            written += (" + " if sign > 0 else " - ") + product
        return written.removeprefix(" + ").strip() or "0"

    def _latex(self, printer: Any) -> str:
        return self._joined(printer._print, r" \, ", r"\left(%s\right)")

    def _sympystr(self, printer: Any) -> str:
        return self._joined(printer._print, " * ", "(%s)")
