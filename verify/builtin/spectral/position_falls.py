"""In real networks, learning moves from the eNTK's large eigenvalues into its tail."""

from collections.abc import Mapping, Sequence

from slopecheck.numerics.spectral.tasks import Task
from slopecheck.verify import Claim, Data, Finding, Settings, Study, as_link, check_value, finding_from, judge_rivals
from slopecheck.verify.builtin.spectral.curves import by_width, curve_plot
from slopecheck.verify.builtin.spectral.protocol import Protocol, Record, for_each_family
from slopecheck.verify.builtin.spectral.setup import PAPER

AT_MOST = 0.1  # of the starting value
RIVALS = {"χ_pos stays where it starts": 1.0, "χ_pos only halves": 0.5}
ON_RECORD: Record = {"quick": "supported", "full": "inconclusive"}


def fall_study(protocol: Protocol, settings: Settings) -> Study:
    base = protocol.base_width
    sweep = protocol.sweep(settings.by_profile(quick=(base,), full=protocol.widths))

    def decide(data: Data, predicted: Mapping[str, float]) -> Finding:
        runs = by_width(data[sweep.name], protocol.recipe)
        shares = {width: each.final("chi_pos") / each.first("chi_pos") for width, each in runs.items()}
        verdicts = {width: check_value(each, 0, AT_MOST, absolute=True) for width, each in shares.items()}
        headline = verdicts[base]
        falls = ", ".join(f"{each.mean():.2g} of it at width {width}" for width, each in shares.items())
        return finding_from(
            headline,
            quantity="final over first χ_pos",
            links=[as_link(f"width {width}", each) for width, each in verdicts.items() if width != base],
            rivals=judge_rivals(headline, RIVALS),
            plots=[curve_plot({f"width {width}": each for width, each in runs.items()}, "chi_pos")],
            notes=(protocol.summary, f"From its starting value χ_pos falls to {falls}."),
        )

    return Study([sweep], decide)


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
