"""Short forms of coefficients: like powers joined, gamma functions cancelled, and no pole that the value lacks.

SymPy's `simplify` takes seconds over these, and its `gammasimp` writes 0/0 where an argument is a whole number.
"""

from collections import defaultdict
from itertools import combinations

import sympy
from sympy import S

from slopecheck.theory.general.asymptotics.parameters.cell import Cell
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived
from slopecheck.theory.general.asymptotics.parameters.inert import Inert, outermost
from slopecheck.theory.general.asymptotics.parameters.rational import factored, factors, normal
from slopecheck.theory.general.asymptotics.parameters.signs import Signs
from slopecheck.theory.general.asymptotics.parameters.solver import NEGATIVE, ZERO

Powers = dict[sympy.Expr, sympy.Expr]  # Each base is positive at the witness, except for -1.

_LONGEST_SHIFT = 6
_LONGEST_SUM = 40
_JOINED = (1, -1, 2, -2, S.Half, -S.Half)


def tidied(expression: sympy.Expr, signs: Signs) -> sympy.Expr:
    try:
        powers = _Splitter(signs).split(_shifted_gammas(expression, signs))
        return _product(_absorbed(powers, signs))
    except (NotDerived, ZeroDivisionError):
        return expression


def presented(expression: sympy.Expr, signs: Signs, domain: Cell) -> sympy.Expr:
    """A tidied coefficient for the reader, with Γ(z)Γ(1 - z) as π/sin(πz) unless that makes a 0/0 in the domain."""
    if expression.is_Add:
        return sympy.Add(*(presented(term, signs, domain) for term in expression.args))
    sums = [factor for factor in sympy.Mul.make_args(expression) if factor.is_Add and not factor.is_rational_function()]
    if len(sums) == 1:
        spread = sympy.Add(*(tidied(term * (expression / sums[0]), signs) for term in sums[0].args))
        if sympy.count_ops(spread) < sympy.count_ops(expression):
            return presented(spread, signs, domain)
    powers = dict(expression.as_powers_dict())
    for one, other in combinations(sorted((base for base in powers if isinstance(base, sympy.gamma)), key=str), 2):
        if normal(powers[one] - powers[other]) != 0 or (whole := normal(one.args[0] + other.args[0])) not in (1, 2):
            continue
        z = min((normal(gamma.args[0] - n) for gamma in (one, other) for n in range(whole)), key=sympy.count_ops)
        rise = S.One if whole == 1 else z if normal(z + 1) in (normal(one.args[0]), normal(other.args[0])) else 1 - z
        if not domain.allows(rise, NEGATIVE | ZERO):
            rest = sympy.Mul(*(base**power for base, power in powers.items() if base not in (one, other)))
            pair = sympy.Mul(
                *(f ** (side * powers[one]) for f, side in ((sympy.pi, 1), (rise, 1), (sympy.sin(sympy.pi * z), -1)))
            )
            return presented(tidied(rest * pair, signs), signs, domain)
    return expression


def with_joint_powers(expression: sympy.Expr) -> sympy.Expr:
    """x^p/y^p as (x/y)^p. In a tidied coefficient every base is positive."""
    if expression.is_Add:
        return sympy.Add(*map(with_joint_powers, expression.args))
    bases: dict[sympy.Expr, list[tuple[sympy.Expr, sympy.Expr]]] = {}
    plain = []
    for factor in sympy.Mul.make_args(expression):
        base, power = factor.as_base_exp()
        if power.is_number or not factor.is_Pow:
            plain.append(factor)
            continue
        known = next((other for other in bases if normal(power / other) in _JOINED), power)
        bases.setdefault(known, []).append((base, normal(power / known)))
    for power, pairs in bases.items():
        unit = min(abs(ratio) for _, ratio in pairs) * (
            -1 if power.could_extract_minus_sign() and len(pairs) > 1 else 1
        )
        joint = sympy.Mul(*(base ** (ratio / unit) for base, ratio in pairs))
        plain.append(joint ** (factored(power * unit) if len(pairs) > 1 else power))
    return sympy.Mul(*plain) if any(len(pairs) > 1 for pairs in bases.values()) else expression


def _product(powers: Powers) -> sympy.Expr:
    parts = [base ** factored(power) for base, power in powers.items()]
    number = sympy.Mul(*(part for part in parts if part.is_Rational))
    rest = sympy.Mul(*(part for part in parts if not part.is_Rational))
    return sympy.Mul(number, rest, evaluate=False) if rest.is_Add and abs(number) != 1 else number * rest


def _shifted_gammas(expression: sympy.Expr, signs: Signs) -> sympy.Expr:
    """Gamma functions whose arguments differ by whole numbers, all in terms of the one with the largest."""
    gammas = [part for part in outermost(expression, (sympy.gamma, Inert)) if isinstance(part, sympy.gamma)]
    changes = {}
    for gamma in gammas:
        argument = normal(gamma.args[0])
        gaps = [
            gap for other in gammas if (gap := normal(other.args[0] - argument)).is_Integer and gap < _LONGEST_SHIFT
        ]
        shift = max(gaps)
        while shift < _LONGEST_SHIFT and not signs.varies(argument) and signs.glance(argument + shift) < 0:
            shift += 1
        changes[gamma] = sympy.gamma(factored(argument + shift)) / sympy.Mul(*(argument + n for n in range(shift)))
    return expression.xreplace(changes)


