"""Minimising a two-term power law under a budget, for a cost that may have branches."""

from dataclasses import dataclass, replace
from itertools import combinations, product

import sympy

from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.arithmetic.roots import increasing_root, lowest_point
from slopecheck.theory.general.asymptotics.checks import POINTS, ctx, disagreement, numeric, value_at
from slopecheck.theory.general.asymptotics.derivation import Asymptote, Asymptotic, Step, equation
from slopecheck.theory.general.asymptotics.domain import Domain, Point, without_floats
from slopecheck.theory.general.asymptotics.series import tidy
from slopecheck.theory.general.errors import TheoryError

MAX_BRANCHES = 8

Sizes = tuple[sympy.Symbol, sympy.Symbol]
Power = tuple[sympy.Expr, sympy.Expr]  # (prefactor, exponent) of the budget


@dataclass(frozen=True)
class Optimum:
    """The best sizes and the least value, as laws in the budget.

    Where branches tie, only the exponents are derived, and each prefactor is a symbol of its own.
    """

    steps: tuple[Step, ...]
    sizes: tuple[Asymptote, Asymptote]
    value: Asymptote
    tied: bool = False


@dataclass(frozen=True)
class _Monomial:
    coefficient: sympy.Expr
    powers: tuple[sympy.Expr, ...]

    @staticmethod
    def of(expression: sympy.Expr, sizes: Sizes) -> "_Monomial":
        powers = tuple(sympy.simplify(size * expression.diff(size) / expression) for size in sizes)
        if any(power.has(*sizes) for power in powers):
            raise TheoryError(f"{expression} is not a product of powers of {sizes}: use powers, sums, min and max")
        return _Monomial(expression.subs(dict.fromkeys(sizes, 1)), powers)

    def order(self, exponents: tuple[sympy.Expr, ...]) -> sympy.Expr:
        return sympy.factor(sum(power * exponent for power, exponent in zip(self.powers, exponents, strict=True)))

    def prefactor(self, prefactors: tuple[sympy.Expr, ...]) -> sympy.Expr:
        return self.coefficient * sympy.prod(c**power for c, power in zip(prefactors, self.powers, strict=True))


@dataclass(frozen=True)
class _Branch:
    """The cost is `cost` wherever each of `ratios` is below 1."""

    cost: sympy.Expr
    ratios: tuple[sympy.Expr, ...] = ()


@dataclass(frozen=True)
class _Candidate:
    branch: _Branch
    prefactors: tuple[sympy.Expr, ...]
    exponents: tuple[sympy.Expr, ...]
    edge: sympy.Expr | None  # the ratio that equals 1, if this is not a stationary point


def _branches(cost: sympy.Expr, sizes: Sizes) -> list[_Branch]:
    """At large sizes a sum is its largest term, so it branches as a maximum does."""
    if not cost.has(*sizes) or cost.is_Symbol:
        return [_Branch(cost)]
    if not (cost.is_Add or cost.is_Mul or cost.is_Pow or isinstance(cost, sympy.Min | sympy.Max)):
        raise TheoryError(f"the cost holds {cost}: use only powers, products, sums, min and max")
    found = []
    for parts in product(*(_branches(argument, sizes) for argument in cost.args)):
        costs, ratios = [part.cost for part in parts], tuple(r for part in parts for r in part.ratios)
        if cost.is_Mul or cost.is_Pow:
            found.append(_Branch(cost.func(*costs), ratios))
        else:
            side = -1 if isinstance(cost, sympy.Min) else 1
            for k, chosen in enumerate(costs):
                others = costs[:k] + costs[k + 1 :]
                found.append(_Branch(chosen, (*ratios, *((other / chosen) ** side for other in others))))
        if len(found) > MAX_BRANCHES:
            raise TheoryError(f"the cost has more than {MAX_BRANCHES} branches: keep only its leading terms")
    return found


