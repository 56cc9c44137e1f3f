"""`slopecheck list`: what is built in."""

from slopecheck.verify.builtin.catalogue import CLAIMS, EXPERIMENTS, QUANTITIES
from slopecheck.verify.cli.options import JsonOption, print_json


def command(as_json: JsonOption = False) -> None:
    """List the built-in claims, exact quantities and experiments."""
    entries_by_kind = {"claims": CLAIMS, "quantities": QUANTITIES.values(), "experiments": EXPERIMENTS.values()}
    groups = {
        kind: {entry.id: entry.summary + (" (full profile, or by id)" if entry.slow else "") for entry in entries}
        for kind, entries in entries_by_kind.items()
    }
    if as_json:
        print_json({kind: [{"id": i, "summary": text} for i, text in group.items()] for kind, group in groups.items()})
        return
    width = max(len(name) for group in groups.values() for name in group)
    for (kind, group), verb in zip(groups.items(), ("verify", "eval", "simulate"), strict=True):
        print(f"{kind.capitalize()}, for `slopecheck {verb}`:")
        for name, summary in group.items():
            print(f"  {name:<{width}}  {summary}")
