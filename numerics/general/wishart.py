"""Functions of a tall Gaussian matrix G, drawn exactly in distribution without drawing G."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dtbsv


def draw_inverse_trace(rows: float, columns: int, rng: np.random.Generator) -> float:
    """tr (GᵀG)⁻¹ for a standard Gaussian G with at least as many rows as columns, in O(columns).

    Householder reflections from both sides turn G into a bidiagonal matrix of independent χ variables, and the
    squared row norms of its inverse follow a recurrence, which is a bidiagonal system too.
    """
    diagonal = rng.chisquare(float(rows) - np.arange(columns))
    beside = rng.chisquare(np.arange(columns - 1, 0, -1))
    if not columns:
        return 0.0
    bands = np.array([diagonal, np.append(-beside, 0.0)])
    return float(dtbsv(1, bands, np.ones(columns), lower=True).sum())


def draw_triangular_factor(rows: int, columns: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """R of G = QR for a standard Gaussian G (Bartlett's decomposition). It has min(rows, columns) rows."""
    height = min(rows, columns)
    factor = np.triu(rng.standard_normal((height, columns)), 1)
    np.fill_diagonal(factor, np.sqrt(rng.chisquare(float(rows) - np.arange(height))))
    return factor
