"""From the text of a law to a program: which names are data, which are fixed, and which are to be fitted."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from slopecheck.theory.general.formulas.functions import FUNCTIONS
from slopecheck.theory.general.formulas.names import canonical_name, function_name
from slopecheck.theory.general.formulas.parser import parse_tree, typed_names
from slopecheck.theory.general.formulas.syntax import Node, excerpt
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.tables.program import Instruction, Program, compile_tree
from slopecheck.verify.tables.selection import column_formula, exact_column
from slopecheck.verify.tables.table import Table

MAX_LENGTH = 8000
MAX_PARAMETERS = 24
MOST_LAWS = 20  # in one comparison
SHORT_NAME = 2  # letters: in so short a name, case carries meaning
_EXAMPLE = "'loss = E + A/N^alpha'"


@dataclass(frozen=True)
class Law:
    """`response` = `formula`. `columns` maps each name that is data to its column in the file."""

    text: str
    response_name: str
    response: Program
    formula: Program
    columns: Mapping[str, str]
    fixed: Mapping[str, float]
    notes: tuple[str, ...]

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.formula.names("parameter")

    @property
    def variables(self) -> tuple[str, ...]:
        return self.formula.names("column")


def spelt_as(name: str, known: Collection[str], kind: str) -> str:
    """The member of `known` that `name` stands for: α and alpha are one name."""
    for other in known:
        if canonical_name(other) == canonical_name(name.strip().strip("`")):
            return other
    raise unknown_name(kind, name, known)


def _equations(text: str) -> list[tuple[str, str]]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"the law has {len(text)} characters: shorten it to at most {MAX_LENGTH}")
    equations: list[tuple[str, str]] = []
    for part in filter(str.strip, re.findall(r"(?:`[^`]*`|[^;\n])+", text)):
        sides = re.fullmatch(r"((?:`[^`]*`|[^=`])+)==?(.*)", part, re.DOTALL)
        if sides and sides[1].strip():
            equations.append((sides[1].strip(), sides[2].strip()))
        elif equations:  # a formula that runs on to another line
            equations[-1] = (equations[-1][0], f"{equations[-1][1]} {part.strip()}")
        else:
            raise InputError(f"the law {excerpt(part)} does not say what it predicts: write it like {_EXAMPLE}")
    if not equations:
        raise InputError(f"the law is empty: write it like {_EXAMPLE}")
    return equations


def names_in(text: str) -> set[str]:
    """The names on the right sides of a law and its definitions."""
    return {canonical_name(name) for _, right in _equations(text) for name in typed_names(right)}


def separate_laws(texts: Sequence[str], table: Table) -> list[str]:
    """Equations for one left side are rival laws. Each gets the definitions that it uses, its own text's first."""
    whole = "; ".join(texts)
    equations = _equations(whole)
    left = equations[_main_equation(equations, names_in(whole), table)][0].replace(" ", "")
    if sum(name.replace(" ", "") == left for name, _ in equations) < 2:
        return [whole]
    laws = []
    for text in texts:
        own = _equations(text)
        known = {canonical_name(name.strip("`")): (name, right) for name, right in (*equations, *own)}
        for law in (equation for equation in own if equation[0].replace(" ", "") == left):
            parts = [law]
            for _, right in parts:
                used = [known[name] for name in map(canonical_name, typed_names(right)) if name in known]
                parts += [equation for equation in dict.fromkeys(used) if equation not in parts]
            laws.append("; ".join(" = ".join(equation) for equation in parts))
    return laws


def _main_equation(equations: Sequence[tuple[str, str]], used: Collection[str], table: Table) -> int:
    """The law is the equation whose left side no other uses. The rest are definitions."""
    ends = [k for k, (left, _) in enumerate(equations) if canonical_name(left.strip("`")) not in used]
    if not ends:
        raise InputError(f"{equations[0][0]!r} is on both sides of the law: keep what is predicted on the left")
    return next((k for k in ends if table.matches(equations[k][0].strip("`"))), ends[0])


def _is_size(name: str, trees: Sequence[Node], exact: Collection[str]) -> bool:
    """Whether a short name is data, though its column is in another case: is it used as N is in A/N^alpha + c?"""
    alone = Node("name", name=name)
    for node in (node for tree in trees for node in tree.walk()):
        if node.kind == "^" and node.args[0] == alone:
            exponent = {part.name for part in node.args[1].walk() if part.kind == "name"}
            if exponent and exponent.isdisjoint(exact):
                return True
    terms = [term for tree in trees for term in (tree.args if tree.kind == "+" else ())]
    return not exact and alone not in terms and Node("negative", (alone,)) not in terms


