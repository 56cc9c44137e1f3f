"""The table of a claim that has `data`, and one claim for each of its groups."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from slopecheck.verify.claims.claim import Claim
from slopecheck.verify.loading.claim_schema import FromFile


def claim_table(keys: FromFile, folder: Path) -> Any:
    from slopecheck.verify.tables.selection import listed
    from slopecheck.verify.tables.table import read_table

    options = keys.model_dump(include={"sheet", "decimal", "columns", "where", "keep"})
    return read_table([folder / name for name in listed(keys.data)], **options)


def claim_of_each_group(claim: Claim, by: Any) -> list[Claim]:
    """Each id ends in its group's labels."""
    if not by:
        return [claim]
    from slopecheck.verify.fitting.result import show_group
    from slopecheck.verify.tables.reduction import split
    from slopecheck.verify.tables.selection import listed

    check: Any = claim.check
    return [
        replace(
            claim,
            id="-".join([claim.id, *(re.sub(r"[^\w.+]+", "-", label).strip("-") for label in group.values())]),
            statement=f"{claim.statement.rstrip('.')}, where {show_group(group)}",
            check=replace(check, data=rows),
        )
        for group, rows in split(check.data, listed(by))
    ]
