"""From the tree of a formula to SymPy, refusing what SymPy would take for ever to build.

SymPy works out 9^9^9 or factorial(10^9) exactly as soon as it is written, so each operation is sized up first.
"""

from collections.abc import Mapping
from fractions import Fraction

import sympy
from sympy.core.function import AppliedUndef

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.functions import OPERATIONS
from slopecheck.theory.general.formulas.names import function_name
from slopecheck.theory.general.formulas.syntax import Node

MAX_BITS = 4000
MAX_ARGUMENT = 300
_LARGEST = sympy.Float("1e1000")

_CONSTANTS = {"pi": sympy.pi, "oo": sympy.oo, "EulerGamma": sympy.EulerGamma, "e": sympy.E}
_COMBINATORIAL = {"gamma", "loggamma", "digamma", "factorial", "harmonic", "zeta", "beta", "binomial", "polygamma"}
_OF_AN_ORDER = {"uppergamma", "lowergamma", "expint", "polylog", "besselj", "bessely", "besseli", "besselk"}
_BINDERS = {"sum": sympy.Sum, "product": sympy.Product, "integral": sympy.Integral}


def to_sympy(node: Node, values: Mapping[str, sympy.Expr]) -> sympy.Expr:
    """The expression of a tree whose names are resolved. A name that is not in `values` becomes a plain symbol."""
    if node.kind == "number":
        return sympy.Rational(node.number)
    if node.kind == "name":
        return values.get(node.name, sympy.Symbol(node.name))
    if node.kind == "constant":
        return _CONSTANTS[node.name]
    if node.kind in _BINDERS:
        return _bound(node, values)
    if node.kind not in OPERATIONS:
        raise TheoryError(f"{node.kind} can only be used in a step of a derivation: write its result here")
    args = [to_sympy(arg, values) for arg in node.args]
    _check_arguments(node.kind, args)
    try:
        return _checked(_apply(node.kind, args))
    except TheoryError:
        raise
    except (ValueError, TypeError, ArithmeticError, AttributeError, RecursionError) as error:
        raise TheoryError(f"{node.kind} has no real value at these arguments: check them") from error


def to_tree(expression: sympy.Expr) -> Node:
    """The way back, so that a SymPy expression can be evaluated like a formula that was typed."""
    if expression.is_Symbol:
        return Node("name", name=str(expression))
    if expression.is_Rational or expression.is_Float:
        return Node("number", number=Fraction(str(expression)))
    if expression == -sympy.oo:
        return Node("negative", (to_tree(sympy.oo),))
    if constants := [name for name, value in _CONSTANTS.items() if value == expression]:
        return Node("constant", name=constants[0])
    kind = function_name(type(expression).__name__)
    kind = {"add": "+", "mul": "*", "pow": "^"}.get(kind, kind)
    if kind in _BINDERS and all(len(limits) == 3 for limits in expression.limits):
        tree = to_tree(expression.function)
        for limits in expression.limits:
            tree = Node(kind, (tree, *map(to_tree, limits)))
        return tree
    if kind == "polygamma" and expression.args[0] == 0:
        return Node("digamma", (to_tree(expression.args[1]),))
    if kind == "heaviside" and expression.args[1] == sympy.S.Half:
        return Node(kind, (to_tree(expression.args[0]),))
    least, most = OPERATIONS[kind].arity if kind in OPERATIONS else (1, 0)
    if isinstance(expression, AppliedUndef) or not least <= len(expression.args) <= most:
        raise TheoryError(f"{expression!s:.80} cannot be evaluated here: write a Python function instead")
    return Node(kind, tuple(map(to_tree, expression.args)))


