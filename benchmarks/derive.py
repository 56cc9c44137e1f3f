"""The derivation engine beside SymPy's own `summation`, `series` and `limit`, on formulas whose laws are known.

SymPy has the easier task: it gets numbers for the parameters, one point of each regime, and it also counts as right
if it can only confirm the answer, by finding that the formula over the known law tends to 1.
"""

import contextlib
import multiprocessing
import resource
import statistics
import time
from fractions import Fraction

import sympy
from known_laws import KNOWN, agrees, point_of

from slopecheck.theory import derive
from slopecheck.theory.general.asymptotics.parameters.inert import Inert, Least, Root
from slopecheck.theory.general.asymptotics.regimes.problem import read_problem

SYMPY_SECONDS = 10  # for each regime


def by_engine(known):
    start = time.process_time()
    laws = derive(known.formula, f"{known.size} -> oo", assume=known.assume, define=known.define, along=known.along)
    seconds = time.process_time() - start
    points = {expected: point_of(texts[0]) for expected, texts in known.laws.items()}
    found = {expected: laws.at({k: Fraction(v.p, v.q) for k, v in at.items()}) for expected, at in points.items()}
    return sum(bool(law) and agrees(law.leading, key, known.size, points[key]) for key, law in found.items()), seconds


def closed_by_sympy(part):
    if not isinstance(part, Inert):
        return part.func(*map(closed_by_sympy, part.args)) if part.args else part
    body = closed_by_sympy(part.body)
    if isinstance(part, Root):
        return sympy.solve(body, part.variable)[0]
    if not isinstance(part, Least):
        return (sympy.summation if part.lattice else sympy.integrate)(body, tuple(map(closed_by_sympy, part.args[1:])))
    (x, *others), equations = part.args[1], [left - right for left, right, equal in part.args[2] if equal]
    body = body.subs(sympy.solve(equations, others, dict=True)[0]) if others else body
    return body.subs(x, sympy.solve(body.diff(x), x)[0])


def sympy_attempt(known, expected, point):
    """It ends the process, with status 0 if SymPy got the law."""
    resource.setrlimit(resource.RLIMIT_CPU, (SYMPY_SECONDS, SYMPY_SECONDS))
    values = {name: Fraction(value.p, value.q) for name, value in point.items()}
    problem = read_problem(known.formula, f"{known.size} -> oo", known.assume, known.define, known.along, values)
    size = {sympy.Symbol(known.size): problem.size}
    law = sympy.sympify(expected).xreplace({sympy.Symbol(name): value for name, value in point.items()} | size)
    right = False
    with contextlib.suppress(Exception):
        formula = closed_by_sympy(problem.formula(problem.domain))
        with contextlib.suppress(Exception):
            right = abs(sympy.limit(formula / law, problem.size, sympy.oo).evalf() - 1) < 1e-9
        if not right:
            first = next(sympy.series(formula, problem.size, sympy.oo, n=None))
            right = abs((first / law).subs(problem.size, 10**9).evalf() - 1) < 1e-9
    raise SystemExit(0 if right is True or right is sympy.true else 1)


def by_sympy(known):
    start, right = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime, 0
    for expected, points in known.laws.items():
        attempt = multiprocessing.get_context("fork").Process(
            target=sympy_attempt, args=(known, expected, point_of(points[0]))
        )
        attempt.start()
        attempt.join()
        right += attempt.exitcode == 0
    return right, resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start


def main():
    derive("sum(exp(-n/k)/k^2, k, 1, oo)", "n -> oo")  # Start-up is not counted.
    rows = []
    print(f"{'':32}{'regimes':>8}{'engine':>8}{'seconds':>9}{'SymPy':>8}{'seconds':>9}")
    for known in KNOWN:
        rows.append((len(known.laws), *by_engine(known), *by_sympy(known)))
        print("{:32}{:8}{:8}{:9.1f}{:8}{:9.1f}".format(known.name, *rows[-1]), flush=True)
    regimes, ours, our_seconds, theirs, their_seconds = zip(*rows, strict=True)
    for name, right, seconds in (("The engine", ours, our_seconds), ("SymPy", theirs, their_seconds)):
        times = f"median {statistics.median(seconds):.1f} s, most {max(seconds):.1f} s"
        print(f"{name}: {sum(right)} of {sum(regimes)} right; {times}")


if __name__ == "__main__":
    main()
