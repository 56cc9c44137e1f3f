"""The tree of a formula as LaTeX, in the order in which it was typed. SymPy would simplify what is being checked."""

import re
from decimal import Context
from fractions import Fraction

import sympy

from slopecheck.theory.general.formulas.functions import FUNCTIONS
from slopecheck.theory.general.formulas.names import OPERATORS
from slopecheck.theory.general.formulas.syntax import MAX_DIGITS, Node

_CONSTANTS = {"pi": r"\pi", "oo": r"\infty", "EulerGamma": r"\gamma", "e": "e"}
_LOOSE = {"+", "negative", "sum", "product", "integral", "minimum", "argmin", "diff"}
RELATION_SIGNS = {"=": "=", "<": "<", ">": ">", "<=": r"\le", ">=": r"\ge", "~": r"\sim"}
_REMAINDERS = {"O": "O", "o": "o", "Theta": r"\Theta"}


def latex_of(node: Node) -> str:
    r"""
    >>> from slopecheck.theory.general.formulas.parser import parse_tree
    >>> print(latex_of(parse_tree("2*gamma(α)/(α + 1) - 0.5")))
    \frac{2 \, \Gamma\left(\alpha\right)}{\alpha + 1} - 0.5
    """
    if node.kind in {"number", "name", "constant"}:
        return _leaf(node)
    if node.kind in RELATION_SIGNS:
        return f" {RELATION_SIGNS[node.kind]} ".join(map(latex_of, node.args))
    if node.kind == "+":
        return " + ".join(_within(term, {"+"}) for term in node.args).replace("+ -", "- ")
    if node.kind == "negative":
        return "-" + _within(node.args[0], {"+", "negative"})
    if node.kind in {"*", "reciprocal"}:
        return _quotient(node.args if node.kind == "*" else (node,))
    if node.kind in {"^", "factorial"}:
        plain = not node.args[0].args and "^" not in latex_of(node.args[0])
        base = latex_of(node.args[0]) if plain else _bracketed(latex_of(node.args[0]))
        return f"{base}^{{{latex_of(node.args[1])}}}" if node.kind == "^" else f"{base}!"
    return _operator(node) if node.kind in OPERATORS else _call(node)


def _call(node: Node) -> str:
    args = tuple(map(latex_of, node.args))
    if node.kind == "element":
        return f"{{{args[0]}}}_{{{', '.join(args[1:])}}}"
    form = FUNCTIONS[node.kind].latex if node.kind in FUNCTIONS else _REMAINDERS.get(node.kind)
    form = form or rf"\operatorname{{{node.name or node.kind}}}"
    return form % args if "%s" in form else form + _bracketed(", ".join(args))


def _leaf(node: Node) -> str:
    if node.kind == "number":
        return _number(node.number)
    if node.kind == "constant":
        return _CONSTANTS[node.name]
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)?", node.name):
        return str(sympy.latex(sympy.Symbol(node.name)))
    return r"\text{" + re.sub(r"[\W_]", " ", node.name) + "}"


def _number(number: Fraction) -> str:
    context = Context(prec=MAX_DIGITS)
    value = context.divide(number.numerator, number.denominator).normalize(context)
    if abs(value.adjusted()) < 6:
        return f"{value:f}"
    digits, _, power = f"{value:e}".partition("e")
    return ("" if digits == "1" else rf"{digits} \cdot ") + f"10^{{{int(power)}}}"


def _bracketed(latex: str) -> str:
    return rf"\left({latex}\right)"


def _within(node: Node, loose: set[str]) -> str:
    return _bracketed(latex_of(node)) if node.kind in loose else latex_of(node)


def _product(factors: list[Node]) -> str:
    if len(factors) < 2:
        return latex_of(factors[0]) if factors else "1"
    parts = [_within(factor, _LOOSE - {"negative"} if not index else _LOOSE) for index, factor in enumerate(factors)]
    return parts[0] + "".join((r" \cdot " if part[0].isdigit() else r" \, ") + part for part in parts[1:])


