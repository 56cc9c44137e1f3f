"""Where the two theories meet: sparse data leaves the eNTK few modes, so it caps how far learning can reach."""

import math
from dataclasses import replace
from functools import partial

from slopecheck.numerics.sparse.model import SparseModel
from slopecheck.numerics.spectral.sparse_kernel import kernel_spectrum
from slopecheck.theory.sparse import exact
from slopecheck.theory.sparse.model import D, alpha2, j, lambda_j
from slopecheck.theory.spectral import sparse_kernel
from slopecheck.verify import AllOf, Claim, FiniteSize, PowerLaw, Settings, Sweep
from slopecheck.verify.builtin.sparse.setup import IS_SPARSE, MODEL_EXISTS, REACH, largest_size, spaced_sizes

TOLERANCE = 0.05
FEWEST_SAMPLES = 16
MOST_SAMPLES = 2**17


def _sweep(settings: Settings) -> Sweep:
    """Sizes end near a fixed rank, whose cube is the cost. The smallest eigenvalue scatters widely at every size."""
    sparsity = float(settings["alpha1"])
    frontier = settings.by_profile(quick=180, full=256) / (1 + 1 / sparsity)
    chosen = math.exp(min((sparsity + 1) * math.log(max(frontier, 1)), math.log(MOST_SAMPLES)))
    largest = largest_size(settings, "D", max(chosen, 16 * FEWEST_SAMPLES))
    sizes = spaced_sizes(min(FEWEST_SAMPLES, largest / 8), largest, 8)
    model = SparseModel(sparsity, float(settings["alpha2"]))
    trials = settings.by_profile(quick=64, full=96)
    return Sweep(kernel_spectrum, sizes, trials, {"model": model}, "eNTK on sparse data")


def reach_laws(settings: Settings) -> AllOf:
    rank, median = sparse_kernel.derive_rank(), sparse_kernel.derive_median_eigenvalue()
    smallest, sweep = sparse_kernel.derive_smallest_eigenvalue(), _sweep(settings)
    crowding = -settings.evaluate(smallest.law.correction_exponent)
    slowest = -settings.evaluate(median.law.correction_exponent)
    dense = {"the D-th variance, as on dense data": lambda_j.subs(j, D)}
    eigenvalue = PowerLaw(
        smallest.law.leading,
        sweep,
        rivals=dense | {"the variance of the K(D)-th coordinate": median.law.leading},
        tolerance=TOLERANCE,
        prefactor_tolerance=None,
        statistic="log-mean",
        correction=crowding,
        variable=D,
        output="smallest",
        quantity="exponent of the smallest eigenvalue",
        symbol=r"-1 - (\alpha_2 + 1)/\alpha_1",
        y_label="smallest nonzero eigenvalue of Θ/D",
        derivation=smallest.steps,
    )
    seen = partial(exact.seen_count, settings["alpha1"], settings["alpha2"], digits=15)
    parts = {
        "Median eigenvalue": replace(
            eigenvalue,
            prediction=median.law.leading,
            rivals=dense,
            correction=(slowest, 2 * slowest),
            output="median",
            quantity="exponent of the median eigenvalue",
            symbol="-s/b",
            y_label="median nonzero eigenvalue of Θ/D",
            derivation=median.steps,
        ),
        "Smallest eigenvalue": eigenvalue,
        "Rank": PowerLaw(
            rank.law.leading,
            sweep,
            FiniteSize(seen, kind="approximation", order=(crowding, 2 * crowding), reach=REACH),
            rivals={"full rank, as on dense data": D},
            tolerance=TOLERANCE,
            variable=D,
            output="rank",
            quantity="exponent of the rank",
            symbol="1/b",
            y_label="rank of Θ",
            derivation=rank.steps,
        ),
    }
    return AllOf(parts)


SPARSE_REACH = Claim(
    "spectral.sparse-reach",
    reach_laws,
    "On D sparse samples the eNTK of an infinitely wide random-feature model has a rank near K(D), far below D, and "
    "its median and smallest nonzero eigenvalues fall as powers of D. At any width, the data thus limit how far "
    "into the spectrum learning can reach.",
    "Derived here, joining arXiv 2605.23591 and arXiv 2605.31244",
    {"alpha1": "1", "alpha2": "3/10", "D": None},
    (IS_SPARSE, alpha2 > -1),
    MODEL_EXISTS,
)
