"""The trees that a paper's functions, brackets and distributions stand for."""

from collections.abc import Callable, Sequence

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.distributions import DISTRIBUTIONS as KNOWN
from slopecheck.theory.general.formulas.functions import FUNCTIONS
from slopecheck.theory.general.formulas.latex.symbols import ANY_BASE, paper_latex
from slopecheck.theory.general.formulas.names import REMAINDERS, function_name
from slopecheck.theory.general.formulas.rewriting import (
    ONE,
    ZERO,
    difference,
    infinite_end,
    negative,
    number,
    substituted,
    variable,
)
from slopecheck.theory.general.formulas.syntax import Node

ORDERS = (*REMAINDERS, "Omega")
SPECIAL = {"Gamma": {1: "gamma", 2: "uppergamma"}, "zeta": {1: "zeta", 2: "zeta"}}  # by the number of arguments
_RECIPROCALS = {"sec": "cos", "csc": "sin", "sech": "cosh", "csch": "sinh", "coth": "tanh"}
TRIGONOMETRIC = frozenset(["sin", "cos", "tan", "cot", "sinh", "cosh", "tanh", *_RECIPROCALS])
_ENCLOSING = {r"\lfloor": "floor", r"\lceil": "ceil", "|": "abs", r"\lvert": "abs"}


def applied(typed: str, args: Sequence[Node], base: Node | None) -> Node:
    name = "log2" if typed == "lg" else function_name(typed)
    if base and (name != "log" or len(args) > 1):
        raise TheoryError(f"\\{typed} with a subscript is not read")
    least, most = FUNCTIONS[name].arity if name in FUNCTIONS and name != "log" else (1, 1)
    if not least <= len(args) <= most:
        raise TheoryError(f"\\{typed} has {len(args)} argument{'s' * (len(args) > 1)}")
    if name in _RECIPROCALS:
        return Node("reciprocal", (Node(_RECIPROCALS[name], tuple(args)),))
    return Node("log", (*args, base)) if base else Node(name, tuple(args), ANY_BASE * (typed == "log"))


def raised_to(call: Node, power: Node | None) -> Node:
    r"""\log^2 n is a square, and \tan^{-1} x is the inverse function."""
    if power == negative(ONE) and "a" + call.kind in FUNCTIONS:
        return Node("a" + call.kind, call.args)
    return Node("^", (call, power)) if power else call


def bracketed(opening: str, inside: Node) -> Node:
    if _ENCLOSING.get(opening) == "abs" and inside.kind == "name" and inside.name[0].isupper():
        return variable(f"$|{paper_latex(inside)}|$")  # It may as well be a determinant, or the size of a set.
    if opening == r"\{" and not inside.args:
        raise TheoryError("it is about sets")
    return Node(_ENCLOSING[opening], (inside,)) if opening in _ENCLOSING else inside


def evaluated(body: Node, name: str, ends: Sequence[Node]) -> Node:
    """F(a), or F(b) - F(a). Where an end is reached only as a limit, that is the integral of the derivative."""
    if len(ends) == 1:
        return substituted(body, {name: ends[0]})
    if any(map(infinite_end, ends)) or (ZERO in ends and "log" in body.kinds) or "element" in body.kinds:
        return Node("integral", (Node("diff", (body, variable(name))), variable(name), *ends))
    return difference(substituted(body, {name: ends[1]}), substituted(body, {name: ends[0]}))


def _distribution(name: str) -> Callable[[list[Node]], Node]:
    def made(args: list[Node]) -> Node:
        if len(args) != len(KNOWN[name].parameters):
            raise TheoryError(f"the {name} distribution has the wrong number of parameters")
        if name == "normal" and args[1] != ONE:  # Papers give the variance.
            is_square = args[1].kind == "^" and args[1].args[1] == number(2)
            args = [args[0], Node("abs", args[1].args[:1]) if is_square else Node("sqrt", (args[1],))]
        return Node("distribution", tuple(args), name)

    return made


DISTRIBUTIONS = {
    typed: _distribution(name)
    for name, spellings in {
        "normal": "N Normal",
        "uniform": "U Unif Uniform",
        "poisson": "Poi Pois Poisson",
        "bernoulli": "Ber Bern Bernoulli",
        "binomial": "Bin Binom Binomial",
        "beta": "Beta",
    }.items()
    for typed in spellings.split()
}
