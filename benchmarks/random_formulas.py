"""Seeded random formulas of the kinds that scaling theories use, each with its value worked out here, in logarithms.

Nothing is imported from slopecheck, so these values are a witness independent of its engine and of its evaluator.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy import optimize, special

HEAD = 256


@dataclass(frozen=True)
class Sample:
    """`log_value` takes the logarithm of n and the parameters. `choices` holds the values at which each is tried."""

    family: str
    formula: str
    assume: list[str]
    choices: dict[str, list[Fraction]]
    log_value: Callable[..., float]
    along: tuple[str, ...] = ()


def _exp(u):
    return np.exp(np.minimum(u, 700))


def _small_or(u, exact, slope=1.0, constant=0.0):
    """Below t = e^-30 a kernel is its first power."""
    return np.where(u < -30, slope * u + constant, exact(np.maximum(u, -30)))


# The logarithm of each kernel at t = e^u. These fall from a constant at t = 0.
FALLING = {
    "exp(-T)": lambda u: -_exp(u),
    "1/(1 + T)": lambda u: -np.logaddexp(0, u),
    "1/(1 + T)^2": lambda u: -2 * np.logaddexp(0, u),
    "1/sqrt(1 + (T)^2)": lambda u: -np.logaddexp(0, 2 * u) / 2,
    "1/max(1, T)": lambda u: -np.maximum(u, 0),
    "erfc(T)": lambda u: np.log(2) + special.log_ndtr(-np.sqrt(2) * _exp(np.minimum(u, 300))),
    "uppergamma(3, T)": lambda u: -_exp(u) + np.logaddexp(np.log(2) + np.logaddexp(0, u), 2 * u),
    "exp(-T)/(1 + T)": lambda u: -_exp(u) - np.logaddexp(0, u),
}
# These rise as t does at 0.
RISING = {
    "(1 - exp(-T))": lambda u: _small_or(u, lambda v: np.log(-np.expm1(-_exp(v)))),
    "(T)/(1 + T)": lambda u: -np.logaddexp(0, -u),
    "log(1 + T)": lambda u: _small_or(u, lambda v: np.log(np.logaddexp(0, v))),
    "min(1, T)": lambda u: np.minimum(u, 0),
    "tanh(T)": lambda u: _small_or(u, lambda v: np.log(np.tanh(_exp(v)))),
}


def log_integral(log_term, start, stop, step):
    """∫ f(k) dk from e^start to e^stop, by Simpson's rule in log k."""
    u = np.linspace(start, stop, 2 * int((stop - start) / step / 2) + 3)
    weights = np.where(np.arange(len(u)) % 2, 4.0, 2.0)
    weights[[0, -1]] = 1
    return special.logsumexp(log_term(u) + u, b=weights * (u[1] - u[0]) / 3)


def log_sum(log_term, stop, step):
    """Σ f(k) from 1 to e^stop: the first terms, and the rest by the midpoint rule."""
    head = special.logsumexp(log_term(np.log(np.arange(1, HEAD + 1))))
    return np.logaddexp(head, log_integral(log_term, np.log(HEAD + 0.5), stop, step))


def _quarters(low, high):
    return [Fraction(n, 4) for n in range(round(4 * low), round(4 * high) + 1)]


def _with_kernel(rng, kernels, argument):
    text, log_kernel = rng.choice(list(kernels.items()))
    scale = rng.choice([1, 2, Fraction(1, 3)])
    return text.replace("T", f"{scale}*{argument}"), lambda u: log_kernel(u + np.log(float(scale)))


def _weight(rng):
    """k^-b, perhaps shifted or times a power of a logarithm."""
    shift, q = rng.choice([0, 0, 1, 3]), rng.choice([0, 0, 0, 1, 2])
    text = (f"(k + {shift})" if shift else "k") + "^-b" + f"*log(1 + k)^{q}" * bool(q)
    shifted = np.log(shift) if shift else -np.inf
    return text, lambda u, b: -b * np.logaddexp(u, shifted) + q * np.log(np.logaddexp(0, u))


def spectral_sum(rng):
    rises = rng.random() < 0.4
    (kernel, log_kernel), (weight, log_weight) = _with_kernel(rng, RISING if rises else FALLING, "n*k^-a"), _weight(rng)
    operator = rng.choice(["sum", "sum", "integral"])

    def value(size, a, b):
        def term(u):
            return log_weight(u, b) + log_kernel(size - a * u)

        stop = size / a + 200
        return log_sum(term, stop, 0.04 / a) if operator == "sum" else log_integral(term, 0, stop, 0.04 / a)

    choices = (
        {"a": _quarters(1.25, 3), "b": _quarters(0, 3)} if rises else {"a": _quarters(0.5, 3), "b": _quarters(1.25, 6)}
    )
    assume = ["a > 1", "a + b > 1"] if rises else ["a > 0", "b > 1"]
    return Sample("spectral sum", f"{operator}({weight}*{kernel}, k, 1, oo)", assume, choices, value)


