"""Powers, logarithms and roots of coefficients. Each rule is used only where the signs that it needs are known."""

from collections.abc import Callable
from itertools import product

import sympy

from slopecheck.theory.general.asymptotics.parameters.failures import NoValue
from slopecheck.theory.general.asymptotics.parameters.rational import factors, normal

Sign = Callable[[sympy.Expr], int]
KINKS = (sympy.Min, sympy.Max, sympy.Abs, sympy.Heaviside, sympy.sign)
MAX_PRODUCTS = 64


def _positive_bases(expression: sympy.Expr, sign: Sign) -> list[tuple[sympy.Expr, sympy.Expr]]:
    """|expression| as a product of powers of positive things."""
    if expression.is_Rational:
        primes = sympy.factorrat(abs(expression), limit=1000)
        return [(sympy.Integer(prime), sympy.Integer(power)) for prime, power in primes.items()]
    if expression.is_Mul:
        return [pair for factor in expression.args for pair in _positive_bases(factor, sign)]
    if isinstance(expression, sympy.exp):
        return [(sympy.E, expression.args[0])]
    if expression.is_Pow:
        return [(base, power * expression.exp) for base, power in _positive_bases(expression.base, sign)]
    return [(expression if sign(expression) >= 0 else -expression, sympy.S.One)]


def raised(base: sympy.Expr, exponent: sympy.Expr, sign: Sign) -> sympy.Expr:
    """base^exponent, with the power taken into each factor."""
    if exponent.is_Integer or base == 1:
        return base**exponent
    if (side := sign(base)) < 0:
        raise NoValue("the formula takes a fractional power of a negative number")
    return sympy.Mul(*(b ** normal(p * exponent) for b, p in _positive_bases(base, sign))) if side else sympy.S.Zero


def logarithm(argument: sympy.Expr, sign: Sign) -> sympy.Expr:
    if sign(argument) <= 0:
        raise NoValue("the formula takes the logarithm of a number that is not positive")
    return sympy.Add(*(power * sympy.log(base) for base, power in _positive_bases(argument, sign)))


def between(low: sympy.Expr, high: sympy.Expr, y: sympy.Symbol) -> sympy.Expr:
    """A rising function that goes from `low` to `high` as y goes from 0 to infinity."""
    return low + (y if high.is_infinite else (high - low) * y / (1 + y))


def exponential(argument: sympy.Expr) -> sympy.Expr:
    """exp(a log x + b) as x^a exp(b)."""
    powers: dict[sympy.Expr, sympy.Expr] = {}
    for term in sum_of_products(argument, lambda part: part.has(sympy.log)):
        logs = [factor for factor in sympy.Mul.make_args(term) if isinstance(factor, sympy.log)]
        base, power = (logs[0].args[0], term / logs[0]) if len(logs) == 1 else (sympy.E, term)
        powers[base] = powers.get(base, 0) + power
    return sympy.Mul(*(base ** (power if base == sympy.E else normal(power)) for base, power in powers.items()))


def sum_of_products(expression: sympy.Expr, matters: Callable[[sympy.Expr], bool]) -> list[sympy.Expr]:
    """The terms, once every sum that matters is multiplied out."""
    if not matters(expression):
        return [expression]
    if expression.is_Add:
        return [term for arg in expression.args for term in sum_of_products(arg, matters)]
    whole_power = expression.is_Pow and expression.exp.is_Integer and 1 < expression.exp <= 6
    if not (expression.is_Mul or whole_power):
        return [expression]
    parts = [
        sum_of_products(f, matters) for f in ([expression.base] * expression.exp if whole_power else expression.args)
    ]
    if sympy.prod(map(len, parts)) > MAX_PRODUCTS:
        return [expression]
    return [sympy.Mul(*choice) for choice in product(*parts)]


