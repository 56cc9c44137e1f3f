import json
import re
from pathlib import Path

import pytest

from slopecheck.verify.core import results_file
from slopecheck.verify.core.results import Results

pytestmark = pytest.mark.usefixtures("without_tex")
CLAIM = {"id": "a", "status": "supported", "reason": ""}
RAGGED = {"caption": "", "x_label": "", "y_label": "", "series": [{"label": "", "x": [1, 2], "y": [1]}]}


def document(**changes):
    return json.dumps({"schema": 1, "claims": [CLAIM | changes]})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("", "is not JSON"),
        (document()[:-9], "is not JSON"),
        ("[1]", "not a results file"),
        ('{"claims": []}', "lacks `schema`"),
        ('{"schema": true, "claims": []}', "not a version number"),
        ('{"schema": 2, "claims": 7}', "upgrade slopecheck"),
        (document(status="proved"), "claims[0].status"),
        (document(interval=[1]), "claims[0].interval"),
        (document(plots=[RAGGED]), "unequal length"),
        ("[" * 50_000, "nested too deeply"),
        (" " * 100_001, "over the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_gets_one_line_and_nothing_is_written(cli, monkeypatch, content, cause):
    monkeypatch.setattr(results_file, "MAX_BYTES", 100_000)
    if content is not None:
        Path("run.json").write_text(content)
    outcome = cli("report", "run.json", "--out", "out")
    assert (outcome.code, outcome.err.count("\n")) == (2, 1)
    assert cause in outcome.err
    assert not Path("out").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_report_goes_beside_the_file_which_is_left_as_it_was(cli, encoding):
    path = Path("run/results.json")
    path.parent.mkdir()
    path.write_text(document(comment="a field that is not ours"), encoding)
    before = path.read_bytes()
    outcome = cli("report", path)
    assert outcome.code == 0
    assert "pdflatex is not installed" in outcome.out
    assert Path("run/report.tex").exists()
    assert path.read_bytes() == before


def test_another_run_in_the_same_folder_is_not_replaced(cli):
    Path("old.json").write_text(document())
    Path("results.json").write_text(Results(claims=()).model_dump_json())
    outcome = cli("report", "old.json")
    assert outcome.code == 2
    assert "--out" in outcome.err
    assert results_file.read_results("results.json").claims == ()
    assert Path(cli("report", "old.json", "--out", "old", "--json").json["html"]).exists()


def test_a_stored_run_of_format_1_still_gives_its_report(cli):
    stored = Path(__file__).with_name("format-1.json")  # from `slopecheck verify sparse.seen-count`; never rewrite it
    (stored_claim,) = json.loads(stored.read_text(encoding="utf-8"))["claims"]
    written = cli("report", stored, "--out", "out", "--json").json
    (claim,) = json.loads(Path(written["results"]).read_text(encoding="utf-8"))["claims"]
    assert all(claim[name] == stored_claim[name] for name in ("id", "status", "predicted", "estimate", "interval"))
    assert len(written["figures"]) == 2
    for path in (written["tex"], written["html"]):
        text = Path(path).read_text(encoding="utf-8")
        parts = ("99", "Verdict:", "Assumptions", "plot", "Links", "Rivals", "Derivation", "How to repeat", "Design")
        assert re.search(".*?".join(parts), text, re.DOTALL)
    assert cli("diff", stored, "out", "--json").json["changes"] == []
