"""Tables of operating points, and the bands in a sweep's files."""

import json

import numpy as np
import pandas as pd
import pytest

import romflame
from rigs import SATURATING, burner
from romflame.cli import main
from romflame.studies.points import PointTable

ROWS = [
    {"elements.plenum.length": 0.25, "flames.model.tau": 0.002, "acoustics.cold": False},
    {"elements.plenum.length": 0.35, "flames.model.tau": 0.003, "acoustics.cold": True},
    {"elements.plenum.length": 0.3, "outlet.reflection": "open"},
]
TEXT = """note;elements.plenum.length [mm];flames.model.tau (ms);acoustics.cold;outlet.reflection
first;250;2,0;FALSE;
second;350;3,0;TRUE;
third;300;;;open
"""


def test_a_table_gives_the_same_points_in_every_form(tmp_path):
    (tmp_path / "points.csv").write_text(TEXT)
    for source in (tmp_path / "points.csv", ROWS, pd.DataFrame(ROWS)):
        assert PointTable.read(source).points == ROWS


def test_the_letter_case_of_a_header_does_not_matter():
    columns = {"INLET.VELOCITY": [2.0], "Elements.Plenum.Length": [0.3]}
    assert PointTable.read(columns).points == [{"inlet.velocity": 2, "elements.Plenum.length": 0.3}]


def test_each_row_is_solved_as_it_would_be_alone_and_combined_with_other_keys(tmp_path):
    case, vary = burner(SATURATING), {"inlet.reflection": [0.8, 0.9]}
    result = romflame.sweep(case, vary, "modes", points=ROWS)
    assert list(result.axes) == ["elements.plenum.length", "inlet.reflection"]
    alone = [romflame.modes(case, overrides=row | {"inlet.reflection": 0.9}) for row in ROWS]
    rates = [each.least_stable.growth_rate for each in alone]
    assert result.arrays["growth_rate"].values[:, 1] == pytest.approx(rates)
    result.save(tmp_path)
    table = pd.read_csv(tmp_path / "sweep.csv")
    assert list(table["flames.model.tau"][::2]) == pytest.approx(
        [0.002, 0.003, np.nan], nan_ok=True
    )
    assert romflame.load_result(tmp_path / "sweep.h5").points == result.points


def test_rows_that_no_key_tells_apart_are_numbered():
    rows = {"inlet.reflection": [0.9, 0.9, 0.8], "outlet.reflection": [-0.9, -0.8, -0.8]}
    result = romflame.sweep(burner(SATURATING), over="modes", points=rows)
    assert result.axes == {"point": (1, 2, 3)}


@pytest.mark.parametrize(
    ("points", "vary", "words"),
    [
        ({"elements.plenum.lenght": [1, 2]}, {}, "lenght: unknown key"),
        ({"plenum.length": [1, 2]}, {}, "'plenum.length' is unknown"),
        ({"elements.plenum.length [furlong]": [1, 2]}, {}, "furlong"),
        ({"elements.plenum.length [ms]": [1, 2]}, {}, "'ms', expected a unit of length"),
        ({"flames.model.saturation [bushel]": [1, 2]}, {}, "bushel"),
        ({"inlet.reflection": [1]}, {"inlet.reflection": [1]}, "varied too"),
        (None, None, "found neither"),
    ],
)
def test_a_table_that_cannot_work_is_refused_by_name(points, vary, words):
    with pytest.raises(romflame.InputError, match=words):
        romflame.sweep(burner(SATURATING), vary, "modes", points=points)


def test_the_command_line_takes_points_without_vary(tmp_path, capsys, request):
    examples = request.config.rootpath / "examples"
    points = ["--points", str(examples / "operating_points.csv"), "--out", str(tmp_path)]
    with pytest.raises(SystemExit, match="0"):
        main(["sweep", str(examples / "rig.toml"), *points, "--over", "modes", "--json"])
    first = json.loads(capsys.readouterr().out)["points"][0]
    assert first["values"]["flames.swirl.tau"] == 0.005


def test_the_csv_of_a_sweep_carries_every_band(tmp_path):
    members = [SATURATING | {"n": n} for n in (0.95, 1.0, 1.1)]
    case = burner({"type": "ensemble", "members": members})
    result = romflame.sweep(case, {"inlet.reflection": [0.95]}, "uncertainty")
    result.save(tmp_path, report=False)
    row = pd.read_csv(tmp_path / "sweep.csv").iloc[0]
    for name in ("frequency", "amplitude", "growth_rate"):
        spread = result.points[0].spreads[name]
        ends = [row[f"{name}_lower"], row[f"{name}_upper"]]
        assert ends == pytest.approx([spread.lower, spread.upper])


@pytest.mark.parametrize("separator", ",;\t")
def test_a_table_may_hold_no_number_at_all(separator, tmp_path):
    text = "record,acoustics.cold\na.wav,TRUE\nb.wav,false\n".replace(",", separator)
    (tmp_path / "rows.csv").write_text(text)
    table = PointTable.read(tmp_path / "rows.csv", others=["record"])
    assert table.others["record"].cells == ["a.wav", "b.wav"]
    assert table.points == [{"acoustics.cold": True}, {"acoustics.cold": False}]


def test_a_temperature_may_be_in_degrees_celsius():
    table = PointTable.read({"inlet.temperature [°C]": [20]})
    assert table.points == [{"inlet.temperature": pytest.approx(293.15)}]
