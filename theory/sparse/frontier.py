"""The compute-optimal frontier: the combined law minimised under a cost model."""

from dataclasses import dataclass, replace

import sympy

from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.asymptotics.budgets import minimise, starred
from slopecheck.theory.general.asymptotics.checks import confirm_value, value_at
from slopecheck.theory.general.asymptotics.derivation import Asymptote, Asymptotic, Step, derived_once, equation
from slopecheck.theory.general.asymptotics.domain import Domain, Point
from slopecheck.theory.general.asymptotics.expansions.tidy import in_factors
from slopecheck.theory.sparse.laws import alpha_N, derive_capacity_loss, derive_unseen_loss
from slopecheck.theory.sparse.model import SPARSE_PHASE, C, D, N, alpha1, alpha2
from slopecheck.theory.sparse.surface import A, B, L, derive_phases

LEAST_SQUARES_COST = N * D * sympy.Min(N, D)

alpha_C = sympy.Symbol("alpha_C", positive=True)


@dataclass(frozen=True)
class Frontier:
    """N*, D* and the least loss, as laws in C.

    The exponents hold. The prefactors are the combined law's, which is wrong near the peak, and it can put N* there.
    For α1 ≤ 0 they hold the symbol B, and where branches of the cost tie they are symbols themselves.
    """

    steps: tuple[Step, ...]
    features: Asymptote
    samples: Asymptote
    loss: Asymptote

    @property
    def alpha_C(self) -> sympy.Expr:
        return -self.loss.exponent


@derived_once
def derive_frontier(cost: sympy.Expr = LEAST_SQUARES_COST, sparsity: sympy.Rational | None = None) -> Frontier:
    """Minimise A N^-α_N + B D^-α_D subject to cost(N, D) = C.

    `sparsity` fixes α1, in either phase. Without it the result is symbolic, for α1 > 0.

    >>> derive_frontier().alpha_C, derive_frontier(6 * N * D).features.exponent
    ((alpha1 + alpha2 + 1)/(alpha1 + 3), 1/(alpha1 + 2))
    """
    phases, capacity = derive_phases(), derive_capacity_loss().law
    fixed = {} if sparsity is None else {alpha1: sympy.Rational(sparsity)}
    sparse = phases.two_exponents.subs(fixed) != sympy.false
    data_exponent = phases.sparse_exponent if sparse else phases.dense_exponent
    objective = (A * N**capacity.exponent + B * D**-data_exponent).subs(fixed)
    domain = Domain((-capacity.exponent.subs(fixed) > 0,)) if fixed else SPARSE_PHASE
    optimum = minimise(objective, cost, (N, D), C, domain)
    features, samples = optimum.sizes
    steps = (
        Step("Combined law", Asymptotic(L, objective)),
        *optimum.steps,
        Step("Best width", Asymptotic(starred(N), C**features.exponent), "Up to a constant, as are the next two."),
        Step("Best number of samples", Asymptotic(starred(D), C**samples.exponent)),
        Step("Least loss", Asymptotic(starred(L), C**optimum.value.exponent)),
        Step("Compute exponent", equation(alpha_C, in_factors(-optimum.value.exponent))),
    )
    constants = {A: capacity.prefactor} | ({B: derive_unseen_loss().law.prefactor} if sparse else {})
    constants = {symbol: value.subs(fixed) for symbol, value in constants.items()}
    laws = [replace(law, prefactor=law.prefactor.xreplace(constants)) for law in (features, samples, optimum.value)]
    return Frontier(steps, *laws)


@dataclass(frozen=True)
class Trend:
    """∂α_C/∂α1 for α1 > 0, with α2 held fixed and with α_N held fixed, and where each is positive."""

    steps: tuple[Step, ...]
    derivative: sympy.Expr
    rises: sympy.Basic
    rises_at_fixed_alpha_N: sympy.Basic


def _checked_derivative(expression: sympy.Expr, domain: Domain) -> sympy.Expr:
    def difference_quotient(point: Point) -> Real:
        step = sympy.Rational(1, 10**15)
        above, below = (value_at(expression, {**point, alpha1: point[alpha1] + side * step}) for side in (1, -1))
        return (above - below) / value_at(2 * step, point)

    derivative = sympy.factor(expression.diff(alpha1))
    confirm_value("the trend of α_C", derivative, difference_quotient, domain, expression.free_symbols)
    return derivative


@derived_once
def derive_frontier_trend(cost: sympy.Expr = LEAST_SQUARES_COST) -> Trend:
    """Whether sparser data gives a steeper frontier.

    >>> derive_frontier_trend().rises, derive_frontier_trend().rises_at_fixed_alpha_N
    (alpha2 < 2, False)
    """
    exponent = derive_frontier(cost).alpha_C
    (held,) = sympy.solve(alpha_N + derive_capacity_loss().law.exponent, alpha2)
    sparse = Domain((derive_phases().two_exponents,))
    derivative = _checked_derivative(exponent, SPARSE_PHASE)
    at_fixed = _checked_derivative(exponent.subs(alpha2, held), sparse)
    rises = SPARSE_PHASE.where_positive(derivative)
    slope = sympy.Derivative(sympy.Function("alpha_C")(alpha1, alpha2), alpha1)
    slope_at_fixed = sympy.Derivative(sympy.Function("alpha_C")(alpha1, alpha_N), alpha1)
    steps = (
        Step("Compute exponent", equation(alpha_C, exponent)),
        Step("Trend at fixed α₂", equation(slope, derivative)),
        Step("Where it rises", rises, "Only here does sparser data give a steeper frontier."),
        Step("Trend at fixed capacity exponent", equation(slope_at_fixed, at_fixed)),
    )
    return Trend(steps, derivative, rises, sparse.where_positive(at_fixed))
