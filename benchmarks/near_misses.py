"""How many true asymptotic steps are supported, and how many are refuted once they are very slightly wrong.

    python benchmarks/near_misses.py [--seed 0]

Each family is drawn at a random exponent. Its right side is then multiplied or divided by log log n, or by 1.001.
"""

import argparse
import random
from collections import Counter

from slopecheck.theory.general.formulas.conditions import parse_approaches
from slopecheck.theory.general.formulas.parser import parse_tree
from slopecheck.theory.general.steps.statement import statement_of
from slopecheck.verify.checks.step import step_finding

# left ~ right as n -> oo, for any 0 < a < 1.
FAMILIES = [
    ("factorial(n)*n^a", "sqrt(2*pi)*n^(a + 1/2)*(n/e)^n"),
    ("gamma(n + a)/gamma(n)", "n^a"),
    ("binomial(2*n, n)/(n + a)", "4^n/sqrt(pi*n^3)"),
    ("(1 + a/n)^n", "exp(a)"),
    ("n^(a/n) - 1", "a*log(n)/n"),
    ("lambertw(n^a)", "a*log(n)"),
    ("loggamma(a*n)", "a*n*log(n)"),
    ("erfc(a*n)", "exp(-a^2*n^2)/(a*n*sqrt(pi))"),
    ("zeta(1 + a/n)", "n/a"),
    ("log(n + log(n)) + a*log(log(n))", "log(n)"),
    ("sum(1/(k + a), k, 1, n)", "log(n)"),
    ("sum(k^-a, k, 1, n)", "n^(1 - a)/(1 - a)"),
    ("sum(k^(-1 - a), k, n, oo)", "n^-a/a"),
    ("sum(log(k)^a/k, k, 2, n)", "log(n)^(1 + a)/(1 + a)"),
    ("sum(k^a*log(k), k, 1, n)", "n^(1 + a)*log(n)/(1 + a)"),
    ("sum(k^(-1 - a)*(1 - k^(-1 - a))^n, k, 1, oo)", "gamma(a/(1 + a))/(1 + a)*n^(-a/(1 + a))"),
    ("sum(1 - (1 - k^(-1 - a))^n, k, 1, oo)", "gamma(a/(1 + a))*n^(1/(1 + a))"),
    ("sum(1/(1 + k^(1 + a)/n), k, 1, oo)", "pi/(1 + a)/sin(pi/(1 + a))*n^(1/(1 + a))"),
    ("sum(k^-2*exp(-n*k^(-1 - a)), k, 1, oo)", "gamma(1/(1 + a))/(1 + a)*n^(-1/(1 + a))"),
    ("sum(1/(exp(a*k/n) - 1), k, 1, oo)", "n*log(n)/a"),
    ("sum(1 - (1 - a^k)^n, k, 1, oo)", "log(n)/log(1/a)"),
    ("sum(exp(-a*k^2/n), k, 1, oo)", "sqrt(pi*n/a)/2"),
    ("sum(binomial(n, k)^2*(k + a), k, 0, n)", "4^n*sqrt(n/pi)/2"),
    ("sum((1 + a)^k/k, k, 1, n)", "(1 + a)^(n + 1)/(a*n)"),
    ("sum(1/(k*(n - k + a)), k, 1, n - 1)", "2*log(n)/n"),
    ("product(1 + a/k, k, 1, n)", "n^a/gamma(1 + a)"),
    ("integral(log(t)^-a, t, 2, n)", "n/log(n)^a"),
    ("integral(x^(a - 1)*(1 - x)^n, x, 0, 1)", "gamma(a)*n^-a"),
    ("integral(exp(-n*x)*x^a*log(1/x), x, 0, 1)", "gamma(1 + a)*log(n)/n^(1 + a)"),
    ("integral(exp(-n*(x^2 + a*x^4)), x, -oo, oo)", "sqrt(pi/n)"),
    ("expect(max(x - a*n, 0), x ~ normal(0, 1))", "exp(-a^2*n^2/2)/(sqrt(2*pi)*a^2*n^2)"),
    ("minimum(x^a + 1/(n*x), x)", "(1 + a)*(a*n)^(-a/(1 + a))"),
    ("minimum(exp(-a*x) + x/n, x)", "log(n)/(a*n)"),
    ("solve(x^a*log(x) = n, x)", "(a*n/log(n))^(1/a)"),
]


def status(left: str, right: str, a: str) -> str:
    sides = (parse_tree(side, ["n"], {"a": parse_tree(a)}) for side in (left, right))
    statement = statement_of(next(sides), "~", next(sides), limits=parse_approaches(["n -> oo"], []))
    return step_finding(statement, correct=False).status


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    source = random.Random(parser.parse_args().seed)
    counts = {kind: Counter[str]() for kind in ("true", "a stray log log n", "0.1% off")}
    for left, right in FAMILIES:
        a, changes = f"{source.uniform(0.15, 0.85):.2f}", ("", "log(log(n))", "1.001")
        for kind, change in zip(counts, changes, strict=True):
            changed = f"({right}){source.choice('*/')}{change}" if change else right
            counts[kind][found := status(left, changed, a)] += 1
            if found != ("refuted" if change else "supported"):
                print(f"{found}: {left} ~ {changed} at a = {a}")
    for kind, count in counts.items():
        print(f"{kind}: {dict(count)}")


if __name__ == "__main__":
    main()
