from fractions import Fraction

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from slopecheck.theory import TheoryError, derive
from slopecheck.theory.general.asymptotics.methods import minima, regions
from slopecheck.theory.general.asymptotics.parameters.rational import factored, normal
from slopecheck.theory.general.asymptotics.regimes import confirmation
from slopecheck.theory.general.asymptotics.regimes.problem import read_problem

a, b, n = sympy.symbols("a b n")


def same(found, expected):
    values = {
        symbol: sympy.Rational(13 + 4 * index, 11) for index, symbol in enumerate(sorted(found.free_symbols, key=str))
    }
    return abs((found / sympy.sympify(expected)).xreplace(values).evalf(20) - 1) < 1e-10


def table(laws):
    return {str(regime.when): regime.leading for regime in laws.regimes}


@pytest.mark.parametrize(
    ("formula", "limit", "assume", "expected"),
    [
        ("sum(1/k, k, 1, n) - log(n) - EulerGamma", "n -> oo", [], "1/(2*n)"),
        ("binomial(2*n, n)", "n -> oo", [], "4**n/sqrt(pi*n)"),
        ("sum(factorial(k), k, 0, n)", "n -> oo", [], "sqrt(2*pi*n)*(n/E)**n"),
        ("sum(1/(exp(k*t) - 1), k, 1, oo)", "t -> 0", [], "log(1/t)/t"),
        ("sum(x^k/sqrt(k), k, 1, oo)", "x -> 1-", [], "sqrt(pi)/sqrt(1 - x)"),
        ("sqrt(x^2 + 1) + x", "x -> -oo", [], "-1/(2*x)"),
        ("sum(1 - (1 - 2^-k)^n, k, 0, oo)", "n -> oo", [], "log(n)/log(2)"),
        ("product(1 - 1/(2*k), k, 1, n)", "n -> oo", [], "1/sqrt(pi*n)"),
        ("sum(log(1 + n*k^-a), k, 1, oo)", "n -> oo", ["a > 1"], "pi/sin(pi/a)*n**(1/a)"),
        ("sum(k^-2*(1 - eta/k)^(2*n), k, 1, oo)", "n -> oo", ["0 < eta < 2"], "1/(2*eta*n)"),
        ("sum(k^-2*abs(1 - 3/(2*k))^n, k, 1, oo)", "n -> oo", [], "2/(3*n)"),
        ("integral(x*(1 - 7*x/4)^n, x, 0, 1)", "n -> oo", [], "16/(49*n**2)"),
        ("integral(integral(y*exp(-n*x*y), x, 0, 1), y, 0, 1)", "n -> oo", [], "1/n"),
        ("expect(max(0, x - n), x ~ normal(0, 1))", "n -> oo", [], "exp(-n**2/2)/(sqrt(2*pi)*n**2)"),
        ("minimum((1 - m*x)^n + s*x, x, x <= 1/m)", "n -> oo", ["m > 0", "s > 0"], "s*log(n)/(m*n)"),
        ("integral(exp(-1/x - n*x), x, 0, oo)", "n -> oo", [], "sqrt(pi)*n**(-3/4)*exp(-2*sqrt(n))"),
        ("integral(x^n*exp(-x), x, 0, oo)", "n -> oo", [], "sqrt(2*pi*n)*(n/E)**n"),
        ("minimum(exp(-M^g) + M/n, M)", "n -> oo", ["g > 0"], "log(n)**(1/g)/n"),
        ("minimum(exp(-N) + exp(-D), N, D, N*D = n)", "n -> oo", [], "2*exp(-sqrt(n))"),
        ("minimum(M^(-1/2) + M/n + exp(-n/M^2), M)", "n -> oo", [], "(log(n)/(4*n))**(1/4)"),
        ("minimum(M^-2 + M/n + exp(-n/M^2), M)", "n -> oo", [], "3*(2*n)**(-2/3)"),
        (
            "sum(k^-b*uppergamma(s, t/k), k, 1, oo)",
            "t -> oo",
            ["b > 1", "s > 0"],
            "gamma(s + b - 1)/(b - 1)*t**(1 - b)",
        ),
        ("sum(k^-2*exp(-t/(k*log(k + 1))), k, 1, oo)", "t -> oo", [], "log(t)/t"),
        ("sum(exp(-k - t/k), k, 1, oo)", "t -> oo", [], "sqrt(pi)*t**(1/4)*exp(-2*sqrt(t))"),
        ("expect(1/(1 + k), k ~ poisson(m))", "m -> oo", [], "1/m"),
        ("integral(exp(-n*(x - 1)^2)*x^a, x, 0, oo)", "n -> oo", ["a > 0"], "sqrt(pi/n)"),
        ("sum(1/(2*k)*product((1 - 1/(2*j))^2, j, k + 1, n), k, 1, n)", "n -> oo", [], "1/2"),
        ("solve(x*log(1 + x) = n, x)", "n -> oo", [], "n/log(n)"),
        ("solve(exp(-x) = x/n, x)", "n -> oo", [], "log(n)"),
        ("solve(sum(1 - (1 - k^-2)^D, k, 1, oo) = n, D)", "n -> oo", [], "n**2/pi"),
        ("minimum(exp(-g*k) + k/n, k)", "n -> oo", ["g > 0"], "log(n)/(g*n)"),
        ("((n + 1)^0.3337 - n^0.3337)^1.5", "n -> oo", [], "(3337/10000*n**(-6663/10000))**(3/2)"),
        ("sum(1/(k*max(k^2, n)), k, 1, floor(sqrt(n)))", "n -> oo", [], "log(n)/(2*n)"),
        ("sum(log(k)^4/k^2*exp(-n*log(k)^4/k^2), k, 2, oo)", "n -> oo", [], "sqrt(pi/n)*log(n)**2/8"),
        ("1/(x + sin(1/x)) + e^-x", "x -> oo", [], "1/x"),
    ],
)
def test_the_classical_methods(formula, limit, assume, expected):
    laws = derive(formula, limit, assume=assume)
    assert not laws.undecided
    (regime,) = laws.regimes
    assert same(regime.leading, expected)
    assert regime.steps[-1].name == "The law"


