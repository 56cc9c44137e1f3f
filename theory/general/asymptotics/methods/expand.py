"""A formula to its expansion: which method each kind of part goes to."""

from collections.abc import Iterator

import sympy

from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis, Scope
from slopecheck.theory.general.asymptotics.expansions.elementary import exp, log, power
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion, total
from slopecheck.theory.general.asymptotics.expansions.special import kinked, special
from slopecheck.theory.general.asymptotics.methods import narration
from slopecheck.theory.general.asymptotics.methods.minima import expand_least
from slopecheck.theory.general.asymptotics.methods.roots import expand_root
from slopecheck.theory.general.asymptotics.methods.totals import expand_total
from slopecheck.theory.general.asymptotics.parameters.algebra import KINKS
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived, NoValue, SignChange
from slopecheck.theory.general.asymptotics.parameters.inert import (
    FiniteIntegral,
    FiniteSum,
    Harmonics,
    Inert,
    Ripple,
    Root,
    Total,
    outermost,
)

_CONSTANT_FORMS = (FiniteIntegral, FiniteSum, Ripple, Harmonics)
_ALTERNATES = "a negative number is raised to a power that moves, so its sign may alternate"


def expand(run: Analysis, expression: sympy.Expr, scope: Scope) -> Expansion:
    if expression.is_Atom:
        if expression in (sympy.zoo, sympy.nan, sympy.oo, -sympy.oo, sympy.I):
            raise NoValue("a part of the formula has no finite real value")
        return scope.values[expression] if expression in scope.values else Expansion.of(expression)
    memory = scope.memory(expression)
    if expression not in memory:
        run.spend(3)
        memory[expression] = _expand(run, expression, scope)
    return memory[expression]  # type: ignore[return-value]


def _expand(run: Analysis, expression: sympy.Expr, scope: Scope) -> Expansion:
    if not scope.moves(expression) and (_is_plain(expression) or _is_coefficient(run, expression)):
        return Expansion.of(expression)
    if expression.is_Add:
        return total(expand(run, term, scope) for term in expression.args)
    if expression.is_Mul or expression.is_Pow or isinstance(expression, sympy.exp):
        return _product(run, sympy.Mul.make_args(expression), scope)
    if isinstance(expression, sympy.log):
        return log(run, expand(run, expression.args[0], scope))
    if isinstance(expression, KINKS):
        return kinked(run, expression, scope)
    if isinstance(expression, sympy.Ei):  # SymPy's name for -Γ(0, -x)
        return -expand(run, sympy.expint(1, -expression.args[0]), scope)
    if isinstance(expression, Inert):
        return _operator(run, expression, scope)
    if not expression.is_Function:
        raise NotDerived(f"no expansion is known for {type(expression).__name__}")
    return special(run, expression, scope)


def _operator(run: Analysis, call: Inert, scope: Scope) -> Expansion:
    if isinstance(call, Ripple | Harmonics):
        raise NotDerived("a sum or an equation holds a sum that oscillates")
    if isinstance(call, _CONSTANT_FORMS):
        return expand(run, run.close(call), scope)
    for part in _fixed_operators(call.args[0], call.args[1].free_symbols):  # First, so that they are told first.
        expand(run, part, scope)
    method = expand_total if isinstance(call, Total) else expand_root if isinstance(call, Root) else expand_least
    if not scope.moves(call):
        with run.orders.auxiliary(watched=False):
            return method(run, call, scope)
    run.note(lambda: narration.opening(run, call))
    found = method(run, call, scope)
    run.note(lambda: narration.result(run, "Its leading term", call, found))
    return found


def _fixed_operators(expression: sympy.Basic, bound: set[sympy.Symbol]) -> Iterator[Inert]:
    for part in outermost(expression):
        if bound.isdisjoint(part.free_symbols):
            yield part
        else:
            yield from _fixed_operators(part.body, bound | part.args[1].free_symbols)


def _is_plain(expression: sympy.Expr) -> bool:
    return not expression.has(Inert, *KINKS, sympy.zoo, sympy.nan, sympy.I)


def _is_coefficient(run: Analysis, expression: sympy.Expr) -> bool:
    """Whether it came out of an expansion, and so needs no second look. Only such a thing holds our own variables."""
    return isinstance(expression, Inert) and expression.variable in run.signs.ranges


def _product(run: Analysis, factors: tuple[sympy.Expr, ...], scope: Scope) -> Expansion:
    """Steep factors are joined in one exponent, where their large parts may cancel."""
    plain, exponents = [], []
    for factor in sorted(factors, key=scope.moves):
        base, exponent = factor.as_base_exp()
        if base == sympy.E and factor != base:
            exponents.append(expand(run, exponent, scope))
            continue
        raised_to = expand(run, exponent, scope)
        if (constant := raised_to.constant) is None:
            if inner := expand(run, base, scope):
                try:
                    exponents.append(run.times(raised_to, log(run, inner)))
                except (NoValue, SignChange) as failure:
                    signed = expand(run, base.args[0], scope) if isinstance(base, sympy.Abs) else inner
                    plain.append(_fading_power(run, signed, raised_to, failure))
            else:
                plain.append(power(run, inner, sympy.Integer(run.sign(raised_to))))
        elif isinstance(base, sympy.gamma) and _is_large(run, expand(run, base.args[0], scope)):
            exponents.append(expand(run, sympy.loggamma(base.args[0], evaluate=False), scope).scaled(constant))
        else:
            inner = expand(run, base, scope)
            plain.append(inner if constant == 1 else power(run, inner, run.close(constant)))
        if plain and not plain[-1]:
            return Expansion()
    return run.times(*plain, *([exp(run, total(exponents))] if exponents else []))


def _fading_power(run: Analysis, base: Expansion, exponent: Expansion, failure: NotDerived) -> Expansion:
    """A bound on a power whose base is not always positive, as (1 - ηλ)^t is: |B|^t ≤ exp(-t(1 - B²)/2)."""
    one = Expansion.of(1)
    try:
        fades = run.sign(exponent) > 0 and run.sign(one + base) > 0 and run.sign(one - base) > 0
    except SignChange:
        fades = False
    if not fades:
        raise failure if isinstance(failure, SignChange) else NotDerived(_ALTERNATES) from None
    run.caveats.append("A base may be negative, so its power is taken at whole values only.")
    return exp(run, run.times(exponent, run.times(base, base) - one).scaled(sympy.S.Half)).bound


def _is_large(run: Analysis, argument: Expansion) -> bool:
    grows = any(run.orders.glance(order) > 0 for _, order in argument.terms)
    return grows and run.orders.trend(run.term(argument).order) > 0 and run.sign(argument) > 0
