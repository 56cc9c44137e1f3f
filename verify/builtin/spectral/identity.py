"""The LNP decomposition is an identity, so it must hold in every trial, to rounding."""

from collections.abc import Mapping
from typing import get_args

import numpy as np
import sympy

from slopecheck.numerics.sparse.model import Floats
from slopecheck.numerics.spectral.identity import Architecture, decomposition
from slopecheck.theory.spectral.identity import derive_identity
from slopecheck.verify import Claim, Data, Finding, Link, Plot, RivalResult, Settings, Study, Sweep, series
from slopecheck.verify.builtin.spectral.setup import PAPER

STEP_TOLERANCE = 1e-6  # a difference quotient keeps only some of a float's digits
MODE_TOLERANCE = 1e-10
RATIO = "ratio of δL to the product"


def _column(data: Data, output: str) -> Floats:
    return np.concatenate([trials[output] for trials in data.values()])


def _miss(ratios: Floats, predicted: float) -> float:
    return float(np.max(np.abs(ratios / predicted - 1)))


def _exact_link(name: str, ratios: Floats, predicted: float, tolerance: float) -> Link:
    miss = _miss(ratios, predicted)
    detail = f"The largest relative difference in {len(ratios)} networks is {miss:.1e}, and {tolerance:.0e} is allowed."
    return Link(name=name, status="holds" if miss <= tolerance else "fails", detail=detail)


def _plot(data: Data) -> Plot:
    points = [
        series(name, trials["chi_loss"] * trials["chi_net"] * trials["chi_pos_by_modes"], trials["rate"])
        for name, trials in data.items()
    ]
    ends = [_column(data, "rate").min(), _column(data, "rate").max()]
    return Plot(
        caption="The rate at which a gradient step lowers the loss, against the product of the three factors.",
        x_label="χ_loss · χ_net · χ_pos",
        y_label="measured rate",
        series=(*points, series("equality", ends, ends, style="dashed")),
    )


def judge_identity(data: Data, predicted: Mapping[str, float]) -> Finding:
    chi_loss, chi_net, chi_pos = (_column(data, name) for name in ("chi_loss", "chi_net", "chi_pos_by_modes"))
    ratios, expected = _column(data, "rate") / (chi_loss * chi_net * chi_pos), predicted[RATIO]
    step = _exact_link("a real step against the product", ratios, expected, STEP_TOLERANCE)
    by_ratio = _column(data, "chi_pos_by_ratio") / chi_pos
    rivals = {
        "χ_net is the largest eigenvalue": ratios * chi_net / _column(data, "largest_eigenvalue"),
        "the residual is spread evenly over the modes": ratios * chi_pos * _column(data, "modes"),
        "χ_loss is the loss itself": ratios * chi_loss / _column(data, "loss"),
    }
    derived = derive_identity()
    return Finding(
        status="supported" if step.status == "holds" else "refuted",
        reason=step.detail,
        quantity=RATIO,
        latex=sympy.latex(derived.steps[-1].statement),
        predicted=expected,
        estimate=float(np.median(ratios)),
        interval=(float(ratios.min()), float(ratios.max())),
        tolerance=STEP_TOLERANCE,
        links=(
            step,
            _exact_link("χ_pos from the probe against the eigenmodes", by_ratio, 1, MODE_TOLERANCE),
            Link(
                name="χ_pos lies between 0 and 1",
                status="holds" if chi_pos.min() >= 0 and chi_pos.max() <= 1 else "fails",
                detail=f"It runs from {chi_pos.min():.3g} to {chi_pos.max():.3g}.",
            ),
        ),
        rivals=tuple(
            RivalResult(
                name=name,
                status="refuted" if _miss(values, 1) > STEP_TOLERANCE else "supported",
                detail=f"It misses by up to {_miss(values, 1):.0%}.",
            )
            for name, values in rivals.items()
        ),
        plots=(_plot(data),),
        notes=("Nothing here is statistical: the interval is the range over all the networks, in float64.",),
    )


def identity_study(settings: Settings) -> Study:
    widths, trials = settings.by_profile(quick=((8, 16, 32), 2), full=((8, 16, 32, 64), 4))
    sweeps = [Sweep(decomposition, widths, trials, {"architecture": name}, name) for name in get_args(Architecture)]
    derived = derive_identity()
    return Study(sweeps, judge_identity, prefactors={RATIO: float(derived.result)}, derivation=derived.steps)


LNP_IDENTITY = Claim(
    "spectral.lnp-identity",
    identity_study,
    "The rate at which gradient descent lowers the loss is the product of the squared residual χ_loss, the trace of "
    "the eNTK χ_net, and the spectral position χ_pos, which says where in the eNTK's spectrum the residual lies.",
    PAPER,
)
