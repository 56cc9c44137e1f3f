"""How often each feature occurs: from a file of counts, or by counting the words of a text."""

import re
import unicodedata
from collections import Counter
from decimal import Decimal
from pathlib import Path

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.core.text import one_line
from slopecheck.verify.tables.cells import exact_readings
from slopecheck.verify.tables.delimited import DELIMITERS, read_rows, split_header
from slopecheck.verify.tables.layout import COMMENT, names_a_total, numbers_the_rows
from slopecheck.verify.tables.source import exact_json, table_text, unpacked

MAX_BYTES = 32 * 2**20
MAX_FEATURES = 1_000_000
MAX_COUNT = 10**18
HEADINGS = ("count", "counts", "frequency", "frequencies", "freq", "occurrences", "n")
FIX = "give one count a line, or a table with a column named count"

# Any token may be a label. With its count after it, a hashtag is no comment, and a no-break space divides nothing.
_HASHTAG = re.compile(
    r'(?m)^[ \t]*#(?=\S{0,99}[ \t,;|]+\d+[^\S\n]*$|\S{0,99}(?:\t\S{1,99}){0,9}[\t,;|]"?\d[\d.,_ eE+"]*$)'
)
_WIDE_SPACE = re.compile(r'(?m)^[^\S \t\n]+(?= +"?\d)|(?<=\d)[^\S \t\n](?=\d)')
_THOUSANDS = re.compile(r"(?<![\w.,])[1-9]\d{0,2}(,\d{3})+(?![\d,])")
# Loose, so that a mistyped count is reported and not taken for a heading.
_NUMERIC = re.compile(r"[-+−(]?[.,]?\d[\d\s.,'’_]*([eE][-+]?\d+)?[%)]?")
_MISSING = re.compile(r"nan|-?inf(inity)?|n/?a|null|none|#[A-Z/0]+[!?]?", re.IGNORECASE)


def read_counts(path: Path | str) -> list[int]:
    """The counts above zero, largest first.

    The file holds one count a line, a table of labels and counts in either order, or a JSON list or object.
    Titles, a header, comments, empty lines and a last row of totals are passed over.
    """
    name = one_line(str(path))
    text = _read_text(Path(path))
    cells = _json_cells(text, name) if re.match(r'\s*(\[\s*[\d\]\[{"-]|\{\s*["}])', text) else _table_cells(text, name)
    return _ranked([_count(cell, f"{name}, {place}") for place, cell in cells], name, FIX)


def count_words(path: Path | str) -> list[int]:
    """How often each word of a text occurs, largest first.

    A word is a run of letters, marks and digits, with any apostrophes inside it. Case is ignored.
    """
    name = one_line(str(path))
    text = unicodedata.normalize("NFKC", _read_text(Path(path))).casefold().replace("’", "'")
    # \w leaves out the marks with which many scripts write their vowels.
    marks = "".join(letter for letter in set(text) if unicodedata.category(letter).startswith("M"))
    run = rf"[\w{marks}]+"
    words = Counter(found.group() for found in re.finditer(f"{run}(?:'{run})*", text.replace("_", " ")))
    if words and all(word.isdigit() for word in words):
        raise InputError(f"{name} holds numbers and no words: leave out --text to read them as counts")
    return _ranked(list(words.values()), name, "give a text with words in it")


def _ranked(counts: list[int], name: str, fix: str) -> list[int]:
    ranked = sorted(filter(None, counts), reverse=True)
    if not ranked:
        raise InputError(f"{name} holds nothing to count: {fix}")
    if len(ranked) > MAX_FEATURES:
        raise InputError(f"{name} has {len(ranked):,} features: keep at most {MAX_FEATURES:,}")
    return ranked


def _read_text(path: Path) -> str:
    return table_text(unpacked(path, MAX_BYTES, "give its counts, or a part of it"), one_line(str(path)))


def _count(cell: str, place: str) -> int:
    value, *other = exact_readings(cell) or [Decimal(-1)]
    if value < 0 or value != int(value) or (other and "." in cell) or cell.endswith("%"):  # 1.000 may be a thousand
        found = f"has '{one_line(cell, 40)}' for a count" if cell else "has no count"
        raise InputError(f"{place} {found}: write a whole number of at least 0, like 1234")
    if value > MAX_COUNT:
        raise InputError(f"{place} has a count above {MAX_COUNT:.0e}: scale the counts down")
    return int(value)


