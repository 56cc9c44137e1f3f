"""The `slopecheck` program: finds its commands, and turns bad input into one line and exit status 2."""

import importlib
import pkgutil
import sys
from collections.abc import Sequence

import typer

from slopecheck.verify.cli import commands
from slopecheck.verify.core.errors import BAD_INPUT

EXIT_BAD_INPUT = 2


def build_app() -> typer.Typer:
    """Each module of `commands` gives the command of its name, through its function `command`."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

    @app.callback()
    def slopecheck() -> None:
        """Derive a scaling law, evaluate it exactly, measure it, and get a verdict with a known error rate."""

    for module in pkgutil.iter_modules(commands.__path__):
        app.command(module.name)(importlib.import_module(f"{commands.__name__}.{module.name}").command)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. Always ends in SystemExit."""
    try:
        build_app()(args=arguments, prog_name="slopecheck")
    except BAD_INPUT as error:
        print(f"error: {' '.join(str(error).splitlines())}", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)
