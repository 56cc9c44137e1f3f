"""Workers that start as copies of the caller. pytest has threads, so the callers are processes of their own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from slopecheck.verify.running.local import GPU_DRIVERS

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or any(Path(file).exists() for file in GPU_DRIVERS), reason="workers start afresh here"
)

CALLER = """
import json, os, sys, threading, time
import numpy as np
from slopecheck.verify import Runner, Sweep
from slopecheck.verify.running.sweep import TrialError
{before}
sys.left_by_the_caller = True

def experiment(n, seed):
    time.sleep(0.01)
    torch = sys.modules.get("torch")
    if n == 13:
        {at_thirteen}
    return dict(
        copy=hasattr(sys, "left_by_the_caller"), process=os.getpid(), seeded=np.random.default_rng(seed).random(),
        numpy=np.random.random(), torch=torch.rand((), dtype=torch.float64) if torch else 0,
    )

sweep, found = Sweep(experiment, [1, 2], 20), dict(caller=os.getpid())
with Runner(2, trial_limit={limit}) as runner:
    found["first"] = {{name: values.tolist() for name, values in runner.run(sweep).outputs.items()}}
    try:
        runner.run(Sweep(experiment, [13], 2))
    except TrialError as error:
        found["error"] = str(error)
        found["after"] = len(runner.run(Sweep(experiment, [3], 4)).sizes)
found["serial"] = Runner().run(sweep)["seeded"].tolist()
print(json.dumps(found))
"""


def call(before="", at_thirteen="pass", limit=None):
    script = CALLER.format(before=before, at_thirteen=at_thirteen, limit=limit)
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True, timeout=300)
    found = json.loads(finished.stdout)
    assert found["first"]["seeded"] == found["serial"]
    assert found["caller"] not in found["first"]["process"]
    return found


def test_copies_share_no_random_state_and_a_lost_one_is_replaced():
    found = call(
        "import torch; torch.manual_seed(0); np.random.seed(0); np.ones((400, 400)) @ np.ones((400, 400))",
        "os._exit(1)",
    )
    assert all(found["first"]["copy"])
    assert len(set(found["first"]["numpy"])) == len(set(found["first"]["torch"])) == 40
    assert "lost its worker" in found["error"]
    assert found["after"] == 4


def test_a_copy_stops_a_trial_at_its_limit():
    found = call(at_thirteen="time.sleep(1e6)", limit=3)
    assert all(found["first"]["copy"])
    assert "ran past the limit" in found["error"]


@pytest.mark.parametrize(
    "thread",
    [
        "threading.Thread(target=time.sleep, args=[1e6], daemon=True).start()",
        "import faulthandler; faulthandler.dump_traceback_later(1e6)",  # one that Python does not list
    ],
)
def test_a_caller_with_another_thread_starts_fresh_workers(thread):
    assert not any(call(thread)["first"]["copy"])
