"""A hash of all that an experiment's result depends on, and of nothing else in the same file.

It follows the function through its constants, defaults, closure and the globals that it reads, into other
functions, classes and modules of the user's and of slopecheck's. An installed package counts by its version.
Comments, docstrings and line numbers do not count. Files that the experiment opens are not seen: see `recheck`.
"""

import dis
import hashlib
import importlib
import importlib.util
import logging
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes, range)
CLASS_BOOKKEEPING = frozenset(
    ("__doc__", "__module__", "__dict__", "__weakref__", "__annotations__", "__firstlineno__", "__slotnames__")
) | {"__dataclass_fields__", "__dataclass_params__", "_abc_impl"}
LOOKUPS_BY_TEXT = ("globals", "eval", "exec")  # these can reach any name in the file
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})
_SLOPECHECK = tuple(str(Path(__file__).parents[2] / layer) for layer in ("theory", "numerics", "verify"))
_CODE_DIGESTS: dict[int, tuple[object, str]] = {}  # code cannot change, so every fingerprint shares these


@cache
def _is_installed(file: str | None) -> bool:
    if file is None or file.startswith(_SLOPECHECK):
        return False
    return file.startswith((*_LIBRARIES, "<frozen", "built-in", "frozen")) or "site-packages" in Path(file).parts


def _module_is_installed(name: str | None, module: ModuleType | None = None) -> bool:
    """Judged by its file, since a user's module may share a name with one of the standard library."""
    if not name or name == "__main__":
        return False
    top = name.partition(".")[0]
    module = module or sys.modules.get(name, sys.modules.get(top))
    file = getattr(module, "__file__", None) or getattr(sys.modules.get(top), "__file__", None)
    return _is_installed(file) if file else module is not None and top in sys.stdlib_module_names


def _version(module_name: str | None) -> str:
    package = sys.modules.get((module_name or "").partition(".")[0])
    return str(vars(package).get("__version__", "")) if package else ""


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


@cache
def _instructions(code: CodeType) -> tuple[tuple[str, Any], ...]:
    """Operations with their operands' values, so that a docstring or an unused constant changes nothing."""
    return tuple(
        (step.opname, step.argval if step.opcode not in dis.hasconst else code.co_consts[step.arg or 0])
        for step in dis.get_instructions(code)
    )


@cache
def _lookups(code: CodeType) -> tuple[tuple[str, str, Any], ...]:
    """Each global that the code reads, and whether for an attribute, and each import with the names that it takes."""
    steps, found = [step for each in _code_objects(code) for step in _instructions(each)], []
    for position, (operation, name) in enumerate(steps):
        if operation in ("LOAD_GLOBAL", "LOAD_NAME"):
            found.append(("global", name, steps[position + 1][0] in ("LOAD_ATTR", "LOAD_METHOD")))
        elif operation == "IMPORT_NAME":
            levels = [value for kind, value in steps[:position] if kind.startswith("LOAD_") and type(value) is int]
            taken = steps[position - 1 - (steps[position - 1][0] == "EXTENDED_ARG")][1]
            found.append(("import", "." * levels[-1] + name, taken))
    return tuple(found)


