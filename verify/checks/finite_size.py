"""The value that theory gives at finite size, and what kind of value it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, lru_cache, partial
from typing import Any, Literal, get_args

import sympy

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.parser import at_infinity, free_names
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

    `value` may be a formula in the size and the parameters instead, as text or in SymPy, with sums and integrals.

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
        if not (callable(self.value) or isinstance(self.value, str | sympy.Expr | Node)):
            raise InputError(f"the exact value is {self.value!r:.40}: give a function of the size or a formula")
        if self.kind not in get_args(Kind):
            raise unknown_name("kind of finite-size value", self.kind, get_args(Kind))
        if self.kind == "approximation" and self.order is None:
            raise InputError("an approximation must state its error: give order=ω for a relative error O(size^-ω)")

    @classmethod
    def of(cls, exact: Any) -> "FiniteSize | None":
        return exact if exact is None or isinstance(exact, cls) else cls(exact)

    @property
    def is_formula(self) -> bool:
        return isinstance(self.value, str | sympy.Expr | Node)

    def in_two_sizes(self, names: Sequence[str], settings: Settings) -> Callable[[float, float], float]:
        """The value as a function of two sizes."""
        if self.is_formula:
            value = _evaluated(settings.tree(self.value, *names), tuple(names), settings)
        else:
            value = partial(self.value, **settings.arguments_for(self.value, skip=2))
        return cache(lambda *sizes: float(value(*(int(size) if size % 1 == 0 else size for size in sizes))))

    def as_function(self, size: str, settings: Settings, *, follow: bool = True) -> "FiniteSize":
        """The same, with an expression turned into a function of the size. To `follow` it, its reach is found."""
        if not self.is_formula:
            return self
        value = _evaluated(settings.tree(self.value, size), (size,), settings)
        return replace(
            self, value=value, reach=self.reach or next(filter(partial(_is_precise, value), REACHES * follow), None)
        )

    @property
    def label(self) -> str:
        return "exact value" if self.kind == "exact" else self.kind.replace("-", " ")

    @property
    def correction(self) -> str | float | Sequence[float]:
        """What is left to fit once the measurement is divided by this value."""
        if self.kind == "exact":
            return "none"
        return "unknown" if self.order is None else self.order


def _evaluated(tree: Node, sizes: Sequence[str], settings: Settings) -> Callable[..., Any]:
    values = {name: settings[name] for name in sorted(free_names(tree) - set(sizes))}
    point = {name: value for name, value in values.items() if isinstance(value, Fraction)}
    tree = at_infinity(tree, values.keys() - point.keys())

    def value(*at: float) -> Any:
        try:
            return _value_at(tree, (*point.items(), *zip(sizes, map(Fraction, at), strict=True)))
        except TheoryError as error:
            where = " and ".join(f"{size:g}" for size in at)
            raise InputError(f"the exact value fails at size {where} ({error}): mend it, or lower `reach`") from None

    return value


@lru_cache(maxsize=4096)
def _value_at(tree: Node, point: tuple[tuple[str, Fraction], ...]) -> Any:
    from slopecheck.theory.general.arithmetic.evaluation import value_at

    return value_at(tree, dict(point), ACCURACY)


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
