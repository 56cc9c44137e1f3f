"""Thirteen formulas of the kinds that scaling theories use, with the known law of each regime."""

from dataclasses import dataclass, field

import sympy


@dataclass(frozen=True)
class Known:
    """Each of `laws` is the leading term at some points, which are written like "a=2 b=5/2"."""

    name: str
    formula: str
    size: str
    assume: list[str]
    laws: dict[str, list[str]]
    define: list[str] = field(default_factory=list)
    along: list[str] = field(default_factory=list)
    regimes: int | None = None  # how many there are, where every one is listed


def point_of(text):
    return {name: sympy.Rational(value) for name, value in (pair.split("=") for pair in text.split())}


def _balanced(p, q):
    """The least value of x^-p + x^q."""
    return f"(1 + ({p})/({q}))*(({q})/({p}))**(({p})/({p} + {q}))"


_COUNT = "sum(k^-a/(x + k^-a), k, 1, oo)"
_RIDGE = ["bias = sum(k^-b*(kappa/(kappa + k^-a))^2, k, 1, oo)", "g = sum((k^-a/(kappa + k^-a))^2, k, 1, oo)/P"]
_UNIT, _BIAS, _NOISE = "(pi/(a*sin(pi/a)))", "beta((b - 1)/a, 2 - (b - 1)/a)", "sigma**2*beta(1/a, 2 - 1/a)/a"
_SOURCE, _MARGIN = "(2*a + 2*b - 1)", "(2*a**2 - 4*a + 1)"
_APPROXIMATION = "d^(-2*a + max(0, 1 - 2*b))"