def _quotient(factors: tuple[Node, ...]) -> str:
    """Factors after the last division stay outside the fraction, as in Γ(a)/b · D^-a."""
    divided = max((index + 1 for index, factor in enumerate(factors) if factor.kind == "reciprocal"), default=0)
    if not divided:
        return _product(list(factors))
    above = [factor for factor in factors[:divided] if factor.kind != "reciprocal"]
    below = [factor.args[0] for factor in factors[:divided] if factor.kind == "reciprocal"]
    after = "".join(r" \cdot " + _within(factor, _LOOSE) for factor in factors[divided:])
    return rf"\frac{{{_product(above)}}}{{{_product(below)}}}{after}"


def _operator(node: Node) -> str:
    body, parts = _within(node.args[0], {"+"}), [latex_of(arg) for arg in node.args[1:]]
    if node.kind == "integral":
        return rf"\int_{{{parts[1]}}}^{{{parts[2]}}} {body} \, d{{{parts[0]}}}"
    if node.kind in {"sum", "product"}:
        sign = r"\sum" if node.kind == "sum" else r"\prod"
        return rf"{sign}_{{{parts[0]} = {parts[1]}}}^{{{parts[2]}}} {body}"
    if node.kind == "solve":
        return rf"\operatorname{{root}}_{{{parts[0]} > 0}}" + _bracketed(body)
    if node.kind == "expect":
        return rf"\mathbb{{E}}_{{{', '.join(parts)}}}\left[{latex_of(node.args[0])}\right]"
    if node.kind == "diff":
        order = f"^{{{parts[1]}}}" if len(parts) > 1 else ""
        return rf"\frac{{\partial{order}}}{{\partial {{{parts[0]}}}{order}}} {body}"
    count = len(node.binding()[1])
    over = ", ".join(parts[:count]) + (" : " + ", ".join(parts[count:]) if parts[count:] else " > 0")
    return (r"\arg" if node.kind == "argmin" else "") + rf"\min_{{{over}}} {body}"


def text_of(node: Node) -> str:
    """The tree in the grammar of formulas. SymPy reads it too, unless it holds an operator.

    >>> from slopecheck.theory.general.formulas.parser import parse_tree
    >>> text_of(parse_tree("-(a - 1)/(2*n)^(-0.5) * sum(x, x, 1, n)"))
    '-(a - 1)/(2*n)^(-1/2)*sum(x, x, 1, n)'
    """
    args = [text_of(arg) for arg in node.args]
    if node.kind in {"number", "name", "constant"}:
        name = node.name if node.name.isidentifier() else f"`{node.name}`"
        return str(node.number) if node.kind == "number" else "exp(1)" if node == Node("constant", name="e") else name
    if node.kind in RELATION_SIGNS or node.kind == "+":
        return f" {node.kind} ".join(args).replace("+ -", "- ")
    if node.kind in {"*", "reciprocal"}:
        factors = node.args if node.kind == "*" else (node,)
        parts = [
            "/" + _grouped(f.args[0], 2) if f.kind == "reciprocal" else "*" + _grouped(f, min(i, 1))
            for i, f in enumerate(factors)
        ]
        return ("1" + "".join(parts)).removeprefix("1*")
    if node.kind in {"^", "negative"}:
        return "^".join(_grouped(arg, 3) for arg in node.args) if node.kind == "^" else "-" + _grouped(node.args[0], 1)
    return (
        f"{args[0]}[{', '.join(args[1:])}]"
        if node.kind == "element"
        else f"{node.name or node.kind}({', '.join(args)})"
    )


def _grouped(node: Node, tightness: int) -> str:
    """In brackets if it binds no tighter than a sum (0), a sign (1), a product (2) or a power (3)."""
    own = {"+": 0, "negative": 1, "*": 2, "reciprocal": 2, "^": 3}.get(node.kind, 4)
    if node.kind == "number":
        own = 1 if node.number < 0 else 2 if node.number.denominator > 1 else 4
    return f"({text_of(node)})" if own <= tightness else text_of(node)
