"""A TOML claim that is tied to a built-in experiment or to a Python function, as a check."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import sympy

from slopecheck.theory.general.arithmetic.preparation import has_operator
from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.theory.general.formulas.syntax import Node, excerpt
from slopecheck.verify.builtin.catalogue import EXPERIMENTS
from slopecheck.verify.checks.budgets import BUDGET, BudgetSweep
from slopecheck.verify.checks.compute_optimal import ComputeOptimal
from slopecheck.verify.checks.finite_size import FiniteSize
from slopecheck.verify.checks.joint_law import JointLaw
from slopecheck.verify.checks.power_law import PowerLaw
from slopecheck.verify.checks.two_sizes import GridSweep, two_names
from slopecheck.verify.claims.claim import Check, Settings, prepared
from slopecheck.verify.claims.prediction import IF_STATED
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.settings import Number, as_number, as_size, show_number
from slopecheck.verify.loading.claim_schema import BudgetClaim, ExperimentClaim, GridClaim, Simulated, TwoSizes
from slopecheck.verify.loading.python_claims import run_file
from slopecheck.verify.loading.toml_scope import Scope, constant, within
from slopecheck.verify.running.sweep import Sweep

# From the parameters to a check that is not yet prepared.
Builder = Callable[[Settings], Any]


def named_function(text: str, folder: Path, modules: dict[str, ModuleType]) -> Callable[..., Any]:
    """The function that `simulate.py:loss` names. `modules` keeps the files that have been run."""
    file, _, name = text.rpartition(":")
    file = file.removesuffix(":")
    if not file.lower().endswith(".py"):
        raise InputError(f"{excerpt(text)} does not name a function: write it like 'simulate.py:loss'")
    if file not in modules:
        modules[file] = run_file(folder / file)
    functions = {key: value for key, value in vars(modules[file]).items() if callable(value)}
    if name not in functions:
        raise unknown_name(f"function of {file}", name, functions)
    return functions[name]  # type: ignore[no-any-return]


@dataclass
class Experiments:
    """Builds the checks of one TOML file. Each Python file that it names is run once."""

    scope: Scope
    folder: Path
    modules: dict[str, ModuleType] = field(default_factory=dict)

    def check(self, keys: Simulated) -> Callable[[Settings], Check]:
        """All that can be refused is refused here. What is left depends on the parameters' values."""
        builders: dict[type, Callable[[Any], Builder]] = {
            ExperimentClaim: self._power_law,
            GridClaim: self._joint_law,
            BudgetClaim: self._compute_optimal,
        }
        if isinstance(keys, TwoSizes) and keys.absolute:
            raise InputError("a law in two sizes has a relative tolerance: leave `absolute` out")
        if keys.prediction is None and keys.exact is None and getattr(keys, "slope", None) is None:
            raise InputError(
                "it predicts nothing: add `slope`, a formula as `prediction`, or `exact` to derive it from"
            )
        build = builders[type(keys)](keys)

        def plan(settings: Settings) -> Check:
            with within(f"claim {excerpt(keys.id)}"):
                check = prepared(build(settings), settings)
                getattr(check, "validate", lambda settings: None)(settings)
                return check

        return plan

    def _power_law(self, keys: ExperimentClaim) -> Builder:
        names = [canonical_name(name) for name in (keys.x, *keys.along)]
        prediction, rivals = self._predictions(keys, names)
        options: dict[str, Any] = self._options(keys, names) | {
            "absolute": keys.absolute,
            "variable": names[0],
            "quantity": "slope",
        }
        if keys.slope is not None and keys.prefactor is None:
            options["prefactor_tolerance"] = None
        elif "prefactor_tolerance" in keys.model_fields_set:
            options["prefactor_tolerance"] = keys.prefactor_tolerance
        along = {canonical_name(name): self._tree("along", text, names[:1]) for name, text in keys.along.items()}
        sizes, experiment = _sizes("sizes", keys.sizes), self._experiment(keys, names)

        def build(settings: Settings) -> PowerLaw:
            if keys.experiment in EXPERIMENTS and not along:
                given, notes = self._given(keys, names, settings)
                whole = [as_size(size, keys.x) for size in sizes]
                named_sweep = EXPERIMENTS[keys.experiment].load().named_sweep
                sweep = named_sweep(keys.experiment, names[0], whole, keys.trials, given, settings.device)
            else:
                function, arguments, notes = experiment(settings)
                sweep = Sweep(function, sizes, keys.trials, arguments, keys.experiment)
            label = keys.y or "measured value"
            return PowerLaw(
                prediction, sweep, rivals=rivals, y_label=label, notes=[*notes, *keys.unused()], along=along, **options
            )

        return build

    def _joint_law(self, keys: GridClaim) -> Builder:
        names = two_names(keys.x)
        sizes = {canonical_name(name): _sizes("sizes", texts) for name, texts in keys.sizes.items()}
        if sorted(sizes) != sorted(names):
            raise InputError(
                f"`sizes` lists {', '.join(sizes) or 'nothing'}: give a list for {names[0]} and one for {names[1]}"
            )
        options: dict[str, Any] = self._options(keys, names) | {
            "prediction": keys.prediction and self._tree("prediction", keys.prediction, names),
            "rivals": self._rivals(keys, names),
            "prefactor_tolerance": (keys.prefactor_tolerance or None)
            if "prefactor_tolerance" in keys.model_fields_set
            else IF_STATED,
            "y_label": keys.y or "measured value",
        }
        experiment = self._experiment(keys, names)

        def build(settings: Settings) -> JointLaw:
            function, arguments, notes = experiment(settings)
            sweep = GridSweep(function, {name: sizes[name] for name in names}, keys.trials, arguments, keys.experiment)
            return JointLaw(sweep=sweep, notes=notes, **options)

        return build

    def _compute_optimal(self, keys: BudgetClaim) -> Builder:
        names, law = two_names(keys.x), keys.prediction
        prediction: Any = law and not isinstance(law, dict) and self._tree("prediction", law, names)
        if isinstance(law, dict):
            prediction = {canonical_name(name): self._tree("prediction", text, [BUDGET]) for name, text in law.items()}
        options: dict[str, Any] = self._options(keys, names) | {
            "prediction": prediction or None,
            "rivals": self._rivals(keys, [BUDGET]),
            "judged": list(map(canonical_name, keys.judged)),
        }
        design: dict[str, Any] = {
            "cost": self._tree("cost", keys.cost, names),
            "budgets": _sizes("budgets", keys.budgets),
            "window": _sizes("window", keys.window),
            "around": keys.around and self._tree("around", keys.around, [BUDGET]),
            "fractional": list(map(canonical_name, keys.fractional)),
        }
        experiment = self._experiment(keys, names)

        def build(settings: Settings) -> ComputeOptimal:
            function, arguments, notes = experiment(settings)
            sweep = BudgetSweep(
                function, x=names, trials=keys.trials, arguments=arguments, name=keys.experiment, **design
            )
            return ComputeOptimal(sweep=sweep, notes=notes, **options)

        return build

    def _options(self, keys: Simulated, names: Sequence[str]) -> dict[str, Any]:
        output = keys.y if keys.y and keys.experiment not in EXPERIMENTS else "value"
        shared = keys.model_dump(include={"tolerance", "statistic", "correction"})
        return {"exact": self._exact(keys, names), "output": output, **shared}

    def _tree(self, key: str, text: str, names: Sequence[str]) -> Node:
        tree = self.scope.tree(key, text, *names)
        self.scope.require_values(tree, *names)
        if not has_operator(tree):
            with within(key):
                self.scope.symbolic(tree, *names)  # refuses what is too large to work out
        return tree

    def _rivals(self, keys: Simulated, names: Sequence[str]) -> dict[str, Node]:
        return {name: self._tree(f"rival {excerpt(name)}", text, names) for name, text in keys.rivals.items()}

    def _predictions(self, keys: ExperimentClaim, names: Sequence[str]) -> tuple[Any, Mapping[str, Any]]:
        formula, x = self.scope.expression, sympy.Symbol(names[0], positive=True)
        if keys.prediction is not None or keys.slope is None:
            if extra := sorted(keys.model_fields_set & {"slope", "prefactor", "log_power"}):
                if keys.prediction is None:
                    raise InputError(f"`{extra[0]}` goes with `slope`, which is missing: add it, or leave both out")
                raise InputError(f"it has both `prediction` and `{extra[0]}`: keep one")
            return keys.prediction and self._tree("prediction", keys.prediction, names), self._rivals(keys, names)
        logarithm = sympy.log(x) ** formula("log_power", keys.log_power)
        # As a float, even a prefactor of 1 stays in the product and is judged.
        prefactor = 1 if keys.prefactor is None else sympy.Float(1, 30) * formula("prefactor", keys.prefactor)
        rivals = {name: x ** formula(f"rival {excerpt(name)}", text) * logarithm for name, text in keys.rivals.items()}
        return prefactor * x ** formula("slope", keys.slope) * logarithm, rivals

    def _function(self, text: str) -> Callable[..., Any]:
        return named_function(text, self.folder, self.modules)

    def _experiment(self, keys: Simulated, names: Sequence[str]) -> Callable[[Settings], tuple[Any, Any, list[str]]]:
        """From the parameters to the function, its arguments and notes. A built-in one takes both sizes."""
        if ":" in keys.experiment or ".py" in keys.experiment:
            function = self._function(keys.experiment)
            return lambda settings: (function, keys.arguments, [])
        if keys.experiment not in EXPERIMENTS:
            error = unknown_name("experiment", keys.experiment, EXPERIMENTS)
            raise InputError(f"{error} (a function of yours is named like 'simulate.py:loss')")
        for name, value in keys.arguments.items():
            self.scope.expression(name, str(value))

        def built_in(settings: Settings) -> tuple[Any, Any, list[str]]:
            given, notes = self._given(keys, names, settings)
            module = EXPERIMENTS[keys.experiment].load()
            return module.in_both_sizes(keys.experiment, names, given, settings.device), {}, notes

        return built_in

    def _given(self, keys: Simulated, names: Sequence[str], settings: Settings) -> tuple[dict[str, Number], list[str]]:
        """The parameters of a built-in experiment, and a note that says them."""
        module = EXPERIMENTS[keys.experiment].load()
        given = {name: settings[name] for name in module.PARAMETERS if name in settings and name not in names}
        for name, text in keys.arguments.items():
            value = settings.substitute(formula := self.scope.expression(name, str(text)))
            exact = value if value.is_Rational or value == sympy.oo else settings.evaluate(formula)
            given[canonical_name(name)] = as_number(str(exact), name)
        shown = module.DEFAULTS | {name: show_number(given[name]) for name in module.DEFAULTS if name in given}
        return given, [f"{keys.experiment} was run at {', '.join(f'{name} = {text}' for name, text in shown.items())}."]

    def _exact(self, keys: Simulated, names: Sequence[str]) -> FiniteSize | None:
        if keys.exact is None:
            if extra := sorted(keys.model_fields_set & {"exact_kind", "exact_order", "reach"}):
                raise InputError(f"`{extra[0]}` describes `exact`, which is missing: add it")
            return None
        options = keys.exact_kind, keys.exact_order, getattr(keys, "reach", None)
        if ":" in keys.exact:
            return FiniteSize(self._function(keys.exact), *options)
        tree = self.scope.tree("exact", keys.exact, *names)
        self.scope.require_values(tree, *names)
        return FiniteSize(tree, *options)


def _sizes(key: str, texts: Iterable[str]) -> list[float]:
    with within(key):
        return [int(value) if value % 1 == 0 else float(value) for value in map(constant, texts)]