class Fingerprint:
    """`digest` is the hash. `local_modules` are the user's own modules that a worker may be unable to import.

    `first` is the fingerprint of the subject's first part, if that is at hand. It saves time, and changes no digest.
    """

    def __init__(self, subject: object, first: "Fingerprint | None" = None) -> None:
        self.local_modules: set[ModuleType] = set(first.local_modules if first else ())
        # Holding the object keeps its id from being reused.
        self._digests: dict[int, tuple[object, str]] = dict(first._digests if first else {})
        self._open_modules: set[ModuleType] = set()
        self.digest = self._hash((sys.version_info[:2], subject))

    def _hash(self, value: object) -> str:
        if type(value) in PLAIN:
            return repr(value) if type(value) is not int else hex(value)
        digests = _CODE_DIGESTS if type(value) is CodeType else self._digests
        if id(value) not in digests:
            self._digests[id(value)] = (value, "cycle")
            parts = [type(value).__name__, *map(self._hash, self._parts(value))]
            digests[id(value)] = (value, hashlib.sha256("\0".join(parts).encode()).hexdigest())
        return digests[id(value)][1]

    def _parts(self, value: Any) -> Iterable[object]:
        if type(value) in (list, tuple):
            return list(value)
        if type(value) is dict:
            return list(value.items())
        if isinstance(value, set | frozenset):
            return sorted(map(self._hash, value))
        if isinstance(value, CodeType):
            signature = value.co_varnames[: value.co_argcount + value.co_kwonlyargcount]
            return [signature, value.co_exceptiontable, _instructions(value)]
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, ModuleType):
            return self._module(value, None)
        return self._instance(value)

    def _note_module(self, name: str | None) -> None:
        module = sys.modules.get(name or "")
        if module and name != "__main__" and not module.__name__.startswith("slopecheck."):
            self.local_modules.add(module)

    def _function(self, function: FunctionType) -> Iterator[object]:
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # a cell that is not yet filled
                yield cell.cell_contents
        yield vars(function).get("__wrapped__")
        if _is_installed(function.__code__.co_filename):
            yield function.__module__, function.__qualname__, _version(function.__module__)
            return
        if not _module_is_installed(function.__module__):
            self._note_module(function.__module__)
        yield function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)
        attributes = {name for code in _code_objects(function.__code__) for name in code.co_names}
        for kind, name, use in _lookups(function.__code__):
            if kind == "import":
                yield list(self._imported(name, function.__globals__, use, attributes))
            elif name in function.__globals__:
                found = function.__globals__[name]
                yield list(self._module(found, attributes)) if isinstance(found, ModuleType) and use else found
            elif name in LOOKUPS_BY_TEXT:
                yield {key: value for key, value in function.__globals__.items() if not key.startswith("__")}

    def _imported(self, name: str, scope: Mapping[str, Any], taken: Any, attributes: set[str]) -> Iterator[object]:
        """An import inside a function. An installed package is left unimported, since it may be optional or slow."""
        with suppress(Exception):  # the trial will meet the same error, and report it
            name = importlib.util.resolve_name(name, scope.get("__package__"))
            package = importlib.util.find_spec(name.partition(".")[0])
            if package and not _is_installed(package.origin):
                # As the statement will, import the submodules that it names: until then their package lacks them.
                bound = importlib.__import__(name, fromlist=taken or ())
                yield from self._module(sys.modules[name], attributes)
                if bound is not sys.modules[name]:  # `import a.b` binds a, through which all of it can be reached
                    yield from self._module(bound, attributes)

    def _module(self, module: ModuleType, attributes: set[str] | None) -> Iterator[object]:
        """The module's attributes of these names, or all of them."""
        if _module_is_installed(module.__name__, module):
            yield module.__name__, _version(module.__name__)
            return
        if module in self._open_modules:
            return
        self._note_module(module.__name__)
        self._open_modules.add(module)
        for name in sorted(name for name in dir(module) if not name.startswith("__")):
            if attributes is None or name in attributes:
                found = getattr(module, name)
                yield name, list(self._module(found, attributes)) if isinstance(found, ModuleType) else found
        self._open_modules.remove(module)

    def _class(self, kind: type) -> Iterator[object]:
        yield kind.__qualname__
        if _module_is_installed(kind.__module__):
            yield kind.__module__, _version(kind.__module__)
            return
        self._note_module(kind.__module__)
        yield kind.__bases__
        yield {name: member for name, member in vars(kind).items() if name not in CLASS_BOOKKEEPING}

    def _instance(self, value: Any) -> Iterable[object]:
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, cached_property):
            return [value.func]
        if isinstance(value, staticmethod | classmethod) or hasattr(type(value), "cache_info"):
            return [value.__wrapped__]
        if isinstance(value, BuiltinFunctionType):
            owner = None if isinstance(value.__self__, ModuleType) else value.__self__
            return [value.__qualname__, _version(value.__module__), owner]
        if isinstance(value, logging.Logger):
            return []
        if isinstance(value, np.ndarray) and value.dtype != object:
            return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.Tensor):  # its pickle holds a memory address
            data = value.detach().to_dense().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
            return [str(value.dtype), tuple(value.shape), value.requires_grad, data]
        return self._pickled_state(value)

    def _pickled_state(self, value: Any) -> Iterable[object]:
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:  # a lock, an open file: it cannot be copied, and its attributes are all that can be seen
            return [type(value), getattr(value, "__dict__", None)]
        if isinstance(reduced, str):
            return [type(value), reduced, getattr(value, "__wrapped__", None)]
        return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in reduced)]
