"""The steps and claims of a TOML file, as Claims."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import sympy

from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.theory.general.formulas.syntax import excerpt
from slopecheck.verify.checks.step import StepCheck
from slopecheck.verify.claims.claim import Check, Claim
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.files import read_text
from slopecheck.verify.loading import claim_schema as schema
from slopecheck.verify.loading.toml_derivations import derivation_claim
from slopecheck.verify.loading.toml_experiments import Experiments
from slopecheck.verify.loading.toml_scope import Scope, constant, read_scope, within
from slopecheck.verify.loading.toml_steps import step_claim
from slopecheck.verify.loading.toml_tables import claim_of_each_group, claim_table


def toml_claims(path: Path) -> list[Claim]:
    text = read_text(path, schema.MAX_BYTES, "split it, and keep data in a file of its own")
    with within(str(path)):
        file = schema.parse_claim_file(text)
        if not (file.derivation or file.step or file.claim):
            raise InputError("has no [[step]] and no [[claim]] or [[derivation]]: add one")
        scope = read_scope(file)
        experiments = Experiments(scope, path.parent)
        claims: list[Claim] = []
        for number, table in enumerate(file.derivation, 1):
            with within(_place("derivation", number, table)):
                claims.append(derivation_claim(table, scope, file.definitions))
        meant_to_hold: list[StepCheck] = []
        for number, table in enumerate(file.step, 1):
            with within(_place("step", number, table)):
                keys = schema.validated(schema.StepEntry, table)
                claims.append(step_claim(keys, scope, None if keys.expected == "refuted" else tuple(meant_to_hold)))
                if keys.expected != "refuted" and isinstance(check := claims[-1].check, StepCheck):
                    meant_to_hold.append(check)
        for number, table in enumerate(file.claim, 1):
            with within(_place("claim", number, table)):
                claims += claim_of_each_group(_claim(table, scope, experiments), table.get("by"))
        ids = [claim.id for claim in claims]
        if repeated := [name for name in ids if ids.count(name) > 1]:
            raise InputError(f"two entries have the id {excerpt(repeated[0])}: give each its own")
    return claims


def _place(kind: str, number: int, table: Mapping[str, Any]) -> str:
    return f"{kind} {excerpt(table['id']) if isinstance(table.get('id'), str) else number}"


def _claim(table: Mapping[str, Any], scope: Scope, experiments: Experiments) -> Claim:
    table = schema.on_one_size(table)
    keys: Any = schema.validated(schema.claim_model(table), table)
    with within("grid"):
        grid = [{canonical_name(name): list(map(constant, axis)) for name, axis in part.items()} for part in keys.grid]
        if unknown := [name for part in grid for name in part if name not in scope.values]:
            raise unknown_name("parameter", unknown[0], scope.values)
    # A parameter that has only a range takes its values from the grid.
    firsts = {name: axis[0] for part in grid for name, axis in part.items() if axis and scope.values[name] is None}
    scope = replace(scope, values={**scope.values, **firsts})
    check: Any
    if isinstance(keys, schema.Simulated):
        check = replace(experiments, scope=scope).check(keys)
        sloped = isinstance(keys, schema.Law) and keys.slope is not None and f"{keys.x}^({keys.slope})"
        law = keys.prediction or sloped or keys.exact
        statement = f"What {keys.experiment} measures follows {law}"
    elif isinstance(keys, schema.FitClaim):
        check = _fitted(keys, scope, experiments.folder)
        statement = f"Fitted to {_files(keys)} in {keys.law}, {keys.parameter} equals {keys.prediction}"
    else:
        check = _recorded(keys, scope, experiments.folder)
        statement = f"In {_files(keys)}, {keys.y} follows {keys.x}^({keys.slope})"
    assumptions = []
    for condition in scope.conditions(keys.assume):
        with within("assume"):
            for side in (condition.smaller, condition.larger):
                scope.require_values(side)
            relation = sympy.Lt if condition.strict else sympy.Le
            assumptions.append(relation(scope.symbolic(condition.smaller), scope.symbolic(condition.larger)))
    return Claim(
        keys.id,
        check,
        keys.statement or statement,
        keys.source,
        scope.values,
        assumptions,
        (),
        keys.expected,
        grid=grid,
    )


def _files(keys: schema.FromFile) -> str:
    return keys.data if isinstance(keys.data, str) else ", ".join(keys.data)


def _shared(keys: schema.DataClaim | schema.FitClaim, scope: Scope, folder: Path) -> dict[str, Any]:
    return {
        "data": claim_table(keys, folder),
        "rivals": {name: scope.expression(f"rival {excerpt(name)}", text) for name, text in keys.rivals.items()},
        **keys.model_dump(include={"tolerance", "absolute", "groups"}),
    }


def _recorded(keys: schema.DataClaim, scope: Scope, folder: Path) -> Check:
    from slopecheck.verify.checks.recorded import RecordedSlope

    check = RecordedSlope(
        slope=scope.expression("slope", keys.slope),
        prefactor=None if keys.prefactor is None else scope.expression("prefactor", keys.prefactor),
        notes=keys.unused(),
        log_power=scope.expression("log_power", keys.log_power),
        **keys.model_dump(include={"x", "y", "errors", "statistic", "correction", "prefactor_tolerance"}),
        **_shared(keys, scope, folder),
    )
    check.runs()  # A wrong column is named now, before any trial is run.
    return check


def _fitted(keys: schema.FitClaim, scope: Scope, folder: Path) -> Check:
    from slopecheck.verify.checks.fitted_parameter import FittedParameter

    return FittedParameter(
        prediction=scope.expression("prediction", keys.prediction),
        fixed={name: scope.expression(f"fixed {excerpt(name)}", text) for name, text in keys.fixed.items()},
        bounds={name: (low, high) for name, (low, high) in keys.bounds.items()},
        **keys.model_dump(include={"law", "parameter", "objective", "delta"}),
        **_shared(keys, scope, folder),
    )
