"""The names that a formula may use: its operators, its constants, and the spellings of its variables."""

import difflib
import unicodedata
from collections.abc import Iterable

from slopecheck.theory.general.formulas.functions import FUNCTIONS

# Operations with a variable of their own, and how each is written.
OPERATORS = {
    "sum": "sum(1/j^2, j, 1, oo)",
    "product": "product(1 - 1/j^2, j, 2, n)",
    "integral": "integral(exp(-x), x, 0, oo)",
    "minimum": "minimum(1/N + 1/D, N, D, N*D = C)",
    "argmin": "argmin(1/N + 1/D, N, D, N*D = C)",
    "solve": "solve(x*exp(x) = n, x)",
    "expect": "expect(x^2 * k, x ~ normal(0, 1), k ~ poisson(m))",
    "diff": "diff(x^3, x), or diff(x^3, x, 2) for the second derivative, up to the eighth",
}
REMAINDERS = ("O", "o", "Theta")

_SYNONYMS = {"prod": "product", "int": "integral", "integrate": "integral"} | {
    synonym: name for name, function in FUNCTIONS.items() for synonym in function.synonyms
}

CONSTANTS = {"pi": "pi", "oo": "oo", "inf": "oo", "infinity": "oo", "EulerGamma": "EulerGamma", "e": "e"}


def canonical_name(name: str) -> str:
    """The one spelling that stands for all ways of typing a variable.

    >>> canonical_name("α₁"), canonical_name("alpha1"), canonical_name("λ_max"), canonical_name("Δ")
    ('alpha1', 'alpha1', 'lambda_max', 'Delta')
    """
    return "".join(map(_spelt, unicodedata.normalize("NFKC", name)))


def _spelt(character: str) -> str:
    words = unicodedata.name(character, "").split()
    if len(words) != 4 or words[0] != "GREEK" or words[2] != "LETTER":
        return character
    letter = words[3].lower().replace("lamda", "lambda")
    return letter.capitalize() if words[1] == "CAPITAL" else letter


def function_name(typed: str) -> str:
    """`Γ`, `Gamma` and `gamma` are one function, as are `ln` and `log`."""
    name = canonical_name(typed)
    return name if name in REMAINDERS else _SYNONYMS.get(name.lower(), name.lower())


def suggestion(name: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    names = list(known)
    by_spelling = {canonical_name(other).lower(): other for other in names}
    close = difflib.get_close_matches(canonical_name(name).lower()[:100], by_spelling, n=1, cutoff=likeness)
    if close:
        return f"did you mean {by_spelling[close[0]]!r}?"
    listed = ", ".join(other if other.isprintable() else repr(other) for other in names[:80])
    return f"use one of {listed}" if names else "only numbers may appear here"
