"""Symbolic proofs, in a process of their own: SymPy cannot be interrupted safely, but a process can be ended."""

import atexit
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import suppress

import sympy

from slopecheck.theory.general.formulas.symbolic import to_sympy
from slopecheck.theory.general.steps.statement import Span, Statement

CPU_SECONDS = 2.0
WALL_SECONDS = 30.0  # for a system with no CPU timer

_lock = threading.Lock()
_workers: list["subprocess.Popen[bytes]"] = []


def prove(statement: Statement, seconds: float = CPU_SECONDS) -> bool:
    """Whether SymPy proves the statement within that much processor time. False says nothing against it."""
    with _lock:
        try:
            if not _workers:
                command = [sys.executable, "-P", "-m", __name__]
                pipe, environment = subprocess.PIPE, {**os.environ, "PYTHONHASHSEED": "0"}
                _workers.append(
                    subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
                )
            answer = _ask(_workers[0], pickle.dumps((statement, seconds)))
        except OSError:
            answer = b""
        except BaseException:
            _stop()
            raise
        if not answer:
            _stop()
        return answer == b"1"


def _ask(worker: "subprocess.Popen[bytes]", question: bytes) -> bytes:
    assert worker.stdin and worker.stdout
    alarm = threading.Timer(WALL_SECONDS, worker.kill)
    alarm.start()
    try:
        worker.stdin.write(question)
        worker.stdin.flush()
        return worker.stdout.read(1)
    finally:
        alarm.cancel()


@atexit.register
def _stop() -> None:
    while _workers:
        with suppress(OSError), _workers.pop() as worker:
            worker.kill()


def _charts(span: Span) -> list[sympy.Expr]:
    """The parameter in terms of a symbol whose sign SymPy knows. Each form covers the whole range."""
    if span.low == span.high:
        return [sympy.Rational(span.low)] * 3
    kind = {"integer": True} if span.whole else {"real": True}
    signs = {"positive": span.low > 0, "nonnegative": span.low >= 0, "negative": span.high < 0}
    plain = sympy.Symbol(span.name, **kind, **{name: True for name, known in signs.items() if known})
    slack = sympy.Symbol(span.name, **kind, nonnegative=True)
    above = plain if math.isinf(span.low) else sympy.Rational(span.low) + slack
    return [plain, above, plain if math.isinf(span.high) else sympy.Rational(span.high) - slack]


def _simpler(expression: sympy.Expr) -> Iterator[sympy.Expr]:
    yield (expression := expression.doit())
    yield sympy.simplify(expression)
    yield sympy.simplify(sympy.expand_func(sympy.expand(expression)).rewrite(sympy.gamma))


def _proves(statement: Statement, values: dict[str, sympy.Expr]) -> bool:
    approach, size = statement.approach, sympy.Dummy(positive=True)
    if approach:
        near = -size if approach.target is None else to_sympy(approach.target, values) / approach.side + 1 / size
        values = {**values, approach.variable: approach.side * near}
    left, right = to_sympy(statement.left, values), to_sympy(statement.right, values)
    if left.has(sympy.Float) or right.has(sympy.Float):
        return False
    if approach is None:
        return any(form == 0 for form in _simpler(left - right))
    if (left / right).free_symbols - {size}:  # With a parameter in it, `limit` guesses which power is the larger.
        return not left.has(sympy.Sum, sympy.Integral) and bool(sympy.simplify(left / right) == 1)
    ratio = (left / right).doit()
    return not ratio.has(sympy.Sum, sympy.Integral, sympy.Product) and bool(sympy.limit(ratio, size, sympy.oo) == 1)


def _attempt(statement: Statement) -> bool:
    charts = {span.name: _charts(span) for span in statement.spans}
    for forms in dict.fromkeys(tuple(chart[index] for chart in charts.values()) for index in range(3)):
        with suppress(Exception):  # Whatever SymPy raises, it has not proved the step.
            if _proves(statement, dict(zip(charts, forms, strict=True))):
                return True
    return False


def _serve() -> None:
    warnings.simplefilter("ignore")
    while True:  # until the parent closes the pipe
        statement, seconds = pickle.load(sys.stdin.buffer)
        if hasattr(signal, "setitimer"):  # Unhandled, the signal ends the process even inside a huge multiplication.
            signal.setitimer(signal.ITIMER_PROF, seconds)
        sys.stdout.buffer.write(b"1" if _attempt(statement) else b"0")
        sys.stdout.buffer.flush()
        if hasattr(signal, "setitimer"):
            signal.setitimer(signal.ITIMER_PROF, 0)


if __name__ == "__main__":
    with suppress(EOFError):
        _serve()
