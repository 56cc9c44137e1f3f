"""Roots, minima, expectations and derivatives, and sums and integrals at extreme sizes, against closed forms."""

from fractions import Fraction

import mpmath
import pytest

from slopecheck.theory import TheoryError
from slopecheck.theory.general.arithmetic.evaluation import estimate, minimiser
from slopecheck.theory.general.formulas.distributions import DISTRIBUTIONS
from slopecheck.theory.general.formulas.parser import defined_tree, parse_formula, parse_tree
from slopecheck.theory.general.formulas.rewriting import substituted, variable
from slopecheck.theory.general.formulas.typeset import latex_of
from slopecheck.verify.report.formula import safe_pieces

SMALL, LARGE, VAST = 7, 10**200, mpmath.exp(10**6)
RELU = "max(x, 0)*max(x*cos(1) + y*sin(1), 0)"

# A formula, its value in closed form, and the values of n.
CLOSED_FORMS = [
    ("solve(x*exp(x) = n, x)", "lambertw(n)", SMALL, LARGE),
    ("solve(log(x) = -n, x)", "exp(-n)", SMALL, 10**5),
    ("solve(x^2 - x - n = 0, x)", "(1 + sqrt(1 + 4*n))/2", SMALL, LARGE),
    ("solve(1/(x - 1) = n, x)", "1 + 1/n", SMALL),
    ("solve(sum(1/(1 + x*k^2), k, 1, oo) = n, x)", "(pi/(2*n + 1))^2", 100, LARGE, VAST),
    ("solve(sum(exp(-k)/(x + exp(-k)), k, 1, oo) = n, x)", "exp(-n - 1/2)", 400),
    ("sum(solve(x^3 = k, x)^-6, k, 1, oo)", "zeta(2)", SMALL),
    ("sum(k, k, 1, n)", "n*(n + 1)/2", 0, 1, 200, 10**6 + 1, 10**13, LARGE),
    ("sum(1/(k*(n + 1 - k)), k, 1, n)", "2*harmonic(n)/(n + 1)", 1000, LARGE),
    ("sum(k^-2, k, sqrt(n), n/3)", "zeta(2, ceil(sqrt(n))) - zeta(2, floor(n/3) + 1)", 10**4, 10**6 + 7),
    ("sum(exp(-4*(k - n)^2), k, 0, oo)", "1 + 2*exp(-4) + 2*exp(-16) + 2*exp(-36)", 5000),
    ("sum(min(k, n)*k^-3, k, 1, oo)", "zeta(2) - zeta(2, n) + n*zeta(3, n)", 500, 10**7),
    ("sum(1 - (1 - 1/(k*(k + 1)))^n, k, n, oo)", "1", LARGE, VAST),
    ("sum(sum(j, j, 1, k), k, 1, n)", "n*(n + 1)*(n + 2)/6", 150, LARGE),
    ("sum(sum(1/(j*k)^2, j, k, oo), k, 1, oo)", "7*pi^4/360", SMALL),
    ("sum(sum((j + k)^-4, j, 1, oo), k, 1, oo)", "zeta(3) - zeta(4)", SMALL),
    ("sum(sin(k)^2/k^2, k, 1, oo)", "(pi - 1)/2", SMALL),
    ("product(1 + 1/k, k, 1, n)", "n + 1", 5, 10**9),
    ("integral(1/(1 + n - u)/(1 + u), u, 0, n)", "2*log(1 + n)/(n + 2)", SMALL, LARGE, VAST),
    ("integral(x^(-0.65)*(1 - x)^n, x, 0, 1)", "beta(0.35, n + 1)", SMALL, LARGE),
    ("integral(1/sqrt(1 - (x/n)^2), x, n, -n)", "-pi*n", SMALL, LARGE),
    ("integral(heaviside(n - x)*x, x, 0, oo)", "n^2/2", SMALL, LARGE),
    ("integral(1 + exp(-1e8*(x - 1)^2)/2, x, 0, n)", "n + sqrt(pi)/2e4", SMALL),
    ("integral((1 - cos(x))/x^2, x, 0, oo)", "pi/2", SMALL),
    ("integral(uppergamma(3/2, x/n), x, 0, oo)", "n*gamma(5/2)", SMALL, LARGE),
    ("integral(besselk(0, x), x, 0, oo)", "pi/2", SMALL),
    ("integral(expint(2, x), x, 0, oo)", "1/2", SMALL),
    ("integral(polylog(2, x)/x, x, 0, 1)", "zeta(3)", SMALL),
    ("minimum(1/x + 1/y + 1/z, x, y, z, x*y*z = n)", "3*n^(-1/3)", SMALL, LARGE),
    ("minimum(1/w + x^-2 + y^-2 + 1/z, w, x, y, z, w*x*y*z <= n)", "3*2^(1/3)*n^(-1/3)", LARGE),
    ("minimum(max(1/x, 1/y, 1/z), x, y, z, x + y + z <= n)", "3/n", SMALL),
    ("minimum(1/x + 1/(y*z), x, y, z, x*y = n, z <= 1)", "2/sqrt(n)", SMALL, LARGE),
    ("minimum((x - 1)^2 + (y - n)^2 + x*y, x, y, x >= 2)", "2*n", SMALL),
    ("minimum(x^2 + y^2 - 2*x - n*y, x, y)", "-1 - n^2/4", SMALL),
    ("minimum(1/x, x, x <= n, x >= 0.999*n)", "1/n", SMALL, LARGE),
    ("minimum(1/x + 1/y, x, y, x*y + x + y = n)", "2/(sqrt(1 + n) - 1)", SMALL),
    ("minimum(min((x - 0.6)^2 + 1, (x - 2*n)^2 + 0.7), x) + exp(-n)", "0.7 + exp(-n)", SMALL),
    ("minimum(min((x - 1)^2 + (y - 1)^2 + 1, (x - 1)^2 + (y - n)^2 + 0.8), x, y)", "0.8", SMALL),
    ("sum(sum(1, j, 1, k/2), k, 1, n)", "floor(n^2/4)", 301),
    ("integral(sin(x/n)/x, x, 0, oo)", "pi/2", 10**5),
    ("integral(heaviside(x - n)*heaviside(n + 0.6 - x), x, 0, oo)", "0.6", 3412),
    ("minimum(sum(x/(x + k^-2)/k^6, k, 1, oo) + 1/(n*x), x)", "2*sqrt(zeta(4)/n)", 10**40, LARGE),
    ("argmin(1/x + 1/y, x, y, x + y = n)", "n/2", SMALL),
    ("minimum(sum(1/(1 + x*k^2), k, 1, oo) + n*x, x)", "3*(pi/4)^(2/3)*n^(1/3) - 1/2", 10**6, LARGE),
    (f"expect({RELU}, x ~ normal(0, 1), y ~ normal(0, 1))", "(sin(1) + (pi - 1)*cos(1))/(2*pi)", SMALL),
    ("expect(y^2, x ~ normal(1, 2), y ~ normal(x, 3))", "14", SMALL),
    ("expect(k*(k - 1), k ~ poisson(n))", "n^2", SMALL, 10**4),
    ("diff(x^n*sin(x), x) - cos(x)*x^n", "n*x^(n - 1)*sin(x)", SMALL),
    ("diff(loggamma(n), n, 3)", "polygamma(2, n)", SMALL, LARGE),
    ("diff(integral(exp(-n*u), u, 0, x*n), n)", "(2*x + 1/n^2)*exp(-x*n^2) - 1/n^2", SMALL),
    ("diff(solve(u*exp(u) = n, u), n)", "lambertw(n)/n/(1 + lambertw(n))", SMALL, LARGE),
    ("diff(zeta(n), n)", "-sum(log(k)*k^-n, k, 2, oo)", 3),
    ("diff(expect(max(z + x, 0), z ~ normal(0, 1)), x, 2)", "exp(-x^2/2)/sqrt(2*pi)", SMALL),
    ("heaviside(n - 7) + zeta(0) + zeta(-1)", "-1/12", SMALL),
]


