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
from functools import partial

import sympy

from slopecheck.theory.general.arithmetic.preparation import has_operator
from slopecheck.theory.general.formulas.calculus import worked_out
from slopecheck.theory.general.formulas.names import REMAINDERS
from slopecheck.theory.general.formulas.symbolic import to_sympy, to_tree
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.theory.general.steps.standard_forms import looked_up
from slopecheck.theory.general.steps.statement import Span, Statement

CPU_SECONDS = 2.0
GRACE_SECONDS = 1.0  # after which a worker that has not heeded the timer is ended
WALL_SECONDS = 30.0  # for a system with no CPU timer

_UNPROVABLE = {"minimum", "argmin", "solve", "element", *REMAINDERS}
_lock = threading.Lock()
_workers: list["subprocess.Popen[bytes]"] = []


def prove(statement: Statement, seconds: float = CPU_SECONDS, *, by_table: bool = False) -> bool:
    """Whether SymPy proves the statement within that much processor time. False says nothing against it.

    `by_table` tries only sums and integrals that have a standard form.
    """
    provable = statement.relation in {"=", "~"} and len(statement.limits) < 2
    provable &= _UNPROVABLE.isdisjoint(statement.left.kinds | statement.right.kinds)
    # With a parameter in the ratio, `limit` guesses which power is the larger.
    provable &= not (statement.limits and any(span.varies for span in statement.spans))
    return provable and bool(_ask("table" if by_table else "proof", statement, seconds))


def closed_form(statement: Statement, seconds: float = CPU_SECONDS / 2) -> Node | None:
    """A right side from SymPy: the left side worked out, or the right with what it lacks. It may be wrong."""
    if statement.left.kinds & _UNPROVABLE:
        return None
    found = _ask("closed form", statement, seconds)
    return found if isinstance(found, Node) else None


def _ask(*question: object) -> object:
    with _lock:
        try:
            if not _workers:
                command = [sys.executable, "-P", "-m", __name__]
                pipe, environment = subprocess.PIPE, {**os.environ, "PYTHONHASHSEED": "0"}
                _workers.append(
                    subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
                )
            return _exchange(_workers[0], pickle.dumps(question))
        except (OSError, EOFError, pickle.UnpicklingError):
            _stop()
            return None
        except BaseException:
            _stop()
            raise


def _exchange(worker: "subprocess.Popen[bytes]", question: bytes) -> object:
    assert worker.stdin and worker.stdout
    alarm = threading.Timer(WALL_SECONDS, worker.kill)
    alarm.start()
    try:
        worker.stdin.write(question)
        worker.stdin.flush()
        return pickle.load(worker.stdout)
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
    if len(expression.atoms(sympy.Sum, sympy.Integral, sympy.Product)) == 1:  # There is nothing for it to cancel.
        return
    expression = expression.replace(sympy.beta, lambda a, b=None: sympy.expand_func(sympy.beta(a, b or a)))
    yield sympy.gammasimp(expression) if expression.has(sympy.gamma) else sympy.expand(expression)
    yield sympy.simplify(expression)
    yield sympy.simplify(sympy.expand_func(sympy.expand(expression)).rewrite(sympy.gamma))


def _is_positive(expression: sympy.Expr, statement: Statement) -> bool:
    """Over the ranges of the parameters, counted from either end."""
    charts = [_charts(span) for span in statement.spans if span.varies]
    forms = (expression.xreplace({chart[0]: chart[index] for chart in charts}) for index in range(3))
    return any(sympy.factor(form).is_positive for form in forms)


def _proves(statement: Statement, values: dict[str, sympy.Expr], by_table: bool) -> bool:
    size = sympy.Dummy(positive=True)
    for limit in statement.limits:
        near = -size if limit.target is None else to_sympy(limit.target, values) / limit.side + 1 / size
        values = {**values, limit.variable: limit.side * near}
    left, right = (to_sympy(worked_out(side), values) for side in (statement.left, statement.right))
    if left.has(sympy.Float) or right.has(sympy.Float):
        return False
    claim = left / right if statement.limits else left - right
    if by_table and (claim := looked_up(claim, partial(_is_positive, statement=statement))) is None:
        return False
    if not statement.limits:
        return any(form == 0 for form in _simpler(claim))
    ratio = claim.doit()
    return not ratio.has(sympy.Sum, sympy.Integral, sympy.Product) and bool(sympy.limit(ratio, size, sympy.oo) == 1)


def _closed(statement: Statement, values: dict[str, sympy.Expr]) -> Node | None:
    if not all(form.is_Symbol or form.is_number for form in values.values()):
        return None
    found = to_sympy(worked_out(statement.left), values).doit()
    if not has_operator(statement.left):
        right = to_sympy(statement.right, values)
        lacking = sympy.simplify(sympy.expand(found - right))
        return to_tree(right + lacking) if sympy.count_ops(lacking) <= sympy.count_ops(found) else None
    found = found.replace(lambda part: part.is_Piecewise, lambda part: part.args[0].expr)
    tree = to_tree(sympy.simplify(found))
    return None if has_operator(tree) else tree


def _attempt(task: str, statement: Statement) -> object:
    charts, count = {span.name: _charts(span) for span in statement.spans}, 1 if task == "table" else 3
    for forms in dict.fromkeys(tuple(chart[index] for chart in charts.values()) for index in range(count)):
        with suppress(Exception):  # Whatever SymPy raises, it has not proved the step.
            values = dict(zip(charts, forms, strict=True))
            if found := _closed(statement, values) if task == "closed form" else _proves(statement, values, count == 1):
                return found
    return None


class _TimeUp(BaseException):
    """SymPy does not catch this."""


def _time_up(*_: object) -> None:
    raise _TimeUp


def _timed(task: str, statement: Statement, seconds: float) -> object:
    """A proof that is interrupted counts for nothing, and what SymPy had cached of it is dropped."""
    if not hasattr(signal, "setitimer"):
        return _attempt(task, statement)
    signal.signal(signal.SIGVTALRM, _time_up)
    try:
        try:
            # Unhandled, the first signal ends the process even inside a huge multiplication.
            signal.setitimer(signal.ITIMER_PROF, seconds + GRACE_SECONDS)
            signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
            return _attempt(task, statement)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except _TimeUp:
        sympy.core.cache.clear_cache()
        return None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _serve() -> None:
    warnings.simplefilter("ignore")
    sympy.simplify(sympy.gamma(sympy.Dummy()) + 1)  # What it imports on first use is not charged to a proof.
    while True:  # until the parent closes the pipe
        sys.stdout.buffer.write(pickle.dumps(_timed(*pickle.load(sys.stdin.buffer))))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(EOFError):
        _serve()
