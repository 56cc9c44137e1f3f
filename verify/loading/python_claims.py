"""Running a user's Python file, for its claims or for one of its functions."""

import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import invalidate_caches
from pathlib import Path
from types import ModuleType

from slopecheck.verify.claims.claim import Check, Claim, Data, Settings
from slopecheck.verify.core.errors import BAD_INPUT, InputError
from slopecheck.verify.core.files import read_limited
from slopecheck.verify.core.results import Finding
from slopecheck.verify.running.sweep import Sweep

MAX_BYTES = 16 * 2**20

_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    *(str(Path(__file__).parents[2] / layer) for layer in ("theory", "numerics", "verify")),
)
_neighbours: set[str] = set()  # packages that were imported from beside a claim file


@contextmanager
def _blamed(path: Path) -> Iterator[None]:
    """An error that passed through the user's code becomes one line, which names the last line of theirs."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [(frame.filename, frame.lineno) for frame in frames if _is_users(frame.filename)]
        message = " ".join(str(error).split())[:400]
        if isinstance(error, SyntaxError) and _is_users(error.filename or "<"):
            places, message = [(str(error.filename), error.lineno)], error.msg
        if not places:
            raise
        file, line = places[-1]
        kind = "" if isinstance(error, BAD_INPUT) else f"{type(error).__name__}: "
        if isinstance(error, SystemExit):
            message = 'the file exits as it loads: put its script part under if __name__ == "__main__"'
        raise InputError(f"{path if Path(file) == path.absolute() else file}, line {line}: {kind}{message}") from error


def _is_users(file: str) -> bool:
    return not file.startswith(("<", *_LIBRARIES)) and "site-packages" not in Path(file).parts


@contextmanager
def _importable(folder: Path) -> Iterator[None]:
    """The folder's modules can be imported for now. They are then forgotten, as another folder may reuse a name."""
    for name in [name for name in _neighbours if (folder / name).is_dir() or (folder / f"{name}.py").is_file()]:
        for loaded in [loaded for loaded in sys.modules if loaded.partition(".")[0] == name]:
            del sys.modules[loaded]
        _neighbours.remove(name)
    before, already = set(sys.modules), any(Path(entry).absolute() == folder for entry in sys.path)
    sys.path.insert(0, str(folder))
    invalidate_caches()
    try:
        yield
    finally:
        if str(folder) in sys.path:
            sys.path.remove(str(folder))
        for name in () if already else set(sys.modules) - before:
            contents = getattr(sys.modules[name], "__dict__", {})
            if contents.get("__file__") == str(folder / f"{name}.py"):
                del sys.modules[name]
            elif "." not in name and str(folder / name) in list(contents.get("__path__", ())):
                _neighbours.add(name)  # A package stays, since it may import its own parts later.


def run_file(path: Path) -> ModuleType:
    """The module is left out of sys.modules, so its functions reach worker processes by value."""
    file = path.absolute()
    source = read_limited(path, MAX_BYTES, "keep data in a file of its own")
    if b"\0" in source:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8")
    module = ModuleType("_claims_" + re.sub(r"\W", "_", file.stem))
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # Dataclasses look their module up while they are defined.
    try:
        with _importable(file.parent), _blamed(path):
            exec(compile(source, str(file), "exec", dont_inherit=True), vars(module))
    finally:
        sys.modules.pop(module.__name__, None)
    return module


@dataclass(frozen=True)
class _Blaming:
    """A check that runs the user's own functions as it judges."""

    check: Check
    path: Path

    @property
    def wrapped(self) -> Check:
        return self.check

    def sweeps(self) -> Sequence[Sweep]:
        with _blamed(self.path):
            return self.check.sweeps()

    def judge(self, data: Data, settings: Settings) -> Finding:
        with _blamed(self.path):
            return self.check.judge(data, settings)

    def mutants(self, settings: Settings) -> Iterator[tuple[str, Check]]:
        return ((change, _Blaming(mutant, self.path)) for change, mutant in self.check.mutants(settings))


def _planned(claim: Claim, path: Path, settings: Settings) -> Check:
    with _blamed(path):
        return _Blaming(claim.plan(settings), path)


def python_claims(path: Path) -> list[Claim]:
    """Each top-level Claim, alone or in a list, tuple or dictionary, unless its name starts with _."""
    found: dict[int, Claim] = {}
    for name, value in vars(run_file(path)).items():
        items = value.values() if type(value) is dict else value if type(value) in (list, tuple) else [value]
        found |= {id(item): item for item in items if isinstance(item, Claim) and not name.startswith("_")}
    if not found:
        raise InputError(f"{path} defines no claim: assign one at its top level, as in claim = Claim(...)")
    return [replace(claim, check=partial(_planned, claim, path)) for claim in found.values()]
