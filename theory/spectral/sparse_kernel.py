"""The eNTK of infinitely many random features on D sparse samples, Θ = XXᵀ.

Rare coordinates seldom share a sample, so one that is active n times gives Θ/D an eigenvalue near n a_j²/D, where
a_j is its amplitude. Amplitudes must fall with j, which is α2 > -1.
"""

from dataclasses import replace
from functools import cache

import sympy

from slopecheck.theory.general.asymptotics.derivation import Derivation, Step
from slopecheck.theory.sparse.laws import SEEN, derive_seen_count, law_of
from slopecheck.theory.sparse.model import PAPER_MODEL, D, alpha2, j

rank, lambda_med, lambda_min, j_max = map(sympy.Function, ("R", "lambda_med", "lambda_min", "j_max"))
wait = sympy.Symbol("w", positive=True)

FALLING = replace(PAPER_MODEL, domain=PAPER_MODEL.domain.assuming(alpha2 > -1))
RAREST = "solve(D * integral(p, j, x, oo) = wait, x)"
GEOMETRIC_MEAN = "exp(expect(log(eigenvalue), w ~ exponential(1)))"


def _lone_eigenvalue(index: sympy.Expr) -> sympy.Expr:
    return FALLING.squared_amplitude.xreplace({j: index}) / D


def _shared_samples() -> sympy.Expr:
    """The exponent of K/D, the chance that a rare coordinate shares its sample with another. The models omit it."""
    return sympy.factor(derive_seen_count().law.exponent - 1)


@cache
def derive_rank() -> Derivation:
    """The rank is at most K(D), and short of it by a share of order K/D.

    >>> derive_rank().law.exponent
    1/(alpha1 + 1)
    """
    found = law_of(rank(D), SEEN, PAPER_MODEL, terms=1)
    law = replace(found.law, correction_exponent=sympy.Max(_shared_samples(), -found.law.exponent))
    note = "It is the number of coordinates seen. Only rare ones that share a sample make it smaller."
    return replace(found, law=law).told("Rank", note)


@cache
def derive_median_eigenvalue() -> Derivation:
    """The median of the nonzero eigenvalues of Θ/D. The model fixes only the exponent, so the prefactor is 1.

    >>> derive_median_eigenvalue().law.exponent
    -(alpha1 + alpha2 + 2)/(alpha1 + 1)
    """
    seen = derive_rank().law
    found = law_of(lambda_med(D), "eigenvalue", FALLING, terms=1, eigenvalue=_lone_eigenvalue(seen.leading))
    law = replace(found.law, prefactor=sympy.S.One, correction_exponent=seen.correction_exponent)
    note = "The typical coordinate among those seen has an index of order K(D), and is active a few times."
    return Derivation((Step("Median eigenvalue, up to a constant", law.statement(lambda_med(D)), note),), law)


@cache
def derive_smallest_eigenvalue() -> Derivation:
    """The geometric mean of the smallest nonzero eigenvalue of Θ/D, which the rarest coordinate seen gives.

    >>> derive_smallest_eigenvalue().law.exponent
    -(alpha1 + alpha2 + 1)/alpha1
    """
    note = "The mean number of entries beyond the largest index seen is a standard exponential variable w."
    rarest = law_of(j_max(D), RAREST, FALLING, terms=1, wait=wait).told("Rarest coordinate", note)
    found = law_of(lambda_min(D), GEOMETRIC_MEAN, FALLING, terms=1, eigenvalue=_lone_eigenvalue(rarest.law.leading))
    found = found.told("Smallest eigenvalue", "That coordinate is active once. This is the geometric mean over w.")
    return Derivation((*rarest.steps, *found.steps), replace(found.law, correction_exponent=_shared_samples()))
