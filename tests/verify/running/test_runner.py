import math
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import mpmath
import numpy as np
import psutil
import pytest

from slopecheck.verify import InputError, Sweep
from slopecheck.verify.running import watch
from slopecheck.verify.running.ambient import Ambient
from slopecheck.verify.running.batch import run_batch
from slopecheck.verify.running.runner import Runner
from slopecheck.verify.running.store import TrialStore
from slopecheck.verify.running.sweep import TrialError


def noisy(size, seed, log=None, pause=0.0):
    if log:
        with Path(log).open("a") as file:
            file.write(f"{os.getpid()}\n")
    time.sleep(pause)
    np.random.seed(seed)  # noqa: NPY002 - the global generator, as many experiments use it
    return {"loss": np.random.lognormal() / size, "path": [size, seed]}  # noqa: NPY002


def run(sweep, seed=0, **options):
    with Runner(**options) as runner:
        return runner.run(sweep, seed)


def calls(log):
    return log.read_text().split() if log.exists() else []


def test_workers_give_the_numbers_of_a_serial_run(tmp_path):
    sweep = Sweep(noisy, [1, 2, 4], 10, {"log": str(tmp_path / "log")})
    parallel = run(sweep, workers=2)
    assert str(os.getpid()) not in calls(tmp_path / "log")
    assert parallel["loss"].tolist() == run(sweep)["loss"].tolist()
    assert parallel["path"].tolist() == np.column_stack([parallel.sizes, parallel.seeds]).tolist()


def test_a_precision_set_in_this_process_reaches_the_workers_and_the_store(tmp_path):
    sweep = Sweep(lambda size, seed: float(mpmath.mpf(1) + mpmath.mpf(2) ** -80 > 1), [1], 2)
    assert not run(sweep, store=tmp_path / "store")["value"].any()
    with mpmath.workprec(100):
        assert run(sweep, store=tmp_path / "store", workers=2)["value"].all()


def test_a_worker_takes_on_the_default_dtype():
    import torch

    Ambient(torch_dtype="float64").apply()
    try:
        assert torch.zeros(1).dtype == torch.float64
        assert Ambient.current().changes() == {"torch_dtype": "float64"}
    finally:
        Ambient().apply()


def test_seeds_belong_to_the_trial():
    few, many = run(Sweep(noisy, [4], 3)), run(Sweep(noisy, [2, 4], 5))
    assert few.seeds.tolist() == many.seeds[5:8].tolist()
    others = [*many.seeds, *run(Sweep(noisy, [4], 3), seed=1).seeds, *run(Sweep(noisy, [4], 3, name="other")).seeds]
    assert len(set(others)) == 16


def test_more_trials_reuse_the_earlier_ones(tmp_path):
    log, store = tmp_path / "log", tmp_path / "store"
    run(Sweep(noisy, [1, 2], 4, {"log": str(log)}), store=store)
    more = run(Sweep(noisy, [1, 2], 6, {"log": str(log)}), store=store)
    assert len(calls(log)) == 12 + 2  # one at each size is checked
    assert more["loss"].tolist() == run(Sweep(noisy, [1, 2], 6))["loss"].tolist()
    run(Sweep(noisy, [1, 2], 6, {"log": str(log), "pause": 1e-9}), store=store)
    assert len(calls(log)) == 24 + 2


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (lambda: 1 / 0, "raised ZeroDivisionError"),
        (lambda: math.nan, "returned NaN"),
        (lambda: -math.inf, "returned infinity"),
        (lambda: None, "returned None, which is not a real number"),
        (lambda: "3", "returned '3', which is not a real number"),
        (lambda: [1, 2], "returned outputs of shapes"),
        (sys.exit, "raised SystemExit"),
    ],
)
def test_a_bad_trial_is_reported_with_its_size_and_seed(bad, problem):
    size, bad_seed = list(Sweep(noisy, [1, 2], 5).design(0))[7]
    with pytest.raises(TrialError, match=f"at size {size} with seed {bad_seed} {problem}"):
        run(Sweep(lambda size, seed: bad() if seed == bad_seed else 1.0, [1, 2], 5))


def test_a_worker_that_dies_is_reported_and_the_runner_goes_on():
    with Runner(workers=2) as runner:
        with pytest.raises(TrialError, match="lost its worker"):
            runner.run(Sweep(lambda size, seed: os._exit(1), [1], 2))
        assert runner.run(Sweep(lambda size, seed: size, [3], 2))["value"].tolist() == [3, 3]


def test_an_experiment_that_changes_folder_does_so_for_one_trial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    run(Sweep(lambda size, seed: os.chdir("data") or 1, [1], 3))
    assert Path.cwd() == tmp_path


