import pytest

from slopecheck.numerics.general import resources
from slopecheck.numerics.general.resources import cgroup_limits, memory_limit


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/slurm/job/step", {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": "4096"}, [4096]),
        ("0::/", {"memory.max": "2048"}, [2048]),
        ("5:cpu:/a\n4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": "1024", "a/memory.max": "1"}, [1024]),
        (None, {}, []),
    ],
)
def test_the_limits_of_every_group_above_the_process_are_read(tmp_path, groups, files, expected):
    written = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (written | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(cgroup_limits(tmp_path)) == expected


def test_the_memory_guard_keeps_to_half_of_the_least_limit(monkeypatch):
    monkeypatch.setattr(resources, "cgroup_limits", lambda: [2**63, 4096])
    assert memory_limit.__wrapped__() == 2048
