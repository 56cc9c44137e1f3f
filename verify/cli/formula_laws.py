"""`slopecheck derive FORMULA`: the laws of a user's formula, printed and drawn."""

from pathlib import Path

import sympy
import typer

from slopecheck.theory.general.asymptotics.regimes.laws import Laws
from slopecheck.verify.core.files import write_atomically
from slopecheck.verify.report import regimes
from slopecheck.verify.report.phases import phase_axes, phase_plot, phase_sketch


def as_text(laws: Laws, limit: str, *, steps: bool) -> str:
    assumed = "" if laws.domain == sympy.true else f", for {regimes.text(laws.domain)}"
    parts = [regimes.derivations_text(laws)] if steps and laws.regimes else []
    parts.append(f"The formula f as {' '.join(limit.split())}{assumed}\n{regimes.table_text(laws)}")
    if axes := phase_axes(laws):
        parts.append(f"\n{phase_sketch(laws, axes)}")
    return "\n".join(parts)


def save_diagram(laws: Laws, path: Path) -> None:
    from slopecheck.verify.report.figures import picture

    if (axes := phase_axes(laws)) is None:
        advice = "a phase diagram needs regimes that depend on two parameters, so give any others values with --set"
        typer.echo(f"note: {path} was not written: {advice}", err=True)
        return
    write_atomically(path, picture(phase_plot(laws, axes), path.suffix.lower()[1:]))
