"""The chain's first link: does the exact value tend to the predicted asymptote? No noise enters here."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import sympy

from slopecheck.theory.general.arithmetic.extrapolation import aitken
from slopecheck.verify.claims.prediction import ROUNDING, LeadingTerm
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Link, LinkStatus

NAME = "asymptote against exact value"
POINTS = 7
NOISE = 1e-9  # steps below this are the rounding of float64 values
DRIFT = 0.1  # with no prefactor stated, the ratio to the asymptote must still settle to within this
MARGIN = 5  # a limit is wrong only when it misses by this many times its own error


@dataclass(frozen=True)
class Limit:
    value: float
    error: float


def extrapolate(sequence: Sequence[float]) -> Limit:
    """The limit of a sequence that converges geometrically, by Aitken's method, with a cautious error.

    The error is the whole of the last correction plus its change, and infinite where the steps do not shrink.

    >>> extrapolate([2 + 0.5**n for n in range(6)]).value
    2.0
    """
    steps = [later - earlier for earlier, later in pairwise(sequence[-4:])]
    if max(map(abs, steps[1:])) < NOISE:
        return Limit(sequence[-1], NOISE)
    if not abs(steps[0]) > abs(steps[1]) > abs(steps[2]):
        return Limit(sequence[-1], math.inf)
    earlier, latest = aitken(*sequence[-4:-1]), aitken(*sequence[-3:])
    return Limit(latest, abs(latest - sequence[-1]) + abs(latest - earlier) + NOISE)


@dataclass(frozen=True)
class ExactLimit:
    """What the exact value itself tends to. The exponent owes nothing to the predicted one."""

    exponent: Limit
    log_ratio: Limit  # of the exact value to the asymptote
    reach: float


def exact_limit(value: Callable[[float], Any], term: LeadingTerm, start: float, reach: float) -> ExactLimit:
    """Follow the exact value from the largest size that was run out to `reach`."""
    ratio = max(2, round((reach / start) ** (1 / (POINTS - 1))))
    last = max(start, reach / ratio ** (POINTS - 1))
    first = int(last) if isinstance(start, int) else last
    sizes = [first * ratio**step for step in range(POINTS)]
    log_ratios = []
    for size in sizes:
        quotient = sympy.Float(value(size), 30) / term.unit(size)
        if not (quotient.is_finite and quotient > 0):
            raise InputError(f"the exact value at size {size:g} is not positive: mend it, or lower its `reach`")
        log_ratios.append(float(sympy.log(quotient / term.prefactor)))
    slopes = [term.exponent + (later - earlier) / math.log(ratio) for earlier, later in pairwise(log_ratios)]
    return ExactLimit(extrapolate(slopes), extrapolate(log_ratios), float(sizes[-1]))


def derived_limit(derived: LeadingTerm, term: LeadingTerm) -> ExactLimit:
    """The limit that the derivation engine found, beside the predicted `term`."""
    log_ratio = math.log(derived.prefactor / term.prefactor) if derived.prefactor * term.prefactor > 0 else math.inf
    return ExactLimit(Limit(derived.exponent, 0.0), Limit(log_ratio, 0.0), math.inf)


def _judge(miss: float, error: float, scale: float, allowed: float) -> LinkStatus:
    if abs(miss) > MARGIN * error + ROUNDING * scale:
        return "fails"
    return "holds" if abs(miss) + error <= allowed else "undecided"


def first_link(limit: ExactLimit, term: LeadingTerm, exponent_allowed: float, prefactor_allowed: float | None) -> Link:
    """Hold the exact limit against the prediction. A difference that is seen fails, however wide the tolerance."""
    exponent, log_ratio = limit.exponent, limit.log_ratio
    status = _judge(exponent.value - term.exponent, exponent.error, abs(term.exponent) or 1, exponent_allowed)
    found = f"has slope {exponent.value:.6g} ({term.exponent:.6g} predicted)"
    if status == "holds" and prefactor_allowed is not None:
        status = _judge(log_ratio.value, log_ratio.error, 1, prefactor_allowed)
        found += f" and is {math.exp(log_ratio.value):.6g} times the asymptote"
    elif status == "holds" and log_ratio.error > DRIFT and exponent.error * math.log(limit.reach) > DRIFT / 5:
        status, found = "undecided", found + ", but drifts from it as if by a logarithm"
    unsettled = " It has not settled there: raise its reach." if status == "undecided" else ""
    how = f"Followed to size {limit.reach:.0e}" if math.isfinite(limit.reach) else "In its derived limit"
    return Link(name=NAME, status=status, detail=f"{how}, the exact value {found}.{unsettled}")
