"""Linear probes on a pretrained and on a random backbone."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from slopecheck.numerics.spectral import resnet
from slopecheck.numerics.spectral.tasks import Task, load
from slopecheck.numerics.spectral.training import Backbone
from slopecheck.verify import Claim, Data, Finding, Link, Settings, Study, Sweep, withhold
from slopecheck.verify.builtin.spectral.contrasts import (
    Contrast,
    condition,
    denial,
    extended,
    in_both_forms,
    log_ratio,
    logarithms,
    slope_weights,
)
from slopecheck.verify.builtin.spectral.curves import Runs, by_width, curve_plot, finals, unless_unfinished
from slopecheck.verify.builtin.spectral.protocol import (
    HARDER_DATA,
    EachFamily,
    Protocol,
    Record,
    default_task,
    for_each_family,
    protocol_for,
)
from slopecheck.verify.builtin.spectral.setup import PAPER

BACKBONES: tuple[Backbone, ...] = ("pretrained", "random")
FLAT = 0.25  # of log χ_pos against the log of the step. In the solvable case the slope is -1
SIGNAL = 0.5  # the least share of a plateau that must be neither minibatch noise nor the optimiser's jitter
UNFINISHED = 0.1  # of the targets' entropy: a loss above it shows that the probe cannot finish the task
RESNET_IMAGES = {"quick": 2048, "full": 8192}
# On stored features a step and a measurement cost little, so a run has this many times the steps, and more pieces.
RESNET_STEPS, RESNET_PIECES = 5, 48
ON_RECORD: Record = {"quick": "inconclusive", "full": "inconclusive"}


def _levels_off(probe: Runs) -> list[Link]:
    steps = probe.recipe.plateau

    def judge(form: str) -> Finding:
        slopes = slope_weights(steps) @ np.array(logarithms([probe.at(step, form) for step in steps]))
        return Contrast.of(slopes).judge(f"slope of χ_pos from step {steps[0]:,} to {steps[-1]:,}", -FLAT, FLAT)

    flat = unless_unfinished(in_both_forms("the random probe levels off", judge), probe, steps[0])
    # The cross-batch form has no minibatch noise, and at the last stretch's low rate it has little jitter.
    signal = Contrast.of(log_ratio(probe.final("cross-batch"), probe.at(steps[-1], "same-batch")))
    detail = (
        f"Without minibatch noise and at a tenth of the rate, {np.exp(signal.estimate):.2g} of its last value is left. "
        f"A plateau counts only if clearly more than {SIGNAL:g} is."
        if np.isfinite(signal.estimate)
        else "Without minibatch noise and at a tenth of the rate, χ_pos cannot be told from zero."
    )
    return [*flat.links, condition("it is above the noise floor", signal.low > np.log(SIGNAL), detail)]


def judge_probes(pretrained: Runs, random: Runs, summary: str) -> Finding:
    def judge(form: str) -> Finding:
        ends = logarithms([random.final(form), pretrained.final(form)])
        return Contrast.of(*ends, weights=(1, -1)).judge("log of the random probe's χ_pos over the pretrained one's")

    lower, runs = in_both_forms("the pretrained probe ends lower", judge), {"pretrained": pretrained, "random": random}
    losses = Contrast.of(random.final("loss"), pretrained.final("loss"), weights=(1, -1)).judge("gap in their losses")
    left = float((pretrained.final("loss") / pretrained.curves["entropy"]).mean())
    conditions = [
        condition("pretraining helps", losses.status == "supported", losses.reason),
        condition("the task cannot be finished", left > UNFINISHED, f"{left:.0%} of the targets' entropy is left."),
    ]
    finding = extended(
        lower,
        links=[*conditions, *_levels_off(random)],
        rivals=[denial("the pretrained probe ends higher", lower)],
        plots=[curve_plot(runs), curve_plot(runs, "loss")],
        notes=[summary, *finals(runs, "on the {} backbone")],
    )
    if all(link.status == "holds" for link in conditions):
        return finding
    return withhold(finding, "The test needs a hard task on which pretraining helps.", HARDER_DATA)


def _study(sweeps: Sequence[Sweep], summary: Callable[[], str]) -> Study:
    def decide(data: Data, predicted: object) -> Finding:
        pretrained, random = (by_width(data, sweep)[int(sweep.sizes[0])] for sweep in sweeps)
        return judge_probes(pretrained, random, summary())

    return Study(sweeps, decide)


def probe_study(protocol: Protocol, settings: Settings) -> Study:
    """The backbone is pretrained on the task itself, by the protocol's recipe."""
    sweeps = [protocol.sweep((protocol.base_width,), backbone=backbone) for backbone in BACKBONES]
    return _study(sweeps, lambda: f"The width is {protocol.base_width}. {protocol.summary}")


def resnet_study(protocol: Protocol, settings: Settings) -> Study:
    task, steps = protocol.task, RESNET_STEPS * protocol.recipe.steps
    images = min(RESNET_IMAGES[settings.profile], len(load(task).values))
    sweeps = [
        Sweep(
            resnet.probe_run,
            (images,),
            protocol.seeds,
            {
                "task": task,
                "recipe": replace(protocol.recipe, steps=steps, backbone=backbone, early_pieces=RESNET_PIECES),
            },
            f"ResNet-18, {backbone} backbone",
        )
        for backbone in BACKBONES
    ]
    return _study(
        sweeps, lambda: f"The weights are {resnet.MODEL}. Each run takes {steps:,} steps on {images:,} of the images."
    )


def frozen_features(tasks: Sequence[Task] = ()) -> Claim:
    def check(settings: Settings) -> EachFamily:
        parts = dict(for_each_family(probe_study, tasks)(settings).parts)
        for task in tasks or [default_task("classes")]:
            if task.family == "classes":
                parts["ResNet-18"] = resnet_study(protocol_for(task, settings), settings)
        return EachFamily(parts)

    return Claim(
        "spectral.frozen-features",
        check,
        "A linear probe on a pretrained backbone ends at a lower χ_pos than one on a random backbone, whose χ_pos "
        "levels off. This is tested on small models and short runs, so the verdict is about that scale alone.",
        PAPER,
        expected="supported" if tasks else ON_RECORD,
    )


FROZEN_FEATURES = frozen_features()
