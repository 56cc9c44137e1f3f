"""The one place where the bytes of a user's file become text."""

import logging
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE

logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # it warns of lost characters in an empty file

# The first that fits is taken. The libraries that guess by statistics garble short tables in plain UTF-8.
ENCODINGS = ("utf-8", "cp1252", "latin-1")


def decode(content: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with a byte-order mark or without, or else Windows-1252. Latin-1 takes what is left.

    >>> {decode("α, 5 €\\r\\n".encode(name)) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32")}
    {'α, 5 €\\r\\n'}
    """
    from bs4 import UnicodeDammit  # slow to import, and every command loads this module

    unmarked = _unmarked(content[:200])
    if len(content) % 2 and (unmarked or content.startswith((BOM_UTF16_LE, BOM_UTF16_BE))):
        content += b"\0"  # or one stray byte at its end would have the whole file read as Windows-1252
    return UnicodeDammit(content, user_encodings=[*unmarked, *ENCODINGS]).unicode_markup or ""


def _unmarked(start: bytes) -> list[str]:
    """UTF-16 or UTF-32 with no mark is often valid UTF-8 too. It shows only in the zeros beside each ASCII letter."""
    excess = start[1::2].count(0) - start[::2].count(0)
    is_appended = re.match(rb"[\t -~]{3,}\r?\n", start)  # PowerShell's >> puts UTF-16 below a plain header
    if 4 * abs(excess) > len(start) and not is_appended:
        return ["utf-16-le" if excess > 0 else "utf-16-be"]
    return ["utf-32-le", "utf-32-be"] if b"\0\0\0" in start else []
