"""What a step of a derivation says: two sides, how they are related, and over which parameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.conditions import Approach, Condition
from slopecheck.theory.general.formulas.syntax import Node

Point = Mapping[str, Fraction]


@dataclass(frozen=True)
class Span:
    """The values of one parameter: a closed range, whose ends may be infinite, and the value to try first."""

    name: str
    low: Fraction | float
    high: Fraction | float
    first: Fraction | None = None
    whole: bool = False


@dataclass(frozen=True)
class Statement:
    """left = right or, with an `approach`, left/right → 1. `tolerance` is the relative difference that is let pass."""

    left: Node
    right: Node
    spans: tuple[Span, ...] = ()
    approach: Approach | None = None
    conditions: tuple[Condition, ...] = ()
    tolerance: float = 0.0


def whole_span(span: Span) -> Span:
    low = span.low if math.isinf(span.low) else Fraction(math.ceil(span.low))
    high = span.high if math.isinf(span.high) else Fraction(math.floor(span.high))
    if low > high:
        raise TheoryError(f"{span.name} must be a whole number, and has none in its range: change the range")
    first = span.first if span.first is not None and span.first.denominator == 1 else None
    return Span(span.name, low, high, first, whole=True)
