"""The distributions that `expect` knows. A new one is one row."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Distribution:
    """`mean` is the mean of F as a formula, and in it the random variable stands for `value`."""

    parameters: tuple[str, ...]
    mean: str
    value: str = "z"


_GAUSSIAN = "integral(F*exp(-z^2/2), z, -oo, oo)/sqrt(2*pi)"
_GAMMA = "integral(F*z^(shape - 1)*exp(-z)/gamma(shape), z, 0, oo)"

DISTRIBUTIONS = {
    "normal": Distribution(("mean", "sd"), _GAUSSIAN, "mean + sd*z"),
    "lognormal": Distribution(("mu", "sigma"), _GAUSSIAN, "exp(mu + sigma*z)"),
    "uniform": Distribution(("low", "high"), "integral(F, z, low, high)/(high - low)"),
    "exponential": Distribution(("rate",), "integral(F*exp(-z), z, 0, oo)", "z/rate"),
    "laplace": Distribution(("mean", "scale"), "integral(F*exp(-abs(z)), z, -oo, oo)/2", "mean + scale*z"),
    "cauchy": Distribution(("centre", "scale"), "integral(F/(1 + z^2), z, -oo, oo)/pi", "centre + scale*z"),
    "gamma": Distribution(("shape", "scale"), _GAMMA, "scale*z"),
    "chisquared": Distribution(("k",), _GAMMA.replace("shape", "k/2"), "2*z"),
    "beta": Distribution(("a", "b"), "integral(F*z^(a - 1)*(1 - z)^(b - 1), z, 0, 1)/beta(a, b)"),
    "student": Distribution(("nu",), "integral(F*(1 + z^2/nu)^(-(nu + 1)/2), z, -oo, oo)/sqrt(nu)/beta(1/2, nu/2)"),
    "pareto": Distribution(("least", "alpha"), "integral(F*alpha*z^(-alpha - 1), z, 1, oo)", "least*z"),
    "bernoulli": Distribution(("p",), "sum(F*(z*p + (1 - z)*(1 - p)), z, 0, 1)"),
    "rademacher": Distribution((), "sum(F, z, 0, 1)/2", "2*z - 1"),
    "binomial": Distribution(("n", "p"), "sum(F*binomial(n, z)*p^z*(1 - p)^(n - z), z, 0, n)"),
    "poisson": Distribution(("mean",), "sum(F*exp(-mean)*mean^z/factorial(z), z, 0, oo)"),
    "geometric": Distribution(("p",), "sum(F*p*(1 - p)^(z - 1), z, 1, oo)"),
}

_SYNONYMS = {"n": "normal", "gaussian": "normal", "u": "uniform", "exp": "exponential", "chi2": "chisquared"}


def distribution_name(typed: str) -> str:
    return _SYNONYMS.get(typed.lower(), typed.lower())
