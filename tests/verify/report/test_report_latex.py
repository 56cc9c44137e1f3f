import re

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from slopecheck.verify.core.results import Formula, Link, Results, SweepRecord
from slopecheck.verify.report import symbols
from slopecheck.verify.report.formula import safe_pieces
from slopecheck.verify.report.latex import report_tex, summary_tex
from slopecheck.verify.report.macros import macros_tex
from slopecheck.verify.report.mathml import mathml_pieces
from slopecheck.verify.report.tex_text import escape

x, j, a = sp.symbols("x j alpha_1", positive=True)
PRINTED = [
    sp.latex(expression)
    for expression in (
        sp.Eq(sp.Function("L_U")(x), sp.gamma(a / 2) * x**-a * (1 - a / (2 * x))),
        sp.O(x**-2, (x, sp.oo)),
        sp.Sum(j**-a * (1 - j**-a) ** x, (j, 1, sp.oo)) + sp.Product(j, (j, 1, x)),
        sp.Integral(sp.exp(-x) * sp.root(x, 3), (x, 0, sp.oo)) + sp.Limit(sp.sin(x) / x, x, 0),
        sp.Piecewise((sp.Max(a, 1), (a > 1) & (x <= 2)), (sp.Abs(sp.log(x)), True)),
        sp.zeta(a, x) + sp.floor(x) + sp.binomial(x, j) + sp.factorial(j) + sp.erfc(x) + sp.polygamma(1, x) * 1.5e-30,
        sp.Subs(sp.Derivative(sp.Function("f")(x), x), x, 1) + sp.Symbol("loss_val") + sp.Symbol("α"),
        sp.Matrix([[1, x], [a, 2]]),
        sp.Contains(x, sp.Interval.Lopen(0, 1)),
    )
]
MALFORMED = [
    *r"\input{x} ^^5cinput \def\x{} \csname x^a^b x_a_b \frac{a} {a a} a&b a\\b $x$ a%b #1 \left(a x\right)".split(),  # noqa: SIM905
    r"\begin{document}\end{document}",
    r"\begin{cases} a & b & c \end{cases}",
    r"\begin{cases} a \end{matrix}",
    r"x\limits_1",
    r"\href{javascript:x}{y}",
    "{" * 500 + "}" * 500,
    r"\boldsymbol{" * 12 + "x" + "}" * 12,
    "{" + "=" * 3000 + "}",
    "x+" * 5000,
]
VOCABULARY = sorted(
    symbols.RELATIONS | symbols.OPERATORS | symbols.DELIMITERS | symbols.SYMBOLS | symbols.SPACES | symbols.STYLES
)
SHAPES = [
    *(f"{command}{{@}}" for command in sorted(symbols.ONE_ARGUMENT | symbols.TEXT_COMMANDS)),
    *(f"{command}{{@}}{{@}}" for command in sorted(symbols.TWO_ARGUMENTS)),
    *(f"{size}( @" for size in sorted(symbols.SIZES)),
    *(rf"\begin{{{name}}} @ \\ [@ \end{{{name}}}" for name in sorted(symbols.ENVIRONMENTS)),
    *("{@}^{@}", "@_{@}'", "@ @", r"\left( @ \middle| @ \right.", r"\sqrt[@]{@}", r"\operatorname*{@}"),
    r"\sum\limits_{\substack{@ \\ @}}",
]
formulas = st.recursive(
    st.sampled_from([*VOCABULARY, *symbols.UNICODE_MATHS, *"x1'*{}&^_", ""]),
    lambda inner: st.builds(
        lambda shape, first, second: shape.replace("@", first + " ", 1).replace("@", second + " "),
        st.sampled_from(SHAPES),
        inner,
        inner,
    ),
    max_leaves=8,
)
KNOWN = "".join([*symbols.UNICODE_MATHS, *symbols.SUPERSCRIPTS, *symbols.SUBSCRIPTS])
texts = st.text(st.characters() | st.sampled_from(KNOWN + "\\{}$&#^_%~[]*\"'`-<>| \u0302"), max_size=30)


