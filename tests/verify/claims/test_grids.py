"""Claims over their parameters, and --effort."""

import math
from fractions import Fraction

import numpy as np
import pytest

from slopecheck.verify import Claim, InputError, PowerLaw, Study, Sweep, check_value, run_claims
from slopecheck.verify.claims.grid import parse_axes

FILE = """
import math
from slopecheck.verify import Claim, PowerLaw, Sweep

def loss(n, seed, a, b):
    return n ** -min(a, b) * (1 + 0.02 * math.sin(seed))

law = PowerLaw("n^-min(a, b)", Sweep(loss, [4, 16, 64, 256], 8), correction="none")
claim = Claim("law", law, parameters={"a": 1, "b": 2}, assumptions=["0 < a < 5"], requirements=["b > 0"])
"""


def decay(n, seed, a):
    return n**-a * (1 + 0.02 * math.sin(seed))


LAW = PowerLaw("n^-a", Sweep(decay, [4, 16, 64, 256], 8), correction="none")


def test_a_list_runs_the_claim_at_each_value_and_plots_them(cli, tmp_path):
    (tmp_path / "law.py").write_text(FILE)
    run = cli("verify", "law.py", "--set", "a=1/2,1.5,3", "--json", "--workers", "1", "--out", "out")
    found = run.json["claims"]
    assert run.code == 0
    assert [(c["id"], c["parameters"]["a"], c["predicted"]) for c in found] == [
        ("law[a=1/2]", "1/2", -0.5),
        ("law[a=3/2]", "3/2", -1.5),
        ("law[a=3]", "3", -2),
    ]
    (plot,) = found[0]["overview"]
    assert plot["series"][0]["y"] == [claim["estimate"] for claim in found]
    assert "law: the exponent along a" in (tmp_path / "out/report.html").read_text()


def test_two_lists_make_a_grid_whose_points_outside_the_domain_are_skipped(tmp_path):
    space = {}
    exec(FILE, space)
    found = run_claims(space["claim"], {"a": [1, 9], "b": [-1, 2]}).claims
    assert [claim.status for claim in found] == ["out-of-domain", "supported", "out-of-domain", "out-of-domain"]
    points = {each.label: list(zip(each.x, each.y, strict=True)) for each in found[0].overview[0].series}
    assert points["supported"] == [(1, 2)]
    with pytest.raises(InputError, match="the model needs"):
        run_claims(space["claim"], {"b": [-1, -2]})


def test_a_claims_own_grid_gives_way_to_what_is_set():
    claim = Claim("it", LAW, parameters={"c": 0}, grid=[{"a": [1, 2], "c": 5}, {"a": 3}])
    assert [c.id for c in run_claims(claim).claims] == ["it[c=5,a=1]", "it[c=5,a=2]", "it[c=0,a=3]"]
    assert [c.id for c in run_claims(claim, {"a": 4, "c": 1}).claims] == ["it"]


def test_a_point_has_the_trials_that_it_has_alone_and_a_wider_interval():
    claim = Claim("it", LAW, grid={"a": [1, 2, 3]})
    among, alone = run_claims(claim).claims[0], run_claims(claim, {"a": 1}).claims[0]
    assert among.estimate == alone.estimate
    assert 1.1 < np.ptp(among.interval) / np.ptp(alone.interval) < 1.3


def test_the_error_rate_holds_for_the_grid_as_a_whole():
    """Each point is true, and has no tolerance to hide in. Alone, about 18% of grids would have a refuted point."""

    def draws(size, seed, k):
        return np.random.default_rng([seed, int(k)]).normal(1, 1, 30).tolist()

    study = Study([Sweep(draws, [1], 1)], lambda data, _: check_value(data["trials"]["value"][0], 1, 1e-9))
    claim = Claim("it", study, grid={"k": range(20)})
    wrong = [any(c.status == "refuted" for c in run_claims(claim, seed=seed).claims) for seed in range(30)]
    assert sum(wrong) <= 1


def test_a_grid_in_a_claim_file_and_its_effort(cli, tmp_path):
    (tmp_path / "sim.py").write_text("import math\ndef f(n, seed, a):\n    return n**-a * (1 + math.sin(seed) / 50)\n")
    (tmp_path / "a.toml").write_text(
        '[parameters]\na = [0, 9]\n[[claim]]\nid = "it"\nexperiment = "sim.py:f"\nx = "n"\nsizes = [4, 16, 64, 256]\n'
        'slope = "-a"\ncorrection = "none"\ngrid = { a = ["1/2", 2] }\nprefactor_tolerance = 0.1\n'
    )
    run = cli("verify", "a.toml", "--effort", "2", "--json", "--workers", "1")
    assert [(c["status"], c["sweeps"][0]["trials"][0]) for c in run.json["claims"]] == [("supported", 48)] * 2
    assert "--effort 2" in run.json["command"]
    assert any("nothing to judge" in note for note in run.json["claims"][0]["notes"])
    assert cli("verify", "a.toml", "--effort", "0").code == 2


def test_a_named_grid_is_refused_only_if_no_point_is_in_the_domain(cli):
    assert cli("verify", "sparse.seen-count", "--set", "alpha1=-1/2,0", "--workers", "1").code == 2


@pytest.mark.parametrize("text", ["b=2,3", "b = 2, 3", "b=[2, 3]", "b=2,3,", "b=4/2,3.0"])
def test_lists_as_users_type_them(text):
    assert parse_axes([text]) == {"b": (Fraction(2), Fraction(3))}


@pytest.mark.parametrize(("text", "message"), [("D=1,000", "comma"), ("a=0,05", "comma"), ("a=1,,2", "not a number")])
def test_a_comma_that_is_no_list_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_axes([text])


def test_a_huge_grid_is_refused_at_once():
    with pytest.raises(InputError, match="at most 400"):
        Claim("it", LAW, grid=dict.fromkeys("abcdefgh", range(100)))


@pytest.mark.parametrize(("options", "status"), [({}, "supported"), ({"prefactor_tolerance": 0.1}, "refuted")])
def test_a_tolerance_on_the_prefactor_of_a_bare_power_is_not_ignored(options, status):
    sweep = Sweep(lambda n, seed: 2 * decay(n, seed, 1), [4, 16, 64, 256], 8)
    assert run_claims(Claim("it", PowerLaw("1/n", sweep, correction="none", **options))).claims[0].status == status
