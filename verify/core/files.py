"""Reading a user's file within a limit, and writing so that a failed run leaves the earlier files whole."""

import os
import re
import tempfile
from pathlib import Path

from slopecheck.numerics.general.decoding import decode
from slopecheck.verify.core.errors import InputError

_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")


def read_limited(path: Path, max_bytes: int, if_larger: str) -> bytes:
    """The file's bytes. `if_larger` is the fix to suggest past the limit."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}): give the path of a readable file") from error
    if len(content) > max_bytes:
        limit = f"{max_bytes // 2**20} MiB" if max_bytes >= 2**20 else f"{max_bytes:,} bytes"
        raise InputError(f"{path} is over the limit of {limit}: {if_larger}")
    return content


def read_text(path: Path, max_bytes: int, if_larger: str) -> str:
    """The text of a user's file, of whatever kind."""
    return as_text(read_limited(path, max_bytes, if_larger), str(path))


def as_text(content: bytes, source: str) -> str:
    """The text with plain line ends, and without the NULs and the end mark that some programs leave in it."""
    text = decode(content)
    if "\0" in text and (text.startswith("PK") or len(_CONTROL.findall(text[:2000])) > 5):
        raise InputError(f"{source} is not plain text: unpack it, or save it as UTF-8 text")
    if "\0" in text and _is_garbled(text):
        raise InputError(f"{source} looks like UTF-16 that is damaged or joined to other text: save it as UTF-8 text")
    return re.sub(r"\r\r?\n|\r", "\n", text.replace("\0", "").rstrip("\x1a"))


def _is_garbled(text: str) -> bool:
    """Whether UTF-16 was read a byte at a time, and holds more than the Latin-1 that survives that."""
    first = max(text.find("\0") - 1, 0)
    line = text.rfind("\n", 0, first) + 1
    if line and text[first] in "\r\n":  # a row in UTF-16 has a zero before its end, so this row is a plain one
        line = first
    return bool(re.search(r"(?:[^\0]\0){3}", text) and re.search(r"[^\0]{2}", text[line:].rstrip("\x1a")))


def require_writable(folder: Path) -> None:
    """Create the folder and try it, so that a long run does not fail at its end."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            pass
    except OSError as error:
        raise InputError(f"cannot write to the folder {folder} ({error.strerror}): choose another") from error


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace the file in one step: a reader sees the old content or the new, never a part."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}): free some space or choose another folder") from error
