"""New columns, conditions, several files and reductions, against plain Python."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slopecheck.verify import InputError, load_claims, read_table, run_claims
from slopecheck.verify.tables.runs import select_runs

RUNS = {"set": ["c4", "c4", "pile", "pile"], "N": ["70M", 1e9, "2B", ""], "D": [1.4e9, 2e10, 2e10, 1e9]}
LOG = {
    "run": list("aaabbb"),
    "step": [3, 1, 2, 1, 2, 3],
    "loss": [3.0, 5.0, 2.0, 6.0, 4.0, ""],
}


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("N < 1e9", [1]),
        ("N<=1B", [1, 2]),
        ("1e8 < N ≤ 2e9", [2, 3]),
        ("D/N >= 20", [1, 2]),
        ("D/N = 20", [1, 2]),
        ("M = 20", [1, 2]),
        ("set != c4", [3, 4]),
        (["set = c4", "set==pile", "`N` > 0.5B"], [2, 3]),
        ({"N": "> 1e8", "set": "pile"}, [3]),
        ("N > D/15", [3]),
    ],
)
def test_conditions(where, rows):
    assert read_table(RUNS, columns="M = D/N", where=where).rows == rows


def test_a_row_that_a_condition_cannot_test_is_named():
    assert read_table(RUNS, where="N < 1e9").grid.notes == ("Left out row 4: there is no number to test N < 1e9 on.",)


def test_signs_in_names_and_values_stay_text():
    table = {"p<0.05": ["<unk>", "a<b", "<3"], "x": [1, 2, 3]}
    assert [read_table(table, where=w).rows for w in ("p<0.05=a<b", {"p<0.05": "<3"})] == [[2], [3]]


def test_a_column_may_use_earlier_ones_and_replace_its_source():
    table = read_table(RUNS, columns={"N": "N/1e6", "C": "6*N*D", "name": "set"}, where="set=c4")
    assert (table.numbers("C").tolist(), table.cells("name")) == ([6 * 70 * 1.4e9, 6e3 * 2e10], ["c4", "c4"])


@pytest.mark.parametrize(
    ("rule", "steps", "losses"),
    [
        ("lowest loss per run", [2, 2], [2, 4]),
        ("Highest  loss per run", [1, 1], [5, 6]),
        ("lowest loss", [2], [2]),
        ("last per run", [2, 3], [2, np.nan]),
        ("last by step per run", [3, 3], [3, np.nan]),
        ("last loss by step per run", [3, 2], [3, 4]),
        ("mean loss of last 2 by step per run", [3, 2], [2.5, 5]),
        ("mean loss per step", [3, 1, 2], [3, 5.5, 3]),
    ],
)
def test_rules(rule, steps, losses):
    table = read_table(LOG, keep=rule)
    assert table.numbers("step").tolist() == steps
    np.testing.assert_array_equal(table.numbers("loss"), losses)


def test_labels_that_may_be_one_are_joined_or_named():
    table = read_table({"run": ["café", "cafe\u0301", "1B", 1e9, "Big", "big", ""], "y": range(7)}, keep="last per run")
    assert table.cells("y") == [1, 3, 4, 5, 6]
    assert "empty in row 7" in table.grid.notes[0] and "both 'Big' and 'big'" in table.grid.notes[1]


def test_a_run_that_ends_in_nan_is_not_passed_off_as_finished():
    log = {"run": list("aab"), "loss": [3.0, "NaN", 2.0]}
    for rule in ("last loss per run", "mean loss of last 2 per run"):
        assert [entry.row for entry in select_runs(read_table(log, keep=rule), ["loss"], {}).left_out] == [2]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.floats(1, 9)), min_size=1, max_size=20), st.integers(1, 4))
def test_rules_agree_with_a_loop(rows, count):
    table = read_table(dict(zip(("run", "loss"), zip(*rows, strict=True), strict=True)))
    losses = {run: [loss for other, loss in rows if other == run] for run, _ in rows}
    assert read_table(table, keep="lowest loss per run").cells("loss") == [min(each) for each in losses.values()]
    means = read_table(table, keep=f"mean loss of last {count} per run").cells("loss")
    assert means == pytest.approx([np.mean(each[-count:]) for each in losses.values()])


def fixed_compute(budgets=(1e18, 1e19, 1e20, 1e21, 1e22)):
    """The grid of sizes does not follow the minimum, and the costs are a little uneven."""
    cost, n = (each.ravel() for each in np.meshgrid(budgets, 2e6 * 1.6 ** np.arange(22)))
    d = cost / 6 / n * (1 + 1e-4 * np.cos(np.arange(len(n))))
    return {"N": n, "D": d, "loss": 1.7 + 400 / n**0.34 + 410 / d**0.28}


def test_the_minima_of_fixed_compute_curves_follow_the_closed_form():
    table = read_table(fixed_compute((1e18, 1e20, 1e22, 1e30)), columns="C=6*N*D", keep="minimum of loss over N per C")
    best = (0.34 * 400 / (0.28 * 410)) ** (1 / 0.62) * (np.array([1e18, 1e20, 1e22]) / 6) ** (0.28 / 0.62)
    assert table.numbers("N") == pytest.approx(best, rel=0.03)
    assert 6 * table.numbers("N") * table.numbers("D") == pytest.approx(table.numbers("C"), rel=1e-3)
    assert "C = 1e+30: loss has no minimum" in table.grid.notes[0]


def test_files_are_stacked_each_with_its_own_layout(tmp_path):
    (tmp_path / "a.csv").write_text('N,Loss\n"1,000,000",2.5\n2e6,\n')
    (tmp_path / "b.csv").write_text("Title\nloss;n;lr\n2,25;3e6;0,1\ndiverged;4e6;0,1\n")
    table = read_table(tmp_path / "*.csv")
    runs = select_runs(table, ["N", "loss"], {})
    assert (runs.values["N"].tolist(), runs.values["loss"].tolist()) == ([1e6, 3e6], [2.5, 2.25])
    assert (table.cells("file"), table.cells("lr")) == (list("aabb"), ["", "", 0.1, 0.1])
    assert [entry.row for entry in runs.left_out] == [3, 4]
    assert f"row 4 of {tmp_path / 'b.csv'}: loss is diverged" in runs.warnings[-1]
    with pytest.raises(InputError, match="given twice"):
        read_table([tmp_path / "a.csv"] * 2)


def test_an_unclear_decimal_mark_is_not_settled_by_another_file(tmp_path):
    (tmp_path / "a.tsv").write_text("N\tloss\n1\t2.5\n")
    (tmp_path / "b.tsv").write_text("N\tloss\n2\t2,125\n")
    table = read_table([tmp_path / "a.tsv", tmp_path / "b.tsv"])
    assert table.numbers("N").tolist() == [1, 2]
    with pytest.raises(InputError, match="--decimal"):
        table.numbers("loss")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"where": "step > 9"}, "no row .* meets"),
        ({"where": "step <"}, "cannot be read"),
        ({"where": "stepp < 2"}, "did you mean 'step'"),
        ({"where": [3]}, "not text"),
        ({"columns": "C"}, "NAME=FORMULA"),
        ({"columns": "C = 6*N"}, "unknown column 'N'"),
        ({"keep": "best"}, "lowest loss per"),
        ({"keep": "last 5 per run"}, "mean loss of last 5"),
        ({"keep": "lowest los per run"}, "did you mean 'loss'"),
        ({"keep": "minimum of loss over step per step"}, "no curve"),
    ],
)
def test_bad_operations_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        read_table(LOG, **options)


def test_check_fit_and_claims_find_the_law_through_the_minima_of_each_file(cli):
    for name in "ab":
        Path(f"{name}.json").write_text(json.dumps({key: list(each) for key, each in fixed_compute().items()}))
    rule, slope = "minimum of loss over N per file, C", 0.28 / 0.62
    shared = ("a.json", "b.json", "--column", "C=6*N*D", "--where", "C>2e18", "--keep", rule, "--by", "file", "--json")
    checked = cli("check", *shared, "--x", "C", "--y", "N", "--slope", "14/31", "--correction", "none").json["claims"]
    assert [(claim["id"], claim["status"]) for claim in checked] == [(f"N-against-C-{k}", "supported") for k in "ab"]
    fits = cli("fit", *shared, "--law", "N = k*C^a", "--resamples", 0).json["fits"]
    assert [(fit["group"], fit["rows_used"]) for fit in fits] == [({"file": "a"}, 4), ({"file": "b"}, 4)]
    assert fits[0]["parameters"]["a"]["value"] == pytest.approx(slope, abs=0.003)
    Path("claims.toml").write_text(
        f'[[claim]]\nid = "n"\ndata = ["a.json", "b.json"]\ncolumns = {{ C = "6*N*D" }}\nwhere = ["C > 2e18"]\n'
        f'keep = "{rule}"\nby = "file"\nx = "C"\ny = "N"\nslope = "14/31"\ncorrection = "none"\n'
    )
    claims = run_claims(load_claims("claims.toml")).claims
    assert [(claim.id, claim.estimate) for claim in claims] == [(f"n-{k}", checked[0]["estimate"]) for k in "ab"]
