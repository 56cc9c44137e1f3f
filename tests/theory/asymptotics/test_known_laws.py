from fractions import Fraction

import pytest
import sympy

from slopecheck.theory import derive


@pytest.mark.parametrize("index", range(13))
def test_each_known_formula_is_right_in_every_regime(benchmark_module, index):
    module = benchmark_module("known_laws")
    known = module.KNOWN[index]
    laws = derive(known.formula, f"{known.size} -> oo", assume=known.assume, define=known.define, along=known.along)
    assert not laws.undecided
    assert known.regimes in (None, len(laws.regimes))
    for expected, points in known.laws.items():
        for point in map(module.point_of, points):
            values = {sympy.Symbol(name): value for name, value in point.items()}
            (regime,) = (regime for regime in laws.regimes if regime.when.xreplace(values) == sympy.true)
            assert regime is laws.at({name: Fraction(value.p, value.q) for name, value in point.items()})
            assert module.agrees(regime.leading, expected, known.size, point)
            assert (regime.prefactor is None) == ("Sum" in expected or "exp" in expected)


@pytest.mark.parametrize("seed", range(2000, 2010))
def test_a_random_formula_has_no_wrong_law(benchmark_module, seed):
    record = benchmark_module("random_laws").trial(seed)
    assert (record["wrong"], record["undecided"]) == ([], [])
    assert record["tried"] > 0


@pytest.mark.parametrize("factor", ["101/100", "log(n)**(1/20)", "n**(1/1000)"])
def test_the_independent_values_notice_a_wrong_law(benchmark_module, factor):
    module, drawn = benchmark_module("random_laws"), benchmark_module("random_formulas").missing_mass
    sample, point = drawn(module.random.Random(0)), {"a": Fraction(3, 2), "b": Fraction(2)}
    law = derive(sample.formula, "n -> oo", values=point).regimes[0].leading

    def misses(law):
        return [sample.log_value(size, a=1.5, b=2.0) - module.log_of_law(law, point, size) for size in module.LOG_SIZES]

    assert module.is_right(misses(law))
    assert not module.is_right(misses(law * sympy.sympify(factor)))
