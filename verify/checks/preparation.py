"""From a PowerLaw as it is written to one in SymPy, in one size, and with a prediction."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import sympy

from slopecheck.theory.general.arithmetic.preparation import has_operator
from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.theory.general.formulas.parser import free_names
from slopecheck.theory.general.formulas.rewriting import number, substituted, total
from slopecheck.theory.general.formulas.syntax import Node
from slopecheck.verify.checks.finite_size import FiniteSize
from slopecheck.verify.checks.two_sizes import paired_sweep
from slopecheck.verify.claims.claim import Settings
from slopecheck.verify.claims.prediction import LeadingTerm, leading_term, size_symbol
from slopecheck.verify.claims.regimes import Asymptotics, distinct_rivals, number_at
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.stats.judgement import tolerance_band


def _size_name(law: Any, settings: Settings) -> str:
    """The size that the sweep varies: the one named, or else the formula's only name that has no value."""
    finite = FiniteSize.of(law.exact)
    if law.prediction is None and not (finite and finite.is_formula):
        raise InputError(
            "no law can be derived from a Python function: write `exact` as a formula, or add a prediction"
        )
    formula = finite.value if finite and law.prediction is None else law.prediction
    if not (law.along or isinstance(formula, str | Node)):
        return str(size_symbol(formula, settings, law.variable))
    if law.variable is not None:
        return str(law.variable)
    names = set().union(*(free_names(settings.tree(each)) for each in (formula, *law.along.values())))
    free = sorted(names - settings.parameters.keys() - set(map(canonical_name, law.along)))
    if len(free) != 1:
        found = f"{', '.join(free)} with no value" if free else "no size in it"
        raise InputError(f"the formula has {found}: list all but the size in `parameters`, or name the `variable`")
    return free[0]


def on_its_path(law: Any, settings: Settings) -> Any:
    """The law with its second size, if it has one, written in the first. That is rounded unless it goes below 1."""
    law = replace(law, variable=(size := _size_name(law, settings)))
    if not law.along:
        return law
    if len(law.along) > 1:
        raise InputError(f"`along` names {len(law.along)} sizes: give the path of one, like {{'M': 'N^(1/2)'}}")
    ((typed, formula),) = law.along.items()
    other, path = canonical_name(str(typed)), settings.tree(formula, size)
    at = FiniteSize(path).as_function(size, settings, follow=False).value
    seconds = {first: float(at(first)) for first in law.sweep.sizes}
    if not all(0 < second < math.inf for second in seconds.values()):
        raise InputError(f"{other} is not positive all along its path: mend `along`")
    whole, taken = min(seconds.values()) >= 1, path
    if whole:
        seconds = {first: math.floor(second + 0.5) for first, second in seconds.items()}
        taken = Node("floor", (total(path, number(Fraction(1, 2))),))

    def on(route: Node, formula: Any) -> Any:
        return None if formula is None else substituted(settings.tree(formula, size, other), {other: route})

    if (finite := FiniteSize.of(law.exact)) and finite.is_formula:
        finite = replace(finite, value=on(taken, finite.value))
    elif finite:
        both = finite.in_two_sizes((size, other), settings)
        finite = replace(finite, value=partial(_along, both, at, whole))
    values = ", ".join(f"{second:.6g}" for second in seconds.values())
    return replace(
        law,
        prediction=on(path, law.prediction),
        sweep=paired_sweep(law.sweep, (size, other), seconds, law.sweep.trials, law.sweep.name, settings),
        exact=finite,
        rivals={name: on(path, rival) for name, rival in law.rivals.items()},
        notes=(*law.notes, f"Along the path, {other} is {values}."),
        along={},
    )


def _along(both: Any, path: Any, whole: bool, size: float) -> Any:
    second = float(path(size))
    return both(size, math.floor(second + 0.5) if whole else second)


def _leading(regime: Any, size: str, settings: Settings) -> Any:
    """The regime's law. As a float, even a prefactor of 1 is judged; one that oscillates is not."""
    x = sympy.Symbol(size, positive=True)
    prefactor = 1 if regime.prefactor is None else sympy.Float(settings.evaluate(regime.prefactor), 30)
    return prefactor * x**regime.exponent * sympy.log(x) ** (regime.log_power or 0)


def with_prediction(law: Any, settings: Settings) -> Any:
    """A prediction that is missing, or has sums or minima in it, is derived. Its rivals are the regimes beside it."""
    size, finite = law.variable, FiniteSize.of(law.exact)
    written = finite.value if finite and law.prediction is None else law.prediction
    rivals = {name: settings.expression(r, size) if isinstance(r, str | Node) else r for name, r in law.rivals.items()}
    if law.prediction is not None and not isinstance(written, str | Node):
        return replace(law, rivals=rivals, asymptotics=Asymptotics(written, size))
    formula = Asymptotics(settings.tree(written, size), size)
    if law.prediction is not None and not has_operator(formula.formula):
        return replace(law, prediction=settings.expression(written, size), rivals=rivals, asymptotics=formula)
    regime = formula.regime(settings)
    prediction = _leading(regime, size, settings)
    term: LeadingTerm = leading_term(prediction, size, settings)
    if term.prefactor <= 0:
        raise InputError(f"the formula tends to {regime.leading}, which is not positive: change its sign")
    absolute = law.absolute or not term.exponent
    low, high = tolerance_band(term.exponent, law.tolerance, absolute=absolute)
    exponents = {name: number_at(other.exponent, settings) for name, other in formula.neighbours(settings).items()}
    apart, notes = distinct_rivals(exponents, term.exponent, (high - low) / 2)
    x = sympy.Symbol(size, positive=True)
    return replace(
        law,
        prediction=prediction,
        rivals={name: x**exponent if exponent else sympy.S.One for name, exponent in apart.items()} | rivals,
        absolute=absolute,
        prefactor_tolerance=None if regime.prefactor is None else law.prefactor_tolerance,
        derivation=law.derivation or regime.steps,
        notes=(*law.notes, f"The law is derived from the formula: {regime.leading}.", *notes),
        asymptotics=formula,
        exact_limit=term if law.prediction is None else None,
    )
