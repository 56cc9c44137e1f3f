"""Forecasts of laws that are not among the forms, and of tables that cannot bear one."""

import json
import shutil
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slopecheck.verify import InputError, forecast, read_table
from slopecheck.verify.report.pdf import compile_pdf

AT = {"N": 3.3e9, "D": 5e10}
SIZES = np.geomspace(1e6, 1e9, 12)


def scatter(count, size=0.003):
    return np.exp(size * np.random.default_rng(0).normal(size=count))


def coupled(n, d):
    return 1.97 + ((6.5e7 / n) ** (41 / 46) + 9e8 / d) ** 0.46


def logarithmic(n, d):
    return 1 + 25 / np.log(n) + 400 / d**0.3


def sweep(law, ratios=(2, 5, 12, 30, 80, 200)):
    cost, ratio = (each.ravel() for each in np.meshgrid(np.geomspace(2e17, 5e19, 7), ratios))
    n = np.sqrt(cost / 6 / ratio)
    return {"N": n, "D": n * ratio, "loss": law(n, n * ratio) * scatter(len(n))}


def warned(found, words):
    return any(words in text for text in found.warnings)


def holds(interval, value, width):
    return interval[0] < value < interval[1] < width * interval[0]


@pytest.mark.parametrize("law", [coupled, logarithmic])
def test_the_larger_run_and_the_best_size_are_held_closely(law):
    found = forecast(sweep(law), y="loss", x=["N", "D"], predict=[AT, {"N": 3e10, "D": 5e11}], budgets=[1e21])
    near, far = found.predictions
    assert holds(near.run_interval, law(*AT.values()), 1.12) and abs(near.value / law(*AT.values()) - 1) < 0.02
    assert np.divide(*far.run_interval) < np.divide(*near.run_interval)
    n = np.geomspace(1e8, 1e11, 5000)
    assert holds(found.optima[0].sizes["N"].interval, n[np.argmin(law(n, 1e21 / 6 / n))], 9)
    assert 6 * np.prod(list(found.optima[0].at.values())) == pytest.approx(1e21)
    assert sum(form.weight for form in found.forms) == pytest.approx(1)


def test_the_true_form_ranks_first_whoever_gives_it():
    assert "coupled" in forecast(sweep(coupled), "loss", ["N", "D"]).forms[0].name
    runs = {"N": SIZES, "loss": (3 + np.sin(np.log(SIZES))) * scatter(12)}
    found = forecast(runs, "loss", "N", laws="c + b*sin(log(N))", predict={"N": 1e10})
    assert found.forms[0].name == "law 1" and found.forms[0].weight > 0.99
    assert found.predictions[0].value == pytest.approx(3 + np.sin(np.log(1e10)), rel=0.01)


def test_units_and_the_order_of_rows_change_nothing():
    runs = sweep(coupled)
    other = {"N": runs["N"][::-1] / 1e9, "D": runs["D"][::-1] * 8, "loss": runs["loss"][::-1] * 100}
    (plain,) = forecast(runs, "loss", ["N", "D"], predict=AT).predictions
    (scaled,) = forecast(other, "loss", ["N", "D"], predict={"N": 3.3, "D": 4e11}).predictions
    assert np.multiply(plain.run_interval, 100) == pytest.approx(scaled.run_interval, rel=1e-3)


@pytest.mark.parametrize(
    ("law", "sizes"),
    [
        (lambda n, d: 0.9 - 20 / n**0.25, ["N"]),
        (lambda n, d: 0.1 * n**0.5, ["N"]),
        (lambda n, d: d**0.3 / n**0.7, "N,D"),
    ],
)
def test_a_quantity_may_rise(law, sizes):
    at = {name: size for name, size in AT.items() if name in sizes}
    (found,) = forecast(sweep(law), "loss", sizes, predict=at).predictions
    assert holds(found.run_interval, law(*AT.values()), 1.3)


def test_a_diverged_run_is_named_and_moves_little():
    runs = sweep(coupled)
    runs["loss"][19] *= 3
    found = forecast(runs, "loss", ["N", "D"], predict=AT)
    assert found.outliers == (20,) and holds(found.predictions[0].run_interval, coupled(*AT.values()), 1.12)


