"""Errors that are the input's fault, and so are shown as one line with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.theory.general.errors import TheoryError


class InputError(ValueError):
    """Bad input. The message is one line, with the cause and the fix."""


BAD_INPUT = (InputError, TheoryError, ExperimentError)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one or else all of them."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    if nearest:
        return InputError(f"unknown {kind} {name!r}: did you mean {by_folded[nearest[0]]!r}?")
    if not by_folded:
        return InputError(f"unknown {kind} {name!r}: none applies here, so leave it out")
    return InputError(f"unknown {kind} {name!r}: use one of {', '.join(by_folded.values())}")
