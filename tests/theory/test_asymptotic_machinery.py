from dataclasses import replace

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from sympy import Lambda, Max, Rational, exp, gamma, log, pi, sqrt

from slopecheck.theory import Domain, PowerSum, TheoryError, dominant_balance, invert, minimise, sum_asymptote
from slopecheck.theory.general.asymptotics.checks import confirm_value, ctx
from slopecheck.theory.general.asymptotics.methods import geometric, mellin, minima
from slopecheck.theory.general.asymptotics.stability import analyse_iteration, confirm_stability

j, x, y, t, n, d, c, h = sympy.symbols("j x y t N D C h", positive=True)
a, b = sympy.symbols("a b", real=True)
DECAY = Lambda(t, exp(-t))


def same(left, right):
    return sympy.simplify(left - right) == 0


@given(st.lists(st.integers(-3, 3), min_size=3, max_size=3))
def test_the_sign_of_a_linear_form_is_that_at_the_corners_of_a_triangle(coefficients):
    form = coefficients[0] + coefficients[1] * a + coefficients[2] * b
    signs = {sympy.sign(form.subs({a: u, b: v})) for u, v in ((0, 0), (1, 0), (0, 1))} - {0}
    expected = None if len(signs) == 2 else next(iter(signs), 0)
    assert Domain((a > 0, b > 0, a + b < 1)).sign(form) == expected


def test_points_respect_assumptions_and_declared_signs():
    assert all(0 < p[h] < 1 and 5 < p[a] < 5.01 for p in Domain((h < 1, a > 5, a < 5.01)).points((), 3))
    with pytest.raises(TheoryError, match="consistent"):
        Domain((a > 1, a < 0)).points((), 1)
    with pytest.raises(TheoryError, match="strict"):
        Domain((a >= 1,))


def test_dominant_balance_follows_the_assumptions_and_never_guesses():
    both = x**-a + x**-b
    assert dominant_balance(both, x, Domain((a < b,))).exponent == -a
    assert dominant_balance(both, x, Domain((b < a,))).exponent == -b
    with pytest.raises(TheoryError, match="cannot tell"):
        dominant_balance(both, x, Domain((a > 0, b > 0)))


def test_dominant_balance_survives_cancellation():
    law = dominant_balance(sqrt(x**2 + 1) - x + exp(-x), x, Domain())
    assert sympy.expand(law.expression) == 1 / (2 * x) - 1 / (8 * x**3)


@pytest.mark.parametrize("expression", [log(x) / x, exp(x), exp(-x), sympy.sin(x)])
def test_what_is_no_power_law_is_refused(expression):
    with pytest.raises(TheoryError):
        dominant_balance(expression, x, Domain())


def test_an_implicit_equation_matches_the_quadratic_formula():
    inverse = invert(dominant_balance(x**2 + 3 * x, x, Domain()), y, Domain())
    assert sympy.expand(inverse.expression) == sqrt(y) - Rational(3, 2)


@pytest.mark.parametrize(
    ("total", "expected"),
    [
        (PowerSum(j, x, 1, j**-2, Lambda(t, t / (1 + t))), pi * sqrt(x) / 2 - Rational(1, 2)),  # from coth
        (PowerSum(j, x, 1, j**-2, Lambda(t, t**2 / (1 + t) ** 2)), pi * sqrt(x) / 4 - Rational(1, 2)),
        (PowerSum(j, x, j**-3 + j**-4, j**-2, DECAY), 1 / (2 * x) + sqrt(pi) / (4 * x ** Rational(3, 2))),
        (PowerSum(j, x, j**-2, 1 / j, Lambda(t, 1 - exp(-t))), pi**2 / 6 - 1 / x),
    ],
)
def test_sums_with_known_expansions(total, expected):
    assert same(sum_asymptote(total, Domain()).expression, expected)


def test_the_loss_curve_of_gradient_flow():
    law = sum_asymptote(PowerSum(j, x, j**-a, j**-a, Lambda(t, exp(-2 * t))), Domain((a > 1,)))
    expected = gamma((a - 1) / a) / a * (2 * x) ** ((1 - a) / a)
    assert float((law.leading / expected).subs({a: 3, x: 7})) == pytest.approx(1)


def test_floats_stand_for_their_decimals():
    assert sum_asymptote(PowerSum(j, x, j**-3.3, j**-2.0, DECAY), Domain()).exponent == Rational(-23, 20)
    assert minimise(n**-0.34 + d**-0.28, 6.0 * n * d, (n, d), c, Domain()).sizes[0].exponent == Rational(14, 31)


def test_a_sum_that_may_diverge_is_refused():
    with pytest.raises(TheoryError, match="diverges where a <= 1"):
        sum_asymptote(PowerSum(j, x, j**-a, j**-2, DECAY), Domain((a > 0,)))
    with pytest.raises(TheoryError, match=r"^the sum diverges$"):
        sum_asymptote(PowerSum(j, x, 1 / sqrt(j), j**-2, DECAY), Domain())


