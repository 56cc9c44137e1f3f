import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.spectral.data import text
from slopecheck.numerics.spectral.data.text import read_text, standard_library

STORIES = [f"Story {n}: Mia’s café had {n} cats.\nThe end." for n in range(200)]
EXPECTED = "".join(story + "\n\n" for story in STORIES).encode()
LINES = "\n".join(json.dumps({"topic": "cats", "story": story}) for story in STORIES)


def written(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_simplestories_parquet_gives_its_story_column(tmp_path):
    table = pyarrow.table({"topic": ["cats"] * 201, "story": [*STORIES, None], "word_count": range(201)})
    pyarrow.parquet.write_table(table, tmp_path / "train-00000.parquet", row_group_size=64)
    assert read_text(tmp_path / "train-00000.parquet") == EXPECTED


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("a.JSONL", "\ufeff" + LINES.replace("\n", "\r\n\r\n")),
        ("a.jsonl.gz", gzip.compress(LINES.encode())),
        ("a.json", json.dumps([{"Text": story} for story in STORIES], indent=2)),
        ("a.json", json.dumps(STORIES)),
        ("a.txt", EXPECTED),
        ("a.txt", EXPECTED.replace(b"\n", b"\r\n")),
        ("a.txt", EXPECTED.decode().encode("utf-16")),
        ("a.txt", EXPECTED.decode().encode("cp1252")),
        ("a", EXPECTED.decode().encode("utf-8-sig")),
    ],
    ids=range(10),
)
def test_every_form_of_a_text_reads_alike(tmp_path, name, content):
    assert read_text(written(tmp_path / name, content)) == EXPECTED


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl"])
def test_only_the_start_of_a_long_file_is_read(tmp_path, monkeypatch, name):
    monkeypatch.setattr(text, "MOST_BYTES", 5000)
    content = EXPECTED if name == "a.txt" else (LINES + "\n").encode()
    assert read_text(written(tmp_path / name, content * 20 + b"\xff")) == EXPECTED[:5000]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@pytest.mark.parametrize("most", range(5000, 5004))
def test_a_long_file_is_not_cut_inside_a_character(tmp_path, monkeypatch, encoding, most):
    monkeypatch.setattr(text, "MOST_BYTES", most)
    story = "é損😀😀" * 5000
    assert read_text(written(tmp_path / "a.txt", story.encode(encoding))) == story.encode()[:most]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "short", "at least 4,096"),
        ("a.txt", b"a\0\0\0 text" * 1000, "NUL"),
        ("a.csv", EXPECTED, "is a table"),
        ("a.jsonl", LINES + "\n{broken", "record 201 .* is not JSON"),
        ("a.jsonl", '{"body": "x"}', "'body', but no text field"),
        ("a.jsonl", '{"story": [1]}', "where text should be"),
        ("a.json", "[" * 100_000, "not JSON"),
        ("a.parquet", b"PAR1 cut", "not a whole Parquet file"),
        ("a.txt.gz", gzip.compress(EXPECTED)[:100], "cannot read"),
    ],
    ids=range(9),
)
def test_bad_text_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(ExperimentError, match=message):
        read_text(written(tmp_path / name, content))


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    for path in (tmp_path / "none.txt", tmp_path / "none.parquet", tmp_path):
        with pytest.raises(ExperimentError, match="cannot read"):
            read_text(path)


def test_the_default_text_is_python_source():
    source = standard_library()
    assert len(source) > 10**6
    assert b"class ArgumentParser" in source
