"""The large-size laws of the sparse-feature model: each is a formula in p_j and λ_j, handed to the engine."""

from dataclasses import replace

import sympy

from slopecheck.theory.general.asymptotics.derivation import Derivation, Step, derived_once, equation
from slopecheck.theory.general.asymptotics.power_laws import model_law
from slopecheck.theory.sparse.model import PAPER_MODEL, D, Model, N, j

K, L_U, L_N, L_B = (sympy.Function(name) for name in ("K", "L_U", "L_N", "L_B"))
alpha_N, alpha_D = sympy.symbols("alpha_N alpha_D", positive=True)

SEEN = "sum(1 - (1 - p)^D, j, 1, oo)"
UNSEEN = "sum(v * (1 - p)^D, j, 1, oo)"
CAPACITY = "N * solve(sum(v/(v + kappa), j, 1, oo) = N, kappa)"
# Coordinates i and j are each active once, in the same sample. Coordinate i then keeps j's share of its variance.
PAIRS = "D * sum(sum(p_i*(1 - p_i)^(D - 1) * p*(1 - p)^(D - 1) * v_i * a2/(a2_i + a2), j, 1, oo), i, 1, oo)"


def law_of(
    name: sympy.Expr, formula: str, model: Model, size: sympy.Symbol = D, terms: int = 2, **more: sympy.Expr
) -> Derivation:
    """In the formula, coordinate j has the frequency p, the variance v and the squared amplitude a2."""
    parts = {"p": model.frequency, "v": model.variance, "a2": model.squared_amplitude}
    second = {f"{key}_i": part.xreplace({j: sympy.Symbol("i")}) for key, part in parts.items()}
    return model_law(name, formula, size, model.domain, terms, **parts, **second, **more)


@derived_once
def derive_seen_count(model: Model = PAPER_MODEL) -> Derivation:
    """K(D), the mean number of coordinates that are active in some sample.

    >>> derive_seen_count().law.leading
    D**(1/(alpha1 + 1))*gamma(alpha1/(alpha1 + 1))
    """
    note = "A coordinate is seen if it is active in one of D samples or more."
    return law_of(K(D), SEEN, model).told("Coordinates seen", note)


@derived_once
def derive_unseen_loss(model: Model = PAPER_MODEL) -> Derivation:
    """L_U(D), the variance of the coordinates that no sample shows.

    >>> derive_unseen_loss().law.exponent
    -(alpha1 + alpha2 + 1)/(alpha1 + 1)
    """
    found, note = law_of(L_U(D), UNSEEN, model), "Nothing is learnt about a coordinate that is never active."
    last = Step("Data exponent", equation(alpha_D, -found.law.exponent))
    return found.told("Unseen loss", note, last)


@derived_once
def derive_capacity_loss(model: Model = PAPER_MODEL) -> Derivation:
    """L_N = Nκ, where Σ λ_j/(λ_j + κ) = N: the deterministic equivalent of the best readout of N random features.

    >>> -derive_capacity_loss().law.exponent
    alpha1 + alpha2 + 1
    """
    found = law_of(L_N(N), CAPACITY, model, N)
    note = "N random features resolve the variances above κ, and leave a loss of Nκ, up to O(1/N)."
    last = Step("Capacity exponent", equation(alpha_N, -found.law.exponent))
    return found.told("Resolution", note, last)


@derived_once
def derive_bayes_gap(model: Model = PAPER_MODEL) -> Derivation:
    """(L_B - L_U)/L_U, the Bayes loss's relative excess over the unseen loss.

    The model counts pairs only. Larger clusters are rarer by K/D, and the pairs i = j that it counts by 1/K.

    >>> derive_bayes_gap().law.exponent
    -alpha1/(alpha1 + 1)
    """
    excess, formula, seen = L_B(D) / L_U(D) - 1, f"{PAIRS} / {UNSEEN}", derive_seen_count(model).law
    found = law_of(excess, formula, model, terms=1)
    note = "Two coordinates that are each seen once, in the same sample, cannot be told apart."
    law = replace(found.law, correction_exponent=sympy.Max(sympy.factor(seen.exponent - 1), -seen.exponent))
    return replace(found.told("Confounded pairs", note), law=law)
