"""Processor time for each true step of a fixed list, in this version and, if its folder is given, in another.

    python benchmarks/steps.py [FOLDER]

FOLDER holds the other version's `slopecheck` package. Each version runs in a process of its own, one after the other,
and the prover's process is counted too. The steps use only what every version reads.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

UNSEEN = "sum(j^(-a-1)*(1 - j^(-a-1))^n, j, 1, oo)"

# Left, right, the limit, and the range of a.
STEPS = [
    ("(a + 2)^3", "a^3 + 6*a^2 + 12*a + 8", "", [-3, 3]),
    ("gamma(a)*gamma(1 - a)", "pi/sin(pi*a)", "", [0.05, 0.95]),
    ("gamma(2*a)", "2^(2*a - 1)/sqrt(pi)*gamma(a)*gamma(a + 1/2)", "", [0.1, 50]),
    ("atan(a) + atan(1/a)", "pi/2", "", [0.01, 100]),
    ("sum(a^j, j, 0, oo)", "1/(1 - a)", "", [-0.9, 0.9]),
    ("sum(j^-a, j, 1, oo)", "zeta(a)", "", [1.1, 8]),
    ("sum((-1)^(j + 1)/j^a, j, 1, oo)", "(1 - 2^(1 - a))*zeta(a)", "", [1.1, 4]),
    ("sum(1/(j^2 + a^2), j, -oo, oo)", "pi/a/tanh(pi*a)", "", [0.01, 100]),
    ("product(1 - a^2/j^2, j, 1, oo)", "sin(pi*a)/(pi*a)", "", [0.01, 0.99]),
    ("integral(x^(a - 1)*exp(-x), x, 0, oo)", "gamma(a)", "", [0.1, 20]),
    ("integral(x^(a - 1)*(1 - x)^(2*a), x, 0, 1)", "beta(a, 2*a + 1)", "", [0.1, 9]),
    ("integral(1/(1 + x^a), x, 0, oo)", "pi/a/sin(pi/a)", "", [1.1, 9]),
    ("integral(x^(a - 1)/(exp(x) - 1), x, 0, oo)", "gamma(a)*zeta(a)", "", [1.1, 6]),
    ("integral(exp(-x^2/2 + a*x), x, -oo, oo)", "sqrt(2*pi)*exp(a^2/2)", "", [-3, 3]),
    ("minimum(a*x + 1/x, x)", "2*sqrt(a)", "", [0.1, 10]),
    ("minimum(x^-a + 1/y, x, y, x*y = 100)", "(1 + a)*(100*a)^(-a/(1 + a))", "", [0.2, 3]),
    ("factorial(n)", "sqrt(2*pi*n)*(n/e)^n", "n -> oo", None),
    ("gamma(n + a)/gamma(n)", "n^a", "n -> oo", [-2, 2]),
    ("(1 + a/n)^n", "exp(a)", "n -> oo", [-3, 3]),
    ("sum(1/j, j, 1, n)", "log(n)", "n -> oo", None),
    (UNSEEN, "gamma(a/(a + 1))/(a + 1)*n^(-a/(a + 1))", "n -> oo", [0.1, 3]),
    ("sum(1 - (1 - j^-a)^n, j, 1, oo)", "gamma(1 - 1/a)*n^(1/a)", "n -> oo", [1.1, 5]),
    ("sum(j^-a, j, 1, n)", "n^(1 - a)/(1 - a)", "n -> oo", [-2, 0.9]),
    ("sum(j^-a, j, n, oo)", "n^(1 - a)/(a - 1)", "n -> oo", [1.1, 5]),
    ("sum(1/(1 + n*j^a), j, 1, oo)", "pi/a/sin(pi/a)*n^(-1/a)", "n -> 0", [1.2, 4]),
    ("sum(j^-2*exp(-n*j^-a), j, 1, oo)", "gamma(1/a)/a*n^(-1/a)", "n -> oo", [0.5, 4]),
    ("sum(exp(-n*j^2), j, 1, oo)", "sqrt(pi/n)/2", "n -> 0", None),
    ("integral(x^(a - 1)*(1 - x)^n, x, 0, 1)", "gamma(a)*n^-a", "n -> oo", [0.2, 3]),
    ("integral(1/log(t), t, 2, n)", "n/log(n)", "n -> oo", None),
    ("minimum(x^a + 1/(n*x), x)", "(1 + a)*(a*n)^(-a/(a + 1))", "n -> oo", [0.3, 3]),
]


def processor_seconds() -> float:
    me = psutil.Process()
    return sum(me.cpu_times()[:4]) + sum(sum(child.cpu_times()[:2]) for child in me.children())


def measure(folder: Path) -> list[tuple[float, str, bool]]:
    from slopecheck.verify import load_claims, run_claims

    found = []
    for left, right, limit, ends in [("a + a", "2*a", "", [0, 1]), *STEPS]:  # The first only starts the prover.
        lines = ["[parameters]", f"a = {ends or 1}", "[[step]]", "id = 's'", f"left = '{left}'", f"right = '{right}'"]
        lines += ["relation = '~'", f"as = '{limit}'"] if limit else []
        (path := folder / "step.toml").write_text("\n".join(lines))
        claims, start = load_claims(path), processor_seconds()
        result = run_claims(claims).claims[0]
        found.append((processor_seconds() - start, result.status, result.reason.startswith("Proved")))
    return found[1:]


def in_a_process(package: str | None) -> list[tuple[float, str, bool]]:
    environment = os.environ | ({"PYTHONPATH": package} if package else {})
    command = [sys.executable, __file__, "--measure"]
    return json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)


def main() -> None:
    versions = dict(zip(("this", "other"), map(in_a_process, [None, *sys.argv[1:2]]), strict=False))
    for (left, *_), *rows in zip(STEPS, *versions.values(), strict=True):
        print(
            f"{left:50}", *(f"{seconds:6.2f} s {'proved' if proved else status:12}" for seconds, status, proved in rows)
        )
    times = {name: [row[0] for row in rows] for name, rows in versions.items()}
    for name, rows in versions.items():
        counts = f"{sum(row[1] == 'supported' for row in rows)} supported, {sum(row[2] for row in rows)} proved"
        print(f"{name}: median {statistics.median(times[name]):.2f} s, total {sum(times[name]):.1f} s, {counts}")
    if "other" in times:
        print(f"ratio of medians: {statistics.median(times['other']) / statistics.median(times['this']):.1f}")


if __name__ == "__main__":
    if sys.argv[1:] == ["--measure"]:
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(measure(Path(scratch))))
    else:
        main()
