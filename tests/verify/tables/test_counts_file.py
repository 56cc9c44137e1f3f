import pytest
from hypothesis import given
from hypothesis import strategies as st

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.tables import counts
from slopecheck.verify.tables.counts import count_words, read_counts


def written(folder, content):
    path = folder / "counts.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "content",
    [
        "14086\n31\n7\n",
        "7\r\n\r\n0\r\n14086\r\n31",
        "14086 31 7",
        "# Moby Dick\ncount\n14,086\n31\n7\n",
        "word;count\nthe;0.014086M\nof;3.1×10¹\nink;7\n",
        "count\n1.4086E+04\n3.100E+01\n7,000E+00\n",
        "1.4086e4\n31.0\n7,0\n",
        "  14086 the\n     31 new york\n      7 1851\n",
        "the 14,086\nnew york 31\n#ink 7\n",
        'Word list\n\nrank,word,Count\n1,the,"14,086"\n2,"a, b",31\n3,null,7\n,Total,14124\n',
        "#the\tDET\t14086.0\nof\tADP\t31\n#\tSYM\t7\n",
        "the 14\xa0086\n\u3000 31\nink 7\n",
        "the;14 086\nof;31\nink;7\n",
        '0\tthe\t14086\n1\t"\t31\n2\tink\t7\n',
        '"word" "n"\n"1" "the" 14086\n"2" "of" 31\n"3" "ink" 7\n',
        "| word | count |\n|---|--:|\n| the | 14086 |\n| of | 31 |\n| ink | 7 |\n",
        '{"the": 14086, "of": 31, "ink": 7}',
        '[["the", 14086], ["of", 31], ["ink", 7]]',
        "[CLS] 14086\nof 31\nink 7\n",
        "word\tfreq\ncafé\t14086\nof\t31\nink\t7\n".encode("utf-16"),
        "word,freq\ncafé,14086\nof,31\nink,7\n".encode("cp1252"),
    ],
)
def test_ways_of_writing_the_same_counts(tmp_path, content):
    assert read_counts(written(tmp_path, content)) == [14086, 31, 7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no counts"),
        ("0\n0\n", "nothing to count"),
        ("5\n-2\n", "line 2 has '-2'"),
        ("5\n0.25\n", "line 2 has '0.25'"),
        ("1.000\n5\n", "line 1 has '1.000'"),
        ("NaN\n5\n3\n", "line 1 has 'NaN'"),
        ("#DIV/0!\n5\n3\n", "line 1 has '#DIV/0!'"),
        ("word,count\nthe,\nof,3\n", "line 2 has no count"),
        ("word,count\nthe,14,086\nof,3\n", "longer than its header"),
        ("14 086\n31\n7\n", "no separator"),
        ("1,500\n2,300\n", "columns or thousands"),
        ("17,5\n4,9\n8,2\n", "several columns"),
        ("1e30\n4\n", "above 1e"),
        ("Call me Ishmael.\nSome years ago\n", "--text"),
        ("[1, 2", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        (b"PK\3\4\0\0", "not plain text"),
        ("5\n3\n\x1b[31m\n", r"U\+001B"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_doubtful_counts_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_counts(written(tmp_path, content))


def test_missing_and_oversized_files(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cannot read"):
        read_counts(tmp_path / "absent")
    monkeypatch.setattr(counts, "MAX_BYTES", 4)
    with pytest.raises(InputError, match="over the limit"):
        read_counts(written(tmp_path, "1\n2\n3\n"))


@given(st.text('0123456789,;.\t\n "#e-[]{}an', max_size=30))
def test_any_text_is_read_or_refused(tmp_path_factory, content):
    try:
        found = read_counts(written(tmp_path_factory.getbasetemp(), content))
    except InputError:
        return
    assert found == sorted(found, reverse=True) and found[-1] > 0


def test_words_ignore_case_punctuation_and_normal_form(tmp_path):
    text = "The whale, THE _whale_; the--it’s it's café cafe\u0301 हिन्दी"
    assert count_words(written(tmp_path, text)) == [3, 2, 2, 2, 1]


def test_counts_are_not_taken_for_a_text(tmp_path):
    with pytest.raises(InputError, match="leave out --text"):
        count_words(written(tmp_path, "5\n3\n"))


def test_moby_dick(public_data):
    found = read_counts(public_data / "moby-dick" / "words.txt")
    assert (len(found), found[0]) == (18855, 14086)