def _merged(*parts: tuple[Powers, sympy.Expr]) -> Powers:
    merged: Powers = defaultdict(lambda: sympy.S.Zero)
    for powers, weight in parts:
        for base, power in powers.items():
            merged[base] += power * weight
    return {base: power for base, total in merged.items() if (power := normal(total)) != 0}


def _absorbed(powers: Powers, signs: Signs) -> Powers:
    """z Γ(z) as Γ(z + 1), and Γ(z + 1)/z as Γ(z), where that is shorter."""

    def length(powers: Powers) -> int:
        return int(sympy.count_ops(_product(powers)))

    for gamma in [base for base in powers if isinstance(base, sympy.gamma)]:
        z, power = gamma.args[0], powers[gamma]
        for step, factor in ((1, z), (-1, z - 1)):
            if not signs.varies(z) and signs.glance(factor) > 0:
                moved = {gamma: -sympy.S.One, sympy.gamma(factored(z + step)): sympy.S.One}
                other = _merged((powers, 1), (moved, power), (_Splitter(signs).split(factor), -step * power))
                if length(other) < length(powers):
                    return _absorbed(other, signs)
    return powers


def _by_kind(polynomial: sympy.Expr) -> sympy.Expr:
    """Terms that differ only by a rational function of the parameters, as one."""
    kinds: Powers = defaultdict(lambda: S.Zero)
    for term in polynomial.args:
        plain = sympy.Mul(
            *(
                f
                for f in sympy.Mul.make_args(term)
                if f.is_polynomial() and "`" not in str(f.free_symbols) and not f.has(sympy.Function, Inert)
            )
        )
        kinds[term / plain] += plain
    return sympy.Add(*(factored(weight) * kind for kind, weight in kinds.items())) if len(kinds) > 1 else polynomial


class _Splitter:
    def __init__(self, signs: Signs) -> None:
        self.signs = signs

    def split(self, expression: sympy.Expr) -> Powers:
        one = sympy.S.One
        if expression.is_Rational:
            return {sympy.Integer(p): sympy.Integer(n) for p, n in sympy.factorrat(expression, limit=1000).items()}
        if expression.is_Mul:
            return _merged(*((self.split(factor), one) for factor in expression.args))
        if isinstance(expression, sympy.exp):
            return {sympy.E: expression.args[0]}
        if expression.is_Pow:
            base = self.split(expression.base)
            if not expression.exp.is_Integer and base.pop(-one, sympy.S.Zero) % 2:
                return {expression: one}
            return _merged((base, expression.exp))
        if expression.is_Add:
            return self._sum(expression)
        if expression.is_Function and not isinstance(expression, sympy.Heaviside | sympy.gamma):
            simple = (factored(arg) if not self.signs.varies(arg) else arg for arg in expression.args)
            expression = expression.func(*simple)
        return {expression: one}

    def _oriented(self, factor: sympy.Expr) -> Powers:
        if self.signs.glance(factor) < 0:
            return {-factor: sympy.S.One, -sympy.S.One: sympy.S.One}
        return {factor: sympy.S.One}

    def _sum(self, expression: sympy.Expr) -> Powers:
        """Factor it as a polynomial, with x^(p + 1) as x times x^p."""
        if len(expression.args) > _LONGEST_SUM:
            return {expression: sympy.S.One}
        names: dict[tuple[sympy.Expr, sympy.Expr], sympy.Symbol] = {}

        def named(base: sympy.Expr, power: sympy.Expr) -> sympy.Expr:
            if power.is_Integer:
                return base**power
            for (other, known), name in names.items():
                if other == base and (gap := normal(power - known)).is_Integer:
                    return name * base**gap
            return names.setdefault((base, power), sympy.Symbol(f"`power{len(names)}"))

        terms = (sympy.Mul(*(named(*pair) for pair in self.split(term).items())) for term in expression.args)
        number, parts = factors(sympy.Add(*terms))
        meanings = {name: pair for pair, name in names.items()}
        written = {name: base ** factored(power) for name, (base, power) in meanings.items()}
        found = [(self.split(number), sympy.S.One)]
        for factor, power in parts:
            whole = (
                self._oriented(_by_kind(factor).xreplace(written))
                if factor.is_Add
                else dict([meanings.get(factor, (factor, 1))])
            )
            found.append((whole, sympy.Integer(power)))
        return _merged(*found)


def in_factors(expression: sympy.Expr) -> sympy.Expr:
    """Factor the rational parts of an expression, at every depth, and leave the rest as it is."""
    if expression.is_rational_function():
        return sympy.factor(expression)
    return expression.func(*map(in_factors, expression.args)) if expression.args else expression