def report_of(*claims, **fields):
    return report_tex(Results(claims=claims, **fields), [[] for _ in claims])


def overflow(log):
    return max(map(float, re.findall(r"Overfull \\hbox \(([\d.]+)pt", log)), default=0)


def test_unicode_mathematics_is_typeset():
    assert escape("χ≫ν²") == r"\ensuremath{\chi}\ensuremath{\gg}\ensuremath{\nu}\ensuremath{^{2}}"
    assert escape("α_N") == r"\ensuremath{\alpha_{N}}"
    assert escape("val_α_loss") == r"val\_\ensuremath{\alpha}\_loss"
    assert "U+" not in escape("α α₁ χ ν η ≤ ≥ ≫ × ± − ∞ → ² ½ é ß")
    assert escape("損") == "{[U+640D]}"


@pytest.mark.parametrize("latex", PRINTED)
def test_what_sympy_prints_is_accepted(latex):
    assert safe_pieces(latex)
    assert "\\" not in "".join(mathml_pieces(latex))


@pytest.mark.parametrize("latex", MALFORMED, ids=lambda latex: latex[:20])
def test_other_commands_and_malformed_formulas_are_refused(latex):
    assert safe_pieces(latex) is None
    assert mathml_pieces(latex) is None


def test_every_allowed_command_compiles_and_converts(pdflatex, tmp_path, make_claim):
    allowed = [*(f"a {word} b" for word in [*VOCABULARY, *symbols.UNICODE_MATHS]), *PRINTED]
    allowed += [shape.replace("@", "x") for shape in SHAPES]
    assert [latex for latex in allowed if "\\" in "".join(mathml_pieces(latex) or "\\")] == []
    pdflatex(tmp_path, report_of(make_claim(derivation=[Formula(name="step", latex=latex) for latex in allowed])))


@settings(max_examples=4)
@given(st.lists(formulas, min_size=60, max_size=60))
def test_any_formula_compiles(pdflatex, tmp_path_factory, make_claim, drawn):
    claims = [make_claim(latex=latex, symbol=latex) for latex in drawn]
    pdflatex(tmp_path_factory.mktemp("formulas"), report_of(*claims))


@settings(max_examples=4)
@given(st.lists(texts, min_size=15, max_size=15))
def test_any_text_compiles(pdflatex, tmp_path_factory, claim_saying, drawn):
    source = report_of(*map(claim_saying, drawn), title=drawn[0], command=drawn[1], versions={drawn[2]: drawn[3]})
    assert source.isascii()
    pdflatex(tmp_path_factory.mktemp("texts"), source)


def test_awkward_text_compiles_within_the_margins_in_vector_fonts(pdflatex, tmp_path, claim_saying, awkward_texts):
    every_sign = " ".join(KNOWN + "".join(map(chr, range(33, 400))) + "–—‘’“”…")
    log = pdflatex(tmp_path, report_of(*map(claim_saying, (*awkward_texts, every_sign))))
    assert overflow(log) < 3
    assert "Missing character" not in log
    assert not re.search(r"\dpk>", log.replace("\n", ""))


def test_long_formulas_stay_on_the_page(pdflatex, tmp_path, make_claim):
    polynomial = sp.expand((x + j + a) ** 8)
    long = [sp.latex(polynomial), sp.latex(sp.gamma(a) * polynomial), sp.latex(1 / polynomial)]
    assert [len(safe_pieces(latex)) for latex in long] == [45, 45, 1]
    assert overflow(pdflatex(tmp_path, report_of(*(make_claim(latex=latex) for latex in long)))) == 0


def test_a_formulas_plain_form_is_shown_only_in_place_of_its_latex(make_claim):
    steps = [Formula(name="", text="twin", latex="x"), Formula(name="", text="fallback", latex=r"\input{x}")]
    source = report_of(make_claim(derivation=[*steps, Formula(name="", text="alone")]))
    assert [word in source for word in ("twin", "fallback", "alone", "input")] == [False, True, True, False]


