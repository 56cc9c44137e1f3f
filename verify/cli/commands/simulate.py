"""`slopecheck simulate`: raw trials of a built-in experiment."""

import math
from typing import Annotated

import typer

from slopecheck.verify.builtin.catalogue import EXPERIMENTS
from slopecheck.verify.cli.options import DeviceOption, JsonOption, SeedOption, SetOption, print_json
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.settings import parse_settings, show_number


def command(
    experiment: Annotated[str, typer.Argument(help="One of the experiments of `slopecheck list`.")],
    assignments: SetOption = None,
    trials: Annotated[int, typer.Option(help="How many independent trials.")] = 24,
    seed: SeedOption = 0,
    device: DeviceOption = "cpu",
    as_json: JsonOption = False,
) -> None:
    """Run trials of a built-in experiment at one size."""
    if experiment not in EXPERIMENTS:
        raise unknown_name("experiment", experiment, EXPERIMENTS)
    given = parse_settings(assignments)

    from slopecheck.verify.running.runner import Runner
    from slopecheck.verify.running.sweep import TrialError

    module = EXPERIMENTS[experiment].load()
    sizes = module.sizes_of(experiment)
    swept = next((size for size in sizes if given.get(size) != math.inf), sizes[0])
    sweep = module.named_sweep(experiment, swept, None, trials, given, device)
    try:
        with Runner() as runner:
            values = runner.run(sweep, seed)["value"]
    except TrialError as error:
        raise InputError(f"{error}: use less extreme parameters") from error
    mean = float(values.mean())
    standard_error = float(values.std(ddof=1)) / math.sqrt(trials) if trials > 1 else None
    if as_json:
        parameters = {name: show_number(value) for name, value in given.items()}
        summary = {"mean": mean, "standard_error": standard_error, "values": values.tolist()}
        print_json({"experiment": experiment, "parameters": parameters, "seed": seed, **summary})
    elif standard_error is None:
        print(f"{experiment}: {mean:.6g} in one trial")
    else:
        print(f"{experiment}: mean {mean:.6g}, standard error {standard_error:.2g}, over {trials} trials")
