import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from slopecheck.numerics.spectral import training
from slopecheck.verify.builtin.spectral import protocol
from slopecheck.verify.builtin.spectral.own_data import reach_claims
from slopecheck.verify.claims.plan import plan_claim
from slopecheck.verify.cli.commands.reach import NAMES, PREFIX

IMAGES = np.random.default_rng(0).integers(256, size=(64, 32, 32, 3), dtype=np.uint8)


def write_stories(path, animal):
    pyarrow.parquet.write_table(pyarrow.table({"story": [f"Once there were {n} {animal}." for n in range(300)]}), path)


def test_published_formats_run_through_the_engine(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(protocol.RECIPES, "quick", training.Recipe(2, 1e-3, late=1, early_pieces=2))
    for name, value in {"BATCHES_A_PIECE": 1, "LATE_PIECES": 2}.items():
        monkeypatch.setattr(training, name, value)
    monkeypatch.setattr("slopecheck.verify.report.writer.write_report", lambda *_: type("", (), {"pdf_note": ""}))
    write_stories(tmp_path / "stories.parquet", "cats")
    np.savez(tmp_path / "part0.npz", X=IMAGES, Y=np.arange(64) % 10)
    outcome = cli("reach", "--text", "stories.parquet", "--images", "part0.npz", "--workers", 1, "--json")
    (claim,) = outcome.json["claims"]
    assert claim["id"] == "spectral.position-falls"
    assert claim["status"] != "supported"  # after two steps
    assert outcome.code in (1, 3)
    assert [sweep["name"].split(",")[0] for sweep in claim["sweeps"]] == ["Llama on text", "Llama on pixels", "ViT"]
    assert "over stories.parquet" in claim["notes"][0]
    assert (claim["estimate"], claim["quantity"].count("inconclusive")) == (None, 3)
    assert "reach --text stories.parquet --images part0.npz" in outcome.json["command"]


def test_the_sweeps_follow_the_content_of_the_file(tmp_path):
    def arguments(animal):
        write_stories(tmp_path / "a.parquet", animal)
        return plan_claim(reach_claims(tmp_path / "a.parquet")["spectral.reach-grows"], {}).sweeps[0].arguments

    assert arguments("cats") == arguments("cats") != arguments("dogs")


def test_images_without_labels_train_no_classifier_and_have_no_verdict_on_record(tmp_path):
    np.save(tmp_path / "a.npy", IMAGES)
    claims = reach_claims(images=tmp_path / "a.npy")
    assert list(claims) == [claim.id for claim in claims.values()] == [PREFIX + name for name in NAMES]
    for claim in claims.values():
        assert {sweep.arguments["task"].family for sweep in plan_claim(claim, {}, "full").sweeps} == {"pixels"}
        assert claim.expected == "supported"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["reach-grow"], "did you mean 'reach-grows'"),
        (["--text", "a.txt"], "cannot read"),
        (["--images", "."], "0 images"),
    ],
)
def test_bad_input_gets_one_line(cli, words, message):
    outcome = cli("reach", *words)
    assert (outcome.code, outcome.err.count("\n")) == (2, 1)
    assert message in outcome.err
