"""The eNTK of infinitely many random features on D sparse samples, Θ = XXᵀ.

Rare coordinates seldom share a sample, so one that is active n times gives Θ/D an eigenvalue near n a_j²/D, where
a_j is its amplitude. Amplitudes must fall with j, which is α2 > -1.
"""

from functools import cache

import sympy

from slopecheck.theory.general.asymptotics.derivation import Asymptote, Asymptotic, Derivation, Step, equation
from slopecheck.theory.general.asymptotics.series import tidy
from slopecheck.theory.sparse.laws import K, derive_seen_count
from slopecheck.theory.sparse.model import PAPER_MODEL, D, j

rank, lambda_med, lambda_min, j_max = map(sympy.Function, ("R", "lambda_med", "lambda_min", "j_max"))


def _crowding() -> sympy.Expr:
    """The exponent of K/D, the chance that a rare coordinate shares its sample with another."""
    return sympy.factor(derive_seen_count().law.exponent - 1)


def _lone_eigenvalue(index: sympy.Expr) -> sympy.Expr:
    return PAPER_MODEL.squared_amplitude.subs(j, index) / D


@cache
def derive_rank() -> Derivation:
    """The rank is at most K(D), and short of it by a share of order K/D.

    >>> derive_rank().law.exponent
    1/(alpha1 + 1)
    """
    seen = derive_seen_count()
    law = Asymptote(D, seen.law.prefactor, seen.law.exponent, sympy.S.Zero, sympy.Max(_crowding(), -seen.law.exponent))
    steps = (
        seen.steps[0],
        Step("Rank", Asymptotic(rank(D), K(D)), "Only rare coordinates that share a sample make it smaller."),
        Step("Leading term", law.statement(rank(D))),
    )
    return Derivation(steps, law)


@cache
def derive_median_eigenvalue() -> Derivation:
    """The median of the nonzero eigenvalues of Θ/D. Only the exponent is derived, so the prefactor is 1.

    >>> derive_median_eigenvalue().law.exponent
    -(alpha1 + alpha2 + 2)/(alpha1 + 1)
    """
    seen = derive_rank().law
    exponent = sympy.factor(D * sympy.diff(sympy.log(_lone_eigenvalue(D**seen.exponent)), D))
    law = Asymptote(D, sympy.S.One, exponent, sympy.S.Zero, seen.correction_exponent)
    note = "The typical coordinate among those seen has an index of order K(D), and is active a few times."
    return Derivation((Step("Median eigenvalue, up to a constant", law.statement(lambda_med(D)), note),), law)


@cache
def derive_smallest_eigenvalue() -> Derivation:
    """The geometric mean of the smallest nonzero eigenvalue of Θ/D, which the rarest coordinate seen gives.

    >>> derive_smallest_eigenvalue().law.exponent
    -(alpha1 + alpha2 + 1)/alpha1
    """
    sparsity, wait = sympy.symbols("alpha E", positive=True)
    beyond = -D * sympy.integrate(j ** (-sparsity - 1), j)
    (index,) = sympy.solve(beyond - wait, j)
    log_eigenvalue = sympy.expand(sympy.expand_log(sympy.log(_lone_eigenvalue(index)), force=True))
    mean_log = sympy.digamma(1)  # of a standard exponential variable
    named = {sparsity: -PAPER_MODEL.frequency.as_base_exp()[1] - 1}
    mean = log_eigenvalue.subs(sympy.log(wait), mean_log).subs(named)
    exponent = sympy.factor(D * mean.diff(D))
    prefactor = sympy.exp(sympy.factor(mean.subs(D, 1)))
    law = Asymptote(D, prefactor, exponent, sympy.S.Zero, _crowding())
    steps = (
        Step(
            "Rarest coordinate",
            equation(tidy(beyond.subs(named).subs(j, j_max(D))), wait),
            "The mean number of entries beyond the largest index seen is a standard exponential variable E.",
        ),
        Step("Its eigenvalue", Asymptotic(lambda_min(D), _lone_eigenvalue(j_max(D))), "It is active once."),
        Step("Smallest eigenvalue", law.statement(lambda_min(D)), "The geometric mean over samples."),
    )
    return Derivation(steps, law)
