"""Each fast evaluator against a slow and plain one, and each error against the true miss."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slopecheck.theory.general.arithmetic.arrays import ArrayEvaluator
from slopecheck.theory.general.arithmetic.evaluation import evaluators, value_at
from slopecheck.theory.general.arithmetic.intervals import LogInterval
from slopecheck.theory.general.arithmetic.outcomes import Budget, Imprecise, Undefined
from slopecheck.theory.general.arithmetic.precision import context
from slopecheck.theory.general.formulas.functions import FUNCTIONS
from slopecheck.theory.general.formulas.parser import parse_tree
from slopecheck.theory.sparse import exact

ctx = context(700)
FORMULAS = [
    *(f"{name}({', '.join('xy'[: min(row.arity[1], 2)])})" for name, row in FUNCTIONS.items()),
    *("zeta(x)", "log(x)", "x + y", "x - y", "x / y", "x^y", "x^3", "1 - (1 - x)^y", "(x + y) - x", "1/(1 + exp(x))"),
]
floats = st.floats(-8, 8, allow_subnormal=False) | st.builds(
    lambda sign, power: sign * 10.0**power, st.sampled_from([-1, 1]), st.floats(-60, 60)
)


@pytest.mark.parametrize("text", FORMULAS)
@settings(max_examples=15)
@given(floats, floats)
def test_an_interval_holds_the_value_at_a_hundred_digits(text, x, y):
    # By design, an argument that is whole to within rounding counts as whole.
    x, y = (float(round(each)) if abs(each - round(each)) < 1e-14 * abs(each) else each for each in (x, y))
    tree, precise = parse_tree(text), evaluators(Budget(1e9))[1]
    with np.errstate(all="ignore"):
        found = ArrayEvaluator({"x": LogInterval.of(np.float64(x)), "y": LogInterval.of(np.float64(y))}, Budget(1e9))(
            tree
        )
    try:
        true = precise.estimate(tree, {"x": Fraction(x), "y": Fraction(y)})
    except (Imprecise, Undefined):
        return
    if not np.isnan(found.high) and true.radius < 1e-30 * abs(true.value):
        assert float(found.low) <= ctx.ln(abs(ctx.mpf(true.value)) + 2 * true.radius)
        assert float(found.high) >= ctx.ln(abs(ctx.mpf(true.value)) - 2 * true.radius)
        assert found.sign in (0, ctx.sign(true.value))


@pytest.mark.parametrize("x", [-0.5, -1.5, -(2.0**31) - 0.5, -(2.0**31) - 1.5, -1e10 - 0.5, -1e10 - 1.5])
def test_gamma_has_its_sign_far_below_zero(x):
    with np.errstate(all="ignore"):
        found = ArrayEvaluator({"x": LogInterval.of(np.float64(x))}, Budget(1e9))(parse_tree("gamma(x)"))
    assert found.sign == ctx.sign(ctx.gamma(x))


@pytest.mark.parametrize("alpha", [Fraction(1, 10), Fraction(3)])
@pytest.mark.parametrize("D", [1, 10**4, 10**12, 10**60])
def test_a_slow_sum_matches_the_one_with_a_proved_bound(alpha, D):
    tree = parse_tree("sum(j^(-a-1) * (1 - j^(-a-1))^D, j, 1, oo)")
    expected = exact.unseen_loss(alpha, -1, D, digits=15)
    assert abs(value_at(tree, {"a": alpha, "D": Fraction(D)}) / expected - 1) < 1e-11


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("j^-1.3 * log(j)", lambda j: j**-1.3 * np.log(j)),
        ("min(1, 1e8/j^2)", lambda j: np.minimum(1, 1e8 / j**2)),
        ("abs(j - 77777.3)", lambda j: np.abs(j - 77777.3)),
        ("exp(-(j - 5e4)^2/1e4)", lambda j: np.exp(-((j - 5e4) ** 2) / 1e4)),
        ("1/(j * (300001 - j))", lambda j: 1 / (j * (300001 - j))),
    ],
)
def test_a_long_sum_matches_adding_its_terms_within_its_error(text, term):
    evaluate = evaluators(Budget(1e9))[0]
    found = evaluate.estimate(parse_tree(f"sum({text}, j, 1, 300000)"), {})
    assert abs(found.value - np.sum(term(np.arange(1.0, 300001)))) < found.radius < 1e-5 * found.value


def test_the_global_precision_is_left_alone():
    before = mpmath.mp.prec
    assert value_at(parse_tree("(1 + 1e-80)^1e80"), {}) == pytest.approx(np.e)
    assert mpmath.mp.prec == before
