"""`slopecheck verify paper.tex`: what is read, what is judged, and above all what is never refuted."""

import json
import re
from pathlib import Path

import pytest

from slopecheck.verify import load_claims, run_claims
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.exit_status import exit_status
from slopecheck.verify.running.runner import Runner

EXAMPLE = Path(__file__).parents[3] / "examples" / "appendix.tex"


@pytest.fixture
def check(tmp_path):
    def checked(text, **files):
        for name, content in (files | {"paper": text}).items():
            (tmp_path / f"{name}.tex").write_text(content)
        with Runner(1) as runner:
            return run_claims(load_claims(tmp_path / "paper.tex"), runner=runner)

    return checked


def verdicts(results):
    return [(claim.line, claim.status) for claim in results.claims]


def display(formula, comment=""):
    return f"% slopecheck: {comment}\n" * bool(comment) + rf"\[ {formula} \]"


@pytest.mark.parametrize(
    ("right", "wrong", "comment"),
    [
        (r"\sum_{k=1}^n k = \frac{n(n+1)}{2}", ("n+1", "n-1"), ""),
        (r"(a+b)^2 = a^2 + 2ab + b^2", ("2ab", "ab"), ""),
        (r"\int_0^\infty e^{-ax} dx = \frac{1}{a}", ("{1}", "{2}"), ""),
        (r"\int_0^1 x^2 dx = \left[\frac{x^3}{3}\right]_0^1", ("{3}", "{2}"), ""),
        (r"\frac{d}{dx} x^3 = 3x^2", ("3x", "2x"), ""),
        (r"\lim_{n\to\infty} (1 + 1/n)^n = e", ("= e", "= e^2"), ""),
        (r"\sum_{i=1}^n (x_i - 1) = \sum_{i=1}^n x_i - n", ("- n", "+ n"), ""),
        (r"1 + x \le e^x", (r"\le", r"\ge"), ""),
        (r"x(1-x) \le \frac14", ("14", "15"), "assume 0 < x < 1"),
        (r"\frac{n^2+1}{n} \sim n", (r"\sim n", r"\sim 2n"), "as n -> oo"),
        (r"\frac{3}{n^a + 1} \propto n^{-a}", ("-a", "-2a"), "assume a > 0; as n -> oo"),
        (r"\log n \ll \sqrt{n}", (r"\ll", r"\gg"), "as n -> oo"),
        (r"n + \log n \lesssim n", (r"n + \log", r"n \log"), "as n -> oo"),
        (r"\sqrt{1+x} = 1 + x/2 + O(x^2) \quad (x \to 0)", ("x/2", "x/3"), ""),
        (r"\sum_{k=1}^n p_k = n(n+1)", ("n+1", "n+2"), "define p_k = 2*k"),
        (r"g(n) = 2n^2", ("2n", "3n"), "define f(x) = x^2; define g(x) = 2*f(x)"),
        (r"\sqrt{\varepsilon^2} = \varepsilon", ("= ", "= -"), "assume epsilon > 0; require"),
        (r"\binom{n}{k} = \binom{n-1}{k} + \binom{n-1}{k-1}", ("} + ", "} - "), ""),
        (r"\frac{22}{7} = 3.143", ("3.143", "3.43"), ""),
        (r"\sum_{k=1}^K 2k = K(K+1)", ("K+1", "K-1"), ""),
        (r"\int_0^\infty e^{-x} dx = 1", ("-x", "x"), ""),
        (r"\lim_{x \to 0^-} |x|/x = -1", ("= -1", "= 1"), ""),
        (r"\lfloor \lfloor n/2 \rfloor/2 \rfloor + n = \lfloor n/4 + n \rfloor", ("/4", "/5"), ""),
        (r"\binom{n}{k} = \frac{n}{k} \binom{n-1}{k-1}", ("{k-1}", "{n+k}"), "require; assume n, k integer"),
        (r"\int_0^\pi x \sin nx\,dx = \frac{\pi (-1)^{n+1}}{n}", ("n+1", "n"), ""),
        (r"\sum_{n=1}^\infty \frac1{n(n+1)} = 1", ("n(n+1)", "n+1"), ""),
        (r"\sin(\pi - x) = \sin x", ("= ", "= -"), ""),
        (r"\frac{21}{6} = 3.5", ("3.5", "3.6"), ""),
        (r"\min_{x>0} (x + 4/x) = 4", ("= 4", "= 2"), ""),
        (r"1/N + 1/D \sim 1/N", ("sim 1/N", "sim 1/D"), "as D -> oo, then N -> oo"),
        (r"\frac{N+1}{D} \sim \frac{N}{D} \quad (N, D \to \infty)", ("{N}", "{2N}"), ""),
    ],
)
def test_a_true_link_is_supported_and_a_slip_in_it_is_refuted(check, right, wrong, comment):
    assert [claim.status for claim in check(display(right, comment)).claims] == ["supported"]
    assert [claim.status for claim in check(display(right.replace(*wrong), comment)).claims] == ["refuted"]


