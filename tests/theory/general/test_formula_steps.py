"""Textbook identities and asymptotics, each with wrong versions that must be caught."""

import re
from fractions import Fraction

import pytest
import sympy

from slopecheck.theory.general.arithmetic.evaluation import evaluators
from slopecheck.theory.general.arithmetic.outcomes import Budget, Undefined
from slopecheck.theory.general.arithmetic.substitutions import summed_waves
from slopecheck.theory.general.formulas.conditions import parse_approaches, parse_conditions
from slopecheck.theory.general.formulas.parser import parse_formula, parse_tree
from slopecheck.theory.general.steps import prover
from slopecheck.theory.general.steps.checking import check_step
from slopecheck.theory.general.steps.statement import Span, statement_of
from slopecheck.verify.checks.step import step_finding


def step(text):
    """`left = right; a 0 1; n 1 9 whole; x 0 1 sequence; if a < n` or `left ~ right; n -> oo; a 0 1`."""
    claim, *clauses = (part.strip() for part in text.split(";"))
    spans = []
    for name, *words in (clause.split() for clause in clauses if "->" not in clause and not clause.startswith("if ")):
        ends = [float(end) if "inf" in end else Fraction(end) for end in words[:2]]
        spans.append(Span(name, *ends, whole="whole" in words, sequence="sequence" in words))
    limits = parse_approaches([clause for clause in clauses if "->" in clause], [span.name for span in spans])
    names, sequences = [*(s.name for s in spans), *(x.variable for x in limits)], [s.name for s in spans if s.sequence]
    conditions = [c for clause in clauses if clause.startswith("if ") for c in parse_conditions(clause[3:], names)]
    signs = re.finditer(" (=|~|<|<=|>|>=|O|o|Theta) ", claim)
    sign = next(m for m in signs if claim[: m.start()].count("(") == claim[: m.start()].count(")"))
    sides = claim[: sign.start()], claim[sign.end() :]
    left, right = (parse_tree(side, names, sequences=sequences, remainders=True) for side in sides)
    return statement_of(left, sign[1], right, spans, limits, conditions)


UNSEEN = "sum(j^(-a-1) * (1 - j^(-a-1))^D, j, 1, oo)"

