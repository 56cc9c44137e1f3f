"""Claims with no exponent typed."""

import math

import pytest
import sympy
from scipy.special import zeta

from slopecheck.verify import (
    BudgetSweep,
    Claim,
    ComputeOptimal,
    GridSweep,
    JointLaw,
    PowerLaw,
    Settings,
    Sweep,
    load_claims,
    run_claims,
)
from slopecheck.verify.claims.prediction import leading_term

SIZES = [4**k for k in range(2, 7)]


def noise(seed):
    return 1 + 0.01 * math.sin(seed)


def mean_term(n, seed, a):
    return sum(k**-a for k in range(1, n + 1)) / n * noise(seed)


def test_the_law_its_logarithm_and_its_rivals_are_derived_in_each_regime():
    law = PowerLaw(sweep=Sweep(mean_term, SIZES, 6), exact="total / n")
    claim = Claim("it", law, definitions={"total": "sum(k^-a, k, 1, n)"}, assumptions="a > 0", grid={"a": [0.5, 1, 2]})
    found = run_claims(claim).claims
    assert [(each.status, each.predicted) for each in found] == [("supported", p) for p in (-0.5, -1, -1)]
    assert [r"\log" in each.latex for each in found] == [False, True, False]
    assert ("the law for a > 1", -1, "refuted") in [(r.name, r.predicted, r.status) for r in found[0].rivals]
    curve = found[0].overview[0].series[1]
    assert curve.y == pytest.approx([-min(a, 1) for a in curve.x]) and len(curve.x) > 50


def test_a_wrong_formula_is_refuted_by_the_measurement_and_one_with_no_power_law_is_not_run():
    def judged(exact):
        law = PowerLaw(sweep=Sweep(mean_term, SIZES, 6), exact=exact)
        return run_claims(Claim("it", law, parameters={"a": 0.5})).claims[0]

    assert "exact value against measurement" in judged("sum(k^-a, k, 5, n) / n").reason
    assert (judged("exp(-a*n)").status, judged("exp(-a*n)").sweeps) == ("inconclusive", ())


def test_a_claim_file_derives_from_a_root_and_along_a_path(tmp_path):
    (tmp_path / "sim.py").write_text(
        "import math\n"
        "def root(n, seed):\n    return (math.sqrt(1 + 4 * n) - 1) / 2 * (1 + math.sin(seed) / 100)\n"
        "def both(N, M, seed):\n    return (1 / N + sum(k**-2 for k in range(M + 1, 2 * M)))"
        " * (1 + math.sin(seed) / 100)\n"
    )
    (tmp_path / "a.toml").write_text(
        f'[[claim]]\nid = "root"\nexperiment = "sim.py:root"\nx = "n"\nsizes = {SIZES}\n'
        'exact = "solve(x^2 + x = n, x)"\n'
        f'[[claim]]\nid = "path"\nexperiment = "sim.py:both"\nx = ["N", "M"]\nsizes = {{ N = {SIZES} }}\n'
        'along = { M = "N^(1/2)" }\nexact = "1/N + sum(k^-2, k, M + 1, 2*M - 1)"\n'
    )
    found = run_claims(load_claims(tmp_path / "a.toml")).claims
    assert [(each.status, each.predicted) for each in found] == [("supported", 0.5), ("supported", -0.5)]


def test_the_terms_of_a_law_in_two_sizes_and_its_frontier_are_derived():
    def loss(N, D, seed):
        return (zeta(2, N + 1) + 3 / math.sqrt(D + 1)) * noise(seed)

    exact = "sum(k^-2, k, N + 1, oo) + 3/sqrt(D + 1)"
    on_grid = JointLaw(sweep=GridSweep(loss, {"N": SIZES, "D": [size**2 for size in SIZES]}, 4), exact=exact)
    frontier = ComputeOptimal(sweep=BudgetSweep(loss, "N*D", [10.0**k for k in range(5, 11)], trials=8), exact=exact)
    found = run_claims([Claim("grid", on_grid), Claim("budget", frontier)]).claims
    assert [each.status for each in found] == ["supported"] * 2
    assert [each.predicted for each in found] == pytest.approx([-1, -1 / 3])


@pytest.mark.parametrize(
    ("written", "prefactor", "exponent"),
    [("((D + 1)**0.3337 - D**0.3337)**1.5", 0.3337**1.5, -0.99945), ("gamma(D + 1/2)/gamma(D)", 1, 0.5)],
)
def test_a_prediction_that_is_a_power_only_in_the_limit(written, prefactor, exponent):
    term = leading_term(sympy.sympify(written), "D", Settings())
    assert (term.prefactor, term.exponent) == pytest.approx((prefactor, exponent))
