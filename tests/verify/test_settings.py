import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slopecheck.verify import InputError
from slopecheck.verify.core.settings import as_number, parse_number, parse_settings, show_number


def test_values_are_read_exactly():
    assert parse_settings(["a=0.3", "b = 3/10", "D=1e30", "M=inf", "α1=−.5", "N=10_000"]) == {
        "a": Fraction(3, 10),
        "b": Fraction(3, 10),
        "D": 10**30,
        "M": math.inf,
        "alpha1": Fraction(-1, 2),
        "N": 10_000,
    }
    assert as_number(0.1, "x") == Fraction(1, 10)


@given(st.fractions(max_denominator=10**9).filter(lambda x: abs(x) < 10**40), st.integers(0, 40))
def test_what_is_shown_reads_back(value, power):
    assert parse_number(show_number(value * 10**power)) == value * 10**power


@given(st.text("0123456789.e/+-_ infa", max_size=12))
def test_any_text_is_a_number_or_one_clear_error(text):
    try:
        assert isinstance(parse_number(text), Fraction | float)
    except InputError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    "assignment", ["D", "=3", "D=", "D=nan", "D=1/0", "D=1e999999999", "D=1,000", "D=" + "9" * 999]
)
def test_a_bad_setting_is_refused(assignment):
    with pytest.raises(InputError):
        parse_settings([assignment])