def missing_mass(rng):
    scale, power = rng.choice([2, 3, 5]), rng.choice([1, 2])

    def value(size, a, b):
        def term(u):
            log_p = -a * u - np.log(scale)
            return -b * u - power * _exp(size + _small_or(log_p, lambda v: np.log(-np.log1p(-np.exp(v)))))

        return log_sum(term, size / a + 200, 0.04 / a)

    formula = f"sum(k^-b*(1 - k^-a/{scale})^({power}*n), k, 1, oo)"
    return Sample("missing mass", formula, ["a > 0", "b > 1"], {"a": _quarters(0.5, 3), "b": _quarters(1.25, 4)}, value)


def two_sizes(rng):
    kernel, log_kernel = _with_kernel(rng, FALLING, "n*k^-2")
    steep = "exp" in kernel or "erfc" in kernel or "gamma" in kernel
    with_tail = steep or rng.random() < 0.5

    def value(size, b, theta):
        head = log_sum(lambda u: -b * u + log_kernel(size - 2 * u), theta * size, 0.02)
        return np.logaddexp(head, (1 - b) * theta * size - np.log(b - 1)) if with_tail else head

    formula = f"sum(k^-b*{kernel}, k, 1, M)" + " + sum(k^-b, k, M + 1, oo)" * with_tail
    choices = {"b": _quarters(1.25, 6), "theta": _quarters(0.25, 1)}
    return Sample("two sizes", formula, ["b > 1", "theta > 0"], choices, value, ("M = floor(n^theta)",))


def convolution(rng):
    is_sum, shift = rng.random() < 0.5, rng.choice([1, 2, 5])

    def half(size, near, far):
        """Over the half of the range where the first factor's argument is the smaller."""

        def term(u):
            return -near * np.logaddexp(u, np.log(shift)) - far * (size + np.log1p(-np.exp(u - size)))

        stop = size - np.log(2)
        if not is_sum:
            return log_integral(term, -40, stop, 0.04)
        return np.logaddexp(term(-np.inf), log_sum(term, stop, 0.04))

    formula = f"{'sum' if is_sum else 'integral'}((k + {shift})^-p*(n - k + {shift})^-q, k, 0, n)"
    choices = dict.fromkeys("pq", _quarters(0.25, 2))
    return Sample(
        "convolution",
        formula,
        ["p > 0", "q > 0"],
        choices,
        lambda size, p, q: np.logaddexp(half(size, p, q), half(size, q, p)),
    )


def _log_resolution(log_kernel, size, a):
    """log x at which Σ kernel(k^-a/x) = n."""

    def excess(v):
        return log_sum(lambda u: log_kernel(-a * u - v), -v / a + 200, 0.1 / a) - size

    return optimize.brentq(excess, -a * size - 20, -a * size + 20, xtol=1e-7)


def self_consistent(rng):
    count, log_count = _with_kernel(rng, RISING, "k^-a/x")
    root = f"solve(sum({count}, k, 1, oo) = n, x)"
    if rng.random() < 0.3:
        return Sample(
            "solve", root, ["a > 1"], {"a": _quarters(1.25, 4)}, lambda size, a: _log_resolution(log_count, size, a)
        )
    kernel, log_kernel = _with_kernel(rng, FALLING, f"k^-a/{root}")

    def value(size, a, b):
        v = _log_resolution(log_count, size, a)
        return log_sum(lambda u: -b * u + log_kernel(-a * u - v), size + 200, 0.04 / a)

    choices = {"a": _quarters(1.25, 3), "b": _quarters(1.25, 7)}
    return Sample("solve", f"sum(k^-b*{kernel}, k, 1, oo)", ["a > 1", "b > 1"], choices, value)


def balance(rng):
    first, second, with_log = rng.choice([1, 2, 3]), rng.choice([1, 2, 5]), rng.random() < 0.3

    def value(size, p, s):
        def excess(v):
            logarithm = np.log(np.logaddexp(np.log(2), v)) if with_log else 0
            return np.logaddexp(first * v + logarithm, np.log(second) + p * v + s * size) - size

        return optimize.brentq(excess, -20 * size, 20 * size, xtol=1e-9)

    formula = f"solve(x^{first}{'*log(2 + x)' * with_log} + {second}*x^p*n^s = n, x)"
    return Sample("solve", formula, ["p > 0"], {"p": _quarters(0.25, 3), "s": _quarters(-1, 1.5)}, value)


def _least(function, reach):
    """Of a convex function."""
    return optimize.minimize_scalar(function, bounds=(-reach, reach), method="bounded", options={"xatol": 1e-5}).fun


