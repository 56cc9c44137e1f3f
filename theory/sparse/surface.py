"""The loss at finite N and D together: the double-descent peak, the combined law and the phases."""

from dataclasses import dataclass

import sympy

from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.asymptotics.checks import confirm_value, value_at
from slopecheck.theory.general.asymptotics.derivation import (
    Asymptotic,
    Derivation,
    Solution,
    Step,
    derived_once,
    equation,
)
from slopecheck.theory.general.asymptotics.domain import Domain, Point
from slopecheck.theory.general.asymptotics.parameters.numeric import ctx
from slopecheck.theory.general.asymptotics.power_laws import dominant_balance
from slopecheck.theory.sparse.laws import (
    alpha_D,
    alpha_N,
    derive_capacity_loss,
    derive_seen_count,
    derive_unseen_loss,
)
from slopecheck.theory.sparse.model import PAPER_MODEL, D, Model, N, alpha1, alpha2, j

K, L, L_U, A, B = sympy.symbols("K L L_U A B", positive=True)


def _mean_inverse_square(point: Point) -> Real:
    """E[1/χ²] with N - K + 1 degrees of freedom, by quadrature in the logarithm."""
    half = value_at((N - K + 1) / 2, point)
    grid = [ctx.mpf(k) / 4 for k in range(-240, 24)]
    density = [ctx.exp(half * u - ctx.exp(u) / 2) for u in grid]
    return ctx.fdot(density, (ctx.exp(-u) for u in grid)) / ctx.fsum(density)


@derived_once
def derive_student_branch() -> Solution:
    """L / L_U for the minimum-norm student with N > K + 1, in the symbols N and K.

    >>> derive_student_branch().result.subs({N: 11, K: 5})
    2
    """
    x, half = sympy.symbols("x h", positive=True)
    moment = sympy.mellin_transform(sympy.exp(-x / 2), x, half)[0]  # ∫ x^(h-1) e^(-x/2) dx
    wide, per_half = Domain((N > K + 2,)), sympy.gammasimp(moment.subs(half, half - 1) / moment)
    inverse_square = wide.oriented(per_half.subs(half, (N - K + 1) / 2))
    confirm_value("the inverse Wishart mean", inverse_square, _mean_inverse_square, wide)
    ratio = wide.oriented(1 + K * inverse_square)
    norm = sympy.Symbol("Q", positive=True)
    steps = (
        Step(
            "Unseen coordinates",
            equation(L, L_U * (1 + norm)),
            "The K seen coordinates are fitted exactly. The readout's squared norm over N, Q, leaks into the others.",
        ),
        Step(
            "Norm of the readout",
            equation(norm, K * inverse_square),
            "The mean trace of an inverse Wishart matrix: K terms, each 1/χ² with N - K + 1 degrees of freedom.",
        ),
        Step("Overparameterised branch", equation(L, L_U * ratio), "For N > K + 1, with independent seen columns."),
    )
    return Solution(steps, ratio)


@derived_once
def derive_peak(model: Model = PAPER_MODEL) -> Derivation:
    """The N at which the loss peaks, as a law in D: the pole of the overparameterised branch.

    >>> derive_peak().law.exponent
    1/(alpha1 + 1)
    """
    branch, seen = derive_student_branch(), derive_seen_count(model).law
    (pole,) = sympy.solve(sympy.denom(branch.result), N)
    law = dominant_balance(pole.subs(K, seen.expression), D, model.domain)
    peak = sympy.Symbol("N_peak", positive=True)
    capacity, unseen = derive_capacity_loss(model).law, derive_unseen_loss(model).law
    collapse = sympy.Function("F")(D ** sympy.factor(unseen.exponent / capacity.exponent) / N)
    steps = (
        *branch.steps,
        Step("Pole", equation(peak, pole), "The peak is at the rank of the data, not at the number of samples."),
        Step("Position of the peak", law.statement(peak)),
        Step("Collapse", Asymptotic(L * N**-capacity.exponent, collapse), "Both power laws depend on this one ratio."),
    )
    return Derivation(steps, law)


@derived_once
def derive_combined_law(model: Model = PAPER_MODEL) -> Solution:
    """L(N, D) as the sum of its two limits, with their prefactors. It fails near the peak."""
    capacity, unseen = derive_capacity_loss(model).law, derive_unseen_loss(model).law
    steps = (
        Step("Combined law", Asymptotic(L, A * N**-alpha_N + B * D**-alpha_D), "It holds for N far from K(D)."),
        Step("Capacity prefactor", equation(A, capacity.prefactor)),
        Step("Capacity exponent", equation(alpha_N, -capacity.exponent)),
        Step("Data prefactor", equation(B, unseen.prefactor)),
        Step("Data exponent", equation(alpha_D, -unseen.exponent)),
    )
    return Solution(steps, capacity.leading + unseen.leading)


@dataclass(frozen=True)
class Phases:
    """Conditions on α1 and α2, and the data exponent in each phase."""

    steps: tuple[Step, ...]
    defined: sympy.Basic
    two_exponents: sympy.Basic
    spikes: sympy.Basic
    sparse_exponent: sympy.Expr
    dense_exponent: sympy.Expr

    @property
    def data_exponent(self) -> sympy.Expr:
        return sympy.Piecewise((self.sparse_exponent, self.two_exponents), (self.dense_exponent, True))


@derived_once
def derive_phases() -> Phases:
    """The phase boundaries. The data loss is the larger of the unseen loss and the loss of any rank-D fit.

    >>> derive_phases().two_exponents, derive_phases().spikes
    (alpha1 > 0, alpha2 < -1)
    """
    frequency, variance, amplitude = (
        dominant_balance(part, j, Domain()).exponent
        for part in (PAPER_MODEL.frequency, PAPER_MODEL.variance, PAPER_MODEL.squared_amplitude)
    )
    probabilities, summable = sympy.Ge(alpha1, *sympy.solve(frequency, alpha1)), -variance - 1 > 0
    anywhere = Domain((-frequency > 0, summable))
    model = Model(domain=anywhere)
    unseen, rank = derive_unseen_loss(model).law.exponent, derive_capacity_loss(model).law.exponent
    two_exponents = anywhere.where_positive(unseen - rank, alpha1)
    sides = (two_exponents, anywhere.where_positive(rank - unseen, alpha1))
    sparse, dense = (-anywhere.assuming(side).largest((unseen, rank)) for side in sides)
    spikes = anywhere.where_positive(amplitude, alpha2)
    steps = (
        Step("Frequencies are probabilities", probabilities),
        Step("The variance is finite", summable),
        Step(
            "Two floors",
            Asymptotic(L, sympy.Max(D**unseen, D**rank, evaluate=False)),
            "Up to constants: the unseen loss, and the loss that a fit of rank D must leave.",
        ),
        Step("Two exponents", two_exponents, "The unseen loss is the higher floor."),
        Step("Data exponent with two", equation(alpha_D, sparse)),
        Step("Data exponent with one", equation(alpha_D, dense), "Elsewhere, it is the capacity exponent."),
        Step("Spikes", spikes, "Rarer coordinates have larger amplitudes, so fixed-step gradient descent can fail."),
    )
    return Phases(steps, probabilities & summable, two_exponents, spikes, sparse, dense)
