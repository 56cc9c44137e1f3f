"""Users' claims, from a Python or a TOML file."""

from pathlib import Path

from slopecheck.verify.claims.claim import Claim
from slopecheck.verify.core.errors import InputError


def load_claims(path: Path | str) -> list[Claim]:
    """The claims of a .py file, which is run, or the steps and then the claims of a .toml file."""
    path = Path(path)
    if path.suffix.lower() == ".toml":
        from slopecheck.verify.loading.toml_claims import toml_claims

        return toml_claims(path)
    if path.suffix.lower() == ".py":
        from slopecheck.verify.loading.python_claims import python_claims

        return python_claims(path)
    raise InputError(f"{path} is not a claim file: give a .py or a .toml file")
