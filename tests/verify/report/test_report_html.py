import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from slopecheck.verify.core.results import Results
from slopecheck.verify.report.html import report_html
from slopecheck.verify.report.mathml import mathml_pieces


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def page_saying(claim_saying, text):
    results = Results(claims=[claim_saying(text)], title=text, command=text, profile=text, versions={text: text})
    return Page(report_html(results, [[]]))


def is_typesetting(tag):
    return tag in ("sub", "wbr", "code") or re.fullmatch("m(ath|row|i|n|o|text|su[bp]|subsup|space)", tag)


@given(st.lists(st.text(max_size=4) | st.sampled_from(["<b>", "<a href=x>", "</", "&#60;", r"\text{", "}", "α_N"])))
def test_any_text_adds_no_markup(claim_saying, parts):
    plain, page = page_saying(claim_saying, "x"), page_saying(claim_saying, "".join(parts))
    assert all(map(is_typesetting, page.tags - plain.tags))
    assert page.attributes - plain.attributes <= {"form", "stretchy", "mathvariant", "lspace", "rspace", "width"}


def test_awkward_text_is_shown_and_not_run(claim_saying, awkward_texts):
    page = Page(Results(claims=[claim_saying(text, with_plot=True) for text in awkward_texts])._repr_html_())
    assert not page.tags & {"script", "img"}
    assert "onerror" not in page.attributes
    assert awkward_texts[1] in page.text
    assert awkward_texts[2] in page.text
    assert not re.search("[\x00\x07\x1b\x9b\u202e]", page.text)


def test_text_inside_a_formula_stays_text():
    page = Page("".join(mathml_pieces(r"\text{<script>x</script>&#60;b&#62;}")))
    assert page.tags == {"math", "mrow", "mtext"}
    assert page.text == "<script>x</script>&#60;b&#62;"


def test_a_fragment_styles_nothing_outside_itself(claim_saying):
    claim = claim_saying("text", with_plot=True)
    fragment = claim._repr_html_()
    (sheet,) = re.findall(r"<style.*?>(.*?)</style>", fragment, re.DOTALL)
    selectors = [selector.strip() for rule in re.findall(r"([^{}]+)\{", sheet) for selector in rule.split(",")]
    assert selectors
    assert all(selector.startswith(".slopecheck") for selector in selectors)
    assert "svg" in Page(fragment).tags
    assert claim._repr_html_() == fragment


def test_stored_results_show_in_a_notebook_that_has_imported_nothing_else():
    stored = Path(__file__).with_name("format-1.json")
    program = f"from slopecheck.verify import read_results; print(read_results({str(stored)!r})._repr_html_())"
    shown = subprocess.run([sys.executable, "-X", "utf8", "-c", program], capture_output=True, check=True).stdout
    assert b"<table>" in shown