@pytest.mark.parametrize(("text", "closed", "sizes"), [(text, closed, sizes) for text, closed, *sizes in CLOSED_FORMS])
def test_the_error_is_small_and_covers_the_closed_form(text, closed, sizes):
    assert safe_pieces(latex_of(parse_tree(text)))
    for n in sizes:
        point = {"n": n, "x": Fraction(3, 4)}
        (value, radius), true = estimate(parse_tree(text), point), estimate(parse_tree(closed), point, accuracy=1e-15)
        assert abs(value - true.value) <= radius + true.radius + 1e-15 * abs(value)
        assert radius <= (1e-5 if text.startswith("argmin") else 5e-7) * abs(value)


MOMENTS = {
    "normal(1, 2)": "5",
    "lognormal(0, 1)": "exp(2)",
    "uniform(1, 4)": "7",
    "exponential(2)": "1/2",
    "laplace(1, 2)": "9",
    "gamma(3, 2)": "48",
    "chisquared(3)": "15",
    "beta(2, 3)": "1/5",
    "student(5)": "5/3",
    "pareto(2, 3)": "12",
    "bernoulli(0.3)": "0.3",
    "rademacher": "1",
    "binomial(40, 1/4)": "107.5",
    "poisson(3)": "12",
    "geometric(1/4)": "28",
}