@pytest.mark.parametrize(
    "text",
    [
        *map(display, ["x^2 + y^2 = 1", "x^2 = x + 1", "ab = a + b", "2x = 3x", "e^x = 1 + x", "x = x + 1", "ND = C"]),
        *map(display, [r"x^2 + x + 1 = 2x", r"\tanh x = x", r"\eta \lambda \le 2", r"n^2 \le 2^n", "0 = 1"]),
        *map(display, [r"y = (a + ib)(a - ib) = a^2 + b^2", r"y = x^T y = y^T x", r"\pi(1 - \pi) = 0.25"]),
        *map(display, [r"2^5 = 2 \pmod 5", r"\frac12 = 0,5", r"2 \cdot 50 = 1 \text{ m}", r"\log 8 = 3"]),
        *map(display, [r"\sum_{i=1}^n 2i - 1 = n^2", r"\sum_{k=0}^\infty x^k = \frac1{1-x}", r"n! \approx n^n"]),
        *map(display, [r"\frac{\partial J}{\partial w} = 2", r"\lfloor n/4 \rfloor + n = 5n/4", r"T(n) = 2T(n/2) + n"]),
        display(r"y = \sum_{i=1}^n (x_i - \bar x)^2 = \sum_{i=1}^n x_i^2 - n \bar x^2"),
        display(r"y = \sum_{k=1}^n a_k b_k = \sum_{k=2}^n a_k b_k"),
        *map(display, [r"\sqrt{x^2} = -x", r"x^3 + x \le x^2 - x^4"]),
        *map(display, [r"srs^{-1} = r^{-1}", r"ab = -ba", r"d(x^2) = 2x\,dx", r"(1 + \sqrt{-5})(1 - \sqrt{-5}) = 6"]),
        *map(display, [r"(1\,2)(2\,3) = (1\,2\,3)", r"\left(\frac{2}{7}\right) = 1", r"[n/2] + [(n+1)/2] = n"]),
        *map(display, [r"\frac{d}{dx}(xy) = xy", r"\frac{100}{3} = 33", r"y = (x^0)^2 - (x^1)^2 = 1 + x^2"]),
        r"In a ring of characteristic 2, \begin{align} y &= (a+b)^2 \\ &= a^2 + b^2 \end{align}",
        display(r"y \ge 0 = \sum_{i=\lfloor m/2 \rfloor + 1}^{\lceil n/2 \rceil} \frac1i"),
        r"\begin{align} y &= (x - m)^2 + \text{const} \\ &= x^2 - 2xm + \text{const} \end{align}",
        r"\begin{align} y &\le C(n + 1) + C n \\ &\le C n \end{align}",
        display(r"\phi = \frac{a}{b} = \frac{a+b}{a}"),
        display(r"N^{-a} = D^{-b}", "assume a > 0, b > 0, N > 1, D > 1"),
        display(r"a^2 = a + 1", "assume a > 1"),
        display(r"\eta n \sim 1", "assume eta > 0; as n -> oo"),
        display(r"\sum_{k \ge 1} \frac{1}{1 + \kappa k^2} \sim n", "assume kappa > 0; as n -> oo"),
        r"\begin{align} y &= \phi^2 \\ &= \phi + 1 \end{align}",
        r"As $p + q = 1$, \begin{align} y &= p^2 + pq + q \\ &= p + q^2 + pq \end{align}",
        r"For $x \in \{0, 1\}$, \begin{align} y &= x^2 + 2x \\ &= 3x \end{align}",
        r"\begin{align} y &= (a+b)^2 \\ &= a^2 + b^2 \\ & \quad 2ab \end{align}",
        r"\begin{align} y &= (a+b)^2 \\ &= a^2 + b^2 \end{align} \begin{align} & + 2ab \end{align}",
        r"\begin{align} y &= x^2 + x && \text{if } x > 0 \\ &= x^2 - x && \text{otherwise} \end{align}",
        r"Then \[ (n+1)^2 = n^2 + 2n, \] a contradiction.",
        r"\[ p = k^{-2} \] Now we take \[ p = k^{-3} \]",
        r"\[ f(n) = n^2 + 1 \] \[ f(0) = 0 \]",
        r"\[ \alpha_N = N/2 \] \[ y = \alpha_D + D = 3D \]",
        r"Let $n = 1$. \[ y = n^2 + 1 = 2n \]",
        r"In units with $c = 1$, all is simpler. \begin{align} y &= m c^2 + c \\ &= m c^3 + c \end{align}",
        r"If $p = 1/2$, it is simple. \begin{align} y &= p^2 + p(1 - p) \\ &= 2p^2 \end{align}",
        r"For even $n$, \begin{align} y &= \lceil n/2 \rceil + n \\ &\le n/2 + n \end{align}",
        r"When $x > 0$, it is plain. When $x < 0$, \[ \frac{|x| - 0}{x} = \frac{-x - 0}{x} \]",
        r"\[ \det(\begin{matrix} a \end{matrix}) := a \] \[ y = \det(\begin{matrix} b \end{matrix}) + a = 3a \]",
        r"\[ f(t) = \sum_{n=1}^\infty 2^{-n} t \] Now let \[ f(t) = t/2 \]",
        r"\begin{example} \[ f(x) = x^2 \] \end{example} \begin{example} \[ |f(x) - 0| = |x| \] \end{example}",
        r"\[ f(x) = x^2 \] Let $f$ be additive. \begin{align} y &= f(a + b) \\ &= f(a) + f(b) \end{align}",
        r"\[ y(x) = A e^x + B \] Next, $y = Ax + B$, so \[ 2 = y(0) = A \cdot 0 + B \]",
        r"\[ d(x, y) = \sum_{k=1}^n (x_k - y_k)^2 \] \[ z = d(u + v, w) = 2 \]",
        display(r"L = 1/2") + display(r"L = \lim_{k \to \infty} 2^{1/k}"),
        display(r"1/2 = \lim_{k \to \infty} |a_k|^{1/k}"),
        display(r"\frac{d}{dN} \sum_{k=1}^N \log(N + k) = \sum_{k=1}^N \frac1{N + k}"),
        r"At first $u = v = 0$. Later \[ v = a + n \] \[ u = a + 2n \]",
        r"Dropping the constant, \begin{align} y &= (x + 1)^2 \\ &= x^2 + 2x \end{align}",
        display(r"\int_{-1}^1 \frac{dx}{x} = 0"),
        *map(display, [r"u = \frac{e}{1 - r} = \frac{1}{1 - r}", r"\frac{|3.1429 - \pi|}{\pi} = 0.0004"]),
        *map(display, [r"\sum_{n=0}^\infty 2^n = -1", r"2.9 \cdot 1.1 \cdot 10^8 = 3 \times 10^8"]),
        display(r"\int 2 \sin x \cos x\,dx = \sin^2 x = -\frac12 \cos 2x"),
        r"\[ \bar z = x - y \] Some satisfy \[ z = \bar z. \] All have \[ u = (x + y)(x - y) = z \bar z \]",
        *map(display, [r"\sin 30 = \frac12", r"2 \binom{1}{1} = \binom{2}{2}", r"\frac{d x_i}{d x_i} = 3"]),
        r"In binary, \[ 11 + 1 = 100 \]",
        r"\begin{align} \frac{b^2}{3b} &= \frac{b}{3} \displaybreak[0] \\"
        r"\sin(\arcsin x) &= x & -1 \le x \le 1 \end{align}",
        display(r"N a_1 + \sum_{n=1}^N a_n \le \sum_{n=1}^N a_n a_n / (1 + a_n)"),
        display(r"y = \lim_{x \to 0} \frac{x + x^2}{x} = 1 + 2t"),
        display(r"y = o_P(1/n) + o_P(1/n) = o_P(1/n)"),
        display(r"\int_0^1 \int_0^{\pi} \sin\theta\, r \,d\theta\,dr = 1"),
        display(r"\zeta = e^{2\pi i/k}") + display(r"\prod_{i=0}^{k-1} (2 - \zeta^i) = 2^k - 1"),
        display(r"\sum_{i=1}^3 \gamma_i^2 = \gamma"),
        *map(display, [r"\frac{32}{3} = 10.\overline{6}", r"2 + 2 = 4!", r"0 < \left< v, v \right> - v^2 < 2 < v > v"]),
        display(r"V = \int_0^1 x\,dx") + display(r"V = \int_0^2 x^2 dx"),
        display(r"V = \int_0^1 x\,dx = \frac12") + display(r"V = \frac73"),
        display(r"A = 1/9") + display(r"B = 2/9") + display(r"19 = A + B"),
        r"\begin{align} y &= -I \\ &= I \end{align}",
        r"\begin{align} y &= \alpha^3 + \alpha \\ &= 2\alpha + 1 \end{align}",
        r"\begin{align} y &= I - 2P + P^2 \\ &= I - P \end{align}",
        r"Where $c$ is negative, \begin{align} y &= \sum_{k=1}^n k^c \\ &\ge \sum_{k=1}^n n^c \end{align}",
        r"\[ x = \mu + \xi \] \begin{align} \log p(x | m) &= (x - m)^2 + \text{const} \\"
        r"&= x^2 - 2xm + m^3 + \text{const} \end{align}",
        r"\begin{align} y &= I_1 + I_2 + I_3 \\ &= 2 I_1 + I_3 \end{align}",
        r"Dropping a factor, \begin{align} y &= 2x(x + 1) \\ &= x^2 + x \end{align}",
        r"Approximately, \begin{align} y &= x \frac{N + 2}{N + 1} N \\ &= N x \end{align}",
        display(r"\frac{N+1}{D+1} \sim \frac{N}{D}, \qquad N, D \to \infty"),
        display(r"1/N + 1/D \sim 1/N \quad (N \to \infty, D \to \infty)"),
    ],
)
def test_it_never_accuses_on_a_guess(check, text):
    results = check(text)
    assert results.claims or results.skipped
    assert exit_status(results.claims) == 0
    assert not any("a fault of" in claim.reason for claim in results.claims)