# A true step, and then the changes that each make it false.
STEPS = [
    ("integral(exp(-x^2/2) + exp(-(x-200)^2/2), x, -oo, oo) = 2*sqrt(2*pi)", "= 2*sqrt>= sqrt"),
    ("integral(exp(-x) + exp(a*log(x) - x - loggamma(a+1)), x, 0, oo) = 2; a 1e4 1e5", "= 2>= 1"),
    ("sum(exp(-(j-10000*a)^2/8) + 2^-j, j, 1, oo) = 1 + sqrt(8*pi); a 1 3", "1 + sqrt(8*pi)>1"),
    ("(a+b)^2 = a^2 + 2*a*b + b^2; a -3 3; b -inf inf", "2*a*b>a*b", "+ b^2>- b^2"),
    ("sin(x)^2 + cos(x)^2 - 1 = 0; x -10 10", "= 0>= 1e-30"),
    ("gamma(x)*gamma(1-x) = pi/sin(pi*x); x -3 3", "1-x>1+x"),
    ("gamma(2*x) = 2^(2*x-1)/sqrt(pi)*gamma(x)*gamma(x+1/2); x 0 50", "2*x-1>2*x", "x+1/2>x-1/2"),
    ("(x^2-1)/(x-1) = x+1; x 0 2", "x+1>x-1"),
    ("sqrt(x^2) = x; x 0 5", "x 0 5>x -0.000001 5"),
    ("log(a*b) = log(a)+log(b); a 0 9; b 0 9", "a 0 9; b 0 9>a -0.01 9; b -0.01 9"),
    ("atan(x)+atan(1/x) = pi/2; x 0 inf", "x 0 inf>x -0.001 inf"),
    ("asin(sin(x)) = x; x -1.57 1.57", "1.57 1.57>1.57 1.571"),
    ("abs(a-b) = b-a; a 0 1; b 0 1; if a <= b", "a <= b>a <= b + 0.01"),
    ("max(1, 0.99 - abs(x-1.2345)) = 1; x 0 3", "0.99>1.000001"),
    ("1 + 0*exp(-1e12*(x-0.7771)^2) = 1; x 0 3", "0*exp>exp"),
    ("max(0, 0 - (x-0.31)^2 - (y-0.77)^2) = 0; x 0 1; y 0 1", "0 - (x>1e-3 - (x"),
    ("min(a, 1)*2 = a + 1 - abs(a-1); a 0 3", "- abs>+ abs"),
    ("lambertw(x)*exp(lambertw(x)) = x; x 0 100", "= x>= x*(1+1e-15)"),
    ("sum(j^3, j, 1, n) = (n*(n+1)/2)^2; n 0 1e6 whole", "n+1>n-1"),
    ("sum(x^j, j, 0, oo) = 1/(1-x); x -0.99 0.99", "j, 0>j, 1", "0.99 0.99>0.99 1.01"),
    ("sum(j^-s, j, 1, oo) = zeta(s); s 1 8", "s 1 8>s 0.99 8", "zeta(s)>zeta(s+1e-6)"),
    ("sum((-1)^(j+1)/j^s, j, 1, oo) = (1-2^(1-s))*zeta(s); s 0.2 4", "j+1>j"),
    ("sum(x^j/factorial(j), j, 0, oo) = exp(x); x 0 500", "j, 0>j, 1"),
    ("sum((-1)^k*binomial(n,k)/(k+1), k, 0, n) = 1/(n+1); n 0 50 whole", "1/(n+1)>1/(n+2)"),
    ("sum(k*binomial(n,k)*p^k*(1-p)^(n-k), k, 0, n) = n*p; n 1 1000 whole; p 0 1", "k, 0, n>k, 0, n-1"),
    ("sum(1/(j^2+a^2), j, -oo, oo) = pi/a/tanh(pi*a); a 0.01 1e4", "-oo, oo>0, oo"),
    ("sum(sin(j*x)/j, j, 1, oo) = (pi-x)/2; x 0.1 6.2", "6.2>6.3"),
    ("sum(sin(k)/k, k, 1, n) = (pi - 1)/2 + O(1/n); n -> oo", "O(1/n)>O(1/n^2)"),
    ("integral(1/sqrt(abs(x^2 - 2)), x, 0, 2) = pi/2 + acosh(sqrt(2))", "pi/2>pi/3"),
    ("integral(exp(x)/sqrt(abs(exp(x) - 2)), x, 0, 1) = 2 + 2*sqrt(e - 2)", "= 2 +>= 1 +"),
    ("sum(floor(k/2), k, 0, n) = floor(n^2/4); n 0 40 whole", "n^2/4>(n^2+3)/4"),
    ("product(1 - x^2/j^2, j, 1, oo) = sin(pi*x)/(pi*x); x 0.01 0.99", "(pi*x);>(2*pi*x);"),
    ("integral(x^(s-1)*exp(-x), x, 0, oo) = gamma(s); s 0 200", "gamma(s)>gamma(s+1)"),
    ("integral(x^(a-1)*(1-x)^(b-1), x, 0, 1) = beta(a,b); a 0.05 30; b 0.05 30", "beta(a,b)>beta(a,b+1)"),
    ("integral(exp(-(x-m)^2/(2*s^2)), x, -oo, oo) = s*sqrt(2*pi); m -100 100; s 0.001 10", "2*pi>pi"),
    ("integral(1/(1+x^s), x, 0, oo) = pi/s/sin(pi/s); s 1.01 40", "s 1.01>s 0.9"),
    ("integral(x^(s-1)/(exp(x)-1), x, 0, oo) = gamma(s)*zeta(s); s 1.1 6", "exp(x)-1>exp(x)+1"),
    ("integral(sin(a*x)/x, x, 0, oo) = pi/2; a 0.5 3", "a 0.5>a -0.6"),
    ("integral(sqrt(R^2-x^2), x, -R, R) = pi*R^2/2; R 0 5", "R^2/2>R^2"),
    ("integral(sin(m*x)*cos(x), x, -pi, pi) = 0; m 1 4 whole", "cos(x)>sin(x)"),
    ("minimum(a*x + b/x, x) = 2*sqrt(a*b); a 0.1 10; b 0.1 10", "2*sqrt>sqrt"),
    ("minimum(x^2 - 2*a*x, x) = -a^2; a 0.1 10", "-a^2>a^2"),
    ("minimum(1/x + a/y, x, y, x + y = 1) = (1+sqrt(a))^2; a 0.1 10", "sqrt(a)>a"),
    (
        "argmin(1.7 + N^-a + D^-b, N, D, 6*N*D = C) = (a/b)^(1/(a+b))*(C/6)^(b/(a+b)); a 0.2 1; b 0.2 1; C 1e9 1e24",
        "(b/(a+b))>(a/(a+b))",
    ),
    ("factorial(n) ~ sqrt(2*pi*n)*(n/e)^n; n -> oo", "2*pi>pi", "*n)*>)*"),
    ("binomial(2*n, n) ~ 4^n/sqrt(pi*n); n -> oo", "4^n>2^n"),
    ("gamma(n+a)/gamma(n) ~ n^a; n -> oo; a -2 2", "n^a>n^(a-1)"),
    ("(1+a/n)^n ~ exp(a); n -> oo; a -3 3", "exp(a)>1+a"),
    ("n^-a + 1/n ~ n^-a; n -> oo; a 0.1 0.999", "0.999>1.001"),
    ("1/n + 1e-30/sqrt(n) ~ 1e-30/sqrt(n); n -> oo", "~ 1e-30/sqrt(n)>~ 1/n"),
    ("lambertw(n) ~ log(n); n -> oo", "~ log(n)>~ log(n)/2"),
    ("erfc(x) ~ exp(-x^2)/(x*sqrt(pi)); x -> oo", "(x*sqrt>(2*x*sqrt"),
    ("1 - cos(x) ~ x^2/2; x -> 0", "x^2/2>x^2", "~ x>~ -x"),
    ("x - sin(x) ~ x^3/6; x -> 0-", "x^3>x^2"),
    ("zeta(s) ~ 1/(s-1); s -> 1", "s-1>1-s"),
    (f"{UNSEEN} ~ gamma(a/(a+1))/(a+1)*D^(-a/(a+1)); D -> oo; a 0.1 3", "gamma(a/>gamma(1/", "~ >~ 2*", "D^(-a>D^(a"),
    ("sum(1 - (1-j^-b)^D, j, 1, oo) ~ gamma(1-1/b)*D^(1/b); D -> oo; b 1.1 5", "1-1/b>1/b"),
    ("sum(j^-s, j, 1, oo) ~ 1/(s-1); s -> 1", "1/(s-1)>2/(s-1)", "j^-s>j^(s-2)"),
    ("integral(x^(a-1)*exp(-x), x, 0, oo) ~ 1/a; a -> 0", "1/a>1/a^2"),
    ("sum(1/j, j, 1, n) ~ log(n); n -> oo", "~ log(n)>~ 1.01*log(n)", "~ log(n)>~ log(n)^2"),
    ("sum(1/j, j, 1, n) - log(n) - EulerGamma ~ 1/(2*n); n -> oo", "(2*n)>n"),
    ("sum(j^-a, j, 1, n) ~ n^(1-a)/(1-a); n -> oo; a -2 0.99", "0.99>1.02"),
    ("sum(j^-a, j, n, oo) ~ n^(1-a)/(a-1); n -> oo; a 1.01 5", "a-1)>1-a)"),
    ("sum(binomial(n,k)^2, k, 0, n) ~ 4^n/sqrt(pi*n); n -> oo", "pi*n>2*pi*n"),
    ("sum(exp(-t*j^2), j, 1, oo) ~ sqrt(pi/t)/2; t -> 0", "/2;>;"),
    ("sum(x^j/sqrt(j), j, 1, oo) ~ sqrt(pi/(1-x)); x -> 1-", "pi/>1/"),
    ("sum(1/(1+k*j^a), j, 1, oo) ~ pi/a/sin(pi/a)*k^(-1/a); k -> 0; a 1.2 4", "(-1/a)>(-1/(a+0.001))"),
    ("integral(1/log(t), t, 2, x) ~ x/log(x); x -> oo", "~ x/log(x)>~ x"),
    ("integral(cos(t)^n, t, 0, 1) ~ sqrt(pi/(2*n)); n -> oo", "(2*n)>n"),
    ("minimum(x^a + 1/(n*x), x) ~ (1+a)*(a*n)^(-a/(a+1)); n -> oo; a 0.3 3", "(1+a)*>2*"),
]
FALSE = [true.replace(*change.split(">"), 1) for true, *changes in STEPS for change in changes]

