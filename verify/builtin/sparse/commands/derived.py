"""Every derived result of the sparse theory that applies at some parameters, for `slopecheck derive`."""

import re
from collections.abc import Iterator, Mapping

import sympy

from slopecheck.theory.general.asymptotics.expansions.tidy import in_factors
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.parser import parse_formula
from slopecheck.theory.sparse import descent, frontier, laws, surface
from slopecheck.theory.sparse.model import FINITE_VARIANCE, D, N, alpha1, alpha2, eta
from slopecheck.verify.builtin.sparse.commands.evaluations import require_valid
from slopecheck.verify.core.settings import Number
from slopecheck.verify.report.derivations import MOMENTUM, Result, Section, Values


def parse_cost(text: str) -> sympy.Expr:
    """A formula in N and D. Factors may stand side by side, as they do in papers.

    >>> parse_cost("6ND"), parse_cost("N D min(N, D)")
    (6*D*N, D*N*Min(D, N))
    """
    spelt_out = re.sub(r"(?<=[\dND)])\s*(?=[ND(]|min|max)", "*", text)
    cost = parse_formula(re.sub(r"^\s*C\s*=", "", spelt_out), ("N", "D"))
    return cost.xreplace({symbol: {"N": N, "D": D}[symbol.name] for symbol in cost.free_symbols})


def exact_values(given: Mapping[str, Number]) -> Values:
    """The parameters that the limits depend on. The sizes are the limits' own variables."""
    require_valid(given)
    return {symbol: sympy.Rational(given[symbol.name]) for symbol in (alpha1, alpha2, eta) if symbol.name in given}


def derive_sections(values: Values, cost: sympy.Expr) -> list[Section]:
    """Steps stay symbolic. Results take the values, and those that are not defined there are left out."""
    return [Section(s.title, s.steps, tuple(_applicable(s.results, values))) for s in _sections(values, cost)]


def _applicable(results: tuple[Result, ...], values: Values) -> Iterator[Result]:
    for result in results:
        if (condition := result.condition.subs(values)) != sympy.false:
            value = result.value.subs(values)
            yield Result(result.name, result.symbol, in_factors(value) if value.free_symbols else value, condition)


def _sections(values: Values, cost: sympy.Expr) -> Iterator[Section]:
    phases, capacity = surface.derive_phases(), laws.derive_capacity_loss()
    sparse = phases.two_exponents
    is_sparse = sparse.subs(values) != sympy.false
    dense_results = () if is_sparse else (Result("alpha_D", r"\alpha_D", phases.dense_exponent),)
    yield Section(
        "Capacity",
        capacity.steps,
        (
            Result("alpha_N", r"\alpha_N", -capacity.law.exponent, FINITE_VARIANCE),
            Result("capacity_prefactor", "A", capacity.law.prefactor, FINITE_VARIANCE),
        ),
    )
    yield Section("Phases", phases.steps, dense_results)
    if is_sparse:
        yield from _sparse_sections(sparse)
    yield from _frontier_sections(values, cost, sparse if is_sparse else sympy.true)
    gd, nesterov = descent.derive_gd_stability(), descent.derive_nesterov_stability()
    yield Section("Gradient descent", gd.steps, (Result("gd_threshold", r"h_{\mathrm{GD}}", gd.threshold),))
    threshold = nesterov.threshold.subs(descent.beta, MOMENTUM)
    yield Section("Nesterov", nesterov.steps, (Result("nesterov_threshold", r"h_{\mathrm{Nesterov}}", threshold),))
    spikes = phases.spikes & (eta < gd.threshold)
    if is_sparse and spikes.subs(values) != sympy.false:
        spike = descent.derive_spike_probability()
        yield Section(
            "Failure of fixed-step gradient descent",
            spike.steps,
            (
                Result("nu", r"\nu", -spike.law.exponent, spikes),
                Result("spike_prefactor", "c_P", spike.law.prefactor, spikes),
            ),
        )


def _sparse_sections(sparse: sympy.Basic) -> Iterator[Section]:
    seen, unseen, gap = laws.derive_seen_count(), laws.derive_unseen_loss(), laws.derive_bayes_gap()
    peak = surface.derive_peak()
    yield Section(
        "Unseen loss",
        unseen.steps,
        (
            Result("alpha_D", r"\alpha_D", -unseen.law.exponent, sparse),
            Result("unseen_prefactor", "B", unseen.law.prefactor, sparse),
        ),
    )
    yield Section(
        "Coordinates seen",
        seen.steps,
        (
            Result("seen_exponent", r"\alpha_K", seen.law.exponent, sparse),
            Result("seen_prefactor", "c_K", seen.law.prefactor, sparse),
        ),
    )
    gap_result = Result("bayes_gap_exponent", r"\alpha_{\mathrm{gap}}", -gap.law.exponent, sparse)
    yield Section("Bayes loss", gap.steps, (gap_result,))
    peak_result = Result("peak_exponent", r"\alpha_{\mathrm{peak}}", peak.law.exponent, sparse)
    yield Section("Double descent", peak.steps, (peak_result,))
    yield Section("Combined law", surface.derive_combined_law().steps)


def _frontier_sections(values: Values, cost: sympy.Expr, condition: sympy.Basic) -> Iterator[Section]:
    """The symbolic frontier where one formula covers the sparse phase, and otherwise the one at this α1."""
    trend = None
    if condition != sympy.true:
        try:
            trend = frontier.derive_frontier_trend(cost)
        except TheoryError as error:
            if alpha1 not in values:
                raise TheoryError(
                    str(error).replace("add an assumption that fixes it, or use derive", "set alpha1")
                ) from error
    best = frontier.derive_frontier(cost) if trend else frontier.derive_frontier(cost, values[alpha1])
    yield Section(
        "Compute frontier",
        best.steps,
        (
            Result("alpha_C", r"\alpha_C", best.alpha_C, condition),
            Result("width_exponent", r"\alpha_{N^*}", best.features.exponent, condition),
            Result("samples_exponent", r"\alpha_{D^*}", best.samples.exponent, condition),
        ),
    )
    if trend:
        slope = Result("alpha_C_trend", r"\partial \alpha_C / \partial \alpha_1", trend.derivative, condition)
        yield Section("Sparsity and the frontier", trend.steps, (slope,))