KNOWN = [
    Known("resolution", f"solve({_COUNT} = P, x)", "P", ["a > 1"], {f"({_UNIT}/P)**a": ["a=2", "a=13/10"]}, regimes=1),
    Known(
        "ridgeless regression",
        "bias/(1 - g)",
        "P",
        ["a > 1", "b > 1"],
        {
            f"{_BIAS}*({_UNIT}/P)**(b - 1)": ["a=2 b=5/2", "a=2 b=3"],
            f"a*({_UNIT}/P)**(2*a)*log(P)": ["a=3/2 b=4"],
            f"a*zeta(b - 2*a)*({_UNIT}/P)**(2*a)": ["a=2 b=7", "a=2 b=9"],
        },
        [f"kappa = solve({_COUNT} = P, x)", *_RIDGE],
        regimes=3,
    ),
    Known(
        "best ridge",
        "minimum((bias + sigma^2*g)/(1 - g), kappa, sum(k^-a/(kappa + k^-a), k, 1, oo) <= P)",
        "P",
        ["a > 1", "b > 1", "sigma > 0"],
        {
            f"b*{_BIAS}/a*({_NOISE}*a/((b - 1)*{_BIAS}*P))**((b - 1)/b)": ["a=2 b=5/2 sigma=1/2"],
            f"(2*a + 1)*zeta(b - 2*a)*({_NOISE}/(2*a*zeta(b - 2*a)*P))**(2*a/(2*a + 1))": ["a=3/2 b=6 sigma=1/2"],
        },
        _RIDGE,
        regimes=3,
    ),
    Known(
        "exponential spectrum",
        "solve(sum(exp(-g*k)/(x + exp(-g*k)), k, 1, oo) = P, x)",
        "P",
        ["g > 0"],
        {"exp(-g*(P + 1/2))": ["g=1", "g=3"]},
        regimes=1,
    ),
    Known(
        "width and time",
        "sum(k^-b*exp(-2*t*k^-a), k, 1, M) + sum(k^-b, k, M + 1, oo)",
        "t",
        ["a > 0", "b > 1", "theta > 0", "m > 0"],
        {
            "(m*t**theta)**(1 - b)/(b - 1)": ["a=2 b=5/2 theta=3/10 m=2"],
            "(uppergamma((b - 1)/a, 2/m**a)*2**((1 - b)/a)/a + m**(1 - b)/(b - 1))*t**((1 - b)/a)": [
                "a=2 b=5/2 theta=1/2 m=2"
            ],
            "gamma((b - 1)/a)/a*(2*t)**((1 - b)/a)": ["a=2 b=5/2 theta=7/10 m=2"],
        },
        along=["M = floor(m*t^theta)"],
        regimes=3,
    ),
    Known(
        "frontier with a logarithm",
        "minimum(M^(1 - a) + (n/log(n))^((1 - a)/a), M, n, M*n = C, n >= 3)",
        "C",
        ["a > 1"],
        {"(a + 1)*a**(-a/(a + 1))*(a*log(C)/((a + 1)*C))**((a - 1)/(a + 1))": ["a=2", "a=3/2"]},
        regimes=1,
    ),
    Known(
        "three phases of SGD",
        f"minimum({_APPROXIMATION} + r^(-{_SOURCE}/(2*a)) + heaviside(2*b - 1)*r^(-1 + 1/(2*a))/d + r^(-2 + 1/(2*a)),"
        " d, r, d*r = C)",
        "C",
        ["a > 1/2", "b > 0"],
        {
            f"(2*a + 1)*(2*a)**(-2*a/(2*a + 1))*C**(-{_SOURCE}/(2*a + 1))": ["a=4/5 b=3/10"],
            f"2*(a + b)*({_SOURCE}*C)**(-{_SOURCE}/(2*(a + b)))": ["a=6/5 b=7/10"],
            "4*a*((4*a - 1)*C)**(-(4*a - 1)/(4*a))": ["a=7/10 b=6/5"],
        },
        regimes=5,
    ),
    Known(
        "four phases of SGD",
        f"minimum({_APPROXIMATION} + (eta*r)^(-{_SOURCE}/(2*a)) + heaviside(4*a - 1)*eta*(eta*r)^(-2 + 1/(2*a)),"
        " d, r, d*r = C)",
        "C",
        ["0 < a < 1/2", "a + b > 1/2"],
        {
            f"{_balanced('a', '1 - a')}*C**(1/2 - a - b)": ["a=2/5 b=3/10", "a=1/5 b=2/5"],
            f"{_balanced('2*a', f'(1 - a)*{_SOURCE}/a')}*C**(a*{_SOURCE}/(2*a*b - 3*a - 2*b + 1))": ["a=1/5 b=4/5"],
            f"{_balanced('2*a', f'-{_MARGIN}/a')}*C**(-a)": ["a=2/5 b=4/5", "a=3/10 b=4/5"],
            f"{_balanced(_MARGIN, f'(1 - a)*{_SOURCE}')}*C**((1 - 2*a)*{_SOURCE}/(2*(2*a*b + a - 2*b)))": [
                "a=27/100 b=4/5",
                "a=57/200 b=4/5",
            ],
        },
        ["eta = d^(2*a - 1)"],
    ),
    Known(
        "missing mass of Zipf's law",
        "sum(p*(1 - p)^n, k, 1, oo)",
        "n",
        ["a > 0"],
        {"gamma(a/(1 + a))/((1 + a)*zeta(1 + a)**(1/(1 + a)))*n**(-a/(1 + a))": ["a=1", "a=3/10"]},
        ["p = k^(-1 - a)/zeta(1 + a)"],
        regimes=1,
    ),
    Known(
        "missing mass of a geometric law",
        "sum(p*(1 - p)^n, k, 1, oo)",
        "n",
        ["q > 1"],
        {
            "(1 + 2*Sum(re(gamma(1 + 2*pi*I*j/log(q))*((q - 1)*n)**(-2*pi*I*j/log(q))), (j, 1, oo)))/(n*log(q))": [
                "q=2",
                "q=100",
            ]
        },
        ["p = (q - 1)*q^-k"],
        regimes=1,
    ),
    Known(
        "pass at k",
        "integral(p^(a - 1)*(1 - p)^(b - 1)*(1 - p)^n, p, 0, 1)/beta(a, b)",
        "n",
        ["a > 0", "b > 0"],
        {"gamma(a + b)/gamma(b)/n**a": ["a=7/20 b=3"]},
        regimes=1,
    ),
    Known(
        "tensor product",
        "sum(sum((j*k)^-b*exp(-t*(j*k)^-a), j, 1, oo), k, 1, oo)",
        "t",
        ["a > 0", "b > 1"],
        {"gamma((b - 1)/a)/a**2*t**((1 - b)/a)*log(t)": ["a=2 b=5/2"]},
        regimes=1,
    ),
    Known(
        "convolution",
        "integral((1 + t - u)^-p*(1 + u)^-q, u, 0, t)",
        "t",
        ["p > 0", "q >= p"],
        {
            "beta(1 - p, 1 - q)*t**(1 - p - q)": ["p=3/10 q=3/5"],
            "log(t)/t**p": ["p=1/2 q=1"],
            "2*log(t)/t": ["p=1 q=1"],
            "1/((q - 1)*t**p)": ["p=3/2 q=5/2", "p=1/2 q=3/2"],
            "2/((q - 1)*t**p)": ["p=3/2 q=3/2"],
        },
        regimes=5,
    ),
]


def _number(law, values):
    """A Fourier series here falls exponentially, so its first terms are enough."""

    def added(series):
        term = sympy.lambdify([series.variables[0], *values], series.function, "mpmath")
        return sympy.Float(sum(term(j, *map(float, values.values())) for j in range(1, 13)))

    return law.xreplace({series: added(series) for series in law.atoms(sympy.Sum)} | values).evalf(20)


def agrees(law, expected, size, point):
    """Whether two laws are the same, at a point of the parameters and at two sizes."""
    values = {sympy.Symbol(name): value for name, value in point.items()}
    everywhere = (values | {sympy.Symbol(size): sympy.Float(n, 30)} for n in (1234, 10**9 + 7))
    return all(
        abs(_number(law, at) / _number(sympy.sympify(expected, {"re": sympy.Function("re")}), at) - 1) < 1e-8
        for at in everywhere
    )
