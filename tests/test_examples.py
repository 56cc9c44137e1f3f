"""The worked examples and the code in the manual, run as a user would."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from slopecheck.verify import assert_claim, load_claims
from slopecheck.verify.claims.claim import innermost
from slopecheck.verify.claims.plan import plan_claims

ROOT = Path(__file__).parents[1]
EXAMPLES = [f"{name}{suffix}" for name in ("zipf", "kernel_ridge", "birthday") for suffix in (".py", ".toml")]


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_supported_and_uses_only_public_names(name):
    path = ROOT / "examples" / name
    assert {result.status for result in assert_claim(path)} == {"supported"}
    assert set(re.findall(r"(?:from|import) (slopecheck\S*)", path.read_text())) <= {"slopecheck.verify"}


def as_shown(text):
    """Without its spacing, or the digits of a measurement, which depend on the release of NumPy."""
    return re.sub(r"\d\.\d{3,}", "#", " ".join(text.split()))


@pytest.mark.parametrize("page", ["tutorial.md", "claims.md", "verdicts.md"])
def test_the_code_of_a_page_runs_and_prints_what_it_shows(page, cli, tmp_path, capsys):
    """A block that starts with a file name is saved. Commands and scripts are run, and `text` is what they printed."""
    printed = ""
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    for language, code in blocks:
        if named := re.match(r"# (\S+\.(?:py|toml))\n", code):
            (tmp_path / named[1]).write_text(code)
        elif language == "python":
            (tmp_path / "script.py").write_text(code)
            runpy.run_path("script.py")
            printed = capsys.readouterr().out
        elif language == "sh":
            program, *arguments = shlex.split(code, comments=True)
            expected = int(status[1]) if (status := re.search(r"# exit status (\d)", code)) else 0
            if program == "pytest":
                assert pytest.main([*arguments, "-p", "no:cacheprovider", "--import-mode=importlib"]) == expected
            else:
                outcome = cli(*arguments, *["--workers", "1"] * (arguments[0] == "verify"))
                assert outcome.code == expected, outcome
                printed = outcome.out
        elif language == "text":
            assert all(as_shown(line) in as_shown(printed) for line in code.splitlines()), printed


@pytest.mark.parametrize(
    ("name", "exponents"),
    [
        ("ridgeless", [-1.5, -3, -3, -3, -1.5, -3, -4, -4]),
        ("sketched_regression", [-1]),
        ("random_features", [-5 / 8, -7 / 9]),
    ],
)
def test_an_outside_theory_is_short_and_its_exponents_are_derived(name, exponents):
    """Their measurements take minutes, and are in benchmarks/outside_theories.py."""
    path = ROOT / "examples" / f"{name}.py"
    assert len(path.read_text().splitlines()) <= 50
    checks = [innermost(plan.check) for plan in plan_claims(load_claims(path), {}, "quick")]
    found = {
        "ridgeless": lambda check: check.exact_limit.exponent,
        "sketched_regression": lambda check: check.terms[0].exponents[0],
        "random_features": lambda check: check.terms["loss"].exponent,
    }[name]
    assert list(map(found, checks)) == pytest.approx(exponents)


@pytest.mark.parametrize(
    ("name", "function", "width"), [("sketched_regression", "risk", 16), ("random_features", "loss", 15)]
)
def test_a_block_of_steps_is_plain_sgd(name, function, width):
    """With blocks of one step, the triangular solve does nothing. torch draws 16 at a time, so a sample fills those."""
    experiment = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))[function]
    blocked = experiment(width, 130, 0, a=1.5, b=1.5)
    experiment.__globals__["BLOCK"] = 1
    assert experiment(width, 130, 0, a=1.5, b=1.5) == pytest.approx(blocked, rel=1e-5)