def test_the_domain_is_split_only_where_the_leading_term_changes():
    laws = derive("sum(k^-b/((1 + n/k)*(1 + n^2/k)), k, 1, oo)", "n -> oo", assume="b > 1")
    exponents = {str(regime.when): (regime.exponent, regime.log_power) for regime in laws.regimes}
    assert exponents == {
        "b < 2": (-2 * (b - 1), 0),
        "(b > 2) & (b < 3)": (-b, 0),
        "b > 3": (-3, 0),
        "Eq(b, 2)": (-2, 1),
        "Eq(b, 3)": (-3, 1),
    }
    assert {str(other.when) for other in laws.neighbours(laws.at({"b": 1.5}))} == {"Eq(b, 2)", "(b > 2) & (b < 3)"}
    assert laws.at({"b": 0.5}) is None


def test_a_coefficient_that_vanishes_has_a_border_of_its_own():
    assert table(derive("(a - 1)/n + 1/n^2", "n -> oo")) == {"Ne(a, 1)": (a - 1) / n, "Eq(a, 1)": n**-2}


@pytest.mark.parametrize(
    ("exponent", "inside", "outside"), [("a^2 + b^2", (0.6, 0.7), (0.6, 0.9)), ("2^a*b/3", (1, 1.4), (2, 0.8))]
)
def test_borders_may_be_curved(exponent, inside, outside):
    laws = derive(f"n^(-({exponent})) + 1/n", "n -> oo", assume=["a > 0", "b > 0"])
    assert len(laws.regimes) == 3
    assert laws.at(dict(zip("ab", outside, strict=True))).leading == 1 / n
    assert laws.at(dict(zip("ab", inside, strict=True))).leading.has(a)


def test_a_prefactor_that_would_be_zero_over_zero_has_its_limit_there():
    laws = derive("sum(k^-b*(1 - exp(-n/k))^2, k, 1, oo)", "n -> oo", assume="-1 < b < 1")
    (regime,) = laws.regimes
    assert regime.prefactor.subs(b, 0) == 2 * sympy.log(2)


def test_further_terms():
    (regime,) = derive("sum(1/k, k, 1, n)", "n -> oo", terms=4).regimes
    assert regime.terms == (sympy.log(n), sympy.EulerGamma, 1 / (2 * n), -1 / (12 * n**2))
    formula = "sum(sum((j*k)^-2*exp(-n/(j*k)), j, 1, oo), k, 1, oo)"
    assert derive(formula, "n -> oo", terms=2).regimes[0].terms == (sympy.log(n) / n, 3 * sympy.EulerGamma / n)


def test_a_floor_comes_with_the_term_after_it_and_each_variable_with_its_law():
    (regime,) = derive("minimum(2 + 1/N + 4/D, N, D, N*D = n)", "n -> oo").regimes
    assert regime.terms == (2, 4 / sympy.sqrt(n))
    assert regime.argmin == {"N": sympy.sqrt(n) / 2, "D": 2 * sympy.sqrt(n)}


@settings(max_examples=4)
@given(st.lists(st.fractions(Fraction(1, 2), 3, max_denominator=4), min_size=3, max_size=3))
def test_the_linear_programme_agrees_with_the_walk_through_the_scales(powers):
    formula, values = "minimum(N^-a + 3*D^-b + N^c/D/n, N, D, N*D = n)", dict(zip("abc", powers, strict=True))
    fast = derive(formula, "n -> oo", values=values).regimes[0].leading
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(minima, "balanced", lambda *arguments: None)
        assert same(derive(formula, "n -> oo", values=values).regimes[0].leading, fast)