def _match_columns(
    names: Sequence[str], trees: Sequence[Node], table: Table, predicted: Collection[str]
) -> tuple[dict[str, str], list[str]]:
    exact = {name: column for name in names if (column := exact_column(name, table))}
    columns, notes, taken = dict(exact), [], {*exact.values(), *predicted}
    for name in names:
        near = [column for column in table.matches(name) if column not in taken and table.holds_numbers(column)]
        if not near or name in exact:
            continue
        if len(name) > SHORT_NAME or _is_size(name, trees, exact):
            columns[name] = table.column_name(name)
            notes.append(f"Took {name} to be the column {columns[name]!r}. If it is a parameter, say --free {name}.")
        else:
            notes.append(f"Fitted {name} as a parameter. For the column {near[0]!r}, spell it as the file does.")
    return columns, notes


def _response(left: str, table: Table) -> tuple[Program, dict[str, str]]:
    """A column, or a formula in columns such as 1 - accuracy."""
    call = re.fullmatch(r"(\w+) ?\([\w, ]*\)", left)  # as in L(N, D)
    if call and not table.matches(left) and function_name(call[1]) not in FUNCTIONS:
        left = call[1]
    if table.matches(name := left.strip("`")) or not re.search(r"[-+*/^(]", left):
        column = exact_column(name, table) or table.column_name(name)
        return Program((Instruction("column", name=name),)), {name: column}
    program, columns = column_formula(left, table)
    if not columns:
        raise InputError(f"the left side, {excerpt(left)}, holds no column: write the law like {_EXAMPLE}")
    return program, columns


def read_law(text: str, table: Table, fixed: Mapping[str, float], free: Collection[str] = ()) -> Law:
    """Equations are divided by semicolons or lines. A name is defined, fixed, said to be free, a column, or free."""
    equations = _equations(text)
    spellings: dict[str, str] = {}
    for name in (name for _, right in equations for name in typed_names(right)):
        spellings.setdefault(canonical_name(name), name)
    left, right = equations.pop(_main_equation(equations, spellings, table))
    tree = parse_tree(right, spellings.values())
    definitions: dict[str, Node] = {}
    for name, formula in equations:
        name = spellings.get(canonical_name(name.strip("`")), name)
        if name in definitions:
            raise InputError(f"{name!r} is defined twice in the law: keep one")
        definitions[name] = parse_tree(formula, spellings.values())

    names = [name for name in spellings.values() if name not in definitions]
    values = {spelt_as(name, names, "parameter"): value for name, value in fixed.items()}
    said = {spelt_as(name, [name for name in names if name not in values], "free parameter") for name in free}
    response, response_columns = _response(left, table)
    open_names = [name for name in names if name not in values and name not in said]
    columns, notes = _match_columns(open_names, [tree, *definitions.values()], table, response_columns.values())
    notes += [f"{name} is held at {values[name]:g}; its column is not used." for name in values if name in table.names]
    leaves = {name: Instruction("column" if name in columns else "parameter", name=name) for name in names}
    leaves |= {name: Instruction("number", number=value) for name, value in values.items()}
    program = compile_tree(tree, leaves, definitions)
    if any(
        step.kind == "^" and program.steps[step.args[0]] == Instruction("parameter", name="e") for step in program.steps
    ):
        notes.append("Fitted e as a parameter. For Euler's number, write exp(x) in place of e^x.")
    predicted = response.steps[0].name if len(response.steps) == 1 else left
    law = Law(text, predicted, response, program, columns | response_columns, values, tuple(notes))
    _require_fittable(law, table)
    return law


def _require_fittable(law: Law, table: Table) -> None:
    if not law.parameters:
        raise InputError("the law has no free parameter, as every name in it is a column or is set: leave one free")
    if len(law.parameters) > MAX_PARAMETERS:
        raise InputError(f"the law has {len(law.parameters)} free parameters: set all but {MAX_PARAMETERS} at most")
    if len(law.parameters) > 1 and not law.variables:
        known = ", ".join(map(repr, table.names[:30]))
        raise InputError(f"no name on the right of the law is a column of {table.source}: use some of {known}")
