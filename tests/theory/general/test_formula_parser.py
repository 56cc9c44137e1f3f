"""The whitelist parser: what it reads, what it refuses, and that no text does anything else."""

import ast
import contextlib
from fractions import Fraction

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from slopecheck.theory import TheoryError
from slopecheck.theory.general.arithmetic.evaluation import value_at
from slopecheck.theory.general.formulas.functions import FUNCTIONS
from slopecheck.theory.general.formulas.parser import defined_tree, parse_formula, parse_tree, typed_names
from slopecheck.theory.general.formulas.symbolic import to_tree
from slopecheck.theory.general.formulas.typeset import latex_of, text_of
from slopecheck.verify.report.formula import safe_pieces

x, N, E, S, I_, alpha, beta, lam = sympy.symbols("x N E S I alpha beta lambda")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("N^-α + N**-alpha", 2 * N**-alpha),
        ("E + S*I - lambda/λ", E + S * I_ - 1),
        ("beta * beta(β, 2) * Γ(x) / gamma(x)", beta * sympy.beta(beta, 2)),
        ("-x^2 + 2^3^2", 512 - x**2),
        ("x/2/λ", x / (2 * lam)),
        ("0.1 + 1e-3 + 1_000 + .5", sympy.Rational(1000601, 1000)),
        ("2·x² − N⁻¹ × π", 2 * x**2 - sympy.pi / N),
        ("ln(x) + log(8, 2) + exp[-x] + x^{2}", sympy.log(x) + 3 + sympy.exp(-x) + x**2),
        ("min(x, 1) + Max(x, 1, N)", sympy.Min(x, 1) + sympy.Max(x, 1, N)),
        ("`tokens seen` * α₁", sympy.Symbol("tokens seen") * sympy.Symbol("alpha1")),
        (" x\n\t+\xa01 ", x + 1),
    ],
)
def test_formulas_are_read_as_typed(text, expected):
    assert parse_formula(text) == expected


def test_symbols_are_spelt_as_they_were_declared():
    assert parse_formula("alpha + α", ["α"]) == 2 * sympy.Symbol("α")
    assert parse_formula("e^x", ["x"]) == sympy.exp(x)
    assert parse_formula("e + pi", ["e", "pi"]).free_symbols == set(sympy.symbols("e pi"))
    assert typed_names("sum(j^-α, j, 1, n) + alpha") == ["α", "n"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("alhpa", "did you mean 'alpha'"),
        ("gama(x)", "did you mean 'gamma'"),
        ("sum(j, j, 1, 3) + j", "'j' is not a known name"),
        ("2x", r"write products with \*"),
        ("x(1 + x)", r"put \* before the bracket"),
        ("(x", "still open"),
        ("x +", "stops too soon"),
        ("x!", r"factorial\(n\)"),
        ("1,5", "decimal point"),
        (r"\frac{1}{2}", "not LaTeX"),
        ("", "empty"),
        ("sum(x)", r"like sum\(1/j"),
        ("1/0", "no real value"),
        ("__import__('os').getcwd()", "not a known function"),
        ("x.__class__", "cannot stand here"),
        ("lambda: 1", "cannot stand here"),
        ("9^9^9^9", "too large"),
        ("(2*x)^1e9", "too large"),
        ("2^(x + 1e9)", "too large"),
        ("factorial(1e9)", "too large"),
        ("zeta(10^6)", "too large"),
        ("exp(1e9*log(2))", "too large"),
        ("floor(exp(exp(exp(9))))", "too large"),
        ("1e999999999", "too large"),
        ("9" * 500, "too long"),
        ("(" * 900 + "x" + ")" * 900, "nested"),
        ("-" * 1900 + "x", "nested"),
        ("x+" * 10**5 + "x", "shorten"),
    ],
    ids=lambda text: text[:24],
)
def test_bad_formulas_get_one_line_with_the_cause(text, message):
    with pytest.raises(TheoryError, match=message) as caught:
        parse_formula(text, ["x", "alpha"])
    assert str(caught.value).isprintable()


