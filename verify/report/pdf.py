"""Compiling report.tex with pdflatex, in a temporary folder, with no shell escape and a time limit."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from slopecheck.verify.core.text import one_line

TIME_LIMIT_SECONDS = 120
_OPTIONS = ("-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error")
_RESTRICTIONS = {"openin_any": "p", "openout_any": "p", "max_print_line": "1000"}
_PACKAGES = "texlive-latex-base and texlive-latex-recommended on Debian or Ubuntu"


class PdfError(RuntimeError):
    """There is no PDF. The message says why, and how to get one."""


def compile_pdf(sources: Mapping[str, bytes]) -> bytes:
    """The PDF of `sources["report.tex"]`, which may use the other sources by their relative paths."""
    program = shutil.which("pdflatex")
    if program is None:
        raise PdfError(
            f"pdflatex is not installed. Install TeX ({_PACKAGES}), then run `slopecheck report` on results.json. "
            "report.html has the same content"
        )
    try:
        with tempfile.TemporaryDirectory(prefix="slopecheck-") as name:
            folder = Path(name)
            for path, content in sources.items():
                (folder / path).parent.mkdir(exist_ok=True)
                (folder / path).write_bytes(content)
            _run(program, folder)
            return (folder / "report.pdf").read_bytes()
    except subprocess.TimeoutExpired as error:
        raise PdfError(f"pdflatex took over {TIME_LIMIT_SECONDS} s. Run it on report.tex yourself") from error
    except OSError as error:
        raise PdfError(f"pdflatex could not be run ({error.strerror}). Run it on report.tex yourself") from error


def _run(program: str, folder: Path) -> None:
    finished = subprocess.run(
        [program, *_OPTIONS, "report.tex"],
        cwd=folder,
        env=os.environ | _RESTRICTIONS,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=TIME_LIMIT_SECONDS,
        check=False,
    )
    log = finished.stdout.decode(errors="replace")
    if finished.returncode:
        errors = [line[1:] for line in log.splitlines() if line.startswith("!")]
        cause = one_line(errors[0], 200).rstrip(".") if errors else f"exit status {finished.returncode}"
        raise PdfError(f"pdflatex failed ({cause}). It needs {_PACKAGES}; run it on report.tex to see its log")