def sides(expression: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """(left, right) with left - right the expression, and its negative terms on the right."""
    negative = sympy.Add(*(term for term in sympy.Add.make_args(expression) if term.could_extract_minus_sign()))
    return expression - negative, -negative


def terms_in(expression: sympy.Expr, *symbols: sympy.Symbol) -> list[sympy.Expr]:
    return sum_of_products(expression, lambda part: not part.free_symbols.isdisjoint(symbols))


def split_power(term: sympy.Expr, symbol: sympy.Symbol) -> tuple[sympy.Expr, sympy.Expr, list[sympy.Expr]]:
    """(c, p, others) for a product c · symbol^p · others, where each of the others holds the symbol."""
    constant, power, others = [], sympy.S.Zero, []
    for factor in sympy.Mul.make_args(term):
        base, exponent = factor.as_base_exp()
        if symbol not in factor.free_symbols:
            constant.append(factor)
        elif base == symbol and symbol not in exponent.free_symbols:
            power += exponent
        else:
            others.append(factor)
    return sympy.Mul(*constant), normal(power), others


def powers_of(expression: sympy.Expr, symbol: sympy.Symbol) -> dict[sympy.Expr, sympy.Expr] | None:
    """The coefficient of each power, if the expression is a sum of powers of the symbol."""
    found: dict[sympy.Expr, sympy.Expr] = {}
    for term in terms_in(expression, symbol):
        constant, power, others = split_power(term, symbol)
        if others:
            return None
        found[power] = found.get(power, sympy.S.Zero) + constant
    return {power: constant for power, constant in found.items() if constant != 0}


def positive_roots(expression: sympy.Expr, symbol: sympy.Symbol, sign: Sign) -> list[sympy.Expr] | None:
    """Every positive value of the symbol at which the expression vanishes, or None if there is no closed form."""
    if symbol not in expression.free_symbols or isinstance(expression, sympy.exp):
        return []
    if (powers := powers_of(expression, symbol)) is not None and (roots := _power_roots(powers, sign)) is not None:
        return roots
    if expression.is_Pow:
        falls = expression.exp.is_negative or symbol not in expression.base.free_symbols
        return [] if falls else positive_roots(expression.base, symbol, sign)
    parts = list(expression.args) if expression.is_Mul else [f**n for f, n in factors(expression)[1]]
    if len(parts) > 1:
        each = [positive_roots(part, symbol, sign) for part in parts]
        return None if None in each else [root for roots in each for root in roots or ()]
    inner = unwrapped(expression, symbol, sign)
    return None if inner is None else positive_roots(inner, symbol, sign)


def _power_roots(powers: dict[sympy.Expr, sympy.Expr], sign: Sign) -> list[sympy.Expr] | None:
    """Two powers, or a quadratic in one power."""
    signs = {power: sign(constant) for power, constant in powers.items()}
    powers = {power: constant for power, constant in powers.items() if signs[power]}
    if len({signs[power] for power in powers}) < 2:
        return []
    if len(powers) == 2:
        (p, c), (q, d) = powers.items()
        return [raised(-c / d, normal(1 / (q - p)), sign)] if sign(q - p) else None
    for middle in powers if len(powers) == 3 else ():
        (p, c), (q, a) = (pair for pair in powers.items() if pair[0] != middle)
        if normal(p + q - 2 * middle) == 0 and sign(q - p):
            discriminant = normal(powers[middle] ** 2 - 4 * a * c)
            sides = {-1: (), 0: (0,), 1: (-1, 1)}[sign(discriminant)]
            if signs[p] != signs[q]:  # One root of each sign.
                sides = (signs[q],)
            roots = [(side * sympy.sqrt(discriminant) - powers[middle]) / (2 * a) for side in sides]
            return [root ** normal(1 / (q - middle)) for root in roots]
    return None


def unwrapped(expression: sympy.Expr, symbol: sympy.Symbol, sign: Sign) -> sympy.Expr | None:
    """An expression with the same zeros and one function fewer: from c + d·f(x), or from a sum of logarithms."""
    constant, weights = sympy.S.Zero, dict[sympy.Expr, sympy.Expr]()
    for term in terms_in(expression, symbol):
        factor, rest = term.as_independent(symbol, as_Add=False)
        if rest == 1:
            constant += factor
        else:
            weights[rest] = weights.get(rest, sympy.S.Zero) + factor
    weights = {part: weight for part, weight in weights.items() if normal(weight) != 0}
    if not weights:
        return None
    part, weight = next(iter(weights.items()))
    level = -constant / weight
    if all(isinstance(other, sympy.log) for other in weights):
        return sympy.Mul(*(other.args[0] ** normal(w / weight) for other, w in weights.items())) - exponential(level)
    base, exponent = part.as_base_exp()
    if len(weights) > 1 or exponent == 1 or (symbol in base.free_symbols and symbol in exponent.free_symbols):
        return None
    if exponent.is_Integer:
        return None
    if sign(level) <= 0:
        return sympy.S.One
    if symbol in base.free_symbols:
        return base - raised(level, normal(1 / exponent), sign)
    return exponent * logarithm(base, sign) - logarithm(level, sign)
