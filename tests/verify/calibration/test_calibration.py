"""A quick, seeded run of `slopecheck calibrate`. The limits allow for the few curves; the docs hold the full run."""

import numpy as np
import pytest

from slopecheck.verify.calibration import families, scenarios
from slopecheck.verify.calibration import rates as calibration


@pytest.mark.parametrize("family", families.REQUIRED + families.HARDER + families.DECLARED, ids=lambda each: each.name)
def test_error_rates(family):
    required = family in families.REQUIRED
    rates = calibration.calibrate(family, 60 if required else 20, seed=0).slopecheck
    assert rates.true_refuted == rates.wrong_supported == 0
    assert rates.coverage >= 0.95
    assert rates.true_supported >= (0.8 if required else 0)


@pytest.mark.parametrize("family", families.LOGARITHMS[:2], ids=lambda each: each.name)
def test_error_rates_under_an_undeclared_logarithm(family):
    rates = calibration.calibrate(family, 30, seed=0).slopecheck
    assert max(rates.true_refuted, rates.wrong_supported) < 0.04


def test_rates_count_what_they_say():
    intervals = [(0.99, 1.01), (1.09, 1.11), (0.5, 1.5), (0.97, 0.98)]
    assert calibration.rates([1.0] * 4, intervals) == calibration.Rates(0.25, 0.25, 0.5, 0.5)


@pytest.mark.parametrize("name", [*scenarios.SCENARIOS, *scenarios.AGREEMENTS])
def test_the_other_verdicts(name):
    found = calibration.run_scenario(name, (scenarios.SCENARIOS | scenarios.AGREEMENTS)[name], 12, seed=0)
    assert found.true_claim["refuted"] < 0.1
    assert found.wrong_claim["supported"] < 0.1 if name in scenarios.SCENARIOS else found.true_claim["supported"] == 1


def test_agreement_keeps_its_level_where_students_test_does_not():
    rng, x = np.random.default_rng(0), np.tile(np.arange(1.0, 9), 24)
    ours = students = 0
    for _ in range(500):
        y = rng.lognormal(-0.5, 1, len(x))
        ours += scenarios.check_agreement(x, y, lambda size: 1, 0.05).status != "holds"
        summary = calibration.summarise(x, y)
        students += np.max(np.abs(summary.centre - 1) / summary.standard_error) > calibration.t_quantile(23, 1e-3 / 8)
    assert ours <= 2
    assert students > 15


def test_advice_settles_little_data():
    family = next(each for each in families.FAMILIES if each.name == "4 sizes, 3 trials")
    found = calibration.follow_advice(family, 16, seed=0)
    assert found.inconclusive == 16
    assert found.settled >= 0.85 * found.planned >= 10
    assert found.wrongly == 0


def test_the_command_sets_the_straight_line_beside_the_fit(cli):
    (row,) = cli("calibrate", "--curves", 20, "--only", "correction", "--json").json["rows"]
    assert row["slopecheck"]["coverage"] > 0.9 > 0.5 > row["straight_line"]["coverage"]


@pytest.mark.parametrize(
    ("table", "row"),
    [("slopes", "both"), ("advice", "both"), ("shapes", "peak"), ("agreement", "exact"), ("others", "value")],
)
def test_each_table_prints(cli, table, row):
    outcome = cli("calibrate", "--curves", 2, "--table", table, "--only", row)
    assert outcome.code == 0
    assert outcome.out.splitlines()[2].startswith(f"| {row} ")


@pytest.mark.parametrize("arguments", [("--curves", 0), ("--seed", -1), ("--table", "slope"), ("--only", "boht")])
def test_bad_options(cli, arguments):
    outcome = cli("calibrate", *arguments)
    assert (outcome.code, outcome.out, len(outcome.err.splitlines())) == (2, "", 1)