HARMONIC, GEOMETRIC = "sum(1/k, k, 1, n)", "sum(2^-k*(1-2^-k)^n, k, 1, oo)"
RELU = "max(x, 0)*max(x*cos(t) + y*sin(t), 0)"

# The same for the other relations, and for steps that are hard to decide. A change is written old|new.
MORE_STEPS = [
    ("exp(x) >= 1 + x; x -inf inf", ">=|>", ">=|<=", "1 + x|1 + 1.0001*x", "1 + x|1 + x + x^2/2"),
    ("log(x) < x; x 0 inf", "< x|< x^0.3678"),
    ("x*y <= (x^2 + y^2)/2; x -5 5; y -5 5", "/2|/2.0001"),
    ("a + b + c >= 3*(a*b*c)^(1/3); a 0 9; b 0 9; c 0 9", "3*(|3.001*("),
    ("erf(x) < 1; x 0 inf", "< 1|< 0.999999999999"),
    ("1 + x <= 2^x; x 1 inf", "1 + x|1.0001^(x^1.7)", "x 1 inf|x 0.999 inf"),
    ("(1 - p)^n <= exp(-n*p); p 0 1; n 1 1000 whole", "exp(-n*p)|exp(-n*p*1.0001)"),
    ("binomial(n, k) <= (e*n/k)^k; n 1 60 whole; k 1 60 whole; if k <= n", "e*n|2*n"),
    (f"{HARMONIC} <= 1 + log(n); n 1 inf whole", "<=|<", "1 + log|0.99 + log"),
    ("integral(exp(-t^2/2), t, x, oo) < exp(-x^2/2)/x; x 0.1 9", ")/x|)/(x + 0.11)"),
    ("log(n)^9 < n^a; n -> oo; a 0.01 1", "<|>", "a 0.01|a 0"),
    ("(1 + 1/n)^n < e; n -> oo", "<|>", "< e|< e - 2/n"),
    ("2 + sin(n) > 1/2; n -> oo", "1/2|3/2"),
    ("n*log(n) O n^(1 + a); n -> oo; a 0.001 1", "a 0.001|a 0"),
    ("log(n) o n^a; n -> oo; a 0.01 2", "n^a|a*log(n)"),
    ("sin(n) O 1; n -> oo", "O 1|O 1/log(n)", " O | o ", "sin(n)|n*sin(n)"),
    ("1 + (-1)^n O 1; n -> oo", "O 1|O 1/n"),
    ("2 - 1/log(n) O 1; n -> oo", "2 - 1/log(n)|log(log(n))"),
    (f"{UNSEEN} Theta D^(-a/(a+1)); D -> oo; a 0.2 3", "(a+1));|(a+1))*log(D);", "(a+1));|(a+1.01));"),
    (f"{GEOMETRIC} Theta 1/n; n -> oo", "Theta 1/n|~ 1000/n", "Theta 1/n|~ 1/(n*log(2))", "1/n|1/n^2", "Theta|o"),
    (f"{HARMONIC} = log(n) + EulerGamma + 1/(2*n) + O(1/n^2); n -> oo", "1/(2*n)|1/n", "O(1/n^2)|o(1/n^2)", "n^2|n^3"),
    (f"{HARMONIC} = log(n) + EulerGamma + 1/(2*n) - 1/(12*n^2) + O(1/n^4); n -> oo", "12|11", "n^4|n^5"),
    (f"{HARMONIC} <= log(n) + O(1); n -> oo", "<= log(n)|<= log(n)/2", "<= log(n)|>= 2*log(n)"),
    ("factorial(n) = sqrt(2*pi*n)*(n/e)^n*(1 + 1/(12*n) + O(n^-2)); n -> oo", "12|6"),
    ("sin(x) = x - x^3/6 + O(x^5); x -> 0", "x^5|x^6", "x^3/6|x^3/3"),
    ("sin(x)^2 = 1 - cos(x)^2 + O(x^5); x -> 0", "1 -|1 + x^4 -"),
    ("n^2*log(n) = n^(2 + o(1)); n -> oo", "2 + o(1)|2 + O(1/log(n))", "^(2 +|^(2.1 +"),
    ("sqrt(n^2 + n) = sqrt(n^2 + O(n)) + O(1/n); n -> oo", "O(n)|O(1)"),
    ("sum(exp(-t*j^2), j, 1, oo) = sqrt(pi/t)/2 - 1/2 + O(t^2); t -> 0", "1/2 +|1/3 +"),
    ("1/N + 1/D Theta 1/min(N, D); N, D -> oo", "min(N, D)|N", "Theta|~"),
    ("1/N + 1/D^2 ~ 1/N; N -> oo, D -> oo; if D >= N", "D >= N|D <= N"),
    ("gamma(n + x)/gamma(n) ~ 1; n -> oo, x -> 0; if x <= 1/n", "~ 1|~ 2"),
    (
        "sum(x[i]*y[i], i, 1, n)^2 <= sum(x[i]^2, i, 1, n)*sum(y[i]^2, i, 1, n);"
        "x -inf inf sequence; y -1 1 sequence; n 1 inf",
        "<=|>=",
        "<=|<",
        "y[i]^2|y[i]^4",
    ),
    (
        "sum((x[i] - sum(x[j], j, 1, n)/n)^2, i, 1, n) = sum(x[i]^2, i, 1, n) - sum(x[i], i, 1, n)^2/n;"
        "x -3 3 sequence; n 1 50",
        "^2/n;|^2/n^2;",
    ),
    ("sum(x[i], i, 1, n)/n >= product(x[i], i, 1, n)^(1/n); x 0 inf sequence; n 2 9", ">= |>= 1.001*"),
    (
        "sum(sum(w[i, j], j, 1, i), i, 1, n) = sum(sum(w[i, j], i, j, n), j, 1, n); w 0 1 sequence; n 1 6",
        "i, j, n|i, 1, j",
    ),
    (f"expect({RELU}, x ~ normal(0, 1), y ~ normal(0, 1)) = (sin(t) + (pi - t)*cos(t))/(2*pi); t 1 1", "(2*pi)|pi"),
    ("expect(exp(t*x), x ~ normal(m, s)) = exp(m*t + s^2*t^2/2); t -2 2; m -1 1; s 0.1 2", "s^2|s"),
    ("diff(abs(x)*x^a, x) = (a + 1)*x^a; x 0 3; a 0 2", "a + 1|a"),
    ("diff(max(x, 0), x) = 1; x 0 3", "x 0|x -1"),
    ("uppergamma(a+1, z) = a*uppergamma(a, z) + z^a*exp(-z); a 0.2 4; z 0.1 5", "+ z^a|- z^a"),
    ("integral(exp(-z*x)/x, x, 1, oo) = expint(1, z); z 0.1 5", "expint(1|expint(2"),
    ("integral((1 - cos(x))/x^2, x, 0, oo) = pi/2", "pi/2|1.5"),
    (
        "integral(exp(-a*t^2)*cos(2*x*t), t, 0, oo) = sqrt(pi/a)*exp(-x^2/a)/2; a 0 inf; x -inf inf; if a > 0",
        "x^2/a|x^2",
    ),
    ("sum(1/factorial(j), j, 0, oo) = e", "factorial(j)|factorial(1)", "factorial(j), j, 0|(j*log(j)), j, 2"),
    ("sum(k^-b/(k^-b + l), k, 1, oo) ~ pi/b/sin(pi/b)*l^(-1/b); l -> 0; b 1 inf; if b > 1", "~ |~ 1.001*"),
    ("exp(x)*(exp(1/x - exp(-x)) - exp(1/x)) ~ -1; x -> oo", "~ -1|~ 1", "~ -1|~ -1.001"),
    ("gamma(x + 1/gamma(x)) - gamma(x) ~ log(x); x -> oo", "~ log(x)|~ 1"),
    ("16^n/(n*binomial(2*n, n)^2) ~ pi; n -> oo", "pi|pi*log(log(n))", "pi|pi/log(log(n))"),
    (f"{HARMONIC} - log(n) - EulerGamma ~ 1/2/n; n -> oo", "~ |~ 1.001*", "~ |~ log(log(n))*"),
    ("sum(factorial(k), k, 0, n) ~ factorial(n); n -> oo", "~ |~ 1.001*", "~ |~ log(log(n))*"),
    ("sum(1 - (1 - 2^-k)^n, k, 0, oo) ~ log2(n); n -> oo", "~ |~ 1.001*", "~ |~ log(log(n))*"),
    ("sum(1/(exp(k*t) - 1), k, 1, oo) ~ log(1/t)/t; t -> 0", "~ |~ 1.001*", "~ |~ 0.999*", "~ |~ 1.0001*"),
    ("log(n)^100 o exp(sqrt(log(n))); n -> oo", "log(n)^100 o exp(sqrt(log(n)))|exp(sqrt(log(n))) O log(n)^100"),
    ("(1 + x/n)^n = exp(x) + o(1 + exp(x)); n -> oo; x -1 1", "= exp(x)|= 1"),
    ("log(N)*D O D^2 + log(N)^2; N, D -> oo", "log(N)^2|log(N)"),
    ("sum(x[i], i, 1, n)^2 <= n*sum(x[i]^2, i, 1, n); x 0 1 sequence; n 1 100", "<= n|<= 20"),
    ("sum((-1)^k/k, k, 1, n) = -log(2) + O(1/n); n -> oo", "1/n|1/n^2"),
    ("expect((x*y + z)^2, x ~ normal(0, 1), y ~ normal(a, 1), z ~ normal(0, a)) = 1 + 2*a^2; a 1 2", "2*a|a"),
    ("product(1 - x^2/j^2, j, 1, oo) = sin(pi*x)/(pi*x); x 2.1 2.9", "= sin|= -sin"),
    ("n + sin(n)*sqrt(n) ~ n; n -> oo", "sqrt(n)|n/2", "sin(n)*sqrt(n)|(-1)^n*n/2"),
    ("integral(sin(x^2), x, 0, oo) = sqrt(pi/8)", "x, 0|x, -oo", "x, 0|x, 1", "x^2|x^3"),
    ("integral(sin(sqrt(x))/x, x, 0, oo) = pi", "= pi|= pi/2"),
    ("integral(abs(2*x - a)^(-1/2), x, 1, 0) = -sqrt(a) - sqrt(2 - a); a 0 2", "1, 0|0, 1", "-1/2|-2"),
    ("sum(cos(k + 1)^2, k, 1, n) ~ n/2; n -> oo", "^2|^4", "k + 1|pi*k"),
    ("sum(k^-2, k, N, D) ~ 1/N; D -> oo, then N -> oo", "1/N|2/N"),
    ("1/N + 1/log(D) ~ 1/N; D -> oo, then N -> oo", "D -> oo, then N|N -> oo, then D", "D -> oo, then N|D, N"),
    ("1/n = o(1 + a); n -> oo; a 1 2", "1/n|a + 1/n"),
]
STEPS += MORE_STEPS
FALSE += [true.replace(*change.split("|"), 1) for true, *changes in MORE_STEPS for change in changes]


