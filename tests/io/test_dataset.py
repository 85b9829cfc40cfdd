import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from romflame import InputError
from romflame.io import DataFile, Dataset, csv_text, read_dataset, read_signal, split_unit


@pytest.mark.parametrize(
    ("header", "name", "unit"),
    [
        ("Time [ s ]", "Time", "s"),
        ("t(ms)", "t", "ms"),
        ("time [ms] after start", "time after start", "ms"),
        ("time, ms", "time", "ms"),
        ("injection_pressure_MPa", "injection_pressure", "MPa"),
        ("growth_rate_per_s", "growth_rate", "per_s"),
        ("t_s", "t", "s"),
        *[(name, name, None) for name in ("volIntegrate(rho)", "p[0]", "u_in", "p_s", "mic_1")],
        *[(name, name, None) for name in ("Re(R)", "p_min", "rho_l", "u/v", "ms")],
    ],
)
def test_units_in_headers(header, name, unit):
    assert split_unit(header) == (name, unit)


@pytest.mark.parametrize(
    ("written", "wanted", "expected"),
    [
        ("µs", "s", 20e-6),
        ("MS", "s", 0.02),
        ("s", "ms", 20_000),
        ("kHz", "Hz", 20_000),
        ("rad/s", "Hz", 10 / math.pi),
        ("rad/s", "1/s", 20),
        ("s^-1", "1/s", 20),
        ("°", "rad", math.pi / 9),
        ("mPa", "Pa", 0.02),
        ("MPa", "Pa", 2e7),
        ("mm s-1", "m/s", 0.02),
        ("cm²", "m2", 0.002),
        ("L", "m3", 0.02),
        ("%", "1", 0.2),
        ("dB", "1", 10),
        ("furlong", "furlong", 20),
    ],
)
def test_units_are_converted(written, wanted, expected):
    data = Dataset("rig", {f"x [{written}]": [20]})
    assert_allclose(data.array("x", wanted), [expected], rtol=1e-14)
    assert (data.array("x").tolist(), data.unit("x")) == ([20], written)


@pytest.mark.parametrize(
    ("written", "wanted"), [("mm", "s"), ("MPA", "Pa"), ("Hz", "1/s"), ("°C", "Pa"), ("s", "rods")]
)
def test_a_unit_of_the_wrong_kind_or_in_doubt_is_refused(written, wanted):
    with pytest.raises(InputError, match=f"rig: 'x .*found the unit '{written}'"):
        Dataset("rig", {f"x [{written}]": [20]}).array("x", wanted)


def test_stated_units_replace_those_of_the_file(text_file):
    path = text_file("t,phase (unwrapped)\n2.5,180\n")
    data = read_dataset(DataFile(path=path, units={"T": "ms", "phase": "deg"}))
    assert_allclose([data.array("t", "s")[0], data.array("phase", "rad")[0]], [0.0025, math.pi])
    with pytest.raises(InputError, match="nothing named 'time'"):
        read_dataset(DataFile(path=path, units={"time": "ms"}))


def test_keys_find_the_closest_name():
    data = Dataset("rig", {"t [s]": [1], "T [K]": [2], "Flow-Time": [3], "Gain": [[4, 5]]})
    assert [data.name(key) for key in ("t", "T", " flow_time ", 3, "3")] == [
        *["t [s]", "T [K]", "Flow-Time", "Gain", "Gain"]
    ]
    assert data.array("gain/1").tolist() == [5]
    assert data.find("magnitude", "gain") == "Gain"
    assert data.find("phase", "t [ms]") is None
    with pytest.raises(InputError, match=r"could mean any of 't \[s\]', 'Flow-Time'"):
        data.find("t", "flow time")
    with pytest.raises(InputError, match="no column at position 4"):
        data.array(4)


def test_changing_an_array_leaves_the_dataset_as_it_was():
    data = Dataset("rig", {"u": np.array([1.0, 2.0])})
    data.array("u")[:] = 0
    assert data.array("u").tolist() == [1, 2]


def test_a_third_party_reader_goes_before_the_built_in_one(text_file):
    def read(source):
        return Dataset(source.path, {"p [Pa]": [1, 2, 3]}, {"fs [kHz]": 2})

    path = text_file("anything", "rig.CSV")
    signal = read_signal(path, {".csv": read})
    assert (signal.dt, signal.unit, signal.files) == (0.0005, "Pa", (path,))


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_dataset(tmp_path / "absent.csv")


WORDS = st.text("ab1.=+-@#%',;\"|é", min_size=1, max_size=5)
FLOATS = st.floats(allow_infinity=False)


@given(st.lists(WORDS, min_size=3, max_size=3, unique=True), st.data())
def test_written_tables_read_back_without_loss(tmp_path_factory, names, data):
    rows = data.draw(st.lists(st.tuples(FLOATS, WORDS, FLOATS), min_size=1, max_size=5))
    rows.append((0.5, "a", 1.5))
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_text(csv_text(columns), encoding="utf-8")
    table = read_dataset(path)
    assert table.names == tuple(names)
    assert table.text(1) == list(columns[names[1]])
    for position in (0, 2):
        assert_array_equal(table.array(position, blanks=True), columns[names[position]])


def test_written_names_and_labels_stay_text_in_a_spreadsheet():
    columns = {"=cmd()": ["@sum", "+1"], "gain": [-1.5, None], "ok": np.array([True, False])}
    assert csv_text(columns) == "'=cmd(),gain,ok\n'@sum,-1.5,1\n'+1,,0\n"


def test_wide_and_complex_tables_read_back(text_file):
    columns = {"f": [10.0, 20.0], "0.1": [0.1 - 2e-20j, -1j], "0.2": [3.0, 4.0]}
    assert csv_text(columns).startswith("f,0.1,0.2\n")
    table = read_dataset(text_file(csv_text(columns)))
    assert {name: table.array(name).tolist() for name in table.names} == columns
