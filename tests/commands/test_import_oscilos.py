import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romflame
from acoustics.solving import cone, eigenvalues
from rigs import duct
from romflame.cli import main

FILES = {
    "Geometry": "x[m] r[m] SectionIndex TubeIndex\n0.1 0.05 0 0\n0.4 0.04 11 0\n1.1 0.04 0 0\n",
    "Mean_flow": "P1 T1 choice M1_u1 gamma Delta_T\n2e5 350 2 1.5 1 3\n",
    "Flame": "Type Param_1 Param_2\n1 0.8 2.5\n",
    "Inlet": "Type Param_1 Param_2 Param_3\n2 - - -\n",
    "Outlet": "Type Param_1 Param_2 Param_3\n1 - - -\n",
}


def folder_with(tmp_path, edit=str, **rows):
    """The files above, with other `rows` under their header lines."""
    folder = tmp_path / "rig"
    folder.mkdir(exist_ok=True)
    for name, text in FILES.items():
        if rows.get(name, "") is not None:
            text = f"{text.splitlines()[0]}\n{rows[name]}\n" if name in rows else text
            (folder / f"{name}.txt").write_bytes(edit(text).encode())
    return folder


def imported(tmp_path, edit=str, **rows):
    return romflame.import_oscilos(folder_with(tmp_path, edit, **rows), tmp_path / "case.toml")


def by_hand(**overrides):
    flame = {"type": "flame", "temperature_ratio": 3.0, "model": "f"}
    case = {
        "gas": {"gamma": 1.4, "gas_constant": 287.052151},
        "inlet": {"pressure": 2e5, "temperature": 350.0, "velocity": 1.5, "reflection": "closed"},
        "outlet": {"reflection": "open"},
        "elements": [duct(0.3), flame, duct(0.7, 0.04)],
        "flames": {"f": {"type": "n_tau", "n": 0.8, "tau": 0.0025}},
    }
    return romflame.load_case(case, {key.replace("__", "."): v for key, v in overrides.items()})


HEAT = {"type": "heat", "temperature_ratio": 3.0}


@pytest.mark.parametrize(
    ("rows", "overrides"),
    [
        ({}, {}),
        ({"Mean_flow": f"2e5 350 1 {1.5 / (1.4 * 287.052151 * 350) ** 0.5} 1 3"}, {}),
        ({"Mean_flow": "2.0D5 350. 2 0 1 3"}, {"inlet__velocity": 0.0}),
        ({"Inlet": "1", "Outlet": "2"}, {"inlet__reflection": -1.0, "outlet__reflection": 1.0}),
        (
            {"Outlet": "4 -0.9 0.25 -"},
            {"outlet__reflection": {"numerator": [-0.9], "delay": 2.5e-4}},
        ),
        ({"Outlet": "5 0.9 120 1"}, {"outlet__reflection": 0.9 * np.exp(-2j * np.pi / 3)}),
        ({"Inlet": "5 0.9 0.3 -"}, {"inlet__reflection": 0.9 * np.exp(-0.3j)}),
        ({"Inlet": "5 0.9 0.3 0"}, {"inlet__reflection": 0.9 * np.exp(-0.3j)}),
        ({"Outlet": "5 0.9 180 1"}, {"outlet__reflection": -0.9}),
        (
            {"Inlet": "12 - - -", "Outlet": "11 0 0 0\n\nPOLYNOMIAL_COEFFICIENTS\n1 2"},
            {"inlet__reflection": "flanged", "outlet__reflection": "unflanged"},
        ),
        (
            {"Geometry": "0 0.05 0 0\n0.3 0.04 11 0\n1 0.02 0 0", "Outlet": "12 - - -"},
            {"outlet__reflection": "flanged", "outlet__radius": 0.02},
        ),
        (
            {"Geometry": "0 0.05 0 1\n0.3 0.04 10 1\n1 0.06 0 1", "Flame": None, "Outlet": "11"},
            {
                "elements": [cone(0.3, 0.05, 0.04), HEAT, cone(0.7, 0.04, 0.06)],
                "outlet__reflection": "unflanged",
            },
        ),
        ({"Geometry": "-1 0.05 0 0\n0 0.05 0 0", "Flame": "7 x"}, {"elements": [duct(1.0)]}),
    ],
)
def test_a_folder_has_the_modes_of_the_case_written_by_hand(rows, overrides, tmp_path):
    found = eigenvalues(imported(tmp_path, **rows), 700)
    assert_allclose(found, eigenvalues(by_hand(**overrides), 700), rtol=1e-5)