def test_a_long_trial_is_named_while_it_runs(monkeypatch, capsys):
    monkeypatch.setattr(watch, "PATIENCE", 0.05)
    shown = []

    def waits_to_be_named(size, seed):
        wait_until(lambda: shown.append(capsys.readouterr().err) or any(shown))
        return 1

    run_batch(Sweep(waits_to_be_named, [7], 1, name="slow"), [(7, 123)])
    assert "the trial of 'slow' at size 7 with seed 123" in "".join(shown)


def test_a_trial_past_its_limit_is_named_and_the_others_are_kept(tmp_path):
    size, stuck = list(Sweep(noisy, [1, 2], 20).design(0))[15]
    sweep = Sweep(lambda size, seed: time.sleep(1e6 if seed == stuck else 0) or 1, [1, 2], 20)
    with Runner(store=tmp_path / "store", trial_limit=1) as runner:
        with pytest.raises(TrialError, match=f"at size {size} with seed {stuck} ran past the limit of 1 s"):
            runner.run(sweep)
        assert stored(tmp_path / "store") == 35
        assert runner.run(Sweep(lambda size, seed: size, [3], 2))["value"].tolist() == [3, 3]


def test_an_experiment_that_cannot_be_sent_runs_here(tmp_path):
    with closing(sqlite3.connect(":memory:")) as database:
        sweep = Sweep(lambda size, seed: database.execute("SELECT ?", [size]).fetchone()[0], [5], 2)
        assert run(sweep, workers=2)["value"].tolist() == [5, 5]


SCRIPT = """
import sys, time, resource, signal
import numpy as np
from slopecheck.verify import InputError, Sweep
from slopecheck.verify.running.runner import Runner

def experiment(size, seed):
    with open("log", "a") as file:
        file.write("x\\n")
    time.sleep(0.01)
    return np.random.default_rng(seed).random(40) / size

if len(sys.argv) > 2:
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
try:
    with Runner(int(sys.argv[1]), "store", recheck=False) as runner:
        print(runner.run(Sweep(experiment, [1, 2], 100))["value"].sum().hex())
except InputError as error:
    print(error)
"""


@pytest.fixture
def script(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)

    def start(*arguments):
        command = [sys.executable, "script.py", *map(str, arguments)]
        return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)

    return start


@pytest.fixture(scope="module")
def unbroken():
    sweep = Sweep(lambda size, seed: np.random.default_rng(seed).random(40) / size, [1, 2], 100)
    return run(sweep)["value"].sum().hex() + "\n"


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def stored(path):
    with closing(sqlite3.connect(path, timeout=60)) as database:
        if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            return 0
        return database.execute("SELECT count(*) FROM trials").fetchone()[0]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_and_leaves_no_worker(script, unbroken, tmp_path, stop):
    with script(2) as first:
        wait_until(lambda: len(calls(tmp_path / "log")) > 20 and stored(tmp_path / "store"))
        children = psutil.Process(first.pid).children()
        first.send_signal(stop)
    wait_until(lambda: all(map(is_gone, children)))
    kept, made = stored(tmp_path / "store"), len(calls(tmp_path / "log"))
    assert script(1).communicate()[0] == unbroken
    assert kept > 0
    assert len(calls(tmp_path / "log")) == made + 200 - kept


def test_a_run_resumes_after_a_full_disk(script, unbroken, tmp_path):
    assert "free some space, and the same command resumes" in script(1, 80_000).communicate()[0]
    assert 0 < stored(tmp_path / "store") < 200
    assert script(1).communicate()[0] == unbroken


def test_two_runs_share_a_store(script, unbroken, tmp_path):
    both = [script(1), script(1)]
    assert [process.communicate()[0] for process in both] == [unbroken] * 2
    assert stored(tmp_path / "store") == 200


def test_a_store_of_format_1_opens_whole(tmp_path):
    shutil.copy(Path(__file__).with_name("store-format-1.sqlite"), tmp_path / "store")
    with closing(TrialStore(tmp_path / "store")) as store:
        assert store.load("an experiment", [(16, 1), (10**30, 2), (0.5, 3), (16, 4)]) == {
            (16, 1): {"value": 0.1},
            (10**30, 2): {"value": 1e-300},
            (0.5, 3): {"loss": 2.0, "path": [1.0, 2.0]},
        }


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 99", "upgrade slopecheck"), ("PRAGMA application_id = 7", "another program's database")],
)
def test_a_store_that_cannot_be_read_is_left_alone(tmp_path, statement, message):
    path = tmp_path / "store"
    TrialStore(path).close()
    with closing(sqlite3.connect(path)) as database:
        database.execute(statement)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        TrialStore(path)
    assert path.read_bytes() == before


