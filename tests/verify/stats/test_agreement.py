import numpy as np
import pytest

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.stats.agreement import check_agreement

SIZES = 2.0 ** np.arange(3, 10)


def status(ratio, trials=24, noise=0.01, **options):
    x = np.tile(SIZES, trials)
    y = ratio(x) / x * (1 + noise * np.random.default_rng(0).standard_normal(len(x)))
    return check_agreement(x, y, lambda size: 1 / size, 0.05, **options).status


@pytest.mark.parametrize(("trials", "noise"), [(24, 0.01), (1, 0), (3, 0)])
@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("exact", ["fails", "undecided", "holds", "undecided", "fails"]),
        ("lower-bound", ["fails", "undecided", "holds", "holds", "holds"]),
        ("upper-bound", ["holds", "holds", "holds", "undecided", "fails"]),
    ],
)
def test_each_kind_against_a_constant_factor(kind, expected, trials, noise):
    found = [status(lambda x, c=c: c, trials, noise, kind=kind) for c in (0.9, 0.98, 1, 1.02, 1.1)]
    assert found == expected


def test_one_bad_size_fails_and_is_named():
    x = np.tile(SIZES, 2)
    found = check_agreement(x, np.where(x == 64, 1.2, 1), lambda size: 1, 0.05)
    assert (found.status, found.where) == ("fails", "at x = 64")
    assert found.discrepancy == pytest.approx(0.2)


@pytest.mark.parametrize(("trials", "noise"), [(24, 0.01), (1, 0)])
@pytest.mark.parametrize("kind", ["approximation", "lower-bound"])
def test_an_order_allows_its_error_and_no_constant_factor(kind, trials, noise):
    options = {"kind": kind, "order": 1}
    assert status(lambda x: np.exp(2 / x), trials, noise, errors=0) == "fails"
    assert status(lambda x: np.exp(2 / x), trials, noise, **options) == "holds"
    assert status(lambda x: 1.15 * np.exp(2 / x), trials, noise, **options) == "fails"


def test_single_values_far_from_theory_never_hold_as_noise():
    assert status(lambda x: np.where(x == 64, 1.2, 1), trials=1, noise=0) == "undecided"


def test_rounding_is_no_discrepancy():
    assert status(lambda x: 1 + 1e-13 * np.sin(x), trials=2, noise=0) == "holds"


def test_no_events_agree_with_a_small_probability_only():
    x, none = np.tile(SIZES, 100), np.zeros(100 * len(SIZES))
    assert [check_agreement(x, none, lambda size, p=p: p, 0.05).status for p in (1e-3, 0.3)] == ["holds", "fails"]


def test_an_approximation_at_one_size_is_untested():
    assert check_agreement([8], [5], lambda size: 1, 0.05, kind="approximation", order=1).status == "undecided"


@pytest.mark.parametrize("options", [{"kind": "approximation"}, {"kind": "bound"}, {"order": 1}])
def test_bad_kinds(options):
    with pytest.raises(InputError):
        status(np.ones_like, **options)
