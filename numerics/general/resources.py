"""Checks that a request fits the machine, made before anything is allocated."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
import torch

from slopecheck.numerics.general.errors import ExperimentError

GIGABYTE = 2**30


def cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """Linux's limits on this process's memory. Slurm and containers set them on any of the groups above it."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
                own = Path(group.lstrip("/"))
                for folder in (own, *own.parents):
                    with suppress(OSError, ValueError):  # no such group in a container, or the word "max"
                        yield int((root / "sys/fs/cgroup" / mount / folder / name).read_text())


@cache
def memory_limit() -> int:
    """Half of what the machine has or the job may use. The free memory would make a refusal depend on the moment."""
    return min([int(psutil.virtual_memory().total), *cgroup_limits()]) // 2


def require_memory(needed_bytes: float, what: str, fix: str) -> None:
    """Refuse work that would not fit."""
    if not needed_bytes <= memory_limit():
        raise ExperimentError(
            f"{what} needs about {needed_bytes / GIGABYTE:.3g} GB of memory, "
            f"and the limit here is {memory_limit() / GIGABYTE:.3g} GB: {fix}"
        )


@cache
def require_device(name: str) -> torch.device:
    """The named device, once it has been seen to hold a float64 tensor."""
    try:
        device = torch.device(name)
        torch.zeros(1, dtype=torch.float64, device=device).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).splitlines()[0][:120]
        raise ExperimentError(f"the device {name!r} cannot be used ({cause}): use the device cpu") from error
    return device
