import math
import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.collections import QuadMesh

from slopecheck.verify.core.results import Heatmap, Plot, Series
from slopecheck.verify.report.axes import limits, position, ticks
from slopecheck.verify.report.figures import _frame, draw

pytestmark = pytest.mark.filterwarnings("error")
SIZES = (10, 100, 1000)


def plot_of(*series, **fields):
    return Plot(**{"caption": "", "x_label": "D", "y_label": "loss", "series": series} | fields)


def words(plot):
    root = ElementTree.fromstring(draw(plot, with_pdf=False).svg)
    return ["".join(element.itertext()) for element in root.iter("{http://www.w3.org/2000/svg}text")]


def value_of(label):
    digits, _, power = label.replace("−", "-").rpartition("10") if re.search("[⁰¹²³⁴-⁹]", label) else (label, "", "⁰")
    exponent = int(power.translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")))
    return float(digits.replace("−", "-").rstrip("×") or 1) * 10.0**exponent


def test_the_bytes_do_not_depend_on_the_users_settings_and_those_are_kept():
    heatmap = Heatmap(label="loss", x=SIZES, y=SIZES[:2], values=((1, 2, None), (4, 0, 6)))
    plot = plot_of(Series(label="α_D", x=SIZES, y=SIZES, low=(5, 50, 0), high=(20, 200, math.inf)), heatmap=heatmap)
    first = draw(plot)
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "savefig.bbox": "tight"}):
        before = dict(matplotlib.rcParams.copy().items())
        assert draw(plot) == first
        assert dict(matplotlib.rcParams.copy().items()) == before
    assert b"/Type3" not in first.pdf


def test_labels_stay_text():
    labels = ["$x$", r"$\frac{$", r"a\$b", "_hidden", "<b>&", "50% of a_b"]
    shown = words(plot_of(*(Series(label=label, x=SIZES, y=SIZES) for label in labels), x_label="\u0915"))
    assert {*labels, "[U+0915]"} <= set(shown)


def test_points_and_error_bars_are_where_the_data_is():
    series = Series(label="", x=SIZES, y=(1, 0.1, 0.01), low=(0.1, 0.01, -1), high=(10, 1, 0.1))
    frame = _frame(plot_of(series))
    bars, points = frame.canvas.figure.artists[-2:]
    corner = points.get_transform().transform([frame.x_limits[1], frame.y_limits[0]]) / frame.canvas.figure.dpi
    np.testing.assert_allclose(corner, [frame.box.x1, frame.box.y0])
    np.testing.assert_allclose(points.get_xydata(), [[1, 0], [2, -1], [3, -2]])
    np.testing.assert_allclose(bars.get_ydata().reshape(3, 3)[:, :2], [[-1, 1], [-2, 0], [frame.y_limits[0], -1]])


def test_each_tick_label_stands_beside_the_point_that_has_its_value():
    frame = _frame(plot_of(Series(label="", x=SIZES, y=(1e-3, 1e-5, 1e-4))))
    places = frame.canvas.figure.artists[-1].get_transform().transform([[2, -5], [3, -4]]) / frame.canvas.figure.dpi
    labels = {words.text: words for words in frame.canvas.words}
    assert [labels["10²"].x, labels["10³"].x] == pytest.approx(places[:, 0])
    assert [labels["10⁻⁵"].y, labels["10⁻⁴"].y] == pytest.approx(places[:, 1], abs=0.04)


def test_a_verdict_has_its_own_colour_and_greek_names_are_letters():
    plot = plot_of(Series(label="refuted", x=SIZES, y=SIZES), x_label="alpha1", y_label="the beta release")
    assert {"α₁", "the beta release"} <= set(words(plot))
    assert "#cc4a00" in draw(plot, with_pdf=False).svg


def test_heatmap_cells_are_sorted_with_their_coordinates():
    heatmap = Heatmap(label="", x=(100, 10), y=(1, 10, 100), values=((1, 2), (3, 4), (5, 6)), scale="linear")
    mesh = _frame(plot_of(heatmap=heatmap)).canvas.figure.findobj(QuadMesh)[0]
    assert mesh.get_array().tolist() == [[2, 1], [4, 3], [6, 5]]
    assert mesh.get_coordinates()[0, :, 0].tolist() == [0.5, 1.5, 2.5]


@settings(max_examples=300)
@given(st.floats(-20, 20), st.floats(-4, 1.7), st.sampled_from(["log", "linear"]))
def test_each_tick_is_labelled_with_its_own_value(start, log_span, scale):
    low, high = limits(position(10 ** np.array([start, start + 10**log_span]), scale))
    major, labels, _ = ticks(low, high, scale)
    assert 2 <= len(major) <= 9
    for at, label in zip(major, labels, strict=True):
        assert value_of(label) == pytest.approx(10**at if scale == "log" else at, rel=1e-9, abs=0)


@settings(max_examples=30)
@given(
    st.lists(st.lists(st.floats(), max_size=3), min_size=4, max_size=4),
    st.sampled_from(["log", "linear"]),
    st.booleans(),
)
def test_any_numbers_are_drawn_without_a_warning(columns, scale, with_heatmap):
    x, y, low, high = columns
    heatmap = Heatmap(label="", x=x, y=y, values=(low, high), scale=scale) if with_heatmap else None
    series = Series(label="series", x=x, y=y, low=low, high=high)
    assert "series" in words(plot_of(series, heatmap=heatmap, x_scale=scale, y_scale=scale))
