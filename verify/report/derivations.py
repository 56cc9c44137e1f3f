"""A theory's derivations and results, as text, LaTeX or JSON."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy

from slopecheck.theory.general.asymptotics.derivation import Step
from slopecheck.verify.report.latex import render_tex

Values = dict[sympy.Symbol, sympy.Rational]

MOMENTUM = sympy.Symbol("momentum", positive=True)  # SymPy would read `beta` back as a function


@dataclass(frozen=True)
class Result:
    """`name` is the key in JSON. The value holds where `condition` does."""

    name: str
    symbol: str
    value: sympy.Basic
    condition: sympy.Basic = sympy.true


@dataclass(frozen=True)
class Section:
    title: str
    steps: tuple[Step, ...]
    results: tuple[Result, ...] = ()


def _results(sections: Sequence[Section]) -> list[Result]:
    return [result for section in sections for result in section.results]


def _decimal(value: sympy.Basic) -> sympy.Float | None:
    return value.evalf(6) if value.is_number and not value.is_Integer else None


def as_json(sections: Sequence[Section]) -> dict[str, object]:
    """`results` and `conditions` hold strings that `sympy.sympify` reads."""
    results = _results(sections)
    return {
        "results": {result.name: str(result.value) for result in results},
        "conditions": {result.name: str(result.condition) for result in results if result.condition != sympy.true},
        "derivations": {
            section.title: [{"name": s.name, "text": s.text, "latex": s.latex, "note": s.note} for s in section.steps]
            for section in sections
        },
    }


def as_text(sections: Sequence[Section], values: Values) -> str:
    lines = []
    for section in sections:
        lines.append(section.title)
        for step in section.steps:
            lines += [f"  {step.name}. {step.note}".rstrip(), f"      {step.text}"]
        lines.append("")
    settings = ", ".join(f"{symbol} = {value}" for symbol, value in values.items())
    lines.append(f"Results at {settings}" if settings else "Results")
    width = max(len(result.name) for result in _results(sections))
    for result in _results(sections):
        decimal = _decimal(result.value)
        line = f"  {result.name:<{width}} = {result.value}" + ("" if decimal is None else f" = {decimal:.6g}")
        condition = "" if result.condition == sympy.true else f"   if {result.condition}"
        lines.append(line.replace("**", "^") + condition)
    return "\n".join(lines)


def as_latex(sections: Sequence[Section], values: Values) -> str:
    """A fragment that needs only amsmath."""
    settings = ", ".join(f"${sympy.latex(symbol)} = {value}$" for symbol, value in values.items())
    results = [_formula(result) for result in _results(sections)]
    return render_tex("derivations", sections=sections, settings=settings, results=results).rstrip()


def _formula(result: Result) -> str:
    decimal = _decimal(result.value)
    approximation = "" if decimal is None else rf" \approx {sympy.latex(decimal)}"
    condition = "" if result.condition == sympy.true else rf" \quad \text{{if }} {sympy.latex(result.condition)}"
    value = sympy.latex(result.value, symbol_names={MOMENTUM: r"\beta"})
    return f"{result.symbol} = {value}{approximation}{condition}"
