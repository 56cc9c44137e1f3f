"""`slopecheck derive`: the laws of a formula or of a built-in theory, with the steps that lead to them."""

from pathlib import Path
from typing import Annotated, Any

import typer

from slopecheck.verify.builtin.catalogue import THEORIES
from slopecheck.verify.cli.options import JsonOption, SeedOption, SetOption, print_json
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.exit_status import AS_EXPECTED, UNSETTLED
from slopecheck.verify.core.settings import Number, parse_number, parse_settings, show_number

DEFAULT_COST = "N*D*min(N, D)"
PICTURES = (".pdf", ".png", ".svg")


def _budget(option: str | None, assigned: Number | None) -> Number | None:
    budget = assigned if option is None else parse_number(option, "--budget")
    if assigned is not None and budget != assigned:
        raise InputError("--budget and --set C give different budgets: use one")
    return budget


def _repeats(name: str, example: str, purpose: str) -> Any:
    return typer.Option(name, metavar=example, help=f"{purpose} Repeats.")


def command(
    theory: Annotated[
        str, typer.Argument(metavar="FORMULA", help=f"A formula, or a built-in theory: {' or '.join(THEORIES)}.")
    ],
    limit: Annotated[str | None, typer.Option("--as", metavar="LIMIT", help='Such as "n -> oo" or "t -> 0".')] = None,
    assume: Annotated[list[str] | None, _repeats("--assume", "CONDITION", 'Such as "a > 0".')] = None,
    define: Annotated[list[str] | None, _repeats("--define", "NAME=FORMULA", "Name a part of the formula.")] = None,
    along: Annotated[list[str] | None, _repeats("--along", "NAME=FORMULA", 'A second size: "M = n^theta".')] = None,
    assignments: SetOption = None,
    terms: Annotated[int, typer.Option(metavar="K", help="How many terms of the formula's law to give.")] = 1,
    steps: Annotated[bool, typer.Option(help="Print how each of the formula's laws was found.")] = True,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the phase diagram: .pdf, .png or .svg.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(min=1, max=3600, help="The limit on processor time. [default: 50]")
    ] = None,
    cost: Annotated[str, typer.Option(help="For sparse: compute as a formula in N and D, such as 6ND.")] = DEFAULT_COST,
    budget: Annotated[
        str | None, typer.Option(metavar="C", help="For sparse: measure the best N and D for this much compute.")
    ] = None,
    seed: SeedOption = 0,
    latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX, to \\input in a paper.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Derive the laws of a formula or a built-in theory. Parameters that are not set stay symbolic."""
    if latex and as_json:
        raise InputError("--latex and --json both choose the output: use one (the JSON holds each step's LaTeX)")
    given = parse_settings(assignments)
    if limit is None:
        if theory not in THEORIES and theory.replace("-", "_").isidentifier():
            raise unknown_name("theory", theory, THEORIES)
        if theory not in THEORIES or assume or define or along or terms != 1 or plot:
            raise InputError(
                'a formula needs a limit, and a built-in theory takes none of its options: add --as "n -> oo"'
            )
        _theory(theory, given, cost, budget, seed, latex, as_json)
        return
    if cost != DEFAULT_COST or budget is not None:
        raise InputError("--cost and --budget are for the sparse theory: write minimum(loss, N, D, 6*N*D = C) instead")
    if plot and plot.suffix.lower() not in PICTURES:
        raise InputError(f"cannot tell the kind of picture from {plot.name!r}: end it in {', '.join(PICTURES)}")

    from slopecheck.theory.general.asymptotics.derive import SECONDS, derive
    from slopecheck.verify.cli import formula_laws
    from slopecheck.verify.report import regimes

    context = {"assume": assume or (), "define": define or (), "along": along or ()}
    laws = derive(theory, limit, values=given, terms=terms, seconds=seconds or SECONDS, **context)
    if as_json:
        parameters = {name: show_number(value) for name, value in given.items()}
        print_json({"formula": theory, "as": limit, "parameters": parameters, **regimes.as_json(laws)})
    else:
        print(regimes.as_latex(laws) if latex else formula_laws.as_text(laws, limit, steps=steps))
    if plot:
        formula_laws.save_diagram(laws, plot)
    raise typer.Exit(UNSETTLED if laws.undecided else AS_EXPECTED)


def _theory(
    theory: str, given: dict[str, Number], cost: str, budget: str | None, seed: int, latex: bool, as_json: bool
) -> None:
    compute = _budget(budget, given.pop("C", None))
    if theory != "sparse" and (cost != DEFAULT_COST or compute is not None):
        option = "--cost" if cost != DEFAULT_COST else "the budget"
        raise InputError(f"the {theory} theory has no compute frontier: leave {option} out")

    from slopecheck.verify.report import derivations

    module = THEORIES[theory].derivations.load()
    values = module.exact_values(given)
    parameters = {symbol.name: show_number(given[symbol.name]) for symbol in values}
    heading: dict[str, object] = {"theory": theory, "parameters": parameters}
    plan = None
    if theory == "sparse":
        cost_model = module.parse_cost(cost)
        sections, heading["cost"] = module.derive_sections(values, cost_model), str(cost_model)
        if compute is not None:
            from slopecheck.verify.builtin.sparse.commands.planning import plan_budget

            plan = plan_budget(compute, given, cost_model, seed)
    else:
        sections = module.derive_sections(values)
    if unused := [name for name in given if name not in parameters]:
        typer.echo(f"note: the laws are limits, so they do not use {', '.join(unused)}; `eval` does", err=True)
    if as_json:
        print_json(heading | derivations.as_json(sections) | ({"plan": plan.as_json()} if plan else {}))
        return
    print(derivations.as_latex(sections, values) if latex else derivations.as_text(sections, values))
    if plan:
        print(f"\n{plan.as_latex() if latex else plan.as_text()}")
