"""What a fit must not say, and what it must own up to."""

from pathlib import Path

import numpy as np
import pytest

from slopecheck.verify import InputError, fit_law, fit_laws, read_table

LAW = "loss = E + A/N^alpha + B/D^beta"
SIZES = np.geomspace(1e6, 1e10, 12)


def warned(fit, *words):
    return any(all(word in text for word in words) for text in fit.warnings)


def scatter(count, size, seed=0):
    return np.exp(size * np.random.default_rng(seed).normal(size=count))


def additive(n, d):
    return 1.69 + 406.4 / n**0.34 + 410.7 / d**0.28


def coupled(n, d):
    return 1.97 + ((6.5e7 / n) ** (41 / 46) + 9e8 / d) ** 0.46


def sweep(law, noise=0.002, seed=0):
    cost, ratio = (each.ravel() for each in np.meshgrid(np.geomspace(2e17, 5e19, 7), np.geomspace(1.25, 320, 9)))
    n = np.sqrt(cost / 6 / ratio)
    return {"N": n, "D": n * ratio, "loss": law(n, n * ratio) * scatter(len(n), noise, seed)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("law", ["y = K*(x - x0)^p", "y = K*x^p*exp(-x0*x)"])
def test_an_objective_that_slopes_through_zero_has_no_minimum_there(law, seed):
    x = np.linspace(1, 4, 20)
    fit = fit_law({"x": x, "y": 2 * x**1.5 * scatter(20, 0.01, seed)}, law, objective="log", resamples=0)
    assert len(fit.minima) == 1 and abs(fit.parameters["x0"].value) > 1e-5


@pytest.mark.parametrize(
    ("law", "bounds"), [("loss = A/N^alpha", {"alpha": (1, 3)}), ("loss = A^2/N", {"A": (0, 1e9)})]
)
def test_a_flat_stretch_is_one_minimum(law, bounds):
    fit = fit_law({"N": SIZES, "loss": 50 / SIZES**0.8 * scatter(12, 0.01)}, law, bounds=bounds, resamples=0)
    assert len(fit.minima) == 1


def test_the_sample_of_a_large_table_gives_no_twins():
    n, d = 10 ** np.random.default_rng(0).uniform([7, 9], [10, 12], (24_000, 2)).T
    assert not fit_law({"N": n, "D": d, "loss": additive(n, d) * scatter(len(n), 0.01)}, LAW, resamples=0).warnings


def test_a_budgets_exponent_has_all_the_digits_that_are_shown():
    (best,) = fit_law(sweep(additive, 0), LAW, budgets=[1e21], resamples=400).optima
    low, high = best.exponents["N"].interval
    assert low < 0.28 / 0.62 < high < low + 1e-4 and best.exponents["N"].value == pytest.approx(0.28 / 0.62, abs=1e-6)


@pytest.mark.parametrize("law", ["loss = E + A/N^alpha", "loss = E + A/N^0.3", "loss = E + A*log(N)"])
@pytest.mark.parametrize("seed", range(2))
def test_constant_data_gives_a_term_no_size(law, seed):
    interval = fit_law({"N": SIZES, "loss": [2] * 12}, law, resamples=400, seed=seed).parameters["A"].interval
    assert interval is None or interval[0] <= 0 <= interval[1]


@pytest.mark.parametrize("law", [LAW, "loss = E + (Nc/N)^alpha + B/D^beta", "loss = E - A*log(N) + B/D^beta"])
def test_a_misspelt_size_is_not_fitted(law):
    runs = sweep(additive)
    runs["params"] = runs.pop("N")
    with pytest.raises(InputError, match=r"N is used as a size, but is no column.*'params'"):
        fit_law(runs, law, resamples=0)
    assert "N" in fit_law(runs, law, free=["N"], resamples=0).parameters


def test_a_loss_gets_no_negative_floor_unless_the_data_or_the_user_insists():
    n = np.geomspace(1e8, 1e9, 12)
    runs, law = {"N": n, "loss": (1.5 - 0.2 * np.log(n / 1e8)) * scatter(12, 0.01)}, "loss = E + A/N^a"
    fit = fit_law(runs, law, predict={"N": 1e13}, resamples=400)
    assert (
        fit.parameters["E"].value == 0
        and fit.predictions[0].interval[0] > 0
        and warned(fit, "kept from being negative")
    )
    assert fit_law(runs, law, bounds={"E": (None, 0)}, resamples=0).parameters["E"].value < -0.1
    exact = fit_law({"N": n, "loss": 30 / n**0.1 - 3}, law, predict={"N": 1e13}, resamples=0)
    assert exact.parameters["E"].value == pytest.approx(-3) and warned(exact, "negative", "--bound E=0:")


def test_the_olmo_ladders_csqa_stays_positive(public_data):
    path = public_data / "olmo-ladder/runs.csv"
    large = read_table(path, where="role=target")
    fit = fit_law(path, LAW.replace("loss", "csqa"), where="role=ladder", predict=large, resamples=400)
    assert fit.parameters["E"].value >= 0 and all(found.run_interval[0] > 0 for found in fit.predictions)


def test_one_prediction_with_no_value_leaves_the_rest(cli):
    Path("runs.csv").write_text("x,y\n" + "".join(f"{x},{x**1.5}\n" for x in range(1, 9)))
    outcome = cli("fit", "runs.csv", "--law", "y = K*x^p", "--predict", "x=-1", "--predict", "x=9", "--json")
    assert [found["value"] for found in outcome.json["predictions"]] == [None, pytest.approx(27)]
    assert outcome.code == 0 and "no value at x = -1" in outcome.err


def test_a_wrong_form_is_named_and_its_interval_holds_the_larger_run():
    at = {"N": 3.3e9, "D": 5e10}
    fit = fit_law(sweep(coupled), LAW, predict=at, resamples=400)
    assert warned(fit, "wrong form") and warned(fit, "fails its back-tests") and warned(fit, "N*D", "19.8 times")
    (found,) = fit.predictions
    assert found.run_interval[0] < coupled(*at.values()) < found.interval[0]


@pytest.mark.parametrize("seed", range(3))
def test_a_true_form_is_back_tested_only_beyond_the_runs_and_passes(seed):
    beyond, inside = (
        fit_law(sweep(additive, 0.005, seed), LAW, predict={"N": n, "D": 20 * n}, resamples=0) for n in (2e9, 1e8)
    )
    assert len(beyond.back_tests) == 3 and not inside.back_tests
    assert beyond.form_test.passed and not inside.warnings and not warned(beyond, "fails")


def test_checkpoints_that_err_together_are_no_wrong_form_once_grouped():
    n = np.repeat(SIZES, 20) * np.tile(np.linspace(1, 1.1, 20), 12)
    runs = {"N": n, "run": np.repeat(SIZES, 20), "loss": (1.7 + 400 / n**0.34) * np.repeat(scatter(12, 0.01), 20)}
    grouped, loose = (fit_law(runs, "loss = E + A/N^a", groups=groups, resamples=0) for groups in ("run", None))
    assert grouped.form_test.passed and not loose.form_test.passed


def two_sets():
    n = np.tile(SIZES, 2)
    loss = (np.repeat([1.7, 1.9], 12) + 400 / n**0.34) * scatter(24, 0.002)
    return {"set": np.repeat(["c4", "pile"], 12), "seed": np.arange(24) % 5, "N": n, "loss": loss}


def test_the_column_that_splits_the_residuals_is_named():
    assert warned(fit_law(two_sets(), "loss = E + A/N^a", resamples=0), "--by 'set'")
    assert not fit_law(two_sets(), "loss = E + A/N^a", where="set=c4", resamples=0).warnings


def test_an_unused_column_need_not_be_readable():
    assert fit_law({**two_sets(), "lr": ["0,5", "0.25"] * 12}, "loss = E + A/N^a", resamples=0).rows_used == 24


def test_each_group_gets_its_own_fit_and_its_own_rows_to_predict(tmp_path):
    runs = {
        name: [*column, extra] for (name, column), extra in zip(two_sets().items(), ("lone", 0, 1e6, 5), strict=True)
    }
    large = {"set": ["pile", "c4"], "N": [1e11, 1e11], "loss": [1.9 + 400 / 1e11**0.34, 2.5]}
    found = fit_laws(runs, "loss = E + A/N^a", by="set", predict=large, resamples=400)
    assert [fit.parameters["E"].value for fit in found.fits] == pytest.approx([1.7, 1.9], abs=0.02)
    assert [[each.held for each in fit.predictions] for fit in found.fits] == [[False], [True]]
    assert found.fits[0].predictions[0].error == pytest.approx(-0.29, abs=0.01)
    assert "Left out set = lone" in found.warnings[0] and "Held 1 of 2" in str(found)
    found.write(tmp_path)
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["fit-1.pdf"]


def test_rival_laws_are_ranked_by_their_back_tests(cli):
    runs = sweep(coupled)
    np.savetxt("runs.csv", np.column_stack(list(runs.values())), header="N D loss")
    laws = ("--law", LAW, "--law", "loss = E + (u + K/D)^b", "--law", "u = (M/N)^a")
    fits = cli("fit", "runs.csv", *laws, "--bound", "K=0:", "--resamples", 0, "--json").json["fits"]
    assert [(list(fit["parameters"]), fit["form_test"]["passed"]) for fit in fits] == [
        (["E", "M", "a", "K", "b"], True),
        (["E", "A", "alpha", "B", "beta"], False),
    ]
    with pytest.raises(InputError, match="one left side"):
        fit_laws(runs, [LAW, "D = k*N^a"])
