"""The array evaluator against SymPy, and the reading of a law's names."""

import numpy as np
import pytest
import sympy
from hypothesis import assume, given
from hypothesis import strategies as st

from slopecheck.theory.general.formulas.functions import FUNCTIONS
from slopecheck.theory.general.formulas.parser import parse_formula
from slopecheck.verify.core.errors import BAD_INPUT
from slopecheck.verify.fitting.law import read_law
from slopecheck.verify.tables.program import BoundProgram
from slopecheck.verify.tables.table import as_table

X = np.array([0.7, 1.1])
POINT = {"a": 0.43, "b": 0.29}


def law_of(text, columns="x y", fixed=None, free=()):
    return read_law(text, as_table({name: [1.0] for name in columns.split()}), fixed or {}, free)


def agrees_with_sympy(formula):
    law = law_of(f"y = x + a + b + {formula}")
    values, jacobian = BoundProgram(law.formula, {"x": X}).gradients(np.array([list(POINT.values())]), [0, 1])
    expression, step = parse_formula(f"x + a + b + {formula}"), sympy.Rational(1, 10**10)

    def exact(x, a=0, b=0):
        at = {"x": sympy.Float(x, 40), "a": sympy.Float(POINT["a"], 40) + a, "b": sympy.Float(POINT["b"], 40) + b}
        return expression.xreplace({sympy.Symbol(name): value for name, value in at.items()}).evalf(40)

    assert values[0] == pytest.approx([float(exact(x)) for x in X], rel=1e-11)
    for row, name in enumerate(POINT):
        slopes = [float((exact(x, **{name: step}) - exact(x, **{name: -step})) / (2 * step)) for x in X]
        assert jacobian[0, row] == pytest.approx(slopes, rel=1e-6, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "count"),
    [(name, count) for name, row in FUNCTIONS.items() for count in range(row.arity[0], min(row.arity[1], 3) + 1)],
)
def test_every_function_that_the_parser_knows(name, count):
    first = "1 + a*x" if name in ("acosh", "zeta") else "a*x"
    agrees_with_sympy(f"{name}({', '.join([first, 'b + 0.1', 'a'][:count])})")


POSITIVE = st.recursive(
    st.sampled_from(["a", "b", "x", "1.5"]),
    lambda inner: st.builds(
        str.format, st.sampled_from(["({}+{})", "{}*{}", "{}/({})", "({})^-tanh({})", "exp(-{})*{}"]), inner, inner
    ),
    max_leaves=6,
)


@given(POSITIVE)
def test_random_formulas(formula):
    agrees_with_sympy(formula)


@given(POSITIVE, st.sampled_from([["a"], ["b"], ["a", "b"]]))
def test_what_is_called_linear_is_linear(formula, names):
    law = law_of(f"y = x + a + b + {formula}")
    assume(law.formula.is_linear_in(names))
    direction = np.array([name in names for name in POINT])
    low, middle, high = BoundProgram(law.formula, {"x": X}).values(0.5 + np.outer([0, 1, 2], direction))
    assert low + high == pytest.approx(2 * middle)


def test_rounding_error_is_bounded_and_large_only_where_terms_cancel():
    law = BoundProgram(law_of("y = R*(1 - exp(-x/R))").formula, {"x": X})
    scales = np.array([[1.0], [1e8], [1e15]])
    errors = law.rounding_errors(scales)
    assert (np.abs(law.values(scales) + scales * np.expm1(-X / scales)) <= errors).all()
    assert errors[0].max() < 1e-15 and errors[2].min() > 0.01


@pytest.mark.parametrize(
    ("text", "columns", "data", "parameters", "noted"),
    [
        ("loss = a*N^-b + c", "C N D loss", "N", "a b c", "Fitted c as a parameter"),
        ("loss = e + a/N^n", "A E N loss", "N", "e a n", "Fitted e as a parameter"),
        ("loss = a*n^-b + c", "C N loss", "n", "a b c", "Took n to be the column 'N'"),
        ("loss = E + A/N^α + B/D^β", "c n d LOSS", "N D", "E A α B β", "Took D to be the column 'd'"),
        ("loss = A/N^alpha + B/D^beta", "N d loss", "N D", "A alpha B beta", "Took D"),
        ("loss = A/model_size^a", "ModelSize loss", "model_size", "A a", "Took model_size"),
        ("L(N) = l/N", "N L", "N", "l", ""),
        ("1 - acc = a*`n.tokens`^b", "acc n.tokens", "n.tokens", "a b", ""),
        ("y = a*e^x", "x y", "x", "a e", "Euler"),
        ("y = lambda*z; z = x +\n __import__", "x y", "x", "lambda __import__", ""),
    ],
)
def test_which_names_are_data(text, columns, data, parameters, noted):
    law = law_of(text, columns)
    assert (law.variables, law.parameters) == (tuple(data.split()), tuple(parameters.split()))
    assert noted in " ".join(law.notes) if noted else not law.notes


def test_a_name_can_be_fixed_or_freed_though_a_column_has_it():
    law = law_of("y = C*x^α + E", "x y C E", fixed={"alpha": 2, "E": 1}, free=["C"])
    assert (law.parameters, law.fixed) == (("C",), {"α": 2, "E": 1})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a*x^b", "does not say what it predicts"),
        (" ; ", "is empty"),
        ("z = a*x", "unknown column 'z'"),
        ("y = a*y", "both sides"),
        ("y = 2*x", "no free parameter"),
        ("y = a*size^b", "no name on the right"),
        ("y = a*u; u = v*x; v = u", "through itself"),
        ("y = a*x; u = x", "not used"),
        ("y = a*u; u = x; u = 2", "defined twice"),
        ("y = a*sum(x^j, j, 1, 3)", "closed form"),
        ("y = __import__('os').system('true')", "not a known function"),
        pytest.param("y = x" + "".join(f"+p{k}" for k in range(30)), "30 free parameters", id="many"),
        pytest.param("y = a" + "+x" * 5000, "shorten", id="long"),
    ],
)
def test_a_bad_law_is_refused_with_its_cause(text, cause):
    with pytest.raises(BAD_INPUT, match=cause):
        law_of(text)
