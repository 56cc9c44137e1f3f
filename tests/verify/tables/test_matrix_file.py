from fractions import Fraction

import pytest

from slopecheck.verify.tables.matrix import read_matrix


@pytest.mark.parametrize(
    "text", ["0,5;1.500", "0.5;1,500", "1/2;1.5k", "5.000e-01 1.500e+03", "5,000E-01;1,500E+03", "0.500,1500"]
)
def test_numbers_are_read_as_in_any_table_and_kept_exact(tmp_path, text):
    (tmp_path / "m").write_text(text)
    assert read_matrix(tmp_path / "m") == [[Fraction(1, 2), 1500]]
