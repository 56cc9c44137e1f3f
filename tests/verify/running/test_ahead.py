import os
import time
from functools import partial
from pathlib import Path

import pytest

from slopecheck.verify import Claim, Finding, InputError, Runner, Study, Sweep, run_claims
from slopecheck.verify.running.fingerprint import Fingerprint
from slopecheck.verify.running.store import TrialStore


def logged(size, seed, log):
    with Path(log).open("a") as file:
        file.write(f"{size} {seed}\n")
    return seed / size


def claim(name, *sweeps, before=lambda: None):
    def judge(data, predicted):
        before()
        return Finding(status="supported", reason=repr([trials["value"].tolist() for trials in data.values()]))

    return Claim(name, Study(sweeps, judge))


def reasons(claims, **options):
    with Runner(**options) as runner:
        return [result.reason for result in run_claims(claims, runner=runner).claims]


def test_later_claims_run_while_one_is_judged_and_each_trial_runs_once(tmp_path, capsys):
    log, store = tmp_path / "log", tmp_path / "store"
    sweep = partial(Sweep, logged, arguments={"log": str(log)})

    def wait_for_all_trials():
        deadline = time.monotonic() + 120
        while len(log.read_text().splitlines()) < 28:
            assert time.monotonic() < deadline
            time.sleep(0.01)

    claims = [
        claim("a", sweep([1, 2], 4), before=wait_for_all_trials),
        claim("b", sweep([2, 3], 6), sweep([1], 12, name="other")),
    ]
    found = reasons(claims, workers=2, store=store)
    assert len(log.read_text().splitlines()) == 28
    assert "0 of 28 trials came from the store" in capsys.readouterr().err
    assert reasons(claims, workers=2, store=store, recheck=False) == found
    assert len(log.read_text().splitlines()) == 28
    assert reasons(claims) == found


@pytest.mark.parametrize(("failure", "told"), [(lambda: os._exit(1), "lost its worker"), (lambda: 1 / 0, "ZeroDiv")])
def test_a_failure_ahead_stops_its_own_claim_alone(failure, told):
    sound = [claim(name, Sweep(lambda size, seed: time.sleep(0.01) or seed, [1, 2], 8, name=name)) for name in "ac"]
    first, failed, last = reasons([sound[0], claim("b", Sweep(lambda *_: failure(), [1], 3)), sound[1]], workers=2)
    assert [first, last] == reasons(sound)
    assert told in failed


def test_a_store_that_cannot_be_written_ahead_is_reported(tmp_path, monkeypatch):
    def full(self, digest, finished):
        if finished:
            raise InputError("the disk is full")

    monkeypatch.setattr(TrialStore, "save", full)
    claims = [claim(name, Sweep(lambda size, seed: seed, [1], 3, name=name)) for name in "ab"]
    with pytest.raises(InputError, match="disk is full"):
        reasons(claims, workers=2, store=tmp_path / "store")


def test_bad_input_does_not_wait_for_trials_that_run_ahead():
    endless = claim("a", Sweep(lambda size, seed: time.sleep(3600), [1], 3))
    with pytest.raises(InputError, match="positive"):
        reasons([endless, Claim("b", lambda settings: Study([Sweep(max, [-1])], max))], workers=2)


def test_reading_an_experiment_once_changes_no_digest():
    subject = (claim, {"also": [claim, logged]})
    assert Fingerprint(subject, Fingerprint(claim)).digest == Fingerprint(subject).digest
