"""The search finds optima of any sign and scale, and says what the data cannot settle."""

import json
import warnings
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.fitting.fit import fit_law

N = np.geomspace(1e6, 1e10, 20)
T = np.linspace(0, 3, 40)
LAW = "loss = E + A/N^alpha"


def noisy(seed=0, scatter=0.003):
    return {"N": N, "loss": (1.7 + 400 / N**0.34) * np.exp(scatter * np.random.default_rng(seed).normal(size=len(N)))}


def values_of(fit):
    return [parameter.value for parameter in fit.parameters.values()]


def warned(fit, *words):
    return any(all(word in text for word in words) for text in fit.warnings)


@pytest.mark.parametrize(
    ("law", "x", "function", "truth"),
    [
        ("(xc/x)^a", N, lambda x, xc, a: (xc / x) ** a, [8.8e13, 0.076]),
        ("a*x^b + c", N, lambda x, a, b, c: a * x**b + c, [-3e5, -0.9, 2]),
        ("a + b*log(x + c)", N, lambda x, a, b, c: a + b * np.log(x + c), [-4, 0.7, -6e5]),
        ("a*exp(-k*x) + c", N, lambda x, a, k, c: a * np.exp(-k * x) + c, [5e-12, 3e-9, 1e-12]),
        ("exp(e) + exp(a - b*log(x))", N, lambda x, e, a, b: np.exp(e) + np.exp(a) / x**b, [0.6, 12, 0.7]),
        ("a/(1 + (m/x)^k)", N, lambda x, a, m, k: a / (1 + (m / x) ** k), [0.9, 2e8, 1.3]),
        ("a*exp(b/(x + c))", 50 + 25 * T, lambda x, a, b, c: a * np.exp(b / (x + c)), [0.0056, 6181, 345]),
        ("a*exp(-((x - m)/s)^2)", 400 + 33 * T, lambda x, a, m, s: a * np.exp(-(((x - m) / s) ** 2)), [2, 451, 20]),
        ("a*max(x/m, 1)^-b", N, lambda x, a, m, b: a * np.maximum(x / m, 1) ** -b, [7, 3e7, 0.2]),
    ],
)
@pytest.mark.parametrize("objective", ["log-huber", "plain"])
def test_exact_data_gives_its_parameters_back(law, x, function, truth, objective):
    fit = fit_law({"x": x, "y": function(x, *truth)}, f"y = {law}", objective=objective, resamples=0)
    assert values_of(fit) == pytest.approx(truth, rel=1e-6, abs=0)


@settings(max_examples=15)
@given(st.floats(0.1, 1.2), st.floats(0.3, 30), st.integers(0, 1000), st.sampled_from(["log-huber", "log", "plain"]))
def test_no_worse_than_scipy_started_at_the_truth(alpha, ratio, seed, objective):
    truth = [2, np.log(2 * ratio * N[0] ** alpha), alpha]
    scale = (lambda y: y) if objective == "plain" else np.log

    def law(p):
        return p[0] + np.exp(p[1] - p[2] * np.log(N))

    loss = law(truth) * np.exp(0.005 * np.random.default_rng(seed).standard_t(4, len(N)))
    huber = {"loss": "huber", "f_scale": 1e-3} if objective == "log-huber" else {}
    other = optimize.least_squares(lambda p: scale(law(p)) - scale(loss), truth, **huber)
    fit = fit_law({"N": N, "loss": loss}, LAW, objective=objective, resamples=0, seed=seed)
    e, a, power = values_of(fit)
    residuals = scale(e + a / N**power) - scale(loss)
    own = special.huber(1e-3, residuals).sum() if huber else residuals @ residuals
    assert fit.objective.value == pytest.approx(own, rel=1e-8)
    assert own <= other.cost * (1 if huber else 2) * (1 + 1e-9)


def test_the_result_depends_on_neither_the_units_nor_the_order_of_rows():
    runs = noisy()
    fit = fit_law(runs, LAW, resamples=400)
    assert fit_law({name: column[::-1] for name, column in runs.items()}, LAW, resamples=400) == fit
    scaled = fit_law({"N": N / 1e9, "loss": 1e-6 * runs["loss"]}, LAW, resamples=0)
    assert scaled.parameters["alpha"].value == pytest.approx(fit.parameters["alpha"].value, rel=1e-7)
    assert not fit.warnings and len(fit.minima) == 1


@pytest.mark.parametrize(("name", "bounds", "edge"), [("alpha", (0, 0.3), 0.3), ("E", (1.8, None), 1.8)])
def test_a_bound_that_is_hit_is_named_and_acts_as_a_fixed_value(name, bounds, edge):
    fit = fit_law(noisy(), LAW, bounds={name: bounds}, resamples=400)
    assert fit.parameters[name].value == edge and fit.parameters[name].at_bound
    assert warned(fit, f"{name} hit its bound")
    held = fit_law(noisy(), LAW, fixed={name: edge}, resamples=0)
    assert fit.objective.value == pytest.approx(held.objective.value, rel=1e-8)


def test_parameters_that_only_act_together_have_no_interval():
    fit = fit_law(noisy(), "loss = E + A*(N/N0)^-alpha", predict=[{"N": 1e11}], resamples=400)
    assert [name for name, found in fit.parameters.items() if found.interval is None] == ["A", "N0"]
    assert warned(fit, "cannot fix A and N0")
    plain = fit_law(noisy(), LAW, predict=[{"N": 1e11}], resamples=400)
    assert fit.predictions[0].interval == pytest.approx(plain.predictions[0].interval, rel=0.01)


