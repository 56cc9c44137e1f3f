"""The keys of steps in claim files, their errors, and steps on workers."""

import re
from pathlib import Path

import pytest

from slopecheck.verify import InputError, Runner, load_claims, run_claims
from slopecheck.verify.checks import step

STEP = '[[step]]\nid = "s"\n'


def claims_of(folder, text):
    (folder / "steps.toml").write_text(text, encoding="utf-8")
    return load_claims(folder / "steps.toml")


def keys(left, relation, right, more=""):
    return f'{STEP}left = "{left}"\nrelation = "{relation}"\nright = "{right}"\n{more}\n'


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (keys("pi", "≤", "22/7"), "supported"),
        (keys("3*n", "∝", "n", 'as = "n -> oo"'), "supported"),
        (keys("1/N + 1/D", "O", "1/N", 'as = ["N -> oo", "D -> oo together"]'), "refuted"),
        (keys("1/N + 1/D", "O", "1/N", 'as = ["N -> oo", "D -> oo"]'), "inconclusive"),
        (keys("1/N + 1/D", "O", "1/N", 'as = ["D -> oo", "then N -> oo"]'), "supported"),
        (keys("1/N + 1/D", "O", "1/N", 'as = "N, D → ∞"\nassume = "D >= N"'), "supported"),
        ('[definitions]\nL = "1/n + 1/M"\n' + keys("L", "~", "1/n", 'as = "n -> oo"\nalong = "M = n^2"'), "supported"),
        (
            "[parameters]\nbeta = { sequence = true }\n" + keys("beta[1]*beta[2]", "<=", "beta[1]^2 + beta[2]^2"),
            "supported",
        ),
        (
            "[parameters]\nk = { sequence = true, range = [0, 1], integer = true }\n" + keys("k[1]^2", "=", "k[1]"),
            "supported",
        ),
    ],
)
def test_a_steps_keys(tmp_path, text, status):
    assert run_claims(claims_of(tmp_path, text)).claims[0].status == status


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (keys("1", "O", "1"), '"O" needs a limit'),
        (keys("1", "=", "O(1)"), "a remainder needs a limit"),
        (keys("O(n)", "=", "n", 'as = "n -> oo"'), "move it to the right"),
        (keys("n", "=", "O(n) + o(n)", 'as = "n -> oo"'), "different kinds"),
        (keys("n", "=", "sum(O(k), k, 1, n)", 'as = "n -> oo"'), "inside a sum"),
        (keys("a + b + c", "O", "a", 'as = "a, b, c -> oo"'), "up to 2 limits"),
        (keys("n", "O", "n", 'as = "n -> oo"\nalong = "n^2"'), "is not a path"),
        ("[parameters]\nx = { sequence = true }\n" + keys("x", "<", "1"), r"give it an index, as in x\[i\]"),
        ("[parameters]\nx = [0, 1]\n" + keys("x[1]", "<", "1"), "sequence = true"),
        ("[parameters]\nx = { sequence = true }\n" + keys("x[n]", "O", "n", 'as = "n -> oo"'), "arbitrary sequences"),
        (keys("1", "=", "1") * 201, "step has 201 entries, and may have at most 200: split the file$"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_step_that_makes_no_sense_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        claims_of(tmp_path, text)


def test_workers_give_the_same_findings(tmp_path):
    rows = [("x^2", "<=", "x"), ("x^2", ">=", "0"), ("abs(x)", "<", "x + 2")]
    text = "[parameters]\nx = [-1, 1]\n" + "".join(keys(*row).replace('"s"', f'"s{i}"') for i, row in enumerate(rows))
    with Runner(workers=2) as runner:
        spread = run_claims(claims_of(tmp_path, text), runner=runner)
        assert runner._workers is not None
    step._findings.clear()
    assert spread.claims == run_claims(claims_of(tmp_path, text)).claims
    assert [claim.counterexample for claim in spread.claims] == [{"x": -1}, None, {"x": -1}]
    assert spread.claims[2].reason.startswith("Also wrong, as is “s0” before it.")


def test_the_manuals_example_gives_what_it_says(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "steps.md").read_text(encoding="utf-8")
    found = run_claims(claims_of(tmp_path, re.findall(r"```toml\n(.*?)```", page, re.DOTALL)[0])).claims
    assert [claim.status for claim in found] == ["supported", "supported", "supported", "refuted"]
    assert found[-1].reason in " ".join(page.split())