@pytest.mark.parametrize("text", [row[0] for row in STEPS])
def test_a_true_step_holds(text):
    result = check_step(step(text))
    assert result.status == "holds", result.trial
    assert not result.out_of_work


@pytest.mark.parametrize("text", FALSE, ids=lambda text: text[:100])
def test_a_false_step_fails(text):
    result = check_step(step(text))
    assert result.status == "fails", result.trial


@pytest.mark.parametrize(
    "text",
    [
        "log(log(n)) + 5 ~ log(log(n)); n -> oo",
        "n + sin(n)*sqrt(n) ~ n; n -> oo",
        "1 + log(n)*n^-a ~ 1; n -> oo; a 1e-6 1",
        "sum(j^-a, j, 1, n) ~ n^(1-a)/(1-a); n -> oo; a 0.999999 0.999999",
        "sum(j^(-a-1) * (1 - j^(-a-1))^D, j, 1, oo) ~ gamma(a/(a+1))/(a+1)*D^(-a/(a+1)); D -> oo; a 0.001 0.001",
        "sum(cos(j*x)/j^2, j, 1, oo) = pi^2/6 - pi*x/2 + x^2/4; x 1e-8 1e-8",
        "sum(sin(j)^2/j^2, j, 1, oo) = (pi-1)/2",
        "sum(exp(-4*(j-1e6)^2), j, 0, oo) = sum(exp(-4*j^2), j, -oo, oo)",
        "sum((-x)^j/factorial(j), j, 0, oo) = exp(-x); x 60 60",
        "integral(floor(x), x, 0, 100) = 4950",
        "integral(1/(x*log(x)*log(log(x))^2), x, 3, oo) = 1/log(log(3))",
        "integral(x^(a-1), x, 0, 1) = 1/a; a 1e-30 1e-30",
        "sum(j^(-1-exp(-50)), j, 1, oo) = zeta(1+exp(-50))",
        "minimum(1/x, x) = 0",
        "1 + sin(n)/n^a ~ 1; n -> oo; a 1e-7 1",
        "1 + sin(n)/log(log(n)) ~ 1; n -> oo",
        "log(log(n)) > 100; n -> oo",
        "sum(1/j, j, 1, oo) >= 5",
        "sum(n/j, j, 1, oo) = sum(n/j, j, 1, oo) + O(1); n -> oo",
        "(log(n) + 1e40)/log(n) ~ 1; n -> oo",
        "9 - 1/log(log(n)) O 1; n -> oo",
        "9 - log(n)^-0.01 O 1; n -> oo",
        "1/log(log(log(n))) o 1; n -> oo",
        "sum(1/(j*log(j)^1.0001), j, 2, oo) > 1",
    ],
)
def test_a_true_step_that_is_out_of_reach_is_not_refuted(text):
    assert check_step(step(text), work=2e6).status != "fails"


