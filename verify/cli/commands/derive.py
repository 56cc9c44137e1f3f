"""`slopecheck derive`: every result of a built-in theory, with the steps that lead to it."""

from typing import Annotated

import typer

from slopecheck.verify.builtin.catalogue import THEORIES
from slopecheck.verify.cli.options import JsonOption, SeedOption, SetOption, print_json
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.settings import Number, parse_number, parse_settings, show_number

DEFAULT_COST = "N*D*min(N, D)"


def _budget(option: str | None, assigned: Number | None) -> Number | None:
    budget = assigned if option is None else parse_number(option, "--budget")
    if assigned is not None and budget != assigned:
        raise InputError("--budget and --set C give different budgets: use one")
    return budget


def command(
    theory: Annotated[str, typer.Argument(help=f"The theory: {' or '.join(THEORIES)}.")],
    assignments: SetOption = None,
    cost: Annotated[str, typer.Option(help="For sparse: compute as a formula in N and D, such as 6ND.")] = DEFAULT_COST,
    budget: Annotated[
        str | None, typer.Option(metavar="C", help="For sparse: measure the best N and D for this much compute.")
    ] = None,
    seed: SeedOption = 0,
    latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX, to \\input in a paper.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Derive a theory's laws. Parameters that are not set stay symbolic."""
    if theory not in THEORIES:
        raise unknown_name("theory", theory, THEORIES)
    if latex and as_json:
        raise InputError("--latex and --json both choose the output: use one (the JSON holds each step's LaTeX)")
    given = parse_settings(assignments)
    compute = _budget(budget, given.pop("C", None))
    if theory != "sparse" and (cost != DEFAULT_COST or compute is not None):
        option = "--cost" if cost != DEFAULT_COST else "the budget"
        raise InputError(f"the {theory} theory has no compute frontier: leave {option} out")

    from slopecheck.verify.builtin.sparse.commands import derived as sparse
    from slopecheck.verify.builtin.sparse.commands.evaluations import require_valid
    from slopecheck.verify.report import derivations

    require_valid(given)
    values = sparse.exact_values(given)
    parameters = {symbol.name: show_number(given[symbol.name]) for symbol in values}
    heading: dict[str, object] = {"theory": theory, "parameters": parameters}
    plan = None
    if theory == "sparse":
        cost_model = sparse.parse_cost(cost)
        sections, heading["cost"] = sparse.derive_sections(values, cost_model), str(cost_model)
        if compute is not None:
            from slopecheck.verify.builtin.sparse.commands.planning import plan_budget

            plan = plan_budget(compute, given, cost_model, seed)
    else:
        sections = THEORIES[theory].derivations.load().derive_sections(values)
    if unused := [name for name in given if name not in parameters]:
        typer.echo(f"note: the laws are limits, so they do not use {', '.join(unused)}; `eval` does", err=True)
    if as_json:
        print_json(heading | derivations.as_json(sections) | ({"plan": plan.as_json()} if plan else {}))
        return
    print(derivations.as_latex(sections, values) if latex else derivations.as_text(sections, values))
    if plan:
        print(f"\n{plan.as_latex() if latex else plan.as_text()}")