def test_definitions_cannot_blow_a_formula_up():
    definitions = {"d0": defined_tree("x", {})}
    with pytest.raises(TheoryError, match="written out"):
        for level in range(1, 40):
            definitions[f"d{level}"] = defined_tree(f"d{level - 1} * d{level - 1}", definitions)


PIECES = [*"+-*/^(),=[]{}`.!'\\ _²α∞\x00\x1b", "**", "x", "9", "1e9", "0", "0.3", "oo", "sum(", "minimum("]


@settings(max_examples=400)
@given(
    st.text(max_size=30) | st.lists(st.sampled_from(PIECES + [f"{f}(" for f in FUNCTIONS]), max_size=14).map("".join)
)
def test_any_text_gives_an_expression_or_one_line(text):
    try:
        assert isinstance(parse_formula(text), sympy.Expr)
    except TheoryError as error:
        assert str(error).isprintable()


def formulas(leaves, functions):
    def grown(parts):
        calls = [
            st.lists(parts, min_size=least, max_size=min(most, 3)).map(lambda args, f=f: f"{f}({', '.join(args)})")
            for f, (least, most) in ((f, row.arity) for f, row in functions.items())
        ]
        operators = st.sampled_from(["{}+{}", "{}-{}", "{}*{}", "{}/{}", "({})*({})", "-({})/({})", "({})**({})"])
        combined = st.builds(str.format, operators, parts, parts)
        return combined | st.one_of(calls).map(str) if calls else combined

    return st.recursive(st.sampled_from(leaves), grown, max_leaves=7)


@settings(max_examples=120)
@given(formulas(["x", "0", "1", "9", "-2", "0.623456789", "1e9", "1e-200", "pi", "oo", "299"], FUNCTIONS))
def test_any_well_formed_formula_is_built_evaluated_and_typeset_or_refused(text):
    with contextlib.suppress(TheoryError):
        assert isinstance(parse_formula(text), sympy.Expr)
    with contextlib.suppress(TheoryError):
        assert value_at(parse_tree(text), {"x": Fraction(7, 5)}).imag == 0
    assert safe_pieces(latex_of(parse_tree(text)))


@settings(max_examples=200)
@given(formulas(["x", "2", "-3", "0.5", "-x**2"], {}))
def test_a_tree_written_out_reads_back_the_same(text):
    with contextlib.suppress(TheoryError):
        value = value_at(parse_tree(text), {"x": Fraction(7, 5)})
        assert abs(value_at(parse_tree(text_of(parse_tree(text))), {"x": Fraction(7, 5)}) - value) <= 1e-8 * abs(value)


def by_pythons_grammar(node):
    if isinstance(node, ast.Constant):
        return Fraction(node.value)
    if isinstance(node, ast.UnaryOp):
        return -by_pythons_grammar(node.operand)
    left, right = by_pythons_grammar(node.left), by_pythons_grammar(node.right)
    if isinstance(node.op, ast.Pow) and (right.denominator > 1 or abs(right) > 9):
        raise OverflowError
    return getattr(left, f"__{type(node.op).__name__.lower().replace('mult', 'mul').replace('div', 'truediv')}__")(
        right
    )


@settings(max_examples=200)
@given(formulas(["1", "2", "-3", "2**-1", "-2**2"], {}))
def test_precedence_is_pythons(text):
    with contextlib.suppress(ZeroDivisionError, OverflowError):
        expected = by_pythons_grammar(ast.parse(text, mode="eval").body)
        assert parse_formula(text.replace("**", "^")) == expected


@pytest.mark.parametrize("name", FUNCTIONS)
def test_sympy_and_the_evaluator_mean_the_same_function(name):
    for count in {FUNCTIONS[name].arity[0], min(FUNCTIONS[name].arity[1], 2)}:
        text = f"{name}({', '.join(['x', 'x/3'][:count])})"
        at = Fraction(17, 10) if name in {"acosh", "zeta"} else Fraction(7, 10)
        expected = float(parse_formula(text).subs(x, at))
        assert float(value_at(parse_tree(text), {"x": at})) == pytest.approx(expected, rel=1e-13)
        assert float(value_at(to_tree(parse_formula(text)), {"x": at})) == pytest.approx(expected, rel=1e-13)
