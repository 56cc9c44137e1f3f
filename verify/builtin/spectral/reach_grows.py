"""Spectral reach: larger models end their training further into the eNTK's tail."""

from collections.abc import Mapping, Sequence

from slopecheck.numerics.spectral.tasks import Task
from slopecheck.verify import Claim, Finding, Settings, Study, as_rival
from slopecheck.verify.builtin.spectral.curves import (
    Runs,
    by_width,
    condition,
    curve_plot,
    falling,
    final_plot,
    in_words,
    order_finding,
)
from slopecheck.verify.builtin.spectral.protocol import Protocol, Record, for_each_family
from slopecheck.verify.builtin.spectral.setup import PAPER

AT_WIDTH = "at width {}"
ON_RECORD: Record = {"quick": "inconclusive", "full": "inconclusive"}


def judge_reach(runs: Mapping[int, Runs], protocol: Protocol) -> Finding:
    """The claim explains why wider models have a lower loss, so it is tested only where they do."""
    positions, losses = ({width: each.final(name) for width, each in runs.items()} for name in ("chi_pos", "loss"))
    scales = condition(
        "wider models end at a lower loss", falling(list(losses.values())), f"It is {in_words(losses, AT_WIDTH)}."
    )
    reverse = falling(list(positions.values())[::-1])
    narrowest, widest = runs[min(runs)], runs[max(runs)]
    halfway = narrowest.curves["loss"][:, protocol.recipe.checkpoints.index(protocol.recipe.steps // 2)].mean()
    ends = falling([narrowest.final("chi_pos"), widest.final("chi_pos")])
    finding = order_finding(
        list(positions.values()),
        "least fall of χ_pos with width",
        f"The final χ_pos is {in_words(positions, AT_WIDTH)}.",
        links=[scales],
        rivals=[as_rival("larger models end higher", reverse, "")],
        plots=[final_plot(runs), curve_plot({f"width {width}": each for width, each in runs.items()}, "loss")],
        notes=(
            protocol.summary,
            f"The models have {narrowest.curves['parameters'][0]:,.0f} to {widest.curves['parameters'][0]:,.0f} "
            f"parameters. The narrowest one's loss changes by {losses[min(runs)].mean() / halfway - 1:+.0%} in the "
            "second half of training.",
            f"That the widest ends below the narrowest, a weaker claim, is {ends.status}.",
        ),
    )
    if scales.status == "holds":
        return finding
    reason = f"The loss does not clearly fall with width, so these runs cannot test the claim. {finding.reason}"
    advice = "The full profile has more seeds. If the losses are alike even there, use harder data."
    return finding.model_copy(update={"status": "inconclusive", "reason": reason, "advice": advice})


def reach_study(protocol: Protocol, settings: Settings) -> Study:
    sweep = protocol.sweep(protocol.widths)
    return Study([sweep], lambda data, _: judge_reach(by_width(data[sweep.name], protocol.recipe), protocol))


def reach_grows(tasks: Sequence[Task] = ()) -> Claim:
    return Claim(
        "spectral.reach-grows",
        for_each_family(reach_study, tasks),
        "Trained alike, a wider transformer ends at a lower χ_pos. This is tested on small models and short runs, so "
        "the verdict is about that scale alone.",
        PAPER,
        expected="supported" if tasks else ON_RECORD,
    )


REACH_GROWS = reach_grows()
