"""What `derive` returns: the regimes of a formula with the law of each, and the parts that got none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import product

import sympy

from slopecheck.theory.general.arithmetic.precision import Number, exactly
from slopecheck.theory.general.asymptotics.derivation import Step
from slopecheck.theory.general.asymptotics.parameters.solver import Literal, possible
from slopecheck.theory.general.asymptotics.regimes.wording import Cube, holds
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.names import canonical_name


@dataclass(frozen=True)
class Regime:
    """Where `when` holds, the formula is asymptotic to `leading`, the first of `terms`.

    If that is prefactor · x^exponent · log(x)^log_power, those three are given. What a law lacks is None: one that is
    exponential has none of them, and one that oscillates has no prefactor. `argmin` has the law of each variable of a
    minimum, and `checked_at` the parameters at which the law was held against the formula's value.
    """

    when: sympy.Basic
    terms: tuple[sympy.Expr, ...]
    exponent: sympy.Expr | None
    log_power: sympy.Expr | None
    prefactor: sympy.Expr | None
    argmin: Mapping[str, sympy.Expr] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    checked_at: tuple[Mapping[str, Fraction], ...] = ()
    _cubes: tuple[Cube, ...] = field(default=(), repr=False, compare=False)
    _narrate: Callable[[], tuple[Step, ...]] = field(default=tuple, repr=False, compare=False)

    @property
    def leading(self) -> sympy.Expr:
        return self.terms[0] if self.terms else sympy.S.Zero

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The derivation, line by line."""
        return self._narrate()


@dataclass(frozen=True)
class Undecided:
    """`estimate` is a numerical slope, given where every parameter is set. It is no law."""

    when: sympy.Basic
    reason: str
    estimate: str | None = None
    _cubes: tuple[Cube, ...] = field(default=(), repr=False, compare=False)


@dataclass(frozen=True)
class Laws:
    """The regimes and the undecided parts cover the domain, and no two of them overlap."""

    variable: sympy.Symbol
    parameters: tuple[sympy.Symbol, ...]
    domain: sympy.Basic
    regimes: tuple[Regime, ...]
    undecided: tuple[Undecided, ...] = ()
    _domain: tuple[Literal, ...] = field(default=(), repr=False, compare=False)

    @property
    def parts(self) -> tuple[Regime | Undecided, ...]:
        return (*self.regimes, *self.undecided)

    def at(self, values: Mapping[str, Number] | None = None) -> Regime | None:
        """The regime that holds at these parameters. None if they are undecided, or break an assumption."""
        given = {canonical_name(name): exactly(name, x) for name, x in (values or {}).items() if abs(x) != float("inf")}
        point = {s.name: given[canonical_name(s.name)] for s in self.parameters if canonical_name(s.name) in given}
        cubes = [self._domain, *(cube for regime in self.regimes for cube in regime._cubes)]
        deciding = {symbol.name for cube in cubes[1:] for expression, _ in cube for symbol in expression.free_symbols}
        if missing := sorted(deciding - point.keys()):
            raise TheoryError(f"the regime depends on {', '.join(missing)}: give a value")
        if not holds(
            (literal for literal in self._domain if {s.name for s in literal[0].free_symbols} <= point.keys()), point
        ):
            return None
        return next((regime for regime in self.regimes if any(holds(cube, point) for cube in regime._cubes)), None)

    def neighbours(self, regime: Regime) -> tuple[Regime, ...]:
        """The other regimes that touch this one."""

        def touch(one: Cube, other: Cube) -> bool:
            return possible(
                (
                    *self._domain,
                    *((expression, signs | {0}) for expression, signs in (*one, *other) if len(signs | {0}) < 3),
                )
            )

        others = (other for other in self.regimes if other is not regime)
        return tuple(other for other in others if any(touch(*pair) for pair in product(regime._cubes, other._cubes)))
