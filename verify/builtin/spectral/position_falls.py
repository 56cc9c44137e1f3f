"""In real networks, learning moves from the eNTK's large eigenvalues into its tail."""

import math
from collections.abc import Mapping, Sequence

from slopecheck.numerics.spectral.tasks import Task
from slopecheck.verify import Claim, Finding, Settings, Study, as_link
from slopecheck.verify.builtin.spectral.contrasts import Contrast, denial, extended, in_both_forms, log_ratio
from slopecheck.verify.builtin.spectral.curves import Runs, by_width, curve_plot, finals, learners, unless_unfinished
from slopecheck.verify.builtin.spectral.protocol import HARDER_DATA, Protocol, Record, for_each_family
from slopecheck.verify.builtin.spectral.setup import PAPER

ON_RECORD: Record = {"quick": "supported", "full": "inconclusive"}


def falls(runs: Runs, factor: float, name: str = "χ_pos falls") -> Finding:
    """That χ_pos ends more than `factor` times below its start."""

    def judge(form: str) -> Finding:
        decades = log_ratio(runs.at(0, form), runs.final(form)) / math.log(10)
        return Contrast.of(decades).judge("fall of χ_pos in decades", math.log10(factor))

    return unless_unfinished(in_both_forms(name, judge), runs, runs.recipe.steps / 2)


def judge_fall(runs: Mapping[int, Runs], summary: str) -> Finding:
    """The widest model that learns gives the headline, and each other one a link."""
    if judged := learners(runs):
        *others, widest = judged
        found = {width: falls(each, 10, f"width {width}") for width, each in judged.items()}
        finding = extended(
            found[widest],
            links=[as_link(f"width {width}", found[width]) for width in others],
            rivals=[denial("χ_pos does not even halve", falls(runs[widest], 2))],
        )
    else:
        finding = Finding(status="inconclusive", reason="No width learns anything of the task.", advice=HARDER_DATA)
    small = [
        f"Width {width} is too small to learn the task, and is not judged." for width in runs if width not in judged
    ]
    plot = curve_plot({f"width {width}": each for width, each in runs.items()})
    return extended(finding, plots=[plot], notes=[summary, *finals(runs, "at width {}"), *small])


def fall_study(protocol: Protocol, settings: Settings) -> Study:
    sweep = protocol.sweep(settings.by_profile(quick=(protocol.base_width,), full=protocol.widths))
    return Study([sweep], lambda data, _: judge_fall(by_width(data, sweep), protocol.summary))


def position_falls(tasks: Sequence[Task] = ()) -> Claim:
    return Claim(
        "spectral.position-falls",
        for_each_family(fall_study, tasks, quick_families=("text", "pixels"), quick_seeds=5),
        "As a transformer trains, χ_pos falls by more than an order of magnitude: learning moves from the eNTK's large "
        "eigenvalues into its tail."
        + ("" if tasks else " The quick profile tests the two language models alone, and the full one the ViT too."),
        PAPER,
        expected="supported" if tasks else ON_RECORD,
    )


POSITION_FALLS = position_falls()
