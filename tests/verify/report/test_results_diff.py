import math
from pathlib import Path

import numpy as np
import pytest

from slopecheck.verify.core.diff import diff_results
from slopecheck.verify.core.results import Link, Results, RivalResult


def prefactor(centre, status="holds"):
    return [Link(name="prefactor", status=status, detail="", estimate=centre, interval=(centre - 0.1, centre + 0.1))]


@pytest.fixture
def diff(cli):
    def run(old, new, *options):
        for name, claims in (("old.json", old), ("new.json", new)):
            Path(name).write_text(Results(claims=claims).model_dump_json())
        return cli("diff", "old.json", "new.json", *options)

    return run


@pytest.mark.parametrize(
    ("changes", "kinds", "code"),
    [
        ({}, [], 0),
        ({"estimate": 1.16, "interval": (1.154, 1.166)}, [], 0),
        ({"interval": (-math.inf, math.inf)}, [], 0),
        ({"predicted": 1.15 + 1e-14}, [], 0),
        ({"estimate": 1.162, "interval": (1.156, 1.168)}, ["shift"], 1),
        ({"estimate": 1.13, "interval": (-math.inf, 1.14)}, ["shift"], 1),
        ({"links": prefactor(1.3)}, ["shift"], 1),
        ({"status": "inconclusive"}, ["verdict"], 1),
        ({"id": "renamed"}, ["removed", "added"], 1),
        ({"predicted": 1.2, "parameters": {"alpha1": "2"}}, ["prediction", "parameter"], 0),
        ({"tolerance": 0.5, "expected": "refuted"}, ["tolerance", "expected"], 0),
        ({"links": prefactor(1.0, "undecided")}, ["link"], 0),
        ({"rivals": [RivalResult(name="other", status="refuted")]}, ["rival", "rival"], 0),
        ({"estimate": None, "interval": None}, ["value"], 0),
    ],
)
def test_what_is_flagged(diff, make_claim, changes, kinds, code):
    old, new = [make_claim(links=prefactor(1.0))], [make_claim(**{"links": prefactor(1.0)} | changes)]
    outcome = diff(old, new, "--json")
    assert [change["kind"] for change in outcome.json["changes"]] == kinds
    assert (outcome.code, outcome.json["regressions"]) == (code, code)
    assert "Infinity" not in outcome.out.replace('"-Infinity"', "")
    assert len(diff(old, new).out.splitlines()) == len(kinds) + 1


def test_order_and_added_claims_are_no_regression(diff, make_claim):
    first, second = make_claim(id="first"), make_claim(id="second")
    outcome = diff([first, second], [make_claim(id="[bold]new\x1b"), second, first])
    assert outcome.code == 0
    assert outcome.out.splitlines()[0] == "  [bold]new[U+001B]: added (supported)"


def test_losing_one_of_two_claims_with_the_same_id_is_seen(diff, make_claim):
    assert diff([make_claim(), make_claim()], [make_claim()]).code == 1


def test_a_missing_file_is_bad_input(cli):
    assert cli("diff", "old.json", "new.json").code == 2


def test_noise_is_rarely_flagged_and_a_real_shift_nearly_always(make_claim):
    rng = np.random.default_rng(0)

    def run(truth):
        estimates = enumerate(truth + rng.standard_normal(2000))
        return Results(
            claims=[make_claim(id=str(i), estimate=e, interval=(e - 2.576, e + 2.576)) for i, e in estimates]
        )

    # The expected counts are 0.5 and 1956.
    assert len(diff_results(run(0), run(0))) <= 5
    assert len(diff_results(run(0), run(8))) >= 1900
