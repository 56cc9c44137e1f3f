"""A formula in columns as a list of array operations, evaluated with its gradient at many parameter values at once.

It is compiled from the tree of a formula, on the one table of functions. No code is generated, so a user's
names are only ever dictionary keys.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slopecheck.theory.general.formulas.functions import OPERATIONS
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.verify.core.errors import InputError

Floats = NDArray[np.float64]
MAX_STEPS = 1000
_CONSTANTS = {"pi": math.pi, "oo": math.inf, "EulerGamma": 0.5772156649015329, "e": math.e}
_DIFFERENCE = 6e-6


@dataclass(frozen=True)
class Instruction:
    """An operation on earlier steps, or a leaf: a `number`, a `column` or a `parameter`. Folds take two arguments."""

    kind: str
    args: tuple[int, ...] = ()
    name: str = ""
    number: float = 0.0


@dataclass(frozen=True)
class Program:
    """Steps in order of evaluation. The last is the result."""

    steps: tuple[Instruction, ...]

    def names(self, kind: str) -> tuple[str, ...]:
        return tuple(step.name for step in self.steps if step.kind == kind)

    def depends_on(self) -> list[frozenset[str]]:
        """For each step, the columns and parameters that reach it."""
        found: list[frozenset[str]] = []
        for step in self.steps:
            found.append(frozenset([step.name] if step.name else ()).union(*(found[k] for k in step.args)))
        return found

    def is_linear_in(self, names: Collection[str]) -> bool:
        """Whether the result is a constant plus a multiple of each of these parameters."""
        degrees: list[int] = []
        for step in self.steps:
            inner = [degrees[k] for k in step.args]
            if step.kind in ("+", "negative", "*"):
                degrees.append(min(2, sum(inner) if step.kind == "*" else max(inner)))
            else:
                degrees.append(2 * any(inner) + (step.kind == "parameter" and step.name in names))
        return degrees[-1] <= 1


class _Builder:
    """Collects steps, and shares those that are equal."""

    def __init__(self, leaves: Mapping[str, Instruction], definitions: Mapping[str, Node]) -> None:
        self.leaves, self.definitions = leaves, definitions
        self.steps: dict[Instruction, int] = {}
        self.defined: dict[str, int] = {}
        self.waiting: list[str] = []

    def add(self, step: Instruction) -> int:
        if len(self.steps) >= MAX_STEPS:
            raise InputError(f"the formula has over {MAX_STEPS} operations: simplify it")
        return self.steps.setdefault(step, len(self.steps))

    def definition(self, name: str) -> int:
        if name in self.waiting or len(self.waiting) > 12:
            raise InputError(f"{name!r} is defined through itself, or through over 12 other definitions: write it out")
        if name not in self.defined:
            self.waiting.append(name)
            self.defined[name] = self.node(self.definitions[name])
            self.waiting.pop()
        return self.defined[name]

    def node(self, node: Node) -> int:
        if node.kind == "name":
            return self.definition(node.name) if node.name in self.definitions else self.add(self.leaves[node.name])
        if node.kind in ("number", "constant"):
            if abs(node.number) > 1e300:
                raise InputError("a number in the formula is over 1e300: use other units")
            return self.add(Instruction("number", number=_CONSTANTS.get(node.name, float(node.number))))
        if node.kind not in OPERATIONS:
            raise InputError(f"a formula in columns cannot hold {node.kind}(...): write it in closed form")
        args = list(map(self.node, node.args))
        if node.kind == "log" and len(args) == 2:
            top, bottom = (self.add(Instruction("log", (k,))) for k in args)
            return self.add(Instruction("*", (top, self.add(Instruction("reciprocal", (bottom,))))))
        if node.kind in ("+", "*", "min", "max"):
            return reduce(lambda left, right: self.add(Instruction(node.kind, (left, right))), args)
        return self.add(Instruction(node.kind, tuple(args)))


def compile_tree(tree: Node, leaves: Mapping[str, Instruction], definitions: Mapping[str, Node]) -> Program:
    builder = _Builder(leaves, definitions)
    builder.node(tree)
    if unused := [name for name in definitions if name not in builder.defined]:
        raise InputError(f"{unused[0]!r} is defined but not used: check its spelling, or remove it")
    return Program(tuple(builder.steps))


class BoundProgram:
    """A program on given data. What does not depend on the parameters is worked out once."""

    def __init__(self, program: Program, columns: Mapping[str, Any]) -> None:
        self.steps = program.steps
        self.position = {name: index for index, name in enumerate(program.names("parameter"))}
        self.shape = np.broadcast_shapes((1, 1), *(np.shape(values) for values in columns.values()))
        self.known: dict[int, Any] = {}
        with np.errstate(all="ignore"):
            for index, step in enumerate(self.steps):
                if step.kind in ("number", "column"):
                    self.known[index] = np.asarray(columns[step.name] if step.name else step.number, dtype=float)
                elif step.args and all(k in self.known for k in step.args):
                    self.known[index] = OPERATIONS[step.kind].array(*(self.known[k] for k in step.args))
        bases = {step.args[0] for step in self.steps if step.kind == "^"} & self.known.keys()
        self.logs = {k: np.log(self.known[k]) for k in bases if np.all(self.known[k] > 0)}

    def values(self, points: Floats) -> Floats:
        """The law at each point (a row of parameters) and each run: shape (points, runs)."""
        return self.gradients(points, ())[0]

    def gradients(self, points: Floats, wanted: Sequence[int]) -> tuple[Floats, Floats]:
        """The values, and their derivatives in the parameters at these positions: shape (points, wanted, runs)."""
        values: dict[int, Any] = dict(self.known)
        slopes: list[dict[int, Any]] = [{} for _ in self.steps]
        with np.errstate(all="ignore"):
            for index, step in enumerate(self.steps):
                if step.kind == "parameter":
                    position = self.position[step.name]
                    values[index] = points[:, position, None]
                    slopes[index] = {position: 1.0} if position in wanted else {}
                elif index not in values:
                    args = [values[k] for k in step.args]
                    log_base = self.logs.get(step.args[0]) if step.kind == "^" else None
                    values[index] = (
                        OPERATIONS[step.kind].array(*args) if log_base is None else np.exp(args[1] * log_base)
                    )
                    slopes[index] = _chain(step.kind, args, values[index], [slopes[k] for k in step.args], log_base)
        shape = np.broadcast_shapes(self.shape, (len(points), 1))
        jacobian = np.empty((shape[0], len(wanted), shape[1]))
        for row, position in enumerate(wanted):
            jacobian[:, row] = slopes[-1].get(position, 0.0)
        # As in 0^b or 1/(1 + exp(800)), where the value has settled at a limit.
        if not np.isfinite(jacobian).all():
            jacobian[~np.isfinite(jacobian)] = 0.0
        return np.broadcast_to(values[len(self.steps) - 1], shape), jacobian

    def rounding_errors(self, points: Floats) -> Floats:
        """A first-order bound on the rounding error of each value. It is large where terms cancel."""
        values: dict[int, Any] = dict(self.known)
        errors: list[Any] = [0.0] * len(self.steps)
        with np.errstate(all="ignore"):
            for index, step in enumerate(self.steps):
                if step.kind == "parameter":
                    values[index] = points[:, self.position[step.name], None]
                elif index not in values:
                    args = [values[k] for k in step.args]
                    values[index] = OPERATIONS[step.kind].array(*args)
                    inner = [{} if k in self.known else {which: errors[k]} for which, k in enumerate(step.args)]
                    passed = _chain(step.kind, args, values[index], inner, None).values()
                    errors[index] = np.nan_to_num(sum(map(np.abs, passed)) + 2e-16 * np.abs(values[index]), posinf=0)
        return np.broadcast_to(errors[-1], np.broadcast_shapes(self.shape, (len(points), 1)))


def column_values(program: Program, columns: Mapping[str, Any]) -> Floats:
    """A formula that has no parameters, in each row."""
    return np.array(BoundProgram(program, columns).values(np.empty((1, 0)))[0])


def _chain(kind: str, args: list[Any], value: Any, inner: list[dict[int, Any]], log_base: Any) -> dict[int, Any]:
    if kind in ("min", "max"):
        first = value == args[0]
        return {k: np.where(first, inner[0].get(k, 0.0), inner[1].get(k, 0.0)) for k in inner[0] | inner[1]}
    total: dict[int, Any] = {}
    for which, slopes in enumerate(inner):
        factor = _partial(kind, args, value, which, log_base) if slopes and kind != "+" else None
        for position, slope in slopes.items():
            term = slope if factor is None else factor * slope
            total[position] = total[position] + term if position in total else term
    return total


def _partial(kind: str, args: list[Any], value: Any, which: int, log_base: Any) -> Any:
    if kind == "*":
        return args[1 - which]
    if kind == "^" and which == 0:
        return args[1] * np.where(args[0] == 0, 1.0 * (args[1] == 1), value / args[0])
    if kind == "^":
        return value * (np.log(np.where(args[0] == 0, 1.0, args[0])) if log_base is None else log_base)
    function = OPERATIONS[kind]
    if function.slope:
        return function.slope(args[0], value)
    step = _DIFFERENCE * np.maximum(np.abs(args[which]), 0.01)
    above, below = ([*args[:which], args[which] + sign * step, *args[which + 1 :]] for sign in (1, -1))
    return (function.array(*above) - function.array(*below)) / (2 * step)
