"""--settle, and advice that can be followed."""

import re
import shlex
from types import SimpleNamespace

import numpy as np
import pytest

from slopecheck.verify import AllOf, Claim, PowerLaw, Study, Sweep, check_value, run_claims
from slopecheck.verify.calibration.settling import SETTLED, settle_rates
from slopecheck.verify.stats.sequential import Design, sharing

NOISY = """
import random
from slopecheck.verify import Claim, PowerLaw, Sweep

def loss(n, seed):
    return (1 + random.Random(seed).uniform(-0.5, 0.5)) / n

claim = Claim("noisy", PowerLaw("1/n", Sweep(loss, [4, 8, 16, 32, 64], 8), correction="none"))
"""


def draws(size, seed, spread):
    return 1 + spread * (seed / 2**31 - 1)


def mean_is(value, name, spread):
    sweep = Sweep(draws, [1], 8, {"spread": spread}, name)
    return Study([sweep], lambda data, _: check_value(data[name]["value"], value))


def test_the_command_in_the_advice_settles_the_claim_from_the_stored_trials(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("slopecheck.verify.report.writer.write_report", lambda *_: SimpleNamespace(pdf_note=""))
    (tmp_path / "noisy.py").write_text(NOISY)
    first = cli("verify", "noisy.py", "--workers", "1", "--json")
    (claim,) = first.json["claims"]
    assert (first.code, re.search(r"Run [\d,]+ trials", claim["reason"] + claim["advice"])) == (3, None)
    second = cli(*shlex.split(claim["advice"].partition("slopecheck ")[2]), "--workers", "1", "--json")
    (claim,) = second.json["claims"]
    assert (second.code, claim["status"]) == (0, "supported")
    assert min(claim["sweeps"][0]["trials"]) > 8
    assert any("of --settle" in note for note in claim["notes"])


@pytest.mark.parametrize(("value", "status"), [(1, "supported"), (1.12, "refuted")])
def test_only_the_undecided_part_grows(value, status):
    check = AllOf({"easy": mean_is(1, "easy", 0.01), "hard": mean_is(value, "hard", 0.5)})
    (found,) = run_claims(Claim("it", check), settle=60).claims
    assert found.status == status
    assert found.sweeps[0].trials == (8,) < found.sweeps[1].trials


def test_a_claim_on_the_edge_of_its_tolerance_stops_when_the_time_is_spent():
    (found,) = run_claims(Claim("it", mean_is(1 / 1.05, "edge", 0.5)), settle=0.3).claims
    assert (found.status, "--settle again" in found.advice) == ("inconclusive", True)


def test_a_claim_that_cannot_grow_is_not_told_to_settle_again(monkeypatch):
    monkeypatch.setattr("slopecheck.verify.claims.settling.MAX_TRIALS", 100)
    (found,) = run_claims(Claim("it", mean_is(1 / 1.05, "edge", 0.5)), settle=60).claims
    assert (found.status, found.sweeps[0].trials, "--settle" in found.advice) == ("inconclusive", (32,), False)


@pytest.mark.parametrize("largest", [32, 10**9])
def test_sizes_are_added_as_far_as_the_experiment_runs(largest, monkeypatch):
    monkeypatch.setattr("slopecheck.verify.claims.settling.MAX_TRIALS", 400)

    def loss(n, seed):
        if n > largest:
            raise MemoryError
        return draws(n, seed, 0.02) * (1 + 4 / n) / n

    (found,) = run_claims(Claim("it", PowerLaw("1/n", Sweep(loss, [4, 8, 16, 32], 4))), settle=600).claims
    assert found.status != "refuted" and "No verdict" not in found.reason
    assert (max(found.sweeps[0].sizes) > 32) == (largest > 32)


def test_the_looks_share_one_error_rate_and_cheap_sizes_get_more_trials():
    assert sum(1 / sharing(look) for look in range(1, 10**4)) < 1
    grown = Design({1: 10, 8: 10, 64: 10}, {1: 1, 8: 8, 64: 64}, limit=128).grown().trials
    assert list(grown) == [1, 8, 64, 128]
    assert np.all(np.diff(list(grown.values())) <= 0)


def test_with_an_unknown_correction_a_long_range_gets_trials_before_sizes():
    sizes = [2.0**k for k in range(13)]
    designs = [Design(dict.fromkeys(sizes, 24), dict(zip(sizes, sizes, strict=True))).for_unknown_correction()]
    for _ in range(4):
        designs.append(designs[-1].grown(100_000))
    assert [len(each.trials) for each in designs] == [13, 13, 13, 13, 15]
    assert all(each.trials[1] <= 8 * each.trials[4096] and sum(each.trials.values()) <= 100_000 for each in designs)


def test_the_calibration_of_settling_counts_its_verdicts():
    rates = settle_rates(next(family for family in SETTLED if family.name == "known shape, skewed"), 8, 0)
    assert (rates.at_first <= rates.decided == 8, rates.wrongly) == (True, 0)