def _json_cells(text: str, name: str) -> list[tuple[str, str]]:
    items = exact_json(text, name, '[5, 2] or {"the": 5}')
    values = items.values() if isinstance(items, dict) else items
    # Counter.most_common gives pairs of a label and a count.
    counts = [value[1] if isinstance(value, list) and len(value) == 2 else value for value in values]
    return [(f"item {number}", str(count)) for number, count in enumerate(counts, start=1)]


def _table_cells(text: str, name: str) -> list[tuple[str, str]]:
    if len(re.findall(r"\S.*", text)) > 2 * MAX_FEATURES:
        raise InputError(f"{name} has over {2 * MAX_FEATURES:,} lines: keep at most {MAX_FEATURES:,} features")
    text = COMMENT.sub("", _HASHTAG.sub("_", _WIDE_SPACE.sub("_", text)))
    rows, delimiter = read_rows(text, _possible_delimiters(text, name))
    if delimiter == " " and len({len(cells) for _, cells in rows}) > 1:  # labels with spaces leave the count at an end
        rows = [(number, [cells[0], cells[-1]] if len(cells) > 2 else cells) for number, cells in rows]
    header, rows = split_header(rows, _is_data, _is_header)
    if len(rows) == 1 and all(map(_NUMERIC.fullmatch, rows[0][1])) and not _is_header(header):
        return [(f"line {rows[0][0]}", cell) for cell in rows[0][1]]
    if not rows:
        raise InputError(f"{name} holds no counts: {FIX}, or use --text to count its words")
    column = _count_column(header, [cells for _, cells in rows], name)
    found = [(f"line {number}", cells[column] if column < len(cells) else "") for number, cells in rows]
    if any(map(names_a_total, rows[-1][1])):
        *others, last = (_count(cell, f"{name}, {place}") for place, cell in found)
        return found[:-1] if last == sum(others) else found
    return found


def _is_data(cells: list[str]) -> bool:
    return any(_NUMERIC.fullmatch(cell) or _MISSING.fullmatch(cell) for cell in cells)


def _is_header(cells: list[str]) -> bool:
    return any(cell.casefold() in HEADINGS for cell in cells) and not any(map(_NUMERIC.fullmatch, cells))


def _possible_delimiters(text: str, name: str) -> str:
    """Not the comma, if every one may group thousands."""
    if text.strip() and all(_THOUSANDS.fullmatch(line.strip()) for line in re.findall(r"\S.*", text)):
        raise InputError(f"the commas of {name} may part columns or thousands: add a header with count in it")
    return DELIMITERS if "," in _THOUSANDS.sub("", text) else DELIMITERS.replace(",", "")


def _count_column(header: list[str], rows: list[list[str]], name: str) -> int:
    headings = [cell.casefold() for cell in header]
    if heading := next((each for each in HEADINGS if each in headings), None):
        if headings.count(heading) > 1:
            raise InputError(f"{name} has two columns named {heading}: rename one")
        column = headings.index(heading)
        if any(any(cells[len(header) :]) for cells in rows) and column == len(header) - 1:
            if len({len(cells) for cells in rows}) > 1:
                raise InputError(f"{name} has rows longer than its header: quote the cells that hold a separator")
            return len(rows[0]) - 1  # R leaves its column of row names out of the header
        return column
    numeric = Counter(k for cells in rows for k, cell in enumerate(cells) if _NUMERIC.fullmatch(cell))
    columns = [k for k, count in numeric.items() if 2 * count > len(rows)]
    if len(columns) > 1:
        columns = [k for k in columns if not numbers_the_rows([cells[k : k + 1] for cells in rows])]
    if not columns:
        raise InputError(f"{name} has no column of counts: {FIX}, or use --text to count its words")
    if len(columns) > 1:
        raise InputError(f"{name} has several columns of numbers: add a header that names one of them count")
    narrowest = min(map(len, rows))
    for cells in rows:
        if len(cells) > narrowest and re.fullmatch(r"\d{3}", "".join(cells[columns[0] + 1 : columns[0] + 2])):
            raise InputError(f"{name} has '{one_line(' '.join(cells), 40)}': write each count with no separator in it")
    return columns[0]
