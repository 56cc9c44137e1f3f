"""The value of a formula at one point, with its error: exact where it is rational, and otherwise by mpmath.

This works on the tree as it was typed. SymPy takes no part, so a proof and a number are independent witnesses.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
from mpmath.libmp import NoConvergence

from slopecheck.theory.general.arithmetic.arrays import infinite_end, operate
from slopecheck.theory.general.arithmetic.intervals import ZERO, Wide
from slopecheck.theory.general.arithmetic.outcomes import Budget, Imprecise, OutOfWork, Undefined
from slopecheck.theory.general.arithmetic.precision import Real, context, public, real
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.names import OPERATORS
from slopecheck.theory.general.formulas.parser import free_names
from slopecheck.theory.general.formulas.syntax import Node

DIGITS = (30, 100, 300)
MAX_BITS = 5000  # of an exact fraction
MAX_EXPONENT_BITS = 1000
MOST_EXACT_TERMS = 2000
WORK_FOR_ONE_VALUE = 5e6

_EXACT: dict[str, Callable[..., Any]] = {
    "+": lambda *terms: sum(terms),
    "*": lambda *factors: math.prod(factors),
    "negative": lambda x: -x,
    "reciprocal": lambda x: 1 / x,
    "abs": abs,
    "sign": lambda x: (x > 0) - (x < 0),
    "floor": math.floor,
    "ceil": math.ceil,
    "min": min,
    "max": max,
}
_ANY_SIZE = {"log", "log10", "log1p", "sqrt", "abs", "sign", "min", "max", "atan", "asinh", "acosh", "lambertw"}
_NEEDS_UNITS = {"sin", "cos", "tan", "cot", "gamma", "factorial", "beta", "binomial", "zeta"}


@dataclass(frozen=True)
class Ball:
    """value ± radius."""

    value: Real
    radius: Real


Value = Fraction | Ball
Scope = Mapping[str, Value]


class Evaluator:
    """Evaluates at one precision. Sums, integrals and minima have float64's, but for short sums beyond the first."""

    def __init__(self, digits: int, budget: Budget, known: dict[Any, Wide | Exception]) -> None:
        self.ctx, self.budget, self.known = context(digits), budget, known
        self.eps = self.ctx.ldexp(1, 3 - self.ctx.prec)
        self.cost, self.exact_sums = digits / DIGITS[0], digits > DIGITS[0]

    def ball(self, value: Value) -> Ball:
        if isinstance(value, Ball):
            return Ball(self.ctx.mpf(value.value), value.radius + self.eps * abs(value.value))
        number = real(self.ctx, value)
        exact = value.denominator.bit_count() == 1 and value.numerator.bit_length() < self.ctx.prec
        return Ball(number, self.ctx.zero if exact else self.eps * abs(number))

    def __call__(self, node: Node, scope: Scope) -> Value:
        if node.kind == "number":
            return node.number
        if node.kind == "name":
            return scope[node.name]
        if node.kind == "constant":
            if node.name == "oo":
                raise Undefined("is infinite")
            return self.ball(Ball(getattr(self.ctx, node.name.replace("EulerGamma", "euler")), 0))
        if node.kind in OPERATORS:
            return self._operator(node, scope)
        return self.apply(node.kind, *(self(arg, scope) for arg in node.args))

    def apply(self, kind: str, *args: Value) -> Value:
        self.budget.spend(8)
        if kind == "^":
            return self._power(*args)
        if kind == "log2" or (kind == "log" and len(args) == 2):
            top, bottom = (self.apply("log", x) for x in (*args, Fraction(2))[:2])
            return self.apply("*", top, self.apply("reciprocal", bottom))
        if kind in _EXACT and all(isinstance(x, Fraction) and _bits(x) < MAX_BITS for x in args):
            if kind == "reciprocal" and args[0] == 0:
                raise Undefined("divides by zero")
            return Fraction(_EXACT[kind](*args))
        balls = [self.ball(x) for x in args]
        self.budget.spend(25 * len(balls))
        if kind == "+":
            total = self.ctx.fsum(x.value for x in balls)
            return Ball(total, self.ctx.fsum(x.radius for x in balls) + self.eps * abs(total))
        if kind == "*":
            return reduce(self._times, balls)
        if kind == "negative":
            return Ball(-balls[0].value, balls[0].radius)
        return self._function(kind, balls)

    def _times(self, x: Ball, y: Ball) -> Ball:
        value = x.value * y.value
        return Ball(value, x.radius * (abs(y.value) + y.radius) + y.radius * abs(x.value) + self.eps * abs(value))

    def _power(self, base: Value, exponent: Value) -> Value:
        whole = int(exponent) if isinstance(exponent, Fraction) and exponent.denominator == 1 else None
        if whole == 0:
            return Fraction(1)
        x, y = self.ball(base), self.ball(exponent)
        if abs(x.value) <= x.radius:
            if y.value - y.radius > 0:
                return Ball(self.ctx.zero, (2 * x.radius) ** (y.value - y.radius)) if 0 < x.radius < 0.5 else _zero(x)
            raise Undefined("divides by zero") if not x.radius and y.value + y.radius < 0 else Imprecise()
        if whole is not None and isinstance(base, Fraction) and (_bits(base) - 1) * abs(whole) < MAX_BITS:
            return base**whole if abs(base) != 1 else base ** (whole % 2)
        if x.value < 0 and whole is None:
            may_be_whole = isinstance(exponent, Ball) and (
                y.radius > 0.5 or abs(y.value - self.ctx.nint(y.value)) <= y.radius
            )
            raise Imprecise() if may_be_whole else Undefined("is not a real number")
        size = self.apply("exp", self.apply("*", y, self.apply("log", self.apply("abs", base))))
        return self.apply("negative", size) if x.value < 0 and whole and whole % 2 else size

    def _function(self, kind: str, balls: list[Ball]) -> Value:
        """The error is how far the function moves when each argument goes to the edge of its ball."""
        ctx, first = self.ctx, balls[0]
        self.budget.spend(self.cost * (40 if kind in _ANY_SIZE or kind in {"exp", "reciprocal"} else 200))
        if kind == "exp" and first.value + first.radius < -(2**MAX_EXPONENT_BITS):
            return Ball(ctx.zero, ctx.ldexp(1, -(2**MAX_EXPONENT_BITS)))
        self._refuse_unsafe(kind, balls)
        values = [x.value for x in balls]
        moved = [
            self._real(kind, [*values[:index], x.value + side * x.radius, *values[index + 1 :]])
            for index, x in enumerate(balls)
            for side in ((-1, 1) if x.radius else ())
        ]
        centre = self._real(kind, values)
        if centre is None or None in moved:
            nowhere = centre is None and all(value is None for value in moved)
            raise Undefined("is not a finite real number") if nowhere else Imprecise()
        radius = len(balls) * max((abs(value - centre) for value in moved), default=0)
        if kind in {"floor", "ceil", "sign"} and not radius and ctx.mag(centre) < ctx.prec:
            return Fraction(int(centre))
        absolute = kind == "zeta" and len(balls) == 2  # mpmath stops this series at an absolute error
        return Ball(centre, radius + self.eps * (abs(centre) + absolute))

    def _refuse_unsafe(self, kind: str, balls: list[Ball]) -> None:
        first = balls[0]
        size = max(self.ctx.mag(abs(x.value) + x.radius) for x in balls)
        if kind == "reciprocal":
            if abs(first.value) <= first.radius:
                raise Imprecise() if first.radius else Undefined("divides by zero")
        elif kind in _NEEDS_UNITS:
            if size > self.ctx.prec - 20 or any(x.radius > 1e-3 for x in balls):
                raise Imprecise
            if kind == "zeta" and _slow_zeta(*(x.value for x in balls)):
                raise Imprecise
        elif kind not in _ANY_SIZE and size > MAX_EXPONENT_BITS:
            raise Imprecise

    def _real(self, kind: str, values: list[Real]) -> Real | None:
        function = _EXACT[kind] if kind in {"reciprocal", "abs", "min", "max"} else getattr(self.ctx, kind)
        try:
            value = function(*values)
        except (ValueError, ZeroDivisionError):  # a pole
            return None
        except (ArithmeticError, NoConvergence, NotImplementedError, MemoryError) as error:
            raise Imprecise from error
        return value.real if value.imag == 0 and self.ctx.isfinite(value) else None

    def _operator(self, node: Node, scope: Scope) -> Value:
        if node.kind in {"sum", "product", "integral"} and not any(map(infinite_end, node.args[2:])):
            first, last = (self(end, scope) for end in node.args[2:])
            if node.kind == "integral" and isinstance(first, Fraction) and first == last:
                return Fraction(0)
            if node.kind != "integral" and self.exact_sums and (indices := self._indices(first, last)) is not None:
                total: Value = Fraction(node.kind == "product")
                for index in indices:
                    term = self(node.args[0], {**scope, node.args[1].name: Fraction(index)})
                    total = self.apply("+" if node.kind == "sum" else "*", total, term)
                return total
        exact: dict[str, Value] = {}
        reduced = self._hoisted(node, scope, frozenset(), exact)
        with np.errstate(all="ignore"):
            constants = {name: self._to_wide(value) for name, value in exact.items()}
            key = reduced, tuple((float(x.sign), float(x.low), float(x.high)) for x in constants.values())
            if key not in self.known:
                try:
                    self.known[key] = operate(reduced, constants, self.budget)
                except (Imprecise, Undefined) as error:
                    self.known[key] = error
        if isinstance(self.known[key], Undefined) and any(map(self._is_delicate, exact.values())):
            raise Imprecise
        return self._from_wide(self.known[key])

    def _is_delicate(self, value: Value) -> bool:
        """In float64, Σ j^-s at s = 1 + 1e-20 looks divergent. Beside such a number, divergence is not believed."""
        if isinstance(value, Fraction):
            return _bits(value) > 52 or abs(value) > 1e10 or 0 < abs(value - round(value)) < 1e-10
        return bool(abs(value.value) > 1e10 or abs(value.value - self.ctx.nint(value.value)) < 1e-10)

    def _indices(self, first: Value, last: Value) -> range | None:
        if any(abs(self.ball(end).value) > 1e15 for end in (first, last)):
            return None
        start, stop = self.apply("ceil", first), self.apply("floor", last)
        if isinstance(start, Fraction) and isinstance(stop, Fraction) and stop - start < MOST_EXACT_TERMS:
            return range(int(start), int(stop) + 1)
        return None

    def _hoisted(self, node: Node, scope: Scope, bound: frozenset[str], constants: dict[str, Value]) -> Node:
        """The tree with each part that holds no bound variable worked out, here and at full precision."""
        if bound and node.kind != "=" and not free_names(node) & bound and not infinite_end(node):
            name = f"`{len(constants)}"  # No typed name holds a backtick.
            constants[name] = self(node, scope)
            return Node("name", name=name)
        if node.kind not in OPERATORS:
            return replace(node, args=tuple(self._hoisted(arg, scope, bound, constants) for arg in node.args))
        own = 3 if node.kind in {"minimum", "argmin"} else 2
        inner = bound | {variable.name for variable in node.args[1:own]}
        scopes = [inner if own == 3 or index < own else bound | {"`"} for index in range(len(node.args))]
        args = (self._hoisted(arg, scope, names, constants) for arg, names in zip(node.args, scopes, strict=True))
        return replace(node, args=tuple(args))

    def _to_wide(self, value: Value) -> Wide:
        ctx, x = self.ctx, self.ball(value)
        if not (x.value or x.radius):
            return ZERO
        if isinstance(value, Fraction) and 1 / 2 < abs(value) < 2:  # 1 - 1e-200 keeps its distance from 1
            low = high = ctx.log1p(real(ctx, abs(value) - 1))
        else:
            low, high = ctx.ln(max(abs(x.value) - x.radius, 0)), ctx.ln(abs(x.value) + x.radius)
        sign = ctx.sign(x.value) if abs(x.value) > x.radius else 0
        return Wide.of_logs(np.float64(sign), np.float64(low), np.float64(high))

    def _from_wide(self, found: Wide | Exception) -> Value:
        if isinstance(found, Exception):
            raise found
        if not found.high < 1e300 or math.isnan(found.low + found.sign):
            raise Imprecise
        small, large = (self.ctx.exp(float(end)) for end in (found.low, found.high))
        if not found.sign:
            return Ball(self.ctx.zero, large)
        return Ball(int(found.sign) * (large + small) / 2, (large - small) / 2 + self.eps * large)


def _slow_zeta(s: Real, start: Real = 1) -> bool:
    return bool(s < -300 or start <= 0 or (start != 1 and (s > 300 or (s < 0 and start > 4000))))


def _bits(x: Fraction) -> int:
    return max(x.numerator.bit_length(), x.denominator.bit_length())


def _zero(base: Ball) -> Fraction:
    if base.radius:
        raise Imprecise
    return Fraction(0)


def value_at(tree: Node, point: Mapping[str, Fraction], accuracy: float = 1e-9) -> Real:
    """The value as an mpmath number, to that relative accuracy."""
    for evaluate in evaluators(Budget(WORK_FOR_ONE_VALUE)):
        try:
            found = evaluate.ball(evaluate(tree, point))
        except Imprecise:
            continue
        except Undefined as error:
            raise TheoryError(f"the formula {error}") from None
        except OutOfWork:
            break
        if found.radius <= accuracy * abs(found.value):
            return public(found.value)
    raise TheoryError("the formula cannot be evaluated accurately")


def evaluators(budget: Budget) -> list[Evaluator]:
    """One for each precision. They share a budget, and the sums and integrals that are already known."""
    known: dict[Any, Wide | Exception] = {}
    return [Evaluator(digits, budget, known) for digits in DIGITS]
