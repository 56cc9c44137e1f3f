"""Users' claims, from a Python, a TOML or a LaTeX file."""

from pathlib import Path

from slopecheck.verify.claims.claim import Claim
from slopecheck.verify.core.errors import InputError


def load_claims(path: Path | str) -> list[Claim]:
    """The claims of a .py file, which is run, the steps and claims of a .toml file, or the links of a paper."""
    path = Path(path)
    if path.suffix.lower() == ".toml":
        from slopecheck.verify.loading.toml_claims import toml_claims

        return toml_claims(path)
    if path.suffix.lower() == ".py":
        from slopecheck.verify.loading.python_claims import python_claims

        return python_claims(path)
    if path.suffix.lower() == ".tex":
        from slopecheck.verify.loading.tex.paper import paper_claims

        return paper_claims(path)
    raise InputError(f"{path} is not a claim file: give a .py or a .toml file, or a paper's .tex file")
