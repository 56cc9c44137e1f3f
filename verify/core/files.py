"""Reading a user's file within a limit, and writing so that a failed run leaves the earlier files whole."""

import codecs
import os
import tempfile
from pathlib import Path

from slopecheck.verify.core.errors import InputError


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


def decode_text(content: bytes, path: Path) -> str:
    """Text as editors and spreadsheets save it: UTF-8, UTF-16 with its mark, or else Windows-1252."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not plain text: unpack it, or save it as UTF-8 text")
    return text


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