def frontier(rng):
    weights, powers = [rng.choice([1, 2, 7]) for _ in range(3)], [rng.choice([Fraction(1, 2), 1, 2]) for _ in range(2)]
    extra = rng.choice(["none", "cross", "cross", "log", "floor", "third"])
    terms = [f"{weights[0]}*N^-a", f"{weights[1]}*D^-b" if extra != "log" else "(D/log(2 + D))^-b"]
    terms += {
        "cross": [f"{weights[2]}*N^({powers[0]})*D^(-{powers[1]})"],
        "floor": ["1"],
        "third": [f"K^(-{powers[0]})"],
    }.get(extra, [])
    variables = "N, D, K, 6*N*D*K" if extra == "third" else "N, D, 6*N*D"

    def value(size, a, b):
        def loss(x, room):
            y = room - x
            data = -b * (y - np.log(np.logaddexp(np.log(2), y))) if extra == "log" else np.log(weights[1]) - b * y
            cross = np.log(weights[2]) + powers[0] * x - powers[1] * y if extra == "cross" else -np.inf
            return special.logsumexp([np.log(weights[0]) - a * x, data, float(cross)])

        def best(room):
            return _least(lambda x: loss(x, room), 3 * size)

        room = size - np.log(6)
        if extra == "third":
            return _least(lambda z: np.logaddexp(best(room - z), -float(powers[0]) * z), size)
        return best(room)

    formula = f"minimum({' + '.join(terms)}, {variables} = n)" + " - 1" * (extra == "floor")
    return Sample("minimum", formula, ["a > 0", "b > 0"], dict.fromkeys("ab", _quarters(0.25, 2)), value)


def best_ridge(rng):
    bias, log_bias = _with_kernel(rng, FALLING, "k^-2/x")
    power = rng.choice([Fraction(1, 2), 1])

    def value(size, b):
        def risk(v):
            total = log_sum(lambda u: -b * u + log_bias(-2 * u - v), max(-v, 0) / 2 + 200, 0.05)
            return np.logaddexp(total, -float(power) * v - size)

        return optimize.minimize_scalar(risk, bounds=(-2 * size, -10), method="bounded", options={"xatol": 1e-2}).fun

    formula = f"minimum(sum(k^-b*{bias}, k, 1, oo) + x^(-{power})/n, x)"
    return Sample("minimum", formula, ["b > 1"], {"b": _quarters(1.25, 6)}, value)


def exponential_spectrum(rng):
    kernel, log_kernel = _with_kernel(rng, FALLING, "n*exp(-g*k)")
    geometric = rng.random() < 0.5

    def value(size, b, g):
        k = np.arange(1, size / g + 200)
        head = special.logsumexp((-b * k if geometric else -b * np.log(k)) + log_kernel(size - g * k))
        return (
            head if geometric else np.logaddexp(head, np.log(special.zeta(b, k[-1] + 1)) + log_kernel(np.float64(-50)))
        )

    formula = f"sum({'exp(-b*k)' if geometric else 'k^-b'}*{kernel}, k, 1, oo)"
    choices = {"b": _quarters(1.25, 4), "g": _quarters(0.5, 3)}
    return Sample("exponential spectrum", formula, ["b > 1", "g > 0"], choices, value)


def product(rng):
    shift, power = rng.choice([0, 1, 4]), rng.choice([1, 2])
    if rng.random() < 0.5:

        def value(size, c):
            return power * (special.gammaln(1 + shift) - special.gammaln(1 + shift - c) - c * size)

        formula = f"product((1 - c/(k + {shift}))^{power}, k, 1, n)"
        return Sample("product", formula, ["0 < c < 1"], {"c": _quarters(0.25, 0.75)}, value)

    def logarithm(size, a):
        def term(u):
            return RISING["log(1 + T)"](size - a * np.logaddexp(u, np.log(shift + 1)))

        return log_sum(term, size / a + 200, 0.04 / a)

    formula = f"log(product(1 + n*(k + {shift + 1})^-a, k, 1, oo))"
    return Sample("product", formula, ["a > 1"], {"a": _quarters(1.25, 4)}, logarithm)


def nested(rng):
    kernel, log_kernel = _with_kernel(rng, FALLING, "n*k^-2")

    def value(size, b, c):
        def term(u):
            tail = np.where(u > 25, (1 - c) * u - np.log(c - 1), np.log(special.zeta(c, np.exp(np.minimum(u, 25)))))
            return -b * u + tail + log_kernel(size - 2 * u)

        return log_sum(term, size / 2 + 200, 0.02)

    formula = f"sum(k^-b*{kernel}*sum(j^-c, j, k, oo), k, 1, oo)"
    return Sample("nested sum", formula, ["b > 1", "c > 1"], {"b": _quarters(1.25, 4), "c": _quarters(1.25, 3)}, value)


FAMILIES = [*[spectral_sum] * 4, *[frontier, self_consistent, two_sizes] * 2, missing_mass, convolution, balance]
FAMILIES += [best_ridge, exponential_spectrum, product, nested]


def sample(seed):
    rng = random.Random(seed)
    return rng.choice(FAMILIES)(rng)
