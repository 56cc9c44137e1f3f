import csv
import gzip
import io
import json
from contextlib import suppress

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.tables import table as table_module
from slopecheck.verify.tables.runs import select_runs
from slopecheck.verify.tables.table import as_table, read_table

SIZES, LOSSES = [7e7, 1.3e9, 1e6], [3.25, 2.5, 4.125]
CLEAN = "run,N,loss\na,70000000,3.25\nb,1300000000,2.5\nc,1000000,4.125\n"
RECORDS = [{"run": run, "N": n, "loss": loss} for run, n, loss in zip("abc", SIZES, LOSSES, strict=True)]
MARKS = [bytes([mark]) for mark in b'",;\n\t#:{[']
COLUMNS = {"N": SIZES, "loss": LOSSES}


def workbook(*sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for index, rows in enumerate(sheets):
        sheet = book.create_sheet(f"sheet {index}")
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def parquet(columns):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), buffer)
    return buffer.getvalue()


SHEET = [
    ["Runs of March"],
    [],
    [None, "N", "loss"],
    [None, "70M", 3.25],
    [None, 1.3e9, "2.5"],
    [],
    [None, 10**6, 4.125],
]
SAVED = {
    "csv": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "excel hint": "sep=;\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
    "spaces": CLEAN.replace(",", "   "),
    "old mac": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows": CLEAN.replace("a,", "é,").encode("cp1252"),
    "nul": CLEAN.replace("a,", "a\0,"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Runs, March 2024\nSeed,42\n,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\nb", "\n\n,,\n  \nb"),
    "units": CLEAN.replace("loss\n", "loss\n,(parameters),(nats)\n"),
    "two headers": ",model,result\n" + CLEAN,
    "other case": CLEAN.replace("N,loss", " n , LOSS "),
    "suffixes": 'run,N,loss\na,70M,3.25\nb,1.3B,2.5\nc,"1,000,000",4.125',
    "line in a cell": CLEAN.replace("a,", '"first\nrun",'),
    "numpy": "# N loss\n7e7 3.25\n1.3e9 2.5\n1e6 4.125\n",
    "R": '"N" "loss"\n"1" 7e+07 3.25\n"2" 1.3e+09 2.5\n"3" 1e+06 4.125\n',
    "R subset": "N\tloss\n4\t7e+07\t3.25\n2\t1.3e+09\t2.5\n9\t1e+06\t4.125\n",
    "R names": '"N","loss"\n"small",7e+07,3.25\n"large",1.3e+09,2.5\n"tiny one",1e+06,4.125\n',
    "R commas": "Runs\nN;loss\n1;7e+07;3,25\n2;1,3e+09;2,5\n3;1e+06;4,125\n",
    "R under a title": "# Source: lab\nN\tloss\t\n1\t7e+07\t3.25\t\n2\t1.3e+09\t2.5\t\n3\t1e+06\t4.125\t\n",
    "trailing tabs": "N\tloss\n7e7\t3.25\t\n1.3e9\t2.5\t\n1e6\t4.125\t\n",
    "pandas": ",N,loss\n0,7e7,3.25\n1,1.3e9,2.5\n2,1e6,4.125\n",
    "markdown": "| N | loss |\n|--:|:--|\n| 70M | 3.25 |\n| 1.3B | 2.5 |\n| 1M | 4.125 |\n",
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "nested": "\n".join(json.dumps({"config": {"N": r["N"]}, "eval/loss": r["loss"]}) for r in RECORDS),
    "json": json.dumps({"version": 1, "runs": RECORDS}, indent=1),
    "fenced": f"```json\n{json.dumps(RECORDS)}\n```\n",
    "json columns": json.dumps(COLUMNS),
    "json split": json.dumps({"columns": list(COLUMNS), "data": list(zip(SIZES, LOSSES, strict=True))}),
    "xlsx": workbook([["Read me"]], SHEET),
    "parquet": parquet(COLUMNS),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "runs.csv"

    def from_content(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return from_content


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_clean_numbers(read, form):
    runs = select_runs(read(SAVED[form]), ["N", "loss"], {})
    assert (runs.values["N"].tolist(), runs.values["loss"].tolist(), runs.warnings) == (SIZES, LOSSES, [])


@pytest.mark.parametrize(
    "data",
    [RECORDS, {"N": np.array(SIZES), "loss": LOSSES}, pyarrow.table(COLUMNS), np.rec.fromarrays([SIZES], names="N")],
)
def test_tables_in_memory(data):
    assert as_table(data).numbers("N").tolist() == SIZES


def test_rows_are_numbered_as_in_the_file(read):
    assert read('Title\n\nrun,N\n"two\nlines",1\n\nb,2\n').rows == [4, 7]
    assert read('{"N": 1}\n\n{"N": 2}\n').rows == [1, 3]
    assert read(SAVED["xlsx"]).rows == [4, 5, 7]


def test_every_row_that_is_not_used_is_named(read):
    text = CLEAN + "# tried twice\nd,5,diverged\ne,,1\nrun,N,loss\nf,6,NaN\ng,7\nh,8,inf\nTotal,9,9\n"
    runs = select_runs(read(text), ["N", "loss"], {})
    assert runs.rows.tolist() == [2, 3, 4]
    reasons = {6: "loss is diverged", 7: "N is empty", 9: "loss is NaN", 10: "loss is empty", 11: "loss is inf"}
    assert {entry.row: entry.reason for entry in runs.left_out} == reasons
    assert all(any(f"row {row}" in text for text in runs.warnings) for row in range(5, 13))


def test_a_log_that_is_cut_anywhere_in_its_last_line_gives_the_lines_before(read):
    last = json.dumps({"note": 'a } "b', "config": {"N": 5}, "N": 123.5})
    for end in range(1, len(last)):
        table = read('{"N": 1}\n{"N": 2}\n' + last[:end])
        assert table.numbers("N").tolist() == [1, 2] and "row 3: the last line is cut" in table.grid.notes[0]


def test_the_sheet_that_was_read_is_named_and_can_be_chosen(read):
    content = workbook(SHEET, [["N", "loss"], [1, 2]])
    assert "not 'sheet 1'" in read(content).grid.notes[0]
    assert read(content, sheet="sheet 1").numbers("N").tolist() == [1]
    with pytest.raises(InputError, match="unknown sheet"):
        read(content, sheet="runs")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("N,loss\n", "no header with numbers"),
        ("1,2\n3,4\n", "no header"),
        (CLEAN + "d,1,000,2.5\n", "row 5, has 4 cells"),
        (CLEAN + "d,12 or 13,2.5\n", "row 5: 'N' is '12 or 13'"),
        (CLEAN + "loss,N,run\n2,1,e\n", "row 5, starts a table"),
        (CLEAN + 'd,5,"2\ne,6,1\n', "row 5, has a quote"),
        ("N loss lr\n1 2 3\n4 5 6\n7 8\n", "row 4, has 2 cells"),
        ("N,loss\n1,3,25\n2,2,5\n3,2,25\n", "row 2, has 3 cells"),
        ("run N\nsmall model 5\nlarge model 7\n", "has 3 cells|no header"),
        ('{"N": 1}\n{"N": 2\n{"N": 3}\n', "line 3"),
        ("N,N\n1,2\n", "2 columns named 'N'"),
        ("size,loss\n1,2\n", "unknown column 'N'"),
        ('{"N": 1}\n{"N": }', "line 2"),
        ('{"N": 1, "N": 2}', "two values"),
        ('{"N": [1, 2], "loss": [1]}', "2 values of 'N' and 1 of 'loss'"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(SAVED["xlsx"][:300], "not a readable xlsx", id="cut xlsx"),
        pytest.param(SAVED["parquet"][:100], "not a readable Parquet", id="cut parquet"),
        pytest.param(SAVED["gzip"][:30], "damaged gzip", id="cut gzip"),
        pytest.param(b"\xd0\xcf\x11\xe0" + bytes(50), "old or password-protected", id="xls"),
        pytest.param(bytes(range(256)), "not plain text", id="binary"),
    ],
)
def test_a_refusal_names_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content).numbers("N")


def test_size_is_limited_before_and_after_unpacking(read, monkeypatch):
    monkeypatch.setattr(table_module, "MAX_BYTES", 1000)
    for content in (CLEAN * 100, gzip.compress(CLEAN.encode() * 100)):
        with pytest.raises(InputError, match="over"):
            read(content)


def test_an_exact_name_comes_first():
    table = as_table({"n": [1], "N": [2], "Val Loss": [3], "val-loss": [4]})
    assert [table.numbers(name)[0] for name in ("n", "N", "val loss")] == [1, 2, 3]
    with pytest.raises(InputError, match="could be"):
        table.numbers("val_loss")


def test_where_compares_numbers_as_numbers_and_text_as_text():
    table = as_table({"set": ["C4", "rpj", "rpj", "007"], "N": ["1B", 1e9, 20.0, 3], "kept": ["TRUE", True, 0, 1]})
    assert table.where({"N": "1e9"}).rows == [1, 2]
    assert table.where({"kept": "1"}).rows == table.where({"kept": True}).rows == [1, 2, 4]
    assert read_table(table, where=["set=c4", "set = rpj", "N=20"]).rows == [3]
    with pytest.raises(InputError, match="it holds 'C4', 'rpj'"):
        table.where({"set": "pile"})
    with pytest.raises(InputError, match="write it like dataset=c4"):
        read_table(table, where="N")


@settings(max_examples=200)
@given(
    rows=st.lists(
        st.tuples(st.text("ab ,;|\"'é1", max_size=6), st.integers(1, 10**13), st.floats(1e-9, 1e9)),
        min_size=1,
        max_size=8,
    ),
    delimiter=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Runs of 3 March\n", "Runs; all, sorted\n\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_saved_table_reads_back(read, rows, delimiter, mark, encoding, title, quoting):
    text = io.StringIO()
    cells = [(f"r{label}", n, f"{loss:.16e}".replace(".", mark)) for label, n, loss in rows]
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("run name", "N", "loss"), *cells])
    table = read((title + text.getvalue()).encode(encoding))
    assert list(zip(table.numbers("N"), table.numbers("loss"), strict=True)) == [row[1:] for row in rows]


