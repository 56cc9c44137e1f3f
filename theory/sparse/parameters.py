"""The model's parameters as exact numbers, refused where the model or the evaluation has no meaning."""

import math
from decimal import Decimal
from fractions import Fraction

from slopecheck.theory.general.arithmetic.precision import Number, exactly
from slopecheck.theory.general.errors import TheoryError

MAX_EXPONENT = 100
MAX_SIZE_DIGITS = 1000


def shown(value: Number) -> str:
    """A number for a message, short even where it would overflow a float."""
    if isinstance(value, float) or max(abs(value.numerator), value.denominator) < 10**6:
        return str(value) if isinstance(value, float) or value.denominator == 1 else f"{float(value):.6g}"
    return f"{Decimal(value.numerator) / value.denominator:.6g}"


def exponent(name: str, value: Number) -> Fraction:
    exact = exactly(name, value)
    if abs(exact) > MAX_EXPONENT:
        raise TheoryError(f"{name} = {shown(exact)} is too large: keep it within ±{MAX_EXPONENT}")
    if name == "alpha1" and exact < -1:
        raise TheoryError(f"alpha1 = {shown(exact)} makes probabilities exceed 1: use alpha1 ≥ -1")
    return exact


def decay_rates(alpha1: Number, alpha2: Number) -> tuple[Fraction, Fraction]:
    """(b, s), where p_j = j^-b and λ_j = j^-s."""
    first, second = exponent("alpha1", alpha1), exponent("alpha2", alpha2)
    if (a := first + second + 1) <= 0:
        raise TheoryError(f"alpha1 + alpha2 + 1 = {shown(a)} makes the variance infinite: raise it above 0")
    return first + 1, a + 1


def size(name: str, value: Number) -> Fraction:
    """N or D. The formulas extend to sizes that are not whole, which local slopes need."""
    exact = exactly(name, value)
    if not 1 <= exact <= 10**MAX_SIZE_DIGITS:
        raise TheoryError(f"{name} = {shown(exact)} is out of range: use a size from 1 to 1e{MAX_SIZE_DIGITS}")
    return exact


def whole_size(name: str, value: Number) -> int:
    exact = size(name, value)
    if exact.denominator != 1:
        raise TheoryError(f"{name} = {shown(exact)} is a count: use a whole number")
    return exact.numerator


def dimension(M: Number) -> int | float:
    return math.inf if math.inf == M else whole_size("M", M)


def step_size(eta: Number) -> Fraction:
    exact = exactly("eta", eta)
    if exact <= 0:
        raise TheoryError(f"eta = {shown(exact)} is not a step size: use a positive number")
    return exact
