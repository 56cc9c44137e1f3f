"""Starting worker processes on this machine: as copies of this one where that is safe, and else afresh."""

import gc
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

import loky
import numpy as np
import psutil

from slopecheck.verify.running.batch import THREAD_VARIABLES

ONE_THREAD = dict.fromkeys(THREAD_VARIABLES, "1")
GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # once one has been asked anything, a copy cannot use it


def local_executor(count: int) -> loky.ProcessPoolExecutor:
    """A copy starts at once, where a fresh process spends seconds on importing torch."""
    if can_be_copied():
        copies = multiprocessing.get_context("fork")
        executor = loky.ProcessPoolExecutor(count, context=copies, initializer=_become_worker, initargs=[os.getpid()])
        executor.submit(int)  # loky forks at the first task, and that must be now, while there is one thread
        return executor
    # By default loky takes 300 MB for a leak and restarts the worker, and importing torch alone comes near that.
    leak = {"LOKY_MAX_MEMORY_LEAK_SIZE": os.environ.get("LOKY_MAX_MEMORY_LEAK_SIZE", "2e9")}
    return loky.ProcessPoolExecutor(count, initializer=_serve_only, initargs=[os.getpid()], env=ONE_THREAD | leak)


def can_be_copied() -> bool:
    """A fork copies one thread, so a lock that another holds would never be released."""
    if sys.platform != "linux" or any(Path(file).exists() for file in GPU_DRIVERS):
        return False
    if threading.active_count() > 1 or multiprocessing.parent_process():  # loky lets no worker fork
        return False
    with suppress(OSError), warnings.catch_warnings(action="ignore"):
        if not (child := os.fork()):  # NumPy's OpenBLAS keeps idle threads, and ends them at any fork
            os._exit(0)
        os.waitpid(child, 0)
        for _ in range(20):  # the kernel counts a thread for a moment after its end
            if psutil.Process().num_threads() == 1:
                return True
            time.sleep(0.01)
    return False


def _become_worker(parent: int) -> None:
    """Make a copy behave as a fresh process would."""
    os.environ.update(ONE_THREAD)
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    # An experiment that ignores its seed must not draw the same numbers in each worker, and so look precise.
    np.random.seed()  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = math.inf  # a restart would fork from loky's own thread
    gc.freeze()  # or the collector would write to every page that the processes share
    _serve_only(parent)


def _serve_only(parent: int) -> None:
    """Leave Ctrl-C to the parent, and stop when it is gone, even by kill -9."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
