"""One operation on exact fractions or on flint's rigorous balls, at flint's current precision."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import mpmath
import numpy as np
from flint import arb, ctx
from mpmath.libmp import from_man_exp

from slopecheck.theory.general.arithmetic.intervals import ZERO, LogInterval, unknown
from slopecheck.theory.general.arithmetic.outcomes import Imprecise, Undefined
from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.formulas.functions import OPERATIONS

Value = Fraction | arb

MAX_BITS = 5000  # of an exact fraction

_EXACT: dict[str, Callable[..., Any]] = {
    "+": lambda *terms: reduce(operator.add, terms),
    "*": lambda *factors: reduce(operator.mul, factors),
    "negative": operator.neg,
    "reciprocal": lambda x: 1 / x,
    "abs": abs,
    "sign": lambda x: (x > 0) - (x < 0),
    "heaviside": lambda x: Fraction((x > 0) + (x >= 0), 2),
    "floor": math.floor,
    "ceil": math.ceil,
    "min": min,
    "max": max,
}
_WHOLE = {"floor", "ceil", "sign", "factorial", "binomial"}


class Estimate(NamedTuple):
    """value ± radius, as mpmath numbers."""

    value: Real
    radius: Real

    @staticmethod
    def of(x: Value) -> "Estimate":
        x = ball(x)
        return Estimate(_real(x.mid()), _real(x.rad()))


def _real(exact: arb) -> Real:
    digits, power = exact.man_exp()
    return mpmath.mp.make_mpf(from_man_exp(int(digits), int(power)))


def as_value(x: Any) -> Value:
    """From a fraction, a whole number, a float or an mpmath number, exactly."""
    if hasattr(x, "_mpf_"):
        negative, digits, power, _ = x._mpf_
        return arb((-int(digits) if negative else int(digits), int(power))) if mpmath.isfinite(x) else arb.nan()
    return x if isinstance(x, arb) else Fraction(x)


def ball(x: Value) -> arb:
    if isinstance(x, arb):
        return x
    above, below = x.as_integer_ratio()
    return arb(above) if below == 1 else arb(above) / below


def bits(x: Fraction) -> int:
    above, below = x.as_integer_ratio()
    return (abs(above) | below).bit_length()


def is_whole(x: Value) -> bool:
    return x.denominator == 1 if isinstance(x, Fraction) else x.is_integer()


def apply(kind: str, *args: Value) -> Value:
    if kind == "reciprocal" and args[0] == 0:
        raise Undefined("divides by zero")
    if kind in _EXACT and all(not isinstance(x, arb) and bits(x) < MAX_BITS for x in args):
        exact = _EXACT[kind](*args)
        return exact if type(exact) is Fraction else Fraction(exact)
    if kind == "^" and (special := _special_power(*args)) is not None:
        return special
    row, balls = OPERATIONS[kind], [ball(x) for x in args]
    if row.undefined(*balls):
        raise Undefined("is not a real number" if kind == "^" else "is not a finite real number")
    value: arb = row.ball(*balls)
    if not value.is_finite():
        raise Imprecise
    if kind in _WHOLE and value.is_integer() and abs(value) < 2**ctx.prec:
        return Fraction(int(value.fmpz()))
    return value


def _special_power(base: Value, exponent: Value) -> Value | None:
    """An exact power, or a power of what may be zero."""
    whole = None if isinstance(exponent, arb) or exponent.denominator != 1 else exponent.numerator
    if whole == 0:
        return Fraction(1)
    if (x := ball(base)).contains(0):
        y = ball(exponent)
        if y > 0:
            return Fraction(0) if x.is_zero() else arb(0, (x.abs_upper() ** y).abs_upper())
        raise Undefined("divides by zero") if x.is_zero() and y < 0 else Imprecise()
    if whole is not None and isinstance(base, Fraction) and (bits(base) - 1) * abs(whole) < MAX_BITS:
        return base**whole if abs(base) != 1 else base ** (whole % 2)
    if x < 0 and whole is None and ball(exponent).is_integer() and not abs(ball(exponent)) < 2**MAX_BITS:
        raise Imprecise
    return None


def to_logs(value: Value) -> LogInterval:
    return _in_logs(value) if isinstance(value, arb) else _fraction_in_logs(*value.as_integer_ratio(), ctx.prec)


@lru_cache(maxsize=4096)
def _fraction_in_logs(above: int, below: int, precision: int) -> LogInterval:
    return _in_logs(Fraction(above, below))


def _in_logs(value: Value) -> LogInterval:
    x = ball(value)
    if x.is_zero() or not x.is_finite():
        return ZERO if x.is_zero() else unknown()
    if not isinstance(value, arb) and 0.5 < abs(x) < 2:  # 1 - 1e-200 keeps its distance from 1
        low = high = float(ball(abs(value) - 1).log1p())
    else:
        low = -math.inf if x.contains(0) else float(x.abs_lower().log().lower())
        high = max(float(x.abs_upper().log().upper()), -1e300)
    return LogInterval.of_logs(np.float64((x > 0) - (x < 0)), low, high)


def from_logs(x: LogInterval) -> arb:
    if not x.high < 1e300 or math.isnan(x.low + x.sign):
        return arb.nan()
    if x.high == -math.inf:
        return arb(0)
    large = arb(max(float(x.high), -1e15)).exp()
    if not x.sign or x.low < -1e15:
        return arb(0, large.abs_upper())
    return int(x.sign) * large.union(arb(float(x.low)).exp())