def test_a_long_log_is_thinned_over_its_range():
    step = np.arange(1, 50_001)
    found = forecast(
        {"step": step, "loss": (2 + 8 / step**0.4) * scatter(len(step))}, "loss", "step", predict={"step": 5e5}
    )
    assert found.rows_used < 700 and holds(found.predictions[0].run_interval, 2 + 8 / 5e5**0.4, 1.06)


def test_runs_at_one_ratio_foretell_that_ratio_alone():
    places = [{"N": 2e9, "D": 4e10}, {"N": 2e9, "D": 4e11}]
    found = forecast(sweep(coupled, [20]), "loss", ["N", "D"], predict=places, budgets=[1e21])
    assert holds(found.predictions[0].run_interval, coupled(2e9, 4e10), 1.2)
    assert found.predictions[1].run_interval is None and warned(found, "wider range of D/N")
    assert not found.optima and warned(found, "cannot bear a best size")


def test_too_few_or_too_noisy_runs_are_said_to_be_so():
    few = forecast({"N": SIZES[:3], "loss": SIZES[:3] ** -0.1}, "loss", "N", predict={"N": 5e6})
    assert few.predictions[0].run_interval is None and warned(few, "too few sizes")
    noisy = forecast({"N": SIZES, "loss": SIZES**-0.1 * scatter(12, 0.2)}, "loss", "N", predict={"N": 1e10})
    assert warned(noisy, "cannot bear a close forecast")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"x": ["N", "D", "loss"]}, "one or two"),
        ({"x": ["N", "n"]}, "named twice"),
        ({"y": "los"}, "did you mean 'loss'"),
        ({"predict": [{"N": 1e9}]}, "no value of D"),
        ({"predict": [{"N": 1e9, "D": 0}]}, "positive sizes"),
        ({"x": "N", "budgets": [1e21]}, "two sizes"),
        ({"laws": "D = a*N"}, "does not give loss"),
        ({"where": "N > 1.5e9"}, "cannot bear a forecast"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_questions_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        forecast(**{"data": sweep(coupled), "y": "loss", "x": ["N", "D"], **options})


COLUMN = st.lists(st.sampled_from([1, 2, 3, 5, 0.5, 1e9, 1e-90, 1e90, -1]), min_size=9, max_size=9)


@settings(max_examples=8)
@given(COLUMN, COLUMN, COLUMN, st.sampled_from([["a"], ["a", "b"]]))
def test_degenerate_data_gives_strict_json_or_one_line(a, b, y, x):
    with warnings.catch_warnings(action="error"), suppress(InputError):
        found = forecast({"a": a, "b": b, "y": y}, "y", x, predict=dict.fromkeys(x, 7), budgets=[99] * (len(x) - 1))
        assert json.dumps(found.model_dump(mode="json"), allow_nan=False) and str(found)


def test_the_command_scores_a_second_file_and_writes_its_sheet(cli):
    np.savetxt("runs.csv", np.column_stack(list(sweep(coupled).values())), delimiter=",", header="params,D,<b>_loss")
    Path("large.csv").write_text(f"params;D;<b>_loss\n3.3B;50B;{coupled(*AT.values())}\n7B;140B;\n1B;1B;9\n")
    options = ("--column", "N=params", "--x", "N", "--x", "D", "--y", "<b>_loss", "--predict", "large.csv")
    outcome = cli("forecast", "runs.csv", *options, "--predict-where", "N>2e9", "--out", "out")
    stored = json.loads(Path("out/forecast.json").read_text())
    assert outcome.code == 0 and [found["held"] for found in stored["predictions"]] == [True, None]
    assert "back-test error" in outcome.out and "<b>" not in Path("out/forecast.html").read_text()
    assert len(list(Path("out/figures").iterdir())) == 2
    if shutil.which("pdflatex"):
        document = rf"\documentclass{{article}}\begin{{document}}{Path('out/forecast.tex').read_text()}\end{{document}}"
        assert compile_pdf({"report.tex": document.encode()}).startswith(b"%PDF")


def test_the_over_trained_models_are_held(public_data):
    path = public_data / "overtraining/runs.csv"
    large = read_table(path, where="N*D > 1e20")
    found = forecast(path, "loss_c4_val", ["N", "D"], where="N*D < 6e19", by="dataset", predict=large)
    assert len(found.predictions) == len(large.rows) and all(each.held for each in found.predictions)
    assert np.median([abs(each.error) for each in found.predictions]) < 0.03
