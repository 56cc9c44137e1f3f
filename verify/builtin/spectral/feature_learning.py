"""Full training against linear probes, whose frozen backbone fixes the eNTK."""

from collections.abc import Iterator, Mapping, Sequence

from slopecheck.numerics.sparse.model import Floats
from slopecheck.numerics.spectral.tasks import Task
from slopecheck.numerics.spectral.training import Backbone
from slopecheck.verify import Claim, Data, Finding, Link, Settings, Study, as_link, as_rival, check_value
from slopecheck.verify.builtin.spectral.curves import Runs, by_width, curve_plot, in_words, order_finding
from slopecheck.verify.builtin.spectral.protocol import Protocol, Record, for_each_family
from slopecheck.verify.builtin.spectral.setup import PAPER

FULL = "full training"
BACKBONES: dict[str, Backbone] = {FULL: "trained", "the random probe": "random", "the pretrained probe": "pretrained"}
CONSTANT = 0.1  # χ_net is measured on fresh batches, so even a fixed kernel's varies a little
ON_RECORD: Record = {"quick": "inconclusive", "full": "refuted"}


def _growth(runs: Runs) -> Floats:
    return runs.final("chi_net") / runs.first("chi_net")


def _probe_links(name: str, probe: Runs, full: Runs) -> Iterator[Link]:
    constant = check_value(_growth(probe), 1, CONSTANT, statistic="log-mean")
    yield as_link(f"χ_net stays constant in {name}", constant)
    positions = {name: probe.final("chi_pos"), FULL: full.final("chi_pos")}
    figures = f"The final χ_pos is {in_words(positions, 'in {}')}."
    stalls = order_finding(list(positions.values()), "gap between them", figures)
    yield as_link(f"χ_pos stalls higher in {name}", stalls)


def judge_features(runs: Mapping[str, Runs], note: str) -> Finding:
    full, growth = runs[FULL], _growth(runs[FULL])
    fixed = check_value(growth, 1, CONSTANT, statistic="log-mean")
    return order_finding(
        [growth, _growth(runs["the random probe"])],
        "extra growth of χ_net",
        f"χ_net changes by a factor of {in_words({name: _growth(each) for name, each in runs.items()}, 'in {}')}.",
        links=[link for name, probe in runs.items() if name != FULL for link in _probe_links(name, probe, full)],
        rivals=[as_rival("χ_net is constant in full training too", fixed, "")],
        plots=[curve_plot(runs, "chi_net"), curve_plot(runs, "chi_pos")],
        notes=(
            note,
            f"The final loss is {in_words({name: each.final('loss') for name, each in runs.items()}, 'in {}')}.",
        ),
    )


def feature_study(protocol: Protocol, settings: Settings) -> Study:
    width = protocol.base_width
    sweeps = {name: protocol.sweep((width,), backbone=backbone) for name, backbone in BACKBONES.items()}

    def decide(data: Data, predicted: Mapping[str, float]) -> Finding:
        runs = {name: by_width(data[sweep.name], protocol.recipe)[width] for name, sweep in sweeps.items()}
        return judge_features(runs, f"Width {width}, with {protocol.summary}")

    return Study(list(sweeps.values()), decide)


def feature_learning(tasks: Sequence[Task] = ()) -> Claim:
    return Claim(
        "spectral.feature-learning",
        for_each_family(feature_study, tasks),
        "When a whole transformer trains, χ_net grows. In a linear probe on a frozen backbone, random or pretrained, "
        "χ_net stays constant and χ_pos levels off above where full training takes it. This is tested on small models "
        "and short runs, so the verdict is about that scale alone.",
        PAPER,
        expected="supported" if tasks else ON_RECORD,
    )


FEATURE_LEARNING = feature_learning()
