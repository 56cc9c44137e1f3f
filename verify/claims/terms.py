"""The terms of a law in two sizes, read off a sum of powers or derived from a formula."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy

from slopecheck.theory.general.arithmetic.preparation import has_operator
from slopecheck.theory.general.formulas.parser import parse_tree
from slopecheck.theory.general.formulas.rewriting import substituted
from slopecheck.verify.claims.claim import Settings
from slopecheck.verify.claims.prediction import ROUNDING
from slopecheck.verify.claims.regimes import Asymptotics, NoLaw

PATH = "path_power"  # the second size is the first to this power


@dataclass(frozen=True)
class Term:
    """prefactor · Π size^exponent · (log size)^log_power. A bare power has no prefactor."""

    prefactor: float | None
    exponents: tuple[float, float]
    log_powers: tuple[float, float] = (0.0, 0.0)

    @property
    def sizes(self) -> tuple[bool, ...]:
        return tuple(map(bool, self.exponents))

    def has_form_of(self, other: "Term") -> bool:
        pairs = zip((*self.exponents, *self.log_powers), (*other.exponents, *other.log_powers), strict=True)
        return all(math.isclose(*pair, rel_tol=ROUNDING, abs_tol=1e-9) for pair in pairs)

    def written(self, names: Sequence[str], stated: bool = True) -> Any:
        sizes = sympy.symbols(list(names), positive=True)
        powers = zip([*sizes, *map(sympy.log, sizes)], (*self.exponents, *self.log_powers), strict=True)
        factors = [base ** sympy.Float(power, 4) for base, power in powers if power]
        return sympy.Mul(*factors) * (sympy.Float(self.prefactor, 4) if stated and self.prefactor else 1)


def terms_of(formula: Any, names: Sequence[str], settings: Settings) -> list[Term]:
    """The terms that rule somewhere as both sizes grow, the first size's own first."""
    tree = settings.tree(formula, *names)
    found = None if has_operator(tree) else _typed(settings.expression(formula, *names), names, settings)
    terms = found or _derived(tree, names, settings)
    return sorted(terms, key=lambda term: (not term.exponents[0], bool(term.exponents[1]), term.exponents))


def _typed(expression: Any, names: Sequence[str], settings: Settings) -> list[Term] | None:
    """None unless each part of the sum is a positive product of powers of the sizes and of their logarithms."""
    sizes, terms = sympy.symbols(list(names), positive=True), []
    bases = [*sizes, *map(sympy.log, sizes)]
    for part in sympy.Add.make_args(expression):
        value = sympy.powsimp(sympy.expand_power_base(settings.substitute(part, but=names), force=True), force=True)
        constant, product = value.as_independent(*sizes, as_Add=False)
        powers = {base: power for base, power in product.as_powers_dict().items() if base != 1}
        if not (powers.keys() <= set(bases) and all(power.is_number for power in powers.values())):
            return None
        if (prefactor := settings.evaluate(constant)) < 0:
            return None
        p, q, *logs = (float(powers.get(base, 0)) for base in bases)
        bare = product != 1 and prefactor == 1 and part.as_independent(*sizes, as_Add=False)[0] is sympy.S.One
        terms += [Term(None if bare else prefactor, (p, q), (logs[0], logs[1]))] * bool(prefactor)
    return terms


def _derived(tree: Any, names: Sequence[str], settings: Settings) -> list[Term]:
    """Along second = first^θ, each range of θ has one term, whose exponent p + qθ gives both of its own."""
    first, second = names
    path = parse_tree(f"floor(`{first}`^{PATH})", [first, PATH])
    laws = Asymptotics(substituted(tree, {second: path}), first, (f"{PATH} > 0",)).laws(settings)
    terms = {}
    for part in laws.undecided:
        if not part.when.has(sympy.Eq):
            raise NoLaw(f"no law could be derived from the formula: {part.reason.rstrip('.')}")
    for regime in laws.regimes:
        if regime.when.has(sympy.Eq) and not regime.when.has(sympy.Or):
            continue  # a border between two terms
        power = next((s for s in regime.leading.free_symbols if str(s) == PATH), sympy.Symbol(PATH))
        slope = None if regime.exponent is None else sympy.diff(regime.exponent, power)
        if slope is None or slope.has(power) or (regime.prefactor or sympy.S.One).has(power) or regime.log_power:
            raise NoLaw(
                f"along {second} = {first}^{PATH} the formula tends to {regime.leading}, which is no pure power"
            )
        exponents = settings.evaluate(regime.exponent.subs(power, 0)), settings.evaluate(slope)
        terms[exponents] = Term(None if regime.prefactor is None else settings.evaluate(regime.prefactor), exponents)
    return list(terms.values())
