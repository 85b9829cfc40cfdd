import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal

from romflame.io import Channel, read_dataset, read_signal


@pytest.mark.parametrize(
    ("name", "layout", "first"),
    [
        ("kornilov/FTF.csv", {"delimiter": ",", "skiprows": 1}, "freq [Hz]"),
        ("hot-tube/fdf.csv", {"delimiter": ",", "skiprows": 1}, "frequency"),
        ("em2c/geometry.txt", {"skiprows": 1}, "x[m]"),
        ("spray/liquidPenetrationVsTime.txt", {"skiprows": 1}, "time ASI [ms]"),
        ("spray/vapourPenetrationVsTime.txt", {}, "time ASI [ms]"),
        ("formats/fluent-lift-rfile.out", {"skiprows": 3}, "Time Step"),
        ("formats/openfoam/volFieldValue.dat", {}, "Time"),
        ("rijke-pressure/577W.txt", {}, "0"),
    ],
)
def test_text_files(public_data, name, layout, first):
    data = read_dataset(public_data / name)
    assert data.names[0] == first
    expected = np.loadtxt(public_data / name, **layout)
    assert_array_equal([data.array(column) for column in data.names], expected.T)


def test_units(public_data):
    response = read_dataset(public_data / "kornilov/FTF.csv")
    assert_allclose(response.array("phase", "rad"), np.radians(response.array(2)))
    spray = read_dataset(public_data / "spray/vapour_3pressures_subset.csv")
    assert (spray.array("injection pressure", "Pa")[0], spray.array("time", "s")[0]) == (5e7, 1e-4)


@pytest.mark.parametrize(
    "name", ["brs/ftf_measured.mat", "em2c/FlameB_u1.mat", "galerkin-rijke/tube.mat"]
)
def test_matlab_files(public_data, name):
    data = read_dataset(public_data / name)
    expected = scipy.io.loadmat(public_data / name, squeeze_me=True)
    assert set(data.names) == {key for key in expected if key[0] != "_" and key != "None"}
    for key in data.names:
        assert_array_equal(data.array(key), expected[key])


@pytest.mark.parametrize(
    ("name", "keys", "count", "dt"),
    [
        ("rijke-pressure/728W.txt", {}, 30_000, 1e-4),
        ("brs/les_30kW.mat", {"column": "data/OutputData"}, 280_000, 1.25e-6),
        ("slit-flame/broadband.h5", {"column": "a100/q"}, 66_666, 1.5e-5),
        ("formats/fluent-lift-rfile.out", {"dt": 1e-3}, 2001, 1e-3),
        ("formats/openfoam/probes", {"column": "p"}, 13, 2e-4),
    ],
)
def test_signals(public_data, name, keys, count, dt):
    signal = read_signal(Channel(path=public_data / name, **keys))
    assert (len(signal.values), signal.dt) == (count, dt)
