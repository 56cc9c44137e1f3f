"""The main job, `slopecheck verify`, in this version beside a release: processor time, intervals, and two workers.

    python benchmarks/main_job.py [TARGET ...] [--release 3625ce1] [--seed 0]

The release is unpacked from git. Each run is the whole command in a process of its own, with an empty store, on the
claims that both versions have. Run it on an idle machine: the last figure is a ratio of wall times.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from os import environ
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LAYERS = ("theory", "numerics", "verify")
REST = "start, derivations and report"


@dataclass(frozen=True)
class Run:
    processor: float
    wall: float
    seconds: dict[str, float]
    claims: dict[str, dict]


def command(times: str, arguments: list[str]) -> None:
    """Run the command. With a file for them, keep the processor seconds of measuring and judging each claim."""
    from slopecheck.verify.cli.app import main

    seconds = {}
    if times:
        from slopecheck.verify import run_claims

        module = sys.modules[run_claims.__module__]
        run_plan = module.run_plan

        def timed(*given, **named):
            start = time.process_time()
            result = run_plan(*given, **named)
            seconds[result.id] = time.process_time() - start
            Path(times).write_text(json.dumps(seconds))
            return result

        module.run_plan = timed
    sys.argv = ["slopecheck", *arguments]
    main()


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(version: Path, targets: list[str], seed: int, workers: int) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        times = Path(scratch, "times.json")
        arguments = ["verify", *targets, f"--seed={seed}", f"--workers={workers}", "--out=out"]
        processor, wall = children_seconds(), time.perf_counter()
        finished = subprocess.run(
            [sys.executable, str(Path(__file__).resolve()), "--command", str(times) * (workers == 1), *arguments],
            env=environ | {"PYTHONPATH": str(version)},
            cwd=scratch,
            capture_output=True,
            text=True,
        )
        processor, wall = children_seconds() - processor, time.perf_counter() - wall
        if not (results := Path(scratch, "out", "results.json")).exists():
            sys.exit(f"The run of {version.name} failed:\n{finished.stderr}")
        claims = {claim["id"]: claim for claim in json.loads(results.read_text())["claims"]}
        seconds = json.loads(times.read_text()) if times.exists() else {}
    return Run(processor, wall, seconds | {REST: processor - sum(seconds.values())}, claims)


def unpack(commit: str, folder: Path) -> tuple[Path, Path]:
    """Folders that hold the release's package and this one's, both compiled."""
    old, new = folder / commit, folder / "today"
    subprocess.run(["git", "archive", f"--output={folder / 'old.tar'}", commit, *LAYERS], cwd=ROOT, check=True)
    shutil.unpack_archive(folder / "old.tar", old / "slopecheck", filter="data")
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, new / "slopecheck" / layer)
    subprocess.run([sys.executable, "-m", "compileall", "-q", str(old), str(new)], check=True)
    return old, new


def width(claim: dict) -> float:
    low, high = (float(end) for end in claim["interval"] or ("nan", "nan"))
    return high - low


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--release", default="3625ce1")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        release, today = unpack(options.release, Path(scratch))
        old = run(release, options.targets, options.seed, 1)
        new, shared = (run(today, list(old.claims), options.seed, workers) for workers in (1, 2))
    print(f"{'':30}{'release':>9}{'today':>9}{'ratio':>7}{'width of the interval':>23}")
    for name, before in old.seconds.items():
        now, judged = new.seconds[name], ""
        if name != REST:
            judged = f"{width(new.claims[name]) / width(old.claims[name]):23.2f}  {new.claims[name]['status']}"
        print(f"{name:30}{before:7.1f} s{now:7.1f} s{now / before:7.2f}{judged}")
    print(
        f"{'processor time in all':30}{old.processor:7.1f} s{new.processor:7.1f} s{new.processor / old.processor:7.2f}"
    )
    print(f"Two workers take {shared.wall:.1f} s and one {new.wall:.1f} s: {new.wall / shared.wall:.2f} times faster.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--command"]:
        command(sys.argv[2], sys.argv[3:])
    else:
        main()
