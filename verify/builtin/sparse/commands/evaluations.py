"""The sparse model's exact quantities by name, for `slopecheck eval`."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path

from slopecheck.theory.general.arithmetic.precision import Real, context
from slopecheck.theory.sparse import bayes, empirical, exact
from slopecheck.theory.sparse.parameters import decay_rates, exponent, step_size
from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.core.settings import Number, as_size
from slopecheck.verify.tables.counts import read_counts
from slopecheck.verify.tables.matrix import read_matrix

DEFAULTS: dict[str, Number] = {"alpha1": Fraction(1), "alpha2": Fraction(3, 10), "M": math.inf, "eta": Fraction(1, 2)}
PARAMETERS = ("alpha1", "alpha2", "N", "D", "M", "eta")
MAX_DRAWN_ROWS = 10**6
MAX_DRAWN_ENTRIES = 100_000

# Each sum with its parameters, in the order that it takes them.
SUMS: dict[str, tuple[Callable[..., Real], tuple[str, ...]]] = {
    "sparse.unseen-loss": (exact.unseen_loss, ("alpha1", "alpha2", "D", "M")),
    "sparse.seen-count": (exact.seen_count, ("alpha1", "alpha2", "D", "M")),
    "sparse.capacity-loss": (exact.capacity_loss, ("alpha1", "alpha2", "N", "M")),
    "sparse.spike-probability": (exact.spike_probability, ("alpha1", "alpha2", "eta", "D", "M")),
}
SUMS_OF_FREQUENCIES: dict[str, Callable[..., Real]] = {
    "sparse.unseen-loss": empirical.unseen_loss_of,
    "sparse.seen-count": empirical.seen_count_of,
}


@dataclass(frozen=True)
class Evaluation:
    """A value, with the parameters that it depends on, and the file or the seed that it comes from."""

    value: Real
    parameters: Mapping[str, Number]
    origin: Mapping[str, object] = field(default_factory=dict)


def evaluate(
    quantity: str,
    given: Mapping[str, Number],
    digits: int,
    seed: int,
    *,
    sample: Path | None,
    embedding: Path | None,
    counts: Path | None,
    counted_in: int | None,
) -> Evaluation:
    path = sample or embedding
    if (sample and embedding) or (path and quantity in SUMS):
        raise InputError("--sample and --embedding are for sparse.bayes-loss, one at a time: leave one out")
    if counted_in is not None and not counts:
        raise InputError("--counted-in describes a file of counts: give --counts too")
    require_valid(given)
    if counts:
        return replace(_of_counts(quantity, counts, counted_in, given, digits), origin={"file": str(counts)})
    if path:
        return replace(_of_file(path, embedding is not None, given, digits), origin={"file": str(path)})
    if quantity not in SUMS:
        return replace(_of_draw(given, seed, digits), origin={"seed": seed})
    function, names = SUMS[quantity]
    parameters = _chosen(quantity, names, given)
    return Evaluation(function(**parameters, digits=digits), parameters)


def require_valid(given: Mapping[str, Number]) -> None:
    """Check each of the model's parameters, even one that the caller has no use for."""
    for name, value in given.items():
        if name not in PARAMETERS:
            raise unknown_name("parameter", name, PARAMETERS)
        if name in ("N", "D", "M"):
            as_size(value, name, unlimited=True)
        elif name == "eta":
            step_size(value)
        else:
            exponent(name, value)
    if "alpha1" in given and "alpha2" in given:
        decay_rates(given["alpha1"], given["alpha2"])


def _chosen(quantity: str, names: tuple[str, ...], given: Mapping[str, Number]) -> dict[str, Number]:
    settings = {**DEFAULTS, **given}
    for name in names:
        if name not in settings:
            raise InputError(f"{quantity} needs the size {name}: give it a value, as in --set {name}=256")
        if name in ("N", "D"):
            as_size(settings[name], name)
    return {name: settings[name] for name in names}


def _of_counts(
    quantity: str, path: Path, counted_in: int | None, given: Mapping[str, Number], digits: int
) -> Evaluation:
    """K(D) or the unseen mass for real frequencies, with amplitudes of 1."""
    if quantity not in SUMS_OF_FREQUENCIES:
        raise InputError(f"--counts does not apply to {quantity}: use it with {' or '.join(SUMS_OF_FREQUENCIES)}")
    if replaced := [name for name in ("alpha1", "alpha2", "M") if name in given]:
        raise InputError(f"--counts replaces the power law: leave {replaced[0]} out")
    parameters = _chosen(quantity, ("D",), given)
    frequencies = empirical.frequencies_from_counts(read_counts(path), counted_in)
    value = SUMS_OF_FREQUENCIES[quantity](frequencies, parameters["D"], digits=digits)
    return Evaluation(value, parameters | {"M": Fraction(len(frequencies))})