@settings(max_examples=400)
@given(
    st.sampled_from(list(SAVED.values())),
    st.lists(
        st.tuples(st.integers(0, 5000), st.integers(0, 9), st.binary(max_size=3) | st.sampled_from(MARKS)),
        min_size=1,
        max_size=4,
    ),
)
def test_a_damaged_file_is_read_or_refused_in_one_line(read, saved, edits):
    content = saved.encode() if isinstance(saved, str) else saved
    for place, length, insert in edits:
        place %= len(content) + 1
        content = content[:place] + insert + content[place + length :]
    try:
        table = read(content)
    except InputError as error:
        assert "\n" not in str(error)
        return
    for name in table.names:
        with suppress(InputError):
            runs = select_runs(table, [name], {})
            assert sorted([*runs.rows, *(entry.row for entry in runs.left_out)]) == sorted(table.rows)


def table_of(folder, content):
    (folder / "t").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(folder / "t")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("name", ["размер", "中", "上", "α", "Größe", "size €"])
def test_wide_text_with_no_mark_keeps_every_character(tmp_path, encoding, name):
    table = table_of(tmp_path, f"{name},loss\r\n10,−3\r\n20,1.5×10⁹\r\n".encode(encoding))
    assert table.names == (name, "loss") and table.numbers("loss").tolist() == [-3, 1.5e9]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["中,loss\n10,3\n20,2\n", "N,loss\n10,−3\n20,2\n", "N,loss,run\n10,3,я\n"])
