"""`slopecheck eval`: an exact value at finite size."""

from pathlib import Path
from typing import Annotated

import typer

from slopecheck.verify.builtin.catalogue import QUANTITIES
from slopecheck.verify.cli.options import JsonOption, SeedOption, SetOption, print_json
from slopecheck.verify.core.errors import unknown_name
from slopecheck.verify.core.settings import parse_settings, show_number

BAYES_LOSS = "sparse.bayes-loss"
ROUNDING_DIGITS = 3  # so that the last digit shown is rounded from a better value


def command(
    quantity: Annotated[str, typer.Argument(help="One of the quantities of `slopecheck list`.")],
    assignments: SetOption = None,
    digits: Annotated[int, typer.Option(help="Significant digits.")] = 30,
    seed: SeedOption = 0,
    sample: Annotated[Path | None, typer.Option(help=f"For {BAYES_LOSS}: a CSV or JSON file, a sample a row.")] = None,
    embedding: Annotated[Path | None, typer.Option(help=f"For {BAYES_LOSS}: the same, a feature a row.")] = None,
    counts: Annotated[Path | None, typer.Option(help="A file of real counts, in place of the power law.")] = None,
    counted_in: Annotated[
        int | None, typer.Option(help="How many samples gave the counts. By default their sum: one active a sample.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Evaluate a quantity exactly, at any size. Defaults: alpha1=1, alpha2=3/10, M=inf, eta=1/2."""
    if quantity not in QUANTITIES:
        raise unknown_name("quantity", quantity, QUANTITIES)
    given = parse_settings(assignments)

    import mpmath

    from slopecheck.theory.general.arithmetic.precision import MAX_DIGITS, require_digits

    require_digits(digits)
    working, files = (
        min(digits + ROUNDING_DIGITS, MAX_DIGITS),
        {"sample": sample, "embedding": embedding, "counts": counts},
    )
    result = QUANTITIES[quantity].load().evaluate(quantity, given, working, seed, counted_in=counted_in, **files)
    value = mpmath.nstr(result.value, digits, strip_zeros=False, min_fixed=-4).replace(".e", "e").removesuffix(".")
    if as_json:
        parameters = {name: show_number(number) for name, number in result.parameters.items()}
        print_json({"quantity": quantity, "parameters": parameters, **result.origin, "digits": digits, "value": value})
    else:
        print(value)