@given(st.lists(st.integers(-3, 3), min_size=5, max_size=5))
def test_rational_functions_agree_with_sympy(c):
    expression = (c[0] * a + c[1]) / (a + b + c[2]) - c[3] * b / (a - 7) + c[4] * (a - 7) ** -2
    assert sympy.cancel(normal(expression) - expression) == 0
    assert sympy.cancel(factored(expression) - expression) == 0


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("n*sum(1/sqrt(k), k, 1, oo)", "the sum diverges"),
        ("sin(n)/n", "keeps changing sign"),
        ("sum(sin(n*k)/k^2, k, 1, oo)", "oscillates"),
        ("solve(x^2 + n = 0, x)", "no positive root"),
        ("solve(x + 1/x = n, x)", "several positive roots"),
        ("minimum(n/x, x)", "no minimum"),
        ("log(1 - n)", "not positive"),
    ],
)
def test_what_has_no_law_is_undecided_with_its_reason(formula, reason):
    laws = derive(formula, "n -> oo")
    assert not laws.regimes
    assert reason in laws.undecided[0].reason


def test_a_part_of_the_domain_can_be_undecided_and_set_parameters_get_an_estimate():
    laws = derive("sum(1/(1 + k^a/n), k, 1, oo)", "n -> oo", assume="a > 0")
    assert [(str(part.when), part.estimate) for part in laws.undecided] == [("a <= 1", None)]
    (part,) = derive("(2 + besselj(0, n))/n^a", "n -> oo", values={"a": 1.5}).undecided
    assert part.estimate.startswith("a numerical estimate, not a law: the exponent is about -1.5")


def test_a_wrong_logarithm_is_never_returned(monkeypatch):
    honest = regions.log
    monkeypatch.setattr(regions, "log", lambda run, ratio: honest(run, ratio).scaled(sympy.Rational(101, 100)))
    laws = derive("sum(k^-a, k, 1, n)", "n -> oo", assume="a > 0")
    assert [(str(part.when), "fails its numerical check" in part.reason) for part in laws.undecided] == [
        ("Eq(a, 1)", True)
    ]


def test_work_is_limited():
    laws = derive("sum(k^-a, k, 1, n)", "n -> oo", seconds=1e-9)
    assert not laws.regimes
    assert "limit on work" in laws.undecided[0].reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"limit": "m -> oo"}, "does not hold m"),
        ({"limit": "n"}, "not a limit"),
        ({"assume": ["a > 1", "a < 0"]}, "no values of the parameters"),
        ({"assume": "a > 1", "values": {"a": 0.5}}, "no values of the parameters"),
        ({"assume": "n > a"}, "tends to a limit"),
        ({"values": {"aa": 1}}, "did you mean 'a'"),
        ({"define": "p"}, "defines no name"),
        ({"define": ["a = b", "b = a"]}, "in terms of itself"),
        ({"define": "a = 1", "along": "a = n"}, "defined twice"),
        ({"terms": 0}, "ask for 1 to"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    with pytest.raises(TheoryError, match=message):
        derive("n^-a", **{"limit": "n -> oo"} | options)


@pytest.mark.parametrize(
    ("value", "terms"),
    [("1.001*(1/n + 1/n^2)", None), ("n^0.001*(1/n + 1/n^2)", None), ("1/n + 1.1/n^2", 1), ("1/n + n^-2.5", 1)],
)
def test_the_check_rejects_a_wrong_prefactor_exponent_or_correction(monkeypatch, value, terms):
    assert len(derive("1/n + 1/n^2", "n -> oo", terms=2).regimes[0].terms) == 2
    other = confirmation.formula_measure(read_problem(value, "n -> oo"))
    monkeypatch.setattr(confirmation, "formula_measure", lambda problem: other)
    laws = derive("1/n + 1/n^2", "n -> oo", terms=2)
    assert [len(regime.terms) for regime in laws.regimes] == ([terms] if terms else [])


def test_a_formula_that_ends_at_zero_has_that_law():
    assert table(derive("max(0, n^a - n)", "n -> oo", assume="a > 0")) == {"a <= 1": 0, "a > 1": n**a}


def test_an_exponentially_small_value_is_not_taken_for_zero(monkeypatch):
    monkeypatch.setattr(regions.Summand, "between", lambda *arguments: regions.Expansion())
    laws = derive("integral(exp(-x^2), x, n, oo)", "n -> oo")
    assert (laws.regimes, bool(laws.undecided[0].reason)) == ((), True)


def test_a_formula_with_a_value_is_never_said_to_diverge(monkeypatch):
    monkeypatch.setattr(regions, "converges", lambda *arguments: False)
    (part,) = derive("sum(1/(n + k^2), k, 1, oo)", "n -> oo").undecided
    assert "has a value" in part.reason


def test_a_constant_is_evaluated_where_its_integrand_cancels():
    (regime,) = derive("sum((1 - tanh(n/k))/k^2, k, 1, oo)", "n -> oo").regimes
    assert float(regime.prefactor) == pytest.approx(float(sympy.log(2)), rel=1e-6)


def test_a_minimum_that_changes_valley_only_at_a_huge_size_is_still_placed():
    (regime,) = derive("minimum(3/(2*N^0.035) + 7/(5*D^0.025), N, D, N*D*min(N, D) = n)", "n -> oo").regimes
    assert regime.argmin.keys() == {"N", "D"}
