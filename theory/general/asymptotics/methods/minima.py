"""Minima in several variables under constraints: by a balance of powers, or else one variable at a time."""

from contextlib import suppress
from functools import partial, reduce

import sympy
from sympy import oo

from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis, Scope
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion
from slopecheck.theory.general.asymptotics.methods import narration
from slopecheck.theory.general.asymptotics.methods.geometric import Constraint, Optimum, balanced, power_product
from slopecheck.theory.general.asymptotics.methods.one_variable import OneVariable, TooSteep, TooThin, lesser
from slopecheck.theory.general.asymptotics.parameters.algebra import terms_in
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived, NoValue
from slopecheck.theory.general.asymptotics.parameters.inert import Least, Root
from slopecheck.theory.general.asymptotics.parameters.rational import normal


def expand_least(run: Analysis, call: Least, scope: Scope) -> Expansion:
    objective, variables, constraints, which = call.args
    memory, key = scope.memory(call), sympy.Tuple(objective, variables, constraints)
    if key not in memory:
        outer = dict(run.optima)
        memory[key] = value, places = _least(
            run, objective, tuple(variables), [(a, b, bool(e)) for a, b, e in constraints], scope
        )
        run.optima = outer  # The minima over single variables on the way are ours, and not the user's.
        if not run.orders.depth and not any(run.signs.varies(c) for c, _ in value.terms):
            run.optima.setdefault(key, places)
            for variable in variables:
                run.note(lambda v=variable: narration.result(run, f"The best {narration.name(v)}", v, places[v]))  # type: ignore[misc]
    value, places = memory[key]  # type: ignore[misc]
    return value if which < 0 else places[variables[which]]


def _least(
    run: Analysis,
    objective: sympy.Expr,
    variables: tuple[sympy.Symbol, ...],
    constraints: list[Constraint],
    scope: Scope,
) -> Optimum:
    if not variables:
        if any(run.sign(run.expand(a - b, scope)) not in ((0,) if equal else (-1, 0)) for a, b, equal in constraints):
            raise NoValue("no point meets the constraints")
        return run.expand(objective, scope), {}
    optima, branches = [], _branches(constraints, variables)
    constraints = branches[0] if len(branches) == 1 else constraints
    for branch in branches:
        if len(branches) > 1:
            run.note(partial(narration.branch, *branch[0][:2]))
        optima.append(balanced(run, objective, variables, branch, scope))
    if None not in optima:
        return reduce(partial(lesser, run), filter(None, optima))
    if equations := [constraint for constraint in constraints if constraint[2]]:
        *firsts, last = _eliminations(equations[0], variables)
        rest = [constraint for constraint in constraints if constraint != equations[0]]
        for elimination in firsts:
            with suppress(TooThin):
                return _without(run, *elimination, objective, variables, rest, scope)
        return _without(run, *last, objective, variables, rest, scope)
    for y in variables[:-1]:  # A layer that is thin in one variable may be wide in another.
        with suppress(TooThin):
            return _nested(run, objective, y, variables, constraints, scope)
    return _nested(run, objective, variables[-1], variables, constraints, scope)


def _branches(constraints: list[Constraint], variables: tuple[sympy.Symbol, ...]) -> list[list[Constraint]]:
    """A cost that rises with a min is within its budget if it is so with any one argument in place of the min.

    With a max, it must be so with every argument.
    """
    if len(constraints) != 1:
        return [constraints]
    ((cost, budget, _),), dummy = constraints, sympy.Dummy(positive=True)
    choices = [part for part in cost.atoms(sympy.Min, sympy.Max) if not part.free_symbols.isdisjoint(variables)]
    if len(choices) != 1 or not budget.free_symbols.isdisjoint(variables):
        return [constraints]
    terms = [power_product(term, (dummy,)) for term in terms_in(cost.xreplace({choices[0]: dummy}), dummy)]
    if not all(term and term[1][0].is_nonnegative for term in terms):
        return [constraints]
    each = [(cost.xreplace({choices[0]: argument}), budget, False) for argument in choices[0].args]
    return [each] if isinstance(choices[0], sympy.Max) else [[constraint] for constraint in each]


def _nested(
    run: Analysis,
    objective: sympy.Expr,
    y: sympy.Symbol,
    variables: tuple[sympy.Symbol, ...],
    constraints: list[Constraint],
    scope: Scope,
) -> Optimum:
    """The minimum over y of the minimum over the others."""
    others = tuple(variable for variable in variables if variable != y)
    inner = [constraint for constraint in constraints if sympy.Tuple(*constraint[:2]).free_symbols & set(others)]
    own = [constraint for constraint in constraints if constraint not in inner]
    nested = (
        Least(objective, sympy.Tuple(*others), sympy.Tuple(*((a, b, 0) for a, b, _ in inner)), -1)
        if others
        else objective
    )
    try:
        value, place = OneVariable(run, nested, y, scope).least(own)
    except TooSteep:  # Where exp(-y) balances a power, y is the logarithm of something that is a power.
        change = {y: sympy.log(1 + y)}
        value, place = OneVariable(run, nested.xreplace(change), y, scope).least(
            [(a.xreplace(change), b.xreplace(change), e) for a, b, e in own]
        )
        place = run.expand(change[y], scope.binding(y, place))
    with run.orders.auxiliary(watched=False):
        return value, {y: place} | _least(run, objective, others, inner, scope.binding(y, place))[1] if others else {
            y: place
        }


def _without(
    run: Analysis,
    gone: sympy.Symbol,
    formula: sympy.Expr,
    objective: sympy.Expr,
    variables: tuple[sympy.Symbol, ...],
    constraints: list[Constraint],
    scope: Scope,
) -> Optimum:
    change, others = {gone: formula}, tuple(variable for variable in variables if variable != gone)
    rest = [(a.xreplace(change), b.xreplace(change), equal) for a, b, equal in constraints]
    value, places = _least(run, objective.xreplace(change), others, rest, scope)
    with run.orders.auxiliary(watched=False):
        return value, places | {gone: run.expand(formula, _at(scope, places))}


def _at(scope: Scope, places: dict[sympy.Symbol, Expansion]) -> Scope:
    for variable, place in places.items():
        scope = scope.binding(variable, place)
    return scope


def _eliminations(equation: Constraint, variables: tuple[sympy.Symbol, ...]) -> list[tuple[sympy.Symbol, sympy.Expr]]:
    """Each variable in terms of the others, those with a closed form first."""
    left, right, _ = equation
    present = [variable for variable in variables[::-1] if variable in (left - right).free_symbols]
    if not present:
        raise NotDerived("a constraint holds none of the variables")
    closed, implicit = [], []
    for variable in present:
        if (split := power_product(left / right, (variable,))) and split[1][0].is_number and split[1][0] != 0:
            closed.append((variable, split[0] ** normal(-1 / split[1][0])))
        else:
            unknown = sympy.Symbol(f"{variable.name}'", positive=True)
            implicit.append((variable, Root((left - right).xreplace({variable: unknown}), unknown, 0, oo)))
    return closed + implicit