def test_wide_text_that_cannot_be_decoded_is_never_garbled(tmp_path, encoding, text):
    with pytest.raises(InputError, match="save it as UTF-8"):
        table_of(tmp_path, text.encode(encoding) + b"\xdc\xdc")  # half of a surrogate pair


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_a_plain_line_end_after_wide_text_changes_nothing(tmp_path, encoding):
    table = table_of(tmp_path, "размер,loss\r\n10,−3\r\n20,2".encode(encoding) + b"\n")
    assert (table.numbers("размер").tolist(), table.numbers("loss").tolist()) == ([10, 20], [-3, 2])


def test_wide_rows_after_a_last_row_with_no_line_end_are_read(tmp_path):
    table = table_of(tmp_path, "α,loss\n10,3\n20,2".encode() + "\r\n30,1\r\n".encode("utf-16-le"))
    assert table.numbers("α").tolist() == [10, 20, 30]


@pytest.mark.parametrize("name", ["α", "α1"])
@pytest.mark.parametrize("end", [b"\0", b"\0" * 2, b"\0" * 3, b"\0" * 512, "30,1\n".encode("utf-16-le")])
def test_nuls_or_wide_rows_after_utf8_change_nothing(tmp_path, name, end):
    assert table_of(tmp_path, f"{name},loss\n10,3\n20,2\n".encode() + end).numbers(name).tolist()[:2] == [10, 20]


@pytest.mark.parametrize("rows", [b"\x0010,3\n20,2\n", ("10,3\r\n20,2\r\n" * 30).encode("utf-16-le")])
def test_zeros_just_below_a_plain_header_do_not_make_it_wide(tmp_path, rows):
    assert table_of(tmp_path, b"NN,loss\n" + rows).numbers("NN").tolist()[:2] == [10, 20]
    assert table_of(tmp_path, b"N,loss\n" + rows).numbers("N").tolist()[:2] == [10, 20]


@pytest.mark.parametrize("mark", "\t,;")
def test_rs_row_names_before_a_blank_last_column(tmp_path, mark):
    def read(text):
        return table_of(tmp_path, text.replace("|", mark))

    assert read('"N"|"loss"|"note"\n"1"|10|3.5|\n"3"|20|2.5|\n').numbers("N").tolist() == [10, 20]
    assert read('"N"|"loss"\n"10"|"3.5"|\n"20"|"2.5"|\n').numbers("N").tolist() == [10, 20]
    assert read("step|loss\n1|3.5|\n2|2.5|\n").numbers("loss").tolist() == [3.5, 2.5]
    for either in ("N|loss|note\n1|10|3.5|\n2|20|2.5|\n", '"N"|"loss"|"note"\n"a"|10|3.5|\n"b"|20|2.5|\n'):
        with pytest.raises(InputError, match="R's row names"):
            read(either)
        assert read("name|" + either).numbers("loss").tolist() == [3.5, 2.5]
        assert read(either.replace("\n", "|spare\n", 1)).numbers("loss").tolist() == [10, 20]