@pytest.mark.parametrize(
    "text",
    [
        "2 + (-1)^n ~ 3; n -> oo",
        "2 + sin(n) ~ 2; n -> oo",
        "1 + 1e-100*n ~ 1; n -> oo",
        "sum((-1)^j, j, 0, oo) = 1/2",
        "sum(1/(j*log(j)), j, 2, oo) = 25",
        "integral(1/x, x, -1, 1) = 0",
        "integral(1/(x^2 - 1)^2, x, 0, 3) = integral(1/(x^2 - 1)^2, x, 3/2, 3)",
        "integral(x*sin(x^2), x, 0, oo) = 1/2",
        "log(x) = log(x); x -2 -1",
        "x = x; x 0 1; if x > 2",
        "9^9^9^9 = 9^9^9^8",
        "log(log(n)) < 100; n -> oo",
        "log(log(log(n))) O 1; n -> oo",
        "sin(n) Theta 1; n -> oo",
        "1 + 1/log(log(n)) o 1; n -> oo",
        "1 + 1/log(n) ~ 1.000001; n -> oo",
        "sqrt(x)^2 < x; x 2 3",
    ],
)
def test_a_step_that_is_not_true_never_holds(text):
    assert check_step(step(text), work=2e6).status != "holds"


def test_the_breaking_point_lies_in_the_sliver_and_has_both_values():
    point, found = check_step(step("max(1, 1.000001 - abs(x-1.2345)) = 1; x 0 3")).trial
    assert abs(point["x"] - Fraction("1.2345")) < 1e-6
    assert float(found.left.value) == pytest.approx(1.000001 - abs(point["x"] - Fraction("1.2345")), abs=1e-14)
    assert found.right.value == 1


