"""LaTeX formulas, against the same formulas in the grammar of claim files."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.calculus import worked_out
from slopecheck.theory.general.formulas.latex.reading import Ambiguous, read_latex
from slopecheck.theory.general.formulas.parser import parse_tree
from slopecheck.theory.general.formulas.symbolic import to_sympy
from slopecheck.theory.general.formulas.typeset import latex_of

MEANINGS = {
    r"\left(1 - \frac{1}{n}\right)^{n}": "(1-1/n)^n",
    r"\frac12 \sigma^2": "sigma^2/2",
    r"\tfrac{1}{2}\log(2\pi n)": "log(2*pi*n)/2",
    r"\int_0^\infty x^{s-1} e^{-x} \,\mathrm{d}x": "integral(x^(s-1)*exp(-x), x, 0, oo)",
    r"\int_0^1 x^{\alpha} (1-x)^{D} \, dx": "integral(x^alpha*(1-x)^D, x, 0, 1)",
    r"\int_1^\infty dk \, k^{-\alpha}": "integral(k^-alpha, k, 1, oo)",
    r"\int_1^N \frac{dk}{k}": "integral(1/k, k, 1, N)",
    r"e^{-x}": "exp(-x)",
    r"\mathrm{e}^{-\beta E}": "exp(-beta*E)",
    r"\sum_{k>N} k^{-\alpha}": "sum(k^-alpha, k, N+1, oo)",
    r"\sum_{k \geq 1} \frac{1}{k^2}": "sum(1/k^2, k, 1, oo)",
    r"\sum_{j=1}^{\infty} j^{-s} \left(1 - j^{-b}\right)^D": "sum(j^-s*(1-j^-b)^D, j, 1, oo)",
    r"\sum_{i=1}^n \frac{1}{i} - \log n": "sum(1/i, i, 1, n) - log(n)",
    r"\prod_{t=1}^{T} \left(1 - \frac{\eta}{t}\right)": "product(1-eta/t, t, 1, T)",
    r"\frac{\alpha_1 + \alpha_2 + 1}{\alpha_1 + 1}": "(alpha_1+alpha_2+1)/(alpha_1+1)",
    r"N^{-\alpha_N} + D^{-\alpha_D}": "N^-alpha_N + D^-alpha_D",
    r"\Gamma\left(1 - \frac{1}{b}\right) D^{1/b}": "gamma(1-1/b)*D^(1/b)",
    r"\frac{\Gamma(\beta)}{1+\alpha} n^{-\beta}": "gamma(beta)/(1+alpha)*n^-beta",
    r"\frac{1}{\zeta(\alpha+1)}": "1/zeta(alpha+1)",
    r"\frac{\log^2 n}{n}": "log(n)^2/n",
    r"\log \log n": "log(log(n))",
    r"\sqrt{2 \log n / n}": "sqrt(2*log(n)/n)",
    r"\log(1/\delta) \sqrt{n}": "log(1/delta)*sqrt(n)",
    r"2\,\eta\,\lambda": "2*eta*lambda",
    r"\eta(1-\eta\lambda)^{2t}": "eta*(1-eta*lambda)^(2*t)",
    r"\frac{n(n+1)}{2}": "n*(n+1)/2",
    r"\exp\!\big(-\tfrac{x^2}{2\sigma^2}\big)": "exp(-x^2/(2*sigma^2))",
    r"\exp\left\{-2 n \epsilon^2\right\}": "exp(-2*n*epsilon^2)",
    r"\frac{\pi/s}{\sin(\pi/s)}": "pi/s/sin(pi/s)",
    r"\binom{n}{k} p^k (1-p)^{n-k}": "binomial(n,k)*p^k*(1-p)^(n-k)",
    r"\min\{N, D\}^{-a}": "min(N,D)^-a",
    r"\frac{\gamma}{1-\gamma} \sigma^2": "gamma/(1-gamma)*sigma^2",
    r"\frac{d}{n - d - 1}": "d/(n-d-1)",
    r"\lambda_{\max} \hat{\sigma}^2": "lambda_max*sigma_hat^2",
    r"\operatorname{erf}\left(\frac{x}{\sqrt{2}}\right)": "erf(x/sqrt(2))",
    r"\frac{A}{N^\alpha} + \frac{B}{D^\beta} + E \,.": "A/N^alpha + B/D^beta + E",
    r"\left[\frac{x^3}{3}\right]_a^b": "b^3/3 - a^3/3",
    r"\frac{x^2}{2}\Big|_{x=1}^{t}": "t^2/2 - 1/2",
    r"\int_0^1 1 - x \, dx": "integral(1 - x, x, 0, 1)",
    r"\int_0^1\int_0^x x y \,dy\,dx": "integral(integral(x*y, y, 0, x), x, 0, 1)",
    r"\sum_{1 \le k < n} k": "sum(k, k, 1, n - 1)",
    r"\frac{\partial^2}{\partial x^2} x^3": "6*x",
    r"x^23": "3*x^2",
    r"\sqrt[3]{x}\sqrt2": "x^(1/3)*sqrt(2)",
    r"\sin 2x \cos x": "sin(2*x)*cos(x)",
    r"\tan^{-1} x + \log_2 n + \lg n": "atan(x) + 2*log(n, 2)",
    r"|x - |y|| + \lfloor n/2 \rfloor": "abs(x - abs(y)) + floor(n/2)",
    r"\frac{(2n)!}{n!^2}": "factorial(2*n)/factorial(n)^2",
    r"{n \choose k}": "binomial(n, k)",
    r"{a + 1 \over b}": "(a + 1)/b",
    r"a/b \cdot c": "a*c/b",
    r"\mathbb{E}_{z \sim \mathcal{N}(0, v)}[z^2]": "expect(z^2, z ~ normal(0, sqrt(v)))",
}


def value(tree):
    return to_sympy(worked_out(tree), {})


@pytest.mark.parametrize("latex", MEANINGS)
def test_a_formula_is_read_as_it_is_meant(latex):
    assert value(read_latex(latex)) == value(parse_tree(MEANINGS[latex]))


def test_orders_are_remainders():
    assert latex_of(read_latex(r"\mathcal{O}\left(n^{-1/2}\right)")) == r"O\left(n^{-\frac{1}{2}}\right)"
    assert latex_of(read_latex(r"\frac{1}{n} + O(n^{-2})")) == r"\frac{1}{n} + O\left(n^{-2}\right)"


@pytest.mark.parametrize(
    ("latex", "first", "second"),
    [
        ("a/bc", r"\frac{a}{b \, c}", r"\frac{a}{b} \cdot c"),
        ("a(b+c)", r"a \, \left(b + c\right)", "a(b + c)"),
        (r"\log(x)^2", r"\left(x\right)\right)^{2}", r"\left(x^{2}\right)"),
        (r"\log n/\delta", r"\left(\frac{n}{\delta}\right)", r"\left(n\right)}{\delta}"),
        (r"\log a b", r"\left(a \, b\right)", r"\left(a\right) \, b"),
        (r"3\frac12", r"\frac{3}{2}", r"3 + \frac{1}{2}"),
        (r"\sum_{k=1}^n k + k^2", "k + k^{2}", r"\left(k + k^{2}\right)"),
        (r"\prod_{k=1}^n k \, c", r"k \, c", r"k\right) \, c"),
        ("x^T y", "a transpose", "the power T"),
    ],
)
def test_an_ambiguous_formula_is_refused_with_both_readings(latex, first, second):
    with pytest.raises(Ambiguous) as caught:
        read_latex(latex)
    one, other = str(caught.value).split(" or ")
    assert first in one and second in other


@pytest.mark.parametrize(
    "latex",
    [
        *(r"\mathbb{E}\left[x^2\right]", "f(x)", r"1 + 2 + \dots + n", r"\sum_i x_i", r"\int x dx", r"\mathbf{x}^2"),
        *("(a", "a)", "[0, 1)", "n!!", r"a \pm b", "", "x^", r"\frac{1}", "2{a+b}", r"\input{x}", r"\log"),
        *("(" * 500 + "x" + ")" * 500, "x^{" * 500 + "x" + "}" * 500, "x+" * 5000 + "x", r"\log" * 900 + " x"),
    ],
    ids=lambda latex: latex[:24],
)
def test_what_has_no_sure_meaning_is_refused(latex):
    with pytest.raises(TheoryError):
        read_latex(latex)


WORDS = r"x n d e 2 . + - / ^ _ ( ) { } [ ] | ! ' , = \frac \sum \int \log \sqrt \hat \text \cdot \mathbb \sim \| \over"


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=12))
def test_any_words_give_a_tree_or_a_refusal(words):
    try:
        assert latex_of(read_latex(" ".join(words)))
    except TheoryError as error:
        assert str(error)