def test_a_size_that_never_varies_fixes_nothing_about_itself():
    places = [{"N": 1e9, "D": 1e10}, {"N": 1e9, "D": 1e12}]
    fit = fit_law({**noisy(), "D": [1e10] * len(N)}, f"{LAW} + B/D^beta", predict=places, resamples=400)
    assert [name for name, found in fit.parameters.items() if found.interval] == ["A", "alpha"]
    assert [found.interval is None for found in fit.predictions] == [False, True]


def test_a_parameter_that_runs_off_is_named_and_finds_no_minimum_in_rounding_error():
    x = np.linspace(1, 9, 30)
    y = x * (1 + 0.001 * x + 0.01 * np.random.default_rng(0).normal(size=30))
    fit = fit_law({"x": x, "y": y}, "y = R*(1 - exp(-x/R))", objective="plain", bounds={"R": (0, None)})
    assert fit.objective.value == pytest.approx(np.sum((y - x) ** 2), rel=1e-4)
    assert fit.parameters["R"].interval is None and warned(fit, "cannot fix R")


def test_terms_that_can_swap_are_one_minimum():
    y = (np.exp(-T) + 2 * np.exp(-6 * T)) * (1 + 0.001 * np.random.default_rng(0).normal(size=len(T)))
    fits = [fit_law({"x": T, "y": y}, "y = a*exp(-b*x) + c*exp(-d*x)", resamples=0, seed=seed) for seed in (0, 1)]
    assert len(fits[0].minima) == 1 and warned(fits[0], "same curve")
    assert values_of(fits[0]) == pytest.approx(values_of(fits[1]), rel=1e-6)


def test_two_bumps_for_one_are_competing_minima():
    y = np.exp(-(((T - 0.7) / 0.2) ** 2)) + 0.99 * np.exp(-(((T - 2.3) / 0.2) ** 2))
    fit = fit_law({"x": T, "y": y}, "y = a*exp(-((x - m)/0.2)^2)", objective="plain", resamples=400)
    assert [minimum.parameters["m"] for minimum in fit.minima] == pytest.approx([0.7, 2.3], abs=1e-3)
    low, high = fit.parameters["m"].interval
    assert low < 0.7 and high > 2.3


def test_a_negative_scale_is_kept_when_the_data_demands_it():
    fit = fit_law({"x": T, "y": 3 * np.exp(T / 2)}, "y = a*exp(-x/tau)", resamples=0)
    assert values_of(fit) == pytest.approx([3, -2])


@pytest.mark.parametrize("objective", ["log-huber", "log", "plain"])
@pytest.mark.parametrize(("index", "loss"), [(12, 10.8), (0, 1e4), (19, 7.0)])
def test_a_diverged_run_is_named_under_every_objective(objective, index, loss):
    runs = noisy()
    runs["loss"][index] = loss
    fit = fit_law(runs, LAW, objective=objective, resamples=0)
    assert fit.outliers == (index + 1,) and warned(fit, f"row {index + 1} ", "diverged")
    assert fit.rows_used == len(N)


def test_rows_without_a_usable_number_are_left_out_by_name():
    runs = {
        name: [*column, *extra]
        for (name, column), extra in zip(noisy().items(), ([1, 1, 0], [np.nan, 0, 3]), strict=True)
    }
    fit = fit_law(runs, LAW, resamples=0)
    assert [entry.row for entry in fit.left_out] == [21, 22, 23]
    assert values_of(fit) == values_of(fit_law(noisy(), LAW, resamples=0))
    assert warned(fit_law(runs, LAW, objective="plain", resamples=0), "≤ 0 in row 22", "Kept")


def test_as_many_parameters_as_runs_gives_no_intervals():
    fit = fit_law({"x": [1, 4], "y": [3, 6]}, "y = a*x^b")
    assert values_of(fit) == pytest.approx([3, 0.5]) and warned(fit, "as many parameters as runs")
    assert all(found.interval is None for found in fit.parameters.values())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"data": {"N": [1, 2], "loss": [2, 1]}}, "2 usable rows cannot fix 3"),
        ({"data": {"N": N, "loss": -N}}, "--objective plain"),
        ({"data": {"N": [0, 1, 2], "loss": [1, 1, 2]}, "law": "loss = a*N"}, "positive value in row 1:"),
        ({"objective": "huber"}, "did you mean 'log-huber'"),
        ({"fixed": {"alpah": 1}}, "did you mean 'alpha'"),
        ({"fixed": {"alpha": np.inf}}, "finite"),
        ({"bounds": {"alpha": (1, 0)}}, "no room"),
        ({"bounds": {"N": (0, 1)}}, "unknown free parameter"),
        ({"delta": 0}, "delta"),
        ({"resamples": 10}, "400 to 20000"),
        ({"seed": -1}, "seed"),
        ({"predict": [{}]}, "no value of N"),
        ({"budgets": [1e20]}, "--cost"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        fit_law(**{"data": noisy(), "law": LAW, **options})


COLUMN = st.lists(st.sampled_from([0, 1, 2, -3, 0.5, 1e9, 1e-160, 1e200, np.nan]), min_size=6, max_size=6)


@settings(max_examples=25)
@given(COLUMN, COLUMN, st.integers(1, 6), st.sampled_from(["a", "a*x^b", "a^x", "sqrt(a - x)", "a/(x - x)", "x + 0*a"]))
def test_degenerate_data_gives_strict_json_or_one_line(x, y, count, formula):
    with warnings.catch_warnings(action="error"), suppress(InputError):
        fit = fit_law({"x": x[:count], "y": y[:count]}, f"y = {formula}", objective="plain", resamples=400)
        assert fit.rows_used + len(fit.left_out) == count
        assert json.dumps(fit.model_dump(mode="json"), allow_nan=False) and str(fit)
