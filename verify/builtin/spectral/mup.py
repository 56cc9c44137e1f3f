"""Spectral reach under maximal-update parametrisation, with a coordinate check that the parametrisation is right."""

from collections.abc import Mapping, Sequence

from slopecheck.numerics.spectral.coordinates import coordinate_changes
from slopecheck.numerics.spectral.tasks import Task
from slopecheck.verify import (
    Claim,
    Data,
    Finding,
    Link,
    Plot,
    RivalResult,
    Settings,
    Study,
    Sweep,
    Trials,
    Verdict,
    as_rival,
    check_slope,
    measured_series,
    summarise,
    withhold,
)
from slopecheck.verify.builtin.spectral.contrasts import condition, extended
from slopecheck.verify.builtin.spectral.curves import by_width
from slopecheck.verify.builtin.spectral.protocol import FAMILIES, Protocol, Record, for_each_family
from slopecheck.verify.builtin.spectral.reach_grows import judge_reach
from slopecheck.verify.builtin.spectral.setup import PAPER

CHECK_WIDTHS = (24, 40, 72, 120, 192)
CHECK_SEEDS = (16, 12, 10, 8, 8)  # the narrow networks are the noisy ones, and the cheap ones
CONTROL_SEEDS = 4
FLAT = 0.25  # halfway to 1/2, the least by which a wrong rule changes an exponent
ON_RECORD: Record = {"quick": "inconclusive", "full": "inconclusive"}


def coordinate_sweep(task: Task, base_width: int | None) -> Sweep:
    name = f"{FAMILIES[task.family]}, coordinate check" + (", muP" if base_width else "")
    seeds = CHECK_SEEDS if base_width else CONTROL_SEEDS
    return Sweep(coordinate_changes, CHECK_WIDTHS, seeds, {"task": task, "base_width": base_width}, name)


def _flatness(trials: Trials, layer: str) -> Verdict:
    return check_slope(trials.sizes, trials[layer], 0, FLAT, absolute=True, statistic="log-mean", correction="none")


def judge_coordinates(mup: Trials, standard: Trials) -> tuple[list[Link], RivalResult]:
    """Each layer's change must not depend on width under muP, and the same check must fail without it."""
    verdicts = {layer: _flatness(mup, layer) for layer in mup.outputs}
    links = [
        condition(f"coordinate check, {layer}", v.status == "supported", v.reason) for layer, v in verdicts.items()
    ]
    control = _flatness(standard, "logits")
    name = "the standard parametrisation passes the coordinate check too"
    return links, as_rival(name, control)


def _coordinate_plot(mup: Trials, standard: Trials) -> Plot:
    lines = [
        measured_series(label, summarise(trials.sizes, trials[layer], statistic="log-mean"), style="joined")
        for label, trials, layer in [
            *((name, mup, name) for name in mup.outputs),
            ("logits, no muP", standard, "logits"),
        ]
    ]
    caption = "Coordinate check: how far a few Adam steps move each layer's outputs."
    return Plot(caption=caption, x_label="width", y_label="root mean square change", series=tuple(lines))


def mup_study(protocol: Protocol, settings: Settings) -> Study:
    """At its base width muP is the standard parametrisation, so those runs are shared."""
    others = [width for width in protocol.widths if width != protocol.base_width]
    sweeps = [protocol.sweep(others, mup=True), protocol.sweep([protocol.base_width])]
    checks = [coordinate_sweep(protocol.task, base) for base in (protocol.base_width, None)]

    def decide(data: Data, predicted: Mapping[str, float]) -> Finding:
        mup, standard = (data[check.name] for check in checks)
        scaled, base = (by_width(data, sweep) for sweep in sweeps)
        found = judge_reach(dict(sorted((scaled | base).items())), protocol)
        links, control = judge_coordinates(mup, standard)
        found = extended(found, links=links, rivals=[control], plots=[_coordinate_plot(mup, standard)])
        if all(link.status == "holds" for link in links):
            return found
        return withhold(found, "The coordinate check does not hold.", "More trials may settle that check.")

    return Study([*sweeps, *checks], decide)


def mup(tasks: Sequence[Task] = ()) -> Claim:
    return Claim(
        "spectral.mup",
        for_each_family(mup_study, tasks),
        "Under maximal-update parametrisation (muP) too, wider transformers tend to end at a lower χ_pos. This is "
        "tested on small models and short runs, so the verdict is about that scale alone.",
        PAPER,
        expected="supported" if tasks else ON_RECORD,
    )


MUP = mup()
