"""Whatever an experiment reads, stored trials never stand in for ones that would now differ."""

import os
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slopecheck.verify import Runner, Sweep
from slopecheck.verify.running.fingerprint import Fingerprint
from slopecheck.verify.running.recheck import spot_checks

SIZES = [2, 4, 8, 16]


def decay(size, seed):
    power = float(os.environ["POWER"]) if size >= float(os.environ.get("FROM", 0)) else 1
    return size**-power * np.random.default_rng(seed).lognormal()


def values(sweep, store=None, **options):
    with Runner(store=store, **options) as runner:
        return runner.run(sweep)["value"].tolist()


@pytest.mark.parametrize(("trials", "start"), [(1, 0), (1, 16), (24, 0), (24, 16)])
def test_a_change_that_the_hash_cannot_see_is_found_and_loses_nothing(tmp_path, monkeypatch, capsys, trials, start):
    sweep, store, total = Sweep(decay, SIZES, trials), tmp_path / "store", 4 * trials
    checked = 1 if trials == 1 else 8
    monkeypatch.setenv("FROM", str(start))
    for power, reused, stale in [
        ("1", 0, False),
        ("1", 1, False),
        ("0.5", 0, True),
        ("1", 1, False),
        ("0.5", 1, False),
    ]:
        monkeypatch.setenv("POWER", power)
        assert values(sweep, store) == values(sweep)
        said = capsys.readouterr().err
        assert f"{reused * (total - checked)} of {total} trials came from the store" in said
        assert ("are not used" in said) == stale


def test_a_runner_that_is_kept_checks_what_it_remembers(monkeypatch):
    sweep = Sweep(decay, SIZES, 4)
    with Runner() as runner:
        for power in ("1", "2"):
            monkeypatch.setenv("POWER", power)
            with runner.one_run():
                assert runner.run(sweep)["value"].tolist() == values(sweep)


def test_the_check_can_be_turned_off_aloud(tmp_path, monkeypatch, capsys):
    sweep = Sweep(decay, SIZES, 4)
    monkeypatch.setenv("POWER", "1")
    first = values(sweep, tmp_path / "store")
    monkeypatch.delenv("POWER")
    assert values(sweep, tmp_path / "store", recheck=False) == first
    assert "16 of 16 trials came from the store, unchecked." in capsys.readouterr().err


@given(st.lists(st.integers(1, 90), min_size=1, max_size=9))
def test_checks_reach_the_largest_size_and_a_rare_event(counts):
    stored = {(size, seed): {"value": float(seed == 30)} for size, count in enumerate(counts) for seed in range(count)}
    chosen = spot_checks(stored)
    assert {size for size, _ in chosen} >= {len(counts) - 1, *(s for s, count in enumerate(counts) if count >= 4)}
    assert {trial for trial in stored if trial[1] == 30} <= set(chosen)
    assert len(chosen) <= len(stored) / 4 + 1


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("from mine import net", "net"),
        ("from mine.net import POWER", "type('', (), {'POWER': POWER})"),
        ("import mine.net", "mine.net"),
        ("import mine.net as other", "other"),
        ("import mine.empty", "mine"),
    ],
)
def test_a_submodule_imported_inside_the_experiment_is_hashed(tmp_path, monkeypatch, statement, name):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "mine").mkdir()
    scope = {}
    exec(f"def experiment(size, seed):\n    {statement}\n    return {name}.POWER", scope)

    def digest(power):
        for module in ("__init__", "net", "empty"):
            used = module == ("__init__" if name == "mine" else "net")
            (tmp_path / "mine" / f"{module}.py").write_text(f"POWER = {power}" * used)
        try:
            return Fingerprint(scope["experiment"]).digest
        finally:
            for module in [module for module in sys.modules if module.partition(".")[0] == "mine"]:
                del sys.modules[module]

    assert digest(1) == digest(1) != digest(2)
