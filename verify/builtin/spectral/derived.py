"""Every derived result of the spectral theory that applies at some parameters, for `slopecheck derive`."""

from collections.abc import Iterator
from dataclasses import replace

import sympy

from slopecheck.theory.sparse.model import FINITE_VARIANCE, alpha1, alpha2, eta
from slopecheck.theory.spectral import descent, identity, sparse_kernel
from slopecheck.verify.builtin.sparse.commands.derived import exact_values
from slopecheck.verify.report.derivations import Result, Section, Values

__all__ = ["derive_sections", "exact_values"]  # its parameters are those of the sparse model


def derive_sections(values: Values) -> list[Section]:
    """Steps stay symbolic. Results take the values, and a section that does not hold there is left out."""
    sections = [replace(s, results=tuple(_at(result, values) for result in s.results)) for s in _sections()]
    return [s for s in sections if all(result.condition != sympy.false for result in s.results)]


def _at(result: Result, values: Values) -> Result:
    condition = result.condition.subs(values)
    value = result.value if condition == sympy.false else result.value.subs(values)
    return replace(result, value=value, condition=condition)


def _sections() -> Iterator[Section]:
    decomposition = identity.derive_identity()
    ratio = r"\delta L / (\chi_{\mathrm{loss}} \chi_{\mathrm{net}} \chi_{\mathrm{pos}})"
    yield Section("LNP decomposition", decomposition.steps, (Result("lnp_ratio", ratio, decomposition.result),))
    converges, sparse = FINITE_VARIANCE & (eta < 2), (alpha1 > 0) & (alpha2 > -1)
    loss, position = descent.derive_loss(), descent.derive_position()
    for title, name, symbol, derived in (
        ("Loss of random features", "loss", "t", loss),
        ("Their spectral position", "position", r"\chi", position),
    ):
        exponent = Result(f"{name}_exponent", rf"\alpha_{{{symbol}}}", -derived.law.exponent, converges)
        prefactor = Result(f"{name}_prefactor", f"c_{{{symbol}}}", derived.law.prefactor, converges)
        yield Section(title, derived.steps, (exponent, prefactor))
    for title, name, symbol, sign, derived in (
        ("Rank of the eNTK on sparse data", "rank", "R", 1, sparse_kernel.derive_rank()),
        ("Its median eigenvalue", "median_eigenvalue", "med", -1, sparse_kernel.derive_median_eigenvalue()),
        ("Its smallest eigenvalue", "smallest_eigenvalue", "min", -1, sparse_kernel.derive_smallest_eigenvalue()),
    ):
        result = Result(f"{name}_exponent", rf"\alpha_{{\mathrm{{{symbol}}}}}", sign * derived.law.exponent, sparse)
        yield Section(title, derived.steps, (result,))