def test_a_store_on_a_network_file_system_is_pointed_out(tmp_path, monkeypatch, capsys):
    mounts = {"/": "ext4", str(tmp_path): "nfs4", str(tmp_path / "scratch"): "xfs"}
    listed = [SimpleNamespace(mountpoint=point, fstype=kind) for point, kind in mounts.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: listed)
    for folder, warned in ((tmp_path, True), (tmp_path / "scratch", False)):
        run(Sweep(noisy, [1], 1), store=folder / "store")
        assert ("network file system" in capsys.readouterr().err) == warned


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("my notes " * 100)
    with pytest.raises(InputError, match="give --store another file"):
        TrialStore(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "my notes " * 100


def test_dask_gives_the_same_numbers_though_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    log, killed = tmp_path / "log", []
    sweep = Sweep(partial(noisy, log=str(log), pause=0.02), [1, 2, 4], 40)

    def kill_a_worker(finished):
        if len(calls(log)) > 30 and not killed:
            killed.append(int(calls(log)[-1]))
            os.kill(killed[0], signal.SIGKILL)

    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=2, processes=True, **loopback) as cluster:
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        listening = [c for process in family for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
        with Runner(scheduler=cluster.scheduler_address) as runner:
            found = runner.run(sweep, 0, kill_a_worker)
    assert killed and str(os.getpid()) not in calls(log)
    assert found["loss"].tolist() == run(Sweep(noisy, [1, 2, 4], 40))["loss"].tolist()


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("slopecheck.verify.running.workers.CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            run(Sweep(noisy, [1], 1), scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


@pytest.fixture
def small_cluster():
    """A scheduler and one worker, as threads of this process, on loopback."""
    distributed = pytest.importorskip("distributed")
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    return partial(distributed.LocalCluster, n_workers=1, processes=False, host="127.0.0.1", **quiet)


def test_a_scheduler_is_reached_by_tls_with_its_credentials_alone(small_cluster, tmp_path):
    pytest.importorskip("cryptography")
    from distributed.security import Security

    own, other, sweep = Security.temporary(), Security.temporary(), Sweep(noisy, [1, 2], 3)
    for name, security in {"own": own, "other": other}.items():
        (tmp_path / name).write_text(security.tls_client_key + security.tls_client_cert)
    (tmp_path / "empty").write_text("no key")
    with small_cluster(security=own, protocol="tls") as cluster:
        address = cluster.scheduler_address
        assert run(sweep, scheduler=address, tls=tmp_path / "own")["loss"].tolist() == run(sweep)["loss"].tolist()
        for where, file, message in [
            (address, None, "give --tls"),
            (address, tmp_path / "other", "give --tls"),
            (address, tmp_path / "empty", "PEM file"),
            (address, tmp_path / "missing", "PEM file"),
            (address.replace("tls", "tcp"), tmp_path / "own", "would not use it"),
        ]:
            with pytest.raises(InputError, match=message):
                run(sweep, scheduler=where, tls=file)


@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_a_cluster_that_ends_midway_is_not_waited_for_in_silence(small_cluster, monkeypatch, capsys, lost):
    for name, value in {
        "workers.PATIENCE": 0.1,
        "workers.ABANDONED_SECONDS": 1,
        "runner.LOOK_IN_SECONDS": 0.05,
    }.items():
        monkeypatch.setattr(f"slopecheck.verify.running.{name}", value)
    monkeypatch.setattr("slopecheck.verify.running.workers.CONNECT_SECONDS", 4)
    with small_cluster(protocol="tcp") as cluster, Runner(scheduler=cluster.scheduler_address) as runner:
        end = partial(cluster.scale, 0) if lost == "workers" else cluster.close
        with pytest.raises(InputError, match="reached their walltime" if lost == "workers" else "is gone"):
            runner.run(Sweep(noisy, [1], 400, {"pause": 0.01}), 0, lambda finished: finished and end())
    assert ("has had no workers" in capsys.readouterr().err) == (lost == "workers")


def test_a_result_counts_though_its_worker_ends_as_it_arrives(small_cluster, monkeypatch):
    from distributed import Client

    gather = Client._gather

    async def gather_then_lose(client, futures, *arguments, **options):
        results = await gather(client, futures, *arguments, **options)
        for future in futures:
            future._state.lose()
        return results

    monkeypatch.setattr(Client, "_gather", gather_then_lose)
    sweep = Sweep(noisy, [1, 2], 3)
    with small_cluster(protocol="tcp") as cluster:
        assert run(sweep, scheduler=cluster.scheduler_address)["loss"].tolist() == run(sweep)["loss"].tolist()
