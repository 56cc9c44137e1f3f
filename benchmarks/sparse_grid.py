"""Every sparse claim over a grid of its domain, borders included: is a true claim refuted, and do intervals miss?

    python benchmarks/sparse_grid.py [CLAIM ...] [--seed 0] [--effort 1] [--log build/sparse_grid.jsonl]

Each point has a seed of its own, counted from --seed. Finished runs are kept in the log, so the command resumes, and
their trials in a store beside it. After a change to a claim, delete the log: the stored trials are judged again.
"""

import argparse
import json
import time
from collections import Counter, defaultdict
from pathlib import Path

from slopecheck.verify import Runner, run_claims
from slopecheck.verify.loading.targets import select_claims


def points(names, rows):
    return [dict(zip(names.split(), row.split(), strict=False)) for row in rows.split(",")]


SPARSE = points(
    "alpha1 alpha2 M",
    "1 3/10, 1 -3/2, 1 -13/10, 1 -19/10, 1 2, 1 4, 1/10 3/10, 1/2 0, 1/2 -7/5, 3/2 -1, 2 -3/2, 2 -29/10, 3 1, 6 0,"
    "1 3/10 10000, 3/4 -5/4 10000, 1 3/10 300",
)
DENSE = points("alpha1 alpha2", "-1 1, -1 1/10, -1/2 3/10, 0 1/2")
SPIKY = points(
    "alpha1 alpha2 eta M",
    "2 -2, 3/2 -2, 3 -5/2, 5/2 -2, 1/2 -5/4, 3/2 -11/10, 2 -29/10, 6 -4, 2 -2 1/10, 2 -2 19/10, 2 -2 1/2 10000",
)
GRIDS = {
    "sparse.alpha-n": SPARSE + DENSE,
    "sparse.dense-control": SPARSE + DENSE,
    "sparse.phases": SPARSE + DENSE,
    "sparse.frontier-trend": points("alpha2", "-19/10, -3/2, 19/10, 21/10, 6"),
    "sparse.gd-stability": [*SPIKY, *points("alpha1 alpha2", "1 3/10, 1/10 0")],
    "sparse.nu": SPIKY,
    "sparse.gd-clipping": SPIKY,
}
# These judge a number at finite size against a tolerance, or an order. Their intervals are not those of the limit.
NO_LIMIT = {"sparse.combined-law", "sparse.gd-stability", "sparse.gd-clipping", "sparse.relu"}
# These run the same built-in points beside the one that is set. With one seed they share those, each counted once.
SEVERAL_POINTS = {"sparse.phases", "sparse.frontier-trend"}


def runs(claims, first_seed):
    """Point by point, so that claims which share a sweep run it once."""
    grids = {claim.id: GRIDS.get(claim.id, SPARSE) for claim in claims if not claim.grid}
    for index in reversed(range(max(map(len, grids.values())))):
        for claim in claims:
            if index < len(grid := grids.get(claim.id, ())) and grid[index].keys() - {"eta"} <= claim.parameters.keys():
                point = {name: value for name, value in grid[index].items() if name in claim.parameters}
                yield claim, point, first_seed + index * (claim.id not in SEVERAL_POINTS)


def intervals(row):
    """By name, the intervals of limits that a run adds."""
    if row["id"] in SEVERAL_POINTS:
        return {link["name"]: link for link in row["links"] if link["interval"] and " at α₁" in link["name"]}
    return {str(row["point"]): row} if row["interval"] and row["id"] not in NO_LIMIT else {}


def summarise(rows):
    by_claim, counted = defaultdict(Counter), set()
    for row in rows:
        by_claim[row["id"]][row["status"]] += 1
        if row["status"] == "refuted":
            print(row["id"], row["point"], f"seed {row['seed']} is refuted:", row["reason"])
        for name, each in intervals(row).items():
            if (row["id"], name) not in counted:
                counted.add((row["id"], name))
                missed = not each["interval"][0] <= each["predicted"] <= each["interval"][1]
                by_claim[row["id"]].update(intervals=1, missed=missed)
                if missed:
                    print(row["id"], name, f"seed {row['seed']}:", row["status"], each["predicted"], each["interval"])
    columns = ("supported", "inconclusive", "refuted", "out-of-domain", "intervals", "missed")
    print(f"{'':24}", *(f"{column:>13}" for column in columns))
    for name, counts in [*by_claim.items(), ("all", sum(by_claim.values(), Counter()))]:
        print(f"{name:24}", *(f"{counts[column]:13}" for column in columns))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("claims", nargs="*", default=["sparse"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--log", type=Path, default=Path("build/sparse_grid.jsonl"))
    options = parser.parse_args()
    options.log.parent.mkdir(parents=True, exist_ok=True)
    options.log.touch()
    logged, rows = [json.loads(line) for line in options.log.read_text().splitlines()], []
    with Runner(options.workers, options.log.with_suffix(".sqlite"), recheck=False) as runner:
        for claim, point, seed in runs(select_claims(options.claims), options.seed):
            key = {"id": claim.id, "point": point, "seed": seed, "effort": options.effort}
            if (row := next((row for row in logged if key.items() <= row.items()), None)) is None:
                start = time.process_time()
                (found,) = run_claims(claim, point, seed=seed, runner=runner, effort=options.effort).claims
                row = key | found.model_dump(include={"status", "predicted", "estimate", "interval", "reason", "links"})
                with options.log.open("a") as log:
                    print(json.dumps(row | {"seconds": round(time.process_time() - start, 1)}), file=log)
            rows.append(row)
    summarise(rows)


if __name__ == "__main__":
    main()
