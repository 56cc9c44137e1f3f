"""Private mpmath contexts and exact arguments, so that no global precision is read or changed."""

import math
from fractions import Fraction
from functools import cache
from typing import Any, TypeAlias

import mpmath
from mpmath.calculus.quadrature import GaussLegendre

from slopecheck.theory.general.errors import TheoryError

Number = int | Fraction | float
Real: TypeAlias = Any  # an mpf: each context has a class of its own
Context: TypeAlias = Any

MAX_DIGITS = 200
GUARD_DIGITS = 10


def context(digits: float) -> Context:
    """A context with at least this many digits. It is shared, so leave its precision alone."""
    return _context(10 * math.ceil(digits / 10))


@cache
def _context(digits: int) -> Context:
    ctx = mpmath.MPContext()
    ctx.dps = digits
    return ctx


@cache
def gauss_rule(ctx: Context, nodes: int) -> list[tuple[Real, Real]]:
    """Gauss-Legendre nodes and weights on [-1, 1]. Their number is the nearest of 24, 48, 96, ..."""
    return list(GaussLegendre(ctx).calc_nodes(max(4, round(math.log2(nodes / 3)) + 1), ctx.prec))


def exactly(name: str, value: Number) -> Fraction:
    """A float stands for its shortest decimal, so 0.3 is 3/10."""
    if isinstance(value, float) and not math.isfinite(value):
        raise TheoryError(f"{name} = {value} is not finite: give a finite number")
    return Fraction(str(value)) if isinstance(value, float) else Fraction(value)


def real(ctx: Context, value: Number) -> Real:
    return ctx.mpf(value.numerator) / value.denominator if isinstance(value, Fraction) else ctx.mpf(value)


def public(value: Real) -> Real:
    """The same number, with all its digits, as an ordinary `mpmath.mpf`."""
    return mpmath.mp.make_mpf(value._mpf_)


def require_digits(digits: int) -> None:
    if not 1 <= digits <= MAX_DIGITS:
        raise TheoryError(f"cannot give {digits} digits: ask for 1 to {MAX_DIGITS}")