def test_a_long_table_breaks_across_pages(pdflatex, tmp_path, make_claim):
    log = pdflatex(tmp_path, report_of(*(make_claim(id=f"claim-{index}") for index in range(70))))
    assert "Overfull" not in log


def test_table_and_macros_work_in_a_bare_article(pdflatex, tmp_path, make_claim, claim_saying, awkward_texts):
    odd_symbols = (r"\operatorname{tr} \mathbb{E}_{\text{all}}", r"\binom{a}{b}", r"\operatorname*{max}_x")
    claims = [make_claim(), *(make_claim(id="odd", symbol=symbol) for symbol in odd_symbols)]
    results = Results(claims=[*claims, *map(claim_saying, (*awkward_texts, KNOWN[:100], KNOWN[100:]))])
    (tmp_path / "summary.tex").write_text(summary_tex(results))
    (tmp_path / "macros.tex").write_text(macros_tex(results))
    uses = " ".join(rf"{name}{{}} ${name}$\par" for name in re.findall(r"\\slope\w+", macros_tex(results)))
    body = rf"\begin{{table}}\input{{summary}}\end{{table}} {uses}"
    log = pdflatex(tmp_path, rf"\documentclass{{article}}\input{{macros}}\begin{{document}}{body}\end{{document}}")
    assert overflow(log) < 3


def test_macros_hold_the_rounded_numbers(make_claim):
    claim = make_claim(links=[Link(name="prefactor", status="holds", detail="", estimate=4.5e-7)])
    macros = dict(re.findall(r"\\newcommand\{\\slopeSparseAlphaD(\w+)\}\{(.*)\}", macros_tex(Results(claims=[claim]))))
    assert macros == {
        "Predicted": r"\ensuremath{1.15}",
        "Estimate": r"\ensuremath{1.1492}",
        "Low": r"\ensuremath{1.1432}",
        "High": r"\ensuremath{1.1553}",
        "Interval": r"\ensuremath{[1.1432, 1.1553]}",
        "Tolerance": r"\ensuremath{2\%}",
        "Verdict": "supported",
        "RivalsRefuted": "1",
        "RivalsTried": "1",
        "PrefactorEstimate": r"\ensuremath{4.5{\times}10^{-7}}",
        "RivalAlphaDAlphaNPredicted": r"\ensuremath{2.3}",
    }


@given(st.lists(texts | st.sampled_from(["a-1", "a_1", "A1", "a one", "aOne", "損", ""]), max_size=8))
def test_macro_names_are_letters_and_distinct(make_claim, ids):
    source = macros_tex(Results(claims=[make_claim(id=name) for name in ids]))
    names = re.findall(r"^\\newcommand\{\\([A-Za-z]+)\}", source, re.MULTILINE)
    assert len(set(names)) == len(names) == 1 + 10 * len(ids)


def test_clashing_names_do_not_depend_on_the_order_of_the_claims(make_claim):
    claims = [make_claim(id="a-b", predicted=1.0), make_claim(id="a_b", predicted=2.0)]
    forward, backward = (set(macros_tex(Results(claims=order)).splitlines()) for order in (claims, claims[::-1]))
    assert forward == backward


@pytest.mark.parametrize(
    ("count", "shown"),
    [(2, r"\ensuremath{1}, \ensuremath{2}."), (20, r"20 from \ensuremath{1} to \ensuremath{20}.")],
)
def test_words_between_sizes_are_not_set_as_mathematics(make_claim, count, shown):
    sweep = SweepRecord(name="runs", sizes=range(1, count + 1), trials=[3] * count)
    assert f"Sizes: {shown}" in " ".join(report_tex(Results(claims=[make_claim(sweeps=[sweep])]), [[]]).split())