def test_the_ratio_applies_after_the_change_of_area(tmp_path):
    rows = {"Geometry": "0 0.02 0 0\n0.3 0.2 11 0\n1 0.2 0 0", "Mean_flow": "2e5 350 2 100 1 3"}
    burner = romflame.load_case(imported(tmp_path, **rows)).elements[1]
    assert burner.temperature == pytest.approx(3 * (350 + 100**2 / (7 * 287.052)), abs=0.01)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\x08\t\t \xa0").replace("\n", "\t\t\n") + "\x1a",
        lambda text: "\ufeff\n" + text.replace("\n", "\n\n").rstrip(),
    ],
)
def test_files_as_editors_save_them(edit, tmp_path):
    assert imported(tmp_path).read_text() == imported(tmp_path, edit).read_text()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"Outlet": "3 - - -"}, r"Outlet.txt: line 2: type: .* found '3' \(choked\)"),
        ({"Inlet": "10 0 - -\n@(f) system('x')"}, r"Inlet.txt.*'10' \(functions as text\)"),
        ({"Inlet": "4 - 1 -"}, "parameter 1: expected a number, found '-'"),
        ({"Inlet": "4 1 -1 -"}, "parameter 2: expected at least 0"),
        ({"Inlet": "5 1 30 2"}, r"parameter 3: expected 0 \(radians\) or 1 \(degrees\)"),
        ({"Inlet": "2\n1"}, "line 3: expected one row"),
        ({"Flame": "2 1 2"}, r"Flame.txt.*type: expected 1 \(n-tau\), found '2'"),
        ({"Flame": "1 2*3 2"}, r"n: expected a number, found '2\*3'"),
        ({"Flame": "1 1 nan"}, "tau: expected a number"),
        ({"Flame": "1 1 2,5"}, "tau: expected a number, found '2,5'"),
        ({"Flame": None}, "Flame.txt: cannot be read"),
        ({"Flame": ""}, "found no numbers"),
        ({"Mean_flow": "2e5 350 3 1 1 3"}, "selector"),
        ({"Mean_flow": "2e5 350 2 1 2 3"}, r"gamma option.*\(varying with temperature\)"),
        ({"Mean_flow": "2e5 350 2 1 1 1"}, "temperature ratio: expected more than 1"),
        ({"Mean_flow": "2e5 350 1 1.2 1 3"}, "mach"),
        ({"Mean_flow": "2e5 350 1 0.3 1 9"}, "would choke"),
        ({"Mean_flow": "2e5 350 2 1 1 3 4"}, "expected 6 values"),
        ({"Geometry": "0 0.05 0 0\n0.3 0.05 2 0\n1 0.05 0 0"}, "line 3: section index"),
        ({"Geometry": "0 0.05 0 2\n1 0.05 0 0"}, "tube index"),
        ({"Geometry": "0 0.05 0 0\n0 0.05 0 0"}, "line 3: x: expected more than 0"),
        ({"Geometry": "0 0.05 11 0\n1 0.05 0 0"}, "at an end"),
        ({"Geometry": "0 1 0 0\n1 1 10 0\n2 1 11 0\n3 1 0 0"}, "line 4: .* one heat source"),
        ({"Geometry": "0 0.05 0 0"}, "one for the outlet"),
    ],
)
def test_anything_else_is_refused_by_name(rows, message, tmp_path):
    with pytest.raises(romflame.InputError, match=message):
        imported(tmp_path, **rows)
    assert not (tmp_path / "case.toml").exists()


def test_a_file_without_a_header_does_not_lose_its_first_row(tmp_path):
    with pytest.raises(romflame.InputError, match="found no header"):
        imported(tmp_path, lambda text: text.partition("\n")[2])


def test_the_command_names_the_case_after_the_folder_and_spares_an_edited_one(
    tmp_path, monkeypatch, capsys
):
    (tmp_path / "burner").mkdir()
    folder_with(tmp_path).rename(tmp_path / "burner" / "Inputs")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="0"):
        main(["import-oscilos", "burner", "--json"])
    assert json.loads(capsys.readouterr().out) == {"path": "burner.toml"}
    (tmp_path / "burner.toml").write_text("# mine")
    with pytest.raises(romflame.InputError, match="left alone"):
        romflame.import_oscilos("burner/Inputs")
    assert (tmp_path / "burner.toml").read_text() == "# mine"


def test_noisedyn_has_the_modes_that_oscilos_finds(public_data, tmp_path):
    case = romflame.import_oscilos(public_data / "oscilos-noisedyn", tmp_path / "case.toml")
    wanted = [-197.9512 + 2j * np.pi * 53.7095, 160.3373 + 2j * np.pi * 186.3555]
    assert_allclose(eigenvalues(case, 400, 220), wanted, atol=2)


def test_two_rows_get_a_third_between_them(tmp_path):
    case = romflame.load_case(imported(tmp_path, Geometry="0 0.02 0 0\n1 0.06 0 0"))
    assert [(each.length, each.radius) for each in case.elements] == [(0.5, 0.02), (0.5, 0.04)]
