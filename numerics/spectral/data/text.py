"""Text for the language models, as UTF-8 bytes: Python's standard library, or a user's file."""

import gzip
import json
import re
import sysconfig
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from slopecheck.numerics.general.decoding import decode
from slopecheck.numerics.general.errors import ExperimentError

MOST_BYTES = 2**24  # more than any run here can use, so the rest of a file is never read
FEWEST_BYTES = 2**12
FIELDS = ("story", "text", "content")  # SimpleStories keeps its text under "story"
SEPARATOR = b"\n\n"


def standard_library() -> bytes:
    """The top-level modules of the running Python, less the private ones, some of which describe the machine."""
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    text = _joined(decode(module.read_bytes()) for module in modules)
    if len(text) < FEWEST_BYTES:
        raise ExperimentError("this Python has no source of its standard library: give a file with `reach --text`")
    return text


def documentation() -> bytes:
    """The prose of Python's language reference, which `help` shows."""
    from pydoc_data.topics import topics

    return _joined(dict.fromkeys(topics.values()))


def read_text(path: Path) -> bytes:
    """The first 16 MiB of a file's documents, joined by blank lines. The name's ending gives the format."""
    try:
        text = _joined(_documents(path))
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise ExperimentError(f"cannot read {path} ({cause}): give one whole text file") from None
    if b"\0" in text:
        raise ExperimentError(f"{path} holds NUL bytes, so it is not text: give UTF-8 text, JSON Lines or Parquet")
    if len(text) < FEWEST_BYTES:
        raise ExperimentError(f"{path} holds {len(text):,} bytes of text: give at least {FEWEST_BYTES:,}")
    return text


def _joined(documents: Iterable[str]) -> bytes:
    text = bytearray()
    for document in documents:
        if document := document.replace("\r\n", "\n").replace("\r", "\n").strip():
            text += document.encode(errors="replace") + SEPARATOR
        if len(text) >= MOST_BYTES:
            break
    return bytes(text[:MOST_BYTES])


def _documents(path: Path) -> Iterator[str]:
    name = path.name.lower()
    kind = Path(name.removesuffix(".gz")).suffix
    if kind == ".parquet":
        yield from _parquet(path)
        return
    if kind in (".csv", ".tsv"):
        raise ExperimentError(f"{path} is a table: save its text column as Parquet, JSON Lines or plain text")
    with gzip.open(path) if name.endswith(".gz") else path.open("rb") as raw:
        start = bytearray(raw.read(4 * MOST_BYTES))
        # Stop between two characters: not before a later byte of UTF-8, nor before half of a UTF-16 pair.
        while (more := raw.read(4)) and re.match(rb"(?s)[\x80-\xbf]|.?[\xdc-\xdf]", more):
            start += more
    text = decode(bytes(start)).replace("\r\n", "\n").replace("\r", "\n")
    if kind in (".jsonl", ".ndjson", ".json"):
        yield from _json(text, bool(more), path)
    else:
        yield text[:MOST_BYTES]


def _field(names: Sequence[str], where: str) -> str:
    by_folded = {name.strip().casefold(): name for name in names}
    for field in FIELDS:
        if field in by_folded:
            return by_folded[field]
    found = ", ".join(map(repr, names[:8])) or "nothing"
    raise ExperimentError(f"{where} has {found:.200}, but no text field: name it one of {', '.join(FIELDS)}")


def _text_of(value: object, where: str) -> str:
    if isinstance(value, dict):
        value = value[_field(list(value), where)]
    if value is not None and not isinstance(value, str):
        raise ExperimentError(f"{where} holds {value!r:.40} where text should be: give one string a document")
    return value or ""


def _parquet(path: Path) -> Iterator[str]:
    import pyarrow
    import pyarrow.parquet

    with path.open("rb") as raw:
        try:
            table = pyarrow.parquet.ParquetFile(raw)
            column = _field(table.schema_arrow.names, str(path))
            for batch in table.iter_batches(1024, columns=[column], use_threads=False):
                yield from (_text_of(value, f"column {column!r} of {path}") for value in batch[0].to_pylist())
        except pyarrow.ArrowException:
            raise ExperimentError(f"{path} is not a whole Parquet file: download or write it again") from None


def _json(source: str, cut_short: bool, path: Path) -> Iterator[str]:
    """JSON values one after another: one a line, or all in one array. Only the start of a long file is parsed."""
    decoder = json.JSONDecoder()
    position = _skip(source, 0, " \t\n")
    in_array = source.startswith("[", position)
    position, count = position + in_array, 0
    while (position := _skip(source, position, " \t\n,]" if in_array else " \t\n")) < len(source):
        count += 1
        try:
            record, position = decoder.raw_decode(source, position)
        except (ValueError, RecursionError) as error:
            if cut_short and position > len(source) - MOST_BYTES:
                return
            raise ExperimentError(f"record {count} of {path} is not JSON ({error}): mend or remove it") from None
        yield _text_of(record, f"record {count} of {path}")


def _skip(source: str, position: int, characters: str) -> int:
    while position < len(source) and source[position] in characters:
        position += 1
    return position
