"""The value that theory gives at finite size, and what kind of value it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, partial
from typing import Any, Literal, get_args

import sympy

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.parser import at_infinity, free_names
from slopecheck.theory.general.formulas.symbolic import to_tree
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.verify.claims.claim import Settings
from slopecheck.verify.core.errors import BAD_INPUT, InputError, unknown_name

Kind = Literal["exact", "lower-bound", "upper-bound", "approximation"]
DEFAULT_REACH = 4096  # times the largest size: a plain float sum is still accurate there
REACHES = (1e60, 1e24, 1e12, 1e6)  # for an expression, which costs the same at any size
ACCURACY = 1e-7


@dataclass(frozen=True)
class FiniteSize:
    """`value(size)` is the predicted mean at that size. It may also name parameters as further arguments.

    `value` may be a SymPy expression in the size and the parameters instead, with sums and integrals in it.

    `order` is ω, or several, where the relative error is O(size^-ω); an approximation needs one. The first link
    follows the value out to `reach`, by default 4096 times the largest size run, or as far as an expression stays
    precise. It follows `limit` instead where that is given: the same value without a cutoff that the experiment has
    and the asymptote has not.
    """

    value: Any
    kind: Kind = "exact"
    order: float | Sequence[float] | None = None
    reach: float | None = None
    limit: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        if not (callable(self.value) or isinstance(self.value, sympy.Expr | Node)):
            raise InputError(
                f"the exact value is {self.value!r:.40}: give a function of the size or a SymPy expression"
            )
        if self.kind not in get_args(Kind):
            raise unknown_name("kind of finite-size value", self.kind, get_args(Kind))
        if self.kind == "approximation" and self.order is None:
            raise InputError("an approximation must state its error: give order=ω for a relative error O(size^-ω)")

    def as_function(self, size: str, settings: Settings) -> "FiniteSize":
        """The same, with an expression turned into a function of the size."""
        if not isinstance(self.value, sympy.Expr | Node):
            return self
        value = _evaluated(self.value if isinstance(self.value, Node) else to_tree(self.value), size, settings)
        return replace(self, value=value, reach=self.reach or next(filter(partial(_is_precise, value), REACHES), None))

    @property
    def label(self) -> str:
        return "exact value" if self.kind == "exact" else self.kind.replace("-", " ")

    @property
    def correction(self) -> str | float | Sequence[float]:
        """What is left to fit once the measurement is divided by this value."""
        if self.kind == "exact":
            return "none"
        return "unknown" if self.order is None else self.order


def _evaluated(tree: Node, size: str, settings: Settings) -> Callable[[float], Any]:
    from slopecheck.theory.general.arithmetic.evaluation import value_at

    values = {name: settings[name] for name in sorted(free_names(tree) - {size})}
    point = {name: value for name, value in values.items() if isinstance(value, Fraction)}
    tree = at_infinity(tree, values.keys() - point.keys())

    def value(x: float) -> Any:
        try:
            return value_at(tree, {**point, size: Fraction(x)}, ACCURACY)
        except TheoryError as error:
            raise InputError(f"the exact value fails at size {x:g} ({error}): mend it, or lower `reach`") from None

    return value


def _is_precise(value: Callable[[float], Any], size: float) -> bool:
    try:
        return bool(value(size) > 0)
    except InputError:
        return False


def at_settings(function: Callable[..., Any], settings: Settings, sizes: Sequence[float]) -> Callable[[float], Any]:
    """The function of the size alone, cached, as a SymPy float. It sees each size as the sweep lists it."""
    arguments = settings.arguments_for(function, skip=1)
    listed = {float(size): size for size in sizes}

    @cache
    def value(size: float) -> Any:
        try:
            found = function(listed.get(size, size), **arguments)
            return sympy.Float(
                sympy.N(found.item() if hasattr(found, "item") else sympy.sympify(found, strict=True), 30)
            )
        except BAD_INPUT:
            raise
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            raise InputError(
                f"the exact value fails at size {size:g} ({problem}): mend it, or lower `reach`"
            ) from error

    return value
