"""Full training against a linear probe on a random backbone, which fixes the eNTK."""

from collections.abc import Sequence

import numpy as np

from slopecheck.numerics.sparse.model import Floats
from slopecheck.numerics.spectral.tasks import Task
from slopecheck.verify import Claim, Data, Finding, Settings, Study, as_link, as_rival, check_value
from slopecheck.verify.builtin.spectral.contrasts import (
    FORMS,
    Contrast,
    as_condition,
    extended,
    in_both_forms,
    log_ratio,
)
from slopecheck.verify.builtin.spectral.curves import Runs, by_width, curve_plot, finals
from slopecheck.verify.builtin.spectral.position_falls import falls
from slopecheck.verify.builtin.spectral.protocol import Protocol, Record, for_each_family
from slopecheck.verify.builtin.spectral.setup import PAPER

CONSTANT = 0.1  # χ_net is measured on fresh batches, so even a fixed kernel's varies a little
OFFSET = 0.1  # of the fall, in logarithms. The paper gives no figure, so to miss this one does not refute it
ON_RECORD: Record = {"quick": "inconclusive", "full": "inconclusive"}


def _growth(runs: Runs) -> Floats:
    return runs.final("chi_net") / runs.at(0, "chi_net")


def judge_features(full: Runs, probe: Runs, summary: str) -> Finding:
    growth = np.log(_growth(full))
    fall = {form: log_ratio(full.at(0, form), full.final(form)) for form in FORMS}
    offsets = in_both_forms(
        "the growth offsets the fall",
        lambda form: Contrast.of(growth - OFFSET * fall[form]).judge("log growth less a tenth of the log fall"),
    )
    fixed, fixed_in_full = (check_value(_growth(each), 1, CONSTANT, statistic="log-mean") for each in (probe, full))
    shares = " and ".join(f"{growth.mean() / each.mean():.0%} of the {form} fall" for form, each in fall.items())
    runs = {"full training": full, "the random probe": probe}
    return extended(
        Contrast.of(growth / np.log(10)).judge("growth of χ_net in decades"),
        links=[
            as_link("χ_net stays constant in the random probe", fixed),
            *map(as_condition, (*falls(full, 1).links, *offsets.links)),
        ],
        rivals=[as_rival("χ_net is constant in full training too", fixed_in_full)],
        plots=[curve_plot(runs, "chi_net"), curve_plot({"full training": full})],
        notes=[
            summary,
            f"χ_net grows {np.exp(growth.mean()):.3g} times. In logarithms, that makes up for {shares}.",
            finals(runs, "in {}")[0],
            "A linear probe's kernel cannot change, so its χ_net is a control on the measurement, and no evidence.",
        ],
    )


def feature_study(protocol: Protocol, settings: Settings) -> Study:
    width = protocol.base_width
    full, probe = protocol.sweep((width,)), protocol.sweep((width,), backbone="random")

    def decide(data: Data, predicted: object) -> Finding:
        summary = f"The width is {width}. {protocol.summary}"
        return judge_features(by_width(data, full)[width], by_width(data, probe)[width], summary)

    return Study([full, probe], decide)


def feature_learning(tasks: Sequence[Task] = ()) -> Claim:
    return Claim(
        "spectral.feature-learning",
        for_each_family(feature_study, tasks),
        "When a whole transformer trains, χ_net grows, and its growth offsets the fall of χ_pos. On a frozen random "
        "backbone χ_net stays constant. This is tested on small models and short runs, so the verdict is about that "
        "scale alone.",
        PAPER,
        expected="supported" if tasks else ON_RECORD,
    )


FEATURE_LEARNING = feature_learning()
