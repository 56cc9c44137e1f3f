"""SymPy turns the assumption r > 0 into True if r was declared positive. The declared signs then stand in for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any

import sympy

from slopecheck.verify.core.settings import as_number

_SIGNS = {"positive": sympy.Gt, "negative": sympy.Lt, "nonnegative": sympy.Ge, "nonpositive": sympy.Le}


def _symbols_in(part: Any) -> Iterator[sympy.Symbol]:
    if isinstance(part, sympy.Basic):
        yield from part.atoms(sympy.Symbol)
    elif is_dataclass(part):
        yield from _symbols_in(getattr(part, "__dict__", ()))
    elif isinstance(part, list | tuple | Mapping):
        for each in part.values() if isinstance(part, Mapping) else part:
            yield from _symbols_in(each)


def with_declared_signs(relations: Sequence[Any], check: Any, defaults: Mapping[str, object]) -> tuple[Any, ...]:
    """In place of True, the sign of each parameter's symbol in the check, unless its own default has another."""
    kept = [relation for relation in relations if relation is not sympy.true]
    for symbol in sorted(set(_symbols_in(check)), key=str) if len(kept) < len(relations) else ():
        sign = next((relation for kind, relation in _SIGNS.items() if getattr(symbol, f"is_{kind}")), None)
        default = defaults.get(symbol.name)
        if sign and default is not None and sign(as_number(default, symbol.name), 0):
            kept.append(sign(sympy.Symbol(symbol.name), 0))
    return tuple(kept)