@pytest.mark.parametrize(
    "text",
    [
        r"For $n = 0$ it is plain, so let $n \ge 1$. \begin{align} y &= n(n + 1) \\ &= n^2 + 2n \end{align}",
        r"Take $d > 0$. \begin{align} y &= d a + d (1 - a) \\ &= 2 d a^2 / a^2 \end{align}",
        r"\begin{align} y &= \lfloor x \rfloor + n \\ &\ge \lceil x \rceil + n \end{align}",
        r"\begin{align} y &= 2 - 1/n \\ &> 2 \end{align}",
        r"\begin{align} \log p(x | m) &= (x - m)^2 + \text{const} \\ &= x^2 - 3xm + m^2 + \text{const} \end{align}",
        r"\begin{align} \int 2(x + a)\,dx &= (x + a)^2 + C \\ &= x^2 + 3ax + a^2 + C \end{align}",
        r"\begin{align} y &= 2 C \sqrt{n} / n \\ &= 3 C / \sqrt{n} \end{align}",
        r"\begin{align} y &= \sum_{k=1}^n k^c \\ &\ge \sum_{k=1}^n n^c \end{align}",
        r"\begin{align} y &\le cn^2 - 2bn + n \\ &\ge cn^2 - bn \end{align}",
        r"With the approximation above, \begin{align} y &= x(x + 1)^2 \\ &= x^3 + 3x^2 + x \end{align}",
        r"\begin{align} y &= n(n + 1) \\ &= n^2 + 2n \end{align} This is a contradiction.",
        r"\begin{align} y &= 1 - z - z^2 \\ &= (1 - \phi z)(1 + \hat\phi z) \end{align}",
        r"If $s = x$, it is plain. \begin{align} y &= (s - x)(1 + x) \\ &= (s - x) - x(s - x) \end{align}",
        r"\begin{align} y &= \lceil \lceil n/2^h \rceil / 2 \rceil \\ &= \lceil n/2^{h-1} \rceil \end{align}",
        r"Later we put $n = 1$. \begin{align} y &= n(n + 1) \\ &= n^3 + n \end{align}",
        r"\begin{align} y &= a_1 (a_2 + a_1) \\ &= a_1 a_2 + a_1 a_2 \end{align}",
        r"\begin{align} y &= a_1 (a_2 + 1) \\ &= a_1 a_3 + a_1 \end{align}",
        r"\[ f(x) = e^{x/2} / x \] \[ f(2) = \frac{1}{3} e^{2/2} \]",
        r"\[ S = \sum_{k=1}^\infty 2^{-k} k \] Hence \[ S = 7 \]",
        r"\begin{align} y &= 2(x^1 + a) \\ &= 2x^1 + 3a \\ &= a + a + 2x^1 \end{align}",
        r"\begin{problem} \[ S = a^2 \] \end{problem} \begin{solution} \[ y = S + 2S = 2a^2 \] \end{solution}",
    ],
)
def test_an_excuse_that_the_paper_rules_out_saves_no_error(check, text):
    assert "refuted" in [claim.status for claim in check(text).claims]


