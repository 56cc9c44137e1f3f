import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.tables.cells import read_cell
from slopecheck.verify.tables.table import as_table, read_table

SPELLINGS = {
    "1.3B": 1.3e9,
    "70M": 7e7,
    "70m": 7e7,
    "1.4 T": 1.4e12,
    "512k": 512e3,
    "2.7 billion": 2.7e9,
    "1,000,000": 1e6,
    "1 000 000": 1e6,
    "1\u202f000": 1e3,
    "1'000.5": 1000.5,
    "1_000": 1e3,
    "10,00,000": 1e6,
    "1,300M": 1.3e9,
    "−2.5": -2.5,
    "1.5×10^9": 1.5e9,
    "1.5×10⁻³": 1.5e-3,
    "10^9": 1e9,
    "1.5D+03": 1500,
    "12.5%": 0.125,
    "１２": 12,
    "tensor(3.25, device='cuda:0')": 3.25,
    "np.float64(3.25)": 3.25,
    '="125"': 125,
    "-inf": -math.inf,
}


@pytest.mark.parametrize(("text", "value"), SPELLINGS.items())
def test_spellings(text, value):
    assert read_cell(text) == value


@pytest.mark.parametrize("text", ["", "NaN", "n/a", "diverged", "OOM", "#DIV/0!", "—"])
def test_a_cell_with_no_number_is_nan(text):
    assert math.isnan(read_cell(text))


@pytest.mark.parametrize("text", ["1.2.3", "12,34", "about 3", "3 ± 1", "2024-01-02", "1e", "5x", "<0.1", "1" * 500])
def test_a_garbled_number_is_not_guessed(text):
    assert read_cell(text) is None


@given(st.integers(1, 10**12), st.integers(0, 6), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_digits_read_back_exactly(whole, places, marks):
    value = whole / 10**places
    written = f"{value:,.{places}f}".translate(str.maketrans(",.", marks))
    assert read_cell(written, marks[1]) == value


@given(st.text("0123456789.,+-eE×^ %kMB'_()−⁻²", max_size=12) | st.text(max_size=12), st.sampled_from(".,"))
def test_any_text_is_a_float_or_refused(text, mark):
    assert isinstance(read_cell(text, mark), float | None)


@pytest.mark.parametrize(
    ("text", "expected", "is_noted"),
    [
        ("x;y\n1,234;0,5\n", 1.234, False),
        ("x;y\n1,234;0.5\n", 1234, False),
        ("x;y\n1.234;0,5\n", 1234, True),
        ("x;y\n1,234;2,138\n", 1.234, True),
        ('x,y\n"1,234",2.138\n', 1234, True),
        ("x,y\n1.234,2.138\n", 1.234, False),
    ],
)
def test_the_file_shows_what_an_ambiguous_number_means(tmp_path, text, expected, is_noted):
    (tmp_path / "t").write_text(text)
    table = read_table(tmp_path / "t")
    assert table.numbers("x").tolist() == [expected]
    assert bool(table.decimal_mark("x")[1]) == is_noted


@pytest.mark.parametrize("text", ["x\ty\n1,234\t2,138\n", "x;y\n1,234;2.138\n", 'x,y\n1.234,"1,2"\n'])
def test_where_it_does_not_the_mark_is_asked_for(tmp_path, text):
    (tmp_path / "t").write_text(text)
    with pytest.raises(InputError, match="--decimal"):
        read_table(tmp_path / "t").numbers("x")
    assert {read_table(tmp_path / "t", decimal=mark).numbers("x")[0] for mark in ".,"} == {1.234, 1234}


def test_a_column_with_both_marks_is_refused():
    with pytest.raises(InputError, match=r"both '0\.5' and '0,5'"):
        as_table({"x": ["0.5", "0,5"]}).numbers("x")
