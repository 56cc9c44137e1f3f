"""Listed frequencies, grouped by value: the features that D samples show, the mass they miss, and their rank."""

import math
from collections.abc import Mapping
from fractions import Fraction

import sympy

from slopecheck.theory.general.asymptotics.derivation import Step, equation
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.sparse.empirical import unseen_loss_of
from slopecheck.theory.sparse.model import D, M

Groups = Mapping[Fraction, int]  # how many features have each frequency

_j, _mu = sympy.symbols("j mu")
_p, _K, _L = sympy.IndexedBase("p")[_j], sympy.Function("K"), sympy.Function("L_U")

SEEN_STEP = Step(
    "Features seen",
    equation(_K(D), sympy.Sum(1 - (1 - _p) ** D, (_j, 1, M))),
    "Each sample misses a feature independently, whether or not the features are independent of each other.",
)
UNSEEN_STEP = Step(
    "Unseen loss",
    equation(_L(D), sympy.Sum(_p * (1 - _p) ** D, (_j, 1, M))),
    "An active feature is ±1, so its variance is its frequency.",
)
RANK_STEPS = (
    Step(
        "Undetermined features in a sample",
        equation(_mu, _L(D * sympy.exp(-_mu))),
        "A sample determines a feature if it holds no other that is undetermined. Those are Poisson, with mean μ.",
    ),
    Step(
        "Rank",
        equation(sympy.Function("r")(D), _K(D * sympy.exp(-_mu)) + D * (1 - (1 + _mu) * sympy.exp(-_mu))),
        "One for each determined feature, and one for each sample with two or more undetermined ones.",
    ),
)


def grouped_unseen_loss(groups: Groups, samples: float) -> float:
    """L_U(D) = Σ p_j (1 - p_j)^D."""
    return float(unseen_loss_of(list(groups), samples, [p * count for p, count in groups.items()], digits=15))


def grouped_seen_count(groups: Groups, samples: float) -> float:
    """K(D) = Σ 1 - (1 - p_j)^D.

    >>> grouped_seen_count({Fraction(1, 2): 2}, 2)
    1.5
    """
    return float(sum(groups.values()) - unseen_loss_of(list(groups), samples, list(groups.values()), digits=15))


def independent_rank(groups: Groups, samples: float) -> float:
    """The mean rank of D ≥ 3 samples of independent features whose frequencies sum to at most 1.

    Rare features that only appear together count once, so it is below K(D). The formula takes the samples and
    features for a tree, which holds as D grows. Each round of the iteration for μ cuts its error by 1/e or more.

    >>> round(independent_rank({Fraction(1, 10**9): 10**9}, 1000))  # every sample that is not empty is new
    632
    """
    if sum(p * count for p, count in groups.items()) > 1 or samples < 3:
        raise TheoryError("the rank is derived for D ≥ 3 and at most one feature a sample on average: rescale them")
    mean, earlier = 0.0, math.inf
    while abs(mean - earlier) > 1e-7 * mean:
        mean, earlier = grouped_unseen_loss(groups, samples * math.exp(-mean)), mean
    alone = math.exp(-mean)
    return grouped_seen_count(groups, samples * alone) + samples * (-math.expm1(-mean) - mean * alone)