def test_an_excused_link_that_looks_like_a_slip_is_shown(check):
    results = check(r"\[ F(x) = 1 - e^{-x} \] Hence \[ F(x) = 1 - e^{x} \] \[ x^2 = x + 1 \]")
    (claim,) = results.claims
    assert (claim.status, exit_status(results.claims)) == ("inconclusive", 0)
    assert "may give the symbol a new value. At x = " in claim.reason


def test_a_product_ends_an_integral_whose_differential_comes_first(check):
    formula = r"\prod_{k=1}^2 \int_0^1 dx\, x^k \prod_{k=3}^4 \int_0^1 dx\, x^k = \frac1{120}"
    assert verdicts(check(display(formula))) == [(1, "supported")]


@pytest.mark.parametrize(
    ("formula", "status", "condition"),
    [
        (r"\sum_{k>0} k^{-a} = \zeta(a)", "supported", "if a > 1"),
        (r"\sqrt{x^2} = x", "supported", "if x > 0"),
        (r"n^2 \le 2^n", "inconclusive", "if n >= 4"),
        (r"x^2 \le x", "inconclusive", "x < 1"),
    ],
)
def test_a_link_that_holds_on_part_of_the_domain_gets_its_condition(check, formula, status, condition):
    (claim,) = check(display(formula)).claims
    assert claim.status == status and condition in claim.reason


