"""The one place where the bytes of a user's file become text."""

import logging

from bs4 import UnicodeDammit

logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # it warns of lost characters in an empty file


def decode(content: bytes) -> str:
    """The encoding that a byte-order mark names, or else UTF-8, or else Windows-1252. Latin-1 takes what is left.

    >>> {decode("café 5 €".encode(name)) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")}
    {'café 5 €'}
    """
    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
