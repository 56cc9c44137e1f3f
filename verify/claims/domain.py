"""Whether a claim's parameters meet its assumptions."""

from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from typing import Any

import sympy

from slopecheck.verify.claims.claim import Claim, Settings
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Formula
from slopecheck.verify.core.settings import as_number, show_number

_SIGNS = {"positive": sympy.Gt, "negative": sympy.Lt, "nonnegative": sympy.Ge, "nonpositive": sympy.Le}


def _symbols_in(part: Any) -> Iterator[sympy.Symbol]:
    if isinstance(part, sympy.Basic):
        yield from part.atoms(sympy.Symbol)
    elif isinstance(part, list | tuple | Mapping) or (is_dataclass(part) and not isinstance(part, type)):
        for each in part if isinstance(part, list | tuple) else (vars(part) if is_dataclass(part) else part).values():
            yield from _symbols_in(each)


def _spelt_out(relations: Any, claim: Claim) -> list[Any]:
    """SymPy turns r > 0 into True if r was declared positive. The declared signs that the defaults have stand in."""
    kept = [relation for relation in relations if relation is not sympy.true]
    for symbol in sorted(set(_symbols_in(claim.check)), key=str) if len(kept) < len(relations) else ():
        sign = next((relation for kind, relation in _SIGNS.items() if getattr(symbol, f"is_{kind}")), None)
        default = claim.parameters.get(symbol.name)
        if sign and default is not None and sign(as_number(default, symbol.name), 0):
            kept.append(sign(sympy.Symbol(symbol.name), 0))
    return kept


def _breach(relation: Any, settings: Settings, claim: Claim) -> str | None:
    """How the parameters break the relation, if they do. One that the claim is left to pick breaks nothing."""
    if not isinstance(relation, sympy.logic.boolalg.Boolean):
        raise InputError(
            f"the assumption {relation!r} of {claim.id!r} is not a SymPy relation: write it like alpha > 0"
        )
    names = sorted(map(str, relation.free_symbols))
    if missing := [name for name in names if name not in claim.parameters]:
        raise InputError(f"the assumption {relation} of {claim.id!r} uses {missing[0]}: add it to `parameters`")
    if not all(name in settings for name in names):
        return None
    try:
        if settings.substitute(relation) == sympy.true:
            return None
    except TypeError:  # a comparison with NaN or a complex number does not hold
        pass
    values = ", ".join(f"{name} = {show_number(settings[name])}" for name in names)
    return f"{relation}, which fails at {values}" if values else f"{relation}, which is false"


def _first_breach(relations: Any, settings: Settings, claim: Claim) -> str | None:
    return next(filter(None, (_breach(relation, settings, claim) for relation in _spelt_out(relations, claim))), None)


def check_requirements(claim: Claim, settings: Settings) -> None:
    """Refuse parameters at which the claim's model does not exist."""
    if breach := broken_requirement(claim, settings):
        raise InputError(f"the model needs {breach}: change the parameters with --set")


def broken_requirement(claim: Claim, settings: Settings) -> str | None:
    return _first_breach(claim.requirements, settings, claim)


def broken_assumption(claim: Claim, settings: Settings) -> str | None:
    return _first_breach(claim.assumptions, settings, claim)


def stated_assumptions(claim: Claim) -> tuple[Formula, ...]:
    relations = dict.fromkeys(_spelt_out((*claim.requirements, *claim.assumptions), claim))
    return tuple(Formula(name="", text=str(relation), latex=sympy.latex(relation)) for relation in relations)
