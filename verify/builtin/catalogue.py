"""Where each built-in theory is registered. Its parts load on first use, so that listing them imports nothing heavy."""

import importlib
from dataclasses import dataclass
from types import ModuleType


@dataclass(frozen=True)
class Entry:
    """Something that a command runs by its id. A `slow` claim runs in the quick profile only when it is named."""

    id: str
    module: str  # under this package
    summary: str
    slow: bool = False

    def load(self) -> ModuleType:
        return importlib.import_module(f"{__package__}.{self.module}")


@dataclass(frozen=True)
class Theory:
    """The module of a claim holds a Claim with its id, that of the derivations has `exact_values` and
    `derive_sections`, that of a quantity `evaluate`, and that of an experiment `sizes_of`, `named_sweep` and
    `in_both_sizes`."""

    derivations: Entry
    claims: tuple[Entry, ...]
    quantities: tuple[Entry, ...] = ()
    experiments: tuple[Entry, ...] = ()


def _served_by(module: str, summaries: dict[str, str]) -> tuple[Entry, ...]:
    return tuple(Entry(name, module, summary) for name, summary in summaries.items())


SPARSE = Theory(
    Entry("sparse", "sparse.commands.derived", "Scaling laws from sparse features"),
    claims=(
        Entry("sparse.alpha-n", "sparse.exponents", "Loss falls with width as N^-α_N"),
        Entry("sparse.alpha-d", "sparse.exponents", "Loss falls with data as D^-α_D"),
        Entry("sparse.seen-count", "sparse.exponents", "D samples show D^(1/b) coordinates"),
        Entry("sparse.dense-control", "sparse.exponents", "On dense data, α_D = α_N"),
        Entry("sparse.asymmetry", "sparse.bayes", "On sparse data, α_D < α_N"),
        Entry("sparse.bayes-gap", "sparse.bayes", "The Bayes loss approaches the unseen loss"),
        Entry("sparse.double-descent", "sparse.student.double_descent", "The loss peaks at N = K(D), not at N = D"),
        Entry("sparse.combined-law", "sparse.student.combined_law", "N^-α_N + D^-α_D holds away from the peak"),
        Entry("sparse.frontier-n", "sparse.student.frontier", "Compute-optimal width"),
        Entry("sparse.frontier-d", "sparse.student.frontier", "Compute-optimal data"),
        Entry("sparse.frontier-loss", "sparse.student.frontier", "Compute-optimal loss falls as C^-α_C"),
        Entry("sparse.frontier-trend", "sparse.student.frontier_trend", "α_C rises with sparsity only where α2 < 2"),
        Entry("sparse.gd-stability", "sparse.descent.stability", "Step-size thresholds of GD and Nesterov"),
        Entry("sparse.nu", "sparse.descent.failure", "Fixed-step GD fails with probability D^-ν"),
        Entry("sparse.gd-clipping", "sparse.descent.clipping", "Clipping bounds the loss where GD diverges"),
        Entry("sparse.relu", "sparse.relu", "With ReLU features the gap shrinks but stays"),
        Entry("sparse.phases", "sparse.phases", "One exponent for α1 ≤ 0, two above"),
        Entry(
            "sparse.phase-diagram", "sparse.phases", "α_D over a grid of α1 and α2, on the derived borders", slow=True
        ),
    ),
    quantities=_served_by(
        "sparse.commands.evaluations",
        {
            "sparse.unseen-loss": "Mean variance that D samples never show",
            "sparse.seen-count": "Mean number of coordinates that D samples show",
            "sparse.capacity-loss": "Nκ, the deterministic equivalent of the best readout",
            "sparse.spike-probability": "The one-spike term of GD's failure probability",
            "sparse.bayes-loss": "Bayes-optimal loss of one small sample or embedding",
        },
    ),
    experiments=_served_by(
        "sparse.commands.simulations",
        {
            "sparse.unseen-loss": "Variance that D samples never show",
            "sparse.seen-count": "Coordinates that D samples show",
            "sparse.bayes-loss": "Loss of the best learner on D samples",
            "sparse.capacity-loss": "Loss of the best readout of N random features",
            "sparse.student-loss": "Loss of the minimum-norm student, at N and D",
            "sparse.dense-student-loss": "The same on Gaussian data with the same variances",
        },
    ),
)

SPECTRAL = Theory(
    Entry("spectral", "spectral.derived", "Spectral position and reach"),
    claims=(
        Entry("spectral.lnp-identity", "spectral.identity", "δL = χ_loss · χ_net · χ_pos"),
        Entry("spectral.rfm-position", "spectral.random_features", "χ_pos falls as 1/t in a random-feature model"),
        Entry("spectral.rfm-loss", "spectral.random_features", "Its loss falls as t^(-a/s)"),
        Entry(
            "spectral.sparse-reach", "spectral.sparse_reach", "Sparse data caps the eNTK's rank and small eigenvalues"
        ),
        Entry("spectral.position-falls", "spectral.position_falls", "χ_pos falls by orders of magnitude in training"),
        Entry("spectral.reach-grows", "spectral.reach_grows", "Larger models end at lower χ_pos", slow=True),
        Entry(
            "spectral.feature-learning",
            "spectral.feature_learning",
            "χ_net grows only with feature learning",
            slow=True,
        ),
        Entry(
            "spectral.frozen-features",
            "spectral.frozen_features",
            "Probes on pretrained features reach further",
            slow=True,
        ),
        Entry(
            "spectral.pretrained-reach",
            "spectral.pretrained_reach",
            "Larger Pythia models have a lower χ_pos",
            slow=True,
        ),
        Entry("spectral.mup", "spectral.mup", "The order of widths survives muP", slow=True),
    ),
)

THEORIES = {theory.derivations.id: theory for theory in (SPARSE, SPECTRAL)}
CLAIMS = tuple(entry for theory in THEORIES.values() for entry in theory.claims)
QUANTITIES = {entry.id: entry for theory in THEORIES.values() for entry in theory.quantities}
EXPERIMENTS = {entry.id: entry for theory in THEORIES.values() for entry in theory.experiments}
