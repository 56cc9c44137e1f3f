"""The limit of a sequence that converges geometrically."""

from slopecheck.theory.general.arithmetic.precision import Real


def aitken(first: Real, second: Real, third: Real) -> Real:
    """The limit of three successive values, floats or mpmath's. Their two steps must differ.

    >>> aitken(3.0, 2.5, 2.25)
    2.0
    """
    earlier, later = second - first, third - second
    return third + later**2 / (earlier - later)