def _of_file(path: Path, is_embedding: bool, given: Mapping[str, Number], digits: int) -> Evaluation:
    """The Bayes loss of the matrix in a file. M is its number of columns, unless it is set higher."""
    rows = read_matrix(path)
    size, columns = "N" if is_embedding else "D", len(rows[0])
    if given.get(size, len(rows)) != len(rows):
        raise InputError(f"{path} has {len(rows)} rows, which is not the {size} that was set: leave {size} out")
    if given.get("M", columns) < columns:
        raise InputError(f"{path} has {columns} columns, more than M: leave M out, or raise it")
    parameters = _chosen("sparse.bayes-loss", ("alpha1", "alpha2", "M"), {"M": Fraction(columns), **given})
    loss = bayes.embedding_loss if is_embedding else bayes.sample_loss
    value = loss(parameters["alpha1"], parameters["alpha2"], rows, parameters["M"], digits)
    return Evaluation(value, parameters | {size: Fraction(len(rows))})


def _of_draw(given: Mapping[str, Number], seed: int, digits: int) -> Evaluation:
    """The Bayes loss of what the first trial of `slopecheck simulate` draws: D samples, or else N features."""
    sizes = [name for name in ("D", "N") if given.get(name, math.inf) != math.inf]
    if len(sizes) != 1:
        raise InputError("sparse.bayes-loss needs one finite size: set D for a sample, or N and M for an embedding")
    parameters = _chosen("sparse.bayes-loss", ("alpha1", "alpha2", sizes[0], "M"), given)
    alpha1, alpha2, size, M = parameters.values()
    decay_rates(alpha1, alpha2)
    if sizes == ["N"]:
        return Evaluation(bayes.embedding_loss(alpha1, alpha2, _embedding(int(size), M, seed), M, digits), parameters)
    signs = _signs(alpha1, alpha2, int(size), M, seed)
    return Evaluation(bayes.sign_pattern_loss(alpha1, alpha2, signs, M, digits), parameters)


def _embedding(width: int, M: Number, seed: int) -> list[list[float]]:
    import numpy as np

    from slopecheck.numerics.sparse.readout import Spectrum
    from slopecheck.verify.running.sweep import trial_seed

    if math.inf == M or width * M > MAX_DRAWN_ENTRIES:
        raise InputError(f"an embedding is drawn whole: set M so that N·M is at most {MAX_DRAWN_ENTRIES:,}")
    rng = np.random.default_rng(trial_seed(seed, "sparse.capacity-loss", width, 0))
    if width >= M:
        return list(rng.standard_normal((width, int(M))).tolist())
    whole = Spectrum(count=width, drawn=int(M), equals=0, variance=np.ones(int(M)), unreached=0.0)
    return list(whole.draw(1, rng)[0].T.tolist())


def _signs(alpha1: Number, alpha2: Number, size: int, M: Number, seed: int) -> list[dict[int, int]]:
    import numpy as np

    from slopecheck.numerics.sparse.model import SparseModel
    from slopecheck.numerics.sparse.sampler import Layout
    from slopecheck.numerics.sparse.span import draw_spanning_sample
    from slopecheck.verify.running.sweep import trial_seed

    too_large = InputError(f"a sample of D = {size:.6g} is too large for exact work: lower D or M, or use `simulate`")
    if size > MAX_DRAWN_ROWS:
        raise too_large
    layout = Layout(SparseModel(float(alpha1), float(alpha2), float(M)), size)
    if layout.seen_bound > MAX_DRAWN_ENTRIES:
        raise too_large
    sample = draw_spanning_sample(layout, size, np.random.default_rng(trial_seed(seed, "sparse.bayes-loss", size, 0)))
    if len(sample.rows) > MAX_DRAWN_ENTRIES:
        raise too_large
    ctx = context(30)
    # The sampler keeps log j, since a rare coordinate's index can be beyond a float.
    indices = [int(min(M, int(ctx.nint(ctx.exp(log_index))))) for log_index in sample.log_index.tolist()]
    rows: dict[int, dict[int, int]] = {}
    for row, column, sign in zip(sample.rows.tolist(), sample.columns.tolist(), sample.signs.tolist(), strict=True):
        rows.setdefault(row, {})[indices[column]] = int(sign)
    return list(rows.values())
