"""The one table of functions. A new function is one row, and then it can be typed, evaluated, fitted and typeset."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import sympy
from flint import acb, arb, ctx
from scipy import special

Rule = Callable[..., Any]


@dataclass(frozen=True)
class Function:
    """One function, on SymPy expressions, on flint's balls and on arrays of floats, where NaN marks no real value.

    `latex` is its symbol, or a form with %s for each argument. `slope` is the derivative of a function of one
    argument x, from x and the value v, on arrays. `undefined` takes balls, and is true only where there is surely
    no finite real value: anywhere else, a ball that is not finite only says that precision ran out.
    """

    symbolic: Rule
    ball: Rule
    array: Rule
    arity: tuple[int, int] = (1, 1)
    latex: str = ""
    synonyms: tuple[str, ...] = ()
    slope: Rule | None = None
    undefined: Callable[..., bool] = lambda *args: False
    oscillates: bool = False


def _fold(pair: Rule) -> Rule:
    return lambda *args: reduce(pair, args)


def _from_ball(ball: Rule) -> Rule:
    """For a function that SciPy lacks."""

    def one(*args: float) -> float:
        with ctx.workprec(128):
            value = ball(*map(arb, args))
        return float(value) if value.rel_one_accuracy_bits() > 40 else math.nan

    return np.vectorize(one, otypes=[float])


def _pole(x: arb) -> bool:
    return bool(x.is_integer() and x <= 0)


def _fractional_below_zero(order: arb, z: arb) -> bool:
    return bool(z < 0 and not order.contains_integer())


def _binomial(n: arb, k: arb) -> arb:
    if _pole(n + 1) and k.is_integer():
        return arb(0) if k < 0 else (n - k + 1).rising(k) * (k + 1).rgamma()
    return (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma()


def _polygamma(x: arb, order: arb) -> arb:
    value = acb(x).polygamma(acb(order))
    return value.real if value.imag.contains(0) else arb.nan()


def _polygamma_array(order: Any, x: Any) -> Any:
    whole = np.all((order % 1 == 0) & (order >= 0) & (x > 0))
    return special.polygamma(order, x) if whole else _from_ball(_modest(_polygamma, 300))(order, x)


def _zeta(s: arb, start: arb | None = None) -> arb:
    """flint would take minutes over the arguments that are refused here."""
    if not s > -300 or (start is not None and not (start > 0 and s < 1e6)):
        return arb.nan()
    with ctx.workprec(min(ctx.prec, 1500)):
        return s.zeta() if start is None else s.zeta(start)


def _modest(method: Rule, largest: float) -> Rule:
    """A function of an order and an argument. Its cost soars with the order and the precision, so both are capped."""

    def ball(order: arb, z: arb) -> Any:
        with ctx.workprec(min(ctx.prec, 350 if abs(order) < 1000 else 110)):
            return method(z, order) if abs(order) < largest else arb.nan()

    return ball


def _of_order(
    symbolic: Rule, ball: Rule, latex: str, undefined: Rule, array: Rule | None = None, **more: Any
) -> Function:
    return Function(symbolic, ball, array or _from_ball(ball), (2, 2), latex, undefined=undefined, **more)


def _incomplete_gamma(symbolic: Rule, method: Rule, regularised: Rule, latex: str) -> Function:
    ball = _modest(method, 1e6)

    def array(a: Any, z: Any) -> Any:
        return regularised(a, z) * special.gamma(a) if np.all((a > 0) & (a < 170)) else _from_ball(ball)(a, z)

    return _of_order(symbolic, ball, latex, _fractional_below_zero, array)


_SUBSCRIPT = r"_{%s}\left(%s\right)"
_logarithmic = partial(Function, undefined=lambda x: x <= 0)
_wave = partial(Function, oscillates=True)
_trigonometric_inverse = partial(Function, undefined=lambda x: abs(x) > 1)

ARITHMETIC = {
    "+": Function(sympy.Add, _fold(operator.add), _fold(np.add), (2, 10**6)),
    "*": Function(sympy.Mul, _fold(operator.mul), _fold(np.multiply), (2, 10**6)),
    "^": Function(sympy.Pow, operator.pow, np.power, (2, 2), undefined=lambda x, y: _fractional_below_zero(y, x)),
    "negative": Function(operator.neg, operator.neg, np.negative, slope=lambda x, v: -1.0),
    "reciprocal": Function(
        lambda x: 1 / x, lambda x: 1 / x, partial(np.divide, 1), slope=lambda x, v: -v * v, undefined=arb.is_zero
    ),
}

FUNCTIONS = {
    "exp": Function(sympy.exp, arb.exp, np.exp, slope=lambda x, v: v),
    "expm1": Function(lambda x: sympy.exp(x) - 1, arb.expm1, np.expm1, slope=lambda x, v: v + 1),
    "log": Function(
        sympy.log,
        lambda x, base=None: x.log() if base is None else x.log() / base.log(),
        lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base),
        (1, 2),
        synonyms=("ln",),
        slope=lambda x, v: np.divide(1, x),
        undefined=lambda x, base=2: x <= 0 or base <= 0 or base == 1,
    ),
    "log2": _logarithmic(
        lambda x: sympy.log(x, 2), lambda x: x.log_base(2), np.log2, slope=lambda x, v: np.divide(1 / np.log(2), x)
    ),
    "log10": _logarithmic(
        lambda x: sympy.log(x, 10), lambda x: x.log_base(10), np.log10, slope=lambda x, v: np.divide(1 / np.log(10), x)
    ),
    "log1p": Function(
        lambda x: sympy.log(1 + x),
        arb.log1p,
        np.log1p,
        slope=lambda x, v: np.divide(1, 1 + x),
        undefined=lambda x: x <= -1,
    ),
    "sqrt": Function(
        sympy.sqrt, arb.sqrt, np.sqrt, latex=r"\sqrt{%s}", slope=lambda x, v: 0.5 / v, undefined=lambda x: x < 0
    ),
    "abs": Function(sympy.Abs, abs, np.abs, latex=r"\left|%s\right|", slope=lambda x, v: np.sign(x)),
    "sign": Function(sympy.sign, arb.sgn, np.sign, synonyms=("sgn",), slope=lambda x, v: 0.0),
    "heaviside": Function(
        sympy.Heaviside, lambda x: (x.sgn() + 1) / 2, lambda x: np.heaviside(x, 0.5), latex="H", slope=lambda x, v: 0.0
    ),
    "floor": Function(sympy.floor, arb.floor, np.floor, latex=r"\left\lfloor %s\right\rfloor", slope=lambda x, v: 0.0),
    "ceil": Function(
        sympy.ceiling,
        arb.ceil,
        np.ceil,
        latex=r"\left\lceil %s\right\rceil",
        synonyms=("ceiling",),
        slope=lambda x, v: 0.0,
    ),
    "min": Function(sympy.Min, _fold(arb.min), _fold(np.minimum), (2, 8)),
    "max": Function(sympy.Max, _fold(arb.max), _fold(np.maximum), (2, 8)),
    "sin": _wave(sympy.sin, arb.sin, np.sin, slope=lambda x, v: np.cos(x)),
    "cos": _wave(sympy.cos, arb.cos, np.cos, slope=lambda x, v: -np.sin(x)),
    "tan": _wave(sympy.tan, arb.tan, np.tan, slope=lambda x, v: 1 + v * v),
    "cot": _wave(sympy.cot, arb.cot, lambda x: 1 / np.tan(x), undefined=arb.is_zero),
    "asin": _trigonometric_inverse(sympy.asin, arb.asin, np.arcsin, synonyms=("arcsin",)),
    "acos": _trigonometric_inverse(sympy.acos, arb.acos, np.arccos, synonyms=("arccos",)),
    "atan": Function(sympy.atan, arb.atan, np.arctan, synonyms=("arctan",), slope=lambda x, v: 1 / (1 + x * x)),
    "sinh": Function(sympy.sinh, arb.sinh, np.sinh),
    "cosh": Function(sympy.cosh, arb.cosh, np.cosh),
    "tanh": Function(sympy.tanh, arb.tanh, np.tanh, slope=lambda x, v: 1 - v * v),
    "asinh": Function(sympy.asinh, arb.asinh, np.arcsinh, synonyms=("arcsinh", "arsinh")),
    "acosh": Function(sympy.acosh, arb.acosh, np.arccosh, synonyms=("arccosh", "arcosh"), undefined=lambda x: x < 1),
    "atanh": Function(
        sympy.atanh, arb.atanh, np.arctanh, synonyms=("arctanh", "artanh"), undefined=lambda x: abs(x) >= 1
    ),
    "gamma": Function(
        sympy.gamma,
        arb.gamma,
        special.gamma,
        latex=r"\Gamma",
        slope=lambda x, v: v * special.digamma(x),
        undefined=_pole,
    ),
    "loggamma": _logarithmic(
        sympy.loggamma, arb.lgamma, special.gammaln, synonyms=("lgamma",), slope=lambda x, v: special.digamma(x)
    ),
    "digamma": Function(sympy.digamma, arb.digamma, special.digamma, latex=r"\psi", synonyms=("psi",), undefined=_pole),
    "polygamma": _of_order(
        sympy.polygamma,
        _modest(_polygamma, 300),
        r"\psi" + _SUBSCRIPT,
        lambda n, x: _pole(x) and n >= 0,
        _polygamma_array,
    ),
    "factorial": Function(
        sympy.factorial, lambda x: (x + 1).gamma(), lambda x: special.gamma(x + 1), undefined=lambda x: _pole(x + 1)
    ),
    "harmonic": Function(
        sympy.harmonic,
        lambda x: (x + 1).digamma() + arb.const_euler(),
        lambda x: special.digamma(x + 1) + np.euler_gamma,
        undefined=lambda x: _pole(x + 1),
    ),
    "beta": Function(
        sympy.beta,
        lambda x, y: x.gamma() * y.gamma() * (x + y).rgamma(),
        special.beta,
        (2, 2),
        "B",
        undefined=lambda x, y: (_pole(x) or _pole(y)) and not (x + y <= 0 and (x + y).contains_integer()),
    ),
    "binomial": Function(sympy.binomial, _binomial, special.binom, (2, 2), r"\binom{%s}{%s}", ("binom",)),
    "zeta": Function(sympy.zeta, _zeta, special.zeta, (1, 2), r"\zeta", undefined=lambda s, start=1: s == 1),
    "erf": Function(sympy.erf, arb.erf, special.erf),
    "erfc": Function(sympy.erfc, arb.erfc, special.erfc),
    "lambertw": Function(
        sympy.LambertW,
        arb.lambertw,
        lambda x: np.where(x >= -1 / np.e, special.lambertw(x).real, np.nan),
        latex="W",
        undefined=lambda x: x * arb.const_e() < -1,
    ),
    "uppergamma": _incomplete_gamma(sympy.uppergamma, arb.gamma_upper, special.gammaincc, r"\Gamma"),
    "lowergamma": _incomplete_gamma(sympy.lowergamma, arb.gamma_lower, special.gammainc, r"\gamma"),
    "expint": _of_order(sympy.expint, _modest(arb.expint, 1e6), "E" + _SUBSCRIPT, _fractional_below_zero),
    "polylog": _of_order(
        sympy.polylog,
        _modest(lambda z, s: _zeta(s) if z == 1 and s > 1 else z.polylog(s), 300),
        r"\operatorname{Li}" + _SUBSCRIPT,
        lambda s, z: (z > 1 and s > 0) or (z == 1 and s <= 1),
    ),
    "besselj": _of_order(
        sympy.besselj, _modest(arb.bessel_j, 1e5), "J" + _SUBSCRIPT, _fractional_below_zero, special.jv, oscillates=True
    ),
    "bessely": _of_order(
        sympy.bessely, _modest(arb.bessel_y, 1e5), "Y" + _SUBSCRIPT, lambda _, z: z < 0, special.yv, oscillates=True
    ),
    "besseli": _of_order(
        sympy.besseli, _modest(arb.bessel_i, 1e5), "I" + _SUBSCRIPT, _fractional_below_zero, special.iv
    ),
    "besselk": _of_order(sympy.besselk, _modest(arb.bessel_k, 1e5), "K" + _SUBSCRIPT, lambda _, z: z <= 0, special.kv),
}

OPERATIONS = ARITHMETIC | FUNCTIONS
WAVES = frozenset(name for name, function in FUNCTIONS.items() if function.oscillates)
