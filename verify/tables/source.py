"""From a user's file to the text or the lines that it holds. Tables, counts and matrices all start here."""

import gzip
import io
import json
import re
import zlib
from pathlib import Path
from typing import Any

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.files import as_text, read_limited


def unpacked(path: Path, max_bytes: int, if_larger: str) -> bytes:
    """The file's bytes, out of gzip if need be. The limit holds both before and after."""
    content = read_limited(path, max_bytes, if_larger)
    try:
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(max_bytes + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}): save it again") from error
    if len(content) > max_bytes:
        raise InputError(f"{path} unpacks to over {max_bytes // 2**20} MiB: {if_larger}")
    return content


def table_text(content: bytes, source: str) -> str:
    """Without a code fence round it, or the byte-order marks of files that were joined."""
    return re.sub(r"(?m)^[ \t]*```\w*[ \t]*$", "", as_text(content, source).replace("\ufeff", ""))


def exact_json(text: str, source: str, example: str) -> Any:
    """A JSON document whose numbers are kept as they were written."""
    try:
        return json.loads(text, parse_float=str, parse_int=str)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON ({error}): write it like {example}") from error
