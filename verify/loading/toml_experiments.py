"""A TOML claim that is tied to a built-in experiment or to a Python function, as a PowerLaw."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import sympy

from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.theory.general.formulas.syntax import excerpt
from slopecheck.verify.builtin.catalogue import EXPERIMENTS
from slopecheck.verify.checks.finite_size import FiniteSize
from slopecheck.verify.checks.power_law import PowerLaw
from slopecheck.verify.claims.claim import Check, Settings
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.settings import as_number, as_size, show_number
from slopecheck.verify.loading.claim_schema import ExperimentClaim
from slopecheck.verify.loading.python_claims import run_file
from slopecheck.verify.loading.toml_scope import Scope, constant, within
from slopecheck.verify.running.sweep import Sweep


@dataclass
class Experiments:
    """Builds the checks of one TOML file. Each Python file that it names is run once."""

    scope: Scope
    folder: Path
    modules: dict[str, ModuleType] = field(default_factory=dict)

    def check(self, keys: ExperimentClaim) -> Callable[[Settings], Check]:
        """All that can be refused is refused here. What is left depends on the parameters' values."""
        size = canonical_name(keys.x)
        prediction, rivals = self._predictions(keys, size)
        sweep, exact = self._sweep(keys, size), self._exact(keys, size)
        stated = keys.prediction is not None or keys.prefactor is not None

        def plan(settings: Settings) -> Check:
            with within(f"claim {excerpt(keys.id)}"):
                planned, notes = sweep(settings)
                law = PowerLaw(
                    prediction,
                    planned,
                    exact,
                    rivals,
                    prefactor_tolerance=keys.prefactor_tolerance if stated else None,
                    variable=size,
                    output=keys.y if keys.y and keys.experiment not in EXPERIMENTS else "value",
                    quantity="slope",
                    y_label=keys.y or "measured value",
                    notes=notes,
                    **keys.model_dump(include={"tolerance", "absolute", "statistic", "correction"}),
                )
                law.validate(settings)
                return law

        return plan

    def _predictions(self, keys: ExperimentClaim, size: str) -> tuple[sympy.Expr, dict[str, sympy.Expr]]:
        formula, x = self.scope.expression, sympy.Symbol(size, positive=True)
        if keys.prediction is not None:
            if extra := sorted(keys.model_fields_set & {"slope", "prefactor", "log_power"}):
                raise InputError(f"it has both `prediction` and `{extra[0]}`: keep one")
            rivals = {name: formula(f"rival {excerpt(name)}", text, size) for name, text in keys.rivals.items()}
            return formula("prediction", keys.prediction, size), rivals
        if keys.slope is None:
            raise InputError("it predicts nothing: add `slope`, or a formula as `prediction`")
        logarithm = sympy.log(x) ** formula("log_power", keys.log_power)
        # As a float, even a prefactor of 1 stays in the product and is judged.
        prefactor = 1 if keys.prefactor is None else sympy.Float(1, 30) * formula("prefactor", keys.prefactor)
        rivals = {name: x ** formula(f"rival {excerpt(name)}", text) * logarithm for name, text in keys.rivals.items()}
        return prefactor * x ** formula("slope", keys.slope) * logarithm, rivals

    def _function(self, text: str) -> Callable[..., Any]:
        file, _, name = text.rpartition(":")
        file = file.removesuffix(":")
        if not file.lower().endswith(".py"):
            raise InputError(f"{excerpt(text)} does not name a function: write it like 'simulate.py:loss'")
        if file not in self.modules:
            self.modules[file] = run_file(self.folder / file)
        functions = {key: value for key, value in vars(self.modules[file]).items() if callable(value)}
        if name not in functions:
            raise unknown_name(f"function of {file}", name, functions)
        return functions[name]  # type: ignore[no-any-return]

    def _sweep(self, keys: ExperimentClaim, size: str) -> Callable[[Settings], tuple[Sweep, list[str]]]:
        with within("sizes"):
            exact_sizes = [constant(text) for text in keys.sizes]
        sizes = [int(value) if value % 1 == 0 else float(value) for value in exact_sizes]
        if ":" in keys.experiment or ".py" in keys.experiment:
            sweep = Sweep(self._function(keys.experiment), sizes, keys.trials, keys.arguments, keys.experiment)
            return lambda settings: (sweep, [])
        if keys.experiment not in EXPERIMENTS:
            error = unknown_name("experiment", keys.experiment, EXPERIMENTS)
            raise InputError(f"{error} (a function of yours is named like 'simulate.py:loss')")
        arguments = {name: self.scope.expression(name, str(value)) for name, value in keys.arguments.items()}
        return partial(_built_in, keys, size, [as_size(value, keys.x) for value in exact_sizes], arguments)

    def _exact(self, keys: ExperimentClaim, size: str) -> FiniteSize | None:
        if keys.exact is None:
            if extra := sorted(keys.model_fields_set & {"exact_kind", "exact_order", "reach"}):
                raise InputError(f"`{extra[0]}` describes `exact`, which is missing: add it")
            return None
        if ":" in keys.exact:
            return FiniteSize(self._function(keys.exact), keys.exact_kind, keys.exact_order, keys.reach)
        tree = self.scope.tree("exact", keys.exact, size)
        self.scope.require_values(tree, size)
        return FiniteSize(tree, keys.exact_kind, keys.exact_order, keys.reach)


def _built_in(
    keys: ExperimentClaim, size: str, sizes: list[float], arguments: Mapping[str, sympy.Expr], settings: Settings
) -> tuple[Sweep, list[str]]:
    module = EXPERIMENTS[keys.experiment].load()
    given = {name: settings[name] for name in module.PARAMETERS if name in settings and name != size}
    for name, formula in arguments.items():
        value = settings.substitute(formula)
        exact = value if value.is_Rational or value == sympy.oo else settings.evaluate(formula)
        given[canonical_name(name)] = as_number(str(exact), name)
    values = [
        f"{name} = {show_number(given[name]) if name in given else text}" for name, text in module.DEFAULTS.items()
    ]
    note = f"{keys.experiment} was run at {', '.join(values)}."
    return module.named_sweep(keys.experiment, size, sizes, keys.trials, given, settings.device), [note]
