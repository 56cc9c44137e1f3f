"""Whether a claim's parameters meet its assumptions."""

from typing import Any

import sympy

from slopecheck.verify.claims.claim import Claim, Settings
from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.results import Formula
from slopecheck.verify.core.settings import show_number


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


def check_requirements(claim: Claim, settings: Settings) -> None:
    """Refuse parameters at which the claim's model does not exist."""
    if breach := broken_requirement(claim, settings):
        raise InputError(f"the model needs {breach}: change the parameters with --set")


def broken_requirement(claim: Claim, settings: Settings) -> str | None:
    return next(filter(None, (_breach(relation, settings, claim) for relation in claim.requirements)), None)


def broken_assumption(claim: Claim, settings: Settings) -> str | None:
    return next(filter(None, (_breach(relation, settings, claim) for relation in claim.assumptions)), None)


def stated_assumptions(claim: Claim) -> tuple[Formula, ...]:
    relations = (*claim.requirements, *claim.assumptions)
    return tuple(Formula(name="", text=str(relation), latex=sympy.latex(relation)) for relation in relations)