def _bound(node: Node, values: Mapping[str, sympy.Expr]) -> sympy.Expr:
    body, variable, *ends = node.args
    low, high = (to_sympy(end, values) for end in ends)
    kind = {"real": True} if node.kind == "integral" else {"integer": True}
    sign = {"positive": True} if low.is_positive and high.is_extended_positive else {}
    if node.kind == "integral" and low.is_zero and high.is_extended_positive:
        sign = {"positive": True}
    symbol = sympy.Symbol(variable.name, **kind, **sign)
    return _BINDERS[node.kind](to_sympy(body, {**values, variable.name: symbol}), (symbol, low, high))


def _apply(kind: str, args: list[sympy.Expr]) -> sympy.Expr:
    if kind not in {"+", "*", "negative"} and any(arg.has(*_BINDERS.values()) for arg in args):
        with sympy.evaluate(False):  # To simplify, SymPy would evaluate the sum or the integral.
            return OPERATIONS[kind].symbolic(*args)
    if kind == "^":
        return _power(*args)
    if kind == "sqrt":
        return _power(args[0], sympy.S.Half)
    return OPERATIONS[kind].symbolic(*args)


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    """SymPy raises each numerical factor of the base to the power exactly."""
    numbers = [part for part in sympy.Mul.make_args(base) if part.as_base_exp()[0].is_number and part != -1]
    if not numbers or base in (0, 1):
        return base**exponent
    bits = sum(_bits(number) for part in numbers for number in part.atoms(sympy.Rational))
    if max(bits / 2, 1) * _largest_number(exponent) > MAX_BITS:
        raise TheoryError("a power is too large to work out: keep numbers between 1e-1000 and 1e1000")
    nested = any(part.is_Pow for part in numbers)
    if exponent.is_Rational and exponent.q > 1 and (exponent.q > 12 or nested or bits > 200):
        # An exact 12^0.623456789 would need an integer of a billion bits.
        exponent = sympy.Float(exponent, 50)
    return base**exponent


def _check_arguments(kind: str, args: list[sympy.Expr]) -> None:
    counted = args if kind in _COMBINATORIAL else args[:1] if kind in _OF_AN_ORDER else []
    if any(arg.is_number and arg.is_finite and _exceeds(arg) for arg in counted):
        raise TheoryError(f"{kind} of a number above {MAX_ARGUMENT} is too large to work out: use a smaller one")
    if kind in {"exp", "expm1", "sinh", "cosh", "tanh"}:
        for term in sympy.Add.make_args(args[0]):
            if (term.is_number or term.has(sympy.log)) and _largest_number(term) > MAX_BITS:
                raise TheoryError(f"{kind} is too large to work out: keep numbers between 1e-1000 and 1e1000")


def _exceeds(number: sympy.Expr) -> bool:
    return _largest_number(number) > MAX_ARGUMENT


def _bits(number: sympy.Rational) -> int:
    return int(max(abs(number.p), number.q).bit_length())


def _has_value(expression: sympy.Expr) -> bool:
    """Whether it is a number that is quick to evaluate."""
    return bool(expression.is_number) and not expression.has(*_BINDERS.values(), sympy.oo, -sympy.oo)


def _largest_number(expression: sympy.Expr) -> float:
    if _has_value(expression):
        return float(abs(expression.evalf(5)))
    return max((_largest_number(arg) for arg in expression.args if isinstance(arg, sympy.Expr)), default=0.0)


def _checked(expression: sympy.Expr) -> sympy.Expr:
    if expression.has(sympy.zoo, sympy.nan, sympy.I, sympy.AccumBounds):
        raise TheoryError("part of it has no real value, like 1/0, log(0) or sqrt(-1): check its numbers")
    too_large = any(_bits(number) > MAX_BITS for number in expression.atoms(sympy.Rational))
    if not too_large and _has_value(expression):
        value = expression.evalf(5)
        if not value.is_real:
            raise TheoryError("part of it has no real value, like 1/0, log(0) or sqrt(-1): check its numbers")
        too_large = abs(value) > _LARGEST
    if too_large:
        raise TheoryError("a number in it is too large to work out: keep numbers between 1e-1000 and 1e1000")
    return expression