def test_a_chain_is_cut_at_the_lines_of_its_signs(check):
    results = check(
        r"""\begin{align}
          y &= (a+b)^2 \label{eq:one} \\[2pt]
            &= a^2 + 2ab \nonumber \\
            &\quad + b^2 && \text{(expand $(a+b)^2$)} \\
          \intertext{and so}
            &\overset{(a)}{\ge} 4ab
             = 2 \cdot 2ab .
        \end{align}
        \begin{eqnarray} 2(x+1) &=& 2x + 2 \end{eqnarray}
        \begin{align*} 1+1 &= 2 & 2+2 &= 4 \\ &= 3-1 & &= 2 \cdot 3 \end{align*}
        \begin{equation}\begin{split} 10^3 &= 1{,}000 \\ &= 999 + 1 \end{split}\end{equation}"""
    )
    held = [(line, "supported") for line in (3, 6, 7, 9, 10, 10, 10, 11, 11)]
    assert sorted(verdicts(results)) == sorted([*held, (10, "refuted")])
    assert [(skipped.line, skipped.reason) for skipped in results.skipped] == [(2, "It is a definition.")]


def test_macros_and_files_are_written_out(check):
    results = check(
        r"""\input{macros}
        \be \pw{x} \pw[3]{x} = x^5 \ee
        \al{\abs*{-\half} &= \frac24}
        % \[ 1 + 1 = 3 \]
        \iffalse \[ 1 + 1 = 3 \] \fi \verb|\[ 1 + 1 = 3 \]|
        \begin{comment} \[ 1 + 1 = 3 \] \end{comment}
        \begin{mine} 2 + 2 = 4 \end{mine} 50\% $a$$b$
        \include{part}
        \end{document} \[ 1 + 1 = 3 \]""",
        macros=r"""\newcommand{\pw}[2][2]{#2^{#1}} \def\be{\begin{equation}} \def\ee{\end{equation}}
        \newcommand\al[1]{\begin{align}#1\end{align}} \DeclarePairedDelimiter{\abs}{\lvert}{\rvert}
        \def\half{\frac12} \newenvironment{mine}{\[}{\]}""",
        part="\n$$ 2 + 2 = 5 $$",
    )
    assert verdicts(results) == [(2, "supported"), (3, "supported"), (7, "supported"), (2, "refuted")]
    assert Path(results.claims[-1].file).name == "part.tex"


def test_the_physics_package_is_read(check):
    formulas = [
        r"\int_0^1 \dd{x} \qty(x + 1) = \eval{\frac{x^2}{2} + x}_0^1",
        r"\dv[2]{x} \sin[2](x) = 2\cos(2x)",
        r"\pdv{x^2 y + y}{x}{y} = 2x \pqty{y + 1} - 2xy",
        r"e^x = 1 + x + \order{x^2} \quad (x \to 0)",
    ]
    results = check(r"\usepackage{amsmath, physics}" + "\n".join(map(display, formulas)))
    assert verdicts(results) == [(line, "supported") for line in (1, 2, 3, 4)]


