"""From the targets on a command line to claims."""

from collections.abc import Sequence
from pathlib import Path

from slopecheck.verify.builtin.catalogue import CLAIMS, THEORIES, Entry
from slopecheck.verify.claims.claim import Claim, Profile
from slopecheck.verify.core.errors import unknown_name

CLAIM_FILES = (".py", ".toml", ".tex")


def builtin_claim(entry: Entry) -> Claim:
    return next(value for value in vars(entry.load()).values() if isinstance(value, Claim) and value.id == entry.id)


def _under(prefix: str, profile: Profile) -> list[Entry]:
    matching = [entry for entry in CLAIMS if entry.id.startswith(prefix)]
    return [entry for entry in matching if profile == "full" or not entry.slow] or matching


def _select(target: str, profile: Profile) -> list[Claim]:
    if Path(target).suffix.lower() in CLAIM_FILES:
        from slopecheck.verify.loading.claim_files import load_claims

        return load_claims(Path(target))
    entries = [entry for entry in CLAIMS if entry.id == target] or _under(target, profile)
    if not entries:
        raise unknown_name("claim", target, [*THEORIES, *(entry.id for entry in CLAIMS)])
    return [builtin_claim(entry) for entry in entries]


def select_claims(targets: Sequence[str], profile: Profile = "quick") -> list[Claim]:
    """The claims that ids, prefixes of ids and claim files name, each once. No target means the built-in claims."""
    selected = (claim for target in dict.fromkeys(targets or [""]) for claim in _select(target, profile))
    return list({id(claim): claim for claim in selected}.values())