def _intersect(cost: _Monomial, level: _Monomial) -> tuple[tuple[sympy.Expr, ...], tuple[sympy.Expr, ...]] | None:
    """Solve cost = C and level = 1, which are linear in the logarithms of the sizes."""
    matrix = sympy.Matrix([cost.powers, level.powers])
    if sympy.factor(matrix.det()) == 0:
        return None
    inverse = (matrix.adjugate() / matrix.det()).applyfunc(sympy.factor)
    prefactors = tuple(cost.coefficient ** -inverse[k, 0] * level.coefficient ** -inverse[k, 1] for k in range(2))
    return prefactors, tuple(inverse[:, 0])


def _candidates(objective: sympy.Expr, branch: _Branch, sizes: Sizes, domain: Domain) -> list[_Candidate]:
    """The branch's stationary point, by Lagrange's condition, and the points on its edges."""
    cost = _Monomial.of(branch.cost, sizes)
    if domain.sign(cost.coefficient) != 1 or any(domain.sign(power) not in (0, 1) for power in cost.powers):
        raise TheoryError(f"the cost term {branch.cost} is negative or falls with size: use terms that grow")
    levels: list[tuple[sympy.Expr, sympy.Expr | None]] = [(ratio, ratio) for ratio in branch.ratios]
    # Each term's logarithmic derivative along the constraint; the two must cancel.
    terms = objective.args
    slopes = [sympy.Matrix([_Monomial.of(term, sizes).powers, cost.powers]).det() for term in terms]
    if domain.sign(slopes[0] * slopes[1]) == -1:
        levels.insert(0, (tidy(-slopes[0] / slopes[1]) * terms[0] / terms[1], None))
    solutions = [(_intersect(cost, _Monomial.of(level, sizes)), edge) for level, edge in levels]
    return [_Candidate(branch, *solution, edge) for solution, edge in solutions if solution]


def _margins(candidate: _Candidate, sizes: Sizes, domain: Domain) -> list[int]:
    """For each ratio of the branch, -1, 0 or 1 as it falls, stays level or grows with the budget."""
    signs = []
    for ratio in candidate.branch.ratios:
        order = _Monomial.of(ratio, sizes).order(candidate.exponents)
        if (sign := domain.sign(order)) is None:
            raise TheoryError(f"the optimum's branch depends on the sign of {order}: add an assumption that fixes it")
        signs.append(sign)
    return signs


def _value(objective: sympy.Expr, candidate: _Candidate, sizes: Sizes, domain: Domain) -> Power:
    terms = [_Monomial.of(term, sizes) for term in objective.args]
    order = domain.largest(term.order(candidate.exponents) for term in terms)
    leading = [term for term in terms if domain.sign(term.order(candidate.exponents) - order) == 0]
    return sympy.Add(*(term.prefactor(candidate.prefactors) for term in leading)), order


