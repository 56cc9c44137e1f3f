"""Numerical checks of symbolic results, because SymPy can be silently wrong.

A check compares a result with a direct evaluation that shares none of its algebra, at a few points of the domain.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import sympy
from sympy.printing.pycode import MpmathPrinter

from slopecheck.theory.general.arithmetic.precision import Real, context, gauss_rule
from slopecheck.theory.general.asymptotics.derivation import Asymptote
from slopecheck.theory.general.asymptotics.domain import Domain, Point
from slopecheck.theory.general.errors import TheoryError

Curve = Callable[[Real], Real]

ctx = context(60)
POINTS = 2
_HEAD = 48
_PANELS = (1, 2, 4, 8, 16, 32, 64)  # e-foldings of the rate on each side of the turn


@cache
def _functions(digits: int) -> dict[str, Any]:
    return {name: getattr(context(digits), name) for name in dir(ctx) if not name.startswith("_")}


def numeric(expression: sympy.Expr, point: Point, *variables: sympy.Symbol) -> Callable[..., Real]:
    """The expression as a function of the variables, with its parameters fixed at the point.

    It has 60 digits, or 20 if it holds an integral.
    """
    printer = MpmathPrinter({"fully_qualified_modules": False, "inline": True, "allow_unknown_functions": True})
    symbols = [*variables, *(symbol for symbol in point if symbol not in variables)]
    function = sympy.lambdify(
        symbols,
        expression,
        [_functions(20 if expression.has(sympy.Integral) else ctx.dps)],
        printer=printer,
        docstring_limit=0,
    )
    values = [ctx.mpf(point[symbol].p) / point[symbol].q for symbol in symbols[len(variables) :]]
    return lambda *arguments: ctx.convert(function(*map(ctx.convert, arguments), *values))


def value_at(expression: sympy.Expr, point: Point) -> Real:
    return numeric(expression, point)()


def disagreement(what: str, point: Point, detail: str) -> TheoryError:
    where = ", ".join(f"{symbol} = {float(value):.3g}" for symbol, value in point.items()) or "its only point"
    return TheoryError(f"{what} fails its numerical check at {where} ({detail}): do not use it; check the assumptions")


def confirm_value(
    what: str, result: sympy.Expr, truth: Callable[[Point], Real], domain: Domain, symbols: Iterable[sympy.Symbol] = ()
) -> None:
    """Raise unless the result equals `truth` to 8 digits."""
    for point in domain.points({*result.free_symbols, *symbols}, POINTS):
        derived, direct = value_at(result, point), truth(point)
        if not abs(derived - direct) <= 1e-8 * abs(direct) + 1e-20:
            raise disagreement(what, point, f"{ctx.nstr(derived, 9)} against {ctx.nstr(direct, 9)}")


def confirm_asymptote(
    what: str, law: Asymptote, truth: Callable[[Point], Curve], domain: Domain, symbols: Iterable[sympy.Symbol] = ()
) -> None:
    """Raise unless `truth` approaches the law, with the stated correction to 1%.

    The sizes are those at which the correction's power is 1e-4, 1e-6 and 1e-8, and then their squares if later
    terms still hide it.
    """
    parameters = {*law.expression.free_symbols, *law.correction_exponent.free_symbols, *symbols} - {law.variable}
    for point in domain.points(parameters, POINTS):
        curve = truth(point)
        if (miss := _miss(law, curve, point, 2)) and _miss(law, curve, point, 4):
            raise disagreement(what, point, miss)


def _miss(law: Asymptote, curve: Curve, point: Point, decades: int) -> str | None:
    prefactor, exponent, correction = (value_at(e, point) for e in (law.prefactor, law.exponent, law.correction))
    order = -ctx.one if law.correction_exponent.is_infinite else value_at(law.correction_exponent, point)
    smalls = [ctx.mpf(10) ** (-k * decades) for k in ((2, 3, 4) if correction else (4,))]
    excesses = [curve(x) / (prefactor * x**exponent) - 1 for x in (small ** (1 / order) for small in smalls)]
    if correction:
        misses = [excess / (correction * small) - 1 for excess, small in zip(excesses, smalls, strict=True)]
        holds = abs(misses[-1]) < 0.01 or abs(_extrapolate(misses)) < 0.01
    else:
        holds = abs(excesses[-1]) < 1e-5
    return None if holds else f"relative error {ctx.nstr(excesses[-1], 3)}, not {ctx.nstr(correction * smalls[-1], 3)}"


def _extrapolate(values: Sequence[Real]) -> Real:
    """Aitken's limit of three values that converge geometrically; infinite if they do not converge."""
    first, second = values[1] - values[0], values[2] - values[1]
    return values[2] - second**2 / (second - first) if abs(second) < 0.95 * abs(first) else ctx.inf


def summation_rule(turn: Real, decay: Real, first: int = 1) -> list[tuple[Real, Real]]:
    """Nodes j and weights that sum a smooth function from `first` on, to about 11 digits.

    The function changes form near j = `turn`, on a scale of 1/`decay` in log j. The last node is where the rule stops.
    """
    edge = first + _HEAD
    rule = [(ctx.mpf(j), ctx.one) for j in range(first, edge)]
    # The midpoint rule's correction f'/24 - 7f'''/5760, by central differences.
    rule += [(ctx.mpf(edge + k), ctx.mpf(w) / 5760) for k, w in ((-2, 17), (-1, -291), (0, 291), (1, -17))]
    start = ctx.ln(edge - ctx.mpf(0.5))
    centre = max(ctx.ln(turn), start)
    cuts = sorted({max(start, centre + side * k / decay) for k in (0, *_PANELS) for side in (-1, 1)} | {start})
    for low, high in pairwise(cuts):
        for x, w in gauss_rule(ctx, 24):
            j = ctx.exp((low + high + x * (high - low)) / 2)
            rule.append((j, w * j * (high - low) / 2))
    return [*rule, (ctx.exp(cuts[-1]), ctx.zero)]


def direct_sum(term: Curve, turn: Real, decay: Real, first: int = 1) -> Real:
    """Σ term(j) by `summation_rule`, with the power-law tail beyond the rule's end."""
    rule = summation_rule(turn, decay, first)
    end = rule[-1][0]
    last, following = term(end), term(2 * end)
    tail = end * last / (ctx.log(last / following, 2) - 1) if last * following > 0 else 0
    return ctx.fdot((w, term(j)) for j, w in rule) + tail