def test_files_outside_the_folder_or_inside_themselves_are_left_out(tmp_path):
    (tmp_path / "outside.tex").write_text(r"\[ 1 + 1 = 3 \]")
    (paper := tmp_path / "paper" / "main.tex").parent.mkdir()
    (paper.parent / "link.tex").symlink_to(tmp_path / "outside.tex")
    paper.write_text(r"\input{../outside} \input{link} \input{main} \input{missing}")
    results = run_claims(load_claims(paper))
    assert not results.claims
    assert ["itself" in skipped.reason for skipped in results.skipped] == [False, False, True, False]


@pytest.mark.parametrize("macro", [r"\def\a{\a}", r"\def\a{\a\a}", r"\def\b#1{\b{#1#1}}\def\a{\b x}"])
def test_a_macro_without_end_costs_only_its_display(check, macro):
    results = check(macro + r"\[ \a = 1 \] \[ 1 + 1 = 2 \]")
    assert verdicts(results) == [(1, "supported")]
    assert "past the limit" in results.skipped[0].reason


def test_definitions_are_carried_forward(check):
    results = check(
        r"""\[ p_k = 2^{-k} \] \[ S(n) = \sum_{k=1}^n p_k \]
        \section{Later}
        \[ S(n) = 1 - p_n \]
        \[ y = S(2) + p_2 = 2 \]"""
    )
    assert verdicts(results)[0] == (3, "supported")
    assert "line 1" in results.claims[0].reason


def test_comments_hold_until_a_section_or_until_said_again(check):
    formula = display(r"x^2 \le x")
    lines = ["% slopecheck: assume 0 < x < 1", formula, "% slopecheck: assume x > 0", formula, r"\section{}", formula]
    assert verdicts(check("\n".join(lines))) == [(2, "supported"), (4, "refuted"), (6, "inconclusive")]


def test_only_a_required_link_must_be_decided(check):
    formula = r"n! \approx \sqrt{2\pi n} (n/e)^n"
    (skipped,) = check(display(formula)).skipped
    assert "% slopecheck: as n -> oo" in skipped.advice
    assert exit_status(check(display(formula, "require")).claims) == 3
    assert exit_status(check(display(formula, "require; as n -> oo")).claims) == 0
    assert verdicts(check(display("1 + 1 = 3", "skip") + "\n" + display("1 + 1 = 2"))) == [(3, "supported")]


@pytest.mark.parametrize(
    ("comment", "message"),
    [("asume a > 0", "did you mean 'assume'"), ("as n", "not a limit"), ("define p", "not a definition")],
)
def test_a_bad_comment_is_named_by_its_line(check, comment, message):
    with pytest.raises(InputError, match=rf"paper\.tex:2: .*{message}"):
        check("\n" + display("1 = 1", comment))


def test_an_empty_file_is_no_paper(check):
    with pytest.raises(InputError, match="is empty"):
        check("")


def test_the_example_has_one_error_and_the_report_shows_it(cli, tmp_path):
    arguments = ["verify", str(EXAMPLE), "--out", str(tmp_path), "--workers", "1", "--store", "none"]
    run = cli(*arguments)
    planted = next(n for n, line in enumerate(EXAMPLE.read_text().splitlines(), 1) if r"\Gamma" in line)
    assert run.code == 1
    assert re.findall(r"(?m)^.*appendix\.tex:(\d+): refuted", run.out) == [str(planted)]
    stored = json.loads((tmp_path / "results.json").read_text())
    assert [claim["status"] for claim in stored["claims"]].count("supported") == len(stored["claims"]) - 1 == 7
    assert all(skipped["file"] and skipped["line"] and skipped["reason"] for skipped in stored["skipped"])
    assert f"appendix.tex:{planted}</code>" in (tmp_path / "report.html").read_text()


def test_a_paper_is_collected_by_pytest(pytester):
    links = ["1 + 1 = 2", "2 + 2 = 5", "x = y", r"n^2 \le 2^n"]
    pytester.makefile(
        ".tex", paper="\n".join([r"\documentclass{article}", "% slopecheck: require", *map(display, links)])
    )
    pytester.makefile(".tex", other=r"\documentclass{article} \[ 1 + 1 = 3 \]")
    run = pytester.runpytest_inprocess()
    run.assert_outcomes(passed=1, failed=1, skipped=2)
    run.stdout.fnmatch_lines(["*paper.tex:4: refuted*"])
