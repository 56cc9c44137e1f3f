"""The eNTK of a linear model on sparse samples, Θ = XXᵀ, which is that of infinitely many random features."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack, svdvals
from scipy.sparse import csr_array

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.general.resources import require_memory
from slopecheck.numerics.sparse.model import Floats, SparseModel
from slopecheck.numerics.sparse.sampler import Layout, Sample

ZERO_PIVOT = 1e-7  # of a Gram matrix of signs, whose other pivots are of order 1
RESOLVED = 1e-12  # an eigenvalue above this share of the largest keeps four digits at the very least
SMALLEST_LOG_AMPLITUDE = -300.0
ROWS_AT_ONCE = 2**16
DRAWS = 32


def _sign_grams(sample: Sample, D: int) -> Iterator[tuple[Floats, Floats]]:
    """For each D rows in turn, the Gram matrix of the signs of the coordinates seen, and their log amplitudes."""
    keys = sample.rows // D * sample.seen_count + sample.columns
    seen = np.zeros((sample.size // D, sample.seen_count), dtype=np.bool_)
    seen.reshape(-1)[keys] = True
    starts = np.cumsum([0, *seen.sum(1)])
    most = np.diff(starts).max()
    require_memory(32.0 * most**2, f"the kernel of {most:,} coordinates", "use a smaller D")
    signs = csr_array((sample.signs, (sample.rows, seen.cumsum()[keys] - 1)), shape=(sample.size, starts[-1]))
    blocks = (signs.T @ signs).tocsc()  # block-diagonal, since each run of rows has columns of its own
    columns = np.repeat(np.arange(starts[-1]), np.diff(blocks.indptr))
    for own, (start, stop) in zip(seen, pairwise(starts), strict=True):
        gram, entries = np.zeros((stop - start,) * 2), slice(blocks.indptr[start], blocks.indptr[stop])
        gram[blocks.indices[entries] - start, columns[entries] - start] = blocks.data[entries]
        yield gram, sample.log_amplitude[own]


def nonzero_eigenvalues(sample: Sample, D: int) -> Iterator[Floats]:
    """Those of Θ/D for each D rows in turn, largest first, from the K seen coordinates and not from the D samples.

    They can span more digits than a float has, so the rank comes from the signs alone. Where they do, the amplitudes
    scale the rows of the signs' Cholesky factor, largest first, which keeps the digits of small singular values.
    """
    if sample.log_amplitude.min() < SMALLEST_LOG_AMPLITUDE:
        raise ExperimentError("the smallest eigenvalue underflows: use a larger alpha1 or a smaller alpha2")
    for gram, log_amplitude in _sign_grams(sample, D):
        factor, pivots, rank, _ = lapack.dpstrf(gram.T, tol=ZERO_PIVOT, lower=True)
        amplitude = np.exp(log_amplitude)[:, None]
        values = np.linalg.eigvalsh(amplitude * gram * amplitude.T)[::-1][:rank]
        if values[-1] < RESOLVED * values[0]:
            root = np.tril(factor)[np.argsort(pivots), :rank]
            values = svdvals((root * amplitude)[np.argsort(-log_amplitude)], check_finite=False) ** 2
        yield values / D


def kernel_spectrum(D: int, seed: int, *, model: SparseModel) -> dict[str, float]:
    """The rank of Θ/D, and its median and smallest nonzero eigenvalues.

    The smallest varies by orders of magnitude between samples, so the eigenvalues are geometric means over several,
    and the rank is their mean.
    """
    together = min(DRAWS, 2 ** max((ROWS_AT_ONCE // D).bit_length() - 1, 0))
    rng, layout = np.random.default_rng(seed), Layout(model, together * D)
    samples = (layout.sample(together * D, layout.draw_entries(together * D, rng)) for _ in range(DRAWS // together))
    spectra = [each for sample in samples for each in nonzero_eigenvalues(sample, D)]
    ends = [((each[len(each) // 2] + each[(len(each) - 1) // 2]) / 2, each[-1]) for each in spectra]
    median, smallest = np.exp(np.log(ends).mean(axis=0))
    return {"rank": float(np.mean([len(each) for each in spectra])), "median": median, "smallest": smallest}
