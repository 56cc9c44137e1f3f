"""The one place where the bytes of a user's file become text."""

import json
import logging

from bs4 import UnicodeDammit

logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # it warns of lost characters in an empty file


def decode(content: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with a byte-order mark or without, or else Windows-1252. Latin-1 takes what is left.

    >>> {decode("α, 5 €\\r\\n".encode(name)) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32")}
    {'α, 5 €\\r\\n'}
    """
    line_end = max(content.find(b"\n"), 0) // 2 * 2  # the library needs ASCII, which a header need not start with
    unmarked = json.detect_encoding(content[line_end : line_end + 4])
    return UnicodeDammit(content, user_encodings=[unmarked, "utf-8", "cp1252", "latin-1"]).unicode_markup or ""
