"""The trials of a simulator that has no claim yet."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from slopecheck.theory.general.formulas.names import canonical_name
from slopecheck.verify.checks.study import Study
from slopecheck.verify.claims.claim import Claim
from slopecheck.verify.claims.plan import Plan, plan_claim
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.results import Finding
from slopecheck.verify.core.settings import parse_number
from slopecheck.verify.running.sweep import Sweep, Trials
from slopecheck.verify.stats.centres.observations import Floats
from slopecheck.verify.stats.form import MIN_SIZES

# Sweeps of different names draw different seeds, and a claim file's sweep is named after its experiment.
STREAM = "explore"
FEWEST_IN_A_RANGE, MOST_SIZES = 9, 1000


def read_sizes(text: str) -> list[float]:
    """A list, or a range in equal ratios: by default a size at each doubling. Whole ends give whole sizes.

    >>> read_sizes("1:256"), read_sizes("10:1000:5"), read_sizes("0.5,1,2,4")
    ([1, 2, 4, 8, 16, 32, 64, 128, 256], [10, 32, 100, 316, 1000], [0.5, 1, 2, 4])
    """
    is_range, fix = ":" in text, "write it like 16:65536, 16:65536:25 or 16,64,256,1024"
    numbers = [float(parse_number(part, "a size of --sizes")) for part in text.split(":" if is_range else ",")]
    if not all(0 < number < math.inf for number in numbers) or (
        is_range and (len(numbers) > 3 or numbers[0] >= numbers[1])
    ):
        raise InputError(f"--sizes is {text!r:.60}, which is no rising range or list of positive sizes: {fix}")
    if is_range:
        low, high, *given = numbers
        count = given[0] if given else max(round(math.log2(high) - math.log2(low)) + 1, FEWEST_IN_A_RANGE)
        spaced = np.geomspace(low, high, int(count) * (count <= MOST_SIZES)).tolist()
        numbers = [round(size) if low % 1 == high % 1 == 0 else float(f"{size:.6g}") for size in spaced]
    sizes = sorted({int(size) if size % 1 == 0 and size < 2**63 else float(size) for size in numbers})
    if not MIN_SIZES <= len(sizes) <= MOST_SIZES:
        raise InputError(f"--sizes must give from {MIN_SIZES} to {MOST_SIZES:,} distinct sizes: {fix}")
    return sizes


def size_name(function: Callable[..., Any]) -> str:
    """What the function calls its first argument."""
    try:
        return next(iter(inspect.signature(function).parameters), "x")
    except ValueError:  # a built-in with no signature
        return "x"


def plan_trials(
    function: Callable[..., Any], sizes: Sequence[float], trials: int, parameters: Mapping[str, Any], device: str
) -> Plan:
    """The function gets its parameters just as it will in a claim."""
    study = Study([Sweep(function, sizes, trials, name=STREAM)], lambda *_: Finding(status="inconclusive", reason=""))
    plan = plan_claim(Claim(STREAM, study, parameters=parameters), {}, device=device)
    for name, value in plan.settings.parameters.items():
        if replace(plan.settings, parameters={name: value}).arguments_for(function, skip=2).keys() <= {"device"}:
            known = list(inspect.signature(function).parameters)[2:]
            raise unknown_name("parameter of the simulator", name, map(canonical_name, known))
    return plan


def output_of(trials: Trials, name: str | None) -> tuple[str, Floats]:
    """The output that is named, or the only one."""
    if name is None and len(trials.outputs) > 1:
        raise InputError(f"the simulator returns {', '.join(trials.outputs)}: choose one with --y")
    name = name or next(iter(trials.outputs))
    if trials[name].ndim > 1:
        raise InputError(f"the simulator's output {name!r} is a list: return one number")
    return name, trials[name]