@pytest.mark.parametrize(
    ("text", "said", "correction"),
    [
        ("log(1 + a) >= a; a 0 3", "It holds with <= in place of >=.", None),
        ("2*a < 1 + a^2; a 0 3", "It holds with <= in place of <.", None),
        ("(a + b)^3 = a^3 + 3*a^2*b + b^3; a 1 3; b 1 2", "It holds with", "(a + b)^3"),
        (
            "integral(x^2*exp(-a*x^2), x, 0, oo) = sqrt(pi)/(2*a^1.5); a 1 9",
            "by a factor of 1/2",
            "sqrt(pi)/(4*a^(3/2))",
        ),
        ("1 - cos(x) ~ -x^2/2; x -> 0", "The sign is wrong", "x^2/2"),
        ("gamma(a + 2) = a*(a - 1)*gamma(a); a 2 3", "At a = 2.5", "a*(a + 1)*gamma(a)"),
        ("(a + b)^2 = a^2 + b^2; a -3 3; b -3 3", "It does hold at a = 0, b = 0", "(a + b)^2"),
        ("sum(k^2, k, 1, n) = n^3/3; n 1 50", "At n = ", "n*(n + 1)*(2*n + 1)/6"),
        (f"{UNSEEN} ~ D^-a; D -> oo; a 1 3", "like D^1.3333", "gamma(a/(a + 1))/(a + 1)*D^(-a/(a + 1))"),
        ("n*log(n) O n; n -> oo", "grows without bound, like log(n)", "n*log(n)"),
        ("log(log(n)) + 5 ~ 2*log(log(n)); n -> oo", "derived law is not 1", "log(log(n))"),
        ("n^-a + 1/n Theta n^-a; n -> oo; a 0.5 2", "Where a > 1, the left side is asymptotic to 1/n", None),
        (f"{GEOMETRIC} ~ 1000/n; n -> oo", "oscillating, between 0.00144268", None),
        ("exp(x) <= 1 + x + x^2; x -1 2", "At x = 2, the left side is 7.38906 and the right side is 7.", None),
    ],
)
def test_a_refuted_step_says_what_is_right(text, said, correction):
    finding = step_finding(step(text))
    assert finding.status == "refuted"
    assert said in finding.reason
    if correction is None:
        assert finding.correction is None
    else:
        assert sympy.simplify(sympy.sympify(finding.correction) - parse_formula(correction)) == 0


