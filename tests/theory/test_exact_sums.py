import math
from fractions import Fraction as F

import mpmath
import pytest
from flint import arb, fmpq
from flint import ctx as flint_context
from hypothesis import given, settings
from hypothesis import strategies as st

from slopecheck.theory import TheoryError
from slopecheck.theory.general.arithmetic.kernels import Hazard, Hit, Missed, Saturating
from slopecheck.theory.general.arithmetic.precision import context
from slopecheck.theory.general.arithmetic.summation import Summand, power_sum
from slopecheck.theory.sparse.exact import capacity_loss, seen_count, spike_probability, unseen_loss

INF = math.inf
ctx = context(120)


def agree(value, expected, digits):
    value, expected = ctx.mpf(value), ctx.mpf(expected)
    return abs(value - expected) <= abs(expected) * ctx.mpf(10) ** -digits


@pytest.fixture(autouse=True, scope="module")
def wide_balls():
    before, flint_context.prec = flint_context.prec, 500
    yield
    flint_context.prec = before


def ball(number):
    return arb(fmpq(*F(number).as_integer_ratio()))


def ball_of(value):
    mantissa, exponent = value.man_exp
    return arb(int(mantissa)) * arb(2) ** int(exponent)


def certified_sum(term, coefficients, rate, s, b, M, first=1):
    """A ball around Σ j^-s φ(j^-b): the head term by term, and the tail in Hurwitz zetas with its remainder."""
    head = M if M < INF else max(first, math.ceil((16 * rate) ** (1 / b)))
    total = sum((arb(j) ** -ball(s) * term(arb(j) ** -ball(b)) for j in range(first, head + 1)), arb(0))
    if M < INF:
        return total
    tail = sum(c * ball(s + k * b).zeta(head + 1) for k in range(40) if (c := coefficients(k)) != 0)
    return total + tail + arb(0, (2 * ball(rate) ** 40 * ball(s + 40 * b).zeta(head + 1)).upper())


def certifies(enclosure, value, digits=30):
    return abs(ball_of(value) / enclosure - 1) < arb(10) ** -digits


def fractions(low, high):
    return st.fractions(F(low), F(high), max_denominator=20)


@pytest.mark.parametrize(
    ("arguments", "loss", "count"),
    [
        ((1, F(3, 10), 100, 10_000), "2.309584003674751554721e-3", "17.23670897589585880238"),
        ((1, F(3, 10), 10_000, INF), "1.171701574852000394661e-5", "176.7476006717116648677"),
        ((1, 0.3, 1e8, INF), "2.943545104524941382092e-10", "17724.03853121083342315"),
        ((2, F(-3, 2), 10**6, INF), "5.908177287452227066469e-4", "134.9118089883949242095"),
        ((F(3, 4), F(-5, 4), 16_384, 10_000), "9.247491385156442978310e-2", "506.9478095480677650424"),
    ],
)
def test_reference_sums(arguments, loss, count):
    assert agree(unseen_loss(*arguments), loss, 21)
    assert agree(seen_count(*arguments), count, 21)


def test_reference_capacity_and_spike():
    assert agree(capacity_loss(1, 0.3, 256, 10_000), "4.8039040486891564102341e-6", 21)
    assert agree(capacity_loss(1, 0.3, 256), "4.8048075246833565745555e-6", 21)
    assert agree(spike_probability(2, -2, 0.5, 1000), "3.1241700444572079e-5", 16)


def check_sampling_sums(alpha1, a, D, M):
    b, alpha2 = alpha1 + 1, a - alpha1 - 1
    loss = certified_sum(lambda p: (1 - p) ** D, lambda k: (-1) ** k * math.comb(D, k), D, a + 1, b, M, first=2)
    count = certified_sum(lambda p: 1 - (1 - p) ** D, lambda k: k and -((-1) ** k) * math.comb(D, k), D, 0, b, M)
    assert certifies(loss, unseen_loss(alpha1, alpha2, D, M))
    assert certifies(count, seen_count(alpha1, alpha2, D, M))


@settings(max_examples=20)
@given(fractions("1/20", 6), fractions("1/20", 8), st.floats(0, 1))
def test_infinite_sums_lie_in_certified_balls(alpha1, a, reach):
    check_sampling_sums(alpha1, a, math.ceil(200 ** (reach * (alpha1 + 1))), INF)


@settings(max_examples=20)
@given(fractions("-19/20", 6), fractions("1/20", 8), st.floats(0, 12), st.integers(2, 3000))
def test_finite_sums_lie_in_certified_balls(alpha1, a, log_size, M):
    check_sampling_sums(alpha1, a, round(10**log_size), M)


@pytest.mark.parametrize(
    ("a", "N", "M"),
    [
        (F(23, 10), 256, 10_000),
        (F(23, 10), 256, INF),
        (F(1, 20), 3, INF),
        (F(1, 20), 1, 2),
        (F(40), 1, INF),
        (F(7), 1999, 2000),
        (F(1, 2), 900, 1000),
    ],
)
def test_kappa_is_certified_to_lie_between_its_neighbours(a, N, M):
    kappa = ball_of(capacity_loss(0, a - 1, N, M)) / N

    def resolved(kappa):
        rate = F(math.ceil(float((1 / kappa).upper()) * 1.01))
        return certified_sum(lambda p: p / (p + kappa), lambda k: k and -((-1 / kappa) ** k), rate, 0, a + 1, M)

    assert resolved(kappa * (1 + arb(10) ** -30)) < N < resolved(kappa * (1 - arb(10) ** -30))


