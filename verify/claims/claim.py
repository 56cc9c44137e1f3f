"""A claim is data: what is said, under which assumptions, and how it is checked."""

import inspect
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar, get_args, runtime_checkable

import sympy

from slopecheck.theory.general.formulas.conditions import parse_conditions
from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.theory.general.formulas.parser import defined_tree, free_names, parse_tree
from slopecheck.theory.general.formulas.symbolic import to_sympy, to_tree
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.verify.claims.grid import read_grid
from slopecheck.verify.claims.symbol_signs import with_declared_signs
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.results import Finding, Status
from slopecheck.verify.core.settings import Number, as_number, as_size
from slopecheck.verify.running.sweep import Sweep, Trials

Profile = Literal["quick", "full"]
Data = Mapping[str, Trials]  # by the sweep's name
Choice = TypeVar("Choice")


@dataclass(frozen=True)
class Settings:
    """The parameter values, profile and device of one run of a claim. `settings["alpha"]` is exact."""

    parameters: Mapping[str, Number] = field(default_factory=dict)
    profile: Profile = "quick"
    device: str = "cpu"
    whole: frozenset[str] = frozenset()  # parameters that were declared as Python integers
    definitions: Mapping[str, Node] = field(default_factory=dict)
    domain: tuple[Any, ...] = ()  # the claim's requirements and assumptions

    def __getitem__(self, name: str) -> Number:
        if name not in self.parameters:
            raise unknown_name("parameter", name, self.parameters)
        return self.parameters[name]

    def __contains__(self, name: str) -> bool:
        return name in self.parameters

    def size(self, name: str, *, unlimited: bool = False) -> float:
        """A parameter that must be a whole number of at least 1, or infinite where it may be `unlimited`."""
        return as_size(self[name], name, unlimited=unlimited)

    def by_profile(self, *, quick: Choice, full: Choice) -> Choice:
        return quick if self.profile == "quick" else full

    def tree(self, formula: Any, *sizes: str) -> Node:
        """A formula that is given as text or in SymPy. Text may use the parameters, the definitions and any `sizes`."""
        if isinstance(formula, str):
            if sizes:
                return parse_tree(formula, [*self.parameters, *sizes], self.definitions)
            free = free_names(parse_tree(formula, None, self.definitions)) - {"e"}
            return parse_tree(formula, [*free, *self.parameters], self.definitions)
        return formula if isinstance(formula, Node) else to_tree(sympy.sympify(formula, strict=True))

    def expression(self, formula: Any, *sizes: str) -> Any:
        """The same in SymPy, with the `sizes` as positive symbols."""
        positive = {size: sympy.Symbol(size, positive=True) for size in sizes}
        if isinstance(formula, str | Node):
            return to_sympy(self.tree(formula, *sizes), positive)
        expression = sympy.sympify(formula, strict=True)
        return expression.xreplace({s: positive[str(s)] for s in expression.free_symbols if str(s) in positive})

    def substitute(self, expression: Any, but: Collection[str] = ()) -> Any:
        """A SymPy expression with each parameter replaced, by name, with its exact value."""
        expression = sympy.sympify(expression, strict=True)
        values = {
            symbol: self.parameters.get(str(symbol)) for symbol in expression.free_symbols if str(symbol) not in but
        }
        known = {symbol: sympy.sympify(value, strict=True) for symbol, value in values.items() if value is not None}
        return expression.subs(known, simultaneous=True)

    def evaluate(self, expression: Any) -> float:
        """The real value of a SymPy expression in the parameters."""
        value = self.substitute(expression)
        if unknown := sorted(map(str, value.free_symbols)):
            raise unknown_name("parameter", unknown[0], self.parameters)
        number = _summed(value) if value.has(sympy.Sum, sympy.Product, sympy.Integral) else value.evalf(20)
        if not (number.is_Number and math.isfinite(number)):
            raise InputError(f"{expression} is {number} at these parameters, not a finite real number: change them")
        return float(number)

    def arguments_for(self, function: Callable[..., Any], skip: int) -> dict[str, Any]:
        """The parameters, and `device`, that a function names after its first `skip` arguments, as plain numbers."""
        try:
            names = list(inspect.signature(function).parameters)[skip:]
        except ValueError:  # a built-in with no signature names none
            return {}
        offered: dict[str, Any] = {"device": self.device}
        for name, value in self.parameters.items():
            offered[canonical_name(name)] = int(value) if name in self.whole and value % 1 == 0 else float(value)
        bound = getattr(inspect.unwrap(function), "keywords", {})  # what functools.partial has fixed stays fixed
        # `lambda` cannot name an argument, so `λ` and `lambda_` stand for it.
        spelt = {name: "lambda" if name == "lambda_" else canonical_name(name) for name in names}
        return {name: offered[spelt[name]] for name in names if spelt[name] in offered and name not in bound}


def _summed(value: Any) -> Any:
    """SymPy extrapolates a sum from its first terms, and says nothing when that goes wrong."""
    from slopecheck.theory.general.arithmetic.evaluation import value_at

    return sympy.Float(value_at(to_tree(value), {}, accuracy=1e-7))


@runtime_checkable
class Check(Protocol):
    """How a claim is tested: sweeps that are fixed first, and a judgement of what they measured."""

    def sweeps(self) -> Sequence[Sweep]: ...

    def judge(self, data: Data, settings: Settings) -> Finding: ...

    def mutants(self, settings: Settings) -> Iterator[tuple[str, "Check"]]:
        """The check with one exponent wrong by ±10%, or one prefactor by ±25%. The same data should refute each."""