def test_a_wrong_transform_is_never_returned(monkeypatch):
    monkeypatch.setattr(mellin, "gamma", lambda z: Rational(1001, 1000) * gamma(z))
    with pytest.raises(TheoryError, match="fails its numerical check"):
        sum_asymptote(PowerSum(j, x, j**-3, j**-2, Lambda(t, exp(-7 * t))), Domain())
    with pytest.raises(TheoryError, match="fails its numerical check"):
        confirm_value("π", Rational(355, 113), lambda point: ctx.pi, Domain())


def test_an_irrational_border_and_a_curved_one():
    assert dominant_balance(x**-a + 1 / x, x, Domain((a > sqrt(2),))).leading == 1 / x
    assert Domain((a > 1, b > 1 / a)).sign(a * b - 1) == 1
    optimum = minimise(n**-a + d**-a, n * d, (n, d), c, Domain((a > 1 - 1 / sqrt(2),)))
    assert optimum.value.leading == 2 * c ** (-a / 2)


def test_a_coefficient_that_vanishes_inside_the_domain_is_no_law():
    with pytest.raises(TheoryError, match=r"cannot tell.*Eq\(a, 1\)"):
        dominant_balance((a - 1) / x + 1 / x**2, x, Domain((a > 0,)))
    law = dominant_balance(1 / x + (a - 1) / x**2, x, Domain((a > 0,)))
    assert (law.leading, law.correction, law.correction_exponent) == (1 / x, a - 1, -1)


def test_a_prefactor_is_finite_wherever_the_law_is():
    kernel = Lambda(t, 1 / (1 + t) ** 2)
    law = sum_asymptote(PowerSum(j, x, j**-b, j**-a, kernel), Domain((a > 0, b > 1, b < 2 * a + 1)))
    assert law.prefactor.subs({a: 3, b: 4}) == Rational(1, 3)
    law = sum_asymptote(PowerSum(j, x, j**-7, j**-2, kernel), Domain())
    assert (law.leading, law.correction, law.correction_exponent) == (sympy.zeta(3) / x**2, 0, -1)


def test_a_rate_that_is_infinite_at_the_first_term():
    law = sum_asymptote(PowerSum(j, x, 1, -log(1 - j**-2), Lambda(t, 1 - exp(-t))), Domain())
    assert sympy.expand(law.expression) == sqrt(pi * x) - Rational(1, 2)


def test_three_sizes():
    optimum = minimise(1 / n + 1 / d + 1 / h, n * d * h, (n, d, h), c, Domain())
    assert [law.leading for law in (*optimum.sizes, optimum.value)] == [
        *[c ** Rational(1, 3)] * 3,
        3 / c ** Rational(1, 3),
    ]


def test_minimise_gives_the_textbook_allocation():
    A, B, p, q = sympy.symbols("A B p q", positive=True)
    features, samples = minimise(A / n**p + B / d**q, 6 * n * d, (n, d), c, Domain()).sizes
    at = {A: 406, B: 411, p: Rational(34, 100), q: Rational(28, 100), c: 10**21}
    expected = (p * A / (q * B)) ** (1 / (p + q)) * (c / 6) ** (q / (p + q))
    assert float((features.leading / expected).subs(at)) == pytest.approx(1)
    assert same(features.exponent + samples.exponent, 1)


def test_an_optimum_on_the_edge_of_two_branches_keeps_only_its_exponents():
    optimum = minimise(1 / n + 1 / d, n * d * Max(n, d), (n, d), c, Domain())
    assert optimum.tied
    assert optimum.value.exponent == Rational(-1, 3)


def test_the_search_rejects_a_wrong_optimum(monkeypatch):
    honest = geometric.balanced

    def misplaced(*arguments):
        value, places = honest(*arguments)
        return value, {size: place.scaled(Rational(101, 100)) for size, place in places.items()}

    monkeypatch.setattr(minima, "balanced", misplaced)
    with pytest.raises(TheoryError, match="does not pin N down"):
        minimise(1 / n + 1 / d**2, n * d, (n, d), c, Domain())


@pytest.mark.parametrize("cost", [n, n / d, -n * d, n * log(d), n**d, sympy.Integer(6)])
def test_a_cost_with_no_power_law_for_its_optimum_is_refused(cost):
    with pytest.raises(TheoryError):
        minimise(1 / n + 1 / d, cost, (n, d), c, Domain())


def test_heavy_ball_threshold_and_its_check():
    beta = sympy.Symbol("beta", positive=True)
    matrix, domain = sympy.Matrix([[1 + beta - h, -beta], [1, 0]]), Domain((beta < 1,))
    stability = analyse_iteration(matrix, h, domain)
    assert same(stability.threshold, 2 + 2 * beta)
    for fault in ({"threshold": stability.threshold * Rational(999, 1000)}, {"rate": sqrt(beta)}):
        with pytest.raises(TheoryError, match="fails its numerical check"):
            confirm_stability(matrix, h, replace(stability, **fault), domain)


def test_a_cost_that_limits_each_size_on_its_own():
    optimum = minimise(1 / n + 1 / d, Max(n**2, d), (n, d), c, Domain())
    assert [law.exponent for law in (*optimum.sizes, optimum.value)] == [Rational(1, 2), 1, Rational(-1, 2)]