@settings(max_examples=15)
@given(fractions("1/2", 3), fractions("1/20", 3), st.integers(1, 50), st.sampled_from([INF, 3000]))
def test_spike_probability_lies_in_a_certified_ball(g, a, D, M):
    first = next(j for j in range(1, 10**5) if j**g.numerator > (4 * D) ** g.denominator)
    value = spike_probability(a + g, -1 - g, F(1, 2), D, M)
    if first > M:
        assert value == 0
    else:
        hazard = certified_sum(lambda p: -(-p).log1p(), lambda k: k and arb(1) / k, 1, 0, a + g + 1, M, first)
        assert certifies(-(-D * hazard).expm1(), value)


@pytest.mark.parametrize("kernel", [Missed(ctx, 10**5), Hit(ctx, 10**5), Saturating(ctx, 10**5), Hazard(ctx)])
def test_the_stated_error_bounds_the_true_one(kernel):
    summand = Summand(kernel, ctx.mpf(0.5), ctx.mpf(1.75))
    termwise = ctx.fsum(summand(j) for j in range(2, 2500))
    for digits in (3, 8, 20):
        total = power_sum(summand, 2, 2499, digits)
        assert abs(total.value - termwise) <= total.error <= termwise * 10.0**-digits


@pytest.mark.parametrize(("alpha1", "alpha2"), [(1, 0.3), (0.05, -1), (6, 3)])
def test_huge_sizes_reach_the_closed_forms(alpha1, alpha2):
    b = ctx.mpf(str(alpha1)) + 1
    a, size = b + ctx.mpf(str(alpha2)), ctx.mpf(10) ** 250
    assert agree(unseen_loss(alpha1, alpha2, 1e250), ctx.gamma(a / b) / b * size ** (-a / b), 29)
    assert agree(seen_count(alpha1, alpha2, 1e250), ctx.gamma(1 - 1 / b) * size ** (1 / b), 29)
    assert agree(capacity_loss(alpha1, alpha2, 1e250), ctx.sinc(ctx.pi / (a + 1)) ** -(a + 1) * size**-a, 29)


def test_one_sample_gives_zeta_values_to_a_hundred_digits():
    assert agree(unseen_loss(1, 1, 1, digits=100), ctx.zeta(4) - ctx.zeta(6), 100)
    assert agree(seen_count(0, 1, 1, 10**40, digits=100), ctx.harmonic(10**40), 100)


def test_a_loss_far_below_floats_keeps_its_digits():
    M, D = 10**7, 10**60
    assert agree(unseen_loss(1, 0, D, M), ctx.mpf(M) ** -3 * ctx.exp(D * ctx.log1p(-(ctx.mpf(M) ** -2))), 30)


def test_a_first_spike_beyond_any_float():
    assert agree(spike_probability(0.75, -1.5, 2, 10**300), ctx.mpf(10) ** -150 * 4 / 3, 29)


def test_edges():
    assert unseen_loss(1, 0.3, 5, M=1) == 0
    assert seen_count(1, 0.3, 5, M=1) == 1
    assert unseen_loss(-1, 1, 5) == 0
    assert seen_count(-1, 1, 5, M=77) == 77
    assert capacity_loss(1, 0.3, 10, M=10) == 0
    assert spike_probability(2, -2, 3, 1) == 1
    # j* = 4000 exactly, and an entry at the threshold does not diverge.
    assert spike_probability(2, -2, 0.5, 1000, M=4000) == 0 < spike_probability(2, -2, 0.5, 1000, M=4001)


def test_global_precision_is_neither_read_nor_changed():
    with mpmath.workdps(5):
        value = unseen_loss(1, 0.3, 10_000)
        assert mpmath.mp.dps == 5
    assert isinstance(value, mpmath.mpf)
    assert agree(value, "1.171701574852000394661e-5", 21)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: unseen_loss(1, -2, 10), "variance infinite"),
        (lambda: unseen_loss(-2, 5, 10), "alpha1 ≥ -1"),
        (lambda: unseen_loss(1, 0, -5), "D = -5"),
        (lambda: unseen_loss(1, 0, math.nan), "not finite"),
        (lambda: unseen_loss(1, 0, 5, M=2.5), "whole number"),
        (lambda: unseen_loss(1, 0, 5, digits=0), "digits"),
        (lambda: unseen_loss(1, 1e9, 5), "too large"),
        (lambda: unseen_loss(F(-999_999, 10**6), 1, 10**9), "finite M"),
        (lambda: seen_count(0, 1, 5), "finite M"),
        (lambda: spike_probability(1, 0.3, 0.5, 5), "alpha2 < -1"),
        (lambda: spike_probability(2, -2, 0, 5), "step size"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(TheoryError, match=message):
        call()
