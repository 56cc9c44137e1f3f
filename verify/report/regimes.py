"""The derived laws of a formula, as text, LaTeX or JSON."""

import textwrap
from collections.abc import Iterator
from functools import cache
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from slopecheck.theory.general.asymptotics.derivation import InOrder, Step, print_settings
from slopecheck.theory.general.asymptotics.regimes.laws import Laws, Regime
from slopecheck.theory.general.formulas.rewriting import variable
from slopecheck.theory.general.formulas.typeset import latex_of
from slopecheck.verify.core.results import Formula
from slopecheck.verify.report.latex import render_tex

_ROOT = sympy.Function("Root")


@cache
def _is_plain_name(name: str) -> bool:
    """`sympify` would read N, beta or lambda as something else."""
    try:
        return name.isidentifier() and sympy.sympify(name) == sympy.Symbol(name)
    except (sympy.SympifyError, TypeError):
        return False


class _ForSympify(StrPrinter):  # type: ignore[misc]
    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return str(symbol.name) if _is_plain_name(symbol.name) else f"Symbol({symbol.name!r})"


class _ForPeople(StrPrinter):  # type: ignore[misc]
    def _print_Relational(self, relation: Any) -> str:
        return f"{self._print(relation.lhs)} {relation.rel_op.replace('==', '=')} {self._print(relation.rhs)}"

    def _print_And(self, condition: Any) -> str:
        parts = sorted(condition.args, key=lambda part: (isinstance(part, sympy.Or), str(part)))
        return " and ".join(f"({self._print(p)})" if isinstance(p, sympy.Or) else self._print(p) for p in parts)

    def _print_Or(self, condition: Any) -> str:
        return ", or ".join(sorted(map(self._print, condition.args)))

    def _print_BooleanTrue(self, _: Any) -> str:
        return "always"


def text(expression: sympy.Basic) -> str:
    return str(_ForPeople(print_settings(expression)).doprint(expression)).replace("**", "^")


def latex(expression: sympy.Basic) -> str:
    """A name may hold any character, so it is set by the printer that users' formulas go to."""
    names = {symbol: latex_of(variable(symbol.name)) for symbol in expression.atoms(sympy.Symbol)}
    if expression == sympy.true:
        return r"\text{always}"
    return str(sympy.latex(expression, symbol_names=names, **print_settings(expression)))


def order_text(regime: Regime, size: sympy.Symbol) -> str:
    """The law without its constant."""
    steady = (f for f in sympy.Mul.make_args(regime.leading) if size in f.free_symbols and not f.has(sympy.Sum))
    return text(InOrder(size, sympy.Mul(*steady)))


def _lines(regime: Regime, size: sympy.Symbol) -> Iterator[tuple[sympy.Basic, str, sympy.Basic]]:
    """The law, and each variable's at a minimum. A constant with no closed form gets a name, and a line of its own."""
    laws = [(sympy.Symbol("f"), InOrder(size, *regime.terms))]
    laws += [(sympy.Symbol(name), InOrder(size, law)) for name, law in regime.argmin.items()]
    roots = sorted({root for _, law in laws for root in law.atoms(_ROOT)}, key=str)
    names = {root: sympy.Symbol(f"r_{index}") for index, root in enumerate(roots, 1)}
    yield from ((left, "~", law.xreplace(names)) for left, law in laws)
    yield from ((root.args[0].xreplace({root.args[1]: name}), "=", sympy.S.Zero) for root, name in names.items())


def law_formulas(regime: Regime, size: sympy.Symbol) -> list[Formula]:
    signs = {"~": r"\sim", "=": "="}
    return [
        Formula(name="", text=f"{text(left)} {sign} {text(right)}", latex=f"{latex(left)} {signs[sign]} {latex(right)}")
        for left, sign, right in _lines(regime, size)
    ]


def step_formula(step: Step) -> Formula:
    name = ". ".join(filter(None, [step.name, step.note]))
    return Formula(name=name, text=text(step.statement), latex=latex(step.statement))


def as_json(laws: Laws) -> dict[str, object]:
    """Every formula is a string that `sympy.sympify` reads."""

    def written(expression: sympy.Basic | None) -> str | None:
        return None if expression is None else str(_ForSympify(print_settings(expression)).doprint(expression))

    def regime(found: Regime) -> dict[str, object]:
        return {
            **{key: written(getattr(found, key)) for key in ("when", "leading", "exponent", "log_power", "prefactor")},
            "terms": list(map(written, found.terms)),
            "argmin": {name: written(law) for name, law in found.argmin.items()} or None,
            "notes": list(found.notes),
            "checked_at": [{name: float(x) for name, x in point.items()} for point in found.checked_at],
            "steps": [
                {"name": step.name, "text": text(step.statement), "latex": latex(step.statement), "note": step.note}
                for step in found.steps
            ],
        }

    undecided = [{"when": written(u.when), "reason": u.reason, "estimate": u.estimate} for u in laws.undecided]
    return {"domain": written(laws.domain), "regimes": list(map(regime, laws.regimes)), "undecided": undecided}


def derivations_text(laws: Laws) -> str:
    lines = []
    for number, regime in enumerate(laws.regimes, 1):
        lines.append(f"Regime {number}: {text(regime.when)}" if regime.when != sympy.true else "Derivation")
        for step in regime.steps:
            lines += textwrap.wrap(f"{step.name}. {step.note}", 118, initial_indent="  ", subsequent_indent="  ")
            lines.append(f"      {text(step.statement)}")
        lines.append("")
    return "\n".join(lines)


def table_text(laws: Laws) -> str:
    rows = []
    for number, regime in enumerate(laws.regimes, 1):
        first, *others = (formula.text for formula in law_formulas(regime, laws.variable))
        decimal = regime.prefactor is not None and regime.prefactor.is_number and not regime.prefactor.is_Rational
        others += [f"prefactor = {_decimal(regime.prefactor)}"] if decimal else []
        rows += [(str(number), text(regime.when), first), *(("", "", line) for line in (*others, *regime.notes))]
    for part in laws.undecided:
        rows += [
            ("?", text(part.when), f"undecided: {part.reason}"),
            *([("", "", part.estimate)] if part.estimate else []),
        ]
    rows.insert(0, ("", "Where", "Law"))
    width = max(len(when) for _, when, _ in rows)
    return "\n".join(f"{mark:>3}  {when:<{width}}   {law}" for mark, when, law in rows)


def _decimal(number: sympy.Expr) -> str:
    """SymPy's own value of a sum can be silently wrong."""
    from slopecheck.theory.general.asymptotics.parameters.numeric import value

    found = value(number, {})
    return "unknown" if found is None else f"{float(found):.6g}"


def as_latex(laws: Laws) -> str:
    """A fragment that needs only amsmath."""
    regimes = [
        {
            "when": latex(r.when),
            "laws": law_formulas(r, laws.variable),
            "notes": r.notes,
            "steps": [(s, latex(s.statement)) for s in r.steps],
        }
        for r in laws.regimes
    ]
    undecided = [(latex(part.when), part) for part in laws.undecided]
    return render_tex("regimes", regimes=regimes, undecided=undecided).rstrip()