@pytest.mark.parametrize("distribution", MOMENTS)
def test_each_distribution_has_its_second_moment(distribution):
    found = estimate(parse_tree(f"expect(z^2, z ~ {distribution})"), {}).value
    assert found == pytest.approx(estimate(parse_tree(MOMENTS[distribution]), {}).value, rel=1e-10)
    assert {name.split("(")[0] for name in MOMENTS} | {"cauchy"} == set(DISTRIBUTIONS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("solve(x + 1 = 0, x)", "no positive root$"),
        ("solve(exp(-x) = 0, x)", "no positive root that can be found"),
        ("solve(1/(x - 2) = 0, x)", "no positive root"),
        ("solve(floor(x) = 2.5, x)", "no positive root"),
        ("solve(x^2 + 2 = 3*x, x)", "several positive roots"),
        ("solve((x - 1e6)*(x - 1.0001e6)*(x - 1) = 0, x)", "several positive roots"),
        ("solve(sum(1/(1 + x*k^2), k, 1, oo) + x = 9, x)", "several positive roots"),
        ("minimum(1/x, x)", "not attained"),
        ("minimum(1/x + 1/y, x, y)", "not attained"),
        ("minimum(x, x, x >= 2, x <= 1)", "hold nowhere"),
        ("expect(x^2, x ~ cauchy(0, 1))", "diverges"),
        ("sum(sum(sum(1/(i + j + k)^4, k, 1, oo), j, 1, oo), i, 1, oo)", "limit on work"),
        ("solve(x, x)", "like solve"),
        ("minimum(x, x, x = 1)", "like minimum"),
        ("expect(x, x ~ normal(x, 1))", "like expect"),
        ("expect(x, x ~ normal(1))", r"write normal\(mean, sd\)"),
        ("expect(x, x ~ zipf(1))", "not a known distribution"),
        ("diff(x, x, 1/2)", "like diff"),
        ("1 + O(1)", "belongs on the right of a step"),
        ("x[1]", "not a known function or sequence"),
        *((f"{name}(1)", "write it in terms of exp, ") for name in ("sinc", "erfi", "sigmoid", "sech", "logit", "f")),
        ("sqtr(2)", "did you mean 'sqrt'"),
    ],
)
def test_a_formula_with_no_value_says_why(text, message):
    with pytest.raises(TheoryError, match=message):
        estimate(parse_tree(text), {}, work=1e6)


@pytest.mark.parametrize("n", [SMALL, LARGE])
def test_the_minimiser_gives_each_variable(n):
    found = minimiser(parse_tree("minimum(1/x + 2/y + 4/z, x, y, z, x*y*z = n^3)"), {"n": n})
    for name, share in {"x": 0.5, "y": 1, "z": 2}.items():
        assert abs(found[name].value - share * mpmath.mpf(n)) < found[name].radius < 1e-3 * mpmath.mpf(n)


def test_a_variable_that_changes_nothing_is_not_given():
    assert set(minimiser(parse_tree("minimum(x + 1/x + 0*y, x, y)"), {})) == {"x"}


def test_a_root_that_is_written_out_many_times_is_found_once():
    definitions = {"r": defined_tree("solve(sum(1/(1 + x*k^2), k, 1, oo) = 100, x)", {})}
    many = parse_tree(" + ".join(f"sum(r/(r + k^{power}), k, 1, oo)" for power in range(2, 9)), None, definitions)
    assert estimate(many, {}, work=1.5e5).value > 0


def test_substitution_does_not_capture():
    tree = substituted(parse_tree("sum(a*k, k, 1, 3)"), {"a": variable("k")})
    assert estimate(tree, {"k": 10}).value == 60


def test_sympy_gets_derivatives_and_expectations_worked_out():
    assert parse_formula("diff(x^3, x, 2)") == parse_formula("6*x")
    assert parse_formula("expect(u*a, u ~ uniform(0, 2))").doit() == parse_formula("a")