def prepared(check: Check | Callable[[Settings], Check], settings: Settings) -> Check:
    """The check at these parameters. One whose prediction or sweeps depend on them has a method `prepare` for that."""
    check = check if isinstance(check, Check) else check(settings)
    return prepare(settings) if (prepare := getattr(check, "prepare", None)) else check


def innermost(check: Any) -> Any:
    """The check itself, under any that only wrap it."""
    return innermost(check.wrapped) if hasattr(check, "wrapped") else check


EXPONENT_MUTATIONS = {"+10%": 1.1, "-10%": 0.9}
PREFACTOR_MUTATIONS = {"+25%": 1.25, "-25%": 0.75}


def require_callable_with(function: Any, what: str, advice: str, positional: int, names: Iterable[str] = ()) -> None:
    try:
        inspect.signature(function, follow_wrapped=False).bind(*range(positional), **dict.fromkeys(names))
    except TypeError as error:
        raise InputError(f"{what} cannot be called ({error}): {advice}") from None
    except ValueError:  # a built-in with no signature
        return


@dataclass(frozen=True)
class Claim:
    """A statement with its check.

    `check` is a `PowerLaw`, a `Study`, an `AllOf` or an `ExponentGap`, or a function from `Settings` to one when the
    design depends on the parameters. `parameters` holds their defaults; None marks one that the claim picks unless
    the user sets it. `assumptions` and `requirements` are SymPy relations in the parameters. Breaking an assumption
    puts the claim out of its domain, and breaking a requirement is bad input. `expected` is the verdict on record,
    or one for each profile. Relations and formulas may be text, which can use the `definitions`. `grid` runs the
    claim at every combination of some parameters' values, as {"b": [2, 3, 7]}, or at those of each of several tables.
    """

    id: str
    check: Check | Callable[[Settings], Check]
    statement: str = ""
    source: str = ""
    parameters: Mapping[str, object] = field(default_factory=dict)
    assumptions: Sequence[Any] = ()
    requirements: Sequence[Any] = ()
    expected: Status | Mapping[Profile, Status] = "supported"
    definitions: Mapping[str, Any] = field(default_factory=dict)
    grid: Any = ()

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not self.id.strip():
            raise InputError("a claim has no id: give it a short name, like 'my-theory.alpha'")
        if not (isinstance(self.check, Check) or callable(self.check)):
            raise InputError(f"the check of {self.id!r} is a {type(self.check).__name__}: use a PowerLaw or a Study")
        if not isinstance(self.parameters, Mapping):
            raise InputError(f"the parameters of {self.id!r} are not a dictionary: write them like {{'alpha': '1/2'}}")
        object.__setattr__(self, "parameters", {str(name): value for name, value in self.parameters.items()})
        object.__setattr__(self, "grid", read_grid(self.grid))
        firsts = {name: value for point in self.grid[::-1] for name, value in point.items()}
        only_in_grid = {name: int(value) if value % 1 == 0 else value for name, value in firsts.items()}
        object.__setattr__(self, "parameters", {**self.parameters, **only_in_grid, **self.parameters})
        trees: dict[str, Node] = {}
        for name, formula in self.definitions.items():
            trees[canonical_name(name)] = formula if isinstance(formula, Node) else defined_tree(str(formula), trees)
        object.__setattr__(self, "definitions", trees)
        for name in ("assumptions", "requirements"):
            given = getattr(self, name)
            listed = [given] if isinstance(given, sympy.Basic | str | bool) else given
            relations = [read for each in listed for read in self._relations(each)]
            object.__setattr__(self, name, with_declared_signs(relations, self.check, self.parameters))
        for status in self.expected.values() if isinstance(self.expected, Mapping) else [self.expected]:
            if status not in get_args(Status):
                raise unknown_name("verdict", str(status), get_args(Status))

    def _relations(self, relation: Any) -> list[Any]:
        if not isinstance(relation, str):
            return [relation]
        return [
            (sympy.Lt if each.strict else sympy.Le)(to_sympy(each.smaller, {}), to_sympy(each.larger, {}))
            for each in parse_conditions(relation, self.parameters, self.definitions)
        ]

    def settings(self, given: Mapping[str, Number], profile: Profile = "quick", device: str = "cpu") -> Settings:
        """The defaults, overridden by those of the given values that are this claim's parameters."""
        values = {name: given.get(name, default) for name, default in self.parameters.items()}
        exact = {name: as_number(value, name) for name, value in values.items() if value is not None}
        whole = frozenset(name for name, default in self.parameters.items() if isinstance(default, int))
        return Settings(exact, profile, device, whole, self.definitions, (*self.requirements, *self.assumptions))

    def plan(self, settings: Settings) -> Check:
        check = self.check
        if not isinstance(check, Check):
            require_callable_with(
                check, f"the check of {self.id!r}", "make it a PowerLaw, or a function of Settings", 1
            )
            check = check(settings)
        if not (isinstance(check, Check) or callable(check)):
            raise InputError(f"the check of {self.id!r} returned {check!r:.40}: return a PowerLaw or a Study")
        check = prepared(check, settings)
        for sweep in check.sweeps():
            given = {**settings.arguments_for(sweep.experiment, skip=2), **sweep.arguments}
            advice = "it gets a size and a seed, and by name the claim's parameters and the sweep's arguments"
            require_callable_with(sweep.experiment, f"the experiment of {self.id!r}", advice, 2, given)
        if validate := getattr(check, "validate", None):
            validate(settings)
        return check

    def expected_in(self, profile: Profile) -> Status:
        return self.expected.get(profile, "supported") if isinstance(self.expected, Mapping) else self.expected
