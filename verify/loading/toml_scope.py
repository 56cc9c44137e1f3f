"""The parameters and definitions of a TOML claim file, and its formulas read in their light."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy

from slopecheck.theory.general.arithmetic.evaluation import evaluators, value_at
from slopecheck.theory.general.arithmetic.outcomes import Budget, Imprecise, OutOfWork, Undefined
from slopecheck.theory.general.arithmetic.preparation import has_operator
from slopecheck.theory.general.formulas.conditions import Condition, parse_conditions
from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.theory.general.formulas.parser import defined_tree, free_names, parse_tree
from slopecheck.theory.general.formulas.rewriting import infinite_end
from slopecheck.theory.general.formulas.symbolic import to_sympy
from slopecheck.theory.general.formulas.syntax import Node, excerpt
from slopecheck.theory.general.steps.statement import Span
from slopecheck.verify.core.errors import BAD_INPUT, InputError
from slopecheck.verify.core.settings import MAX_POWER_OF_TEN, Number
from slopecheck.verify.loading.claim_schema import ClaimFile, Parameter, validated


@contextmanager
def within(place: str, joint: str = ": ") -> Iterator[None]:
    """Say where in the file an error is."""
    try:
        yield
    except BAD_INPUT as error:
        raise InputError(f"{place}{joint}{error}") from error


@dataclass(frozen=True)
class Scope:
    """Names are canonical, so α is alpha. `values` holds None for a parameter that has only a range."""

    values: Mapping[str, Number | int | None]
    spans: Mapping[str, Span]
    definitions: Mapping[str, Node]

    @property
    def sequences(self) -> list[str]:
        return [name for name, span in self.spans.items() if span.sequence]

    def tree(self, key: str, text: str, *more: str) -> Node:
        with within(key, ", "):
            return parse_tree(text, [*self.values, *more], self.definitions)

    def conditions(self, texts: Iterable[str], without: str = "") -> list[Condition]:
        names = [name for name in self.values if name != without]
        with within("assume"):
            return [found for text in texts for found in parse_conditions(text, names, self.definitions)]

    def require_values(self, tree: Node, *but: str) -> None:
        if missing := sorted(name for name in free_names(tree) - set(but) if self.values[name] is None):
            raise InputError(f"{missing[0]} has a range but no value, and a claim needs one: add value = ... to it")

    def expression(self, key: str, text: str, size: str | None = None) -> sympy.Expr:
        """A formula of a claim, in the parameters and perhaps the size."""
        sizes = [size] if size else []
        tree = self.tree(key, text, *sizes)
        self.require_values(tree, *sizes)
        with within(key):
            return self.symbolic(tree, *sizes)

    def symbolic(self, tree: Node, *sizes: str) -> sympy.Expr:
        if has_operator(tree):
            raise InputError(
                "sums, integrals and minima belong in steps, `exact` and `prediction`: write the closed form here"
            )
        known = {name: sympy.sympify(value, strict=True) for name, value in self.values.items() if value is not None}
        to_sympy(tree, {name: value for name, value in known.items() if name not in sizes})  # refuses a^a^a^a at a = 9
        return to_sympy(tree, {size: sympy.Symbol(size, positive=True) for size in sizes})


def constant(text: str, inward: int = 0) -> Number:
    """An exact number such as 3/10, 1e9 or 2^20. An end of a range may be irrational, and is then rounded `inward`."""
    tree = parse_tree(text, [])
    if end := infinite_end(tree):
        return float(end)
    try:
        value = None if has_operator(tree) else evaluators(Budget(1e6))[0](tree, {})
    except (Imprecise, Undefined, OutOfWork):
        raise InputError(f"{excerpt(text)} has no finite real value: give a number") from None
    if not isinstance(value, Fraction):
        if not inward:
            raise InputError(f"{excerpt(text)} is not a fraction: give a decimal, or put it under [definitions]")
        near = float(value_at(tree, {}))
        value = Fraction(f"{near + inward * 1e-12 * abs(near):.13g}") if math.isfinite(near) else Fraction(10) ** 999
    if value and not Fraction(1, 10**MAX_POWER_OF_TEN) <= abs(value) <= 10**MAX_POWER_OF_TEN:
        raise InputError(
            f"{excerpt(text)} is out of range: keep it between 1e-{MAX_POWER_OF_TEN} and 1e{MAX_POWER_OF_TEN}"
        )
    return value


def _parameter(name: str, written: Any) -> tuple[Number | int | None, Span | None]:
    table = written if isinstance(written, dict) else {"range" if isinstance(written, list) else "value": written}
    keys = validated(Parameter, table)
    value = None if keys.value is None else constant(keys.value)
    if keys.sequence:
        if value is not None:
            raise InputError("a sequence is tried at random, and takes no value: give its elements a range")
        keys = keys.model_copy(update={"range": keys.range or ["-inf", "inf"]})
    if value is None and keys.range is None:
        raise InputError("it has neither a value nor a range: give it one")
    if value == -math.inf:
        raise InputError("its value is -inf: give a finite one")
    span = None
    if keys.range:
        span = Span(
            name, constant(keys.range[0], 1), constant(keys.range[1], -1), whole=keys.integer, sequence=keys.sequence
        )
        if not span.low <= span.high or math.inf in (span.low, -span.high):
            raise InputError(f"its range runs from {keys.range[0]} to {keys.range[1]}: put the lower end first")
        if value is not None and not span.low <= value <= span.high:
            raise InputError(f"its value {keys.value} is outside its range: change one of them")
    if isinstance(value, Fraction) and (keys.integer or type(table["value"]) is int):
        if value.denominator > 1:
            raise InputError(f"its value {keys.value} is not whole: change it, or leave out integer = true")
        return int(value), span
    return value, span


def read_scope(file: ClaimFile) -> Scope:
    values: dict[str, Number | int | None] = {}
    spans: dict[str, Span] = {}
    definitions: dict[str, Node] = {}

    def new_name(typed: str) -> str:
        if (name := canonical_name(typed)) in values or name in definitions:
            raise InputError("that name is already in use: keep one of the two")
        if not name.strip() or "`" in name or not name.isprintable():
            raise InputError("that is not a name: use letters, digits and _")
        return name

    for typed, written in file.parameters.items():
        with within(f"parameter {excerpt(typed)}"):
            name = new_name(typed)
            values[name], span = _parameter(name, written)
            spans |= {name: span} if span else {}
    for typed, text in file.definitions.items():
        with within(f"definition {excerpt(typed)}"):
            definitions[new_name(typed)] = defined_tree(
                text, definitions, [s.name for s in spans.values() if s.sequence]
            )
    return Scope(values, spans, definitions)
