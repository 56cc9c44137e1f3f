"""Spectral reach: larger models end their training further into the eNTK's tail."""

from collections.abc import Mapping, Sequence

import numpy as np

from slopecheck.numerics.spectral.tasks import Task
from slopecheck.verify import Claim, Finding, Settings, Study, withhold
from slopecheck.verify.builtin.spectral.contrasts import (
    FORMS,
    Contrast,
    condition,
    denial,
    extended,
    in_both_forms,
    logarithms,
    slope_weights,
)
from slopecheck.verify.builtin.spectral.curves import Runs, by_width, curve_plot, finals, learners, position_plot
from slopecheck.verify.builtin.spectral.protocol import HARDER_DATA, Protocol, Record, for_each_family
from slopecheck.verify.builtin.spectral.setup import PAPER

ON_RECORD: Record = {"quick": "inconclusive", "full": "inconclusive"}


def _trend(runs: Mapping[int, Runs], quantity: str, name: str) -> Finding:
    """That the final value falls with width: α is positive in a fit of width^-α."""
    values = logarithms([each.final(quantity) for each in runs.values()])
    return Contrast.of(*values, weights=-slope_weights(list(runs))).judge(f"exponent of the fall of {name} with width")


def _judge_learners(runs: Mapping[int, Runs]) -> Finding:
    """The claim explains why wider models have a lower loss, so it is tested only where they do."""
    if len(runs) < 2:
        return Finding(status="inconclusive", reason="Fewer than two widths learn the task.", advice=HARDER_DATA)
    order = in_both_forms("wider models end lower", lambda form: _trend(runs, form, "χ_pos"))
    loss = _trend(runs, "loss", "the loss")
    scales = condition("wider models end at a lower loss", loss.status == "supported", loss.reason)
    finding = extended(order, links=[scales], rivals=[denial("larger models end higher", order)])
    if scales.status == "holds":
        return finding
    return withhold(finding, "The loss does not clearly fall with width, so these runs cannot test it.", HARDER_DATA)


def judge_reach(runs: Mapping[int, Runs], protocol: Protocol) -> Finding:
    judged, sizes = learners(runs), np.concatenate([each.curves["parameters"] for each in runs.values()])
    lines = {form: {float(width): each.final(form) for width, each in runs.items()} for form in FORMS}
    return extended(
        _judge_learners(judged),
        plots=[position_plot("width", lines), curve_plot({f"width {w}": each for w, each in runs.items()}, "loss")],
        notes=[
            protocol.summary,
            f"The models have {sizes.min():,.0f} to {sizes.max():,.0f} parameters. The widths that are large enough to "
            f"learn the task, and so are judged, are {', '.join(map(str, judged)) or 'none'}.",
            *finals(runs, "at width {}"),
        ],
    )


def reach_study(protocol: Protocol, settings: Settings) -> Study:
    sweep = protocol.sweep(protocol.widths)
    return Study([sweep], lambda data, _: judge_reach(by_width(data, sweep), protocol))


def reach_grows(tasks: Sequence[Task] = ()) -> Claim:
    return Claim(
        "spectral.reach-grows",
        for_each_family(reach_study, tasks),
        "Trained alike, wider transformers tend to end at a lower χ_pos, among those large enough to learn the task. "
        "This is tested on small models and short runs, so the verdict is about that scale alone.",
        PAPER,
        expected="supported" if tasks else ON_RECORD,
    )


REACH_GROWS = reach_grows()
