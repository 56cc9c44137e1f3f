from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from slopecheck.verify import InputError
from slopecheck.verify.builtin.sparse.real_features import feature_claims
from slopecheck.verify.claims.plan import plan_claim
from slopecheck.verify.running.runner import Runner
from slopecheck.verify.tables.counts import read_counts

ZIPF = [2000 // j for j in range(1, 2001)]


def judged(claim, measured_claim, trials):
    """One claim's verdict on a few trials of another's experiment."""
    plan, (other,) = plan_claim(claim, {}), plan_claim(measured_claim, {}).sweeps
    with Runner() as runner:
        data = runner.run(replace(plan.sweeps[0], arguments=other.arguments, trials=trials), 0)
    return plan.check.judge({other.name: data}, plan.settings)


def test_the_command_counts_a_text_and_writes_a_report(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # no TeX, which is slow
    (tmp_path / "text.txt").write_text(" ".join(f"w{j} " * (60 // j) for j in range(1, 61)))
    run = cli("features", "text.txt", "--text", "--json", "--out", "out", "--workers", 1, "--store", "none")
    assert run.code == 0
    assert [claim["status"] for claim in run.json["claims"]] == ["supported", "supported", "out-of-domain"]
    assert "60 features" in run.json["claims"][0]["statement"]
    assert run.json["command"].startswith("slopecheck features text.txt --mode one-hot --text")
    assert (tmp_path / "out" / "report.html").exists()


@pytest.mark.parametrize(("content", "message"), [("5\n-1\n", "line 2"), ("7\n", "from 2 to"), ("a b c", "--text")])
def test_bad_files_get_one_line(cli, tmp_path, content, message):
    (tmp_path / "counts.txt").write_text(content)
    run = cli("features", "counts.txt", "--store", "none")
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err


@pytest.mark.parametrize("counts", [[1, -1], [0.5, 2], ["3", 1], [float("nan"), 1], [10**400, 1], []])
def test_bad_counts_are_refused(counts):
    with pytest.raises(InputError):
        feature_claims(counts)


def test_counts_may_be_a_counter_or_an_array():
    statements = {feature_claims(counts)[0].statement for counts in (Counter("aabbbc"), np.array([2.0, 0, 3, 1]))}
    assert len(statements) == 1


@pytest.mark.parametrize("claim", [0, 1])
def test_other_frequencies_refute_the_sums(claim):
    steeper = [count**2 for count in ZIPF]
    assert judged(feature_claims(ZIPF)[claim], feature_claims(steeper)[claim], 20).status == "refuted"


def test_sizes_whose_loss_rests_on_events_too_rare_to_sample_are_left_out():
    lopsided, smooth = (feature_claims(counts)[1] for counts in ([10**8] * 2 + [1] * 10**5, ZIPF))
    assert [10 in plan_claim(claim, {}).sweeps[0].sizes for claim in (lopsided, smooth)] == [False, True]


def test_independent_features_do_not_peak_at_the_seen_count():
    one_hot, independent = (feature_claims([1] * 2000, mode)[2] for mode in ("one-hot", "independent"))
    assert judged(one_hot, independent, 3).status == "refuted"


@pytest.mark.parametrize("mode", ["one-hot", "independent"])
def test_moby_dick(public_data, mode):
    claims = feature_claims(read_counts(public_data / "moby-dick" / "words.txt"), mode)
    seen, unseen = (plan_claim(claim, {}).check.decide.__self__.curve(1000) for claim in claims[:2])
    assert (seen, unseen) == pytest.approx((529.179449, 0.415780267), rel=2e-9)
    assert judged(claims[1], claims[1], 16).status == "supported"
    peak = judged(claims[2], claims[2], 10)
    assert (peak.status, {rival.status for rival in peak.rivals}) == ("supported", {"refuted"})