def test_an_expansion_is_corrected_to_its_own_order():
    finding = step_finding(step(f"{HARMONIC} = log(n) + O(1/n^2); n -> oo"))
    assert finding.correction == "log(n) + EulerGamma + 1/(2*n) + O(1/n^2)"


def test_the_counterexample_of_a_sequence_breaks_the_step():
    found = step_finding(step("sum(x[i]^2, i, 1, n) <= sum(x[i], i, 1, n)^2; x -1 1 sequence; n 1 9")).counterexample
    x = [found[f"x[{i + 1}]"] for i in range(int(found["n"]))]
    assert sum(value**2 for value in x) > sum(x) ** 2


def test_a_ratio_too_slow_for_numbers_is_derived():
    finding = step_finding(step("sum(1/(k*log(k)), k, 2, n) ~ log(log(n)); n -> oo"))
    assert (finding.status, finding.links[0].name) == ("supported", "asymptotic derivation")


@pytest.mark.parametrize(
    "text",
    [
        "integral(x^(a-1)*(1-x)^(b-1), x, 0, 1)",
        "sum(j^-a/(j^-a + b^-9), j, 1, oo)",
        "sum(j^(2 - a), j, 1, oo)",
        "sum(abs(j - b), j, 1, 10^a)",
    ],
)
def test_points_worked_out_together_agree_with_each_alone(text):
    tree, together = parse_tree(text), evaluators(Budget(1e8))[0]
    points = [{"a": Fraction(a), "b": Fraction(b)} for a in (1.5, 2, 7) for b in (0.25, 40, 1e5)]
    together.prepare([tree], points)
    together.budget.left = 8e3  # too little for any sum that is not known by now
    for point in points:
        try:
            alone = evaluators(Budget(1e8))[0].estimate(tree, point)
        except Undefined:
            with pytest.raises(Undefined):
                together(tree, point)
        else:
            value, radius = together.estimate(tree, point)
            assert abs(value - alone.value) <= radius + alone.radius < 1e-6 * abs(value)


