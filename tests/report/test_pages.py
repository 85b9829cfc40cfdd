"""The HTML page, and the notebook."""

import base64
import json
import re
from html import unescape
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import romflame
from romflame.page import html, svg
from romflame.page.drawing import Drawing
from romflame.page.html import page
from romflame.provenance import Provenance

EXAMPLES = Path(__file__).parents[2] / "examples"


def elements(text):
    """The tag and the attributes of each."""
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(text)
    return found


def pictures(text):
    sources = re.findall(r'<img src="data:image/svg\+xml;base64,([^"]*)"', text)
    return [ElementTree.fromstring(base64.b64decode(source)) for source in sources]


@pytest.mark.filterwarnings("error")
def test_a_page_is_whole_small_and_needs_nothing_else(result):
    text = page(result)
    assert len(pictures(text)) == len(result.drawings())
    assert len(text) < 700_000
    for tag, attributes in elements(text):
        assert tag not in ("script", "iframe", "object")
        assert all(attributes.get(key, "data:").startswith("data:") for key in ("src", "href"))
    assert not re.search(r"url\(|@import", text)
    assert len(result.to_dataframe()) or not result.tables()[0].rows


def test_the_verdict_comes_first_and_provenance_last(made):
    result = made("run missed")
    body = unescape(page(result).partition("<body>")[2]).replace("\N{NO-BREAK SPACE}", " ")
    parts = [
        result.headline(),
        *result.failures,
        *(text for text in result.warnings if text not in result.caveats),
        "<img",
        "Harmonics",
        "Provenance",
    ]
    places = [body.index(part) for part in parts]
    assert places == sorted(places)
    assert re.findall(r'<tr class="missed"><td>(\w+)', body) == ["frequency"]


@pytest.mark.parametrize("kind", ["compare", "sweep names"])
def test_names_stay_text(made, kind):
    text = page(made(kind))
    assert "<b>$" not in text
    assert "_&lt;b&gt;$x^$ 火" in text
    assert "_<b>$x^$ 火" in [words.strip() for words in pictures(text)[0].itertext()]


@pytest.mark.parametrize(
    ("scale", "limits"),
    [("linear", (-3, 8)), ("linear", (8, -3)), ("log", (1e-9, 1e3)), ("linear", (1e7, 1e7 + 1))],
)
def test_ticks_stand_where_matplotlib_would_draw_them(scale, limits, monkeypatch):
    def draw(ax):
        ax.set(xscale=scale, yscale=scale, xlim=limits, ylim=limits, xlabel="a < b", ylabel="c")

    def drawn():
        with svg.page_style():
            return ElementTree.fromstring(svg.svg(Drawing("", draw)))

    def words(picture):
        return sorted(text.text for text in picture.findall(".//{*}text"))

    ours = drawn()
    monkeypatch.setattr(svg, "is_plain", lambda axis: False)
    theirs = drawn()
    assert words(ours) == words(theirs)
    ticks = re.findall(r"M(\S+) ([^vh]+)", "".join(p.get("d") for p in ours.findall("*/{*}path")))
    marks = [(mark.get("x"), mark.get("y")) for mark in theirs.findall(".//{*}use")]
    assert np.array(ticks, float) == pytest.approx(np.array(marks, float), abs=0.06)


def test_a_long_table_is_folded_and_cut(made):
    text = page(made("sweep long line"), figures=False)
    assert text.count('<tr class="more">') == html.MOST_ROWS - html.OPEN_ROWS
    assert "All 5,000 rows are in sweep.h5 and sweep.csv" in text


def test_a_page_names_files_but_not_where_they_are_kept(made, tmp_path):
    table = str(tmp_path / "rig" / "fdf.csv")
    provenance = Provenance(
        settings={"flames": {"measured": {"path": table, "taps": [0.5] * 10_000}}},
        files={str(tmp_path / "case.toml"): "aa", table: "bb", str(tmp_path / "b/fdf.csv"): "cc"},
    )
    text = page(made("cycles none").model_copy(update={"provenance": provenance}), figures=False)
    assert tmp_path.name not in text
    assert all(
        name in text for name in ("case.toml", "rig/fdf.csv", "b/fdf.csv", "flames.measured")
    )
    assert len(text) < 10_000


def test_a_saved_result_gives_the_same_page_in_any_style(made, tmp_path):
    made("run").save(tmp_path)
    with matplotlib.rc_context({"text.color": "white", "text.usetex": True, "font.size": 30}):
        assert page(romflame.load_result(tmp_path / "run.h5")) == (tmp_path / "run.html").read_text(
            "utf-8"
        )
        assert matplotlib.rcParams["font.size"] == 30


def test_a_figure_that_fails_does_not_cost_the_result(made, tmp_path, monkeypatch):
    broken = {"broken": Drawing("", lambda ax: 1 / 0)}
    monkeypatch.setattr(romflame.ModesResult, "drawings", lambda result: broken)
    with pytest.warns(RuntimeWarning, match="cannot draw 'broken'"):
        made("modes").save(tmp_path)
    assert romflame.load_result(tmp_path / "modes.h5").modes == made("modes").modes
    assert "could not be drawn" in (tmp_path / "modes.html").read_text("utf-8")


def test_the_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notebook = json.loads((EXAMPLES / "tour.ipynb").read_text("utf-8"))
    names = {"__name__": "__main__"}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            assert not cell["outputs"]
            exec("".join(cell["source"]), names)
    pyplot.close("all")
    assert names["result"].state == "limit_cycle"
    assert names["balanced"].cycles[0].amplitude == pytest.approx(names["result"].amplitude, 0.01)
    assert {flame.state for flame in names["compared"].flames.values()} == {"limit_cycle"}
    assert {point.state for point in names["swept"].points} == {"stable", "limit_cycle"}
    assert (tmp_path / "results/tour/run.html").exists()
