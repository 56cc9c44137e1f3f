"""`slopecheck calibrate`: measure the error rates of the verdicts on data whose truth is known."""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any

import typer

from slopecheck.verify.core.errors import InputError, unknown_name

MAX_CURVES = 1_000_000
STATUS_COLUMNS = ["true: supported", "inconclusive", "refuted", "wrong: supported", "inconclusive", "refuted"]
HEADINGS = {
    "slopes": ["family", "true refuted", "10% wrong supported", "interval holds truth", "true supported"],
    "advice": ["family", "inconclusive", "with a plan", "settled by it", "settled wrongly"],
    "settle": ["family", "claims", "decided at the first look", "in the end", "wrongly"],
    "shapes": ["curve", "trials", "recognised", "straight line's slope supported"],
    "forms": ["true form", "trials", "named first", "excluded", "other forms excluded", "local slopes covered"],
    "agreement": ["scenario", "true: holds", "undecided", "fails", "wrong: holds", "undecided", "fails"],
    "others": ["scenario", *STATUS_COLUMNS],
}
SLOPES_CAPTION = "In brackets, a straight-line fit. Tolerance 5%; the last column counts exponents from 0.7 to 4."


def command(
    curves: Annotated[int, typer.Option(help="Curves, or repeats, for each row.")] = 200,
    seed: Annotated[int, typer.Option(help="Seed of the curves.")] = 0,
    table: Annotated[str, typer.Option(help=f"One of {', '.join(HEADINGS)}.")] = "slopes",
    only: Annotated[list[str] | None, typer.Option(help="Run only the row of this name. Repeats.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Measure the verdicts' error rates on curves with known truth, beside a straight-line fit."""
    if not 1 <= curves <= MAX_CURVES:
        raise InputError(f"--curves is {curves}: give a number from 1 to {MAX_CURVES:,}")
    if seed < 0:
        raise InputError(f"--seed is {seed}: give 0 or more")
    if table not in HEADINGS:
        raise unknown_name("table", table, HEADINGS)
    jobs = _jobs(table, curves, seed)
    names = dict.fromkeys(name for name, _ in jobs)
    for name in only or []:
        if name not in names:
            raise unknown_name("row", name, names)
    jobs = [(name, job) for name, job in jobs if not only or name in only]
    rows = []
    for number, (name, job) in enumerate(jobs, 1):
        print(f"[{number}/{len(jobs)}] {name}", file=sys.stderr)
        rows.append(job())
    if as_json:
        print(json.dumps({"table": table, "curves": curves, "seed": seed, "rows": list(map(asdict, rows))}, indent=2))
        return
    print(_markdown([HEADINGS[table], *(_cells(table, row) for row in rows)]))
    print(f"\n{curves:,} curves a row, seed {seed}. {SLOPES_CAPTION if table == 'slopes' else ''}".rstrip())


def _jobs(table: str, curves: int, seed: int) -> list[tuple[str, Callable[[], Any]]]:
    from slopecheck.verify.calibration import families, forms, scenarios, settling
    from slopecheck.verify.calibration import rates as calibration

    if table == "slopes":
        return [(each.name, partial(calibration.calibrate, each, curves, seed)) for each in families.FAMILIES]
    if table == "advice":
        return [(each.name, partial(calibration.follow_advice, each, curves, seed)) for each in families.UNSETTLED]
    if table == "settle":
        return [(each.name, partial(settling.settle_rates, each, curves, seed)) for each in settling.SETTLED]
    if table == "shapes":
        shapes = [(name, trials) for name in scenarios.NO_POWER_LAWS for trials in (24, 1)]
        return [(name, partial(calibration.recognise, name, trials, curves, seed)) for name, trials in shapes]
    if table == "forms":
        truths = [(name, trials) for name in forms.TRUTHS for trials in (24, 1)]
        return [(name, partial(forms.form_rates, name, trials, curves, seed)) for name, trials in truths]
    chosen = scenarios.AGREEMENTS if table == "agreement" else scenarios.SCENARIOS
    return [(name, partial(calibration.run_scenario, name, each, curves, seed)) for name, each in chosen.items()]


def _cells(table: str, row: Any) -> list[str]:
    if table == "slopes":
        pairs = zip(asdict(row.slopecheck).values(), asdict(row.straight_line).values(), strict=True)
        return [row.family, *("-" if ours is None else f"{ours:.1%} ({line:.1%})" for ours, line in pairs)]
    if table in ("advice", "settle"):
        return [str(value) for value in asdict(row).values()]
    if table in ("shapes", "forms"):
        name, trials, *shares = asdict(row).values()
        return [name, str(trials), *(f"{share:.1%}" for share in shares)]
    digits = 2 if table == "agreement" else 1
    return [row.scenario, *(f"{share:.{digits}%}" for share in (*row.true_claim.values(), *row.wrong_claim.values()))]


def _markdown(rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in widths)]
    lines = ([row[0].ljust(first), *map(str.rjust, row[1:], widths)] for row in (rows[0], rule, *rows[1:]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