@pytest.mark.parametrize("body", ["sin(k)", "a + cos(a*k - 1)^3*sin(a*k - 1)"])
def test_a_long_sum_of_waves_agrees_with_its_terms(body):
    point, evaluate = {"a": Fraction(7, 3)}, evaluators(Budget(1e8))[0]
    closed = evaluate.estimate(summed_waves(parse_tree(f"sum({body}, k, 5/2, 9)")), point)
    assert abs(closed.value - evaluate.estimate(parse_tree(f"sum({body}, k, 3, 9)"), point).value) < 1e-14


@pytest.mark.parametrize("body", ["sin(a*k)/sqrt(k + a)", "(-1)^(k + 1)*log(k)/k", "-k^2*cos(2*k - a)"])
def test_summation_by_parts_agrees_with_adding_up(body):
    point, evaluate = {"a": Fraction(7, 3)}, evaluators(Budget(1e8))[0]
    whole = evaluate.estimate(parse_tree(f"sum({body}, k, 2, 2400)"), point)
    halves = evaluate.estimate(parse_tree(f"sum({body}, k, 2, 1200) + sum({body}, k, 1201, 2400)"), point)
    assert abs(whole.value - halves.value) <= halves.radius
    assert whole.radius < 1e-18 * abs(whole.value) < halves.radius


def test_two_limits_with_no_order_are_not_refuted_on_a_guess():
    finding = step_finding(step("1/N + 1/D ~ 1/N; N -> oo, D -> oo"))
    assert finding.status == "inconclusive" and "“D -> oo, then N -> oo”" in finding.advice
    assert step_finding(step("1/N + 1/D ~ 1/N; N -> oo, D -> oo together")).status == "refuted"
    assert step_finding(step("1/N + 1/D ~ 2/N; N -> oo, D -> oo")).status == "refuted"


@pytest.mark.parametrize(
    ("text", "proved"),
    [
        ("sum(3*a^(j + 1), j, 1, oo) = 3*a^2/(1 - a); a 0.1 0.9", True),
        ("sum(a^j, j, 0, oo) = 1/(1 - a); a 0 2", False),
        ("sum(j^-a, j, 1, oo) = zeta(a); a 0.5 2", False),
        ("integral(x^a*exp(1 - 2*x^3), x, 0, oo) = e*gamma((a + 1)/3)/3/2^((a + 1)/3); a 0 2", True),
        ("integral(x^a*exp(-x), x, 0, oo) = gamma(a + 1); a -2 2", False),
        ("integral(x/(2 + 3*x^2)^2, x, 0, oo) = 1/12", True),
        ("integral((1 - x^2)^(1/2), x, 0, 1) = pi/4", True),
        ("integral(exp(a*x - x^2 + 1), x, -oo, oo) = sqrt(pi)*exp(1 + a^2/4); a -1 1", True),
    ],
)
def test_the_table_proves_only_what_converges(text, proved):
    assert prover.prove(step(text), seconds=20, by_table=True) == proved


def test_work_is_bounded():
    result = check_step(step("sum(sum(sum(1/(i+j+k)^4, k, 1, oo), j, 1, oo), i, 1, oo) = 1"), work=2e5)
    assert (result.status, result.out_of_work) == ("undecided", True)


@pytest.mark.parametrize(
    ("text", "proved"),
    [
        ("gamma(a+1) = a*gamma(a); a 0.1 3", True),
        ("sqrt(x^2) = x; x 0 5", True),
        ("sqrt(x^2) = x; x -1 5", False),
        ("sum(j^-s, j, 1, oo) = zeta(s); s 1.1 8", True),
        ("sum(j, j, 1, n) = n*(n+1)/2; n 1 9 whole", True),
        ("1 - cos(x) ~ x^2/2; x -> 0", True),
        ("abs(x) ~ -x; x -> -oo", True),
        ("abs(x-1) ~ x-1; x -> 1-", False),
        ("n^-a + 1/n ~ 1/n; n -> oo; a 0.5 3", False),
        ("n^-a + 1/n ~ n^-a; n -> oo; a 0.5 3", False),
    ],
)
def test_only_true_steps_are_proved(text, proved):
    assert prover.prove(step(text), seconds=20) == proved


def test_symbolic_work_is_cut_off_and_the_next_proof_still_runs():
    assert not prover.prove(step("(a+b+c+1)^900 = (a+b+c+2)^900 + sin(a); a 0 1; b 0 1; c 0 1"), seconds=0.2)
    assert prover.prove(step("2*a = a + a; a 0 1"))
