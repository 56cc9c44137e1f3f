"""A [[derivation]] of a TOML claim file, as a Claim."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Annotated, Any

from pydantic import Field

from slopecheck.verify.claims.claim import Check, Claim, Settings
from slopecheck.verify.loading import claim_schema as schema
from slopecheck.verify.loading.toml_scope import Scope


class DerivationEntry(schema.Entry):
    formula: schema.Text
    limit: str = Field(alias="as")
    along: dict[str, schema.Text] = Field(default_factory=dict, max_length=20)
    terms: Annotated[int, Field(ge=1, le=6)] = 1


def derivation_claim(table: Mapping[str, Any], scope: Scope, definitions: Mapping[str, str]) -> Claim:
    """A parameter with a range stays symbolic within it, and one with only a value takes that value."""
    from slopecheck.theory.general.asymptotics.regimes.problem import Problem, read_problem
    from slopecheck.verify.checks.derivation import DerivationCheck

    keys = schema.validated(DerivationEntry, table)
    used = read_problem(keys.formula, keys.limit, keys.assume, definitions, keys.along, declared=scope.values).names
    spans = [span for name, span in scope.spans.items() if name in used]
    ends = [(span, sign, end) for span in spans for sign, end in ((">=", span.low), ("<=", span.high))]
    ranges = [f"`{span.name}` {sign} {Fraction(end)}" for span, sign, end in ends if not math.isinf(end)]

    def problem(values: Mapping[str, Any]) -> Problem:
        fixed = {name: values[name] for name in used if name in values and name not in scope.spans}
        return read_problem(
            keys.formula, keys.limit, [*ranges, *keys.assume], definitions, keys.along, fixed, scope.values
        )

    def check(settings: Settings) -> Check:
        return DerivationCheck(problem(settings.parameters), keys.terms)

    problem(scope.values).domain  # noqa: B018  # Assumptions that contradict one another are named now.
    over = ", ".join([*(text.replace("`", "") for text in ranges), *keys.assume])
    statement = f"The laws of a formula as {keys.limit}" + (f", for {over}" if over else "")
    return Claim(keys.id, check, keys.statement or statement, keys.source, scope.values, expected=keys.expected)
