"""Claims under pytest."""

import pytest

from slopecheck.verify import InputError, assert_claim, check_slope, read_results

STEPS = """
[parameters]
a = [1, 2]
[[step]]
id = "right"
left = "2*a"
right = "a + a"
[[step]]
id = "wrong"
left = "2*a"
right = "a"
"""
CLAIMS = """
import random
import sympy as sp
from slopecheck.verify import Claim, PowerLaw, Sweep

D, a = sp.symbols("D a", positive=True)
sweep = Sweep(lambda D, seed: random.Random(seed).gauss(1, 0.01) / D, [4, 16, 64, 256])
good = Claim("good", PowerLaw(1 / D, sweep, 1 / D))
bad = Claim("bad", PowerLaw(D**-2, sweep, 1 / D))
known = Claim("known", bad.check, expected="refuted")
outside = Claim("outside", good.check, parameters={a: 1}, assumptions=a > 1)
"""


@pytest.fixture
def project(pytester):
    """The inner run forgets what it imports, and NumPy's and pydantic's extensions cannot be loaded twice."""
    import slopecheck.verify.loading.toml_claims
    import slopecheck.verify.report.figures
    import slopecheck.verify.report.writer

    assert slopecheck.verify.run_claims
    return pytester


def test_claim_files_are_collected_and_a_failure_shows_the_broken_link(project):
    project.makepyfile(claims_law=CLAIMS)
    project.makefile(".toml", claims=STEPS)
    result = project.runpytest("-rs")
    result.assert_outcomes(passed=3, failed=2, skipped=1)
    result.stdout.fnmatch_lines(["*The first wrong step is “wrong”*"])
    result.stdout.fnmatch_lines(
        [
            "bad: refuted",
            "*predicted*-2",
            "*measured*-*",
            "*99% interval*",
            "*broken link*asymptote against exact value*",
        ]
    )
    result.stdout.fnmatch_lines(["SKIPPED*claims_law.py*outside is out of its domain*"])
    project.runpytest("claims_law.py::good", "claims.toml::right").assert_outcomes(passed=2)


def test_other_files_are_left_alone_unless_named(project):
    project.makefile(".toml", theory=STEPS, claims="policy = 1", pyproject=STEPS)
    project.makepyfile(claims_api="raise RuntimeError", claims_test="# slopecheck\ndef test_it(): pass")
    project.runpytest().assert_outcomes(passed=1)
    project.runpytest("theory.toml").assert_outcomes(passed=1, failed=1)
    project.runpytest("-o", "slopecheck_files=*.toml", "-m", "claim").assert_outcomes(passed=1, failed=1, deselected=1)


def test_a_broken_file_is_one_line(project):
    project.makefile(".toml", claims=STEPS + "rihgt = 1")
    result = project.runpytest()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["*claims.toml: step 'wrong': unknown key 'rihgt': did you mean 'right'?"])
    result.stdout.no_fnmatch_line("*Traceback*")


@pytest.mark.parametrize("workers", [0, 2])
def test_the_report_holds_files_and_assertions_in_order(project, workers):
    project.makefile(".toml", claims_a=STEPS, claims_b=STEPS.replace('"wrong"', '"other"'))
    project.makepyfile(
        test_value="""
        from slopecheck.verify import assert_claim, check_value
        def test_value():
            assert_claim(check_value([2], 2, errors=0))
        """
    )
    options = ["--slopecheck-report=out", "--slopecheck-seed=7", "--slopecheck-profile=full", f"-n{workers}"]
    result = project.runpytest(*options)
    result.assert_outcomes(passed=3, failed=2)
    results = read_results(project.path / "out")
    ids = ["claims_a.toml::right", "wrong", "claims_b.toml::right", "other", "test_value"]
    assert ([claim.id for claim in results.claims], results.seed, results.profile) == (ids, 7, "full")
    assert (project.path / "out/report.html").is_file()


def test_a_run_without_claims_imports_nothing_heavy(pytester):
    pytester.makepyfile(
        """
        import sys
        def test_light():
            assert "slopecheck.verify.pytest_plugin" in sys.modules
            assert not {"torch", "sympy", "mpmath", "numpy", "scipy", "pydantic", "rich"} & set(sys.modules)
        """
    )
    options = ["--disable-plugin-autoload", "-p", "slopecheck.verify.pytest_plugin"]
    pytester.runpytest_subprocess(*options).assert_outcomes(passed=1)


def test_the_assertion():
    sizes = [2**k for k in range(1, 12)]
    losses = [1 / size for size in sizes]
    assert assert_claim(check_slope(sizes, losses, -1))[0].estimate == pytest.approx(-1)
    with pytest.raises(AssertionError, match=r"refuted(.|\n)*predicted +-2(.|\n)*99% interval"):
        assert_claim(check_slope(sizes, losses, -2))
    with pytest.raises(InputError, match="pass a Claim"):
        assert_claim([])
