"""The steps of a TOML file, as Claims."""

from collections.abc import Sequence
from dataclasses import replace

from slopecheck.theory.general.formulas.conditions import parse_approaches, parse_conditions
from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.theory.general.formulas.parser import defined_tree, parse_tree
from slopecheck.theory.general.formulas.syntax import Node, excerpt
from slopecheck.theory.general.steps.statement import INEQUALITIES, Span, Statement, statement_of
from slopecheck.verify.checks.step import StepCheck
from slopecheck.verify.checks.step_wording import show_value
from slopecheck.verify.claims.claim import Claim
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.loading.claim_schema import StepEntry
from slopecheck.verify.loading.toml_scope import Scope, within


def step_claim(keys: StepEntry, scope: Scope, earlier: Sequence[StepCheck] | None) -> Claim:
    with within("along"):
        scope = _along(keys.along, scope)
    with within("as"):
        limits = parse_approaches(keys.limit, scope.values, scope.definitions)
    names = [*scope.values, *(limit.variable for limit in limits)]
    left, right = (_side(key, text, names, scope) for key, text in (("left", keys.left), ("right", keys.right)))
    with within("assume"):
        conditions = [found for text in keys.assume for found in parse_conditions(text, names, scope.definitions)]
        if any(name in scope.sequences for c in conditions for name in c.smaller.free | c.larger.free):
            raise InputError("nothing can be assumed of a sequence: give its elements a range, or define them")
    spans = [scope.spans.get(name) or Span(name, value or 0, value or 0) for name, value in scope.values.items()]
    statement = statement_of(left, keys.relation, right, spans, limits, conditions, keys.tolerance)
    fixed = tuple(span.name for span in statement.spans if span.name not in scope.spans)
    check, words = StepCheck(keys.id, statement, fixed, earlier), keys.statement or _in_words(keys, statement, fixed)
    return Claim(keys.id, check, words, keys.source, scope.values, expected=keys.expected)


def _along(paths: Sequence[str], scope: Scope) -> Scope:
    """A path such as M = n^theta is a definition for this step alone."""
    for path in paths:
        name, equals, formula = path.partition("=")
        if not equals or not (name := canonical_name(name.strip())).isidentifier():
            raise InputError(f"{excerpt(path)} is not a path: write it like 'M = n^theta'")
        tree = {name: defined_tree(formula, scope.definitions)}
        earlier = {other: _written_out(old, tree) for other, old in scope.definitions.items()}
        scope = replace(scope, definitions=earlier | tree)
    return scope


def _written_out(node: Node, trees: dict[str, Node]) -> Node:
    if node.kind == "name":
        return trees.get(canonical_name(node.name), node)
    own = set(map(canonical_name, node.binding()[1]))
    return node if own & trees.keys() else replace(node, args=tuple(_written_out(arg, trees) for arg in node.args))


def _side(key: str, text: str, names: Sequence[str], scope: Scope) -> Node:
    try:
        with within(key, ", "):
            return parse_tree(text, names, scope.definitions, sequences=scope.sequences, remainders=True)
    except InputError as error:
        if "is not a known name" not in str(error):
            raise
        raise InputError(f"{error} (a new variable needs a value or a range under [parameters])") from None


def _in_words(keys: StepEntry, statement: Statement, fixed: Sequence[str]) -> str:
    ranges = [
        f"{show_value(s.low)} ≤ {s.name}{'[i]' * s.sequence} ≤ {show_value(s.high)}" + " (whole)" * s.whole
        for s in statement.spans
        if s.name not in fixed
    ]
    kinds = {"=": "An identity", "~": "An asymptotic equivalence", **dict.fromkeys(INEQUALITIES, "An inequality")}
    kind = "An expansion" if statement.has_remainder else kinds.get(statement.relation, "An order of growth")
    clauses = [*ranges, *keys.along, *keys.assume]
    return f"{kind}, for {', '.join(clauses)}" if clauses else kind