def minimise(objective: sympy.Expr, cost: sympy.Expr, sizes: Sizes, budget: sympy.Symbol, domain: Domain) -> Optimum:
    """Minimise a sum of two products of powers, subject to cost = budget, as the budget → ∞.

    The cost is built from powers of the two sizes by products, sums, `Min` and `Max`. The result is checked against
    a numerical search along the constraint.

    >>> n, d, c = sympy.symbols("N D C", positive=True)
    >>> minimise(1 / n + 1 / d, 4 * n * d, (n, d), c, Domain()).value.leading
    4/sqrt(C)
    """
    objective, cost = without_floats(objective), without_floats(cost)
    if not objective.is_Add or len(objective.args) != 2:
        raise TheoryError(f"{objective} is not a sum of two terms: drop any constant, and keep the two leading powers")
    candidates = [c for branch in _branches(cost, sizes) for c in _candidates(objective, branch, sizes, domain)]
    feasible = [c for c in candidates if 1 not in _margins(c, sizes, domain)]
    if not feasible or not all(cost.has(size) for size in sizes):
        raise TheoryError(
            f"the cost {cost} leaves a size free to grow: make it rise with both {sizes[0]} and {sizes[1]}"
        )
    values = [_value(objective, candidate, sizes, domain) for candidate in feasible]
    order = -domain.largest(-exponent for _, exponent in values)
    winners = [(c, value) for c, value in zip(feasible, values, strict=True) if domain.sign(value[1] - order) == 0]
    if any(one.exponents != other.exponents for (one, _), (other, _) in combinations(winners, 2)):
        raise TheoryError(f"the cost {cost} has several optima of the same order: break the tie between its branches")
    best, value = winners[0]
    if best.edge is not None and any(part.has(*sizes) for part in cost.atoms(sympy.Add)):
        raise TheoryError(f"no one term of the cost {cost} sets the optimum: keep one term, or write max for +")
    powers = [*zip(best.prefactors, best.exponents, strict=True), value]
    tied = 0 in _margins(best, sizes, domain)
    if tied:
        names = [*(f"c_{size}" for size in sizes), "c_L"]
        powers = [(sympy.Symbol(name, positive=True), e) for name, (_, e) in zip(names, powers, strict=True)]
    first, second, least = (Asymptote(budget, tidy(c), e, sympy.S.Zero, -sympy.oo) for c, e in powers)
    optimum = Optimum((), (first, second), least, tied)
    confirm_optimum(objective, cost, sizes, optimum, domain)
    steps = [Step("Budget", equation(budget, cost))]
    steps += [s for c in candidates if c.edge is None for s in _branch_steps(c, sizes, budget, c in feasible)]
    if tied:
        note = "The optimum lies where branches meet, so only its exponents are derived."
        steps.append(Step("Branches meet", Asymptotic(starred(sizes[0]), budget**first.exponent), note))
    return replace(optimum, steps=tuple(steps))


def starred(size: sympy.Symbol) -> sympy.Symbol:
    return sympy.Symbol(f"{size}^*", positive=True)


def _branch_steps(candidate: _Candidate, sizes: Sizes, budget: sympy.Symbol, feasible: bool) -> list[Step]:
    tilt = Asymptotic(sizes[0] / sizes[1], budget ** tidy(candidate.exponents[0] - candidate.exponents[1]))
    if not candidate.branch.ratios:
        return [Step("Stationary point", tilt, "Along the constraint, the two terms balance.")]
    note = "The two terms balance here." if feasible else "It is outside the branch, whose best is on its edge."
    return [
        Step("A branch of the cost", equation(budget, candidate.branch.cost)),
        Step("Its stationary point", tilt, note),
    ]


def confirm_optimum(objective: sympy.Expr, cost: sympy.Expr, sizes: Sizes, optimum: Optimum, domain: Domain) -> None:
    """Raise unless a numerical search at a huge budget finds the same sizes and value, or their slopes if tied."""
    laws = (*optimum.sizes, optimum.value)
    for point in domain.points((objective.free_symbols | cost.free_symbols) - set(sizes), POINTS):
        near, far = (_search(objective, cost, sizes, point, ctx.mpf(log_budget)) for log_budget in (2000, 4000))
        for law, first, second in zip(laws, near, far, strict=True):
            exponent = value_at(law.exponent, point)
            start = first - 2000 * exponent if optimum.tied else ctx.ln(value_at(law.prefactor, point))
            if not abs(miss := second - start - 4000 * exponent) < 1e-3:
                raise disagreement(f"the optimum {law.leading}", point, f"its logarithm is off by {ctx.nstr(miss, 3)}")


def _search(objective: sympy.Expr, cost: sympy.Expr, sizes: Sizes, point: Point, log_budget: Real) -> list[Real]:
    """The logarithms of the best sizes and value, found along rays of fixed ratio between the sizes."""
    loss, spend = numeric(objective, point, *sizes), numeric(cost, point, *sizes)

    def logarithms(tilt: Real) -> list[Real]:
        def overspend(u: Real) -> Real:
            return ctx.ln(spend(ctx.exp(u), ctx.exp(u + tilt))) - log_budget

        u = increasing_root(overspend, ctx.zero, ctx.one, 1e-15, stride=log_budget)
        return [u, u + tilt, ctx.ln(loss(ctx.exp(u), ctx.exp(u + tilt)))]

    return logarithms(lowest_point(lambda tilt: logarithms(tilt)[2], -4 * log_budget, 4 * log_budget, 1e-5))
